//! Column references, whole rows and `*`.

use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::syntax::ast::{Expr, ExprKind};
use pactgate_sql::syntax::quote_identifier;
use pactgate_sql::syntax::scope::{Column, Range};

use super::call::is_harmless;
use super::safety::Class;
use super::{Extent, Field, Piece, SourceId, SourceKind, Use, Writer, identifiers};

/// A column with how far out it is, and the other sources that its name could be reading.
type Meaning = (Option<(usize, Field)>, Vec<SourceId>);

impl Writer<'_> {
    /// Gives the column too, unless the name may turn out to mean something else.
    pub(super) fn name(&mut self, parts: &[String]) -> Result<(Class, Option<Field>)> {
        let Some((name, qualifiers)) = parts.split_last() else {
            return Ok((Class::UNKNOWN, None));
        };
        let (found, doubts) = if qualifiers.is_empty() {
            self.bare_name(name)?
        } else {
            self.qualified_name(qualifiers, name)?
        };
        if found.is_none() && doubts.is_empty() {
            return Err(self.scope.undefined_column(parts));
        }
        self.put(identifiers(qualifiers.last().into_iter().chain([name]), "."));
        self.uses.extend(doubts.iter().map(|source| Use { source: *source, ungrouped: None }));
        let Some((out, field)) = found else { return Ok((Class::UNKNOWN, None)) };
        self.use_field(&field, out);
        Ok(match field.computed {
            _ if !doubts.is_empty() => (Class::UNKNOWN, None),
            true => (Class::Other(field.family.clone()), Some(field)),
            false => (Class::Column(field.family.clone()), Some(field)),
        })
    }

    /// The column that a name means, without using it.
    pub(super) fn field_named(&self, parts: &[String]) -> Option<&Field> {
        let (name, qualifiers) = parts.split_last()?;
        match qualifiers {
            [] => self.scope.column(name).ok()?.map(|(_, field)| field),
            _ => self.scope.range(qualifiers, self.database()).ok()?.1.column(name).ok()?,
        }
    }

    fn bare_name(&mut self, name: &String) -> Result<Meaning> {
        let found = self.scope.column(name)?.map(|(out, field)| (out, field.clone()));
        let nearer =
            self.scope.levels.iter().rev().take(found.as_ref().map_or(usize::MAX, |(out, _)| *out));
        let open = nearer.flatten().filter(|range| range.about.open);
        let mut doubts: Vec<SourceId> =
            open.flat_map(|range| range.about.sources.iter().copied()).collect();
        if found.is_none()
            && let Ok((out, range)) = self.range(std::slice::from_ref(name))
        {
            self.use_row(&range, out)?;
            doubts.extend(range.about.sources);
        }
        Ok((found, doubts))
    }

    fn qualified_name(&mut self, qualifiers: &[String], name: &str) -> Result<Meaning> {
        let (out, range) = self.checked_range(qualifiers)?;
        let found = range.column(name)?.map(|field| (out, field.clone()));
        if found.is_some() || !range.about.open || !self.is_only_a_field(name) {
            return Ok((found, Vec::new()));
        }
        // It may still be a harmless function of the whole row.
        let range = range.clone();
        self.reads.calls_as_column |= is_harmless(name);
        self.use_row(&range, out)?;
        Ok((None, range.about.sources))
    }

    /// `x.name` calls `name(x)` if `x` has no such field.
    fn is_only_a_field(&self, name: &str) -> bool {
        is_harmless(name)
            || self
                .context
                .vocabulary
                .callable
                .as_ref()
                .is_some_and(|callable| !callable.contains(name))
    }

    /// A view has an alias and no schema, so the range must also be what its bare name means.
    fn checked_range(&self, qualifiers: &[String]) -> Result<(usize, &Range<Field, Extent>)> {
        let found = self.scope.range(qualifiers, self.database())?;
        if let [_, .., name] = qualifiers
            && self.scope.range(std::slice::from_ref(name), "")?.0 != found.0
        {
            return Err(SqlError::unsupported("a schema that tells two tables of one name apart")
                .with_hint("Give the tables aliases."));
        }
        Ok(found)
    }

    fn range(&self, qualifiers: &[String]) -> Result<(usize, Range<Field, Extent>)> {
        self.checked_range(qualifiers).map(|(out, range)| (out, range.clone()))
    }

    pub(super) fn use_field(&mut self, field: &Field, out: usize) {
        let ungrouped = out > 0 || self.block.inside_aggregates == 0;
        self.tally.stray_aggregates += usize::from(out > 0 && self.block.inside_aggregates > 0);
        for (side, (id, index)) in field.slots.iter().enumerate() {
            let spelling = field.spelling.clone().filter(|_| ungrouped && side == 0);
            self.uses
                .push(Use { source: *id, ungrouped: spelling.map(|spelling| (*index, spelling)) });
            match self.sources.get_mut(*id).map(|source| &mut source.kind) {
                Some(SourceKind::View { view, used, .. }) => {
                    used.insert(*index);
                    self.reads.column(view, *index);
                }
                Some(SourceKind::Catalog { used, shown, .. }) => {
                    used.insert(*index);
                    shown.extend((!self.is_writing_key).then_some(*index));
                }
                _ => {}
            }
        }
    }

    pub(super) fn use_columns(&mut self, range: &Range<Field, Extent>, out: usize) {
        range.columns.iter().for_each(|column| self.use_field(&column.value, out));
        self.uses.extend(
            range.about.sources.iter().map(|source| Use { source: *source, ungrouped: None }),
        );
    }

    fn use_row(&mut self, range: &Range<Field, Extent>, out: usize) -> Result<()> {
        // Postgres would name the row's fields as the table does, which a subquery cannot imitate.
        let renamed = |id: &SourceId| {
            let kind = self.sources.get(*id).map(|source| &source.kind);
            let Some(SourceKind::View { view, names, .. }) = kind else { return false };
            view.columns.iter().map(|column| &column.name).ne(names)
        };
        if matches!(range.about.sources.as_slice(), [only] if renamed(only)) {
            return Err(SqlError::unsupported(
                "the whole row of a table whose columns have aliases",
            ));
        }
        self.use_columns(range, out);
        self.each_source(&range.about.sources, |source| source.exact_columns = true)?;
        Ok(())
    }

    /// Whether anything since `first_use` has read a source older than `first_source`.
    pub(super) fn reads_outside(&self, first_use: usize, first_source: SourceId) -> bool {
        self.uses.iter().skip(first_use).any(|used| used.source < first_source)
    }

    /// `t.*` as a value.
    pub(super) fn whole_row(&mut self, qualifiers: &[String]) -> Result<Class> {
        let (out, range) = self.range(qualifiers)?;
        self.use_row(&range, out)?;
        self.put(format!("{}.*", identifiers(qualifiers.last(), "")));
        Ok(Class::UNKNOWN)
    }

    pub(super) fn field(&mut self, value: &Expr, field: Option<&str>) -> Result<Class> {
        let is_column = |name: &str| {
            let ExprKind::Name(parts) = &value.kind else { return false };
            let [row] = parts.as_slice() else { return false };
            matches!(self.scope.column(row), Ok(None))
                && self.scope.levels.iter().flatten().all(|range| !range.about.open)
                && self
                    .scope
                    .range(parts, "")
                    .is_ok_and(|(_, range)| matches!(range.column(name), Ok(Some(_))))
        };
        if let Some(name) = field.filter(|name| !self.is_only_a_field(name) && !is_column(name)) {
            let message = format!("column \"{name}\" not found in data type record");
            return Err(SqlError::new(SqlState::UNDEFINED_COLUMN, message));
        }
        self.put("(");
        self.expr(value)?;
        self.put(format!(").{}", field.map_or_else(|| "*".to_owned(), quote_identifier)));
        Ok(Class::UNKNOWN)
    }

    /// `*` or `t.*` in a select list. Gives its columns, and whether there may be more.
    pub(super) fn star(&mut self, qualifiers: &[String]) -> Result<(Vec<Column<Field>>, bool)> {
        let ranges = match qualifiers {
            [] => self.scope.starred()?.into_iter().map(|range| (0, range.clone())).collect(),
            _ => vec![self.range(qualifiers)?],
        };
        ranges.iter().for_each(|(out, range)| self.use_columns(range, *out));
        let open = ranges.iter().any(|(_, range)| range.about.open);
        let sources: Vec<SourceId> =
            ranges.iter().flat_map(|(_, range)| range.about.sources.clone()).collect();
        let columns: Vec<Column<Field>> =
            ranges.into_iter().flat_map(|(_, range)| range.columns).collect();
        let spell = |Column { name, value }: &Column<Field>| {
            Some(format!("{} AS {}", value.spelling.as_ref()?, quote_identifier(name)))
        };
        let expanded: Option<Vec<String>> = columns.iter().map(spell).collect();
        let expanded = expanded.filter(|spelled| !open && !spelled.is_empty());
        if expanded.is_none() {
            self.each_source(&sources, |source| source.exact_columns = true)?;
        }
        let plain = qualifiers
            .last()
            .map_or_else(|| "*".to_owned(), |name| format!("{}.*", quote_identifier(name)));
        self.out.push(Piece::Star {
            sources,
            plain,
            expanded: expanded.unwrap_or_default().join(", "),
        });
        Ok((columns, open))
    }
}
