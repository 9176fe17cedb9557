//! Who has logged in, and by what. A session lasts only while that would still log it in.

use std::collections::BTreeSet;
use std::sync::Arc;

use pactgate_contract::principal::Principal;
use pactgate_engines::options::Secret;

use super::tls::ClientCertificate;
use super::token::Verified;
use crate::config::Config;

#[derive(Clone)]
pub(crate) struct Identity {
    pub login: String,
    pub proof: Proof,
}

/// How a client showed who it is.
#[derive(Clone)]
pub(crate) enum Proof {
    /// The password or verifier that the configuration had at the login.
    Password(Secret),
    Certificate(Arc<ClientCertificate>),
    Token(Arc<Verified>),
}

impl Identity {
    /// The name of its proof in the audit log.
    pub fn method(&self) -> &'static str {
        match self.proof {
            Proof::Password(_) => "password",
            Proof::Certificate(_) => "certificate",
            Proof::Token(_) => "token",
        }
    }

    pub fn token(&self) -> Option<&Verified> {
        if let Proof::Token(token) = &self.proof { Some(token) } else { None }
    }

    /// Whether both are one login. A token that bears a configured user's name is not that user.
    pub fn is_same(&self, other: &Self) -> bool {
        self.login == other.login && self.token().is_some() == other.token().is_some()
    }

    pub fn may_act_as(&self, role: &str, config: &Config) -> bool {
        let user = config.user(&self.login).filter(|_| self.token().is_none());
        config.user(role).is_some()
            && user
                .is_some_and(|user| user.may_act_as.iter().any(|name| name == role || name == "*"))
    }

    /// Whom it acts as. `None` if the login, its password or its leave to act as `role` is gone.
    pub fn principal(&self, directory: Directory<'_>, role: Option<&str>) -> Option<Principal> {
        let config = directory.config;
        if role.is_some_and(|role| !self.may_act_as(role, config)) {
            return None;
        }
        match &self.proof {
            Proof::Token(token) => token.principal(directory).ok(),
            Proof::Password(proved)
                if config.user(&self.login)?.password.as_ref() != Some(proved) =>
            {
                None
            }
            Proof::Password(_) | Proof::Certificate(_) => {
                directory.principal(role.unwrap_or(&self.login))
            }
        }
    }

    /// The purposes that it may declare while it acts as `role`.
    pub fn purposes(&self, config: &Config, role: Option<&str>) -> Vec<String> {
        let held = match self.token() {
            Some(token) => token.purposes(),
            None => {
                let user = config.user(role.unwrap_or(&self.login));
                user.into_iter().flat_map(|user| &user.purposes).map(String::as_str).collect()
            }
        };
        config.purposes.iter().filter(|purpose| held.contains(&purpose.as_str())).cloned().collect()
    }
}

/// Who may log in, under one generation of the policy.
#[derive(Clone, Copy)]
pub struct Directory<'a> {
    pub config: &'a Config,
    /// The roles that some restriction is on.
    pub restricted_roles: &'a BTreeSet<String>,
}

impl Directory<'_> {
    pub fn principal(self, user: &str) -> Option<Principal> {
        Some(self.config.user(user)?.principal(user))
    }
}
