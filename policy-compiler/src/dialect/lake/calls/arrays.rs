//! Arrays, the aggregates that are finished from them, and calls of any number of arguments.

use pactgate_sql::error::{Result, SqlState};
use pactgate_sql::functions::{Call, Notation};
use pactgate_sql::value::{Type, Value};

use super::super::fragment::{Fragment, sql};
use super::super::writer::Writer;
use super::{Operand, fragments};

pub(super) fn call(
    w: &Writer,
    name: &str,
    call: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<Fragment>> {
    let size = |array: &Fragment| w.cast(&sql!("cardinality({array})", array), &Type::Int4);
    let empty = || w.cast(&w.array(&[]), &call.returns);
    let is_array = |operand: &Operand<'_>| operand.ty.element().is_some();
    let is_scalar = !matches!(call.returns, Type::Array(_) | Type::Interval | Type::Jsonb);
    Ok(Some(match (&call.notation, name, operands) {
        (Notation::Array, ..) => w.cast(&w.array(&fragments(operands)), &call.returns),
        (Notation::Element, _, [array, index]) => w.share(index, |at| {
            sql!("CASE WHEN {at} >= 1 THEN {item} END", at, item = w.item(array, at))
        }),
        (Notation::Quantified { symbol, all }, _, [value, array]) => {
            return quantified(w, value, symbol, *all, array);
        }
        (_, "greatest" | "least", [only]) => only.sql.clone(),
        (_, "greatest" | "least", _) if is_scalar => {
            w.dialect.extreme(w, name, &fragments(operands))
        }
        (_, "num_nulls" | "num_nonnulls", _) => {
            let not = if name == "num_nulls" { "" } else { "NOT " };
            let counts: Vec<Fragment> =
                operands.iter().map(|x| sql!("CAST({x} IS {not}NULL AS INTEGER)", x)).collect();
            sql!("({total})", total = Fragment::join(&counts, " + "))
        }
        (_, "cardinality", [array]) => size(&array.sql),
        (_, "array_length" | "array_upper", [array, dimension])
            if dimension.as_int() == Some(1) =>
        {
            sql!("nullif({length}, 0)", length = size(&array.sql))
        }
        (_, "array_to_string", [array, separator]) if array.ty.element() != Some(&Type::Bool) => {
            let texts = w.converted(array, array.ty, &Type::array_of(Type::Text), call.zone)?;
            sql!("array_join({texts}, {separator})", texts, separator)
        }
        (_, "string_to_array", [text, separator]) => {
            let Some(separator) = separator.as_nonempty_text() else { return Ok(None) };
            w.share(text, |x| {
                let parts = w.dialect.split(w, x, separator);
                sql!("CASE WHEN {x} = '' THEN {none} ELSE {parts} END", x, none = empty(), parts)
            })
        }
        (_, "@>" | "<@" | "&&", [a, b]) if a.ty.element().is_some_and(|ty| !ty.is_float()) => {
            let (whole, part) = if name == "<@" { (b, a) } else { (a, b) };
            let over = if name == "&&" { w.spellings.any_match } else { w.spellings.all_match };
            let contains = w.spellings.array_contains;
            w.share(whole, |whole| {
                let found = w.each(over, part, |item| {
                    sql!("coalesce({contains}({whole}, {item}), false)", whole, item)
                });
                sql!("CASE WHEN {whole} IS NOT NULL THEN {found} END", whole, found)
            })
        }
        (_, "string_agg", [values, separator]) => finished(w, values, |values| {
            sql!("array_join({values}, {separator})", values, separator)
        }),
        (_, "sum", [values]) if is_array(values) => finished(w, values, |values| {
            sql!("reduce({values}, CAST(0 AS DOUBLE), (_a, _b) -> _a + _b, _a -> _a)", values)
        }),
        (_, "percentile_cont" | "percentile_disc", [values, fraction])
            if matches!(fraction.value, Some(Value::Float(0.0..=1.0))) =>
        {
            finished(w, values, |values| percentile(w, name, values, fraction))
        }
        (_, "series", [start, stop, step]) if step.ty.is_integer() => {
            w.share_both(start, stop, |start, stop| {
                let none = empty();
                let sequence = sql!("sequence({start}, {stop}, {step})", start, stop, step);
                let some = w.cast(&sequence, &call.returns);
                let away = sql!("sign({stop} - {start}) * sign({step}) < 0", stop, start, step);
                let series = sql!("CASE WHEN {away} THEN {none} ELSE {some} END", away, none, some);
                w.unless(&sql!("{step} = 0", step), SqlState::INVALID_PARAMETER_VALUE, &series)
            })
        }
        (_, "positions", [array, first]) => w.share(array, |array| {
            let count = sql!("cardinality({array})", array);
            let numbers =
                sql!("slice(sequence({first}, {first} + {count}), 1, {count})", first, count);
            w.cast(&numbers, &call.returns)
        }),
        _ => return Ok(None),
    }))
}

impl Writer {
    pub fn without_nulls(&self, array: &Fragment) -> Fragment {
        self.each("filter", array, |item| sql!("{item} IS NOT NULL", item))
    }
}

/// An aggregate as `finish` of the gathered values that are not NULL, or NULL if there are none.
fn finished(w: &Writer, values: &Fragment, finish: impl Fn(&Fragment) -> Fragment) -> Fragment {
    w.share(&w.without_nulls(values), |values| {
        let result = finish(values);
        sql!("CASE WHEN cardinality({values}) > 0 THEN {result} END", values, result)
    })
}

fn percentile(w: &Writer, name: &str, sorted: &Fragment, fraction: &Fragment) -> Fragment {
    let count = sql!("cardinality({sorted})", sorted);
    if name == "percentile_disc" {
        return w.item(sorted, &sql!("greatest(ceil({fraction} * {count}), 1)", fraction, count));
    }
    let rank = sql!("({fraction} * ({count} - 1))", fraction, count);
    let [low, high] =
        ["floor", "ceil"].map(|round| w.item(sorted, &sql!("{round}({rank}) + 1", rank)));
    let blended = sql!("{low} + {rank} % 1 * ({high} - {low})", low, rank, high);
    sql!("CASE WHEN {rank} % 1 = 0 THEN {low} ELSE {blended} END", rank, low, blended)
}

fn quantified(
    w: &Writer,
    value: &Operand<'_>,
    symbol: &str,
    all: bool,
    array: &Operand<'_>,
) -> Result<Option<Fragment>> {
    let ty = value.ty;
    if matches!(ty, Type::Interval | Type::Jsonb) || value.volatile {
        return Ok(None);
    }
    let test = |item: &Operand<'_>| match symbol.contains('~') {
        true => w.matched(value, symbol, item),
        false if ty.is_float() => Ok(Some(w.compare_floats(value, symbol, item))),
        false => Ok(Some(sql!("({value} {symbol} {item})", value, item))),
    };
    let items = match &array.value {
        Some(Value::Null) => return Ok(Some(w.null(&Type::Bool))),
        Some(Value::Array(items)) if items.is_empty() => {
            return Ok(Some(Fragment::plain(all.to_string())));
        }
        Some(Value::Array(items)) => items,
        _ => {
            let item = Operand { sql: w.fresh('v'), ty, value: None };
            let over = if all { w.spellings.all_match } else { w.spellings.any_match };
            let Some(passes) = test(&item)? else { return Ok(None) };
            return Ok(Some(sql!("{over}({array}, {item} -> {passes})", array, item, passes)));
        }
    };
    let items = items
        .iter()
        .map(|item| Ok(Operand { sql: w.literal(item, ty)?, ty, value: Some(item.clone()) }));
    let items: Vec<Operand<'_>> = items.collect::<Result<_>>()?;
    // As a list, it can prune partitions.
    if !ty.is_float() && symbol == if all { "<>" } else { "=" } {
        let not = if all { "NOT " } else { "" };
        let list = Fragment::list(&fragments(&items));
        return Ok(Some(sql!("({value} {not}IN ({list}))", value, list)));
    }
    w.has_room(value, items.len())?;
    let tests: Option<Vec<Fragment>> = items.iter().map(test).collect::<Result<_>>()?;
    let connective = if all { " AND " } else { " OR " };
    Ok(tests.map(|tests| sql!("({joined})", joined = Fragment::join(&tests, connective))))
}
