//! Sends the queries that need no engine, such as the catalog's, to DataFusion in this process, and
//! all others to the database's engine.

use std::sync::{Arc, OnceLock};

use pactgate_engines::EngineError;
use pactgate_engines::connect::{Connected, OpenEmbedded};
use pactgate_engines::engine::{
    Arguments, Cursor, Description, Engine, Failure, Link, Output, Progress, Query,
};
use pactgate_sql::error::SqlError;
use tokio::time::Instant;

use super::trail::Recorded;

/// The memory of all catalog queries together.
const CATALOG_MEMORY: usize = 512 << 20;

/// An embedded engine that is never surveyed, and so has no table.
static CATALOG: OnceLock<Result<Connected, EngineError>> = OnceLock::new();

pub(super) struct Router {
    open_embedded: OpenEmbedded,
    source: Arc<dyn Engine>,
    current: Links,
    /// Transactions that last for as long as their cursors do.
    held: Vec<(Vec<u64>, Links)>,
}

struct Links {
    engine: Box<dyn Link>,
    catalog: Option<Box<dyn Link>>,
    /// When their transaction began, if a cursor holds them.
    held_since: Option<Instant>,
}

impl Router {
    pub fn new(source: Arc<dyn Engine>, open_embedded: OpenEmbedded) -> Self {
        Self { open_embedded, current: Links::new(&source), source, held: Vec::new() }
    }

    /// Gives a cursor that is about to start a transaction of its own.
    pub fn set_apart(&mut self, cursor: u64) {
        self.held.push((
            vec![cursor],
            Links { held_since: Some(Instant::now()), ..Links::new(&self.source) },
        ));
    }

    /// When the oldest transaction began that a cursor keeps open.
    pub fn held_since(&self) -> Option<Instant> {
        self.held.iter().filter_map(|(_, links)| links.held_since).min()
    }

    fn route<'a>(
        &mut self,
        mut query: Query<'a>,
        cursor: Cursor,
    ) -> Result<(&mut Box<dyn Link>, Query<'a>), SqlError> {
        let Some((_, links)) = self.held.iter_mut().find(|(ids, _)| ids.contains(&cursor.id))
        else {
            return Ok((self.current.link_for(query, self.open_embedded)?, query));
        };
        query.transaction.savepoints = 0;
        Ok((links.link_for(query, self.open_embedded)?, query))
    }

    fn close_held(&mut self, cursor: u64) {
        for (ids, links) in self.held.iter_mut().filter(|(ids, _)| ids.contains(&cursor)) {
            links.close(cursor);
            ids.retain(|id| *id != cursor);
        }
        for (_, mut links) in self.held.extract_if(.., |(ids, _)| ids.is_empty()) {
            tokio::spawn(async move { links.engine.end().await });
        }
    }

    /// Lets these cursors outlive the transaction that is about to end.
    pub fn hold(&mut self, cursors: impl Iterator<Item = u64>, began: Instant) {
        let fresh: Vec<u64> =
            cursors.filter(|id| !self.held.iter().any(|(ids, _)| ids.contains(id))).collect();
        if !fresh.is_empty() {
            self.current.held_since = Some(began);
            self.held.push((fresh, std::mem::replace(&mut self.current, Links::new(&self.source))));
        }
    }
}

impl Links {
    fn new(engine: &Arc<dyn Engine>) -> Self {
        Self { engine: Arc::clone(engine).link(), catalog: None, held_since: None }
    }

    fn close(&mut self, cursor: u64) {
        self.engine.close(cursor);
        self.catalog.iter_mut().for_each(|catalog| catalog.close(cursor));
    }

    fn link_for(
        &mut self,
        query: Query<'_>,
        open_embedded: OpenEmbedded,
    ) -> Result<&mut Box<dyn Link>, SqlError> {
        if !query.governed.needs_no_engine() {
            return Ok(&mut self.engine);
        }
        let open = || open_embedded("".as_ref(), CATALOG_MEMORY, &Default::default());
        let Connected { engine, .. } = CATALOG
            .get_or_init(open)
            .as_ref()
            .map_err(|error| SqlError::internal(error.to_string()))?;
        Ok(self.catalog.get_or_insert_with(|| Arc::clone(engine).link()))
    }
}

/// As [`Link`], but no query opens without its record.
impl Router {
    pub async fn describe(
        &mut self,
        query: Query<'_>,
        out: &mut Output<'_>,
    ) -> Result<Description, Failure> {
        self.current.link_for(query, self.open_embedded)?.describe(query, out).await
    }

    pub async fn open(
        &mut self,
        _: Recorded,
        query: Query<'_>,
        arguments: &Arguments,
        cursor: Cursor,
        out: &mut Output<'_>,
    ) -> Result<Progress, Failure> {
        let (link, query) = self.route(query, cursor)?;
        link.open(query, arguments, cursor, out).await.inspect_err(|_| self.close_held(cursor.id))
    }

    pub async fn send_batch(
        &mut self,
        _: Recorded,
        queries: &[(Query<'_>, &Arguments)],
        out: &mut Output<'_>,
    ) {
        self.current.engine.send_batch(queries, out).await;
    }

    pub fn forget_batch(&mut self) {
        self.current.engine.forget_batch();
    }

    pub async fn resume(
        &mut self,
        query: Query<'_>,
        cursor: Cursor,
        out: &mut Output<'_>,
    ) -> Result<Progress, Failure> {
        let (link, query) = self.route(query, cursor)?;
        link.resume(query, cursor, out).await.inspect_err(|_| self.close_held(cursor.id))
    }

    pub fn close(&mut self, cursor: u64) {
        self.current.close(cursor);
        self.close_held(cursor);
    }

    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
            || self.current.engine.is_holding()
            || self.current.catalog.as_ref().is_some_and(|catalog| catalog.is_holding())
    }

    pub async fn unwind(&mut self, savepoints: usize, undo: bool) -> Result<(), SqlError> {
        self.current.engine.unwind(savepoints, undo).await
    }

    pub async fn end(&mut self) {
        self.current.catalog = None;
        self.current.engine.end().await;
    }
}
