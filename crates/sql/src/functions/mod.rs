//! Postgres's functions, operators and casts, and the named masks, each as a [`Call`].
//!
//! Each family keeps a table of its overloads beside their kernels, and `overloads` picks from
//! the tables: each `candidate` fits the arguments, and Postgres's rules of `choice` decide.
//! `arrangement` puts named arguments in order first. What a kernel cannot compute as Postgres
//! would, it refuses. `steps` are the calls that Postgres has no function for.
//! `masks` and `keyed` mask a value, and `fields` and `documents` the inside of one.
//! `engine` calls a database's own functions. `batch` runs a call on many rows at once, and
//! `borrowed` is what it shares with `text`.

mod arguments;
mod arithmetic;
mod arrangement;
mod arrays;
#[cfg(feature = "datafusion")]
pub mod batch;
mod borrowed;
mod bytes;
mod call;
mod candidate;
pub mod casts;
pub mod catalog;
mod choice;
mod date_building;
pub mod date_fields;
pub mod date_formats;
mod date_parts;
mod date_printing;
mod date_reading;
mod dates;
mod decimal;
mod documents;
mod encodings;
mod engine;
pub mod fields;
mod format;
mod intervals;
mod json;
mod json_building;
mod json_editing;
mod json_rows;
mod keyed;
mod like;
mod masks;
mod math;
pub mod nulls;
mod number_formats;
mod number_reading;
mod overloads;
mod periods;
mod quantifiers;
pub mod regexp;
mod series;
mod sizes;
mod steps;
mod table;
pub mod text;
mod trigonometry;
mod variadic;
mod whole_numbers;

pub use arrangement::{Arrangement, Slot, arrange};
pub use arrays::array;
pub use call::{BatchKernel, Call, Lookup, Notation, mistyped};
pub use casts::{cast, enum_operand};
pub use engine::{EngineFunction, EngineParameter, Obstacle, engine_function};
pub use keyed::ROUNDS;
pub use masks::Mask;
pub use masks::{fixed_value, mask};
pub use overloads::{
    function, function_names, has_function, operator, returns_rows, rows_column, rows_function,
};
pub use quantifiers::quantified;
pub use steps::{Step, internal};
