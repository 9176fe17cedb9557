//! `to_date` and `to_timestamp` of text, by a constant format.
//!
//! The format becomes two regular expressions. The first matches only text whose fields Postgres
//! would find in the same places, and the second all that Postgres might accept.

use pactgate_sql::error::{Result, SqlState};
use pactgate_sql::functions::Call;
use pactgate_sql::functions::date_formats::{Field, Token, tokens};
use pactgate_sql::functions::regexp::escaped;
use pactgate_sql::value::{MONTHS, Type};

use super::super::fragment::{Fragment, sql};
use super::super::writer::Writer;
use super::Operand;
use super::calendar::{HOUR, MINUTE, SECOND};

const BLANKS: &str = r"[\x09-\x0d ]*+";
/// A blank or a mark of ASCII, or nothing.
const SEPARATOR: &str = r"[\x09-\x0d\x20-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e]?+";
const WEEKDAYS: [&str; 7] =
    ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];
/// No format of the fields below needs more, and the patterns grow with it.
const MAX_TOKENS: usize = 100;

/// What a field of the text gives.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Slot {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
    Fraction,
    Afternoon,
    Weekday,
}

enum Spelling {
    /// A number, with its width where another follows at once.
    Digits(usize),
    /// A pattern for the names.
    Names(String),
}

/// The patterns so far, and the slot and keyword of each group of the first.
#[derive(Default)]
struct Form {
    certain: String,
    possible: String,
    /// Whether `possible` has stopped following the format, and so takes whatever comes.
    is_open: bool,
    groups: Vec<(Slot, &'static str)>,
}

pub(super) fn call(
    w: &Writer,
    name: &str,
    call: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<Fragment>> {
    let ("to_date" | "to_timestamp", [text, format]) = (name, operands) else { return Ok(None) };
    let Some(format) = format.as_text() else { return Ok(None) };
    let form = Form::of(w, format)?;
    let certain = format!(r"\A{}(?s:.*)", form.certain);
    let groups: Vec<String> = (1..=form.groups.len()).map(|group| format!("${group}")).collect();
    Ok(Some(w.share(text, |text| {
        let fields = w.dialect.split(w, &w.replaced(text, &certain, &groups.join(",")), ",");
        let moment = w.share(&fields, |fields| form.moment(w, fields));
        let value = match call.returns {
            Type::Date => w.cast(&moment, &Type::Date),
            _ => w.instant(&moment, call.zone),
        };
        w.if_readable(text, &certain, &format!(r"\A{}", form.possible), &value)
    })))
}

/// Each name, cut to so many letters. The engines' own folding of case goes beyond ASCII.
fn names(names: &[&str], letters: usize) -> Spelling {
    let either = |letter: char| format!("[{letter}{}]", letter.to_ascii_uppercase());
    let spelled = |name: &&str| name.chars().take(letters).map(either).collect::<String>();
    Spelling::Names(names.iter().map(spelled).collect::<Vec<_>>().join("|"))
}

fn meaning(field: &Field) -> Option<(Slot, Spelling)> {
    const WHOLE: usize = usize::MAX;
    Some(match field.keyword {
        _ if field.ordinal.is_some() => return None,
        "YYYY" => (Slot::Year, Spelling::Digits(4)),
        "YY" => (Slot::Year, Spelling::Digits(2)),
        "MM" => (Slot::Month, Spelling::Digits(2)),
        "MON" => (Slot::Month, names(&MONTHS, 3)),
        "MONTH" => (Slot::Month, names(&MONTHS, WHOLE)),
        "DD" => (Slot::Day, Spelling::Digits(2)),
        "DY" => (Slot::Weekday, names(&WEEKDAYS, 3)),
        "DAY" => (Slot::Weekday, names(&WEEKDAYS, WHOLE)),
        "HH" | "HH12" | "HH24" => (Slot::Hour, Spelling::Digits(2)),
        "MI" => (Slot::Minute, Spelling::Digits(2)),
        "SS" => (Slot::Second, Spelling::Digits(2)),
        "MS" | "FF3" => (Slot::Fraction, Spelling::Digits(3)),
        "US" | "FF6" => (Slot::Fraction, Spelling::Digits(6)),
        "AM" | "PM" => (Slot::Afternoon, names(&["am", "pm"], WHOLE)),
        "A.M." | "P.M." => (Slot::Afternoon, names(&["a.m.", "p.m."], WHOLE)),
        _ => return None,
    })
}

/// Whether a number before this token must stop at its own width.
fn is_numeric(token: &Token) -> bool {
    match token {
        Token::Literal(symbol) => symbol.is_ascii_digit(),
        Token::Field(field) => matches!(meaning(field), Some((_, Spelling::Digits(_)))),
    }
}

impl Form {
    fn of(w: &Writer, format: &str) -> Result<Self> {
        let tokens = tokens(format)?;
        if tokens.len() > MAX_TOKENS {
            return w.refuse("reading a date by so long a format");
        }
        let mut form = Self::default();
        let mut gap = String::new();
        for (at, token) in tokens.iter().enumerate() {
            let field = match token {
                Token::Literal(symbol) => {
                    gap.push(*symbol);
                    continue;
                }
                Token::Field(field) => field,
            };
            let Some((slot, spelling)) =
                meaning(field).filter(|(slot, _)| form.group(*slot).is_none())
            else {
                return w
                    .refuse(format_args!("reading a date by this {} in a format", field.keyword));
            };
            form.push_gap(&std::mem::take(&mut gap), format.contains('"'));
            let is_bounded = !field.compact && tokens.get(at + 1).is_some_and(is_numeric);
            form.push_field(slot, field.keyword, spelling, is_bounded);
        }
        if form.group(Slot::Year).is_none() {
            return w.refuse("reading a date by a format without a year");
        }
        Ok(form)
    }

    /// The number of the slot's group, and its keyword.
    fn group(&self, slot: Slot) -> Option<(i64, &'static str)> {
        let mut groups = (1_i64..).zip(&self.groups);
        groups.find(|(_, (known, _))| *known == slot).map(|(at, (_, keyword))| (at, *keyword))
    }

    /// What stands before a field. A separator takes any one separator, or none. Other text takes
    /// any character, unless a blank was skipped in its place.
    fn push_gap(&mut self, gap: &str, has_quotes: bool) {
        let separates = |symbol: char| symbol == ' ' || symbol.is_ascii_punctuation();
        // Tokens do not say whether they were quoted, and a quoted separator is other text.
        let pattern = if gap.is_empty() || !has_quotes && gap.chars().all(separates) {
            let pattern = format!("{BLANKS}{}", SEPARATOR.repeat(gap.len()));
            self.allow(&pattern);
            pattern
        } else {
            self.is_open = true;
            match gap.as_bytes() {
                [only] if only.is_ascii_alphanumeric() => r"(?>[\x09-\x0d ]+|(?s:.)|\z)".to_owned(),
                _ => format!(
                    r"(?:\z|{}(?=[0-9A-Za-z]))",
                    gap.chars().map(escaped).collect::<String>()
                ),
            }
        };
        self.certain += &pattern;
    }

    /// Once the text runs out the other fields are left out, though a year must not be.
    fn push_field(
        &mut self,
        slot: Slot,
        keyword: &'static str,
        spelling: Spelling,
        is_bounded: bool,
    ) {
        let (certain, possible) = match spelling {
            Spelling::Names(names) => (names.clone(), names),
            Spelling::Digits(width) if is_bounded => {
                (format!("[0-9]{{{width}}}"), format!("[-+0-9][0-9]{{{}}}", width - 1))
            }
            // More digits than its width change what a fraction or a short year means.
            Spelling::Digits(width) => {
                let most = if slot == Slot::Fraction || keyword == "YY" { width } else { 6 };
                (format!("[0-9]{{1,{most}}}(?![0-9])"), "[-+]?[0-9]++".to_owned())
            }
        };
        let end = if slot == Slot::Year { "" } else { r"\z|" };
        self.certain += &format!("(?:{end}{BLANKS}({certain}))");
        self.allow(&format!(r"(?:\z|{BLANKS}(?:{possible}))"));
        self.groups.push((slot, keyword));
    }

    fn allow(&mut self, pattern: &str) {
        if !self.is_open {
            self.possible += pattern;
        }
    }

    /// The timestamp of an array of the groups' texts, which may be repeated.
    fn moment(&self, w: &Writer, fields: &Fragment) -> Fragment {
        let text = |slot: Slot| match self.group(slot) {
            Some((at, _)) => w.item(fields, &Fragment::number(at)),
            None => w.text(""),
        };
        let keyword = |slot: Slot| self.group(slot).map(|(_, keyword)| keyword);
        let number = |slot: Slot| sql!("CAST('0' || {digits} AS BIGINT)", digits = text(slot));
        // As in Postgres, 0 is the same as a field that was left out.
        let from_one = |slot: Slot| sql!("greatest({count}, 1)", count = number(slot));
        let year = match keyword(Slot::Year) {
            Some("YY") => sql!("(({year} + 30) % 100 + 1970)", year = number(Slot::Year)),
            _ => number(Slot::Year),
        };
        let month = match keyword(Slot::Month) {
            Some("MON" | "MONTH") => {
                let all = w.text("jan feb mar apr may jun jul aug sep oct nov dec");
                let name = sql!("lower(substr({name}, 1, 3))", name = text(Slot::Month));
                let at = Fragment::call(w.spellings.strpos, &[&all, &name]);
                w.quotient_by(&sql!("({at} + 3)", at), 4)
            }
            _ => from_one(Slot::Month),
        };
        let written = number(Slot::Hour);
        let half = text(Slot::Afternoon);
        let has_halves = match keyword(Slot::Hour) {
            Some("HH" | "HH12") => sql!("{hour} || {half} <> ''", hour = text(Slot::Hour), half),
            _ => sql!("{half} <> ''", half),
        };
        let hour = sql!(
            "CASE WHEN NOT ({has_halves}) THEN {written} \
             WHEN {written} < 1 OR {written} > 12 THEN {invalid} \
             WHEN lower(substr({half}, 1, 1)) = 'p' THEN {written} % 12 + 12 \
             ELSE {written} % 12 END",
            invalid = w.raise(SqlState::INVALID_DATETIME_FORMAT),
            has_halves,
            written,
            half
        );
        let [minute, second] = [Slot::Minute, Slot::Second].map(number);
        let micros = sql!(
            "({hour} * {HOUR} + {minute} * {MINUTE} + {second} * {SECOND} \
             + CAST(rpad({fraction}, 6, '0') AS BIGINT))",
            fraction = text(Slot::Fraction),
            hour,
            minute,
            second
        );
        let wrong =
            sql!("{written} > 23 OR {minute} > 59 OR {second} > 59", written, minute, second);
        let date = w.date_of(&year, &month, &from_one(Slot::Day));
        let midnight = w.cast(&date, &Type::Timestamp);
        let has_clock = [Slot::Hour, Slot::Minute, Slot::Second, Slot::Fraction, Slot::Afternoon]
            .into_iter()
            .any(|slot| self.group(slot).is_some());
        if !has_clock {
            return midnight;
        }
        // An hour that is wrong for the 12-hour clock has its own error.
        let wrong = sql!("{hour} >= 0 AND ({wrong})", hour, wrong);
        w.unless(&wrong, SqlState::DATETIME_OVERFLOW, &w.plus_micros(&midnight, &micros))
    }
}
