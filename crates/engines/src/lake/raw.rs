//! A table's stored rows, with every value cast to text by the engine.

use pactgate_contract::table::TableColumn;
use pactgate_sql::error::SqlError;
use pactgate_sql::value::{Type, Zone};
use policy_compiler::Lake;

use super::client::{Cell, Client, Fault};
use crate::EngineError;
use crate::engine::{RawRead, Sink};

fn as_text(client: &dyn Client, column: &TableColumn) -> Result<String, SqlError> {
    match &column.ty {
        Type::Jsonb => client.lake().document(column),
        ty => Ok(client.as_text(&client.lake().identifier(&column.name), ty)),
    }
}

fn statement(
    client: &dyn Client,
    RawRead { table, columns, sample }: RawRead<'_>,
) -> Result<String, SqlError> {
    let lake = client.lake();
    let columns = match columns {
        Some(columns) => {
            let texts = columns.iter().map(|column| as_text(client, column));
            texts.chain([Ok("''".to_owned())]).collect::<Result<_, _>>()?
        }
        None => vec!["count(*)".to_owned()],
    };
    let name =
        table.catalog.iter().chain([&table.schema, &table.name]).map(|part| lake.identifier(part));
    let mut sql =
        format!("SELECT {} FROM {}", columns.join(", "), name.collect::<Vec<_>>().join("."));
    if let Some(snapshot) = table.snapshot {
        sql += &format!(" {}", client.as_of(snapshot));
    }
    if let Some((column, sample)) = sample {
        let name = lake.identifier(&column.name);
        sql += &format!(" WHERE {}", sample.condition(&name, &client.md5(&name)));
    }
    Ok(sql)
}

fn printed(cell: Cell, ty: &Type) -> Result<Option<String>, EngineError> {
    let unreadable = || EngineError::Protocol(format!("a value of type {ty} cannot be read"));
    Ok(Some(match (cell, ty) {
        (Cell::Null, _) => return Ok(None),
        (Cell::Int(number), _) => number.to_string(),
        (Cell::Text(text), Type::Text | Type::Jsonb) => text,
        (Cell::Text(hex), Type::Bytea) => format!("\\x{hex}"),
        (Cell::Text(text), _) => {
            Lake::read(&text, ty).map_err(|_| unreadable())?.to_text(ty, Zone::UTC)
        }
        _ => return Err(unreadable()),
    }))
}

pub(super) async fn read(
    client: &dyn Client,
    read: RawRead<'_>,
    sink: Sink<'_>,
) -> Result<(), EngineError> {
    // This statement reads rows, so the engine's own words could quote a value.
    let failed = |fault: Fault| {
        let SqlError { state, message, .. } = fault.for_client();
        EngineError::Statement { state, message }
    };
    let types: Vec<&Type> = read
        .columns
        .map_or(vec![&Type::Int8], |columns| columns.iter().map(|column| &column.ty).collect());
    let sql = statement(client, read)
        .map_err(|SqlError { state, message, .. }| EngineError::Statement { state, message })?;
    let mut pages = client.start(&sql).await.map_err(failed)?;
    while let Some(page) = pages.next().await.map_err(failed)? {
        for row in page {
            let cells = row.into_iter().zip(&types).map(|(cell, ty)| printed(cell, ty));
            sink(&cells.collect::<Result<Vec<_>, _>>()?);
        }
    }
    Ok(())
}
