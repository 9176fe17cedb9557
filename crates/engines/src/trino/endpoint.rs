//! One HTTP exchange with the coordinator, and when to try it again.

use std::error::Error;
use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::header::{HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Method, RequestBuilder, Response};
use tokio::time::Instant;
use url::Url;

use super::fault;
use super::page::{self, Page};
use crate::EngineError;
use crate::lake::client::Fault;
use crate::lake::http;
use crate::lake::login::Login;
use crate::options::LakeConfig;

/// How long to go on asking a gateway that says it is busy.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);
const RECONNECTS: u32 = 3;

pub(super) struct Endpoint {
    http: reqwest::Client,
    statement: Url,
    headers: HeaderMap,
    login: Option<Login>,
}

/// Why an exchange gave no page.
pub(super) enum Miss {
    /// The server is busy, and may have asked for a wait.
    Busy(Fault, Option<Duration>),
    Cut(Fault),
    Final(Fault),
}

impl Endpoint {
    pub fn new(config: &LakeConfig) -> Result<Self, EngineError> {
        let mut statement = Url::parse(&config.url)
            .map_err(|error| EngineError::options(format!("`url` is not a URL: {error}")))?;
        if !matches!(statement.scheme(), "http" | "https") {
            return Err(EngineError::options("Trino's `url` must start with http:// or https://"));
        }
        let path = format!("{}/v1/statement", statement.path().trim_end_matches('/'));
        statement.set_path(&path);

        let mut headers = HeaderMap::new();
        let user = HeaderValue::from_str(&config.user)
            .map_err(|_| EngineError::options("`user` holds a character that HTTP cannot carry"))?;
        headers.insert("x-trino-user", user);
        headers.insert("x-trino-source", HeaderValue::from_static("pactgate"));
        headers.insert("x-trino-time-zone", HeaderValue::from_static("UTC"));
        // Without these, Trino reports every timestamp's precision as 3, and its newer types as
        // text.
        let capabilities = HeaderValue::from_static("PARAMETRIC_DATETIME,NUMBER,VARIANT");
        headers.insert("x-trino-client-capabilities", capabilities);
        let login = Login::of(config)?;
        if login.is_some() && statement.scheme() != "https" {
            return Err(EngineError::options(
                "a `password` or `token` for Trino needs an https:// `url`: \
                 over http:// it would travel in the clear",
            ));
        }
        Ok(Self { http: http::client(config)?, statement, headers, login })
    }

    pub fn submit(&self, sql: &str) -> RequestBuilder {
        self.request(Method::POST, &self.statement)
            .header("content-type", "text/plain; charset=utf-8")
            .body(sql.to_owned())
    }

    pub fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        self.http.request(method, url.clone()).headers(self.headers.clone())
    }

    pub async fn is_reachable(&self) -> bool {
        let Ok(info) = self.statement.join("info") else { return false };
        let request = self.request(Method::GET, &info).timeout(http::CONNECT_TIMEOUT);
        request.send().await.is_ok_and(|answer| !answer.status().is_server_error())
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Miss> {
        match &self.login {
            Some(login) => login.send(request).await.map_err(Miss::Final)?.map_err(cut),
            None => request.send().await.map_err(cut),
        }
    }

    /// Checks a link to a page. Credentials go with every request, so it must have the same origin.
    pub fn link(&self, uri: &str) -> Result<Url, Fault> {
        Url::parse(uri).ok().filter(|url| url.origin() == self.statement.origin()).ok_or_else(
            || {
                Fault::unreachable(
                    "Trino links to its results at another scheme, host or port than `url`; \
                 behind a load balancer, it needs http-server.process-forwarded=true",
                )
            },
        )
    }
}

pub(super) async fn exchange(endpoint: &Endpoint, request: RequestBuilder) -> Result<Page, Miss> {
    let mut response = endpoint.send(request).await?;
    match response.status().as_u16() {
        200 => {}
        status @ (429 | 502..=504) => {
            return Err(Miss::Busy(fault::of_status(status), retry_after(response.headers())));
        }
        status => return Err(Miss::Final(fault::of_status(status))),
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(cut)? {
        if body.len() + chunk.len() > page::MOST_BYTES {
            return Err(Miss::Final(fault::page_too_large()));
        }
        body.extend_from_slice(&chunk);
    }
    page::decode(body).await.map_err(Miss::Final)
}

fn cut(error: reqwest::Error) -> Miss {
    // A result's URL is the key to that result, so only the root cause is told.
    let error = error.without_url();
    let mut cause: &dyn Error = &error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    let fault = Fault::unreachable(format!("cannot reach Trino: {cause}"));
    if error.is_timeout() { Miss::Final(fault) } else { Miss::Cut(fault) }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = text.parse() {
        return Some(Duration::from_secs(seconds));
    }
    (DateTime::parse_from_rfc2822(text).ok()?.to_utc() - Utc::now()).to_std().ok()
}

/// The tries that one request has left.
pub(super) struct Retries {
    /// When the first miss was. It is not the first try, because a poll may itself take long.
    since: Option<Instant>,
    backoff: Duration,
    reconnects: u32,
}

impl Retries {
    pub fn new(method: &Method) -> Self {
        Self {
            since: None,
            backoff: Duration::from_millis(rand::random_range(50..=100)),
            reconnects: if *method == Method::GET { RECONNECTS } else { 0 },
        }
    }

    /// Waits for the next try, or gives up.
    pub async fn after(&mut self, miss: Miss) -> Result<(), Fault> {
        let (fault, asked) = match miss {
            Miss::Busy(fault, asked) => (fault, asked),
            Miss::Cut(fault) if self.reconnects > 0 => {
                self.reconnects -= 1;
                (fault, None)
            }
            Miss::Cut(fault) | Miss::Final(fault) => return Err(fault),
        };
        let wait = asked.unwrap_or_default().max(self.backoff);
        let spent = self.since.get_or_insert_with(Instant::now).elapsed();
        if wait > BUSY_TIMEOUT.saturating_sub(spent) {
            return Err(fault);
        }
        self.backoff = (self.backoff * 2).min(LONGEST_BACKOFF);
        tokio::time::sleep(wait).await;
        Ok(())
    }
}
