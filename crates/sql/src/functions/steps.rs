//! The steps from which the embedded engine builds what DataFusion lacks, or does differently.

use std::cmp::Ordering;

use bigdecimal::{BigDecimal, Signed, Zero};

use super::arguments::{Arguments, check_comparable, check_size, unchanged};
use super::call::{BatchKernel, Call, Notation, RowKernel, mistyped};
use super::json_building::{gathered_array, gathered_object};
use super::series::series;
use super::{arrays, decimal, intervals, json};
use crate::error::{Result, SqlError, SqlState};
use crate::value::{Type, Value};

const MAX_SERIES_ITEMS: usize = 2_000_000;
const MAX_SPELLED_ITEMS: usize = 20_000;

/// Each gives NULL for a NULL argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// A value that Arrow orders and groups as Postgres does the argument.
    SortKey,
    /// A text that is equal for two values of `jsonb` if they are.
    JsonKey,
    /// The one element of an array that holds a scalar subquery's rows.
    Only,
    /// `string_agg` of an array of values and a separator.
    StringAgg,
    /// `percentile_cont` of a sorted array of floats or intervals, and a fraction or several.
    PercentileCont,
    /// `percentile_disc` of a sorted array, and a fraction or several.
    PercentileDisc,
    /// `mode` of a sorted array.
    Mode,
    /// `sum` of an array of floats or intervals.
    Sum,
    /// `avg` of an array of intervals.
    Average,
    /// `min` of an array.
    Least,
    /// `max` of an array.
    Greatest,
    JsonAgg,
    JsonbAgg,
    /// `json_object_agg` of an array of keys and one of values.
    JsonObjectAgg,
    JsonbObjectAgg,
    /// `array[index]`
    Element,
    /// `array[lower:upper]`
    Slice,
    /// The variance, or its root, from a count, a sum and a sum of squares.
    Variance {
        sample: bool,
        root: bool,
    },
    /// `generate_series` of a start, a stop and a step, as an array.
    Series,
    /// The same, to be written out item by item in an engine's SQL.
    SpelledSeries,
}

pub fn internal(step: Step, arguments: &[Type]) -> Call {
    let first = arguments.first().cloned().unwrap_or(Type::Text);
    let element = first.element().cloned().unwrap_or(Type::Text);
    let numeric = Type::Numeric(None);
    let per_fraction = |ty: Type| match arguments.get(1) {
        Some(Type::Array(_)) => Type::array_of(ty),
        _ => ty,
    };
    let (name, returns, row): (&'static str, Type, RowKernel) = match step {
        Step::SortKey if first == Type::Interval => ("sort_key", Type::numeric(38, 0), sort_key),
        Step::SortKey => ("sort_key", first, sort_key),
        Step::JsonKey => ("json_key", Type::Text, json::equality_key),
        Step::Only => ("only", element, only),
        Step::StringAgg => ("string_agg", Type::Text, string_agg),
        Step::PercentileCont => ("percentile_cont", per_fraction(element), percentile_cont),
        Step::PercentileDisc => ("percentile_disc", per_fraction(element), percentile_disc),
        Step::Mode => ("mode", element, mode),
        Step::Sum => ("sum", element, sum),
        Step::Average => ("average", element, average),
        Step::Least => ("min", element, extreme::<false>),
        Step::Greatest => ("max", element, extreme::<true>),
        Step::JsonAgg => ("json_agg", Type::Json, gathered_array),
        Step::JsonbAgg => ("jsonb_agg", Type::Jsonb, gathered_array),
        Step::JsonObjectAgg => ("json_object_agg", Type::Json, gathered_object),
        Step::JsonbObjectAgg => ("jsonb_object_agg", Type::Jsonb, gathered_object),
        Step::Element => ("element", element, arrays::element),
        Step::Slice => ("slice", Type::array_of(element), arrays::slice),
        Step::Variance { sample: true, root: false } => ("var_samp", numeric, variance),
        Step::Variance { sample: false, root: false } => ("var_pop", numeric, variance),
        Step::Variance { sample: true, root: true } => ("stddev_samp", numeric, variance),
        Step::Variance { sample: false, root: true } => ("stddev_pop", numeric, variance),
        Step::Series => ("series", Type::array_of(first), series::<MAX_SERIES_ITEMS>),
        Step::SpelledSeries => ("series", Type::array_of(first), series::<MAX_SPELLED_ITEMS>),
    };
    let notation = if step == Step::Element { Notation::Element } else { Notation::Internal(name) };
    let call = Call::new(notation, arguments.to_vec(), returns, row);
    let can_fail = !matches!(step, Step::SortKey | Step::JsonKey | Step::Element);
    let batch = (step == Step::SortKey && call.returns.is_float()).then_some(BatchKernel::OfFloat);
    Call { can_fail, batch, ..call }
}

/// A value that sorts as it would in Postgres. Arrow tells the two zeros apart, and NaNs by their
/// bits.
fn sort_key(args: &[Value], call: &Call) -> Result<Value> {
    match args {
        [Value::Float(value)] if value.is_nan() => Ok(Value::Float(f64::NAN)),
        [Value::Float(value)] if *value == 0.0 => Ok(Value::Float(0.0)),
        [Value::Interval(interval)] => Ok(Value::Numeric(BigDecimal::from(interval.span()))),
        _ => unchanged(args, call),
    }
}

fn only(args: &[Value], _: &Call) -> Result<Value> {
    match args.items(0)? {
        [] => Ok(Value::Null),
        [only] => Ok(only.clone()),
        _ => Err(SqlError::new(
            SqlState::CARDINALITY_VIOLATION,
            "more than one row returned by a subquery used as an expression",
        )),
    }
}

fn string_agg(args: &[Value], _: &Call) -> Result<Value> {
    let separator = args.text(1)?;
    let mut joined: Option<String> = None;
    for value in args.items(0)? {
        let Value::Text(text) = value else { continue };
        let separator = if joined.is_some() { separator } else { "" };
        let so_far = joined.get_or_insert_default();
        so_far.push_str(separator);
        so_far.push_str(text);
        check_size(so_far.len())?;
    }
    Ok(joined.map_or(Value::Null, Value::Text))
}

fn present(args: &[Value]) -> Result<Vec<&Value>> {
    Ok(args.items(0)?.iter().filter(|item| !item.is_null()).collect())
}

fn average(args: &[Value], _: &Call) -> Result<Value> {
    intervals::total(args.items(0)?, true)
}

fn sum(args: &[Value], call: &Call) -> Result<Value> {
    if call.returns == Type::Interval {
        return intervals::total(args.items(0)?, false);
    }
    let floats = args
        .items(0)?
        .iter()
        .filter_map(|item| if let Value::Float(float) = item { Some(*float) } else { None });
    Ok(floats.reduce(|total, next| total + next).map_or(Value::Null, Value::Float))
}

/// The least item or the greatest. Of equal ones, the last wins.
fn extreme<const GREATEST: bool>(args: &[Value], call: &Call) -> Result<Value> {
    check_comparable(call)?;
    let worse = if GREATEST { Ordering::Less } else { Ordering::Greater };
    let items = present(args)?.into_iter();
    let best =
        items.reduce(
            |best, item| if item.compare_as(best, &call.returns) == worse { best } else { item },
        );
    Ok(best.cloned().unwrap_or(Value::Null))
}

/// The item that `pick` finds at the fraction, or an array of those at an array of fractions.
fn percentile(args: &[Value], pick: fn(&[&Value], f64) -> Result<Value>) -> Result<Value> {
    let items = present(args)?;
    let at = |fraction: &Value| match *fraction {
        Value::Float(fraction) if (0.0..=1.0).contains(&fraction) => pick(&items, fraction),
        Value::Float(fraction) => {
            let message = format!("percentile value {fraction} is not between 0 and 1");
            Err(SqlError::new(SqlState::NUMERIC_OUT_OF_RANGE, message))
        }
        _ => Ok(Value::Null),
    };
    match args.value(1)? {
        Value::Array(_) if items.is_empty() => Ok(Value::Null),
        Value::Array(fractions) => {
            fractions.iter().map(at).collect::<Result<_>>().map(Value::Array)
        }
        fraction => at(fraction),
    }
}

fn percentile_cont(args: &[Value], _: &Call) -> Result<Value> {
    percentile(args, |items, fraction| {
        let place = fraction * items.len().saturating_sub(1) as f64;
        let (below, above) = (place.floor() as usize, place.ceil() as usize);
        match (items.get(below).copied(), items.get(above).copied()) {
            (Some(exact), _) if below == above => Ok(exact.clone()),
            (Some(&Value::Float(low)), Some(&Value::Float(high))) => {
                Ok(Value::Float(low + place.fract() * (high - low)))
            }
            (Some(&Value::Interval(low)), Some(&Value::Interval(high))) => {
                intervals::between(low, high, place.fract())
            }
            _ => Ok(Value::Null),
        }
    })
}

fn percentile_disc(args: &[Value], _: &Call) -> Result<Value> {
    percentile(args, |items, fraction| {
        let rank = (fraction * items.len() as f64).ceil() as usize;
        Ok(items.get(rank.saturating_sub(1)).copied().cloned().unwrap_or(Value::Null))
    })
}

/// Of runs that are equally long, the first wins.
fn mode(args: &[Value], _: &Call) -> Result<Value> {
    let items = present(args)?;
    let runs = items.chunk_by(|left, right| left.compare(right).is_eq());
    let longest = runs.reduce(|best, run| if run.len() > best.len() { run } else { best });
    Ok(longest.and_then(|run| run.first()).copied().cloned().unwrap_or(Value::Null))
}

fn variance(args: &[Value], call: &Call) -> Result<Value> {
    let Notation::Internal(name) = call.notation else { return Err(mistyped(call)) };
    let count = args.int(0)?;
    let sum = args.numeric(1)?;
    let squares = args.numeric(2)?;
    let freedom = count.saturating_sub(i64::from(name.ends_with("_samp")));
    if freedom <= 0 {
        return Ok(Value::Null);
    }
    let spread = squares * BigDecimal::from(count) - sum * sum;
    if !spread.is_positive() {
        return Ok(Value::Numeric(BigDecimal::zero()));
    }
    let spread = spread.with_scale(decimal::scale(squares).max(2 * decimal::scale(sum)));
    let variance =
        decimal::divide(&spread, &BigDecimal::from(i128::from(count) * i128::from(freedom)))?;
    if name.starts_with("stddev") {
        return decimal::rounded_root(&variance, decimal::scale(&variance)).map(Value::Numeric);
    }
    Ok(Value::Numeric(variance))
}
