//! Prints the expressions of a view's plan as SQL for PostgreSQL.

use datafusion_common::ScalarValue;
use datafusion_common::arrow::datatypes::DataType;
use datafusion_expr::expr::{AggregateFunction, SetQuantifier, Sort};
use datafusion_expr::{BinaryExpr, Expr, LogicalPlan, Operator};
use pactgate_planner::bind::leaf::RuntimeValue;
use pactgate_planner::build;
use pactgate_planner::udf::Udf;
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::functions::casts::{KEY, MODIFIER};
use pactgate_sql::functions::{Call, EngineFunction, Notation};
use pactgate_sql::syntax::{quote_identifier, quote_literal};
use pactgate_sql::value::{Type, Value, Zone};

use super::settings::{is_opaque, uses_style};
use super::view::{Printer, qualified, refused, type_name, utc};
use super::{fields, masks};

impl Printer<'_> {
    pub(super) fn list(&mut self, exprs: &[Expr]) -> Result<String> {
        Ok(exprs.iter().map(|expr| self.expr(expr)).collect::<Result<Vec<_>>>()?.join(", "))
    }

    pub(super) fn order_by(&mut self, keys: &[Sort]) -> Result<String> {
        let mut sql = String::new();
        for (index, key) in keys.iter().enumerate() {
            sql += if index == 0 { " ORDER BY " } else { ", " };
            sql += &self.expr(&key.expr)?;
            sql += if key.asc { " ASC" } else { " DESC" };
            sql += if key.nulls_first { " NULLS FIRST" } else { " NULLS LAST" };
        }
        Ok(sql)
    }

    pub(super) fn expr(&mut self, expr: &Expr) -> Result<String> {
        let mut test =
            |operand: &Expr, test: &str| Ok(format!("({} IS {test})", self.expr(operand)?));
        match expr {
            Expr::IsNull(operand) => test(operand, "NULL"),
            Expr::IsNotNull(operand) => test(operand, "NOT NULL"),
            Expr::IsTrue(operand) => test(operand, "TRUE"),
            Expr::IsNotTrue(operand) => test(operand, "NOT TRUE"),
            Expr::IsFalse(operand) => test(operand, "FALSE"),
            Expr::IsNotFalse(operand) => test(operand, "NOT FALSE"),
            Expr::Alias(alias) => self.expr(&alias.expr),
            Expr::Column(column) | Expr::OuterReferenceColumn(_, column) => self
                .columns
                .get(&column.flat_name())
                .cloned()
                .map_or_else(|| refused("this reference"), Ok),
            Expr::Literal(scalar, _) => self.constant(scalar, &type_of(&scalar.data_type())?),
            Expr::Not(operand) => Ok(format!("(NOT {})", self.expr(operand)?)),
            Expr::BinaryExpr(binary) => self.binary(binary),
            Expr::InList(within) if !within.negated && is_enum(&within.expr) => Ok(format!(
                "({} OPERATOR(pg_catalog.=) ANY (ARRAY[{}]))",
                self.expr(&within.expr)?,
                self.list(&within.list)?
            )),
            Expr::InList(within) if !within.negated => {
                Ok(format!("({} IN ({}))", self.expr(&within.expr)?, self.list(&within.list)?))
            }
            Expr::Case(case) if case.expr.is_none() => {
                let mut sql = "CASE".to_owned();
                for (when, then) in &case.when_then_expr {
                    sql += &format!(" WHEN {} THEN {}", self.expr(when)?, self.expr(then)?);
                }
                if let Some(otherwise) = &case.else_expr {
                    sql += &format!(" ELSE {}", self.expr(otherwise)?);
                }
                Ok(sql + " END")
            }
            Expr::ScalarSubquery(subquery) => Ok(format!("({})", self.query(&subquery.subquery)?)),
            Expr::Exists(exists) if !exists.negated => {
                Ok(format!("EXISTS ({})", self.query(&exists.subquery.subquery)?))
            }
            Expr::InSubquery(within) if !within.negated => Ok(format!(
                "({} {} ({}))",
                self.expr(unwidened(&within.expr))?,
                if is_enum(&within.expr) { "OPERATOR(pg_catalog.=) ANY" } else { "IN" },
                self.query(&with_unwidened_output(&within.subquery.subquery)?)?
            )),
            Expr::SetComparison(test) => {
                let quantifier = if test.quantifier == SetQuantifier::All { "ALL" } else { "ANY" };
                let value = self.expr(&test.expr)?;
                let rows = self.query(&test.subquery.subquery)?;
                Ok(format!("({value} {} {quantifier} ({rows}))", operator(test.op, &test.expr)))
            }
            Expr::AggregateFunction(call) => self.aggregate(call),
            _ => match (Call::of(expr), RuntimeValue::of(expr)) {
                (Some((call, arguments)), _) => self.call(call, arguments),
                // `now()` would stand still from BEGIN on.
                (_, Some(RuntimeValue::Now)) => Ok("pg_catalog.statement_timestamp()".to_owned()),
                _ => refused("this expression"),
            },
        }
    }

    fn binary(&mut self, BinaryExpr { left, op, right }: &BinaryExpr) -> Result<String> {
        let [one, other] = [left, right].map(|side| match op {
            Operator::Eq => self.expr(unwidened(side)),
            _ => self.expr(side),
        });
        let (one, other) = (one?, other?);
        Ok(match op {
            // Only a sum's witness of overflow has one. Nothing reads it here, and it could
            // underflow.
            Operator::Multiply => "CAST(NULL AS pg_catalog.float8)".to_owned(),
            // These cannot name the schema of their `=`. Labels are equal when their texts are.
            Operator::IsDistinctFrom | Operator::IsNotDistinctFrom if is_enum(left) => {
                format!("(CAST({one} AS pg_catalog.text) {op} CAST({other} AS pg_catalog.text))")
            }
            _ => format!("({one} {} {other})", operator(op, left)),
        })
    }

    fn aggregate(
        &mut self,
        AggregateFunction { func, params }: &AggregateFunction,
    ) -> Result<String> {
        let name = func.name();
        if !matches!(name, "count" | "sum" | "min" | "max" | "bool_and" | "bool_or" | "array_agg") {
            return refused(name);
        }
        let distinct = if params.distinct { "DISTINCT " } else { "" };
        let mut sql = format!(
            "pg_catalog.{name}({distinct}{}{})",
            self.list(&params.args)?,
            self.order_by(&params.order_by)?
        );
        if let Some(filter) = &params.filter {
            sql += &format!(" FILTER (WHERE {})", self.expr(filter)?);
        }
        Ok(sql)
    }

    fn call(&mut self, call: &Call, arguments: &[Expr]) -> Result<String> {
        self.salted |=
            arguments.iter().any(|argument| RuntimeValue::of(argument) == Some(RuntimeValue::Salt));
        match (&call.notation, arguments) {
            (Notation::Cast, [Expr::Literal(scalar, _)])
                if call.arguments.first() == Some(&call.returns) =>
            {
                return self.constant(scalar, &call.returns);
            }
            (Notation::Mask(mask), [value, ..]) => {
                return masks::postgres(*mask, &call.returns, &self.expr(value)?, self.pads);
            }
            (Notation::Fields(paths), [value, ..]) => {
                return fields::masked(paths, &call.returns, &self.expr(value)?, self.pads);
            }
            (Notation::Engine(function), _) => return self.engine_call(function, arguments),
            // A cast or a constant has said its type already.
            (Notation::EnumOperand, [value])
                if Call::of(value).is_some_and(|(inner, _)| inner.notation == Notation::Cast) =>
            {
                return self.expr(value);
            }
            (Notation::Internal("sort_key" | "json_key" | "row_key" | KEY), [value]) => {
                return self.expr(value);
            }
            // PostgreSQL's own sum fails when it overflows.
            (Notation::Internal("unless_overflowed"), [sum, _]) => return self.expr(sum),
            (Notation::Internal(MODIFIER), [value, modifiers @ ..]) => {
                return modified(&self.expr(value)?, &call.returns, modifiers);
            }
            _ => {}
        }
        // The session's time zone is the client's to set, so calendar work is done on UTC's clock.
        let zoned = call.uses_zone();
        let prints = is_text(&call.returns) && call.notation != Notation::Function("to_char");
        let instants = |ty: &Type| ty.element() == Some(&Type::TimestampTz);
        if call.arguments.iter().chain([&call.returns]).any(is_not_for_the_engine) {
            return refused("a row or a reference to the catalog");
        }
        let converts = call.notation == Notation::Cast || is_text(&call.returns);
        if converts && call.arguments.iter().chain([&call.returns]).any(instants) {
            return refused(
                "a conversion of an array of timestamptz, which depends on the session's zone,",
            );
        }
        if zoned && (prints || call.arguments.iter().all(is_text)) {
            return refused(
                "a conversion between text and timestamptz, which depends on the session's zone,",
            );
        }
        let mut values = Vec::new();
        for (argument, ty) in arguments.iter().zip(&call.arguments) {
            let value = self.expr(argument)?;
            values.push(if zoned && ty == &Type::TimestampTz { utc(&value) } else { value });
        }
        let moves_back = zoned && call.returns == Type::TimestampTz;
        let settings = self.default_style(uses_style(call));
        let sql =
            self.under(&settings, &values, |values| notated(call, arguments, values, moves_back))?;
        Ok(if moves_back { utc(&sql) } else { sql })
    }

    /// A constant is printed in a form that every style reads alike, unless only the engine knows
    /// its type. Its text is then the rule's own, and could hold a date.
    fn constant(&mut self, scalar: &ScalarValue, ty: &Type) -> Result<String> {
        let text = quoted(scalar, ty)?;
        let settings =
            self.default_style(is_opaque(ty) && text.bytes().any(|byte| byte.is_ascii_digit()));
        self.under(&settings, &[text], |text| Ok(format!("{}::{}", text.concat(), type_name(ty))))
    }

    /// A call of exactly this overload, in the default style, and in UTC if it could read the zone.
    fn engine_call(&mut self, function: &EngineFunction, arguments: &[Expr]) -> Result<String> {
        let mut values = Vec::new();
        for (argument, parameter) in arguments.iter().zip(&function.parameters) {
            let (schema, name) = &parameter.declared;
            values.push(format!("CAST({} AS {})", self.expr(argument)?, qualified(schema, name)));
        }
        let name = qualified(&function.schema, &function.name);
        let returns = type_name(&function.returns);
        let mut settings = self.default_style(true);
        settings.extend(function.reads_zone.then(|| ("TimeZone", "UTC".to_owned())));
        self.under(&settings, &values, |values| {
            Ok(format!("CAST({name}({}) AS {returns})", values.join(", ")))
        })
    }
}

/// A call of these `values`. One that `moves_back` gives a time on UTC's clock, not an instant.
fn notated(call: &Call, arguments: &[Expr], values: &[String], moves_back: bool) -> Result<String> {
    Ok(match (&call.notation, values) {
        (Notation::Function(name), _) => {
            format!("pg_catalog.{}({})", quote_identifier(name), values.join(", "))
        }
        (Notation::Keyword(name), _) => format!("{name}({})", values.join(", ")),
        (Notation::Operator(symbol), [operand]) => {
            format!("(OPERATOR(pg_catalog.{symbol}) {operand})")
        }
        (Notation::Operator(symbol), [left, right]) => {
            format!("({left} OPERATOR(pg_catalog.{symbol}) {right})")
        }
        (Notation::Quantified { symbol, all }, [value, array]) => {
            let ty = call.arguments.last();
            let ty = ty.ok_or_else(|| SqlError::internal("an array has no type"))?;
            let symbol = match arguments.first() {
                Some(left) => operator(symbol, left),
                None => return Err(SqlError::internal("a comparison has no operand")),
            };
            format!(
                "({value} {symbol} {} (CAST({array} AS {})))",
                if *all { "ALL" } else { "ANY" },
                type_name(ty)
            )
        }
        (Notation::Array, _) => {
            format!("CAST(ARRAY[{}] AS {})", values.join(", "), type_name(&call.returns))
        }
        (Notation::Element, [array, index]) => format!("({array})[{index}]"),
        (Notation::Cast, [value]) if moves_back => {
            format!("CAST({value} AS pg_catalog.timestamp)")
        }
        (Notation::Cast | Notation::EnumOperand, [value]) => {
            format!("CAST({value} AS {})", type_name(&call.returns))
        }
        _ => return refused("this aggregate or function"),
    })
}

/// A cast to a type with modifiers, such as `varchar(3)`.
fn modified(value: &str, ty: &Type, modifiers: &[Expr]) -> Result<String> {
    let digits = |modifier: &Expr| match modifier {
        Expr::Literal(ScalarValue::Int32(Some(number)), _) => Ok(number.to_string()),
        _ => refused("a type modifier that is not a number"),
    };
    let modifiers: Vec<String> = modifiers.iter().map(digits).collect::<Result<_>>()?;
    let name = qualified("pg_catalog", &ty.element().unwrap_or(ty).catalog_name());
    let brackets = if ty.element().is_some() { "[]" } else { "" };
    Ok(format!("CAST({value} AS {name}({}){brackets})", modifiers.join(", ")))
}

fn is_enum(operand: &Expr) -> bool {
    Call::of(operand).is_some_and(|(call, _)| call.notation == Notation::EnumOperand)
}

/// The operator after `left`. It is bare unless that is an enum, since `citext`'s are not built in.
fn operator(symbol: impl std::fmt::Display, left: &Expr) -> String {
    if is_enum(left) { format!("OPERATOR(pg_catalog.{symbol})") } else { symbol.to_string() }
}

fn is_text(ty: &Type) -> bool {
    ty.is_string() || matches!(ty, Type::Char | Type::Json | Type::Jsonb | Type::Other(_))
}

/// The engine would look a reference up, and a row's text could depend on the session.
fn is_not_for_the_engine(ty: &Type) -> bool {
    ty.contains(|part| part.is_reference() || part.fields().is_some())
}

fn type_of(arrow: &DataType) -> Result<Type> {
    Type::from_arrow(arrow).map_or_else(|| refused("a constant of this type"), Ok)
}

fn quoted(scalar: &ScalarValue, ty: &Type) -> Result<String> {
    Ok(match Value::from_array(&scalar.to_array()?, 0, ty)? {
        Value::Null => "NULL".to_owned(),
        value => quote_literal(&value.to_text(ty, Zone::UTC)),
    })
}

/// An operand of `=` without its cast to a wider integer. PostgreSQL compares integers of any
/// widths, and the cast would hide the column's index from it.
fn unwidened(operand: &Expr) -> &Expr {
    match Call::of(operand) {
        Some((Call { notation: Notation::Cast, arguments, returns, .. }, [inner]))
            if matches!(
                (arguments.as_slice(), returns),
                ([Type::Int2], Type::Int4 | Type::Int8) | ([Type::Int4], Type::Int8)
            ) =>
        {
            inner
        }
        _ => operand,
    }
}

/// The same for the one column of the subquery of an `IN`.
fn with_unwidened_output(plan: &LogicalPlan) -> Result<LogicalPlan> {
    if let LogicalPlan::Projection(projection) = plan
        && let [Expr::Alias(alias)] = projection.expr.as_slice()
    {
        let output = unwidened(&alias.expr).clone().alias(&alias.name);
        return build::project(projection.input.as_ref().clone(), vec![output]);
    }
    Ok(plan.clone())
}
