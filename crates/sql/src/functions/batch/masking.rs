//! The named masks.

use std::sync::Arc;

use chrono::NaiveTime;
use datafusion_common::arrow::array::{Array, ArrayRef, BinaryArray, UInt32Array, new_null_array};
use datafusion_common::arrow::buffer::{Buffer, OffsetBuffer};
use datafusion_common::arrow::compute::take;

use super::results::{Batch, MAX_BATCH_BYTES};
use crate::functions::call::Notation;
use crate::functions::keyed::Key;
use crate::functions::masks::{
    Mask, fixed_value, hashed, hashed_integer, push_obscured, truncated,
};
use crate::value::{Cells, Type, push_hex, to_array};

pub(super) fn compute(batch: &Batch<'_>) -> Option<ArrayRef> {
    let call = batch.call;
    let Notation::Mask(mask) = call.notation else { return None };
    batch.check_length()?;
    let values = batch.arguments.first()?;
    let masked = match mask {
        Mask::ReplaceWithNull => Some(new_null_array(&call.returns.arrow(), batch.rows)),
        Mask::FixedValue => fixed(batch),
        Mask::Alphanum | Mask::ShowFirst4 | Mask::ShowLast4 => batch.texts(|row, out| {
            push_obscured(values.text(row)?, call, out);
            Some(())
        }),
        Mask::TruncateToYear | Mask::TruncateToMonth => batch.moments(|row| {
            Some(truncated(values.timestamp(row)?.date(), call)?.and_time(NaiveTime::MIN))
        }),
        Mask::Sha256Global => digests(batch, values, &[]),
        Mask::Sha256QueryLocal => digests(batch, values, secret(batch)?),
        Mask::HmacSha256 => keyed(batch, values, &Key::new(secret(batch)?)?),
    };
    masked.filter(|masked| masked.get_buffer_memory_size() <= MAX_BATCH_BYTES)
}

/// The salt or the key.
fn secret<'a>(batch: &Batch<'a>) -> Option<&'a [u8]> {
    batch.arguments.get(1).filter(|secret| secret.is_constant())?.bytes(0)
}

fn fixed(batch: &Batch<'_>) -> Option<ArrayRef> {
    let ty = &batch.call.returns;
    let only = to_array(vec![fixed_value(ty)?], ty).ok()?;
    let positions = UInt32Array::try_new(vec![0_u32; batch.rows].into(), batch.nulls.clone());
    take(only.as_ref(), &positions.ok()?, None).ok()
}

fn digests(batch: &Batch<'_>, values: &Cells<'_>, salt: &[u8]) -> Option<ArrayRef> {
    match &batch.call.returns {
        ty @ (Type::Int4 | Type::Int8) => {
            batch.integers(|row| Some(hashed_integer(salt, values.int(row)?, ty)))
        }
        Type::Bytea if batch.rows <= MAX_BATCH_BYTES / 32 => {
            let hashes = batch.cells(|row| Some(hashed(salt, values.bytes(row)?)))?;
            let offsets = OffsetBuffer::<i32>::from_lengths(hashes.iter().map(|hash| hash.len()));
            let bytes = Buffer::from_vec(hashes.into_flattened());
            Some(Arc::new(BinaryArray::try_new(offsets, bytes, batch.nulls.clone()).ok()?))
        }
        Type::Text => batch.texts(|row, out| {
            push_hex(&hashed(salt, values.bytes(row)?), out);
            Some(())
        }),
        _ => None,
    }
}

fn keyed(batch: &Batch<'_>, values: &Cells<'_>, key: &Key) -> Option<ArrayRef> {
    match &batch.call.returns {
        ty if ty.is_integer() => batch.integers(|row| Some(key.integer(values.int(row)?))),
        ty => batch.texts(|row, out| key.push_text(values.text(row)?, ty, out)),
    }
}
