//! The ids of the graph's nodes, and the datasets that names in contracts mean.

use std::collections::HashMap;

use pactgate_contract::odcs::{Contract, Object, Property};

/// A database, a schema, a contract and one of its objects.
pub type Dataset<'a> = (&'a str, &'a str, &'a Contract, &'a Object);

pub(super) fn name_of((database, schema, _, object): Dataset<'_>) -> String {
    format!("{database}.{schema}.{}", object.name.value)
}

pub(super) fn dataset_id(dataset: Dataset<'_>) -> String {
    format!("dataset:{}", name_of(dataset))
}

/// The id of a column's node.
pub(super) fn id_of(dataset: Dataset<'_>, column: &str) -> String {
    format!("column:{}.{column}", name_of(dataset))
}

pub(super) fn mentioned<'a>(
    object: &'a Object,
    sql: &str,
) -> impl Iterator<Item = &'a Property> + use<'a> {
    object.mentioned(sql).into_iter().filter_map(|column_id| object.all().nth(column_id))
}

/// Datasets by their names and their tables', in lower case.
pub(super) struct Index<'a>(HashMap<String, Vec<Dataset<'a>>>);

impl<'a> Index<'a> {
    pub fn of(all: &[Dataset<'a>]) -> Self {
        let mut index = HashMap::<_, Vec<_>>::new();
        for &dataset in all {
            let (.., object) = dataset;
            for name in [&object.name].into_iter().chain(&object.physical_name) {
                index.entry(name.value.to_ascii_lowercase()).or_default().push(dataset);
            }
        }
        Self(index)
    }

    /// The dataset that the last parts of a dotted name mean, seen from `own`.
    pub fn find(&self, own: Dataset<'_>, parts: &[&str]) -> Option<Dataset<'a>> {
        let (own_database, own_schema, ..) = own;
        let (name, qualifiers) = parts.split_last()?;
        let named = self.0.get(&name.to_ascii_lowercase())?.iter().copied();
        let meant = named.filter(|&(database, schema, ..)| {
            database == own_database
                && qualifiers.last().is_none_or(|qualifier| *qualifier == schema)
        });
        meant.min_by_key(|&(_, schema, ..)| schema != own_schema)
    }
}
