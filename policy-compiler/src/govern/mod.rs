//! The one door between a client's query and an engine.
//!
//! [`Access::rewrite`] admits a query, resolves its names and puts a governed view in the place of
//! every table. The [`Rewrite`] stands for all queries of that shape, and [`Rewrite::apply`] turns
//! it into a [`Governed`] query, which nothing else can make and which is all that an engine
//! accepts.
//!
//! `access` holds one principal's caches. `measures` resolves `MEASURE`, `planned` binds a query
//! as a plan, `mixed` brings the catalog to a query for PostgreSQL, and `first_error` picks the
//! error that Postgres would give. `record`, `explain` and `outline` describe what is governed: to
//! the audit, to an operator and to the principal. `inputs` says what an answer depends on.

mod access;
mod explain;
mod first_error;
mod inputs;
mod measures;
mod mixed;
mod outline;
mod planned;
mod record;

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use pactgate_contract::table::Table;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::syntax::ast::Query;
use pactgate_sql::syntax::{
    Formulas, Kind, Parsed, Script, Statement, TokenReader, has_relative_time, names_relative_time,
    parse_statement,
};
use serde_json::value::RawValue;

use crate::dialect::engine_sql::EngineSql;
use crate::dialect::postgres::query::{self as postgres, RewriteContext};
use crate::dialect::postgres::template::{Origin, Parameterised, Template};
use crate::dialect::postgres::view::PrintedViews;
use crate::policy::Dialect;
use crate::view::{Context, Reads};
pub use access::{Access, Entitlement};
pub use explain::{AppliedRules, Explanation};
pub use inputs::Inputs;
use mixed::Mixed;
pub use outline::{Field, Outline};
pub use planned::{Execution, Planned};
pub use record::{CompanyRule, DatasetRead};

/// A governed query whose literals are still open.
pub struct Rewrite {
    form: Form,
    /// The literals that a decision rested on, by token, with their values.
    settled: Vec<(usize, String)>,
    reads: Reads,
    record: Record,
    inputs: Option<Arc<Inputs>>,
    is_quick: AtomicBool,
    /// See [`Governed::sealed`].
    sealed: Option<Arc<Rewrite>>,
}

/// Shows only what the audit records, because the form and the views hold the policy.
impl fmt::Debug for Rewrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rewrite").field("recorded_sql", &self.record.sql).finish_non_exhaustive()
    }
}

/// The part of a query's audit record that does not depend on who runs it.
struct Record {
    sql: String,
    datasets: Box<RawValue>,
    serialised: OnceLock<Vec<u8>>,
}

enum Form {
    /// With what it takes to fill in the catalog's answers, if it needs any.
    Sql(Template, Option<Box<Mixed>>),
    Plan(Planned),
}

/// A query that an engine may run. Its `Debug` shows nothing of the policy.
#[derive(Debug)]
pub struct Governed {
    rewrite: Arc<Rewrite>,
    sql: Option<EngineSql>,
    parameterised: Option<Parameterised>,
    has_relative_time: bool,
    /// The same by the closer test, which decides whether its answer may be kept.
    names_relative_time: bool,
    asks_the_time: OnceLock<bool>,
    sealed: Option<Box<Governed>>,
}

impl Access {
    /// Governs a query, or says why it is refused.
    ///
    /// This recurses as deep as the query is nested, which is up to 500 levels: give the thread
    /// 8 MiB of stack in an optimised build, and 64 MiB otherwise.
    pub fn rewrite(
        self: &Arc<Self>,
        statement: Statement<'_>,
        context: Context<'_>,
    ) -> Result<Arc<Rewrite>> {
        self.rewrite_for(statement, context, None)
    }

    /// With an `execution`, the SQL for PostgreSQL holds what the catalog says in it.
    fn rewrite_for(
        self: &Arc<Self>,
        statement: Statement<'_>,
        context: Context<'_>,
        execution: Option<&Execution<'_>>,
    ) -> Result<Arc<Rewrite>> {
        let major = self.policy().settings.major;
        let reader = TokenReader::new(statement).in_version(major);
        let query = parse_query(&reader)?;
        let formulas = measures::formulas(&self.namespace.views, statement, &query, context)?;
        let (reader, query) = if formulas.is_empty() {
            (reader, query)
        } else {
            let reader = TokenReader::with_formulas(statement, &formulas)?.in_version(major);
            let query = parse_query(&reader)?;
            (reader, query)
        };
        let (form, reads) =
            self.form(&self.printed, &reader, &formulas, &query, context, execution)?;
        let is_unsealed = reads.views.iter().filter(|view| view.sealed).any(|view| {
            matches!(form, Form::Sql(..))
                && self
                    .printed
                    .of(view, &self.policy().pads, context.style)
                    .is_ok_and(|sql| sql.is_unchanged.is_some())
        });
        let mut sealed = None;
        if is_unsealed {
            let (form, reads) =
                self.form(&self.printed_sealed, &reader, &formulas, &query, context, execution)?;
            sealed = Some(Rewrite::new(&reader, form, reads, None, None)?);
        }
        let inputs = match &form {
            // A simple query that names a parameter must fail as a simple query does.
            _ if statement.parameter_count() > context.parameter_types.len() => None,
            Form::Sql(_, Some(_)) => None,
            Form::Plan(planned) if planned.uses_catalog() => None,
            Form::Sql(_, None) | Form::Plan(_) => {
                Inputs::of(&self.policy().settings, &reader, &query, &reads)
                    .map(|inputs| Inputs { newcomers: Arc::clone(&self.newcomers), ..inputs })
            }
        };
        Rewrite::new(&reader, form, reads, inputs, sealed)
    }

    fn form(
        self: &Arc<Self>,
        printed: &PrintedViews,
        reader: &TokenReader<'_>,
        formulas: &Formulas,
        query: &Query,
        context: Context<'_>,
        execution: Option<&Execution<'_>>,
    ) -> Result<(Form, Reads)> {
        let named = self.namespace.named_in(query, context.search_path);
        let of_catalog = named.catalog;
        let outcome = match &self.policy().settings.dialect {
            Some(Dialect::Postgres(vocabulary)) if !of_catalog || named.datasets => {
                let rewriting = RewriteContext {
                    namespace: &self.namespace,
                    printed,
                    vocabulary,
                    reader,
                    session: context,
                    asking: None,
                };
                if of_catalog || postgres::sends_a_type(query) {
                    mixed::rewrite(self, rewriting, query, execution)
                } else {
                    postgres::rewrite(rewriting, query)
                        .map(|(template, reads)| (Form::Sql(template, None), reads))
                }
            }
            Some(Dialect::Postgres(_) | Dialect::Embedded | Dialect::Lake(_)) | None => {
                Planned::new(self, reader, formulas, query, context, of_catalog)
                    .map(|(planned, reads)| (Form::Plan(planned), reads))
            }
        };
        outcome.map_err(|error| first_error::of(reader.statement, error))
    }
}

fn parse_query(reader: &TokenReader<'_>) -> Result<Box<Query>> {
    match parse_statement(reader)? {
        Parsed::Query(query) => Ok(query),
        Parsed::Command(_) => {
            Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, "the statement is not a query"))
        }
    }
}

impl Rewrite {
    fn new(
        reader: &TokenReader<'_>,
        form: Form,
        reads: Reads,
        inputs: Option<Inputs>,
        sealed: Option<Arc<Self>>,
    ) -> Result<Arc<Self>> {
        let settled =
            reader.literals_read().into_iter().map(|at| (at, reader.literal(at).to_owned()));
        let record = Record {
            sql: reader.statement.recorded(),
            datasets: record::datasets(&reads, &[])?,
            serialised: OnceLock::new(),
        };
        let inputs = inputs.map(Arc::new);
        let is_quick = AtomicBool::new(false);
        Ok(Arc::new(Self {
            form,
            settled: settled.collect(),
            reads,
            record,
            inputs,
            is_quick,
            sealed,
        }))
    }

    /// The query that `statement` becomes when `user` runs it. The statement must have the
    /// [shape](Statement::write_shape) of the one that was rewritten. Gives `None` if it differs in
    /// a literal that the rewrite rested on.
    pub fn apply(self: &Arc<Self>, statement: Statement<'_>, user: &str) -> Option<Governed> {
        let agrees = |(at, value): &(usize, String)| {
            statement.tokens.get(*at).is_some_and(|token| token.text == *value)
        };
        if !self.settled.iter().all(agrees) {
            return None;
        }
        let (sql, parameterised) = match &self.form {
            // The catalog's answers differ from one execution to the next, so it is not prepared.
            Form::Sql(template, Some(_)) => (Some(template.fill(statement, user)?), None),
            Form::Sql(template, None) => {
                (Some(template.fill(statement, user)?), template.parameterised(statement, user))
            }
            Form::Plan(_) => (None, None),
        };
        let any_string = |test: fn(&[u8]) -> bool| {
            let mut strings = statement.tokens.iter().filter(|token| token.kind == Kind::String);
            strings.any(|token| test(token.text.as_bytes()))
        };
        let has_relative_time = any_string(has_relative_time);
        let names_relative_time = has_relative_time && any_string(names_relative_time);
        let sealed = match &self.sealed {
            Some(sealed) => Some(Box::new(sealed.apply(statement, user)?)),
            None => None,
        };
        Some(Governed {
            sealed,
            rewrite: Arc::clone(self),
            sql,
            parameterised,
            has_relative_time,
            names_relative_time,
            asks_the_time: OnceLock::new(),
        })
    }

    /// Appends the values that `statement` has for the literals that this rewrite rested on.
    pub fn write_settled(&self, statement: Statement<'_>, key: &mut Vec<u8>) {
        for token in self.settled.iter().filter_map(|(at, _)| statement.tokens.get(*at)) {
            key.push(0);
            key.extend_from_slice(token.text.as_bytes());
        }
    }

    /// About how many bytes it holds.
    pub fn weight(&self) -> usize {
        let settled: usize = self.settled.iter().map(|(_, value)| 32 + value.len()).sum();
        settled
            + self.sealed.as_ref().map_or(0, |sealed| sealed.weight())
            + 2 * (self.record.sql.len() + self.record.datasets.get().len())
            + match &self.form {
                Form::Sql(template, mixed) => {
                    template.weight() + mixed.as_ref().map_or(0, |mixed| mixed.sql.len())
                }
                Form::Plan(planned) => planned.weight(),
            }
    }
}

impl Governed {
    /// The SQL for PostgreSQL. It holds the policy, so it is for the engine alone.
    pub fn sql(&self) -> Option<&str> {
        self.sql.as_deref()
    }

    /// The same with parameters for its keys, if it looks up any.
    pub fn parameterised(&self) -> Option<&Parameterised> {
        self.parameterised.as_ref()
    }

    /// If its SQL relies on how the engine's views were defined, the same query with those fenced.
    /// That is slower, and holds whatever they have become.
    pub fn sealed(&self) -> Option<&Self> {
        self.sealed.as_deref()
    }

    /// The query for an engine built on DataFusion.
    pub fn planned(&self) -> Option<&Planned> {
        match &self.rewrite.form {
            Form::Plan(planned) => Some(planned),
            Form::Sql(..) => None,
        }
    }

    /// Whether it uses the catalog or a setting, and so needs an [`Execution::host`]. If it has
    /// [SQL](Governed::sql) too, that only describes it: run what [`Governed::with_session`] gives.
    pub fn needs_host(&self) -> bool {
        self.catalog_access().is_some()
    }

    /// The access whose catalog it reads.
    fn catalog_access(&self) -> Option<&Arc<Access>> {
        match &self.rewrite.form {
            Form::Sql(_, mixed) => mixed.as_ref().map(|mixed| &mixed.access),
            Form::Plan(planned) => planned.uses_catalog().then_some(&planned.access),
        }
    }

    /// The query for PostgreSQL with what the catalog and the session say in one execution. It
    /// recurses as [`Access::rewrite`] does.
    pub fn with_session(&self, execution: &Execution<'_>) -> Result<Self> {
        let Form::Sql(_, Some(mixed)) = &self.rewrite.form else {
            return Err(SqlError::internal("the query has nothing to fill in"));
        };
        let script = Script::new(&mixed.sql)?;
        let mut context = Context::new(&mixed.search_path, &mixed.parameter_types);
        context.style = execution.style;
        // The text was cut from a longer one, so positions in it would mislead.
        let rewrite = mixed
            .access
            .rewrite_for(script.whole(), context, Some(execution))
            .map_err(|error| SqlError { offset: None, ..error })?;
        let governed = rewrite.apply(script.whole(), execution.user);
        governed.ok_or_else(|| SqlError::internal("a query differs from itself"))
    }

    /// The OID of a result column's type, where PostgreSQL gives the column as text in its place.
    pub fn described_type(&self, index: usize) -> Option<u32> {
        let Form::Sql(template, _) = &self.rewrite.form else { return None };
        template.described.iter().find(|(column, _)| *column == index).map(|(_, oid)| *oid)
    }

    /// Whether it is a plan that reads none of the engine's tables, and is best run in this
    /// process.
    pub fn needs_no_engine(&self) -> bool {
        self.planned().is_some_and(|planned| planned.needs_no_engine)
    }

    /// For a column of the result that is a dataset's, the table's OID and the column's number in
    /// the catalog.
    pub fn catalog_column(&self, index: usize) -> Option<(u32, i16)> {
        *self.rewrite.reads.catalog_columns.get(index)?
    }

    /// Whether it reads a dataset, or what the catalog says of them or of other sessions.
    pub fn reads_under_policy(&self) -> bool {
        !self.rewrite.reads.views.is_empty() || self.rewrite.reads.catalog
    }

    /// Whether a literal in it could be `'now'`, `'today'` or the like, which PostgreSQL settles
    /// when it parses a statement.
    pub fn has_relative_time(&self) -> bool {
        self.has_relative_time
    }

    /// Whether its [SQL](Governed::sql) may ask for the time at which its transaction began.
    pub fn asks_the_time(&self) -> bool {
        const CLOCK: [&str; 7] = [
            "now",
            "current_date",
            "current_time",
            "localtime",
            "transaction_timestamp",
            "age\"(",
            "age(",
        ];
        *self.asks_the_time.get_or_init(|| {
            let sql = self.sql().unwrap_or_default().to_ascii_lowercase();
            CLOCK.iter().any(|word| sql.contains(word))
        })
    }

    /// What its answer depends on besides its parameters, its style and its time zone. `None` if
    /// that is more than the rows of tables: a clock, a salt, chance, the catalog or a setting. A
    /// parameter that says `now` or `today` reads the clock too.
    pub fn inputs(&self) -> Option<&Arc<Inputs>> {
        self.rewrite.inputs.as_ref().filter(|_| !self.names_relative_time)
    }

    /// Feeds `state` with all that sets it apart from the other queries of its [`Access`], when
    /// `user` runs it. That holds the policy.
    pub fn hash_meaning(&self, user: &str, state: &mut impl Hasher) {
        let Rewrite { form, reads, record, inputs, .. } = &*self.rewrite;
        inputs.as_ref().is_none_or(|inputs| inputs.names_user).then_some(user).hash(state);
        (self.sql(), &record.sql, &reads.catalog_columns).hash(state);
        match form {
            Form::Sql(template, _) => template.described.hash(state),
            Form::Plan(planned) => (&planned.sql, &planned.search_path).hash(state),
        }
    }

    /// What [`Governed::set_quick`] last said of a query of the same [`Rewrite`], or else false.
    pub fn is_quick(&self) -> bool {
        self.rewrite.is_quick.load(Ordering::Relaxed)
    }

    /// Notes whether it ran quickly, which is a guess at how the next of its shape will.
    pub fn set_quick(&self, is_quick: bool) {
        self.rewrite.is_quick.store(is_quick, Ordering::Relaxed);
    }

    /// Its text without its literals, for the audit.
    pub fn recorded_sql(&self) -> &str {
        &self.rewrite.record.sql
    }

    /// A [`DatasetRead`] for each dataset that it reads, as JSON. `current` has the snapshots of
    /// those [`Governed::unpinned_tables`] that have one.
    pub fn recorded_datasets(&self, current: &[(Arc<Table>, i64)]) -> Result<Cow<'_, RawValue>> {
        match current {
            [] => Ok(Cow::Borrowed(&self.rewrite.record.datasets)),
            _ => record::datasets(&self.rewrite.reads, current).map(Cow::Owned),
        }
    }

    /// Where the audit keeps the bytes that it records for every query of the same [`Rewrite`].
    pub fn serialised_record(&self) -> &OnceLock<Vec<u8>> {
        &self.rewrite.record.serialised
    }

    /// The tables of the datasets that it reads as they are now.
    pub fn unpinned_tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        let tables = self.rewrite.reads.views.iter().map(|view| &view.dataset.table);
        tables.filter(|table| table.snapshot.is_none())
    }

    /// What the client should be told before the rows: that something it reads is deprecated.
    pub fn notices(&self) -> &[String] {
        &self.rewrite.reads.notices
    }

    /// Whether an error while it runs could come from a policy, and so quote a raw value.
    pub fn policy_can_fail(&self) -> bool {
        self.rewrite.reads.views.iter().any(|view| view.can_fail)
    }

    /// Where a character of [`Governed::sql`], counted from 1, came from.
    pub fn origin(&self, statement: Statement<'_>, user: &str, position: usize) -> Origin {
        let character = self.sql().and_then(|sql| sql.char_indices().nth(position.wrapping_sub(1)));
        match (&self.rewrite.form, character) {
            (Form::Sql(template, _), Some((byte, _))) => template.origin(statement, user, byte),
            _ => Origin::Policy,
        }
    }

    /// Whether it shows exactly what `other` shows, though the policy may have been reloaded.
    pub fn is_governed_like(&self, other: &Self) -> bool {
        if let Some(access) = self.catalog_access() {
            return other.catalog_access().is_some_and(|other| Arc::ptr_eq(access, other));
        }
        let (views, others) = (&self.rewrite.reads.views, &other.rewrite.reads.views);
        self.sql == other.sql
            && views.len() == others.len()
            && views.iter().zip(others).all(|(view, other)| view.is_like(other))
    }
}
