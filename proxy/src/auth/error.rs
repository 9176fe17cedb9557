//! Why a login is refused, and why the keys or certificates behind logins cannot be read.

use std::error::Error;
use std::io;
use std::path::PathBuf;

use pactgate_engines::EngineError;

/// The cause of a refused login. It is for the log alone, and quotes no password or token.
#[derive(Debug, thiserror::Error)]
pub(super) enum LoginError {
    #[error("the password message is empty or malformed")]
    Malformed,
    #[error("no such user")]
    UnknownUser,
    #[error("the user is disabled")]
    Disabled,
    #[error("the name is revoked")]
    Revoked,
    #[error("the user is withheld for an error")]
    Withheld,
    #[error("the user has no password")]
    NoPassword,
    #[error("wrong password")]
    WrongPassword,
    #[error("too many failed logins")]
    Throttled,
    #[error(transparent)]
    Token(#[from] TokenError),
}

/// Why a token logs nobody in.
#[derive(Debug, thiserror::Error)]
pub(super) enum TokenError {
    #[error("the token is malformed, or there is no `oidc`")]
    Malformed,
    #[error("the token's claims are not JSON")]
    MalformedClaims,
    #[error("the token's algorithm is not supported")]
    Algorithm,
    #[error("the token needs an extension (`crit`)")]
    Extension,
    #[error("the provider's keys are unavailable")]
    NoKeys,
    #[error("no usable key has the token's `kid`")]
    UnknownKey,
    #[error("the token's signature or algorithm does not fit the key")]
    Signature,
    /// It is genuine, but for another server, time or purpose.
    #[error("the token {0}")]
    Inapplicable(&'static str),
    #[error("`oidc` has changed")]
    ProviderChanged,
    #[error("the token's name is revoked")]
    Revoked,
    #[error("the token does not say that its email address is verified")]
    UnverifiedEmail,
    #[error("the claim `{path}` {fault}")]
    Claim { path: String, fault: &'static str },
    #[error("the claim `{path}` does not fit the type of `{attribute}`")]
    ClaimType { path: String, attribute: String },
    #[error("the provider has left the claim `{0}` out of the token")]
    ClaimLeftOut(String),
    #[error("the token has a role that is close to the restricted `{0}`, and is not under `roles`")]
    LookalikeRole(String),
}

/// Why a provider's JSON Web Key Set cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum KeySetError {
    #[error("{path}: {error}")]
    File { path: PathBuf, error: io::Error },
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The authorities that vouch for the provider cannot be loaded.
    #[error(transparent)]
    Authorities(#[from] EngineError),
    #[error("{}", with_causes(.0))]
    Request(reqwest::Error),
    #[error("the server answered {0}")]
    Status(reqwest::StatusCode),
    #[error("it timed out")]
    TimedOut,
    #[error("it is over {0} bytes")]
    TooLarge(usize),
    #[error("the issuer's metadata {0}")]
    Metadata(&'static str),
    #[error("the metadata is another issuer's")]
    OtherIssuer,
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("it has no list of `keys`")]
    NoKeys,
}

impl From<reqwest::Error> for KeySetError {
    /// Drops the URL, whose query may hold a credential.
    fn from(error: reqwest::Error) -> Self {
        Self::Request(error.without_url())
    }
}

fn with_causes(error: &reqwest::Error) -> String {
    let mut text = error.to_string();
    let mut cause = error.source();
    while let Some(next) = cause {
        text = format!("{text}: {next}");
        cause = next.source();
    }
    text
}

/// An error of the file system, of PEM or of rustls.
pub(super) type Cause = Box<dyn Error + Send + Sync>;

/// Why the files under `tls` cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot read the certificate {path}: {error}")]
    Certificate { path: PathBuf, error: Cause },
    #[error("cannot read the key {path}: {error}")]
    Key { path: PathBuf, error: io::Error },
    #[error("{0} holds no unencrypted private key in PEM form")]
    NoKey(PathBuf),
    #[error("cannot use {cert} with {key}: {error}")]
    Mismatch { cert: PathBuf, key: PathBuf, error: Cause },
    #[error("cannot use `client_ca` {path}: {error}")]
    ClientAuthorities { path: PathBuf, error: Cause },
}
