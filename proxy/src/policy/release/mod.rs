//! Releases: contracts and identities, frozen under a digest, signed, and put in force whole.
//!
//! `frozen` is what a release holds, `apply` lays it over the configuration, `store` keeps releases
//! and their history as files, and `trust` decides whether one may be served.

mod apply;
pub mod frozen;
pub mod store;
pub mod trust;

pub use frozen::Frozen;
pub use store::{SHORTENED, watched};
pub use trust::active;
