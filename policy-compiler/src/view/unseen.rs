//! Keeps the names of what is hidden out of the descriptions that a principal reads.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use pactgate_sql::syntax::truncate_name;

use super::{Seen, Sight};
use crate::policy::Dataset;

/// The most words of a name that are compared.
const LONGEST_NAME: usize = 6;

/// The names that one principal lacks, each as a [`phrase`].
#[derive(Debug, Default)]
pub(super) struct Unseen {
    /// Hidden datasets, and those hidden columns whose names are no ordinary words.
    everywhere: HashSet<String>,
    /// The hidden columns, by their dataset's name.
    columns: HashMap<String, HashSet<String>>,
    /// The hidden columns of all of a contract's datasets, by the contract's address.
    in_contract: HashMap<usize, HashSet<String>>,
    /// The first word of each hidden name. Most texts have none of them.
    first_words: HashSet<String>,
    /// About how many bytes all of these hold.
    weight: usize,
}

fn words(text: &str) -> Vec<String> {
    // Thai, Chinese and Japanese have no spaces, so each of their letters counts as a word.
    let mut spaced = String::new();
    for letter in text.chars() {
        match letter {
            '\u{e00}'..='\u{eff}' | '\u{2e80}'.. => spaced.extend([' ', letter, ' ']),
            _ => spaced.push(letter),
        }
    }
    let parts = spaced.split(|c: char| !c.is_alphanumeric() && c != '_');
    parts
        .map(|word| word.trim_matches('_').to_lowercase())
        .filter(|word| !word.is_empty())
        .collect()
}

/// A name as lower-case words, in the form in which descriptions are searched for it.
fn phrase(name: &str) -> String {
    let mut words = words(name);
    words.truncate(LONGEST_NAME);
    words.join(" ")
}

/// What the contract and the engine call a dataset's columns, less those that are `shown`.
fn hidden_columns(dataset: &Dataset, shown: &HashSet<&str>) -> HashSet<String> {
    let listed = dataset.object.all().map(|property| truncate_name(&property.name.value));
    let is_shown = |stored: &&str| {
        dataset
            .columns
            .iter()
            .any(|own| own.physical.name == *stored && shown.contains(own.name.as_str()))
    };
    let stored = dataset.table.columns.iter().map(|column| column.name.as_str());
    listed
        .chain(stored.filter(|name| !is_shown(name)))
        .filter(|name| !shown.contains(name))
        .map(phrase)
        .collect()
}

/// The names of the columns, dimensions and measures that a principal has.
fn shown(seen: &Seen) -> HashSet<&str> {
    let properties = Vec::from_iter(seen.dataset.object.all());
    let fields = if seen.is_visible() { seen.fields() } else { Vec::new() };
    let shown = fields.into_iter().filter_map(|(field, _)| properties.get(field).copied());
    shown.map(|property| truncate_name(&property.name.value)).collect()
}

impl Unseen {
    fn of(sight: &Sight) -> Self {
        let mut unseen = Self::default();
        let mut seen = HashSet::new();
        for own in &sight.datasets {
            let (dataset, shown) = (&own.dataset, shown(own));
            let hidden = hidden_columns(dataset, &shown);
            if own.is_visible() {
                seen.extend(shown.into_iter().chain([dataset.name.as_str()]).map(phrase));
            } else {
                let names = [&dataset.name, &dataset.table.name];
                unseen.everywhere.extend(names.map(|name| phrase(name)));
            }
            unseen.everywhere.extend(hidden.iter().filter(|name| name.contains('_')).cloned());
            unseen.columns.entry(phrase(&dataset.name)).or_default().extend(hidden);
        }
        unseen.everywhere.retain(|name| !seen.contains(name));
        for contract in sight.visible().map(|own| &own.dataset.contract) {
            unseen.in_contract.entry(Arc::as_ptr(contract).addr()).or_insert_with(|| {
                let siblings = contract.dataset_names().map(phrase);
                siblings.filter_map(|name| unseen.columns.get(&name)).flatten().cloned().collect()
            });
        }
        let names = unseen.everywhere.iter().chain(unseen.columns.values().flatten());
        let first_words = names.filter_map(|name| name.split(' ').next());
        unseen.first_words = first_words.map(str::to_owned).collect();
        let sets = unseen.columns.values().chain(unseen.in_contract.values());
        let sets = sets.chain([&unseen.everywhere, &unseen.first_words]);
        unseen.weight = sets.map(|names| 150 + 80 * names.len()).sum();
        unseen
    }
}

impl Sight {
    /// About how many bytes the hidden names hold, once they have been gathered.
    pub(crate) fn unseen_weight(&self) -> usize {
        self.unseen.get().map_or(0, |unseen| unseen.weight)
    }

    /// Whether a text about a dataset names nothing that this principal lacks: no hidden dataset,
    /// and no hidden column of this contract or of a dataset that the text names.
    pub(crate) fn may_tell(&self, schema: &str, dataset: &str, text: &str) -> bool {
        let Some(seen) = self.find(schema, dataset) else { return false };
        let unseen = self.unseen.get_or_init(|| Unseen::of(self));
        let words = words(text);
        let mut forms = words.iter().flat_map(|word| [Some(word.as_str()), word.strip_suffix('s')]);
        if !forms.any(|form| form.is_some_and(|form| unseen.first_words.contains(form))) {
            return true;
        }
        let said: HashSet<String> = (1..=LONGEST_NAME)
            .flat_map(|length| words.windows(length))
            .map(|run| run.join(" "))
            .flat_map(|said| said.strip_suffix('s').map(str::to_owned).into_iter().chain([said]))
            .collect();
        let in_contract = unseen.in_contract.get(&Arc::as_ptr(&seen.dataset.contract).addr());
        let named = Vec::from_iter(said.iter().filter_map(|name| unseen.columns.get(name)));
        let own = shown(seen);
        let is_hidden = |name: &String| {
            let is_own = || own.iter().any(|field| phrase(field) == *name);
            unseen.everywhere.contains(name)
                || named.iter().any(|hidden| hidden.contains(name))
                || in_contract.is_none_or(|hidden| hidden.contains(name)) && !is_own()
        };
        !said.iter().any(is_hidden)
    }
}
