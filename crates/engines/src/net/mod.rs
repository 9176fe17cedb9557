//! Sockets: the Postgres protocol as frames, TLS, and HTTP.

pub mod https;
pub mod tls;
pub mod wire;
