//! Postgres's default abbreviations of time zones, and the lists of zones that its catalog shows.

use std::sync::LazyLock;

use chrono::NaiveDateTime;
use chrono_tz::{TZ_VARIANTS, Tz};

use super::Zone;

/// Each abbreviation, its meaning, and whether that is daylight saving time. A line of the file
/// gives minutes east of Greenwich or, where the offset has changed over the years, a zone.
/// `scripts/generate-settings` writes it.
static ABBREVIATIONS: LazyLock<Vec<(&str, Zone, bool)>> = LazyLock::new(|| {
    let entry = |line: &'static str| {
        let mut words = line.split(' ');
        let (name, meaning) = (words.next()?, words.next()?);
        let zone = match meaning.parse::<i32>() {
            Ok(minutes) => Zone::fixed(minutes * 60),
            Err(_) => Zone::Named(meaning.parse::<Tz>().ok()?),
        };
        Some((name, zone, words.next() == Some("dst")))
    };
    include_str!("abbreviations.txt").lines().filter_map(entry).collect()
});

/// A zone or an abbreviation at one instant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ZoneFacts {
    pub name: &'static str,
    pub abbreviation: String,
    /// East of Greenwich.
    pub offset_seconds: i32,
    pub is_dst: bool,
}

/// The rows of `pg_timezone_names`.
pub fn zone_names(utc: NaiveDateTime) -> Vec<ZoneFacts> {
    let facts = |named: &Tz| {
        let zone = Zone::Named(*named);
        ZoneFacts {
            name: named.name(),
            abbreviation: zone.abbreviation(utc),
            offset_seconds: zone.offset_seconds(utc),
            is_dst: zone.is_dst(utc),
        }
    };
    TZ_VARIANTS.iter().map(facts).collect()
}

/// The rows of `pg_timezone_abbrevs`.
pub fn zone_abbreviations(utc: NaiveDateTime) -> Vec<ZoneFacts> {
    let facts = |&(name, zone, is_dst): &(&'static str, Zone, bool)| ZoneFacts {
        name,
        abbreviation: name.to_owned(),
        offset_seconds: zone.offset_seconds(utc),
        is_dst: is_dst || zone.is_dst(utc),
    };
    ABBREVIATIONS.iter().map(facts).collect()
}

impl Zone {
    /// What an abbreviation means. `MSK` is left out: it keeps its winter offset in the summers
    /// when Moscow did not, so it is neither that zone nor one offset.
    pub(super) fn abbreviated(word: &str) -> Option<Zone> {
        let (name, zone, _) =
            ABBREVIATIONS.iter().find(|(name, ..)| name.eq_ignore_ascii_case(word))?;
        (*name != "MSK").then_some(*zone)
    }
}
