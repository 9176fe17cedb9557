//! Supplies the rows of the catalog's relations to a bound query.
//!
//! Where the query's conditions fix the OID or the name of a table or a type, only its rows are
//! made. Those in turn fix what they are joined to. So one table's columns cost the same however
//! many tables there are. The conditions stay in the plan.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use datafusion_common::ScalarValue;
use datafusion_common::arrow::array::ArrayRef;
use datafusion_common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion_expr::utils::split_conjunction;
use datafusion_expr::{BinaryExpr, Expr, JoinType, LogicalPlan, Operator, TableScan, lit};
use pactgate_planner::bind::leaf::{Leaf, Shared};
use pactgate_planner::build;
use pactgate_planner::udf::Udf;
use pactgate_sql::error::Result;
use pactgate_sql::functions::{Call, Notation};
use pactgate_sql::stop;
use pactgate_sql::value::Type;

use crate::catalog::{Catalog, Relation, Term};
use crate::view::{Listed, Scanned};

/// Beyond this many values the whole relation is cheaper, since it is kept.
const MOST_TERMS: usize = 256;

/// One use of a relation in a query.
pub(super) struct Listing {
    pub relation: &'static Relation,
    /// The relation's columns that are built, in order.
    pub indexes: Vec<usize>,
    pub listed: Listed,
}

/// The listing that a plan's column is passed up from, and the place among those that it builds.
type Origin = (usize, usize);

/// What a column must equal for its row to count.
enum Bound {
    Constants(Vec<Expr>),
    Column(Origin),
}

/// Finds the bounds in a plan.
struct Search<'a> {
    listings: &'a [Listing],
    /// How often each is scanned. A condition on one scan says nothing of another.
    scans: HashMap<usize, usize>,
    bounds: Vec<(Origin, Bound)>,
    shared: HashSet<*const Shared>,
    /// The origin of each subquery's first column.
    answers: HashMap<*const LogicalPlan, Origin>,
}

impl Listing {
    /// The relation's column at this place, if its rows can be sought by that. A `ctid` is a place
    /// among all rows, so a listing with system columns is made whole.
    fn key(&self, place: usize) -> Option<(usize, &'static Type)> {
        let relation = self.relation;
        let own = relation.columns.len() - relation.system_columns;
        let index = *self.indexes.get(place).filter(|_| self.indexes.last() < Some(&own))?;
        let column = relation.columns.get(index)?;
        relation.is_sought_by(column.name).then_some((index, &column.ty))
    }
}

pub(super) fn fill(catalog: &Catalog, listings: &[Listing], plan: &LogicalPlan) -> Result<()> {
    if listings.is_empty() {
        return Ok(());
    }
    let mut search = Search {
        listings,
        scans: HashMap::new(),
        bounds: Vec::new(),
        shared: HashSet::new(),
        answers: HashMap::new(),
    };
    search.origins(plan)?;
    let mut waiting = search.bounds;
    waiting.retain(|((at, _), _)| search.scans.get(at) == Some(&1));
    let is_ready = |(_, bound): &(Origin, Bound)| match bound {
        Bound::Constants(_) => true,
        Bound::Column((at, _)) => {
            listings.get(*at).is_some_and(|listing| listing.listed.rows.get().is_some())
        }
    };
    while let Some(next) = waiting.iter().position(is_ready) {
        stop::check()?;
        let ((at, place), bound) = waiting.swap_remove(next);
        if let Some(listing) = listings.get(at).filter(|own| own.listed.rows.get().is_none())
            && let Some((key, ty)) = listing.key(place)
            && let Some(terms) = terms(listings, &bound, ty)
        {
            let rows = catalog.sought(listing.relation, &listing.indexes, key, &terms)?;
            listing.listed.rows.get_or_init(|| rows);
        }
    }
    for listing in listings.iter().filter(|listing| listing.listed.rows.get().is_none()) {
        let rows = catalog.batch(listing.relation, &listing.indexes)?;
        listing.listed.rows.get_or_init(|| rows);
    }
    Ok(())
}

/// The values that a bound allows, if they are few. A constant that fails is left to fail when the
/// query needs it.
fn terms(listings: &[Listing], bound: &Bound, ty: &Type) -> Option<BTreeSet<Term>> {
    let arrays: Vec<ArrayRef> = match bound {
        Bound::Constants(exprs) => {
            let arrays = exprs.iter().map(|expr| build::evaluate(expr).ok()?.to_array().ok());
            arrays.collect::<Option<_>>()?
        }
        Bound::Column((at, place)) => {
            vec![Arc::clone(listings.get(*at)?.listed.rows.get()?.columns().get(*place)?)]
        }
    };
    let mut terms = BTreeSet::new();
    for array in arrays {
        for row in 0..array.len() {
            terms.extend(Term::at(array.as_ref(), row, ty).ok()?);
        }
    }
    (terms.len() <= MOST_TERMS).then_some(terms)
}

impl Search<'_> {
    /// Searches a plan, and gives the origin of each of its columns that has one. Leaving out rows
    /// of such a listing only takes away the plan's rows that had them, or pads those with NULL.
    fn origins(&mut self, plan: &LogicalPlan) -> Result<Vec<Option<Origin>>> {
        stop::step()?;
        plan.apply_expressions(|expr| {
            expr.apply(|part| {
                if let Some(inner) = build::subquery_of(part)
                    && let Some(Some(first)) = self.origins(&inner.subquery)?.first()
                {
                    self.answers.insert(Arc::as_ptr(&inner.subquery), *first);
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })?;
        let inputs = plan.inputs();
        let mut beneath = Vec::new();
        for input in &inputs {
            beneath.push(self.origins(input)?);
        }
        // The origin of an expression that is a column of one of these inputs.
        let origin = |sides: &[usize], expr: &Expr| {
            let column = expr.try_as_col()?;
            sides.iter().find_map(|side| {
                let at = inputs.get(*side)?.schema().maybe_index_of_column(column)?;
                *beneath.get(*side)?.get(at)?
            })
        };
        let opaque = || vec![None; plan.schema().fields().len()];
        // Then come the inputs that lose a row if it meets no row under the condition.
        let (condition, lossy) = match plan {
            LogicalPlan::TableScan(scan) => return Ok(self.scanned(scan)?.unwrap_or_else(opaque)),
            LogicalPlan::Projection(projection) => {
                let passed = |expr: &Expr| match expr {
                    Expr::Alias(alias) => origin(&[0], &alias.expr),
                    other => origin(&[0], other),
                };
                return Ok(projection.expr.iter().map(passed).collect());
            }
            LogicalPlan::Filter(filter) => (Some(&filter.predicate), vec![0]),
            LogicalPlan::Join(join) => match join.join_type {
                JoinType::Inner => (join.filter.as_ref(), vec![0, 1]),
                JoinType::Left => (join.filter.as_ref(), vec![1]),
                JoinType::Right => (join.filter.as_ref(), vec![0]),
                _ => return Ok(opaque()),
            },
            _ => return Ok(opaque()),
        };
        let conditions = || condition.into_iter().flat_map(split_conjunction);
        for (column, name) in conditions().filter_map(matched_whole) {
            let bound = Bound::Constants(vec![lit(name)]);
            self.bounds.extend(origin(&lossy, column).map(|bounded| (bounded, bound)));
        }
        for (column, others) in conditions().flat_map(equated) {
            let Some(bounded) = origin(&lossy, column) else { continue };
            let source = match others {
                [Expr::ScalarSubquery(inner)] => {
                    self.answers.get(&Arc::as_ptr(&inner.subquery)).copied()
                }
                [other] => origin(&[0, 1], other),
                _ => None,
            };
            if let Some(source) = source {
                self.bounds.push((bounded, Bound::Column(source)));
            } else if others.len() <= MOST_TERMS && others.iter().all(build::is_constant) {
                self.bounds.push((bounded, Bound::Constants(others.to_vec())));
            }
        }
        Ok(beneath.concat())
    }

    /// The origins of a scan's columns, if it is of a listing.
    fn scanned(&mut self, scan: &TableScan) -> Result<Option<Vec<Option<Origin>>>> {
        if let Some(Leaf::Shared(shared)) = Leaf::of(scan)
            && self.shared.insert(Arc::as_ptr(shared))
        {
            for plan in shared.gate.iter().chain([&shared.plan]) {
                self.origins(plan)?;
            }
        }
        let Some(Scanned::Rows(listed)) = Scanned::of(scan) else { return Ok(None) };
        let is_it = |listing: &Listing| Arc::ptr_eq(&listing.listed.rows, &listed.rows);
        let Some(at) = self.listings.iter().position(is_it) else { return Ok(None) };
        *self.scans.entry(at).or_default() += 1;
        Ok(Some((0..listed.empty.num_columns()).map(|place| Some((at, place))).collect()))
    }
}

/// Each side of a condition, with the values one of which it must equal.
fn equated(condition: &Expr) -> Vec<(&Expr, &[Expr])> {
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => {
            let (left, right): (&Expr, &Expr) = (left, right);
            vec![(left, std::slice::from_ref(right)), (right, std::slice::from_ref(left))]
        }
        Expr::InList(within) if !within.negated => vec![(&*within.expr, within.list.as_slice())],
        _ => Vec::new(),
    }
}

/// For a condition like psql's `relname ~ '^(name)$'`: what it tests, and the one text that passes.
fn matched_whole(condition: &Expr) -> Option<(&Expr, &str)> {
    let (call, [tested, Expr::Literal(ScalarValue::Utf8(Some(pattern)), _)]) = Call::of(condition)?
    else {
        return None;
    };
    let name = pattern.strip_prefix("^(")?.strip_suffix(")$")?;
    let is_plain = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '-' | ' ');
    let tested = match Call::of(tested) {
        Some((cast, [column]))
            if cast.notation == Notation::Cast
                && cast.returns == Type::Text
                && cast.arguments == [Type::Name] =>
        {
            column
        }
        _ => tested,
    };
    (call.notation == Notation::Operator("~") && name.chars().all(is_plain))
        .then_some((tested, name))
}
