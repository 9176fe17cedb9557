//! Turns a query into a DataFusion plan that has Postgres's types and meanings. It knows no policy:
//! the caller's `Environment` says what each table is. This crate is a part of Pactgate, and is not
//! a stable API.
//!
//! One query passes through it like this:
//!
//! 1. `Binder::query` walks the parsed query. For each table it calls `Environment::table`, which
//!    answers with a `Leaf::scan` of something that the planner never looks inside.
//! 2. `Binder::expr` types each expression by Postgres's rules. `Udf::apply` makes a node of each
//!    function, arithmetic operator and cast, and `build` has the constructors for the rest.
//! 3. `failure::can_fail` tells the caller which expressions could raise an error on some row, and
//!    so must be kept from hidden rows.
//! 4. If DataFusion is to run the plan, `decorrelate` turns its subqueries into joins. For another
//!    engine, `as_joins` does so with those that it cannot run.
//! 5. After DataFusion's optimiser, `short_circuit` makes `AND`, `OR` and `COALESCE` skip an
//!    operand for the rows that are already decided.
//! 6. `udf::run` hands each call and its batch of rows to `batch::compute` of `pactgate-sql`.

pub mod bind;
pub mod build;
pub mod failure;
pub mod lower;
pub mod udf;
