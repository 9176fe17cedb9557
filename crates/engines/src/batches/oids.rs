//! Plans hold an `oid` as a `bigint`. Drivers that ask the catalog about types must still be sent
//! `oid[]`, which they know without asking, and may send either type themselves.

use pactgate_sql::error::SqlError;
use pactgate_sql::value::{Type, Value};

pub(super) const OID: u32 = 26;
pub(super) const OID_ARRAY: u32 = 1028;

/// Where a binary array names the type of its elements.
const ELEMENT_TYPE: std::ops::Range<usize> = 8..12;

const LOWER_BOUND: std::ops::Range<usize> = 16..20;

/// `int2vector` and `oidvector`, which are held as their text and sent as arrays that start at 0.
const VECTORS: [(u32, Type); 2] = [(22, Type::Int2), (30, Type::Int4)];

/// The type that the client is told of.
pub(super) fn reported(ty: &Type, of_catalog: bool) -> u32 {
    if of_catalog && ty.element() == Some(&Type::Int8) { OID_ARRAY } else { ty.oid() }
}

/// Reads a binary value that was sent as the type `sent_as`.
pub(super) fn read(bytes: &[u8], ty: &Type, sent_as: u32) -> Result<Value, SqlError> {
    match sent_as {
        OID => Value::from_binary(&[&[0; 4], bytes].concat(), ty),
        OID_ARRAY => {
            let mut bytes = bytes.to_vec();
            retype(&mut bytes, Type::Int4.oid());
            Value::from_binary(&bytes, &Type::array_of(Type::Int4))
        }
        _ => Value::from_binary(bytes, ty),
    }
}

/// Writes a value in binary as the type `sent_as`.
pub(super) fn write(value: &Value, ty: &Type, sent_as: u32) -> Result<Vec<u8>, SqlError> {
    let mut bytes = Vec::new();
    if let (Value::Text(text), Some((_, element))) =
        (value, VECTORS.iter().find(|(vector, _)| *vector == sent_as))
    {
        let items = text.split_whitespace().filter_map(|item| item.parse().ok()).map(Value::Int);
        Value::Array(items.collect()).write_binary(&Type::array_of(element.clone()), &mut bytes)?;
        retype(&mut bytes, if *element == Type::Int4 { OID } else { element.oid() });
        bytes.get_mut(LOWER_BOUND).into_iter().flatten().for_each(|byte| *byte = 0);
    } else if sent_as == OID_ARRAY {
        value.write_binary(&Type::array_of(Type::Int4), &mut bytes)?;
        retype(&mut bytes, OID);
    } else {
        value.write_binary(ty, &mut bytes)?;
    }
    Ok(bytes)
}

fn retype(array: &mut [u8], element: u32) {
    if let Some(slot) = array.get_mut(ELEMENT_TYPE) {
        slot.copy_from_slice(&element.to_be_bytes());
    }
}
