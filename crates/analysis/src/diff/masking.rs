//! One mask as a comparison sees it, and whether it can show more than another.

use std::rc::Rc;

use pactgate_contract::company::{Family, MasksByType};
use pactgate_contract::odcs::{FieldPath, MaskChoice, Object, Property};
use pactgate_sql::functions::Mask;
use pactgate_sql::value::Type;

use super::conditions::without_tags;
use crate::model::Term;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Masking {
    pub name: Rc<str>,
    /// Whether its result depends on nothing but the cell.
    pub is_closed: bool,
    parts: Parts,
}

/// Each field's mask, or `None` for a hidden one.
type Fields = [(FieldPath, Option<Masking>)];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Parts {
    Whole,
    /// A named mask on a column whose type is not known exactly: the mask for each family that the
    /// column may be of.
    ByFamily(Rc<[(Family, Rc<str>)]>),
    Fields(Rc<Fields>),
}

/// The families that the engine's type for a column may be of. They follow what `drift` accepts.
pub(super) fn families(property: &Property) -> Vec<Family> {
    match &property.declared_type {
        None => Family::all().to_vec(),
        Some(Type::Array(_)) => vec![Family::Json, Family::Other],
        Some(ty) if property.is_physical => vec![Family::of(ty)],
        Some(Type::Text) => vec![Family::Text, Family::Binary, Family::Uuid, Family::Other],
        Some(Type::Date) => vec![Family::Date, Family::Timestamp, Family::Other],
        Some(ty) if Family::of(ty) == Family::Number => vec![Family::Integer, Family::Number],
        Some(ty) => vec![Family::of(ty)],
    }
}

impl Masking {
    pub fn whole(name: &str, is_closed: bool) -> Self {
        Self { name: name.into(), is_closed, parts: Parts::Whole }
    }

    pub fn null() -> Self {
        Self::whole(Mask::ReplaceWithNull.name(), true)
    }

    /// A built-in or an SQL mask. Any other is known here by its name alone.
    pub fn plain(mask: &MaskChoice, object: &Object, property: &Property) -> Self {
        match mask {
            MaskChoice::Named(mask) => Self::whole(mask.name(), true),
            MaskChoice::Sql(sql) => {
                let sql = without_tags(sql, object);
                let term = Term::parse(&sql);
                let mut is_closed = term.is_ok();
                if let Ok(term) = &term {
                    let own = &property.name.value;
                    term.visit(&mut |part| {
                        is_closed &= !matches!(part, Term::Name(_, name) if name != own);
                    });
                }
                Self::whole(&format!("`{}`", sql.trim()), is_closed)
            }
            MaskChoice::ByType(name) => Self::whole(&format!("the unknown mask {name}"), false),
            MaskChoice::Fields(_) => Self::whole("masks on fields", false),
        }
    }

    /// What a named mask comes to for these families.
    pub fn by_type(
        masks: &MasksByType,
        families: &[Family],
        plain: impl Fn(&MaskChoice) -> Self,
    ) -> Self {
        let each: Vec<Self> = families.iter().map(|family| plain(masks.of(*family))).collect();
        if let [first, rest @ ..] = each.as_slice()
            && rest.iter().all(|other| other == first)
        {
            return first.clone();
        }
        let written = masks
            .masks
            .iter()
            .filter(|(family, _)| *family == Family::Other || families.contains(family))
            .map(|(family, mask)| format!("{}: {}", family.name(), plain(mask).name));
        let names = each.iter().map(|mask| Rc::clone(&mask.name));
        Self {
            name: format!("{} ({})", masks.name.value, Vec::from_iter(written).join(", ")).into(),
            is_closed: each.iter().all(|mask| mask.is_closed),
            parts: Parts::ByFamily(families.iter().copied().zip(names).collect()),
        }
    }

    pub fn of_fields(fields: Vec<(FieldPath, Option<Self>)>) -> Self {
        let described = fields.iter().map(|(path, mask)| {
            format!("{path}: {}", mask.as_ref().map_or("hidden", |mask| &*mask.name))
        });
        let name = format!("fields ({})", Vec::from_iter(described).join(", "));
        let is_closed = fields.iter().all(|(_, mask)| mask.iter().all(|mask| mask.is_closed));
        Self { name: name.into(), is_closed, parts: Parts::Fields(fields.into()) }
    }

    pub fn is_null(&self) -> bool {
        &*self.name == Mask::ReplaceWithNull.name()
    }

    /// Whether what it leaves of a value can be worked out from what `old` leaves.
    pub fn is_within(&self, old: &Self) -> bool {
        match (&self.parts, &old.parts) {
            _ if self == old => true,
            (Parts::Fields(new), Parts::Fields(old)) => {
                self.is_closed && old.iter().all(|(path, mask)| covers(new, path, mask.as_ref()))
            }
            (Parts::Whole, Parts::Whole) => false,
            _ => {
                let both = |family: Family| self.on(family).zip(old.on(family));
                let shared = Vec::from_iter(Family::all().into_iter().filter_map(both));
                let null = Mask::ReplaceWithNull.name();
                !shared.is_empty() && shared.into_iter().all(|(new, old)| new == old || new == null)
            }
        }
    }

    /// Its mask on a column of a family, unless that cannot be served under it.
    fn on(&self, family: Family) -> Option<&str> {
        match &self.parts {
            Parts::Whole => {
                let built_in = Mask::ALL.into_iter().find(|mask| mask.name() == &*self.name);
                built_in.is_none_or(|mask| family.takes(mask)).then_some(&*self.name)
            }
            Parts::ByFamily(masks) => {
                masks.iter().find(|(own, _)| *own == family).map(|(_, name)| &**name)
            }
            Parts::Fields(_) => None,
        }
    }
}

/// Whether `fields` leave no more of one field than `old` does. A NULL shows that a key is there.
fn covers(fields: &Fields, FieldPath(field): &FieldPath, old: Option<&Masking>) -> bool {
    let mut around = fields.iter().filter(|(path, _)| field.starts_with(&path.0));
    around.any(|(path, mask)| match mask {
        None => true,
        Some(mask) if path.0.len() < field.len() => mask.is_null(),
        Some(mask) => old.is_some_and(|old| mask == old || mask.is_null()),
    })
}
