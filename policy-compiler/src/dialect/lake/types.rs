//! How each type is held on the engine, and how its values get there and back.
//!
//! A `numeric` without fixed digits is a `DECIMAL(38, 18)`, a `time` a count of microseconds, an
//! `interval` an array of months, days and microseconds, an oid a `bigint`, and a `uuid`, JSON,
//! bits or one of the catalog's rarer types its text. A record is a row or a struct.

use std::sync::Arc;

use bigdecimal::RoundingMode;
use chrono::{Datelike, Timelike};
use pactgate_contract::table::TableColumn;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::held_as_text;
use pactgate_sql::value::{Digits, EngineType, Type, Value, Zone};

use super::fragment::{Fragment, sql};
use super::writer::Writer;
use crate::policy::Lake;

/// A `numeric` without fixed digits, and the digits with which it is held.
pub(super) const NUMERIC: &Type = &Type::Numeric(None);
pub(super) const FREE: Digits = Digits { precision: 38, scale: 18 };

impl Lake {
    /// A column whose type the engine spells as `stored_as`.
    pub fn column(self, name: &str, stored_as: &str) -> TableColumn {
        let other = || EngineType {
            schema: self.dialect().name().to_owned(),
            name: stored_as.to_owned(),
            textual: false,
        };
        let shape = self.shape_of(stored_as);
        let ty = match self.type_of(&stored_as.to_ascii_lowercase()) {
            Some(ty) => ty,
            None if shape.as_ref().is_some_and(Self::prints_fields) => Type::Jsonb,
            None => Type::Other(Arc::new(other())),
        };
        let shape = shape.filter(|_| ty == Type::Jsonb).map(Arc::new);
        TableColumn { stored_as: Some(stored_as.to_owned()), shape, ..TableColumn::new(name, ty) }
    }

    pub(super) fn type_of(self, spelled: &str) -> Option<Type> {
        let (name, rest) = spelled.split_at(spelled.find(['(', '<']).unwrap_or(spelled.len()));
        let inside = rest.get(1..rest.rfind([')', '>']).unwrap_or(0)).unwrap_or_default();
        let quirks = self.dialect().quirks();
        let zoned = spelled.ends_with(" with time zone");
        Some(match name {
            "array" | "row" | "struct" | "map" => {
                match self.type_of(inside).filter(|_| name == "array") {
                    Some(element) if element.element().is_none() && element != Type::Jsonb => {
                        Type::array_of(element)
                    }
                    _ if ["with time zone", "varbinary", "time("]
                        .iter()
                        .any(|unreadable| inside.contains(unreadable)) =>
                    {
                        return None;
                    }
                    _ => Type::Jsonb,
                }
            }
            _ if spelled.contains(" collate ") => return None,
            "boolean" => Type::Bool,
            "tinyint" | "smallint" => Type::Int2,
            "int" | "integer" => Type::Int4,
            "bigint" => Type::Int8,
            "real" | "float" => Type::Float4,
            "double" => Type::Float8,
            "decimal" => {
                let (precision, scale) = inside.split_once(',')?;
                let precision: u32 = precision.trim().parse().ok()?;
                let scale: u32 = scale.trim().parse().ok()?;
                Type::numeric(precision.checked_sub(scale)?, scale)
            }
            "varchar" | "char" | "string" => Type::Text,
            "varbinary" | "binary" => Type::Bytea,
            "date" => Type::Date,
            "timestamp" if zoned || quirks.timestamp_is_instant => Type::TimestampTz,
            "timestamp" | "timestamp_ntz" => Type::Timestamp,
            "time" if quirks.has_time_type && !zoned => Type::Time,
            "uuid" => Type::Uuid,
            "json" => Type::Jsonb,
            "variant" if self == Self::Spark => Type::Jsonb,
            _ => return None,
        })
    }

    /// A value of a result, from the text that the engine sent for it.
    pub fn read(text: &str, ty: &Type) -> Result<Value> {
        let unreadable = || {
            let message = format!("the engine sent a value that Pactgate cannot hold as {ty}");
            SqlError::new(SqlState::DATA_EXCEPTION, message)
        };
        let parts = || serde_json::from_str::<Vec<Option<String>>>(text).map_err(|_| unreadable());
        let part = |text: Option<String>, ty: &Type| {
            text.map_or(Ok(Value::Null), |text| Self::read(&text, ty))
        };
        match ty {
            Type::Array(element) | Type::Vector(element) | Type::ZeroBased(element) => {
                let items = parts()?.into_iter().map(|item| part(item, element));
                items.collect::<Result<_>>().map(Value::Array)
            }
            Type::Record(record) => {
                let fields = parts()?.into_iter().zip(&record.fields);
                let fields = fields.map(|(field, (_, ty))| part(field, ty));
                fields.collect::<Result<_>>().map(Value::Record)
            }
            Type::System(_) => Ok(Value::Text(text.to_owned())),
            Type::Date | Type::Timestamp | Type::TimestampTz if text.starts_with(['-', '+']) => {
                Err(unreadable())
            }
            _ => Value::parse(text, ty, Zone::UTC).map_err(|_| unreadable()),
        }
    }
}

/// The element's type in the spelling of an array's type, with the closing bracket still on it.
fn element_of(spelled: &str) -> &str {
    spelled.get("array(".len()..).unwrap_or_default()
}

impl Writer {
    pub fn type_name(&self, ty: &Type) -> String {
        let name = match ty {
            Type::Bool => "BOOLEAN",
            Type::Int2 => "SMALLINT",
            Type::Int4 => "INTEGER",
            Type::Int8 | Type::Time | Type::Oid(_) => "BIGINT",
            Type::Float4 => "REAL",
            Type::Float8 => "DOUBLE",
            Type::Numeric(digits) => {
                let Digits { precision, scale } = digits.unwrap_or(FREE);
                return format!("DECIMAL({precision}, {scale})");
            }
            held_as_text!() => self.spellings.text_type,
            Type::Bytea => self.spellings.bytes_type,
            Type::Date => "DATE",
            Type::Timestamp => self.spellings.timestamp_type,
            Type::TimestampTz => self.spellings.instant_type,
            Type::Interval => return self.type_name(&Type::array_of(Type::Int8)),
            Type::Array(element) | Type::Vector(element) | Type::ZeroBased(element) => {
                let [open, close] = self.spellings.array_type;
                return format!("{open}{}{close}", self.type_name(element));
            }
            Type::Record(record) => {
                let [open, between, close] = self.spellings.record_type;
                let fields = record.fields.iter().zip(1_usize..);
                let fields: Vec<String> = fields
                    .map(|((_, ty), at)| format!("f{at}{between}{}", self.type_name(ty)))
                    .collect();
                return format!("{open}{}{close}", fields.join(", "));
            }
        };
        name.to_owned()
    }

    /// Whether a column that is stored as `spelled` differs from how its type is held.
    fn needs_converting(&self, spelled: &str, ty: &Type) -> bool {
        match ty {
            Type::Time | Type::Uuid => true,
            Type::Array(element) => self.needs_converting(element_of(spelled), element),
            Type::Text if spelled.starts_with("char") => true,
            Type::Timestamp | Type::TimestampTz => {
                self.quirks.timestamp_precision_varies && !spelled.contains("(6)")
            }
            _ => spelled.starts_with("tinyint"),
        }
    }

    /// A column that is not `jsonb`, as its type is held.
    /// Where it already is so, it stays bare, for pruning.
    pub fn stored(&self, value: &Fragment, stored_as: &str, ty: &Type) -> Fragment {
        let spelled = stored_as.to_ascii_lowercase();
        match ty {
            _ if !self.needs_converting(&spelled, ty) => value.clone(),
            Type::Uuid if spelled == "string" => sql!("lower({value})", value),
            Type::Array(element) => self
                .each("transform", value, |item| self.stored(item, element_of(&spelled), element)),
            Type::Time => self.time_of_day(&self.cast(value, &Type::Timestamp)),
            Type::Text if spelled.starts_with("char") => {
                sql!("TRIM(TRAILING ' ' FROM {padded})", padded = self.cast(value, ty))
            }
            _ => self.cast(value, ty),
        }
    }

    /// A column of the result, as a boolean, a number or text.
    pub fn sent(&self, value: &Fragment, ty: &Type) -> Fragment {
        let text = |value: &Fragment| self.cast(value, &Type::Text);
        match ty {
            Type::Float4 => self.cast(value, &Type::Float8),
            Type::Bytea => {
                sql!("({prefix} || {digits})", prefix = self.text("\\x"), digits = self.hex(value))
            }
            Type::Date | Type::Timestamp | Type::Oid(_) => text(value),
            Type::TimestampTz => text(&self.local(value, Zone::UTC)),
            Type::Time => sql!("substr({moment}, 12)", moment = text(&self.timestamp_at(value))),
            Type::Interval => {
                let [months, days, micros] = self.interval_parts(value).each_ref().map(text);
                sql!(
                    "({months} || ' months ' || {days} || ' days ' || {micros} \
                     || ' microseconds')",
                    months,
                    days,
                    micros
                )
            }
            Type::Array(element) | Type::Vector(element) | Type::ZeroBased(element) => {
                let texts = self.each("transform", value, |item| text(&self.sent(item, element)));
                self.dialect.texts_json(&texts)
            }
            Type::Record(record) => self.share(value, |row| {
                let fields = record.fields.iter().enumerate();
                let texts: Vec<Fragment> = fields
                    .map(|(at, (_, ty))| text(&self.sent(&self.field(row, at), ty)))
                    .collect();
                self.if_known(row, &self.dialect.texts_json(&self.array(&texts)))
            }),
            _ => value.clone(),
        }
    }

    pub fn literal(&self, value: &Value, ty: &Type) -> Result<Fragment> {
        let parsed = |text: &str| self.cast(&self.text(text), ty);
        Ok(match value {
            Value::Null => self.null(ty),
            Value::Bool(truth) => Fragment::plain(truth.to_string()),
            Value::Int(number) if *number >= 0 && *ty == Type::Int4 => Fragment::number(*number),
            Value::Int(number) => self.cast(&Fragment::number(*number), ty),
            Value::Float(_) => parsed(&value.to_text(ty, Zone::UTC)),
            Value::Numeric(number) => {
                let Digits { precision, scale } = ty.digits().unwrap_or(FREE);
                let fitted = number.with_scale_round(scale.into(), RoundingMode::HalfUp);
                if fitted.digits() > precision.into() {
                    return self.refuse("a number of so many digits");
                }
                parsed(&fitted.to_plain_string())
            }
            Value::Text(text) => self.text(text),
            Value::Bytes(bytes) => Fragment::plain(format!("X'{}'", hex::encode(bytes))),
            Value::Date(date) if (1..=9999).contains(&date.year()) => {
                Fragment::plain(format!("DATE '{date}'"))
            }
            Value::Timestamp(moment) if (1..=9999).contains(&moment.year()) => {
                let moment = moment.format("%Y-%m-%d %H:%M:%S%.6f");
                Fragment::plain(match ty {
                    Type::TimestampTz => format!("TIMESTAMP '{moment} UTC'"),
                    _ => format!("{} '{moment}'", self.spellings.timestamp_literal),
                })
            }
            Value::Date(_) | Value::Timestamp(_) => return self.refuse("a year outside 1 to 9999"),
            Value::Time(time) => {
                let micros = i64::from(time.num_seconds_from_midnight()) * 1_000_000
                    + i64::from(time.nanosecond() / 1000);
                self.cast(&Fragment::number(micros), ty)
            }
            Value::Interval(span) => self.interval([
                Fragment::number(span.months),
                Fragment::number(span.days),
                Fragment::number(span.micros),
            ]),
            Value::Array(items) => {
                let element = ty.element().unwrap_or(&Type::Text);
                let items: Result<Vec<Fragment>> =
                    items.iter().map(|item| self.literal(item, element)).collect();
                self.cast(&self.array(&items?), ty)
            }
            Value::Record(values) => {
                let Some(types @ [_, ..]) = ty.fields() else {
                    return self.refuse("a record without fields");
                };
                let fields: Result<Vec<Fragment>> = values
                    .iter()
                    .zip(types)
                    .map(|(value, (_, ty))| self.literal(value, ty))
                    .collect();
                self.record(&fields?, ty)
            }
        })
    }
}
