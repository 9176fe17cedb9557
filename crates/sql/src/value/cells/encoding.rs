//! A column's cells in their text and binary forms.

use super::{Cells, Held};
use crate::error::Result;
use crate::value::datetime::{self, EPOCH_DAYS, EPOCH_MICROS};
use crate::value::lexical::{parse_uuid, push_hex, push_padded};
use crate::value::{Conventions, Type, binary, float};

impl Cells<'_> {
    /// What `Value::to_text` gives for a cell that is not NULL. It may be written in `room`.
    #[inline]
    pub fn to_text<'r>(
        &'r self,
        row: usize,
        conventions: Conventions,
        room: &'r mut String,
    ) -> Result<&'r str> {
        if let Some(text) = self.text(row) {
            return Ok(text);
        }
        room.clear();
        if self.push_text(row, conventions, room).is_none() {
            *room = self.value(row)?.to_text(self.ty, conventions);
        }
        Ok(room.as_str())
    }

    /// `None`, with nothing appended, for what only a `Value` can print.
    pub(crate) fn push_text(
        &self,
        row: usize,
        conventions: Conventions,
        out: &mut String,
    ) -> Option<()> {
        let style = conventions.style;
        match self.held {
            Held::Bool(truths) => {
                out.push(if truths.value(row & self.row_bits) { 't' } else { 'f' })
            }
            Held::Int2(_) | Held::Int4(_) | Held::Int8(_) => {
                let number = self.int(row)?;
                if number < 0 {
                    out.push('-');
                }
                push_padded(number.unsigned_abs(), 1, out);
            }
            Held::Float4(_) | Held::Float8(_) => {
                float::push(self.float(row)?, self.ty, style.extra_float_digits, out);
            }
            Held::Fixed(..) | Held::Free(..) => self.numeric(row)?.push(out)?,
            Held::Text(_) | Held::TextView(_) => out.push_str(self.text(row)?),
            Held::Bytes(values) if !style.escapes_bytea => {
                out.push_str("\\x");
                push_hex(values.value(row & self.row_bits), out);
            }
            Held::Date(_) => datetime::push_date(self.timestamp(row)?.date(), style, out),
            Held::Timestamp(_) => {
                datetime::push_timestamp(self.timestamp(row)?, self.ty, conventions, out);
            }
            Held::Bytes(_) | Held::Other => return None,
        }
        Some(())
    }

    /// What `Value::write_binary` writes for a cell that is not NULL. It may work in `room`.
    pub fn write_binary(&self, row: usize, room: &mut String, out: &mut Vec<u8>) -> Result<()> {
        match self.push_binary(row, room, out) {
            Some(()) => Ok(()),
            None => self.value(row)?.write_binary(self.ty, out),
        }
    }

    /// `None`, with nothing appended, for what only a `Value` can write.
    pub(crate) fn push_binary(
        &self,
        row: usize,
        room: &mut String,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        match (self.held, self.ty) {
            (Held::Bool(truths), _) => out.push(truths.value(row & self.row_bits).into()),
            (Held::Int2(values), _) => out.extend(self.at(values, row)?.to_be_bytes()),
            (Held::Int4(values), _) => out.extend(self.at(values, row)?.to_be_bytes()),
            (Held::Int8(values), Type::Int8) => out.extend(self.at(values, row)?.to_be_bytes()),
            (Held::Float4(values), _) => out.extend(self.at(values, row)?.to_be_bytes()),
            (Held::Float8(values), _) => out.extend(self.at(values, row)?.to_be_bytes()),
            (Held::Fixed(..) | Held::Free(..), _) => {
                room.clear();
                self.numeric(row)?.push(room)?;
                binary::write_numeric(room, out).ok()?;
            }
            (Held::Date(_), _) => out.extend((self.day(row)? - EPOCH_DAYS).to_be_bytes()),
            (Held::Timestamp(values), _) => {
                let micros = self.timestamp(row).and(self.at(values, row))?;
                out.extend((micros - EPOCH_MICROS).to_be_bytes());
            }
            (_, Type::Uuid) => out.extend(parse_uuid(self.text(row)?)?.to_be_bytes()),
            (_, ty) if ty.is_string() || matches!(ty, Type::Bytea | Type::Json) => {
                out.extend_from_slice(self.bytes(row)?);
            }
            _ => return None,
        }
        Some(())
    }
}
