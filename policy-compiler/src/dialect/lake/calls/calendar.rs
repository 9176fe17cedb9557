//! Steps on timestamps without a zone, from which the date functions are built.

use pactgate_sql::value::{Type, Zone};

use super::super::writer::Writer;

pub(super) const SECOND: i64 = 1_000_000;
pub(super) const DAY: i64 = 86_400 * SECOND;

impl Writer {
    /// What the clock in `zone` shows at an instant.
    pub(in crate::dialect::lake) fn local(&self, instant: &str, zone: Zone) -> String {
        let name = match zone {
            Zone::Fixed(east) => {
                return self.plus(&self.local(instant, Zone::UTC), "second", &east.to_string());
            }
            Zone::Named(_) => self.text(&zone.name()),
        };
        let utc = self.cast(instant, &Type::Timestamp);
        let spark =
            if zone == Zone::UTC { utc } else { format!("convert_timezone('UTC', {name}, {utc})") };
        self.pick(self.cast(&format!("at_timezone({instant}, {name})"), &Type::Timestamp), spark)
    }

    /// The instant at which the clock in `zone` shows `local`. Where it does so twice, Postgres takes
    /// the later and the engines the earlier, so this follows [`Zone::to_utc`].
    pub(super) fn instant(&self, local: &str, zone: Zone) -> String {
        let of_utc = |utc: &str| {
            self.pick(format!("with_timezone({utc}, 'UTC')"), self.cast(utc, &Type::TimestampTz))
        };
        of_utc(&match zone {
            Zone::UTC => local.to_owned(),
            Zone::Fixed(east) => self.plus(local, "second", &east.saturating_neg().to_string()),
            Zone::Named(_) => self.share(local, |local| {
                let by_offset_at = |days: &str| {
                    let then = self.plus(local, "day", days);
                    self.plus(
                        local,
                        "second",
                        &self.between("second", &self.local(&of_utc(&then), zone), &then),
                    )
                };
                let (after, before) = (by_offset_at("1"), by_offset_at("-1"));
                format!(
                    "CASE WHEN {} = {local} THEN {after} ELSE {before} END",
                    self.local(&of_utc(&after), zone)
                )
            }),
        })
    }

    pub(super) fn plus(&self, moment: &str, unit: &str, count: &str) -> String {
        self.pick(
            format!("date_add('{unit}', {count}, {moment})"),
            format!("timestampadd({unit}, {count}, {moment})"),
        )
    }

    pub(super) fn plus_micros(&self, moment: &str, micros: &str) -> String {
        match micros.parse::<i64>() {
            Ok(0) => moment.to_owned(),
            Ok(micros) if micros % SECOND == 0 => {
                self.plus(moment, "second", &(micros / SECOND).to_string())
            }
            _ => self.timestamp_at(&format!("({} + {micros})", self.micros(moment))),
        }
    }

    /// Whole units from one moment to another.
    pub(super) fn between(&self, unit: &str, from: &str, to: &str) -> String {
        self.pick(
            format!("date_diff('{unit}', {from}, {to})"),
            format!("timestampdiff({unit}, {from}, {to})"),
        )
    }

    pub(super) fn truncated(&self, unit: &str, moment: &str) -> String {
        let spark = self.cast(&format!("date_trunc('{unit}', {moment})"), &Type::Timestamp);
        self.pick(format!("date_trunc('{unit}', {moment})"), spark)
    }

    /// Microseconds since 1970. Trino counts no finer than milliseconds, but prints all six places.
    pub(super) fn micros(&self, moment: &str) -> String {
        let trino = self.share(moment, |moment| {
            let seconds = self.between(
                "second",
                "TIMESTAMP '1970-01-01 00:00:00.000000'",
                &self.truncated("second", moment),
            );
            format!(
                "({seconds} * {SECOND} + CAST(substr(CAST({moment} AS VARCHAR), -6) AS BIGINT))"
            )
        });
        self.pick(trino, format!("unix_micros(CAST({moment} AS TIMESTAMP))"))
    }

    pub(in crate::dialect::lake) fn timestamp_at(&self, micros: &str) -> String {
        let instant = self.pick(
            format!("from_unixtime_nanos(CAST({micros} AS DECIMAL(19, 0)) * 1000)"),
            format!("timestamp_micros({micros})"),
        );
        self.cast(&instant, &Type::Timestamp)
    }

    pub(in crate::dialect::lake) fn time_of_day(&self, moment: &str) -> String {
        format!("(({} % {DAY} + {DAY}) % {DAY})", self.micros(moment))
    }

    /// From months, days and microseconds.
    pub(in crate::dialect::lake) fn interval(&self, parts: [String; 3]) -> String {
        self.cast(&self.array(&parts), &Type::Interval)
    }
}
