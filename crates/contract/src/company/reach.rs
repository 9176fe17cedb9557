//! Which datasets a company rule is on.

use crate::document::Located;
use crate::odcs::{Contract, DatasetSelector, Object, Rule};

/// A contract's object, in the schema that one database serves it from.
#[derive(Clone, Copy, Debug)]
pub struct Placed<'a> {
    pub contract: &'a Contract,
    pub object: &'a Object,
    pub schema: &'a str,
}

impl Contract {
    /// Its objects, in `schema`.
    pub fn placed<'a>(&'a self, schema: &'a str) -> impl Iterator<Item = Placed<'a>> {
        self.objects.iter().map(move |object| Placed { contract: self, object, schema })
    }
}

impl Rule {
    /// Whether it may mask or hide anything of an object. If not, it leaves every column clear.
    pub fn may_treat(&self, object: &Object) -> bool {
        self.columns.is_some()
            || self.selectors().any(|selector| selector.value.matches_in(object))
            || self.is_grant && object.all().any(|property| property.awaits_review)
    }
}

impl<'a> Placed<'a> {
    /// Whether a company rule is on it.
    pub fn is_reached_by(self, rule: &Rule) -> bool {
        let any = |list: &[Located<DatasetSelector>]| {
            list.iter().any(|selector| self.is_selected_by(&selector.value))
        };
        (rule.datasets.is_empty() && !rule.is_grant || any(&rule.datasets))
            && !any(&rule.except_datasets)
    }

    pub fn is_selected_by(self, selector: &DatasetSelector) -> bool {
        match selector {
            DatasetSelector::All => true,
            DatasetSelector::Name(name) => {
                let unqualified = || name.strip_prefix(self.schema)?.strip_prefix('.');
                let own = self.object.name.value.as_str();
                name == own || unqualified() == Some(own)
            }
            DatasetSelector::Schema(schema) => schema == self.schema,
            DatasetSelector::Tag(tag) => self.tags().any(|own| own.value == *tag),
            DatasetSelector::Domain(domain) => {
                self.contract.domains.iter().any(|own| own.value == *domain)
            }
        }
    }

    /// The object's tags, then its contract's.
    pub fn tags(self) -> impl Iterator<Item = &'a Located<String>> {
        self.object.tags.iter().chain(&self.contract.tags)
    }
}
