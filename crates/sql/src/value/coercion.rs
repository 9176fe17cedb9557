//! Which types turn into which.

use std::sync::Arc;

use super::{OidKind, SystemType, Type};

impl Type {
    /// Whether two types are equal, but for a `numeric`'s digits.
    pub fn same_kind(&self, other: &Type) -> bool {
        match (self, other) {
            (Self::Numeric(_), Self::Numeric(_)) => true,
            (Self::Array(a), Self::Array(b)) | (Self::ZeroBased(a), Self::ZeroBased(b)) => {
                a.same_kind(b)
            }
            (Self::Record(_), Self::Record(_)) => self.parts_pass(other, Self::same_kind),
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
            | (Self::Time, Self::Interval)
            | (Self::Name | Self::Char | Self::System(SystemType::NodeTree), Self::Text)
            | (Self::Text | Self::Varchar, Self::Oid(OidKind::Class))
            | (Self::Bit | Self::Varbit, Self::Bit | Self::Varbit) => true,
            (Self::Text | Self::Varchar | Self::Bpchar, _) => to.is_string(),
            (Self::Other(other), Self::Text) => other.textual,
            (Self::Int2 | Self::Int4 | Self::Int8, Self::Oid(_)) => to.is_object_id(),
            (Self::Oid(from), Self::Oid(kind)) => match (from, kind) {
                (OidKind::Oid, _) => to.is_object_id(),
                (_, OidKind::Oid) => self.is_object_id(),
                (OidKind::Proc, OidKind::Procedure)
                | (OidKind::Procedure, OidKind::Proc)
                | (OidKind::Oper, OidKind::Operator)
                | (OidKind::Operator, OidKind::Oper) => true,
                _ => from == kind,
            },
            _ => self == to || self.parts_pass(to, Self::coerces_to),
        }
    }

    /// Whether Postgres has an explicit cast from this type to `to`.
    pub fn casts_to(&self, to: &Type) -> bool {
        match (self, to) {
            _ if self.is_string() || to.is_string() => true,
            (Self::Other(_), _)
            | (_, Self::Other(_))
            | (Self::Int4, Self::Char)
            | (Self::Char, Self::Int4)
            | (Self::Int4 | Self::Int8, Self::Bit)
            | (Self::Bit, Self::Int4 | Self::Int8)
            | (Self::Int4 | Self::Jsonb, Self::Bool)
            | (Self::Bool, Self::Int4)
            | (Self::Json, Self::Jsonb)
            | (Self::Jsonb, Self::Json)
            | (Self::Timestamp | Self::TimestampTz, Self::Date | Self::Time | Self::Timestamp)
            | (Self::Interval, Self::Time) => true,
            (Self::Oid(_), Self::Int4 | Self::Int8) => self.is_object_id(),
            _ if to.is_number() => self.is_number() || *self == Self::Jsonb,
            _ => self.coerces_to(to) || self.parts_pass(to, Self::casts_to),
        }
    }

    /// The type that an explicit cast to `to` gives. An array keeps its lower bound.
    pub fn cast_result(&self, to: &Type) -> Type {
        match to {
            Self::Array(element) if self.lower_bound() == 0 => Self::ZeroBased(Arc::clone(element)),
            _ => to.clone(),
        }
    }

    /// The type that a `CASE` or a `UNION` of the two has.
    pub fn common(&self, other: &Type) -> Option<Type> {
        if self == other {
            return Some(self.clone());
        }
        if let (Some(a), Some(b)) = (self.element(), other.element()) {
            let counts_from_0 = self.lower_bound() == 0 && other.lower_bound() == 0;
            let element = Arc::new(a.common(b)?);
            return Some(if counts_from_0 {
                Self::ZeroBased(element)
            } else {
                Self::Array(element)
            });
        }
        if let (Some(a), Some(b)) = (self.fields(), other.fields()) {
            let fields =
                a.iter().zip(b).map(|((name, a), (_, b))| Some((name.clone(), a.common(b)?)));
            return fields
                .collect::<Option<Vec<_>>>()
                .filter(|_| a.len() == b.len())
                .map(Self::record);
        }
        let wider = match (self, other) {
            (Self::Other(engine), string) | (string, Self::Other(engine)) if string.is_string() => {
                return engine.textual.then_some(Self::Text);
            }
            // One coerces to the other, but they are of different categories.
            (Self::Time, Self::Interval) | (Self::Interval, Self::Time) => return None,
            _ if self.is_string() != other.is_string() => return None,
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

    /// Whether it is `oid` or a reference, and so not a transaction's or a command's number.
    fn is_object_id(&self) -> bool {
        *self == Self::OID || self.is_reference()
    }

    /// Whether both are arrays or both are records, and each part passes `test` with its peer.
    fn parts_pass(&self, to: &Type, test: fn(&Type, &Type) -> bool) -> bool {
        match (self, to) {
            (Self::Array(from) | Self::Vector(from) | Self::ZeroBased(from), Self::Array(to))
            | (Self::Vector(from) | Self::ZeroBased(from), Self::ZeroBased(to)) => test(from, to),
            (Self::Record(from), Self::Record(to)) => {
                from.fields.len() == to.fields.len()
                    && from.fields.iter().zip(&to.fields).all(|((_, from), (_, to))| test(from, to))
            }
            _ => false,
        }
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
