//! Drafts contracts from the tables of a database's engine.

use std::collections::HashSet;
use std::sync::Arc;

use pactgate_analysis::draft::DraftError;
use pactgate_analysis::draft::import::{Drafts, drafts};
use pactgate_contract::listing::{Described, Listing};
use pactgate_contract::table::{Table, TableRequest};
use pactgate_engines::EngineError;
use pactgate_engines::connect::{Connected, connect};
use pactgate_proxy::config::Config;
use pactgate_proxy::policy::DatabaseError;

/// Why nothing can be drafted.
#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error(transparent)]
    Database(#[from] DatabaseError),
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Draft(#[from] DraftError),
}

/// Drafts the tables of a configured database. `only` names some of them, or is empty.
pub async fn from_engine(
    config: &Config,
    name: &str,
    schema: Option<&str>,
    only: &[String],
) -> Result<Drafts, ImportError> {
    let database =
        config.databases.get(name).ok_or_else(|| DatabaseError::Unknown(name.to_owned()))?;
    let Connected { engine, inspector } = connect(&database.engine, pactgate_embedded::open)?;
    let catalog = database.catalog.as_deref();
    let schema = schema.unwrap_or(&database.schema);
    let mut listed = inspector.list(catalog, schema).await?;
    listed.retain(|listing| only.is_empty() || only.contains(&listing.name));
    listed.sort_by(|a, b| a.name.cmp(&b.name));
    let request = |listing: &Listing| TableRequest::new(catalog, schema, &listing.name);
    let survey = engine
        .survey(&listed.iter().map(request).collect::<Vec<_>>(), &HashSet::new(), &[])
        .await?;
    let mut tables = Vec::new();
    let mut omissions = Vec::new();
    for listing in &listed {
        match survey.tables.get(&request(listing)) {
            Some(Ok(table)) => tables.push(Described {
                schema: (schema != database.schema).then(|| schema.to_owned()),
                ..described(table, listing)
            }),
            Some(Err(reason)) => omissions.push(format!("table {}: {reason}", listing.name)),
            None => {}
        }
    }
    Ok(drafts(&tables, &database.server, only, omissions)?)
}

fn described(table: &Arc<Table>, listing: &Listing) -> Described {
    let mut described = Described { comment: listing.comment.clone(), ..table.as_ref().into() };
    for column in &mut described.columns {
        if let Some((_, spelling, comment)) =
            listing.columns.iter().find(|(name, ..)| *name == column.name)
        {
            column.spelling.clone_from(spelling);
            column.comment.clone_from(comment);
        }
    }
    described
}
