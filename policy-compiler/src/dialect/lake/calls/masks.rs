//! The named masks. None can fail, and each maps NULL to NULL.

use pactgate_sql::error::Result;
use pactgate_sql::functions::{Mask, fixed_value};
use pactgate_sql::value::{Type, Value, Zone};

use super::super::writer::Writer;
use super::Operand;
use crate::policy::Pads;

pub(super) fn masked(
    w: &Writer,
    mask: Mask,
    x: &Operand<'_>,
    salt: Option<&Operand<'_>>,
) -> Result<String> {
    let alphanum = |text: &str| {
        format!(
            "translate(regexp_replace({text}, '[^0-9(),.@-]', 'x'), '0123456789', 'nnnnnnnnnn')"
        )
    };
    let unless_short = |partly: String| {
        format!("CASE WHEN length({x}) > 4 THEN {partly} ELSE {} END", alphanum(x))
    };
    Ok(match mask {
        Mask::ReplaceWithNull => w.cast("NULL", x.ty),
        Mask::FixedValue => {
            format!(
                "CASE WHEN {x} IS NOT NULL THEN {} END",
                w.literal(&fixed_value(x.ty).unwrap_or(Value::Null), x.ty)?
            )
        }
        Mask::Alphanum => alphanum(x),
        Mask::ShowFirst4 => {
            unless_short(format!("substr({x}, 1, 4) || {}", alphanum(&format!("substr({x}, 5)"))))
        }
        Mask::ShowLast4 => {
            let rest = alphanum(&format!("substr({x}, 1, length({x}) - 4)"));
            unless_short(format!("{rest} || substr({x}, -4)"))
        }
        Mask::TruncateToYear => truncated(w, "year", x),
        Mask::TruncateToMonth => truncated(w, "month", x),
        Mask::Sha256Global | Mask::Sha256QueryLocal => hashed(w, x, salt),
        Mask::HmacSha256 => return w.refuse("a keyed mask without its key"),
    })
}

impl Writer {
    pub(in crate::dialect::lake) fn keyed_digest(
        &self,
        text: &str,
        [inner, outer]: &Pads,
    ) -> String {
        let inner = self.sha256(&format!("{inner} || {}", self.utf8(text)));
        self.hex(&self.sha256(&format!("{outer} || {inner}")))
    }
}

fn truncated(w: &Writer, unit: &str, x: &Operand<'_>) -> String {
    match x.ty {
        Type::Date => w.pick(format!("date_trunc('{unit}', {x})"), format!("trunc({x}, '{unit}')")),
        Type::Timestamp => w.truncated(unit, x),
        _ => w.instant(&w.truncated(unit, &w.local(x, Zone::UTC)), Zone::UTC),
    }
}

fn hashed(w: &Writer, x: &Operand<'_>, salt: Option<&Operand<'_>>) -> String {
    let digest =
        |bytes: &str| w.sha256(&salt.map_or(bytes.to_owned(), |salt| format!("{salt} || {bytes}")));
    let width = match x.ty {
        Type::Int4 => 4,
        Type::Int8 => 8,
        Type::Bytea => return digest(x),
        _ => return w.hex(&digest(&w.utf8(x))),
    };
    let bits = width * 8;
    let trino = format!(
        "from_big_endian_{bits}(reverse(substr({}, 1, {width})))",
        digest(&format!("reverse(to_big_endian_{bits}({x}))"))
    );
    // Spark has no bytes of an integer, so they are reversed as pairs of hexadecimal digits.
    let reversed = |hex: &str| {
        let backwards: String = (1..=width).rev().map(|group| format!("${group}")).collect();
        format!("regexp_replace({hex}, '^{}.*', '{backwards}')", "(..)".repeat(width))
    };
    let input = w.unhex(&reversed(&format!("right(lpad(hex({x}), 16, '0'), {})", width * 2)));
    // As the high bytes of a signed bigint, from which a shift brings the sign down.
    let high = format!(
        "CAST(conv(rpad({}, 16, '0'), 16, -10) AS BIGINT)",
        reversed(&w.hex(&digest(&input)))
    );
    w.pick(trino, w.cast(&format!("shiftright({high}, {})", 64 - bits), x.ty))
}
