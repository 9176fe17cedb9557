//! The length of an interval, and its text in each style.

use std::fmt;

use super::datetime::{DAY, HOUR, MINUTE, SECOND, push_clock, push_fraction};
use super::{Interval, IntervalStyle};

impl Interval {
    /// Microseconds, at 30 days to the month: what Postgres orders intervals by.
    pub fn span(&self) -> i128 {
        let days = i128::from(self.months) * 30 + i128::from(self.days);
        days * i128::from(DAY) + i128::from(self.micros)
    }

    pub(super) fn text(&self, style: IntervalStyle) -> String {
        match style {
            IntervalStyle::Postgres => self.to_string(),
            IntervalStyle::PostgresVerbose => self.verbose(),
            IntervalStyle::SqlStandard => self.standard(),
            IntervalStyle::Iso8601 => self.iso(),
        }
    }

    /// Years, months, days, hours, minutes, and the microseconds that are left.
    fn parts(&self) -> [i64; 6] {
        let (months, micros) = (i64::from(self.months), self.micros);
        let days = i64::from(self.days);
        [months / 12, months % 12, days, micros / HOUR, micros % HOUR / MINUTE, micros % MINUTE]
    }

    /// `@ 1 day -2 hours ago`, where `ago` stands for the sign of the first part.
    fn verbose(&self) -> String {
        let Some(first) = self.parts().into_iter().find(|part| *part != 0) else {
            return "@ 0".to_owned();
        };
        let [counts @ .., micros] = self.parts().map(|part| part * first.signum());
        let mut out = String::from("@");
        for (count, unit) in counts.into_iter().zip(["year", "mon", "day", "hour", "min"]) {
            if count != 0 {
                out.push_str(&format!(" {count} {unit}{}", if count == 1 { "" } else { "s" }));
            }
        }
        if micros != 0 {
            let plural = if micros.abs() == SECOND { "" } else { "s" };
            out.push_str(&format!(" {} sec{plural}", seconds(micros)));
        }
        out.push_str(if first < 0 { " ago" } else { "" });
        out
    }

    /// `1-2` or `3 4:05:06`. What the standard cannot spell has all three parts, each signed.
    fn standard(&self) -> String {
        let signs = [i64::from(self.months), i64::from(self.days), self.micros].map(i64::signum);
        let months = self.months.unsigned_abs();
        let (months, days) = (format!("{}-{}", months / 12, months % 12), self.days.unsigned_abs());
        let mut clock = String::new();
        push_clock(self.micros.unsigned_abs(), &mut clock);
        let clock = clock.strip_prefix('0').unwrap_or(&clock);
        let minus = if signs.contains(&-1) { "-" } else { "" };
        match signs {
            [0, 0, 0] => "0".to_owned(),
            [_, 0, 0] => format!("{minus}{months}"),
            [0, 0, _] => format!("{minus}{clock}"),
            [0, day, time] if day != -time => format!("{minus}{days} {clock}"),
            _ => {
                let [month, day, time] = signs.map(|sign| if sign < 0 { '-' } else { '+' });
                format!("{month}{months} {day}{days} {time}{clock}")
            }
        }
    }

    /// `P1Y2M3DT4H5M6.5S`
    fn iso(&self) -> String {
        if *self == Self::default() {
            return "PT0S".to_owned();
        }
        let [counts @ .., micros] = self.parts();
        let mut out = String::from("P");
        for (count, unit) in counts.into_iter().zip(['Y', 'M', 'D', 'H', 'M']) {
            if unit == 'H' && self.micros != 0 {
                out.push('T');
            }
            if count != 0 {
                out.push_str(&format!("{count}{unit}"));
            }
        }
        if micros != 0 {
            out.push_str(&format!("{}S", seconds(micros)));
        }
        out
    }
}

fn seconds(micros: i64) -> String {
    let mut out = format!("{}{}", if micros < 0 { "-" } else { "" }, (micros / SECOND).abs());
    push_fraction((micros % SECOND).unsigned_abs(), &mut out);
    out
}

/// As under `IntervalStyle = postgres`.
impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut gap = "";
        // A positive part shows its sign only when it follows a negative one.
        let mut plus = "";
        for (count, unit) in
            [(self.months / 12, "year"), (self.months % 12, "mon"), (self.days, "day")]
        {
            if count != 0 {
                let sign = if count > 0 { plus } else { "" };
                let plural = if count == 1 { "" } else { "s" };
                write!(f, "{gap}{sign}{count} {unit}{plural}")?;
                gap = " ";
                plus = if count < 0 { "+" } else { "" };
            }
        }
        if self.micros != 0 || gap.is_empty() {
            let mut clock = String::from(if self.micros < 0 { "-" } else { plus });
            push_clock(self.micros.unsigned_abs(), &mut clock);
            write!(f, "{gap}{clock}")?;
        }
        Ok(())
    }
}
