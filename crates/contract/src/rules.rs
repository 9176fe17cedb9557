//! The one place where the rules that bear on a dataset are gathered.

use crate::odcs::model::{Block, Contract, Object, Rule};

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
    pub grants: Vec<&'a Rule>,
    /// Those that take some of it away.
    pub restrictions: Vec<&'a Rule>,
}

impl<'a> DatasetRules<'a> {
    /// The grants, then the restrictions.
    pub fn all(self) -> impl Iterator<Item = &'a Rule> {
        self.grants.into_iter().chain(self.restrictions)
    }
}

/// An object's own rules come before those at its contract's root.
pub fn rules_for<'a>(object: &'a Object, contract: &'a Contract) -> DatasetRules<'a> {
    let blocks = [&object.policy, &contract.policy];
    DatasetRules {
        grants: blocks.iter().flat_map(|block| &block.grants).collect(),
        restrictions: blocks.iter().flat_map(|block| &block.restrictions).collect(),
    }
}

impl Contract {
    /// The same datasets and pins, with other grants and no restriction. `grants` is given an
    /// object's rules.
    pub fn regranted(&self, grants: impl Fn(Vec<&Rule>) -> Vec<Rule>) -> Self {
        let mut contract = Self { policy: Block::default(), ..self.without_suggestions() };
        for (object, own) in contract.objects.iter_mut().zip(&self.objects) {
            object.policy.grants = grants(rules_for(own, self).all().collect());
            object.policy.restrictions.clear();
            object.classification = None;
        }
        contract
    }
}
