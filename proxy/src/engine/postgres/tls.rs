//! The socket to PostgreSQL, with TLS as libpq's `sslmode` defines it.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::Address;
use crate::wire::{Wire, tls::provider};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SslMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl SslMode {
    pub fn parse(text: &str) -> Result<Self, String> {
        Ok(match text {
            "disable" => Self::Disable,
            "allow" | "prefer" => Self::Prefer,
            "require" => Self::Require,
            "verify-ca" => Self::VerifyCa,
            "verify-full" => Self::VerifyFull,
            _ => {
                return Err(
                    "sslmode must be disable, allow, prefer, require, verify-ca or verify-full"
                        .to_owned(),
                );
            }
        })
    }
}

pub(super) struct Security {
    pub mode: SslMode,
    connector: TlsConnector,
}

impl Security {
    pub fn new(mode: Option<SslMode>, root_file: Option<PathBuf>) -> Result<Self, String> {
        let system = root_file.as_ref().is_some_and(|file| file.as_os_str() == "system");
        let mode = mode.unwrap_or(if system { SslMode::VerifyFull } else { SslMode::Prefer });
        let certificates = match root_file.filter(|_| !system) {
            Some(file) => Some(
                CertificateDer::pem_file_iter(&file)
                    .and_then(Iterator::collect::<Result<Vec<_>, _>>)
                    .map_err(|error| {
                        format!("cannot read sslrootcert {}: {error}", file.display())
                    })?,
            ),
            // Anyone can get a certificate from a public authority, so only its name proves anything.
            None if mode == SslMode::VerifyFull => {
                Some(rustls_native_certs::load_native_certs().certs)
            }
            None if system || mode == SslMode::VerifyCa => {
                return Err("the system's root certificates need sslmode=verify-full; or name a file in sslrootcert".to_owned());
            }
            None => None,
        };
        let provider = provider();
        let trust = certificates.map(|certificates| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates.iter().cloned());
            (roots, certificates)
        });
        let verifier = Verifier {
            trust,
            check_name: mode == SslMode::VerifyFull,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| error.to_string())?.dangerous();
        let config =
            builder.with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth();
        Ok(Self { mode, connector: TlsConnector::from(Arc::new(config)) })
    }
}

pub(super) async fn dial(address: &Address) -> io::Result<Wire> {
    #[cfg(unix)]
    if address.host.starts_with('/') {
        let path = format!("{}/.s.PGSQL.{}", address.host, address.port);
        return Ok(Wire::new(tokio::net::UnixStream::connect(path).await?));
    }
    let socket = TcpStream::connect((address.host.as_str(), address.port)).await?;
    socket.set_nodelay(true)?;
    let (mut wire, Security { mode, connector }) = (Wire::new(socket), &address.security);
    if *mode == SslMode::Disable {
        return Ok(wire);
    }
    postgres_protocol::message::frontend::ssl_request(&mut wire.output);
    wire.flush().await?;
    match wire.bytes(1).await?.first() {
        Some(b'S') => {
            let name = ServerName::try_from(address.host.clone()).map_err(io::Error::other)?;
            Ok(Wire::new(connector.connect(name, wire.into_socket()?).await?))
        }
        Some(b'N') if *mode == SslMode::Prefer => Ok(wire),
        Some(b'N') => Err(io::Error::other(
            "it does not offer TLS, which sslmode requires; beyond loopback the default is verify-full",
        )),
        _ => Err(io::Error::other("it does not speak the Postgres protocol")),
    }
}

#[derive(Debug)]
struct Verifier {
    /// With `None`, any certificate is accepted, as libpq does below `verify-ca`.
    trust: Option<(RootCertStore, Vec<CertificateDer<'static>>)>,
    check_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some((roots, trusted)) = &self.trust {
            let parsed = ParsedCertificate::try_from(certificate)?;
            // A self-signed server's own certificate is often given as the root.
            if !trusted.iter().any(|root| root.as_ref() == certificate.as_ref()) {
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    roots,
                    intermediates,
                    now,
                    self.algorithms.all,
                )?;
            }
            if self.check_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
