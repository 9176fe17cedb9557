//! What can be said of contracts with no engine: who sees what, what a change does, where values
//! flow, and drafts of new contracts. This crate is not a stable API.
//!
//! It never imports the planner or the policy compiler, so its `model` of the rules can check them.
//!
//! A change of contracts and policy files is judged like this:
//!
//! 1. `diff::changes` takes the databases before and after, and pairs their files by path.
//! 2. `diff::shape::compare` takes each pair's `Element::objects`, and notes what changed in what
//!    they describe.
//! 3. `Judge::dataset` outlines each dataset's rules, the company's too, with `model::Term::parse`
//!    for conditions and `model::treatment` for columns. `Comparison::of` turns two outlines into
//!    logical formulas, and finds who gains or loses rows or values.
//! 4. `diff::check_version` notes a version that rose too little for those changes.
//! 5. `Diff::of` sums them up as a decision and a bump.
//!
//! The other questions start at `access::columns` (who sees a column), `Rules::entitlement` (what
//! one principal gets), `Coverage::of` (who sees each classification), `Graph::of_databases`
//! (lineage), `draft::import::drafts` and `draft::merge::merge`.

pub mod access;
pub mod coverage;
pub mod databases;
pub mod diff;
pub mod draft;
pub mod lineage;
pub mod model;
