//! Compares two versions of a company by how their rules are written. It needs no dataset.

use super::{Company, Family, MasksByType};
use crate::document::Located;
use crate::odcs::{MaskChoice, Rule};

fn values<T>(list: &[Located<T>]) -> Vec<&T> {
    list.iter().map(|item| &item.value).collect()
}

fn value<T>(item: Option<&Located<T>>) -> Option<&T> {
    item.map(|item| &item.value)
}

fn holds_all<T: PartialEq>(list: &[Located<T>], wanted: &[Located<T>]) -> bool {
    wanted.iter().all(|item| list.iter().any(|own| own.value == item.value))
}

/// As [`holds_all`], where an empty list stands for everything.
fn spans<T: PartialEq>(list: &[Located<T>], wanted: &[Located<T>]) -> bool {
    list.is_empty() || !wanted.is_empty() && holds_all(list, wanted)
}

impl Rule {
    /// The names of the company's masks that it uses.
    pub fn company_masks(&self) -> impl Iterator<Item = &str> {
        self.masks.iter().filter_map(|(_, mask)| match &mask.value {
            MaskChoice::ByType(name) => Some(name.as_str()),
            MaskChoice::Named(_) | MaskChoice::Sql(_) | MaskChoice::Fields(_) => None,
        })
    }

    /// Whether it does just what `other` does, for at least the same roles, datasets and time.
    pub fn covers(&self, other: &Self) -> bool {
        // Each part is named, so that a new one cannot be left out of the comparison.
        let Self {
            name: _,
            span: _,
            origin: _,
            tested_roles: _,
            is_grant,
            datasets,
            except_datasets,
            roles,
            except_roles,
            when,
            from,
            until,
            rows,
            follows,
            masks,
            hide,
            columns,
            by_field,
        } = self;
        let own_masks = masks.iter().map(|(selector, mask)| (&selector.value, &mask.value));
        let theirs = other.masks.iter().map(|(selector, mask)| (&selector.value, &mask.value));
        (*is_grant, *by_field) == (other.is_grant, other.by_field)
            && spans(roles, &other.roles)
            && holds_all(&other.except_roles, except_roles)
            && spans(datasets, &other.datasets)
            && holds_all(&other.except_datasets, except_datasets)
            && *from <= other.from
            && until.is_none_or(|end| other.until.is_some_and(|theirs| theirs <= end))
            && value(when.as_ref()) == value(other.when.as_ref())
            && value(rows.as_ref()) == value(other.rows.as_ref())
            && value(follows.as_ref()) == value(other.follows.as_ref())
            && own_masks.eq(theirs)
            && values(hide) == values(&other.hide)
            && columns.as_deref().map(values) == other.columns.as_deref().map(values)
    }
}

impl MasksByType {
    /// Whether both give each family the same mask.
    pub fn is_alike(&self, other: &Self) -> bool {
        Family::all().into_iter().all(|family| self.of(family) == other.of(family))
    }
}

impl Company {
    /// Its named masks that `later` lacks, or defines in another way.
    pub fn masks_changed_in(&self, later: &Self) -> Vec<&MasksByType> {
        self.all_masks().filter(|masks| !self.shares_mask(later, &masks.name.value)).collect()
    }

    fn shares_mask(&self, other: &Self, name: &str) -> bool {
        self.masks(name).zip(other.masks(name)).is_some_and(|(own, theirs)| own.is_alike(theirs))
    }

    fn shares_masks(&self, other: &Self, rule: &Rule) -> bool {
        rule.company_masks().all(|name| self.shares_mask(other, name))
    }

    /// Whether a rule of it [covers](Rule::covers) one of `other`, with the same named masks.
    pub fn covers(&self, other: &Self, rule: &Rule) -> bool {
        self.shares_masks(other, rule) && self.rules().any(|own| own.covers(rule))
    }

    /// Whether a rule of it says the same as one of `other`, under whatever name.
    pub fn has_alike(&self, other: &Self, rule: &Rule) -> bool {
        self.shares_masks(other, rule)
            && self.rules().any(|own| own.covers(rule) && rule.covers(own))
    }

    /// Whether it is `earlier` with at most fewer grants, more restrictions and more masks. The
    /// order of rules counts, since it decides between masks.
    pub fn narrows(&self, earlier: &Self) -> bool {
        let is_covered = |company: &Self, by: &Self, is_grant: bool| {
            let mut covering = by.rules();
            let mut rules = company.rules().filter(|rule| rule.is_grant == is_grant);
            rules.all(|rule| covering.any(|other| other.covers(rule)))
        };
        is_covered(self, earlier, true)
            && is_covered(earlier, self, false)
            && earlier.masks_changed_in(self).is_empty()
            && !self.allows_more_labels(earlier)
    }

    /// Whether its `classifications` or `known_labels` let pass a label that `earlier` refuses.
    pub fn allows_more_labels(&self, earlier: &Self) -> bool {
        let was_known =
            |label: &String| earlier.files.iter().any(|file| file.known_labels.contains(label));
        let declares_more = earlier.classifications().is_some_and(|before| {
            self.classifications().is_none_or(|now| now.iter().any(|label| !before.contains(label)))
        });
        declares_more || !self.files.iter().flat_map(|file| &file.known_labels).all(was_known)
    }
}
