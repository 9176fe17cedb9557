//! The name of an item of `FROM` as a value: the record of all its columns.

use std::collections::{HashMap, HashSet};

use datafusion_expr::{Expr, LogicalPlan, lit};
use pactgate_sql::error::Result;
use pactgate_sql::syntax::Kind;
use pactgate_sql::syntax::ast::{self, ExprKind};
use pactgate_sql::syntax::scope::{Column, Range};

use super::{Binder, Relation, Typed};
use crate::build;

/// What a range's columns do not say of its rows. A range is known by its first column.
#[derive(Default)]
pub(super) struct WholeRows {
    /// The schema, name and width of the table that it is.
    tables: HashMap<String, (String, String, usize)>,
    /// With the range's name, the column that is NULL where an outer join found no row of it.
    markers: HashMap<(String, String), String>,
    /// The functions of one plain column. The name of such an item means that column.
    pub scalars: HashSet<String>,
    /// The words that may stand for a whole row, once an outer join has asked.
    candidates: Option<HashSet<String>>,
}

fn first_column(columns: &[Column<Typed>]) -> Option<&String> {
    Some(&columns.first()?.value.expr.try_as_col()?.name)
}

fn marker_key(range: &Range<Typed>) -> Option<(String, String)> {
    Some((range.name.clone()?, first_column(&range.columns)?.clone()))
}

impl Binder<'_> {
    /// Remembers which table these columns are, for the type of its rows.
    pub(super) fn note_table(&mut self, schema: &str, name: &str, relation: &Relation) {
        if let Some(first) = first_column(&relation.columns) {
            let table = (schema.to_owned(), name.to_owned(), relation.columns.len());
            self.whole_rows.tables.insert(first.clone(), table);
        }
    }

    /// The side of an outer join that may lack a row, with a column that tells a missing row from
    /// one of NULLs. It is added only if the statement may use one of `ranges` as a value.
    pub(super) fn marked(
        &mut self,
        plan: LogicalPlan,
        ranges: &[Range<Typed>],
    ) -> Result<LogicalPlan> {
        if !self.is_client() {
            return Ok(plan);
        }
        if self.whole_rows.candidates.is_none() {
            self.whole_rows.candidates = Some(self.possible_rows());
        }
        let is_a_row = |range: &&Range<Typed>| {
            let is_hidden = range.columns.iter().any(|own| Some(&own.name) == range.name.as_ref());
            range.columns.len() > 1 || !is_hidden && self.scalar_of(range).is_none()
        };
        let keys: Vec<_> = ranges.iter().filter(is_a_row).filter_map(marker_key).collect();
        let WholeRows { markers, candidates, .. } = &mut self.whole_rows;
        let mut added = Vec::new();
        for key in keys {
            let is_used = candidates.as_ref().is_some_and(|words| words.contains(&key.0));
            if is_used && !markers.contains_key(&key) {
                let name = self.names.fresh("present");
                added.push(lit(true).alias(&name));
                markers.insert(key, name);
            }
        }
        build::extend(plan, added)
    }

    /// The columns that [`Binder::marked`] added for the table that has these.
    pub(super) fn markers_among(&self, columns: &[Expr]) -> Vec<Expr> {
        let first = columns.first().and_then(Expr::try_as_col).map(|column| &column.name);
        let own = self.whole_rows.markers.iter().filter(|((_, column), _)| Some(column) == first);
        own.map(|(_, marker)| build::column(marker)).collect()
    }

    /// The names that occur twice other than before a column's: once to name an item of `FROM`,
    /// and once perhaps as its row.
    fn possible_rows(&self) -> HashSet<String> {
        let is =
            |at: usize, text: &str| self.reader.token(at).is_some_and(|next| next.text == text);
        let (mut once, mut twice) = (HashSet::new(), HashSet::new());
        for (at, token) in (0..).map_while(|at| Some((at, self.reader.token(at)?))) {
            let name = match token.kind {
                _ if is(at + 1, ".") && !is(at + 2, "*") => continue,
                Kind::Word => token.text.to_ascii_lowercase(),
                Kind::QuotedName => token.text.to_string(),
                _ => continue,
            };
            if !once.insert(name.clone()) {
                twice.insert(name);
            }
        }
        twice
    }

    /// The item of `FROM` whose row `expr` is, and how many queries out that is.
    pub(super) fn range_of(&self, expr: &ast::Expr) -> Result<Option<(usize, &Range<Typed>)>> {
        let database = self.environment.database();
        Ok(match &expr.kind {
            ExprKind::Star(parts) if self.is_client() => Some(self.scope.range(parts, database)?),
            ExprKind::Name(parts) if self.is_client() => match parts.as_slice() {
                [name] if self.scope.column(name)?.is_none() => {
                    let found = self.scope.range(parts, database).ok();
                    found.filter(|(_, range)| self.scalar_of(range).is_none())
                }
                _ => None,
            },
            ExprKind::Star(_) => return super::expr::unsupported("a row value"),
            _ => None,
        })
    }

    fn scalar_of<'r>(&self, range: &'r Range<Typed>) -> Option<&'r Typed> {
        let [only] = range.columns.as_slice() else { return None };
        self.whole_rows.scalars.contains(first_column(&range.columns)?).then_some(&only.value)
    }

    /// All columns of `range`, each of which then counts as read.
    pub(super) fn columns_in(
        &self,
        out: usize,
        range: &Range<Typed>,
    ) -> Result<Vec<Column<Typed>>> {
        self.names.spend_nodes(range.columns.len() / 16)?;
        let seen = |column: &Column<Typed>| -> Result<Column<Typed>> {
            Ok(Column { name: column.name.clone(), value: self.seen_from(out, &column.value)? })
        };
        range.columns.iter().map(seen).collect()
    }

    pub(super) fn whole_row(&mut self, parts: &[String]) -> Result<Typed> {
        let (out, range) = self.scope.range(parts, self.environment.database())?;
        if let Some(only) = self.scalar_of(range) {
            return self.seen_from(out, only);
        }
        let columns = self.columns_in(out, range)?;
        let table = first_column(&range.columns)
            .and_then(|first| self.whole_rows.tables.get(first))
            .filter(|(_, _, width)| *width == columns.len());
        let named = table
            .zip(self.environment.extension())
            .and_then(|((schema, name, _), extension)| extension.row_type(Some(schema), name));
        let marker = marker_key(range).and_then(|key| self.whole_rows.markers.get(&key));
        let present = marker.map(|name| self.seen_from(out, &Typed::boolean(build::column(name))));
        let row = self.record(columns, named)?;
        Ok(match present.transpose()? {
            Some(present) => only_if(present.expr, row),
            None => row,
        })
    }
}

/// The value where `condition` holds, and NULL elsewhere.
pub(super) fn only_if(condition: Expr, value: Typed) -> Typed {
    let ty = value.ty().clone();
    Typed::new(build::case(vec![(condition, value.expr)], None), ty)
}
