//! Makes a date and a time of the fields that `to_date` or `to_timestamp` has read.

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime};

use super::dates::{
    SECONDS_TO_2000, calendar_date, epoch_micros, julian_day, out_of_range, plus_micros,
};
use super::intervals::{HOUR, MINUTE, SECOND};
use crate::error::{Result, SqlError, SqlState};
use crate::value::Zone;

/// Each number fits an `i32`. As in Postgres, 0 is the same as a field that was left out.
#[derive(Default)]
pub(super) struct Parts {
    /// Whether the fields are those of ISO weeks, once one has said.
    pub iso: Option<bool>,
    pub century: i64,
    pub year: i64,
    /// Whether the year's pattern has at most two digits, so that `century` counts.
    pub short_year: bool,
    pub bc: i64,
    pub month: i64,
    pub week: i64,
    pub week_of_month: i64,
    pub day: i64,
    pub day_of_year: i64,
    /// Sunday is 1.
    pub weekday: i64,
    pub julian: i64,
    pub twelve_hours: bool,
    pub afternoon: i64,
    pub hour: i64,
    pub minute: i64,
    pub second: i64,
    pub second_of_day: i64,
    pub millis: i64,
    pub micros: i64,
    /// The places to which seconds are rounded.
    pub precision: Option<u32>,
    /// 1 or -1, if the text has an offset.
    pub offset_sign: i64,
    pub offset_hours: i64,
    pub offset_minutes: i64,
}

pub(super) fn malformed(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::INVALID_DATETIME_FORMAT, message)
}

fn overflow() -> SqlError {
    out_of_range("date/time field value")
}

fn given_or(value: i64, otherwise: i64) -> i64 {
    if value == 0 { otherwise } else { value }
}

/// The year, month and day that come `days` after a date.
fn after(date: NaiveDate, days: i64) -> Result<(i64, i64, i64)> {
    let delta = chrono::TimeDelta::try_days(days);
    let date = delta.and_then(|delta| date.checked_add_signed(delta)).ok_or_else(overflow)?;
    Ok((date.year().into(), date.month().into(), date.day().into()))
}

/// The day that comes `days` after an ISO year's first Monday.
fn in_iso_year(year: i64, days: i64) -> Result<(i64, i64, i64)> {
    let fourth = calendar_date(year, 1, 4)?;
    after(fourth, days - i64::from(fourth.weekday().num_days_from_monday()))
}

impl Parts {
    /// The year, where 0 is 1 BC.
    fn full_year(&self) -> i64 {
        let sign = if self.bc == 0 { 1 } else { -1 };
        let (century, within) = (sign * self.century, self.year % 100);
        let named = match self.year {
            _ if century == 0 || (self.year != 0 && !self.short_year) => sign * self.year,
            0 if century > 0 => century * 100 - 99,
            _ if within == 0 => century * 100,
            _ => (century - century.signum()) * 100 + century.signum() * within,
        };
        named + i64::from(named < 0)
    }

    fn date(&self) -> Result<NaiveDate> {
        let is_iso = self.iso == Some(true);
        let mut date = (self.full_year(), 1, 1);
        let mut day_of_year = self.day_of_year;
        if self.julian != 0 {
            let origin = NaiveDate::default();
            date = after(origin, self.julian - julian_day(origin))?;
        }
        if self.week != 0 && is_iso {
            let since_monday = match self.weekday {
                0 => 0,
                ..=1 => 6,
                weekday => weekday - 2,
            };
            date = in_iso_year(date.0, (self.week - 1) * 7 + since_monday)?;
        } else if self.week != 0 {
            day_of_year = self.week * 7 - 6;
        }
        let day = if self.week_of_month == 0 { self.day } else { self.week_of_month * 7 - 6 };
        let (year, month, day) = (date.0, given_or(self.month, date.1), given_or(day, date.2));
        if day_of_year == 0 || (month > 1 && day > 1) {
            return calendar_date(year, month, day);
        }
        if year == 0 && self.bc == 0 {
            return Err(malformed("cannot calculate day of year without year information"));
        }
        if is_iso {
            let (year, month, day) = in_iso_year(year, day_of_year - 1)?;
            return calendar_date(year, month, day);
        }
        let counted = after(calendar_date(year, 1, 1)?, day_of_year - 1)?;
        if counted.0 != year {
            return Err(overflow());
        }
        let month = if month > 1 { month } else { counted.1 };
        calendar_date(year, month, if day > 1 { day } else { counted.2 })
    }

    fn micros_of_day(&self) -> Result<i64> {
        let mut hour = given_or(self.hour, self.second_of_day / 3600);
        let minute = given_or(self.minute, self.second_of_day / 60 % 60);
        let second = given_or(self.second, self.second_of_day % 60);
        if self.twelve_hours {
            if !(1..=12).contains(&hour) {
                return Err(malformed(format!("hour \"{hour}\" is invalid for the 12-hour clock")));
            }
            hour = hour % 12 + 12 * self.afternoon;
        }
        let fraction = self.millis * 1000 + self.micros;
        let limits = [(hour, 24), (minute, 60), (second, 60), (fraction, SECOND)];
        if limits.iter().any(|(value, limit)| !(0..*limit).contains(value)) {
            return Err(overflow());
        }
        Ok(hour * HOUR + minute * MINUTE + second * SECOND + fraction)
    }

    pub fn local(&self) -> Result<NaiveDateTime> {
        let micros = self.micros_of_day()?;
        let midnight = self.date()?.and_time(NaiveTime::MIN);
        if !(0..16).contains(&self.offset_hours) || !(0..60).contains(&self.offset_minutes) {
            let message = "time zone displacement out of range";
            return Err(SqlError::new(SqlState::INVALID_TIME_ZONE_DISPLACEMENT_VALUE, message));
        }
        plus_micros(midnight, micros)
    }

    /// The time in UTC. `zone` is that of a text that has no offset.
    pub fn instant(&self, zone: Zone) -> Result<NaiveDateTime> {
        let local = self.local()?;
        let moment = match self.offset_sign {
            0 => zone.to_utc(local)?,
            sign => {
                let east = self.offset_hours * HOUR + self.offset_minutes * MINUTE;
                plus_micros(local, -sign * east)?
            }
        };
        // A half is rounded away from the start of 2000.
        let unit = 10_i64.pow(self.precision.map_or(0, |places| 6_u32.saturating_sub(places)));
        let since = epoch_micros(moment) - SECONDS_TO_2000 * SECOND;
        plus_micros(moment, (since + since.signum() * (unit / 2)) / unit * unit - since)
    }
}
