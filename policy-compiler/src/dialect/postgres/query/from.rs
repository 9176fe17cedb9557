//! The items of `FROM`. Every table that is not a CTE becomes a governed view here, or is refused.

use std::collections::BTreeSet;

use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::syntax::ast::{self, Alias, ExprKind, JoinCondition, JoinKind, Sample, TypeName};
use pactgate_sql::syntax::naming::{UNNAMED, column_name};
use pactgate_sql::syntax::quote_identifier;
use pactgate_sql::syntax::scope::{self, Column, split_table_name};

use super::barrier::Place;
use super::clauses::{Output, Outputs};
use super::safety::{Class, Family};
use super::sample::not_a_table;
use super::{
    Extent, Field, Piece, Source, SourceId, SourceKind, Writer, identifiers, unknown_source,
};
use crate::catalog::{Relation, Resolved};

type Range = scope::Range<Field, Extent>;

impl Writer<'_> {
    pub(super) fn sources(&mut self, sources: &[ast::Source]) -> Result<Vec<Range>> {
        let mut ranges = Vec::new();
        self.list(sources, |writer, source| {
            let more = writer.source(source, &ranges)?;
            scope::extend(&mut ranges, more)
        })?;
        Ok(ranges)
    }

    /// `before` is what stands to its left, which a lateral item may read.
    fn source(&mut self, source: &ast::Source, before: &[Range]) -> Result<Vec<Range>> {
        self.out.push(Piece::Mark(source.at));
        let alias = source.alias.as_ref();
        let written = match &source.kind {
            ast::SourceKind::Join(join) => self.join(join, alias, before),
            ast::SourceKind::Table { name, only, sample } => {
                self.table(name, *only, sample.as_deref(), alias).map(|range| vec![range])
            }
            ast::SourceKind::Query { query, lateral } => {
                self.derived(query, lateral.then_some(before), alias).map(|range| vec![range])
            }
            ast::SourceKind::Functions { calls, ordinality } => {
                self.functions(calls, *ordinality, before, alias).map(|range| vec![range])
            }
        };
        let written =
            written.and_then(|ranges| self.spend(width(&ranges) + width(before)).map(|()| ranges));
        written.map_err(|error| self.context.reader.locate(error, source.at))
    }

    fn add_source(&mut self, kind: SourceKind) -> SourceId {
        let label = (
            self.subquery_starts.len(),
            self.sources.len() - self.subquery_starts.last().unwrap_or(&0),
        );
        let is_nested = !self.block.is_outermost;
        self.sources.push(Source { kind, label, is_nested, ..Source::default() });
        self.sources.len() - 1
    }

    fn table(
        &mut self,
        parts: &[String],
        only: bool,
        sample: Option<&Sample>,
        alias: Option<&Alias>,
    ) -> Result<Range> {
        let (schema, name) = split_table_name(parts, self.database())?;
        let shown = alias.map_or(name, |alias| &alias.name);
        if let Some(cte) = self.cte(name).filter(|_| schema.is_none()) {
            if sample.is_some() {
                return Err(not_a_table());
            }
            self.tally.hazards += 1;
            self.tally.cte_reads += 1;
            self.tally.filtered += usize::from(cte.exposed);
            let mut outputs = cte.outputs.renamed(alias)?;
            let id = self.add_source(match cte.recursive {
                true => SourceKind::Materialized,
                false => SourceKind::Query { exposed: cte.exposed, inner: None },
            });
            outputs.columns.iter_mut().for_each(|column| column.value.computed &= !cte.recursive);
            self.each_source(&[id], |source| source.aggregates.clone_from(&outputs.aggregates))?;
            self.out.extend([
                Piece::FenceStart(id),
                Piece::Text(cte.private_name.into()),
                Piece::FenceEnd(id),
            ]);
            self.source_alias(id, shown, alias)?;
            return Ok(range(id, shown, outputs));
        }
        let view =
            match self.context.namespace.resolve(schema, name, self.context.session.search_path)? {
                Resolved::Dataset(view) => view,
                Resolved::Catalog(_) if sample.is_some() => return Err(not_a_table()),
                Resolved::Catalog(relation) => return self.catalog_table(relation, alias),
            };
        self.reads.view(&view);
        self.tally.filtered += usize::from(view.filtered);
        self.tally.hazards += usize::from(view.can_fail);
        let unsealed = self.unsealed(&view);
        let column = |(index, column): (usize, &crate::view::ViewColumn)| {
            let computed = view.can_fail
                && !view.sealed
                && (!column.clear || column.physical.is_virtual || view.dataset.table.is_view);
            let computed = unsealed.as_ref().map_or(computed, |sql| !sql.is_safe(index));
            Column {
                name: column.name.clone(),
                value: Output {
                    family: Family::of_column(&column.physical),
                    computed,
                    id: Some(crate::catalog::catalog_column(&view, index)),
                },
            }
        };
        let outputs = Outputs {
            columns: view.columns.iter().enumerate().map(column).collect(),
            ..Outputs::default()
        }
        .renamed(alias)?;
        let names = outputs.columns.iter().map(|column| column.name.clone()).collect();
        let schema = alias.is_none().then(|| view.dataset.schema.clone());
        let id = self.add_source(SourceKind::View { view, only, names, used: BTreeSet::new() });
        self.out.push(Piece::FenceStart(id));
        match sample {
            Some(sample) => self.sample(id, sample)?,
            None => self.out.push(Piece::View(id)),
        }
        self.out.push(Piece::FenceEnd(id));
        self.source_alias(id, shown, None)?;
        Ok(Range { schema, ..range(id, shown, outputs) })
    }

    fn catalog_table(
        &mut self,
        relation: &'static Relation,
        alias: Option<&Alias>,
    ) -> Result<Range> {
        self.tally.hazards += 1;
        let own = relation.columns.len().saturating_sub(relation.system_columns);
        let columns = relation.columns.iter().map(|column| {
            // All of the catalog's text is under the collation of `name`.
            let family = if column.ty.is_string() {
                Some(Family::name())
            } else {
                Family::of_type(&column.ty)
            };
            Column {
                name: column.name.to_owned(),
                value: Output { family, computed: false, id: None },
            }
        });
        let mut columns: Vec<Column<Output>> = columns.collect();
        let system_columns = columns.split_off(own);
        let mut outputs = Outputs { columns, ..Outputs::default() }.renamed(alias)?;
        outputs.columns.extend(system_columns);
        let names = outputs.columns.iter().map(|column| column.name.clone()).collect();
        let schema = alias.is_none().then(|| relation.schema.to_owned());
        let (used, shown) = (BTreeSet::new(), BTreeSet::new());
        let id = self.add_source(SourceKind::Catalog { relation, names, used, shown });
        self.out.push(Piece::Listed(id));
        let name = alias.map_or(relation.name, |alias| alias.name.as_str());
        self.source_alias(id, name, None)?;
        Ok(Range {
            schema,
            ..range(id, name, outputs).with_system_columns(relation.system_columns)
        })
    }

    fn source_alias(&mut self, id: SourceId, name: &str, alias: Option<&Alias>) -> Result<()> {
        let sql = alias_sql(name, alias);
        self.each_source(&[id], |source| source.alias = Some(sql.clone()))?;
        self.put(sql);
        Ok(())
    }

    fn derived(
        &mut self,
        query: &ast::Query,
        lateral: Option<&[Range]>,
        alias: Option<&Alias>,
    ) -> Result<Range> {
        let filtered = self.tally.filtered;
        let first_use = self.uses.len();
        let id = self.add_source(SourceKind::Materialized);
        self.put(if lateral.is_some() { "LATERAL " } else { "" });
        self.out.extend([Piece::FenceStart(id), Piece::Text("(".into())]);
        self.scope.levels.push(lateral.unwrap_or_default().to_vec());
        let outputs = self.query_for(query, Some(id), false)?.renamed(alias)?;
        self.scope.levels.pop();
        self.out.extend([Piece::Text(")".into()), Piece::FenceEnd(id)]);
        // Postgres 15 wants an alias, and a name in the error would only confuse.
        let (depth, number) = self.sources.get(id).ok_or_else(unknown_source)?.label;
        let shown = alias.map_or_else(
            || format!("{}{depth}.{number}.subquery", pactgate_sql::syntax::PRIVATE_PREFIX),
            |alias| alias.name.clone(),
        );
        self.source_alias(id, &shown, alias)?;
        let reads_outside = self.reads_outside(first_use, id);
        let exposed = reads_outside || filtered != self.tally.filtered;
        let inner = outputs.inner.clone().filter(|_| !reads_outside && !outputs.open);
        self.sources.get_mut(id).ok_or_else(unknown_source)?.kind =
            SourceKind::Query { exposed, inner };
        // Pulled up, a lateral subquery's own conditions would be tried on the rows to its left.
        let first_local =
            lateral.into_iter().flatten().flat_map(|range| &range.about.sources).min();
        let reads_left = first_local.is_some_and(|first| {
            self.uses.iter().skip(first_use).any(|used| (*first..id).contains(&used.source))
        });
        self.each_source(&[id], |source| {
            source.fenced = reads_left;
            source.aggregates.clone_from(&outputs.aggregates);
        })?;
        Ok(range(id, &shown, outputs))
    }

    fn functions(
        &mut self,
        calls: &[(ast::Expr, Vec<(String, TypeName)>)],
        ordinality: bool,
        before: &[Range],
        alias: Option<&Alias>,
    ) -> Result<Range> {
        self.tally.hazards += 1;
        // These define their own columns, and are no functions to PostgreSQL.
        let is_table = matches!(calls, [(call, _)]
            if matches!(call.kind, ExprKind::Form("xmltable" | "json_table", _)));
        self.put(if is_table { "" } else { "ROWS FROM (" });
        self.scope.levels.push(before.to_vec());
        let classes = self.list(calls, |writer, (call, definitions)| {
            let class = writer.expr(call)?;
            if is_table {
                return Ok(class);
            }
            writer.put(if definitions.is_empty() { "" } else { " AS (" });
            writer.list(definitions, |writer, (name, ty)| {
                writer.put(format!("{} ", quote_identifier(name)));
                writer.type_name(ty)
            })?;
            writer.put(if definitions.is_empty() { "" } else { ")" });
            Ok(class)
        })?;
        self.scope.levels.pop();
        self.put(if is_table { "" } else { ")" });
        self.put(if ordinality { " WITH ORDINALITY" } else { "" });
        let default = calls.first().and_then(|(call, _)| column_name(call)).unwrap_or(UNNAMED);
        let shown = alias.map_or(default, |alias| &alias.name);
        self.put(alias_sql(shown, alias));
        let stored = |name: &str, family| Column {
            name: name.to_owned(),
            value: Output { family, computed: false, id: None },
        };
        let mut outputs = match classes.as_slice() {
            [Class::Other(family @ Some(_))] if matches!(default, "unnest" | "generate_series") => {
                Outputs { columns: vec![stored(shown, family.clone())], ..Outputs::default() }
            }
            _ => {
                let defined = calls
                    .iter()
                    .flat_map(|(_, definitions)| definitions)
                    .map(|(name, _)| stored(name, None));
                Outputs {
                    columns: defined.collect(),
                    open: calls.iter().any(|(_, defined)| defined.is_empty()),
                    ..Outputs::default()
                }
            }
        };
        outputs.columns.extend(ordinality.then(|| stored("ordinality", Some(Family::Integer))));
        Ok(range(self.add_source(SourceKind::Materialized), shown, outputs.renamed(alias)?))
    }

    fn join(
        &mut self,
        join: &ast::Join,
        alias: Option<&Alias>,
        before: &[Range],
    ) -> Result<Vec<Range>> {
        self.put("(");
        let first_left = self.sources.len();
        let mut left = self.source(&join.left, before)?;
        let first_right = self.sources.len();
        let (right_side, mut right) = self.aside(|writer| match join.right.kind {
            ast::SourceKind::Table { .. } => writer.source(&join.right, &[]),
            _ => writer.source(&join.right, &[before, &left].concat()),
        })?;
        let nullable = match join.kind {
            JoinKind::Inner => 0..0,
            JoinKind::Left => first_right..self.sources.len(),
            JoinKind::Right => first_left..first_right,
            JoinKind::Full => first_left..self.sources.len(),
        };
        for source in self.sources.get_mut(nullable).ok_or_else(unknown_source)? {
            source.nullable = true;
        }
        let tops = || left.last().into_iter().chain(right.last());
        let sources: Vec<SourceId> = tops().flat_map(|range| range.about.sources.clone()).collect();
        let open = tops().any(|range| range.about.open);
        // With a function's columns unknown, only the engine can tell what NATURAL joins on.
        let blind = open && matches!(join.condition, JoinCondition::Natural);
        let condition = if blind { &JoinCondition::Cross } else { &join.condition };
        if let JoinCondition::Using(names) = condition {
            [&mut left, &mut right].into_iter().for_each(|side| assume_columns(side, names));
        }
        let first_use = self.uses.len();
        let mut shared = Vec::new();
        let mut safe = !blind;
        let mut columns = scope::join_columns(condition, [&left, &right], |name, one, other| {
            shared.push(name.to_owned());
            [one, other].into_iter().for_each(|field| self.use_field(field, 0));
            let families = one.family.as_ref().zip(other.family.as_ref());
            safe &= !one.computed
                && !other.computed
                && families.is_some_and(|(a, b)| a.compares_with(b));
            Ok(merged(join.kind, one, other))
        })?;
        self.note_searches(first_use, self.sources.len(), &[], false)?;
        self.put(if blind { " NATURAL" } else { "" });
        self.put(match join.kind {
            JoinKind::Inner => " JOIN ",
            JoinKind::Left => " LEFT JOIN ",
            JoinKind::Right => " RIGHT JOIN ",
            JoinKind::Full => " FULL JOIN ",
        });
        self.out.extend(right_side);
        scope::extend(&mut left, right)?;
        let mut members = left;
        match condition {
            JoinCondition::On(on) => {
                self.put(" ON ");
                self.scope.levels.push(members);
                self.condition(
                    on,
                    &sources,
                    if join.kind == JoinKind::Inner { Place::InnerJoin } else { Place::OuterJoin },
                )?;
                let level = self.scope.levels.pop();
                members = level.ok_or_else(|| SqlError::internal("a join has lost its scope"))?;
            }
            _ if blind => members.iter().for_each(|member| self.use_columns(member, 0)),
            _ if shared.is_empty() => self.put(" ON true"),
            _ => self.put(format!(" USING ({})", identifiers(&shared, ", "))),
        }
        if let Some(name) = &join.using_alias {
            self.put(alias_sql(name, None));
        }
        self.put(")");
        if !safe {
            // The comparison is not ours to guard. So all that it could reach is fenced, and no
            // later condition on these columns counts as safe, since Postgres could chain it to
            // this one.
            self.tally.hazards += 1;
            self.each_source(&sources, |source| source.fenced = true)?;
            let all = members.iter_mut().flat_map(|member| &mut member.columns).chain(&mut columns);
            all.filter(|column| blind || shared.contains(&column.name))
                .for_each(|column| column.value.computed = true);
        }
        let extent = Extent { sources: sources.clone(), open: false };
        scope::extend(&mut members, scope::using_alias(join, &columns, extent))?;
        let mut range = Range::new(None, columns, Extent { sources, open });
        if blind {
            range.columns.clear();
        }
        if let Some(alias) = alias {
            self.put(alias_sql(&alias.name, Some(alias)));
            self.each_source(&range.about.sources, |source| source.alias = None)?;
            range = self.aliased_join(range, alias)?;
        }
        Ok(scope::joined(members, range))
    }

    fn aliased_join(&mut self, mut range: Range, alias: &Alias) -> Result<Range> {
        if !alias.columns.is_empty() {
            // The new names go by position, so every column must be there, and no other.
            self.use_columns(&range, 0);
            self.each_source(&range.about.sources, |source| source.exact_columns = true)?;
        }
        if range.about.open && !alias.columns.is_empty() {
            self.each_source(&range.about.sources, |source| source.fenced = true)?;
            range.columns.clear();
            range.name = Some(alias.name.clone());
            let mut ranges = [range];
            assume_columns(&mut ranges, &alias.columns);
            [range] = ranges;
        } else {
            range = range.aliased(Some(alias))?;
        }
        spell(&alias.name, &mut range.columns);
        Ok(range)
    }
}

fn alias_sql(name: &str, alias: Option<&Alias>) -> String {
    let columns = alias
        .filter(|alias| !alias.columns.is_empty())
        .map(|alias| format!("({})", identifiers(&alias.columns, ", ")));
    format!(" AS {}{}", quote_identifier(name), columns.unwrap_or_default())
}

fn width(ranges: &[Range]) -> usize {
    ranges.iter().map(|range| 1 + range.columns.len() + range.about.sources.len()).sum()
}

fn range(id: SourceId, name: &str, outputs: Outputs) -> Range {
    let column = |(index, Column { name, value }): (usize, Column<Output>)| Column {
        name,
        value: Field {
            slots: [(id, index)].into(),
            family: value.family,
            computed: value.computed,
            id: value.id,
            spelling: None,
        },
    };
    let mut columns: Vec<Column<Field>> =
        outputs.columns.into_iter().enumerate().map(column).collect();
    spell(name, &mut columns);
    Range::new(Some(name.to_owned()), columns, Extent { sources: vec![id], open: outputs.open })
}

fn spell(range: &str, columns: &mut [Column<Field>]) {
    let mut seen = BTreeSet::new();
    let repeated: BTreeSet<String> = columns
        .iter()
        .filter(|column| !seen.insert(&column.name))
        .map(|column| column.name.clone())
        .collect();
    for Column { name, value } in columns {
        value.spelling = (!repeated.contains(name))
            .then(|| format!("{}.{}", quote_identifier(range), quote_identifier(name)).into());
    }
}

/// Takes the client's word that an item with unknown columns has these.
fn assume_columns(side: &mut [Range], names: &[String]) {
    let Some(range) = side.last_mut().filter(|range| range.about.open) else { return };
    for name in names {
        if range.columns.iter().all(|column| column.name != *name) {
            let slots = range.about.sources.iter().map(|source| (*source, usize::MAX)).collect();
            range.columns.push(Column {
                name: name.clone(),
                value: Field { slots, computed: true, ..Field::default() },
            });
        }
    }
}

/// The column that `USING` makes of two.
fn merged(kind: JoinKind, left: &Field, right: &Field) -> Field {
    let [first, second] = if kind == JoinKind::Right { [right, left] } else { [left, right] };
    let alike = first.family.is_some() && first.family == second.family;
    let spelled = first.spelling.as_ref().zip(second.spelling.as_ref());
    Field {
        slots: [&*first.slots, &second.slots].concat().into(),
        family: first.family.clone().filter(|_| alike),
        computed: first.computed || second.computed || !alike,
        id: first.id.filter(|_| alike && kind != JoinKind::Full),
        // It has the type of both together, which within a family may be wider than either's.
        spelling: spelled.map(|(one, other)| match kind {
            JoinKind::Full => format!("COALESCE({one}, {other})").into(),
            _ => format!("CASE WHEN true THEN {one} ELSE {other} END").into(),
        }),
    }
}
