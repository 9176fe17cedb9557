//! A principal's datasets, as they may be described to that principal.

use std::sync::Arc;

use pactgate_contract::odcs::Contract;
use pactgate_sql::syntax::{mentions, truncate_name};
use pactgate_sql::value::Type;

use super::Access;
use crate::policy::Dataset;
use crate::view::{Exposure, View};

/// One dataset, as far as a principal has it.
pub struct Outline {
    /// Its schema.
    pub schema: String,
    /// Its name.
    pub name: String,
    /// The whole contract. Pass its texts through [`Outline::may_tell`] before showing them.
    pub contract: Arc<Contract>,
    /// The snapshot that it is pinned to.
    pub snapshot: Option<i64>,
    /// Its columns, dimensions and measures.
    pub fields: Vec<Field>,
    access: Arc<Access>,
}

/// A column, a dimension or a measure.
pub struct Field {
    /// Its name.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// How much of its values the principal gets.
    pub exposure: Exposure,
}

impl Outline {
    /// Whether a text about the dataset names nothing that the principal lacks.
    pub fn may_tell(&self, text: &str) -> bool {
        self.access.namespace.model().may_tell(&self.schema, &self.name, text)
    }
}

fn fields(view: &View) -> Vec<Field> {
    let columns = view.columns.iter().map(|column| Field {
        name: column.name.clone(),
        ty: column.physical.ty.clone(),
        exposure: column.exposure,
    });
    let measures = view.measures.iter().filter_map(|measure| {
        let (.., ty) =
            view.dataset.computed().find(|(column_id, ..)| *column_id == measure.column_id)?;
        let exposure = if measure.masks.is_empty() { Exposure::Clear } else { Exposure::Masked };
        Some(Field { name: measure.name.clone(), ty: ty.clone(), exposure })
    });
    let mut fields: Vec<_> = columns.chain(measures).collect();
    inherit_masks(&view.dataset, &mut fields);
    fields
}

/// Makes each computed field's exposure no clearer than that of the fields that it reads.
fn inherit_masks(dataset: &Dataset, fields: &mut [Field]) {
    let index = |name: &str| fields.iter().position(|field| field.name == name);
    let formulas: Vec<(usize, Vec<usize>)> = dataset
        .computed()
        .filter_map(|(_, property, _)| {
            let inputs = mentions(&property.formula.as_ref()?.sql.value);
            let inputs = inputs.iter().filter_map(|(_, name)| index(name)).collect();
            Some((index(truncate_name(&property.name.value))?, inputs))
        })
        .collect();
    let mut is_settled = false;
    while !std::mem::replace(&mut is_settled, true) {
        for (own, inputs) in &formulas {
            let least = inputs.iter().filter_map(|input| Some(fields.get(*input)?.exposure)).max();
            if let Some((field, least)) = fields.get_mut(*own).zip(least)
                && field.exposure < least
            {
                field.exposure = least;
                is_settled = false;
            }
        }
    }
}

impl Access {
    /// Describes every dataset that the principal has, or those with this name.
    pub fn outlines(self: &Arc<Self>, name: Option<&str>) -> Vec<Outline> {
        let outline = |view: Arc<View>| Outline {
            schema: view.dataset.schema.clone(),
            name: view.dataset.name.clone(),
            contract: Arc::clone(&view.dataset.contract),
            snapshot: view.dataset.table.snapshot,
            fields: fields(&view),
            access: Arc::clone(self),
        };
        let is_wanted = |dataset: &Dataset| {
            name.is_none_or(|name| dataset.name == name || dataset.key().to_string() == name)
        };
        self.namespace.views.matching(is_wanted).map(outline).collect()
    }
}
