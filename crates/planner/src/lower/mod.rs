//! Rewrites a bound plan into the forms that DataFusion can run.

pub mod decorrelate;
mod domain;
pub mod lazy;
