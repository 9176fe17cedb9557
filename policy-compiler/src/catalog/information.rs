//! The rows of `information_schema`. A view that is not named here is empty.

use super::Catalog;
use super::model::{ColumnEntry, Key, OWNER, TableEntry};
use super::row::{Row, row};

pub(super) fn rows(catalog: &Catalog, view: &str) -> Vec<Row> {
    let model = catalog.model.as_ref();
    let database = &catalog.database;
    let of = |table: &TableEntry, own: Row| {
        [row![table_catalog: database, table_schema: table.schema, table_name: table.name], own]
            .concat()
    };
    let named = |table: &TableEntry, key: &Key, own: Row| {
        [
            row![
                constraint_catalog: database, constraint_schema: table.schema,
                constraint_name: key.name,
            ],
            own,
        ]
        .concat()
    };
    let granted = || {
        row![
            grantor: OWNER.1, grantee: catalog.user, privilege_type: "SELECT", is_grantable: "NO",
            with_hierarchy: "YES",
        ]
    };
    let target = |key: &Key| {
        key.references
            .as_ref()
            .and_then(|(oid, columns)| Some((model.table(*oid)?, columns.clone())))
    };
    match view {
        "information_schema_catalog_name" => vec![row![catalog_name: database]],
        "schemata" => model
            .schemas
            .keys()
            .map(|name| row![catalog_name: database, schema_name: name, schema_owner: OWNER.1])
            .collect(),
        "tables" => model
            .tables
            .iter()
            .map(|table| {
                of(table, row![table_type: "BASE TABLE", is_insertable_into: "NO", is_typed: "NO"])
            })
            .collect(),
        "columns" => {
            model.columns().map(|(table, column)| of(table, column_row(catalog, column))).collect()
        }
        "table_privileges" | "role_table_grants" => {
            model.tables.iter().map(|table| of(table, granted())).collect()
        }
        "column_privileges" | "role_column_grants" => model
            .columns()
            .map(|(table, column)| of(table, [granted(), row![column_name: column.name]].concat()))
            .collect(),
        "enabled_roles" => vec![row![role_name: catalog.user]],
        "table_constraints" => {
            let constraint = |(table, key): (&TableEntry, &Key)| {
                let kind = if key.references.is_some() { "FOREIGN KEY" } else { "PRIMARY KEY" };
                of(
                    table,
                    named(
                        table,
                        key,
                        row![
                            constraint_type: kind, is_deferrable: "NO", initially_deferred: "NO",
                            enforced: "YES",
                        ],
                    ),
                )
            };
            model.keys().map(constraint).collect()
        }
        "key_column_usage" => {
            let mut rows = Vec::new();
            for (table, key) in model.keys() {
                rows.extend((1_i32..).zip(table.named(&key.columns)).map(|(position, column)| {
                    let unique = key.references.as_ref().map(|_| position);
                    of(
                        table,
                        named(
                            table,
                            key,
                            row![
                                column_name: column.name, ordinal_position: position,
                                position_in_unique_constraint: unique,
                            ],
                        ),
                    )
                }));
            }
            rows
        }
        "constraint_column_usage" | "constraint_table_usage" => {
            let mut rows = Vec::new();
            for (table, key) in model.keys() {
                let (used, columns) = target(key).unwrap_or((table, key.columns.clone()));
                let columns = used.named(&columns).into_iter().take(if view.contains("table") {
                    1
                } else {
                    usize::MAX
                });
                rows.extend(
                    columns
                        .map(|column| of(used, named(table, key, row![column_name: column.name]))),
                );
            }
            rows
        }
        "referential_constraints" => {
            let reference = |(table, key): (&TableEntry, &Key)| {
                let (other, _) = target(key)?;
                let own = row![
                    unique_constraint_catalog: database, unique_constraint_schema: other.schema,
                    unique_constraint_name: other.primary_key().map(|key| &key.name),
                    match_option: "NONE", update_rule: "NO ACTION", delete_rule: "NO ACTION",
                ];
                Some(named(table, key, own))
            };
            model.keys().filter_map(reference).collect()
        }
        _ => Vec::new(),
    }
}

fn column_row(catalog: &Catalog, column: &ColumnEntry) -> Row {
    let ty = catalog.model.ty(column.type_oid).cloned().unwrap_or_default();
    let data_type = match ty.category.as_str() {
        "A" => "ARRAY",
        _ if ty.spelling.is_empty() => "USER-DEFINED",
        _ => &ty.spelling,
    };
    let given = Some(column.modifier).filter(|modifier| *modifier >= 0);
    let sized = given.map(|modifier| modifier - 4);
    let number = |precision: Option<i32>, radix: i32, scale: Option<i32>| {
        row![
            numeric_precision: precision, numeric_precision_radix: radix, numeric_scale: scale,
        ]
    };
    let measures = match ty.name.as_str() {
        "int2" | "int4" | "int8" => number(Some(ty.length * 8), 2, Some(0)),
        "float4" => number(Some(24), 2, None),
        "float8" => number(Some(53), 2, None),
        "numeric" => {
            number(sized.map(|digits| digits >> 16), 10, sized.map(|digits| digits & 0xffff))
        }
        "text" | "varchar" | "bpchar" => {
            row![
                character_maximum_length: sized,
                character_octet_length: sized.map_or(1 << 30, |length| length.saturating_mul(4)),
            ]
        }
        "date" => row![datetime_precision: 0],
        "time" | "timetz" | "timestamp" | "timestamptz" => {
            row![datetime_precision: given.unwrap_or(6)]
        }
        "interval" => row![datetime_precision: 6],
        _ => Vec::new(),
    };
    let common = row![
        column_name: column.name, ordinal_position: column.number,
        is_nullable: if column.not_null { "NO" } else { "YES" }, data_type: data_type,
        udt_catalog: catalog.database, udt_schema: ty.schema, udt_name: ty.name,
        dtd_identifier: column.number.to_string(), is_self_referencing: "NO", is_identity: "NO",
        identity_cycle: "NO", is_generated: "NEVER", is_updatable: "NO",
    ];
    let domain = column.domain_oid.and_then(|oid| catalog.model.ty(oid));
    let domain = domain.map(
        |ty| row![domain_catalog: catalog.database, domain_schema: ty.schema, domain_name: ty.name],
    );
    [common, measures, domain.unwrap_or_default()].concat()
}
