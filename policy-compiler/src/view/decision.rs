//! Which rules apply to one principal on one dataset, and what they leave of each field. It holds
//! no plan.

use std::collections::BTreeSet;

use datafusion_common::ScalarValue;
use pactgate_contract::edit::Loss;
use pactgate_contract::odcs::Property;
use pactgate_contract::principal::Principal;
use pactgate_planner::build;
use pactgate_sql::error::Result;

use super::expression::Expressions;
use crate::policy::Dataset;
use crate::policy::dataset::unavailable;
use crate::policy::rule::{Rule, Treatment};

/// How much of a field's stored values a principal gets, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Exposure {
    /// Every value, as it is stored.
    Clear,
    /// The stored values of some rows.
    Conditional,
    /// Only what a mask leaves.
    Masked,
    /// Nothing. To the principal the field does not exist.
    Absent,
}

/// A column's, a dimension's or a measure's number among its dataset's, in that order.
pub(crate) type ColumnId = usize;

pub(crate) struct Decision<'a> {
    /// At least one.
    pub grants: Vec<&'a Rule>,
    pub restrictions: Vec<&'a Rule>,
    present: BTreeSet<ColumnId>,
}

impl<'a> Decision<'a> {
    /// `None` where the principal has no grant. It fails if the dataset is withheld from them.
    pub(super) fn of(
        expressions: &Expressions<'a>,
        principal: &'a Principal,
    ) -> Result<Option<Self>> {
        let Expressions { policy, dataset, .. } = expressions;
        // A `when` that fails decides nothing, like one that is NULL.
        let when = |rule: &Rule, version| {
            let Some(text) = &rule.written.when else { return Some(true) };
            let condition = expressions.with_version(version, || expressions.when(&text.value));
            match condition.and_then(|when| build::evaluate(&when)) {
                Ok(ScalarValue::Boolean(truth)) => truth,
                _ => None,
            }
        };
        let grants_to = |rule: &Rule, version: &'a Principal| {
            !rule.written.roles.is_empty()
                && rule.addresses(&version.roles)
                && when(rule, version) == Some(true)
        };
        let restricts = |rule: &Rule, version: &'a Principal| {
            rule.addresses(&version.roles) && when(rule, version) != Some(false)
        };
        let granted = |rule: &&Rule| principal.versions().all(|version| grants_to(rule, version));
        let grants: Vec<&Rule> = dataset.grants.iter().filter(granted).collect();
        let loss = policy.loss(dataset, principal);
        if grants.is_empty() || loss == Loss::All {
            return Ok(None);
        }
        if loss == Loss::Part {
            return Err(unavailable(&dataset.name, "its contract is being changed"));
        }
        let restricted =
            |rule: &&Rule| principal.versions().any(|version| restricts(rule, version));
        let restrictions: Vec<&Rule> = dataset.restrictions.iter().filter(restricted).collect();
        let present = present(dataset, &grants, &restrictions);
        match policy.refusal(dataset, |column| present.contains(&column)) {
            Some(refusal) => Err(refusal),
            None => Ok(Some(Self { grants, restrictions, present })),
        }
    }

    pub fn has(&self, column: ColumnId) -> bool {
        self.present.contains(&column)
    }

    /// By the rules on the field itself, whatever it is computed from.
    pub fn exposure(&self, column: ColumnId) -> Exposure {
        let leaves_clear = |rule: &&Rule| *rule.treatment(column) == Treatment::Clear;
        if !self.has(column) {
            Exposure::Absent
        } else if !self.restrictions.iter().all(leaves_clear)
            || !self.grants.iter().any(leaves_clear)
        {
            Exposure::Masked
        } else if self.grants_leave_clear(column) {
            Exposure::Clear
        } else {
            Exposure::Conditional
        }
    }

    /// Whether the grants leave a column clear on every row that they admit.
    pub fn grants_leave_clear(&self, column: ColumnId) -> bool {
        let clear = |grant: &&Rule| *grant.treatment(column) == Treatment::Clear;
        self.grants.iter().all(clear)
            || self.grants.iter().any(|grant| clear(grant) && grant.written.rows.is_none())
    }

    /// Whether the rules may hide rows.
    pub fn filters(&self) -> bool {
        let has_rows = |rule: &&Rule| rule.written.rows.is_some();
        self.grants.iter().all(has_rows) || self.restrictions.iter().any(has_rows)
    }
}

/// The columns, dimensions and measures that exist under these rules.
fn present(dataset: &Dataset, grants: &[&Rule], restrictions: &[&Rule]) -> BTreeSet<ColumnId> {
    let is_shown = |place: &usize| {
        let shows = |rule: &&Rule| *rule.treatment(*place) != Treatment::Hidden;
        grants.iter().any(shows) && restrictions.iter().all(shows)
    };
    let mut places: BTreeSet<ColumnId> = (0..dataset.columns.len())
        .chain(dataset.computed().map(|it| it.0))
        .filter(is_shown)
        .collect();
    let lacks = |places: &BTreeSet<ColumnId>, (place, property, _): &(usize, &Property, _)| {
        let mut read =
            property.formula.iter().flat_map(|it| dataset.object.mentioned(&it.sql.value));
        places.contains(place) && read.any(|it| !places.contains(&it))
    };
    while let Some((place, ..)) = dataset.computed().find(|it| lacks(&places, it)) {
        places.remove(&place);
    }
    places
}
