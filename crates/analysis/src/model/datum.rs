//! The model's values.

use std::cmp::Ordering;
use std::sync::Arc;

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};
use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use pactgate_contract::table::TableColumn;
use pactgate_sql::value::{Type, Value, Zone};

use super::{Known, UNSUPPORTED, Unknown};

#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Null,
    Bool(bool),
    Int(i64),
    Decimal(BigDecimal),
    Float(f64),
    Text(String),
    /// A string in a rule, which takes the type of what it meets.
    Literal(String),
    /// An enum's label or a UUID: it is equal to another, or not.
    Label(String),
    Bytes(Vec<u8>),
    Date(NaiveDate),
    /// In UTC.
    Moment(NaiveDateTime),
    /// Months, and the rest.
    Span(i32, TimeDelta),
    Array(Arc<[Datum]>),
    /// As it is printed. It can be shown or masked, but not computed with.
    Opaque(String),
}

pub(super) fn is_enum(column: &TableColumn) -> bool {
    let Type::Other(other) = &column.ty else { return false };
    column.compares_safely && !other.textual && other.schema != "pg_catalog"
}

impl Datum {
    pub fn of(value: &Value, ty: &Type) -> Self {
        match (value, ty) {
            (Value::Null, _) => Self::Null,
            (Value::Bool(truth), _) => Self::Bool(*truth),
            (Value::Int(number), _) => Self::Int(*number),
            (Value::Numeric(number), _) => Self::Decimal(number.clone()),
            (Value::Float(number), _) => Self::Float(*number),
            (Value::Text(text), Type::Text) => Self::Text(text.clone()),
            (Value::Text(text), Type::Uuid) => Self::Label(text.clone()),
            (Value::Bytes(bytes), _) => Self::Bytes(bytes.clone()),
            (Value::Date(date), _) => Self::Date(*date),
            (Value::Timestamp(moment), _) => Self::Moment(*moment),
            (Value::Array(items), Type::Array(element)) => {
                Self::Array(items.iter().map(|item| Self::of(item, element)).collect())
            }
            (Value::Interval(span), _) => Self::Span(
                span.months,
                TimeDelta::days(span.days.into()) + TimeDelta::microseconds(span.micros),
            ),
            _ => Self::Opaque(value.to_text(ty, Zone::UTC)),
        }
    }

    pub fn parse(text: &str, ty: &Type) -> Known<Self> {
        Value::parse(text, ty, Zone::UTC).map(|value| Self::of(&value, ty)).map_err(|_| UNSUPPORTED)
    }

    /// A cell as PostgreSQL prints it.
    pub fn read(cell: Option<&str>, column: &TableColumn) -> Self {
        let Some(text) = cell else { return Self::Null };
        let opaque = || Self::Opaque(text.to_owned());
        match &column.ty {
            Type::Other(other) if other.name == "bpchar" => {
                Self::Opaque(text.trim_end_matches(' ').to_owned())
            }
            _ if is_enum(column) => Self::Label(text.to_owned()),
            // A collation can make different texts equal.
            Type::Text if column.collation.is_some() => opaque(),
            Type::Other(_) | Type::Json | Type::Jsonb => opaque(),
            ty => Self::parse(text, ty).unwrap_or_else(|_| opaque()),
        }
    }

    /// A text that is the same for equal cells of one column, on any engine.
    pub fn canonical(&self) -> String {
        match self {
            Self::Null => String::new(),
            Self::Int(number) => format!("={number}"),
            Self::Decimal(number) => format!("={}", number.normalized().to_plain_string()),
            Self::Text(text) | Self::Literal(text) | Self::Label(text) | Self::Opaque(text) => {
                format!("'{text}")
            }
            Self::Array(items) => {
                format!("{:?}", items.iter().map(Self::canonical).collect::<Vec<_>>())
            }
            other => format!("{other:?}"),
        }
    }

    pub fn truth(&self) -> Known<Option<bool>> {
        match self {
            Self::Null => Ok(None),
            Self::Bool(truth) => Ok(Some(*truth)),
            _ => Err(UNSUPPORTED),
        }
    }

    pub fn decimal(&self) -> Option<BigDecimal> {
        match self {
            Self::Int(number) => Some((*number).into()),
            Self::Decimal(number) => Some(number.clone()),
            _ => None,
        }
    }

    pub fn moment(&self) -> Option<NaiveDateTime> {
        match self {
            Self::Date(date) => Some(date.and_time(NaiveTime::MIN)),
            Self::Moment(moment) => Some(*moment),
            _ => None,
        }
    }

    /// A literal as the type of `other`.
    fn beside(&self, other: &Self) -> Known<Self> {
        let Self::Literal(text) = self else { return Ok(self.clone()) };
        match other {
            Self::Bool(_) => Self::parse(text, &Type::Bool),
            Self::Int(_) | Self::Decimal(_) => Self::parse(text, &Type::Numeric(None)),
            Self::Date(_) => Self::parse(text, &Type::Date),
            // Whether a zone in it counts depends on a type that is not kept here.
            Self::Moment(_) => Self::parse(text, &Type::TimestampTz).and_then(|zoned| {
                if Self::parse(text, &Type::Timestamp)? == zoned {
                    Ok(zoned)
                } else {
                    Err(UNSUPPORTED)
                }
            }),
            Self::Label(_) => Self::parse(text, &Type::Uuid).or(Ok(Self::Label(text.clone()))),
            _ => Ok(Self::Text(text.clone())),
        }
    }

    /// `self operator other`, which is `None` if either is NULL.
    pub fn compare(&self, operator: &str, other: &Self) -> Known<Option<bool>> {
        let equality = matches!(operator, "=" | "<>");
        let order = match (self, other) {
            (Self::Null, _) | (_, Self::Null) => return Ok(None),
            (Self::Literal(_), _) | (_, Self::Literal(_)) => {
                return self.beside(other)?.compare(operator, &other.beside(self)?);
            }
            (Self::Bool(a), Self::Bool(b)) => Some(a.cmp(b)),
            (Self::Int(a), Self::Int(b)) => Some(a.cmp(b)),
            (Self::Text(a), Self::Text(b)) | (Self::Label(a), Self::Label(b)) if equality => {
                Some(a.cmp(b))
            }
            (Self::Text(_), Self::Text(_)) => {
                return Err(Unknown("a rule orders text, which depends on the engine's collation"));
            }
            (Self::Float(a), Self::Float(b)) => a.partial_cmp(b),
            (Self::Float(a), b) => b.decimal().and_then(|b| a.partial_cmp(&b.to_f64()?)),
            (a, Self::Float(b)) => a.decimal().and_then(|a| a.to_f64()?.partial_cmp(b)),
            (a, b) => {
                let numbers = a.decimal().zip(b.decimal()).map(|(a, b)| a.cmp(&b));
                numbers.or_else(|| Some(a.moment()?.cmp(&b.moment()?)))
            }
        };
        let test: fn(Ordering) -> bool = match operator {
            "=" => Ordering::is_eq,
            "<>" => Ordering::is_ne,
            "<" => Ordering::is_lt,
            "<=" => Ordering::is_le,
            ">" => Ordering::is_gt,
            ">=" => Ordering::is_ge,
            _ => return Err(UNSUPPORTED),
        };
        order.map(|order| Some(test(order))).ok_or(UNSUPPORTED)
    }

    pub fn cast(self, ty: &Type) -> Known<Self> {
        let round =
            |number: BigDecimal, scale| number.with_scale_round(scale, RoundingMode::HalfUp);
        Ok(match (self.decimal(), self, ty) {
            (_, Self::Null, _) => Self::Null,
            (_, Self::Text(text) | Self::Literal(text), _) => Self::parse(&text, ty)?,
            (Some(number), _, _) if ty.is_integer() => {
                Self::Int(round(number, 0).to_i64().ok_or(UNSUPPORTED)?)
            }
            (Some(number), _, Type::Numeric(Some(digits))) => {
                Self::Decimal(round(number, digits.scale.into()))
            }
            (Some(number), _, Type::Numeric(None)) => Self::Decimal(number),
            (_, Self::Int(number), Type::Text) => Self::Text(number.to_string()),
            (_, Self::Label(text), Type::Text) => Self::Text(text),
            (_, same @ Self::Label(_), Type::Other(_) | Type::Uuid) => same,
            (_, Self::Date(date), Type::Text) => Self::Text(date.to_string()),
            (_, same @ Self::Bool(_), Type::Bool) | (_, same @ Self::Float(_), Type::Float8) => {
                same
            }
            (_, time, Type::Date) => Self::Date(time.moment().ok_or(UNSUPPORTED)?.date()),
            (_, time, Type::Timestamp | Type::TimestampTz) => {
                Self::Moment(time.moment().ok_or(UNSUPPORTED)?)
            }
            _ => return Err(UNSUPPORTED),
        })
    }
}

impl From<Option<bool>> for Datum {
    fn from(truth: Option<bool>) -> Self {
        truth.map_or(Self::Null, Self::Bool)
    }
}
