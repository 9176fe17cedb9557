//! Releases: contracts and identities, frozen under a digest, signed, and put in force whole.
//!
//! `frozen` is what a release holds, `apply` lays it over the configuration, `store` keeps releases
//! and their history as files, `trust` decides whether one may be served, and `steps` are the
//! commands.

mod apply;
mod frozen;
mod steps;
mod store;
mod trust;

pub(crate) use frozen::Frozen;
pub use steps::{Listed, Refusal, Signer, activate, pending, propose, rollback, sign, status};
pub(crate) use store::SHORTENED;
pub(crate) use store::watched;
pub(crate) use trust::active;
