//! TODO

pub mod allowed;
#[cfg(feature = "datafusion")]
mod datafusion;
pub mod error;
pub mod functions;
pub mod spelling;
pub mod stop;
pub mod syntax;
pub mod value;
