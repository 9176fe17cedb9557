//! The modifiers of types, as in `char(4)`, and bit strings, which are held as zeros and ones.

use pactgate_sql::error::{Result, SqlState};
use pactgate_sql::functions::Call;
use pactgate_sql::functions::casts::MODIFIER;
use pactgate_sql::value::{Type, Zone};

use super::super::fragment::{Fragment, sql};
use super::super::types::{FREE, NUMERIC};
use super::super::writer::Writer;
use super::Operand;
use super::calendar::{DAY, SECOND};

/// Postgres rounds a timestamp's halves away from the start of 2000.
const START_OF_2000: i64 = 946_684_800 * SECOND;
/// Trino pads no text beyond a mebibyte.
const MAX_PADDED: i64 = 100_000;

pub(super) fn call(
    w: &Writer,
    name: &str,
    call: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<Fragment>> {
    let (MODIFIER, [value, modifiers @ ..]) = (name, operands) else { return Ok(None) };
    let modifiers: Vec<i64> = modifiers.iter().filter_map(Operand::as_int).collect();
    fitted(w, value, value.ty, &call.returns, &modifiers).map(Some)
}

fn fitted(w: &Writer, x: &Fragment, from: &Type, to: &Type, modifiers: &[i64]) -> Result<Fragment> {
    Ok(match (from, to, modifiers) {
        (Type::Array(from), Type::Array(to), _) => {
            w.try_each("transform", x, |item| fitted(w, item, from, to, modifiers))?
        }
        (_, Type::Varchar | Type::Varbit, [length]) => sql!("substr({x}, 1, {length})", x),
        (_, Type::Bpchar, [length]) if *length <= MAX_PADDED => sql!("rpad({x}, {length}, ' ')", x),
        (Type::Bit, Type::Bit, [length]) if *length <= MAX_PADDED => {
            sql!("rpad({x}, {length}, '0')", x)
        }
        (_, Type::Time | Type::Timestamp | Type::TimestampTz, [places @ 0..6]) => {
            to_places(w, x, to, SECOND / 10_i64.pow(*places as u32))
        }
        (_, Type::Numeric(_), [precision]) => to_digits(w, x, from, to, *precision, 0)?,
        (_, Type::Numeric(_), [precision, scale]) if *scale >= -19 => {
            to_digits(w, x, from, to, *precision, *scale)?
        }
        _ => return w.refuse(format_args!("a cast from {from} to {to} with this modifier")),
    })
}

/// A time or a timestamp, rounded to a multiple of `unit` microseconds.
fn to_places(w: &Writer, x: &Fragment, ty: &Type, unit: i64) -> Fragment {
    let half = unit / 2;
    let rounded = |micros: &Fragment| {
        w.share(micros, |x| {
            let beyond = sql!("({x} + CASE WHEN {x} < 0 THEN -{half} ELSE {half} END)", x);
            sql!("({units} * {unit})", units = w.quotient_by(&beyond, unit))
        })
    };
    if *ty == Type::Time {
        // No `time` here is 24:00:00.
        return w.share(&rounded(x), |time| {
            w.unless(&sql!("{time} = {DAY}", time), SqlState::FEATURE_NOT_SUPPORTED, time)
        });
    }
    let is_zoned = *ty == Type::TimestampTz;
    let micros = w.micros(&if is_zoned { w.local(x, Zone::UTC) } else { x.clone() });
    let since = rounded(&sql!("({micros} - {START_OF_2000})", micros));
    let moment = w.timestamp_at(&sql!("({since} + {START_OF_2000})", since));
    if is_zoned { w.instant(&moment, Zone::UTC) } else { moment }
}

/// A decimal rounded to `scale`, which fails if it then has too many digits.
fn to_digits(
    w: &Writer,
    x: &Fragment,
    from: &Type,
    to: &Type,
    precision: i64,
    scale: i64,
) -> Result<Fragment> {
    let x = w.free(x, from)?;
    let rounded = if scale < i64::from(FREE.scale) { sql!("round({x}, {scale})", x) } else { x };
    let whole = precision - scale;
    // Whatever is held has fewer digits than that.
    if whole >= i64::from(FREE.precision - FREE.scale) {
        return Ok(w.cast(&rounded, to));
    }
    if whole < -i64::from(FREE.scale) {
        return w.refuse("a numeric with so many decimals");
    }
    let limit = bigdecimal::BigDecimal::new(1.into(), -whole).to_plain_string();
    let limit = w.cast(&w.text(&limit), NUMERIC);
    Ok(w.share(&w.cast(&rounded, NUMERIC), |x| {
        let wrong = sql!("abs({x}) >= {limit}", x, limit);
        w.unless(&wrong, SqlState::NUMERIC_OUT_OF_RANGE, &w.cast(x, to))
    }))
}

impl Writer {
    /// Text as bits. After an `x` it is hexadecimal, and otherwise binary.
    pub(super) fn read_bits(&self, text: &Fragment) -> Fragment {
        self.share(text, |x| {
            // Ones and zeros are digits too, so the bits are first spelled with other letters.
            let spread = (0..16_u8).fold(sql!("lower(substr({x}, 2))", x), |text, digit| {
                let bits = format!("{digit:04b}").replace('0', "o").replace('1', "i");
                sql!("replace({text}, '{digit:x}', '{bits}')", text)
            });
            sql!(
                "CASE WHEN {is_hex} THEN replace(replace({spread}, 'o', '0'), 'i', '1') \
                 WHEN {is_binary} THEN {bits} WHEN {x} IS NOT NULL THEN {invalid} END",
                is_hex = self.matches(x, r"\A[xX][0-9a-fA-F]*\z"),
                is_binary = self.matches(x, r"\A[bB]?[01]*\z"),
                bits = self.replaced(x, "[bB]", ""),
                invalid = self.raise(SqlState::INVALID_TEXT_REPRESENTATION),
                spread,
                x
            )
        })
    }

    /// Bits as an `integer` or a `bigint`, whose highest bit is its sign.
    pub(super) fn bits_as_integer(&self, bits: &Fragment, to: &Type) -> Fragment {
        let (width, greatest) =
            if *to == Type::Int4 { (32, i64::from(i32::MAX)) } else { (64, i64::MAX) };
        self.share(bits, |x| {
            let padded = sql!("lpad({x}, {width}, '0')", x);
            let value = sql!(
                "{low} + CASE WHEN substr({padded}, 1, 1) = '1' THEN -{greatest} - 1 ELSE 0 END",
                low = self.dialect.binary_as_integer(&sql!("substr({padded}, 2)", padded)),
                padded
            );
            let wrong = sql!("length({x}) > {width}", x);
            self.unless(&wrong, SqlState::NUMERIC_OUT_OF_RANGE, &self.cast(&value, to))
        })
    }
}
