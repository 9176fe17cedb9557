//! The rows of `pg_catalog` that describe the database's own types, and what depends on what.

use std::collections::HashMap;
use std::sync::OnceLock;

use super::classes::{BTREE, PG_NAMESPACE};
use super::{Rows, Scope};
use crate::catalog::Model;
use crate::catalog::entries::{
    DATASET_OWNER, FIRST_USER_OID, OWNER, PG_CATALOG, PG_CLASS, TEXT, TableEntry, TypeEntry,
};
use crate::catalog::model::PUBLIC_SCHEMA;
use crate::catalog::stored::{VERSIONS, of_version};

const PG_TYPE: u32 = 1247;
const PG_CONSTRAINT: u32 = 2606;
const PG_EXTENSION: u32 = 3079;
const ARRAY_SUBSCRIPT_HANDLER: u32 = 6179;
const ARRAY_TYPANALYZE: u32 = 3816;
const C_LANGUAGE: u32 = 13;

pub(super) fn fill(scope: &Scope<'_>, relation: &str, rows: &mut Rows<'_>) {
    let model = scope.model;
    let own = || model.own.types.iter();
    match relation {
        "pg_type" => scope.own_types().into_iter().for_each(|ty| type_row(model, ty, rows)),
        "pg_enum" => {
            for ty in own() {
                for (order, (oid, label)) in (1_i32..).zip(&ty.labels) {
                    row!(rows, oid: oid, enumtypid: ty.oid, enumlabel: label);
                    set!(rows, enumsortorder: f64::from(order));
                }
            }
        }
        "pg_range" => {
            let multiranges = own().filter(|ty| ty.kind == 'm').map(|ty| (ty.base, ty.oid));
            let multiranges: HashMap<u32, u32> = multiranges.collect();
            for ty in own().filter(|ty| ty.kind == 'r') {
                row!(rows, rngtypid: ty.oid, rngsubtype: ty.base);
                set!(rows, rngmultitypid: multiranges.get(&ty.oid).unwrap_or(&0));
                set!(rows, rngcollation: model.ty(ty.base).map_or(0, |base| base.collation));
                set!(rows, rngsubopc: operator_class(model, ty.base));
            }
        }
        "pg_proc" => {
            for (oid, name) in &model.functions {
                row!(rows, oid: oid, proname: name, prosrc: name, pronamespace: PG_CATALOG);
                set!(rows, proowner: OWNER.0, prolang: C_LANGUAGE, prokind: 'f', procost: 1.0);
                set!(rows, provolatile: 'i', proparallel: 's', proisstrict: true);
            }
        }
        "pg_extension" => {
            for extension in &model.extensions {
                row!(rows, oid: extension.oid, extname: extension.name, extowner: OWNER.0);
                set!(rows, extnamespace: model.schema(&extension.schema));
                set!(rows, extversion: extension.version);
            }
        }
        "pg_available_extensions" | "pg_available_extension_versions" => {
            let listed = model.list("pg_extension").rows();
            let listed = listed.map(|row| (row.text("extname"), row.text("extversion")));
            let own = model.extensions.iter().map(|own| (own.name.as_str(), own.version.as_str()));
            for (name, version) in own.chain(listed) {
                row!(rows, name: name, version: version, installed: true);
                set!(rows, default_version: version, installed_version: version);
                set!(rows, superuser: true, trusted: true, relocatable: false);
            }
        }
        "pg_depend" => {
            scope.own_types().into_iter().for_each(|ty| type_dependencies(model, ty, rows));
            scope.own_tables().for_each(|table| table_dependencies(model, table, rows));
        }
        _ => {}
    }
}

fn type_row(model: &Model, ty: &TypeEntry, rows: &mut Rows<'_>) {
    let [input, output, receive, send] = ty.functions;
    row!(rows, oid: ty.oid, typname: ty.name, typnamespace: model.schema(&ty.schema));
    set!(rows, typowner: DATASET_OWNER.0, typtype: ty.kind, typcategory: ty.category);
    set!(rows, typlen: ty.length, typbyval: ty.by_value, typisdefined: true, typdelim: ',');
    set!(rows, typrelid: ty.relation, typelem: ty.element, typarray: ty.array);
    set!(rows, typinput: input, typoutput: output, typreceive: receive, typsend: send);
    set!(rows, typalign: ty.align, typstorage: ty.storage, typcollation: ty.collation);
    set!(rows, typbasetype: if ty.kind == 'd' { ty.base } else { 0 });
    set!(rows, typtypmod: ty.modifier, typnotnull: ty.not_null);
    if ty.is_array() {
        set!(rows, typsubscript: ARRAY_SUBSCRIPT_HANDLER, typanalyze: ARRAY_TYPANALYZE);
    }
}

/// The relation that lists an object, its OID, and the number of its column or 0.
type Object = (u32, u32, i32);

/// Adds a dependency, unless it is on something built in. A dump orders its statements by these.
fn depend(rows: &mut Rows<'_>, object: Object, on: Object, kind: char) {
    if on.1 >= FIRST_USER_OID || on.1 == PUBLIC_SCHEMA {
        row!(rows, classid: object.0, objid: object.1, objsubid: object.2, deptype: kind);
        set!(rows, refclassid: on.0, refobjid: on.1, refobjsubid: on.2);
    }
}

fn type_dependencies(model: &Model, ty: &TypeEntry, rows: &mut Rows<'_>) {
    let object = (PG_TYPE, ty.oid, 0);
    depend(rows, object, (PG_EXTENSION, ty.extension, 0), 'e');
    depend(rows, object, (PG_TYPE, ty.base, 0), if ty.kind == 'm' { 'i' } else { 'n' });
    match model.table(ty.relation) {
        Some(table) if table.kind == 'r' => depend(rows, object, (PG_CLASS, table.oid, 0), 'i'),
        _ if ty.is_array() => depend(rows, object, (PG_TYPE, ty.element, 0), 'i'),
        _ => depend(rows, object, (PG_NAMESPACE, model.schema(&ty.schema), 0), 'n'),
    }
}

fn table_dependencies(model: &Model, table: &TableEntry, rows: &mut Rows<'_>) {
    let column = |number: i32| (PG_CLASS, table.oid, number);
    match table.kind {
        'c' => depend(rows, column(0), (PG_TYPE, model.ties(table).row_type, 0), 'i'),
        _ => depend(rows, column(0), (PG_NAMESPACE, model.schema(&table.schema), 0), 'n'),
    }
    for own in &table.columns {
        depend(rows, column(own.number), (PG_TYPE, own.declared().0, 0), 'n');
    }
    for key in &model.ties(table).keys {
        let constraint = (PG_CONSTRAINT, key.oid, 0);
        key.columns.iter().for_each(|number| depend(rows, constraint, column(*number), 'a'));
        if key.index_oid != 0 {
            depend(rows, (PG_CLASS, key.index_oid, 0), constraint, 'i');
        }
        if let Some(reference) = key.reference() {
            for number in &reference.columns {
                depend(rows, constraint, (PG_CLASS, reference.table, *number), 'n');
            }
            depend(rows, constraint, (PG_CLASS, reference.index_oid, 0), 'n');
        }
    }
}

/// The operator class by which a B-tree orders a type, and that class's `=`. A type whose own class
/// is not built in is given that of `text`.
fn ordering(model: &Model, type_oid: u32) -> (u32, u32) {
    static ORDERINGS: [OnceLock<HashMap<u32, (u32, u32)>>; VERSIONS] =
        [const { OnceLock::new() }; VERSIONS];
    let orderings = of_version(&ORDERINGS, model.major).get_or_init(|| {
        let classes = model.list("pg_opclass").rows();
        let classes = classes.filter(|row| row.is("opcdefault") && row.oid("opcmethod") == BTREE);
        let orderings = classes.map(|class| {
            let ty = class.oid("opcintype");
            let mut operators = model.list("pg_operator").named("=");
            let equals = operators.find(|row| [row.oid("oprleft"), row.oid("oprright")] == [ty; 2]);
            (ty, (class.oid("oid"), equals.map_or(0, |row| row.oid("oid"))))
        });
        orderings.collect()
    });
    let mut layers = std::iter::successors(model.ty(type_oid), |ty| model.ty(ty.base));
    let family = layers.find(|ty| ty.kind != 'd').map(|ty| match ty.kind {
        'e' => "anyenum",
        'r' => "anyrange",
        'm' => "anymultirange",
        'c' => "record",
        _ if ty.is_array() => "anyarray",
        _ if ty.name == "cidr" => "inet",
        _ => ty.name.as_str(),
    });
    let family = family.and_then(|name| model.built_in.types_named(name).pop());
    let found = family.and_then(|ty| orderings.get(&ty.oid)).or_else(|| orderings.get(&TEXT));
    found.copied().unwrap_or_default()
}

pub(super) fn operator_class(model: &Model, type_oid: u32) -> u32 {
    ordering(model, type_oid).0
}

pub(super) fn equality(model: &Model, type_oid: u32) -> u32 {
    ordering(model, type_oid).1
}
