//! The views of `information_schema` that describe constraints.

use super::tables::readable;
use super::{Rows, Scope};
use crate::catalog::Model;
use crate::catalog::entries::{Key, KeyKind, TableEntry};

fn keys<'a>(
    model: &'a Model,
    tables: impl Iterator<Item = &'a TableEntry>,
) -> impl Iterator<Item = (&'a TableEntry, &'a Key)> {
    let all =
        tables.flat_map(move |table| model.ties(table).keys.iter().map(move |key| (table, key)));
    all.filter(|(_, key)| key.kind != KeyKind::Index)
}

/// Adds a row that names a constraint of `table`, and the table that it is `about`.
fn add(rows: &mut Rows<'_>, table: &TableEntry, constraint: &str, about: &TableEntry) {
    row!(rows, is_deferrable: "NO", initially_deferred: "NO", enforced: "YES");
    rows.qualified("constraint", &table.schema, constraint);
    rows.qualified("table", &about.schema, &about.name);
}

/// The key whose index a foreign key uses.
fn target<'a>(model: &'a Model, key: &Key) -> Option<(&'a TableEntry, &'a Key)> {
    let class = model.class(key.reference()?.index_oid)?;
    Some((class.table, class.index?))
}

pub(super) fn fill(scope: &Scope<'_>, view: &str, rows: &mut Rows<'_>) {
    let model = scope.model;
    match view {
        "table_constraints" => {
            for (table, key) in keys(model, scope.datasets()) {
                let kind = match key.kind {
                    KeyKind::Primary => "PRIMARY KEY",
                    KeyKind::Unique => "UNIQUE",
                    KeyKind::Foreign(_) => "FOREIGN KEY",
                    KeyKind::NotNull | KeyKind::Index => continue,
                };
                add(rows, table, &key.name, table);
                set!(rows, constraint_type: kind);
                set!(rows, nulls_distinct: (key.kind == KeyKind::Unique).then_some("YES"));
            }
            not_nulls(scope, rows);
        }
        "check_constraints" => not_nulls(scope, rows),
        "key_column_usage" => {
            let keys = keys(model, readable(scope)).filter(|(_, key)| key.kind != KeyKind::NotNull);
            for (table, key) in keys {
                for (at, column) in table.named(&key.columns).into_iter().enumerate() {
                    let in_target = || {
                        let referenced = key.reference()?.columns.get(at)?;
                        let mut unique = target(model, key)?.1.columns.iter();
                        Some(unique.position(|number| number == referenced)? + 1)
                    };
                    add(rows, table, &key.name, table);
                    set!(rows, column_name: column.name, ordinal_position: at + 1);
                    set!(rows, position_in_unique_constraint: in_target());
                }
            }
        }
        "constraint_column_usage" => {
            for (table, key) in keys(model, scope.datasets()) {
                let used = target(model, key).map_or(table, |(other, _)| other);
                let numbers = key.reference().map_or(&key.columns, |reference| &reference.columns);
                for column in used.named(numbers) {
                    add(rows, table, &key.name, used);
                    set!(rows, column_name: column.name);
                }
            }
        }
        "constraint_table_usage" => {
            let keys =
                keys(model, scope.datasets()).filter(|(_, key)| key.kind != KeyKind::NotNull);
            for (table, key) in keys {
                add(rows, table, &key.name, target(model, key).map_or(table, |(other, _)| other));
            }
        }
        "referential_constraints" => {
            for (table, key) in keys(model, scope.datasets()) {
                let Some((other, unique)) = target(model, key) else { continue };
                add(rows, table, &key.name, table);
                rows.qualified("unique_constraint", &other.schema, &unique.name);
                set!(rows, match_option: "NONE", update_rule: "NO ACTION");
                set!(rows, delete_rule: "NO ACTION");
            }
        }
        _ => {}
    }
}

/// Each `NOT NULL`, as a check. Before version 18 it has no name, so one is made of OIDs.
fn not_nulls(scope: &Scope<'_>, rows: &mut Rows<'_>) {
    let model = scope.model;
    for table in scope.datasets() {
        let mut named = model.ties(table).keys.iter().filter(|key| key.kind == KeyKind::NotNull);
        for column in table.columns.iter().filter(|column| column.not_null) {
            let made_up = || {
                format!("{}_{}_{}_not_null", model.schema(&table.schema), table.oid, column.number)
            };
            add(rows, table, &named.next().map_or_else(made_up, |key| key.name.clone()), table);
            set!(rows, constraint_type: "CHECK");
            set!(rows, check_clause: format!("{} IS NOT NULL", column.name));
        }
    }
}
