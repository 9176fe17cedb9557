//! What the audit log says that a query reads. It is the same for all queries of one shape.

use std::collections::BTreeMap;
use std::sync::Arc;

use pactgate_contract::odcs::Rule;
use pactgate_contract::table::Table;
use pactgate_sql::error::{Result, SqlError};
use serde_json::value::{RawValue, to_raw_value};

use crate::view::{Exposure, Reads, View};

/// One dataset in a statement's audit record. The fields are in the order in which they are stored.
#[derive(serde::Serialize)]
pub struct DatasetRead<'a> {
    /// The columns that are read, and how much of each is shown.
    pub columns: BTreeMap<&'a str, Exposure>,
    /// Those of its rules that are the company's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub company_rules: Vec<CompanyRule>,
    /// The contract's `id`.
    pub contract: Option<&'a str>,
    /// Its `version`.
    pub contract_version: Option<&'a str>,
    /// The names of the grants that apply.
    pub grants: Vec<&'a str>,
    /// The dataset's name.
    pub name: &'a str,
    /// The names of the restrictions that apply.
    pub restrictions: Vec<&'a str>,
    /// The dataset's schema.
    pub schema: &'a str,
    /// The snapshot's id. It is text, because JSON readers round a number of 19 digits.
    pub snapshot: Option<String>,
}

/// A company rule that applies, and where it is written.
#[derive(Clone, Debug, serde::Serialize)]
pub struct CompanyRule {
    /// The name of its policy file.
    pub file: String,
    /// The rule's own name.
    pub name: String,
}

impl CompanyRule {
    pub(super) fn all_in(view: &View) -> Vec<Self> {
        let of = |rule: &Arc<Rule>| {
            Some(Self { file: rule.policy_file()?.to_owned(), name: rule.name.clone() })
        };
        view.grants.iter().chain(&view.restrictions).filter_map(of).collect()
    }
}

/// The list of [`DatasetRead`], as JSON. `current` has the snapshots of tables that are not pinned.
pub(super) fn datasets(reads: &Reads, current: &[(Arc<Table>, i64)]) -> Result<Box<RawValue>> {
    let mut datasets = Vec::new();
    for (at, view) in reads.views.iter().enumerate() {
        let View { dataset, columns, grants, restrictions, .. } = view.as_ref();
        let found = current.iter().find(|(known, _)| Arc::ptr_eq(known, &dataset.table));
        let read = reads.columns.range((at, 0)..(at + 1, 0));
        let read = read.filter_map(|(_, index)| columns.get(*index));
        datasets.push(DatasetRead {
            columns: read.map(|column| (column.name.as_str(), column.exposure)).collect(),
            contract: dataset.contract.id(),
            contract_version: dataset.contract.version(),
            company_rules: CompanyRule::all_in(view),
            grants: grants.iter().map(|rule| rule.name.as_str()).collect(),
            name: &dataset.name,
            restrictions: restrictions.iter().map(|rule| rule.name.as_str()).collect(),
            schema: &dataset.schema,
            snapshot: dataset.table.snapshot.or(found.map(|(_, id)| *id)).map(|id| id.to_string()),
        });
    }
    to_raw_value(&datasets).map_err(|_| SqlError::internal("the query's reads cannot be recorded"))
}
