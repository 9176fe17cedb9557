//! The rules that apply to one principal, and what they leave of each column. It reads no row.

use pactgate_contract::odcs::{Follows, Rule};
use pactgate_contract::principal::Principal;

use super::effect::{Effect, Outcome};
use super::rules::ParsedRule;
use super::{Part, Reads, Rules, Term};

/// The rules that apply to one principal. With no grant, the dataset does not exist.
pub struct Entitlement<'a> {
    pub(super) rules: &'a Rules<'a>,
    pub(super) grants: Vec<&'a ParsedRule<'a>>,
    pub(super) restrictions: Vec<&'a ParsedRule<'a>>,
}

/// What a principal gets of a column.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Seen {
    Absent,
    /// Masked in every row, by these masks.
    Masked(Vec<String>),
    /// Clear in some rows.
    Conditional,
    Clear,
}

impl std::fmt::Display for Seen {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Absent => f.write_str("absent"),
            Self::Masked(masks) => f.write_str(&masks.join(", ")),
            Self::Conditional => f.write_str("conditional"),
            Self::Clear => f.write_str("clear"),
        }
    }
}

impl<'a> Entitlement<'a> {
    fn all(&self) -> impl Iterator<Item = &'a ParsedRule<'a>> {
        self.grants.iter().chain(&self.restrictions).copied()
    }

    pub fn has_grant(&self) -> bool {
        !self.grants.is_empty()
    }

    /// Its grants, then its restrictions, as they are written.
    pub fn written(&self) -> Vec<&'a Rule> {
        self.all().map(|rule| rule.written).collect()
    }

    /// Whether the very same rules apply under both.
    pub fn is_same(&self, other: &Entitlement<'_>) -> bool {
        let [own, others] = [self.written(), other.written()];
        own.into_iter().map(std::ptr::from_ref).eq(others.into_iter().map(std::ptr::from_ref))
    }

    /// Whether a part may be withheld in some rows.
    pub fn filters(&self, part: Part<'_>) -> bool {
        let mut showing = self.grants.iter().filter(|rule| rule.outcome(part) != Outcome::Hides);
        showing.all(|rule| rule.written.filters())
            || self.restrictions.iter().any(|rule| rule.written.filters())
    }

    /// The grants that show a part, then the restrictions that narrow it or its rows.
    pub fn rules_of(&self, part: Part<'_>) -> Vec<&'a Rule> {
        let bearing = self.all().filter(|rule| match rule.written.is_grant {
            true => rule.outcome(part) != Outcome::Hides,
            false => rule.written.filters() || rule.outcome(part) != Outcome::Shows,
        });
        bearing.map(|rule| rule.written).collect()
    }

    /// What its conditions on rows read, and its masks on one column.
    pub fn reads(&self, column_id: usize) -> Reads {
        Reads::of(
            self.all().flat_map(|rule| rule.rows.iter().chain(rule.effect(column_id).terms())),
        )
    }

    /// The datasets that its rules' subqueries read.
    pub fn lookups(&self) -> Vec<&'a [String]> {
        let terms = self.all().filter_map(|rule| rule.rows.as_ref()?.as_ref().ok());
        let mut names: Vec<&[String]> = terms.flat_map(Term::tables).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// What its rules follow, each once.
    pub fn follows(&self) -> Vec<&'a Follows> {
        let mut found = Vec::new();
        for follows in self.all().filter_map(|rule| rule.written.follows.as_ref()) {
            if !found.contains(&&follows.value) {
                found.push(&follows.value);
            }
        }
        found
    }

    /// Whether a row or a mask can depend on what differs between the principal's versions.
    pub fn reads_pending(&self, principal: &Principal) -> bool {
        let differs = |name: &str| {
            let value = |version: &Principal| {
                let mut attributes = version.attributes.iter();
                let found = attributes.find(|(known, _)| known.eq_ignore_ascii_case(name));
                found.map(|(_, value)| value.clone())
            };
            principal.pending.iter().any(|version| match name {
                "roles" => version.roles != principal.roles,
                _ => value(version) != value(principal),
            })
        };
        let mut found = false;
        for term in self.all().flat_map(ParsedRule::row_terms).flatten() {
            term.visit(&mut |part| {
                if let Term::Name(Some(qualifier), name) = part {
                    found |= qualifier == "principal" && differs(name);
                }
            });
        }
        found
    }

    /// What the principal gets of a part. A formula is no clearer than what it reads.
    pub fn seen(&self, part: Part<'_>) -> Seen {
        let mut least = self.seen_alone(part);
        let mut met = vec![part.0];
        let mut waiting = vec![part.0];
        while let Some(column_id) = waiting.pop() {
            let Some(Some(formula)) = self.rules.formulas.get(column_id) else { continue };
            for &read in &formula.reads {
                if met.contains(&read) {
                    continue;
                }
                least = match (least, self.seen_alone((read, &[]))) {
                    (_, Seen::Absent) => return Seen::Absent,
                    (own @ Seen::Masked(_), _) => own,
                    (own, input) => own.min(input),
                };
                met.push(read);
                waiting.push(read);
            }
        }
        least
    }

    /// What the principal gets of a part, without regard to what its formula reads.
    fn seen_alone(&self, part: Part<'_>) -> Seen {
        let granted: Vec<(Outcome, bool)> = self
            .deciding(part)
            .into_iter()
            .map(|rule| (rule.outcome(part), rule.written.filters()))
            .collect();
        let grants = || granted.iter().map(|(outcome, _)| outcome);
        let restricted = Vec::from_iter(self.restrictions.iter().map(|rule| rule.outcome(part)));
        let always = grants().all(|outcome| *outcome == Outcome::Shows)
            || granted.contains(&(Outcome::Shows, false));
        match mask_names(restricted.iter()) {
            _ if grants().all(|outcome| *outcome == Outcome::Hides) => Seen::Absent,
            _ if restricted.contains(&Outcome::Hides) => Seen::Absent,
            last if !last.is_empty() && always => Seen::Masked(last),
            last if !last.is_empty() => Seen::Masked(mask_names(grants().chain(&restricted))),
            _ if always => Seen::Clear,
            _ if grants().any(|outcome| *outcome == Outcome::Shows) => Seen::Conditional,
            _ => Seen::Masked(mask_names(grants())),
        }
    }

    /// The grants that have a say in a part. A cell takes the first mask that admits its row, so
    /// after one on every row, a later mask cannot show a field by leaving it alone.
    fn deciding(&self, (column_id, path): Part<'_>) -> Vec<&'a ParsedRule<'a>> {
        let mut is_settled = false;
        let mut deciding = self.grants.clone();
        deciding.retain(|rule| {
            let masks = !path.is_empty() && matches!(rule.effect(column_id), Effect::Masks(_));
            let is_late = masks && is_settled;
            is_settled |= masks && !rule.written.filters();
            !is_late
        });
        deciding
    }
}

/// The masks among some outcomes, each once.
fn mask_names<'a>(outcomes: impl Iterator<Item = &'a Outcome>) -> Vec<String> {
    let mut found = Vec::new();
    for outcome in outcomes {
        let Outcome::Masks(names) = outcome else { continue };
        for name in names {
            if !found.contains(name) {
                found.push(name.clone());
            }
        }
    }
    found
}
