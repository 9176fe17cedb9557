//! Describes and runs a governed query: first its record, then the result cache or the engine.

use pactgate_engines::engine::{
    Arguments, Cursor, Description, Failure, Output, Progress, Query, RowSink, Shape,
};
use pactgate_sql::error::{SqlError, SqlState};
use policy_compiler::Governed;
use tokio::time::Instant;

use super::router::Router;
use super::{Connection, Values, results};

/// A governed query, as a door hands it over.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub governed: &'a Governed,
    /// The client's text, and which of its statements this is.
    pub source: (&'a str, usize),
    pub parameter_types: &'a [u32],
    /// What the client has been told of it.
    pub promised: Option<&'a Shape>,
    /// Whether the client will probably run it again.
    pub reused: bool,
    /// Settings whose time zone and style take the place of the connection's.
    pub settings: Option<&'a Values>,
}

impl<'a> Job<'a> {
    /// The job of a query with no parameters that is run once.
    pub fn once(governed: &'a Governed, source: (&'a str, usize)) -> Self {
        Self {
            governed,
            source,
            parameter_types: &[],
            promised: None,
            reused: false,
            settings: None,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Step<'a> {
    Open(&'a Arguments),
    /// Go on with a query that stopped at its cursor's limit.
    Resume,
}

impl Connection {
    /// The query's parameters and columns. `sink` is given nothing, and only watches the client.
    pub async fn describe(
        &mut self,
        job: Job<'_>,
        sink: &mut dyn RowSink,
    ) -> Result<Description, Failure> {
        self.note_read(job.governed)?;
        self.check_audit()?;
        let (router, query, mut out) = self.engine(job, sink);
        router.describe(query, &mut out).await
    }

    /// Gives a query's rows to `sink`, up to the cursor's limit, and counts them.
    pub async fn run(
        &mut self,
        job: Job<'_>,
        step: Step<'_>,
        cursor: Cursor,
        sink: &mut dyn RowSink,
    ) -> Result<(Progress, u64), Failure> {
        self.note_read(job.governed)?;
        self.record_fetch()?;
        let mut current = None;
        let opening = match step {
            Step::Resume => self.check_audit().map(|()| None)?,
            Step::Open(arguments) => {
                if let Some(planned) = job.governed.planned() {
                    current = Some(Box::pin(self.current_snapshots(job, planned, sink)).await?);
                }
                let recorded = self.record_query(job.governed, cursor.id, current.as_ref())?;
                for notice in job.governed.notices() {
                    sink.notice(&SqlError::new(SqlState::DEPRECATED_FEATURE, notice));
                }
                Some((recorded, arguments))
            }
        };
        self.transaction().engine.lasting |= cursor.id != 0;
        let reuse = opening.as_ref().and_then(|(_, arguments)| self.reuse(job.governed, arguments));
        let (router, query, mut out) = self.engine(job, sink);
        let query = Query { current: current.as_ref(), ..query };
        let progress = match (opening, reuse) {
            (Some((recorded, arguments)), Some(reuse)) => {
                Box::pin(reuse.open(router, recorded, query, arguments, cursor, &mut out)).await
            }
            (Some((recorded, arguments)), None) => {
                let started = std::time::Instant::now();
                let progress = router.open(recorded, query, arguments, cursor, &mut out).await;
                results::note_run(job.governed, started);
                progress
            }
            (None, _) => router.resume(query, cursor, &mut out).await,
        };
        let rows = out.rows;
        let progress = progress.and_then(|progress| {
            out.check_sink().map(|()| progress).inspect_err(|_| router.close(cursor.id))
        });
        self.trail.sent(cursor.id, rows);
        match &progress {
            Ok(Progress::Suspended) | Err(Failure::Client) => {}
            Ok(Progress::Finished) => self.trail.ended(cursor.id, None),
            Err(Failure::Statement(error) | Failure::Session(error)) => {
                self.trail.ended(cursor.id, Some(error.state))
            }
        }
        let progress = progress?;
        self.adopt_settings()?;
        if let Some(planned) = job.governed.planned() {
            Box::pin(self.check_unchanged(job, planned, current, progress, sink)).await?;
        }
        Ok((progress, rows))
    }

    /// Stops a cursor's query, if it is still running, and records that it ended so.
    pub fn close_cursor(&mut self, cursor: u64, error: Option<SqlState>) {
        self.router.close(cursor);
        self.trail.ended(cursor, error);
    }

    /// When work that starts now must end.
    pub(super) fn deadline(&self) -> Option<Instant> {
        let timeouts = self
            .settings
            .current()
            .statement_timeout
            .into_iter()
            .chain(self.limits().statement_timeout);
        timeouts.map(|timeout| Instant::now() + timeout).chain(self.transaction_deadline()).min()
    }

    pub(super) fn engine<'a>(
        &'a mut self,
        job: Job<'a>,
        sink: &'a mut dyn RowSink,
    ) -> (&'a mut Router, Query<'a>, Output<'a>) {
        self.host = None;
        if job.governed.needs_host() {
            self.offer_host();
        }
        let transaction = self.transaction();
        transaction.is_used = true;
        let transaction = transaction.engine;
        let Job { governed, source, parameter_types, promised, reused, settings } = job;
        let style = settings.map_or(self.style, |then| then.style);
        let settings = settings.unwrap_or_else(|| self.settings.current().as_ref());
        let query = Query {
            governed,
            source,
            parameter_types,
            promised,
            account: &self.account,
            reused,
            user: &self.principal.name,
            time_zone: &settings.time_zone,
            style,
            host: self.host.as_ref().map(|(_, host)| host),
            transaction,
            current: None,
            probe: None,
            pool_timeout: self.limits().pool_timeout,
        };
        let out = Output::new(sink, &self.registration.interrupt, self.deadline());
        (&mut self.router, query, out)
    }
}
