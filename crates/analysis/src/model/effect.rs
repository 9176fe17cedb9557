//! A rule's treatment of a column, with its masks looked up and their SQL parsed.

use std::sync::Arc;

use pactgate_contract::company::{Company, Family};
use pactgate_contract::odcs::{FieldMasks, FieldPath, MaskChoice, Object, Rule};
use pactgate_contract::table::TableColumn;
use pactgate_sql::functions::Mask;
use pactgate_sql::value::Type;

use super::{Cell, Datum, Known, Term, UNSUPPORTED, fields, masks, treatment};

/// What reports call a mask that is written in SQL.
pub const CUSTOM_MASK: &str = "custom mask";

pub(super) enum Effect {
    Shows,
    Hides,
    Masks(Box<Masking>),
}

pub(super) enum Masking {
    Named(Mask),
    Sql(Known<Term>),
    /// One of the company's, by its name, and what it gives each family of types.
    ByType(String, Vec<(Family, Masking)>),
    /// The mask on the whole column, and then those on its fields.
    Fields(Option<Box<Masking>>, Arc<FieldMasks>),
}

/// An effect as a report tells it.
#[derive(PartialEq)]
pub(super) enum Outcome {
    Shows,
    Hides,
    Masks(Vec<String>),
}

impl Effect {
    pub fn of(rule: &Rule, object: &Object, column_id: usize, company: &Company) -> Self {
        match treatment(rule, object, column_id) {
            None => Self::Hides,
            Some(None) => Self::Shows,
            Some(Some(mask)) => Self::Masks(Box::new(Masking::of(&mask, object, company))),
        }
    }

    /// What it does to the field at `path`, which is empty for the whole column.
    pub fn on(&self, path: &[String]) -> Outcome {
        match self {
            Self::Shows => Outcome::Shows,
            Self::Hides => Outcome::Hides,
            Self::Masks(masking) => masking.on(path),
        }
    }

    /// The expressions of its masks.
    pub fn terms(&self) -> Vec<&Known<Term>> {
        match self {
            Self::Shows | Self::Hides => Vec::new(),
            Self::Masks(masking) => masking.terms(),
        }
    }
}

impl Masking {
    fn of(choice: &MaskChoice, object: &Object, company: &Company) -> Self {
        let inner = |choice: &MaskChoice| Self::of(choice, object, company);
        match choice {
            MaskChoice::Named(mask) => Self::Named(*mask),
            MaskChoice::Sql(sql) => Self::Sql(Term::parse_on(sql, object)),
            MaskChoice::ByType(name) => {
                let Some(named) = company.masks(name) else { return Self::Sql(Err(UNSUPPORTED)) };
                let given = named.masks.iter().map(|(family, mask)| match mask {
                    // A file that says this has an error.
                    MaskChoice::ByType(_) => (*family, Self::Sql(Err(UNSUPPORTED))),
                    _ => (*family, inner(mask)),
                });
                Self::ByType(name.clone(), given.collect())
            }
            MaskChoice::Fields(inside) => {
                Self::Fields(inside.whole.as_ref().map(inner).map(Box::new), Arc::clone(inside))
            }
        }
    }

    fn terms(&self) -> Vec<&Known<Term>> {
        match self {
            Self::Named(_) | Self::Fields(None, _) => Vec::new(),
            Self::Sql(term) => vec![term],
            Self::ByType(_, given) => given.iter().flat_map(|(_, mask)| mask.terms()).collect(),
            Self::Fields(Some(whole), _) => whole.terms(),
        }
    }

    fn on(&self, path: &[String]) -> Outcome {
        let name = match self {
            Self::Named(mask) => mask.name(),
            Self::Sql(_) => CUSTOM_MASK,
            Self::ByType(name, _) => name.as_str(),
            Self::Fields(_, inside) => return on_field(inside, path),
        };
        Outcome::Masks(vec![name.to_owned()])
    }

    /// Masks a cell of a column. `compute` gives the value of an expression in its row.
    pub fn apply(
        &self,
        cell: Cell,
        column: &TableColumn,
        (company, key): (&Company, &[u8]),
        compute: &mut dyn FnMut(&Known<Term>) -> Cell,
    ) -> Cell {
        let ty = &column.ty;
        match self {
            _ if cell == Ok(Datum::Null) => cell,
            Self::Named(mask) => masks::apply(*mask, &cell?, ty, key),
            Self::Sql(term) => compute(term),
            Self::ByType(_, given) => {
                let of = |wanted: Family| given.iter().find(|(family, _)| *family == wanted);
                match of(family(ty)).or(of(Family::Other)) {
                    Some((_, mask)) => mask.apply(cell, column, (company, key), compute),
                    None => Ok(Datum::Null),
                }
            }
            Self::Fields(whole, inside) => {
                let value = match whole {
                    Some(mask) => mask.apply(cell, column, (company, key), compute)?,
                    None => cell?,
                };
                match value {
                    Datum::Null => Ok(Datum::Null),
                    _ => fields::apply(&as_stored(inside, column), &value, ty, company, key),
                }
            }
        }
    }
}

/// The fields with their keys as a column has them. A struct's are matched in any letter case.
fn as_stored(masks: &FieldMasks, column: &TableColumn) -> Vec<(FieldPath, Option<MaskChoice>)> {
    let mut fields = masks.fields.clone();
    for (FieldPath(keys), _) in &mut fields {
        let stored = column.shape.as_ref().and_then(|shape| shape.keys(keys).ok());
        if let Some(stored) = stored {
            *keys = stored;
        }
    }
    fields
}

fn on_field(masks: &FieldMasks, path: &[String]) -> Outcome {
    let name = |mask: &MaskChoice| match mask {
        MaskChoice::Named(mask) => mask.name().to_owned(),
        MaskChoice::ByType(name) => name.clone(),
        MaskChoice::Sql(_) | MaskChoice::Fields(_) => CUSTOM_MASK.to_owned(),
    };
    let mut names = Vec::from_iter(masks.whole.as_ref().map(name));
    let mut within = Vec::new();
    for (FieldPath(keys), mask) in &masks.fields {
        match (path.starts_with(keys), mask) {
            (true, None) => return Outcome::Hides,
            (true, Some(mask)) => names.push(name(mask)),
            (false, _) => within.extend(keys.strip_prefix(path).map(|rest| rest.join("."))),
        }
    }
    if !within.is_empty() {
        names.push(format!("masked in part ({})", within.join(", ")));
    }
    if names.is_empty() { Outcome::Shows } else { Outcome::Masks(names) }
}

fn family(ty: &Type) -> Family {
    match ty {
        Type::Int2 | Type::Int4 | Type::Int8 => Family::Integer,
        Type::Numeric(_) | Type::Float4 | Type::Float8 => Family::Number,
        Type::Timestamp | Type::TimestampTz => Family::Timestamp,
        Type::Json | Type::Jsonb => Family::Json,
        Type::Bool => Family::Boolean,
        Type::Date => Family::Date,
        Type::Bytea => Family::Binary,
        Type::Uuid => Family::Uuid,
        Type::Text | Type::Varchar | Type::Bpchar => Family::Text,
        Type::Other(other) if other.textual && other.name != "name" => Family::Text,
        _ => Family::Other,
    }
}
