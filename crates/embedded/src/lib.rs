//! DataFusion as an engine in the proxy's own process, over Iceberg, Parquet and CSV files. This
//! crate is internal to Pactgate, and is not a stable API.
//!
//! # A tour
//!
//! 1. `open` makes the engine for a folder, with the DataFusion session that `state::state` sets
//!    up: a limit on memory, no spilling, and only the optimiser rules that `rules` lists.
//! 2. `Embedded::survey` calls `source::open` for each table that a contract names. That finds its
//!    files with `locate::find`. The `Source` of their format settles the table's columns, and
//!    gives a provider that scans them.
//! 3. Before a query runs, `Embedded::current` holds each Iceberg table to one version of its
//!    metadata with `Versions::hold`.
//! 4. `Embedded::run` has the compiler build the query's plan. The compiler asks `Sources::table`
//!    for each scan, and `Sources::view` wraps each governed view in a `GovernedTable`.
//! 5. `GovernedTable::scan` plans the view by itself, beneath a `Barrier` that no rule can cross.
//!    Only the conditions that pass `GovernedTable::cannot_fail` are taken in.
//! 6. `Planner::create_physical_plan` plans the rest. `joins::arranged` picks each join's sides by
//!    the coarse `sizes` of the tables, and `joins::interruptible` lets a cancel take effect. The
//!    batches go to the engines crate's `BatchLink`, which encodes the rows.

mod barrier;
mod engine;
mod joins;
mod projections;
mod raw;
mod rules;
mod shared;
mod sizes;
mod source;
mod state;
mod tasks;

pub use datafusion::{arrow, parquet};

pub use engine::open;
