//! The foreign keys by which one dataset follows another.
//!
//! The link is the one shortest chain of keys to the target, or else one key from the target. It is
//! sought first among each dataset's `relationships`, or the engine's keys where it has none, and
//! then among both kinds together.

use std::collections::{BTreeSet, HashMap, HashSet};

use pactgate_contract::company::Placed;
use pactgate_contract::odcs::{Follows, Relationship};
use pactgate_contract::table::{ForeignKey, Table, TableColumn};
use pactgate_sql::syntax::truncate_name;

use super::{Known, Unknown, keys};

/// The most keys in one chain.
const LONGEST: usize = 8;

const NO_CHAIN: Unknown = Unknown("a rule follows no single chain of keys");

/// A served dataset, on its table.
#[derive(Clone, Copy)]
pub struct Stored<'a> {
    /// A number that no other dataset has.
    pub id: usize,
    pub placed: Placed<'a>,
    pub table: &'a Table,
    /// The table's column for each of the object's stored properties.
    pub columns: &'a [TableColumn],
}

/// One step of a chain: to the rows of `to` whose `theirs` equal the `own` of the row before.
#[derive(Clone)]
pub struct Hop<'a> {
    pub own: Vec<&'a TableColumn>,
    pub to: Stored<'a>,
    pub theirs: Vec<&'a TableColumn>,
}

/// The datasets of one database, as keys and rules refer to them.
#[derive(Default)]
pub struct ForeignKeys<'a> {
    by_name: HashMap<&'a str, Vec<Stored<'a>>>,
    /// By the engine's schema and table.
    by_table: HashMap<(&'a str, &'a str), Stored<'a>>,
}

/// How the search has got to a dataset.
struct Way<'a> {
    end: Stored<'a>,
    hops: Vec<Hop<'a>>,
    /// Whether another way of this length gets there too.
    has_rival: bool,
}

impl<'a> Stored<'a> {
    fn name(self) -> &'a str {
        truncate_name(&self.placed.object.name.value)
    }

    /// Each stored column that the contract lists, after its name there.
    fn listed(self) -> impl Iterator<Item = (&'a str, &'a TableColumn)> {
        let properties = self.placed.object.properties.iter();
        properties.map(|property| property.name.value.as_str()).zip(self.columns)
    }

    /// Columns by the contract's names, or by the engine's where the contract has no such name.
    fn by_contract(self, names: &[String]) -> Option<Vec<&'a TableColumn>> {
        let column = |name: &String| {
            let listed = self.listed().find(|(listed, _)| *listed == name.as_str());
            listed.map(|(_, column)| column).or_else(|| self.table.column(name).ok())
        };
        names.iter().map(column).collect()
    }

    fn by_engine(self, names: &[String]) -> Option<Vec<&'a TableColumn>> {
        names.iter().map(|name| self.table.column(name).ok()).collect()
    }

    /// Whether `via`, which is `column` or `dataset.column`, is among these columns of it.
    fn has(self, columns: &[&TableColumn], via: &str) -> bool {
        columns.iter().any(|column| {
            let listed = self.listed().find(|(_, stored)| stored.name == column.name);
            let name = listed.map_or(column.name.as_str(), |(name, _)| name);
            via == name || via == format!("{}.{name}", self.name())
        })
    }
}

impl Hop<'_> {
    fn is_same(&self, other: &Self) -> bool {
        let pairs = |hop: &Self| -> BTreeSet<[String; 2]> {
            let pairs = hop.own.iter().zip(&hop.theirs);
            pairs.map(|(own, theirs)| [own.name.clone(), theirs.name.clone()]).collect()
        };
        self.to.table.is_same(other.to.table) && pairs(self) == pairs(other)
    }
}

impl<'a> ForeignKeys<'a> {
    pub fn of(datasets: &[Stored<'a>]) -> Self {
        let mut keys = Self::default();
        for &dataset in datasets {
            keys.by_name.entry(dataset.name()).or_default().push(dataset);
            let Table { schema, name, .. } = dataset.table;
            let chosen = keys.by_table.entry((schema.as_str(), name.as_str())).or_insert(dataset);
            if dataset.name() == name.as_str() {
                *chosen = dataset;
            }
        }
        keys
    }

    /// The steps from a dataset to the one that it follows. There is at least one.
    pub fn chain(&self, from: Stored<'a>, follows: &Follows) -> Known<Vec<Hop<'a>>> {
        let target = self.target(from, &follows.dataset).ok_or(NO_CHAIN)?;
        for both_kinds in [false, true] {
            let mut ways = self.shortest(from, target, &follows.via, both_kinds);
            if ways.is_empty() {
                ways = self.backwards(from, target, &follows.via, both_kinds);
            }
            let Some(Way { hops, has_rival, .. }) = ways.pop() else { continue };
            if has_rival || !ways.is_empty() {
                return Err(NO_CHAIN);
            }
            let is_exact = |hop: &Hop<'_>| {
                hop.own.iter().chain(&hop.theirs).all(|column| keys::is_exact(column))
            };
            if !hops.iter().all(is_exact) {
                return Err(Unknown("a rule follows a key of a type that verify does not compare"));
            }
            return Ok(hops);
        }
        Err(NO_CHAIN)
    }

    fn in_schema(&self, schema: &str, name: &str) -> Option<Stored<'a>> {
        self.by_name.get(name)?.iter().find(|dataset| dataset.placed.schema == schema).copied()
    }

    fn anywhere(&self, name: &str) -> Option<Stored<'a>> {
        if let [only] = self.by_name.get(name)?.as_slice() { Some(*only) } else { None }
    }

    fn target(&self, from: Stored<'a>, name: &str) -> Option<Stored<'a>> {
        self.in_schema(from.placed.schema, name)
            .or_else(|| {
                name.split_once('.').and_then(|(schema, name)| self.in_schema(schema, name))
            })
            .or_else(|| self.anywhere(name))
    }

    /// The shortest ways to the target that have every column of `via`.
    fn shortest(
        &self,
        start: Stored<'a>,
        target: Stored<'a>,
        via: &[String],
        both_kinds: bool,
    ) -> Vec<Way<'a>> {
        // Ways are told apart by where they end, and by which columns of `via` they have had.
        let first = Way { end: start, hops: Vec::new(), has_rival: false };
        let mut ways = HashMap::from([((start.id, vec![false; via.len()]), first)]);
        let mut visited = HashSet::<(usize, Vec<bool>)>::new();
        let mut arrived = Vec::new();
        for _ in 0..LONGEST {
            visited.extend(ways.keys().cloned());
            for ((_, had), way) in std::mem::take(&mut ways) {
                for hop in self.keys(way.end, both_kinds) {
                    let has =
                        |(column, had): (&String, &bool)| *had || way.end.has(&hop.own, column);
                    let had: Vec<bool> = via.iter().zip(&had).map(has).collect();
                    let is_last = hop.to.table.is_same(target.table);
                    let end = if is_last { target } else { hop.to };
                    let mut hops = way.hops.clone();
                    hops.push(Hop { to: end, ..hop });
                    let longer = Way { end, hops, has_rival: way.has_rival };
                    let place = (end.id, had);
                    if is_last {
                        arrived.extend((!place.1.contains(&false)).then_some(longer));
                    } else if !visited.contains(&place) {
                        ways.entry(place).and_modify(|way| way.has_rival = true).or_insert(longer);
                    }
                }
            }
            if !arrived.is_empty() {
                break;
            }
        }
        arrived
    }

    /// Each key from the target to `start` that has every column of `via`, turned round.
    fn backwards(
        &self,
        start: Stored<'a>,
        target: Stored<'a>,
        via: &[String],
        both_kinds: bool,
    ) -> Vec<Way<'a>> {
        let mut ways = Vec::new();
        for Hop { own, to, theirs } in self.keys(target, both_kinds) {
            if to.table.is_same(start.table) && via.iter().all(|column| target.has(&own, column)) {
                let hop = Hop { own: theirs, to: target, theirs: own };
                ways.push(Way { end: target, hops: vec![hop], has_rival: false });
            }
        }
        ways
    }

    /// A dataset's keys to served datasets, each once.
    fn keys(&self, from: Stored<'a>, both_kinds: bool) -> Vec<Hop<'a>> {
        let stated = &from.placed.object.relationships;
        let mut all = Vec::from_iter(stated.iter().filter_map(|key| self.stated(from, key)));
        if both_kinds || stated.is_empty() {
            all.extend(from.table.foreign_keys.iter().filter_map(|key| self.enforced(from, key)));
        }
        let mut distinct = Vec::<Hop<'a>>::new();
        for hop in all {
            if !distinct.iter().any(|known| known.is_same(&hop)) {
                distinct.push(hop);
            }
        }
        distinct
    }

    fn stated(&self, from: Stored<'a>, key: &Relationship) -> Option<Hop<'a>> {
        let nearby = self.in_schema(from.placed.schema, &key.dataset);
        let to = nearby.or_else(|| self.anywhere(&key.dataset))?;
        Some(Hop { own: from.by_contract(&key.from)?, to, theirs: to.by_contract(&key.to)? })
    }

    fn enforced(&self, from: Stored<'a>, key: &'a ForeignKey) -> Option<Hop<'a>> {
        let to = *self.by_table.get(&(key.schema.as_str(), key.table.as_str()))?;
        Some(Hop { own: from.by_engine(&key.columns)?, to, theirs: to.by_engine(&key.referenced)? })
    }
}
