//! `COLLATE`. Planned engines order text by its bytes, so the collations that do the same leave
//! nothing in a plan. Under those, only ASCII letters have a case.

use std::collections::HashSet;

use datafusion_expr::Expr;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::syntax::ast::{self, ExprKind, PG_CATALOG};
use pactgate_sql::value::{SystemType, Type, Value};

use super::catalog::scalar;
use super::expr::unsupported;
use super::select::Clause;
use super::{Binder, Typed};
use crate::build;

const BYTEWISE: [&str; 3] = ["C", "POSIX", "ucs_basic"];
const LOWER: &str = "abcdefghijklmnopqrstuvwxyz";
const UPPER: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// The collation that these expressions name, if any does.
pub(super) fn explicit<'e>(
    exprs: impl IntoIterator<Item = &'e ast::Expr>,
) -> Result<Option<&'e str>> {
    let mut found = None;
    for expr in exprs {
        let named = named_by(expr)?;
        if let (Some(one), Some(other)) = (found, named)
            && one != other
        {
            let message =
                format!("collation mismatch between explicit collations \"{one}\" and \"{other}\"");
            return Err(SqlError::new(SqlState::COLLATION_MISMATCH, message));
        }
        found = found.or(named);
    }
    Ok(found)
}

fn named_by(expr: &ast::Expr) -> Result<Option<&str>> {
    match &expr.kind {
        ExprKind::Collate(_, name) => Ok(name.last().map(String::as_str)),
        ExprKind::Cast(inner, _) | ExprKind::Subscript(inner, _) => named_by(inner),
        ExprKind::Infix(left, symbol, right) if symbol == "||" => explicit([&**left, &**right]),
        ExprKind::Array(items) | ExprKind::Special(_, items) => explicit(items),
        ExprKind::Call(call) => explicit(call.arguments.iter().map(|given| &given.value)),
        ExprKind::Case { arms, otherwise, .. } => {
            explicit(arms.iter().map(|(_, then)| then).chain(otherwise.as_deref()))
        }
        _ => Ok(None),
    }
}

/// Whether the function or operator asks what a letter is, or which case it has.
fn reads_letters(name: &str) -> bool {
    matches!(name, "upper" | "lower" | "initcap" | "~~*" | "!~~*" | "~" | "!~" | "~*" | "!~*")
        || name.starts_with("regexp_")
}

/// Whether it is a constant pattern with no class of characters and no option.
fn has_no_classes(pattern: &Typed) -> bool {
    matches!(pattern.value(), Some(Value::Text(text))
        if !["\\", "[:", "(?"].iter().any(|mark| text.contains(mark)))
}

impl Binder<'_> {
    pub(super) fn collate(&mut self, value: &ast::Expr, collation: &[String]) -> Result<Typed> {
        // A rule must mean the same on every engine, and its plan cannot hold a collation.
        if !self.is_client() {
            return unsupported("COLLATE");
        }
        let typed = self.expr(value)?;
        let ty = scalar(typed.ty());
        if !ty.is_string() && *ty != Type::System(SystemType::NodeTree) {
            let message = format!("collations are not supported by type {}", typed.ty());
            return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message));
        }
        let name = match collation {
            [name] => name.as_str(),
            [schema, name] if schema == PG_CATALOG => name.as_str(),
            _ => "",
        };
        if name != "default" && !BYTEWISE.contains(&name) {
            return unsupported(format_args!("the collation \"{}\"", collation.join(".")));
        }
        if name != "default" && self.block.clause != Clause::Row && self.collated_among.is_none() {
            self.collated_among = Some(self.columns_in_sight());
        }
        Ok(typed)
    }

    fn columns_in_sight(&self) -> HashSet<String> {
        let columns = self.scope.levels.iter().flatten().flat_map(|range| &range.columns);
        columns.filter_map(|column| Some(column.value.expr.try_as_col()?.name.clone())).collect()
    }

    /// Whether it reads a subquery's column, which may have taken its collation from a `COLLATE`.
    fn may_inherit(&self, typed: &Typed) -> bool {
        self.collated_among.as_ref().is_some_and(|older| {
            build::any_node(&typed.expr, &|node| match node {
                Expr::Column(column) | Expr::OuterReferenceColumn(_, column) => {
                    !older.contains(&column.name)
                }
                other => build::subquery_of(other).is_some(),
            })
        })
    }

    /// Whether the function or operator is to know only the letters of ASCII.
    pub(super) fn folds_ascii<'e>(
        &self,
        name: &str,
        written: impl IntoIterator<Item = &'e ast::Expr>,
        arguments: &[Typed],
    ) -> Result<bool> {
        let is_text = arguments.first().is_some_and(|first| first.ty().is_string());
        if !reads_letters(name)
            || !is_text
            || matches!((name, arguments), ("~" | "!~", [_, pattern]) if has_no_classes(pattern))
        {
            return Ok(false);
        }
        match explicit(written)? {
            None if arguments.iter().any(|argument| self.may_inherit(argument)) => {
                unsupported(format_args!("{name} of a subquery that uses COLLATE"))
            }
            collation => Ok(collation.is_some_and(|collation| BYTEWISE.contains(&collation))),
        }
    }

    /// The call of a function or an operator, if a collation changes what it does.
    pub(super) fn under_collation<'e>(
        &mut self,
        name: &str,
        written: impl IntoIterator<Item = &'e ast::Expr>,
        arguments: &[Typed],
    ) -> Result<Option<Typed>> {
        if !self.folds_ascii(name, written, arguments)? {
            return Ok(None);
        }
        let mut mapped = |text: &Typed, from: &str, to: &str| {
            let [from, to] = [from, to].map(|letters| Typed::untyped(Some(letters)));
            self.function("translate", vec![text.clone(), from, to])
        };
        match (name, arguments) {
            ("upper", [text]) => mapped(text, LOWER, UPPER).map(Some),
            ("lower", [text]) => mapped(text, UPPER, LOWER).map(Some),
            ("~~*" | "!~~*", [text, pattern]) => {
                let text = mapped(text, UPPER, LOWER)?;
                let pattern = match pattern.value() {
                    Some(Value::Text(known)) => Typed::untyped(Some(&known.to_ascii_lowercase())),
                    _ => mapped(pattern, UPPER, LOWER)?,
                };
                self.operator(name.trim_end_matches('*'), vec![text, pattern]).map(Some)
            }
            _ => unsupported(format_args!("{name} under COLLATE \"C\"")),
        }
    }
}
