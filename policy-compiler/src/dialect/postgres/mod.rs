//! SQL for PostgreSQL.
//!
//! `view` prints a view's plan, with `masks`. `query` rewrites a client's query around those views,
//! as a `template` whose literals are open.

pub(crate) mod masks;
pub(crate) mod query;
pub(crate) mod template;
pub(crate) mod view;
