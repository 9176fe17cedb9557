//! Writes the binary form of values: each type's send function.

use super::cast::integer_out_of_range;
use super::datetime::{EPOCH_DAYS, EPOCH_MICROS};
use super::lexical::parse_uuid;
use super::{Type, Value, bits, datetime, mismatch, numeric, strings, system};
use crate::error::{Result, SqlError, SqlState};

pub(super) const JSONB_VERSION: u8 = 1;
pub(super) const NUMERIC_NEGATIVE: u16 = 0x4000;

impl Value {
    /// The type's send function, without the length before it. NULL has no binary form.
    pub fn write_binary(&self, ty: &Type, out: &mut Vec<u8>) -> Result<()> {
        let too_wide = |_: std::num::TryFromIntError| integer_out_of_range(ty);
        match (self, ty) {
            (Self::Bool(value), Type::Bool) => out.push(u8::from(*value)),
            (Self::Int(value), Type::Int2) => {
                out.extend(i16::try_from(*value).map_err(too_wide)?.to_be_bytes())
            }
            (Self::Int(value), Type::Int4) => {
                out.extend(i32::try_from(*value).map_err(too_wide)?.to_be_bytes())
            }
            (Self::Int(value), Type::Int8) => out.extend(value.to_be_bytes()),
            (Self::Int(value), Type::Oid(_)) => {
                out.extend(u32::try_from(*value).map_err(too_wide)?.to_be_bytes())
            }
            (Self::Float(value), Type::Float4) => out.extend((*value as f32).to_be_bytes()),
            (Self::Float(value), Type::Float8) => out.extend(value.to_be_bytes()),
            (Self::Numeric(value), Type::Numeric(_)) => write_numeric(&numeric::text(value), out)?,
            (
                Self::Text(text),
                Type::Text
                | Type::Varchar
                | Type::Bpchar
                | Type::Name
                | Type::Json
                | Type::Other(_),
            ) => out.extend_from_slice(text.as_bytes()),
            (Self::Text(text), Type::Char) => out.push(strings::char_byte(text)),
            (Self::Text(digits), Type::Bit | Type::Varbit) => {
                out.extend(length_of(digits.len())?.to_be_bytes());
                out.extend(bits::pack(digits));
            }
            (Self::Text(text), Type::System(kind)) => out.extend(system::send(text, *kind)?),
            (Self::Text(text), Type::Jsonb) => {
                out.push(JSONB_VERSION);
                out.extend_from_slice(text.as_bytes());
            }
            (Self::Text(text), Type::Uuid) => {
                out.extend(parse_uuid(text).ok_or_else(|| mismatch(ty))?.to_be_bytes())
            }
            (Self::Bytes(bytes), Type::Bytea) => out.extend_from_slice(bytes),
            (Self::Date(date), Type::Date) => {
                out.extend((datetime::days_of(*date)? - EPOCH_DAYS).to_be_bytes())
            }
            (Self::Time(time), Type::Time) => {
                out.extend(datetime::micros_of_day(*time).to_be_bytes())
            }
            (Self::Timestamp(time), Type::Timestamp | Type::TimestampTz) => {
                out.extend((datetime::micros_of(*time)? - EPOCH_MICROS).to_be_bytes());
            }
            (Self::Interval(interval), Type::Interval) => {
                out.extend(interval.micros.to_be_bytes());
                out.extend(interval.days.to_be_bytes());
                out.extend(interval.months.to_be_bytes());
            }
            (Self::Array(items), _) => write_array(items, ty, out)?,
            (Self::Record(values), Type::Record(record)) => {
                out.extend(length_of(record.fields.len())?.to_be_bytes());
                for (value, (_, ty)) in values.iter().zip(&record.fields) {
                    out.extend(ty.oid().to_be_bytes());
                    write_with_length(value, ty, out)?;
                }
            }
            _ => return Err(mismatch(ty)),
        }
        Ok(())
    }
}

/// Writes the numeric that prints as `text`.
pub(super) fn write_numeric(text: &str, out: &mut Vec<u8>) -> Result<()> {
    fn group(digits: &[u8]) -> u16 {
        digits.iter().fold(0, |sum, digit| sum * 10 + u16::from(*digit - b'0'))
    }
    let unsigned = text.trim_start_matches('-');
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let (before, after) = (whole.as_bytes().rchunks(4).rev(), fraction.as_bytes().chunks(4));
    let (whole_groups, all_groups) = (before.len(), before.len() + after.len());
    let after = after.map(|digits| group(digits) * 10_u16.pow(4 - digits.len() as u32));
    let groups = before.map(group).chain(after);
    let leading = groups.clone().take_while(|digits| *digits == 0).count();
    let trailing = groups.clone().rev().take_while(|digits| *digits == 0).count();
    let kept = all_groups.saturating_sub(leading + trailing);
    let weight = if kept == 0 { 0 } else { whole_groups as i64 - 1 - leading as i64 };
    let (Ok(count), Ok(weight), Ok(scale)) =
        (u16::try_from(kept), i16::try_from(weight), u16::try_from(fraction.len()))
    else {
        return Err(numeric::too_large());
    };
    let sign = if text.starts_with('-') { NUMERIC_NEGATIVE } else { 0 };
    let header = [count, weight as u16, sign, scale];
    for word in header.into_iter().chain(groups.skip(leading).take(kept)) {
        out.extend(word.to_be_bytes());
    }
    Ok(())
}

fn write_array(items: &[Value], ty: &Type, out: &mut Vec<u8>) -> Result<()> {
    let element = ty.element().ok_or_else(|| mismatch(ty))?;
    if matches!(element, Type::Array(_) | Type::ZeroBased(_)) {
        return Err(many_dimensions());
    }
    // A vector has its dimension even when it is empty.
    let has_dimension = !items.is_empty() || matches!(ty, Type::Vector(_));
    out.extend(i32::from(has_dimension).to_be_bytes());
    out.extend(i32::from(items.iter().any(Value::is_null)).to_be_bytes());
    out.extend(element.oid_as_element().to_be_bytes());
    if has_dimension {
        out.extend(length_of(items.len())?.to_be_bytes());
        out.extend((ty.lower_bound() as i32).to_be_bytes());
    }
    items.iter().try_for_each(|item| write_with_length(item, element, out))
}

fn write_with_length(value: &Value, ty: &Type, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    out.extend((-1_i32).to_be_bytes());
    if !value.is_null() {
        value.write_binary(ty, out)?;
        let length = length_of(out.len() - start - 4)?;
        let slot = out.get_mut(start..start + 4).ok_or_else(|| mismatch(ty))?;
        slot.copy_from_slice(&length.to_be_bytes());
    }
    Ok(())
}

fn length_of(length: usize) -> Result<i32> {
    i32::try_from(length).map_err(|_| {
        SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "array size exceeds the maximum allowed")
    })
}

pub(super) fn many_dimensions() -> SqlError {
    SqlError::unsupported("an array of more than one dimension")
}
