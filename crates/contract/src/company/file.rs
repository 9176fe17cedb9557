//! Reads one policy file. Nothing in it is ignored, since an ignored rule shows data.

use std::sync::Arc;

use pactgate_sql::syntax::check_expression;

use super::MasksByType;
use crate::document::{
    Diagnostic, DocumentLimits, Field, Findings, Located, Node, Source, decode_within, parse,
    parse_within,
};
use crate::odcs::block::{self, Level};
use crate::odcs::{Block, Contract, variables};

const FORMAT_VERSION: u32 = 1;

const KEYS: [&str; 6] =
    ["version", "classifications", "known_labels", "masks", "grants", "restrictions"];

/// One file of company rules.
#[derive(Clone, Debug)]
pub struct PolicyFile {
    /// Its name and its text.
    pub source: Arc<Source>,
    /// In lower case. `None` if it does not list them.
    pub classifications: Option<Vec<String>>,
    /// In lower case: labels that are meant as they are, however like another they look.
    pub known_labels: Vec<String>,
    /// Its named masks.
    pub masks: Vec<MasksByType>,
    /// Its grants and restrictions.
    pub rules: Block,
}

impl PolicyFile {
    /// Reads a YAML or JSON file, and reports every mistake in it under `name`. A file with an
    /// error gives `None`, since any part of it may be a restriction.
    pub fn read(
        name: &str,
        bytes: &[u8],
        limits: DocumentLimits,
    ) -> (Option<Self>, Vec<Diagnostic>) {
        let parsed = decode_within(name, bytes, limits.size)
            .and_then(|source| Ok((parse_within(&source, limits.aliases)?, source)));
        let (root, source) = match parsed {
            Ok(parsed) => parsed,
            Err(error) => return (None, vec![error]),
        };
        let mut found = Findings::new(&source);
        let file = Self::of(&root, &mut found);
        (file.filter(|_| !found.has_errors()), found.finish())
    }

    /// Whether a file that was read as a contract is meant as a policy.
    pub fn is_mistaken_for(contract: &Contract) -> bool {
        let is_policy = |root: Node| {
            let has_any = |keys: [&str; 2]| keys.iter().any(|key| root.get(key).is_some());
            let has_version = root.get("version").is_some();
            !has_any(["apiVersion", "schema"])
                && (has_any(["grants", "restrictions"])
                    || has_version && has_any(["masks", "classifications"]))
        };
        contract.objects.is_empty() && parse(&contract.source).is_ok_and(is_policy)
    }

    fn of(root: &Node, found: &mut Findings) -> Option<Self> {
        if !root.is_map() || root.get("apiVersion").is_some() {
            let held = if root.is_map() { "a contract" } else { root.shape() };
            let hint = "a policy file is a mapping with `version: 1`, `grants` and `restrictions`";
            found.error(root.span, format!("the file holds {held}, not a policy"), hint);
            return None;
        }
        let fields =
            Field { key: "the policy", span: root.span, node: root }.fields(&KEYS, found)?;
        if let Some(version) = fields.require("version", "1", found) {
            let hint = "this release reads version 1";
            version.parsed(found, hint, |text| (text.parse() == Ok(FORMAT_VERSION)).then_some(()));
        }
        refuse_variables(root, found);
        let mut labels = |key: &str| {
            let names = fields.get(key)?.filled(found).names(found);
            Some(names.into_iter().map(|label| label.value.to_lowercase()).collect())
        };
        let classifications = labels("classifications");
        let known_labels = labels("known_labels").unwrap_or_default();
        let masks = fields.get("masks").map(|field| field.entries(found)).unwrap_or_default();
        let masks = masks.into_iter().filter_map(|field| MasksByType::read(field, found)).collect();
        let rules = block::rules(&fields, Level::Company, found);
        block::check_names(&[&rules], found);
        // Once here, and not once for each dataset that the rule reaches.
        for sql in rules.rules().flat_map(|rule| rule.expressions()) {
            check_syntax(sql, found);
        }
        Some(Self {
            source: Arc::clone(found.source()),
            classifications,
            known_labels,
            masks,
            rules,
        })
    }
}

pub(super) fn check_syntax(sql: Located<&str>, found: &mut Findings) {
    if let Err(error) = check_expression(sql.value) {
        let span = found.source().within(sql, error.offset);
        let hint =
            error.hint.as_deref().unwrap_or("write one SQL expression, in Postgres's syntax");
        found.error(span, &error.message, hint);
    }
}

fn refuse_variables(node: &Node, found: &mut Findings) {
    if node.text().and_then(variables::unresolved).is_some() {
        found.error(node.span, "a variable cannot decide who sees what", "write the value out");
    }
    node.children().for_each(|child| refuse_variables(child, found));
}
