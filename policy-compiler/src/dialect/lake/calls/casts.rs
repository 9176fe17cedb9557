//! Casts.

use pactgate_sql::error::{Result, SqlState};
use pactgate_sql::value::{Type, Zone};

use super::super::fragment::{Fragment, sql};
use super::super::types::NUMERIC;
use super::super::writer::Writer;

const INTEGER: &str = "[+-]?[0-9]+";
const DECIMAL: &str = "[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?";
const DAY: &str = "[0-9]{4}-[0-9]{2}-[0-9]{2}";
const CLOCK: &str = "([ T][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]{1,6})?)?)?";
const UUID: &str = "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}";

impl Writer {
    pub(super) fn converted(
        &self,
        x: &Fragment,
        from: &Type,
        to: &Type,
        zone: Zone,
    ) -> Result<Fragment> {
        Ok(match (from, to) {
            _ if from == to => x.clone(),
            (Type::Text, _) => return self.parsed(x, to, zone),
            (_, Type::Text) => return self.printed(x, from, zone),
            (Type::Jsonb, Type::Json) => self.opened(x, Fragment::clone),
            (Type::Jsonb, _) if to.is_number() || *to == Type::Bool => self.json_scalar(x, to),
            (Type::Array(from), Type::Array(to)) => {
                let item = self.fresh('v');
                let value = self.converted(&item, from, to, zone)?;
                sql!("transform({x}, {item} -> {value})", x, item, value)
            }
            (Type::Bool, Type::Int4) | (Type::Int4, Type::Bool) => self.cast(x, to),
            _ if from.is_float() && to.is_integer() => {
                self.cast(&self.rint(&self.cast(x, &Type::Float8)), to)
            }
            (_, Type::Numeric(_)) if from.is_float() => self.decimal_of(x, from, to),
            (Type::Numeric(_), _) if to.is_integer() => self.cast(&sql!("round({x})", x), to),
            // Through text, because Trino divides a wide decimal in floats and loses the last
            // place.
            (Type::Numeric(_), _) if to.is_float() => self.cast(&self.cast(x, &Type::Text), to),
            _ if from.is_number() && to == NUMERIC => self.free(x, from)?,
            _ if from.is_number() && to.is_number() => self.cast(x, to),
            (Type::Date, Type::Timestamp) | (Type::Timestamp, Type::Date) => self.cast(x, to),
            (Type::Timestamp, Type::Time) => self.time_of_day(x),
            (Type::Date | Type::Timestamp, Type::TimestampTz) => {
                self.instant(&self.converted(x, from, &Type::Timestamp, zone)?, zone)
            }
            (Type::TimestampTz, _) => {
                return self.converted(&self.local(x, zone), &Type::Timestamp, to, zone);
            }
            _ => return self.refuse(format_args!("a cast from {from} to {to}")),
        })
    }

    /// A cast from text. The engines read more spellings than Postgres does, or others, so the text
    /// is checked first.
    fn parsed(&self, text: &Fragment, to: &Type, zone: Zone) -> Result<Fragment> {
        let (form, state) = match to {
            Type::Int2 | Type::Int4 | Type::Int8 => {
                (INTEGER.to_owned(), SqlState::INVALID_TEXT_REPRESENTATION)
            }
            Type::Numeric(_) => (DECIMAL.to_owned(), SqlState::INVALID_TEXT_REPRESENTATION),
            Type::Float4 | Type::Float8 => {
                (format!("{DECIMAL}|NaN|-?Infinity"), SqlState::INVALID_TEXT_REPRESENTATION)
            }
            Type::Bool => (
                "(?i)t(r(ue?)?)?|y(es?)?|on|1|f(a(l(se?)?)?)?|no?|off?|0".to_owned(),
                SqlState::INVALID_TEXT_REPRESENTATION,
            ),
            Type::Uuid => (UUID.to_owned(), SqlState::INVALID_TEXT_REPRESENTATION),
            Type::Date | Type::Timestamp | Type::TimestampTz => {
                (format!("{DAY}{CLOCK}"), SqlState::INVALID_DATETIME_FORMAT)
            }
            _ => return self.refuse(format_args!("a cast from text to {to}")),
        };
        let spaces = self.text(" \t\n\r\x0b\x0c");
        let trimmed = sql!("TRIM(BOTH {spaces} FROM {text})", spaces, text);
        Ok(self.share(&trimmed, |x| {
            let moment = self.cast(&sql!("replace({x}, 'T', ' ')", x), &Type::Timestamp);
            let value = match to {
                Type::Bool => self.matches(x, "(?i)\\A([ty1]|on)"),
                Type::Uuid => sql!("lower({x})", x),
                Type::Date => self.cast(&moment, to),
                Type::Timestamp => moment,
                Type::TimestampTz => self.instant(&moment, zone),
                _ => self.cast(x, to),
            };
            let is_valid = self.matches(x, &format!("\\A({form})\\z"));
            self.unless(&sql!("NOT {is_valid}", is_valid), state, &value)
        }))
    }

    /// A cast to text.
    pub fn printed(&self, x: &Fragment, from: &Type, zone: Zone) -> Result<Fragment> {
        let plain = self.cast(x, &Type::Text);
        let unpadded = |text: &Fragment| {
            sql!("regexp_replace({text}, '([.][0-9]*[1-9])0+$|[.]0+$', '$1')", text)
        };
        Ok(match from {
            Type::Text | Type::Uuid | Type::Json => x.clone(),
            Type::Jsonb => self.opened(x, Fragment::clone),
            Type::Bool
            | Type::Int2
            | Type::Int4
            | Type::Int8
            | Type::Numeric(Some(_))
            | Type::Date => plain,
            Type::Numeric(None) | Type::Timestamp => unpadded(&plain),
            Type::Time => unpadded(&self.sent(x, from)),
            Type::Bytea => self.sent(x, from),
            Type::TimestampTz if zone == Zone::UTC => {
                sql!("({utc} || '+00')", utc = unpadded(&self.sent(x, from)))
            }
            _ => return self.refuse(format_args!("a cast from {from} to text")),
        })
    }
}
