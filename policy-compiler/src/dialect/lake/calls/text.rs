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
        ("||", [a, b]) if matches!(call.returns, Type::Bytea | Type::Varbit) => {
            sql!("({a} || {b})", a, b)
        }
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
        ("bit_length", [x]) => int(sql!("length({bytes}) * 8", bytes = w.bytes(x))),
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
        ("starts_with" | "^@", [x, part]) => {
            Fragment::call(w.spellings.starts_with, &[&x.sql, &part.sql])
        }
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
        ("split_part", [x, separator, number]) => w.share_both(x, number, |x, at| {
            let part = sql!("coalesce({part}, '')", part = w.item(&w.parts(x, separator), at));
            let part = w.unless(&sql!("{at} = 0", at), SqlState::INVALID_PARAMETER_VALUE, &part);
            sql!(
                "CASE WHEN {x} IS NOT NULL AND {separator} IS NOT NULL AND {at} IS NOT NULL \
                 THEN {part} END",
                x,
                separator,
                at,
                part
            )
        }),
        ("overlay", [x, new, from, count @ ..]) if is_text => w.share_both(x, new, |x, new| {
            w.share(from, |from| {
                let count =
                    count.first().map_or_else(|| sql!("length({new})", new), |n| n.sql.clone());
                let rest = at_least(w, &sql!("({from} + {count})", from, count), 1);
                let text = sql!(
                    "(substr({x}, 1, {from} - 1) || {new} || substr({x}, {rest}))",
                    x,
                    from,
                    new,
                    rest
                );
                let wrong = sql!("{from} < 1 AND {text} IS NOT NULL", from, text);
                w.unless(&wrong, SqlState::SUBSTRING_ERROR, &text)
            })
        }),
        ("format", [format, rest @ ..]) => {
            return format.as_text().map_or(Ok(None), |format| formatted(w, format, rest, call));
        }
        // Spark's own keeps only the lowest byte.
        ("chr", [code]) => w.share(code, |code| {
            let wrong = sql!("{code} < 1 OR {code} > 255", code);
            w.unless(&wrong, SqlState::FEATURE_NOT_SUPPORTED, &sql!("chr({code})", code))
        }),
        ("convert_from", [x, encoding]) if is_utf8(encoding) => w.share(x, |bytes| {
            let text = w.dialect.decoded(bytes);
            let wrong = sql!(
                "{again} <> {bytes} OR {has_zero}",
                again = w.dialect.utf8(&text),
                has_zero = w.matches(&text, r"\x00"),
                bytes
            );
            w.unless(&wrong, SqlState::INVALID_BYTE_SEQUENCE, &text)
        }),
        ("ascii", [x]) => w.share(x, |x| w.dialect.ascii(x)),
        ("md5", [x]) => w.dialect.md5(w, x),
        ("sha256", [x]) => w.dialect.sha256(x),
        ("encode", [x, format]) if format.as_text() == Some("hex") => w.hex(x),
        ("convert_to", [x, encoding]) if is_utf8(encoding) => w.dialect.utf8(x),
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

fn is_utf8(encoding: &Operand<'_>) -> bool {
    encoding.as_text().is_some_and(|name| name.replace('-', "").eq_ignore_ascii_case("UTF8"))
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

fn outputs(w: &Writer, operands: &[Operand<'_>], call: &Call) -> Result<Fragment> {
    let texts = operands.iter().map(|x| w.output(x, x.ty, call.zone));
    Ok(Fragment::list(&texts.collect::<Result<Vec<_>>>()?))
}

/// `format`, if its only specifiers are `%s` and `%%`.
fn formatted(
    w: &Writer,
    format: &str,
    operands: &[Operand<'_>],
    call: &Call,
) -> Result<Option<Fragment>> {
    let mut operands = operands.iter();
    let mut parts = Vec::new();
    let mut rest = format;
    while let Some((before, after)) = rest.split_once('%') {
        parts.push(w.text(before));
        let mut symbols = after.chars();
        parts.push(match symbols.next() {
            Some('%') => w.text("%"),
            Some('s') => match operands.next() {
                Some(x) => w.output(x, x.ty, call.zone)?,
                None => return Ok(None),
            },
            _ => return Ok(None),
        });
        rest = symbols.as_str();
    }
    parts.push(w.text(rest));
    Ok(Some(w.joined(&parts)))
}

impl Writer {
    /// Text or bytes, as bytes.
    pub fn bytes(&self, value: &Operand<'_>) -> Fragment {
        if value.ty.is_string() { self.dialect.utf8(value) } else { value.sql.clone() }
    }
}
