//! Finds the formula of each `MEASURE(name)`. The parser sets its tree in the measure's place.
//! It is then governed like any expression, so a mistake here can show nothing hidden.
//!
//! A measure's rows must not be repeated. So its dataset comes first in `FROM`, and may be joined
//! only to datasets whose whole primary key the join fixes.

use std::collections::BTreeMap;
use std::sync::Arc;

use pactgate_contract::table::TableColumn;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::syntax::ast::{
    Expr, ExprKind, JoinCondition, JoinKind, Query, Source, SourceKind,
};
use pactgate_sql::syntax::walk::{Node, Place};
use pactgate_sql::syntax::{Formulas, Statement};
use pactgate_sql::value::Type;

use crate::view::{Context, View, Views};

const MAX_MEASURES: usize = 500;

fn misplaced() -> SqlError {
    SqlError::new(
        SqlState::FEATURE_NOT_SUPPORTED,
        "a measure needs its dataset first in FROM, with no join that could repeat its rows",
    )
    .with_hint(
        "A join must match a primary key that the engine enforces, by columns of its type. \
         Filter with IN or EXISTS, or compute the measure in a subquery and join to that.",
    )
}

fn qualified(expr: &Expr) -> Option<(&String, &String)> {
    match &expr.kind {
        ExprKind::Name(parts) if let [table, name] = parts.as_slice() => Some((table, name)),
        _ => None,
    }
}

/// Whether at most one key equals a value of `other`. A cast or another collation could make two
/// keys equal to it.
fn keeps_unique(key: &TableColumn, other: &TableColumn) -> bool {
    let is_exact = |ty: &Type| ty.is_integer() || matches!(ty, Type::Numeric(_));
    (key.ty == other.ty && key.collation == other.collation)
        || (is_exact(&key.ty) && is_exact(&other.ty))
}

/// Finds the datasets of the `SELECT` that a measure stands in.
struct Resolver<'a> {
    views: &'a Views,
    place: &'a Place<'a>,
    context: Context<'a>,
}

impl Resolver<'_> {
    /// A dataset, with its alias.
    fn table(&self, source: &Source) -> Result<(Arc<View>, String)> {
        let (SourceKind::Table { name: parts, .. }, None | Some(true)) =
            (&source.kind, source.alias.as_ref().map(|alias| alias.columns.is_empty()))
        else {
            return Err(misplaced());
        };
        let (name, schema) =
            parts.split_last().map(|(name, rest)| (name, rest.last())).ok_or_else(misplaced)?;
        if self.place.is_cte(parts) {
            return Err(misplaced());
        }
        let view = self.views.named(schema.map(String::as_str), name, self.context.search_path)?;
        Ok((view, source.alias.as_ref().map_or(name, |alias| &alias.name).clone()))
    }

    /// The datasets in order, if each row of the first comes out of `source` at most once.
    fn tables(&self, source: &Source) -> Result<Vec<(Arc<View>, String)>> {
        let SourceKind::Join(join) = &source.kind else { return Ok(vec![self.table(source)?]) };
        let (mut left, (view, alias)) = (self.tables(&join.left)?, self.table(&join.right)?);
        let is_fixed = |key: &String| {
            let Some(key) =
                view.columns.iter().find(|column| column.clear && column.physical.name == *key)
            else {
                return false;
            };
            let is_fixed_by = |table: Option<&str>, name: &str| {
                let views =
                    left.iter().filter(|(_, alias)| table.is_none_or(|table| table == alias));
                let mut others = views
                    .flat_map(|(view, _)| &view.columns)
                    .filter(|column| column.name == name)
                    .peekable();
                others.peek().is_some()
                    && others.all(|column| keeps_unique(&key.physical, &column.physical))
            };
            let fixes = |a: &Expr, b: &Expr| {
                qualified(a) == Some((&alias, &key.name))
                    && qualified(b).is_some_and(|(table, name)| is_fixed_by(Some(table), name))
            };
            let is_equality_on_key = |condition: &&Expr| match &condition.kind {
                ExprKind::Infix(a, operator, b) => operator == "=" && (fixes(a, b) || fixes(b, a)),
                _ => false,
            };
            match &join.condition {
                JoinCondition::Using(names) => {
                    names.contains(&key.name) && is_fixed_by(None, &key.name)
                }
                JoinCondition::On(on) => on.conjuncts().iter().any(is_equality_on_key),
                JoinCondition::Cross | JoinCondition::Natural => false,
            }
        };
        let key = &view.dataset.table.primary_key;
        let keeps_rows =
            matches!(join.kind, JoinKind::Inner | JoinKind::Left) && source.alias.is_none();
        if keeps_rows && !key.is_empty() && key.iter().all(is_fixed) {
            left.push((view, alias));
            Ok(left)
        } else {
            Err(misplaced())
        }
    }

    fn formula(&self, table: Option<&str>, name: &str) -> Result<String> {
        let Some([source]) = self.place.select.map(|select| select.from.as_slice()) else {
            return Err(misplaced());
        };
        let (view, alias) = self.tables(source)?.into_iter().next().ok_or_else(misplaced)?;
        if table.is_some_and(|table| table != alias) {
            return Err(misplaced());
        }
        view.measure(name, &alias)?.ok_or_else(|| {
            let message = format!("\"{alias}\" has no measure \"{name}\"");
            SqlError::new(SqlState::UNDEFINED_COLUMN, message)
        })
    }
}

/// The formula of each measure that the query uses.
pub(super) fn formulas(
    views: &Views,
    statement: Statement<'_>,
    query: &Query,
    context: Context<'_>,
) -> Result<Formulas> {
    // By first token, since the parser repeats some operands in the tree.
    let mut uses = BTreeMap::new();
    query.walk(&mut |node, place| {
        if let Node::Expr(Expr { kind: ExprKind::Measure { table, name }, at }) = node
            && uses.len() <= MAX_MEASURES
        {
            uses.insert(*at, Resolver { views, place, context }.formula(table.as_deref(), name));
        }
    });
    if uses.len() > MAX_MEASURES {
        let message = format!("a query can use MEASURE at most {MAX_MEASURES} times");
        return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    let located = |(at, formula): (usize, Result<String>)| {
        Ok((at, formula.map_err(|error| error.at(statement.offset(at)))?))
    };
    uses.into_iter().map(located).collect()
}
