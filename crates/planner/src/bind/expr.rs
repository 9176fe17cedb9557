//! Scalar expressions.

use std::sync::Arc;

use datafusion_common::arrow::datatypes::Field;
use datafusion_expr::expr::Exists;
use datafusion_expr::{Expr, lit};
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions;
use pactgate_sql::syntax::Kind;
use pactgate_sql::syntax::ast::{self, ExprKind, SubqueryKind, Test};
use pactgate_sql::value::{Type, Value};

use super::{Binder, Relation, Typed};
use crate::build;

/// Where a condition that is NULL counts as false.
const FILTERS: [&str; 4] = ["WHERE", "HAVING", "JOIN/ON", "CASE/WHEN"];

pub(super) fn unsupported<T>(what: impl std::fmt::Display) -> Result<T> {
    Err(SqlError::unsupported(format_args!("{what} on this engine")))
}

impl Binder<'_> {
    pub fn expr(&mut self, expr: &ast::Expr) -> Result<Typed> {
        self.node(expr).map_err(|error| self.reader.locate(error, expr.at))
    }

    pub(super) fn exprs<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e ast::Expr>,
    ) -> Result<Vec<Typed>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn condition(&mut self, expr: &ast::Expr, construct: &str) -> Result<Expr> {
        if FILTERS.contains(&construct)
            && let Some(filter) = self.row_filter(expr)
        {
            return filter.map_err(|error| self.reader.locate(error, expr.at));
        }
        let state = SqlState::DATATYPE_MISMATCH;
        let typed = self.without_rows(construct, state, |binder| binder.expr(expr))?;
        self.boolean(typed, construct).map_err(|error| self.reader.locate(error, expr.at))
    }

    fn node(&mut self, expr: &ast::Expr) -> Result<Typed> {
        match &expr.kind {
            ExprKind::Literal(Kind::Number) => self.number(self.reader.literal(expr.at)),
            ExprKind::Literal(Kind::String) => {
                Ok(Typed::untyped(Some(self.reader.literal(expr.at))))
            }
            ExprKind::Literal(kind) => self.bits(*kind, self.reader.literal(expr.at)),
            ExprKind::Text(text) => Ok(Typed::untyped(Some(text))),
            ExprKind::Null => Ok(Typed::untyped(None)),
            ExprKind::Bool(truth) => Ok(Typed::boolean(lit(*truth))),
            ExprKind::Parameter(number) => self.parameter(*number),
            ExprKind::Name(parts) => self.name(parts),
            ExprKind::Field(row, Some(name)) => self.field(row, name),
            ExprKind::Field(_, None) => Err(SqlError::unsupported("row expansion via \"*\" here")),
            ExprKind::Star(parts) => self.whole_row(parts),
            ExprKind::Row { fields, .. } => self.row(fields),
            ExprKind::Form(keyword, _) => unsupported(keyword.to_uppercase()),
            ExprKind::Collate(value, collation) => self.collate(value, collation),
            ExprKind::Subscript(value, subscripts) => self.subscripted(value, subscripts),
            ExprKind::Cast(value, ty) => self.named_cast(value, ty),
            ExprKind::Prefix(symbol, operand) => match operand.kind {
                ExprKind::Literal(Kind::Number) if symbol == "-" => {
                    self.number(&format!("-{}", self.reader.literal(operand.at)))
                }
                _ => self.exprs([&**operand]).and_then(|operands| self.operator(symbol, operands)),
            },
            ExprKind::Infix(left, symbol, right) => {
                if let (ExprKind::Name(one), "=", ExprKind::Name(other)) =
                    (&left.kind, symbol.as_str(), &right.kind)
                    && let Some(column) = one.last().filter(|column| Some(*column) == other.last())
                    && let (Ok(one), Ok(other)) = (self.name(one), self.name(other))
                    && one.expr == other.expr
                    && one.expr.try_as_col().is_some()
                {
                    self.environment.check_self_comparison(column)?;
                }
                self.infix(left, symbol, right)
            }
            ExprKind::And(operands) => self.connective(operands, "AND", build::all_of),
            ExprKind::Or(operands) => self.connective(operands, "OR", build::any_of),
            ExprKind::Not(operand) => {
                Ok(Typed::boolean(build::not(self.condition(operand, "NOT")?)))
            }
            ExprKind::Is { value, test, negated } => self.test(value, *test, *negated),
            ExprKind::Distinct { left, right, negated } => self.is_distinct(left, right, *negated),
            ExprKind::Between { value, low, high, symmetric, negated } => {
                let within = self.between(value, [low, high], *symmetric)?;
                Ok(Typed::boolean(if *negated { build::not(within) } else { within }))
            }
            ExprKind::In { value, list, negated } => {
                let within = self.in_list(value, list)?;
                Ok(Typed::boolean(if *negated { build::not(within) } else { within }))
            }
            ExprKind::AnyElement { value, operator, all, array } => {
                self.any_element(value, operator, *all, array)
            }
            ExprKind::AnyRow { value, operator, all, query } => {
                self.any_row(value, operator, *all, query)
            }
            ExprKind::Subquery(kind, query) => self.subquery(*kind, query),
            ExprKind::Array(elements) => self.exprs(elements).and_then(|all| self.array(all)),
            ExprKind::Case { operand, arms, otherwise } => {
                self.without_rows("CASE", SqlState::FEATURE_NOT_SUPPORTED, |binder| {
                    binder.case(operand.as_deref(), arms, otherwise.as_deref())
                })
            }
            ExprKind::Call(call) => self.call(call),
            ExprKind::Special(ast::Special::Coalesce, arguments) => {
                self.without_rows("COALESCE", SqlState::FEATURE_NOT_SUPPORTED, |binder| {
                    binder.special(ast::Special::Coalesce, arguments)
                })
            }
            ExprKind::Special(special, arguments) => self.special(*special, arguments),
            ExprKind::Measure { .. } => Err(SqlError::unsupported("MEASURE here")),
            ExprKind::Context(name, None) => self.context(name),
            ExprKind::Context(name, Some(precision)) => {
                let moment = self.context(name)?;
                let ty = moment.ty().clone();
                self.modified(moment, &ty, &[*precision])
            }
        }
    }

    fn bits(&mut self, kind: Kind, digits: &str) -> Result<Typed> {
        if !self.is_client() {
            return unsupported("a bit string");
        }
        let mark = if kind == Kind::Hex { 'x' } else { 'b' };
        self.settle(Typed::untyped(Some(&format!("{mark}{digits}"))), &Type::Bit)
    }

    fn number(&self, text: &str) -> Result<Typed> {
        match text.parse::<i64>() {
            Ok(small) if i32::try_from(small).is_ok() => {
                Typed::constant(&Value::Int(small), &Type::Int4)
            }
            Ok(large) => Typed::constant(&Value::Int(large), &Type::Int8),
            Err(_) => {
                let ty = Type::Numeric(None);
                Typed::constant(&Value::parse(text, &ty, self.conventions())?, &ty)
            }
        }
    }

    fn name(&mut self, parts: &[String]) -> Result<Typed> {
        let found = match parts {
            [name] => {
                let found = self.scope.column(name)?;
                // A lateral function has a level of its own, with no ranges.
                let is_beside = |out| {
                    out == 1
                        && self.scope.levels.len() > 2
                        && self.scope.levels.last().is_some_and(Vec::is_empty)
                };
                if let Some((out @ 1.., _)) = found.filter(|(out, _)| !is_beside(*out)) {
                    self.environment
                        .check_outer_name(self.scope.owner(out, name).unwrap_or("TABLE"), name)?;
                }
                found
            }
            [qualifiers @ .., name] => {
                if let [qualifier] = qualifiers
                    && let Some(attribute) = self.environment.attribute(qualifier, name)?
                {
                    return Ok(attribute);
                }
                let (out, range) = self.scope.range(qualifiers, self.environment.database())?;
                range.column(name)?.map(|column| (out, column))
            }
            [] => None,
        };
        match found {
            Some((out, column)) => self.seen_from(out, column),
            None if parts.len() == 1 && self.scope.range(parts, "").is_ok() => {
                self.whole_row(parts)
            }
            None => Err(self.scope.undefined_column(parts)),
        }
    }

    /// A column, as a query that is `out` levels inside the column's own refers to it.
    pub(super) fn seen_from(&self, out: usize, column: &Typed) -> Result<Typed> {
        self.read.borrow_mut().extend(column.expr.try_as_col().map(|read| read.name.clone()));
        Ok(match (&column.expr, column.ty()) {
            (_, ty) if ty.is_undeclared() => Typed::untyped(None),
            (Expr::Column(name), ty) if out > 0 => {
                let field = Arc::new(Field::new(&name.name, ty.arrow(), true));
                Typed::new(Expr::OuterReferenceColumn(field, name.clone()), ty.clone())
            }
            _ => column.clone(),
        })
    }

    fn connective(
        &mut self,
        operands: &[ast::Expr],
        construct: &str,
        combine: fn(Vec<Expr>) -> Expr,
    ) -> Result<Typed> {
        let operands = operands.iter().map(|operand| self.condition(operand, construct));
        Ok(Typed::boolean(combine(operands.collect::<Result<_>>()?)))
    }

    fn test(&mut self, value: &ast::Expr, test: Test, negated: bool) -> Result<Typed> {
        let test: fn(Expr) -> Expr = match (test, negated) {
            (Test::Null, _) => return self.null_test(value, negated).map(Typed::boolean),
            (Test::Document, _) => return unsupported("IS DOCUMENT"),
            (Test::Json { .. }, _) => return unsupported("IS JSON"),
            (Test::Unknown, false) => Expr::is_null,
            (Test::Unknown, true) => Expr::is_not_null,
            (Test::True, false) => Expr::is_true,
            (Test::True, true) => Expr::is_not_true,
            (Test::False, false) => Expr::is_false,
            (Test::False, true) => Expr::is_not_false,
        };
        Ok(Typed::boolean(test(self.condition(value, "IS")?)))
    }

    pub(super) fn array(&mut self, elements: Vec<Typed>) -> Result<Typed> {
        if elements.is_empty() {
            let message = "cannot determine type of empty array";
            return Err(SqlError::new(SqlState::INDETERMINATE_DATATYPE, message));
        }
        let (exprs, ty) = self.unify(elements, "ARRAY")?;
        if ty.element().is_some() {
            return unsupported("an array of arrays");
        }
        Ok(Typed::call(functions::array(&ty, exprs.len()), exprs))
    }

    fn subquery(&mut self, kind: SubqueryKind, query: &ast::Query) -> Result<Typed> {
        let relation = self.inner_query(query)?;
        if kind == SubqueryKind::Exists {
            let subquery = build::subquery(relation.plan);
            return Ok(Typed::boolean(Expr::Exists(Exists { subquery, negated: false })));
        }
        let value = Self::only_column(&relation)?;
        if kind == SubqueryKind::Array {
            return self.collected(relation.plan, value);
        }
        let plan = build::project(relation.plan, vec![value.expr.clone()])?;
        Ok(Typed::new(Expr::ScalarSubquery(build::subquery(plan)), value.ty().clone()))
    }

    pub(super) fn only_column(relation: &Relation) -> Result<Typed> {
        match relation.columns.as_slice() {
            [only] => Ok(only.value.clone()),
            _ => Err(SqlError::new(SqlState::SYNTAX_ERROR, "subquery must return only one column")),
        }
    }
}
