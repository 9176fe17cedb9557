//! TODO

pub mod document;
pub mod odcs;
pub mod rules;
pub mod table;
