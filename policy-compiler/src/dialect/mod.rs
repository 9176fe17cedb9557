//! Gives a plan to an engine in the form that the engine takes.
//!
//! `postgres` prints SQL for PostgreSQL, `lake` prints it for Trino and Spark, and `embedded` makes
//! a plan ready for DataFusion. `engine_sql` keeps printed SQL out of logs, `key` brings the mask
//! key to an engine, and `runtime` holds the values of one execution.

pub(crate) mod embedded;
pub(crate) mod engine_sql;
pub(crate) mod key;
pub(crate) mod lake;
pub(crate) mod postgres;
pub(crate) mod runtime;
