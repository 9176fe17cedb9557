//! Settles what `1,234` and `01/02/2026` mean, from the rest of their column.
//!
//! Each cell is read both ways. A cell that only one way can read rules the other out. If both
//! ways last to the end and differ somewhere, the column is ambiguous.

use pactgate_sql::value::Type;

use super::Options;
use crate::source::cell::{Calendar, Spelling, date, number};

/// Room before the point in a `numeric` whose digits come from the file, so that larger values
/// can arrive later and products still fit in 38 digits.
const SPARE_WHOLE_DIGITS: u32 = 15;
const MAX_DIGITS: u32 = 38;

/// Why a column has no one spelling.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum SpellingError {
    #[error("{problem}")]
    Unreadable { line: u64, problem: &'static str },
    #[error("the value has another {what} than line {earlier}; write the whole column one way")]
    Mixed { line: u64, what: &'static str, earlier: u64 },
    #[error(
        "the dates could be day first or month first; set \
         `csv: {{date_order: dmy}}` or `csv: {{date_order: mdy}}` for the database"
    )]
    AmbiguousDates { line: u64 },
    #[error(
        "the mark in the number could separate decimals or thousands; set \
         `csv: {{decimal: \".\"}}` or `csv: {{decimal: \",\"}}` for the database"
    )]
    AmbiguousMark { line: u64 },
}

impl SpellingError {
    pub(crate) fn line(self) -> u64 {
        match self {
            Self::Unreadable { line, .. }
            | Self::Mixed { line, .. }
            | Self::AmbiguousDates { line }
            | Self::AmbiguousMark { line } => line,
        }
    }
}

/// One way to read a column.
#[derive(Clone, Copy, Default)]
struct Way {
    /// The first line that it cannot read.
    failed_at: Option<u64>,
    /// The most digits seen before the point, and after it.
    whole: usize,
    scale: usize,
}

/// What the cells read so far say of one column.
pub(crate) struct Evidence {
    ty: Type,
    /// Whether the options choose the second way.
    chosen: Option<bool>,
    /// A decimal point or month first; then a decimal comma or day first.
    ways: [Way; 2],
    differs_at: Option<u64>,
    has_comma: bool,
    calendar: Calendar,
}

impl Evidence {
    pub(crate) fn new(ty: Type, calendar: Calendar, options: &Options) -> Self {
        let chosen = match ty {
            Type::Date | Type::Timestamp | Type::TimestampTz => {
                calendar.day_first.or(options.day_first)
            }
            _ if ty.is_number() => options.decimal_comma,
            _ => Some(false),
        };
        Self { ty, chosen, ways: [Way::default(); 2], differs_at: None, has_comma: false, calendar }
    }

    /// Whether the column's cells have anything to settle.
    pub(crate) fn is_needed(&self) -> bool {
        self.chosen.is_none() || self.ty == Type::Numeric(None)
    }

    pub(crate) fn add(&mut self, text: &str, line: u64) -> Result<(), SpellingError> {
        let text = text.trim();
        if !self.is_needed() || text.is_empty() || (self.ty.is_float() && number::is_special(text))
        {
            return Ok(());
        }
        if self.calendar.read(text).is_some() {
            return Ok(());
        }
        if !self.ty.is_number() {
            return self.compare([false, true].map(|second| date::read(text, second)), line);
        }
        self.has_comma |= text.contains(',');
        let readings = [false, true].map(|second| number::read(text, second));
        for (way, reading) in self.ways.iter_mut().zip(&readings) {
            if let Ok(number) = reading {
                way.whole = way.whole.max(number.whole.len());
                way.scale = way.scale.max(number.fraction.len());
            }
        }
        self.compare(readings, line)
    }

    fn compare<T: PartialEq>(
        &mut self,
        readings: [Result<T, &'static str>; 2],
        line: u64,
    ) -> Result<(), SpellingError> {
        let [first, second] = &mut self.ways;
        match readings {
            [Err(problem), Err(_)] => return Err(SpellingError::Unreadable { line, problem }),
            [Err(_), Ok(_)] => first.failed_at = first.failed_at.or(Some(line)),
            [Ok(_), Err(_)] => second.failed_at = second.failed_at.or(Some(line)),
            [Ok(a), Ok(b)] if a != b => self.differs_at = self.differs_at.or(Some(line)),
            [Ok(_), Ok(_)] => {}
        }
        let (Some(a), Some(b)) = (first.failed_at, second.failed_at) else { return Ok(()) };
        let what = if self.ty.is_number() { "decimal mark" } else { "order of day and month" };
        Err(SpellingError::Mixed { line, what, earlier: a.min(b) })
    }

    /// The column's type and spelling, unless it is ambiguous.
    pub(crate) fn settle(self, delimiter: char) -> Result<(Type, Spelling), SpellingError> {
        let [first, second] = self.ways;
        let is_second = match (self.chosen, self.differs_at) {
            (Some(chosen), _) => chosen,
            _ if first.failed_at.is_some() => true,
            _ if second.failed_at.is_some() => false,
            (None, None) => false,
            (None, Some(line)) if !self.ty.is_number() => {
                return Err(SpellingError::AmbiguousDates { line });
            }
            // Where commas separate the fields and no number has one, 1.234 is plain CSV.
            _ if delimiter == ',' && !self.has_comma => false,
            (None, Some(line)) => return Err(SpellingError::AmbiguousMark { line }),
        };
        let ty = match self.ty {
            Type::Numeric(None) => numeric_for(if is_second { second } else { first }),
            declared => declared,
        };
        Ok((
            ty,
            Spelling { decimal_comma: is_second, day_first: is_second, calendar: self.calendar },
        ))
    }
}

fn numeric_for(way: Way) -> Type {
    let count = |digits: usize| u32::from(u8::try_from(digits).unwrap_or(u8::MAX));
    let scale = count(way.scale);
    let spare = SPARE_WHOLE_DIGITS.min(MAX_DIGITS.saturating_sub(scale));
    Type::numeric(count(way.whole).max(spare), scale)
}
