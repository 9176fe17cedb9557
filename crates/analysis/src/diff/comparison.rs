//! Compares two versions of a dataset's rules: who gains or loses rows, and what of each column.
//! It knows no names of datasets or columns, so all that have the same rules share one.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use pactgate_contract::edit::Loss;

use super::cells::{self, is_no_wider, words};
use super::conditions::{RuleId, Rulebook};
use super::effect::{self, Effect, reaches};
use super::logic::{FALSE, Formula, Logic, TRUE};
use super::outline::Treatments;
use super::{Code, Names, Users};

const TOO_INTRICATE: &str = "the rules are too intricate to compare";

/// The users who hold each list of roles.
#[derive(Default)]
pub(super) struct Holders<'a>(BTreeMap<&'a [String], Vec<&'a String>>);

impl<'a> Holders<'a> {
    pub fn of(users: &'a Users) -> Self {
        let mut holders = Self::default();
        for (name, roles) in users {
            holders.0.entry(roles.as_slice()).or_default().push(name);
        }
        holders
    }

    /// The users whose roles pass a test, in order.
    pub fn whose(&self, test: impl Fn(&[String]) -> bool) -> Names {
        let passing = self.0.iter().filter(|(roles, _)| test(roles));
        let names: BTreeSet<&String> = passing.flat_map(|(_, names)| names).copied().collect();
        Names(names.into_iter().cloned().collect())
    }
}

/// A change of access, for whichever dataset or column has these rules.
pub(super) struct Finding {
    pub code: Code,
    pub message: String,
    pub roles: Names,
    pub users: Names,
}

#[derive(Default)]
pub(super) struct Outcome {
    pub findings: Vec<Finding>,
    /// When anything is lost.
    pub narrowed: Formula,
}

/// What a change takes from whom, in one dataset.
#[derive(Debug)]
pub(super) struct Losses {
    logic: Logic,
    narrowed: Formula,
    /// When the dataset exists afterwards.
    exists: Formula,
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

pub(super) struct Comparison<'a> {
    pub logic: Logic,
    holders: &'a Holders<'a>,
    roles: BTreeSet<String>,
    was: Effect,
    now: Effect,
    /// What happens to the dataset and its rows.
    pub rows: Rc<Outcome>,
    columns: HashMap<[Option<Treatments>; 2], Rc<Outcome>>,
    losses: HashMap<Formula, Arc<Losses>>,
}

impl<'a> Comparison<'a> {
    pub fn of(book: &Rulebook, versions: [&[RuleId]; 2], holders: &'a Holders<'a>) -> Self {
        let mut logic = Logic::default();
        let ([was, now], roles) = effect::of(&mut logic, book, versions);
        let mut changes = Vec::new();
        for (code, from, to, verb) in [
            (Code::AccessWidened, &was, &now, "gained"),
            (Code::AccessNarrowed, &now, &was, "lost"),
        ] {
            let dataset = logic.without(to.exists, from.exists);
            let rows = logic.without(to.rows, from.rows);
            changes.push((code, dataset, format!("the dataset is {verb}")));
            changes.push((code, logic.and(rows, from.exists), format!("rows may be {verb}")));
        }
        let mut comparison = Self {
            logic,
            holders,
            roles,
            was,
            now,
            rows: Rc::default(),
            columns: HashMap::new(),
            losses: HashMap::new(),
        };
        comparison.rows = Rc::new(comparison.outcome(changes));
        comparison
    }

    /// What happens to a column that the two versions treat so. `None` is one that is not there.
    pub fn column(&mut self, treatments: [Option<Treatments>; 2]) -> Rc<Outcome> {
        if let Some(known) = self.columns.get(&treatments) {
            return Rc::clone(known);
        }
        let [before, after] = treatments.each_ref().map(Option::as_ref);
        let outcome = Rc::new(self.cells(before, after));
        self.columns.insert(treatments, Rc::clone(&outcome));
        outcome
    }

    fn cells(&mut self, before: Option<&Treatments>, after: Option<&Treatments>) -> Outcome {
        let old = self.was.cell(&mut self.logic, before);
        if after.is_none() {
            // That a column is removed is noted with the contract's shape.
            let absent = old.absent(&mut self.logic);
            let narrowed = self.logic.without(self.was.exists, absent);
            return Outcome { findings: Vec::new(), narrowed };
        }
        let new = self.now.cell(&mut self.logic, after);
        let Some([olds, news]) = cells::states(&mut self.logic, old, new) else {
            return self.too_intricate();
        };
        let in_both = self.logic.and(self.was.rows, self.now.rows);
        let mut changes = Vec::new();
        for (new, is_new) in news {
            for (old, was_old) in olds.iter().filter(|(old, _)| **old != new) {
                let both = self.logic.and(is_new, *was_old);
                let when = self.logic.and(both, in_both);
                for (code, from, to) in
                    [(Code::AccessWidened, old, &new), (Code::AccessNarrowed, &new, old)]
                {
                    if when != FALSE && !is_no_wider(to, from) {
                        changes.push((
                            code,
                            when,
                            format!("{} becomes {}", words(old), words(&new)),
                        ));
                    }
                }
            }
        }
        self.outcome(changes)
    }

    /// Each change is a code, when it happens, and what happens.
    fn outcome(&mut self, changes: Vec<(Code, Formula, String)>) -> Outcome {
        let mut outcome = Outcome::default();
        for (code, when, what) in changes.into_iter().filter(|(_, when, _)| *when != FALSE) {
            if code == Code::AccessNarrowed {
                outcome.narrowed = self.logic.or(outcome.narrowed, when);
            }
            outcome.findings.push(self.finding(code, when, &what));
        }
        if self.logic.is_exhausted() { self.too_intricate() } else { outcome }
    }

    fn too_intricate(&self) -> Outcome {
        let findings = vec![self.finding(Code::AccessWidened, TRUE, TOO_INTRICATE)];
        Outcome { findings, narrowed: TRUE }
    }

    fn finding(&self, code: Code, when: Formula, what: &str) -> Finding {
        let reaches = |held: &[String]| reaches(&self.logic, when, held);
        let roles: Vec<String> = match reaches(&[]) {
            true => vec!["public".to_owned()],
            false => {
                let alone = self.roles.iter().filter(|role| reaches(std::slice::from_ref(*role)));
                alone.cloned().collect()
            }
        };
        let who =
            if roles.is_empty() { "holders of several roles".to_owned() } else { roles.join(", ") };
        let message = format!("{what}, for {who}");
        Finding { code, message, roles: Names(roles.into()), users: self.holders.whose(reaches) }
    }

    pub fn losses(&mut self, narrowed: Formula) -> Arc<Losses> {
        let exists = self.now.exists;
        let make = || Arc::new(Losses { logic: self.logic.finished(), narrowed, exists });
        Arc::clone(self.losses.entry(narrowed).or_insert_with(make))
    }
}
