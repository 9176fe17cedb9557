//! A contract's life: drafted, merged, judged, held against the engine, and released.

mod diff;
mod drafts;
pub mod releases;
