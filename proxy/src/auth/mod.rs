//! Logging in, with a password, a client certificate or a token.
//!
//! `password`, `tls` and `token` each check one kind of proof, and give an `identity`. A token is
//! checked against a `key` that `jwks` keeps fresh, and its `claims` describe a principal.
//! `throttle` slows down guessing.

mod claims;
mod error;
mod identity;
mod jwks;
mod key;
mod password;
mod throttle;
pub(crate) mod tls;
mod token;

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use pactgate_engines::net::wire::Wire;
use pgwire::api::auth::sasl::scram::ScramServerAuth;
use pgwire::messages::startup::Authentication;
use tls::{ClientCertificate, ServerTls};
use tokio::time::Instant;

use crate::config::{Config, Oidc};
pub use error::{KeySetError, TlsError};
use error::{LoginError, TokenError};
pub(crate) use identity::{Directory, Identity, Proof};
pub(crate) use jwks::key_fingerprints;
pub use password::hash_password;
use token::Jwt;

const MAX_TOKEN: usize = 32 << 10;

/// What logins share: the provider's keys, and the memory of failures.
#[derive(Default)]
pub(crate) struct Authenticator {
    keys: jwks::KeyCache,
    throttle: throttle::Throttle,
}

/// What is known of a client before it proves anything.
pub(crate) struct Attempt<'a> {
    /// The name in the start-up message.
    pub user: &'a str,
    pub peer: IpAddr,
    /// Present if the connection is encrypted.
    pub tls: Option<&'a ServerTls>,
    /// The client's certificate, if an authority of `client_ca` vouches for it.
    pub certificate: Option<Arc<ClientCertificate>>,
}

/// Who a client has proved to be, or why it is refused.
type Verdict = Result<Identity, LoginError>;

impl Authenticator {
    /// Runs the exchange, and leaves its last messages unflushed. `None` is a refusal.
    pub async fn log_in(
        &self,
        wire: &mut Wire,
        attempt: Attempt<'_>,
        directory: Directory<'_>,
    ) -> io::Result<Option<Identity>> {
        let Attempt { user, peer, tls, certificate } = attempt;
        let config = directory.config;
        let certificate_name = certificate.as_ref().map(|certificate| certificate.name.as_str());
        if let Some(certificate) = certificate
            .clone()
            .filter(|_| certificate_name == Some(user) && config.user(user).is_some())
        {
            wire.send(&Authentication::Ok);
            return Ok(Some(Identity {
                login: user.to_owned(),
                proof: Proof::Certificate(certificate),
            }));
        }
        let is_confidential = tls.is_some() || peer.to_canonical().is_loopback();
        let (verdict, last) = match config.oidc.as_ref().filter(|_| is_confidential) {
            Some(oidc) => (self.cleartext(wire, user, oidc, directory).await?, None),
            None => {
                let unbound = ScramServerAuth::new();
                let scram = tls.map_or(&unbound, |tls| &tls.scram);
                let expected = config.users.get(user).and_then(|user| user.password.as_ref());
                let last = password::scram(wire, scram, user, expected).await?;
                (password_verdict(last.is_some(), user, config), last)
            }
        };
        let proof = self.settle(verdict, (user, certificate_name), peer, config).await;
        if proof.is_some() {
            last.iter().for_each(|last| wire.send(last));
            wire.send(&Authentication::Ok);
        }
        Ok(proof)
    }

    /// Checks what HTTP sends: a user and their password, or a token alone. `None` is a refusal.
    pub async fn check(
        &self,
        user: Option<&str>,
        secret: &str,
        peer: IpAddr,
        directory: Directory<'_>,
    ) -> Option<Identity> {
        let config = directory.config;
        let verdict = match (user, config.oidc.as_ref().zip(Jwt::parse(secret))) {
            (Some(user), _) => {
                let expected = config.users.get(user).and_then(|user| user.password.as_ref());
                password_verdict(
                    password::matches(user, secret, expected).await.unwrap_or(false),
                    user,
                    config,
                )
            }
            (None, Some((oidc, token))) if secret.len() <= MAX_TOKEN => {
                token.prove(&self.keys, oidc, directory).await.map_err(LoginError::Token)
            }
            (None, _) => Err(TokenError::Malformed.into()),
        };
        self.settle(verdict, (user.unwrap_or_default(), None), peer, config).await
    }

    /// Those of these identities whose tokens were signed by a key that the provider no longer has.
    pub async fn withdrawn<'a, T>(
        &self,
        oidc: &Oidc,
        all: &'a [T],
        identity: fn(&T) -> &Identity,
    ) -> Vec<&'a T> {
        let keys = self.keys.keys(oidc, None).await.unwrap_or_default();
        let is_gone = |token: &token::Verified| keys.iter().all(|key| key.fingerprint != token.key);
        all.iter().filter(|one| identity(one).token().is_some_and(is_gone)).collect()
    }

    /// Waits as long as earlier failures call for, and logs a refusal's cause.
    async fn settle(
        &self,
        verdict: Verdict,
        (user, certificate): (&str, Option<&str>),
        peer: IpAddr,
        config: &Config,
    ) -> Option<Identity> {
        // A signature cannot be guessed, so a good token has no reason to wait.
        let verdict = match verdict {
            Ok(identity) if identity.token().is_some() => Ok(identity),
            verdict => {
                let turn = self.throttle.turn(peer, user, verdict.is_err(), Instant::now());
                if !turn.wait.is_zero() {
                    tokio::time::sleep(turn.wait).await;
                }
                if turn.heard { verdict } else { Err(LoginError::Throttled) }
            }
        };
        // An unknown name may be a password typed in the wrong box.
        let user = config.names_user(user).then_some(user);
        verdict
            .inspect_err(
                |cause| tracing::info!(%peer, user, certificate, %cause, "authentication failed"),
            )
            .ok()
    }

    /// Asks for the password itself, since a token cannot travel by SCRAM.
    async fn cleartext(
        &self,
        wire: &mut Wire,
        user: &str,
        oidc: &Oidc,
        directory: Directory<'_>,
    ) -> io::Result<Verdict> {
        let config = directory.config;
        wire.send(&Authentication::CleartextPassword);
        wire.flush().await?;
        let frame = wire.frame(MAX_TOKEN + 1).await?;
        let text = std::str::from_utf8(&frame.body).ok().filter(|_| frame.tag == b'p');
        let given = text.and_then(|text| text.strip_suffix('\0'));
        let Some(given) = given.filter(|given| !given.is_empty() && !given.contains('\0')) else {
            return Ok(Err(LoginError::Malformed));
        };
        if let Some(token) = Jwt::parse(given) {
            return Ok(token.prove(&self.keys, oidc, directory).await.map_err(LoginError::Token));
        }
        let expected = config.users.get(user).and_then(|user| user.password.as_ref());
        Ok(password_verdict(password::matches(user, given, expected).await?, user, config))
    }
}

fn password_verdict(proved: bool, user: &str, config: &Config) -> Verdict {
    match config.user(user).map(|user| &user.password) {
        None if config.is_revoked(user) => Err(LoginError::Revoked),
        None if config.withheld.disabled.contains(user) => Err(LoginError::Disabled),
        None if config.withheld.users.contains(user) => Err(LoginError::Withheld),
        None => Err(LoginError::UnknownUser),
        Some(None) => Err(LoginError::NoPassword),
        Some(Some(password)) if proved => {
            Ok(Identity { login: user.to_owned(), proof: Proof::Password(password.clone()) })
        }
        Some(Some(_)) => Err(LoginError::WrongPassword),
    }
}
