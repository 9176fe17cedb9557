//! Dates and times on Spark.

use pactgate_sql::value::{Type, Zone};

use super::Spark;
use crate::dialect::lake::dialect::Times;
use crate::dialect::lake::fragment::{Fragment, sql};
use crate::dialect::lake::writer::Writer;

impl Times for Spark {
    fn local(&self, w: &Writer, instant: &Fragment, zone: Zone) -> Fragment {
        let utc = w.cast(instant, &Type::Timestamp);
        if zone == Zone::UTC {
            return utc;
        }
        sql!("convert_timezone('UTC', {name}, {utc})", name = w.text(&zone.name()), utc)
    }

    fn instant(&self, w: &Writer, utc: &Fragment) -> Fragment {
        w.cast(utc, &Type::TimestampTz)
    }

    fn instant_at(&self, micros: &Fragment) -> Fragment {
        sql!("timestamp_micros({micros})", micros)
    }

    fn micros(&self, _: &Writer, moment: &Fragment) -> Fragment {
        sql!("unix_micros(CAST({moment} AS TIMESTAMP))", moment)
    }

    fn plus(&self, moment: &Fragment, unit: &str, count: &Fragment) -> Fragment {
        sql!("timestampadd({unit}, {count}, {moment})", count, moment)
    }

    fn plus_days(&self, date: &Fragment, days: &Fragment) -> Fragment {
        sql!("date_add({date}, {days})", date, days)
    }

    fn between(&self, unit: &str, from: &Fragment, to: &Fragment) -> Fragment {
        sql!("timestampdiff({unit}, {from}, {to})", from, to)
    }

    fn days_between(&self, _: &Writer, from: &Fragment, to: &Fragment) -> Fragment {
        sql!("datediff({to}, {from})", to, from)
    }

    fn truncated(&self, w: &Writer, unit: &str, moment: &Fragment) -> Fragment {
        w.cast(&sql!("date_trunc('{unit}', {moment})", moment), &Type::Timestamp)
    }

    fn iso_day_of_week(&self, moment: &Fragment) -> Fragment {
        sql!("(weekday({moment}) + 1)", moment)
    }

    fn iso_year(&self, moment: &Fragment) -> Fragment {
        sql!("extract(YEAROFWEEK FROM {moment})", moment)
    }
}
