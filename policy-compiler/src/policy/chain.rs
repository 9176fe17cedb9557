//! Finds the foreign keys by which a dataset follows another.
//!
//! The link is the shortest chain of keys to the target, or else one key from the target. A
//! dataset's keys are its `relationships`, or the engine's if it has none. Only if those give no
//! link do both kinds count together.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use pactgate_contract::odcs::{Follows, Relationship};
use pactgate_contract::rules::DatasetName;
use pactgate_contract::table::TableColumn;
use pactgate_sql::spelling::is_slip;

use super::{Dataset, Policy};

/// The most keys in one chain.
const LONGEST: usize = 8;

/// The most chains that an error lists.
const LISTED: usize = 6;

/// One step of a chain: the rows of `dataset` whose `theirs` equal the `own` of the row before.
#[derive(Clone, Debug)]
pub(crate) struct Hop {
    pub own: Vec<TableColumn>,
    pub dataset: Arc<Dataset>,
    pub theirs: Vec<TableColumn>,
}

/// The steps from a dataset to the one that it follows. There is at least one.
pub(crate) type Chain = Vec<Hop>;

/// Each dataset's chain for each `follows` among its rules.
pub(crate) type Chains = HashMap<(DatasetName, Follows), Chain>;

/// Why there is no chain.
pub(crate) struct NoChain {
    pub message: String,
    pub hint: String,
    /// Whether the engine's keys, or contracts that were not given, might supply one.
    pub is_for_lack: bool,
}

/// A foreign key between two served datasets.
#[derive(Clone)]
struct Key<'a> {
    from: &'a Arc<Dataset>,
    columns: Vec<&'a TableColumn>,
    to: &'a Arc<Dataset>,
    referenced: Vec<&'a TableColumn>,
}

struct Search<'a> {
    /// The shortest chains: all of them, or enough to list.
    chains: Vec<Vec<Key<'a>>>,
    /// Each dataset whose keys were tried, after the number of keys that led to it.
    passed: Vec<(usize, &'a Arc<Dataset>)>,
}

/// The served datasets, as keys lead to them.
pub(crate) struct Keys<'a> {
    policy: &'a Policy,
    /// By schema and table. Of several on one table, the one with the table's name.
    on_table: HashMap<(&'a str, &'a str), &'a Arc<Dataset>>,
    named: HashMap<&'a str, Vec<&'a Arc<Dataset>>>,
    /// For each name that was asked for and is not served, the served one that it may be a slip
    /// for.
    near: RefCell<HashMap<String, Option<&'a str>>>,
}

fn mistake(message: String, hint: impl Into<String>) -> NoChain {
    NoChain { message, hint: hint.into(), is_for_lack: false }
}

/// The stored columns with these names in the contract. A key need not be listed there.
fn listed<'a>(dataset: &'a Dataset, names: &[String]) -> Option<Vec<&'a TableColumn>> {
    let column = |name: &String| {
        let mut own = dataset.object.properties.iter().zip(&dataset.columns);
        let own = own.find(|(property, _)| property.name.value == *name);
        own.map(|(_, column)| &column.physical).or_else(|| dataset.table.column(name).ok())
    };
    names.iter().map(column).collect()
}

fn stored<'a>(dataset: &'a Dataset, names: &[String]) -> Option<Vec<&'a TableColumn>> {
    names.iter().map(|name| dataset.table.column(name).ok()).collect()
}

impl<'a> Key<'a> {
    /// What the contract calls its columns, or the engine where the contract does not list them.
    fn names(&self) -> impl Iterator<Item = &'a str> {
        let from = self.from;
        self.columns.iter().map(move |stored| {
            let own = from.columns.iter().find(|column| column.physical.name == stored.name);
            own.map_or(stored.name.as_str(), |column| &column.name)
        })
    }

    fn has(&self, via: &str) -> bool {
        let unqualified = via.strip_prefix(&self.from.name).and_then(|rest| rest.strip_prefix('.'));
        self.names().any(|name| name == via || Some(name) == unqualified)
    }

    fn leads_to(&self, dataset: &Dataset) -> bool {
        self.to.table.is_same(&dataset.table)
    }

    fn pairs(&self) -> BTreeSet<[&'a str; 2]> {
        let pairs = self.columns.iter().zip(&self.referenced);
        pairs.map(|(own, theirs)| [own.name.as_str(), theirs.name.as_str()]).collect()
    }

    fn shown(&self) -> String {
        let names = Vec::from_iter(self.names()).join(", ");
        format!("{}({names}) -> {}", self.from.name, self.to.name)
    }
}

impl<'a> Keys<'a> {
    pub fn of(policy: &'a Policy) -> Self {
        let mut keys = Self {
            policy,
            on_table: HashMap::new(),
            named: HashMap::new(),
            near: RefCell::default(),
        };
        for dataset in policy.datasets() {
            let table = (dataset.table.schema.as_str(), dataset.table.name.as_str());
            if dataset.name == table.1 || !keys.on_table.contains_key(&table) {
                keys.on_table.insert(table, dataset);
            }
            keys.named.entry(&dataset.name).or_default().push(dataset);
        }
        keys
    }

    pub fn chain(&self, dataset: &'a Arc<Dataset>, follows: &Follows) -> Result<Chain, NoChain> {
        let target = self.target(dataset, &follows.dataset)?;
        if Arc::ptr_eq(dataset, target) {
            let hint = "leave it out of the rule, with `except_datasets`";
            return Err(mistake(format!("`{}` would follow itself", dataset.name), hint));
        }
        let hop = |own: &[&TableColumn], dataset: &Arc<Dataset>, theirs: &[&TableColumn]| Hop {
            own: own.iter().copied().cloned().collect(),
            dataset: Arc::clone(dataset),
            theirs: theirs.iter().copied().cloned().collect(),
        };
        for together in [false, true] {
            let Search { chains, passed } = self.shortest(dataset, target, &follows.via, together);
            passed.iter().try_for_each(|(_, passed)| self.check_relationships(passed))?;
            if let Some(keys) = only(chains)? {
                let early = passed.iter().filter(|(before, _)| before + 2 < keys.len());
                if let Some((from, to)) = early
                    .filter(|_| follows.via.is_empty())
                    .find_map(|(_, from)| Some((&from.name, self.dead_end(from, together)?)))
                {
                    let message = format!(
                        "a key of `{from}` leads to `{to}`, which is not served and might give a \
                         shorter chain than {}",
                        shown(&keys)
                    );
                    return Err(mistake(
                        message,
                        "serve that table, or confirm this chain with `via`",
                    ));
                }
                let mut chain = Chain::new();
                for (number, key) in (1..).zip(&keys) {
                    let to = if number == keys.len() { target } else { key.to };
                    chain.push(hop(&key.columns, to, &key.referenced));
                }
                return Ok(chain);
            }
            self.check_relationships(target)?;
            let back = self.keys(target, together).into_iter();
            let back = back
                .filter(|key| key.leads_to(dataset) && follows.via.iter().all(|via| key.has(via)));
            if let Some([key]) = only(back.map(|key| vec![key]).collect())?.as_deref() {
                return Ok(vec![hop(&key.referenced, target, &key.columns)]);
            }
        }
        let by = match follows.via.as_slice() {
            [] => String::new(),
            via => format!(" by `{}`", via.join("`, `")),
        };
        Err(NoChain {
            message: format!("no foreign keys link it to `{}`{by}", target.name),
            hint: format!(
                "add `relationships` to the contracts; a chain has at most {LONGEST} keys, and \
                 each table on it needs a contract"
            ),
            is_for_lack: true,
        })
    }

    /// The dataset of that name in the follower's schema, or `schema.name`, or the only one
    /// anywhere.
    fn target(&self, follower: &Dataset, name: &str) -> Result<&'a Arc<Dataset>, NoChain> {
        let qualified =
            || name.split_once('.').and_then(|(schema, name)| self.policy.dataset(schema, name));
        if let Some(found) = self.policy.dataset(&follower.schema, name).or_else(qualified) {
            return Ok(found);
        }
        match self.named.get(name).map(Vec::as_slice) {
            Some([only]) => Ok(only),
            Some(_) => Err(mistake(
                format!("several schemas have a dataset `{name}`"),
                format!("write `follows: <schema>.{name}`"),
            )),
            None => {
                let near = self.near(name);
                Err(NoChain {
                    message: format!("dataset `{name}` has no served contract"),
                    hint: near.map_or_else(
                        || "name a served dataset".to_owned(),
                        |near| format!("did you mean `{near}`?"),
                    ),
                    is_for_lack: near.is_none(),
                })
            }
        }
    }

    fn near(&self, name: &str) -> Option<&'a str> {
        let find = || self.named.keys().copied().filter(|known| is_slip(name, known)).min();
        *self.near.borrow_mut().entry(name.to_owned()).or_insert_with(find)
    }

    /// A table with no served contract that one of a dataset's keys leads to.
    fn dead_end(&self, dataset: &'a Dataset, together: bool) -> Option<&'a str> {
        let relationships = &dataset.object.relationships;
        let stated = relationships.iter().filter(|link| self.referred_to(dataset, link).is_none());
        let enforced = dataset.table.foreign_keys.iter().filter(|link| {
            (together || relationships.is_empty())
                && !self.on_table.contains_key(&(link.schema.as_str(), link.table.as_str()))
        });
        stated
            .map(|link| &link.dataset)
            .chain(enforced.map(|link| &link.table))
            .next()
            .map(String::as_str)
    }

    /// Looks for the shortest chains that have every column of `via`.
    fn shortest(
        &self,
        start: &'a Arc<Dataset>,
        target: &Dataset,
        via: &[String],
        together: bool,
    ) -> Search<'a> {
        // A place is a dataset, and the columns of `via` that the way to it has had.
        let mut seen = HashSet::from([(start.key(), BTreeSet::new())]);
        let mut ways =
            BTreeMap::from([((start.key(), BTreeSet::new()), (start, vec![Vec::new()]))]);
        let mut found = Vec::new();
        let mut passed = Vec::new();
        for length in 0..LONGEST {
            for ((_, had), (dataset, before)) in std::mem::take(&mut ways) {
                passed.push((length, dataset));
                for key in self.keys(dataset, together) {
                    let mut had = had.clone();
                    had.extend(via.iter().filter(|via| key.has(via)));
                    let longer = before.iter().take(LISTED + 1);
                    let longer =
                        longer.map(|way: &Vec<Key<'a>>| [way, &[key.clone()][..]].concat());
                    if key.leads_to(target) {
                        found.extend(longer.filter(|_| via.iter().all(|via| had.contains(via))));
                    } else if let place = (key.to.key(), had)
                        && !seen.contains(&place)
                    {
                        ways.entry(place).or_insert((key.to, Vec::new())).1.extend(longer);
                    }
                }
            }
            if !found.is_empty() {
                break;
            }
            seen.extend(ways.keys().cloned());
        }
        Search { chains: found, passed }
    }

    fn keys(&self, dataset: &'a Arc<Dataset>, together: bool) -> Vec<Key<'a>> {
        let relationships = &dataset.object.relationships;
        let stated = relationships.iter().filter_map(|link| self.stated(dataset, link));
        let enforced = dataset.table.foreign_keys.iter().filter_map(|link| {
            let to = *self.on_table.get(&(link.schema.as_str(), link.table.as_str()))?;
            let columns = stored(dataset, &link.columns)?;
            Some(Key { from: dataset, columns, to, referenced: stored(to, &link.referenced)? })
        });
        let mut keys: Vec<Key<'a>> = Vec::new();
        for key in stated.chain(enforced.filter(|_| together || relationships.is_empty())) {
            if !keys.iter().any(|known| known.leads_to(key.to) && known.pairs() == key.pairs()) {
                keys.push(key);
            }
        }
        keys
    }

    fn referred_to(&self, dataset: &Dataset, link: &Relationship) -> Option<&'a Arc<Dataset>> {
        let elsewhere = || match self.named.get(link.dataset.as_str())?.as_slice() {
            [only] => Some(*only),
            _ => None,
        };
        self.policy.dataset(&dataset.schema, &link.dataset).or_else(elsewhere)
    }

    fn stated(&self, dataset: &'a Arc<Dataset>, link: &Relationship) -> Option<Key<'a>> {
        let to = self.referred_to(dataset, link)?;
        let columns = listed(dataset, &link.from)?;
        Some(Key { from: dataset, columns, to, referenced: listed(to, &link.to)? })
    }

    /// A relationship that is skipped could leave another chain to be taken in its place.
    fn check_relationships(&self, dataset: &'a Arc<Dataset>) -> Result<(), NoChain> {
        let name = &dataset.name;
        let file = dataset.contract.file();
        if !dataset.object.unread_relationships.is_empty() {
            let message = format!("a relationship of `{name}` in {file} cannot be read");
            return Err(mistake(
                message,
                "write `{to: dataset.column}`, with a `from` on an object",
            ));
        }
        for link in &dataset.object.relationships {
            let wanted = &link.dataset;
            if self.referred_to(dataset, link).is_none() {
                let Some(near) = self.near(wanted) else { continue };
                let message = format!(
                    "a relationship of `{name}` in {file} leads to `{wanted}`, which is not served"
                );
                return Err(mistake(message, format!("did you mean `{near}`?")));
            }
            if self.stated(dataset, link).is_none() {
                let message = format!(
                    "the relationship from `{name}` to `{wanted}` in {file} names an unknown column"
                );
                return Err(mistake(message, "use the `name` of a property on each side"));
            }
        }
        Ok(())
    }
}

fn shown(keys: &[Key<'_>]) -> String {
    Vec::from_iter(keys.iter().map(Key::shown)).join(", ")
}

/// The one chain, if there is any.
fn only(mut chains: Vec<Vec<Key<'_>>>) -> Result<Option<Vec<Key<'_>>>, NoChain> {
    if chains.len() <= 1 {
        return Ok(chains.pop());
    }
    let mut listed = Vec::from_iter(chains.iter().take(LISTED).map(|keys| shown(keys)));
    listed.extend((chains.len() > LISTED).then(|| "and more".to_owned()));
    Err(mistake(
        format!("several equally short chains of keys could be followed: {}", listed.join("; ")),
        "pick one by its columns: `follows: {dataset: ..., via: [column]}`",
    ))
}
