//! A principal's datasets, as they may be described to that principal.
#![allow(missing_docs, reason = "shared with the proxy, and not a stable API")]

use std::sync::Arc;

use super::Access;
use crate::contract::Contract;
use crate::value::Type;

pub struct Outline {
    pub schema: String,
    pub name: String,
    pub contract: Arc<Contract>,
    pub snapshot: Option<i64>,
    /// Each column, dimension and measure: its name, its type, and `clear`, `conditional` or `masked`.
    pub fields: Vec<(String, Type, &'static str)>,
}

impl Access {
    /// Of all that it has, or of those with this name.
    #[doc(hidden)]
    pub fn outlines(&self, name: Option<&str>) -> Vec<Outline> {
        let outline = |view: Arc<super::View>| {
            let dataset = &view.dataset;
            let columns = view
                .columns
                .iter()
                .map(|it| (it.name.clone(), it.physical.ty.clone(), it.treatment()));
            let measures = view.measures.iter().filter_map(|it| {
                let (.., ty) = dataset.computed().find(|(place, ..)| *place == it.place)?;
                Some((
                    it.name.clone(),
                    ty.clone(),
                    if it.masks.is_empty() { "clear" } else { "masked" },
                ))
            });
            let fields: Vec<_> = columns.chain(measures).collect();
            Outline {
                schema: dataset.schema.clone(),
                name: dataset.name.clone(),
                contract: Arc::clone(&dataset.contract),
                snapshot: dataset.table.snapshot,
                fields,
            }
        };
        let is_wanted = |it: &super::Dataset| {
            name.is_none_or(|name| it.name == name || format!("{}.{}", it.schema, it.name) == name)
        };
        self.views(is_wanted).map(outline).collect()
    }
}
