//! The bytes and bits of a `bytea`. Positions count from 0, and bits from a byte's lowest.

use super::arguments::Arguments;
use super::call::{Call, Notation};
use super::table::Kind::{Bytea, Int4, Int8};
use super::table::{Overload, fallible, safe};
use crate::error::{Result, SqlError, SqlState};
use crate::value::Value;

pub(super) const OVERLOADS: &[Overload] = &[
    fallible("get_byte", &[Bytea, Int4], Int4, |args, _| Ok(Value::Int(place(args, 1)?.1.into()))),
    fallible("get_bit", &[Bytea, Int8], Int4, |args, _| {
        Ok(Value::Int((i64::from(place(args, 8)?.1) >> (args.int(1)? % 8)) & 1))
    }),
    fallible("set_byte", &[Bytea, Int4, Int4], Bytea, set_byte),
    safe("bit_count", &[Bytea], Int8, |args, _| {
        Ok(Value::Int(args.bytes(0)?.iter().map(|byte| i64::from(byte.count_ones())).sum()))
    }),
    fallible("btrim ltrim rtrim", &[Bytea, Bytea], Bytea, trim),
];

/// The index and the value of the byte that holds a position, at `per_byte` positions to a byte.
fn place(args: &[Value], per_byte: usize) -> Result<(usize, u8)> {
    let (bytes, position) = (args.bytes(0)?, args.int(1)?);
    let index = usize::try_from(position).ok().map(|position| position / per_byte);
    index.and_then(|index| Some((index, *bytes.get(index)?))).ok_or_else(|| {
        let message = format!("index {position} out of valid range");
        SqlError::new(SqlState::ARRAY_SUBSCRIPT_ERROR, message)
    })
}

fn set_byte(args: &[Value], _: &Call) -> Result<Value> {
    let mut bytes = args.bytes(0)?.to_vec();
    if let Some(byte) = bytes.get_mut(place(args, 1)?.0) {
        *byte = args.int(2)? as u8;
    }
    Ok(Value::Bytes(bytes))
}

fn trim(args: &[Value], call: &Call) -> Result<Value> {
    let mut kept = args.bytes(0)?;
    let unwanted = std::collections::BTreeSet::from_iter(args.bytes(1)?);
    while let [first, rest @ ..] = kept
        && unwanted.contains(first)
        && call.notation != Notation::Function("rtrim")
    {
        kept = rest;
    }
    while let [rest @ .., last] = kept
        && unwanted.contains(last)
        && call.notation != Notation::Function("ltrim")
    {
        kept = rest;
    }
    Ok(Value::Bytes(kept.to_vec()))
}
