//! Remembers how each expression of a company rule compiled, since one rule can reach thousands of
//! datasets that differ in nothing that it reads.

use std::collections::{HashMap, HashSet};
use std::mem::{Discriminant, discriminant};
use std::rc::Rc;

use pactgate_contract::document::Span;
use pactgate_contract::odcs::Rule;
use pactgate_sql::syntax::{Script, Token, tagged_calls};
use pactgate_sql::value::Type;

use super::notes::Note;
use crate::policy::{ColumnId, Dataset, Portability, RuleReads};

/// What compiling one expression found.
#[derive(Default)]
pub(super) struct Outcome {
    pub notes: Vec<Note>,
    pub portability: Portability,
    pub reads: RuleReads,
}

/// A rule, and a place in its file. YAML's aliases let several rules share a place.
type Written = (*const Rule, Span);

/// What an expression is in its rule.
#[derive(Clone, Copy)]
pub(super) enum Use {
    When,
    Rows,
    MaskOn(ColumnId),
}

/// An expression, and all of a dataset that its outcome can depend on.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Key<'a> {
    written: Written,
    used: Discriminant<Use>,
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
        written: Written,
        text: &str,
        dataset: &'a Dataset,
        used: Use,
    ) -> Option<Key<'a>> {
        let words = self.words.entry(written).or_insert_with(|| Words::of(text));
        let mut column_ids =
            if let Use::MaskOn(column_id) = used { vec![column_id] } else { Vec::new() };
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
            used: discriminant(&used),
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
