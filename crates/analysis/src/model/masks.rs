//! The named masks, from their definitions.

use chrono::{NaiveDate, NaiveTime};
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

/// The first 16 bytes of an HMAC.
fn signed(key: &[u8], message: &[u8]) -> Known<u128> {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), message);
    Ok(u128::from_be_bytes(*tag.as_ref().first_chunk().ok_or(UNSUPPORTED)?))
}

/// The keyed permutation. A class's values are numbered from 0, and that number's two digits in the
/// class's base take turns in changing each other.
fn shuffled(number: i64, key: &[u8]) -> Known<i64> {
    let number = i128::from(number);
    let holds = |base: &i128| (-base * base / 2..base * base / 2).contains(&number);
    let base = [1_i128 << 8, 1 << 16, 1 << 32].into_iter().find(holds).ok_or(UNSUPPORTED)?;
    let all = base * base;
    // The first value above the narrower classes gets the number 0.
    let place = (number - base / 2).rem_euclid(all);
    let highs = if base == 1 << 8 { base } else { base - 1 };
    let noise = |round: i128, digit: i128| -> Known<i128> {
        let counter = u64::try_from((round + 4) * base + digit).map_err(|_| UNSUPPORTED)?;
        let message: Vec<u8> = std::iter::once(0xff).chain(counter.to_be_bytes()).collect();
        Ok((signed(key, &message)? >> 72).cast_signed())
    };
    let mut high = place / base;
    let mut low = place % base;
    for round in [0, 2] {
        high = (high + noise(round, low)?) % highs;
        low = (low + noise(round + 1, high)?) % base;
    }
    let unsigned = high * base + low + base / 2;
    i64::try_from((unsigned + all / 2) % all - all / 2).map_err(|_| UNSUPPORTED)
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
        // Nothing is masked to before 4713 BC, the calendar's first whole year.
        let day = day.max(NaiveDate::from_ymd_opt(-4712, 1, 1).ok_or(UNSUPPORTED)?);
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
        (Mask::HmacSha256, Datum::Int(number)) => Datum::Int(shuffled(*number, key)?),
        (Mask::HmacSha256, Datum::Label(uuid)) if *ty == Type::Uuid => {
            let bits = u128::from_str_radix(&uuid.replace('-', ""), 16).map_err(|_| UNSUPPORTED)?;
            Datum::parse(&format!("{:032x}", signed(key, &bits.to_be_bytes())?), ty)?
        }
        (Mask::HmacSha256, _) => {
            hex(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text()?.as_bytes()))
        }
    })
}
