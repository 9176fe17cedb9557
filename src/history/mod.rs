//! What the audit log can say of the past.
//!
//! `export` copies it into `tables` for `audit query`. `past` finds the policy and the reads of an
//! earlier time, for `reads`, which adds them to the lineage graph, and for `replay`. `tokens`
//! finds the users who are in no file. `json` reads the members of a record for them.

mod error;
pub mod export;
mod json;
pub mod past;
pub mod reads;
pub mod replay;
pub mod tables;
pub mod tokens;
