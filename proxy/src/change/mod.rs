//! How contracts change: drafted (`import`, `ddl`), folded together (`merge`), judged (`diff`,
//! `replay`), held against the engines (`drift`, `quality`), and put in force (`release`).

mod ddl;
pub mod diff;
pub mod drift;
pub mod import;
pub mod merge;
mod quality;
pub mod release;
pub mod replay;
pub(crate) mod tree;
mod types;
