//! TODO

pub mod bind;
pub mod build;
pub mod failure;
pub mod lower;
pub mod udf;
