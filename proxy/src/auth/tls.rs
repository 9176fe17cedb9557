//! TLS towards clients.

use std::path::Path;
use std::sync::Arc;

use pactgate_engines::net::tls::{end_point, provider};
use pgwire::api::auth::sasl::scram::ScramServerAuth;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use tokio_rustls::TlsAcceptor;

use super::error::{Cause, TlsError};
use crate::config::TlsFiles;

pub(crate) struct ServerTls {
    pub acceptor: TlsAcceptor,
    /// The acceptor for the HTTP port, which asks for no client certificate.
    pub http: TlsAcceptor,
    /// Binds a login to this certificate, where its signature algorithm allows that.
    pub scram: ScramServerAuth,
}

impl ServerTls {
    pub fn load(TlsFiles { cert, key, client_ca }: &TlsFiles) -> Result<Self, TlsError> {
        let bad_cert = |error: Cause| TlsError::Certificate { path: cert.clone(), error };
        let pem = std::fs::read(cert).map_err(|error| bad_cert(error.into()))?;
        let chain: Vec<_> = CertificateDer::pem_slice_iter(&pem)
            .collect::<Result<_, _>>()
            .map_err(|error| bad_cert(error.into()))?;
        let private_key = PrivateKeyDer::from_pem_file(key).map_err(|error| match error {
            rustls::pki_types::pem::Error::Io(error) => TlsError::Key { path: key.clone(), error },
            _ => TlsError::NoKey(key.clone()),
        })?;
        let acceptor = |clients: Arc<dyn ClientCertVerifier>, protocol: &[u8]| {
            let mut config = rustls::ServerConfig::builder_with_provider(provider())
                .with_safe_default_protocol_versions()
                .and_then(|builder| {
                    builder
                        .with_client_cert_verifier(clients)
                        .with_single_cert(chain.clone(), private_key.clone_key())
                })
                .map_err(|error| TlsError::Mismatch {
                    cert: cert.clone(),
                    key: key.clone(),
                    error: error.into(),
                })?;
            config.alpn_protocols = vec![protocol.to_vec()];
            if client_ca.is_some() {
                // A resumed session would vouch for a certificate that has expired since.
                config.session_storage = Arc::new(NoServerSessionStorage {});
                config.send_tls13_tickets = 0;
            }
            Ok::<_, TlsError>(TlsAcceptor::from(Arc::new(config)))
        };
        let clients = match client_ca {
            Some(file) => client_verifier(file)
                .map_err(|error| TlsError::ClientAuthorities { path: file.clone(), error })?,
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let mut scram = ScramServerAuth::new();
        if chain.first().and_then(end_point).is_none() || scram.configure_certificate(&pem).is_err()
        {
            tracing::info!(
                "the certificate's signature algorithm does not allow SCRAM channel binding"
            );
        }
        Ok(Self {
            acceptor: acceptor(clients, b"postgresql")?,
            http: acceptor(WebPkiClientVerifier::no_client_auth(), b"http/1.1")?,
            scram,
        })
    }
}

/// Lets a client show no certificate, or one that comes from the authorities in `file`.
fn client_verifier(file: &Path) -> Result<Arc<dyn ClientCertVerifier>, Cause> {
    let mut roots = rustls::RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(file)? {
        roots.add(certificate?)?;
    }
    let builder = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider());
    Ok(builder.allow_unauthenticated().build()?)
}

/// The authorities of `client_ca` as they are now. Without any, they vouch for nobody.
#[derive(Default)]
pub(crate) struct ClientAuthorities(Option<Arc<dyn ClientCertVerifier>>);

impl ClientAuthorities {
    /// Reads `client_ca`. If that fails there are none, and [`ServerTls::load`] says why.
    pub fn of(files: Option<&TlsFiles>) -> Self {
        Self(files.and_then(|files| client_verifier(files.client_ca.as_ref()?).ok()))
    }

    pub fn vouch_for(&self, certificate: &ClientCertificate) -> bool {
        let chain = self.0.as_ref().zip(certificate.chain.split_first());
        chain.is_some_and(|(verifier, (leaf, rest))| {
            verifier.verify_client_cert(leaf, rest, UnixTime::now()).is_ok()
        })
    }
}

/// What a client showed in the handshake.
pub(crate) struct ClientCertificate {
    /// Its subject's common name.
    pub name: String,
    chain: Vec<CertificateDer<'static>>,
}

impl ClientCertificate {
    /// `None` unless the subject has exactly one common name.
    pub fn of(connection: &rustls::ServerConnection) -> Option<Self> {
        let chain = connection.peer_certificates()?;
        let (_, certificate) = x509_parser::parse_x509_certificate(chain.first()?).ok()?;
        let mut names = certificate.subject().iter_common_name();
        let name = names.next()?.as_str().ok()?.to_owned();
        names.next().is_none().then(|| Self { name, chain: chain.to_vec() })
    }
}
