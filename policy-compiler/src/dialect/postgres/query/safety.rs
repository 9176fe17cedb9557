//! Which comparisons cannot fail, whatever is in a row.
//!
//! Postgres resolves `a = b` by casting one side or both, and a cast can fail: `bigint` to `oid`,
//! `numeric` to `float8`. So a comparison is safe only between types that are known to need no more
//! than a widening.

use pactgate_contract::table::TableColumn;
use pactgate_sql::syntax::ast::TypeName;
use pactgate_sql::value::Type;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Family {
    Bool,
    Integer,
    Numeric,
    Float,
    /// With its collation, unless that is the default: two different ones cannot be compared.
    Text(Option<(String, String)>),
    Date,
    Timestamp,
    TimestampTz,
    Interval,
    /// A type that is safe to compare only with itself.
    Named(String),
}

/// What an expression is, for the barrier.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Class {
    /// A stored or masked value, or an expression of such that cannot fail. With no family, only a
    /// test for NULL is safe.
    Column(Option<Family>),
    /// A string or NULL, which takes the other side's type when the statement is parsed.
    Untyped,
    /// A parameter with no declared type, which does the same, by the number of its token.
    Open(usize),
    /// A number as written.
    Number,
    /// The same for every row. If `late`, it is evaluated only when a row needs it, and may fail
    /// then.
    Constant {
        family: Family,
        late: bool,
    },
    Array(Box<Class>),
    Row(Vec<Class>),
    /// A condition that cannot fail.
    Test,
    /// `IN` or `EXISTS` that Postgres is sure to turn into a join if it is a conjunct by itself.
    /// Its subquery then meets only rows that have passed their filter.
    Join,
    /// The result of an aggregate, which is computed from visible rows.
    Aggregate(Family),
    Other(Option<Family>),
}

impl Family {
    pub fn of_type(ty: &Type) -> Option<Self> {
        Some(match ty {
            Type::Bool => Self::Bool,
            Type::Int2 | Type::Int4 | Type::Int8 => Self::Integer,
            Type::Numeric(_) => Self::Numeric,
            Type::Float4 | Type::Float8 => Self::Float,
            Type::Text => Self::Text(None),
            Type::Date => Self::Date,
            Type::Timestamp => Self::Timestamp,
            Type::TimestampTz => Self::TimestampTz,
            Type::Interval => Self::Interval,
            Type::Uuid | Type::Bytea | Type::Time => Self::Named(ty.catalog_name()),
            // No comparison of any other type is taken to be safe.
            _ => return None,
        })
    }

    pub fn of_column(column: &TableColumn) -> Option<Self> {
        match &column.ty {
            Type::Text => Some(Self::Text(column.collation.clone())),
            Type::Other(other) if other.schema == "pg_catalog" && other.name == "bpchar" => {
                Some(Self::Text(column.collation.clone()))
            }
            Type::Other(other) if column.compares_safely && column.collation.is_none() => {
                Some(Self::Named(format!("{}.{}", other.schema, other.name)))
            }
            ty => Self::of_type(ty),
        }
    }

    /// The family of the type `name`, which has a collation of its own.
    pub fn name() -> Self {
        Self::Text(Some(("pg_catalog".to_owned(), "C".to_owned())))
    }

    /// `schema` is where the name was found.
    pub fn of_name(schema: &str, ty: &TypeName) -> Option<Self> {
        match Type::from_catalog_name(&ty.name).filter(|_| schema == "pg_catalog") {
            _ if schema == "pg_catalog" && ty.name == "name" => Some(Self::name()),
            Some(known) => Self::of_type(&known),
            None if schema == "pg_catalog" && ty.name == "bpchar" => Some(Self::Text(None)),
            None => Some(Self::Named(format!("{schema}.{}", ty.name))),
        }
    }

    pub fn is_exact(&self) -> bool {
        matches!(self, Self::Integer | Self::Numeric)
    }

    pub fn is_moment(&self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::TimestampTz)
    }

    pub fn compares_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text(Some(one)), Self::Text(Some(other))) => one == other,
            (Self::Text(_), Self::Text(_)) => true,
            (Self::Integer, Self::Numeric | Self::Float)
            | (Self::Numeric | Self::Float, Self::Integer) => true,
            _ => self == other || self.is_moment() && other.is_moment(),
        }
    }
}

impl Class {
    pub const UNKNOWN: Self = Self::Other(None);

    pub fn constant(family: Family, late: bool) -> Self {
        Self::Constant { family, late }
    }

    pub fn family(&self) -> Option<Family> {
        match self {
            Self::Column(family) | Self::Other(family) => family.clone(),
            Self::Constant { family, .. } | Self::Aggregate(family) => Some(family.clone()),
            Self::Test | Self::Join => Some(Family::Bool),
            Self::Untyped | Self::Open(_) | Self::Number | Self::Array(_) | Self::Row(_) => None,
        }
    }

    pub fn is_late(&self) -> bool {
        match self {
            Self::Array(element) => element.is_late(),
            _ => matches!(self, Self::Constant { late: true, .. }),
        }
    }

    /// Whether it is the same for every row.
    pub fn is_constant(&self) -> bool {
        matches!(
            self,
            Self::Untyped | Self::Open(_) | Self::Number | Self::Constant { .. } | Self::Array(_)
        )
    }

    /// Whether it is a single value of a known kind, which can be evaluated for any row.
    pub fn cannot_fail(&self) -> bool {
        matches!(
            self,
            Self::Column(Some(_))
                | Self::Untyped
                | Self::Open(_)
                | Self::Number
                | Self::Constant { late: false, .. }
                | Self::Test
                | Self::Aggregate(_)
        )
    }

    /// Whether evaluating it as a condition cannot fail.
    pub fn is_safe_test(&self) -> bool {
        let bool = Some(Family::Bool);
        matches!(self, Self::Test | Self::Untyped | Self::Open(_))
            || self.family() == bool && matches!(self, Self::Column(_) | Self::Constant { .. })
    }

    /// Whether comparing it with `other` cannot fail, once any late constant is known not to.
    pub fn compares_with(&self, other: &Self) -> bool {
        self.accepts(other) || other.accepts(self)
    }

    fn accepts(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Column(Some(family)) | Self::Constant { family, .. }, other) => match other {
                Self::Untyped => true,
                Self::Open(_) => matches!(self, Self::Column(_)),
                Self::Number => family.is_exact() || *family == Family::Float,
                // Two constants of a type that the engine defines may have any operator between
                // them.
                Self::Constant { family: Family::Named(_), .. } if self.is_constant() => false,
                Self::Column(Some(theirs)) | Self::Constant { family: theirs, .. } => {
                    family.compares_with(theirs)
                }
                _ => false,
            },
            (Self::Aggregate(family), Self::Number) => family.is_exact(),
            // Postgres works these out before it reads a row.
            (Self::Untyped | Self::Number, Self::Untyped | Self::Number) => true,
            _ => false,
        }
    }

    /// Whichever of several constants `COALESCE` or the like picks.
    pub fn one_of(choices: &[Self]) -> Self {
        let mut families =
            choices.iter().filter(|class| **class != Self::Untyped).map(|class| match class {
                Self::Number => Some(Family::Numeric),
                Self::Constant { family, .. } => {
                    Some(if family.is_exact() { Family::Numeric } else { family.clone() })
                }
                _ => None,
            });
        let first = families
            .next()
            .flatten()
            .filter(|first| families.all(|other| other.as_ref() == Some(first)));
        first.map_or(Self::UNKNOWN, |family| Self::constant(family, true))
    }

    /// `left operator right` for an arithmetic operator.
    pub fn arithmetic(left: &Self, operator: &str, right: &Self) -> Self {
        let family = |class: &Self| {
            if *class == Self::Number { Some(Family::Numeric) } else { class.family() }
        };
        let result = match (family(left), operator, family(right)) {
            // A number as written may be either, and Numeric is the one that allows less.
            (Some(Family::Integer), "+" | "-" | "*" | "/" | "%", Some(Family::Integer)) => {
                Family::Integer
            }
            (Some(one), "+" | "-" | "*" | "/" | "%", Some(other))
                if one.is_exact() && other.is_exact() =>
            {
                Family::Numeric
            }
            (one, "||", other)
                if [(left, &one), (right, &other)].iter().all(|(class, family)| {
                    **class == Self::Untyped || **family == Some(Family::Text(None))
                }) =>
            {
                Family::Text(None)
            }
            (Some(Family::Date), "+" | "-", Some(days)) if days.is_exact() => Family::Date,
            (Some(Family::Date | Family::Timestamp), "+" | "-", Some(Family::Interval)) => {
                Family::Timestamp
            }
            (Some(Family::TimestampTz), "+" | "-", Some(Family::Interval)) => Family::TimestampTz,
            (Some(Family::Interval), "*", Some(times))
            | (Some(times), "*", Some(Family::Interval))
                if times.is_exact() =>
            {
                Family::Interval
            }
            _ => return Self::UNKNOWN,
        };
        match (left, right) {
            (Self::Number, Self::Number) => Self::Number,
            _ if left.is_constant() && right.is_constant() => Self::constant(result, true),
            _ => Self::Other(Some(result)),
        }
    }
}
