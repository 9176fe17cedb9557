//! The signatures of the functions that look things up in the catalog, or reach the session.

use super::call::{Call, Notation, RowKernel};
use crate::value::Type;
use crate::value::catalog_types::{is_reference, type_named};

/// Names, the types that open parameters get, and the result's type.
const SIGNATURES: [(&str, &[&str], &str); 16] = [
    ("format_type", &["oid", "int4"], "text"),
    ("obj_description shobj_description", &["oid", "text"], "text"),
    ("col_description pg_get_indexdef", &["oid", "int4", "bool"], "text"),
    (
        "pg_get_constraintdef pg_get_userbyid pg_encoding_to_char pg_tablespace_location",
        &["oid", "bool"],
        "text",
    ),
    (
        "pg_get_expr pg_get_viewdef pg_get_triggerdef pg_get_ruledef pg_get_partkeydef \
         pg_get_serial_sequence pg_get_statisticsobjdef_columns pg_get_statisticsobjdef \
         pg_get_functiondef pg_get_function_result pg_get_function_arguments \
         pg_get_function_identity_arguments pg_get_partition_constraintdef pg_client_encoding \
         getdatabaseencoding",
        &[],
        "text",
    ),
    ("current_setting", &["text", "bool"], "text"),
    ("set_config", &["text", "text", "bool"], "text"),
    (
        "pg_table_is_visible pg_type_is_visible pg_function_is_visible pg_collation_is_visible \
         pg_relation_is_publishable pg_is_other_temp_schema pg_is_in_recovery \
         pg_cancel_backend pg_terminate_backend",
        &["oid", "int8"],
        "bool",
    ),
    (
        "has_table_privilege has_column_privilege has_any_column_privilege has_schema_privilege \
         has_database_privilege has_function_privilege has_sequence_privilege \
         has_type_privilege pg_has_role",
        &[],
        "bool",
    ),
    (
        "pg_relation_size pg_table_size pg_indexes_size pg_total_relation_size pg_database_size \
         pg_my_temp_schema pg_stat_get_numscans",
        &[],
        "int8",
    ),
    ("pg_backend_pid", &[], "int4"),
    ("pg_advisory_unlock_all", &[], "text"),
    ("current_schemas", &["bool"], "_text"),
    ("to_regclass", &[], "regclass"),
    ("to_regtype", &[], "regtype"),
    ("to_regnamespace", &[], "regnamespace"),
];

fn signature(name: &str) -> Option<(&'static str, &'static [&'static str], &'static str)> {
    SIGNATURES.iter().find_map(|(names, hints, returns)| {
        Some((names.split_whitespace().find(|known| *known == name)?, *hints, *returns))
    })
}

fn typed(name: &str) -> Type {
    match name.strip_prefix('_') {
        Some(element) => Type::array_of(typed(element)),
        None => type_named(name).or_else(|| Type::from_catalog_name(name)).unwrap_or(Type::Text),
    }
}

pub fn is_function(name: &str) -> bool {
    signature(name).is_some()
}

/// Whether it tells and changes nothing outside the session that calls it.
pub fn is_of_the_session(name: &str) -> bool {
    matches!(name, "current_setting" | "set_config" | "pg_backend_pid" | "pg_advisory_unlock_all")
}

/// The call's arguments have the types given, or those of its signature where none is given.
pub fn function(name: &str, given: &[Option<Type>], evaluate: RowKernel) -> Option<Call> {
    let (name, hints, returns) = signature(name)?;
    let hint = |index: usize| hints.get(index).map_or(Type::Text, |hint| typed(hint));
    let argument = |(index, ty): (usize, &Option<Type>)| match ty {
        Some(ty) if !is_reference(ty) => ty.clone(),
        Some(_) => Type::Int8,
        None => hint(index),
    };
    let call = Call::new(
        Notation::Internal(name),
        given.iter().enumerate().map(argument).collect(),
        typed(returns),
        evaluate,
    );
    let acts = matches!(name, "set_config" | "pg_cancel_backend" | "pg_terminate_backend");
    Some(Call { volatile: acts, takes_nulls: matches!(name, "format_type" | "set_config"), ..call })
}
