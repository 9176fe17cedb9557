//! Casts. `printing` has those to text, and `reading` those from text to dates and intervals.

use pactgate_sql::error::{Result, SqlState};
use pactgate_sql::value::{Conventions, Type, Zone};

use super::super::fragment::{Fragment, sql};
use super::super::types::NUMERIC;
use super::super::writer::Writer;
use super::calendar::within_a_day;

const INTEGER: &str = "[+-]?[0-9]+";
const DECIMAL: &str = "[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?";
const UUID: &str = "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}";
const NAME_BYTES: usize = 63;
/// How many oids there are.
const OIDS: i64 = 1 << 32;

impl Writer {
    pub(super) fn converted(
        &self,
        x: &Fragment,
        from: &Type,
        to: &Type,
        conventions: Conventions,
    ) -> Result<Fragment> {
        let zone = conventions.zone;
        Ok(match (from, to) {
            _ if from == to => x.clone(),
            _ if to.is_string() => self.as_string(x, from, to, zone)?,
            (Type::Bpchar, _) => {
                self.parsed(&self.as_string(x, from, &Type::Text, zone)?, to, conventions)?
            }
            _ if from.is_string() => self.parsed(x, to, conventions)?,
            (Type::Jsonb, Type::Json) => self.opened(x, Fragment::clone),
            (Type::Jsonb, _) if to.is_number() || *to == Type::Bool => self.json_scalar(x, to),
            (Type::Vector(from) | Type::ZeroBased(from), Type::Array(to) | Type::ZeroBased(to))
            | (Type::Array(from), Type::Array(to)) => {
                self.try_each("transform", x, |item| self.converted(item, from, to, conventions))?
            }
            (Type::Record(source), Type::Record(target)) => self.try_share(x, |row| {
                let types = source.fields.iter().zip(&target.fields).enumerate();
                let fields = types.map(|(at, ((_, from), (_, to)))| {
                    self.converted(&self.field(row, at), from, to, conventions)
                });
                let fields: Vec<Fragment> = fields.collect::<Result<_>>()?;
                self.bounded(self.if_known(row, &self.record(&fields, to)))
            })?,
            (Type::Bit | Type::Varbit, Type::Bit | Type::Varbit)
            | (Type::Oid(_), Type::Oid(_) | Type::Int8) => x.clone(),
            (Type::Bit, Type::Int4 | Type::Int8) => self.bits_as_integer(x, to),
            (Type::Oid(_), Type::Int4) => {
                let half = OIDS / 2;
                self.cast(&sql!("({x} + {half}) % {OIDS} - {half}", x), to)
            }
            (_, Type::Oid(_)) if from.is_integer() => self.as_oid(x, from),
            (Type::Time, Type::Interval) => self.elapsed(x),
            (Type::Interval, Type::Time) => within_a_day(&self.item(x, &Fragment::number(3))),
            (Type::Bool, Type::Int4) | (Type::Int4, Type::Bool) => self.cast(x, to),
            _ if from.is_float() && to.is_integer() => {
                self.cast(&self.rint(&self.cast(x, &Type::Float8)), to)
            }
            (Type::Float8, Type::Float4) => self.narrowed_float(x),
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
                self.instant(&self.converted(x, from, &Type::Timestamp, conventions)?, zone)
            }
            (Type::TimestampTz, _) => {
                return self.converted(&self.local(x, zone), &Type::Timestamp, to, conventions);
            }
            _ => return self.refuse(format_args!("a cast from {from} to {to}")),
        })
    }

    /// A cast from text. The engines read more spellings than Postgres does, or others, so the text
    /// is checked first.
    fn parsed(&self, text: &Fragment, to: &Type, conventions: Conventions) -> Result<Fragment> {
        let spaces = self.text(" \t\n\r\x0b\x0c");
        let trimmed = sql!("TRIM(BOTH {spaces} FROM {text})", spaces, text);
        let (form, state) = match to {
            Type::Date | Type::Timestamp | Type::TimestampTz => {
                return Ok(self.share(&trimmed, |x| self.read_moment(x, to, conventions)));
            }
            Type::Time => return Ok(self.share(&trimmed, |x| self.read_time(x))),
            Type::Interval => return Ok(self.share(&trimmed, |x| self.read_interval(x))),
            Type::Bit | Type::Varbit => return Ok(self.read_bits(text)),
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
            _ => return self.refuse(format_args!("a cast from text to {to}")),
        };
        Ok(self.share(&trimmed, |x| {
            let value = match to {
                Type::Bool => self.matches(x, "(?i)\\A([ty1]|on)"),
                Type::Uuid => sql!("lower({x})", x),
                Type::Float4 | Type::Float8 => self.parsed_float(x, to),
                _ => self.cast(x, to),
            };
            let is_valid = self.matches(x, &format!("\\A({form})\\z"));
            self.unless(&sql!("NOT {is_valid}", is_valid), state, &value)
        }))
    }

    /// A cast to one of the strings.
    fn as_string(&self, x: &Fragment, from: &Type, to: &Type, zone: Zone) -> Result<Fragment> {
        let text = match (from, to) {
            (Type::Bpchar, _) => sql!("TRIM(TRAILING ' ' FROM {x})", x),
            (_, Type::Name) => self.output(x, from, zone)?,
            _ => self.printed(x, from, zone)?,
        };
        if *to != Type::Name {
            return Ok(text);
        }
        Ok(self.share(&text, |text| {
            let lengths = Fragment::plain(format!("sequence(1, {NAME_BYTES})"));
            let fitting = self.each("filter", &lengths, |length| {
                let start = self.dialect.utf8(&sql!("substr({text}, 1, {length})", text, length));
                sql!("length({start}) <= {NAME_BYTES}", start)
            });
            sql!("substr({text}, 1, cardinality({fitting}))", text, fitting)
        }))
    }

    /// An integer as an oid. A negative `integer` wraps around.
    fn as_oid(&self, x: &Fragment, from: &Type) -> Fragment {
        let wide = self.cast(x, &Type::Int8);
        if *from != Type::Int8 {
            return sql!("(({wide} + {OIDS}) % {OIDS})", wide);
        }
        self.share(&wide, |x| {
            self.unless(&sql!("{x} < 0 OR {x} >= {OIDS}", x), SqlState::NUMERIC_OUT_OF_RANGE, x)
        })
    }
}
