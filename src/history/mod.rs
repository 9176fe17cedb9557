//! What the audit log can say of the past.

pub mod export;
pub mod past;
pub mod reads;
pub mod replay;
pub mod tables;
