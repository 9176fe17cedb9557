//! Judges how faithfully an engine can serve a dataset.

use datafusion_expr::Expr;
use pactgate_contract::table::Shape;
use pactgate_planner::build;
use pactgate_planner::udf::Udf;
use pactgate_sql::functions::{Call, Notation};
use pactgate_sql::value::Type;

use crate::policy::{Dataset, Dialect, Lake, Portability, Support};

impl Portability {
    pub(super) fn of(dataset: &Dataset, dialect: Option<&Dialect>) -> Self {
        let file = dataset.contract.file().to_owned();
        let name = dataset.object.name.value.clone();
        let mut verdict = Self { file, name, snapshot: dataset.table.snapshot, ..Self::default() };
        if let Some(reason) = &dataset.table.untraced {
            let reason =
                format!("it is a view that may show what other contracts hide, and {reason}");
            verdict.note(Support::ReviewRequired, &reason);
        }
        if !matches!(dialect, Some(Dialect::Lake(_))) {
            return verdict;
        }
        let filters = dataset.rules().any(|rule| rule.written.filters());
        if dataset.table.is_view && filters {
            verdict.note(
                Support::ReviewRequired,
                "it is a view, whose own expressions the engine may run on hidden rows",
            );
        }
        let is_exact = |shape: &Shape| *shape == Shape::Document || Lake::prints_fields(shape);
        let nested = dataset.columns.iter().filter(|column| column.physical.ty == Type::Jsonb);
        for column in
            nested.filter(|column| !column.physical.shape.as_deref().is_some_and(is_exact))
        {
            let reason = format!(
                "column `{}` is too large or too odd to print field by field, so its timestamps \
                 and bytes are as the engine spells them",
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
            calls(&|call| match call.notation {
                Notation::Function(name) | Notation::Operator(name) => names.contains(&name),
                _ => false,
            })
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
