//! Reads the top-level keys one by one, so that an error stays in the key that it is in.

use std::collections::BTreeSet;

use pactgate_contract::document::{Field, Fields, Findings, Node};

use super::Config;

pub(super) struct Parts<'a> {
    pub fields: Fields<'a>,
    root: &'a Node,
    /// The configuration in force, if this is a reload.
    last: Option<&'a Config>,
    /// Whether some key has an error, other than one user's or one database's.
    pub has_errors: bool,
}

/// The keys that a mapping has more than once.
pub(super) fn doubled(mapping: &Node) -> BTreeSet<&str> {
    let mut seen = BTreeSet::new();
    mapping
        .entries()
        .iter()
        .map(|entry| entry.key.as_str())
        .filter(|key| !seen.insert(*key))
        .collect()
}

impl<'a> Parts<'a> {
    /// `is_sound` says whether every key of `root` is known, and there once.
    pub fn new(
        fields: Fields<'a>,
        root: &'a Node,
        last: Option<&'a Config>,
        is_sound: bool,
    ) -> Self {
        Self { fields, root, last, has_errors: !is_sound }
    }

    fn is_doubled(&self, key: &str) -> bool {
        self.root.entries().iter().filter(|entry| entry.key.eq_ignore_ascii_case(key)).count() > 1
    }

    /// Reads a key's value. It keeps its `earlier` one if the key has an error, or if it is missing
    /// and may only be misspelled.
    pub fn value<T: Clone>(
        &mut self,
        key: &str,
        earlier: fn(&Config) -> &T,
        found: &mut Findings,
        read: impl FnOnce(Option<Field<'a>>, &mut Findings) -> T,
    ) -> T {
        let field = self.fields.get(key);
        let (value, is_sound) = found.part(|found| read(field, found));
        self.has_errors |= !is_sound;
        let is_doubtful = self.is_doubled(key) || field.is_none() && self.fields.has_unknown();
        self.last.filter(|_| !is_sound || is_doubtful).map_or(value, |last| earlier(last).clone())
    }

    /// Reads a key that only gives access. Nothing of it is kept from before, so that what is taken
    /// off it is gone whatever else is wrong.
    pub fn unkept<T: Default>(
        &mut self,
        key: &str,
        found: &mut Findings,
        read: impl FnOnce(Field<'a>, &mut Findings) -> T,
    ) -> T {
        let field = self.fields.get(key).filter(|_| !self.is_doubled(key));
        let (value, is_sound) = found.part(|found| field.map(|field| read(field, found)));
        self.has_errors |= !is_sound;
        value.unwrap_or_default()
    }

    /// The entries under `users` or `databases`, and the names that are there twice. What cannot be
    /// read here is left out, and never kept from before.
    pub fn entries(
        &mut self,
        key: &str,
        found: &mut Findings,
    ) -> (Vec<Field<'a>>, BTreeSet<&'a str>) {
        let Some(all) = self.fields.get(key) else { return Default::default() };
        let entries = all.entries(found);
        self.has_errors |= !all.node.is_map() || all.node.tag.is_some();
        let doubtful = match self.is_doubled(key) {
            true => entries.iter().map(|entry| entry.key).collect(),
            false => doubled(all.node),
        };
        (entries, doubtful)
    }
}
