//! Which types turn into which.

use super::Type;

impl Type {
    /// Whether two types are equal, but for a `numeric`'s digits.
    pub fn same_kind(&self, other: &Type) -> bool {
        match (self, other) {
            (Self::Numeric(_), Self::Numeric(_)) => true,
            (Self::Array(a), Self::Array(b)) => a.same_kind(b),
            _ => self == other,
        }
    }

    /// Whether Postgres turns this type into `to` without being asked.
    pub fn coerces_to(&self, to: &Type) -> bool {
        if let (Some(from), Some(to)) = (self.number_rank(), to.number_rank()) {
            return from <= to;
        }
        match (self, to) {
            (Self::Date, Self::Timestamp | Self::TimestampTz)
            | (Self::Timestamp, Self::TimestampTz)
            | (Self::Time, Self::Interval) => true,
            (Self::Other(other), Self::Text) => other.textual,
            (Self::Array(from), Self::Array(to)) => from.coerces_to(to),
            _ => self == to,
        }
    }

    /// Whether Postgres has an explicit cast from this type to `to`.
    pub fn casts_to(&self, to: &Type) -> bool {
        match (self, to) {
            (Self::Text | Self::Other(_), _)
            | (_, Self::Text | Self::Other(_))
            | (Self::Int4 | Self::Jsonb, Self::Bool)
            | (Self::Bool, Self::Int4)
            | (Self::Json, Self::Jsonb)
            | (Self::Jsonb, Self::Json)
            | (Self::Timestamp | Self::TimestampTz, Self::Date | Self::Time | Self::Timestamp)
            | (Self::Interval, Self::Time) => true,
            (Self::Array(from), Self::Array(to)) => from.casts_to(to),
            _ if to.is_number() => self.is_number() || *self == Self::Jsonb,
            _ => self.coerces_to(to),
        }
    }

    /// The type that a `CASE` or a `UNION` of the two has.
    pub fn common(&self, other: &Type) -> Option<Type> {
        let wider = match (self, other) {
            (Self::Array(a), Self::Array(b)) => return a.common(b).map(Self::array_of),
            // One coerces to the other, but they are of different categories.
            (Self::Time, Self::Interval) | (Self::Interval, Self::Time) => return None,
            _ if other.coerces_to(self) => self,
            _ if self.coerces_to(other) => other,
            _ => return None,
        };
        Some(match (wider, self.digits(), other.digits()) {
            (Self::Numeric(_), Some(a), Some(b)) => {
                let whole =
                    a.precision.saturating_sub(a.scale).max(b.precision.saturating_sub(b.scale));
                Self::numeric(whole.into(), a.scale.max(b.scale).into())
            }
            (Self::Numeric(_), _, _) => Self::Numeric(None),
            _ => wider.clone(),
        })
    }

    /// A number coerces to any type of a higher rank.
    fn number_rank(&self) -> Option<u8> {
        match self {
            Self::Int2 => Some(0),
            Self::Int4 => Some(1),
            Self::Int8 => Some(2),
            Self::Numeric(_) => Some(3),
            Self::Float4 => Some(4),
            Self::Float8 => Some(5),
            _ => None,
        }
    }
}
