//! The types that only catalog queries have.
//!
//! A value of `regclass` is held as the text that Postgres would print for it. It becomes an OID
//! only where it meets a number.

use std::sync::Arc;

use super::{EngineType, Type};

const REFERENCES: [&str; 6] =
    ["regclass", "regtype", "regproc", "regprocedure", "regnamespace", "regrole"];

fn other(name: &str) -> Type {
    Type::Other(Arc::new(EngineType {
        schema: "pg_catalog".to_owned(),
        name: name.to_owned(),
        textual: name == "char",
    }))
}

/// A type that only catalog queries have, or that they hold as a plainer one.
pub fn type_named(name: &str) -> Option<Type> {
    Some(match name {
        "oid" | "xid" => Type::Int8,
        "cardinal_number" => Type::Int4,
        "bpchar" | "sql_identifier" | "character_data" | "yes_or_no" => Type::Text,
        "char" | "int2vector" | "oidvector" | "record" => other(name),
        _ if REFERENCES.contains(&name) => other(name),
        _ => return None,
    })
}

/// Whether naming this type makes a query a catalog query.
pub fn is_type(schema: Option<&str>, name: &str) -> bool {
    match schema {
        Some("information_schema") => type_named(name).is_some(),
        None | Some("pg_catalog") => REFERENCES.contains(&name),
        Some(_) => false,
    }
}

pub fn reference_type(ty: &Type) -> Option<&str> {
    match ty {
        Type::Other(other) if REFERENCES.contains(&other.name.as_str()) => Some(&other.name),
        _ => None,
    }
}

pub fn is_reference(ty: &Type) -> bool {
    reference_type(ty).is_some()
}

/// `int2vector` and `oidvector` count from 0, and print with spaces between their items.
pub fn is_vector(ty: &Type) -> bool {
    let Type::Other(other) = ty else { return false };
    other.name.ends_with("vector") && other.schema == "pg_catalog"
}
