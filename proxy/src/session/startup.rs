//! The start of a connection: TLS, a request to cancel, or a login.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Buf;
use pgwire::api::auth::sasl::scram::ScramServerAuth;
use pgwire::messages::startup::{BackendKeyData, NegotiateProtocolVersion, SecretKey};
use policy_compiler::{SqlError, SqlState};
use tokio::net::TcpStream;

use super::Session;
use super::settings::Settings;
use crate::auth;
use crate::engine::Router;
use crate::policy::Gate;
use crate::server::Shared;
use crate::wire::{Severity, Wire, violation};

const LOGIN_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_STARTUP_MESSAGE: usize = 10_000;

const CANCEL_REQUEST: u32 = 80_877_102;
const SSL_REQUEST: u32 = 80_877_103;
const GSS_REQUEST: u32 = 80_877_104;
const PROTOCOL_3: u32 = 3 << 16;

type Parameters = Vec<(String, String)>;

struct Greeting {
    wire: Wire,
    encrypted: bool,
    version: u32,
    body: bytes::BytesMut,
}

struct Admitted {
    user: String,
    database: String,
    generation: u64,
    gate: Gate,
    settings: Settings,
}

pub(super) async fn start(
    shared: Arc<Shared>,
    socket: TcpStream,
    peer: SocketAddr,
) -> Option<Session> {
    let login = async {
        socket.set_nodelay(true)?;
        let Some(mut greeting) = greet(&shared, Wire::new(socket)).await? else { return Ok(None) };
        match admit(&shared, &mut greeting, peer).await? {
            Ok(admitted) => Ok(Some((greeting.wire, admitted))),
            Err(error) => {
                tracing::info!(%peer, sqlstate = error.state.as_str(), "login refused");
                greeting.wire.report(Severity::Fatal, &error, "");
                greeting.wire.flush().await.map(|()| None)
            }
        }
    };
    let outcome: io::Result<_> = tokio::time::timeout(LOGIN_TIMEOUT, login).await.ok()?;
    let (mut wire, Admitted { user, database, generation, gate, settings }) = outcome.ok()??;
    tracing::debug!(%peer, ?user, ?database, "logged in");
    let registration = shared.register(user, database);
    wire.send(&BackendKeyData::new(registration.process, SecretKey::I32(registration.secret)));
    let mut session = Session {
        shared,
        registration,
        wire,
        generation,
        link: Router::new(Arc::clone(&gate.database.engine)),
        host: None,
        gate,
        epoch: 0,
        search_path: Arc::default(),
        settings,
        reported: None,
        transaction: None,
        statements: HashMap::new(),
        portals: HashMap::new(),
        portals_made: 0,
        skipping: false,
    };
    session.sync().await.ok().map(|()| session)
}

/// Reads up to the startup message. Gives `None` after a request to cancel.
async fn greet(shared: &Shared, mut wire: Wire) -> io::Result<Option<Greeting>> {
    let mut encrypted = false;
    // A client may ask for GSS, then for TLS, and then must start.
    for _ in 0..3 {
        let length = usize::try_from(wire.bytes(4).await?.try_get_u32()?).unwrap_or(usize::MAX);
        if !(8..=MAX_STARTUP_MESSAGE).contains(&length) {
            break;
        }
        let mut body = wire.bytes(length - 4).await?;
        match (body.try_get_u32()?, &shared.tls) {
            (CANCEL_REQUEST, _) => {
                shared.cancel(body.try_get_i32()?, body.try_get_i32()?);
                return Ok(None);
            }
            (SSL_REQUEST, Some(tls)) if !encrypted => {
                wire.output.extend_from_slice(b"S");
                wire.flush().await?;
                (wire, encrypted) =
                    (Wire::new(tls.acceptor.accept(wire.into_socket()?).await?), true);
            }
            (SSL_REQUEST | GSS_REQUEST, _) => {
                wire.output.extend_from_slice(b"N");
                wire.flush().await?;
            }
            (version, _) => return Ok(Some(Greeting { wire, encrypted, version, body })),
        }
    }
    Err(io::ErrorKind::InvalidData.into())
}

fn parameters(greeting: &mut Greeting) -> Result<Parameters, SqlError> {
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
    if greeting.version != PROTOCOL_3 || !extensions.is_empty() {
        let names = extensions.into_iter().map(|(name, _)| name).collect();
        greeting.wire.send(&NegotiateProtocolVersion::new(PROTOCOL_3.cast_signed(), names));
    }
    Ok(parameters)
}

async fn admit(
    shared: &Shared,
    greeting: &mut Greeting,
    peer: SocketAddr,
) -> io::Result<Result<Admitted, SqlError>> {
    let refused = |state, message: String| Ok(Err(SqlError::new(state, message)));
    let parameters = match parameters(greeting) {
        Ok(parameters) => parameters,
        Err(error) => return Ok(Err(error)),
    };
    let given = |name: &str| {
        parameters
            .iter()
            .rfind(|(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| value.clone())
    };
    let Some(user) = given("user") else {
        return refused(
            SqlState::INVALID_AUTHORIZATION,
            "no user name specified in startup packet".to_owned(),
        );
    };
    let config = Arc::clone(&shared.generation.load().config);
    if !greeting.encrypted && !peer.ip().to_canonical().is_loopback() && !config.allow_plaintext {
        return refused(
            SqlState::INVALID_AUTHORIZATION,
            "this server needs TLS: connect with sslmode=require or stricter".to_owned(),
        );
    }
    let unbound = ScramServerAuth::new();
    let scram =
        shared.tls.as_ref().filter(|_| greeting.encrypted).map_or(&unbound, |tls| &tls.scram);
    let password = config.users.get(&user).and_then(|user| user.password.as_ref());
    let proved = auth::login(&mut greeting.wire, scram, &user, password).await?;
    // The password may have been changed while the client took its time.
    let generation = shared.generation.load_full();
    if !proved
        || generation.config.users.get(&user).and_then(|user| user.password.as_ref()) != password
    {
        return refused(
            SqlState::INVALID_PASSWORD,
            format!("password authentication failed for user \"{user}\""),
        );
    }
    let database = given("database").unwrap_or_else(|| user.clone());
    let Some(gate) = generation.gate(&user, &database) else {
        return refused(
            SqlState::INVALID_CATALOG_NAME,
            format!("database \"{database}\" does not exist"),
        );
    };
    let settings = requested_settings(parameters)
        .and_then(|requested| Settings::new(&gate, &user, &requested));
    Ok(settings.map(|settings| Admitted {
        user,
        database,
        generation: generation.number,
        gate,
        settings,
    }))
}

fn requested_settings(parameters: Parameters) -> Result<Parameters, SqlError> {
    let (mut from_options, mut direct) = (Vec::new(), Vec::new());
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
    let (mut words, mut word, mut characters) = (Vec::new(), String::new(), text.chars());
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
