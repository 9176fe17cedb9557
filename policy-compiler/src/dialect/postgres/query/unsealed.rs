//! Decides when a view that reads plain views of the engine's still needs a fence.
//!
//! Safe conditions may always reach such a view. But it leaves out rows by conditions of its own,
//! which no guard can repeat, so one that can fail stays outside a fence. And if it joins, its rows
//! are not yet filtered when they leave their scans, so nothing in the query may be able to fail.

use std::collections::BTreeSet;
use std::sync::Arc;

use pactgate_sql::error::Result;

use super::{Source, SourceId, SourceKind, Writer};
use crate::dialect::postgres::view::ViewSql;
use crate::view::View;

impl Writer<'_> {
    /// The SQL of a sealed view, if PostgreSQL can do without the seal.
    pub(super) fn unsealed(&self, view: &View) -> Option<Arc<ViewSql>> {
        let sql = view.sealed.then(|| self.view_sql(view))?.ok()?;
        sql.is_unchanged.is_some().then_some(sql)
    }

    /// That SQL for a source, with the columns that the query reads.
    fn unsealed_source<'s>(
        &self,
        source: &'s Source,
    ) -> Option<(Arc<ViewSql>, &'s BTreeSet<usize>)> {
        let SourceKind::View { view, used, .. } = &source.kind else { return None };
        Some((self.unsealed(view)?, used))
    }

    pub(super) fn is_unsealed_at_risk(&self, id: SourceId) -> bool {
        let source = self.sources.get(id);
        source.is_some_and(|source| source.at_risk && self.unsealed_source(source).is_some())
    }

    /// Whether an unsealed view could fail for some rows of the other sources only: by a column
    /// that it computes, or by a check that an outer join puts off.
    pub(super) fn can_fail_late(&self, source: &Source) -> bool {
        let unsealed = self.unsealed_source(source);
        unsealed.is_some_and(|(sql, used)| source.nullable || !sql.are_safe(used))
    }

    /// Fences the unsealed views that join, unless nothing could fail on a row that a join drops.
    pub(super) fn fence_joining_views(&mut self) -> Result<()> {
        let mut joining = Vec::new();
        let mut checked = Vec::new();
        for (id, source) in self.sources.iter().enumerate() {
            let Some((sql, _)) = self.unsealed_source(source) else { continue };
            joining.extend(sql.joins.then_some(id));
            checked.push(source);
        }
        // One view's check must not wait for the rows of another.
        let checks_come_first =
            checked.len() == 1 || self.selects == 1 && checked.iter().all(|view| !view.nullable);
        if joining.is_empty() || checks_come_first && self.only_checks_can_fail()? {
            return Ok(());
        }
        self.each_source(&joining, |source| source.fenced = true)
    }

    /// Whether nothing else that runs before the last join can fail.
    fn only_checks_can_fail(&self) -> Result<bool> {
        let mut views = 0;
        let mut hazards = 0;
        for source in &self.sources {
            let SourceKind::View { view, used, .. } = &source.kind else { continue };
            let sql = self.view_sql(view)?;
            let can_fail = match sql.is_unchanged {
                Some(_) => source.fenced,
                None => view.sealed || sql.reads_engine_views(),
            };
            if can_fail || source.at_risk || source.sampled || !sql.are_safe(used) {
                return Ok(false);
            }
            views += 1;
            hazards += usize::from(view.can_fail);
        }
        let is_one_select = self.selects == 1 && views == self.sources.len();
        Ok(self.guards.is_empty()
            && !self.sorts_by_computed
            && (is_one_select || self.tally.hazards == hazards))
    }
}
