//! TLS and HTTP towards Trino and Spark.

use std::time::Duration;

use crate::EngineError;
use crate::net::https;
use crate::options::LakeConfig;

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// How long an engine may say nothing in answer to one request. Both are polled, and answer a poll
/// within seconds however long the query takes.
pub(crate) const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);

/// Checks the engine's certificate and name.
pub(crate) fn tls(config: &LakeConfig) -> Result<rustls::ClientConfig, EngineError> {
    https::tls(config.ca.as_deref())
}

pub(crate) fn client(config: &LakeConfig) -> Result<reqwest::Client, EngineError> {
    https::client(config.ca.as_deref())?
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(SILENCE_TIMEOUT)
        .build()
        .map_err(|error| EngineError::Tls(error.to_string()))
}
