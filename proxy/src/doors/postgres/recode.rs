//! Converts messages to and from a client's encoding. Nothing here runs for a UTF-8 client.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use pactgate_engines::engine::format_of;
use pactgate_engines::net::wire::{Frame, Wire, cells, frame_bodies, violation, write_row};
use pactgate_sql::error::SqlError;

use crate::gateway::{Encoding, Table};

/// Types whose binary form is text, after at most a byte of ASCII: `name`, `text`, `json`,
/// `unknown`, `bpchar`, `varchar`, `refcursor`, `jsonb` and `jsonpath`.
const TEXTS: [u32; 9] = [19, 25, 114, 705, 1042, 1043, 1790, 3802, 4072];
/// Their arrays, and those of `record`.
const ARRAYS: [u32; 9] = [199, 1003, 1009, 1014, 1015, 2201, 2287, 3807, 4073];
const RECORD: u32 = 2249;
/// `xml`, `tsvector`, `tsquery` and their arrays, which hold text in forms of their own.
const OTHER_TEXTS: [u32; 6] = [142, 143, 3614, 3615, 3643, 3645];
const FIRST_USER_TYPE: u32 = 16_384;
const MAX_DEPTH: usize = 32;

/// What follows a name in a `RowDescription`.
const COLUMN_FACTS: usize = 18;

type Convert<'a> = &'a dyn Fn(&[u8]) -> Result<Vec<u8>, SqlError>;

fn malformed() -> SqlError {
    violation("invalid message format")
}

fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Result<&'a [u8], SqlError> {
    bytes.split_off(..count).ok_or_else(malformed)
}

/// The string at the start of `bytes`, with its terminator.
fn string<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8], SqlError> {
    let end = bytes.iter().position(|byte| *byte == 0).ok_or_else(malformed)?;
    take(bytes, end + 1)
}

/// Moves a number from `bytes` to `out`, and gives it.
fn copy_number(bytes: &mut &[u8], out: &mut Vec<u8>) -> Result<u32, SqlError> {
    let number = bytes.try_get_u32().map_err(|_| malformed())?;
    out.put_u32(number);
    Ok(number)
}

/// A value in binary, with each text in it converted.
fn binary(mut value: &[u8], ty: u32, convert: Convert, depth: usize) -> Result<Vec<u8>, SqlError> {
    if value.is_ascii() || TEXTS.contains(&ty) {
        return convert(value);
    }
    if ty >= FIRST_USER_TYPE || OTHER_TEXTS.contains(&ty) || depth > MAX_DEPTH {
        return Err(SqlError::unsupported(
            "converting this type's binary form to another encoding",
        )
        .with_hint("Use the text format, or set client_encoding to UTF8."));
    }
    let mut out = Vec::new();
    let element = match ty {
        RECORD => copy_number(&mut value, &mut out).map(|_| None)?,
        _ if ARRAYS.contains(&ty) => {
            let dimensions = copy_number(&mut value, &mut out)?;
            copy_number(&mut value, &mut out)?;
            let element = copy_number(&mut value, &mut out)?;
            for _ in 0..dimensions {
                out.extend_from_slice(take(&mut value, 8)?);
            }
            Some(element)
        }
        _ => return Ok(value.to_vec()),
    };
    while !value.is_empty() {
        let ty = element.map_or_else(|| copy_number(&mut value, &mut out), Ok)?;
        let Ok(length) = usize::try_from(value.try_get_i32().map_err(|_| malformed())?) else {
            out.put_i32(-1);
            continue;
        };
        let item = binary(take(&mut value, length)?, ty, convert, depth + 1)?;
        out.put_i32(i32::try_from(item.len()).map_err(|_| malformed())?);
        out.extend(item);
    }
    Ok(out)
}

/// The values of one row, or of one `Bind`, as they are to be converted.
pub(super) struct Layout {
    pub table: &'static Table,
    pub formats: Vec<i16>,
    /// Needed only for those in binary.
    pub types: Vec<u32>,
}

impl Layout {
    /// Values that are all text.
    pub fn of_text(table: &'static Table) -> Self {
        Self { table, formats: Vec::new(), types: Vec::new() }
    }

    fn value(&self, index: usize, value: &[u8], convert: Convert) -> Result<Vec<u8>, SqlError> {
        match format_of(&self.formats, index) {
            0 => convert(value),
            _ => binary(value, *self.types.get(index).ok_or_else(malformed)?, convert, 0),
        }
    }

    /// Turns a client's parameters into UTF-8.
    pub fn decode(&self, values: &mut [Option<Bytes>]) -> Result<(), SqlError> {
        for (index, value) in values.iter_mut().enumerate() {
            if let Some(value) = value {
                *value = self.value(index, value, &|text| self.table.decode(text))?.into();
            }
        }
        Ok(())
    }

    /// Appends whole `DataRow` messages in the client's encoding, up to one that it cannot have.
    pub fn encode(&self, rows: &[u8], out: &mut BytesMut) -> Result<(), SqlError> {
        frame_bodies(rows).try_for_each(|row| self.encode_row(row, out))
    }

    fn encode_row(&self, row: &[u8], out: &mut BytesMut) -> Result<(), SqlError> {
        let cell = |(index, cell): (usize, Option<&[u8]>)| {
            cell.map(|cell| self.value(index, cell, &|text| self.table.encode(text))).transpose()
        };
        let converted = cells(row).enumerate().map(cell).collect::<Result<Vec<_>, _>>()?;
        write_row(out, converted.iter().map(Option::as_deref));
        Ok(())
    }
}

/// A client's message, with its names and its SQL in UTF-8.
pub(super) fn received(frame: Frame, encoding: Encoding) -> Result<Frame, SqlError> {
    let Some(table) = encoding else { return Ok(frame) };
    let mut rest: &[u8] = &frame.body;
    let mut body = BytesMut::new();
    let strings = if matches!(frame.tag, b'P' | b'B') { 2 } else { 1 };
    for _ in 0..strings {
        body.extend_from_slice(&table.decode(string(&mut rest)?)?);
    }
    body.extend_from_slice(rest);
    Ok(Frame { tag: frame.tag, body })
}

/// Sends in the client's encoding what `write` sends in UTF-8. Any rows must be text. An error, a
/// notice or a setting is always sent, if need be with `?` for a character.
pub(super) fn sending(
    wire: &mut Wire,
    encoding: Encoding,
    write: impl FnOnce(&mut Wire),
) -> Result<(), SqlError> {
    let start = wire.output.len();
    write(wire);
    let Some(table) = encoding else { return Ok(()) };
    let written = wire.output.split_off(start);
    let mut rest: &[u8] = &written;
    while let (Some(&tag), Some(mut body)) = (rest.first(), frame_bodies(rest).next()) {
        take(&mut rest, 5 + body.len())?;
        let converted = match tag {
            b'D' => {
                Layout::of_text(table).encode_row(body, &mut wire.output)?;
                continue;
            }
            b'T' => {
                let mut converted = take(&mut body, 2)?.to_vec();
                while !body.is_empty() {
                    converted.extend(table.encode(string(&mut body)?)?);
                    converted.extend_from_slice(take(&mut body, COLUMN_FACTS)?);
                }
                converted
            }
            b'E' | b'N' | b'S' => table.encode_roughly(body),
            _ => body.to_vec(),
        };
        wire.output.put_u8(tag);
        wire.output.put_i32(i32::try_from(converted.len() + 4).map_err(|_| malformed())?);
        wire.output.extend_from_slice(&converted);
    }
    Ok(())
}
