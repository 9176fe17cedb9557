//! What a dataset's rules do, as formulas.
//!
//! Each role, and each condition beneath the `AND`s and `OR`s, is a fact that can be true or false
//! by itself. So whatever is found to be no wider is no wider, and two conditions that differ are
//! taken to be able to differ in both directions. Instants keep their order. A `follows` is the
//! fact that a row is linked to another, and the target's rules over facts about that other row.

use std::collections::{BTreeSet, HashMap};

use chrono::{DateTime, Utc};

use super::cells::{ColumnRules, State, Step};
use super::conditions::{Condition, Conditions, Followed, RuleId, Rulebook};
use super::logic::{FALSE, Formula, Logic, TRUE};
use super::masking::Masking;
use super::outline::Treatments;

const ROLE: &str = "role ";

/// The most ways by which one dataset may follow others, at any depth.
const MAX_SCOPES: usize = 64;

/// A rule, with when it applies and when it admits a row.
struct Applied {
    is_grant: bool,
    applies: Formula,
    admits: Formula,
}

#[derive(Default)]
pub(super) struct Effect {
    rules: Vec<Applied>,
    pub exists: Formula,
    pub rows: Formula,
}

/// Builds the effects of two versions over the same facts.
struct Builder<'a> {
    logic: &'a mut Logic,
    book: &'a Rulebook,
    /// When grants begin or end.
    instants: BTreeSet<DateTime<Utc>>,
}

/// Whether a formula can be true for a holder of exactly these roles.
pub(super) fn reaches(logic: &Logic, when: Formula, held: &[String]) -> bool {
    logic.can_hold(when, |fact| {
        fact.strip_prefix(ROLE).map(|role| held.iter().any(|own| own == role))
    })
}

/// The effects of two versions of a dataset's rules, and the roles that they name.
pub(super) fn of(
    logic: &mut Logic,
    book: &Rulebook,
    versions: [&[RuleId]; 2],
) -> ([Effect; 2], BTreeSet<String>) {
    let [Some(old), Some(new)] = versions.map(|rules| scoped(book, rules)) else {
        logic.give_up();
        return Default::default();
    };
    let mut rules = [old, new].concat();
    let roles = rules.iter().flat_map(|(_, rule)| rule.roles.iter().chain(&rule.except_roles));
    let roles: BTreeSet<String> = roles.cloned().collect();
    let instants = rules.iter().flat_map(|(_, rule)| rule.from.into_iter().chain(rule.until));
    let mut builder = Builder { logic, book, instants: instants.collect() };
    // A diagram stays small only if each role's conditions, old and new, are next to it.
    rules.sort_by(|(_, one), (_, other)| one.roles.first().cmp(&other.roles.first()));
    for (scope, rule) in &rules {
        builder.declare(rule, scope);
    }
    (versions.map(|rules| builder.effect(rules, "")), roles)
}

/// The rules, and those of the datasets that they follow, unless there are too many. Each comes
/// with its scope, which starts the names of the facts about its row.
fn scoped<'a>(book: &'a Rulebook, rules: &[RuleId]) -> Option<Vec<(String, &'a Conditions)>> {
    let mut found = Vec::new();
    let mut scopes = BTreeSet::new();
    let mut waiting = vec![(String::new(), book.get(rules))];
    while let Some((scope, rules)) = waiting.pop() {
        for Followed { link, target, .. } in rules.iter().filter_map(|rule| rule.follows.as_ref()) {
            let inner = format!("{scope}{link}");
            if scopes.insert(inner.clone()) {
                waiting.push((inner, book.get(target.as_deref().unwrap_or_default())));
            }
        }
        if scopes.len() > MAX_SCOPES {
            return None;
        }
        found.extend(rules.into_iter().map(|rule| (scope.clone(), rule)));
    }
    Some(found)
}

impl Builder<'_> {
    fn declare(&mut self, rule: &Conditions, scope: &str) {
        if let Some(followed) = &rule.follows {
            self.links(followed, scope);
        }
        self.condition(&rule.rows, scope);
        self.condition(&rule.when, "");
        self.holds(&rule.except_roles);
        self.holds(&rule.roles);
    }

    fn condition(&mut self, condition: &Condition, scope: &str) -> Formula {
        match condition {
            Condition::Fact(name) => self.logic.fact(format!("{scope}{name}")),
            Condition::All(parts) => parts.iter().fold(TRUE, |all, part| {
                let part = self.condition(part, scope);
                self.logic.and(all, part)
            }),
            Condition::Any(parts) => parts.iter().fold(FALSE, |any, part| {
                let part = self.condition(part, scope);
                self.logic.or(any, part)
            }),
        }
    }

    fn holds(&mut self, roles: &[String]) -> Formula {
        roles.iter().fold(FALSE, |any, role| {
            let held =
                if role == "public" { TRUE } else { self.logic.fact(format!("{ROLE}{role}")) };
            self.logic.or(any, held)
        })
    }

    /// Whether an instant has come. It has whenever a later one has.
    fn has_come(&mut self, instant: DateTime<Utc>) -> Formula {
        let mut has_come = FALSE;
        for later in self.instants.range(instant..) {
            let fact = self.logic.fact(format!("time {later}"));
            has_come = self.logic.or(has_come, fact);
        }
        has_come
    }

    /// Whether a row is linked to one of the target: as before, and by keys that are new.
    fn links(&mut self, followed: &Followed, scope: &str) -> [Formula; 2] {
        let link = format!("{scope}{}", followed.link);
        let anew = followed.has_new_keys.then(|| self.logic.fact(format!("{link}new keys")));
        [self.logic.fact(link), anew.unwrap_or(FALSE)]
    }

    fn follows(&mut self, followed: &Followed, scope: &str) -> Formula {
        let [link, anew] = self.links(followed, scope);
        let Some(rules) = &followed.target else { return self.logic.or(link, anew) };
        let target = self.effect(rules, &format!("{scope}{}", followed.link));
        let as_before = self.logic.and(link, target.rows);
        let anew = self.logic.and(anew, target.exists);
        self.logic.or(as_before, anew)
    }

    fn applies(&mut self, rule: &Conditions) -> Formula {
        let is_for_all = !rule.is_grant && rule.roles.is_empty();
        let held = if is_for_all { TRUE } else { self.holds(&rule.roles) };
        let excepted = self.holds(&rule.except_roles);
        let held = self.logic.without(held, excepted);
        let when = self.condition(&rule.when, "");
        let begun = rule.from.map_or(TRUE, |from| self.has_come(from));
        let ended = rule.until.map_or(FALSE, |until| self.has_come(until));
        let is_on = self.logic.without(begun, ended);
        let held = self.logic.and(held, when);
        self.logic.and(held, is_on)
    }

    fn effect(&mut self, rules: &[RuleId], scope: &str) -> Effect {
        let book = self.book;
        let mut effect = Effect::default();
        let mut followed = HashMap::new();
        for rule in book.get(rules) {
            let applies = self.applies(rule);
            let mut rows = self.condition(&rule.rows, scope);
            if let Some(follows) = &rule.follows {
                let linked =
                    *followed.entry(follows).or_insert_with(|| self.follows(follows, scope));
                rows = self.logic.and(rows, linked);
            }
            let admits = self.logic.choose([applies, rows, Formula::from(!rule.is_grant)]);
            if rule.is_grant {
                effect.exists = self.logic.or(effect.exists, applies);
                effect.rows = self.logic.or(effect.rows, admits);
            } else {
                effect.rows = self.logic.and(effect.rows, admits);
            }
            effect.rules.push(Applied { is_grant: rule.is_grant, applies, admits });
        }
        effect
    }
}

impl Effect {
    /// What the rules do to a column. With `None`, the contract does not have it.
    pub fn cell(&self, logic: &mut Logic, treatments: Option<&Treatments>) -> ColumnRules {
        let Some(treatments) = treatments else {
            return ColumnRules { granted: vec![(None, TRUE)], steps: Vec::new() };
        };
        let mut shown = Vec::new();
        let mut steps = Vec::new();
        for (place, rule) in self.rules.iter().enumerate() {
            let own = treatments.iter().find(|(at, _)| *at == place);
            let applies = rule.applies;
            match own.map_or(Some(Vec::new()), |(_, masks)| masks.clone()) {
                Some(masks) if rule.is_grant => shown.push((masks, rule)),
                Some(masks) => {
                    steps.extend(
                        masks.into_iter().map(|mask| Step { applies, masking: Some(mask) }),
                    );
                }
                None if rule.is_grant => {}
                None => steps.push(Step { applies, masking: None }),
            }
        }
        shown.sort_by_key(|(masks, _)| !masks.is_empty());
        let mut granted: Vec<(State, Formula)> = Vec::new();
        let mut left = TRUE;
        let mut present = FALSE;
        for (masks, rule) in shown {
            granted.push((Some(masks), logic.and(left, rule.admits)));
            left = logic.without(left, rule.admits);
            present = logic.or(present, rule.applies);
        }
        granted.push((Some(vec![Masking::null()]), logic.and(left, present)));
        granted.push((None, logic.without(TRUE, present)));
        ColumnRules { granted, steps }
    }
}
