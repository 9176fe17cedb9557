//! A query's life: submitted, polled page by page, kept alive, and cancelled if left unfinished.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::Method;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use url::Url;

use super::endpoint::{Endpoint, Miss, Retries, exchange};
use super::fault;
use super::page::{Page, PageColumn};
use crate::lake::client::{Cell, Fault, Pages};

/// How often a waiting query is kept alive. Trino's `query.client.timeout` is 5 minutes by default.
const HEARTBEAT: Duration = Duration::from_secs(30);
const CANCEL_TRIES: u32 = 3;

pub(super) struct Query {
    state: State,
    /// The rows that have been received and not yet handed over.
    rows: Vec<Vec<Cell>>,
    columns: Option<Vec<PageColumn>>,
}

enum State {
    Running(Running),
    Whole,
    /// It failed, or a call was dropped half way. This must never pass for the result's end.
    Broken,
}

impl Query {
    pub async fn start(endpoint: &Arc<Endpoint>, sql: &str) -> Result<Self, Fault> {
        let mut retries = Retries::new(&Method::POST);
        loop {
            let request = endpoint.submit(sql);
            let endpoint = Arc::clone(endpoint);
            // Only the answer says what to cancel, so the task outlives a caller that leaves. Its
            // output is then dropped, which cancels the query.
            let attempt = tokio::spawn(async move {
                let page = exchange(&endpoint, request).await?;
                let mut query = Self { state: State::Broken, rows: Vec::new(), columns: None };
                let running = Running { endpoint, next: None, heartbeat: None };
                query.accept(running, page).map_err(Miss::Final)?;
                Ok::<_, Miss>(query)
            });
            match attempt.await.map_err(|_| fault::interrupted())? {
                Ok(query) => return Ok(query),
                Err(miss) => retries.after(miss).await?,
            }
        }
    }

    /// Runs to the end, for the result's columns alone.
    pub async fn into_columns(mut self) -> Result<Vec<PageColumn>, Fault> {
        while self.next().await?.is_some() {}
        self.columns.ok_or_else(|| fault::malformed("a result without columns"))
    }

    fn accept(&mut self, mut running: Running, page: Page) -> Result<(), Fault> {
        if let Some(failure) = page.failure {
            running.next = None;
            return Err(failure);
        }
        match &page.next_uri {
            Some(uri) => running.next = Some(running.endpoint.link(uri)?),
            None if page.is_finished => running.next = None,
            None => return Err(fault::malformed("a last page for a query that has not finished")),
        }
        self.columns = self.columns.take().or(page.columns);
        let width = self.columns.as_ref().map(Vec::len);
        if page.rows.iter().any(|row| Some(row.len()) != width) {
            return Err(fault::malformed("a row that does not match its columns"));
        }
        self.rows = page.rows;
        self.state = if running.next.is_some() { State::Running(running) } else { State::Whole };
        Ok(())
    }
}

#[async_trait]
impl Pages for Query {
    async fn next(&mut self) -> Result<Option<Vec<Vec<Cell>>>, Fault> {
        while self.rows.is_empty() {
            // This future owns the query while it waits, so dropping it cancels the query.
            match std::mem::replace(&mut self.state, State::Broken) {
                State::Running(mut running) => {
                    let page = running.fetch().await?;
                    self.accept(running, page)?;
                }
                State::Whole => {
                    self.state = State::Whole;
                    return Ok(None);
                }
                State::Broken => return Err(fault::interrupted()),
            }
        }
        Ok(Some(std::mem::take(&mut self.rows)))
    }
}

/// Cancels the query when dropped, unless there is no next page.
struct Running {
    endpoint: Arc<Endpoint>,
    next: Option<Url>,
    heartbeat: Option<JoinHandle<()>>,
}

impl Running {
    async fn fetch(&mut self) -> Result<Page, Fault> {
        self.stop_heartbeat();
        let url = self.next.clone().ok_or_else(fault::interrupted)?;
        let mut retries = Retries::new(&Method::GET);
        let page = loop {
            match exchange(&self.endpoint, self.endpoint.request(Method::GET, &url)).await {
                Ok(page) => break page,
                Err(miss) => retries.after(miss).await?,
            }
        };
        if !page.rows.is_empty() {
            self.heartbeat = Some(tokio::spawn(keep_alive(Arc::clone(&self.endpoint), url)));
        }
        Ok(page)
    }

    fn stop_heartbeat(&mut self) {
        if let Some(task) = self.heartbeat.take() {
            task.abort();
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop_heartbeat();
        if let (Some(url), Ok(runtime)) = (self.next.take(), Handle::try_current()) {
            runtime.spawn(cancel(Arc::clone(&self.endpoint), url));
        }
    }
}

/// Asking again for the page last served counts as a sign of life, and consumes nothing. If these
/// are lost, Trino fails the query and the next poll says so.
async fn keep_alive(endpoint: Arc<Endpoint>, served: Url) {
    loop {
        tokio::time::sleep(HEARTBEAT).await;
        if endpoint.send(endpoint.request(Method::HEAD, &served)).await.is_err() {
            tracing::debug!("a heartbeat did not reach Trino");
        }
    }
}

async fn cancel(endpoint: Arc<Endpoint>, url: Url) {
    for attempt in 0..CANCEL_TRIES {
        tokio::time::sleep(Duration::from_millis(250) * attempt).await;
        let answer = endpoint.send(endpoint.request(Method::DELETE, &url)).await;
        if answer.is_ok_and(|answer| !matches!(answer.status().as_u16(), 429 | 502..=504)) {
            return;
        }
    }
    tracing::warn!("could not cancel a query; Trino will drop it after its client timeout");
}
