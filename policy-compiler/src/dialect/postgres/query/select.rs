//! One `SELECT`.

use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::syntax::ast::{Expr, ExprKind, Grouping, Item, Query, Select};
use pactgate_sql::syntax::naming::column_name;
use pactgate_sql::syntax::scope::{Column, check_width};
use pactgate_sql::syntax::{Kind, quote_identifier};

use super::barrier::Place;
use super::call::{is_aggregate, type_asked_for};
use super::clauses::{Output, Outputs};
use super::listed::beside_datasets;
use super::safety::Class;
use super::{Field, Piece, SourceId, SourceKind, Use, Writer};

/// The state of the `SELECT` that is being written.
#[derive(Default)]
pub(super) struct Block {
    /// Inside a conjunct of `WHERE` or `ON`: the late constants that need a gate.
    pub gates: Option<Vec<Vec<Piece>>>,
    /// Inside a conjunct that PostgreSQL may turn into a join: the sources in its sight.
    pub joins_with: Option<Vec<SourceId>>,
    /// If this is the query of such an `EXISTS`: those sources, which its guards then read too.
    pub joined_to: Option<Vec<SourceId>>,
    /// Its gates, for the outer condition to repeat. In an anti-join they would come too late.
    pub outer_gates: Vec<Vec<Piece>>,
    /// Inside an operand of `OR`.
    pub in_alternative: bool,
    pub aggregated: bool,
    /// Whether its columns go straight to the client.
    pub is_outermost: bool,
    /// The columns that are a key of any grouping set.
    keys: Vec<(SourceId, usize)>,
    pub inside_aggregates: usize,
}

/// The outputs of a select list, each with the column that it is, if it is just one.
#[derive(Default)]
struct Listed {
    outputs: Outputs,
    fields: Vec<Option<Field>>,
}

fn is_and(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Row { fields, .. } => fields.iter().any(is_and),
        kind => matches!(kind, ExprKind::And(_)),
    }
}

fn has_and(key: &Grouping) -> bool {
    match key {
        Grouping::Expr(expr) => is_and(expr),
        Grouping::Rollup(exprs) | Grouping::Cube(exprs) => exprs.iter().any(is_and),
        Grouping::Sets(keys) => keys.iter().any(has_and),
    }
}

/// Whether all that could be sorted by is a column or a simple aggregate of one.
fn has_plain_keys(select: &Select, query: &Query) -> bool {
    fn is_plain(expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Name(_) | ExprKind::Star(_) | ExprKind::Literal(_) => true,
            ExprKind::Call(call) => {
                call.schema.is_none()
                    && ["count", "sum", "avg", "min", "max"].contains(&call.name.as_str())
                    && call.order_by.is_empty()
                    && call.arguments.iter().all(|argument| is_plain(&argument.value))
            }
            _ => false,
        }
    }
    let items = select.items.iter().map(|item| &item.expr).chain(select.distinct.iter().flatten());
    select.having.is_none()
        && items.chain(query.order_by.iter().map(|key| &key.expr)).all(is_plain)
        && select.group_by.iter().all(|key| matches!(key, Grouping::Expr(expr) if is_plain(expr)))
}

impl Writer<'_> {
    pub(super) fn select(
        &mut self,
        select: &Select,
        query: &Query,
        source: Option<SourceId>,
    ) -> Result<Outputs> {
        self.selects += 1;
        let (from, ranges) = self.aside(|writer| writer.sources(&select.from))?;
        let in_sight: Vec<SourceId> = ranges
            .iter()
            .filter(|range| range.offers_columns)
            .flat_map(|range| range.about.sources.clone())
            .collect();
        self.scope.levels.push(ranges);
        let (filter, ()) = self.aside(|writer| {
            writer.put(if select.filter.is_some() { " WHERE " } else { "" });
            select
                .filter
                .iter()
                .try_for_each(|filter| writer.condition(filter, &in_sight, Place::Where))
        })?;
        let first_use = self.uses.len();
        let stray_aggregates = self.tally.stray_aggregates;
        let (items, listed) = self.aside(|writer| writer.items(&select.items))?;
        let (closing, ()) =
            self.aside(|writer| writer.closing_clauses(select, query, &listed.outputs))?;

        self.put("SELECT ");
        if let Some(keys) = &select.distinct {
            self.put(if keys.is_empty() { "DISTINCT " } else { "DISTINCT ON (" });
            self.list(keys, |writer, key| writer.output_or_input(key, &listed.outputs))?;
            self.put(if keys.is_empty() { "" } else { ") " });
        }
        self.out.extend(items);
        self.out.extend(
            source.map(|source| Piece::Visibility { source, first: select.items.is_empty() }),
        );
        self.put(if select.from.is_empty() { "" } else { " FROM " });
        self.out.extend(from.into_iter().chain(filter));
        self.group_by(select, &listed, first_use)?;
        self.out.extend(closing);
        self.scope.levels.pop();

        let grouped =
            self.block.aggregated || !select.group_by.is_empty() || select.having.is_some();
        let plain = !grouped
            && select.distinct.is_none()
            && stray_aggregates == self.tally.stray_aggregates;
        self.sorts_by_computed |=
            (!plain || !query.order_by.is_empty()) && !has_plain_keys(select, query);
        self.tally.hazards +=
            usize::from(!plain || !select.windows.is_empty() || !query.order_by.is_empty());
        if plain && query.limit.is_some() {
            self.each_source(&in_sight, |source| source.searched = true)?;
        }
        let mut outputs = Outputs { inner: plain.then_some(in_sight), ..listed.outputs };
        if outputs.open || stray_aggregates != self.tally.stray_aggregates {
            outputs.aggregates.clear();
        }
        Ok(outputs)
    }

    fn items(&mut self, items: &[Item]) -> Result<Listed> {
        let mut listed = Listed::default();
        self.list(items, |writer, item| {
            writer
                .item(item, &mut listed)
                .map_err(|error| writer.context.reader.locate(error, item.expr.at))?;
            check_width(listed.fields.len())
        })?;
        Ok(listed)
    }

    fn item(&mut self, Item { expr, alias }: &Item, listed: &mut Listed) -> Result<()> {
        if let ExprKind::Star(qualifiers) = &expr.kind {
            let (columns, open) = self.star(qualifiers)?;
            listed.outputs.open |= open;
            for Column { name, value } in columns {
                self.tally.hazards += usize::from(value.computed);
                let output =
                    Output { family: value.family.clone(), computed: value.computed, id: value.id };
                listed.outputs.columns.push(Column { name, value: output });
                listed.fields.push(Some(value));
            }
            return Ok(());
        }
        let is_asked = self.block.is_outermost && self.is_asked(expr);
        let (class, field) = if is_asked {
            (self.sent(expr, (!listed.outputs.open).then_some(listed.fields.len()))?, None)
        } else if !listed.outputs.open && self.sent_type(expr, listed.fields.len())? {
            (Class::UNKNOWN, None)
        } else {
            self.key(expr)?
        };
        self.tally.hazards +=
            usize::from(!matches!(class, Class::Column(_) | Class::Number | Class::Untyped));
        let name = alias
            .as_deref()
            .or_else(|| column_name(expr))
            .filter(|_| !matches!(expr.kind, ExprKind::Field(_, None)));
        let Some(name) = name else {
            listed.outputs.open = true;
            return Ok(());
        };
        if alias.is_some() || is_asked || !matches!(expr.kind, ExprKind::Name(_)) {
            self.put(format!(" AS {}", quote_identifier(name)));
        }
        if matches!(&expr.kind, ExprKind::Call(call) if is_aggregate(call)) {
            listed.outputs.aggregates.insert(listed.fields.len());
        }
        listed.outputs.columns.push(Column {
            name: name.to_owned(),
            value: Output { id: field.as_ref().and_then(|field| field.id), ..Output::of(&class) },
        });
        listed.fields.push(field);
        Ok(())
    }

    /// Writes an expression, and gives the column that it is, if it is just one.
    pub(super) fn key(&mut self, expr: &Expr) -> Result<(Class, Option<Field>)> {
        // Here its `regtype` meets no other value, and so names only a type that the user has.
        if let Some(call) = type_asked_for(expr).filter(|_| self.block.is_outermost) {
            return self.type_of(call).map(|()| (Class::UNKNOWN, None));
        }
        let ExprKind::Name(parts) = &expr.kind else { return Ok((self.expr(expr)?, None)) };
        self.out.push(Piece::Mark(expr.at));
        self.name(parts).map_err(|error| self.context.reader.locate(error, expr.at))
    }

    fn closing_clauses(&mut self, select: &Select, query: &Query, outputs: &Outputs) -> Result<()> {
        // A key that is an AND must stay whole for PostgreSQL to know it again.
        let may_split = !select.items.iter().any(|item| is_and(&item.expr))
            && !select.group_by.iter().any(has_and);
        select.having.iter().try_for_each(|having| self.having(having, may_split))?;
        self.put(if select.windows.is_empty() { "" } else { " WINDOW " });
        self.list(&select.windows, |writer, (name, window)| {
            writer.put(format!("{} AS ", quote_identifier(name)));
            writer.window(window)
        })?;
        self.order_by(&query.order_by, |writer, key| {
            if writer.is_sent_as_name(&key.expr, outputs) {
                return Err(beside_datasets("ORDER BY a regclass or its kin"));
            }
            // Under `DISTINCT` a key must be written as its output is.
            let is_distinct = select.distinct.as_ref().is_some_and(Vec::is_empty);
            match type_asked_for(&key.expr) {
                Some(call) if is_distinct && !writer.sent_types.is_empty() => {
                    writer.type_as_text(call)
                }
                _ => writer.output_or_input(&key.expr, outputs),
            }
        })?;
        self.limits(query)
    }

    /// Whether a sort key is an output that the engine has as a name, and would not sort by number.
    fn is_sent_as_name(&self, key: &Expr, outputs: &Outputs) -> bool {
        let is_key = |index: usize| match &key.kind {
            ExprKind::Literal(Kind::Number) => {
                self.context.reader.literal(key.at).parse::<usize>() == Ok(index + 1)
            }
            ExprKind::Name(parts) => outputs
                .columns
                .get(index)
                .is_some_and(|output| matches!(parts.as_slice(), [name] if *name == output.name)),
            _ => false,
        };
        self.block.is_outermost
            && self
                .described
                .iter()
                .any(|(index, _)| is_key(*index) && !self.sent_types.contains(index))
    }

    fn group_by(&mut self, select: &Select, listed: &Listed, first_use: usize) -> Result<()> {
        if select.group_by.is_empty() {
            return Ok(());
        }
        let lost = || SqlError::internal("the uses of a select list are lost");
        let needed: Vec<Use> = self.uses.get(first_use..).ok_or_else(lost)?.to_vec();
        self.put(if select.group_distinct { " GROUP BY DISTINCT " } else { " GROUP BY " });
        let keys =
            self.list(&select.group_by, |writer, item| writer.grouping(item, listed))?.concat();
        // Postgres lets a table's primary key stand for all of its columns, but not a subquery's.
        for Use { source, ungrouped } in needed {
            if let Some((column, spelling)) = ungrouped
                && !self.block.keys.contains(&(source, column))
                && self.is_keyed(source, &keys)
            {
                self.put(format!(", {spelling}"));
                self.block.keys.push((source, column));
            }
        }
        Ok(())
    }

    /// Whether the keys hold a view's whole primary key, unmasked.
    fn is_keyed(&self, source: SourceId, keys: &[(SourceId, usize)]) -> bool {
        let Some(SourceKind::View { view, .. }) =
            self.sources.get(source).map(|source| &source.kind)
        else {
            return false;
        };
        let grouped = |name: &String| {
            let mut columns = view.columns.iter().enumerate();
            columns.any(|(index, column)| {
                column.clear && column.physical.name == *name && keys.contains(&(source, index))
            })
        };
        let primary_key = &view.dataset.table.primary_key;
        !primary_key.is_empty() && primary_key.iter().all(grouped)
    }

    /// Gives the plain columns that are in every grouping set.
    fn grouping(&mut self, item: &Grouping, listed: &Listed) -> Result<Vec<(SourceId, usize)>> {
        self.has_grouping_sets |= !matches!(item, Grouping::Expr(_));
        match item {
            Grouping::Expr(expr) => return self.group_key(expr, listed),
            Grouping::Rollup(exprs) | Grouping::Cube(exprs) => {
                self.put(if matches!(item, Grouping::Rollup(_)) { "ROLLUP (" } else { "CUBE (" });
                self.list(exprs, |writer, expr| writer.group_key(expr, listed))?;
            }
            Grouping::Sets(items) => {
                self.put("GROUPING SETS (");
                self.list(items, |writer, item| writer.grouping(item, listed))?;
            }
        }
        self.put(")");
        Ok(Vec::new())
    }

    /// Whether a bare name means a column of this query's own `FROM`.
    fn is_input(&self, name: &str) -> bool {
        matches!(self.scope.column(name), Ok(Some((0, _))))
    }

    fn group_key(&mut self, expr: &Expr, listed: &Listed) -> Result<Vec<(SourceId, usize)>> {
        let outputs = &listed.outputs;
        let output = |index: Option<usize>| {
            index.and_then(|index| listed.fields.get(index)?.clone()).filter(|_| !outputs.open)
        };
        let field = match &expr.kind {
            ExprKind::Row { fields, explicit: false } => {
                self.put("(");
                let keys = self.list(fields, |writer, field| writer.group_key(field, listed))?;
                self.put(")");
                return Ok(keys.concat());
            }
            ExprKind::Literal(Kind::Number) => {
                self.expr(expr)?;
                output(
                    self.context
                        .reader
                        .literal(expr.at)
                        .parse::<usize>()
                        .ok()
                        .and_then(|n| n.checked_sub(1)),
                )
            }
            // Unlike in ORDER BY, a column of the input wins over an output of the same name.
            ExprKind::Name(parts) if matches!(parts.as_slice(), [name] if !self.is_input(name)) => {
                self.output_or_input(expr, outputs)?;
                output(outputs.columns.iter().position(|output| parts.contains(&output.name)))
            }
            _ => self.key(expr)?.1,
        };
        let key = field.and_then(|field| field.slots.first().copied());
        self.block.keys.extend(key);
        Ok(key.into_iter().collect())
    }
}
