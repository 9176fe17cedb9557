//! How faithfully an engine can serve a dataset.

use datafusion_expr::Expr;

use super::{Dataset, Dialect};
use crate::functions::{Call, Notation};
use crate::plan::build;
use crate::udf::Udf;
use crate::value::Type;

/// From best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Support {
    /// It gives the same result as on any other engine.
    #[default]
    Supported,
    /// It is served, with something to know.
    SupportedWithWarnings,
    /// It could show other rows here than elsewhere, or what another contract hides. It is served
    /// only once that is accepted.
    ReviewRequired,
    /// It is not served.
    Unsupported,
}

impl std::fmt::Display for Support {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Supported => "SUPPORTED",
            Self::SupportedWithWarnings => "SUPPORTED_WITH_WARNINGS",
            Self::ReviewRequired => "REVIEW_REQUIRED",
            Self::Unsupported => "UNSUPPORTED",
        })
    }
}

/// The verdict on one dataset in one database.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Portability {
    /// The contract's file.
    pub file: String,
    /// The dataset's name, as the contract writes it.
    pub name: String,
    /// The worst that any reason calls for.
    pub support: Support,
    /// One line each.
    pub reasons: Vec<String>,
    /// The snapshot that its pin means.
    pub snapshot: Option<i64>,
}

impl Portability {
    pub(super) fn of(dataset: &Dataset, dialect: Option<&Dialect>) -> Self {
        let (file, name) = (dataset.contract.file().to_owned(), dataset.object.name.value.clone());
        let mut verdict = Self { file, name, snapshot: dataset.table.snapshot, ..Self::default() };
        if let Some(reason) = &dataset.table.untraced {
            let reason =
                format!("it is a view that may show what other contracts hide, and {reason}");
            verdict.note(Support::ReviewRequired, &reason);
        }
        if !matches!(dialect, Some(Dialect::Lake(_))) {
            return verdict;
        }
        let filters = dataset.rules().any(|rule| rule.written.rows.is_some());
        if dataset.table.is_view && filters {
            verdict.note(
                Support::ReviewRequired,
                "it is a view, whose own expressions the engine may run on hidden rows",
            );
        }
        for column in dataset.columns.iter().filter(|column| column.physical.ty == Type::Jsonb) {
            let reason = format!(
                "column `{}` is nested: it can be read whole, with its timestamps as the engine spells them",
                column.name
            );
            verdict.note(Support::SupportedWithWarnings, &reason);
        }
        verdict
    }

    pub(super) fn note(&mut self, support: Support, reason: &str) {
        self.support = self.support.max(support);
        if !self.reasons.iter().any(|known| known == reason) {
            self.reasons.push(reason.to_owned());
        }
    }

    /// Judges one rule's expression, which with `picks_rows` is a `rows`.
    pub(super) fn judge(&mut self, expr: &Expr, picks_rows: bool, dialect: Option<&Dialect>) {
        let calls = |test: &dyn Fn(&Call) -> bool| {
            build::any_node(expr, &|node| Call::of(node).is_some_and(|(call, _)| test(call)))
        };
        let named = |names: &'static [&str]| {
            calls(
                &|call| matches!(call.notation, Notation::Function(name) | Notation::Operator(name) if names.contains(&name)),
            )
        };
        let is_lake = matches!(dialect, Some(Dialect::Lake(_)));
        if is_lake && named(&INEXACT) {
            let support =
                if picks_rows { Support::ReviewRequired } else { Support::SupportedWithWarnings };
            self.note(support, "a rule calls a function whose last digits differ between engines");
        }
        if is_lake
            && calls(&|call| {
                call.notation == Notation::Operator("/") && call.returns == Type::Numeric(None)
            })
        {
            self.note(
                Support::SupportedWithWarnings,
                "a rule divides decimals, which this engine does to 18 places",
            );
        }
    }
}

const INEXACT: [&str; 20] = [
    "sqrt", "cbrt", "exp", "ln", "log", "log10", "^", "power", "pow", "sin", "cos", "tan", "cot",
    "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh",
];
