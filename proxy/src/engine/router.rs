//! Sends catalog queries to DataFusion in this process, and all others to the database's engine.

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use policy_compiler::{SqlError, SqlState};

use super::embedded::Embedded;
use super::{Arguments, Cursor, Description, Engine, Failure, Link, Output, Progress, Query};

/// For all catalog queries together.
const CATALOG_MEMORY: usize = 512 << 20;

/// An embedded engine that is never surveyed, and so has no table.
static CATALOG: LazyLock<Result<Arc<Embedded>, String>> =
    LazyLock::new(|| Embedded::new("".as_ref(), CATALOG_MEMORY, &Default::default()).map(Arc::new));

pub(crate) struct Router {
    engine: Box<dyn Link>,
    catalog: Option<Box<dyn Link>>,
}

impl Router {
    pub fn new(engine: Arc<dyn Engine>) -> Self {
        Self { engine: engine.link(), catalog: None }
    }

    fn link_for(&mut self, query: Query<'_>) -> Result<&mut Box<dyn Link>, SqlError> {
        if !query.governed.reads_catalog() {
            return Ok(&mut self.engine);
        }
        let engine =
            CATALOG.as_ref().map_err(|reason| SqlError::new(SqlState::INTERNAL_ERROR, reason))?;
        Ok(self.catalog.get_or_insert_with(|| Arc::clone(engine).link()))
    }
}

#[async_trait]
impl Link for Router {
    async fn describe(
        &mut self,
        query: Query<'_>,
        out: &mut Output<'_>,
    ) -> Result<Description, Failure> {
        self.link_for(query)?.describe(query, out).await
    }

    async fn open(
        &mut self,
        query: Query<'_>,
        arguments: &Arguments,
        cursor: Cursor,
        out: &mut Output<'_>,
    ) -> Result<Progress, Failure> {
        self.link_for(query)?.open(query, arguments, cursor, out).await
    }

    async fn resume(
        &mut self,
        query: Query<'_>,
        cursor: Cursor,
        out: &mut Output<'_>,
    ) -> Result<Progress, Failure> {
        self.link_for(query)?.resume(query, cursor, out).await
    }

    fn close(&mut self, cursor: u64) {
        self.engine.close(cursor);
        self.catalog.iter_mut().for_each(|catalog| catalog.close(cursor));
    }

    async fn unwind(&mut self, savepoints: usize, undo: bool) -> Result<(), SqlError> {
        self.engine.unwind(savepoints, undo).await
    }

    async fn end(&mut self) {
        self.catalog = None;
        self.engine.end().await;
    }
}
