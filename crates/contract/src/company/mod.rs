//! The company's policy files: rules that reach many datasets, and masks that go by type.
//!
//! `file` reads one file, with its `masks`, and [`Company`] joins them. `reach` says which datasets
//! a rule is on. `labels` finds a label that is probably mistyped, and `unmatched` a selector.
//! `compare` says what differs between two versions.

mod compare;
mod file;
mod labels;
mod masks;
mod reach;
#[cfg(test)]
mod tests;
mod unmatched;

use std::sync::Arc;

use pactgate_sql::functions::Mask;
use pactgate_sql::spelling::suggest;

use crate::document::{Diagnostic, Findings};
use crate::odcs::{MaskChoice, Rule};
pub use file::PolicyFile;
pub use labels::{LabelKind, Labels};
pub use masks::{Family, MasksByType};
pub use reach::Placed;
pub use unmatched::Unmatched;

/// All the policy files, in the order in which their rules apply.
#[derive(Clone, Debug, Default)]
pub struct Company {
    files: Vec<Arc<PolicyFile>>,
}

impl Company {
    /// Joins files, and reports the mistakes that only show then. With any, it must not be served.
    pub fn of(files: Vec<Arc<PolicyFile>>) -> (Self, Vec<Diagnostic>) {
        let company = Self { files };
        let mut diagnostics = Vec::new();
        for file in &company.files {
            let mut found = Findings::new(&file.source);
            for masks in &file.masks {
                let name = &masks.name;
                if company.masks(&name.value).is_some_and(|first| !std::ptr::eq(first, masks)) {
                    let message = format!("another policy file has a mask named `{}`", name.value);
                    found.error(name.span, message, "keep one, or rename one");
                }
            }
            company.check_masks(file.rules.rules().map(AsRef::as_ref), &mut found);
            diagnostics.extend(found.finish());
        }
        (company, diagnostics)
    }

    /// Its files.
    pub fn files(&self) -> &[Arc<PolicyFile>] {
        &self.files
    }

    /// Whether it is made of the very same files as `other`.
    pub fn is_same(&self, other: &Self) -> bool {
        self.files.iter().map(Arc::as_ptr).eq(other.files.iter().map(Arc::as_ptr))
    }

    /// Each file's grants and restrictions.
    pub fn rules(&self) -> impl Iterator<Item = &Arc<Rule>> {
        self.files.iter().flat_map(|file| file.rules.rules())
    }

    /// The same masks and labels, with only the rules that pass `keep`.
    pub fn retaining(&self, keep: impl Fn(&Rule) -> bool) -> Self {
        let retained = |file: &Arc<PolicyFile>| {
            let mut file = PolicyFile::clone(file);
            file.rules.grants.retain(|rule| keep(rule));
            file.rules.restrictions.retain(|rule| keep(rule));
            Arc::new(file)
        };
        Self { files: self.files.iter().map(retained).collect() }
    }

    fn all_masks(&self) -> impl Iterator<Item = &MasksByType> {
        self.files.iter().flat_map(|file| &file.masks)
    }

    /// The mask that a [`MaskChoice::ByType`] names.
    pub fn masks(&self, name: &str) -> Option<&MasksByType> {
        self.all_masks().find(|masks| masks.name.value == name)
    }

    /// Reports each mask that these rules name, and that is neither built in nor the company's.
    pub fn check_masks<'a>(&self, rules: impl Iterator<Item = &'a Rule>, found: &mut Findings) {
        for (_, mask) in rules.flat_map(|rule| &rule.masks) {
            if let MaskChoice::ByType(name) = &mask.value
                && self.masks(name).is_none()
            {
                let own = self.all_masks().map(|masks| masks.name.value.as_str());
                let hint = suggest(name, own.chain(Mask::ALL.map(Mask::name)));
                found.error(mask.span, format!("unknown mask `{name}`"), hint);
            }
        }
    }

    /// The classifications that columns may have, if any file lists them.
    pub fn classifications(&self) -> Option<Vec<&str>> {
        let mut lists =
            self.files.iter().filter_map(|file| file.classifications.as_ref()).peekable();
        lists.peek()?;
        Some(lists.flatten().map(String::as_str).collect())
    }

    /// Whether a rule of it has `follows`.
    pub fn follows_keys(&self) -> bool {
        self.rules().any(|rule| rule.follows.is_some())
    }

    /// Whether a rule or a mask of it needs `mask_key`.
    pub fn needs_key(&self) -> bool {
        let keyed = MaskChoice::Named(Mask::HmacSha256);
        self.rules().any(|rule| rule.needs_key())
            || self.all_masks().flat_map(|masks| &masks.masks).any(|(_, mask)| *mask == keyed)
    }
}
