//! Reads ODCS files: leniently where they describe data, strictly where they govern it.
//!
//! `read` and `columns` take from the ODCS structure what enforcement needs, with `keys` to match
//! its keys. `placement` finds the `pactgate` blocks, and `block` reads each `rule` in them, with
//! its `selectors`. What needs SQL or types is left to the compiler. `relationships`, `pin` and
//! `types` read foreign keys, pins and declared types, and `variables` fills in `${NAME}`. The
//! result is the `model`.
//!
//! What has no bearing on access is read with no diagnostics: `annotations` keeps sources, context
//! and `quality` rules, and `element` gives types, enums and nested properties as they are written.

mod annotations;
pub(crate) mod block;
mod columns;
mod element;
mod keys;
pub mod model;
mod pin;
mod placement;
mod quality;
mod read;
mod relationships;
mod rule;
pub(crate) mod selectors;
#[cfg(test)]
mod tests;
mod types;
pub mod variables;

use std::sync::Arc;

use crate::document::{Diagnostic, DocumentLimits, Node, decode_within, parse, parse_within};
pub use annotations::{Annotations, Derivation};
pub use element::Element;
pub use model::{
    Block, Contract, DateOptions, Formula, NestedField, Object, Property, Relationship, Server,
};
pub use pin::Pin;
pub use quality::{Metric, QualityRule, Quantity};
pub use rule::{
    DatasetSelector, FieldMasks, FieldPath, Follows, MaskChoice, Origin, Rule, Selector,
};
pub use types::declared as declared_type;

impl Contract {
    /// Reads a YAML or JSON file, and reports every mistake in it under `name`.
    ///
    /// Any file that is a mapping gives a contract, less its broken parts, so that compiling can
    /// report further mistakes. It must not be served if any diagnostic is an error.
    pub fn read(name: &str, bytes: &[u8]) -> (Option<Contract>, Vec<Diagnostic>) {
        Self::read_within(name, bytes, DocumentLimits::default())
    }

    /// As [`Contract::read`], with other limits than the default ones.
    pub fn read_within(
        name: &str,
        bytes: &[u8],
        limits: DocumentLimits,
    ) -> (Option<Contract>, Vec<Diagnostic>) {
        decode_within(name, bytes, limits.size)
            .and_then(|source| {
                let mut root = parse_within(&source, limits.aliases)?;
                let annotations = Arc::new(Annotations::read(&root));
                let mut variable_names = Vec::new();
                variables::resolve(&mut root, false, &mut variable_names);
                let (contract, found) = read::contract(&source, &root);
                let whole = |contract: Self| Self { variable_names, annotations, ..contract };
                Ok((contract.map(whole), found))
            })
            .unwrap_or_else(|error| (None, vec![error]))
    }

    /// The `id`, as written.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The `version`, as written: `1.10` stays `1.10`.
    pub fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }

    /// The `status`, as written.
    pub fn status(&self) -> Option<&str> {
        self.status.as_ref().map(|status| status.value.as_str())
    }

    /// The name that the file was read under.
    pub fn file(&self) -> &str {
        self.source.name()
    }

    /// What diagnostics about it point into.
    pub fn source(&self) -> &Arc<crate::document::Source> {
        &self.source
    }

    /// The text that it was read from, as UTF-8 with `\n` line ends.
    pub fn text(&self) -> &str {
        self.source.text()
    }

    /// Its text as a tree, with variables as written. A tree takes many times the memory of its
    /// text, so this parses the text each time.
    pub fn document(&self) -> Result<Node, Diagnostic> {
        parse(&self.source)
    }

    /// Whether the status is `active` or `deprecated`, in any letter case.
    pub fn is_served(&self) -> bool {
        self.has_status("active") || self.is_deprecated()
    }

    /// Whether the status is `deprecated`, in any letter case.
    pub fn is_deprecated(&self) -> bool {
        self.has_status("deprecated")
    }

    /// The name of each object under `schema`, in file order.
    pub fn dataset_names(&self) -> impl Iterator<Item = &str> {
        self.objects.iter().map(|object| object.name.value.as_str())
    }

    /// Its objects, and the block at its root.
    pub fn written(&self) -> (&[Object], &Block) {
        (&self.objects, &self.policy)
    }

    /// Its grants and restrictions: those of each object, then the root's.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        let blocks = self.objects.iter().map(|object| &object.policy).chain([&self.policy]);
        blocks.flat_map(Block::rules).map(AsRef::as_ref)
    }

    /// Whether a rule of it has a mask that needs `mask_key`.
    pub fn needs_key(&self) -> bool {
        self.rules().any(Rule::needs_key)
    }

    /// The same, as if every `suggestedClassification` had been removed.
    pub fn without_suggestions(&self) -> Self {
        let mut contract = self.clone();
        for object in &mut contract.objects {
            for property in object.properties.iter_mut().chain(&mut object.computed) {
                property.awaits_review = false;
            }
        }
        contract
    }

    /// The names that hold a variable, as written. In another environment they can mean other data.
    pub fn variable_names(&self) -> &[String] {
        &self.variable_names
    }

    /// The entries under `servers`.
    pub fn servers(&self) -> &[model::Server] {
        &self.servers
    }

    /// The schema that its entry under `servers` with this name gives.
    pub fn schema_on(&self, server: &str) -> Option<&str> {
        self.servers.iter().find(|entry| entry.name.value == server)?.schema.as_deref()
    }

    pub fn has_status(&self, wanted: &str) -> bool {
        self.status().is_some_and(|status| status.trim().eq_ignore_ascii_case(wanted))
    }
}
