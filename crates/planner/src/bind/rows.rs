//! Functions that return rows. Each is first an array, and the arrays are then unnested side by
//! side. `rows_from` places those of `FROM`.

use std::collections::HashSet;

use datafusion_common::UnnestOptions;
use datafusion_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit};
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{self, Call, Notation, Step};
use pactgate_sql::syntax::ast;
use pactgate_sql::syntax::scope::Column;
use pactgate_sql::value::{Type, Value};

use super::catalog::as_array;
use super::expr::unsupported;
use super::select::Clause;
use super::whole_rows::only_if;
use super::{Binder, Returns, Typed, call, records};
use crate::build;

const NAMES: [&str; 3] = ["unnest", "generate_series", "generate_subscripts"];

/// `information_schema._pg_expandarray`, whose rows are an element `x` and its position `n`.
pub const EXPAND: &str = "_pg_expandarray";

/// The rows of one call.
pub(super) enum Rows {
    /// An array of them, and the name of their one column if it has its own.
    Items(Option<&'static str>, Typed),
    /// An array of records that the catalog gave. If they have one field, that is the column.
    OfTheCatalog(Typed),
    /// The arrays of the columns `x` and `n` of [`EXPAND`].
    Expanded(Typed, Typed),
}

/// The plan with a column for each of `arrays`, which are named. One that reads another's column,
/// as nested calls do, is unnested after it.
pub(super) fn unnested(mut plan: LogicalPlan, mut arrays: Vec<Expr>) -> Result<LogicalPlan> {
    let name_of = |array: &Expr| array.schema_name().to_string();
    while !arrays.is_empty() {
        let pending: HashSet<String> = arrays.iter().map(name_of).collect();
        let (later, ready): (Vec<Expr>, Vec<Expr>) = arrays.into_iter().partition(|array| {
            array.column_refs().iter().any(|column| pending.contains(&column.name))
        });
        if ready.is_empty() {
            return Err(SqlError::internal("set-returning functions read each other"));
        }
        let columns =
            ready.iter().map(name_of).map(datafusion_common::Column::new_unqualified).collect();
        plan = LogicalPlanBuilder::from(build::extend(plan, ready)?)
            .unnest_columns_with_options(columns, UnnestOptions::new().with_preserve_nulls(false))?
            .build()?;
        arrays = later;
    }
    Ok(plan)
}

/// The numbers from `first` on, one for each item of `array`.
pub(super) fn positions(array: &Typed, first: i64, ty: &Type) -> Typed {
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

pub(super) fn element_of(array: &Typed) -> Result<Type> {
    let element = array.ty().element().cloned();
    element.ok_or_else(|| SqlError::internal("a function's rows are not an array"))
}

fn no_overload(name: &str, arguments: &[Typed]) -> SqlError {
    let spelled =
        |given: &Typed| given.ty.as_ref().map_or_else(|| "unknown".to_owned(), Type::to_string);
    let types: Vec<String> = arguments.iter().map(spelled).collect();
    let call = format!("function {name}({})", types.join(", "));
    if matches!((name, arguments), ("unnest", [Typed { ty: None, .. }])) {
        return SqlError::new(SqlState::AMBIGUOUS_FUNCTION, format!("{call} is not unique"));
    }
    SqlError::new(SqlState::UNDEFINED_FUNCTION, format!("{call} does not exist"))
}

/// The argument of the function `name`, which takes any array.
pub(super) fn items_of(name: &str, given: &Typed) -> Result<Typed> {
    Some(as_array(given.clone()))
        .filter(|array| array.ty().element().is_some())
        .ok_or_else(|| no_overload(name, std::slice::from_ref(given)))
}

fn is_own(call: &ast::Call) -> bool {
    let name = call.name.as_str();
    name == EXPAND || call.is_built_in() && (NAMES.contains(&name) || functions::returns_rows(name))
}

impl Binder<'_> {
    pub(super) fn returns_rows(&self, call: &ast::Call) -> bool {
        is_own(call) || !call::is_own(call) && self.in_catalog(call) == Some(Returns::Rows)
    }

    pub(super) fn rows(&mut self, call: &ast::Call) -> Result<Rows> {
        call::check_not_aggregated(call)?;
        if !call.is_plain() {
            return unsupported(format_args!("a named or VARIADIC argument of {}", call.name));
        }
        let written = call.arguments.iter().map(|argument| &argument.value);
        let arguments = self.exprs(written.clone())?;
        let name = call.name.as_str();
        if !is_own(call) {
            return self.catalog_call(name, arguments).map(Rows::OfTheCatalog);
        }
        let array = match (name, arguments.as_slice()) {
            ("unnest", [given]) => items_of(name, given)?,
            (EXPAND, [given]) => {
                let array = items_of(name, given)?;
                let numbers = positions(&self.again(&array)?, 1, &Type::Int4);
                return Ok(Rows::Expanded(array, numbers));
            }
            ("generate_subscripts", [given, dimension, reverse @ ..]) if reverse.len() <= 1 => {
                self.subscripts_of(given, dimension, reverse.first())?
            }
            ("generate_series", [start, stop, step @ ..]) if step.len() <= 1 => {
                self.series([start, stop], step.first())?
            }
            _ if !functions::returns_rows(name) => return Err(no_overload(name, &arguments)),
            _ => match self.under_collation(name, written, &arguments)? {
                Some(array) => array,
                // Engines have these as functions that return arrays.
                None if name.ends_with("_to_table") => {
                    self.function(&name.replace("table", "array"), arguments)?
                }
                None => self.resolved(functions::rows_function, name, arguments)?,
            },
        };
        Ok(Rows::Items(functions::rows_column(name), array))
    }

    /// Binds a part of `construct`, in which a call that returns rows is the error `state`.
    pub(super) fn without_rows<T>(
        &mut self,
        construct: &str,
        state: SqlState,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = std::mem::take(&mut self.block.sets);
        let bound = bind(self);
        let inner = std::mem::replace(&mut self.block.sets, outer);
        if bound.is_ok() && !inner.is_empty() {
            let message = format!("set-returning functions are not allowed in {construct}");
            return Err(SqlError::new(state, message));
        }
        bound
    }

    /// A call in a select list.
    pub(super) fn listed_rows(&mut self, call: &ast::Call) -> Result<Typed> {
        if self.block.clause != Clause::Output {
            return Err(SqlError::unsupported("a set-returning function here"));
        }
        match self.rows(call)? {
            Rows::Items(_, array) => self.listed(array),
            Rows::OfTheCatalog(array) => {
                let row = self.listed(array)?;
                Ok(match row.ty() {
                    Type::Record(record) if let [(_, ty)] = record.fields.as_slice() => {
                        records::field_at(&row, 0, ty)
                    }
                    _ => row.clone(),
                })
            }
            Rows::Expanded(items, numbers) => {
                let (item, number) = (self.listed(items)?, self.listed(numbers)?);
                let is_present = number.expr.clone().is_not_null();
                let fields = [("x", item), ("n", number)]
                    .map(|(name, value)| Column { name: name.to_owned(), value });
                Ok(only_if(is_present, self.record(fields.into(), None)?))
            }
        }
    }

    fn listed(&mut self, array: Typed) -> Result<Typed> {
        let element = element_of(&array)?;
        Ok(Typed::new(self.block.sets.add(array.expr, "set", self.names), element))
    }

    fn subscripts_of(
        &mut self,
        given: &Typed,
        dimension: &Typed,
        reverse: Option<&Typed>,
    ) -> Result<Typed> {
        self.check_bounds(given.ty())?;
        let array = items_of("generate_subscripts", given)?;
        let mut numbers = positions(&array, given.ty().lower_bound(), &Type::Int4);
        if let Some(reverse) = reverse {
            let ordered = |values: &[Value], _: &Call| match values {
                [Value::Array(items), Value::Bool(true)] => {
                    Ok(Value::Array(items.iter().rev().cloned().collect()))
                }
                _ => Ok(values.first().cloned().unwrap_or(Value::Null)),
            };
            let (notation, ty) = (Notation::Internal("reversed subscripts"), numbers.ty().clone());
            let call = Call::new(notation, vec![ty.clone(), Type::Bool], ty, ordered);
            let reverse = self.cast(reverse.clone(), &Type::Bool)?;
            numbers = Typed::call(call, vec![numbers.expr, reverse.expr]);
        }
        let dimension = self.cast(dimension.clone(), &Type::Int4)?;
        Ok(match dimension.value() {
            Some(Value::Int(1)) => numbers,
            _ if self.is_client() => only_if(dimension.expr.eq(lit(1)), numbers),
            _ => return unsupported("generate_subscripts of another dimension than the first"),
        })
    }

    fn series(&mut self, ends: [&Typed; 2], step: Option<&Typed>) -> Result<Typed> {
        let given: Vec<Typed> = ends.into_iter().chain(step).cloned().collect();
        let known: Vec<&Type> = given.iter().filter_map(|typed| typed.ty.as_ref()).collect();
        let moments: Vec<&Type> = ends.iter().filter_map(|end| end.ty.as_ref()).collect();
        let ty = if known.iter().all(|ty| ty.is_integer()) {
            if known.contains(&&Type::Int8) { Type::Int8 } else { Type::Int4 }
        } else if known.iter().all(|ty| ty.is_number() && !ty.is_float()) {
            self.unify(given.clone(), "generate_series")?.1
        } else if step.is_none_or(|step| step.ty.as_ref().is_some_and(|ty| *ty != Type::Interval))
            || !moments.iter().all(|ty| ty.coerces_to(&Type::TimestampTz))
        {
            return Err(no_overload("generate_series", &given));
        } else if moments.contains(&&Type::Timestamp) && !moments.contains(&&Type::TimestampTz) {
            Type::Timestamp
        } else {
            Type::TimestampTz
        };
        let step_ty = if ty.is_number() { ty.clone() } else { Type::Interval };
        let [start, stop] = ends.map(Typed::clone);
        let step = step.cloned().unwrap_or(Typed::new(lit(1), Type::Int4));
        let exprs = vec![
            self.cast(start, &ty)?.expr,
            self.cast(stop, &ty)?.expr,
            self.cast(step, &step_ty)?.expr,
        ];
        let call = functions::internal(Step::Series, &[ty.clone(), ty, step_ty]);
        Ok(Typed::call(self.configured(call), exprs))
    }
}
