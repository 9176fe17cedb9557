//! Writes contracts: `import` drafts them from tables or from `ddl`, and `merge` folds a new draft
//! into one that people have edited.

mod ddl;
mod error;
pub mod import;
pub mod merge;

pub use error::DraftError;
