//! Compares the served contracts with the engines as they are now.

use std::collections::HashSet;

use pactgate_analysis::diff::types::logical;
use pactgate_contract::listing::spelled;
use pactgate_contract::odcs::Property;
use pactgate_contract::table::{Table, TableColumn};
use pactgate_engines::EngineError;
use pactgate_sql::value::Type;
use policy_compiler::Binding;
use serde::Serialize;

use super::{Database, DatabaseError, Generation};

#[derive(Debug, Serialize)]
pub struct Drift {
    /// `error` or `warning`.
    pub severity: &'static str,
    pub kind: &'static str,
    pub database: String,
    pub dataset: String,
    pub column: Option<String>,
    pub message: String,
}

impl Drift {
    pub fn is_error(&self) -> bool {
        self.severity == "error"
    }
}

impl std::fmt::Display for Drift {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let column = self.column.as_ref().map(|name| format!(".{name}")).unwrap_or_default();
        write!(
            f,
            "{}: {}: {}{column}: {}",
            self.severity, self.database, self.dataset, self.message
        )
    }
}

/// Every difference, in every database.
pub async fn find(generation: &Generation) -> Result<Vec<Drift>, DatabaseError> {
    let mut found = Vec::new();
    for name in generation.config.databases.keys() {
        let database =
            generation.databases.get(name).ok_or_else(|| DatabaseError::NotServed(name.clone()))?;
        let failed = |error| DatabaseError::EngineOf { database: name.clone(), error };
        found.extend(of_database(name, database).await.map_err(failed)?);
    }
    Ok(found)
}

async fn of_database(name: &str, database: &Database) -> Result<Vec<Drift>, EngineError> {
    let bindings: Vec<Binding<'_>> = database.policy.bindings().collect();
    let requests: Vec<_> = bindings.iter().map(|binding| binding.request.clone()).collect();
    let survey = database.engine.survey(&requests, &HashSet::new(), &[]).await?;
    let mut found = Vec::new();
    let mut present = Vec::new();
    let mut note =
        |severity, kind, binding: &Binding<'_>, column: Option<&str>, message: String| {
            let database = name.to_owned();
            let dataset = binding.name.to_owned();
            let column = column.map(str::to_owned);
            found.push(Drift { severity, kind, database, dataset, column, message });
        };
    for binding in &bindings {
        let table: &Table = match survey.tables.get(&binding.request) {
            Some(Ok(table)) => table,
            other => {
                let reason = other.and_then(|answer| answer.clone().err());
                let reason =
                    reason.unwrap_or_else(|| "the engine did not answer about it".to_owned());
                let kind = if binding.request.pin.is_some() { "snapshot" } else { "table" };
                note("error", kind, binding, None, reason);
                continue;
            }
        };
        let mut listed = HashSet::new();
        for (property, (physical, _)) in
            binding.object.properties.iter().zip(&binding.request.columns)
        {
            let column = Some(property.name.value.as_str());
            match table.column(physical) {
                Err(problem) => note(
                    "error",
                    "column",
                    binding,
                    column,
                    format!("column `{physical}` {problem}"),
                ),
                Ok(stored) => {
                    listed.insert(&stored.name);
                    retyped(property, stored)
                        .into_iter()
                        .for_each(|message| note("error", "type", binding, column, message));
                }
            }
        }
        for extra in table.columns.iter().filter(|column| !listed.contains(&column.name)) {
            note(
                "warning",
                "extra",
                binding,
                Some(&extra.name),
                "the contract does not list it, so nobody sees it".to_owned(),
            );
        }
        present.push((binding, table));
    }
    let readers = database
        .inspector
        .other_readers(&present.iter().map(|(_, table)| *table).collect::<Vec<_>>())
        .await?;
    for same_table in readers.chunk_by(|a, b| a.0 == b.0) {
        let logins: Vec<&str> = same_table.iter().map(|(_, login)| login.as_str()).collect();
        if let Some((binding, _)) = same_table.first().and_then(|(index, _)| present.get(*index)) {
            note(
                "warning",
                "bypass",
                binding,
                None,
                format!("these logins can read it around the proxy: {}", logins.join(", ")),
            );
        }
    }
    Ok(found)
}

fn fits(declared: &Type, stored: &Type, is_exact: bool) -> bool {
    match (declared, stored) {
        (Type::Array(declared), Type::Array(stored)) => fits(declared, stored, is_exact),
        // A contract has no word for an engine's own types, and nested values all arrive as JSON.
        (Type::Text | Type::Time, Type::Other(_))
        | (Type::Jsonb | Type::Array(_), Type::Jsonb | Type::Json) => true,
        (Type::Numeric(None), Type::Numeric(_)) => true,
        _ if is_exact => declared == stored,
        // ODCS 3.0 has only `date` for times, and `number` takes in integers.
        (Type::Date, Type::Timestamp | Type::TimestampTz | Type::Time) => true,
        (Type::Numeric(_), _) => stored.is_number(),
        _ => logical(declared) == logical(stored),
    }
}

fn retyped(property: &Property, stored: &TableColumn) -> Option<String> {
    let declared = property.declared_type.as_ref()?;
    // Iceberg has no smallint.
    let is_widened =
        (declared, &stored.ty) == (&Type::Int2, &Type::Int4) && stored.stored_as.is_some();
    let said = if property.is_physical { spelled(declared) } else { logical(declared).to_owned() };
    (!is_widened && !fits(declared, &stored.ty, property.is_physical))
        .then(|| format!("the contract says {said}, and the engine has {}", spelled(&stored.ty)))
}
