//! Arrays, the aggregates that are finished from them, and calls of any number of arguments.

use pactgate_sql::error::{Result, SqlState};
use pactgate_sql::functions::{Call, Notation};
use pactgate_sql::value::{Type, Value};

use super::super::writer::{RANDOM, Writer};
use super::Operand;
use crate::policy::Lake;

pub(super) fn call(
    w: &Writer,
    name: &str,
    call: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<String>> {
    let all: Vec<&str> = operands.iter().map(|operand| operand.sql.as_str()).collect();
    let present = |array: &str| w.each("filter", array, |item| format!("{item} IS NOT NULL"));
    let size = |array: &str| w.cast(&format!("cardinality({array})"), &Type::Int4);
    let is_array = |operand: &Operand<'_>| operand.ty.element().is_some();
    let is_scalar = !matches!(call.returns, Type::Array(_) | Type::Interval | Type::Jsonb);
    Ok(Some(match (&call.notation, name, operands) {
        (Notation::Array, ..) => w.cast(&w.array(&all), &call.returns),
        (Notation::Element, _, [array, index]) => w.share(index, |at| format!("CASE WHEN {at} >= 1 THEN {} END", w.item(array, at))),
        (Notation::Quantified { symbol, all }, _, [value, array]) => return quantified(w, value, symbol, *all, array),
        (_, "greatest" | "least", [only]) => only.to_string(),
        (_, "greatest" | "least", _) if is_scalar && w.lake == Lake::Spark => format!("{name}({})", all.join(", ")),
        // Trino's own gives NULL for a NULL, and passes over NaN. Sorting puts that last.
        (_, "greatest" | "least", _) if is_scalar => {
            w.item(&format!("array_sort({})", present(&w.array(&all))), if name == "least" { "1" } else { "-1" })
        }
        (_, "num_nulls" | "num_nonnulls", _) => {
            let not = if name == "num_nulls" { "" } else { "NOT " };
            format!("({})", all.iter().map(|x| format!("CAST({x} IS {not}NULL AS INTEGER)")).collect::<Vec<_>>().join(" + "))
        }
        (_, "cardinality", [array]) => size(array),
        (_, "array_length" | "array_upper", [array, dimension]) if dimension.int() == Some(1) => format!("nullif({}, 0)", size(array)),
        (_, "array_to_string", [array, separator]) if array.ty.element() != Some(&Type::Bool) => {
            format!("array_join({}, {separator})", w.converted(array, array.ty, &Type::array_of(Type::Text), call.zone)?)
        }
        (_, "string_to_array", [text, separator]) if separator.text().is_some_and(|it| !it.is_empty()) => w.share(text, |x| {
            format!("CASE WHEN {x} = '' THEN {} ELSE {} END", w.cast(&w.array::<&str>(&[]), &call.returns), w.split(x, separator))
        }),
        (_, "@>" | "<@" | "&&", [a, b]) if a.ty.element().is_some_and(|it| !it.is_float()) => {
            let (whole, part) = if name == "<@" { (b, a) } else { (a, b) };
            let over = if name == "&&" { w.pick("any_match", "exists") } else { w.pick("all_match", "forall") };
            w.share(whole, |whole| {
                let found = |item: &str| format!("coalesce({}({whole}, {item}), false)", w.pick("contains", "array_contains"));
                format!("CASE WHEN {whole} IS NOT NULL THEN {} END", w.each(over, part, found))
            })
        }
        (_, "string_agg", [values, separator]) => {
            w.share(&present(values), |values| format!("CASE WHEN cardinality({values}) > 0 THEN array_join({values}, {separator}) END"))
        }
        (_, "sum", [values]) if is_array(values) => w.share(&present(values), |values| {
            let total = format!("reduce({values}, CAST(0 AS DOUBLE), (_a, _b) -> _a + _b, _a -> _a)");
            format!("CASE WHEN cardinality({values}) > 0 THEN {total} END")
        }),
        (_, "percentile_cont" | "percentile_disc", [values, fraction]) if matches!(fraction.value, Some(Value::Float(0.0..=1.0))) => {
            w.share(&present(values), |values| percentile(w, name, values, fraction))
        }
        (_, "series", [start, stop, step]) if step.ty.is_integer() => w.share_both(start, stop, |start, stop| {
            let none = w.cast(&w.array::<&str>(&[]), &call.returns);
            let some = w.cast(&format!("sequence({start}, {stop}, {step})"), &call.returns);
            let series = format!("CASE WHEN sign({stop} - {start}) * sign({step}) < 0 THEN {none} ELSE {some} END");
            w.unless(&format!("{step} = 0"), SqlState::INVALID_PARAMETER_VALUE, &series)
        }),
        (_, "positions", [array, first]) => w.share(array, |array| {
            let numbers = format!("slice(sequence({first}, {first} + cardinality({array})), 1, cardinality({array}))");
            w.cast(&numbers, &call.returns)
        }),
        _ => return Ok(None),
    }))
}

fn percentile(w: &Writer, name: &str, sorted: &str, fraction: &str) -> String {
    let count = format!("cardinality({sorted})");
    let value = if name == "percentile_disc" {
        w.item(sorted, &format!("greatest(ceil({fraction} * {count}), 1)"))
    } else {
        let place = format!("({fraction} * ({count} - 1))");
        let [low, high] =
            ["floor", "ceil"].map(|round| w.item(sorted, &format!("{round}({place}) + 1")));
        format!(
            "CASE WHEN {place} % 1 = 0 THEN {low} ELSE {low} + {place} % 1 * ({high} - {low}) END"
        )
    };
    format!("CASE WHEN {count} > 0 THEN {value} END")
}

fn quantified(
    w: &Writer,
    value: &Operand<'_>,
    symbol: &str,
    all: bool,
    array: &Operand<'_>,
) -> Result<Option<String>> {
    let ty = value.ty;
    if matches!(ty, Type::Interval | Type::Jsonb) || value.contains(RANDOM) {
        return Ok(None);
    }
    let test = |item: &Operand<'_>| match symbol.contains('~') {
        true => w.matched(value, symbol, item),
        false if ty.is_float() => Ok(Some(w.compare_floats(value, symbol, item))),
        false => Ok(Some(format!("({value} {symbol} {item})"))),
    };
    let items = match &array.value {
        Some(Value::Null) => return Ok(Some(w.cast("NULL", &Type::Bool))),
        Some(Value::Array(items)) if items.is_empty() => return Ok(Some(all.to_string())),
        Some(Value::Array(items)) => items,
        _ => {
            let item = Operand { sql: w.fresh('v'), ty, value: None };
            let over =
                if all { w.pick("all_match", "forall") } else { w.pick("any_match", "exists") };
            return Ok(test(&item)?.map(|test| format!("{over}({array}, {item} -> {test})")));
        }
    };
    let items = items
        .iter()
        .map(|item| Ok(Operand { sql: w.literal(item, ty)?, ty, value: Some(item.clone()) }));
    let items: Vec<Operand<'_>> = items.collect::<Result<_>>()?;
    // As a list, it can prune partitions.
    if !ty.is_float() && symbol == if all { "<>" } else { "=" } {
        let list: Vec<&str> = items.iter().map(|item| item.sql.as_str()).collect();
        return Ok(Some(format!(
            "({value} {}IN ({}))",
            if all { "NOT " } else { "" },
            list.join(", ")
        )));
    }
    w.has_room(value, items.len())?;
    let tests: Option<Vec<String>> = items.iter().map(test).collect::<Result<_>>()?;
    Ok(tests.map(|tests| format!("({})", tests.join(if all { " AND " } else { " OR " }))))
}
