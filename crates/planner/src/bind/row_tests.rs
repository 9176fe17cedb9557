//! Comparisons of rows that are written out, with each other and with the rows of a subquery.
//! They become comparisons of the fields.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion_common::arrow::datatypes::Field;
use datafusion_common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion_expr::expr::Exists;
use datafusion_expr::{Expr, LogicalPlan, lit};
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::Call;
use pactgate_sql::syntax::ast::{self, ExprKind};
use pactgate_sql::value::Type;

use super::expr::unsupported;
use super::records::unnamed;
use super::{Binder, Typed};
use crate::build;
use crate::udf::Udf;

/// What is wanted of a test that may be NULL. The first two need fewer subqueries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Asked {
    IsTrue,
    IsFalse,
    Value,
}

/// The fields of `expr`, if it is a row that is written out.
pub(super) fn written(expr: &ast::Expr) -> Option<&[ast::Expr]> {
    match &expr.kind {
        ExprKind::Row { fields, .. } => Some(fields),
        _ => None,
    }
}

fn paired(lefts: Vec<Typed>, rights: Vec<Typed>) -> Result<Vec<(Typed, Typed)>> {
    if lefts.len() != rights.len() {
        let message = "unequal number of entries in row expressions";
        return Err(SqlError::new(SqlState::SYNTAX_ERROR, message));
    }
    Ok(lefts.into_iter().zip(rights).collect())
}

fn exists(plan: LogicalPlan, conjuncts: Vec<Expr>) -> Result<Expr> {
    let subquery = build::subquery(build::filter(plan, conjuncts)?);
    Ok(Expr::Exists(Exists { subquery, negated: false }))
}

/// `expr`, with each of the `keys` of `GROUP BY` that went into a subquery with its row read there
/// from the column that holds it.
pub(super) fn over_keys(expr: Expr, keys: &[(&Typed, &str)]) -> Result<Expr> {
    let key_of = |expr: &Expr| keys.iter().find(|(key, _)| key.expr == *expr);
    let from_its_column = |node: &Expr| -> Result<Option<Expr>> {
        let is_computed = !matches!(node, Expr::OuterReferenceColumn(..));
        if !is_computed || !node.contains_outer() || node.any_column_refs() {
            return Ok(None);
        }
        let outside = build::replace(node.clone(), |part| match part {
            Expr::OuterReferenceColumn(_, column) => Ok(Some(Expr::Column(column.clone()))),
            _ => Ok(None),
        })?;
        Ok(key_of(&outside).map(|(key, name)| {
            let field = Arc::new(Field::new(*name, key.ty().arrow(), true));
            Expr::OuterReferenceColumn(field, datafusion_common::Column::new_unqualified(*name))
        }))
    };
    build::replace(expr, |node| {
        if key_of(node).is_some() {
            return Ok(Some(node.clone()));
        }
        let Some(subquery) = build::subquery_of(node) else { return Ok(None) };
        let plan = match (node, &*subquery.subquery) {
            (Expr::Exists(_), LogicalPlan::Filter(filter)) => {
                let test = build::replace(filter.predicate.clone(), &from_its_column)?;
                build::filter((*filter.input).clone(), vec![test])?
            }
            (Expr::ScalarSubquery(_), LogicalPlan::Projection(projection))
                if let [test @ Expr::Alias(alias)] = projection.expr.as_slice()
                    && alias.name.starts_with("compared") =>
            {
                let test = build::replace(test.clone(), &from_its_column)?;
                build::project((*projection.input).clone(), vec![test])?
            }
            _ => return Ok(None),
        };
        let mut node = node.clone();
        if let Some(subquery) = build::subquery_of_mut(&mut node) {
            *subquery = build::subquery(plan);
        }
        Ok(Some(node))
    })
}

/// A row and a subquery's rows, both as a condition inside that subquery sees them.
struct Against {
    plan: LogicalPlan,
    lefts: Vec<Typed>,
    rights: Vec<Typed>,
}

impl Binder<'_> {
    pub(super) fn compare_rows(
        &mut self,
        lefts: &[ast::Expr],
        symbol: &str,
        rights: &[ast::Expr],
    ) -> Result<Expr> {
        let (lefts, rights) = (self.written_fields(lefts)?, self.written_fields(rights)?);
        self.compare_fields(lefts, symbol, rights)
    }

    fn compare_fields(
        &mut self,
        lefts: Vec<Typed>,
        symbol: &str,
        rights: Vec<Typed>,
    ) -> Result<Expr> {
        let mut pairs = paired(lefts, rights)?;
        let Some((left, right)) = pairs.pop() else {
            return Err(SqlError::unsupported("a comparison of rows without fields"));
        };
        if matches!(symbol, "=" | "<>") {
            let tests = pairs.into_iter().chain([(left, right)]);
            let tests = tests.map(|(left, right)| self.compare(left, symbol, right));
            let tests = tests.collect::<Result<_>>()?;
            return Ok(if symbol == "=" { build::all_of(tests) } else { build::any_of(tests) });
        }
        // The first pair that is not equal decides, or else the last.
        let mut arms = Vec::new();
        for (left, right) in pairs {
            let (one, other) = (self.again(&left)?, self.again(&right)?);
            let differs = self.compare(one, "=", other)?.is_not_true();
            arms.push((differs, self.compare(left, symbol, right)?));
        }
        let last = self.compare(left, symbol, right)?;
        Ok(if arms.is_empty() { last } else { build::case(arms, Some(last)) })
    }

    pub(super) fn distinct_rows(
        &mut self,
        lefts: &[ast::Expr],
        rights: &[ast::Expr],
        negated: bool,
    ) -> Result<Expr> {
        let pairs = paired(self.written_fields(lefts)?, self.written_fields(rights)?)?;
        let tests = pairs.into_iter().map(|(left, right)| self.distinct(left, right, negated));
        let tests = tests.collect::<Result<_>>()?;
        Ok(if negated { build::all_of(tests) } else { build::any_of(tests) })
    }

    /// `IS NULL` asks whether all fields of a row are NULL, and `IS NOT NULL` whether none is.
    pub(super) fn null_test(&mut self, value: &ast::Expr, negated: bool) -> Result<Expr> {
        let fields = match self.loose_fields(value)? {
            Some(fields) => unnamed(fields),
            None => match self.expr(value)? {
                row @ Typed { ty: Some(Type::Record(_)), .. } => {
                    let row = self.again(&row)?;
                    unnamed(self.taken_apart(&row)?)
                }
                other => vec![other],
            },
        };
        let test = if negated { Expr::is_not_null } else { Expr::is_null };
        let tests = fields.into_iter().map(|field| Ok(test(self.settle(field, &Type::Text)?.expr)));
        tests.collect::<Result<_>>().map(build::all_of)
    }

    /// `(a, b) = (SELECT x, y ..)`, as `(SELECT a = x AND b = y ..)`.
    pub(super) fn row_and_subquery(
        &mut self,
        fields: &[ast::Expr],
        symbol: &str,
        query: &ast::Query,
    ) -> Result<Expr> {
        let Against { plan, lefts, rights } = self.against(fields, query)?;
        let name = self.comparison_name(rights.first());
        let test = self.compare_fields(lefts, symbol, rights)?;
        let plan = build::project(plan, vec![test.alias(name)])?;
        Ok(Expr::ScalarSubquery(build::subquery(plan)))
    }

    /// `(a, b) = ANY (SELECT x, y ..)` and its kin, as `EXISTS` of a row that decides it, and of
    /// one that leaves it unknown.
    pub(super) fn row_among(
        &mut self,
        fields: &[ast::Expr],
        (symbol, all): (&str, bool),
        query: &ast::Query,
        asked: Asked,
    ) -> Result<Expr> {
        let Against { plan, lefts, rights } = self.against(fields, query)?;
        // One row decides `ANY` by passing the test, and `ALL` by failing it.
        let (one, other) = (lefts.clone(), rights.clone());
        let is_equality = (symbol, all) == ("=", false) || (symbol, all) == ("<>", true);
        let decides = match all {
            _ if is_equality => self.compare_fields(one, "=", other)?,
            true => build::not(self.compare_fields(one, symbol, other)?),
            false => self.compare_fields(one, symbol, other)?,
        };
        let decided = exists(plan.clone(), vec![decides.clone()])?;
        if asked == if all { Asked::IsFalse } else { Asked::IsTrue } {
            return Ok(decided);
        }
        // Asking first which side has a NULL spares comparing each row with each.
        let mut unknown = Vec::new();
        for side in [lefts, rights] {
            let has_null =
                build::any_of(side.into_iter().map(|field| field.expr.is_null()).collect());
            self.names.spend_on(&decides)?;
            let conjuncts = vec![has_null, decides.clone().is_null()];
            unknown.push(exists(self.plan_again(&plan)?, conjuncts)?);
        }
        if asked != Asked::Value {
            return Ok(build::all_of(
                [decided].into_iter().chain(unknown).map(build::not).collect(),
            ));
        }
        let arms = vec![(decided, lit(!all)), (build::any_of(unknown), build::null(&Type::Bool)?)];
        Ok(build::case(arms, Some(lit(all))))
    }

    /// The condition, if it tests a row against a subquery, for where NULL counts as false.
    pub(super) fn row_filter(&mut self, condition: &ast::Expr) -> Option<Result<Expr>> {
        let (test, asked) = match &condition.kind {
            ExprKind::Not(test) => (&**test, Asked::IsFalse),
            _ => (condition, Asked::IsTrue),
        };
        let ExprKind::AnyRow { value, operator, all, query } = &test.kind else { return None };
        Some(self.row_among(written(value)?, (operator.as_str(), *all), query, asked))
    }

    fn against(&mut self, fields: &[ast::Expr], query: &ast::Query) -> Result<Against> {
        if !self.is_client() {
            return unsupported("a row value");
        }
        let fields = self.written_fields(fields)?;
        let relation = self.inner_query(query)?;
        if fields.len() != relation.columns.len() {
            let amount = if fields.len() < relation.columns.len() { "many" } else { "few" };
            let message = format!("subquery has too {amount} columns");
            return Err(SqlError::new(SqlState::SYNTAX_ERROR, message));
        }
        let (mut lefts, mut rights) = (Vec::new(), Vec::new());
        for (left, right) in fields.into_iter().zip(unnamed(relation.columns)) {
            let right = self.settle(right, &Type::Text)?;
            let left = self.opposite(left, right.ty())?;
            let left = self.again(&left)?;
            lefts.push(self.seen_from_inside(left)?);
            rights.push(right);
        }
        Ok(Against { plan: relation.plan, lefts, rights })
    }

    /// The expression as a subquery refers to it.
    fn seen_from_inside(&self, typed: Typed) -> Result<Typed> {
        // An aggregate's or a window's column is in no range, but its use tells its type.
        let mut types: HashMap<&str, &Type> = HashMap::new();
        let ranges = self.scope.levels.last().into_iter().flatten();
        let columns = ranges.flat_map(|range| range.columns.iter().chain(&range.system_columns));
        let mut uses: Vec<(&Expr, &Type)> =
            columns.map(|column| (&column.value.expr, column.value.ty())).collect();
        uses.push((&typed.expr, typed.ty()));
        typed.expr.apply(|node| {
            if let Some((call, arguments)) = Call::of(node) {
                uses.extend(arguments.iter().zip(&call.arguments));
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        for (expr, ty) in uses {
            types.extend(expr.try_as_col().map(|column| (column.name.as_str(), ty)));
        }
        let expr = build::replace(typed.expr.clone(), |node| {
            let Expr::Column(column) = node else { return Ok(None) };
            let Some(ty) = types.get(column.name.as_str()) else {
                return unsupported("this aggregate in a row that is compared with a subquery");
            };
            let field = Arc::new(Field::new(&column.name, ty.arrow(), true));
            Ok(Some(Expr::OuterReferenceColumn(field, column.clone())))
        })?;
        Ok(Typed::new(expr, typed.ty().clone()))
    }
}
