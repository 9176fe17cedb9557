//! Logging in over HTTP, with a password or token that is asked for again when it is refused.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{RequestBuilder, Response, StatusCode};

use super::client::Fault;
use crate::EngineError;
use crate::options::{Credential, LakeConfig};

pub(crate) struct Login {
    /// Whose password it is. A token names its own user.
    user: Option<String>,
    credential: Credential,
    header: ArcSwapOption<HeaderValue>,
}

impl Login {
    pub fn of(config: &LakeConfig) -> Result<Option<Self>, EngineError> {
        let (user, credential) = match (&config.password, &config.token) {
            (None, None) => return Ok(None),
            (Some(_), Some(_)) => {
                return Err(EngineError::options("give a `password` or a `token`, not both"));
            }
            (Some(_), None) if config.user.contains(':') => {
                return Err(EngineError::options("a `user` with a `password` cannot hold a colon"));
            }
            (Some(password), None) => (Some(config.user.clone()), password),
            (None, Some(token)) => (None, token),
        };
        Ok(Some(Self { user, credential: credential.clone(), header: ArcSwapOption::empty() }))
    }

    /// Sends a request with the login. The outer error says that there is no credential to send.
    pub async fn send(&self, request: RequestBuilder) -> Result<reqwest::Result<Response>, Fault> {
        if let Some((known, request)) = self.header.load_full().zip(request.try_clone()) {
            match request.header(AUTHORIZATION, known.as_ref()).send().await {
                Ok(response) if response.status() == StatusCode::UNAUTHORIZED => {}
                other => return Ok(other),
            }
        }
        let header = self.renewed().await.map_err(Fault::unreachable)?;
        self.header.store(Some(Arc::new(header.clone())));
        Ok(request.header(AUTHORIZATION, header).send().await)
    }

    async fn renewed(&self) -> Result<HeaderValue, EngineError> {
        let secret = self.credential.fetch().await?;
        let text = match &self.user {
            Some(user) => {
                format!("Basic {}", STANDARD.encode(format!("{user}:{}", secret.expose())))
            }
            None => format!("Bearer {}", secret.expose().trim()),
        };
        let mut header = HeaderValue::from_str(&text).map_err(|_| {
            EngineError::options("`token` holds a character that HTTP cannot carry")
        })?;
        header.set_sensitive(true);
        Ok(header)
    }
}
