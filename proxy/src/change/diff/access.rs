//! Compares what two versions of a dataset's rules do.
//!
//! Each role, and each condition beneath the `AND`s and `OR`s, is a fact that can be true or false by
//! itself. So whatever is found to be no wider is no wider, and two conditions that differ are taken
//! to be able to differ in both directions.

use std::collections::{BTreeMap, BTreeSet};

use policy_compiler::Contract;
use policy_compiler::document::Located;
use policy_compiler::model::{Mask, MaskChoice, Object, Property, Rule};

use super::logic::{FALSE, Formula, Logic, TRUE};
use super::{Code, Dimension, Files, Notes, Users};
use crate::change::tree;
use crate::verify::model::{Term, treatment};

const ROLE: &str = "role ";

/// The masks that a cell goes through, in order. `None` is a cell that is not there.
type State = Option<Vec<Masking>>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Masking {
    name: String,
    /// Whether its result depends on nothing but the cell.
    is_closed: bool,
}

/// A rule, with when it applies and when it admits a row.
type Applied<'a> = (&'a Rule, Formula, Formula);

#[derive(Default)]
struct Effect<'a> {
    grants: Vec<Applied<'a>>,
    restrictions: Vec<Applied<'a>>,
    exists: Formula,
    rows: Formula,
}

/// `sense` tells apart "is true" from "is not false". `AND` and `OR` work alike under both.
fn condition(logic: &mut Logic, term: &Term, sense: &str) -> Formula {
    match term {
        Term::Constant(crate::verify::model::Datum::Bool(truth)) => Formula::from(*truth),
        Term::Call(name, operands) if name == "AND" || name == "OR" => {
            let parts: Vec<Formula> =
                operands.iter().map(|it| condition(logic, it, sense)).collect();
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
        let (own, root) = (&object.policy, contract.written().1);
        let mut effect = Self::default();
        for rule in own.grants.iter().chain(&root.grants) {
            let (held, when) =
                (holds(logic, &rule.roles), written(logic, rule.when.as_ref(), "true"));
            let (applies, rows) =
                (logic.and(held, when), written(logic, rule.rows.as_ref(), "true"));
            let admits = logic.and(applies, rows);
            (effect.exists, effect.rows) =
                (logic.or(effect.exists, applies), logic.or(effect.rows, admits));
            effect.grants.push((rule, applies, admits));
        }
        for rule in own.restrictions.iter().chain(&root.restrictions) {
            let held = if rule.roles.is_empty() { TRUE } else { holds(logic, &rule.roles) };
            let (excepted, when) =
                (holds(logic, &rule.except_roles), written(logic, rule.when.as_ref(), "not false"));
            let (held, rows) =
                (logic.without(held, excepted), written(logic, rule.rows.as_ref(), "true"));
            let applies = logic.and(held, when);
            let admits = logic.choose([applies, rows, TRUE]);
            effect.rows = logic.and(effect.rows, admits);
            effect.restrictions.push((rule, applies, admits));
        }
        effect
    }

    /// For each state of a column's cell in a visible row, when it has that state.
    fn cells(&self, logic: &mut Logic, property: &Property) -> BTreeMap<State, Formula> {
        let masking = |mask: &MaskChoice| match mask {
            MaskChoice::Named(mask) => Masking { name: mask.name().to_owned(), is_closed: true },
            MaskChoice::Sql(sql) => {
                let (term, mut is_closed) = (Term::parse(sql), true);
                term.iter().for_each(|it| {
                    it.visit(&mut |it| {
                        is_closed &=
                            !matches!(it, Term::Name(_, name) if *name != property.name.value)
                    })
                });
                Masking { name: format!("`{}`", sql.trim()), is_closed: is_closed && term.is_ok() }
            }
        };
        let mut shown: Vec<_> =
            self.grants.iter().filter_map(|it| Some((treatment(it.0, property)?, it))).collect();
        shown.sort_by_key(|(mask, _)| mask.is_some());
        let (mut parts, mut left, mut present) = (Vec::<(State, Formula)>::new(), TRUE, FALSE);
        for (mask, &(_, applies, admits)) in shown {
            parts.push((Some(mask.map(masking).into_iter().collect()), logic.and(left, admits)));
            (left, present) = (logic.without(left, admits), logic.or(present, applies));
        }
        parts.push((
            Some(vec![masking(&MaskChoice::Named(Mask::ReplaceWithNull))]),
            logic.and(left, present),
        ));
        parts.push((None, logic.without(TRUE, present)));
        for &(rule, applies, _) in &self.restrictions {
            let after = |state: &State| match treatment(rule, property) {
                None => None,
                Some(mask) => {
                    state.clone().map(|chain| chain.into_iter().chain(mask.map(masking)).collect())
                }
            };
            let split = |(state, when): (State, Formula)| {
                [(after(&state), logic.and(when, applies)), (state, logic.without(when, applies))]
            };
            parts = parts.into_iter().flat_map(split).filter(|(_, when)| *when != FALSE).collect();
            parts = merged(logic, parts).into_iter().collect();
        }
        merged(logic, parts)
    }
}

fn merged(logic: &mut Logic, parts: Vec<(State, Formula)>) -> BTreeMap<State, Formula> {
    let mut states = BTreeMap::new();
    for (state, when) in parts {
        let known = states.entry(state).or_insert(FALSE);
        *known = logic.or(*known, when);
    }
    states
}

/// Whether a cell in state `new` can be worked out from one in state `old`.
fn is_no_wider(new: &State, old: &State) -> bool {
    let ends_with =
        |chain: &[Masking], mask: Mask| chain.last().is_some_and(|it| it.name == mask.name());
    match (new, old) {
        (None, _) => true,
        (_, None) => false,
        (Some(new), _) if ends_with(new, Mask::ReplaceWithNull) => true,
        (Some(new), Some(old)) => {
            new.strip_prefix(old.as_slice()).is_some_and(|rest| rest.iter().all(|it| it.is_closed))
        }
    }
}

fn words(state: &State) -> String {
    match state.as_deref() {
        None => "absent".to_owned(),
        Some([]) => "clear".to_owned(),
        Some(chain) => chain.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(" then "),
    }
}

struct Comparison<'a, 'b> {
    logic: Logic,
    dataset: &'a str,
    roles: BTreeSet<&'a String>,
    users: &'a Users,
    notes: &'a mut Notes<'b>,
}

impl Comparison<'_, '_> {
    fn note(&mut self, code: Code, column: Option<&str>, when: Formula, what: &str) {
        if when == FALSE {
            return;
        }
        let reaches = |held: &[String]| {
            self.logic.can_hold(when, |fact| {
                Some(held.iter().any(|it| Some(it.as_str()) == fact.strip_prefix(ROLE)))
                    .filter(|_| fact.starts_with(ROLE))
            })
        };
        let roles: Vec<String> = match reaches(&[]) {
            true => vec!["public".to_owned()],
            false => self
                .roles
                .iter()
                .map(|it| (*it).clone())
                .filter(|it| reaches(std::slice::from_ref(it)))
                .collect(),
        };
        let who =
            if roles.is_empty() { "holders of several roles".to_owned() } else { roles.join(", ") };
        let users = self
            .users
            .iter()
            .filter(|(_, user)| reaches(&user.roles))
            .map(|(name, _)| name.clone())
            .collect();
        let change =
            self.notes.add(code, (Some(self.dataset), column), format!("{what}, for {who}"));
        (change.roles, change.users) = (roles, users);
    }

    fn run(&mut self, [old, new]: [Option<(&Contract, &Object)>; 2]) {
        let [was, now] = [old, new].map(|it| {
            it.map_or_else(Effect::default, |(contract, object)| {
                Effect::of(&mut self.logic, contract, object)
            })
        });
        for (code, from, to, verb) in [
            (Code::AccessWidened, &was, &now, "gained"),
            (Code::AccessNarrowed, &now, &was, "lost"),
        ] {
            let (dataset, rows) = (
                self.logic.without(to.exists, from.exists),
                self.logic.without(to.rows, from.rows),
            );
            let rows = self.logic.and(rows, from.exists);
            self.note(code, None, dataset, &format!("the dataset is {verb}"));
            self.note(code, None, rows, &format!("rows may be {verb}"));
        }
        let (Some((_, before)), Some((_, after))) = (old, new) else { return };
        let in_both = self.logic.and(was.rows, now.rows);
        for property in after.all() {
            let name = &property.name.value;
            let earlier = before.all().find(|it| it.name.value == *name);
            let olds =
                earlier.map_or_else(|| [(None, TRUE)].into(), |it| was.cells(&mut self.logic, it));
            for (new, is_new) in now.cells(&mut self.logic, property) {
                for (old, was_old) in olds.iter().filter(|(old, _)| **old != new) {
                    let (both, what) = (
                        self.logic.and(is_new, *was_old),
                        format!("{} becomes {}", words(old), words(&new)),
                    );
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
        if self.logic.is_exhausted() {
            self.note(Code::AccessWidened, None, TRUE, "the rules are too intricate to compare");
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
        .filter(|it| other.all().any(|own| own.name.value == it.name.value));
    let mut all: Vec<String> = shared
        .map(|it| format!("{}: {}", it.name.value, stored(&it.name, &it.physical_name)))
        .collect();
    all.sort();
    all.push(stored(&object.name, &object.physical_name));
    all
}

/// In a rule's subquery, a name that the mapping table lacks means the outer row's column. So the
/// table's gaining or losing a column can change a rule that nobody edited.
pub(super) fn rebindings(old: &Contract, new: &Contract, all: &Files, notes: &mut Notes<'_>) {
    let columns = |it: &Object| it.all().map(|it| it.name.value.clone()).collect::<BTreeSet<_>>();
    let is_read = |dataset: &str| {
        let blocks = all.values().flat_map(|it| {
            let (objects, root) = it.written();
            objects.iter().map(|it| &it.policy).chain([root])
        });
        let rules = blocks.flat_map(|it| it.grants.iter().chain(&it.restrictions));
        let mut conditions =
            rules.flat_map(|it| it.rows.iter().chain(&it.when)).map(|it| it.value.to_lowercase());
        conditions.any(|it| {
            (it.contains("select") || it.contains("table")) && it.contains(&dataset.to_lowercase())
        })
    };
    for after in new.written().0 {
        let name = after.name.value.as_str();
        let before = old.written().0.iter().find(|it| it.name.value == name);
        if before.is_some_and(|it| columns(it) != columns(after)) && is_read(name) {
            let what = "a rule reads it, and may now take a name for another column";
            notes.add(Code::AccessWidened, (Some(name), None), what);
        }
    }
}

pub(super) fn compare(
    old: Option<&Contract>,
    new: Option<&Contract>,
    users: &Users,
    notes: &mut Notes<'_>,
) {
    // Two drafts are compared as they would be served.
    let both_unserved = [old, new].iter().all(|it| it.is_some_and(|it| !it.is_served()));
    let [old, new] = [old, new].map(|it| it.filter(|it| it.is_served() || both_unserved));
    let places = [old, new].map(|it| {
        let tree = it.map(tree::of).unwrap_or_default();
        let place =
            |server| ["server", "catalog", "schema"].map(|key| tree::member(server, key).clone());
        tree::list(&tree, "servers")
            .iter()
            .map(place)
            .filter(|[_, catalog, schema]| !catalog.is_null() || !schema.is_null())
            .collect::<Vec<_>>()
    });
    let names: BTreeSet<&str> =
        [old, new].into_iter().flatten().flat_map(Contract::dataset_names).collect();
    for dataset in names {
        let pair = [old, new].map(|contract| {
            contract.and_then(|it| {
                Some((it, it.written().0.iter().find(|it| it.name.value == dataset)?))
            })
        });
        let blocks = pair
            .iter()
            .flatten()
            .flat_map(|(contract, object)| [&object.policy, contract.written().1]);
        let rules = blocks.flat_map(|block| block.grants.iter().chain(&block.restrictions));
        let roles = rules
            .flat_map(|rule| rule.roles.iter().chain(&rule.except_roles))
            .map(|it| &it.value)
            .collect();
        Comparison { logic: Logic::default(), dataset, roles, users, notes }.run(pair);
        match pair {
            // Other datasets' rules may read it, so this counts even where it has no grant.
            [Some((_, a)), Some((_, b))]
                if sources(a, b) != sources(b, a) || places[0] != places[1] =>
            {
                notes.add(
                    Code::AccessWidened,
                    (Some(dataset), None),
                    "its names now stand for other stored data",
                );
            }
            [None, Some(_)] | [Some(_), None]
                if notes.changes.iter().all(|it| it.dimension != Dimension::Access) =>
            {
                notes
                    .add(
                        Code::MetadataChanged,
                        (Some(dataset), None),
                        "whether rules can read it changes",
                    )
                    .dimension = Dimension::Access;
            }
            _ => {}
        }
    }
}
