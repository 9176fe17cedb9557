//! The length of an interval, and its text.

use std::fmt;

use super::Interval;
use super::datetime::{DAY, push_clock};

impl Interval {
    /// Microseconds, at 30 days to the month: what Postgres orders intervals by.
    pub fn span(&self) -> i128 {
        let days = i128::from(self.months) * 30 + i128::from(self.days);
        days * i128::from(DAY) + i128::from(self.micros)
    }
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
