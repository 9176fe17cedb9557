//! ODCS's `${NAME}` and `${NAME:-default}`, which are read from the environment.
//!
//! They say where data is. Nothing that a client can read takes them, since the environment holds
//! secrets, and nothing that decides access does, since a review could not see its value.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::keys::{ContractReader, is_near};
use crate::document::{Kind, Node};

static REFERENCE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}").ok());

const OF_A_SERVER: [&str; 6] = ["server", "catalog", "schema", "database", "dataset", "namespace"];
const REFUSED: [&str; 5] = ["name", "status", "classification", "tags", "transformLogic"];

/// `text` with its variables' values. One that has neither a value nor a default is left as
/// written.
pub fn resolved(text: &str) -> String {
    let value = |found: &Captures<'_>| {
        let part = |index| found.get(index).map(|part| part.as_str());
        let set = part(1).and_then(|name| std::env::var(name).ok()).filter(|set| !set.is_empty());
        set.unwrap_or_else(|| part(2).or(part(0)).unwrap_or_default().to_owned())
    };
    REFERENCE.as_ref().map_or_else(
        || text.to_owned(),
        |reference| reference.replace_all(text, value).into_owned(),
    )
}

/// What is wrong with `text`, if it still holds a variable.
pub fn unresolved(text: &str) -> Option<String> {
    let name = REFERENCE.as_ref()?.captures(text)?.get(1)?.as_str();
    Some(format!("the environment variable `{name}` is not set"))
}

/// Resolves the names that say where data is, and adds them to `written` as they were.
pub(super) fn resolve(node: &mut Node, is_server: bool, written: &mut Vec<String>) {
    match &mut node.kind {
        Kind::List(items) => items.iter_mut().for_each(|item| resolve(item, is_server, written)),
        Kind::Map(entries) => {
            for entry in entries {
                if is_near(&entry.key, "customProperties", 0) {
                    continue;
                }
                let is = |key: &str| key.eq_ignore_ascii_case(entry.key.trim());
                let is_name = is("physicalName") || is_server && OF_A_SERVER.into_iter().any(is);
                match &mut entry.value.kind {
                    Kind::Scalar { text, .. } if is_name && text.contains("${") => {
                        written.push(text.clone());
                        *text = resolved(text);
                    }
                    _ => resolve(&mut entry.value, is("servers"), written),
                }
            }
        }
        _ => {}
    }
}

impl ContractReader {
    /// Reports the variables that would decide who sees what, within the root, an object or a
    /// field.
    pub fn stray_variables(&mut self, node: &Node, is_root: bool) {
        for entry in node.entries() {
            let is = |key: &str| key.eq_ignore_ascii_case(&entry.key);
            if REFUSED.into_iter().any(is) && !(is_root && is("name")) {
                self.no_variables(&entry.value);
            } else if is("customProperties") {
                for item in entry.value.one_or_many() {
                    if self.placed.contains(&std::ptr::from_ref(item)) {
                        self.no_variables(item);
                    }
                }
            } else if ["schema", "properties", "items"].into_iter().any(is) {
                entry.value.one_or_many().iter().for_each(|item| self.stray_variables(item, false));
            }
        }
    }

    fn no_variables(&mut self, node: &Node) {
        if node.text().and_then(unresolved).is_some() {
            let hint = "write the value out; variables work in `servers`, \
                        `physicalName` and quality queries";
            self.slip(node.span, "a variable cannot decide who sees what", hint);
        }
        node.children().for_each(|child| self.no_variables(child));
    }
}

#[cfg(test)]
mod tests {
    use crate::odcs::Contract;

    fn read(version: &str, label: &str, rows: &str) -> (Contract, Vec<String>) {
        let text = format!(
            "apiVersion: {version}\nstatus: active
servers: [{{server: s, host: '${{NO_SUCH}}', \
    schema: '${{CARGO_PKG_NAME}}_${{NO_SUCH:-eu}}'}}]
schema: [{{name: t, description: '${{CARGO_PKG_NAME}}', \
    properties: [{{name: a, tags: ['{label}']}}]}}]
customProperties: [{{property: pactgate, \
    value: {{grants: [{{roles: [r], rows: \"a <> '{rows}'\"}}]}}}}]"
        );
        let (contract, found) = Contract::read("t.yaml", text.as_bytes());
        (contract.unwrap(), found.into_iter().map(|finding| finding.message).collect())
    }

    #[test]
    fn a_variable_places_data_and_shows_nothing() {
        let (contract, found) = read("v3.2.0", "x", "y");
        assert_eq!(found, [""; 0]);
        assert_eq!(contract.schema_on("s"), Some(concat!(env!("CARGO_PKG_NAME"), "_eu")));
        assert_eq!(contract.objects[0].description.as_deref(), Some("${CARGO_PKG_NAME}"));
    }

    #[test]
    fn a_variable_in_a_label_or_a_rule_is_an_error_since_odcs_has_them() {
        assert_eq!(
            read("v3.2.0", "${A}", "${B:-c}").1,
            ["a variable cannot decide who sees what"; 2]
        );
        assert_eq!(read("v3.1.0", "x", "${B}").1, [""; 0]);
    }
}
