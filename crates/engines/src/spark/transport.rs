//! Carries one request and its reply: in SASL frames on a socket, or over HTTP.

use std::sync::Arc;

use reqwest::header::CONTENT_TYPE;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use url::Url;

use super::address::Address;
use super::fault;
use super::thrift::{MAX_MESSAGE, write_sized};
use crate::EngineError;
use crate::lake::client::Fault;
use crate::lake::http::{self, CONNECT_TIMEOUT, SILENCE_TIMEOUT};
use crate::lake::login::Login;
use crate::options::{Credential, LakeConfig, Secret};

const SASL_START: u8 = 1;
const SASL_OK: u8 = 2;
const SASL_BAD: u8 = 3;
const SASL_ERROR: u8 = 4;
const SASL_COMPLETE: u8 = 5;
const MAX_SASL_MESSAGE: usize = 64 << 10;

/// What is sent when there is no password. A server that checks none still refuses an empty one.
const NO_PASSWORD: &str = "anonymous";

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Where the engine is, and how to log in.
pub(super) enum Endpoint {
    Binary {
        address: Address,
        tls: Option<(TlsConnector, ServerName<'static>)>,
        user: String,
        password: Credential,
    },
    Http(Http),
}

#[derive(Clone)]
pub(super) struct Http {
    client: reqwest::Client,
    url: Url,
    login: Arc<Login>,
}

pub(super) enum Transport {
    /// `None` after an exchange that did not end, since its reply may yet arrive.
    Binary(Option<Box<dyn Stream>>),
    Http(Http),
}

impl Endpoint {
    pub fn new(config: &LakeConfig) -> Result<Self, EngineError> {
        let address = Address::parse(&config.url)?;
        let has_secret = config.password.is_some() || config.token.is_some();
        if has_secret && !address.tls && !address.is_loopback() {
            return Err(EngineError::options(
                "a password or token for another host needs ssl=true in `url`",
            ));
        }
        if config.ca.is_some() && !address.tls {
            return Err(EngineError::options("`ca` needs ssl=true in `url`"));
        }
        let anonymous = Credential::Given(Secret::new(NO_PASSWORD));
        let password = config.password.clone().unwrap_or(anonymous);
        if let Some(path) = &address.http_path {
            let scheme = if address.tls { "https" } else { "http" };
            let url = format!("{scheme}://{}:{}/{path}", address.host, address.port);
            let url = Url::parse(&url)
                .map_err(|error| EngineError::options(format!("`url` is not a URL: {error}")))?;
            let config = LakeConfig {
                password: Some(password).filter(|_| config.token.is_none()),
                ..config.clone()
            };
            let no_login = || EngineError::Internal("there is no login".to_owned());
            let login = Arc::new(Login::of(&config)?.ok_or_else(no_login)?);
            return Ok(Self::Http(Http { client: http::client(&config)?, url, login }));
        }
        if config.token.is_some() {
            return Err(EngineError::options("`token` needs transportMode=http in `url`"));
        }
        let tls = if address.tls {
            let name = ServerName::try_from(address.bare_host().to_owned()).map_err(|_| {
                EngineError::options("the host in `url` is not one that a certificate can name")
            })?;
            Some((TlsConnector::from(Arc::new(http::tls(config)?)), name))
        } else {
            None
        };
        Ok(Self::Binary { address, tls, user: config.user.clone(), password })
    }

    pub async fn is_reachable(&self) -> bool {
        match self {
            Self::Binary { .. } => self.connect().await.is_ok(),
            Self::Http(Http { client, url, .. }) => {
                let answer = client.head(url.clone()).timeout(CONNECT_TIMEOUT).send().await;
                answer.is_ok_and(|answer| !matches!(answer.status().as_u16(), 502..=504))
            }
        }
    }

    pub async fn connect(&self) -> Result<Transport, Fault> {
        let (address, tls, user, password) = match self {
            Self::Http(http) => return Ok(Transport::Http(http.clone())),
            Self::Binary { address, tls, user, password } => (address, tls, user, password),
        };
        let password = password.fetch().await.map_err(Fault::unreachable)?;
        if user.contains('\0') || password.expose().contains('\0') {
            return Err(Fault::unreachable("`user` and `password` cannot hold a NUL character"));
        }
        let connect = async {
            let socket = TcpStream::connect((address.bare_host(), address.port)).await;
            let socket = socket.map_err(lost)?;
            socket.set_nodelay(true).map_err(lost)?;
            let mut stream: Box<dyn Stream> = match tls {
                Some((tls, name)) => {
                    Box::new(tls.connect(name.clone(), socket).await.map_err(lost)?)
                }
                None => Box::new(socket),
            };
            log_in(&mut stream, &format!("\0{user}\0{}", password.expose())).await?;
            Ok::<_, Fault>(Transport::Binary(Some(stream)))
        };
        timeout(CONNECT_TIMEOUT, connect).await.map_err(|_| fault::silent())?
    }
}

impl Transport {
    pub async fn exchange(&mut self, request: Vec<u8>) -> Result<Vec<u8>, Fault> {
        let slot = match self {
            Self::Http(http) => return http.post(request).await,
            Self::Binary(slot) => slot,
        };
        let mut stream =
            slot.take().ok_or_else(|| Fault::unreachable("the connection is closed"))?;
        let mut frame = Vec::new();
        write_sized(&request, &mut frame);
        let exchange = async {
            send(&mut stream, &frame).await?;
            read_frame(&mut stream, MAX_MESSAGE).await
        };
        let reply = timeout(SILENCE_TIMEOUT, exchange).await.map_err(|_| fault::silent())??;
        *slot = Some(stream);
        Ok(reply)
    }
}

impl Http {
    async fn post(&self, request: Vec<u8>) -> Result<Vec<u8>, Fault> {
        let post = self
            .client
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/x-thrift")
            // A server that filters forged requests asks for this.
            .header("X-XSRF-HEADER", "true")
            .body(request);
        let mut response = self.login.send(post).await?.map_err(lost)?;
        match response.status().as_u16() {
            200 => {}
            401 | 403 => return Err(refused()),
            status => return Err(Fault::unreachable(format!("Spark answered HTTP {status}"))),
        }
        let mut reply = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(lost)? {
            if reply.len() + chunk.len() > MAX_MESSAGE {
                return Err(fault::oversized());
            }
            reply.extend_from_slice(&chunk);
        }
        Ok(reply)
    }
}

async fn log_in(stream: &mut Box<dyn Stream>, login: &str) -> Result<(), Fault> {
    let mut hello = vec![SASL_START];
    write_sized(b"PLAIN", &mut hello);
    hello.push(SASL_OK);
    write_sized(login.as_bytes(), &mut hello);
    send(stream, &hello).await?;
    match stream.read_u8().await.map_err(lost)? {
        SASL_COMPLETE => {
            read_frame(stream, MAX_SASL_MESSAGE).await.map(drop).map_err(|_| fault::malformed())
        }
        SASL_BAD | SASL_ERROR => Err(refused()),
        _ => Err(Fault::unreachable("the server does not speak SASL; check transportMode and ssl")),
    }
}

async fn send(stream: &mut Box<dyn Stream>, bytes: &[u8]) -> Result<(), Fault> {
    stream.write_all(bytes).await.map_err(lost)?;
    stream.flush().await.map_err(lost)
}

async fn read_frame(stream: &mut Box<dyn Stream>, limit: usize) -> Result<Vec<u8>, Fault> {
    let size = usize::try_from(stream.read_u32().await.map_err(lost)?).ok();
    let mut frame = vec![0; size.filter(|size| *size <= limit).ok_or_else(fault::oversized)?];
    stream.read_exact(&mut frame).await.map_err(lost)?;
    Ok(frame)
}

fn refused() -> Fault {
    Fault::unreachable("Spark refused the login: check `user` and `password`")
}

/// A failed connection, told by its innermost cause, which is the one that says what happened.
fn lost(error: impl std::error::Error) -> Fault {
    let mut cause: &dyn std::error::Error = &error;
    while let Some(inner) = cause.source() {
        cause = inner;
    }
    Fault::unreachable(format!("the connection to Spark failed: {cause}"))
}
