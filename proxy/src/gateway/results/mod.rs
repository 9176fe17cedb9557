//! The result cache. It gives an answer again only after the engine has said, for this very
//! statement, that the tables stand at the version at which the answer was read.
//!
//! The compiler says whether a query depends on anything but its tables, and `worth` whether its
//! shape is costly enough. `Reuse::open` then asks for the version, and looks in the `store`. On
//! a miss it waits for the same query if that is under way, or else runs it through the `recorder`.
//! The answer is kept once the engine confirms that the version held throughout.

mod recorder;
mod store;
mod worth;

use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use pactgate_engines::engine::{
    Arguments, Claim, Cursor, Engine, Failure, Output, Probe, Progress, Query,
};
use pactgate_engines::net::wire::frame_bodies;
use pactgate_sql::error::SqlState;
use pactgate_sql::syntax::{Isolation, names_relative_time};
use policy_compiler::{Governed, Inputs};
use tokio::sync::watch;

use super::Connection;
use super::router::Router;
use super::trail::Recorded;
use crate::metrics::METRICS;
use recorder::{Recorder, play};
pub(super) use store::Store;
use store::{Answer, Flight, Key};
use worth::Worth;

/// How long the same query of another client is waited for, unless it is known to take longer.
const PATIENCE: Duration = Duration::from_secs(10);

/// How soon one who waits first asks whether the tables have changed, which ends the wait.
const FIRST_PAUSE: Duration = Duration::from_millis(100);

/// How long the engine gets to confirm an answer.
const CONFIRM_WITHIN: Duration = Duration::from_secs(30);

/// One query's use of the cache.
pub(super) struct Reuse {
    store: Arc<Store>,
    engine: Arc<dyn Engine>,
    inputs: Arc<Inputs>,
    /// The part of the key that says under which policy it runs.
    class: Key,
    limit: usize,
}

enum Found {
    Kept(Arc<Answer>),
    /// Nobody else is running it at this version, which took so long to learn.
    Lead(Flight, String, Duration),
    Nothing,
}

/// Notes how long a query took without the cache, so that a shape which turns costly is noticed.
pub(super) fn note_run(governed: &Governed, since: Instant) {
    if let Some(inputs) = governed.inputs() {
        Worth::of(inputs).ran(since.elapsed());
    }
}

impl Connection {
    /// Whether this shape is costly or is yet to be tried, and so is looked for in the cache.
    pub(super) fn may_be_cached(&self, governed: &Governed) -> bool {
        self.limits().result_cache > 0
            && governed.inputs().is_some_and(|inputs| Worth::of(inputs).is_due())
    }

    /// `None` for a query that goes straight to the engine.
    pub(super) fn reuse(&mut self, governed: &Governed, arguments: &Arguments) -> Option<Reuse> {
        let limit = self.limits().result_cache;
        // The reply to a query in a batch is on its way already.
        let inputs = governed.inputs().filter(|_| limit > 0 && !self.trail.is_batched())?;
        let transaction = self.modes();
        let has_own_snapshot =
            transaction.lasting && transaction.isolation != Isolation::ReadCommitted;
        // A client that holds one of the pool's connections could wait for ever for another.
        if has_own_snapshot
            || self.is_holding()
            || !Worth::of(inputs).admits()
            || arguments.values.iter().flatten().any(|value| names_relative_time(value))
        {
            return None;
        }
        let class = Key::of(|writer| {
            (self.generation_number, &self.registration.database).hash(writer);
            (self.user_access.entitlement(), &self.purpose).hash(writer);
        });
        Some(Reuse {
            store: Arc::clone(&self.gateway.results),
            engine: Arc::clone(&self.user_access.database.engine),
            inputs: Arc::clone(inputs),
            class,
            limit,
        })
    }
}

impl Reuse {
    fn key(&self, query: Query<'_>, arguments: &Arguments) -> Key {
        Key::of(|writer| {
            self.class.hash(writer);
            query.governed.hash_meaning(query.user, writer);
            (query.time_zone, query.style, query.parameter_types).hash(writer);
            query.promised.map(|shape| (&shape.parameters, &shape.columns)).hash(writer);
            (&arguments.values, &arguments.value_formats, &arguments.result_formats).hash(writer);
        })
    }

    /// As [`Router::open`].
    pub async fn open(
        self,
        router: &mut Router,
        recorded: Recorded,
        query: Query<'_>,
        arguments: &Arguments,
        cursor: Cursor,
        out: &mut Output<'_>,
    ) -> Result<Progress, Failure> {
        let key = self.key(query, arguments);
        let worth = Worth::of(&self.inputs);
        let found = self.find(key, query, out).await?;
        // PostgreSQL suspends a portal that reaches its limit, even at its last row.
        if let Found::Kept(answer) = &found
            && (cursor.limit == 0 || answer.count < u64::from(cursor.limit))
        {
            METRICS.result_cache.count(true);
            worth.gained();
            out.encoded_columns(&answer.columns, |_| Some(()));
            return play(&answer.rows, out).await.map(|()| Progress::Finished);
        }
        METRICS.result_cache.count(false);
        let Found::Lead(flight, version, asking) = found else {
            return router.open(recorded, query, arguments, cursor, out).await;
        };

        let probe = self.engine.probe();
        let started = Instant::now();
        let (sink, interrupt, deadline) = out.parts();
        let mut recorder = Recorder {
            sink,
            store: &self.store,
            limit: self.limit,
            answer: self.store.begin(query.user, version),
            flight: Some(flight),
            passed: 0,
        };
        let mut recording = Output::new(&mut recorder, interrupt, deadline);
        let probed = Query { probe: probe.as_ref(), ..query };
        let progress = router.open(recorded, probed, arguments, cursor, &mut recording).await;
        let count = recording.rows;
        recorder.make_room(0);
        let Recorder { mut answer, flight, passed, .. } = recorder;
        answer.count = count;
        answer.took = started.elapsed();
        answer.shrink();
        let answer = Arc::new(answer);

        match (flight, &progress) {
            (None, _) | (_, Ok(Progress::Suspended)) => worth.lost(answer.took),
            (_, Err(_)) => {}
            (Some(flight), Ok(_)) if worth.is_gain(answer.took, asking) => {
                worth.gained();
                let answers = probe.as_ref().and_then(Probe::answers);
                self.keep(key, Arc::clone(&answer), flight, answers, query.user);
            }
            (Some(_), Ok(_)) => worth.lost(asking),
        }

        let rest = answer.rows.get(passed..).unwrap_or_default();
        out.rows += count - frame_bodies(rest).count() as u64;
        let is_stopped = match &progress {
            Ok(_) => false,
            Err(Failure::Statement(error)) => error.state == SqlState::QUERY_CANCELED,
            Err(Failure::Session(_) | Failure::Client) => true,
        };
        if !is_stopped {
            play(rest, out).await.inspect_err(|_| router.close(cursor.id))?;
        }
        progress
    }

    async fn version(
        &self,
        query: Query<'_>,
        out: &mut Output<'_>,
    ) -> Result<Option<String>, Failure> {
        Ok(out.wait(self.engine.version(&self.inputs, query.current, query.claim())).await??)
    }

    /// Looks for an answer of this moment's version, and waits for one that is on its way.
    async fn find(
        &self,
        key: Key,
        query: Query<'_>,
        out: &mut Output<'_>,
    ) -> Result<Found, Failure> {
        let started = Instant::now();
        let version = self.version(query, out).await?;
        let asking = started.elapsed();
        let Some(version) = version else {
            Worth::of(&self.inputs).lost(asking);
            return Ok(Found::Nothing);
        };
        let kept = || self.store.get(key).filter(|answer| answer.version == version);
        let patience = match self.store.get(key) {
            Some(answer) if answer.version == version => return Ok(Found::Kept(answer)),
            Some(earlier) => PATIENCE.max(earlier.took * 2),
            None => PATIENCE,
        };
        let mut flight = self.store.lead(key, &version);
        if let Err(leader) = &mut flight {
            self.follow(leader, (&version, asking), patience, query, out).await?;
            flight = self.store.lead(key, &version);
        }
        // A flight may have ended since the first look.
        Ok(match (kept(), flight) {
            (Some(answer), _) => Found::Kept(answer),
            (None, Ok(flight)) => Found::Lead(flight, version, asking),
            (None, Err(_)) => Found::Nothing,
        })
    }

    /// Waits until a flight ends, or can no longer give an answer of its version.
    async fn follow(
        &self,
        leader: &mut watch::Receiver<()>,
        (version, asking): (&str, Duration),
        mut patience: Duration,
        query: Query<'_>,
        out: &mut Output<'_>,
    ) -> Result<(), Failure> {
        let mut pause = FIRST_PAUSE.max(asking * 4);
        while out.wait(tokio::time::timeout(pause.min(patience), leader.changed())).await?.is_err()
            && pause < patience
            && self.version(query, out).await?.as_deref() == Some(version)
        {
            patience -= pause;
            pause *= 2;
        }
        Ok(())
    }

    /// Keeps an answer if the engine confirms it. The client that brought it does not wait.
    fn keep(
        &self,
        key: Key,
        answer: Arc<Answer>,
        flight: Flight,
        probed: Option<[Bytes; 2]>,
        user: &str,
    ) {
        let store = Arc::clone(&self.store);
        let engine = Arc::clone(&self.engine);
        let inputs = Arc::clone(&self.inputs);
        let user = user.to_owned();
        tokio::spawn(async move {
            let claim = Claim { user: &user, lasting: false, pool_timeout: CONFIRM_WITHIN * 2 };
            let confirmed = engine.confirm(&inputs, &answer.version, probed, claim);
            let verdict = tokio::time::timeout(CONFIRM_WITHIN, confirmed).await;
            match verdict {
                Ok(Some(true)) => store.put(key, answer),
                Ok(Some(false)) => Worth::of(&inputs).refused(answer.took),
                Ok(None) | Err(_) => {}
            }
            drop(flight);
        });
    }
}
