//! Which rules are on a dataset.

use pactgate_contract::company::{Company, Placed};
use pactgate_contract::odcs::{DatasetSelector, Rule};

/// The object's rules, then its contract's, then those of each policy file that reach it.
pub(super) fn rules_on<'a>(placed: Placed<'a>, company: &'a Company) -> Vec<&'a Rule> {
    let mut rules = Vec::new();
    for block in [&placed.object.policy, &placed.contract.policy] {
        rules.extend(block.rules().map(|rule| &**rule));
    }
    for file in company.files() {
        rules.extend(file.rules.rules().map(|rule| &**rule).filter(|rule| reaches(rule, placed)));
    }
    rules
}

fn reaches(rule: &Rule, placed: Placed<'_>) -> bool {
    let [is_listed, is_excepted] = [&rule.datasets, &rule.except_datasets]
        .map(|selectors| selectors.iter().any(|selector| means(&selector.value, placed)));
    let is_on_all = !rule.is_grant && rule.datasets.is_empty();
    (is_listed || is_on_all) && !is_excepted
}

fn means(selector: &DatasetSelector, Placed { contract, object, schema }: Placed<'_>) -> bool {
    let name = object.name.value.as_str();
    match selector {
        DatasetSelector::All => true,
        DatasetSelector::Schema(wanted) => wanted == schema,
        DatasetSelector::Name(wanted) => match wanted.strip_suffix(name) {
            Some(qualifier) => qualifier.is_empty() || qualifier.strip_suffix('.') == Some(schema),
            None => false,
        },
        DatasetSelector::Tag(wanted) => {
            contract.tags.iter().chain(&object.tags).any(|tag| tag.value == *wanted)
        }
        DatasetSelector::Domain(wanted) => {
            contract.domains.iter().any(|domain| domain.value == *wanted)
        }
    }
}
