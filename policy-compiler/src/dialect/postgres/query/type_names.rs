//! `pg_typeof`. The engine's search path is not the client's, so it prints a type of the
//! database's own with its schema. That is taken off where the client's path finds the type.

use std::collections::HashSet;

use pactgate_sql::allowed;
use pactgate_sql::error::Result;
use pactgate_sql::syntax::ast::{Body, Call, Expr, Query};
use pactgate_sql::syntax::quote_literal;
use pactgate_sql::value::catalog_types;

use super::Writer;
use super::call::type_asked_for;

const REGTYPE: u32 = 2206;

/// Whether a column of the result is a `pg_typeof`, whose SQL depends on the format it is sent in.
pub(crate) fn sends_a_type(query: &Query) -> bool {
    let Body::Select(select) = &query.body else { return false };
    select.items.iter().any(|item| type_asked_for(&item.expr).is_some())
}

/// A regular expression for a name as the engine prints it, in quotes or not.
fn printed(name: &str) -> String {
    let escaped = |text: &str| {
        let mut pattern = String::new();
        for character in text.chars() {
            pattern.extend(character.is_ascii_punctuation().then_some('\\'));
            pattern.push(character);
        }
        pattern
    };
    let quoted = format!("\"{}\"", name.replace('"', "\"\""));
    format!("(?:{}|{})", escaped(name), escaped(&quoted))
}

impl Writer<'_> {
    /// Writes the name of what `pg_typeof(..)` gives, as `text`.
    pub(super) fn type_as_text(&mut self, call: &Call) -> Result<()> {
        let schemas = quote_literal(&self.needless_schemas());
        self.put("pg_catalog.regexp_replace(CAST(");
        self.type_of(call)?;
        self.put(format!(" AS pg_catalog.text), {schemas}, '')"));
        Ok(())
    }

    /// Writes the result's column number `index`, if it is a `pg_typeof` that is sent as text, and
    /// says whether it was.
    pub(super) fn sent_type(&mut self, expr: &Expr, index: usize) -> Result<bool> {
        let is_text = self.block.is_outermost
            && self.context.asking.is_some_and(|asking| asking.binary.get(index) != Some(&true));
        let Some(call) = type_asked_for(expr).filter(|_| is_text) else { return Ok(false) };
        self.type_as_text(call)?;
        self.described.push((index, REGTYPE));
        self.sent_types.push(index);
        Ok(true)
    }

    /// A regular expression for each schema of the client's path and its dot, except before a name
    /// that means a built-in type, or a visible one earlier in the path.
    fn needless_schemas(&self) -> String {
        let path = self.context.session.search_path;
        let types = &self.context.vocabulary.types;
        let known: HashSet<(&str, &str)> =
            types.iter().map(|ty| (ty.schema.as_str(), ty.name.as_str())).collect();
        let mut choices = Vec::new();
        for (place, schema) in path.iter().enumerate() {
            let earlier = path.get(..place).unwrap_or_default();
            let is_shadowed = |name: &str| {
                allowed::is_built_in_type(name)
                    || catalog_types::is_type(None, name)
                    || earlier.iter().any(|other| known.contains(&(other.as_str(), name)))
                        && self.schema_using(earlier, name).is_some()
            };
            let shadowed = types.iter().filter(|ty| ty.schema == *schema && is_shadowed(&ty.name));
            let unless: Vec<String> =
                shadowed.map(|ty| format!(r"(?!{}(?:\[\])?$)", printed(&ty.name))).collect();
            choices.push(format!(r"{}\.{}", printed(schema), unless.concat()));
        }
        format!("^(?:{})", choices.join("|"))
    }
}
