//! TLS and HTTP towards Trino and Spark.

use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::config::LakeConfig;

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// How long an engine may say nothing in answer to one request. Both are polled, and answer a poll
/// within seconds however long the query takes.
pub(super) const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);

/// Checks the engine's certificate and name.
pub(super) fn tls(config: &LakeConfig) -> Result<rustls::ClientConfig, String> {
    let certificates = match &config.ca {
        Some(file) => CertificateDer::pem_file_iter(file)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .map_err(|error| format!("cannot read `ca` {}: {error}", file.display()))?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    let builder = rustls::ClientConfig::builder_with_provider(crate::wire::tls::provider())
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

/// It follows no redirect and uses no proxy, so credentials go only where the configuration says.
pub(super) fn client(config: &LakeConfig) -> Result<reqwest::Client, String> {
    reqwest::Client::builder()
        .use_preconfigured_tls(tls(config)?)
        .redirect(reqwest::redirect::Policy::none())
        .no_proxy()
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(SILENCE_TIMEOUT)
        .build()
        .map_err(|error| error.to_string())
}
