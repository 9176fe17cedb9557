//! What names mean inside a query, by Postgres's rules. `C` is whatever the caller knows of a
//! column.

use super::ast::{Alias, Join, JoinCondition};
use crate::error::{Result, SqlError, SqlState};
use crate::spelling::nearest;

/// Postgres's limit on the columns of a select list.
const MAX_COLUMNS: usize = 1664;

#[derive(Clone, Debug)]
pub struct Column<C> {
    pub name: String,
    pub value: C,
}

/// An item of `FROM`, as names see it.
#[derive(Clone, Debug)]
pub struct Range<C, R = ()> {
    /// `None` for a join without an alias.
    pub name: Option<String>,
    /// Set for a table without an alias, which its schema may qualify.
    pub schema: Option<String>,
    pub columns: Vec<Column<C>>,
    /// Those such as `tableoid`, which can be named, but are not in `*`, a join or the whole row.
    pub system_columns: Vec<Column<C>>,
    /// Unset inside a join, whose own range then offers the columns.
    pub offers_columns: bool,
    /// Whatever else the caller knows of it.
    pub about: R,
}

/// The ranges that are in sight, the innermost query's last.
#[derive(Debug)]
pub struct Scope<C, R = ()> {
    pub levels: Vec<Vec<Range<C, R>>>,
}

impl<C, R> Default for Scope<C, R> {
    fn default() -> Self {
        Self { levels: Vec::new() }
    }
}

impl<C, R> Range<C, R> {
    pub fn new(name: Option<String>, columns: Vec<Column<C>>, about: R) -> Self {
        Self {
            name,
            schema: None,
            columns,
            system_columns: Vec::new(),
            offers_columns: true,
            about,
        }
    }

    pub fn aliased(mut self, alias: Option<&Alias>) -> Result<Self> {
        if let Some(alias) = alias {
            rename(&mut self.columns, alias)?;
            self.name = Some(alias.name.clone());
            self.schema = None;
        }
        Ok(self)
    }

    pub fn column(&self, name: &str) -> Result<Option<&C>> {
        unique(self.named(name), name)
    }

    /// Its columns of this name, which hide a system column's.
    fn named(&self, name: &str) -> impl Iterator<Item = &Column<C>> {
        let is_own = self.columns.iter().any(|column| column.name == name);
        let columns = if is_own { &self.columns } else { &self.system_columns };
        columns.iter().filter(move |column| column.name == name)
    }

    /// Makes system columns of the last `count` columns.
    pub fn with_system_columns(mut self, count: usize) -> Self {
        self.system_columns = self.columns.split_off(self.columns.len().saturating_sub(count));
        self
    }
}

pub fn rename<C>(columns: &mut [Column<C>], alias: &Alias) -> Result<()> {
    let (available, given) = (columns.len(), alias.columns.len());
    if given > available {
        let message = format!(
            "table \"{}\" has {available} columns available but {given} columns specified",
            alias.name
        );
        return Err(SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message));
    }
    columns.iter_mut().zip(&alias.columns).for_each(|(column, name)| column.name.clone_from(name));
    Ok(())
}

pub fn check_width(columns: usize) -> Result<()> {
    if columns > MAX_COLUMNS {
        let message = format!("target lists can have at most {MAX_COLUMNS} entries");
        return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    Ok(())
}

fn unique<'a, C>(
    mut found: impl Iterator<Item = &'a Column<C>>,
    name: &str,
) -> Result<Option<&'a C>> {
    match (found.next(), found.next()) {
        (first, None) => Ok(first.map(|column| &column.value)),
        _ => {
            let message = format!("column reference \"{name}\" is ambiguous");
            Err(SqlError::new(SqlState::AMBIGUOUS_COLUMN, message))
        }
    }
}

fn offered<C, R>(ranges: &[Range<C, R>]) -> impl Iterator<Item = &Column<C>> {
    ranges.iter().filter(|range| range.offers_columns).flat_map(|range| &range.columns)
}

impl<C, R> Scope<C, R> {
    /// The column that a bare name means, and how many queries out it is.
    pub fn column(&self, name: &str) -> Result<Option<(usize, &C)>> {
        for (out, level) in self.levels.iter().rev().enumerate() {
            let offering = level.iter().filter(|range| range.offers_columns);
            if let Some(found) = unique(offering.flat_map(|range| range.named(name)), name)? {
                return Ok(Some((out, found)));
            }
        }
        Ok(None)
    }

    /// The name of the range that has this column, so many queries out.
    pub fn owner(&self, out: usize, column: &str) -> Option<&str> {
        let ranges = self.levels.iter().rev().nth(out)?.iter();
        let mut owners = ranges.filter(|range| range.columns.iter().any(|own| own.name == column));
        owners.find_map(|range| range.name.as_deref())
    }

    /// The range that `[[database.]schema.]name` means, and how many queries out it is.
    pub fn range(&self, parts: &[String], database: &str) -> Result<(usize, &Range<C, R>)> {
        let (schema, name) = split_table_name(parts, database)?;
        for (out, level) in self.levels.iter().rev().enumerate() {
            let mut named = level.iter().filter(|range| {
                range.name.as_deref() == Some(name)
                    && schema.is_none_or(|schema| range.schema.as_deref() == Some(schema))
            });
            match (named.next(), named.next()) {
                (None, _) => {}
                (Some(range), None) => return Ok((out, range)),
                (Some(_), Some(_)) => {
                    let message = format!("table reference \"{name}\" is ambiguous");
                    return Err(SqlError::new(SqlState::AMBIGUOUS_ALIAS, message));
                }
            }
        }
        let message = format!("missing FROM-clause entry for table \"{name}\"");
        Err(SqlError::new(SqlState::UNDEFINED_TABLE, message))
    }

    /// The ranges whose columns a bare `*` stands for.
    pub fn starred(&self) -> Result<Vec<&Range<C, R>>> {
        let ranges: Vec<_> =
            self.levels.last().into_iter().flatten().filter(|range| range.offers_columns).collect();
        if ranges.is_empty() {
            let message = "SELECT * with no tables specified is not valid";
            return Err(SqlError::new(SqlState::SYNTAX_ERROR, message));
        }
        Ok(ranges)
    }

    /// The hint draws only on the columns in sight, so it cannot name a hidden one.
    pub fn undefined_column(&self, parts: &[String]) -> SqlError {
        let message = match parts {
            [.., table, column] => format!("column {table}.{column} does not exist"),
            _ => format!("column \"{}\" does not exist", parts.concat()),
        };
        let error = SqlError::new(SqlState::UNDEFINED_COLUMN, message);
        let known =
            self.levels.iter().flat_map(|level| offered(level)).map(|column| column.name.as_str());
        match parts.last().and_then(|name| nearest(name, known)) {
            Some(near) => error.with_hint(format!("Perhaps you meant the column \"{near}\".")),
            None => error,
        }
    }
}

/// Splits `[[database.]schema.]name`.
pub fn split_table_name<'a>(
    parts: &'a [String],
    database: &str,
) -> Result<(Option<&'a str>, &'a str)> {
    match parts {
        [name] => Ok((None, name)),
        [schema, name] => Ok((Some(schema), name)),
        [named, schema, name] if named == database => Ok((Some(schema), name)),
        [_, _, _] => {
            let message =
                format!("cross-database references are not implemented: {}", parts.join("."));
            Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message))
        }
        _ => {
            let message =
                format!("improper qualified name (too many dotted names): {}", parts.join("."));
            Err(SqlError::new(SqlState::SYNTAX_ERROR, message))
        }
    }
}

/// Puts `more` beside `ranges`, whose names it may not repeat.
pub fn extend<C, R>(ranges: &mut Vec<Range<C, R>>, more: Vec<Range<C, R>>) -> Result<()> {
    for new in &more {
        let other_schema = |old: &Range<C, R>| {
            old.schema.is_some() && new.schema.is_some() && old.schema != new.schema
        };
        if let Some(name) = &new.name
            && ranges.iter().any(|old| old.name == new.name && !other_schema(old))
        {
            let message = format!("table name \"{name}\" specified more than once");
            return Err(SqlError::new(SqlState::DUPLICATE_ALIAS, message));
        }
    }
    ranges.extend(more);
    Ok(())
}

/// The columns of a join: those of `USING`, each made by `merge`, then the rest of both sides.
pub fn join_columns<C: Clone, R>(
    condition: &JoinCondition,
    [left, right]: [&[Range<C, R>]; 2],
    mut merge: impl FnMut(&str, &C, &C) -> Result<C>,
) -> Result<Vec<Column<C>>> {
    let shared: Vec<&String> = match condition {
        JoinCondition::Using(names) => names.iter().collect(),
        JoinCondition::Natural => {
            let names = offered(left).map(|column| &column.name);
            names.filter(|name| offered(right).any(|other| other.name == **name)).collect()
        }
        JoinCondition::Cross | JoinCondition::On(_) => Vec::new(),
    };
    let mut columns: Vec<Column<C>> = Vec::new();
    for name in &shared {
        let find = |side, which| {
            unique(offered(side).filter(|column| column.name == **name), name)?.ok_or_else(|| {
                let message = format!(
                    "column \"{name}\" specified in USING clause does not exist in {which} table"
                );
                SqlError::new(SqlState::UNDEFINED_COLUMN, message)
            })
        };
        let value = merge(name, find(left, "left")?, find(right, "right")?)?;
        if columns.iter().any(|column| column.name == **name) {
            let message = format!("column name \"{name}\" appears more than once in USING clause");
            return Err(SqlError::new(SqlState::DUPLICATE_COLUMN, message));
        }
        columns.push(Column { name: (*name).clone(), value });
    }
    let rest = offered(left).chain(offered(right)).filter(|column| !shared.contains(&&column.name));
    columns.extend(rest.cloned());
    Ok(columns)
}

/// The range that `USING (..) AS alias` adds to a join's members. `columns` are the join's.
pub fn using_alias<C: Clone, R>(join: &Join, columns: &[Column<C>], about: R) -> Vec<Range<C, R>> {
    let (Some(alias), JoinCondition::Using(names)) = (&join.using_alias, &join.condition) else {
        return Vec::new();
    };
    let shared = columns.iter().take(names.len()).cloned().collect();
    vec![Range::new(Some(alias.clone()), shared, about)]
}

/// The ranges in sight after a join of `members`. An alias on the join hides them.
pub fn joined<C, R>(mut members: Vec<Range<C, R>>, join: Range<C, R>) -> Vec<Range<C, R>> {
    members.retain(|member| member.name.is_some() && join.name.is_none());
    members.iter_mut().for_each(|member| member.offers_columns = false);
    members.push(join);
    members
}
