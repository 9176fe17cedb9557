//! Asks one engine about its tables in the background, so that no load has to wait for it.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use pactgate_contract::table::TableRequest;
use pactgate_engines::EngineError;
use pactgate_engines::connect::{Connected, OpenEmbedded};
use pactgate_engines::engine::EngineSchema;
use policy_compiler::{Dialect, TableLookup};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::key;
use super::moment::Moment;
use crate::config;

/// How soon to ask again an engine that could not be reached.
pub(super) const RETRY: Duration = Duration::from_secs(5);

/// The least time between two surveys that queries bring about.
const VIEWS_PAUSE: Duration = Duration::from_secs(2);

type Answer = oneshot::Receiver<Result<EngineSchema, EngineError>>;

pub(super) struct Surveyor {
    pub connected: Connected,
    pub configured: config::Database,
    /// What is known of its tables. `None` until the engine has answered.
    pub survey: Option<EngineSchema>,
    /// Why the last survey failed, and when to try again.
    pub failure: Option<(String, Instant)>,
    /// Every table that a contract names.
    wanted: HashSet<TableRequest>,
    /// Those that the next survey must ask about, if one is due.
    owed: Option<HashSet<TableRequest>>,
    running: Option<(Answer, JoinSet<()>)>,
    /// The engine's count of changed views when they were last asked about, and when they next may
    /// be.
    views_asked: (u64, Instant),
    /// The views that were last asked about only for that reason.
    rechecked: HashSet<TableRequest>,
}

impl Surveyor {
    /// Takes over the engine and the tables of the surveyor `before`, as far as they still hold.
    pub fn new(
        configured: &config::Database,
        before: Option<Self>,
        open_embedded: OpenEmbedded,
    ) -> Result<Self, EngineError> {
        let before = match before {
            Some(before) if before.configured == *configured => return Ok(before),
            other => other.filter(|before| before.configured.engine == configured.engine),
        };
        let connected = match &before {
            Some(before) => before.connected.clone(),
            None => pactgate_engines::connect::connect(&configured.engine, open_embedded)?,
        };
        // Until the next survey, the last one serves without what is no longer configured.
        let survey = before.and_then(|Self { configured: was, survey, .. }| {
            let mut survey = survey?;
            if let Dialect::Postgres(vocabulary) = &mut survey.dialect {
                vocabulary.allowed_functions.retain(|(schema, name)| {
                    [name, &format!("{schema}.{name}")]
                        .iter()
                        .any(|entry| configured.allow_functions.contains(entry))
                });
            }
            survey.key_table.take_if(|_| was.key_table != configured.key_table);
            Some(survey)
        });
        let wanted = HashSet::new();
        let owed = Some(HashSet::new());
        Ok(Self {
            connected,
            configured: configured.clone(),
            survey,
            failure: None,
            wanted,
            owed,
            running: None,
            views_asked: (0, Instant::now()),
            rechecked: HashSet::new(),
        })
    }

    /// Sets the tables that contracts name, and starts a survey if one is due. `fresh` are those of
    /// contracts that have changed. Gives whether it started one.
    pub fn ask(
        &mut self,
        wanted: Vec<TableRequest>,
        fresh: Vec<TableRequest>,
        moment: &Moment,
    ) -> bool {
        let known = std::mem::replace(&mut self.wanted, wanted.into_iter().collect());
        let is_retry = self.running.is_none()
            && self.failure.as_ref().is_some_and(|(_, retry)| *retry <= moment.now);
        let has_changed = !fresh.is_empty();
        let is_missing = |request: &TableRequest| {
            self.survey
                .as_ref()
                .and_then(|survey| survey.tables.get(request))
                .is_none_or(Result::is_err)
        };
        let is_plain_view = |request: &TableRequest| {
            let found = self.survey.as_ref().and_then(|survey| survey.tables.get(request));
            matches!(found, Some(Ok(table)) if table.plain_view.is_some())
        };
        if self.running.is_none() && self.owed.is_none() && self.has_changed_views() {
            self.views_asked =
                (self.connected.engine.changed_views(), Instant::now() + VIEWS_PAUSE);
            self.rechecked =
                self.wanted.iter().filter(|request| is_plain_view(request)).cloned().collect();
            self.owed = Some(self.rechecked.clone()).filter(|views| !views.is_empty());
        }
        let is_stale = |request: &&TableRequest| {
            moment.is_ordered
                || is_retry
                || !known.contains(request)
                || has_changed && is_missing(request)
        };
        let stale: Vec<_> = self.wanted.iter().filter(is_stale).cloned().chain(fresh).collect();
        for request in &stale {
            self.rechecked.remove(request);
        }
        if !stale.is_empty() || moment.is_ordered || is_retry {
            self.owed.get_or_insert_default().extend(stale);
        }
        let Some(asked) = self.owed.take_if(|_| self.running.is_none()) else { return false };
        let schemas = self.wanted.iter().map(|request| request.schema.clone()).collect();
        let connected = self.connected.clone();
        let configured = self.configured.clone();
        let (answer, answered) = oneshot::channel();
        let mut task = JoinSet::new();
        task.spawn(async move {
            let _ = answer.send(survey(&connected, &configured, asked, &schemas).await);
        });
        self.running = Some((answered, task));
        true
    }

    /// Whether a query has found a view changed, and it is time to read the views again.
    fn has_changed_views(&self) -> bool {
        let (count, next) = self.views_asked;
        self.connected.engine.changed_views() != count && next <= Instant::now()
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// Whether a load would find something new, or has another survey to start.
    pub fn has_news(&self) -> bool {
        let is_owed = self.owed.is_some() || self.has_changed_views();
        self.running.as_ref().map_or(is_owed, |(answer, _)| !answer.is_empty())
    }

    /// Takes the answer of the survey that is running, if it comes by `deadline`.
    pub async fn collect(&mut self, deadline: Option<Instant>, moment: &Moment) {
        let Some((answer, _)) = &mut self.running else { return };
        let answer = match deadline {
            Some(deadline) => tokio::time::timeout_at(deadline, answer).await,
            None => Ok(answer.await),
        };
        let Ok(answer) = answer else { return };
        self.running = None;
        let retry = moment.now + RETRY;
        match answer {
            Ok(Ok(mut survey)) => {
                // A migration may have dropped a view that it is about to make again. Nothing would
                // ask about it after that, so it stays as it was, and its queries check it.
                let rechecked = std::mem::take(&mut self.rechecked);
                survey
                    .tables
                    .retain(|request, found| found.is_ok() || !rechecked.contains(request));
                if let Some(mut known) = self.survey.take() {
                    let is_kept = |request: &TableRequest| {
                        self.wanted.contains(request) && !survey.tables.contains_key(request)
                    };
                    let kept = known.tables.extract_if(|request, _| is_kept(request)).collect();
                    survey.keep(kept, &known);
                }
                self.survey = Some(survey);
                self.failure = None;
            }
            Ok(Err(error)) => self.failure = Some((error.to_string(), retry)),
            Err(_) => self.failure = Some(("the engine could not be surveyed".to_owned(), retry)),
        }
    }
}

/// Finds tables in a survey. Until the engine has answered for a changed list of columns, the
/// table that was found for the old list stands in.
pub(super) fn lookup(survey: &EngineSchema) -> impl Fn(&TableRequest) -> TableLookup {
    let bare = |request: &TableRequest| {
        let mut bare = request.clone();
        bare.columns.clear();
        bare.dates.clear();
        bare
    };
    let by_name = OnceCell::<HashMap<TableRequest, &TableLookup>>::new();
    move |request| {
        let stand_in = || {
            let all =
                || survey.tables.iter().map(|(request, found)| (bare(request), found)).collect();
            by_name.get_or_init(all).get(&bare(request)).copied()
        };
        let found = survey.tables.get(request).or_else(stand_in).cloned();
        found.unwrap_or_else(|| Err("the engine has not answered about its table yet".to_owned()))
    }
}

async fn survey(
    Connected { engine, inspector }: &Connected,
    configured: &config::Database,
    asked: HashSet<TableRequest>,
    schemas: &HashSet<String>,
) -> Result<EngineSchema, EngineError> {
    let key_table = key::request(configured);
    let asked: Vec<TableRequest> = asked.into_iter().chain(key_table.clone()).collect();
    let mut survey = engine.survey(&asked, schemas, &configured.allow_functions).await?;
    if let Some(table) = key_table.and_then(|request| survey.tables.remove(&request)) {
        survey.key_table = Some(match table {
            Ok(table) => {
                key::read(inspector.as_ref(), &table).await.map_err(|error| error.to_string())
            }
            Err(reason) => Err(reason),
        });
    }
    Ok(survey)
}
