//! Remembers how each expression of a rule compiled. One company rule can reach thousands of
//! datasets that differ in nothing that it reads, and as many contracts can repeat one expression.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use pactgate_contract::document::{Located, Span};
use pactgate_contract::odcs::{MaskChoice, Origin, Rule};
use pactgate_sql::syntax::{Script, Token, tagged_calls};
use pactgate_sql::value::Type;

use super::notes::{Note, Weight};
use crate::policy::{ColumnId, Dataset, Portability, RuleReads};

/// What compiling one expression found.
#[derive(Default)]
pub(super) struct Outcome {
    pub notes: Vec<Note>,
    pub portability: Portability,
    pub reads: RuleReads,
}

impl Outcome {
    /// Whether it holds wherever its key does. An error's words can name the dataset or the column.
    /// A note's place and a rule that reads the clock belong to one file.
    pub fn is_reusable(&self, key: &Key<'_>) -> bool {
        match key.written {
            Written::Company(..) => self.notes.iter().all(|note| note.weight == Weight::Warning),
            Written::Own(..) => self.notes.is_empty() && self.reads.clock.is_empty(),
        }
    }
}

/// What tells one expression from another. Each ends with the key that it stands under.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Written {
    /// A company rule, and a place in its file. YAML's aliases let several rules share a place.
    Company(*const Rule, Span, &'static str),
    /// A contract's own, by its text.
    Own(String, &'static str),
}

/// What an expression is in its rule.
#[derive(Clone, Copy)]
pub(super) enum Use<'a> {
    When,
    Rows,
    MaskOn(ColumnId, &'a MaskChoice),
}

/// An expression, and all of a dataset that its outcome can depend on.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Key<'a> {
    written: Written,
    schema: &'a str,
    /// The dataset's name, if the text has it.
    name: Option<&'a str>,
    /// The columns that it reads, each with the word or the tag that selects it.
    columns: Vec<(Option<&'a str>, &'a Type, Option<&'a str>)>,
}

/// The names and the tags in an expression's text.
struct Words {
    names: HashSet<String>,
    tags: Vec<String>,
}

#[derive(Default)]
pub(super) struct Memo<'a> {
    words: HashMap<Written, Words>,
    pub outcomes: HashMap<Key<'a>, Rc<Outcome>>,
}

impl<'a> Memo<'a> {
    /// `None` if a `tagged` has no one column.
    pub fn key(
        &mut self,
        rule: &Rule,
        Located { value: text, span }: Located<&str>,
        dataset: &'a Dataset,
        used: Use<'_>,
    ) -> Option<Key<'a>> {
        let (under, mut column_ids) = match used {
            Use::When => ("when", Vec::new()),
            Use::Rows => ("rows", Vec::new()),
            Use::MaskOn(column_id, _) => ("masks", vec![column_id]),
        };
        let written = match (&rule.origin, used) {
            (Origin::Company(_), _) => Written::Company(std::ptr::from_ref(rule), span, under),
            (Origin::Contract, Use::MaskOn(_, mask)) => Written::Own(format!("{mask:?}"), under),
            (Origin::Contract, Use::When | Use::Rows) => Written::Own(text.to_owned(), under),
        };
        let words = self.words.entry(written.clone()).or_insert_with(|| Words::of(text));
        for tag in &words.tags {
            let [column_id] = <[usize; 1]>::try_from(dataset.object.tagged(tag)).ok()?;
            column_ids.push(column_id);
        }
        let unnamed: Option<Vec<_>> = column_ids
            .into_iter()
            .map(|column_id| Some((false, dataset.columns.get(column_id)?)))
            .collect();
        let named = dataset.columns.iter().filter(|column| words.names.contains(&column.name));
        let columns = unnamed?.into_iter().chain(named.map(|column| (true, column)));
        let columns = columns.map(|(is_named, column)| {
            let name = is_named.then_some(column.name.as_str());
            (name, &column.physical.ty, column.physical.stored_as.as_deref())
        });
        Some(Key {
            written,
            schema: &dataset.schema,
            name: words.names.contains(&dataset.name).then_some(&dataset.name),
            columns: columns.collect(),
        })
    }
}

impl Words {
    fn of(text: &str) -> Self {
        let script = Script::new(text);
        let tokens = script.iter().flat_map(|script| script.whole().tokens);
        let tags = tagged_calls(text).into_iter().map(|(_, tag)| tag);
        Self { names: tokens.filter_map(Token::name).collect(), tags: tags.collect() }
    }
}
