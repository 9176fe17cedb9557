//! Runs a query, or a portal's next rows, under the policy of the moment.

use std::sync::Arc;

use pactgate_engines::engine::{Cursor, Failure, Progress, format_of};
use pactgate_sql::error::{SqlError, SqlState};
use policy_compiler::Governed;

use super::Session;
use super::portal::{Life, Opened, Portal, Prepared, State};
use super::recode::Layout;
use super::replies::Severity;
use super::sink::{ClientSink, Delivery};
use crate::gateway::{Connection, Encoding, Job, Step};

/// Types that print alike in every style: `bool`, `"char"`, `name`, the integers, `text`, `oid`,
/// `json`, `bpchar`, `varchar`, `numeric`, `uuid` and `jsonb`.
const UNSTYLED: [u32; 14] = [16, 18, 19, 20, 21, 23, 25, 26, 114, 1042, 1043, 1700, 2950, 3802];

impl Session {
    /// How a query's rows in these formats become a client's, unless they are so already.
    pub(super) async fn layout(
        &mut self,
        job: Job<'_>,
        encoding: Encoding,
        formats: &[i16],
    ) -> Result<Option<Layout>, Failure> {
        let Some(table) = encoding else { return Ok(None) };
        let mut types = Vec::new();
        if formats.contains(&1) {
            let columns = Box::pin(self.describe(job)).await?.columns;
            types.extend(columns.iter().map(|column| column.type_id));
        }
        Ok(Some(Layout { table, formats: formats.to_vec(), types }))
    }

    /// Sends a query's rows, up to the cursor's limit, and counts them. They are in `formats`.
    pub(super) async fn run(
        &mut self,
        job: Job<'_>,
        step: Step<'_>,
        cursor: Cursor,
        delivery: Delivery<'_>,
        formats: &[i16],
    ) -> Result<(Progress, u64), Failure> {
        let wants_notices = !job.governed.notices().is_empty() && self.is_wanted(Severity::Notice);
        let encoding = match delivery {
            Delivery::Rows | Delivery::Described => self.encoding(),
            Delivery::Copied(copier) => copier.encoding,
            Delivery::Discarded | Delivery::Kept(_) => None,
        };
        let layout = self.layout(job, encoding, formats).await?.map(Box::new);
        let (connection, sink) = self.sink(delivery);
        connection.run(job, step, cursor, &mut ClientSink { wants_notices, layout, ..sink }).await
    }

    pub(super) fn sink<'a>(
        &'a mut self,
        delivery: Delivery<'a>,
    ) -> (&'a mut Connection, ClientSink<'a>) {
        let write_timeout = self.connection.limits().idle_transaction_timeout;
        let encoding = self.encoding();
        let sink = ClientSink {
            wire: &mut self.wire,
            delivery,
            write_timeout,
            wants_notices: false,
            has_begun: false,
            encoding,
            layout: None,
            refusal: None,
        };
        (&mut self.connection, sink)
    }

    /// Sends a portal's next rows. Gives their number, unless the limit stopped it.
    pub(super) async fn advance(
        &mut self,
        portal: &mut Portal,
        limit: u32,
        delivery: Delivery<'_>,
    ) -> Result<Option<u64>, Failure> {
        let was_running = matches!(portal.state, State::Suspended(..));
        let outcome = self.step(portal, limit, delivery).await;
        if let Some(Err(Failure::Statement(error))) = was_running.then_some(&outcome) {
            self.connection.close_cursor(portal.number, Some(error.state));
        }
        outcome
    }

    pub(super) fn opened(&self, governed: Arc<Governed>) -> Opened {
        let role = self.connection.role().map(str::to_owned);
        let style = self.connection.settings.current().style;
        Opened { governed, epoch: self.connection.epoch(), role, style }
    }

    /// Refuses rows that would be printed in an earlier style than the client reads them by.
    pub(super) fn check_style(&self, portal: &Portal) -> Result<(), SqlError> {
        let printed_in = match (&portal.prepared.settings, &portal.state) {
            (Some(declared), _) => declared.style,
            (None, State::Suspended(opened)) if opened.governed.planned().is_some() => opened.style,
            _ => return Ok(()),
        };
        if printed_in == self.connection.settings.current().style {
            return Ok(());
        }
        let is_unstyled = |(index, (_, ty)): (usize, &(String, u32))| {
            UNSTYLED.contains(ty) || format_of(&portal.arguments.result_formats, index) == 1
        };
        let promised = portal.prepared.governance()?.promised.clone();
        if promised.is_some_and(|shape| shape.columns.iter().enumerate().all(is_unstyled)) {
            return Ok(());
        }
        Err(SqlError::unsupported(
            "changing DateStyle, IntervalStyle, extra_float_digits or bytea_output under a cursor",
        )
        .with_hint("Change it back, or run the query again."))
    }

    /// The query that was opened, if the session may still read what it gives.
    pub(super) async fn still_allowed(
        &mut self,
        prepared: &Prepared,
        Opened { governed, epoch, role, .. }: Opened,
    ) -> Result<Arc<Governed>, Failure> {
        let changed = |what: &str| {
            let message = format!("the {what} has changed since this cursor was opened");
            SqlError::new(SqlState::NOT_IN_PREREQUISITE_STATE, message)
                .with_hint("Run the query again.")
        };
        if role.as_deref() != self.connection.role() {
            return Err(changed("role").into());
        }
        if epoch != self.connection.epoch()
            && !self.governed(prepared).await?.is_governed_like(&governed)
        {
            return Err(changed("policy").into());
        }
        Ok(governed)
    }

    async fn step(
        &mut self,
        portal: &mut Portal,
        limit: u32,
        delivery: Delivery<'_>,
    ) -> Result<Option<u64>, Failure> {
        let prepared = Arc::clone(&portal.prepared);
        let (governed, step, id) = match std::mem::replace(&mut portal.state, State::Finished) {
            State::Finished => return Ok(Some(0)),
            State::Ready => {
                self.check_literals(&prepared)?;
                let id = if limit == 0 { 0 } else { portal.number };
                let governed = self.governed(&prepared).await?;
                if id != 0 && portal.life != Life::Transaction {
                    self.connection.set_apart(id);
                }
                (governed, Step::Open(&portal.arguments), id)
            }
            State::Suspended(opened) => {
                (self.still_allowed(&prepared, opened).await?, Step::Resume, portal.number)
            }
        };
        let promised = prepared.governance()?.promised.clone();
        let job = Job { promised: promised.as_deref(), ..prepared.job(&governed) };
        let formats = &portal.arguments.result_formats;
        let (progress, rows) = self.run(job, step, Cursor { id, limit }, delivery, formats).await?;
        portal.position += rows;
        match progress {
            Progress::Suspended => {
                portal.state = State::Suspended(self.opened(governed));
                Ok(None)
            }
            Progress::Finished => {
                if id != 0 {
                    self.connection.close_cursor(id, None);
                }
                Ok(Some(rows))
            }
        }
    }
}
