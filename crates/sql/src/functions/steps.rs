//! The steps from which the embedded engine builds what DataFusion lacks, or does differently.

use bigdecimal::{BigDecimal, Signed, Zero};

use super::arguments::{Arguments, argument_type, check_size, invalid_parameter, unchanged};
use super::call::{Call, Notation, RowKernel, mistyped};
use super::{dates, decimal, json};
use crate::error::{Result, SqlError, SqlState};
use crate::value::{Type, Value, Zone, canonical_jsonb, json_of};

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
    /// `percentile_cont` of a sorted array and a fraction.
    PercentileCont,
    /// `percentile_disc` of a sorted array and a fraction.
    PercentileDisc,
    /// `mode` of a sorted array.
    Mode,
    /// `sum` of an array of floats.
    Sum,
    JsonAgg,
    JsonbAgg,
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
    let (name, returns, row): (&'static str, Type, RowKernel) = match step {
        Step::SortKey if first == Type::Interval => ("sort_key", Type::numeric(38, 0), sort_key),
        Step::SortKey => ("sort_key", first, sort_key),
        Step::JsonKey => ("json_key", Type::Text, json::equality_key),
        Step::Only => ("only", element, only),
        Step::StringAgg => ("string_agg", Type::Text, string_agg),
        Step::PercentileCont => ("percentile_cont", Type::Float8, percentile_cont),
        Step::PercentileDisc => ("percentile_disc", element, percentile_disc),
        Step::Mode => ("mode", element, mode),
        Step::Sum => ("sum", element, sum),
        Step::JsonAgg => ("json_agg", Type::Json, json_agg),
        Step::JsonbAgg => ("jsonb_agg", Type::Jsonb, json_agg),
        Step::Variance { sample: true, root: false } => ("var_samp", numeric, variance),
        Step::Variance { sample: false, root: false } => ("var_pop", numeric, variance),
        Step::Variance { sample: true, root: true } => ("stddev_samp", numeric, variance),
        Step::Variance { sample: false, root: true } => ("stddev_pop", numeric, variance),
        Step::Series => ("series", Type::array_of(first), series::<MAX_SERIES_ITEMS>),
        Step::SpelledSeries => ("series", Type::array_of(first), series::<MAX_SPELLED_ITEMS>),
    };
    let call = Call::new(Notation::Internal(name), arguments.to_vec(), returns, row);
    Call { can_fail: !matches!(step, Step::SortKey | Step::JsonKey), ..call }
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

fn sum(args: &[Value], _: &Call) -> Result<Value> {
    let floats = args
        .items(0)?
        .iter()
        .filter_map(|item| if let Value::Float(float) = item { Some(*float) } else { None });
    Ok(floats.reduce(|total, next| total + next).map_or(Value::Null, Value::Float))
}

fn fraction(args: &[Value]) -> Result<f64> {
    let fraction = args.float(1)?;
    if !(0.0..=1.0).contains(&fraction) {
        let message = format!("percentile value {fraction} is not between 0 and 1");
        return Err(SqlError::new(SqlState::NUMERIC_OUT_OF_RANGE, message));
    }
    Ok(fraction)
}

fn percentile_cont(args: &[Value], _: &Call) -> Result<Value> {
    let items = present(args)?;
    let place = fraction(args)? * items.len().saturating_sub(1) as f64;
    let (below, above) = (place.floor() as usize, place.ceil() as usize);
    Ok(match (items.get(below).copied(), items.get(above).copied()) {
        (Some(exact), _) if below == above => exact.clone(),
        (Some(&Value::Float(low)), Some(&Value::Float(high))) => {
            Value::Float(low + place.fract() * (high - low))
        }
        _ => Value::Null,
    })
}

fn percentile_disc(args: &[Value], _: &Call) -> Result<Value> {
    let items = present(args)?;
    let rank = (fraction(args)? * items.len() as f64).ceil() as usize;
    Ok(items.get(rank.saturating_sub(1)).copied().cloned().unwrap_or(Value::Null))
}

/// Of runs that are equally long, the first wins.
fn mode(args: &[Value], _: &Call) -> Result<Value> {
    let items = present(args)?;
    let runs = items.chunk_by(|left, right| left.compare(right).is_eq());
    let longest = runs.reduce(|best, run| if run.len() > best.len() { run } else { best });
    Ok(longest.and_then(|run| run.first()).copied().cloned().unwrap_or(Value::Null))
}

fn json_agg(args: &[Value], call: &Call) -> Result<Value> {
    let element = argument_type(call, 0)?.element().ok_or_else(|| mistyped(call))?;
    let items: Vec<String> =
        args.items(0)?.iter().map(|item| json_of(item, element, call.zone)).collect();
    if items.is_empty() {
        return Ok(Value::Null);
    }
    let json = format!("[{}]", items.join(", "));
    Ok(Value::Text(if call.returns == Type::Jsonb { canonical_jsonb(&json)? } else { json }))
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

fn series<const MOST: usize>(args: &[Value], call: &Call) -> Result<Value> {
    let mut items = Vec::new();
    match *args {
        [Value::Int(start), Value::Int(stop), Value::Int(step)] => {
            let beyond = direction(i128::from(step))?;
            check_length((i128::from(stop) - i128::from(start)) / i128::from(step), MOST)?;
            let values = std::iter::successors(Some(start), |value| value.checked_add(step));
            items.extend(values.take_while(|value| value.cmp(&stop) != beyond).map(Value::Int));
        }
        [Value::Timestamp(mut moment), Value::Timestamp(stop), Value::Interval(step)] => {
            let beyond = direction(step.span())?;
            let zone =
                if *argument_type(call, 0)? == Type::TimestampTz { call.zone } else { Zone::UTC };
            while moment.cmp(&stop) != beyond {
                check_length(items.len() as i128, MOST)?;
                items.push(Value::Timestamp(moment));
                moment = dates::advance(moment, step, zone)?;
            }
        }
        _ => return Err(mistyped(call)),
    }
    Ok(Value::Array(items))
}

/// How a value that has passed the stop compares with it.
fn direction(step: i128) -> Result<std::cmp::Ordering> {
    if step == 0 { Err(invalid_parameter("step size cannot equal zero")) } else { Ok(step.cmp(&0)) }
}

fn check_length(steps: i128, most: usize) -> Result<()> {
    if steps >= most as i128 {
        let message = format!("generate_series is limited to {most} values on this engine");
        return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    Ok(())
}
