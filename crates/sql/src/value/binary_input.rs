//! Reads the binary form of values: each type's receive function.

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode};

use super::binary::{JSONB_VERSION, NUMERIC_NEGATIVE, many_dimensions};
use super::datetime::{EPOCH_DAYS, EPOCH_MICROS};
use super::lexical::uuid_text;
use super::{Interval, Type, Value, Zone, bits, datetime, numeric, strings, system};
use crate::error::{Result, SqlError, SqlState};

impl Value {
    /// The type's receive function.
    pub fn from_binary(bytes: &[u8], ty: &Type) -> Result<Value> {
        let mut reader = BinaryReader(bytes);
        let value = reader.value(ty)?;
        if reader.0.is_empty() { Ok(value) } else { Err(malformed("incorrect binary data format")) }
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
            Type::Text
            | Type::Varchar
            | Type::Bpchar
            | Type::Name
            | Type::Json
            | Type::Other(_) => Value::parse(self.text()?, ty, Zone::UTC)?,
            Type::Char => Value::Text(strings::char_text(u8::from_be_bytes(self.take()?))),
            Type::Bit | Type::Varbit => {
                let length = self.i32()?;
                let digits = bits::unpack(std::mem::take(&mut self.0), length);
                Value::Text(
                    digits.ok_or_else(|| malformed("invalid length in external bit string"))?,
                )
            }
            Type::Oid(_) => Value::Int(u32::from_be_bytes(self.take()?).into()),
            Type::System(kind) => Value::Text(system::receive(std::mem::take(&mut self.0), *kind)?),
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
            Type::Array(element) | Type::Vector(element) | Type::ZeroBased(element) => {
                Value::Array(self.array(element, ty.lower_bound())?)
            }
            Type::Record(record) => Value::Record(self.record(&record.fields)?),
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

    /// Reads the oid of an element's or a field's type. Any kind of string will do for `text`.
    fn expect_type(&mut self, ty: &Type) -> Result<()> {
        let oid = u32::from_be_bytes(self.take()?);
        if oid == ty.oid() || Type::from_oid(oid).is_some_and(|sent| sent.oid() == ty.oid()) {
            return Ok(());
        }
        let message = format!("binary data has type {oid} instead of expected {} ({ty})", ty.oid());
        Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message))
    }

    fn record(&mut self, fields: &[(String, Type)]) -> Result<Vec<Value>> {
        if usize::try_from(self.i32()?) != Ok(fields.len()) {
            return Err(SqlError::unsupported("input of a record with other fields than expected"));
        }
        fields.iter().map(|(_, ty)| self.expect_type(ty).and_then(|()| self.element(ty))).collect()
    }

    fn array(&mut self, element: &Type, first: i64) -> Result<Vec<Value>> {
        let dimensions = self.i32()?;
        let flags = self.i32()?;
        if dimensions < 0 || !matches!(flags, 0 | 1) {
            return Err(malformed("invalid array header"));
        }
        self.expect_type(element)?;
        let (count, lower_bound) = match dimensions {
            0 => (0, 1),
            1 => (self.i32()?, self.i32()?),
            _ => return Err(many_dimensions()),
        };
        if count < 0 {
            return Err(malformed("invalid array header"));
        }
        if count > 0 && i64::from(lower_bound) != first {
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

fn malformed(message: &str) -> SqlError {
    SqlError::new(SqlState::INVALID_BINARY_REPRESENTATION, message)
}

fn too_short() -> SqlError {
    SqlError::new(SqlState::PROTOCOL_VIOLATION, "insufficient data left in message")
}
