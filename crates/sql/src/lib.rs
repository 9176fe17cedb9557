//! Postgres's language: its syntax, its values and its functions. It knows no policy and no engine.
//! This crate is a part of Pactgate, and is not a stable API.
//!
//! `SELECT upper(name) FROM t WHERE id = '7'` passes through it like this:
//!
//! 1. `Script::new` splits the text into tokens, and `Script::statements` into statements.
//! 2. `parse_statement` builds an `ast::Query` through a `TokenReader`, which notes each literal
//!    whose value is read. The tree holds no such value, so it serves all queries of that shape.
//! 3. The caller walks the tree, and asks `Scope::column` what each name means.
//! 4. If PostgreSQL is to run the query, `allowed::is_built_in_function` admits `upper`. Otherwise
//!    `functions::function` picks the overload that Postgres would, and gives a `Call`.
//! 5. `Value::parse` reads `'7'` as the column's `Type`, and `Call::row` computes each result.
//! 6. `Value::to_text` or `Value::write_binary` gives a result in the form that the client reads.
//!
//! A step that fails gives a `SqlError`, whose words are safe to show to the client. The
//! `datafusion` feature adds the conversions to and from Arrow's arrays and DataFusion's errors.

pub mod allowed;
#[cfg(feature = "datafusion")]
mod datafusion;
pub mod error;
pub mod functions;
pub mod parallel;
pub mod settings;
pub mod spelling;
pub mod stop;
pub mod syntax;
pub mod value;
