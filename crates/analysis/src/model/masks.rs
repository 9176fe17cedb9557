//! The named masks, from their definitions.

use chrono::NaiveTime;
use pactgate_sql::functions::Mask;
use pactgate_sql::value::Type;
use ring::{digest, hmac};

use super::functions::start_of;
use super::{Datum, Known, UNSUPPORTED, Unknown};

pub(super) const SALTED: Unknown = Unknown("its mask has a random salt");

fn blank(text: &str, keeps: impl Fn(usize) -> bool) -> Datum {
    let character = |(at, c): (usize, char)| match c {
        _ if keeps(at) => c,
        '0'..='9' => 'n',
        '(' | ')' | ',' | '.' | '-' | '@' => c,
        _ => 'x',
    };
    Datum::Text(text.chars().enumerate().map(character).collect())
}

fn hex(bytes: impl AsRef<[u8]>) -> Datum {
    Datum::Text(bytes.as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
}

fn sha256(bytes: &[u8]) -> Vec<u8> {
    digest::digest(&digest::SHA256, bytes).as_ref().to_vec()
}

fn fixed(ty: &Type) -> Known<Datum> {
    let text = match ty {
        Type::Text | Type::Other(_) => return Ok(Datum::Text("XXXXXXXX".to_owned())),
        Type::Bytea => "",
        Type::Date | Type::Timestamp | Type::TimestampTz => "1970-01-01",
        Type::Time => "00:00",
        Type::Uuid => "00000000-0000-0000-0000-000000000000",
        _ => "0",
    };
    Datum::parse(text, ty)
}

/// Masks a value, which is not NULL.
pub(super) fn apply(mask: Mask, value: &Datum, ty: &Type, key: &[u8]) -> Known<Datum> {
    let text = || match value {
        Datum::Text(text) | Datum::Opaque(text) => Ok(text),
        _ => Err(UNSUPPORTED),
    };
    let start = |unit| {
        let day = value.moment().and_then(|time| start_of(unit, time.date())).ok_or(UNSUPPORTED)?;
        Datum::Moment(day.and_time(NaiveTime::MIN)).cast(ty)
    };
    Ok(match (mask, value) {
        (Mask::ReplaceWithNull, _) => Datum::Null,
        (Mask::FixedValue, _) => fixed(ty)?,
        (Mask::Alphanum, _) => blank(text()?, |_| false),
        (Mask::ShowFirst4 | Mask::ShowLast4, _) if text()?.chars().count() < 5 => {
            blank(text()?, |_| false)
        }
        (Mask::ShowFirst4, _) => blank(text()?, |at| at < 4),
        (Mask::ShowLast4, _) => {
            let length = text()?.chars().count();
            blank(text()?, |at| at + 4 >= length)
        }
        (Mask::TruncateToYear, _) => start("year")?,
        (Mask::TruncateToMonth, _) => start("month")?,
        (Mask::Sha256Global, Datum::Bytes(bytes)) => Datum::Bytes(sha256(bytes)),
        (Mask::Sha256Global, Datum::Int(number)) if *ty == Type::Int8 => Datum::Int(
            i64::from_le_bytes(*sha256(&number.to_le_bytes()).first_chunk().ok_or(UNSUPPORTED)?),
        ),
        (Mask::Sha256Global, Datum::Int(number)) => {
            let narrow = i32::try_from(*number).map_err(|_| UNSUPPORTED)?.to_le_bytes();
            Datum::Int(
                i32::from_le_bytes(*sha256(&narrow).first_chunk().ok_or(UNSUPPORTED)?).into(),
            )
        }
        (Mask::Sha256Global, _) => hex(sha256(text()?.as_bytes())),
        (Mask::Sha256QueryLocal, _) => return Err(SALTED),
        (Mask::HmacSha256, _) => {
            hex(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text()?.as_bytes()))
        }
    })
}
