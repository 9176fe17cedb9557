//! What the rules cover: who sees each classification in clear, and which datasets no company rule
//! reaches. It goes by roles, so it also holds for users who come by token.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ptr;

use chrono::Utc;
use pactgate_contract::company::Placed;
use pactgate_contract::document::Located;
use pactgate_contract::odcs::{FieldMasks, MaskChoice, NestedField, Object, Property, Rule};
use pactgate_contract::rules::rules_for;
use serde::Serialize;

use crate::databases::{Contracts, Databases};
use crate::model::treatment;

const PUBLIC: &str = "public";
/// The most roles that are named together. Any further ones that are needed show as [`MORE`].
const MOST_TOGETHER: usize = 3;
const MORE: &str = "…";

#[derive(Debug, Serialize)]
pub struct Coverage {
    pub classifications: Vec<Classified>,
    /// The served datasets that no company rule reaches, as `database.schema.name`. `None` without
    /// policy files.
    pub unreached: Option<Vec<String>>,
}

#[derive(Debug, Serialize)]
pub struct Classified {
    pub classification: String,
    /// The served columns that have it.
    pub columns: usize,
    /// The columns without it that the engine derives from those.
    pub derived: usize,
    /// The roles that see any of either kind in clear. `a+b` is whoever holds both.
    pub clear_for: Vec<String>,
    /// The other roles that do so under some `when`, `from` or `until`.
    pub conditional_for: Vec<String>,
}

/// Each set of roles whose holders see a column in clear, with whether they always do.
#[derive(Default)]
pub(crate) struct Viewers<'a>(BTreeMap<BTreeSet<&'a str>, bool>);

fn holds_any(held: &BTreeSet<&str>, roles: &[Located<String>]) -> bool {
    roles.iter().any(|role| role.value == PUBLIC || held.contains(role.value.as_str()))
}

fn has_ended(rule: &Rule) -> bool {
    rule.until.is_some_and(|until| until <= Utc::now())
}

impl<'a> Viewers<'a> {
    /// Adds those of one column. `rules` are the grants that leave it clear, and the restrictions
    /// that do not.
    pub fn add(&mut self, rules: &[&'a Rule]) {
        let restrictions = Vec::from_iter(rules.iter().copied().filter(|rule| !rule.is_grant));
        for grant in rules.iter().copied().filter(|rule| rule.is_grant && !has_ended(rule)) {
            let is_always = grant.when.is_none() && grant.from.or(grant.until).is_none();
            for role in &grant.roles {
                let held = (role.value != PUBLIC).then_some(role.value.as_str());
                self.search(held.into_iter().collect(), is_always, &restrictions);
            }
        }
    }

    /// Adds the holders of `held`, with whatever roles they need to be exempt from the
    /// restrictions.
    fn search(&mut self, mut held: BTreeSet<&'a str>, is_always: bool, restrictions: &[&'a Rule]) {
        let addresses = |rule: &&Rule| {
            (rule.roles.is_empty() || holds_any(&held, &rule.roles))
                && !holds_any(&held, &rule.except_roles)
        };
        let (certain, conditional): (Vec<&Rule>, Vec<&Rule>) =
            restrictions.iter().copied().filter(addresses).partition(|rule| rule.when.is_none());
        match certain.into_iter().min_by_key(|rule| rule.except_roles.len()) {
            Some(rule) if held.len() < MOST_TOGETHER || rule.except_roles.is_empty() => {
                for role in &rule.except_roles {
                    let more = held.iter().copied().chain([role.value.as_str()]).collect();
                    self.search(more, is_always, restrictions);
                }
            }
            blocking => {
                held.extend(blocking.map(|_| MORE));
                *self.0.entry(held).or_default() |= is_always && conditional.is_empty();
            }
        }
    }

    /// The names of those who always see it, or else of those who do under a condition. A set is
    /// left out if one of its roles gets as much alone.
    pub fn names(&self, always: bool) -> Vec<String> {
        let alone = |role: &&'a str| {
            self.0.get(&BTreeSet::from([*role])).is_some_and(|is_always| *is_always >= always)
        };
        let mut names = Vec::new();
        for (held, _) in self.0.iter().filter(|(_, is_always)| **is_always == always) {
            if held.is_empty() {
                names.push(PUBLIC.to_owned());
            } else if held.len() == 1 || !held.iter().any(alone) {
                names.push(Vec::from_iter(held.iter().copied()).join("+"));
            }
        }
        names
    }
}

/// What has been found of one classification.
#[derive(Default)]
struct Tally<'a> {
    columns: usize,
    derived: usize,
    viewers: Viewers<'a>,
    /// The lists of rules that `viewers` has had, by their addresses.
    seen: HashSet<Vec<usize>>,
}

/// The classifications that the engine carries into each column, by schema, dataset and name.
type Inherited<'a> = HashMap<[&'a str; 3], BTreeSet<&'a str>>;

impl Coverage {
    pub fn of(databases: &Databases) -> Self {
        let mut tallies = BTreeMap::<&str, Tally<'_>>::new();
        let mut unreached = Vec::new();
        for (name, database) in databases {
            for label in database.company.classifications().unwrap_or_default() {
                tallies.entry(label).or_default();
            }
            let inherited = inherited(database);
            for dataset in database.served() {
                let qualified = format!("{}.{}", dataset.schema, dataset.object.name.value);
                let is_withheld = database.withheld.contains_key(&qualified);
                count(database, dataset, is_withheld, &inherited, &mut tallies);
                if !database
                    .company
                    .rules()
                    .any(|rule| dataset.is_reached_by(rule) && !has_ended(rule))
                {
                    let dot = if name.is_empty() { "" } else { "." };
                    unreached.push(format!("{name}{dot}{qualified}"));
                }
            }
        }
        let classified = tallies.into_iter().map(|(label, tally)| Classified {
            classification: label.to_owned(),
            columns: tally.columns,
            derived: tally.derived,
            clear_for: tally.viewers.names(true),
            conditional_for: tally.viewers.names(false),
        });
        let has_policy = databases.values().any(|database| !database.company.files().is_empty());
        Self { classifications: classified.collect(), unreached: has_policy.then_some(unreached) }
    }
}

fn path<'a>(dataset: Placed<'a>, property: &'a Property) -> [&'a str; 3] {
    [dataset.schema, &dataset.object.name.value, &property.name.value]
}

fn inherited(database: &Contracts) -> Inherited<'_> {
    let mut fed = HashMap::<[&str; 3], Vec<[&str; 3]>>::new();
    for link in &database.links {
        let [from, to] = [&link.from, &link.to].map(|end| end.each_ref().map(String::as_str));
        fed.entry(from).or_default().push(to);
    }
    let mut inherited = Inherited::new();
    for dataset in database.served() {
        for property in dataset.object.all().filter(|own| !own.classifications.is_empty()) {
            for to in fed.get(&path(dataset, property)).into_iter().flatten() {
                let labels = property.classifications.iter().map(String::as_str);
                inherited.entry(*to).or_default().extend(labels);
            }
        }
    }
    inherited
}

fn count<'a>(
    database: &'a Contracts,
    dataset: Placed<'a>,
    is_withheld: bool,
    inherited: &Inherited<'a>,
    tallies: &mut BTreeMap<&'a str, Tally<'a>>,
) {
    let object = dataset.object;
    // Each rule that matters, with whether it treats any column.
    let mut rules: Option<Vec<(&Rule, bool)>> = None;
    let gather = || {
        let all = rules_for(dataset, &database.company).all().filter(|_| !is_withheld);
        let all = all.map(|rule| (rule, rule.may_treat(object)));
        Vec::from_iter(all.filter(|(rule, treats)| rule.is_grant || *treats))
    };
    for (column_id, property) in object.all().enumerate() {
        let own = BTreeSet::from_iter(property.classifications.iter().map(String::as_str));
        let derived = inherited.get(&path(dataset, property)).into_iter().flatten().copied();
        for label in own.iter().copied().chain(derived.filter(|label| !own.contains(label))) {
            let tally = tallies.entry(label).or_default();
            tally.columns += usize::from(own.contains(label));
            tally.derived += usize::from(!own.contains(label));
            let mut bearing: Vec<&Rule> = Vec::new();
            for &(rule, treats) in rules.get_or_insert_with(gather).iter() {
                let is_clear = !treats || leaves_clear(rule, object, column_id, label);
                bearing.extend((is_clear == rule.is_grant).then_some(rule));
            }
            let addresses = bearing.iter().map(|rule| ptr::from_ref::<Rule>(rule).addr());
            if tally.seen.insert(addresses.collect()) {
                tally.viewers.add(&bearing);
            }
        }
    }
}

/// Whether a rule leaves as it is any part of a column that has a classification.
fn leaves_clear(rule: &Rule, object: &Object, column_id: usize, label: &str) -> bool {
    let masks = match treatment(rule, object, column_id) {
        Some(Some(MaskChoice::Fields(masks))) => masks,
        other => return other == Some(None),
    };
    let FieldMasks { whole, fields } = &*masks;
    let nested = object.all().nth(column_id).into_iter().flat_map(|property| &property.nested);
    let labelled: Vec<&NestedField> =
        nested.filter(|field| field.classifications.iter().any(|own| own == label)).collect();
    let is_covered =
        |field: &&NestedField| fields.iter().any(|(path, _)| field.keys.starts_with(&path.0));
    whole.is_none() && (labelled.is_empty() || !labelled.iter().all(is_covered))
}
