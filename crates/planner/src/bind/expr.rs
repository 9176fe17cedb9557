//! Scalar expressions.

use std::sync::Arc;

use datafusion_common::arrow::datatypes::Field;
use datafusion_expr::expr::Exists;
use datafusion_expr::{Expr, lit};
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{self, Call, Notation, nulls};
use pactgate_sql::syntax::Kind;
use pactgate_sql::syntax::ast::{self, ExprKind, Special, SubqueryKind, Subscript, Test, TypeName};
use pactgate_sql::value::{Digits, Type, Value, catalog_types};

use super::{Binder, Relation, Typed};
use crate::build;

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
        let typed = self.expr(expr)?;
        self.boolean(typed, construct).map_err(|error| self.reader.locate(error, expr.at))
    }

    fn node(&mut self, expr: &ast::Expr) -> Result<Typed> {
        match &expr.kind {
            ExprKind::Literal(Kind::Number) => self.number(self.reader.literal(expr.at)),
            ExprKind::Literal(Kind::String) => {
                Ok(Typed::untyped(Some(self.reader.literal(expr.at))))
            }
            ExprKind::Literal(_) => unsupported("a bit string"),
            ExprKind::Text(text) => Ok(Typed::untyped(Some(text))),
            ExprKind::Null => Ok(Typed::untyped(None)),
            ExprKind::Bool(truth) => Ok(Typed::boolean(lit(*truth))),
            ExprKind::Parameter(number) => self.parameter(*number),
            ExprKind::Name(parts) => self.name(parts),
            ExprKind::Field(row, Some(name)) => self.field(row, name),
            ExprKind::Star(_) | ExprKind::Field(..) | ExprKind::Row { .. } => {
                unsupported("a row value")
            }
            ExprKind::Xml(..) => unsupported("XML"),
            // The catalog's names are in the order of their bytes under any of its collations.
            ExprKind::Collate(value, _) if self.environment.extension().is_some() => {
                self.expr(value)
            }
            ExprKind::Collate(..) => unsupported("COLLATE"),
            ExprKind::Subscript(array, subscripts) => self.element(array, subscripts),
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
                self.case(operand.as_deref(), arms, otherwise.as_deref())
            }
            ExprKind::Call(call) => self.call(call),
            ExprKind::Special(special, arguments) => self.special(*special, arguments),
            ExprKind::Measure { .. } => Err(SqlError::unsupported("MEASURE here")),
            ExprKind::Context(name, None) => self.context(name),
            ExprKind::Context(name, Some(_)) => {
                unsupported(format_args!("{name} with a precision"))
            }
        }
    }

    fn number(&self, text: &str) -> Result<Typed> {
        match text.parse::<i64>() {
            Ok(small) if i32::try_from(small).is_ok() => {
                Typed::constant(&Value::Int(small), &Type::Int4)
            }
            Ok(large) => Typed::constant(&Value::Int(large), &Type::Int8),
            Err(_) => {
                let ty = Type::Numeric(None);
                Typed::constant(&Value::parse(text, &ty, self.zone)?, &ty)
            }
        }
    }

    fn name(&self, parts: &[String]) -> Result<Typed> {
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
                unsupported("a row value")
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
        let value = match test {
            Test::Null => self.expr(value).and_then(|typed| self.settle(typed, &Type::Text))?.expr,
            _ => self.condition(value, "IS")?,
        };
        Ok(Typed::boolean(match (test, negated) {
            (Test::Null | Test::Unknown, false) => value.is_null(),
            (Test::Null | Test::Unknown, true) => value.is_not_null(),
            (Test::True, false) => value.is_true(),
            (Test::True, true) => value.is_not_true(),
            (Test::False, false) => value.is_false(),
            (Test::Document, _) => return unsupported("XML"),
            (Test::False, true) => value.is_not_false(),
        }))
    }

    fn named_cast(&mut self, value: &ast::Expr, name: &TypeName) -> Result<Typed> {
        let of_the_catalog = match self.environment.extension() {
            None if name.name == "oid"
                || catalog_types::is_type(name.schema.as_deref(), &name.name) =>
            {
                return Err(self.environment.lacks_extension());
            }
            None => None,
            Some(_) => catalog_types::type_named(&name.name),
        };
        let mut scalar = of_the_catalog
            .or_else(|| Type::from_catalog_name(&name.name).filter(|_| name.is_built_in()))
            .map_or_else(|| self.other_type(name), Ok)?;
        let mut length = None;
        let mut typed = match &value.kind {
            ExprKind::Array(elements) if name.array => {
                let elements = self.exprs(elements)?;
                let cast =
                    elements.into_iter().map(|element| Ok(self.cast(element, &scalar)?.expr));
                let exprs: Vec<Expr> = cast.collect::<Result<_>>()?;
                Typed::call(functions::array(&scalar, exprs.len()), exprs)
            }
            // Straight from its digits, which may be more than a numeric here can hold.
            ExprKind::Literal(Kind::Number) if scalar.is_float() && !name.array => {
                Typed::untyped(Some(self.reader.literal(value.at)))
            }
            _ => self.expr(value)?,
        };
        match (&scalar, name.modifiers.as_slice()) {
            (_, []) | (Type::Time | Type::Timestamp | Type::TimestampTz, [6]) => {}
            (Type::Text, [most @ (1..)])
                if matches!(name.name.as_str(), "varchar" | "bpchar") && !name.array =>
            {
                length = Some(*most)
            }
            (Type::Numeric(_), [precision, scale @ ..]) => {
                let digits =
                    (u8::try_from(*precision), u8::try_from(scale.first().copied().unwrap_or(0)));
                match digits {
                    (Ok(precision @ 1..=38), Ok(scale)) if scale <= precision => {
                        scalar = Type::Numeric(Some(Digits { precision, scale }));
                    }
                    _ => return unsupported("a numeric of these digits"),
                }
            }
            (Type::Interval, [fields]) => typed = self.interval_of(typed, *fields)?,
            _ => return unsupported(format_args!("this modifier of the type {scalar}")),
        }
        let ty = match typed.ty.as_ref().and_then(Type::digits) {
            _ if name.array => Type::array_of(scalar),
            Some(digits) if scalar == Type::Numeric(None) => Type::Numeric(Some(digits)),
            None if scalar == Type::Numeric(None) && typed.ty.is_none() => {
                return self.settle(typed, &scalar);
            }
            _ => scalar,
        };
        let typed = self.cast(typed, &ty)?;
        match length {
            Some(most) => self.function("left", vec![typed, Typed::new(lit(most), Type::Int4)]),
            None => Ok(typed),
        }
    }

    /// A type that [`Type`] has no variant for.
    fn other_type(&self, name: &TypeName) -> Result<Type> {
        let is_known = pactgate_sql::allowed::is_built_in_type(&name.name);
        let is_built_in = is_known && name.is_built_in();
        match self.environment.engine_type(name).filter(|_| !is_built_in) {
            Some(found) => found.map_err(|error| self.reader.locate(error, name.at)),
            None if is_known => unsupported(format_args!("the type {}", name.name)),
            None => {
                let message = format!("type \"{}\" does not exist", name.name);
                Err(SqlError::new(SqlState::UNDEFINED_OBJECT, message))
            }
        }
    }

    /// `interval '3' month`: a whole number of one field.
    fn interval_of(&self, typed: Typed, fields: i32) -> Result<Typed> {
        match (typed.value(), TypeName::interval_field(fields)) {
            (Some(Value::Text(count)), Some(unit)) if count.trim().parse::<i64>().is_ok() => {
                Ok(Typed::untyped(Some(&format!("{count} {unit}"))))
            }
            _ => unsupported("an interval limited to these fields"),
        }
    }

    fn element(&mut self, array: &ast::Expr, subscripts: &[Subscript]) -> Result<Typed> {
        let given = self.expr(array)?;
        let array = self.as_array(given.clone())?;
        let (Some(element), [Subscript::Index(index)]) = (array.ty().element(), subscripts) else {
            return unsupported("this subscript");
        };
        let index = self.expr(index).and_then(|index| self.cast(index, &Type::Int4))?;
        let index = self.shifted(index, given.ty(), "+")?;
        let pick = |values: &[Value], _: &Call| {
            let [Value::Array(items), Value::Int(index)] = values else { return Ok(Value::Null) };
            let item = usize::try_from(index - 1).ok().and_then(|index| items.get(index));
            Ok(item.cloned().unwrap_or(Value::Null))
        };
        let call = Call::new(
            Notation::Element,
            vec![array.ty().clone(), Type::Int4],
            element.clone(),
            pick,
        );
        Ok(Typed::call(Call { can_fail: false, ..call }, vec![array.expr, index.expr]))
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

    fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        arms: &[(ast::Expr, ast::Expr)],
        otherwise: Option<&ast::Expr>,
    ) -> Result<Typed> {
        let operand = operand.map(|operand| self.expr(operand)).transpose()?;
        let mut conditions = Vec::new();
        for (when, _) in arms {
            conditions.push(match &operand {
                Some(operand) => {
                    let (left, right) = (self.again(operand)?, self.expr(when)?);
                    self.compare(left, "=", right)?
                }
                None => self.condition(when, "CASE/WHEN")?,
            });
        }
        let results = self.exprs(arms.iter().map(|(_, then)| then).chain(otherwise))?;
        let (mut results, ty) = self.unify(results, "CASE")?;
        let otherwise = otherwise.and_then(|_| results.pop());
        Ok(Typed::new(build::case(conditions.into_iter().zip(results).collect(), otherwise), ty))
    }

    fn special(&mut self, special: Special, arguments: &[ast::Expr]) -> Result<Typed> {
        let arguments = self.exprs(arguments)?;
        match (special, arguments.as_slice()) {
            (Special::Coalesce, _) => self.coalesce(arguments),
            (Special::NullIf, [value, other]) => {
                let mut value = self.settle(value.clone(), other.ty())?;
                // Postgres returns the value as `=` took it, and only some pairs of types have
                // their own.
                if let Some(theirs) =
                    other.ty.as_ref().filter(|theirs| theirs.is_number() && value.ty().is_number())
                {
                    if theirs.is_float() && !value.ty().is_float() {
                        value = self.cast(value, &Type::Float8)?;
                    } else if matches!(theirs, Type::Numeric(_)) && value.ty().is_integer() {
                        let ty = value.ty().common(theirs).unwrap_or(Type::Numeric(None));
                        value = self.cast(value, &ty)?;
                    }
                }
                let is_alike =
                    other.ty.as_ref().is_none_or(|theirs| value.ty().common(theirs).is_some());
                if !build::is_small(&value.expr) && is_alike {
                    let mut operands = vec![value.clone(), other.clone()];
                    if other
                        .ty
                        .as_ref()
                        .is_some_and(|theirs| theirs != value.ty() && value.ty().is_float())
                    {
                        operands = vec![value.clone(), self.cast(other.clone(), &Type::Float8)?];
                    }
                    let (operands, ty) = self.unify(operands, "NULLIF")?;
                    if let Some(call) = nulls::nullif(&ty) {
                        return self.cast(Typed::call(call, operands), value.ty());
                    }
                }
                let same =
                    self.again(&value).and_then(|left| self.compare(left, "=", other.clone()))?;
                let ty = value.ty().clone();
                Ok(Typed::new(build::case(vec![(same, build::null(&ty)?)], Some(value.expr)), ty))
            }
            (Special::NullIf, _) => {
                Err(SqlError::new(SqlState::SYNTAX_ERROR, "NULLIF takes two arguments"))
            }
            (Special::Greatest | Special::Least, _) => self.function(special.name(), arguments),
            (Special::Grouping, _) => self.grouping(arguments),
        }
    }

    pub(super) fn coalesce(&mut self, arguments: Vec<Typed>) -> Result<Typed> {
        let (mut exprs, ty) = self.unify(arguments, "COALESCE")?;
        let repeats_much = exprs.iter().rev().skip(1).any(|expr| !build::is_small(expr));
        if repeats_much && !exprs.iter().skip(1).any(build::has_subquery) {
            return Ok(Typed::call(nulls::coalesce(&ty, exprs.len()), exprs));
        }
        let last = exprs.pop();
        let mut arms = Vec::new();
        for expr in exprs {
            arms.push((
                self.again(&Typed::new(expr.clone(), ty.clone()))?.expr.is_not_null(),
                expr,
            ));
        }
        Ok(match last {
            Some(only) if arms.is_empty() => Typed::new(only, ty),
            last => Typed::new(build::case(arms, last), ty),
        })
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
