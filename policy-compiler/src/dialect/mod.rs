//! Gives a plan to an engine in the form that the engine takes.

pub(crate) mod embedded;
pub(crate) mod key;
pub(crate) mod lake;
pub(crate) mod postgres;
pub(crate) mod runtime;
