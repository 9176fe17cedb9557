//! Reads ODCS files: leniently where they describe data, strictly where they govern it.
//!
//! `read` and `columns` take from the ODCS structure what enforcement needs, with `keys` to match
//! its keys. `placement` finds the `pactgate` blocks, and `block` reads each. What needs SQL or
//! types is left to the compiler. `relationships` reads foreign keys.

mod block;
mod columns;
mod keys;
pub mod model;
mod pin;
mod placement;
mod read;
mod relationships;
#[cfg(test)]
mod tests;
mod types;

pub use model::Contract;
pub(crate) use model::{Block, Mask, MaskChoice, Object, Property, Rule, Selector};
pub use pin::Pin;
pub use types::declared as declared_type;

use crate::document::{Diagnostic, DocumentLimits, decode_within, parse_within};

impl Contract {
    /// Reads a YAML or JSON file, and reports every mistake in it under `name`.
    ///
    /// Any file that is a mapping gives a contract, less its broken parts, so that compiling can
    /// report further mistakes. It must not be served if any diagnostic is an error.
    pub fn read(name: &str, bytes: &[u8]) -> (Option<Contract>, Vec<Diagnostic>) {
        Self::read_within(name, bytes, DocumentLimits::default())
    }

    /// As [`Contract::read`], with other limits than the default ones.
    #[doc(hidden)]
    pub fn read_within(
        name: &str,
        bytes: &[u8],
        limits: DocumentLimits,
    ) -> (Option<Contract>, Vec<Diagnostic>) {
        decode_within(name, bytes, limits.size)
            .and_then(|source| Ok(read::contract(&source, &parse_within(&source, limits.aliases)?)))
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

    /// The text that it was read from, as UTF-8 with `\n` line ends.
    #[doc(hidden)]
    pub fn text(&self) -> &str {
        self.source.text()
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
    #[doc(hidden)]
    pub fn written(&self) -> (&[Object], &Block) {
        (&self.objects, &self.policy)
    }

    /// The same datasets and pins, with every row and column open to everyone.
    pub(crate) fn opened(&self) -> Self {
        let mut opened = Self { policy: Block::default(), ..self.clone() };
        let span = crate::document::Span::default();
        let everyone = Rule {
            name: "open".to_owned(),
            roles: vec![crate::document::Located { value: "public".to_owned(), span }],
            ..Rule::default()
        };
        for object in &mut opened.objects {
            (object.policy.grants, object.policy.restrictions) =
                (vec![everyone.clone()], Vec::new());
        }
        opened
    }

    /// The schema that its entry under `servers` with this name gives.
    #[doc(hidden)]
    pub fn schema_on(&self, server: &str) -> Option<&str> {
        self.servers.iter().find(|it| it.name == server)?.schema.as_deref()
    }

    fn has_status(&self, wanted: &str) -> bool {
        self.status().is_some_and(|status| status.trim().eq_ignore_ascii_case(wanted))
    }
}
