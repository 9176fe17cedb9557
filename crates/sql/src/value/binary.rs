//! The binary form of values: each type's receive and send function.

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, Signed};

use super::cast::integer_out_of_range;
use super::lexical::{parse_uuid, uuid_text};
use super::{Interval, Type, Value, Zone, datetime, mismatch, numeric};
use crate::error::{Result, SqlError, SqlState};

/// The binary forms count from 2000, this long after 1970.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * datetime::DAY;

const JSONB_VERSION: u8 = 1;
const NUMERIC_NEGATIVE: u16 = 0x4000;

impl Value {
    /// The type's receive function.
    pub fn from_binary(bytes: &[u8], ty: &Type) -> Result<Value> {
        let mut reader = BinaryReader(bytes);
        let value = reader.value(ty)?;
        if reader.0.is_empty() { Ok(value) } else { Err(malformed("incorrect binary data format")) }
    }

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
            (Self::Float(value), Type::Float4) => out.extend((*value as f32).to_be_bytes()),
            (Self::Float(value), Type::Float8) => out.extend(value.to_be_bytes()),
            (Self::Numeric(value), Type::Numeric(_)) => write_numeric(value, out)?,
            (Self::Text(text), Type::Text | Type::Json | Type::Other(_)) => {
                out.extend_from_slice(text.as_bytes())
            }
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
            (Self::Array(items), Type::Array(element)) => write_array(items, element, out)?,
            _ => return Err(mismatch(ty)),
        }
        Ok(())
    }
}

/// The bytes that are still to be read.
struct BinaryReader<'a>(&'a [u8]);

impl<'a> BinaryReader<'a> {
    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let bytes: &'a [u8] = self.0;
        let (taken, rest) = bytes.split_first_chunk::<N>().ok_or_else(too_short)?;
        self.0 = rest;
        Ok(*taken)
    }

    fn u16(&mut self) -> Result<u16> {
        self.take().map(u16::from_be_bytes)
    }

    fn i32(&mut self) -> Result<i32> {
        self.take().map(i32::from_be_bytes)
    }

    fn i64(&mut self) -> Result<i64> {
        self.take().map(i64::from_be_bytes)
    }

    fn text(&mut self) -> Result<&'a str> {
        let bytes: &'a [u8] = std::mem::take(&mut self.0);
        std::str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or_else(|| {
            SqlError::new(
                SqlState::INVALID_BYTE_SEQUENCE,
                "invalid byte sequence for encoding \"UTF8\"",
            )
        })
    }

    fn value(&mut self, ty: &Type) -> Result<Value> {
        Ok(match ty {
            Type::Bool => Value::Bool(self.take::<1>()? != [0]),
            Type::Int2 => Value::Int(i16::from_be_bytes(self.take()?).into()),
            Type::Int4 => Value::Int(self.i32()?.into()),
            Type::Int8 => Value::Int(self.i64()?),
            Type::Float4 => Value::Float(f32::from_be_bytes(self.take()?).into()),
            Type::Float8 => Value::Float(f64::from_be_bytes(self.take()?)),
            Type::Numeric(digits) => Value::Numeric(numeric::fit(self.numeric()?, *digits)?),
            Type::Text | Type::Json | Type::Other(_) => Value::parse(self.text()?, ty, Zone::UTC)?,
            Type::Jsonb => match self.take::<1>()? {
                [JSONB_VERSION] => Value::parse(self.text()?, ty, Zone::UTC)?,
                [other] => {
                    return Err(malformed(&format!("unsupported jsonb version number {other}")));
                }
            },
            Type::Uuid => Value::Text(uuid_text(u128::from_be_bytes(self.take()?))),
            Type::Bytea => Value::Bytes(std::mem::take(&mut self.0).to_vec()),
            Type::Date => match self.i32()? {
                i32::MIN | i32::MAX => return Err(datetime::infinite()),
                days => Value::Date(datetime::date_from_days(days.saturating_add(EPOCH_DAYS))?),
            },
            Type::Time => Value::Time(datetime::time_from_micros(self.i64()?)?),
            Type::Timestamp | Type::TimestampTz => match self.i64()? {
                i64::MIN | i64::MAX => return Err(datetime::infinite()),
                micros => Value::Timestamp(datetime::timestamp_from_micros(
                    micros.saturating_add(EPOCH_MICROS),
                )?),
            },
            Type::Interval => Value::Interval(Interval {
                micros: self.i64()?,
                days: self.i32()?,
                months: self.i32()?,
            }),
            Type::Array(element) => Value::Array(self.array(element)?),
        })
    }

    /// Digits in base 10,000; the weight is the power of the first.
    fn numeric(&mut self) -> Result<BigDecimal> {
        let bad = |part: &str| malformed(&format!("invalid {part} in external \"numeric\" value"));
        let count = self.u16()?;
        let weight = i16::from_be_bytes(self.take()?);
        let negative = match self.u16()? {
            0 => false,
            NUMERIC_NEGATIVE => true,
            0xC000 | 0xD000 | 0xF000 => return Err(numeric::not_finite()),
            _ => return Err(bad("sign")),
        };
        let shown = i64::from(self.u16()?);
        if shown > numeric::MAX_SCALE {
            return Err(bad("scale"));
        }
        let mut digits = String::from("0");
        for _ in 0..count {
            match self.u16()? {
                group @ 0..=9999 => digits.push_str(&format!("{group:04}")),
                _ => return Err(bad("digit")),
            }
        }
        let scale = 4 * (i64::from(count) - 1 - i64::from(weight));
        numeric::check_exponent(shown - scale)?;
        let size = BigInt::parse_bytes(digits.as_bytes(), 10).ok_or_else(|| bad("digit"))?;
        let value = BigDecimal::new(if negative { -size } else { size }, scale);
        Ok(value.with_scale_round(shown, RoundingMode::Down))
    }

    fn array(&mut self, element: &Type) -> Result<Vec<Value>> {
        let dimensions = self.i32()?;
        let flags = self.i32()?;
        let oid = u32::from_be_bytes(self.take()?);
        if dimensions < 0 || !matches!(flags, 0 | 1) {
            return Err(malformed("invalid array header"));
        }
        if Type::from_oid(oid).map(|sent| sent.oid()) != Some(element.oid()) {
            let message = format!(
                "binary data has array element type {oid} instead of expected {} ({element})",
                element.oid()
            );
            return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message));
        }
        let (count, lower_bound) = match dimensions {
            0 => (0, 1),
            1 => (self.i32()?, self.i32()?),
            _ => return Err(many_dimensions()),
        };
        if count < 0 {
            return Err(malformed("invalid array header"));
        }
        if count > 0 && lower_bound != 1 {
            return Err(SqlError::unsupported("an array with explicit bounds"));
        }
        // The count is the client's word, so no room is reserved for it.
        let mut items = Vec::new();
        for _ in 0..count {
            items.push(self.element(element)?);
        }
        Ok(items)
    }

    fn element(&mut self, ty: &Type) -> Result<Value> {
        let length = self.i32()?;
        if length == -1 {
            return Ok(Value::Null);
        }
        let bytes: &'a [u8] = self.0;
        let split = usize::try_from(length).ok().and_then(|length| bytes.split_at_checked(length));
        let (item, rest) = split.ok_or_else(|| malformed("insufficient data left in message"))?;
        self.0 = rest;
        Value::from_binary(item, ty)
    }
}

fn write_numeric(value: &BigDecimal, out: &mut Vec<u8>) -> Result<()> {
    let text = numeric::text(value);
    let unsigned = text.trim_start_matches('-');
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let group =
        |digits: &[u8]| digits.iter().fold(0_u16, |sum, digit| sum * 10 + u16::from(*digit - b'0'));
    let mut groups: Vec<u16> = whole.as_bytes().rchunks(4).rev().map(group).collect();
    let whole_groups = groups.len() as i64;
    groups.extend(
        fraction
            .as_bytes()
            .chunks(4)
            .map(|digits| group(digits) * 10_u16.pow(4 - digits.len() as u32)),
    );
    while groups.last() == Some(&0) {
        groups.pop();
    }
    let leading = groups.iter().take_while(|digits| **digits == 0).count();
    let weight = if groups.is_empty() { 0 } else { whole_groups - 1 - leading as i64 };
    let (Ok(count), Ok(weight), Ok(scale)) = (
        u16::try_from(groups.len() - leading),
        i16::try_from(weight),
        u16::try_from(fraction.len()),
    ) else {
        return Err(numeric::too_large());
    };
    let sign = if value.is_negative() { NUMERIC_NEGATIVE } else { 0 };
    let header = [count, weight as u16, sign, scale];
    out.extend(
        header.into_iter().chain(groups.into_iter().skip(leading)).flat_map(u16::to_be_bytes),
    );
    Ok(())
}

fn write_array(items: &[Value], element: &Type, out: &mut Vec<u8>) -> Result<()> {
    if element.element().is_some() {
        return Err(many_dimensions());
    }
    out.extend(i32::from(!items.is_empty()).to_be_bytes());
    out.extend(i32::from(items.iter().any(Value::is_null)).to_be_bytes());
    out.extend(element.oid().to_be_bytes());
    if !items.is_empty() {
        out.extend(length_of(items.len())?.to_be_bytes());
        out.extend(1_i32.to_be_bytes());
    }
    let mut bytes = Vec::new();
    for item in items {
        if item.is_null() {
            out.extend((-1_i32).to_be_bytes());
        } else {
            item.write_binary(element, &mut bytes)?;
            out.extend(length_of(bytes.len())?.to_be_bytes());
            out.append(&mut bytes);
        }
    }
    Ok(())
}

fn length_of(length: usize) -> Result<i32> {
    i32::try_from(length).map_err(|_| {
        SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "array size exceeds the maximum allowed")
    })
}

fn malformed(message: &str) -> SqlError {
    SqlError::new(SqlState::INVALID_BINARY_REPRESENTATION, message)
}

fn too_short() -> SqlError {
    SqlError::new(SqlState::PROTOCOL_VIOLATION, "insufficient data left in message")
}

fn many_dimensions() -> SqlError {
    SqlError::unsupported("an array of more than one dimension")
}
