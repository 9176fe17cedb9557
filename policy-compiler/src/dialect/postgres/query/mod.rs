//! Rewrites a query as SQL for PostgreSQL.
//!
//! One walk resolves each name and prints each node, so nothing is printed that was not resolved,
//! and nothing of the client's text is copied. What depends on the whole query (which columns a
//! view needs, and how it keeps hidden rows from a condition) is left as a [`Piece`] and settled
//! last. A catalog relation is `listed` as its rows, and its functions are `asked` of the proxy.
//!
//! ```text
//! SELECT id FROM orders WHERE id = 7 AND 10 / quantity > 1
//!
//! SELECT id FROM (SELECT id, quantity, region = 'EU' AS visible
//!                 FROM orders WHERE region = 'EU') orders
//! WHERE id = 7 AND CASE WHEN visible THEN 10 / quantity END > 1
//! ```

mod asked;
mod barrier;
mod call;
mod clauses;
mod comparison;
mod expr;
mod finish;
mod form;
mod from;
mod keys;
mod listed;
mod names;
mod safety;
mod sample;
mod scalar;
mod select;
mod strict;
mod subquery;
mod type_names;
mod unsealed;

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use pactgate_sql::allowed;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::syntax::ast::Query;
use pactgate_sql::syntax::scope::Scope;
use pactgate_sql::syntax::{Kind, TokenReader, quote_identifier};

use super::template::{Hole, Template, write_token};
use super::view::PrintedViews;
use crate::catalog::{Namespace, Relation};
use crate::policy::Vocabulary;
use crate::view::{Context, Reads, View};
pub(crate) use asked::Asking;
use safety::Family;
pub(crate) use type_names::sends_a_type;

#[derive(Clone, Copy)]
pub(crate) struct RewriteContext<'a> {
    pub namespace: &'a Namespace,
    pub printed: &'a PrintedViews,
    pub vocabulary: &'a Vocabulary,
    pub reader: &'a TokenReader<'a>,
    pub session: Context<'a>,
    /// Set if the query reads the catalog or a setting too.
    pub asking: Option<Asking<'a>>,
}

pub(crate) fn rewrite(context: RewriteContext<'_>, query: &Query) -> Result<(Template, Reads)> {
    if let Some(oid) = context.session.parameter_types.iter().find(|oid| {
        !allowed::is_parameter_type(**oid) && !context.namespace.model().has_user_type(**oid)
    }) {
        return Err(SqlError::unsupported(format_args!(
            "a parameter declared with the type of OID {oid}"
        ))
        .with_hint("Leave its type open, or send it as text and cast it."));
    }
    let mut writer = Writer::new(context, BTreeSet::new());
    writer.statement(query)?;
    // An open parameter takes its type from its first use, which may not be the comparison that was
    // trusted to type it. If any use casts doubt on that, start again without trusting it.
    let doubted = writer.doubted_parameters();
    if !doubted.is_empty() {
        writer = Writer::new(context, doubted);
        writer.statement(query)?;
    }
    writer.finish()
}

fn unknown_source() -> SqlError {
    SqlError::internal("a source is unknown")
}

const MAX_COLUMN_MENTIONS: usize = 500_000;

/// Ends a subquery that nothing is pushed into. A bare `0` would be cast, and PostgreSQL would
/// then take it for a real offset, under which no scan is parallel.
const FENCE: &str = " OFFSET '0'";

/// The index of a [`Source`].
type SourceId = usize;

#[derive(Clone, Debug)]
enum Piece {
    Text(Cow<'static, str>),
    Hole(Hole),
    /// What follows came from this token.
    Mark(usize),
    /// Where the statement's `WITH` list starts, and whether it has one of its own.
    Salt {
        has_with: bool,
    },
    /// The parenthesized query of a governed view.
    View(SourceId),
    /// The parenthesized query of a catalog relation's rows.
    Listed(SourceId),
    /// What goes before and after a source if it is fenced.
    FenceStart(SourceId),
    FenceEnd(SourceId),
    /// The end of a subquery's select list, where its visibility column goes if it needs one.
    Visibility {
        source: SourceId,
        first: bool,
    },
    /// `plain`, unless one of the sources has a visibility column to keep out.
    Star {
        sources: Vec<SourceId>,
        plain: String,
        expanded: String,
    },
    GuardStart(usize),
    GuardEnd(usize),
    /// One of the [`comparison::JoinKey`]s.
    JoinKey(usize),
}

/// A table, subquery or function in `FROM`.
#[derive(Debug, Default)]
struct Source {
    kind: SourceKind,
    /// How many expressions' subqueries it is in, and its number in the innermost. So a subquery
    /// that is written twice is printed alike, and PostgreSQL finds it among the keys of
    /// `GROUP BY`.
    label: (usize, usize),
    /// A condition that can fail reads it.
    at_risk: bool,
    /// Something would show a visibility column: a whole-row value, or a `*` that cannot be spelled
    /// out.
    exact_columns: bool,
    /// Nothing may be pushed into it.
    fenced: bool,
    /// It is read through a sample, which is a fence already.
    sampled: bool,
    /// An equality that is guarded side by side reads it.
    hashed: bool,
    /// It is on a side of an outer join that may be filled with NULLs.
    nullable: bool,
    /// Its alias as SQL, while the query's conditions refer to it by that.
    alias: Option<String>,
    /// Safe conditions on it alone, which are repeated inside its fence.
    narrowing: Vec<Vec<Piece>>,
    /// The join keys that its fence adds to its columns, each after a comma.
    keys: Vec<String>,
    /// A condition or a limit could search it, but not through a fence.
    searched: bool,
    /// It is in a subquery, which the conditions of another query may reach.
    is_nested: bool,
    /// Its columns that are aggregates. A condition on these alone stays above the grouping.
    aggregates: BTreeSet<usize>,
}

#[derive(Debug, Default)]
enum SourceKind {
    View {
        view: Arc<View>,
        only: bool,
        names: Vec<String>,
        used: BTreeSet<usize>,
    },
    /// A relation of the catalog. `shown` has those `used` columns that are more than a map's key.
    Catalog {
        relation: &'static Relation,
        names: Vec<String>,
        used: BTreeSet<usize>,
        shown: BTreeSet<usize>,
    },
    /// A subquery or CTE that conditions could be pushed into. `inner` is set where it can pass on
    /// the visibility of its own sources.
    Query {
        exposed: bool,
        inner: Option<Vec<SourceId>>,
    },
    /// Its rows exist before any condition on them is tried.
    #[default]
    Materialized,
}

/// What is known of a column.
#[derive(Clone, Debug, Default)]
struct Field {
    /// The columns of sources that it stands for: two, if `USING` merged them.
    slots: Rc<[(SourceId, usize)]>,
    family: Option<Family>,
    /// Whether it is an expression, which Postgres could evaluate early in a condition's place.
    computed: bool,
    id: Option<crate::view::CatalogColumn>,
    /// SQL that refers to it and to no other.
    spelling: Option<Rc<str>>,
}

/// What is known of an item of `FROM` or a join of them.
#[derive(Clone, Debug, Default)]
struct Extent {
    sources: Vec<SourceId>,
    /// Whether it may have columns that only the engine knows, as a function's result does.
    open: bool,
}

/// One use of a source by an expression.
#[derive(Clone, Debug)]
struct Use {
    source: SourceId,
    /// The column and its spelling, where it is used outside any aggregate of its own query.
    ungrouped: Option<(usize, Rc<str>)>,
}

/// Counts things that make a subquery more than a plain look-up. Each is compared before and after.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Tally {
    /// Anything that could raise an error while it runs.
    hazards: usize,
    /// Aggregates that may belong to another query than the one that they stand in.
    stray_aggregates: usize,
    gates: usize,
    cte_reads: usize,
    volatile_calls: usize,
    /// Sources that may hide rows.
    filtered: usize,
}

struct Writer<'a> {
    context: RewriteContext<'a>,
    out: Vec<Piece>,
    scope: Scope<Field, Extent>,
    sources: Vec<Source>,
    uses: Vec<Use>,
    guards: Vec<barrier::Guard>,
    join_keys: Vec<comparison::JoinKey>,
    /// How many equalities are guarded side by side, with a join key or without.
    hashed_equalities: usize,
    /// The subqueries that were moved to the statement's `WITH`, to be evaluated once.
    once: Vec<Vec<Piece>>,
    /// How many of the subqueries being written stand outside a condition. PostgreSQL may have to
    /// match those with a key of `GROUP BY`, so nothing is moved out of them.
    matched_subqueries: usize,
    /// Whether a parameter is used twice. Its first use types it, so no use may be moved.
    repeats_parameters: bool,
    ctes: Vec<clauses::Cte>,
    block: select::Block,
    tally: Tally,
    reads: Reads,
    /// The number of the open parameter at each token, with the family that its use there gives it.
    parameters: BTreeMap<usize, (usize, Vec<Family>)>,
    /// Columns that have been copied from one item of `FROM` to another.
    copied: usize,
    doubted: BTreeSet<usize>,
    has_parameters: bool,
    may_have_full_join: bool,
    /// How many `SELECT`s have been written.
    selects: usize,
    /// For each subquery of an expression that is being written, its first source.
    subquery_starts: Vec<SourceId>,
    has_grouping_sets: bool,
    /// Whether rows may be sorted by something computed, which PostgreSQL can do before a join.
    sorts_by_computed: bool,
    /// Whether the key of a map of the catalog's answers is being written.
    is_writing_key: bool,
    catalog_bytes: Cell<usize>,
    /// The result's columns that are references sent as names, with the OIDs of their types.
    described: Vec<(usize, u32)>,
    /// Those of them that are a `pg_typeof`, and so the same in every row.
    sent_types: Vec<usize>,
}

impl<'a> Writer<'a> {
    fn new(context: RewriteContext<'a>, doubted: BTreeSet<usize>) -> Self {
        let tokens = context.reader.statement.tokens;
        let parameters = tokens.iter().filter(|token| token.kind == Kind::Parameter);
        Self {
            context,
            out: Vec::new(),
            scope: Scope::default(),
            sources: Vec::new(),
            uses: Vec::new(),
            guards: Vec::new(),
            join_keys: Vec::new(),
            hashed_equalities: 0,
            once: Vec::new(),
            matched_subqueries: 0,
            repeats_parameters: parameters.count() > context.reader.statement.parameter_count(),
            ctes: Vec::new(),
            block: select::Block::default(),
            tally: Tally::default(),
            reads: Reads::default(),
            parameters: BTreeMap::new(),
            copied: 0,
            doubted,
            has_parameters: context.reader.statement.parameter_count() > 0,
            may_have_full_join: tokens.iter().any(|token| token.is("full")),
            selects: 0,
            subquery_starts: Vec::new(),
            has_grouping_sets: false,
            sorts_by_computed: false,
            is_writing_key: false,
            catalog_bytes: Cell::new(0),
            described: Vec::new(),
            sent_types: Vec::new(),
        }
    }

    fn put(&mut self, text: impl Into<Cow<'static, str>>) {
        self.out.push(Piece::Text(text.into()));
    }

    /// A hole for a literal of the client's. That of a formula is the same in every statement.
    fn literal(&mut self, at: usize) -> Result<()> {
        let reader = self.context.reader;
        if reader.as_written(at) == at {
            self.out.push(Piece::Hole(Hole::Literal(at)));
            return Ok(());
        }
        let mut sql = String::new();
        let written = reader.token(at).and_then(|token| write_token(token, &mut sql));
        written.ok_or_else(|| SqlError::internal("a formula has lost a literal"))?;
        self.put(sql);
        Ok(())
    }

    fn identifier(&mut self, name: &str) {
        self.put(quote_identifier(name));
    }

    /// Writes items with commas between them.
    fn list<I, T>(
        &mut self,
        items: impl IntoIterator<Item = I>,
        mut write: impl FnMut(&mut Self, I) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut written = Vec::new();
        for item in items {
            if !written.is_empty() {
                self.put(", ");
            }
            written.push(write(self, item)?);
        }
        Ok(written)
    }

    /// Takes what `write` writes back out, to be placed later.
    fn aside<T>(&mut self, write: impl FnOnce(&mut Self) -> Result<T>) -> Result<(Vec<Piece>, T)> {
        let start = self.out.len();
        let result = write(self)?;
        Ok((self.out.split_off(start), result))
    }

    fn each_source(&mut self, ids: &[SourceId], change: impl Fn(&mut Source)) -> Result<()> {
        for id in ids {
            change(self.sources.get_mut(*id).ok_or_else(unknown_source)?);
        }
        Ok(())
    }

    /// Counts copied columns against a limit, since joins of joins and merged columns multiply
    /// them.
    fn spend(&mut self, columns: usize) -> Result<()> {
        self.copied += columns;
        if self.copied + self.uses.len() > MAX_COLUMN_MENTIONS {
            return Err(SqlError::new(
                SqlState::STATEMENT_TOO_COMPLEX,
                "the statement has too many tables and columns",
            ));
        }
        Ok(())
    }

    fn database(&self) -> &'a str {
        &self.context.namespace.settings().database
    }
}

fn identifiers<'a>(names: impl IntoIterator<Item = &'a String>, separator: &str) -> String {
    names.into_iter().map(|name| quote_identifier(name)).collect::<Vec<_>>().join(separator)
}
