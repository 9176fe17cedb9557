//! Logging in, with a password, a client certificate or a token.

mod claims;
mod jwks;
mod key;
mod password;
mod throttle;
mod token;

use std::io;
use std::net::IpAddr;
use std::time::SystemTime;

use pgwire::api::auth::sasl::scram::ScramServerAuth;
use pgwire::messages::startup::Authentication;
use policy_compiler::Principal;
use tokio::time::Instant;

pub use password::hash_password;

use crate::config::{Config, Oidc};
use crate::wire::Wire;
use crate::wire::tls::ServerTls;
use token::Token;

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
    /// The common name of a verified client certificate.
    pub certificate_name: Option<&'a str>,
}

/// How a client showed who it is.
pub(crate) enum Proof {
    Password,
    Certificate,
    Token { principal: Principal, expires: SystemTime },
}

/// A refusal's cause is for the log alone, and quotes nothing of a password or token.
type Verdict<T> = Result<T, String>;

impl Authenticator {
    /// Runs the exchange, and leaves its last messages unflushed. `None` is a refusal.
    pub async fn log_in(
        &self,
        wire: &mut Wire,
        attempt: Attempt<'_>,
        config: &Config,
    ) -> io::Result<Option<Proof>> {
        let Attempt { user, peer, tls, certificate_name } = attempt;
        if certificate_name == Some(user) && config.users.contains_key(user) {
            wire.send(&Authentication::Ok);
            return Ok(Some(Proof::Certificate));
        }
        let private = tls.is_some() || peer.to_canonical().is_loopback();
        let (verdict, last) = match config.oidc.as_ref().filter(|_| private) {
            Some(oidc) => (self.cleartext(wire, user, oidc, config).await?, None),
            None => {
                let unbound = ScramServerAuth::new();
                let scram = tls.map_or(&unbound, |tls| &tls.scram);
                let expected = config.users.get(user).and_then(|user| user.password.as_ref());
                let last = password::scram(wire, scram, user, expected).await?;
                (password_verdict(last.is_some(), user, config), last)
            }
        };
        // A signature cannot be guessed, so a good token has no reason to wait.
        let verdict = match verdict {
            Ok(proof @ Proof::Token { .. }) => Ok(proof),
            verdict => {
                let turn = self.throttle.turn(peer, user, verdict.is_err(), Instant::now());
                if !turn.wait.is_zero() {
                    tokio::time::sleep(turn.wait).await;
                }
                if turn.heard { verdict } else { Err("too many failed logins".to_owned()) }
            }
        };
        match verdict {
            Ok(proof) => {
                if let Some(last) = &last {
                    wire.send(last);
                }
                wire.send(&Authentication::Ok);
                Ok(Some(proof))
            }
            Err(cause) => {
                // An unknown name may be a password typed in the wrong box.
                let user = config.users.contains_key(user).then_some(user);
                tracing::info!(%peer, user, certificate = certificate_name, %cause, "authentication failed");
                Ok(None)
            }
        }
    }

    /// Asks for the password itself, since a token cannot travel by SCRAM.
    async fn cleartext(
        &self,
        wire: &mut Wire,
        user: &str,
        oidc: &Oidc,
        config: &Config,
    ) -> io::Result<Verdict<Proof>> {
        wire.send(&Authentication::CleartextPassword);
        wire.flush().await?;
        let frame = wire.frame(MAX_TOKEN + 1).await?;
        let text = std::str::from_utf8(&frame.body).ok().filter(|_| frame.tag == b'p');
        let given = text.and_then(|text| text.strip_suffix('\0'));
        let Some(given) = given.filter(|given| !given.is_empty() && !given.contains('\0')) else {
            return Ok(Err("the password message is empty or malformed".to_owned()));
        };
        if let Some(token) = Token::parse(given) {
            return Ok(token.prove(&self.keys, oidc, config).await);
        }
        let expected = config.users.get(user).and_then(|user| user.password.as_ref());
        Ok(password_verdict(password::matches(user, given, expected).await?, user, config))
    }
}

fn password_verdict(proved: bool, user: &str, config: &Config) -> Verdict<Proof> {
    let cause = match config.users.get(user) {
        None => "no such user",
        Some(user) if user.password.is_none() => "the user has no password",
        Some(_) if proved => return Ok(Proof::Password),
        Some(_) => "wrong password",
    };
    Err(cause.to_owned())
}
