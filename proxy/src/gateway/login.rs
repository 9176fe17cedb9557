//! Admits a client, or refuses it, and records which.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use chrono::Utc;
use pactgate_contract::principal::{Door, Principal, Session};
use pactgate_engines::net::wire::Wire;
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::truncate_name;

use super::trail::unwritable;
use super::{Connection, Gateway, REMOVED, SHUTTING_DOWN, Settings};
use crate::audit::entries::{Decision, Login};
use crate::auth::{Attempt, Identity};
use crate::config::Config;
use crate::metrics::METRICS;
use crate::policy::{Generation, UserAccess, attributes_as_json};

/// What a client says of itself at a door. None of it is proved.
pub(crate) struct Arrival<'a> {
    /// This alone is the door's own word.
    pub door: Door,
    pub peer: SocketAddr,
    pub user: &'a str,
    pub database: &'a str,
    pub application: &'a str,
    /// The settings that it asks to start with, or why they cannot be read.
    pub settings: Result<Vec<(String, String)>, SqlError>,
}

pub(super) struct Admitted {
    pub identity: Identity,
    pub principal: Principal,
    pub purposes: Vec<String>,
    pub generation: Arc<Generation>,
    /// With no purpose. One among the settings comes into force as it would after `SET`.
    pub user_access: UserAccess,
    pub settings: Settings,
}

fn unserved(database: &str, config: &Config) -> SqlError {
    let (state, message) = if config.withheld.databases.contains(database) {
        (
            SqlState::CANNOT_CONNECT_NOW,
            format!("database \"{database}\" is withheld: its configuration has an error"),
        )
    } else if config.databases.contains_key(database) {
        (
            SqlState::CANNOT_CONNECT_NOW,
            format!("the engine of database \"{database}\" cannot be reached"),
        )
    } else {
        (SqlState::INVALID_CATALOG_NAME, format!("database \"{database}\" does not exist"))
    };
    SqlError::new(state, message)
}

impl Gateway {
    /// Has a Postgres client prove who it is. `None` if it fails to.
    pub async fn authenticate(
        &self,
        wire: &mut Wire,
        mut attempt: Attempt<'_>,
    ) -> io::Result<Option<Identity>> {
        attempt.certificate.take_if(|shown| !self.client_authorities.load().vouch_for(shown));
        let identity =
            self.authenticator.log_in(wire, attempt, self.generation().directory()).await?;
        // The password may have been changed while the client took its time.
        Ok(identity
            .filter(|identity| identity.principal(self.generation().directory(), None).is_some()))
    }

    /// Checks a user's password, or with no user a token.
    pub async fn check_secret(
        &self,
        user: Option<&str>,
        secret: &str,
        peer: IpAddr,
    ) -> Option<Identity> {
        self.authenticator.check(user, secret, peer, self.generation().directory()).await
    }

    /// Records a login, whether it is allowed or not. `proved` is who the client has proved to be,
    /// or why its door refuses it.
    pub fn connect(
        self: &Arc<Self>,
        arrival: &Arrival<'_>,
        proved: Result<Identity, SqlError>,
    ) -> Result<Connection, SqlError> {
        let identity = proved.as_ref().ok().cloned();
        let outcome = proved.and_then(|identity| self.admit(arrival, identity));
        let outcome = self.record_login(arrival, identity.as_ref(), &outcome).and(outcome);
        METRICS.logins.count(outcome.is_ok());
        let admitted = outcome.inspect_err(|error| {
            tracing::info!(sqlstate = error.state.as_str(), "login refused");
        })?;
        tracing::Span::current().record("user", tracing::field::debug(&admitted.identity.login));
        tracing::debug!(database = ?arrival.database, "logged in");
        let connection = Connection::new(Arc::clone(self), arrival, admitted);
        // Either may have happened before this session could be told.
        if self.is_draining() {
            connection.interrupt().drain(SHUTTING_DOWN);
        }
        if !self.admits(&connection.registration, &self.generation.load()) {
            connection.interrupt().end(REMOVED);
        }
        Ok(connection)
    }

    fn admit(&self, arrival: &Arrival<'_>, identity: Identity) -> Result<Admitted, SqlError> {
        let generation = self.generation();
        let principal = identity
            .principal(generation.directory(), None)
            .ok_or_else(|| SqlError::new(SqlState::INVALID_AUTHORIZATION, REMOVED))?;
        let session = Session { door: arrival.door, ..Session::at(Utc::now()) };
        let user_access = generation
            .principal_access(principal.clone(), session, arrival.database)
            .ok_or_else(|| unserved(arrival.database, &generation.config))?;
        let purposes = identity.purposes(&generation.config, None);
        let requested = arrival.settings.clone()?;
        let settings = Settings::new(&user_access, &identity.login, &requested, &purposes)?;
        Ok(Admitted { identity, principal, purposes, generation, user_access, settings })
    }

    fn record_login(
        &self,
        arrival: &Arrival<'_>,
        proved: Option<&Identity>,
        outcome: &Result<Admitted, SqlError>,
    ) -> Result<(), SqlError> {
        let latest = self.generation();
        let admitted = outcome.as_ref().ok();
        let by_token = admitted.filter(|admitted| admitted.identity.token().is_some());
        // Any other name may be a password typed in the wrong box, and the database defaults to it.
        let known_user = Some(arrival.user).filter(|name| latest.config.names_user(name));
        let known_database = Some(arrival.database).filter(|name| {
            latest.config.databases.contains_key(*name)
                || latest.config.withheld.databases.contains(*name)
        });
        let login = Login {
            // Anybody can write this, with no password, so it is kept short.
            application: truncate_name(arrival.application),
            attributes: by_token.map(|Admitted { principal, generation, .. }| {
                attributes_as_json(&principal.attributes, &generation.config)
            }),
            client: arrival.peer.to_string(),
            database: known_database,
            decision: if outcome.is_ok() { Decision::Allowed } else { Decision::Refused },
            door: arrival.door,
            generation: &admitted.map_or(&latest, |admitted| &admitted.generation).digest,
            login: proved.map(|identity| identity.login.as_str()).or(known_user),
            method: proved.map(Identity::method),
            purposes: by_token.map(|admitted| admitted.purposes.as_slice()),
            roles: admitted.map(|admitted| admitted.principal.held_roles()).unwrap_or_default(),
            sqlstate: outcome.as_ref().err().map(|error| error.state.as_str()),
        };
        self.audit.login(&login).map(drop).map_err(|_| unwritable())
    }
}
