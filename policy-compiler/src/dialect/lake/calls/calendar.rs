//! Steps on timestamps without a zone, from which the date functions are built.

use pactgate_sql::error::SqlState;
use pactgate_sql::value::{Type, Zone};

use super::super::fragment::{Fragment, sql};
use super::super::writer::Writer;

pub(in crate::dialect::lake) const SECOND: i64 = 1_000_000;
pub(super) const MINUTE: i64 = 60 * SECOND;
pub(super) const HOUR: i64 = 60 * MINUTE;
pub(super) const DAY: i64 = 24 * HOUR;

/// The time of day so many microseconds after some midnight, or before it.
pub(super) fn within_a_day(micros: &Fragment) -> Fragment {
    sql!("(({micros} % {DAY} + {DAY}) % {DAY})", micros)
}

impl Writer {
    /// What the clock in `zone` shows at an instant.
    pub fn local(&self, instant: &Fragment, zone: Zone) -> Fragment {
        match zone {
            Zone::Fixed(east, _) => self.plus_seconds(&self.local(instant, Zone::UTC), east.into()),
            Zone::Named(_) => self.dialect.local(self, instant, zone),
        }
    }

    /// The instant at which the clock in `zone` shows `local`. Where it does so twice, Postgres
    /// takes the later and the engines the earlier, so this follows [`Zone::to_utc`].
    pub(super) fn instant(&self, local: &Fragment, zone: Zone) -> Fragment {
        let of_utc = |utc: &Fragment| self.dialect.instant(self, utc);
        of_utc(&match zone {
            Zone::UTC => local.clone(),
            Zone::Fixed(east, _) => self.plus_seconds(local, east.saturating_neg().into()),
            Zone::Named(_) => self.share(local, |local| {
                let by_offset_at = |days: i64| {
                    let then = self.dialect.plus(local, "day", &Fragment::number(days));
                    let shown = self.local(&of_utc(&then), zone);
                    let offset = self.dialect.between("second", &shown, &then);
                    self.dialect.plus(local, "second", &offset)
                };
                let after = by_offset_at(1);
                let before = by_offset_at(-1);
                let shown = self.local(&of_utc(&after), zone);
                let fits = sql!("{shown} = {local}", shown, local);
                sql!("CASE WHEN {fits} THEN {after} ELSE {before} END", fits, after, before)
            }),
        })
    }

    fn plus_seconds(&self, moment: &Fragment, seconds: i64) -> Fragment {
        self.dialect.plus(moment, "second", &Fragment::number(seconds))
    }

    pub(super) fn plus_micros(&self, moment: &Fragment, micros: &Fragment) -> Fragment {
        match micros.integer {
            Some(0) => moment.clone(),
            Some(micros) if micros % SECOND == 0 => self.plus_seconds(moment, micros / SECOND),
            _ => {
                let start = self.micros(moment);
                self.timestamp_at(&sql!("({start} + {micros})", start, micros))
            }
        }
    }

    pub(super) fn truncated(&self, unit: &str, moment: &Fragment) -> Fragment {
        self.dialect.truncated(self, unit, moment)
    }

    /// Microseconds since the start of 1970.
    pub(super) fn micros(&self, moment: &Fragment) -> Fragment {
        self.dialect.micros(self, moment)
    }

    pub fn timestamp_at(&self, micros: &Fragment) -> Fragment {
        self.cast(&self.dialect.instant_at(micros), &Type::Timestamp)
    }

    pub fn time_of_day(&self, moment: &Fragment) -> Fragment {
        within_a_day(&self.micros(moment))
    }

    /// ISO text that is not NULL as a date or a timestamp. It fails if there is no such one.
    pub(super) fn on_the_calendar(&self, text: &Fragment, ty: &Type) -> Fragment {
        let name = self.type_name(ty);
        let overflow = self.raise(SqlState::DATETIME_OVERFLOW);
        sql!("coalesce(try_cast({text} AS {name}), {overflow})", text, overflow)
    }

    /// The date of three integers that are not NULL. `year` may be repeated.
    pub(super) fn date_of(&self, year: &Fragment, month: &Fragment, day: &Fragment) -> Fragment {
        let [digits, month, day] = [year, month, day].map(|part| self.cast(part, &Type::Text));
        let text =
            sql!("lpad({digits}, 4, '0') || '-' || {month} || '-' || {day}", digits, month, day);
        let is_far = sql!("{year} < 1 OR {year} > 9999", year);
        let date = self.on_the_calendar(&text, &Type::Date);
        self.unless(&is_far, SqlState::FEATURE_NOT_SUPPORTED, &date)
    }

    /// An interval from its months, days and microseconds.
    pub fn interval(&self, parts: [Fragment; 3]) -> Fragment {
        self.cast(&self.array(&parts), &Type::Interval)
    }

    /// The months, days and microseconds of an interval.
    pub fn interval_parts(&self, span: &Fragment) -> [Fragment; 3] {
        [1_i64, 2, 3].map(|index| self.item(span, &Fragment::number(index)))
    }
}
