//! Releases: contracts, policy files and identities, frozen under a digest, signed, and put in
//! force whole.
//!
//! `content` is what a release holds, and `changes` what differs between two. `apply` lays one over
//! the configuration, `store` keeps releases and their history as files, and `trust` decides
//! whether one may be served.

mod apply;
mod changes;
pub mod content;
pub mod store;
pub mod trust;

pub use content::Release;
pub use store::watched;
pub use trust::active;
