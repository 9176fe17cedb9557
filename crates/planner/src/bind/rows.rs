//! Functions that return rows. Each column is first an array, and the arrays are then unnested side
//! by side.

use datafusion_common::UnnestOptions;
use datafusion_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit};
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::functions::{self, Call, Notation, Step};
use pactgate_sql::syntax::ast::{self, ExprKind};
use pactgate_sql::syntax::scope::Column;
use pactgate_sql::value::{Type, Value};

use super::expr::unsupported;
use super::select::Clause;
use super::{Binder, Relation, Typed, aggregate};
use crate::build;

const NAMES: [&str; 8] = [
    "unnest",
    "generate_series",
    "generate_subscripts",
    "regexp_split_to_table",
    "string_to_table",
    EXPAND,
    "pg_get_keywords",
    "pg_partition_ancestors",
];

/// `information_schema._pg_expandarray`, whose rows are an element `x` and its position `n`.
pub const EXPAND: &str = "_pg_expandarray";

pub(super) fn returns_rows(call: &ast::Call) -> bool {
    NAMES.contains(&call.name.as_str())
        && call.is_plain()
        && (call.is_built_in() || call.name == EXPAND)
}

pub(super) fn unnested(plan: LogicalPlan, arrays: Vec<Expr>) -> Result<LogicalPlan> {
    if arrays.is_empty() {
        return Ok(plan);
    }
    let columns = arrays
        .iter()
        .map(|array| datafusion_common::Column::new_unqualified(array.schema_name().to_string()))
        .collect();
    let builder = LogicalPlanBuilder::from(build::extend(plan, arrays)?);
    Ok(builder
        .unnest_columns_with_options(columns, UnnestOptions::new().with_preserve_nulls(false))?
        .build()?)
}

fn positions(array: &Typed, first: i64, ty: &Type) -> Typed {
    let count = |values: &[Value], _: &Call| match values {
        [Value::Array(items), Value::Int(first)] => {
            Ok(Value::Array((*first..).take(items.len()).map(Value::Int).collect()))
        }
        _ => Ok(Value::Null),
    };
    let call = Call::new(
        Notation::Internal("positions"),
        vec![array.ty().clone(), Type::Int8],
        Type::array_of(ty.clone()),
        count,
    );
    Typed::call(call, vec![array.expr.clone(), lit(first)])
}

impl Binder<'_> {
    /// An array for each column of the call's rows, with the column's name if it has one of its
    /// own.
    fn arrays(&mut self, call: &ast::Call) -> Result<Vec<(Option<&'static str>, Typed)>> {
        let arguments = self.exprs(call.arguments.iter().map(|argument| &argument.value))?;
        let mismatch = || aggregate::mismatch(&call.name, arguments.first().map(Typed::ty));
        let describing = self.is_describing();
        let mut array = |typed: &Typed| {
            Some(self.as_array(typed.clone())?)
                .filter(|array| array.ty().element().is_some())
                .ok_or_else(mismatch)
        };
        let only = match (call.name.as_str(), arguments.as_slice()) {
            ("unnest", [given]) => array(given)?,
            (EXPAND, [given]) => {
                let array = array(given)?;
                return Ok(vec![
                    (Some("x"), array.clone()),
                    (Some("n"), positions(&array, 1, &Type::Int4)),
                ]);
            }
            ("generate_subscripts", [given, dimension])
                if matches!(dimension.value(), Some(Value::Int(1))) || describing =>
            {
                positions(
                    &array(given)?,
                    i64::from(!pactgate_sql::value::catalog_types::is_vector(given.ty())),
                    &Type::Int4,
                )
            }
            ("generate_series", [start, stop, step @ ..]) if step.len() <= 1 => {
                self.series([start, stop], step.first())?
            }
            ("regexp_split_to_table" | "string_to_table", _) => {
                self.function(&call.name.replace("table", "array"), arguments)?
            }
            ("pg_get_keywords", []) => {
                let words = pactgate_sql::syntax::reserved_words()
                    .map(|word| Value::Text(word.to_owned()))
                    .collect();
                return Ok(vec![(
                    Some("word"),
                    Typed::constant(&Value::Array(words), &Type::array_of(Type::Text))?,
                )]);
            }
            // No dataset is a partition, as far as clients can tell.
            ("pg_partition_ancestors", [_]) => {
                self.extension()?;
                let table = pactgate_sql::value::catalog_types::type_named("regclass")
                    .unwrap_or(Type::Text);
                Typed::constant(&Value::Array(Vec::new()), &Type::array_of(table))?
            }
            _ => return Err(mismatch()),
        };
        Ok(vec![(None, only)])
    }

    /// A call in a select list. A row of two numbers is held as its text, `(x,n)`.
    pub(super) fn listed_rows(&mut self, call: &ast::Call) -> Result<Typed> {
        if self.block.clause != Clause::Output {
            return Err(SqlError::unsupported("a set-returning function here"));
        }
        let mut columns = Vec::new();
        for (_, array) in self.in_clause(Clause::Window, |binder| binder.arrays(call))? {
            let element = array.ty().element().cloned().unwrap_or(Type::Text);
            columns.push(Typed::new(self.block.sets.add(array.expr, "set", self.names), element));
        }
        match <[Typed; 1]>::try_from(columns) {
            Ok([only]) => Ok(only),
            Err(pair) if pair.iter().all(|field| field.ty().is_integer()) => {
                let text = |values: &[Value], _: &Call| match values {
                    [Value::Int(x), Value::Int(n)] => Ok(Value::Text(format!("({x},{n})"))),
                    _ => Ok(Value::Null),
                };
                let record =
                    pactgate_sql::value::catalog_types::type_named("record").unwrap_or(Type::Text);
                let call = Call::new(
                    Notation::Internal("record"),
                    pair.iter().map(|field| field.ty().clone()).collect(),
                    record,
                    text,
                );
                Ok(Typed::call(call, pair.into_iter().map(|field| field.expr).collect()))
            }
            Err(_) => unsupported("a row value"),
        }
    }

    /// `(row).x` or `(row).n`, of such a row.
    pub(super) fn field(&mut self, row: &ast::Expr, name: &str) -> Result<Typed> {
        let row = self.expr(row)?;
        let position = match name {
            _ if row.ty != pactgate_sql::value::catalog_types::type_named("record") => {
                return unsupported("a row value");
            }
            "x" => 1,
            "n" => 2,
            _ => return Err(self.scope.undefined_column(&[name.to_owned()])),
        };
        let text = self.cast(row, &Type::Text)?;
        let inside = self.function("btrim", vec![text, Typed::untyped(Some("()"))])?;
        let field = self.function(
            "split_part",
            vec![inside, Typed::untyped(Some(",")), Typed::new(lit(position), Type::Int4)],
        )?;
        self.cast(field, &Type::Int4)
    }

    /// The functions of one item of `FROM`. A single plain column takes the item's `alias`.
    pub(super) fn rows_of<'e>(
        &mut self,
        calls: impl ExactSizeIterator<Item = &'e ast::Expr>,
        alias: Option<&str>,
        ordinality: bool,
    ) -> Result<Relation> {
        let alone = calls.len() == 1;
        let alias = alias.filter(|_| alone);
        let mut arrays = Vec::new();
        for expr in calls {
            let label = alias
                .or_else(|| pactgate_sql::syntax::naming::column_name(expr))
                .unwrap_or_default();
            let made = match &expr.kind {
                ExprKind::Call(call) if returns_rows(call) => self.arrays(call)?,
                _ if alone && !ordinality => {
                    let value =
                        self.expr(expr).and_then(|value| self.settle(value, &Type::Text))?;
                    return self.renamed(Relation {
                        plan: build::one_row(),
                        columns: vec![Column { name: label.to_owned(), value }],
                    });
                }
                _ => vec![(None, self.expr(expr).and_then(|value| self.array(vec![value]))?)],
            };
            arrays.extend(
                made.into_iter().map(|(name, array)| (name.unwrap_or(label).to_owned(), array)),
            );
        }
        match (ordinality, arrays.as_slice()) {
            (false, _) => {}
            (true, [(_, only)]) => arrays
                .push(("ordinality".to_owned(), positions(&self.again(only)?, 1, &Type::Int8))),
            (true, _) => return unsupported("WITH ORDINALITY over several columns"),
        }
        let mut exprs = Vec::new();
        let mut columns = Vec::new();
        for (name, array) in arrays {
            let fresh = self.names.fresh(&name);
            columns.push(Column {
                name,
                value: Typed::new(
                    build::column(&fresh),
                    array.ty().element().cloned().unwrap_or(Type::Text),
                ),
            });
            exprs.push(array.expr.alias(fresh));
        }
        Ok(Relation { plan: unnested(build::one_row(), exprs)?, columns })
    }

    fn series(&mut self, ends: [&Typed; 2], step: Option<&Typed>) -> Result<Typed> {
        let integers =
            ends.into_iter().chain(step).filter_map(|end| end.ty.as_ref()).all(Type::is_integer);
        let (ty, step_ty) = match ends.map(|end| end.ty.as_ref()) {
            _ if integers && ends.into_iter().chain(step).any(|end| end.ty() == &Type::Int8) => {
                (Type::Int8, Type::Int8)
            }
            _ if integers => (Type::Int4, Type::Int4),
            [Some(ty), _] | [_, Some(ty)] if ty.is_number() || step.is_none() => {
                return unsupported(format_args!("generate_series of {ty}"));
            }
            types
                if types.contains(&Some(&Type::Timestamp))
                    && !types.contains(&Some(&Type::TimestampTz)) =>
            {
                (Type::Timestamp, Type::Interval)
            }
            _ => (Type::TimestampTz, Type::Interval),
        };
        let [start, stop] = ends.map(Typed::clone);
        let step = step.cloned().unwrap_or(Typed::new(lit(1), Type::Int4));
        let exprs = vec![
            self.cast(start, &ty)?.expr,
            self.cast(stop, &ty)?.expr,
            self.cast(step, &step_ty)?.expr,
        ];
        let mut call = functions::internal(Step::Series, &[ty.clone(), ty, step_ty]);
        call.zone = self.zone;
        Ok(Typed::call(call, exprs))
    }
}
