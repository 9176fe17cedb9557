//! Postgres's types, as far as plans can compute with them.

use std::fmt;
use std::sync::Arc;

/// How Arrow holds a `numeric` that has no digits of its own.
#[cfg(feature = "datafusion")]
pub(super) const FREE_DIGITS: Digits = Digits { precision: 76, scale: 36 };

/// The most digits that a `Decimal128` holds.
const MAX_PRECISION: u32 = 38;

/// The type of a column or an expression.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    /// `boolean`
    Bool,
    /// `smallint`
    Int2,
    /// `integer`
    Int4,
    /// `bigint`
    Int8,
    /// `real`
    Float4,
    /// `double precision`
    Float8,
    /// `numeric`. Without digits, each value has a scale of its own, as a quotient does.
    Numeric(Option<Digits>),
    /// `text`, and `varchar` of any length.
    Text,
    /// `bytea`
    Bytea,
    /// `date`
    Date,
    /// `time`
    Time,
    /// `timestamp`
    Timestamp,
    /// `timestamptz`
    TimestampTz,
    /// `interval`
    Interval,
    /// `uuid`
    Uuid,
    /// `json`
    Json,
    /// `jsonb`
    Jsonb,
    /// An array of one dimension.
    Array(Arc<Type>),
    /// A type that only the engine understands. Plans carry its values as text.
    Other(Arc<EngineType>),
}

/// The fixed digits of a `numeric`: a precision of 1 to 38, and a scale no larger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Digits {
    /// Digits in all.
    pub precision: u8,
    /// Digits after the point.
    pub scale: u8,
}

/// An enum, a range, `citext`, `inet`: any type that [`Type`] has no variant for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EngineType {
    /// The schema that holds the type.
    pub schema: String,
    /// Its name there.
    pub name: String,
    /// Whether it turns into `text` without a cast, as `citext` and `char(n)` do.
    pub textual: bool,
}

/// The scalar types that can be found by name or by oid.
const SCALARS: [Type; 17] = [
    Type::Bool,
    Type::Int2,
    Type::Int4,
    Type::Int8,
    Type::Float4,
    Type::Float8,
    Type::Numeric(None),
    Type::Text,
    Type::Bytea,
    Type::Date,
    Type::Time,
    Type::Timestamp,
    Type::TimestampTz,
    Type::Interval,
    Type::Uuid,
    Type::Json,
    Type::Jsonb,
];

/// What Postgres's catalog says of a scalar type.
struct Entry<'a> {
    name: &'a str,
    spelling: &'a str,
    oid: u32,
    array_oid: u32,
    size: i16,
}

impl Type {
    /// The type of an array of `element`.
    pub fn array_of(element: Type) -> Type {
        Self::Array(Arc::new(element))
    }

    /// A `numeric` with these digits before and after the point, or without any if over 38.
    pub fn numeric(whole: u32, scale: u32) -> Type {
        let precision = whole.saturating_add(scale).max(1);
        let fits = precision <= MAX_PRECISION;
        Self::Numeric(fits.then_some(Digits { precision: precision as u8, scale: scale as u8 }))
    }

    /// The type of an array's elements.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Self::Array(element) => Some(element.as_ref()),
            _ => None,
        }
    }

    /// Its oid in Postgres. A type that only the engine understands has that of `text`.
    pub fn oid(&self) -> u32 {
        match self {
            Self::Other(other) if other.schema == "pg_catalog" => match other.name.as_str() {
                "char" => 18,
                "int2vector" => 22,
                "oidvector" => 30,
                _ => self.entry().oid,
            },
            Self::Array(_) => self.entry().array_oid,
            _ => self.entry().oid,
        }
    }

    /// The built-in type with this oid; `name`, `bpchar` and `varchar` are read as `text`.
    pub fn from_oid(oid: u32) -> Option<Type> {
        match oid {
            19 | 1042 | 1043 => Some(Self::Text),
            1003 | 1014 | 1015 => Some(Self::array_of(Self::Text)),
            _ => SCALARS.into_iter().find_map(|scalar| {
                if scalar.oid() == oid {
                    Some(scalar)
                } else if scalar.entry().array_oid == oid {
                    Some(Self::array_of(scalar))
                } else {
                    None
                }
            }),
        }
    }

    /// Its `pg_type.typlen`: a size in bytes, or -1 where that varies.
    pub fn size(&self) -> i16 {
        match self {
            Self::Array(_) => -1,
            _ => self.entry().size,
        }
    }

    /// Its `pg_type.typname`, such as `int4` or `_text`.
    pub fn catalog_name(&self) -> String {
        match self {
            Self::Array(_) => format!("_{}", self.entry().name),
            _ => self.entry().name.to_owned(),
        }
    }

    /// The scalar type with this `pg_type.typname`; `varchar` and `name` are read as `text`.
    pub fn from_catalog_name(name: &str) -> Option<Type> {
        match name {
            "varchar" | "name" => Some(Self::Text),
            _ => SCALARS.into_iter().find(|scalar| scalar.entry().name == name),
        }
    }

    /// Whether it is `smallint`, `integer` or `bigint`.
    pub fn is_integer(&self) -> bool {
        matches!(self, Self::Int2 | Self::Int4 | Self::Int8)
    }

    /// Whether it is `real` or `double precision`.
    pub fn is_float(&self) -> bool {
        matches!(self, Self::Float4 | Self::Float8)
    }

    /// Whether it is an integer, a float or a `numeric`.
    pub fn is_number(&self) -> bool {
        self.is_integer() || self.is_float() || matches!(self, Self::Numeric(_))
    }

    /// The digits that hold every value of an integer type or a `numeric`, where they are fixed.
    pub fn digits(&self) -> Option<Digits> {
        match self {
            Self::Int2 => Some(Digits { precision: 5, scale: 0 }),
            Self::Int4 => Some(Digits { precision: 10, scale: 0 }),
            Self::Int8 => Some(Digits { precision: 19, scale: 0 }),
            Self::Numeric(digits) => *digits,
            _ => None,
        }
    }

    /// The entry of this type or, for an array, of its elements.
    fn entry(&self) -> Entry<'_> {
        let (name, spelling, oid, array_oid, size) = match self {
            Self::Bool => ("bool", "boolean", 16, 1000, 1),
            Self::Int2 => ("int2", "smallint", 21, 1005, 2),
            Self::Int4 => ("int4", "integer", 23, 1007, 4),
            Self::Int8 => ("int8", "bigint", 20, 1016, 8),
            Self::Float4 => ("float4", "real", 700, 1021, 4),
            Self::Float8 => ("float8", "double precision", 701, 1022, 8),
            Self::Numeric(_) => ("numeric", "numeric", 1700, 1231, -1),
            Self::Text => ("text", "text", 25, 1009, -1),
            Self::Bytea => ("bytea", "bytea", 17, 1001, -1),
            Self::Date => ("date", "date", 1082, 1182, 4),
            Self::Time => ("time", "time without time zone", 1083, 1183, 8),
            Self::Timestamp => ("timestamp", "timestamp without time zone", 1114, 1115, 8),
            Self::TimestampTz => ("timestamptz", "timestamp with time zone", 1184, 1185, 8),
            Self::Interval => ("interval", "interval", 1186, 1187, 16),
            Self::Uuid => ("uuid", "uuid", 2950, 2951, 16),
            Self::Json => ("json", "json", 114, 199, -1),
            Self::Jsonb => ("jsonb", "jsonb", 3802, 3807, -1),
            Self::Other(other) => (other.name.as_str(), other.name.as_str(), 25, 1009, -1),
            Self::Array(element) => return element.entry(),
        };
        Entry { name, spelling, oid, array_oid, size }
    }
}

/// As Postgres's messages spell it.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let brackets = if self.element().is_some() { "[]" } else { "" };
        write!(f, "{}{brackets}", self.entry().spelling)
    }
}

impl Type {
    /// Stands in for the type of a column whose contract gives none, where there is no engine to
    /// ask.
    pub fn undeclared() -> Self {
        Self::Other(Arc::new(EngineType {
            schema: String::new(),
            name: "undeclared".to_owned(),
            textual: false,
        }))
    }

    pub fn is_undeclared(&self) -> bool {
        matches!(self, Self::Other(other) if other.schema.is_empty())
    }
}

/// Postgres's `unknown`, which some drivers declare for a parameter that they leave open.
pub const UNKNOWN_OID: u32 = 705;
