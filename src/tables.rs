//! Drafts contracts from the tables of a database's engine.

use std::collections::HashSet;
use std::sync::Arc;

use pactgate_analysis::draft::import::{Drafts, drafts};
use pactgate_contract::listing::{Described, Listing};
use pactgate_contract::table::{Table, TableRequest};
use pactgate_proxy::config::Config;

/// From the tables of a configured database. `only` names some of them, or is empty.
pub async fn from_engine(
    config: &Config,
    name: &str,
    schema: Option<&str>,
    only: &[String],
) -> Result<Drafts, String> {
    let database =
        config.databases.get(name).ok_or_else(|| format!("there is no database `{name}`"))?;
    let (pactgate_engines::connect::Connected { engine, inspector }, catalog) = (
        pactgate_engines::connect::connect(&database.engine, pactgate_embedded::open)?,
        database.catalog.as_deref(),
    );
    let schema = schema.unwrap_or(&database.schema);
    let mut listed = inspector.list(catalog, schema).await?;
    listed.retain(|it| only.is_empty() || only.contains(&it.name));
    listed.sort_by(|a, b| a.name.cmp(&b.name));
    let request = |it: &Listing| TableRequest::new(catalog, schema, &it.name);
    let survey = engine
        .survey(&listed.iter().map(request).collect::<Vec<_>>(), &HashSet::new(), &[])
        .await?;
    let (mut tables, mut omissions) = (Vec::new(), Vec::new());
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
    drafts(&tables, &database.server, only, omissions)
}

fn described(table: &Arc<Table>, listing: &Listing) -> Described {
    let mut described = Described { comment: listing.comment.clone(), ..table.as_ref().into() };
    for column in &mut described.columns {
        if let Some((_, spelling, comment)) =
            listing.columns.iter().find(|(name, ..)| *name == column.name)
        {
            (column.spelling, column.comment) = (spelling.clone(), comment.clone());
        }
    }
    described
}
