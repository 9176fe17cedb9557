//! A principal's datasets, as they may be described to that principal.
#![allow(missing_docs, reason = "shared with the proxy, and not a stable API")]

use std::sync::Arc;

use super::Access;
use crate::contract::Contract;
use crate::sql::{mentions, truncate_name};
use crate::value::Type;

pub struct Outline {
    pub schema: String,
    pub name: String,
    pub contract: Arc<Contract>,
    pub snapshot: Option<i64>,
    /// Each column, dimension and measure: its name, its type, and `clear`, `conditional` or
    /// `masked`.
    pub fields: Vec<(String, Type, &'static str)>,
    access: Arc<Access>,
}

impl Outline {
    /// Whether a text about the dataset names nothing that the principal lacks.
    pub fn may_tell(&self, text: &str) -> bool {
        self.access.may_tell(&self.schema, &self.name, text)
    }
}

/// A measure over masked values is no more real than they are.
fn inherit_masks(dataset: &super::Dataset, fields: &mut [(String, Type, &'static str)]) {
    let rank =
        |access: &&str| ["clear", "conditional", "masked"].iter().position(|it| it == access);
    let formulas: Vec<_> = dataset
        .computed()
        .filter_map(|(_, property, _)| {
            let place = |name: &str| fields.iter().position(|it| it.0 == name);
            let inputs = mentions(&property.formula.as_ref()?.sql.value);
            Some((
                place(truncate_name(&property.name.value))?,
                inputs.iter().filter_map(|(_, name)| place(name)).collect::<Vec<_>>(),
            ))
        })
        .collect();
    let mut is_settled = false;
    while !std::mem::replace(&mut is_settled, true) {
        for (own, inputs) in &formulas {
            let worst = inputs
                .iter()
                .chain([own])
                .filter_map(|it| Some(fields.get(*it)?.2))
                .max_by_key(rank);
            if let Some((field, worst)) = fields.get_mut(*own).zip(worst) {
                is_settled &= std::mem::replace(&mut field.2, worst) == worst;
            }
        }
    }
}

impl Access {
    /// Of all that it has, or of those with this name.
    #[doc(hidden)]
    pub fn outlines(self: &Arc<Self>, name: Option<&str>) -> Vec<Outline> {
        let outline = |view: Arc<super::View>| {
            let dataset = &view.dataset;
            let columns = view
                .columns
                .iter()
                .map(|it| (it.name.clone(), it.physical.ty.clone(), it.exposure.name()));
            let measures = view.measures.iter().filter_map(|it| {
                let (.., ty) = dataset.computed().find(|(place, ..)| *place == it.place)?;
                Some((
                    it.name.clone(),
                    ty.clone(),
                    if it.masks.is_empty() { "clear" } else { "masked" },
                ))
            });
            let mut fields: Vec<_> = columns.chain(measures).collect();
            inherit_masks(dataset, &mut fields);
            Outline {
                schema: dataset.schema.clone(),
                name: dataset.name.clone(),
                contract: Arc::clone(&dataset.contract),
                snapshot: dataset.table.snapshot,
                access: Arc::clone(self),
                fields,
            }
        };
        let is_wanted = |it: &super::Dataset| {
            name.is_none_or(|name| it.name == name || format!("{}.{}", it.schema, it.name) == name)
        };
        self.views(is_wanted).map(outline).collect()
    }
}
