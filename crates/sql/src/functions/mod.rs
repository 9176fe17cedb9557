//! Postgres's functions, operators and casts, and the named masks, each as a [`Call`].
//!
//! Each family keeps a table of its overloads beside their kernels, and `overloads` picks from
//! the tables by Postgres's rules of `choice`. What a kernel cannot compute as Postgres would,
//! it refuses. `masks` and `keyed` mask a value, and `fields` and `documents` the inside of one.
//! `engine` calls a database's own functions.

mod arguments;
mod arithmetic;
mod arrays;
mod call;
mod casts;
pub mod catalog;
mod choice;
pub mod date_fields;
pub mod date_formats;
mod dates;
mod decimal;
mod documents;
mod encodings;
mod engine;
pub mod fields;
mod format;
mod intervals;
mod json;
mod keyed;
mod like;
mod masks;
mod math;
pub mod nulls;
mod number_formats;
mod overloads;
mod quantifiers;
pub mod regexp;
mod steps;
mod table;
pub mod text;
mod variadic;

pub use arguments::{argument_type, check_comparable};
pub use arrays::array;
pub use call::{BatchKernel, Call, Lookup, Notation, mistyped};
pub use casts::{cast, enum_operand};
pub use engine::{EngineFunction, EngineParameter, Obstacle, engine_function};
pub use keyed::ROUNDS;
pub use masks::Mask;
pub use masks::{fixed_value, mask};
pub use overloads::{function, function_names, has_function, operator};
pub use quantifiers::quantified;
pub use steps::{Step, internal};
