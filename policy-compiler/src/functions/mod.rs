//! Postgres's functions, operators and casts, and the named masks, each as a [`Call`].
//!
//! Each family keeps a table of its overloads beside their kernels, and `overloads` picks from
//! the tables as Postgres picks from its catalog. What a kernel cannot compute as Postgres would,
//! it refuses.

mod arguments;
mod arithmetic;
mod arrays;
mod call;
mod casts;
pub(crate) mod catalog;
pub(crate) mod date_fields;
pub(crate) mod date_formats;
mod dates;
mod decimal;
mod encodings;
mod format;
mod intervals;
mod json;
mod like;
mod masks;
mod math;
pub(crate) mod nulls;
mod number_formats;
mod overloads;
mod quantifiers;
pub(crate) mod regexp;
mod steps;
mod table;
pub(crate) mod text;
mod variadic;

pub(crate) use arguments::{argument_type, check_comparable};
pub(crate) use arrays::array;
pub(crate) use call::{BatchKernel, Call, Lookup, Notation, mistyped};
pub(crate) use casts::cast;
pub use masks::Mask;
pub(crate) use masks::{fixed_value, mask};
pub(crate) use overloads::{function, function_names, has_function, operator};
pub(crate) use quantifiers::quantified;
pub(crate) use steps::{Step, internal};
