//! The part of the graph that grants and restrictions make.

use std::collections::HashSet;

use pactgate_contract::company::{Company, Family, Placed};
use pactgate_contract::odcs::{MaskChoice, Object, Origin, Rule};
use pactgate_contract::rules::rules_for;

use super::Graph;
use super::names::{Dataset, Index, dataset_id, id_of, mentioned};
use crate::coverage::Viewers;
use crate::model::{Term, treatment};

impl Graph {
    pub(super) fn add_rules(&mut self, all: &Index<'_>, dataset: Dataset<'_>, company: &Company) {
        let (_, schema, contract, object) = dataset;
        let rules = rules_for(Placed { contract, object, schema }, company).all();
        // For each column, the grants that leave it clear and the restrictions that do not.
        let mut bearing: Vec<Vec<&Rule>> = object.all().map(|_| Vec::new()).collect();
        for rule in rules {
            let may_treat = rule.may_treat(object);
            if !may_treat && !rule.is_grant && !rule.filters() {
                continue;
            }
            let treated =
                |column_id| if may_treat { inherited(rule, object, column_id) } else { Some(None) };
            let treatments = Vec::from_iter((0..bearing.len()).map(treated));
            for (rules, treatment) in bearing.iter_mut().zip(&treatments) {
                rules.extend(((*treatment == Some(None)) == rule.is_grant).then_some(rule));
            }
            self.add_grant(dataset, rule, &treatments);
            self.add_company_rule(dataset, rule, &treatments);
            self.add_filter(all, dataset, rule);
            if may_treat {
                self.add_masks(dataset, rule, company);
            }
        }
        for (property, rules) in object.all().zip(bearing) {
            let mut viewers = Viewers::default();
            viewers.add(&rules);
            let names = [viewers.names(true), viewers.names(false)].concat();
            self.clear_for.insert(id_of(dataset, &property.name.value), names);
        }
    }

    /// Links each role of a grant to the dataset, and to the columns that the grant shows.
    fn add_grant(
        &mut self,
        dataset @ (.., object): Dataset<'_>,
        rule: &Rule,
        treatments: &[Treatment],
    ) {
        for role in rule.roles.iter().filter(|_| rule.is_grant) {
            let role = self.node("role", &role.value).id.clone();
            self.link(&role, "GRANTED", &dataset_id(dataset), &rule.label());
            for (property, mask) in object.all().zip(treatments) {
                let Some(mask) = mask else { continue };
                let label = mask.as_ref().map_or("clear", mask_name);
                self.link(&role, "SEES", &id_of(dataset, &property.name.value), label);
            }
        }
    }

    /// Links a company rule to a dataset that it bears on, and to the columns that it treats.
    fn add_company_rule(
        &mut self,
        dataset @ (.., object): Dataset<'_>,
        rule: &Rule,
        treatments: &[Treatment],
    ) {
        let Origin::Company(source) = &rule.origin else { return };
        let kind = if rule.is_grant { "grant" } else { "restriction" };
        let node = self.node("rule", &rule.label());
        node.properties.extend([("file", source.name().to_owned()), ("type", kind.to_owned())]);
        let id = node.id.clone();
        self.link(&id, "REACHES", &dataset_id(dataset), kind);
        for (property, treatment) in object.all().zip(treatments) {
            let (edge, label) = match treatment {
                None => ("HIDES", ""),
                Some(Some(mask)) => ("MASKS", mask_name(mask)),
                Some(None) => continue,
            };
            self.link(&id, edge, &id_of(dataset, &property.name.value), label);
        }
    }

    /// Links a dataset to the one that a rule follows, and what its `rows` reads to the dataset.
    fn add_filter(&mut self, all: &Index<'_>, dataset @ (.., object): Dataset<'_>, rule: &Rule) {
        let id = dataset_id(dataset);
        if let Some(follows) = &rule.follows {
            let name = follows.value.dataset.as_str();
            let qualified = || all.find(dataset, &Vec::from_iter(name.splitn(2, '.')));
            if let Some(target) = all.find(dataset, &[name]).or_else(qualified) {
                self.link(&id, "FOLLOWS", &dataset_id(target), &rule.label());
            }
        }
        let Some(rows) = &rule.rows else { return };
        for read in mentioned(object, &rows.value) {
            self.link(&id_of(dataset, &read.name.value), "FILTERS", &id, &rule.label());
        }
        let Ok(term) = Term::parse(&rows.value) else { return };
        for name in term.tables() {
            let parts: Vec<&str> = name.iter().map(String::as_str).collect();
            if let Some(other) = all.find(dataset, &parts) {
                self.link(&dataset_id(other), "FILTERS", &id, &rule.label());
            }
        }
    }

    /// Links the other columns that a rule's custom masks read to the columns that they mask.
    fn add_masks(&mut self, dataset @ (.., object): Dataset<'_>, rule: &Rule, company: &Company) {
        for (column_id, property) in object.all().enumerate() {
            let Some(Some(mask)) = treatment(rule, object, column_id) else { continue };
            let whole = match &mask {
                MaskChoice::Fields(masks) => masks.whole.as_ref(),
                other => Some(other),
            };
            let named = match whole {
                Some(MaskChoice::ByType(name)) => company.masks(name),
                _ => None,
            };
            let by_type = named.into_iter().flat_map(|masks| Family::all().map(|of| masks.of(of)));
            let own = id_of(dataset, &property.name.value);
            for mask in whole.into_iter().chain(by_type) {
                let MaskChoice::Sql(sql) = mask else { continue };
                let inputs = mentioned(object, sql).map(|read| id_of(dataset, &read.name.value));
                for input in inputs.filter(|input| *input != own) {
                    self.link(&input, "FEEDS", &own, "mask");
                }
            }
        }
    }
}

/// `None` for a hidden column, and else its mask if it has one.
type Treatment = Option<Option<MaskChoice>>;

fn mask_name(mask: &MaskChoice) -> &str {
    match mask {
        MaskChoice::Named(mask) => mask.name(),
        MaskChoice::Sql(_) => "custom mask",
        MaskChoice::ByType(name) => name,
        MaskChoice::Fields(_) => "masks on fields",
    }
}

/// As [`treatment`], where a formula is hidden or masked along with anything that it reads.
fn inherited(rule: &Rule, object: &Object, column_id: usize) -> Treatment {
    let mut mask = None;
    let mut waiting = vec![column_id];
    let mut met = HashSet::new();
    while let Some(next) = waiting.pop() {
        mask = mask.or(treatment(rule, object, next)?);
        let formula = object.all().nth(next).and_then(|property| property.formula.as_ref());
        let inputs = formula.into_iter().flat_map(|formula| object.mentioned(&formula.sql.value));
        waiting.extend(inputs.filter(|input| met.insert(*input)));
    }
    Some(mask)
}
