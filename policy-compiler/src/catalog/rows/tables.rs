//! The views of `information_schema` that describe schemas, tables, columns and types.

use super::{Rows, Scope, data_types, yes_or_no};
use crate::catalog::Model;
use crate::catalog::entries::{
    ColumnEntry, DATASET_OWNER, FIRST_USER_OID, OWNER, TableEntry, TypeEntry,
};
use crate::catalog::model::PUBLIC_SCHEMA;

/// The tables and views that the user may read.
pub(super) fn readable<'a>(scope: &Scope<'a>) -> impl Iterator<Item = &'a TableEntry> + use<'a> {
    scope.tables().filter(|table| table.kind != 'c' && !table.is_denied)
}

/// Each column of some tables, with the type beneath its domain.
pub(super) fn columns<'a>(
    model: &'a Model,
    tables: impl Iterator<Item = &'a TableEntry>,
) -> impl Iterator<Item = (&'a TableEntry, &'a ColumnEntry, &'a TypeEntry)> {
    tables.flat_map(move |table| {
        let columns = table.columns.iter();
        columns.filter_map(move |column| Some((table, column, model.ty(column.type_oid)?)))
    })
}

pub(super) fn composites(model: &Model) -> impl Iterator<Item = &TableEntry> {
    model.own.tables.iter().filter(|table| table.kind == 'c')
}

/// Each domain, with its base type.
pub(super) fn domains(model: &Model) -> impl Iterator<Item = (&TypeEntry, &TypeEntry)> {
    let types = model.built_in.types.iter().chain(&model.own.types);
    types.filter(|ty| ty.kind == 'd').filter_map(|ty| Some((ty, model.ty(ty.base)?)))
}

pub(super) fn fill(scope: &Scope<'_>, view: &str, rows: &mut Rows<'_>) {
    let model = scope.model;
    match view {
        "information_schema_catalog_name" => row!(rows, catalog_name: model.database),
        "schemata" => {
            for (name, oid) in model.schemas.iter().filter(|(name, _)| *name != "pg_toast") {
                let is_own = *oid == PUBLIC_SCHEMA || *oid >= FIRST_USER_OID;
                row!(rows, catalog_name: model.database, schema_name: name);
                set!(rows, schema_owner: if is_own { DATASET_OWNER.1 } else { OWNER.1 });
            }
        }
        "tables" => {
            for table in readable(scope) {
                row!(rows, table_type: if table.kind == 'v' { "VIEW" } else { "BASE TABLE" });
                set!(rows, is_insertable_into: "NO", is_typed: "NO");
                rows.qualified("table", &table.schema, &table.name);
            }
        }
        "views" => {
            for table in readable(scope).filter(|table| table.kind == 'v') {
                row!(rows, check_option: "NONE", is_updatable: "NO", is_insertable_into: "NO");
                set!(rows, is_trigger_updatable: "NO", is_trigger_deletable: "NO");
                set!(rows, is_trigger_insertable_into: "NO");
                rows.qualified("table", &table.schema, &table.name);
            }
        }
        "columns" => table_columns(model, rows, columns(model, readable(scope))),
        "column_udt_usage" => table_columns(model, rows, columns(model, scope.datasets())),
        "column_domain_usage" => {
            let all = columns(model, scope.datasets());
            table_columns(model, rows, all.filter(|(_, column, _)| column.domain_oid.is_some()));
        }
        "attributes" => {
            for (table, column, ty) in columns(model, composites(model)) {
                row!(rows, attribute_name: column.name, is_derived_reference_attribute: "NO");
                rows.qualified("udt", &table.schema, &table.name);
                let declared = model.ty(column.declared().0).unwrap_or(ty);
                data_types::name(rows, "attribute_udt", declared);
                describe(model, rows, column, ty);
            }
        }
        "user_defined_types" => {
            for table in composites(model) {
                row!(rows, user_defined_type_category: "STRUCTURED", is_instantiable: "YES");
                rows.qualified("user_defined_type", &table.schema, &table.name);
            }
        }
        "domains" | "domain_udt_usage" => {
            let is_listed = |ty: &TypeEntry| view == "domains" || ty.oid >= FIRST_USER_OID;
            for (ty, base) in domains(model).filter(|(ty, _)| is_listed(ty)) {
                let listed = model.list("pg_type").by_oid(ty.oid);
                row!(rows, dtd_identifier: "1");
                set!(rows, domain_default: listed.and_then(|row| row.get("typdefault")));
                rows.qualified("domain", &ty.schema, &ty.name);
                data_types::name(rows, "udt", base);
                data_types::measures(rows, base, ty.modifier);
                data_types::collation(model, rows, ty.collation);
            }
        }
        "collations" | "collation_character_set_applicability" => {
            for collation in model.list("pg_collation").rows() {
                row!(rows, pad_attribute: "NO PAD", character_set_name: "UTF8");
                rows.qualified("collation", "pg_catalog", collation.text("collname"));
            }
        }
        "character_sets" => {
            row!(rows, character_set_name: "UTF8", character_repertoire: "UCS");
            set!(rows, form_of_use: "UTF8", default_collate_catalog: model.database);
        }
        "udt_privileges" => {
            for table in scope.tables() {
                row!(rows, grantor: table.owner().1, grantee: "PUBLIC");
                set!(rows, privilege_type: "TYPE USAGE", is_grantable: "NO");
                rows.qualified("udt", &table.schema, &table.name);
            }
        }
        "usage_privileges" => {
            let mut grant = |grantor: &str, kind: &str, schema: &str, name: &str| {
                row!(rows, grantor: grantor, grantee: "PUBLIC", object_type: kind);
                set!(rows, privilege_type: "USAGE", is_grantable: "NO");
                rows.qualified("object", schema, name);
            };
            for collation in model.list("pg_collation").rows() {
                grant(OWNER.1, "COLLATION", "pg_catalog", collation.text("collname"));
            }
            for (ty, _) in domains(model) {
                let owner = if ty.oid < FIRST_USER_OID { OWNER } else { DATASET_OWNER };
                grant(owner.1, "DOMAIN", &ty.schema, &ty.name);
            }
        }
        _ => {}
    }
}

fn table_columns<'a>(
    model: &Model,
    rows: &mut Rows<'_>,
    columns: impl Iterator<Item = (&'a TableEntry, &'a ColumnEntry, &'a TypeEntry)>,
) {
    for (table, column, ty) in columns {
        row!(rows, column_name: column.name, is_self_referencing: "NO", is_updatable: "NO");
        set!(rows, is_identity: "NO", identity_cycle: "NO", is_generated: "NEVER");
        rows.qualified("table", &table.schema, &table.name);
        if let Some(domain) = column.domain_oid.and_then(|oid| model.ty(oid)) {
            rows.qualified("domain", &domain.schema, &domain.name);
        }
        data_types::name(rows, "udt", ty);
        describe(model, rows, column, ty);
    }
}

/// What is said alike of a table's column and of a composite type's field.
fn describe(model: &Model, rows: &mut Rows<'_>, column: &ColumnEntry, ty: &TypeEntry) {
    let is_required = || column.domain_oid.and_then(|oid| model.ty(oid)).map(|own| own.not_null);
    set!(rows, ordinal_position: column.number, dtd_identifier: column.number.to_string());
    set!(rows, is_nullable: yes_or_no(!column.not_null && is_required() != Some(true)));
    data_types::measures(rows, ty, column.modifier);
    data_types::collation(model, rows, column.collation);
}
