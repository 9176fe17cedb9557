//! The socket to PostgreSQL, with TLS as libpq's `sslmode` defines it.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use x509_parser::x509::SubjectPublicKeyInfo;

use super::address::{Address, Server};
use crate::EngineError;
use crate::net::tls::{end_point, provider, read_certificates};
use crate::net::wire::Wire;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SslMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl SslMode {
    pub fn parse(text: &str) -> Result<Self, EngineError> {
        Ok(match text {
            "disable" => Self::Disable,
            "allow" | "prefer" => Self::Prefer,
            "require" => Self::Require,
            "verify-ca" => Self::VerifyCa,
            "verify-full" => Self::VerifyFull,
            _ => {
                return Err(EngineError::options(
                    "sslmode must be disable, allow, prefer, require, verify-ca or verify-full",
                ));
            }
        })
    }
}

pub(super) struct Security {
    pub mode: SslMode,
    /// Whether the handshake starts unasked.
    is_direct: bool,
    connector: TlsConnector,
}

/// The URL's `sslrootcert`, `sslcert` and `sslkey`.
pub(super) struct Files {
    pub roots: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl Security {
    pub fn new(mode: Option<SslMode>, files: Files, is_direct: bool) -> Result<Self, EngineError> {
        let Files { roots: root_file, certificate, key } = files;
        let system = root_file.as_ref().is_some_and(|file| file.as_os_str() == "system");
        let mode = mode.unwrap_or(if system { SslMode::VerifyFull } else { SslMode::Prefer });
        let certificates = match root_file.filter(|_| !system) {
            Some(file) => Some(read_certificates("sslrootcert", &file)?),
            // Anyone can get a certificate from a public authority, so only its name proves
            // anything.
            None if mode == SslMode::VerifyFull => {
                Some(rustls_native_certs::load_native_certs().certs)
            }
            None if system || mode == SslMode::VerifyCa => {
                return Err(EngineError::options(
                    "the system's root certificates need sslmode=verify-full; or name a file in \
                     sslrootcert",
                ));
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
        let builder = builder.map_err(|error| EngineError::Tls(error.to_string()))?.dangerous();
        let builder = builder.with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (certificate, key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                let chain = read_certificates("sslcert", &certificate)?;
                let private = PrivateKeyDer::from_pem_file(&key).map_err(|_| {
                    EngineError::Tls(format!(
                        "sslkey {} is no unencrypted key in PEM form",
                        key.display()
                    ))
                })?;
                builder.with_client_auth_cert(chain, private).map_err(|error| {
                    EngineError::Tls(format!("cannot use sslcert with sslkey: {error}"))
                })?
            }
            _ => {
                return Err(EngineError::options(
                    "`url` must have both sslcert and sslkey, or neither",
                ));
            }
        };
        if is_direct {
            config.alpn_protocols = vec![b"postgresql".to_vec()];
        }
        Ok(Self { mode, is_direct, connector: TlsConnector::from(Arc::new(config)) })
    }
}

fn set_socket_options(socket: &TcpStream, address: &Address) -> io::Result<()> {
    let socket = socket2::SockRef::from(socket);
    if let Some(keepalive) = &address.keepalive {
        let probes = socket2::TcpKeepalive::new()
            .with_time(keepalive.idle)
            .with_interval(keepalive.interval);
        socket.set_tcp_keepalive(&probes.with_retries(keepalive.count))?;
    }
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(Some(address.user_timeout))?;
    socket.set_tcp_nodelay(true)
}

/// Opens a socket. It also gives the hash of the server's certificate, to bind a login to.
pub(super) async fn dial(
    address: &Address,
    server: &Server,
) -> Result<(Wire, Option<Vec<u8>>), EngineError> {
    let host = server.hostaddr.as_ref().unwrap_or(&server.host);
    #[cfg(unix)]
    if host.starts_with('/') {
        let path = format!("{host}/.s.PGSQL.{}", server.port);
        return Ok((Wire::new(tokio::net::UnixStream::connect(path).await?), None));
    }
    let socket = TcpStream::connect((host.as_str(), server.port)).await?;
    set_socket_options(&socket, address)?;
    let mut wire = Wire::new(socket);
    let Security { mode, is_direct, connector } = &address.security;
    if *mode == SslMode::Disable {
        return Ok((wire, None));
    }
    let answer = if *is_direct {
        Some(b'S')
    } else {
        postgres_protocol::message::frontend::ssl_request(&mut wire.output);
        wire.flush().await?;
        wire.bytes(1).await?.first().copied()
    };
    match answer {
        Some(b'S') => {
            let name = ServerName::try_from(server.host.clone())
                .map_err(|error| EngineError::Tls(error.to_string()))?;
            let socket = connector.connect(name, wire.into_socket()?).await?;
            let hash =
                socket.get_ref().1.peer_certificates().and_then(|chain| end_point(chain.first()?));
            Ok((Wire::new(socket), hash))
        }
        Some(b'N') if *mode == SslMode::Prefer => Ok((wire, None)),
        Some(b'N') => {
            let problem = "it does not offer TLS, which sslmode requires; beyond loopback the \
                           default is verify-full";
            Err(EngineError::Tls(problem.to_owned()))
        }
        _ => Err(EngineError::Protocol("it does not speak the Postgres protocol".to_owned())),
    }
}

#[derive(Debug)]
struct Verifier {
    /// The roots. With `None`, any certificate is accepted, as libpq does below `verify-ca`.
    trust: Option<(RootCertStore, Vec<CertificateDer<'static>>)>,
    check_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

/// A certificate's key. rustls's own checks of a signature take only X.509 version 3.
fn public_key<'a>(
    certificate: &'a CertificateDer<'_>,
) -> Result<SubjectPublicKeyInfo<'a>, rustls::Error> {
    let parsed = x509_parser::parse_x509_certificate(certificate);
    Ok(parsed.map_err(|_| CertificateError::BadEncoding)?.1.tbs_certificate.subject_pki)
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
            let parsed = || ParsedCertificate::try_from(certificate);
            // A self-signed server's own certificate is often given as the root.
            if !trusted.iter().any(|root| root.as_ref() == certificate.as_ref()) {
                verify_server_cert_signed_by_trust_anchor(
                    &parsed()?,
                    roots,
                    intermediates,
                    now,
                    self.algorithms.all,
                )?;
            }
            if self.check_name {
                verify_server_name(&parsed()?, name)?;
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
        let key = public_key(certificate)?.subject_public_key.data;
        let schemes =
            self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signature.scheme);
        let mut algorithms = schemes.flat_map(|(_, algorithms)| *algorithms);
        let signed = signature.signature();
        match algorithms.any(|algorithm| algorithm.verify_signature(&key, message, signed).is_ok())
        {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature_with_raw_key(
            message,
            &public_key(certificate)?.raw.into(),
            signature,
            &self.algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
