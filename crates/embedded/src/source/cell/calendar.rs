//! A column's dates as its contract says they are spelled.

use chrono::format::{Parsed, StrftimeItems, parse};
use chrono::{Datelike, NaiveTime};
use pactgate_contract::odcs::DateOptions;
use pactgate_sql::value::Zone;

use super::Problem;
use super::date::Moment;

#[derive(Clone, Debug)]
pub struct Calendar {
    /// The format in chrono's notation, if it has one there.
    pattern: Option<String>,
    /// Whether the day comes before the month, if the format starts with either.
    pub day_first: Option<bool>,
    pub zone: Zone,
    /// Whether it has the year, the day and then the month, as no other spelling does.
    pub is_unusual: bool,
}

impl Default for Calendar {
    fn default() -> Self {
        Self { pattern: None, day_first: None, zone: Zone::UTC, is_unusual: false }
    }
}

impl Calendar {
    pub fn new(options: &DateOptions) -> Result<Self, Problem> {
        let unknown = |name| {
            format!("`defaultTimezone` `{name}` is not a zone; name one such as `Europe/Oslo`")
        };
        let zone =
            options.default_zone.as_ref().map(|name| Zone::parse(name).map_err(|_| unknown(name)));
        let format =
            options.format.as_deref().unwrap_or_default().trim_start_matches(['E', ',', ' ']);
        let day_first = match format.to_ascii_lowercase().as_bytes() {
            [b'd', b'a', ..] => None,
            [b'd', ..] => Some(true),
            [b'm', ..] => Some(false),
            _ => None,
        };
        let pattern = options.format.as_deref().and_then(strftime);
        let position = |letters: &[char]| format.find(letters);
        let is_unusual = position(&['y', 'Y', 'u']) == Some(0)
            && position(&['d', 'D'])
                .zip(position(&['M', 'm']))
                .is_some_and(|(day, month)| day < month);
        Ok(Self { pattern, is_unusual, day_first, zone: zone.transpose()?.unwrap_or(Zone::UTC) })
    }

    /// Reads a date in the column's format. `None` if the text is not in it.
    pub fn read(&self, text: &str) -> Option<Moment> {
        let mut parsed = Parsed::new();
        parse(&mut parsed, text, StrftimeItems::new(self.pattern.as_ref()?)).ok()?;
        let day = parsed.to_naive_date().ok().filter(|day| day.year() >= 1000)?;
        let has_time = parsed.hour_mod_12().or(parsed.minute()).is_some();
        let time = if has_time { parsed.to_naive_time().ok()? } else { NaiveTime::MIN };
        Some(Moment { local: day.and_time(time), offset: parsed.offset().map(i64::from) })
    }
}

/// Turns a format in Java's notation into chrono's. One with a year of two digits gives `None`,
/// since that could be in any century.
fn strftime(format: &str) -> Option<String> {
    let mut pattern = String::new();
    for (index, part) in format.split('\'').enumerate() {
        let symbols: Vec<char> = part.chars().collect();
        for run in symbols.chunk_by(|a, b| a == b) {
            let symbol = *run.first()?;
            if index % 2 == 1 || !symbol.is_ascii_alphabetic() {
                pattern += &String::from_iter(run).replace('%', "%%");
                continue;
            }
            let field = match (symbol, run.len()) {
                ('y' | 'Y' | 'u', 1 | 4) => "%Y",
                ('M', 1 | 2) => "%m",
                ('M', _) => "%B",
                ('d' | 'D', 1 | 2) => "%d",
                ('E', _) => "%A",
                ('H', _) => "%H",
                ('h', _) => "%I",
                ('m', _) => "%M",
                ('s', _) => "%S",
                ('S', _) if pattern.pop() == Some('.') => "%.f",
                ('a', _) => "%p",
                ('X' | 'x' | 'Z', _) => "%#z",
                _ => return None,
            };
            pattern += field;
        }
    }
    // A quoted Z is the mark of UTC.
    Some(pattern.strip_suffix('Z').map_or_else(|| pattern.clone(), |rest| format!("{rest}%#z")))
}

#[cfg(test)]
mod tests {
    use pactgate_sql::value::{Type, Zone};

    use super::*;
    use crate::source::cell::{Spelling, read};

    #[test]
    fn no_other_spelling_stands_in_for_year_day_month() {
        let options = DateOptions { format: Some("yyyy-dd-MM".into()), default_zone: None };
        let spelling =
            Spelling { calendar: Calendar::new(&options).unwrap(), ..Spelling::default() };
        assert!(read("2026-01-02 00:00", &Type::Date, &spelling).unwrap_err().contains("`format`"));
    }

    #[test]
    fn a_format_and_a_default_zone_are_followed() {
        for (format, text, ty, expected) in [
            ("dd/MM/yyyy", "01/02/2026", Type::Date, "2026-02-01"),
            ("MM/dd/yyyy", "01/02/2026", Type::Date, "2026-01-02"),
            ("ddMMyyyy", "01022026", Type::Date, "2026-02-01"),
            ("yyyy-dd-MM", "2026-01-02", Type::Date, "2026-02-01"),
            ("dd/MM/yyyy", "2026-01-02", Type::Date, "2026-01-02"),
            ("d MMM yyyy HH.mm", "1 Jul 2026 12.30", Type::TimestampTz, "2026-07-01 10:30:00+00"),
            (
                "yyyy-MM-dd'T'HH:mm:ss.SSS'Z'",
                "2026-07-01T12:30:00.5Z",
                Type::TimestampTz,
                "2026-07-01 12:30:00.5+00",
            ),
            ("date-time", "2026-01-01 12:30", Type::TimestampTz, "2026-01-01 11:30:00+00"),
            ("", "2026-01-01 12:30", Type::Timestamp, "2026-01-01 12:30:00"),
            ("", "2026-01-01 12:30Z", Type::Timestamp, "2026-01-01 13:30:00"),
        ] {
            let options = DateOptions {
                format: Some(format.into()),
                default_zone: Some("Europe/Oslo".into()),
            };
            let spelling =
                Spelling { calendar: Calendar::new(&options).unwrap(), ..Spelling::default() };
            assert_eq!(
                read(text, &ty, &spelling).unwrap().to_text(&ty, Zone::UTC),
                expected,
                "{format}"
            );
        }
    }
}
