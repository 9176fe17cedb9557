//! Dates and times on Trino.

use pactgate_sql::value::{Type, Zone};

use super::Trino;
use crate::dialect::lake::calls::calendar::SECOND;
use crate::dialect::lake::dialect::Times;
use crate::dialect::lake::fragment::{Fragment, sql};
use crate::dialect::lake::writer::Writer;

impl Times for Trino {
    fn local(&self, w: &Writer, instant: &Fragment, zone: Zone) -> Fragment {
        let name = w.text(&zone.name());
        w.cast(&sql!("at_timezone({instant}, {name})", instant, name), &Type::Timestamp)
    }

    fn instant(&self, _: &Writer, utc: &Fragment) -> Fragment {
        sql!("with_timezone({utc}, 'UTC')", utc)
    }

    fn instant_at(&self, micros: &Fragment) -> Fragment {
        sql!("from_unixtime_nanos(CAST({micros} AS DECIMAL(19, 0)) * 1000)", micros)
    }

    /// Trino counts no finer than milliseconds, but prints all six places.
    fn micros(&self, w: &Writer, moment: &Fragment) -> Fragment {
        let epoch = Fragment::plain("TIMESTAMP '1970-01-01 00:00:00.000000'");
        w.share(moment, |moment| {
            let seconds = self.between("second", &epoch, &self.truncated(w, "second", moment));
            let rest = sql!("CAST(substr(CAST({moment} AS VARCHAR), -6) AS BIGINT)", moment);
            sql!("({seconds} * {SECOND} + {rest})", seconds, rest)
        })
    }

    fn plus(&self, moment: &Fragment, unit: &str, count: &Fragment) -> Fragment {
        sql!("date_add('{unit}', {count}, {moment})", count, moment)
    }

    fn plus_days(&self, date: &Fragment, days: &Fragment) -> Fragment {
        self.plus(date, "day", days)
    }

    fn between(&self, unit: &str, from: &Fragment, to: &Fragment) -> Fragment {
        sql!("date_diff('{unit}', {from}, {to})", from, to)
    }

    fn days_between(&self, w: &Writer, from: &Fragment, to: &Fragment) -> Fragment {
        w.cast(&self.between("day", from, to), &Type::Int4)
    }

    fn truncated(&self, _: &Writer, unit: &str, moment: &Fragment) -> Fragment {
        sql!("date_trunc('{unit}', {moment})", moment)
    }

    fn iso_day_of_week(&self, moment: &Fragment) -> Fragment {
        sql!("day_of_week({moment})", moment)
    }

    fn iso_year(&self, moment: &Fragment) -> Fragment {
        sql!("year_of_week({moment})", moment)
    }
}
