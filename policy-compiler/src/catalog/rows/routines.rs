//! The views of `information_schema` that describe functions, and those that list each use of a
//! type.

use super::tables::{columns, composites, domains, readable};
use super::{Rows, Scope, data_types, yes_or_no};
use crate::catalog::Model;
use crate::catalog::entries::{OWNER, TypeEntry};
use crate::catalog::stored::Stored;

/// A built-in function.
struct Routine<'a> {
    row: Stored,
    schema: &'a str,
    /// Its name and its OID, which tell it from its overloads.
    specific: String,
}

/// The functions that anyone may call.
fn routines(model: &Model) -> impl Iterator<Item = Routine<'_>> {
    let open = model.list("pg_proc").rows().filter(|row| row.get("proacl").is_none());
    open.map(|row| Routine {
        row,
        schema: model.schema_name(row.oid("pronamespace")).unwrap_or_default(),
        specific: format!("{}_{}", row.text("proname"), row.text("oid")),
    })
}

impl Routine<'_> {
    fn add(&self, rows: &mut Rows<'_>) {
        rows.add();
        rows.qualified("specific", self.schema, &self.specific);
        rows.qualified("routine", self.schema, self.row.text("proname"));
    }

    /// The types of its parameters, with those that it gives out.
    fn parameters<'a>(&self, model: &'a Model) -> Vec<&'a TypeEntry> {
        let has_outputs = self.row.get("proallargtypes").is_some();
        let oids: Vec<u32> =
            self.row.numbers(if has_outputs { "proallargtypes" } else { "proargtypes" });
        oids.into_iter().filter_map(|oid| model.ty(oid)).collect()
    }
}

pub(super) fn fill(scope: &Scope<'_>, view: &str, rows: &mut Rows<'_>) {
    let model = scope.model;
    match view {
        "routines" => routines(model).for_each(|routine| describe(model, &routine, rows)),
        "routine_privileges" => {
            for routine in routines(model) {
                routine.add(rows);
                set!(rows, grantor: OWNER.1, grantee: "PUBLIC");
                set!(rows, privilege_type: "EXECUTE", is_grantable: "NO");
            }
        }
        "parameters" => {
            for routine in routines(model) {
                let mut modes = routine.row.items("proargmodes");
                let mut names = routine.row.items("proargnames");
                for (position, ty) in (1_i32..).zip(routine.parameters(model)) {
                    let name = names.next().filter(|name| !name.is_empty());
                    let mode = match modes.next() {
                        Some("o" | "t") => "OUT",
                        Some("b") => "INOUT",
                        _ => "IN",
                    };
                    routine.add(rows);
                    set!(rows, ordinal_position: position, dtd_identifier: position.to_string());
                    set!(rows, parameter_mode: mode, parameter_name: name);
                    set!(rows, is_result: "NO", as_locator: "NO");
                    data_types::name(rows, "udt", ty);
                }
            }
        }
        "data_type_privileges" => each_use(model, &mut |(kind, schema, name), position, _| {
            row!(rows, object_type: kind, dtd_identifier: position.to_string());
            rows.qualified("object", schema, name);
        }),
        "element_types" => each_use(model, &mut |(kind, schema, name), position, ty| {
            let Some(element) = model.ty(ty.element).filter(|_| ty.is_array()) else { return };
            row!(rows, object_type: kind, collection_type_identifier: position.to_string());
            set!(rows, dtd_identifier: format!("a{position}"));
            rows.qualified("object", schema, name);
            data_types::name(rows, "udt", element);
        }),
        _ => {}
    }
}

fn describe(model: &Model, routine: &Routine<'_>, rows: &mut Rows<'_>) {
    let row = routine.row;
    let language = model.list("pg_language").by_oid(row.oid("prolang"));
    let language = language.map_or("", |language| language.text("lanname"));
    routine.add(rows);
    set!(rows, routine_type: (row.text("prokind") == "f").then_some("FUNCTION"));
    set!(rows, routine_body: if language == "sql" { "SQL" } else { "EXTERNAL" });
    set!(rows, external_name: (language == "c").then(|| row.text("prosrc")));
    set!(rows, external_language: language.to_uppercase(), parameter_style: "GENERAL");
    set!(rows, is_deterministic: yes_or_no(row.text("provolatile") == "i"));
    set!(rows, is_null_call: yes_or_no(row.is("proisstrict")), sql_data_access: "MODIFIES");
    set!(rows, schema_level_routine: "YES", max_dynamic_result_sets: 0, security_type: "INVOKER");
    set!(rows, as_locator: "NO", is_udt_dependent: "NO", dtd_identifier: "0");
    if let Some(ty) = model.ty(row.oid("prorettype")) {
        data_types::name(rows, "type_udt", ty);
    }
}

/// An object's kind, schema and name.
type Object<'a> = (&'a str, &'a str, &'a str);

/// Visits each column, field, domain, parameter and result, with its position and its type.
fn each_use(model: &Model, visit: &mut dyn FnMut(Object<'_>, i32, &TypeEntry)) {
    for (table, column, ty) in
        columns(model, readable(&Scope::whole(model)).chain(composites(model)))
    {
        let kind = if table.kind == 'c' { "USER-DEFINED TYPE" } else { "TABLE" };
        visit((kind, &table.schema, &table.name), column.number, ty);
    }
    for (ty, base) in domains(model) {
        visit(("DOMAIN", &ty.schema, &ty.name), 1, base);
    }
    for routine in routines(model) {
        let result = model.ty(routine.row.oid("prorettype"));
        for (position, ty) in (0..).zip(result.into_iter().chain(routine.parameters(model))) {
            visit(("ROUTINE", routine.schema, &routine.specific), position, ty);
        }
    }
}
