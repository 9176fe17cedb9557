//! Writes contracts: `import` drafts them from tables or from `ddl`, and `merge` folds a new draft into
//! one that people have edited.

mod ddl;
pub mod import;
pub mod merge;
