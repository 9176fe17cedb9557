//! PostgreSQL's enums. Text becomes a label here, before any row is read, so that comparing the two
//! cannot fail. A literal that is no label is an error, and any other such value is NULL.

use datafusion_expr::Expr;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{self, Call, Notation};
use pactgate_sql::spelling::suggest;
use pactgate_sql::syntax::Kind;
use pactgate_sql::value::{Type, Value};

use super::catalog::scalar;
use super::{Binder, Typed};
use crate::build;
use crate::udf::Udf;

/// The functions and operators, besides `=` and its kin, that only compare their arguments.
pub(super) const COMPARING: [&str; 5] = ["greatest", "least", "&&", "@>", "<@"];

/// Whether the planner can work it out by itself, once for all rows.
fn is_constant(expr: &Expr) -> bool {
    !build::any_node(expr, &|node| match Call::of(node) {
        Some((call, _)) => call.volatile || !call.has_kernel,
        None => {
            matches!(node, Expr::Column(_) | Expr::OuterReferenceColumn(..) | Expr::Placeholder(_))
                || build::subquery_of(node).is_some()
        }
    })
}

impl Binder<'_> {
    fn labels(&self, ty: &Type) -> Option<&[String]> {
        let Type::Other(named) = scalar(ty) else { return None };
        self.environment.labels(named)
    }

    /// Whether it is an enum, or an array of one.
    pub(super) fn is_enum(&self, ty: &Type) -> bool {
        self.labels(ty).is_some()
    }

    /// Whether `from` is text and `to` an enum, or they are arrays of those.
    pub(super) fn can_spell(&self, from: &Type, to: &Type) -> bool {
        *scalar(from) == Type::Text
            && from.element().is_some() == to.element().is_some()
            && self.is_enum(to)
    }

    /// If `ty` is an enum, the value with NULL for each text that is no label. With `is_written`,
    /// such a text is an error.
    pub(super) fn only_labels(&self, value: Value, ty: &Type, is_written: bool) -> Result<Value> {
        let Some(labels) = self.labels(ty) else { return Ok(value) };
        match value {
            Value::Array(items) => {
                let items = items.into_iter().map(|item| self.only_labels(item, ty, is_written));
                items.collect::<Result<Vec<_>>>().map(Value::Array)
            }
            Value::Text(text) if labels.contains(&text) => Ok(Value::Text(text)),
            Value::Text(text) if is_written => {
                let message = format!("invalid input value for enum {}: \"{text}\"", scalar(ty));
                let error = SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
                    .with_hint(suggest(&text, labels.iter().map(String::as_str)));
                let mut tokens = self.reader.statement.tokens.iter();
                let token = tokens.find(|token| token.kind == Kind::String && token.text == text);
                Err(SqlError { offset: token.map(|token| token.start), ..error })
            }
            _ => Ok(Value::Null),
        }
    }

    /// Text as the enum that it is compared with or stands beside. Anything else stays as it is.
    pub(super) fn labelled(&self, typed: Typed, other: &Type) -> Result<Typed> {
        match &typed.ty {
            Some(from) if self.can_spell(from, other) => {
                Ok(Typed::new(self.spelled(&typed.expr, (from, other), false)?, other.clone()))
            }
            _ => Ok(typed),
        }
    }

    /// The cast, if it is from text to an enum or to an array of one.
    pub(super) fn enum_cast(&self, typed: &Typed, to: &Type) -> Result<Option<Typed>> {
        let from = typed.ty();
        let expr = if self.can_spell(from, to) {
            self.spelled(&typed.expr, (from, to), true)?
        } else if *from == Type::Text && self.is_enum(to) {
            let texts = Type::array_of(Type::Text);
            let split = functions::cast(from, &texts).apply(vec![typed.expr.clone()]);
            self.spelled(&split, (&texts, to), true)?
        } else {
            return Ok(None);
        };
        Ok(Some(Typed::new(expr, to.clone())))
    }

    /// Converts each text that `expr` can come to. One that is computed needs `is_cast`, since it
    /// is computed as text, in which `least` has another order.
    fn spelled(&self, expr: &Expr, (from, to): (&Type, &Type), is_cast: bool) -> Result<Expr> {
        let constant = |value: Value, is_written: bool| -> Result<Expr> {
            Ok(Typed::constant(&self.only_labels(value, to, is_written)?, to)?.expr)
        };
        match (expr, Call::of(expr)) {
            (Expr::Literal(literal, _), _) => {
                let value = Value::from_array(&literal.to_array()?, 0, from)?;
                constant(value, !self.environment.knows_attributes())
            }
            (Expr::Case(case), _) if case.expr.is_none() => {
                let result = |result: &Expr| self.spelled(result, (from, to), is_cast);
                let mut arms = Vec::new();
                for (when, then) in &case.when_then_expr {
                    arms.push((Expr::clone(when), result(then.as_ref())?));
                }
                Ok(build::case(arms, case.else_expr.as_deref().map(result).transpose()?))
            }
            (_, Some((call, items))) if call.notation == Notation::Array => {
                let types = (scalar(from), scalar(to));
                let items = items.iter().map(|item| self.spelled(item, types, is_cast));
                let items: Vec<Expr> = items.collect::<Result<_>>()?;
                Ok(functions::array(scalar(to), items.len()).apply(items))
            }
            _ if !is_cast => {
                let message = format!("types {to} and {from} cannot be matched");
                let hint = format!("cast one of them, with `::{from}` or `::{to}`");
                Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message).with_hint(hint))
            }
            _ => match is_constant(expr).then(|| build::evaluate(expr)) {
                Some(Ok(known)) => constant(Value::from_array(&known.to_array()?, 0, from)?, false),
                Some(Err(_)) | None => Ok(functions::cast(from, to).apply(vec![expr.clone()])),
            },
        }
    }

    /// An enum's value as a comparison must be given it. Anything else stays as it is.
    pub(super) fn enum_operand(&self, typed: Typed) -> Typed {
        if self.is_enum(typed.ty()) {
            Typed::call(functions::enum_operand(typed.ty()), vec![typed.expr])
        } else {
            typed
        }
    }

    /// A call that only compares enums, and so cannot fail.
    pub(super) fn comparing_enums(&self, call: Call, operands: Vec<Typed>) -> Typed {
        let operands = operands.into_iter().map(|operand| self.enum_operand(operand).expr);
        Typed::call(Call { can_fail: false, ..call }, operands.collect())
    }
}
