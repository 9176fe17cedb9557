//! TODO

mod barrier;
mod engine;
mod joins;
mod raw;
mod rules;
mod shared;
mod source;
mod state;
mod tasks;

pub use datafusion::{arrow, parquet};

pub use engine::open;
