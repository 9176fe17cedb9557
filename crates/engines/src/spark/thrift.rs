//! Thrift's strict binary protocol, without a schema.

/// The most bytes in one reply.
pub(super) const MAX_MESSAGE: usize = 128 << 20;
/// The most values in one reply. Each takes far more memory than the one byte that can encode it.
const MAX_VALUES: usize = 4 << 20;
const MAX_DEPTH: usize = 16;
const VERSION: [u8; 3] = [0x80, 1, 0];

pub(super) const CALL: u8 = 1;
pub(super) const REPLY: u8 = 2;
pub(super) const STRING: u8 = 11;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Datum {
    Bool(bool),
    I8(i8),
    I16(i16),
    I32(i32),
    I64(i64),
    Double(f64),
    Bytes(Vec<u8>),
    Struct(Fields),
    /// The types of its keys and its values, then each key followed by its value.
    Map(u8, u8, Vec<Datum>),
    /// The type of its items, and the items. A set is read as a list.
    List(u8, Vec<Datum>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Fields(pub Vec<(i16, Datum)>);

#[derive(Debug, PartialEq)]
pub(super) struct Message {
    pub kind: u8,
    pub method: Vec<u8>,
    pub sequence: i32,
    pub body: Fields,
}

impl Datum {
    pub fn text(text: &str) -> Self {
        Self::Bytes(text.into())
    }

    pub fn of(fields: impl Into<Vec<(i16, Self)>>) -> Self {
        Self::Struct(Fields(fields.into()))
    }

    fn tag(&self) -> u8 {
        match self {
            Self::Bool(_) => 2,
            Self::I8(_) => 3,
            Self::Double(_) => 4,
            Self::I16(_) => 6,
            Self::I32(_) => 8,
            Self::I64(_) => 10,
            Self::Bytes(_) => STRING,
            Self::Struct(_) => 12,
            Self::Map(..) => 13,
            Self::List(..) => 15,
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Bool(value) => out.push(u8::from(*value)),
            Self::I8(value) => out.extend(value.to_be_bytes()),
            Self::I16(value) => out.extend(value.to_be_bytes()),
            Self::I32(value) => out.extend(value.to_be_bytes()),
            Self::I64(value) => out.extend(value.to_be_bytes()),
            Self::Double(value) => out.extend(value.to_be_bytes()),
            Self::Bytes(bytes) => write_sized(bytes, out),
            Self::Struct(fields) => fields.write(out),
            Self::Map(key, value, items) => {
                out.extend([*key, *value]);
                write_size(items.len() / 2, out);
                items.iter().for_each(|item| item.write(out));
            }
            Self::List(tag, items) => {
                out.push(*tag);
                write_size(items.len(), out);
                items.iter().for_each(|item| item.write(out));
            }
        }
    }
}

impl Fields {
    pub fn take(&mut self, id: i16) -> Option<Datum> {
        let at = self.0.iter().position(|(field_id, _)| *field_id == id)?;
        Some(self.0.swap_remove(at).1)
    }

    pub fn fields(&mut self, id: i16) -> Option<Self> {
        if let Datum::Struct(fields) = self.take(id)? { Some(fields) } else { None }
    }

    pub fn list(&mut self, id: i16) -> Option<Vec<Datum>> {
        if let Datum::List(_, items) = self.take(id)? { Some(items) } else { None }
    }

    pub fn int(&mut self, id: i16) -> Option<i32> {
        if let Datum::I32(value) = self.take(id)? { Some(value) } else { None }
    }

    pub fn bytes(&mut self, id: i16) -> Option<Vec<u8>> {
        if let Datum::Bytes(bytes) = self.take(id)? { Some(bytes) } else { None }
    }

    /// A field as text, which is empty if the field is absent.
    pub fn text(&mut self, id: i16) -> String {
        String::from_utf8_lossy(&self.bytes(id).unwrap_or_default()).into_owned()
    }

    fn write(&self, out: &mut Vec<u8>) {
        for (id, value) in &self.0 {
            out.push(value.tag());
            out.extend(id.to_be_bytes());
            value.write(out);
        }
        out.push(0);
    }
}

impl Message {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = VERSION.to_vec();
        out.push(self.kind);
        write_sized(&self.method, &mut out);
        out.extend(self.sequence.to_be_bytes());
        self.body.write(&mut out);
        out
    }

    /// `None` unless `bytes` are exactly one message that keeps to the limits.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut decoder = Decoder { rest: bytes.strip_prefix(&VERSION)?, values_left: MAX_VALUES };
        let message = Self {
            kind: decoder.byte()?,
            method: decoder.bytes()?,
            sequence: i32::from_be_bytes(decoder.array()?),
            body: decoder.fields(MAX_DEPTH)?,
        };
        decoder.rest.is_empty().then_some(message)
    }
}

/// A size that does not fit comes out negative, which the other side refuses.
fn write_size(size: usize, out: &mut Vec<u8>) {
    out.extend(i32::try_from(size).unwrap_or(-1).to_be_bytes());
}

pub(super) fn write_sized(bytes: &[u8], out: &mut Vec<u8>) {
    write_size(bytes.len(), out);
    out.extend_from_slice(bytes);
}

struct Decoder<'a> {
    rest: &'a [u8],
    values_left: usize,
}

impl Decoder<'_> {
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (head, rest) = self.rest.split_first_chunk::<N>()?;
        self.rest = rest;
        Some(*head)
    }

    fn byte(&mut self) -> Option<u8> {
        self.array().map(u8::from_be_bytes)
    }

    /// Reads a count. Whatever is counted takes at least a byte, which bounds it.
    fn size(&mut self) -> Option<usize> {
        let size = usize::try_from(i32::from_be_bytes(self.array()?)).ok()?;
        (size <= self.rest.len()).then_some(size)
    }

    fn bytes(&mut self) -> Option<Vec<u8>> {
        let size = self.size()?;
        let (head, rest) = self.rest.split_at_checked(size)?;
        self.rest = rest;
        Some(head.to_vec())
    }

    fn fields(&mut self, depth: usize) -> Option<Fields> {
        let mut fields = Vec::new();
        loop {
            let tag = self.byte()?;
            if tag == 0 {
                return Some(Fields(fields));
            }
            self.values_left = self.values_left.checked_sub(1)?;
            fields.push((i16::from_be_bytes(self.array()?), self.value(tag, depth)?));
        }
    }

    fn items(&mut self, tags: &[u8], depth: usize) -> Option<Vec<Datum>> {
        let count = self.size()?.checked_mul(tags.len())?;
        self.values_left = self.values_left.checked_sub(count)?;
        let mut items = Vec::with_capacity(count);
        for tag in tags.iter().cycle().take(count) {
            items.push(self.value(*tag, depth)?);
        }
        Some(items)
    }

    fn value(&mut self, tag: u8, depth: usize) -> Option<Datum> {
        let depth = depth.checked_sub(1)?;
        Some(match tag {
            2 => Datum::Bool(self.byte()? != 0),
            3 => Datum::I8(i8::from_be_bytes(self.array()?)),
            4 => Datum::Double(f64::from_be_bytes(self.array()?)),
            6 => Datum::I16(i16::from_be_bytes(self.array()?)),
            8 => Datum::I32(i32::from_be_bytes(self.array()?)),
            10 => Datum::I64(i64::from_be_bytes(self.array()?)),
            STRING => Datum::Bytes(self.bytes()?),
            12 => Datum::Struct(self.fields(depth)?),
            13 => {
                let key = self.byte()?;
                let value = self.byte()?;
                Datum::Map(key, value, self.items(&[key, value], depth)?)
            }
            14 | 15 => {
                let item = self.byte()?;
                Datum::List(item, self.items(&[item], depth)?)
            }
            _ => return None,
        })
    }
}
