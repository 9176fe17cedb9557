//! How each type is held on the engine, and how its values get there and back.
//!
//! A `numeric` without fixed digits is a `DECIMAL(38, 18)`, a `time` a count of microseconds, an
//! `interval` an array of months, days and microseconds, and a `uuid` or JSON its text.

use std::sync::Arc;

use bigdecimal::RoundingMode;
use chrono::{Datelike, Timelike};
use pactgate_contract::table::TableColumn;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::value::{Digits, EngineType, Type, Value, Zone};

use super::writer::Writer;
use crate::policy::Lake;

pub(super) const FREE: Digits = Digits { precision: 38, scale: 18 };

impl Lake {
    /// A column whose type the engine spells as `stored_as`.
    pub fn column(self, name: &str, stored_as: &str) -> TableColumn {
        let other = || EngineType {
            schema: self.name().to_owned(),
            name: stored_as.to_owned(),
            textual: false,
        };
        let ty = self
            .type_of(&stored_as.to_ascii_lowercase())
            .unwrap_or_else(|| Type::Other(Arc::new(other())));
        TableColumn { stored_as: Some(stored_as.to_owned()), ..TableColumn::new(name, ty) }
    }

    fn type_of(self, spelled: &str) -> Option<Type> {
        let (name, rest) = spelled.split_at(spelled.find(['(', '<']).unwrap_or(spelled.len()));
        let inside = rest.get(1..rest.rfind([')', '>']).unwrap_or(0)).unwrap_or_default();
        let zoned = spelled.ends_with(" with time zone");
        Some(match name {
            "array" | "row" | "struct" | "map" => {
                match self.type_of(inside).filter(|_| name == "array") {
                    Some(element) if element.element().is_none() && element != Type::Jsonb => {
                        Type::array_of(element)
                    }
                    _ if ["with time zone", "varbinary", "time("]
                        .iter()
                        .any(|it| inside.contains(it)) =>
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
                let (precision, scale): (u32, u32) =
                    (precision.trim().parse().ok()?, scale.trim().parse().ok()?);
                Type::numeric(precision.checked_sub(scale)?, scale)
            }
            "varchar" | "char" | "string" => Type::Text,
            "varbinary" | "binary" => Type::Bytea,
            "date" => Type::Date,
            "timestamp" if zoned || self == Self::Spark => Type::TimestampTz,
            "timestamp" | "timestamp_ntz" => Type::Timestamp,
            "time" if self == Self::Trino && !zoned => Type::Time,
            "uuid" => Type::Uuid,
            "json" => Type::Jsonb,
            _ => return None,
        })
    }

    /// A value of a result, from the text that the engine sent for it.
    pub fn read(text: &str, ty: &Type) -> Result<Value> {
        let unreadable = || {
            let message = format!("the engine sent a value that Pactgate cannot hold as {ty}");
            SqlError::new(SqlState::DATA_EXCEPTION, message)
        };
        match ty {
            Type::Array(element) => {
                let items: Vec<Option<String>> =
                    serde_json::from_str(text).map_err(|_| unreadable())?;
                let item = |item: Option<String>| {
                    item.map_or(Ok(Value::Null), |text| Self::read(&text, element))
                };
                Ok(Value::Array(items.into_iter().map(item).collect::<Result<_>>()?))
            }
            Type::Date | Type::Timestamp | Type::TimestampTz if text.starts_with(['-', '+']) => {
                Err(unreadable())
            }
            _ => Value::parse(text, ty, Zone::UTC).map_err(|_| unreadable()),
        }
    }
}

impl Writer {
    pub fn type_name(&self, ty: &Type) -> String {
        let name = match ty {
            Type::Bool => "BOOLEAN",
            Type::Int2 => "SMALLINT",
            Type::Int4 => "INTEGER",
            Type::Int8 | Type::Time => "BIGINT",
            Type::Float4 => "REAL",
            Type::Float8 => "DOUBLE",
            Type::Numeric(digits) => {
                let Digits { precision, scale } = digits.unwrap_or(FREE);
                return format!("DECIMAL({precision}, {scale})");
            }
            Type::Text | Type::Uuid | Type::Json | Type::Jsonb | Type::Other(_) => {
                self.pick("VARCHAR", "STRING")
            }
            Type::Bytea => self.pick("VARBINARY", "BINARY"),
            Type::Date => "DATE",
            Type::Timestamp => self.pick("TIMESTAMP(6)", "TIMESTAMP_NTZ"),
            Type::TimestampTz => self.pick("TIMESTAMP(6) WITH TIME ZONE", "TIMESTAMP"),
            Type::Interval => return self.type_name(&Type::array_of(Type::Int8)),
            Type::Array(element) => {
                let [open, close] = self.pick(['(', ')'], ['<', '>']);
                return format!("ARRAY{open}{}{close}", self.type_name(element));
            }
        };
        name.to_owned()
    }

    /// A table's column as its type is held. Where it already is so, it stays bare, for pruning.
    pub fn stored(&self, value: &str, stored_as: &str, ty: &Type) -> String {
        let spelled = stored_as.to_ascii_lowercase();
        match ty {
            Type::Jsonb => self.pick(
                format!("json_format(CAST({value} AS JSON))"),
                format!("to_json({value}, map('ignoreNullFields', 'false'))"),
            ),
            Type::Array(element) => {
                let inside = spelled.get("array(".len()..).unwrap_or_default();
                if self.stored("", inside, element).is_empty() {
                    return value.to_owned();
                }
                self.each("transform", value, |item| self.stored(item, inside, element))
            }
            Type::Time => self.time_of_day(&self.cast(value, &Type::Timestamp)),
            Type::Text if spelled.starts_with("char") => {
                format!("TRIM(TRAILING ' ' FROM {})", self.cast(value, ty))
            }
            Type::Timestamp | Type::TimestampTz
                if self.lake == Lake::Trino && !spelled.contains("(6)") =>
            {
                self.cast(value, ty)
            }
            _ if *ty == Type::Uuid || spelled.starts_with("tinyint") => self.cast(value, ty),
            _ => value.to_owned(),
        }
    }

    /// A column of the result, as a boolean, a number or text.
    pub fn sent(&self, value: &str, ty: &Type) -> String {
        match ty {
            Type::Float4 => self.cast(value, &Type::Float8),
            Type::Bytea => format!("({} || {})", self.text("\\x"), self.hex(value)),
            Type::Date | Type::Timestamp => self.cast(value, &Type::Text),
            Type::TimestampTz => self.cast(&self.local(value, Zone::UTC), &Type::Text),
            Type::Time => {
                format!("substr({}, 12)", self.cast(&self.timestamp_at(value), &Type::Text))
            }
            Type::Interval => {
                let [months, days, micros] =
                    ["1", "2", "3"].map(|at| self.cast(&self.item(value, at), &Type::Text));
                format!(
                    "({months} || ' months ' || {days} || ' days ' || {micros} || ' microseconds')"
                )
            }
            Type::Array(element) => {
                let texts = self.each("transform", value, |item| {
                    self.cast(&self.sent(item, element), &Type::Text)
                });
                self.pick(
                    format!("json_format(CAST({texts} AS JSON))"),
                    format!("to_json({texts})"),
                )
            }
            _ => value.to_owned(),
        }
    }

    pub fn literal(&self, value: &Value, ty: &Type) -> Result<String> {
        let parsed = |text: &str| self.cast(&self.text(text), ty);
        Ok(match value {
            Value::Null => self.cast("NULL", ty),
            Value::Bool(truth) => truth.to_string(),
            Value::Int(small @ 0..) if *ty == Type::Int4 => small.to_string(),
            Value::Int(number) => self.cast(&number.to_string(), ty),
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
            Value::Bytes(bytes) => format!("X'{}'", hex::encode(bytes)),
            Value::Date(date) if (1..=9999).contains(&date.year()) => format!("DATE '{date}'"),
            Value::Timestamp(moment) if (1..=9999).contains(&moment.year()) => {
                let (keyword, zone) = match ty {
                    Type::TimestampTz => ("TIMESTAMP", " UTC"),
                    _ => (self.pick("TIMESTAMP", "TIMESTAMP_NTZ"), ""),
                };
                format!("{keyword} '{}{zone}'", moment.format("%Y-%m-%d %H:%M:%S%.6f"))
            }
            Value::Date(_) | Value::Timestamp(_) => return self.refuse("a year outside 1 to 9999"),
            Value::Time(time) => {
                let micros = i64::from(time.num_seconds_from_midnight()) * 1_000_000
                    + i64::from(time.nanosecond() / 1000);
                self.cast(&micros.to_string(), ty)
            }
            Value::Interval(span) => self.interval([
                span.months.to_string(),
                span.days.to_string(),
                span.micros.to_string(),
            ]),
            Value::Array(items) => {
                let element = ty.element().unwrap_or(&Type::Text);
                let items: Result<Vec<String>> =
                    items.iter().map(|item| self.literal(item, element)).collect();
                self.cast(&self.array(&items?), ty)
            }
        })
    }
}
