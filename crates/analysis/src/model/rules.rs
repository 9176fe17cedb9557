//! The rules of one dataset, and which of them apply to a principal in a session.

use std::collections::BTreeMap;

use pactgate_contract::company::{Company, Placed};
use pactgate_contract::odcs::{Object, Origin, Property, Rule};
use pactgate_contract::principal::{Principal, Session};
use pactgate_sql::syntax::truncate_name;
use pactgate_sql::value::Type;

use super::effect::{Effect, Outcome};
use super::{Entitlement, Evaluator, Known, Lookups, Term, reach};

/// A column by its index, and the keys that lead to a field inside it, or none for the whole.
pub type Part<'a> = (usize, &'a [String]);

/// The rules of one dataset.
pub struct Rules<'a> {
    pub(super) object: &'a Object,
    pub(super) company: &'a Company,
    /// The stored columns, then the dimensions and measures.
    pub columns: Vec<String>,
    pub(super) formulas: Vec<Option<Formula>>,
    grants: Vec<ParsedRule<'a>>,
    restrictions: Vec<ParsedRule<'a>>,
}

pub(super) struct Formula {
    pub reads: Vec<usize>,
    /// `None` for a measure.
    pub dimension: Option<Known<Term>>,
}

pub(super) struct ParsedRule<'a> {
    pub written: &'a Rule,
    when: Option<Known<Term>>,
    pub rows: Option<Known<Term>>,
    /// One for each column.
    effects: Vec<Effect>,
    /// Whether any of those is a mask.
    pub has_masks: bool,
}

/// What some rules read that sets apart users with the same roles and attributes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Reads {
    /// `principal.name`.
    pub name: bool,
    /// `session.purpose`.
    pub purpose: bool,
    /// `session.door`.
    pub door: bool,
}

impl Reads {
    pub(super) fn of<'a>(terms: impl Iterator<Item = &'a Known<Term>>) -> Self {
        let mut reads = Self::default();
        for term in terms.flatten() {
            term.visit(&mut |part| {
                let Term::Name(Some(qualifier), name) = part else { return };
                match (qualifier.as_str(), name.as_str()) {
                    ("principal", "name") => reads.name = true,
                    ("session", "purpose") => reads.purpose = true,
                    ("session", "door") => reads.door = true,
                    _ => {}
                }
            });
        }
        reads
    }

    pub fn add(&mut self, other: Self) {
        self.name |= other.name;
        self.purpose |= other.purpose;
        self.door |= other.door;
    }
}

impl<'a> ParsedRule<'a> {
    /// `None` for a company's restriction that finds nothing to take from this dataset.
    fn of(written: &'a Rule, object: &Object, company: &Company) -> Option<Self> {
        let column_ids = 0..object.properties.len() + object.computed.len();
        let effects: Vec<Effect> =
            column_ids.map(|column_id| Effect::of(written, object, column_id, company)).collect();
        if matches!(written.origin, Origin::Company(_))
            && !written.is_grant
            && !written.filters()
            && effects.iter().all(|effect| matches!(effect, Effect::Shows))
        {
            return None;
        }
        let [when, rows] = [&written.when, &written.rows]
            .map(|sql| sql.as_ref().map(|sql| Term::parse_on(&sql.value, object)));
        let has_masks = effects.iter().any(|effect| matches!(effect, Effect::Masks(_)));
        Some(Self { written, when, rows, effects, has_masks })
    }

    pub fn effect(&self, column_id: usize) -> &Effect {
        self.effects.get(column_id).unwrap_or(&Effect::Hides)
    }

    pub fn outcome(&self, (column_id, path): Part<'_>) -> Outcome {
        self.effect(column_id).on(path)
    }

    /// The expressions that it computes for a row: its `rows`, and its masks.
    pub fn row_terms(&self) -> impl Iterator<Item = &Known<Term>> {
        self.rows.iter().chain(self.effects.iter().flat_map(Effect::terms))
    }

    /// Whether it applies to one version of a principal. A `when` of NULL never widens access.
    fn applies(
        &self,
        version: &Principal,
        attributes: &BTreeMap<String, Type>,
        session: &Session,
    ) -> Known<bool> {
        let Rule { is_grant, roles, except_roles, from, until, .. } = self.written;
        let [is_named, is_excepted] = [roles, except_roles].map(|listed| {
            listed.iter().any(|role| role.value == "public" || version.roles.contains(&role.value))
        });
        let is_addressed = (is_named || !*is_grant && roles.is_empty()) && !is_excepted;
        let is_out_of_time = from.is_some_and(|from| session.time < from)
            || until.is_some_and(|until| until <= session.time);
        if !is_addressed || is_out_of_time {
            return Ok(false);
        }
        let Some(when) = &self.when else { return Ok(true) };
        let when = when.as_ref().map_err(Clone::clone)?;
        let value = Evaluator::new(version, attributes, session).value(when, None, &Lookups::new());
        Ok(value?.truth()?.unwrap_or(!*is_grant))
    }
}

impl<'a> Rules<'a> {
    pub fn of(placed: Placed<'a>, company: &'a Company) -> Self {
        let object = placed.object;
        let written = reach::rules_on(placed, company).into_iter();
        let parsed = written.filter_map(|rule| ParsedRule::of(rule, object, company));
        let (grants, restrictions): (Vec<_>, Vec<_>) =
            parsed.partition(|rule| rule.written.is_grant);
        let formula = |property: &Property| {
            property.formula.as_ref().map(|formula| Formula {
                reads: object.mentioned(&formula.sql.value),
                dimension: (!formula.is_measure)
                    .then(|| Term::parse_on(&formula.sql.value, object)),
            })
        };
        let name = |property: &Property| truncate_name(&property.name.value).to_owned();
        Self {
            object,
            company,
            formulas: object.all().map(formula).collect(),
            columns: object.all().map(name).collect(),
            grants,
            restrictions,
        }
    }

    /// Its grants, then its restrictions, as they are written.
    pub fn written(&self) -> Vec<&'a Rule> {
        self.grants.iter().chain(&self.restrictions).map(|rule| rule.written).collect()
    }

    pub fn is_measure(&self, column_id: usize) -> bool {
        matches!(self.formulas.get(column_id), Some(Some(Formula { dimension: None, .. })))
    }

    pub fn reads(&self) -> Reads {
        let rules = self.grants.iter().chain(&self.restrictions);
        Reads::of(rules.flat_map(|rule| rule.when.iter().chain(rule.row_terms())))
    }

    /// What every version of the principal gets. `attributes` has the declared types.
    pub fn entitlement(
        &self,
        principal: &Principal,
        attributes: &BTreeMap<String, Type>,
        session: &Session,
    ) -> Known<Entitlement<'_>> {
        let verdicts = |rule: &ParsedRule<'_>| -> Known<Vec<bool>> {
            principal.versions().map(|version| rule.applies(version, attributes, session)).collect()
        };
        let mut grants = Vec::new();
        for rule in &self.grants {
            grants.extend((!verdicts(rule)?.contains(&false)).then_some(rule));
        }
        let mut restrictions = Vec::new();
        for rule in self.restrictions.iter().filter(|_| !grants.is_empty()) {
            restrictions.extend(verdicts(rule)?.contains(&true).then_some(rule));
        }
        Ok(Entitlement { rules: self, grants, restrictions })
    }

    /// The grants that show a part to someone at some time, as they are written.
    pub fn grants_of(&self, part: Part<'_>) -> Vec<&'a Rule> {
        let showing = self.grants.iter().filter(|rule| rule.outcome(part) != Outcome::Hides);
        showing.map(|rule| rule.written).collect()
    }
}
