//! The extended protocol's usual messages, taken a query at a time and not one by one.
//!
//! Drivers send a query as `Bind`, perhaps `Describe`, and `Execute`, all for the unnamed portal,
//! and a batch as a row of those. Such queries need no portal while they run, and the gateway can
//! send them together. Any other message, and any mistake, is left for `extended` to answer.

use std::sync::Arc;

use pactgate_engines::engine::{Arguments, Cursor, Failure, Shape};
use pactgate_engines::net::wire::{Frame, split_frame};
use pgwire::messages::Message;
use pgwire::messages::extendedquery::{Bind, BindComplete, Parse, ParseComplete};
use policy_compiler::Governed;

use super::Session;
use super::extended::arguments_of;
use super::portal::{Body, Portal, Prepared, State};
use super::replies::Replies;
use super::sink::Delivery;
use crate::gateway::{Job, Step};

/// The most queries that are taken at once, and the most bytes of their messages. A longer batch
/// is taken in parts.
const MAX_CALLS: usize = 64;
const MAX_BYTES: usize = 64 << 10;

/// The messages of one query.
struct Messages {
    parse: Option<Parse>,
    bind: Bind,
    outline: Outline,
}

#[derive(Clone, Copy)]
struct Outline {
    parses: bool,
    describes: bool,
    syncs: bool,
    bytes: usize,
}

/// A query that has been governed, and whose messages are still unread.
struct Call {
    outline: Outline,
    prepared: Arc<Prepared>,
    governed: Arc<Governed>,
    promised: Option<Arc<Shape>>,
    arguments: Arguments,
}

fn decode<M: Message>(tag: u8, body: &[u8]) -> Option<M> {
    Frame { tag, body: body.into() }.with_strings(2).and_then(Frame::decode).ok()
}

impl Messages {
    /// Those at the start of `input`, if they take the usual form and at most `limit` bytes.
    fn read(input: &[u8], limit: usize) -> Option<Self> {
        let mut rest = input;
        let mut take = |wanted: u8, fits: fn(&[u8]) -> bool| {
            let (tag, body, after) = split_frame(rest)?;
            (tag == wanted && fits(body)).then(|| {
                rest = after;
                body
            })
        };
        let is_unnamed: fn(&[u8]) -> bool = |body| body.starts_with(&[0]);
        let parse = take(b'P', is_unnamed);
        let bind = take(b'B', is_unnamed)?;
        let describes = take(b'D', |body| body == b"P\0").is_some();
        take(b'E', |body| body == [0; 5])?;
        let syncs = take(b'S', <[u8]>::is_empty).is_some();
        let bytes = Some(input.len() - rest.len()).filter(|bytes| *bytes <= limit)?;
        let outline = Outline { parses: parse.is_some(), describes, syncs, bytes };
        let parse = match parse {
            Some(body) => Some(decode(b'P', body)?),
            None => None,
        };
        Some(Self { parse, bind: decode(b'B', bind)?, outline })
    }
}

impl Call {
    fn job(&self) -> Job<'_> {
        Job { promised: self.promised.as_deref(), ..self.prepared.job(&self.governed) }
    }
}

impl Session {
    /// Answers the queries that come next, from a `Bind` on. Says whether it took any.
    pub(super) async fn batch(&mut self) -> Result<bool, Failure> {
        if self.skipping
            || self.has_failed()
            || self.encoding().is_some()
            || self.portals.len() >= self.connection.limits().portals
        {
            return Ok(false);
        }
        self.connection.take_up(0);
        self.connection.refresh()?;
        self.current_transaction();
        let calls = self.gather().await;
        let Some(first) = calls.first() else { return Ok(false) };
        self.close_portals(|name, _| name.is_empty());
        if calls.len() > 1 {
            if !first.outline.syncs {
                self.connection.prolong_transaction();
            }
            let jobs = Vec::from_iter(calls.iter().map(|call| (call.job(), &call.arguments)));
            let (connection, mut sink) = self.sink(Delivery::Rows);
            Box::pin(connection.send_batch(&jobs, &mut sink)).await;
        }
        let answered = self.answer_calls(&calls).await;
        self.connection.leave_batch();
        answered.map(|()| true)
    }

    fn has_failed(&self) -> bool {
        self.transaction.as_ref().is_some_and(|transaction| transaction.failed)
    }

    /// The next query, and those after it that may go with it.
    async fn gather(&mut self) -> Vec<Call> {
        let mut calls: Vec<Call> = Vec::new();
        let mut offset = 0;
        while calls.len() < MAX_CALLS
            && let Some(input) = self.wire.unread().get(offset..)
            && let limit = self.connection.limits().message_size.min(MAX_BYTES - offset)
            && let Some(Messages { parse, bind, outline }) = Messages::read(input, limit)
            && calls.last().is_none_or(|last| self.connection.may_batch(&last.governed))
        {
            let name = bind.statement_name.as_deref().unwrap_or_default();
            let prepared = match (parse, calls.last()) {
                (Some(parse), _) if name.is_empty() => Box::pin(self.parse_ahead(parse)).await,
                (Some(_), _) => None,
                // After a `Sync`, the unnamed statement depends on what was skipped.
                (None, Some(last)) if name.is_empty() => Some(Arc::clone(&last.prepared))
                    .filter(|prepared| !prepared.named && !last.outline.syncs),
                (None, _) => self.statements.get(name).cloned(),
            };
            let Some(call) = prepared.and_then(|prepared| self.call(prepared, bind, outline))
            else {
                break;
            };
            if !calls.is_empty() && !self.connection.may_batch(&call.governed) {
                break;
            }
            offset += outline.bytes;
            calls.push(call);
        }
        calls
    }

    /// The governed query that an unnamed `Parse` will make.
    async fn parse_ahead(&mut self, parse: Parse) -> Option<Arc<Prepared>> {
        let prepared = Prepared::new(parse.query, parse.type_oids, false, Some(&self.connection));
        let prepared = prepared.ok().filter(|prepared| matches!(prepared.body, Body::Query(_)))?;
        let prepared = prepared.charged(self.connection.account()).ok()?;
        self.governed(&prepared).await.ok()?;
        Some(Arc::new(prepared))
    }

    fn call(&self, prepared: Arc<Prepared>, bind: Bind, outline: Outline) -> Option<Call> {
        let (governed, promised) = prepared.governed_in(self.connection.epoch())?;
        self.check_literals(&prepared).ok()?;
        let arguments = arguments_of(bind, &prepared).ok()?;
        Some(Call { outline, prepared, governed, promised, arguments })
    }

    /// Answers them in order, for as long as they are governed and sent as they should be. The
    /// messages of the rest stay unread.
    async fn answer_calls(&mut self, calls: &[Call]) -> Result<(), Failure> {
        let epoch = self.connection.epoch();
        let settings = Arc::clone(self.connection.settings.current());
        let mut finished = None;
        for (index, call) in calls.iter().enumerate() {
            if index > 0 && !self.skipping {
                self.flush_if_full().await?;
                self.transaction_deadline()?;
                self.connection.refresh()?;
                if self.has_failed()
                    || self.connection.epoch() != epoch
                    || !Arc::ptr_eq(self.connection.settings.current(), &settings)
                {
                    break;
                }
            }
            self.wire.skip(call.outline.bytes);
            self.connection.next_in_batch();
            finished = None;
            if !self.skipping {
                match self.answer(call).await {
                    Ok(rows) => finished = Some((call, rows)),
                    Err(failure) => self.skip_to_sync(failure, &call.prepared.sql).await?,
                }
            }
            if call.outline.syncs {
                self.transaction_deadline()?;
                self.sync().await?;
                finished = finished.filter(|_| self.transaction.is_some());
            }
        }
        // The last one's portal lasts as long as its transaction.
        if let Some((call, position)) = finished {
            let arguments = Arguments { values: Vec::new(), ..call.arguments.clone() };
            let portal = Portal::new(Arc::clone(&call.prepared), arguments);
            self.add_portal(String::new(), Portal { state: State::Finished, position, ..portal })?;
        }
        Ok(())
    }

    /// Sends the replies to a query's messages, all but its `Sync`, and counts its rows.
    async fn answer(&mut self, call: &Call) -> Result<u64, Failure> {
        let Call { outline, prepared, arguments, .. } = call;
        self.current_transaction();
        if !outline.syncs {
            self.connection.prolong_transaction();
        }
        if outline.parses {
            self.statements.insert(String::new(), Arc::clone(prepared));
            self.wire.send(&ParseComplete::new());
        }
        self.wire.send(&BindComplete::new());
        let delivery = if outline.describes { Delivery::Described } else { Delivery::Rows };
        let (step, formats) = (Step::Open(arguments), &arguments.result_formats);
        let (_, rows) = self.run(call.job(), step, Cursor::default(), delivery, formats).await?;
        self.wire.selected(rows);
        Ok(rows)
    }
}
