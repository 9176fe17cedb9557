//! Which rules apply to one principal on one dataset, and what they leave of each field. It holds
//! no plan.

use std::collections::BTreeSet;

use pactgate_contract::edit::Loss;
use pactgate_contract::odcs::Property;
use pactgate_contract::principal::Principal;
use pactgate_sql::error::{Result, SqlError};

use super::Viewer;
use super::expression::Expressions;
use crate::policy::dataset::unavailable;
use crate::policy::rule::{Rule, Treatment};
use crate::policy::{ColumnId, Dataset, Policy};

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

pub(crate) struct Decision<'a> {
    /// The grants that apply. There is at least one.
    pub grants: Vec<&'a Rule>,
    pub restrictions: Vec<&'a Rule>,
    present: BTreeSet<ColumnId>,
}

/// The rules that apply to a principal on a dataset. There is at least one grant.
pub(super) struct Applying<'a> {
    pub grants: Vec<&'a Rule>,
    pub restrictions: Vec<&'a Rule>,
}

impl<'a> Applying<'a> {
    /// `None` where the principal has no grant. `when` gives a rule's `when` for one version of
    /// them. All that this reads of a rule must also tell `policy::audiences` apart.
    pub fn of(
        policy: &Policy,
        dataset: &'a Dataset,
        Viewer { principal, session }: Viewer<'a>,
        when: impl Fn(&'a Rule, &'a Principal) -> Option<bool>,
    ) -> Result<Option<Self>> {
        let grants_to = |rule: &'a Rule, version: &'a Principal| {
            !rule.written.roles.is_empty()
                && rule.written.from.is_none_or(|from| from <= session.time)
                && rule.written.until.is_none_or(|until| session.time < until)
                && rule.addresses(&version.roles)
                && when(rule, version) == Some(true)
        };
        let restricts = |rule: &'a Rule, version: &'a Principal| {
            rule.addresses(&version.roles) && when(rule, version) != Some(false)
        };
        let granted =
            |&rule: &&'a Rule| principal.versions().all(|version| grants_to(rule, version));
        let grants: Vec<&Rule> = dataset.grants.iter().filter(granted).collect();
        if grants.is_empty() {
            return Ok(None);
        }
        let loss = policy.loss(dataset, principal);
        if loss == Loss::All {
            return Ok(None);
        }
        if loss == Loss::Part {
            return Err(unavailable(&dataset.name, "its contract is being changed"));
        }
        let restricted =
            |&rule: &&'a Rule| principal.versions().any(|version| restricts(rule, version));
        let restrictions = dataset.restrictions.iter().filter(restricted).collect();
        Ok(Some(Self { grants, restrictions }))
    }
}

impl<'a> Decision<'a> {
    pub(super) fn new(dataset: &Dataset, Applying { grants, restrictions }: Applying<'a>) -> Self {
        let present = present(dataset, &grants, &restrictions);
        Self { grants, restrictions, present }
    }

    /// `None` where the principal has no grant. It fails if the dataset is withheld from them.
    pub(super) fn of(expressions: &Expressions<'a>) -> Result<Option<Self>> {
        let (policy, dataset) = (expressions.policy, expressions.dataset);
        let viewer =
            expressions.viewer.ok_or_else(|| SqlError::internal("a decision is for nobody"))?;
        let when = |rule: &'a Rule, version| {
            expressions.when_for(&rule.written, version).at(viewer.session.time)
        };
        let Some(applying) = Applying::of(policy, dataset, viewer, when)? else { return Ok(None) };
        let decision = Self::new(dataset, applying);
        match policy.refusal(dataset, |column_id| decision.has(column_id)) {
            Some(refusal) => Err(refusal),
            None => Ok(Some(decision)),
        }
    }

    pub fn has(&self, column_id: ColumnId) -> bool {
        self.present.contains(&column_id)
    }

    /// The exposure by the rules on the field itself, whatever it is computed from.
    pub fn exposure(&self, column_id: ColumnId) -> Exposure {
        let leaves_clear = |rule: &&Rule| *rule.treatment(column_id) == Treatment::Clear;
        if !self.has(column_id) {
            Exposure::Absent
        } else if !self.restrictions.iter().all(leaves_clear)
            || !self.grants.iter().any(leaves_clear)
        {
            Exposure::Masked
        } else if self.grants_leave_clear(column_id) {
            Exposure::Clear
        } else {
            Exposure::Conditional
        }
    }

    /// Whether the grants leave a column clear on every row that they admit.
    pub fn grants_leave_clear(&self, column_id: ColumnId) -> bool {
        let clear = |grant: &&Rule| *grant.treatment(column_id) == Treatment::Clear;
        self.grants.iter().all(clear)
            || self.grants.iter().any(|grant| clear(grant) && !grant.written.filters())
    }

    /// Whether the rules may hide rows.
    pub fn filters(&self) -> bool {
        let has_rows = |rule: &&Rule| rule.written.filters();
        self.grants.iter().all(has_rows) || self.restrictions.iter().any(has_rows)
    }
}

/// The columns, dimensions and measures that exist under these rules.
fn present(dataset: &Dataset, grants: &[&Rule], restrictions: &[&Rule]) -> BTreeSet<ColumnId> {
    let is_shown = |column_id: &ColumnId| {
        let shows = |rule: &&Rule| *rule.treatment(*column_id) != Treatment::Hidden;
        grants.iter().any(shows) && restrictions.iter().all(shows)
    };
    let mut shown: BTreeSet<ColumnId> = (0..dataset.columns.len())
        .chain(dataset.computed().map(|(column_id, ..)| column_id))
        .filter(is_shown)
        .collect();
    let lacks_input = |shown: &BTreeSet<ColumnId>, field: &(ColumnId, &Property, _)| {
        let (column_id, property, _) = field;
        let formulas = property.formula.iter();
        let mut inputs = formulas.flat_map(|formula| dataset.object.mentioned(&formula.sql.value));
        shown.contains(column_id) && inputs.any(|input| !shown.contains(&input))
    };
    while let Some((column_id, ..)) = dataset.computed().find(|field| lacks_input(&shown, field)) {
        shown.remove(&column_id);
    }
    shown
}
