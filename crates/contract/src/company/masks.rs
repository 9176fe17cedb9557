//! A company's named mask, which picks a mask by the type of what it is put on.

use pactgate_sql::functions::{self, Mask};
use pactgate_sql::spelling::suggest;
use pactgate_sql::value::Type;

use super::file::check_syntax;
use crate::document::{Field, Findings, Located};
use crate::odcs::{MaskChoice, selectors};

/// Types that take the same masks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Family {
    Text,
    Integer,
    Number,
    Boolean,
    Date,
    Timestamp,
    Binary,
    Uuid,
    Json,
    /// Every type outside these, and each family that has no mask of its own.
    Other,
}

/// Each family's key, and a type that stands for it.
const FAMILIES: [(&str, Family, Option<Type>); 10] = [
    ("text", Family::Text, Some(Type::Text)),
    ("integer", Family::Integer, Some(Type::Int8)),
    ("number", Family::Number, Some(Type::Numeric(None))),
    ("boolean", Family::Boolean, Some(Type::Bool)),
    ("date", Family::Date, Some(Type::Date)),
    ("timestamp", Family::Timestamp, Some(Type::Timestamp)),
    ("binary", Family::Binary, Some(Type::Bytea)),
    ("uuid", Family::Uuid, Some(Type::Uuid)),
    ("json", Family::Json, Some(Type::Jsonb)),
    ("other", Family::Other, None),
];

static NULL: MaskChoice = MaskChoice::Named(Mask::ReplaceWithNull);

/// An entry under a policy file's `masks`.
#[derive(Clone, Debug)]
pub struct MasksByType {
    pub name: Located<String>,
    /// Each is built in, or SQL.
    pub masks: Vec<(Family, MaskChoice)>,
}

impl Family {
    /// Every family.
    pub fn all() -> [Self; 10] {
        FAMILIES.map(|(_, family, _)| family)
    }

    /// Its key in a named mask.
    pub fn name(self) -> &'static str {
        FAMILIES.into_iter().find(|(_, family, _)| *family == self).map_or("other", |(key, ..)| key)
    }

    /// Whether a built-in mask suits it. `time` stands for the other types, since it takes the
    /// most.
    pub fn takes(self, mask: Mask) -> bool {
        let own = FAMILIES.into_iter().find(|(_, family, _)| *family == self);
        functions::mask(mask, &own.and_then(|(.., ty)| ty).unwrap_or(Type::Time)).is_some()
    }

    pub fn of(ty: &Type) -> Self {
        match ty {
            Type::Text | Type::Varchar | Type::Bpchar => Self::Text,
            Type::Other(other) if other.textual && other.name != "name" => Self::Text,
            Type::Int2 | Type::Int4 | Type::Int8 => Self::Integer,
            Type::Float4 | Type::Float8 | Type::Numeric(_) => Self::Number,
            Type::Bool => Self::Boolean,
            Type::Date => Self::Date,
            Type::Timestamp | Type::TimestampTz => Self::Timestamp,
            Type::Bytea => Self::Binary,
            Type::Uuid => Self::Uuid,
            Type::Json | Type::Jsonb => Self::Json,
            Type::Time | Type::Interval | Type::Array(_) | Type::Other(_) => Self::Other,
            // Only the catalog and clients' expressions have these.
            Type::Name
            | Type::Char
            | Type::Bit
            | Type::Varbit
            | Type::Oid(_)
            | Type::System(_)
            | Type::Vector(_)
            | Type::ZeroBased(_)
            | Type::Record(_) => Self::Other,
        }
    }
}

impl MasksByType {
    /// The mask for a family: its own, else that of `other`, else `replace-with-null`.
    pub fn of(&self, family: Family) -> &MaskChoice {
        let given = |wanted: Family| self.masks.iter().find(|(family, _)| *family == wanted);
        given(family).or_else(|| given(Family::Other)).map_or(&NULL, |(_, mask)| mask)
    }

    pub fn has_sql(&self) -> bool {
        self.masks.iter().any(|(_, mask)| matches!(mask, MaskChoice::Sql(_)))
    }

    pub(super) fn read(field: Field<'_>, found: &mut Findings) -> Option<Self> {
        if Mask::ALL.iter().any(|mask| mask.name() == field.key.trim()) {
            let message = format!("`{}` is a built-in mask", field.key);
            found.error(field.span, message, "choose another name");
        }
        let fields = field.filled(found).fields(&FAMILIES.map(|(key, ..)| key), found)?;
        let mut masks = Vec::new();
        for (key, family, ty) in FAMILIES {
            let Some(mask) = fields.get(key).and_then(|field| selectors::mask(field, found)) else {
                continue;
            };
            let suits = |mask: &Mask| ty.iter().all(|ty| functions::mask(*mask, ty).is_some());
            let suited = || Mask::ALL.into_iter().filter(suits).map(Mask::name);
            match &mask.value {
                MaskChoice::Sql(sql) => {
                    check_syntax(Located { value: sql, span: mask.span }, found)
                }
                MaskChoice::Named(named) if !suits(named) => {
                    let message = format!("mask `{}` does not suit `{key}`", named.name());
                    let hint = format!("use {}", Vec::from_iter(suited()).join(", "));
                    found.error(mask.span, message, hint);
                }
                MaskChoice::ByType(name) => {
                    found.error(
                        mask.span,
                        format!("unknown mask `{name}`"),
                        suggest(name, suited()),
                    );
                }
                MaskChoice::Named(_) | MaskChoice::Fields(_) => {}
            }
            masks.push((family, mask.value));
        }
        Some(Self { name: Located { value: field.key.trim().to_owned(), span: field.span }, masks })
    }
}
