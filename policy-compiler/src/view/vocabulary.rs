//! Finds the enums and the functions of the engine's own that a rule names, or says why it cannot.

use std::sync::Arc;

use pactgate_sql::allowed;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{EngineFunction, function_names};
use pactgate_sql::spelling::is_slip;
use pactgate_sql::syntax::ast;
use pactgate_sql::value::Type;

use super::expression::Expressions;
use crate::policy::Dialect;

/// What is written as a call in a rule, and is no function.
const FORMS: [&str; 2] = ["tagged", "stored"];

/// Further names that a mistyped call may have been meant for.
const KEYWORDS: [&str; 4] = ["coalesce", "nullif", "exists", "count"];

/// The same for a mistyped type.
const TYPES: [&str; 10] = [
    "boolean",
    "smallint",
    "integer",
    "bigint",
    "numeric",
    "decimal",
    "varchar",
    "timestamp",
    "timestamptz",
    "interval",
];

/// Too many good names are one letter from a built-in one that is shorter than this.
const SHORTEST_MISTYPED: usize = 5;

/// A name that is not built in, and that the engine does not supply.
struct Unknown<'a> {
    /// `function` or `type`.
    noun: &'a str,
    schema: Option<&'a str>,
    name: &'a str,
    /// The built-in name that it is a slip for.
    meant: Option<&'a str>,
    /// How a rule comes to have such a name.
    hint: &'a str,
}

fn mistyped(name: &str, mut known: impl Iterator<Item = &'static str>) -> Option<&'static str> {
    known.find(|known| known.len() >= SHORTEST_MISTYPED && is_slip(name, known))
}

impl Expressions<'_> {
    /// Whether an engine has given the types of the dataset's columns.
    pub(crate) fn has_engine(&self) -> bool {
        self.policy.settings.dialect.is_some()
            && self.dataset.contract.is_served()
            && self.dataset.missing.is_none()
    }

    fn is_in_when(&self) -> bool {
        self.when_read_clock.get().is_some()
    }

    /// Whether the expression will be run by an engine whose names are known.
    fn runs_on_engine(&self) -> bool {
        self.has_engine() && !self.is_in_when()
    }

    /// The enum that a cast names. A bare name is sought in the dataset's schema first.
    pub(super) fn named_enum(&self, written: &ast::TypeName) -> Result<Type> {
        let (schema, name) = (written.schema.as_deref(), written.name.as_str());
        let named = self.policy.lexicon.enums(name);
        let within = |schema: &str| named.iter().find(|known| known.schema == schema);
        let found = match (schema, named) {
            (Some(schema), _) => within(schema),
            (None, [only]) => Some(only),
            (None, _) => within(self.dataset.schema.as_str()).or_else(|| within("public")),
        };
        if let Some(found) = found.filter(|_| self.runs_on_engine()) {
            return Ok(found.ty.clone());
        }
        Err(self.why_not(Unknown {
            noun: "type",
            schema,
            name,
            meant: mistyped(name, TYPES.into_iter()).filter(|_| named.is_empty()),
            hint: "in front of PostgreSQL, a rule may name an enum that a column or a function \
                   has, with its schema if several have that name",
        }))
    }

    /// The overloads that a call could mean. `None` if no setting could allow it.
    pub(super) fn allowed_overloads(
        &self,
        call: &ast::Call,
    ) -> Option<Result<Vec<Arc<EngineFunction>>>> {
        let (schema, name) = (call.schema.as_deref(), call.name.as_str());
        let named = self.policy.lexicon.functions(name);
        let is_meant =
            |function: &&Arc<EngineFunction>| schema.is_none_or(|schema| function.schema == schema);
        let overloads = Vec::from_iter(named.iter().filter(is_meant).cloned());
        if !overloads.is_empty() && self.runs_on_engine() {
            return Some(Ok(overloads));
        }
        let is_built_in = allowed::is_built_in_function(name);
        let is_volatile = is_built_in && !allowed::is_repeatable(name);
        if call.is_built_in() && (is_volatile || FORMS.contains(&name)) {
            return None;
        }
        let known = function_names().chain(FORMS).chain(KEYWORDS);
        Some(Err(self.why_not(Unknown {
            noun: "function",
            schema,
            name,
            meant: mistyped(name, known).filter(|_| named.is_empty() && !is_built_in),
            hint: "in front of PostgreSQL, a rule may call the functions that the database's \
                   `allow_functions` lists",
        })))
    }

    fn why_not(&self, Unknown { noun, schema, name, meant, hint }: Unknown<'_>) -> SqlError {
        let written = Vec::from_iter(schema.into_iter().chain([name])).join(".");
        if let Some(meant) = meant.filter(|_| schema.is_none()) {
            let message = format!("{noun} {written} does not exist");
            let hint = format!("did you mean `{meant}`? If not, give its schema; {hint}");
            return SqlError::new(SqlState::UNDEFINED_FUNCTION, message).with_hint(hint);
        }
        if self.is_in_when() {
            let message = format!("`when` cannot use the {noun} {written}");
            return SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message).with_hint(
                "Pactgate evaluates `when` itself; enums and the functions of `allow_functions` \
                 belong in `rows` and in masks",
            );
        }
        let problem = match &self.policy.settings.dialect {
            _ if !self.has_engine() => "is not known without the engine",
            Some(Dialect::Postgres(_)) => "does not exist, or is not allowed in a rule",
            _ => "does not exist on this engine",
        };
        let message = format!("{noun} {written} {problem}");
        SqlError::new(SqlState::NOT_IN_ENGINE, message).with_hint(hint)
    }
}
