//! Admits a client, or refuses it, and records which.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use pactgate_sql::error::{SqlError, SqlState};
use pgwire::messages::startup::{BackendKeyData, SecretKey};
use policy_compiler::Principal;
use serde_json::json;
use tokio::net::TcpStream;

use super::settings::Settings;
use super::startup::{self, Greeting, Parameters};
use super::trail::{Trail, members, unwritable};
use super::{Batch, REMOVED, Session};
use crate::auth::{Attempt, Identity};
use crate::engine::Router;
use crate::metrics::METRICS;
use crate::policy::{Gate, Generation, attributes_as_json};
use crate::server::Shared;
use crate::wire::{Severity, Wire};

struct Admitted {
    identity: Identity,
    principal: Principal,
    generation: Arc<Generation>,
    gate: Gate,
    settings: Settings,
}

/// What is known of a login so far.
struct Login<'a> {
    shared: &'a Shared,
    peer: SocketAddr,
    parameters: Parameters,
    method: Option<&'static str>,
}

pub(super) async fn start(
    shared: Arc<Shared>,
    socket: TcpStream,
    peer: SocketAddr,
    seat: bool,
) -> Option<Session> {
    let deadline =
        tokio::time::Instant::now() + shared.generation.load().config.limits.login_timeout;
    socket.set_nodelay(true).ok()?;
    let mut greeting =
        tokio::time::timeout_at(deadline, startup::greet(&shared, Wire::new(socket)))
            .await
            .ok()?
            .ok()??;
    let mut login = Login { shared: &shared, peer, parameters: Vec::new(), method: None };
    let outcome = match tokio::time::timeout_at(deadline, login.admit(&mut greeting, seat)).await {
        // As psql does to ask for a password. Nothing has been tried.
        Ok(Err(_)) | Err(_) => return None,
        Ok(Ok(outcome)) => outcome,
    };
    let (outcome, database) = (login.recorded(outcome), login.database());
    begin(shared, greeting.wire, (peer, database), outcome, deadline).await
}

/// For a client that has proved over HTTP who it is. With `None`, only records that it has not.
pub(super) async fn start_proved(
    shared: Arc<Shared>,
    wire: Wire,
    peer: SocketAddr,
    (user, database): (&str, &str),
    identity: Option<Identity>,
) -> Option<Session> {
    let generation = shared.generation.load_full();
    let deadline = tokio::time::Instant::now() + generation.config.limits.login_timeout;
    let parameters = [("user", user), ("database", database), ("application_name", "mcp")];
    let parameters = parameters.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
    let method = identity.as_ref().map(Identity::method);
    let login = Login { shared: &shared, peer, parameters, method };
    let identity =
        identity.ok_or_else(|| SqlError::new(SqlState::INVALID_PASSWORD, "authentication failed"));
    let outcome = login.recorded(identity.and_then(|it| login.seat(it, generation)));
    begin(shared, wire, (peer, database.to_owned()), outcome, deadline).await
}

async fn begin(
    shared: Arc<Shared>,
    mut wire: Wire,
    (peer, database): (SocketAddr, String),
    outcome: Result<Admitted, SqlError>,
    deadline: tokio::time::Instant,
) -> Option<Session> {
    let Admitted { identity, principal, generation, gate, settings } = match outcome {
        Ok(admitted) => admitted,
        Err(error) => {
            tracing::info!(%peer, sqlstate = error.state.as_str(), "login refused");
            wire.report(Severity::Fatal, &error, "");
            let _ = tokio::time::timeout_at(deadline, wire.flush()).await;
            return None;
        }
    };
    tracing::debug!(%peer, user = ?identity.login, ?database, "logged in");
    let registration = shared.sessions.register(identity, database);
    // Either may have happened before this session could be told.
    if shared.is_draining() {
        registration.interrupt.drain();
    }
    if !shared.admits(&registration, &shared.generation.load()) {
        registration.interrupt.end(REMOVED);
    }
    wire.send(&BackendKeyData::new(registration.process, SecretKey::I32(registration.secret)));
    let mut session = Session {
        trail: Trail::new(Arc::clone(&shared.audit), peer),
        account: shared.budget.account(&principal.name, &generation.config.limits),
        shared,
        registration,
        wire,
        generation: (generation.number, Arc::clone(&generation.digest)),
        config: Arc::clone(&generation.config),
        principal,
        role: None,
        batch: Batch::default(),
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

impl Login<'_> {
    fn given(&self, name: &str) -> Option<&str> {
        self.parameters
            .iter()
            .rfind(|(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| value.as_str())
    }

    fn database(&self) -> String {
        self.given("database").or(self.given("user")).unwrap_or_default().to_owned()
    }

    async fn admit(
        &mut self,
        greeting: &mut Greeting,
        seat: bool,
    ) -> io::Result<Result<Admitted, SqlError>> {
        let refused = |state, message: &str| Ok(Err(SqlError::new(state, message)));
        self.parameters = match startup::parameters(greeting) {
            Ok(parameters) => parameters,
            Err(error) => return Ok(Err(error)),
        };
        let Some(user) = self.given("user").map(str::to_owned) else {
            return refused(
                SqlState::INVALID_AUTHORIZATION,
                "no user name specified in startup packet",
            );
        };
        if !seat {
            return refused(SqlState::TOO_MANY_CONNECTIONS, "sorry, too many clients already");
        }
        let before = self.shared.generation.load_full();
        if greeting.tls.is_none()
            && !self.peer.ip().to_canonical().is_loopback()
            && !before.config.allow_plaintext
        {
            return refused(
                SqlState::INVALID_AUTHORIZATION,
                "this server needs TLS: connect with sslmode=require or stricter",
            );
        }
        let attempt = Attempt {
            user: &user,
            peer: self.peer.ip(),
            tls: greeting.tls.as_deref(),
            certificate: greeting
                .certificate
                .take()
                .filter(|shown| self.shared.client_authorities.load().vouch_for(shown))
                .map(Arc::new),
        };
        let identity =
            self.shared.authenticator.log_in(&mut greeting.wire, attempt, &before).await?;
        // The password may have been changed while the client took its time.
        let generation = self.shared.generation.load_full();
        let Some(identity) =
            identity.filter(|identity| identity.principal(&generation, None).is_some())
        else {
            return refused(
                SqlState::INVALID_PASSWORD,
                &format!("password authentication failed for user \"{user}\""),
            );
        };
        self.method = Some(identity.method());
        Ok(self.seat(identity, generation))
    }

    fn seat(&self, identity: Identity, generation: Arc<Generation>) -> Result<Admitted, SqlError> {
        let database = self.database();
        let principal = identity
            .principal(&generation, None)
            .ok_or_else(|| SqlError::new(SqlState::INVALID_AUTHORIZATION, REMOVED))?;
        let gate =
            generation.gate_for(principal.clone(), &database).ok_or_else(|| {
                match generation.config.databases.contains_key(&database) {
                    _ if generation.config.withheld.databases.contains(&database) => SqlError::new(
                        SqlState::CANNOT_CONNECT_NOW,
                        format!(
                            "database \"{database}\" is withheld: its configuration has an error"
                        ),
                    ),
                    true => SqlError::new(
                        SqlState::CANNOT_CONNECT_NOW,
                        format!("the engine of database \"{database}\" cannot be reached"),
                    ),
                    false => SqlError::new(
                        SqlState::INVALID_CATALOG_NAME,
                        format!("database \"{database}\" does not exist"),
                    ),
                }
            })?;
        let settings = Settings::new(
            &gate,
            &identity.login,
            &startup::requested_settings(self.parameters.clone())?,
        )?;
        Ok(Admitted { identity, principal, generation, gate, settings })
    }

    fn recorded(&self, outcome: Result<Admitted, SqlError>) -> Result<Admitted, SqlError> {
        let outcome = self.record(&outcome).and(outcome);
        METRICS.logins.count(outcome.is_ok());
        outcome
    }

    fn record(&self, outcome: &Result<Admitted, SqlError>) -> Result<(), SqlError> {
        /// Anybody can write these, with no password.
        fn short(text: &str) -> &str {
            pactgate_sql::syntax::truncate_name(text)
        }
        let (latest, admitted) = (self.shared.generation.load(), outcome.as_ref().ok());
        let of_token = admitted.filter(|it| it.identity.token().is_some());
        // Any other name may be a password typed in the wrong box, and the database defaults to it.
        let (config, database) = (&latest.config, self.database());
        let login = admitted
            .map(|it| it.identity.login.as_str())
            .or(self.given("user").filter(|name| config.names_user(name)));
        let is_database = config.databases.contains_key(&database)
            || config.withheld.databases.contains(&database);
        let record = json!({
            "login": login,
            "method": self.method,
            "roles": admitted.map(|it| it.principal.held_roles()).unwrap_or_default(),
            "attributes": of_token.map(|it| attributes_as_json(&it.principal.attributes, &it.generation.config)),
            "client": self.peer.to_string(),
            "application": short(self.given("application_name").unwrap_or_default()),
            "database": is_database.then_some(&database),
            "decision": if outcome.is_ok() { "allowed" } else { "refused" },
            "sqlstate": outcome.as_ref().err().map(|error| error.state.as_str()),
            "generation": &*admitted.map_or(&latest.digest, |it| &it.generation.digest).clone(),
        });
        self.shared.audit.write("login", &[&members(&record)]).map(drop).map_err(|_| unwritable())
    }
}
