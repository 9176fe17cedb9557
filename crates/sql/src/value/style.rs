//! The settings that change how values are read and printed as text.

use super::Zone;
use super::lexical::is_space;
use crate::error::{Result, SqlError, SqlState};

const DATE_STYLE: &str = "DateStyle";
const INTERVAL_STYLE: &str = "IntervalStyle";
const FLOAT_DIGITS: &str = "extra_float_digits";
const BYTEA_OUTPUT: &str = "bytea_output";

/// The first half of `DateStyle`: how dates are printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DateStyle {
    Iso,
    Sql,
    Postgres,
    German,
}

/// The second half of `DateStyle`: what `01/02/03` means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DateOrder {
    Mdy,
    Dmy,
    Ymd,
    /// Such a date is refused.
    Unstated,
}

/// `IntervalStyle`
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntervalStyle {
    Postgres,
    PostgresVerbose,
    SqlStandard,
    Iso8601,
}

/// A session's `DateStyle`, `IntervalStyle`, `extra_float_digits` and `bytea_output`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Style {
    pub dates: DateStyle,
    pub order: DateOrder,
    pub intervals: IntervalStyle,
    pub extra_float_digits: i8,
    pub escapes_bytea: bool,
}

/// Everything outside a value that its text depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Conventions {
    pub zone: Zone,
    pub style: Style,
}

/// For text that comes from no session, and so has no order of dates.
impl From<Zone> for Conventions {
    fn from(zone: Zone) -> Self {
        Self { zone, style: Style::STRICT }
    }
}

/// Postgres's defaults.
impl Default for Style {
    fn default() -> Self {
        Self { order: DateOrder::Mdy, ..Self::STRICT }
    }
}

impl Style {
    /// Postgres's defaults, but a date whose meaning depends on the order of its fields is refused.
    pub const STRICT: Style = Style {
        dates: DateStyle::Iso,
        order: DateOrder::Unstated,
        intervals: IntervalStyle::Postgres,
        extra_float_digits: 1,
        escapes_bytea: false,
    };

    /// Whether it gives the default's answers. Every positive `extra_float_digits` means the same.
    pub fn is_plain(&self) -> bool {
        let style = Self { extra_float_digits: self.extra_float_digits.min(1), ..*self };
        style == Self::default() || style == Self::STRICT
    }

    /// Changes one setting, and gives its new value as Postgres spells it.
    pub fn set(&mut self, setting: &str, value: &str) -> Result<String> {
        let shown = |style: &Self| {
            let mut settings = style.settings().into_iter();
            settings.find(|(name, _)| name.eq_ignore_ascii_case(setting)).ok_or_else(|| {
                let message = format!("unrecognized configuration parameter \"{setting}\"");
                SqlError::new(SqlState::UNDEFINED_OBJECT, message)
            })
        };
        let (name, _) = shown(self)?;
        let invalid = || {
            let message = format!("invalid value for parameter \"{name}\": \"{value}\"");
            SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message)
        };
        match (name, value.to_ascii_lowercase().as_str()) {
            (DATE_STYLE, words) => *self = self.with_dates(words).ok_or_else(invalid)?,
            (INTERVAL_STYLE, "postgres") => self.intervals = IntervalStyle::Postgres,
            (INTERVAL_STYLE, "postgres_verbose") => self.intervals = IntervalStyle::PostgresVerbose,
            (INTERVAL_STYLE, "sql_standard") => self.intervals = IntervalStyle::SqlStandard,
            (INTERVAL_STYLE, "iso_8601") => self.intervals = IntervalStyle::Iso8601,
            (BYTEA_OUTPUT, "hex") => self.escapes_bytea = false,
            (BYTEA_OUTPUT, "escape") => self.escapes_bytea = true,
            (FLOAT_DIGITS, number) => {
                let number = number.trim_matches(is_space).parse::<f64>().ok();
                let digits = number.filter(|number| number.is_finite()).ok_or_else(invalid)?;
                let digits = digits.round_ties_even();
                if !(-15.0..=3.0).contains(&digits) {
                    let message = format!(
                        "{digits} is outside the valid range for parameter \"{name}\" (-15 .. 3)"
                    );
                    return Err(SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message));
                }
                self.extra_float_digits = digits as i8;
            }
            _ => return Err(invalid()),
        }
        Ok(shown(self)?.1)
    }

    /// Each setting's name, and its value as `SHOW` prints it.
    pub fn settings(&self) -> [(&'static str, String); 4] {
        let dates = match self.dates {
            DateStyle::Iso => "ISO",
            DateStyle::Sql => "SQL",
            DateStyle::Postgres => "Postgres",
            DateStyle::German => "German",
        };
        let order = match self.order {
            DateOrder::Mdy | DateOrder::Unstated => "MDY",
            DateOrder::Dmy => "DMY",
            DateOrder::Ymd => "YMD",
        };
        let intervals = match self.intervals {
            IntervalStyle::Postgres => "postgres",
            IntervalStyle::PostgresVerbose => "postgres_verbose",
            IntervalStyle::SqlStandard => "sql_standard",
            IntervalStyle::Iso8601 => "iso_8601",
        };
        [
            (DATE_STYLE, format!("{dates}, {order}")),
            (INTERVAL_STYLE, intervals.to_owned()),
            (FLOAT_DIGITS, self.extra_float_digits.to_string()),
            (BYTEA_OUTPUT, if self.escapes_bytea { "escape" } else { "hex" }.to_owned()),
        ]
    }

    /// After a list of lower-case words, which may set either half of `DateStyle`. `None` if one
    /// is unknown or two conflict.
    fn with_dates(mut self, words: &str) -> Option<Self> {
        fn state<T: Copy + PartialEq>(slot: &mut Option<T>, value: T) -> Option<()> {
            (*slot.get_or_insert(value) == value).then_some(())
        }
        if words.trim_matches(is_space).is_empty() {
            return Some(self);
        }
        let (mut dates, mut order) = (None, None);
        for word in words.split(',') {
            match word.trim_matches(is_space).trim_matches('"') {
                "iso" => state(&mut dates, DateStyle::Iso)?,
                "sql" => state(&mut dates, DateStyle::Sql)?,
                "german" => {
                    self.order = DateOrder::Dmy;
                    state(&mut dates, DateStyle::German)?;
                }
                "ymd" => state(&mut order, DateOrder::Ymd)?,
                "dmy" => state(&mut order, DateOrder::Dmy)?,
                "mdy" | "us" => state(&mut order, DateOrder::Mdy)?,
                "default" => {
                    self.dates = DateStyle::Iso;
                    self.order = DateOrder::Mdy;
                }
                word if word.starts_with("postgres") => state(&mut dates, DateStyle::Postgres)?,
                word if word.starts_with("euro") => state(&mut order, DateOrder::Dmy)?,
                word if word.starts_with("noneuro") => state(&mut order, DateOrder::Mdy)?,
                _ => return None,
            }
        }
        Some(Self {
            dates: dates.unwrap_or(self.dates),
            order: order.unwrap_or(self.order),
            ..self
        })
    }
}
