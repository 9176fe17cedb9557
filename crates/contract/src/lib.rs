//! TODO

pub mod document;
pub mod edit;
pub mod listing;
pub mod odcs;
pub mod principal;
pub mod rules;
pub mod table;
