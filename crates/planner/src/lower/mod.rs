//! Rewrites a bound plan into the forms that DataFusion can run.
//!
//! `decorrelate` turns subqueries into joins, with `domain`. `lazy` makes `AND`, `OR` and
//! `COALESCE` skip the rows that are already decided.

pub mod decorrelate;
mod domain;
pub mod lazy;
