//! The relations whose rows depend on the user, their sessions or the time.

use pactgate_sql::settings::Shown;
use pactgate_sql::value::{Interval, Value, zone_abbreviations, zone_names};

use super::tables::readable;
use super::{Rows, Scope};
use crate::catalog::Catalog;
use crate::catalog::entries::{DATABASE_OID, FIRST_USER_OID, OWNER, USER_OID};

const UTF8: i32 = 6;
const DEFAULT_TABLESPACE: u32 = 1663;

impl Catalog {
    fn listed_settings(&self) -> &[Shown] {
        let ask = || self.host.as_ref().map(|host| host.settings()).unwrap_or_default();
        self.listed_settings.get_or_init(ask)
    }

    fn listed_processes(&self) -> &[i32] {
        let ask = || self.host.as_ref().map(|host| host.processes()).unwrap_or_default();
        self.listed_processes.get_or_init(ask)
    }

    fn listed_setting(&self, name: &str) -> Option<&str> {
        let found = self.listed_settings().iter().find(|setting| setting.name == name);
        found.map(|setting| setting.shown.as_str())
    }
}

/// Says whether the relation is one of these.
pub(super) fn fill(catalog: &Catalog, relation: &str, rows: &mut Rows<'_>) -> bool {
    let user = &catalog.user;
    match relation {
        "pg_database" => {
            let [collate, ctype] = &catalog.namespace.settings().locale;
            row!(rows, oid: DATABASE_OID, datname: catalog.database(), datdba: OWNER.0);
            set!(rows, encoding: UTF8, datlocprovider: 'c', datallowconn: true, datconnlimit: -1);
            set!(rows, datcollate: collate, datctype: ctype);
            set!(rows, dattablespace: DEFAULT_TABLESPACE, datlastsysoid: FIRST_USER_OID - 1);
        }
        "pg_stat_database" | "pg_stat_database_conflicts" => {
            rows.add_uncounted();
            set!(rows, datid: DATABASE_OID, datname: catalog.database());
            set!(rows, numbackends: catalog.listed_processes().len());
        }
        "pg_stat_archiver" | "pg_stat_bgwriter" | "pg_stat_checkpointer" | "pg_stat_wal" => {
            rows.add_uncounted();
        }
        "pg_roles" => {
            rows.add_listed(catalog.model(), relation);
            row!(rows, oid: USER_OID, rolname: user, rolcanlogin: true, rolinherit: true);
            set!(rows, rolsuper: false, rolcreaterole: false, rolcreatedb: false);
            set!(rows, rolreplication: false, rolbypassrls: false, rolconnlimit: -1);
            set!(rows, rolpassword: "********");
        }
        "pg_user" => {
            row!(rows, usename: user, usesysid: USER_OID, usecreatedb: false, usesuper: false);
            set!(rows, userepl: false, usebypassrls: false, passwd: "********");
        }
        "enabled_roles" => row!(rows, role_name: user),
        "pg_settings" => catalog.listed_settings().iter().for_each(|shown| setting(shown, rows)),
        "pg_stat_activity" | "pg_stat_ssl" | "pg_stat_gssapi" => {
            let own = catalog.host.as_ref().map(|host| host.process());
            for process in catalog.listed_processes() {
                row!(rows, pid: process, datid: DATABASE_OID, datname: catalog.database());
                set!(rows, usesysid: USER_OID, usename: user, backend_type: "client backend");
                set!(rows, gss_authenticated: false, encrypted: false);
                set!(rows, credentials_delegated: false);
                if own == Some(*process) {
                    set!(rows, application_name: catalog.listed_setting("application_name"));
                    set!(rows, xact_start: Value::Timestamp(catalog.now.naive_utc()));
                    set!(rows, state: "active");
                }
            }
        }
        "pg_timezone_names" | "pg_timezone_abbrevs" => {
            let list =
                if relation == "pg_timezone_names" { zone_names } else { zone_abbreviations };
            for zone in list(catalog.now.naive_utc()) {
                let micros = i64::from(zone.offset_seconds) * 1_000_000;
                row!(rows, name: zone.name, abbrev: zone.abbreviation, is_dst: zone.is_dst);
                set!(rows, utc_offset: Value::Interval(Interval { months: 0, days: 0, micros }));
            }
        }
        "table_privileges" | "role_table_grants" | "column_privileges" | "role_column_grants" => {
            privileges(catalog, relation, rows);
        }
        _ => return false,
    }
    true
}

fn setting(shown: &Shown, rows: &mut Rows<'_>) {
    let Some(definition) = shown.definition else { return };
    let values = Some(&definition.enum_values).filter(|values| !values.is_empty());
    row!(rows, name: shown.name, setting: shown.setting, reset_val: shown.reset);
    set!(rows, source: shown.source, pending_restart: false, short_desc: "");
    set!(rows, unit: definition.unit, category: definition.category, context: definition.context);
    set!(rows, vartype: definition.vartype, min_val: definition.min, max_val: definition.max);
    set!(rows, enumvals: values, boot_val: definition.boot);
}

/// The user may read each dataset, and everyone the catalog. The views of roles' grants leave out
/// what everyone has.
fn privileges(catalog: &Catalog, view: &str, rows: &mut Rows<'_>) {
    for table in readable(&Scope::whole(catalog.model())) {
        let grantee = match table.oid {
            FIRST_USER_OID.. => catalog.user.as_str(),
            _ if view.starts_with("role_") => continue,
            _ => "PUBLIC",
        };
        let columns = match view.contains("column") {
            true => table.columns.iter().map(|column| Some(&column.name)).collect(),
            false => vec![None],
        };
        for column in columns {
            row!(rows, grantor: table.owner().1, grantee: grantee, column_name: column);
            set!(rows, privilege_type: "SELECT", is_grantable: "NO", with_hierarchy: "YES");
            rows.qualified("table", &table.schema, &table.name);
        }
    }
}
