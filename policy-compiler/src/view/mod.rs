//! A policy and a principal become views: for each dataset, one plan that scans, filters and masks.
//!
//! `decision` finds the rules that apply, `expression` binds their SQL, and `masks` their
//! masks, with `fields` for those inside JSON. `rows` filters a dataset, by the keys that it
//! `follows` too, and `plan` puts the view together. `views` keeps them for the principal, for as
//! long as the `clock` allows. `measures` adds dimensions and measures, `scan` marks what a plan
//! reads, and `reads` records what a query reads. `sight` is what the rules leave of every dataset,
//! for the catalog, and `unseen` keeps hidden names out of descriptions.
//! `vocabulary` finds the engine's own types and functions that an expression names.

mod clock;
mod decision;
pub(crate) mod expression;
mod fields;
pub(crate) mod follows;
mod masks;
mod measures;
mod plan;
mod reads;
mod rows;
mod scan;
mod sight;
mod unseen;
mod views;
mod vocabulary;

pub(crate) use clock::Moment;
pub use decision::Exposure;
pub(crate) use plan::{View, ViewColumn};
pub use reads::Context;
pub(crate) use reads::{CatalogColumn, Reads};
pub(crate) use scan::{Listed, Scanned, UnpinnedTables};
pub(crate) use sight::{Seen, Sight, SightId};
pub(crate) use views::{Viewer, Views};
