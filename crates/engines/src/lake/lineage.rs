//! Finds what a view of Trino or Spark reads, through any views beneath it.

use std::collections::HashMap;

use pactgate_contract::table::Table;
use pactgate_sql::error::SqlState;

use super::client::{Client, Fault, TableName};
use crate::lineage::{Definition, Lineage, Relation, RelationName, Untraced};

/// Why a view cannot be followed, unless the engine itself is out of reach.
fn traced<T>(outcome: Result<T, Fault>) -> Result<Result<T, Untraced>, Fault> {
    match outcome {
        Err(fault) if fault.state == SqlState::CONNECTION_FAILURE => Err(fault),
        other => Ok(other.map_err(|fault| Untraced::Engine(fault.into()))),
    }
}

pub(super) async fn of(client: &dyn Client, view: &Table) -> Result<Lineage, Fault> {
    let mut lineage = Lineage::default();
    let mut finder = RelationFinder { client, schemas: HashMap::new() };
    let mut waiting = vec![(view.catalog.clone(), view.schema.clone(), view.name.clone())];
    while let Some(name) = waiting.pop() {
        if lineage.relations.contains_key(&name) {
            continue;
        }
        let relation = traced(finder.relation(&name).await)?
            .unwrap_or_else(|reason| Relation { view: Some(Err(reason)), ..Relation::default() });
        waiting.extend(relation.view.iter().flatten().flat_map(|(_, reads)| reads).cloned());
        lineage.relations.insert(name, relation);
    }
    Ok(lineage)
}

struct RelationFinder<'a> {
    client: &'a dyn Client,
    /// By catalog and schema, whether each table is a view, under its name in lower case.
    schemas: HashMap<(String, String), HashMap<String, bool>>,
}

impl RelationFinder<'_> {
    async fn relation(
        &mut self,
        (catalog, schema, table): &RelationName,
    ) -> Result<Relation, Fault> {
        let name = TableName { catalog: catalog.as_deref().unwrap_or_default(), schema, table };
        let schema_key = (name.catalog.to_owned(), schema.clone());
        if !self.schemas.contains_key(&schema_key) {
            let listed = self.client.tables(name.catalog, schema).await?.into_iter();
            self.schemas.insert(
                schema_key.clone(),
                listed.map(|table| (table.name.to_lowercase(), table.is_view)).collect(),
            );
        }
        let Some(&is_view) =
            self.schemas.get(&schema_key).and_then(|tables| tables.get(&table.to_lowercase()))
        else {
            let reason = Untraced::MissingTable { schema: schema.clone(), table: table.clone() };
            return Ok(Relation { view: Some(Err(reason)), ..Relation::default() });
        };
        let columns = self.client.columns(name, None).await?.into_iter().map(|(name, _)| name);
        let mut relation = Relation { columns: columns.collect(), ..Relation::default() };
        if is_view {
            let syntax = self.client.syntax();
            let read = |parts: &Vec<String>| {
                let mut parts = parts.iter().rev().cloned();
                let table = parts.next()?;
                let schema = parts.next().unwrap_or_else(|| schema.clone());
                Some((parts.next().or_else(|| catalog.clone()), schema, table))
            };
            let is_table = |name: &&String| {
                self.schemas
                    .get(&schema_key)
                    .is_some_and(|tables| *name != table && tables.contains_key(*name))
            };
            let definition = Definition::read(&self.client.definition(name).await?, syntax);
            relation.view = Some(definition.and_then(|definition| {
                if let Some(function) = &definition.opaque {
                    return Err(Untraced::OpaqueFunction(function.clone()));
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
