//! Tests that need Trino and Spark. `scripts/test --all` runs them, and `scripts/test-tpch` the
//! long one.

mod barrier;
mod caching;
mod connections;
mod functions;
mod json;
mod masks;
mod meanings;
mod measures;
mod pins;
mod readers;
mod slips;
mod tpch;
mod verify;
