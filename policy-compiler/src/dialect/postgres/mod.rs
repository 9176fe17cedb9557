//! SQL for PostgreSQL.
//!
//! `view` prints a view's plan and `expr` its expressions, with the `masks`, the `keyed` one, and
//! those on `fields` of JSON, and apart from the session's `settings`. `engine_views` notes what
//! the engine computes for it. `query` rewrites a client's query around those views, as a
//! `template` whose literals are open. There narrow `ranges` of keys can become lists.

mod engine_views;
mod expr;
mod fields;
mod keyed;
pub(crate) mod masks;
pub(crate) mod query;
mod ranges;
mod settings;
pub(crate) mod template;
pub(crate) mod view;
