//! Functions of text and bytes.

use pactgate_sql::error::{Result, SqlState};
use pactgate_sql::functions::Call;
use pactgate_sql::value::Type;

use super::super::writer::Writer;
use super::Operand;
use crate::policy::Lake;

pub(super) fn call(
    w: &Writer,
    name: &str,
    call: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<String>> {
    let int = |sql: String| w.cast(&sql, &Type::Int4);
    let is_text = operands.first().is_some_and(|first| first.ty == &Type::Text);
    let bytes = |x: &Operand<'_>| if is_text { w.utf8(x) } else { x.to_string() };
    Ok(Some(match (name, operands) {
        ("||", [a, b]) if call.returns == Type::Bytea => format!("({a} || {b})"),
        ("||", [a, b]) if call.returns == Type::Text => {
            format!("({} || {})", w.printed(a, a.ty, call.zone)?, w.printed(b, b.ty, call.zone)?)
        }
        ("concat", _) => format!("concat_ws('', {})", outputs(w, operands, call)?),
        ("concat_ws", [separator, rest @ ..]) if !rest.is_empty() => format!("concat_ws({separator}, {})", outputs(w, rest, call)?),
        ("length" | "char_length" | "character_length", [x]) => int(format!("length({x})")),
        ("octet_length", [x]) => int(format!("length({})", bytes(x))),
        ("lower" | "upper", [x]) => w.in_case(name, x),
        ("initcap", [x]) if w.lake == Lake::Trino => {
            let words = w.text("([\\p{L}\\p{Nd}])([\\p{L}\\p{Nd}]*)");
            format!("regexp_replace({x}, {words}, _w -> upper(_w[1]) || lower(_w[2]))")
        }
        ("initcap", [x]) => w.share(x, |x| {
            let before = w.matches(&format!("substr(' ' || {x}, _i, 1)"), "[\\p{L}\\p{Nd}]");
            let letter = format!("substr({x}, _i, 1)");
            let cased = format!("CASE WHEN {before} THEN {} ELSE {} END", w.in_case("lower", &letter), w.in_case("upper", &letter));
            format!("array_join(transform(sequence(1, length({x}) + 1), _i -> {cased}), '')")
        }),
        ("substring" | "substr", [x, from]) if from.ty == &Type::Int4 => format!("substr({x}, {})", at_least(w, from, 1)),
        ("substring" | "substr", [x, from, count]) if from.ty == &Type::Int4 => match (from.int(), count.int()) {
            (Some(1..), Some(0..)) => format!("substr({x}, {from}, {count})"),
            _ => w.share_both(from, count, |from, count| {
                let length = format!("CASE WHEN {from} < 1 THEN {count} + {from} - 1 ELSE {count} END");
                w.unless(&format!("{count} < 0"), SqlState::SUBSTRING_ERROR, &format!("substr({x}, {}, {length})", at_least(w, from, 1)))
            }),
        },
        ("left", [x, count]) if count.int().is_some_and(|count| count >= 0) => format!("substr({x}, 1, {count})"),
        ("left", [x, count]) => w.share_both(x, count, |x, n| format!("substr({x}, 1, CASE WHEN {n} < 0 THEN length({x}) + {n} ELSE {n} END)")),
        ("right", [x, count]) => w.share_both(x, count, |x, n| {
            format!("substr({x}, CASE WHEN {n} < 0 THEN 1 - greatest({n}, -length({x})) WHEN {n} >= length({x}) THEN 1 ELSE length({x}) - {n} + 1 END)")
        }),
        ("position" | "strpos", [x, part]) if is_text => int(format!("{}({x}, {part})", w.pick("strpos", "instr"))),
        ("starts_with", [x, part]) => format!("{}({x}, {part})", w.pick("starts_with", "startswith")),
        ("replace", [x, old, new]) if old.text().is_some_and(|old| !old.is_empty()) => format!("replace({x}, {old}, {new})"),
        // Trino finds the empty string everywhere.
        ("replace", [x, old, new]) => w.share_both(old, new, |old, new| {
            format!("replace({x}, {old}, CASE WHEN {old} = '' THEN substr({new}, 1, 0) ELSE {new} END)")
        }),
        ("translate", [x, from, to]) => format!("translate({x}, {from}, {to})"),
        ("btrim" | "ltrim" | "rtrim", [x, symbols @ ..]) if is_text => {
            let side = if name == "btrim" { "BOTH" } else if name == "ltrim" { "LEADING" } else { "TRAILING" };
            format!("TRIM({side} {} FROM {x})", symbols.first().map_or("' '", |symbols| symbols))
        }
        ("lpad" | "rpad", [x, width, fill @ ..]) if fill.iter().all(|fill| fill.text().is_some_and(|it| !it.is_empty())) => {
            format!("{name}({x}, {}, {})", at_least(w, width, 0), fill.first().map_or("' '", |fill| fill))
        }
        ("repeat", [x, count]) => w.share(x, |x| {
            let count = at_least(w, count, 0);
            w.pick(format!("(substr({x}, 1, 0) || array_join(repeat({x}, {count}), ''))"), format!("repeat({x}, {count})"))
        }),
        ("reverse", [x]) => format!("reverse({x})"),
        ("split_part", [x, separator, number]) if separator.text().is_some_and(|it| !it.is_empty()) && number.int().is_some_and(|it| it != 0) => {
            w.share(x, |x| format!("coalesce({}, substr({x}, 1, 0))", w.item(&w.split(x, separator), number)))
        }
        ("ascii", [x]) => w.share(x, |x| {
            w.pick(format!("CASE WHEN {x} = '' THEN 0 ELSE codepoint(CAST(substr({x}, 1, 1) AS VARCHAR(1))) END"), format!("ascii({x})"))
        }),
        ("md5", [x]) => w.pick(w.hex(&format!("md5({})", bytes(x))), format!("md5({x})")),
        ("sha256", [x]) => w.sha256(x),
        ("encode", [x, format]) if format.text() == Some("hex") => w.hex(x),
        ("convert_to", [x, encoding]) if encoding.text().is_some_and(|it| it.eq_ignore_ascii_case("UTF8")) => w.utf8(x),
        _ => return Ok(None),
    }))
}

/// `greatest` treats NULL differently on each engine.
fn at_least(w: &Writer, value: &str, least: i64) -> String {
    match value.parse::<i64>() {
        Ok(number) => number.max(least).to_string(),
        Err(_) => w.share(value, |x| format!("CASE WHEN {x} < {least} THEN {least} ELSE {x} END")),
    }
}

/// As each type's output function prints it, which for a boolean is one letter.
fn outputs(w: &Writer, operands: &[Operand<'_>], call: &Call) -> Result<String> {
    let output = |x: &Operand<'_>| {
        w.printed(x, x.ty, call.zone)
            .map(|text| if x.ty == &Type::Bool { format!("substr({text}, 1, 1)") } else { text })
    };
    Ok(operands.iter().map(output).collect::<Result<Vec<_>>>()?.join(", "))
}

impl Writer {
    /// `lower` or `upper`, one character at a time. Spark would turn `ß` into `SS`.
    pub(super) fn in_case(&self, function: &str, text: &str) -> String {
        if self.lake == Lake::Trino {
            return format!("{function}({text})");
        }
        self.share(text, |x| {
            let letters = self.each("transform", &format!("regexp_extract_all({x}, '(?s).', 0)"), |c| match function {
                "lower" => format!("substr(lower({c}), 1, 1)"),
                _ => format!("CASE WHEN length(upper({c})) = 1 THEN upper({c}) ELSE {c} END"),
            });
            format!("CASE WHEN octet_length({x}) = length({x}) THEN {function}({x}) ELSE array_join({letters}, '') END")
        })
    }

    /// At a constant separator that is not empty. Spark takes a regular expression.
    pub(super) fn split(&self, text: &str, separator: &Operand<'_>) -> String {
        let pattern: String = separator
            .text()
            .unwrap_or_default()
            .chars()
            .map(pactgate_sql::functions::regexp::escaped)
            .collect();
        self.pick(
            format!("split({text}, {separator})"),
            format!("split({text}, {})", self.text(&pattern)),
        )
    }
}
