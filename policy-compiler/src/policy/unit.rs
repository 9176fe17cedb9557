//! The result of compiling one contract, kept so that a change recompiles only what it touches.

use std::collections::BTreeSet;
use std::sync::Arc;

use pactgate_contract::document::Diagnostic;
use pactgate_contract::odcs::Contract;
use pactgate_contract::rules::DatasetName;
use pactgate_contract::table::TableRequest;

use super::{Dataset, Portability, TableLookup};

/// One contract's datasets, what they were made from, and what was found in them.
#[derive(Debug)]
pub(crate) struct Unit {
    pub contract: Arc<Contract>,
    pub tables: Vec<(TableRequest, TableLookup)>,
    /// The datasets that its rules name, whether or not they exist.
    pub reads: BTreeSet<DatasetName>,
    pub datasets: Vec<Arc<Dataset>>,
    pub diagnostics: Vec<Diagnostic>,
    pub unavailable: Vec<Diagnostic>,
    pub portability: Vec<Portability>,
    /// What is wrong with company rules on its datasets, or doubtful, with each dataset's name.
    pub of_company: Vec<(String, Diagnostic)>,
}
