//! Looks into the definitions of PostgreSQL's views.
//!
//! `tree` reads a view's query as the server stores it, with every name resolved. `failure` and
//! `calls` find whether a hidden row could make it fail, and `check` writes the condition that
//! keeps that judgement true. `copies` finds the columns that it passes through. Whatever is not
//! known here counts against the view.

mod calls;
mod check;
mod copies;
mod failure;
mod tree;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use pactgate_contract::table::{PlainView, Table};
use serde::Deserialize;

use crate::EngineError;
use calls::Calls;
pub(super) use check::CHANGED;
use check::Premises;
use copies::Copies;
use failure::{Judge, Plain};
use tree::Node;

pub(super) const CALLS: &str = include_str!("calls.sql");

/// The query for the views and materialized views among `tables`, an SQL array of OIDs.
pub(super) fn relations(tables: &str) -> String {
    format!(include_str!("relations.sql"), tables = tables)
}

/// A row of `relations.sql`.
#[derive(Deserialize)]
struct Relation {
    oid: u32,
    schema: String,
    name: String,
    is_view: bool,
    /// Whether the server holds all of its rows.
    is_stored: bool,
    owner: u32,
    options: String,
    is_invoker: bool,
    is_barrier: bool,
    has_row_security: bool,
    /// Whether row security applies to a table that this view reads.
    meets_row_security: bool,
    /// The transaction that wrote its query, if it has one.
    version: Option<String>,
    /// By their numbers, which start at 1.
    columns: BTreeMap<usize, Column>,
}

#[derive(Deserialize)]
struct Column {
    name: String,
    is_virtual: bool,
    is_selective: bool,
}

impl Relation {
    /// The column at a place, counted from 0.
    fn column(&self, place: usize) -> Option<&Column> {
        self.columns.get(&(place + 1))
    }

    fn width(&self) -> usize {
        self.columns.last_key_value().map_or(0, |(number, _)| *number)
    }
}

#[derive(Default)]
pub(super) struct Views {
    relations: HashMap<u32, Relation>,
    plain: HashMap<u32, (Plain, Premises)>,
    copies: HashMap<u32, Copies>,
}

impl Views {
    /// Judges the rows of [`relations`] by those of [`CALLS`].
    pub fn of(relations: Vec<[String; 2]>, calls: Vec<[String; 2]>) -> Result<Self, EngineError> {
        let unreadable =
            |error: serde_json::Error| EngineError::Protocol(error.to_string()).in_catalog();
        let mut known = Calls(HashMap::new());
        for [oid, risk] in calls {
            let oid = serde_json::from_str(&oid).map_err(unreadable)?;
            known.0.insert(oid, serde_json::from_value(risk.into()).map_err(unreadable)?);
        }
        let mut views = Self::default();
        let mut texts = HashMap::<u32, String>::new();
        for [facts, text] in relations {
            let relation: Relation = serde_json::from_str(&facts).map_err(unreadable)?;
            texts.extend(relation.version.is_some().then_some((relation.oid, text)));
            views.relations.insert(relation.oid, relation);
        }
        // A view comes after those that it reads. In a circle, one of them is not known in time.
        let mut met = HashSet::<u32>::new();
        let mut waiting: Vec<(u32, bool)> = texts.keys().map(|oid| (*oid, false)).collect();
        while let Some((oid, has_waited)) = waiting.pop() {
            let text = texts.get(&oid).filter(|_| has_waited || met.insert(oid));
            let Some(query) = text.and_then(|text| Node::query(text)) else { continue };
            let reads: BTreeSet<u32> = query.all().into_iter().filter_map(Node::relation).collect();
            let is_new = |read: &&u32| texts.contains_key(*read) && !met.contains(*read);
            let first = Vec::from_iter(reads.iter().filter(is_new).map(|read| (*read, false)));
            if first.is_empty() {
                let plain = views.judge(oid, &query, &reads, &known);
                views.plain.extend(plain.map(|plain| (oid, plain)));
                let copies = copies::of(&query, &|read| views.copies_in(read));
                views.copies.extend(copies.map(|copies| (oid, copies)));
            } else {
                waiting.push((oid, true));
                waiting.extend(first);
            }
        }
        Ok(views)
    }

    fn judge(
        &self,
        oid: u32,
        query: &Node<'_>,
        reads: &BTreeSet<u32>,
        calls: &Calls,
    ) -> Option<(Plain, Premises)> {
        let view = self.relations.get(&oid)?;
        let is_known = query.all().into_iter().all(|node| calls.knows(node));
        if !view.is_view || view.meets_row_security || !is_known {
            return None;
        }
        let mut premises = Premises::default();
        premises.definition(view, view.version.as_deref()?);
        for read in reads {
            match self.relations.get(read)? {
                table if table.is_stored => premises.unsecured(view, table),
                _ => premises.extend(&self.plain.get(read)?.1),
            }
        }
        let plain = Judge::new(calls, &|read| self.plain_relation(read)).query(query)?;
        if !plain.is_total() {
            // PostgreSQL keeps a barrier apart from its reader, and computes its columns first.
            if view.is_barrier {
                return None;
            }
            premises.options(view);
        }
        Some((plain, premises))
    }

    fn plain_relation(&self, oid: u32) -> Option<Plain> {
        let relation = self.relations.get(&oid)?;
        if !relation.is_stored {
            return Some(self.plain.get(&oid)?.0.clone());
        }
        let is_total = |place| relation.column(place).is_none_or(|column| !column.is_virtual);
        Some(Plain { total: (0..relation.width()).map(is_total).collect(), joins: false })
    }

    fn copies_in(&self, oid: u32) -> Option<Copies> {
        let relation = self.relations.get(&oid)?;
        let mut copies = match relation.version {
            Some(_) => self.copies.get(&oid)?.clone(),
            None => Copies::new(),
        };
        copies.insert(oid, (0..relation.width()).map(|place| (place, place)).collect());
        Some(copies)
    }

    /// Tells a table what its definition shows, if it is a view. Its sources must be listed.
    pub fn annotate(&self, oid: &str, table: &mut Table) {
        let Some(view) = oid.parse::<u32>().ok().and_then(|oid| self.relations.get(&oid)) else {
            return;
        };
        let plain = self.plain.get(&view.oid);
        let mut selective = HashSet::<&str>::new();
        for (read, pairs) in self.copies.get(&view.oid).into_iter().flatten() {
            let Some(read) = self.relations.get(read) else { continue };
            let pairs = pairs.iter().filter_map(|(own, theirs)| {
                Some((view.column(*own)?.name.as_str(), read.column(*theirs)?))
            });
            let keys = pairs.clone().filter(|(_, theirs)| theirs.is_selective);
            selective.extend(keys.map(|(own, _)| own));
            let mut sources = table.sources.iter_mut();
            if let Some(source) =
                sources.find(|source| source.schema == read.schema && source.table == read.name)
            {
                let names = pairs.map(|(own, theirs)| (own.to_owned(), theirs.name.clone()));
                source.copies.extend(names);
            }
        }
        let Some((plain, premises)) = plain else { return };
        for column in &mut table.columns {
            column.selective = selective.contains(column.name.as_str());
        }
        let columns = view.columns.iter().map(|(number, column)| (*number, &column.name));
        let computed: Vec<(usize, &String)> = columns
            .filter(|(number, _)| plain.total.get(number.saturating_sub(1)) != Some(&true))
            .collect();
        let is_total =
            |number: usize| number.checked_sub(1).and_then(|at| plain.total.get(at)) == Some(&true);
        let total = view.columns.iter().filter(|(number, _)| is_total(**number));
        table.plain_view = Some(Arc::new(PlainView {
            safe_columns: total.map(|(_, column)| column.name.clone()).collect(),
            joins: plain.joins,
            is_unchanged: premises.sql(view, &computed),
        }));
    }
}
