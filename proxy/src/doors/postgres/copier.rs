//! Turns `DataRow` messages into the messages of `COPY ... TO STDOUT`.

use bytes::{BufMut, BytesMut};
use pactgate_engines::net::wire::{Column, cells};
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::{CopyFormat, CopyOptions};

use crate::gateway::Encoding;

/// The signature, no flags, and no extension.
const BINARY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";

pub(crate) struct Copier<'a> {
    options: &'a CopyOptions,
    /// The encoding in which it is to be given rows. The next two are in it.
    pub encoding: Encoding,
    names: Vec<Vec<u8>>,
    null: Vec<u8>,
    /// For each column, whether it is always quoted.
    forced: Vec<bool>,
}

fn message(out: &mut BytesMut, tag: u8, body: impl FnOnce(&mut BytesMut)) {
    out.put_u8(tag);
    let start = out.len();
    out.put_i32(0);
    body(out);
    let length = i32::try_from(out.len() - start).unwrap_or(i32::MAX);
    if let Some(slot) = out.get_mut(start..start + 4) {
        slot.copy_from_slice(&length.to_be_bytes());
    }
}

impl<'a> Copier<'a> {
    pub fn new(
        options: &'a CopyOptions,
        columns: &[Column],
        encoding: Encoding,
    ) -> Result<Self, SqlError> {
        let mut forced = vec![options.force_quote.is_none(); columns.len()];
        for name in options.force_quote.iter().flatten() {
            let index = columns.iter().position(|column| column.name == *name);
            let Some(slot) = index.and_then(|index| forced.get_mut(index)) else {
                let message = format!("column \"{name}\" does not exist");
                return Err(SqlError::new(SqlState::UNDEFINED_COLUMN, message));
            };
            *slot = true;
        }
        let encoded = |text: &str| match encoding {
            Some(table) => table.encode(text.as_bytes()),
            None => Ok(text.as_bytes().to_vec()),
        };
        let named = columns.iter().filter(|_| options.header);
        let names = named.map(|column| encoded(&column.name)).collect::<Result<_, _>>()?;
        Ok(Self { options, encoding, names, null: encoded(&options.null)?, forced })
    }

    pub fn is_binary(&self) -> bool {
        self.options.format == CopyFormat::Binary
    }

    /// Writes `CopyOutResponse`, and the line of names.
    pub fn begin(&self, out: &mut BytesMut) {
        message(out, b'H', |out| {
            out.put_u8(self.is_binary().into());
            out.put_u16(u16::try_from(self.forced.len()).unwrap_or(u16::MAX));
            self.forced.iter().for_each(|_| out.put_u16(self.is_binary().into()));
        });
        if self.options.header {
            self.line(out, self.names.iter().map(|name| Some(name.as_slice())), &[]);
        }
    }

    /// Takes whole `DataRow` messages. `first` says that none came before them.
    pub fn rows(&self, out: &mut BytesMut, rows: &[u8], mut first: bool) {
        for row in pactgate_engines::net::wire::frame_bodies(rows) {
            if self.is_binary() {
                tuple(out, row, std::mem::take(&mut first));
            } else {
                self.line(out, cells(row), &self.forced);
            }
        }
    }

    pub fn end(&self, out: &mut BytesMut, rows: u64) {
        if self.is_binary() {
            tuple(out, &[0xff, 0xff], rows == 0);
        }
        message(out, b'c', |_| {});
    }

    fn line<'b>(
        &self,
        out: &mut BytesMut,
        cells: impl Iterator<Item = Option<&'b [u8]>>,
        forced: &[bool],
    ) {
        message(out, b'd', |out| {
            for (index, cell) in cells.enumerate() {
                if index > 0 {
                    out.put_u8(self.options.delimiter);
                }
                match cell {
                    None => out.extend_from_slice(&self.null),
                    Some(cell) if self.options.format == CopyFormat::Csv => {
                        self.csv(out, cell, forced.get(index) == Some(&true));
                    }
                    Some(cell) => self.text(out, cell),
                }
            }
            out.put_u8(b'\n');
        });
    }

    fn text(&self, out: &mut BytesMut, cell: &[u8]) {
        for &byte in cell {
            match byte {
                0x08 => out.extend_from_slice(b"\\b"),
                b'\t' => out.extend_from_slice(b"\\t"),
                b'\n' => out.extend_from_slice(b"\\n"),
                0x0b => out.extend_from_slice(b"\\v"),
                0x0c => out.extend_from_slice(b"\\f"),
                b'\r' => out.extend_from_slice(b"\\r"),
                _ if byte == b'\\' || byte == self.options.delimiter => {
                    out.extend_from_slice(&[b'\\', byte]);
                }
                _ => out.put_u8(byte),
            }
        }
    }

    fn csv(&self, out: &mut BytesMut, cell: &[u8], forced: bool) {
        let CopyOptions { delimiter, quote, escape, .. } = *self.options;
        let quoted = forced
            || cell == self.null.as_slice()
            // Alone on a line, this would end the data.
            || self.forced.len() == 1 && cell == b"\\."
            || cell.iter().any(|byte| [delimiter, quote, b'\n', b'\r'].contains(byte));
        if !quoted {
            out.extend_from_slice(cell);
            return;
        }
        out.put_u8(quote);
        for &byte in cell {
            if byte == quote || byte == escape {
                out.put_u8(escape);
            }
            out.put_u8(byte);
        }
        out.put_u8(quote);
    }
}

/// The header shares a message with the first tuple, as it does in Postgres. ADBC relies on that.
fn tuple(out: &mut BytesMut, body: &[u8], first: bool) {
    message(out, b'd', |out| {
        if first {
            out.extend_from_slice(BINARY_HEADER);
        }
        out.extend_from_slice(body);
    });
}
