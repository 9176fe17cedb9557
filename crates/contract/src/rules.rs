//! The one place where the rules that bear on a dataset are gathered.

use std::sync::Arc;

use crate::company::{Company, Placed};
use crate::odcs::{Block, Contract, Origin, Rule};

/// A dataset, as clients name it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DatasetName {
    /// Its schema.
    pub schema: String,
    /// Its name within that.
    pub name: String,
}

impl DatasetName {
    /// The dataset `schema.name`.
    pub fn new(schema: &str, name: &str) -> Self {
        Self { schema: schema.to_owned(), name: name.to_owned() }
    }
}

impl std::fmt::Display for DatasetName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.schema, self.name)
    }
}

/// The rules that bear on one dataset, each list in the order in which it applies.
#[derive(Default)]
pub struct DatasetRules<'a> {
    /// Those that give access.
    pub grants: Vec<&'a Arc<Rule>>,
    /// Those that take some of it away.
    pub restrictions: Vec<&'a Arc<Rule>>,
}

impl<'a> DatasetRules<'a> {
    /// The grants, then the restrictions.
    pub fn all(self) -> impl Iterator<Item = &'a Rule> {
        self.grants.into_iter().chain(self.restrictions).map(AsRef::as_ref)
    }
}

/// An object's own rules, then those at its contract's root, then the company's that reach it.
pub fn rules_for<'a>(dataset: Placed<'a>, company: &'a Company) -> DatasetRules<'a> {
    let own = [&dataset.object.policy, &dataset.contract.policy].into_iter().flat_map(Block::rules);
    let all = own.chain(company.rules().filter(|rule| dataset.is_reached_by(rule)));
    let (grants, restrictions) = all.partition(|rule| rule.is_grant);
    DatasetRules { grants, restrictions }
}

impl Contract {
    /// The same datasets and pins, with other grants and no restriction. `grants` is given all the
    /// rules of one dataset, so the result is for a company with no rules.
    pub fn regranted(
        &self,
        schema: &str,
        company: &Company,
        grants: impl Fn(Vec<&Rule>) -> Vec<Rule>,
    ) -> Self {
        let mut contract = Self { policy: Block::default(), ..self.without_suggestions() };
        for (object, own) in contract.objects.iter_mut().zip(self.placed(schema)) {
            let mut granted = grants(rules_for(own, company).all().collect());
            // A contract with no rules of its own is read less strictly, and must stay so.
            if own.object.policy.rules().chain(self.policy.rules()).next().is_none() {
                let source = Origin::Company(Arc::clone(&self.source));
                let own = granted.iter_mut().filter(|rule| matches!(rule.origin, Origin::Contract));
                own.for_each(|rule| rule.origin = source.clone());
            }
            object.policy.grants = granted.into_iter().map(Arc::new).collect();
            object.policy.restrictions.clear();
        }
        contract
    }
}
