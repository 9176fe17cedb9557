//! TLS towards clients.

use std::sync::Arc;

use pgwire::api::auth::sasl::scram::ScramServerAuth;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::config::TlsFiles;

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds with a C compiler alone"
)]
pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub(crate) struct ServerTls {
    pub acceptor: TlsAcceptor,
    /// Binds a login to this certificate, where its signature algorithm allows that.
    pub scram: ScramServerAuth,
}

impl ServerTls {
    pub fn load(TlsFiles { cert, key }: &TlsFiles) -> Result<Self, String> {
        let bad_cert = |error: &dyn std::fmt::Display| {
            format!("cannot read the certificate {}: {error}", cert.display())
        };
        let pem = std::fs::read(cert).map_err(|error| bad_cert(&error))?;
        let chain: Vec<_> = CertificateDer::pem_slice_iter(&pem)
            .collect::<Result<_, _>>()
            .map_err(|error| bad_cert(&error))?;
        let private = PrivateKeyDer::from_pem_file(key).map_err(|error| match error {
            rustls::pki_types::pem::Error::Io(error) => {
                format!("cannot read the key {}: {error}", key.display())
            }
            _ => format!("{} holds no unencrypted private key in PEM form", key.display()),
        })?;
        let mut config = rustls::ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, private))
            .map_err(|error| {
                format!("cannot use {} with {}: {error}", cert.display(), key.display())
            })?;
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        let mut scram = ScramServerAuth::new();
        if scram.configure_certificate(&pem).is_err() {
            tracing::info!(
                "the certificate's signature algorithm does not allow SCRAM channel binding"
            );
        }
        Ok(Self { acceptor: TlsAcceptor::from(Arc::new(config)), scram })
    }
}
