//! A catalog relation in a query that also reads datasets. It is printed as its rows, with an
//! array for each column that is used.

use std::fmt::Display;

use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::syntax::{quote_identifier, quote_literal};
use pactgate_sql::value::{Type, Value, Zone};
use pactgate_sql::{allowed, stop};

use super::safety::Family;
use super::{SourceId, SourceKind, Writer, unknown_source};
use crate::dialect::postgres::view::qualified;

/// The most bytes of the catalog's values in one statement.
const MAX_CATALOG_BYTES: usize = 16 << 20;

pub(super) fn beside_datasets(what: impl Display) -> SqlError {
    SqlError::unsupported(format_args!("{what} in a query that reads a dataset"))
        .with_hint("Ask in two queries.")
}

/// The type as SQL, unless the engine would look something up to read a value of it.
pub(super) fn engine_type(ty: &Type) -> Option<String> {
    let (name, brackets) = match ty {
        Type::Array(element) | Type::ZeroBased(element) => (element.catalog_name(), "[]"),
        _ => (ty.catalog_name(), ""),
    };
    let is_plain = !ty.contains(|part| part.is_reference() || part.fields().is_some());
    (is_plain && allowed::is_built_in_type(&name))
        .then(|| qualified("pg_catalog", &name) + brackets)
}

/// The family of a constant of this type.
pub(super) fn family_of(ty: &Type) -> Option<Family> {
    match ty {
        Type::Name => Some(Family::name()),
        Type::Varchar => Some(Family::Text(None)),
        _ => Family::of_type(ty),
    }
}

impl Writer<'_> {
    /// Counts text that holds the catalog's values against the limit.
    pub(super) fn spend_text(&self, text: String) -> Result<String> {
        self.catalog_bytes.set(self.catalog_bytes.get() + text.len());
        if self.catalog_bytes.get() > MAX_CATALOG_BYTES {
            let message = "the query reads too much of the catalog beside its datasets";
            return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
                .with_hint("Ask in two queries."));
        }
        Ok(text)
    }

    pub(super) fn catalog_rows(&self, id: SourceId, columns: &[usize]) -> Result<Vec<Vec<Value>>> {
        let asking = self.asking()?;
        let Some(SourceKind::Catalog { relation, .. }) =
            self.sources.get(id).map(|source| &source.kind)
        else {
            return Err(unknown_source());
        };
        if !asking.is_running {
            return Ok(Vec::new());
        }
        // With no column wanted, the first tells how many rows there are.
        let first = asking.catalog.column(relation, columns.first().copied().unwrap_or(0))?;
        let mut rows = vec![Vec::new(); first.len()];
        for index in columns {
            let ty = &relation.columns.get(*index).ok_or_else(unknown_source)?.ty;
            let array = asking.catalog.column(relation, *index)?;
            for (number, row) in rows.iter_mut().enumerate() {
                stop::step()?;
                row.push(Value::from_array(&array, number, ty)?);
            }
        }
        Ok(rows)
    }

    /// Whether it is a catalog relation whose SQL has a system column, which `*` must leave out.
    pub(super) fn lists_system_columns(&self, id: SourceId) -> bool {
        let kind = self.sources.get(id).map(|source| &source.kind);
        let Some(SourceKind::Catalog { relation, used, .. }) = kind else { return false };
        used.last().is_some_and(|last| last + relation.system_columns >= relation.columns.len())
    }

    /// The query that gives the rows of a catalog relation. `OFFSET` keeps its casts from becoming
    /// part of a condition.
    pub(super) fn listed(&self, id: SourceId) -> Result<String> {
        let Some(SourceKind::Catalog { relation, names, used, shown }) =
            self.sources.get(id).map(|source| &source.kind)
        else {
            return Err(unknown_source());
        };
        if self.lists_system_columns(id)
            && self.sources.get(id).is_some_and(|source| source.exact_columns || source.fenced)
        {
            return Err(beside_datasets(format_args!("a system column of {} here", relation.name)));
        }
        let used: Vec<usize> = used.iter().copied().collect();
        let rows = self.catalog_rows(id, &used)?;
        let mut outputs = Vec::new();
        let mut arrays = vec![format!("pg_catalog.generate_series(1, {})", rows.len())];
        let mut aliases = "n".to_owned();
        for (place, index) in used.iter().enumerate() {
            let column = relation.columns.get(*index).zip(names.get(*index));
            let (own, name) = column.ok_or_else(unknown_source)?;
            let ty = &own.ty;
            let engine_type = match engine_type(ty) {
                Some(sql) => sql,
                None if !shown.contains(index) => "pg_catalog.text".to_owned(),
                None => {
                    let what = format!("{}.{}, of type {ty},", relation.name, own.name);
                    return Err(beside_datasets(what));
                }
            };
            let collation = if ty.is_string() { " COLLATE pg_catalog.\"C\"" } else { "" };
            let name = quote_identifier(name);
            outputs.push(format!("CAST(c{place} AS {engine_type}){collation} AS {name}"));
            let cell = |row: &Vec<Value>| match row.get(place) {
                None | Some(Value::Null) => Value::Null,
                Some(value) => Value::Text(value.to_text(ty, Zone::UTC)),
            };
            let cells = Value::Array(rows.iter().map(cell).collect());
            let cells = quote_literal(&cells.to_text(&Type::array_of(Type::Text), Zone::UTC));
            let cells = self.spend_text(cells)?;
            arrays.push(format!("pg_catalog.unnest(CAST({cells} AS pg_catalog.text[]))"));
            aliases += &format!(", c{place}");
        }
        Ok(format!(
            "(SELECT {} FROM ROWS FROM ({}) AS \"pactgate.listed\"({aliases}) OFFSET 0)",
            outputs.join(", "),
            arrays.join(", ")
        ))
    }
}
