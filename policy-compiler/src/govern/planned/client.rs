//! What the names in a client's query stand for: the principal's views, and their catalog.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use datafusion_common::arrow::array::RecordBatch;
use datafusion_common::arrow::datatypes::{Field, Schema};
use datafusion_common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion_expr::{Expr, LogicalPlan};
use pactgate_planner::bind::leaf::Leaf;
use pactgate_planner::bind::{Binder, Environment, Extension, Names, Relation, Typed};
use pactgate_planner::build;
use pactgate_sql::error::Result;
use pactgate_sql::syntax::scope::Column;
use pactgate_sql::value::Value;

use super::Execution;
use super::listings::{self, Listing};
use crate::catalog::{self, Catalog, CatalogCalls, Resolved};
use crate::govern::Access;
use crate::view::{Listed, Scanned, View};

/// The columns that a query reads of each relation of the catalog, by the relation's OID.
pub(super) type CatalogReads = HashMap<u32, BTreeSet<usize>>;

pub(super) struct Client<'a> {
    access: &'a Access,
    calls: CatalogCalls,
    /// `None` while the query is only being described, when they are not known yet.
    catalog_reads: Option<&'a CatalogReads>,
    /// Each view that was read, with the names that its columns have in the plan.
    pub scans: RefCell<Vec<(Arc<View>, Vec<Typed>)>>,
    /// The same for the catalog's relations.
    listings: RefCell<Vec<(&'static catalog::Relation, Vec<Typed>)>>,
    /// Their scans, which have no rows yet.
    unfilled: RefCell<Vec<Listing>>,
}

impl<'a> Client<'a> {
    pub fn new(
        access: &'a Access,
        search_path: &[String],
        execution: &Execution<'_>,
        catalog_reads: Option<&'a CatalogReads>,
    ) -> Self {
        let Execution { user, now, host, .. } = execution;
        let catalog = Catalog::new(&access.namespace, search_path, user, *now, host.clone());
        Self {
            access,
            calls: CatalogCalls(catalog),
            catalog_reads,
            scans: RefCell::default(),
            listings: RefCell::default(),
            unfilled: RefCell::default(),
        }
    }

    pub fn catalog(&self) -> &Catalog {
        &self.calls.0
    }

    /// What the query that `binder` made `plan` of reads of the catalog.
    pub fn catalog_reads(&self, binder: &Binder<'_>, plan: &LogicalPlan) -> Result<CatalogReads> {
        let mut reads = CatalogReads::new();
        let listings = self.listings.borrow();
        if listings.is_empty() {
            return Ok(reads);
        }
        let used = used_columns(plan)?;
        let is_read = |(_, column): &(usize, &Typed)| {
            let named = column.expr.try_as_col();
            named.is_some_and(|named| binder.has_read(&named.name) || used.contains(&named.name))
        };
        for (relation, columns) in listings.iter() {
            let read = columns.iter().enumerate().filter(is_read).map(|(index, _)| index);
            reads.entry(relation.oid).or_default().extend(read);
        }
        Ok(reads)
    }

    /// Supplies the catalog's rows to `plan`, which is the whole query.
    pub fn fill(&self, plan: &LogicalPlan) -> Result<()> {
        listings::fill(self.catalog(), &self.unfilled.borrow(), plan)
    }

    /// Scans a relation of the catalog. Only the columns that the query reads are built, and NULL
    /// stands for the others.
    fn listing(&self, relation: &'static catalog::Relation, names: &Names) -> Result<Relation> {
        self.catalog().consult();
        let mut indexes = match self.catalog_reads.and_then(|reads| reads.get(&relation.oid)) {
            Some(read) => Vec::from_iter(read.iter().copied()),
            None => Vec::from_iter(0..relation.columns.len()),
        };
        if indexes.is_empty() {
            indexes.push(0);
        }
        let built = indexes.iter().filter_map(|index| relation.columns.get(*index));
        let fields = Vec::from_iter(built.map(|column| (column.name, &column.ty)));
        let schema = fields.iter().map(|(name, ty)| Field::new(*name, ty.arrow(), true));
        let empty = RecordBatch::new_empty(Arc::new(Schema::new(Vec::from_iter(schema))));
        let listed = Listed { empty, rows: Arc::default() };
        self.unfilled.borrow_mut().push(Listing { relation, indexes, listed: listed.clone() });
        let wanted = fields.iter().map(|&(name, ty)| (name, name, ty));
        let leaf = Scanned::Rows(listed).leaf();
        let scanned = leaf.scan(relation.name, fields.iter().copied(), wanted, names)?;
        if fields.len() == relation.columns.len() {
            return Ok(scanned);
        }
        let mut built = scanned.columns.into_iter().peekable();
        let mut exprs = Vec::new();
        let mut columns = Vec::new();
        for column in &relation.columns {
            if let Some(found) = built.next_if(|found| found.name == column.name) {
                exprs.push(found.value.expr.clone());
                columns.push(found);
                continue;
            }
            let fresh = names.fresh(column.name);
            exprs.push(Typed::constant(&Value::Null, &column.ty)?.expr.alias(&fresh));
            let value = Typed::new(build::column(&fresh), column.ty.clone());
            columns.push(Column { name: column.name.to_owned(), value });
        }
        Ok(Relation { plan: build::project(scanned.plan, exprs)?, columns })
    }
}

/// The columns that a plan does more with than to pass them up, as in a join's `USING`.
fn used_columns(plan: &LogicalPlan) -> Result<HashSet<String>> {
    let mut used = HashSet::new();
    let mut visited = HashSet::new();
    let mut waiting = vec![plan.clone()];
    while let Some(plan) = waiting.pop() {
        plan.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node
                && let Some(Leaf::Shared(shared)) = Leaf::of(scan)
                && visited.insert(Arc::as_ptr(shared))
            {
                waiting.push(shared.plan.clone());
            }
            node.apply_expressions(|expr| {
                if matches!((node, expr), (LogicalPlan::Projection(_), Expr::Column(_))) {
                    return Ok(TreeNodeRecursion::Continue);
                }
                expr.apply(|part| {
                    if let Expr::Column(column) | Expr::OuterReferenceColumn(_, column) = part {
                        used.insert(column.name.clone());
                    }
                    Ok(TreeNodeRecursion::Continue)
                })
            })
        })?;
    }
    Ok(used)
}

fn values(relation: &Relation) -> Vec<Typed> {
    relation.columns.iter().map(|column| column.value.clone()).collect()
}

/// What was scanned to give a relation. No two scans have a column of the same name.
fn origin<'a, T>(scans: &'a [(T, Vec<Typed>)], relation: &Relation) -> Option<&'a T> {
    let first = &relation.columns.first()?.value.expr;
    let is_it = |columns: &[Typed]| columns.first().is_some_and(|column| column.expr == *first);
    scans.iter().rfind(|(_, columns)| is_it(columns)).map(|(scanned, _)| scanned)
}

impl Environment for Client<'_> {
    fn extension(&self) -> Option<&dyn Extension> {
        Some(&self.calls)
    }

    fn major(&self) -> u32 {
        self.access.policy().settings.major
    }

    fn database(&self) -> &str {
        self.catalog().database()
    }

    fn table(&self, schema: Option<&str>, name: &str, names: &Names) -> Result<(String, Relation)> {
        match self.access.namespace.resolve(schema, name, &self.catalog().search_path)? {
            Resolved::Catalog(listed) => {
                let relation = self.listing(listed, names)?;
                self.listings.borrow_mut().push((listed, values(&relation)));
                Ok((listed.schema.to_owned(), relation))
            }
            Resolved::Dataset(view) => {
                let fields = || {
                    view.columns.iter().map(|column| (column.name.as_str(), &column.physical.ty))
                };
                let wanted = fields().map(|(name, ty)| (name, name, ty));
                let relation =
                    Scanned::View(Arc::clone(&view)).leaf().scan(name, fields(), wanted, names)?;
                let schema = view.dataset.schema.clone();
                self.scans.borrow_mut().push((view, values(&relation)));
                Ok((schema, relation))
            }
        }
    }

    fn hidden_columns(&self, relation: &Relation) -> usize {
        origin(&self.listings.borrow(), relation).map_or(0, |listed| listed.system_columns)
    }

    fn primary_key(&self, relation: &Relation) -> Option<Vec<usize>> {
        if let Some(listed) = origin(&self.listings.borrow(), relation) {
            return listed.primary_key(self.catalog().major());
        }
        origin(&self.scans.borrow(), relation).and_then(|view| catalog::primary_key(view))
    }

    fn attribute(&self, _: &str, _: &str) -> Result<Option<Typed>> {
        Ok(None)
    }

    fn context(&self, name: &str) -> Result<Typed> {
        self.catalog().context(name)
    }
}
