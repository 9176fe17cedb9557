//! The protocols that clients speak. Each turns its messages into calls on the gateway.

pub mod mcp;
pub mod postgres;
