//! JSON on Trino and Spark.
//!
//! A `jsonb` is held as the very text that Postgres prints. The engines' own JSON would round its
//! numbers and reorder its keys, so `text` takes it apart with regular expressions.
//!
//! `shape` reads a nested column's type. `stored` prints its values by that type, and `canonical`
//! respells any other JSON. `operators` answers clients and rules, `building` makes documents of
//! other values, and `masks` masks fields.

mod building;
mod canonical;
mod masks;
mod operators;
mod shape;
mod stored;
mod text;

pub(super) use building::built;
pub(super) use masks::masked;
pub(super) use operators::call;
