//! TODO

pub mod access;
pub mod databases;
pub mod diff;
pub mod draft;
pub mod lineage;
pub mod model;
pub mod tree;
