//! Casts from text to dates, times and intervals.
//!
//! Postgres reads far more spellings than these patterns do. Text that fits none is never guessed
//! at: it gives `0A000` if Postgres might read it, and Postgres's own error if it cannot.

use pactgate_sql::error::SqlState;
use pactgate_sql::value::{Conventions, DateOrder, Type, Zone};

use super::super::fragment::{Fragment, sql};
use super::super::writer::Writer;
use super::calendar::{DAY, HOUR, MINUTE, SECOND};

/// The year first (groups 1 to 5) or last (6 to 8), with the same separator twice or with none.
const DATE: &str = concat!(
    r"(?=[0-9]{8}|[0-9]+(?:-[0-9]+-|/[0-9]+/|[.][0-9]+[.]))",
    r"(?:(?!0000)([0-9]{4})(?:[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})|([0-9]{2})([0-9]{2}))",
    r"|([0-9]{1,2})[-/.]([0-9]{1,2})[-/.](?!0000)([0-9]{4}))",
);
/// Groups 9 to 12. Postgres lets `24:00` and a leap second run on, and the engines do not.
const CLOCK: &str =
    r"(?!24)([0-9]{1,2}):([0-9]{1,2})(?::(?!60)([0-9]{1,2})(?:[.]([0-9]{1,6})0*)?)?";
/// Group 13, with an offset's sign, hours and minutes in 14 to 16.
const ZONE: &str = r"(Z|UTC|([+-])(0[0-9]|1[0-5])(?::?([0-5][0-9]))?)";
/// What every date that Postgres reads has: two numbers, a long one, or one of its words.
const SIGN_OF_A_DATE: &str = concat!(
    r"(?i)[0-9][^0-9]+[0-9]|[0-9]{5}|(?<![a-z])j(?:d|ulian)?[^a-z]",
    r"|today|tomorrow|yesterday|now|epoch|infinity",
);
const TIME: &str = r"\A(?:[01]?[0-9]|2[0-3]):[0-5]?[0-9](?::[0-5]?[0-9](?:[.][0-9]{1,6})?)?\z";

/// A sign and a number, each in a group. None is long enough for an interval to overflow.
const WHOLE: &str = r"([+-]?)([0-9]{1,8})(?:[.]0+)?";
const FRACTIONAL: &str = r"([+-]?)([0-9]{1,9}(?:[.][0-9]{1,6}0*)?)";
/// Each takes two groups, from 1 to 14.
const CALENDAR_UNITS: [(&str, &str); 4] = [
    (WHOLE, "y|yrs?|years?"),
    (WHOLE, "mons?|months?"),
    (WHOLE, "w|weeks?"),
    (FRACTIONAL, "d|days?"),
];
const CLOCK_UNITS: [(&str, &str); 3] = [
    (FRACTIONAL, "h|hrs?|hours?"),
    (FRACTIONAL, "m|mins?|minutes?"),
    (FRACTIONAL, "s|secs?|seconds?"),
];
/// Groups 15 to 18, in place of the clock's units.
const ELAPSED: &str = r"([+-]?)([0-9]{1,9}):([0-5]?[0-9])(?::([0-5]?[0-9](?:[.][0-9]{1,6})?))?";
/// The seven units' numbers. Groups 19 and 20 are a number by itself, which counts seconds.
const AMOUNTS: &str =
    r"$1\0$2,$3\0$4,$5\0$6,$7\0$8,$9$15\0$10$16,$11$15\0$12$17,$13$15$19\0$14$18$20";

fn interval_form() -> String {
    let optional = |(number, names): (&str, &str)| format!(r"(?:{number} *(?:{names})(?: +|\z))?");
    let calendar = CALENDAR_UNITS.map(optional).concat();
    let clock = CLOCK_UNITS.map(optional).concat();
    format!(r"\A(?=.)(?:{calendar}(?:{clock}|{ELAPSED})|{FRACTIONAL})\z")
}

impl Writer {
    /// `value` if `text` matches `form`. Otherwise an error, which is `0A000` if it matches
    /// `might_be_valid`. `text` may be repeated.
    pub(super) fn if_readable(
        &self,
        text: &Fragment,
        form: &str,
        might_be_valid: &str,
        value: &Fragment,
    ) -> Fragment {
        sql!(
            "CASE WHEN {fits} THEN {value} WHEN {might} THEN {refused} \
             WHEN {text} IS NOT NULL THEN {invalid} END",
            fits = self.matches(text, form),
            might = self.matches(text, might_be_valid),
            refused = self.raise(SqlState::FEATURE_NOT_SUPPORTED),
            invalid = self.raise(SqlState::INVALID_DATETIME_FORMAT),
            value,
            text
        )
    }

    /// Trimmed text, which may be repeated, as a date or either timestamp.
    pub(super) fn read_moment(
        &self,
        x: &Fragment,
        to: &Type,
        conventions: Conventions,
    ) -> Fragment {
        let (start, date) = match conventions.style.order {
            DateOrder::Mdy => ("", "$1$8-$2$4$6-$3$5$7"),
            DateOrder::Dmy => ("", "$1$8-$2$4$7-$3$5$6"),
            DateOrder::Ymd | DateOrder::Unstated => ("(?=[0-9]{4})", "$1-$2$4-$3$5"),
        };
        let form = format!(r"\A{start}{DATE}(?:(?: +|T){CLOCK}(?: *{ZONE})?)?\z");
        // A zero stands for each field that is left out, and is dropped before two digits.
        let padded = self.replaced(x, &form, &format!(r"{date} 0$9:0$10:0$11.$12\0"));
        let spelled = self.replaced(&padded, "([ :])0([0-9]{2})", "$1$2");
        let moment = self.on_the_calendar(&spelled, &Type::Timestamp);
        let value = match to {
            Type::Date => self.cast(&moment, to),
            Type::TimestampTz => self.share(&moment, |moment| {
                let [hours, minutes] = [r"$14\0$15", r"$14\0$16"]
                    .map(|groups| self.cast(&self.replaced(x, &form, groups), &Type::Int4));
                let west = sql!("-({hours} * 60 + {minutes})", hours, minutes);
                sql!(
                    "CASE WHEN {zone} = '' THEN {local} ELSE {given} END",
                    zone = self.replaced(x, &form, "$13"),
                    local = self.instant(moment, conventions.zone),
                    given = self.instant(&self.dialect.plus(moment, "minute", &west), Zone::UTC)
                )
            }),
            _ => moment,
        };
        self.if_readable(x, &form, SIGN_OF_A_DATE, &value)
    }

    /// Trimmed text, which may be repeated, as a time.
    pub(super) fn read_time(&self, x: &Fragment) -> Fragment {
        let moment = self.cast(&sql!("'1970-01-01 ' || {x}", x), &Type::Timestamp);
        self.if_readable(x, TIME, "(?i)[0-9]|now|allballs", &self.time_of_day(&moment))
    }

    /// Trimmed text, which may be repeated, as an interval.
    pub(super) fn read_interval(&self, x: &Fragment) -> Fragment {
        let form = format!("(?i){}", interval_form());
        let amounts = self.dialect.split(self, &self.replaced(x, &form, AMOUNTS), ",");
        let value = self.share(&amounts, |amounts| {
            let [years, months, weeks, days, hours, minutes, seconds] =
                [1, 2, 3, 4, 5, 6, 7].map(|at| {
                    self.cast(&self.item(amounts, &Fragment::number(at)), &Type::numeric(9, 6))
                });
            let whole = |amount: Fragment| self.cast(&amount, &Type::Int8);
            let micros = [
                sql!("{days} % 1 * {DAY}", days),
                sql!("{hours} * {HOUR}", hours),
                sql!("{minutes} * {MINUTE}", minutes),
                sql!("{seconds} * {SECOND}", seconds),
            ];
            self.interval([
                whole(sql!("{years} * 12 + {months}", years, months)),
                whole(sql!("{weeks} * 7 + {days} - {days} % 1", weeks, days)),
                Fragment::join(&micros.map(whole), " + "),
            ])
        });
        self.if_readable(x, &form, r"(?i)[0-9]|infinity|\APT*\z", &value)
    }
}
