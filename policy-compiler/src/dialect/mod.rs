//! Gives a plan to an engine in the form that the engine takes.

mod decorrelate;
mod domain;
pub(crate) mod embedded;
pub(crate) mod key;
pub(crate) mod lake;
pub(crate) mod lazy;
mod masks;
pub(crate) mod postgres;
