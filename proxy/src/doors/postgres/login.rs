//! Reads a client's start-up message, has it prove who it is, and asks the gateway to connect it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use pactgate_contract::principal::Door;
use pactgate_engines::net::wire::Wire;
use pactgate_sql::error::{SqlError, SqlState};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout_at};

use super::Session;
use super::replies::{Replies, Severity};
use super::startup::{self, Greeting, Parameters};
use crate::auth::{Attempt, Identity};
use crate::gateway::{Arrival, Gateway};

/// Logs a client in. `None` if it has been refused, or has gone.
pub(super) async fn start(
    gateway: Arc<Gateway>,
    socket: TcpStream,
    peer: SocketAddr,
    has_seat: bool,
) -> Option<Session> {
    let deadline = Instant::now() + gateway.config().limits.login_timeout;
    socket.set_nodelay(true).ok()?;
    let greeting = timeout_at(deadline, startup::greet(&gateway, Wire::new(socket))).await;
    let mut greeting = greeting.ok()?.ok()??;
    let (parameters, unreadable) = match startup::parameters(&mut greeting) {
        Ok(parameters) => (parameters, None),
        Err(error) => (Parameters::new(), Some(error)),
    };
    let given = |name: &str| {
        let found = parameters.iter().rfind(|(key, value)| key == name && !value.is_empty());
        found.map(|(_, value)| value.as_str())
    };
    let user = given("user").unwrap_or_default();
    let arrival = Arrival {
        door: gateway.stands_for.get().copied().unwrap_or(Door::Sql),
        peer,
        user,
        database: given("database").unwrap_or(user),
        application: given("application_name").unwrap_or_default(),
        settings: startup::requested_settings(parameters.clone()),
    };
    let proved = match unreadable.or_else(|| obstacle(&gateway, &arrival, &greeting, has_seat)) {
        Some(error) => Err(error),
        // psql hangs up here to ask for a password. Nothing has been tried, so nothing is recorded.
        None => timeout_at(deadline, prove(&gateway, &arrival, &mut greeting)).await.ok()?.ok()?,
    };
    let key_length = greeting.key_length();
    let mut wire = greeting.wire;
    match gateway.connect(&arrival, proved) {
        Ok(connection) => Session::start(connection, wire, key_length).await,
        Err(error) => {
            wire.report(Severity::Fatal, &error, "");
            let _ = timeout_at(deadline, wire.flush()).await;
            None
        }
    }
}

/// Why a client is not even asked who it is.
fn obstacle(
    gateway: &Gateway,
    arrival: &Arrival<'_>,
    greeting: &Greeting,
    has_seat: bool,
) -> Option<SqlError> {
    let is_exposed = greeting.tls.is_none() && !arrival.peer.ip().to_canonical().is_loopback();
    let (state, message) = if arrival.user.is_empty() {
        (SqlState::INVALID_AUTHORIZATION, "no user name specified in startup packet")
    } else if !has_seat {
        (SqlState::TOO_MANY_CONNECTIONS, "sorry, too many clients already")
    } else if is_exposed && !gateway.config().allow_plaintext {
        (
            SqlState::INVALID_AUTHORIZATION,
            "this server needs TLS: connect with sslmode=require or stricter",
        )
    } else {
        return None;
    };
    Some(SqlError::new(state, message))
}

async fn prove(
    gateway: &Gateway,
    Arrival { user, peer, .. }: &Arrival<'_>,
    greeting: &mut Greeting,
) -> io::Result<Result<Identity, SqlError>> {
    let certificate = greeting.certificate.take().map(Arc::new);
    let attempt = Attempt { user, peer: peer.ip(), tls: greeting.tls.as_deref(), certificate };
    Ok(gateway.authenticate(&mut greeting.wire, attempt).await?.ok_or_else(|| {
        let message = format!("password authentication failed for user \"{user}\"");
        SqlError::new(SqlState::INVALID_PASSWORD, message)
    }))
}

/// Tells a client that there is no room for it, if the socket takes that at once.
pub(crate) fn turn_away(mut socket: std::net::TcpStream) {
    let mut wire = Wire::new(tokio::io::empty());
    wire.report(
        Severity::Fatal,
        &SqlError::new(SqlState::TOO_MANY_CONNECTIONS, "sorry, too many clients already"),
        "",
    );
    let _ = std::io::Write::write(&mut socket, &wire.output);
}
