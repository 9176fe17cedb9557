//! TLS and HTTP towards the servers that the configuration names.

use std::path::Path;

use super::tls::{provider, read_certificates};
use crate::EngineError;

/// Checks a server's certificate and name, against `ca` or else the system's authorities.
pub(crate) fn tls(ca: Option<&Path>) -> Result<rustls::ClientConfig, EngineError> {
    let certificates = match ca {
        Some(file) => read_certificates("`ca`", file)?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    let builder = rustls::ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(|error| EngineError::Tls(error.to_string()))?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

/// An HTTP client that follows no redirect and uses no proxy, so that requests go only where the
/// configuration says.
pub fn client(ca: Option<&Path>) -> Result<reqwest::ClientBuilder, EngineError> {
    Ok(reqwest::Client::builder()
        .use_preconfigured_tls(tls(ca)?)
        .redirect(reqwest::redirect::Policy::none())
        .no_proxy())
}
