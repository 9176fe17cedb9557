//! The rows of `pg_catalog` that describe schemas, tables, columns, indexes and constraints.

use pactgate_sql::syntax::quote_if_needed;

use super::types::{equality, operator_class};
use super::{Rows, Scope};
use crate::catalog::Model;
use crate::catalog::entries::{
    ColumnEntry, DATASET_OWNER, FIRST_USER_OID, Key, KeyKind, PG_CLASS, SYSTEM_COLUMNS, TableEntry,
};
use crate::catalog::model::{PUBLIC_COMMENT, PUBLIC_SCHEMA};

const HEAP: u32 = 2;
pub(super) const BTREE: u32 = 403;
pub(super) const PG_NAMESPACE: u32 = 2615;

/// The privileges that `public` starts with. A dump takes any others for changes to restore.
const PUBLIC_PRIVILEGES: &str = "{pg_database_owner=UC/pg_database_owner,=U/pg_database_owner}";

pub(super) fn fill(scope: &Scope<'_>, relation: &str, rows: &mut Rows<'_>) {
    let model = scope.model;
    match relation {
        "pg_namespace" => {
            let is_own = |oid: u32| oid == PUBLIC_SCHEMA || oid >= FIRST_USER_OID;
            for (name, oid) in model.schemas.iter().filter(|(_, oid)| is_own(**oid)) {
                let privileges = (*oid == PUBLIC_SCHEMA).then_some(PUBLIC_PRIVILEGES);
                row!(rows, oid: oid, nspname: name, nspowner: DATASET_OWNER.0, nspacl: privileges);
            }
        }
        "pg_class" => {
            scope.own_tables().for_each(|table| class(model, table, None, rows));
            for (table, key) in scope.own_indexes() {
                class(model, table, Some(key), rows);
            }
        }
        "pg_attribute" => {
            attributes(scope, rows);
            for (table, key) in scope.own_indexes() {
                for (number, column) in (1..).zip(table.named(&key.columns)) {
                    attribute(model, key.index_oid, column, rows);
                    set!(rows, attnum: number, attnotnull: false);
                }
            }
        }
        "pg_index" => {
            for (table, key) in scope.indexes_on_datasets() {
                index(model, table, key, rows);
            }
        }
        "pg_constraint" => {
            for table in scope.datasets() {
                model.ties(table).keys.iter().for_each(|key| constraint(model, table, key, rows));
            }
        }
        "pg_description" => {
            if model.schema_name(PUBLIC_SCHEMA).is_some() {
                row!(rows, objoid: PUBLIC_SCHEMA, classoid: PG_NAMESPACE);
                set!(rows, description: PUBLIC_COMMENT);
            }
            for table in scope.datasets() {
                for number in std::iter::once(0).chain(table.columns.iter().map(|own| own.number)) {
                    let Some(text) = model.description(table, number) else { continue };
                    row!(rows, objoid: table.oid, classoid: PG_CLASS, objsubid: number);
                    set!(rows, description: text);
                }
            }
        }
        "pg_tables" => {
            for table in scope.tables().filter(|table| table.kind == 'r') {
                let class = model.list("pg_class").by_oid(table.oid);
                let is_shared = class.is_some_and(|class| class.is("relisshared"));
                row!(rows, schemaname: table.schema, tablename: table.name);
                set!(rows, tableowner: table.owner().1);
                set!(rows, tablespace: is_shared.then_some("pg_global"));
                set!(rows, hasindexes: model.indexes(table).next().is_some(), hasrules: false);
                set!(rows, hastriggers: model.ties(table).is_linked, rowsecurity: false);
            }
        }
        "pg_views" => {
            for view in model.built_in.tables.iter().filter(|table| table.kind == 'v') {
                row!(rows, schemaname: view.schema, viewname: view.name, viewowner: view.owner().1);
                set!(rows, definition: view.definition());
            }
        }
        "pg_indexes" => {
            for (table, key) in scope.indexes_on_datasets() {
                row!(rows, schemaname: table.schema, tablename: table.name, indexname: key.name);
                set!(rows, indexdef: definition(table, key));
            }
        }
        _ => statistics(scope, relation, rows),
    }
}

/// The views such as `pg_stat_user_tables`. Counts would tell of hidden rows, so all are zero.
fn statistics(scope: &Scope<'_>, relation: &str, rows: &mut Rows<'_>) {
    let prefixes = ["pg_stat_xact_", "pg_statio_", "pg_stat_"];
    let rest = prefixes.into_iter().find_map(|prefix| relation.strip_prefix(prefix));
    let Some((whose @ ("all" | "sys" | "user"), what @ ("tables" | "indexes"))) =
        rest.and_then(|rest| rest.split_once('_'))
    else {
        return;
    };
    let is_listed = |table: &&TableEntry| {
        table.kind == 'r' && (whose == "all" || (whose == "sys") == (table.oid < FIRST_USER_OID))
    };
    for table in scope.tables().filter(is_listed) {
        let keys = match what {
            "tables" => vec![None],
            _ => scope.model.indexes(table).map(Some).collect(),
        };
        for key in keys {
            rows.add_uncounted();
            set!(rows, relid: table.oid, schemaname: table.schema, relname: table.name);
            set!(rows, indexrelid: key.map(|key| key.index_oid));
            set!(rows, indexrelname: key.map(|key| &key.name));
        }
    }
}

fn class(model: &Model, table: &TableEntry, index: Option<&Key>, rows: &mut Rows<'_>) {
    // -1 is how Postgres says that it has not counted a table's rows.
    row!(rows, relnamespace: model.schema(&table.schema), relowner: DATASET_OWNER.0);
    set!(rows, reltuples: -1.0, relpersistence: 'p', relispopulated: true, relreplident: 'n');
    if let Some(key) = index {
        set!(rows, oid: key.index_oid, relfilenode: key.index_oid, relname: key.name);
        set!(rows, relkind: 'i', relam: BTREE, relnatts: key.columns.len());
        return;
    }
    set!(rows, oid: table.oid, relname: table.name, reltype: model.ties(table).row_type);
    set!(rows, relkind: table.kind, relnatts: table.columns.len());
    if table.kind == 'r' {
        set!(rows, relam: HEAP, relfilenode: table.oid, relreplident: 'd');
        // Tools look for foreign keys only where there are triggers, by which Postgres keeps them.
        set!(rows, relhastriggers: model.ties(table).is_linked);
        set!(rows, relhasindex: model.indexes(table).next().is_some());
    }
}

fn attributes(scope: &Scope<'_>, rows: &mut Rows<'_>) {
    let model = scope.model;
    let system = SYSTEM_COLUMNS.map(|(number, name, type_name)| ColumnEntry {
        number,
        name: name.to_owned(),
        type_oid: model.built_in.types_named(type_name).first().map_or(0, |ty| ty.oid),
        modifier: -1,
        not_null: true,
        ..ColumnEntry::default()
    });
    for table in scope.tables() {
        for column in system.iter().filter(|_| table.kind == 'r').chain(&table.columns) {
            attribute(model, table.oid, column, rows);
        }
    }
}

fn attribute(model: &Model, relation: u32, column: &ColumnEntry, rows: &mut Rows<'_>) {
    let (type_oid, modifier) = column.declared();
    let ty = || model.ty(type_oid);
    // From version 17 the default target is NULL.
    let target = (model.major < 17).then_some(if column.number < 0 { 0 } else { -1 });
    row!(rows, attrelid: relation, attname: column.name, attnum: column.number);
    set!(rows, atttypid: type_oid, atttypmod: modifier, attcollation: column.collation);
    set!(rows, attnotnull: column.not_null, attislocal: true);
    set!(rows, attstattarget: target, attcacheoff: -1);
    set!(rows, attlen: ty().map(|ty| ty.length), attbyval: ty().map(|ty| ty.by_value));
    set!(rows, attalign: ty().map(|ty| ty.align), attstorage: ty().map(|ty| ty.storage));
    set!(rows, attndims: ty().map(|ty| i32::from(ty.is_array() && ty.storage != 'p')));
}

/// Something of each of a key's columns.
fn each(table: &TableEntry, key: &Key, of: impl Fn(&ColumnEntry) -> u32) -> Vec<u32> {
    table.named(&key.columns).into_iter().map(of).collect()
}

fn index(model: &Model, table: &TableEntry, key: &Key, rows: &mut Rows<'_>) {
    row!(rows, indexrelid: key.index_oid, indrelid: table.oid, indkey: key.columns);
    set!(rows, indnatts: key.columns.len(), indnkeyatts: key.columns.len());
    set!(rows, indisunique: true, indisprimary: key.kind == KeyKind::Primary, indimmediate: true);
    set!(rows, indisvalid: true, indisready: true, indislive: true);
    set!(rows, indcollation: each(table, key, |column| column.collation));
    set!(rows, indclass: each(table, key, |column| operator_class(model, column.type_oid)));
    set!(rows, indoption: each(table, key, |_| 0));
}

fn definition(table: &TableEntry, key: &Key) -> String {
    let columns = table.named(&key.columns).into_iter();
    let columns = Vec::from_iter(columns.map(|column| quote_if_needed(&column.name))).join(", ");
    let [index, schema, name] =
        [&key.name, &table.schema, &table.name].map(|name| quote_if_needed(name));
    format!("CREATE UNIQUE INDEX {index} ON {schema}.{name} USING btree ({columns})")
}

fn constraint(model: &Model, table: &TableEntry, key: &Key, rows: &mut Rows<'_>) {
    let kind = match key.kind {
        KeyKind::Primary => 'p',
        KeyKind::Unique | KeyKind::Index => 'u',
        KeyKind::NotNull => 'n',
        KeyKind::Foreign(_) => 'f',
    };
    row!(rows, oid: key.oid, conname: key.name, connamespace: model.schema(&table.schema));
    set!(rows, contype: kind, conrelid: table.oid, conindid: key.index_oid, conkey: key.columns);
    set!(rows, convalidated: true, conenforced: true, conislocal: true, connoinherit: kind != 'n');
    set!(rows, confupdtype: ' ', confdeltype: ' ', confmatchtype: ' ');
    let Some(reference) = key.reference() else { return };
    let operators = || each(table, key, |column| equality(model, column.type_oid));
    set!(rows, confrelid: reference.table, confkey: reference.columns);
    set!(rows, conindid: reference.index_oid, convalidated: reference.is_validated);
    set!(rows, confupdtype: 'a', confdeltype: 'a', confmatchtype: 's');
    set!(rows, conpfeqop: operators(), conppeqop: operators(), conffeqop: operators());
}
