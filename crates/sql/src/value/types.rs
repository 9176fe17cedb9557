//! Postgres's types, as far as plans can compute with them.

use std::sync::Arc;

/// How Arrow holds a `numeric` that has no digits of its own.
#[cfg(feature = "datafusion")]
pub(crate) const FREE_DIGITS: Digits = Digits { precision: 76, scale: 36 };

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
    /// `text`, and a table's `varchar` column of any length.
    Text,
    /// `varchar`
    Varchar,
    /// `char(n)`. Its values keep their padding, which a cast to another string drops.
    Bpchar,
    /// `name`: at most 63 bytes.
    Name,
    /// `"char"`: one byte, held as it prints.
    Char,
    /// `bit`, held as text of zeros and ones.
    Bit,
    /// `bit varying`, held likewise.
    Varbit,
    /// `oid` or one of its kin: an unsigned number of 32 bits.
    Oid(OidKind),
    /// One of the catalog's rarer types, held as it prints.
    System(SystemType),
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
    /// `int2vector` or `oidvector`: an array that counts from 0 and prints without braces.
    Vector(Arc<Type>),
    /// An array that counts from 0, as one that is cast from a vector does.
    ZeroBased(Arc<Type>),
    /// A row as a value.
    Record(Arc<RecordType>),
    /// A type that only the engine understands. Plans carry its values as text.
    Other(Arc<EngineType>),
}

/// A pattern for the types whose values are held as text, in Arrow and on Trino and Spark.
#[macro_export]
macro_rules! held_as_text {
    () => {
        $crate::value::Type::Text
            | $crate::value::Type::Varchar
            | $crate::value::Type::Bpchar
            | $crate::value::Type::Name
            | $crate::value::Type::Char
            | $crate::value::Type::Bit
            | $crate::value::Type::Varbit
            | $crate::value::Type::System(_)
            | $crate::value::Type::Uuid
            | $crate::value::Type::Json
            | $crate::value::Type::Jsonb
            | $crate::value::Type::Other(_)
    };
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

/// What an oid identifies. Each kind but the first three is a `reg*` type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum OidKind {
    Oid,
    Xid,
    Cid,
    Class,
    Type,
    Proc,
    Procedure,
    Oper,
    Operator,
    Namespace,
    Role,
    Collation,
    Config,
    Dictionary,
}

impl OidKind {
    /// Whether Postgres prints it as a name, which only the catalog can do.
    pub fn is_reference(self) -> bool {
        !matches!(self, Self::Oid | Self::Xid | Self::Cid)
    }
}

/// The catalog's types that are passed on and never computed with. Two values are equal if their
/// texts are, but their order is not that of their texts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum SystemType {
    Acl,
    NodeTree,
    Lsn,
    Inet,
    Tid,
    Xid8,
    Void,
    Cstring,
    AnyArray,
    Snapshot,
    TxidSnapshot,
    Ndistinct,
    Dependencies,
    McvList,
    Statistic,
}

/// The type of a row.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RecordType {
    /// That of a table's row type, or [`RECORD_OID`].
    pub oid: u32,
    /// The table's name, or `record`.
    pub name: String,
    /// The name and type of each field.
    pub fields: Vec<(String, Type)>,
}

impl Type {
    /// `oid`
    pub const OID: Type = Type::Oid(OidKind::Oid);

    /// `int2vector`
    pub fn int2vector() -> Type {
        Self::Vector(Arc::new(Self::Int2))
    }

    /// `oidvector`
    pub fn oidvector() -> Type {
        Self::Vector(Arc::new(Self::OID))
    }

    /// The anonymous `record` with these fields.
    pub fn record(fields: Vec<(String, Type)>) -> Type {
        Self::Record(Arc::new(RecordType { oid: RECORD_OID, name: "record".to_owned(), fields }))
    }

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

    /// The type of an array's or a vector's elements.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Self::Array(element) | Self::Vector(element) | Self::ZeroBased(element) => {
                Some(element.as_ref())
            }
            _ => None,
        }
    }

    /// The subscript of an array's first element.
    pub fn lower_bound(&self) -> i64 {
        i64::from(!matches!(self, Self::Vector(_) | Self::ZeroBased(_)))
    }

    /// The names and types of a record's fields.
    pub fn fields(&self) -> Option<&[(String, Type)]> {
        match self {
            Self::Record(record) => Some(record.fields.as_slice()),
            _ => None,
        }
    }

    /// Whether it passes `test`, or an element or field at any depth does.
    pub fn contains(&self, test: fn(&Type) -> bool) -> bool {
        test(self)
            || self.element().is_some_and(|element| element.contains(test))
            || self.fields().unwrap_or_default().iter().any(|(_, field)| field.contains(test))
    }

    /// The same arrays and records around the scalar types that `change` gives.
    pub(super) fn map_scalars(&self, change: fn(&Type) -> Type) -> Type {
        match self {
            Self::Array(element) => Self::array_of(element.map_scalars(change)),
            Self::ZeroBased(element) => Self::ZeroBased(Arc::new(element.map_scalars(change))),
            Self::Record(record) => {
                let fields = record.fields.iter();
                let fields = fields.map(|(name, ty)| (name.clone(), ty.map_scalars(change)));
                Self::Record(Arc::new(RecordType {
                    oid: record.oid,
                    name: record.name.clone(),
                    fields: fields.collect(),
                }))
            }
            _ => change(self),
        }
    }

    /// The type that holds its values when each reference in them is a name.
    pub fn with_names(&self) -> Type {
        self.map_scalars(|ty| if ty.is_reference() { Type::Text } else { ty.clone() })
    }

    /// Whether it is `regclass` or another `reg*` type.
    pub fn is_reference(&self) -> bool {
        matches!(self, Self::Oid(kind) if kind.is_reference())
    }

    /// Whether it is `text`, `varchar`, `char(n)` or `name`.
    pub fn is_string(&self) -> bool {
        matches!(self, Self::Text | Self::Varchar | Self::Bpchar | Self::Name)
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

/// Postgres's `record`, the type of a row that is no table's.
pub const RECORD_OID: u32 = 2249;

/// Postgres's `unknown`, which some drivers declare for a parameter that they leave open.
pub const UNKNOWN_OID: u32 = 705;
