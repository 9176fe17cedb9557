//! What rules let one user see, worked out row by row.

use std::collections::BTreeMap;

use super::rules::{Rule, Viewer};
use super::tables::{Cell, Key, ROWS, Schema, TABLES};
use crate::generated::masks::Masks;

pub struct Sight<'a> {
    pub schema: &'a Schema,
    pub masks: &'a Masks,
    /// The contracts' own, then the company's.
    pub rules: &'a [Rule],
    pub viewer: &'a Viewer,
}

/// What the user gets of one table.
#[derive(PartialEq)]
pub struct View {
    pub names: Vec<String>,
    /// By their `n`.
    pub rows: BTreeMap<usize, Vec<Cell>>,
    /// Whether some cell is neither NULL nor as it is stored.
    pub has_masked_value: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Treatment<'a> {
    Clear,
    Masked(&'a str),
    Hidden,
}

/// Hiding beats masking, and a column's name, which is its first selector, beats a label.
fn treatment<'a>(rule: &'a Rule, selectors: &[String]) -> Treatment<'a> {
    if rule.hide.iter().any(|selector| selectors.contains(selector)) {
        return Treatment::Hidden;
    }
    let mask = selectors.iter().find_map(|selector| rule.masks.get(selector));
    mask.map_or(Treatment::Clear, |mask| Treatment::Masked(mask.as_str()))
}

pub fn are_equal(one: &Cell, other: &Cell) -> bool {
    one.is_some() && one == other
}

impl View {
    /// Whether some rows pass and some do not.
    pub fn is_partial(&self) -> bool {
        (1..ROWS).contains(&self.rows.len())
    }
}

impl<'a> Sight<'a> {
    /// The grants that apply, and the restrictions.
    fn applying(&self, table: usize) -> (Vec<&'a Rule>, Vec<&'a Rule>) {
        let is_held = |role: &&'static str| *role == "public" || self.viewer.roles.contains(role);
        let applies = |rule: &&Rule| {
            // A `when` that is NULL never widens access.
            let when = rule.when.map_or(Some(true), |(_, test)| test(self.viewer));
            rule.reaches(self.schema, table)
                && (rule.roles.is_empty() || rule.roles.iter().any(is_held))
                && !rule.except_roles.iter().any(is_held)
                && when.unwrap_or(!rule.is_grant)
                && rule.period.is_none_or(|(.., is_now)| is_now)
        };
        self.rules.iter().filter(applies).partition(|rule| rule.is_grant)
    }

    fn sees(&self, table: usize, row: usize) -> bool {
        let (grants, restrictions) = self.applying(table);
        grants.iter().any(|rule| self.passes(rule, table, row))
            && restrictions.iter().all(|rule| self.passes(rule, table, row))
    }

    fn passes(&self, rule: &Rule, table: usize, row: usize) -> bool {
        rule.filter.is_none_or(|(_, test)| test(&self.schema.tables[table], row, self.viewer))
            && rule.follows.is_none_or(|target| self.is_linked(table, row, target))
    }

    /// Whether keys lead from a row to one that the user sees. Those on the way count as stored.
    fn is_linked(&self, table: usize, row: usize, target: usize) -> bool {
        let mut rows = vec![row];
        for Key { from, to, pairs, .. } in self.schema.link(table, target).unwrap() {
            let (from, to) = (&self.schema.tables[from], &self.schema.tables[to]);
            let joins = |here: usize, there: usize| {
                pairs.iter().all(|(own, key)| are_equal(from.cell(own, here), to.cell(key, there)))
            };
            rows = (0..ROWS).filter(|there| rows.iter().any(|here| joins(*here, *there))).collect();
        }
        rows.into_iter().any(|row| self.sees(target, row))
    }

    /// Each table's view, or `None` where no grant applies.
    pub fn views(&self) -> Vec<Option<View>> {
        (0..TABLES).map(|table| self.view(table)).collect()
    }

    fn view(&self, index: usize) -> Option<View> {
        let (grants, restrictions) = self.applying(index);
        if grants.is_empty() {
            return None;
        }
        let table = &self.schema.tables[index];
        let visible = (0..ROWS).filter(|row| self.sees(index, *row));
        let rows = visible.map(|row| (row, Vec::new())).collect();
        let mut view = View { names: Vec::new(), rows, has_masked_value: false };
        for column in &table.columns {
            let selectors = table.selectors_of(column);
            let hides = |rule: &&Rule| treatment(rule, &selectors) == Treatment::Hidden;
            if grants.iter().all(hides) || restrictions.iter().any(hides) {
                continue;
            }
            view.names.push(column.name.clone());
            for (row, cells) in &mut view.rows {
                let admitting = grants.iter().filter(|rule| self.passes(rule, index, *row));
                let granted = Vec::from_iter(admitting.map(|rule| treatment(rule, &selectors)));
                let first = granted.iter().find(|given| **given == Treatment::Clear);
                let first = first.or(granted.iter().find(|given| **given != Treatment::Hidden));
                let later = restrictions.iter().map(|rule| treatment(rule, &selectors));
                let stored = &column.cells[*row];
                let mut cell = stored.clone().filter(|_| first.is_some());
                for step in first.copied().into_iter().chain(later) {
                    if let Treatment::Masked(mask) = step {
                        cell = cell.and_then(|text| self.masks.apply(mask, column.family, &text));
                    }
                }
                view.has_masked_value |= cell.is_some() && cell != *stored;
                cells.push(cell);
            }
        }
        Some(view)
    }

    /// The keys of each `follows` that passes a visible row, and stops a hidden one.
    pub fn deciding_links(&self) -> Vec<Vec<Key>> {
        let mut links = Vec::new();
        for table in 0..TABLES {
            let (grants, restrictions) = self.applying(table);
            for target in grants.iter().chain(&restrictions).filter_map(|rule| rule.follows) {
                let has_row = |outcome: bool| {
                    (0..ROWS).any(|row| {
                        self.sees(table, row) == outcome
                            && self.is_linked(table, row, target) == outcome
                    })
                };
                if has_row(true) && has_row(false) {
                    links.extend(self.schema.link(table, target));
                }
            }
        }
        links
    }
}
