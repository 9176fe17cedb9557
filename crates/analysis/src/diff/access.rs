//! Compares what two versions of a dataset's rules do.
//!
//! Each role, and each condition beneath the `AND`s and `OR`s, is a fact that can be true or false
//! by itself. So whatever is found to be no wider is no wider, and two conditions that differ are
//! taken to be able to differ in both directions.

use std::collections::{BTreeMap, BTreeSet};

use pactgate_contract::document::Located;
use pactgate_contract::edit::Loss;
use pactgate_contract::odcs::{Contract, MaskChoice, Object, Property, Rule, Server};
use pactgate_contract::rules::rules_for;
use pactgate_sql::functions::Mask;

use super::cells::{self, ColumnRules, Masking, State, Step, is_no_wider, words};
use super::logic::{FALSE, Formula, Logic, TRUE};
use super::{Code, Dimension, Files, Format, Notes, Users};
use crate::model::{Datum, Term, treatment};
use crate::tree;

const ROLE: &str = "role ";
/// A rule, with when it applies and when it admits a row.
type Applied<'a> = (&'a Rule, Formula, Formula);

#[derive(Default)]
struct Effect<'a> {
    grants: Vec<Applied<'a>>,
    restrictions: Vec<Applied<'a>>,
    exists: Formula,
    rows: Formula,
}

/// A term as a formula. `sense` tells "is true" from "is not false". `AND` and `OR` work alike
/// under both.
fn condition(logic: &mut Logic, term: &Term, sense: &str) -> Formula {
    match term {
        Term::Constant(Datum::Bool(truth)) => Formula::from(*truth),
        Term::Call(name, operands) if name == "AND" || name == "OR" => {
            let parts: Vec<Formula> =
                operands.iter().map(|operand| condition(logic, operand, sense)).collect();
            parts
                .into_iter()
                .reduce(|a, b| if name == "AND" { logic.and(a, b) } else { logic.or(a, b) })
                .unwrap_or(FALSE)
        }
        Term::Call(name, operands) => {
            logic.fact(format!("{sense} {name} {:?}", operands.iter().collect::<Vec<_>>()))
        }
        Term::Quantified { operands, operator, all: false }
            if let [value, Term::Call(name, items)] = &**operands
                && name == "ARRAY" =>
        {
            items.iter().fold(FALSE, |any, item| {
                let fact = logic.fact(format!("{sense} {operator} {:?}", [value, item]));
                logic.or(any, fact)
            })
        }
        other => logic.fact(format!("{sense} {other:?}")),
    }
}

fn written(logic: &mut Logic, sql: Option<&Located<String>>, sense: &str) -> Formula {
    sql.map_or(TRUE, |sql| match Term::parse(&sql.value) {
        Ok(term) => condition(logic, &term, sense),
        Err(_) => logic.fact(format!("{sense} {}", sql.value.trim())),
    })
}

fn holds(logic: &mut Logic, roles: &[Located<String>]) -> Formula {
    roles.iter().fold(FALSE, |any, role| {
        let held =
            if role.value == "public" { TRUE } else { logic.fact(format!("{ROLE}{}", role.value)) };
        logic.or(any, held)
    })
}

impl<'a> Effect<'a> {
    fn of(logic: &mut Logic, contract: &'a Contract, object: &'a Object) -> Self {
        let rules = rules_for(object, contract);
        let mut effect = Self::default();
        for rule in rules.grants {
            let held = holds(logic, &rule.roles);
            let when = written(logic, rule.when.as_ref(), "true");
            let applies = logic.and(held, when);
            let rows = written(logic, rule.rows.as_ref(), "true");
            let admits = logic.and(applies, rows);
            effect.exists = logic.or(effect.exists, applies);
            effect.rows = logic.or(effect.rows, admits);
            effect.grants.push((rule, applies, admits));
        }
        for rule in rules.restrictions {
            let held = if rule.roles.is_empty() { TRUE } else { holds(logic, &rule.roles) };
            let excepted = holds(logic, &rule.except_roles);
            let when = written(logic, rule.when.as_ref(), "not false");
            let held = logic.without(held, excepted);
            let rows = written(logic, rule.rows.as_ref(), "true");
            let applies = logic.and(held, when);
            let admits = logic.choose([applies, rows, TRUE]);
            effect.rows = logic.and(effect.rows, admits);
            effect.restrictions.push((rule, applies, admits));
        }
        effect
    }

    fn cell(&self, logic: &mut Logic, property: &Property) -> ColumnRules {
        let masking = |mask: &MaskChoice| Masking::of(mask, property);
        let mut shown: Vec<_> = self
            .grants
            .iter()
            .filter_map(|grant| Some((treatment(grant.0, property)?, grant)))
            .collect();
        shown.sort_by_key(|(mask, _)| mask.is_some());
        let mut parts: Vec<(State, Formula)> = Vec::new();
        let mut left = TRUE;
        let mut present = FALSE;
        for (mask, &(_, applies, admits)) in shown {
            parts.push((Some(mask.map(masking).into_iter().collect()), logic.and(left, admits)));
            left = logic.without(left, admits);
            present = logic.or(present, applies);
        }
        parts.push((
            Some(vec![masking(&MaskChoice::Named(Mask::ReplaceWithNull))]),
            logic.and(left, present),
        ));
        parts.push((None, logic.without(TRUE, present)));
        let step = |&(rule, applies, _): &Applied<'_>| match treatment(rule, property) {
            Some(None) => None,
            hidden_or_masked => {
                Some(Step { applies, masking: hidden_or_masked.flatten().map(masking) })
            }
        };
        ColumnRules { granted: parts, steps: self.restrictions.iter().filter_map(step).collect() }
    }
}

struct Comparison<'a, 'b> {
    logic: Logic,
    dataset: &'a str,
    roles: BTreeSet<&'a String>,
    users: &'a Users,
    notes: &'a mut Notes<'b>,
    /// When anything is lost.
    narrowed: Formula,
}

/// What a change takes from whom, in one dataset.
#[derive(Debug)]
pub(super) struct Losses {
    logic: Logic,
    narrowed: Formula,
    /// When the dataset exists afterwards.
    exists: Formula,
}

/// Whether a formula can be true for a holder of exactly these roles.
fn reaches(logic: &Logic, when: Formula, held: &[String]) -> bool {
    logic.can_hold(when, |fact| {
        fact.strip_prefix(ROLE).map(|role| held.iter().any(|own| own == role))
    })
}

impl Losses {
    pub fn of(&self, roles: &[String]) -> Loss {
        match reaches(&self.logic, self.narrowed, roles) {
            _ if self.logic.is_exhausted() => Loss::Part,
            false => Loss::Nothing,
            true if reaches(&self.logic, self.exists, roles) => Loss::Part,
            true => Loss::All,
        }
    }
}

impl Comparison<'_, '_> {
    fn note(&mut self, code: Code, column: Option<&str>, when: Formula, what: &str) {
        if when == FALSE {
            return;
        }
        if code == Code::AccessNarrowed {
            self.narrowed = self.logic.or(self.narrowed, when);
        }
        let reaches = |held: &[String]| reaches(&self.logic, when, held);
        let roles: Vec<String> = match reaches(&[]) {
            true => vec!["public".to_owned()],
            false => self
                .roles
                .iter()
                .map(|role| (*role).clone())
                .filter(|role| reaches(std::slice::from_ref(role)))
                .collect(),
        };
        let who =
            if roles.is_empty() { "holders of several roles".to_owned() } else { roles.join(", ") };
        let users = self
            .users
            .iter()
            .filter(|(_, roles)| reaches(roles))
            .map(|(name, _)| name.clone())
            .collect();
        let change =
            self.notes.add(code, (Some(self.dataset), column), format!("{what}, for {who}"));
        change.roles = roles;
        change.users = users;
    }

    /// Declares the facts role by role. A diagram stays small only if each role's conditions, old
    /// and new, are next to it.
    fn order_facts(&mut self, versions: [Option<(&Contract, &Object)>; 2]) {
        let versions = versions.into_iter().flatten();
        let mut rules = Vec::from_iter(
            versions.flat_map(|(contract, object)| rules_for(object, contract).all()),
        );
        rules.sort_by_key(|rule| rule.roles.first().map(|role| &role.value));
        for rule in rules {
            written(&mut self.logic, rule.rows.as_ref(), "true");
            written(
                &mut self.logic,
                rule.when.as_ref(),
                if rule.is_grant { "true" } else { "not false" },
            );
            holds(&mut self.logic, &rule.except_roles);
            holds(&mut self.logic, &rule.roles);
        }
    }

    fn run(mut self, [old, new]: [Option<(&Contract, &Object)>; 2]) -> Losses {
        self.order_facts([old, new]);
        let [was, now] = [old, new].map(|side| {
            side.map_or_else(Effect::default, |(contract, object)| {
                Effect::of(&mut self.logic, contract, object)
            })
        });
        for (code, from, to, verb) in [
            (Code::AccessWidened, &was, &now, "gained"),
            (Code::AccessNarrowed, &now, &was, "lost"),
        ] {
            let dataset = self.logic.without(to.exists, from.exists);
            let rows = self.logic.without(to.rows, from.rows);
            let rows = self.logic.and(rows, from.exists);
            self.note(code, None, dataset, &format!("the dataset is {verb}"));
            self.note(code, None, rows, &format!("rows may be {verb}"));
        }
        if let Some(((_, before), (_, after))) = old.zip(new) {
            self.columns([before, after], [&was, &now]);
        }
        if self.logic.is_exhausted() {
            self.note(Code::AccessWidened, None, TRUE, "the rules are too intricate to compare");
        }
        Losses { logic: self.logic, narrowed: self.narrowed, exists: now.exists }
    }

    fn columns(&mut self, [before, after]: [&Object; 2], [was, now]: [&Effect<'_>; 2]) {
        // That a column is removed is noted with the contract's shape.
        for removed in
            before.all().filter(|old| after.all().all(|new| new.name.value != old.name.value))
        {
            let absent = was.cell(&mut self.logic, removed).absent(&mut self.logic);
            let lost = self.logic.without(was.exists, absent);
            self.narrowed = self.logic.or(self.narrowed, lost);
        }
        let in_both = self.logic.and(was.rows, now.rows);
        for property in after.all() {
            let name = &property.name.value;
            let earlier = before.all().find(|old| old.name.value == *name);
            let absent = || ColumnRules { granted: vec![(None, TRUE)], steps: Vec::new() };
            let old = earlier.map_or_else(absent, |old| was.cell(&mut self.logic, old));
            let new = now.cell(&mut self.logic, property);
            let Some([olds, news]) = cells::states(&mut self.logic, old, new) else {
                return self.logic.give_up();
            };
            for (new, is_new) in news {
                for (old, was_old) in olds.iter().filter(|(old, _)| **old != new) {
                    let both = self.logic.and(is_new, *was_old);
                    let what = format!("{} becomes {}", words(old), words(&new));
                    let when = self.logic.and(both, in_both);
                    for (code, from, to) in
                        [(Code::AccessWidened, old, &new), (Code::AccessNarrowed, &new, old)]
                    {
                        self.note(
                            code,
                            Some(name),
                            if is_no_wider(to, from) { FALSE } else { when },
                            &what,
                        );
                    }
                }
            }
        }
    }
}

/// What decides which stored values a dataset's names mean.
fn sources(object: &Object, other: &Object) -> Vec<String> {
    let stored = |name: &Located<String>, physical: &Option<Located<String>>| {
        physical.as_ref().unwrap_or(name).value.clone()
    };
    let shared = object
        .properties
        .iter()
        .filter(|column| other.all().any(|own| own.name.value == column.name.value));
    let mut all: Vec<String> = shared
        .map(|Property { name, physical_name, .. }| {
            format!("{}: {}", name.value, stored(name, physical_name))
        })
        .collect();
    all.sort();
    all.push(stored(&object.name, &object.physical_name));
    all
}

/// Notes the rules that change though nobody edited them. A column that a rule reads can come or go
/// in a mapping table, or get another type, which decides how a file's text compares.
pub(super) fn rebindings(
    old: &Contract,
    new: &Contract,
    all: &Files,
    format: Format,
    notes: &mut Notes<'_>,
) {
    let columns = |object: &Object| {
        object.all().map(|column| column.name.value.clone()).collect::<BTreeSet<_>>()
    };
    for after in new.written().0 {
        let name = after.name.value.as_str();
        let Some(before) = old.written().0.iter().find(|object| object.name.value == name) else {
            continue;
        };
        let conditions = all
            .values()
            .flat_map(|contract| contract.rules())
            .flat_map(|rule| rule.rows.iter().chain(&rule.when));
        let reads_it = |sql: &&str| {
            let sql = sql.to_lowercase();
            (sql.contains("select") || sql.contains("table")) && sql.contains(&name.to_lowercase())
        };
        let mut reading: Vec<&str> =
            conditions.map(|sql| sql.value.as_str()).filter(reads_it).collect();
        if columns(before) != columns(after) && !reading.is_empty() {
            let what = "a rule reads it, and may now take a name for another column";
            notes.add(Code::AccessWidened, (Some(name), None), what);
        }
        for rule in rules_for(after, new).all() {
            reading.extend(rule.rows.iter().map(|rows| rows.value.as_str()));
            reading.extend(rule.masks.iter().filter_map(|(_, mask)| match &mask.value {
                MaskChoice::Sql(sql) => Some(sql.as_str()),
                MaskChoice::Named(_) => None,
            }));
        }
        let read: BTreeSet<usize> =
            reading.into_iter().flat_map(|sql| after.mentioned(sql)).collect();
        for column in read.into_iter().filter_map(|column_id| after.properties.get(column_id)) {
            let is_retyped = |old: &Property| {
                old.name.value == column.name.value
                    && (&old.declared_type, &old.dates) != (&column.declared_type, &column.dates)
            };
            if format == Format::Current && before.properties.iter().any(is_retyped) {
                notes.add(
                    Code::AccessWidened,
                    (Some(name), Some(&column.name.value)),
                    "a rule reads it, and its type changes",
                );
            }
        }
    }
}

/// Where a contract says that its data is, as releases of this format judge it. Each is a server, a
/// catalog and a schema; a name that holds a variable stands as a schema.
fn locations(contract: &Contract, format: Format) -> Vec<[Option<String>; 3]> {
    let mut all = Vec::new();
    match format {
        Format::First => {
            let written = tree::of(contract);
            for server in tree::list(&written, "servers") {
                let part = |key: &str| tree::member(server, key).as_str().map(str::to_owned);
                all.push(["server", "catalog", "schema"].map(part));
            }
        }
        Format::Current => {
            for Server { name, catalog, schema } in contract.servers() {
                all.push([Some(name.value.clone()), catalog.clone(), schema.clone()]);
            }
            for name in contract.variable_names() {
                all.push([None, None, Some(name.clone())]);
            }
        }
    }
    all.retain(|[_, catalog, schema]| catalog.is_some() || schema.is_some());
    all
}

/// Notes who gains or loses what, and gives what is lost of each dataset.
pub(super) fn compare(
    old: Option<&Contract>,
    new: Option<&Contract>,
    users: &Users,
    format: Format,
    notes: &mut Notes<'_>,
) -> BTreeMap<String, Losses> {
    // Two drafts are compared as they would be served.
    let both_unserved = [old, new].iter().all(|side| side.is_some_and(|side| !side.is_served()));
    let [old, new] = [old, new].map(|side| side.filter(|side| side.is_served() || both_unserved));
    let [old_locations, new_locations] =
        [old, new].map(|side| side.map_or_else(Vec::new, |side| locations(side, format)));
    let names: BTreeSet<&str> =
        [old, new].into_iter().flatten().flat_map(Contract::dataset_names).collect();
    let mut losses = BTreeMap::new();
    for dataset in names {
        let pair = [old, new].map(|side| {
            let contract = side?;
            Some((contract, contract.objects.iter().find(|object| object.name.value == dataset)?))
        });
        let rules =
            pair.iter().flatten().flat_map(|(contract, object)| rules_for(object, contract).all());
        let roles = rules
            .flat_map(|rule| rule.roles.iter().chain(&rule.except_roles))
            .map(|role| &role.value)
            .collect();
        let comparison =
            Comparison { logic: Logic::default(), dataset, roles, users, notes, narrowed: FALSE };
        losses.insert(dataset.to_owned(), comparison.run(pair));
        match pair {
            // Other datasets' rules may read it, so this counts even where it has no grant.
            [Some((_, a)), Some((_, b))]
                if sources(a, b) != sources(b, a) || old_locations != new_locations =>
            {
                notes.add(
                    Code::AccessWidened,
                    (Some(dataset), None),
                    "its names now stand for other stored data",
                );
            }
            [None, Some(_)] | [Some(_), None]
                if notes.changes.iter().all(|change| change.dimension != Dimension::Access) =>
            {
                let what = "whether rules can read it changes";
                let change = notes.add(Code::MetadataChanged, (Some(dataset), None), what);
                change.dimension = Dimension::Access;
            }
            _ => {}
        }
    }
    losses
}
