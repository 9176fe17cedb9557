//! Finds what a view of Trino or Spark reads, through any views beneath it.

use std::collections::HashMap;

use pactgate_contract::table::Table;
use pactgate_sql::error::SqlState;
use policy_compiler::Lake;

use super::client::{Client, Fault, Name};
use super::survey::words;
use crate::lineage::{self, Definition, Lineage, Relation, Syntax};

/// Why a view cannot be followed, unless the engine itself is out of reach.
fn traced<T>(outcome: Result<T, Fault>) -> Result<Result<T, String>, Fault> {
    match outcome {
        Err(fault) if fault.state == SqlState::CONNECTION_FAILURE => Err(fault),
        other => Ok(other.map_err(|fault| format!("it cannot be followed: {}", words(fault)))),
    }
}

pub(super) async fn of(lake: Lake, client: &dyn Client, view: &Table) -> Result<Lineage, Fault> {
    let mut lineage = Lineage::default();
    let mut reader = Reader { lake, client, schemas: HashMap::new() };
    let mut waiting = vec![(view.catalog.clone(), view.schema.clone(), view.name.clone())];
    while let Some(name) = waiting.pop() {
        if lineage.relations.contains_key(&name) {
            continue;
        }
        let relation = traced(reader.relation(&name).await)?
            .unwrap_or_else(|reason| Relation { view: Some(Err(reason)), ..Relation::default() });
        waiting.extend(relation.view.iter().flatten().flat_map(|(_, reads)| reads).cloned());
        lineage.relations.insert(name, relation);
    }
    Ok(lineage)
}

struct Reader<'a> {
    lake: Lake,
    client: &'a dyn Client,
    /// By catalog and schema, whether each table is a view, under its name in lower case.
    schemas: HashMap<(String, String), HashMap<String, bool>>,
}

impl Reader<'_> {
    async fn relation(
        &mut self,
        (catalog, schema, table): &lineage::Name,
    ) -> Result<Relation, Fault> {
        let name = Name { catalog: catalog.as_deref().unwrap_or_default(), schema, table };
        let place = (name.catalog.to_owned(), schema.clone());
        if !self.schemas.contains_key(&place) {
            let listed = self.client.tables(name.catalog, schema).await?.into_iter();
            self.schemas.insert(
                place.clone(),
                listed.map(|table| (table.name.to_lowercase(), table.is_view)).collect(),
            );
        }
        let Some(&is_view) =
            self.schemas.get(&place).and_then(|tables| tables.get(&table.to_lowercase()))
        else {
            let reason = format!("it reads `{table}`, which is not in schema `{schema}`");
            return Ok(Relation { view: Some(Err(reason)), ..Relation::default() });
        };
        let columns = self.client.columns(name, None).await?.into_iter().map(|(name, _)| name);
        let mut relation = Relation { columns: columns.collect(), ..Relation::default() };
        if is_view {
            let syntax = if self.lake == Lake::Spark { Syntax::Spark } else { Syntax::Standard };
            let read = |parts: &Vec<String>| {
                let mut parts = parts.iter().rev().cloned();
                let (table, schema) =
                    (parts.next()?, parts.next().unwrap_or_else(|| schema.clone()));
                Some((parts.next().or_else(|| catalog.clone()), schema, table))
            };
            let is_table = |name: &&String| {
                self.schemas
                    .get(&place)
                    .is_some_and(|tables| *name != table && tables.contains_key(*name))
            };
            let definition = Definition::read(&self.client.definition(name).await?, syntax);
            relation.view = Some(definition.and_then(|definition| {
                if let Some(function) = &definition.opaque {
                    return Err(format!("it calls `{function}`, which may read any table"));
                }
                let shadowed =
                    definition.common.iter().filter(is_table).map(|name| vec![name.clone()]);
                let reads = definition
                    .tables
                    .iter()
                    .cloned()
                    .chain(shadowed)
                    .filter_map(|parts| read(&parts))
                    .collect();
                Ok((definition, reads))
            }));
        }
        Ok(relation)
    }
}
