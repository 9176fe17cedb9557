//! The form of a line. Its `hash` comes last, and covers every byte before that member.

use chrono::{Datelike, NaiveDateTime, Timelike, Utc};
use ring::digest::SHA256;

use super::RecordError;

const VERSION: u32 = 1;
const HASH_MEMBER: &[u8] = b",\"hash\":\"";
const END: &[u8] = b"\"}\n";
const HASH_DIGITS: usize = 64;

/// The last record of a chain.
#[derive(Clone, Copy)]
pub struct Head {
    pub seq: u64,
    /// In hexadecimal.
    pub hash: [u8; HASH_DIGITS],
}

impl Head {
    pub const EMPTY: Self = Self { seq: 0, hash: [b'0'; HASH_DIGITS] };

    /// Starts the next record, up to its type.
    pub fn begin(&self, replica: &str, kind: &str, out: &mut Vec<u8>) {
        out.extend_from_slice(b"{\"version\":");
        write_number(VERSION.into(), 1, out);
        out.extend_from_slice(b",\"replica\":\"");
        out.extend_from_slice(replica.as_bytes());
        out.extend_from_slice(b"\",\"seq\":");
        write_number(self.seq + 1, 1, out);
        out.extend_from_slice(b",\"time\":\"");
        write_time(Utc::now().naive_utc(), out);
        out.extend_from_slice(b"\",\"previous\":\"");
        out.extend_from_slice(&self.hash);
        out.extend_from_slice(b"\",\"type\":\"");
        out.extend_from_slice(kind.as_bytes());
        out.push(b'"');
    }

    /// Ends the record that begins at `start`, which becomes the head.
    pub fn seal(&mut self, start: usize, out: &mut Vec<u8>) {
        *self = Self { seq: self.seq + 1, hash: hash(out.get(start..).unwrap_or_default()) };
        for piece in [HASH_MEMBER, self.hash.as_slice(), END] {
            out.extend_from_slice(piece);
        }
    }
}

/// The members that the chain itself depends on.
#[derive(serde::Deserialize)]
pub struct Record {
    version: u32,
    pub replica: String,
    pub seq: u64,
    pub previous: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub generation: Option<String>,
    /// A checkpoint says where it is, so that start-up need not read what lies before it.
    pub file: Option<u64>,
    pub offset: Option<u64>,
    pub key: Option<String>,
}

impl Record {
    /// Reads a whole line, and holds it to its own hash.
    pub fn read(line: &[u8]) -> Result<(Self, Head), RecordError> {
        let record: Self = serde_json::from_slice(line).map_err(|_| RecordError::Malformed)?;
        if record.version != VERSION {
            return Err(RecordError::UnknownFormat(record.version));
        }
        let stated = line.strip_suffix(END).and_then(|rest| rest.split_last_chunk::<HASH_DIGITS>());
        match stated {
            Some((rest, stated)) if rest.strip_suffix(HASH_MEMBER).map(hash) == Some(*stated) => {
                let head = Head { seq: record.seq, hash: *stated };
                Ok((record, head))
            }
            _ => Err(RecordError::WrongHash),
        }
    }
}

/// Appends at least `width` digits. It runs under the chain's lock, where `fmt` costs too much.
fn write_number(mut number: u64, width: usize, out: &mut Vec<u8>) {
    let start = out.len();
    while number > 0 || out.len() < start + width {
        out.push(b'0' + (number % 10) as u8);
        number /= 10;
    }
    out.split_at_mut(start).1.reverse();
}

/// Appends a time in UTC as RFC 3339 has it, to the microsecond.
fn write_time(time: NaiveDateTime, out: &mut Vec<u8>) {
    for (number, width, after) in [
        (time.year().unsigned_abs(), 4, b'-'),
        (time.month(), 2, b'-'),
        (time.day(), 2, b'T'),
        (time.hour(), 2, b':'),
        (time.minute(), 2, b':'),
        (time.second(), 2, b'.'),
        (time.nanosecond() / 1000, 6, b'Z'),
    ] {
        write_number(number.into(), width, out);
        out.push(after);
    }
}

fn hash(bytes: &[u8]) -> [u8; HASH_DIGITS] {
    let mut text = [0; HASH_DIGITS];
    // The lengths agree, so this cannot fail.
    let _ = hex::encode_to_slice(ring::digest::digest(&SHA256, bytes), &mut text);
    text
}

/// The SHA-256 in hexadecimal, under which a contract, a generation or a release is stored.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(ring::digest::digest(&SHA256, bytes.as_ref()))
}

#[cfg(test)]
mod tests {
    use chrono::{DateTime, SecondsFormat};

    use super::*;

    #[test]
    fn times_are_written_as_chrono_writes_them() {
        for nanos in [0, 999, 951_782_400_000_001_000, 1_798_761_599_999_999_999] {
            let time = DateTime::from_timestamp_nanos(nanos);
            let mut out = b"at ".to_vec();
            write_time(time.naive_utc(), &mut out);
            let expected = format!("at {}", time.to_rfc3339_opts(SecondsFormat::Micros, true));
            assert_eq!(String::from_utf8(out).unwrap(), expected);
        }
    }
}
