//! Bit strings, which are held as text of zeros and ones.

use super::Type;
use super::cast::integer_out_of_range;
use crate::error::{Result, SqlError, SqlState};

/// Reads `x1f`, `b01` or `01`.
pub(super) fn parse(text: &str) -> Result<String> {
    let (digits, width, kind) = match text.strip_prefix(['x', 'X']) {
        Some(digits) => (digits, 4, "hexadecimal"),
        None => (text.strip_prefix(['b', 'B']).unwrap_or(text), 1, "binary"),
    };
    let mut bits = String::with_capacity(digits.len() * width);
    for digit in digits.chars() {
        let value = digit.to_digit(1 << width).ok_or_else(|| {
            let message = format!("\"{digit}\" is not a valid {kind} digit");
            SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
        })?;
        bits.extend(low_bits(value.into(), width));
    }
    Ok(bits)
}

/// The lowest `length` bits of a number, whose sign fills those above 64.
pub(super) fn from_integer(value: i64, length: usize) -> String {
    low_bits(value, length).collect()
}

/// The bits as an `integer` or a `bigint`. They are negative only if they fill it.
pub(super) fn to_integer(bits: &str, ty: &Type) -> Result<i64> {
    let value = bits.bytes().fold(0_i64, |value, bit| value << 1 | i64::from(bit == b'1'));
    match (ty, bits.len()) {
        (Type::Int4, 0..=32) => Ok((value as i32).into()),
        (Type::Int8, 0..=64) => Ok(value),
        _ => Err(integer_out_of_range(ty)),
    }
}

/// Eight bits to a byte, from the highest.
pub(super) fn pack(bits: &str) -> Vec<u8> {
    let byte = |eight: &[u8]| {
        eight.iter().fold(0_u8, |byte, bit| byte << 1 | u8::from(*bit == b'1')) << (8 - eight.len())
    };
    bits.as_bytes().chunks(8).map(byte).collect()
}

/// `None` unless the bytes are just enough for `length` bits.
pub(super) fn unpack(bytes: &[u8], length: i32) -> Option<String> {
    let length = usize::try_from(length).ok().filter(|length| length.div_ceil(8) == bytes.len())?;
    Some(bytes.iter().flat_map(|byte| low_bits((*byte).into(), 8)).take(length).collect())
}

fn low_bits(value: i64, count: usize) -> impl Iterator<Item = char> {
    (0..count).rev().map(move |place| if (value >> place.min(63)) & 1 == 1 { '1' } else { '0' })
}
