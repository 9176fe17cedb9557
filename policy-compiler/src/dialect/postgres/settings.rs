//! Keeps the session's time zone and style from a view's expressions.
//!
//! The engine runs under the client's settings. So they are changed while such an expression is
//! evaluated, and changed back after it.

use pactgate_sql::error::Result;
use pactgate_sql::functions::{Call, Notation};
use pactgate_sql::value::{Style, Type};

use super::view::Printer;

/// A setting's name, and the value that an expression needs.
pub(super) type Setting = (&'static str, String);

/// Whether it is a type of the engine's whose text may hold anything, such as a date.
pub(super) fn is_opaque(ty: &Type) -> bool {
    ty.contains(|part| matches!(part, Type::Other(other) if !other.textual))
}

/// Whether the SQL for a call could depend on the session's style.
pub(super) fn uses_style(call: &Call) -> bool {
    let is_written = |ty: &Type| {
        ty.contains(|part| part.coerces_to(&Type::Text) || matches!(part, Type::Json | Type::Jsonb))
    };
    let types = || call.arguments.iter().chain([&call.returns]);
    let converts =
        matches!(call.notation, Notation::Cast | Notation::Function(_) | Notation::Operator(_));
    call.uses_style() || converts && types().any(is_opaque) && types().any(is_written)
}

impl Printer<'_> {
    /// The default style, if the expression `depends` on the style and the session has another.
    pub(super) fn default_style(&self, depends: bool) -> Vec<Setting> {
        if depends && self.restyled { Style::default().settings().into() } else { Vec::new() }
    }

    /// The SQL that `body` makes of `values`, evaluated under `settings`. Each step needs a row
    /// from the one before, and `OFFSET` keeps PostgreSQL from merging them.
    pub(super) fn under(
        &mut self,
        settings: &[Setting],
        values: &[String],
        body: impl FnOnce(&[String]) -> Result<String>,
    ) -> Result<String> {
        if settings.is_empty() {
            return body(values);
        }
        let (before, during) = (self.alias(), self.alias());
        let (mut inputs, mut kept, mut passed) = (Vec::new(), Vec::new(), Vec::new());
        let (mut set, mut reset) = (Vec::new(), Vec::new());
        for (number, (name, wanted)) in settings.iter().enumerate() {
            // Nothing is set if the client's value is the one that is wanted.
            let change = |step: &str, value: &str| {
                format!(
                    "({step}.s{number} OPERATOR(pg_catalog.=) '{wanted}' \
                     OR pg_catalog.set_config('{name}', {value}, true) IS NOT NULL)"
                )
            };
            inputs.push(format!("pg_catalog.current_setting('{name}') AS s{number}"));
            kept.push(format!("{before}.s{number}"));
            set.push(change(&before, &format!("'{wanted}'")));
            reset.push(change(&during, &format!("{during}.s{number}")));
        }
        for (number, value) in values.iter().enumerate() {
            inputs.push(format!("{value} AS a{number}"));
            passed.push(format!("{before}.a{number}"));
        }
        Ok(format!(
            "(SELECT CASE WHEN {} THEN {during}.value END \
             FROM (SELECT {}, CASE WHEN {} THEN {} END AS value \
             FROM (SELECT {} OFFSET 0) AS {before} OFFSET 0) AS {during})",
            reset.join(" AND "),
            kept.join(", "),
            set.join(" AND "),
            body(&passed)?,
            inputs.join(", "),
        ))
    }
}
