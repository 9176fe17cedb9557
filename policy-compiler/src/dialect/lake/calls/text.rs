//! Functions of text and bytes.

use pactgate_sql::error::{Result, SqlState};
use pactgate_sql::functions::Call;
use pactgate_sql::value::Type;

use super::super::fragment::{Fragment, sql};
use super::super::writer::Writer;
use super::Operand;

pub(super) fn call(
    w: &Writer,
    name: &str,
    call: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<Fragment>> {
    let int = |value: Fragment| w.cast(&value, &Type::Int4);
    let is_text = operands.first().is_some_and(|first| first.ty == &Type::Text);
    Ok(Some(match (name, operands) {
        ("||", [a, b]) if call.returns == Type::Bytea => sql!("({a} || {b})", a, b),
        ("||", [a, b]) if call.returns == Type::Text => {
            let a = w.printed(a, a.ty, call.zone)?;
            let b = w.printed(b, b.ty, call.zone)?;
            sql!("({a} || {b})", a, b)
        }
        ("concat", _) => sql!("concat_ws('', {texts})", texts = outputs(w, operands, call)?),
        ("concat_ws", [separator, rest @ ..]) if !rest.is_empty() => {
            sql!("concat_ws({separator}, {texts})", separator, texts = outputs(w, rest, call)?)
        }
        ("length" | "char_length" | "character_length", [x]) => int(sql!("length({x})", x)),
        ("octet_length", [x]) => int(sql!("length({bytes})", bytes = w.bytes(x))),
        ("lower" | "upper", [x]) => w.dialect.in_case(w, name, x),
        ("initcap", [x]) => w.dialect.initcap(w, x),
        ("substring" | "substr", [x, from]) if from.ty == &Type::Int4 => {
            sql!("substr({x}, {start})", x, start = at_least(w, from, 1))
        }
        ("substring" | "substr", [x, from, count]) if from.ty == &Type::Int4 => {
            substring(w, x, from, count)
        }
        ("left", [x, count]) if count.as_int().is_some_and(|count| count >= 0) => {
            sql!("substr({x}, 1, {count})", x, count)
        }
        ("left", [x, count]) => w.share_both(x, count, |x, n| {
            sql!("substr({x}, 1, CASE WHEN {n} < 0 THEN length({x}) + {n} ELSE {n} END)", x, n)
        }),
        ("right", [x, count]) => w.share_both(x, count, |x, n| {
            sql!(
                "substr({x}, CASE WHEN {n} < 0 THEN 1 - greatest({n}, -length({x})) \
                 WHEN {n} >= length({x}) THEN 1 ELSE length({x}) - {n} + 1 END)",
                x,
                n
            )
        }),
        ("position" | "strpos", [x, part]) if is_text => {
            int(Fragment::call(w.spellings.strpos, &[&x.sql, &part.sql]))
        }
        ("starts_with", [x, part]) => Fragment::call(w.spellings.starts_with, &[&x.sql, &part.sql]),
        ("replace", [x, old, new]) if old.as_nonempty_text().is_some() => {
            sql!("replace({x}, {old}, {new})", x, old, new)
        }
        // Trino finds the empty string everywhere.
        ("replace", [x, old, new]) => w.share_both(old, new, |old, new| {
            let new =
                sql!("CASE WHEN {old} = '' THEN substr({new}, 1, 0) ELSE {new} END", old, new);
            sql!("replace({x}, {old}, {new})", x, old, new)
        }),
        ("translate", [x, from, to]) => sql!("translate({x}, {from}, {to})", x, from, to),
        ("btrim" | "ltrim" | "rtrim", [x, rest @ ..]) if is_text => {
            let side = match name {
                "btrim" => "BOTH",
                "ltrim" => "LEADING",
                _ => "TRAILING",
            };
            sql!("TRIM({side} {symbols} FROM {x})", symbols = first_or_space(w, rest), x)
        }
        ("lpad" | "rpad", [x, width, rest @ ..])
            if rest.iter().all(|fill| fill.as_nonempty_text().is_some()) =>
        {
            Fragment::call(name, &[&x.sql, &at_least(w, width, 0), &first_or_space(w, rest)])
        }
        ("repeat", [x, count]) => w.share(x, |x| w.dialect.repeat(x, &at_least(w, count, 0))),
        ("reverse", [x]) => sql!("reverse({x})", x),
        ("split_part", [x, separator, number]) if number.as_int().is_some_and(|n| n != 0) => {
            let Some(separator) = separator.as_nonempty_text() else { return Ok(None) };
            w.share(x, |x| {
                let part = w.item(&w.dialect.split(w, x, separator), number);
                sql!("coalesce({part}, substr({x}, 1, 0))", part, x)
            })
        }
        ("ascii", [x]) => w.share(x, |x| w.dialect.ascii(x)),
        ("md5", [x]) => w.dialect.md5(w, x),
        ("sha256", [x]) => w.dialect.sha256(x),
        ("encode", [x, format]) if format.as_text() == Some("hex") => w.hex(x),
        ("convert_to", [x, encoding])
            if encoding.as_text().is_some_and(|encoding| encoding.eq_ignore_ascii_case("UTF8")) =>
        {
            w.dialect.utf8(x)
        }
        _ => return Ok(None),
    }))
}

fn substring(w: &Writer, x: &Fragment, from: &Operand<'_>, count: &Operand<'_>) -> Fragment {
    if let (Some(1..), Some(0..)) = (from.as_int(), count.as_int()) {
        return sql!("substr({x}, {from}, {count})", x, from, count);
    }
    w.share_both(from, count, |from, count| {
        let start = at_least(w, from, 1);
        let length =
            sql!("CASE WHEN {from} < 1 THEN {count} + {from} - 1 ELSE {count} END", from, count);
        let part = sql!("substr({x}, {start}, {length})", x, start, length);
        w.unless(&sql!("{count} < 0", count), SqlState::SUBSTRING_ERROR, &part)
    })
}

fn first_or_space(w: &Writer, operands: &[Operand<'_>]) -> Fragment {
    operands.first().map_or_else(|| w.text(" "), |first| first.sql.clone())
}

/// The greater of `value` and `least`. `greatest` would treat NULL differently on each engine.
fn at_least(w: &Writer, value: &Fragment, least: i64) -> Fragment {
    match value.integer {
        Some(number) => Fragment::number(number.max(least)),
        None => w.share(value, |x| sql!("CASE WHEN {x} < {least} THEN {least} ELSE {x} END", x)),
    }
}

/// The operands as their types' output functions print them, which for a boolean is one letter.
fn outputs(w: &Writer, operands: &[Operand<'_>], call: &Call) -> Result<Fragment> {
    let mut texts = Vec::new();
    for x in operands {
        let text = w.printed(x, x.ty, call.zone)?;
        texts.push(if x.ty == &Type::Bool { sql!("substr({text}, 1, 1)", text) } else { text });
    }
    Ok(Fragment::list(&texts))
}

impl Writer {
    /// Text or bytes, as bytes.
    pub fn bytes(&self, value: &Operand<'_>) -> Fragment {
        if value.ty == &Type::Text { self.dialect.utf8(value) } else { value.sql.clone() }
    }
}
