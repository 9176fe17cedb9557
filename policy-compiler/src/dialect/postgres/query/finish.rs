//! Settles how each source keeps its hidden rows to itself, and turns the pieces into a template.

use std::sync::Arc;

use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::syntax::{PRIVATE_PREFIX, quote_identifier};

use super::{FENCE, Piece, Source, SourceId, SourceKind, Writer, unknown_source};
use crate::dialect::postgres::template::Template;
use crate::dialect::postgres::view::{SALT, SALT_QUERY, ViewSql};
use crate::view::{Reads, View};

/// True, in a way that Postgres cannot see when it plans.
const OPAQUE_TRUTH: &str = "pg_catalog.now() IS NOT NULL";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Protection {
    None,
    /// It has a visibility column for guards to read.
    Column,
    Fence,
}

impl Writer<'_> {
    fn visibility(&self, id: SourceId) -> Result<String> {
        let (depth, number) = self.sources.get(id).ok_or_else(unknown_source)?.label;
        Ok(format!("\"{PRIVATE_PREFIX}visible.{depth}.{number}\""))
    }

    /// A test of each visibility column among `sources`. A row that an outer join made up has NULL
    /// there, and is not hidden.
    fn all_visible(&self, sources: &[SourceId], protections: &[Protection]) -> Result<Vec<String>> {
        let with_column =
            sources.iter().filter(|id| protections.get(**id) == Some(&Protection::Column));
        with_column.map(|id| Ok(format!("{} IS NOT FALSE", self.visibility(*id)?))).collect()
    }

    pub(super) fn finish(mut self) -> Result<(Template, Reads)> {
        self.settle_join_keys()?;
        let protections = self.protections()?;
        let has = |id: &SourceId, protection| protections.get(*id) == Some(&protection);
        let others_at_risk = self.tally.filtered > 0 && self.sources.len() > 1;
        let conditions = |guard: &super::barrier::Guard| -> Result<String> {
            let mut conditions = self.all_visible(&guard.sources, &protections)?;
            conditions.extend((guard.opaque && others_at_risk).then(|| OPAQUE_TRUTH.to_owned()));
            Ok(conditions.join(" AND "))
        };
        let guards: Vec<String> = self.guards.iter().map(conditions).collect::<Result<_>>()?;
        let guard = |index: &usize| guards.get(*index).filter(|condition| !condition.is_empty());
        let mut salted = false;
        for view in &self.reads.views {
            salted |= self.view_sql(view)?.salted;
        }
        let mut template = Template::describing(self.described.clone());
        let mut waiting: Vec<&Piece> = self.out.iter().rev().collect();
        let keyword = Piece::Text(" WHERE true".into());
        let conjunction = Piece::Text(" AND ".into());
        let fence = Piece::Text(format!("{FENCE})").into());
        let (comma, space) = (Piece::Text(", ".into()), Piece::Text(" ".into()));
        let keys = |id: &SourceId| self.sources.get(*id).map(|source| source.keys.concat());
        while let Some(piece) = waiting.pop() {
            match piece {
                Piece::Text(text) => template.text(text),
                Piece::Hole(hole) => template.hole(*hole),
                Piece::Mark(token) => template.mark(self.context.reader.as_written(*token)),
                Piece::Salt { has_with } if salted || !self.once.is_empty() => {
                    template.text(if *has_with { "" } else { "WITH " });
                    if salted {
                        template.policy(&format!("{SALT} AS MATERIALIZED ({SALT_QUERY})"));
                        template.text(if self.once.is_empty() { "" } else { ", " });
                    }
                    waiting.push(if *has_with { &comma } else { &space });
                    waiting.extend(self.once.iter().flatten().rev());
                }
                Piece::JoinKey(index) => {
                    let key = self.join_keys.get(*index);
                    template.text(&key.ok_or_else(|| SqlError::internal("a key is lost"))?.sql);
                }
                Piece::View(id) => template.policy(&self.view(*id, protections.get(*id).copied())?),
                Piece::Listed(id) => template.text(&self.listed(*id)?),
                Piece::FenceStart(id) if has(id, Protection::Fence) => {
                    template.text(&format!("(SELECT *{} FROM ", keys(id).unwrap_or_default()))
                }
                Piece::FenceEnd(id) if has(id, Protection::Fence) => {
                    let source = self.sources.get(*id).filter(|source| source.alias.is_some());
                    template.text(
                        source
                            .and_then(|source| source.alias.as_deref())
                            .unwrap_or(" AS \"pactgate.fenced\""),
                    );
                    let conjuncts = source.into_iter().flat_map(|source| &source.narrowing);
                    let conditions = conjuncts
                        .flat_map(|conjunct| std::iter::once(&conjunction).chain(conjunct));
                    let rest: Vec<&Piece> =
                        std::iter::once(&keyword).chain(conditions).chain([&fence]).collect();
                    waiting.extend(rest.into_iter().rev());
                }
                Piece::Visibility { source, first } if has(source, Protection::Column) => {
                    let mut conditions =
                        self.all_visible(self.inner_sources(*source), &protections)?;
                    conditions.push("true".to_owned());
                    let separator = if *first { "" } else { ", " };
                    template.text(&format!(
                        "{separator}{} AS {}",
                        conditions.join(" AND "),
                        self.visibility(*source)?
                    ));
                }
                Piece::Star { sources, plain, expanded } => {
                    let has_more = |id: &SourceId| {
                        has(id, Protection::Column)
                            || self.lists_system_columns(*id)
                            || keys(id).is_some_and(|keys| !keys.is_empty())
                    };
                    template.text(if sources.iter().any(has_more) { expanded } else { plain });
                }
                Piece::GuardStart(index) => {
                    guard(index)
                        .into_iter()
                        .for_each(|when| template.text(&format!("CASE WHEN {when} THEN ")));
                }
                Piece::GuardEnd(index) => template.text(guard(index).map_or("", |_| " END")),
                Piece::Salt { .. }
                | Piece::FenceStart(_)
                | Piece::FenceEnd(_)
                | Piece::Visibility { .. } => {}
            }
        }
        Ok((template, self.reads))
    }

    fn inner_sources(&self, id: SourceId) -> &[SourceId] {
        match self.sources.get(id).map(|source| &source.kind) {
            Some(SourceKind::Query { inner: Some(inner), .. }) => inner,
            _ => &[],
        }
    }

    /// Each source's protection. A subquery comes before its own sources, so one pass hands its
    /// risk down to them.
    fn protections(&mut self) -> Result<Vec<Protection>> {
        self.fence_joining_views()?;
        let mut protections = Vec::new();
        for id in 0..self.sources.len() {
            let protection = self
                .sources
                .get(id)
                .filter(|_| self.tally.filtered > 0)
                .map_or(Protection::None, protection);
            let protection = match protection {
                _ if self.is_unsealed_at_risk(id) => Protection::Fence,
                Protection::Column if self.prefers_fence() => Protection::Fence,
                Protection::None if self.sorts_by_computed && self.prefers_fence() => {
                    Protection::Fence
                }
                other => other,
            };
            if protection == Protection::Column {
                let inner = self.inner_sources(id).to_vec();
                let hashed = self.sources.get(id).is_some_and(|source| source.hashed);
                self.each_source(&inner, |source| {
                    source.at_risk = true;
                    source.hashed |= hashed;
                })?;
            }
            protections.push(protection);
        }
        Ok(protections)
    }

    /// Whether nothing but conditions that cannot fail is evaluated before the last join, so that a
    /// filter may be a join too.
    fn is_one_harmless_select(&self) -> bool {
        let is_plain = |source: &Source| {
            matches!(source.kind, SourceKind::View { .. }) && !source.at_risk && !source.fenced
        };
        self.selects == 1
            && self.guards.is_empty()
            && !self.sorts_by_computed
            && self.sources.iter().all(is_plain)
            && !self.sources.iter().any(|source| self.can_fail_late(source))
    }

    /// Whether a fence is cheaper than a guard, which would evaluate the filter's subquery for each
    /// row. Behind a fence it is a join, and a query's only source loses nothing there.
    fn prefers_fence(&self) -> bool {
        let [Source { kind: SourceKind::View { view, .. }, .. }] = self.sources.as_slice() else {
            return false;
        };
        self.selects == 1 && self.view_sql(view).is_ok_and(|sql| sql.joining_filter.is_some())
    }

    pub(super) fn view_sql(&self, view: &View) -> Result<Arc<ViewSql>> {
        let pads = &self.context.namespace.views.policy.pads;
        self.context.printed.of(view, pads, self.context.session.style)
    }

    fn view(&self, id: SourceId, protection: Option<Protection>) -> Result<String> {
        let Some(SourceKind::View { view, only, names, used }) =
            self.sources.get(id).map(|source| &source.kind)
        else {
            return Err(SqlError::internal("a source that is no view was printed as one"));
        };
        let sql = self.view_sql(view)?;
        let column = |index: &usize| {
            let (value, name) = sql.columns.get(*index).zip(names.get(*index))?;
            Some(format!("{value} AS {}", quote_identifier(name)))
        };
        let columns: Option<Vec<String>> = used.iter().map(column).collect();
        let mut columns =
            columns.ok_or_else(|| SqlError::internal("a view lacks a column that was read"))?;
        let style = self.context.session.style;
        if !style.is_plain() && sql.depends_on_style(style, &columns) {
            return Err(not_in_this_style(view));
        }
        if let (Some(filter), Some(Protection::Column)) = (&sql.filter, protection) {
            columns.push(format!("({filter}) IS TRUE AS {}", self.visibility(id)?));
        }
        let is_apart = protection == Some(Protection::Fence) || self.is_one_harmless_select();
        let is_sealed = view.sealed && sql.is_unchanged.is_none();
        let mut filter = match (&sql.filter, &sql.joining_filter) {
            // From `region = 'EU'`, PostgreSQL would take `region` for a constant even above
            // ROLLUP.
            (Some(filter), _) if self.has_grouping_sets => format!(" WHERE ({filter}) IS TRUE"),
            (_, Some(joining)) if is_apart && !is_sealed => format!(" WHERE {joining}"),
            (Some(filter), _) => format!(" WHERE {filter}"),
            (None, _) => String::new(),
        };
        if let Some(is_unchanged) = &sql.is_unchanged {
            let keyword = if filter.is_empty() { " WHERE " } else { " AND " };
            filter.extend([keyword, is_unchanged.as_str()]);
        }
        Ok(format!(
            "(SELECT {} FROM {}{}{}{})",
            columns.join(", "),
            if *only { "ONLY " } else { "" },
            sql.from,
            filter,
            if is_sealed { FENCE } else { "" },
        ))
    }
}

fn not_in_this_style(view: &View) -> SqlError {
    SqlError::unsupported(format_args!(
        "reading \"{}\" with another DateStyle, IntervalStyle, extra_float_digits or bytea_output",
        view.dataset.name
    ))
    .with_hint("What it shows could depend on them. Reset them to their defaults.")
}

pub(super) fn is_fenced(source: &Source) -> bool {
    protection(source) == Protection::Fence
}

fn protection(source: &Source) -> Protection {
    let (exposed, can_have_column) = match &source.kind {
        SourceKind::Materialized | SourceKind::Catalog { .. } => return Protection::None,
        SourceKind::View { view, .. } => (view.filtered && !view.sealed && !source.sampled, true),
        SourceKind::Query { exposed, inner } => (*exposed, inner.is_some()),
    };
    if source.fenced {
        Protection::Fence
    } else if !(exposed && source.at_risk) {
        Protection::None
    } else if can_have_column && !source.exact_columns && !(source.hashed && source.nullable) {
        Protection::Column
    } else {
        Protection::Fence
    }
}
