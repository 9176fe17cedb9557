//! Keeps the names of what is hidden out of the descriptions that a principal reads.

use std::collections::{HashMap, HashSet};

use pactgate_sql::syntax::truncate_name;

use super::Views;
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

impl Unseen {
    fn of(views: &Views) -> Self {
        let mut unseen = Self::default();
        let mut seen = HashSet::new();
        for dataset in views.policy.datasets() {
            let view = views.of(dataset).ok().flatten();
            let columns =
                view.iter().flat_map(|view| &view.columns).map(|column| column.name.as_str());
            let measures =
                view.iter().flat_map(|view| &view.measures).map(|measure| measure.name.as_str());
            let shown: HashSet<&str> = columns.chain(measures).collect();
            let hidden = hidden_columns(dataset, &shown);
            match view {
                Some(_) => {
                    seen.extend(shown.into_iter().chain([dataset.name.as_str()]).map(phrase))
                }
                None => unseen
                    .everywhere
                    .extend([&dataset.name, &dataset.table.name].map(|name| phrase(name))),
            }
            unseen.everywhere.extend(hidden.iter().filter(|name| name.contains('_')).cloned());
            unseen.columns.entry(phrase(&dataset.name)).or_default().extend(hidden);
        }
        unseen.everywhere.retain(|name| !seen.contains(name));
        unseen
    }
}

impl Views {
    /// Whether a text about a dataset names nothing that this principal lacks: no hidden dataset,
    /// and no hidden column of this contract or of a dataset that the text names.
    pub(crate) fn may_tell(&self, schema: &str, dataset: &str, text: &str) -> bool {
        let Some(dataset) = self.policy.dataset(schema, dataset) else { return false };
        let Ok(Some(view)) = self.of(dataset) else { return false };
        let unseen = self.unseen.get_or_init(|| Unseen::of(self));
        let words = words(text);
        let said: HashSet<String> = (1..=LONGEST_NAME)
            .flat_map(|length| words.windows(length))
            .map(|run| run.join(" "))
            .flat_map(|said| said.strip_suffix('s').map(str::to_owned).into_iter().chain([said]))
            .collect();
        let hidden_in = |dataset: &String, name: &String| {
            unseen.columns.get(dataset).is_some_and(|hidden| hidden.contains(name))
        };
        let siblings: Vec<String> = dataset.contract.dataset_names().map(phrase).collect();
        let named: Vec<&String> =
            said.iter().filter(|name| unseen.columns.contains_key(*name)).collect();
        let is_hidden = |name: &String| {
            let is_own = || view.columns.iter().any(|column| phrase(&column.name) == *name);
            unseen.everywhere.contains(name)
                || named.iter().any(|other| hidden_in(other, name))
                || siblings.iter().any(|sibling| hidden_in(sibling, name)) && !is_own()
        };
        !said.iter().any(is_hidden)
    }
}
