//! Whom a rule is for, when, and which rows it admits: all of it but what it does to columns.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use pactgate_contract::document::Located;
use pactgate_contract::odcs::{Object, Rule};
use pactgate_sql::syntax::{quote_identifier, tagged_calls};

use crate::model::{Datum, Term};

/// A place in the [`Rulebook`]. Rules with equal conditions have one.
pub(super) type RuleId = usize;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Conditions {
    pub is_grant: bool,
    pub roles: Vec<String>,
    pub except_roles: Vec<String>,
    pub when: Condition,
    pub from: Option<DateTime<Utc>>,
    pub until: Option<DateTime<Utc>>,
    pub rows: Condition,
    pub follows: Option<Followed>,
}

/// An expression, down to the facts beneath its `AND`s and `OR`s.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Condition {
    Fact(String),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

/// A `follows`, with what decides which rows are visible at its end.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Followed {
    /// The fact that a row is linked to one of the target.
    pub link: String,
    /// The target's grants and filters, if its contract is at hand.
    pub target: Option<Vec<RuleId>>,
    /// Whether it may now go by other keys than before.
    pub has_new_keys: bool,
}

/// The conditions of every rule that has been met.
#[derive(Default)]
pub(super) struct Rulebook {
    all: Vec<Conditions>,
    ids: HashMap<Conditions, RuleId>,
}

impl Rulebook {
    pub fn add(&mut self, conditions: Conditions) -> RuleId {
        *self.ids.entry(conditions).or_insert_with_key(|conditions| {
            self.all.push(conditions.clone());
            self.all.len() - 1
        })
    }

    pub fn get(&self, ids: &[RuleId]) -> Vec<&Conditions> {
        ids.iter().filter_map(|id| self.all.get(*id)).collect()
    }
}

impl Conditions {
    pub fn of(rule: &Rule, object: &Object, follows: Option<Followed>) -> Self {
        let names =
            |roles: &[Located<String>]| Vec::from_iter(roles.iter().map(|role| role.value.clone()));
        let sense = if rule.is_grant { "true" } else { "not false" };
        Self {
            is_grant: rule.is_grant,
            roles: names(&rule.roles),
            except_roles: names(&rule.except_roles),
            when: Condition::written(rule.when.as_ref(), object, sense),
            from: rule.from,
            until: rule.until,
            rows: Condition::written(rule.rows.as_ref(), object, "true"),
            follows,
        }
    }
}

impl Condition {
    fn written(sql: Option<&Located<String>>, object: &Object, sense: &str) -> Self {
        let Some(sql) = sql else { return Self::All(Vec::new()) };
        let sql = without_tags(&sql.value, object);
        match Term::parse(&sql) {
            Ok(term) => Self::of(&term, sense),
            Err(_) => Self::Fact(format!("{sense} {}", sql.trim())),
        }
    }

    /// `sense` tells "is true" from "is not false". `AND` and `OR` work alike under both.
    fn of(term: &Term, sense: &str) -> Self {
        let each = |terms: &[Term]| Vec::from_iter(terms.iter().map(|term| Self::of(term, sense)));
        match term {
            Term::Constant(Datum::Bool(true)) => Self::All(Vec::new()),
            Term::Constant(Datum::Bool(false)) => Self::Any(Vec::new()),
            Term::Call(name, operands) if name == "AND" => Self::All(each(operands)),
            Term::Call(name, operands) if name == "OR" => Self::Any(each(operands)),
            Term::Call(name, operands) => Self::Fact(format!("{sense} {name} {operands:?}")),
            Term::Quantified { operands, operator, all: false }
                if let [value, Term::Call(name, items)] = &**operands
                    && name == "ARRAY" =>
            {
                let facts =
                    items.iter().map(|item| format!("{sense} {operator} {:?}", [value, item]));
                Self::Any(facts.map(Self::Fact).collect())
            }
            other => Self::Fact(format!("{sense} {other:?}")),
        }
    }
}

/// The name of the one column that has a tag.
pub(super) fn tagged_column<'a>(object: &'a Object, tag: &str) -> Option<&'a str> {
    let [column_id] = *object.tagged(tag).as_slice() else { return None };
    Some(&object.properties.get(column_id)?.name.value)
}

/// Whether an expression may read another dataset.
pub(super) fn has_subquery(sql: &str) -> bool {
    let sql = sql.to_lowercase();
    sql.contains("select") || sql.contains("table")
}

/// An expression with the column's name for each `tagged('X')`, so that moving the tag changes it.
pub(super) fn without_tags(sql: &str, object: &Object) -> String {
    let mut resolved = sql.to_owned();
    for (bytes, tag) in tagged_calls(sql).into_iter().rev() {
        let Some(column) = tagged_column(object, &tag) else { continue };
        // In a subquery a bare name can mean another table's column, which `tagged` never does.
        let qualifier = if has_subquery(sql) { "tagged." } else { "" };
        resolved.replace_range(bytes, &format!("{qualifier}{}", quote_identifier(column)));
    }
    resolved
}
