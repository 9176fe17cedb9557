//! Arrays, and calls of any number of arguments.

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
    let is_scalar = is_compared_as_held(&call.returns);
    Ok(Some(match (&call.notation, name, operands) {
        (Notation::Array, ..) => w.cast(&w.array(&fragments(operands)), &call.returns),
        (Notation::Element, _, [array, index]) if array.ty.lower_bound() == 0 => {
            w.share(index, |at| {
                let item = w.item(array, &sql!("{at} + 1", at));
                sql!("CASE WHEN {at} >= 0 AND {at} < 2147483647 THEN {item} END", at, item)
            })
        }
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
        (_, "greatest" | "least", [first, rest @ ..]) if call.returns == Type::Interval => {
            let better = if name == "least" { "<" } else { ">" };
            rest.iter().try_fold(first.sql.clone(), |best, next| {
                w.bounded(w.share_both(&best, next, |best, next| {
                    let [new, old] = [next, best].map(|interval| w.span(interval));
                    sql!(
                        "CASE WHEN {best} IS NULL OR {new} {better} {old} \
                         THEN {next} ELSE {best} END",
                        best,
                        new,
                        old,
                        next
                    )
                }))
            })?
        }
        (_, "num_nulls" | "num_nonnulls", _) => {
            let not = if name == "num_nulls" { "" } else { "NOT " };
            let counts: Vec<Fragment> =
                operands.iter().map(|x| sql!("CAST({x} IS {not}NULL AS INTEGER)", x)).collect();
            sql!("({total})", total = Fragment::join(&counts, " + "))
        }
        (_, "cardinality", [array]) => size(&array.sql),
        (_, "array_length" | "array_upper", [array, dimension])
            if dimension.as_int() == Some(1)
                && (name == "array_length" || array.ty.lower_bound() == 1) =>
        {
            sql!("nullif({length}, 0)", length = size(&array.sql))
        }
        (_, "array_to_string", [array, separator, stand_in @ ..]) => {
            let Some(element) = array.ty.element() else { return Ok(None) };
            let texts = match element {
                Type::Text => array.sql.clone(),
                _ => w.try_each("transform", array, |item| w.output(item, element, call.zone))?,
            };
            let texts = match stand_in.first() {
                Some(stand_in) => w.share(stand_in, |stand_in| {
                    w.each("transform", &texts, |text| {
                        sql!("coalesce({text}, {stand_in})", text, stand_in)
                    })
                }),
                None => texts,
            };
            sql!("array_join({texts}, {separator})", texts, separator)
        }
        (_, "string_to_array" | "string_to_table", [text, separator, stand_in @ ..]) => {
            let parts = w.share(text, |x| {
                let parts = w.parts(x, separator);
                sql!("CASE WHEN {x} = '' THEN {none} ELSE {parts} END", x, none = empty(), parts)
            });
            match stand_in.first() {
                Some(stand_in) => w.share(stand_in, |stand_in| {
                    w.each("transform", &parts, |part| {
                        sql!("nullif({part}, {stand_in})", part, stand_in)
                    })
                }),
                None => parts,
            }
        }
        (_, "@>" | "<@" | "&&", [a, b])
            if a.ty.element().is_some_and(|ty| !ty.is_float() && is_compared_as_held(ty)) =>
        {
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

/// Whether the engines' order of what is held is Postgres's order of the values, but for NaN.
fn is_compared_as_held(ty: &Type) -> bool {
    ty.element().is_none()
        && ty.fields().is_none()
        && !matches!(ty, Type::Interval | Type::Jsonb | Type::Bpchar | Type::System(_))
}

impl Writer {
    /// The parts of a text, which may be repeated. An empty separator leaves it whole, and a NULL
    /// one splits it into characters.
    pub(super) fn parts(&self, text: &Fragment, separator: &Operand<'_>) -> Fragment {
        if let Some(separator) = separator.as_nonempty_text() {
            return self.dialect.split(self, text, separator);
        }
        self.share(separator, |separator| {
            let pattern =
                self.replaced(separator, r"([\x21-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e])", r"\\$1");
            sql!(
                "CASE WHEN {text} IS NULL THEN NULL \
                 WHEN {separator} IS NULL THEN regexp_extract_all({text}, '(?s).', 0) \
                 WHEN {separator} = '' THEN {whole} ELSE {parts} END",
                whole = self.array(std::slice::from_ref(text)),
                parts = self.dialect.split_by_pattern(text, &pattern),
                text,
                separator
            )
        })
    }

    pub fn without_nulls(&self, array: &Fragment) -> Fragment {
        self.each("filter", array, |item| sql!("{item} IS NOT NULL", item))
    }
}

fn quantified(
    w: &Writer,
    value: &Operand<'_>,
    symbol: &str,
    all: bool,
    array: &Operand<'_>,
) -> Result<Option<Fragment>> {
    let ty = value.ty;
    if !is_compared_as_held(ty) || value.volatile {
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
