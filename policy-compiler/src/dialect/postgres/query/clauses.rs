//! A whole query: its CTEs, its body, its order and its limits.

use std::collections::BTreeSet;

use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::syntax::ast::{self, Body, ExprKind, Query};
use pactgate_sql::syntax::scope::{self, Column};
use pactgate_sql::syntax::{PRIVATE_PREFIX, quote_identifier, truncate_name};

use super::safety::{Class, Family};
use super::{Piece, SourceId, Writer, identifiers};
use crate::view::CatalogColumn;

/// The columns that a query gives.
#[derive(Clone, Debug, Default)]
pub(super) struct Outputs {
    pub columns: Vec<Column<Output>>,
    /// Whether there may be more, so that even the positions of these are in doubt.
    pub open: bool,
    /// Its sources, where it is a plain `SELECT` that can pass on their visibility.
    pub inner: Option<Vec<SourceId>>,
    /// The positions of those that are its own aggregates.
    pub aggregates: BTreeSet<usize>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Output {
    pub family: Option<Family>,
    pub computed: bool,
    /// The column of a dataset that it is, if it is just one.
    pub id: Option<CatalogColumn>,
}

#[derive(Clone)]
pub(super) struct Cte {
    name: String,
    /// What the engine calls it, so that no mistake about scope can turn it into a real table.
    pub private_name: String,
    pub outputs: Outputs,
    pub exposed: bool,
    pub recursive: bool,
}

impl Output {
    pub const UNKNOWN: Self = Self { family: None, computed: true, id: None };

    pub fn of(class: &Class) -> Self {
        let (family, computed) = match class {
            // A number as written is an integer or a numeric, and Numeric is the family that allows
            // less.
            Class::Number => (Some(Family::Numeric), false),
            Class::Untyped => (Some(Family::Text(None)), false),
            Class::Column(_) | Class::Aggregate(_) | Class::Constant { late: false, .. } => {
                (class.family(), false)
            }
            _ => (class.family(), true),
        };
        Self { family, computed, id: None }
    }
}

impl Outputs {
    pub fn only_family(&self) -> Option<Family> {
        match self.columns.as_slice() {
            [only] if !self.open => only.value.family.clone(),
            _ => None,
        }
    }

    pub fn renamed(mut self, alias: Option<&ast::Alias>) -> Result<Self> {
        match alias {
            Some(alias) if !self.open => scope::rename(&mut self.columns, alias)?,
            Some(alias) if !alias.columns.is_empty() => {
                let column = |name: &String| Column { name: name.clone(), value: Output::UNKNOWN };
                self.columns = alias.columns.iter().map(column).collect();
            }
            _ => {}
        }
        Ok(self)
    }

    /// Narrows what is known to what also holds of another operand of a set operation.
    fn merge(&mut self, other: &Self) {
        let aligned = !self.open && !other.open;
        for (index, Column { value, .. }) in self.columns.iter_mut().enumerate() {
            value.id = None;
            match other
                .columns
                .get(index)
                .filter(|theirs| aligned && theirs.value.family == value.family)
            {
                Some(theirs) => value.computed |= theirs.value.computed || value.family.is_none(),
                None => *value = Output::UNKNOWN,
            }
        }
    }
}

impl Writer<'_> {
    pub(super) fn statement(&mut self, query: &Query) -> Result<()> {
        let outputs = self.query_for(query, None, true)?;
        if !outputs.open {
            self.reads.catalog_columns =
                outputs.columns.iter().map(|column| column.value.id).collect();
        }
        Ok(())
    }

    pub(super) fn query(&mut self, query: &Query) -> Result<Outputs> {
        self.query_for(query, None, false)
    }

    /// `source` is the item of `FROM` that the query is, if it is one.
    pub(super) fn query_for(
        &mut self,
        query: &Query,
        source: Option<SourceId>,
        outermost: bool,
    ) -> Result<Outputs> {
        let mut outer_block = std::mem::take(&mut self.block);
        self.block.joined_to = outer_block.joins_with.take();
        self.block.is_outermost = outermost;
        let outer_ctes = self.ctes.len();
        if let Some(with) = &query.with {
            self.put(if with.recursive { "WITH RECURSIVE " } else { "WITH " });
        }
        if outermost {
            self.out.push(Piece::Salt { has_with: query.with.is_some() });
        }
        if let Some(with) = &query.with {
            self.with(with)?;
        }
        let outputs = match &query.body {
            Body::Select(select) => self.select(select, query, source)?,
            Body::Values(rows) => {
                self.values(rows).and_then(|outputs| self.ordered(outputs, query))?
            }
            Body::Set { operator, all, operands } => {
                let separator =
                    format!(" {}{} ", operator.keyword(), if *all { " ALL" } else { "" });
                self.set(operands, &separator, None)
                    .and_then(|outputs| self.ordered(outputs, query))?
            }
        };
        let own_block = std::mem::replace(&mut self.block, outer_block);
        if let Some(gates) = &mut self.block.gates {
            gates.extend(own_block.outer_gates);
        }
        self.ctes.truncate(outer_ctes);
        Ok(outputs)
    }

    /// `recursive` is the CTE whose columns the first operand settles.
    fn set(
        &mut self,
        operands: &[Query],
        separator: &str,
        recursive: Option<(usize, &ast::Cte)>,
    ) -> Result<Outputs> {
        self.tally.hazards += 1;
        let mut merged: Option<Outputs> = None;
        for operand in operands {
            self.put(if merged.is_some() { format!("{separator}(") } else { "(".to_owned() });
            let outputs = self.query(operand)?;
            self.put(")");
            match (&mut merged, recursive) {
                (Some(merged), _) => merged.merge(&outputs),
                (None, Some((index, cte))) => {
                    let mut first = outputs.clone().renamed(Some(&cte.alias))?;
                    // The columns that a traversal adds can be named here, but are not in `*`.
                    first.open |= cte.traversal.is_some();
                    // Later rows are not the stored values that the first were.
                    first.columns.iter_mut().for_each(|column| column.value.id = None);
                    self.declared_cte(index)?.outputs = first;
                    merged = Some(outputs);
                }
                (None, None) => merged = Some(outputs),
            }
        }
        Ok(Outputs { inner: None, aggregates: BTreeSet::new(), ..merged.unwrap_or_default() })
    }

    fn values(&mut self, rows: &[Vec<ast::Expr>]) -> Result<Outputs> {
        self.tally.hazards += 1;
        self.put("VALUES ");
        self.scope.levels.push(Vec::new());
        let rows = self.list(rows, |writer, row| {
            writer.put("(");
            let classes = writer.exprs(row)?;
            writer.put(")");
            let column = |(n, class): (usize, Class)| Column {
                name: format!("column{n}"),
                value: Output::of(&class),
            };
            let open = row
                .iter()
                .any(|value| matches!(value.kind, ExprKind::Star(_) | ExprKind::Field(_, None)));
            let columns = (1..).zip(classes).map(column).collect();
            Ok(Outputs { columns, open, ..Outputs::default() })
        });
        self.scope.levels.pop();
        let merged = rows?.into_iter().reduce(|mut merged, row| {
            merged.merge(&row);
            merged
        });
        Ok(merged.unwrap_or_default())
    }

    /// The order and limits of a query that has only its outputs to be ordered by.
    fn ordered(&mut self, outputs: Outputs, query: &Query) -> Result<Outputs> {
        let field = |column: &Column<Output>| Column {
            name: column.name.clone(),
            value: super::Field { computed: true, ..Default::default() },
        };
        let columns = outputs.columns.iter().map(field).collect();
        self.scope.levels.push(vec![scope::Range::new(None, columns, super::Extent::default())]);
        self.order_by(&query.order_by, |writer, key| writer.output_or_input(&key.expr, &outputs))?;
        self.limits(query)?;
        self.scope.levels.pop();
        Ok(outputs)
    }

    /// A key of `ORDER BY` or `DISTINCT ON`, where a bare name means an output if there is one.
    pub(super) fn output_or_input(&mut self, key: &ast::Expr, outputs: &Outputs) -> Result<()> {
        if let ExprKind::Name(parts) = &key.kind
            && let [name] = parts.as_slice()
        {
            let listed = outputs.columns.iter().any(|output| output.name == *name);
            if listed || outputs.open && self.aside(|writer| writer.expr(key)).is_err() {
                self.out.push(Piece::Mark(key.at));
                self.identifier(name);
                return Ok(());
            }
        }
        self.key(key).map(drop)
    }

    pub(super) fn limits(&mut self, query: &Query) -> Result<()> {
        let limit =
            if query.with_ties { [" FETCH FIRST (", ") ROWS WITH TIES"] } else { [" LIMIT ", ""] };
        for (count, [before, after]) in [(&query.offset, [" OFFSET ", ""]), (&query.limit, limit)] {
            if let Some(count) = count {
                self.tally.hazards += 1;
                self.put(before);
                self.expr(count)?;
                self.put(after);
            }
        }
        Ok(())
    }

    pub(super) fn cte(&self, name: &str) -> Option<Cte> {
        self.ctes.iter().rev().find(|cte| cte.name == name).cloned()
    }

    fn declared_cte(&mut self, index: usize) -> Result<&mut Cte> {
        self.ctes.get_mut(index).ok_or_else(|| SqlError::internal("a CTE is unknown"))
    }

    fn with(&mut self, with: &ast::With) -> Result<()> {
        let first = self.ctes.len();
        let mut declared = Vec::<Cte>::new();
        for ast::Cte { alias, .. } in &with.tables {
            if declared.iter().any(|earlier| earlier.name == alias.name) {
                let message =
                    format!("WITH query name \"{}\" specified more than once", alias.name);
                return Err(SqlError::new(SqlState::DUPLICATE_ALIAS, message));
            }
            // Unique among those in sight, and the same if its subquery is written twice.
            let number = first + declared.len() + 1;
            let private_name = quote_identifier(truncate_name(&format!(
                "{PRIVATE_PREFIX}{number}.{}",
                alias.name
            )));
            let outputs = Outputs { open: true, ..Outputs::default() }.renamed(Some(alias))?;
            declared.push(Cte {
                name: alias.name.clone(),
                private_name,
                outputs,
                exposed: true,
                recursive: false,
            });
        }
        // Under RECURSIVE every name of the list is in sight from the start.
        self.ctes.extend(declared.iter().filter(|_| with.recursive).cloned());
        self.list(
            (first..).zip(with.tables.iter().zip(declared)),
            |writer, (index, (written, mut cte))| {
                writer.put(cte.private_name.clone());
                if !written.alias.columns.is_empty() {
                    writer.put(format!("({})", identifiers(&written.alias.columns, ", ")));
                }
                writer.put(match written.materialized {
                    None => " AS (",
                    Some(true) => " AS MATERIALIZED (",
                    Some(false) => " AS NOT MATERIALIZED (",
                });
                let filtered = writer.tally.filtered;
                let first_use = writer.uses.len();
                let first_source = writer.sources.len();
                let outputs = writer.cte_query(written, with.recursive.then_some(index))?;
                writer.put(")");
                cte.outputs = outputs.renamed(Some(&written.alias))?;
                if let Some(parts) = &written.traversal {
                    writer.parts(parts)?;
                    // The columns that it adds are in `*` only at the level of the `WITH`. So they
                    // are left to the engine, and no fence may stand between, nor is one needed.
                    cte.outputs.open = true;
                    cte.recursive = true;
                }
                cte.exposed = filtered != writer.tally.filtered
                    || writer.reads_outside(first_use, first_source);
                match writer.ctes.get_mut(index) {
                    Some(slot) => *slot = cte,
                    None => writer.ctes.push(cte),
                }
                Ok(())
            },
        )?;
        self.put(" ");
        Ok(())
    }

    /// `index` is where the CTE is already in sight, under `RECURSIVE`.
    fn cte_query(&mut self, cte: &ast::Cte, index: Option<usize>) -> Result<Outputs> {
        let Some(index) = index else { return self.query(&cte.query) };
        self.declared_cte(index)?.recursive = true;
        match &cte.query.body {
            Body::Set { operator: ast::SetOperator::Union, all, operands }
                if cte.query.is_bare() && operands.len() == 2 =>
            {
                self.set(operands, if *all { " UNION ALL " } else { " UNION " }, Some((index, cte)))
            }
            _ => self.query(&cte.query),
        }
    }
}
