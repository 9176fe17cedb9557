//! The start of a connection: TLS, then a request to cancel or the start-up message.

use std::io;
use std::sync::Arc;

use bytes::Buf;
use pactgate_engines::net::wire::{Wire, violation};
use pactgate_sql::error::{SqlError, SqlState};
use pgwire::messages::startup::NegotiateProtocolVersion;

use crate::auth::tls::{ClientCertificate, ServerTls};
use crate::gateway::Gateway;

const MAX_STARTUP_MESSAGE: usize = 10_000;

const CANCEL_REQUEST: u32 = 80_877_102;
const SSL_REQUEST: u32 = 80_877_103;
const GSS_REQUEST: u32 = 80_877_104;
/// The newest protocol, and the first with long keys for cancelling.
const PROTOCOL_3_2: u32 = (3 << 16) + 2;

pub(super) type Parameters = Vec<(String, String)>;

pub(super) struct Greeting {
    pub wire: Wire,
    /// Set if the connection is encrypted.
    pub tls: Option<Arc<ServerTls>>,
    pub certificate: Option<ClientCertificate>,
    version: u32,
    body: bytes::BytesMut,
}

impl Greeting {
    /// How many bytes its key for cancelling may have.
    pub fn key_length(&self) -> usize {
        if self.version >= PROTOCOL_3_2 { 32 } else { 4 }
    }
}

/// Reads up to the startup message. Gives `None` after a request to cancel.
pub(super) async fn greet(gateway: &Gateway, mut wire: Wire) -> io::Result<Option<Greeting>> {
    let mut tls = None;
    let mut certificate = None;
    if wire.starts_with_tls().await? {
        let offered = gateway.tls.load_full().ok_or(io::ErrorKind::InvalidData)?;
        let socket = offered.acceptor.accept(wire.rewound()).await?;
        // Without ALPN it could be another protocol's client, sent here by someone else.
        socket.get_ref().1.alpn_protocol().ok_or(io::ErrorKind::InvalidData)?;
        certificate = ClientCertificate::of(socket.get_ref().1);
        wire = Wire::new(socket);
        tls = Some(offered);
    }
    // A client may ask for GSS, then for TLS, and then must start.
    for _ in 0..3 {
        let length = usize::try_from(wire.bytes(4).await?.try_get_u32()?).unwrap_or(usize::MAX);
        if !(8..=MAX_STARTUP_MESSAGE).contains(&length) {
            break;
        }
        let mut body = wire.bytes(length - 4).await?;
        match (body.try_get_u32()?, gateway.tls.load_full()) {
            (CANCEL_REQUEST, _) => {
                let process = body.try_get_i32()?;
                gateway.cancel(process, &body);
                return Ok(None);
            }
            (SSL_REQUEST, Some(offered)) if tls.is_none() => {
                wire.output.extend_from_slice(b"S");
                wire.flush().await?;
                let socket = offered.acceptor.accept(wire.into_socket()?).await?;
                certificate = ClientCertificate::of(socket.get_ref().1);
                wire = Wire::new(socket);
                tls = Some(offered);
            }
            (SSL_REQUEST | GSS_REQUEST, _) => {
                wire.output.extend_from_slice(b"N");
                wire.flush().await?;
            }
            (version, _) => {
                return Ok(Some(Greeting { wire, tls, certificate, version, body }));
            }
        }
    }
    Err(io::ErrorKind::InvalidData.into())
}

pub(super) fn parameters(greeting: &mut Greeting) -> Result<Parameters, SqlError> {
    if greeting.version >> 16 != 3 {
        return Err(SqlError::unsupported("a protocol version other than 3"));
    }
    let text = std::str::from_utf8(&greeting.body).map_err(|_| SqlError::not_utf8())?;
    let pairs =
        text.strip_suffix('\0').ok_or_else(|| violation("invalid startup packet layout"))?;
    let mut words = pairs.split_terminator('\0').map(str::to_owned);
    let pairs = std::iter::from_fn(|| Some((words.next()?, words.next().unwrap_or_default())));
    let (extensions, parameters): (Parameters, Parameters) =
        pairs.partition(|(name, _)| name.starts_with("_pq_."));
    if greeting.version > PROTOCOL_3_2 || !extensions.is_empty() {
        let names = extensions.into_iter().map(|(name, _)| name).collect();
        let version = greeting.version.min(PROTOCOL_3_2);
        greeting.wire.send(&NegotiateProtocolVersion::new(version.cast_signed(), names));
    }
    Ok(parameters)
}

pub(super) fn requested_settings(parameters: Parameters) -> Result<Parameters, SqlError> {
    let mut from_options = Vec::new();
    let mut direct = Vec::new();
    for (name, value) in parameters {
        match name.as_str() {
            "user" | "database" => {}
            "replication" if matches!(value.as_str(), "false" | "off" | "no" | "0") => {}
            "replication" => return Err(SqlError::unsupported("replication")),
            "options" => from_options = options(&value)?,
            _ => direct.push((name, value)),
        }
    }
    Ok([from_options, direct].concat())
}

/// `-c name=value` and `--name=value`, with a backslash before a space that belongs to a value.
fn options(text: &str) -> Result<Parameters, SqlError> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.extend(characters.next()),
            _ if character.is_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.push(word);
    let mut words = words.iter().filter(|word| !word.is_empty());
    let mut settings = Vec::new();
    while let Some(word) = words.next() {
        let assignment = match word.as_str() {
            "-c" => words.next().map(String::as_str),
            _ => word.strip_prefix("--").or_else(|| word.strip_prefix("-c")),
        };
        let Some((name, value)) = assignment.and_then(|assignment| assignment.split_once('='))
        else {
            return Err(SqlError::new(
                SqlState::SYNTAX_ERROR,
                "options may only be of the form -c name=value",
            ));
        };
        settings.push((name.replace('-', "_"), value.to_owned()));
    }
    Ok(settings)
}
