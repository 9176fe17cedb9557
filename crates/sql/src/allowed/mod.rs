//! The built-in functions and types that a query may name.
//!
//! `immutable.txt` has Postgres's immutable functions, less those that implement operators, indexes
//! or text input and output. The other lists are of functions that read no table, file, catalog or
//! setting of consequence. Types that look names up, `regclass` and its kin, are left out.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::value::Type;

type Words = LazyLock<HashSet<&'static str>>;

macro_rules! words {
    ($file:literal) => {
        LazyLock::new(|| include_str!($file).split_whitespace().collect())
    };
}

static IMMUTABLE: Words = words!("immutable.txt");
static STABLE: Words = words!("stable.txt");
static STEADY: Words = words!("steady.txt");
static VOLATILE: Words = words!("volatile.txt");
static AGGREGATES: Words = words!("aggregates.txt");
static TYPES: Words = words!("types.txt");

pub fn is_built_in_function(name: &str) -> bool {
    is_repeatable(name) || VOLATILE.contains(name)
}

/// Whether it is built in, and gives the same result throughout one statement.
pub fn is_repeatable(name: &str) -> bool {
    IMMUTABLE.contains(name) || STABLE.contains(name) || is_aggregate(name)
}

/// Whether a built-in function of so many arguments gives the same result in later statements,
/// for as long as the settings and the catalog stay the same.
pub fn is_steady(name: &str, arguments: usize) -> bool {
    match name {
        // With one argument, it counts from today.
        "age" => arguments == 2,
        // A time is given the offset that its zone has today.
        _ if name.starts_with("timetz") => false,
        _ => IMMUTABLE.contains(name) || STEADY.contains(name) || is_aggregate(name),
    }
}

/// Those steady functions that Postgres calls only stable.
pub fn steady_functions() -> impl Iterator<Item = &'static str> {
    STEADY.iter().copied()
}

pub fn is_aggregate(name: &str) -> bool {
    AGGREGATES.contains(name)
}

pub fn is_built_in_type(name: &str) -> bool {
    TYPES.contains(name.strip_prefix('_').unwrap_or(name))
}

/// Whether printing a value of this type looks up a name in the engine's catalog.
pub fn names_objects(ty: &Type) -> bool {
    matches!(ty.element().unwrap_or(ty), Type::Other(other)
        if other.schema == "pg_catalog" && !is_built_in_type(&other.name))
}

/// Whether a client may declare a parameter of the type with this OID.
pub fn is_parameter_type(oid: u32) -> bool {
    /// `regproc`, `aclitem`, the other `reg*` types, their arrays, and pseudo-types that hold any
    /// type.
    const NAMING: [u32; 26] = [
        24, 1008, 1033, 1034, 2202, 2203, 2204, 2205, 2206, 2207, 2208, 2209, 2210, 2211, 2249,
        2287, 3769, 3770, 4089, 4090, 4096, 4097, 4191, 4192, 6490, 8326,
    ];
    /// Below this, an OID is one of Postgres's own.
    const FIRST_GENERATED: u32 = 10_000;
    /// The row types of the catalogs that exist before any other, and their arrays.
    const CATALOG_ROWS: [u32; 13] =
        [71, 75, 81, 83, 210, 270, 272, 273, 1248, 2842, 2843, 4066, 6101];
    oid < FIRST_GENERATED && !NAMING.contains(&oid) && !CATALOG_ROWS.contains(&oid)
}
