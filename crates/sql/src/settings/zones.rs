//! The values of `TimeZone`.

use super::invalid;
use crate::error::Result;
use crate::value::{Type, Value, Zone};

/// PostgreSQL's spelling of a zone that is given by name, by a POSIX rule, in hours, or as
/// `interval '...'`. [`Zone::parse_setting`] reads it back.
pub fn time_zone(text: &str) -> Result<String> {
    let refused = || invalid("TimeZone", text);
    let lower = text.to_ascii_lowercase();
    if let Some(quoted) = lower.strip_prefix("interval") {
        let span = quoted.trim_start().strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
        let name = match Value::parse(span.ok_or_else(refused)?, &Type::Interval, Zone::UTC)? {
            Value::Interval(span) if span.months == 0 && span.days == 0 => {
                offset_name(span.micros / 1_000_000)
            }
            _ => return Err(refused().with_hint("The interval cannot have months or days.")),
        };
        return Zone::parse_setting(&name).map(|_| name).map_err(|_| refused());
    }
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"<>+-:".contains(&byte);
    match Zone::parse_setting(text).map_err(|_| refused())? {
        Zone::Fixed(east) if text.parse::<f64>().is_ok() => Ok(offset_name(east.into())),
        Zone::Fixed(_) if text.len() < 64 && text.bytes().all(is_plain) => {
            Ok(text.to_ascii_uppercase())
        }
        zone => Ok(zone.name()),
    }
}

/// The POSIX rule for so many seconds east, such as `<+05:30>-05:30`.
fn offset_name(east: i64) -> String {
    let seconds = east.unsigned_abs();
    let offset = match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (hours, 0, 0) => format!("{hours:02}"),
        (hours, minutes, 0) => format!("{hours:02}:{minutes:02}"),
        (hours, minutes, seconds) => format!("{hours:02}:{minutes:02}:{seconds:02}"),
    };
    if east < 0 { format!("<-{offset}>+{offset}") } else { format!("<+{offset}>-{offset}") }
}
