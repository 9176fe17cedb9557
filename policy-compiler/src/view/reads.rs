//! What a query is read against, and what it turns out to read.

use std::collections::BTreeSet;
use std::sync::Arc;

use pactgate_sql::value::Style;

use super::View;

/// A table's OID in the catalog, and a column's number in it.
pub(crate) type CatalogColumn = (u32, i16);

/// What a rewrite depends on besides the query and the policy.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Context<'a> {
    /// The schemas in which a table's name is looked up.
    pub search_path: &'a [String],
    /// The OIDs that the client declared for `$1` and so on, with 0 for one left open.
    pub parameter_types: &'a [u32],
    /// How the session reads and prints values.
    pub style: Style,
}

impl<'a> Context<'a> {
    /// The context of a query.
    pub fn new(search_path: &'a [String], parameter_types: &'a [u32]) -> Self {
        Self { search_path, parameter_types, style: Style::default() }
    }
}

/// What reading a query found: the views in it, and the deprecated things that it reads.
#[derive(Debug, Default)]
pub(crate) struct Reads {
    pub views: Vec<Arc<View>>,
    /// Each column that is read, as the index of its view and its own.
    pub columns: BTreeSet<(usize, usize)>,
    pub notices: Vec<String>,
    /// Whether it asks the catalog about more than its own session.
    pub catalog: bool,
    /// For each column of the result, the dataset's column that it is. Empty if they are not all
    /// known.
    pub catalog_columns: Vec<Option<CatalogColumn>>,
    /// On PostgreSQL, the tokens of the names that are known to be dates or timestamps.
    pub moments: BTreeSet<usize>,
    /// Whether some `t.name` may turn out to be a call.
    pub calls_as_column: bool,
}

impl Reads {
    /// Notes that a view is read, and gives its index.
    pub fn view(&mut self, view: &Arc<View>) -> usize {
        if let Some(at) = self.views.iter().position(|known| Arc::ptr_eq(known, view)) {
            return at;
        }
        self.views.push(Arc::clone(view));
        if view.is_deprecated() {
            self.notice(format!("dataset \"{}\" is deprecated", view.dataset.name));
        }
        self.views.len() - 1
    }

    pub fn column(&mut self, view: &Arc<View>, index: usize) {
        let at = self.view(view);
        let is_new = self.columns.insert((at, index));
        let inputs =
            view.columns.get(index).and_then(|column| column.inputs.as_ref()).filter(|_| is_new);
        inputs.into_iter().flatten().for_each(|read| self.column(view, *read));
        if let Some(column) = view.columns.get(index).filter(|column| column.deprecated) {
            self.notice(format!(
                "column \"{}\" of dataset \"{}\" is deprecated",
                column.name, view.dataset.name
            ));
        }
    }

    pub fn notice(&mut self, notice: String) {
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }
}
