//! A table's stored rows, with every value cast to text by the engine.

use pactgate_contract::table::TableColumn;
use pactgate_sql::value::{Type, Zone};
use policy_compiler::Lake;

use super::client::{Cell, Client, Fault};
use crate::engine::{RawRead, Sink};

fn as_text(lake: Lake, column: &TableColumn) -> String {
    let name = lake.identifier(&column.name);
    match (&column.ty, lake) {
        // Engines print a nested value each in their own way, so only its presence is read.
        (Type::Jsonb, _) => format!("CASE WHEN {name} IS NOT NULL THEN '' END"),
        (Type::Array(_), Lake::Spark) => format!("to_json(CAST({name} AS ARRAY<STRING>))"),
        (Type::Array(_), _) => format!("json_format(CAST(CAST({name} AS ARRAY(VARCHAR)) AS JSON))"),
        (Type::Bytea, Lake::Spark) => format!("hex({name})"),
        (Type::Bytea, _) => format!("to_hex({name})"),
        (_, Lake::Spark) => format!("CAST({name} AS STRING)"),
        _ => format!("CAST({name} AS VARCHAR)"),
    }
}

fn statement(lake: Lake, RawRead { table, columns, sample, .. }: RawRead<'_>) -> String {
    let is_spark = lake == Lake::Spark;
    let columns = match columns {
        Some(columns) => {
            columns.iter().map(|it| as_text(lake, it)).chain(["''".to_owned()]).collect()
        }
        None => vec!["count(*)".to_owned()],
    };
    let name =
        table.catalog.iter().chain([&table.schema, &table.name]).map(|it| lake.identifier(it));
    let mut sql =
        format!("SELECT {} FROM {}", columns.join(", "), name.collect::<Vec<_>>().join("."));
    if let Some(snapshot) = table.snapshot {
        sql += &format!(" {}VERSION AS OF {snapshot}", if is_spark { "" } else { "FOR " });
    }
    if let Some((column, sample)) = sample {
        let name = lake.identifier(&column.name);
        let digest = match is_spark {
            true => format!("md5({name})"),
            false => format!("lower(to_hex(md5(to_utf8({name}))))"),
        };
        sql += &format!(" WHERE {}", sample.condition(&name, &digest));
    }
    sql
}

fn printed(cell: Cell, ty: &Type) -> Result<Option<String>, String> {
    let unreadable = || format!("a value of type {ty} cannot be read");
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
    lake: Lake,
    client: &dyn Client,
    read: RawRead<'_>,
    sink: Sink<'_>,
) -> Result<(), String> {
    let failed = |fault: Fault| fault.for_client().message;
    let types: Vec<&Type> =
        read.columns.map_or(vec![&Type::Int8], |columns| columns.iter().map(|it| &it.ty).collect());
    let mut pages = client.start(&statement(lake, read)).await.map_err(failed)?;
    while let Some(page) = pages.next().await.map_err(failed)? {
        for row in page {
            let cells = row.into_iter().zip(&types).map(|(cell, ty)| printed(cell, ty));
            sink(&cells.collect::<Result<Vec<_>, _>>()?);
        }
    }
    Ok(())
}
