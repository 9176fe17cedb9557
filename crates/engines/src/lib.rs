//! TODO

pub mod batches;
pub mod connect;
pub mod engine;
pub mod lake;
pub mod lineage;
pub mod net;
pub mod options;
pub mod postgres;
pub mod spark;
pub mod threads;
pub mod trino;
