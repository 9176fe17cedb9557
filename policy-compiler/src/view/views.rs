//! What one principal may see of a database.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use chrono::{DateTime, Utc};
use pactgate_contract::principal::{Principal, Session};
use pactgate_contract::rules::DatasetName;
use pactgate_sql::error::{Result, SqlError, SqlState};

use super::clock::TimedRules;
use super::{Moment, View};
use crate::policy::{Dataset, Policy};

/// `None` where the principal has no grant.
type Compiled = Result<Option<Arc<View>>>;

/// Whom a view is for.
#[derive(Clone, Copy)]
pub(crate) struct Viewer<'a> {
    pub principal: &'a Principal,
    pub session: &'a Session,
}

/// One principal's views, each compiled on first use and kept.
#[derive(Debug)]
pub(crate) struct Views {
    pub policy: Arc<Policy>,
    principal: Principal,
    session: Session,
    timed: TimedRules,
    /// That of the session's time.
    moment: Moment,
    /// A slot for each view. A view compiles outside the lock, so one view may ask for another.
    compiled: Mutex<HashMap<DatasetName, Arc<OnceLock<Compiled>>>>,
}

impl Views {
    pub fn new(policy: Arc<Policy>, principal: Principal, session: Session) -> Self {
        let timed = TimedRules::bind(&policy, &principal, &session);
        let moment = timed.moment(&policy, session.time);
        Self { policy, principal, session, timed, moment, compiled: Mutex::default() }
    }

    /// Whether the rules that apply at `time` are those that these views are made of.
    pub fn hold_at(&self, time: DateTime<Utc>) -> bool {
        self.timed.moment(&self.policy, time) == self.moment
    }

    pub(super) fn viewer(&self) -> Viewer<'_> {
        Viewer { principal: &self.principal, session: &self.session }
    }

    fn of(&self, dataset: &Arc<Dataset>) -> Compiled {
        let slot = {
            let mut compiled = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
            Arc::clone(compiled.entry(dataset.key()).or_default())
        };
        let compile = || Ok(View::compile(&self.policy, dataset, self.viewer())?.map(Arc::new));
        slot.get_or_init(compile).clone()
    }

    /// The view that a table's name means. Without a grant, the error is that of an unknown name.
    pub fn named(
        &self,
        schema: Option<&str>,
        name: &str,
        search_path: &[String],
    ) -> Result<Arc<View>> {
        let path = search_path.iter().map(String::as_str).filter(|_| schema.is_none());
        for dataset in
            schema.into_iter().chain(path).filter_map(|schema| self.policy.dataset(schema, name))
        {
            if let Some(view) = self.of(dataset)? {
                return Ok(view);
            }
        }
        let shown = schema.map_or_else(|| name.to_owned(), |schema| format!("{schema}.{name}"));
        Err(SqlError::new(
            SqlState::UNDEFINED_TABLE,
            format!("relation \"{shown}\" does not exist"),
        ))
    }

    /// The views of those datasets that pass `wanted`.
    pub fn matching(&self, wanted: impl Fn(&Dataset) -> bool) -> impl Iterator<Item = Arc<View>> {
        let datasets = self.policy.datasets().filter(move |dataset| wanted(dataset));
        datasets.filter_map(|dataset| self.of(dataset).ok().flatten())
    }
}
