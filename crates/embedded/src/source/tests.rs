//! Finding tables, and the helpers that each format's tests share.

use std::fs;
use std::path::Path;

use datafusion::arrow::array::RecordBatch;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::prelude::SessionContext;
use pactgate_engines::options::CsvOptions;
use pactgate_sql::error::SqlError;
use pactgate_sql::value::{Type, Value, Zone};

use super::{Table, TableError, Wanted, open};

pub(crate) fn no_options() -> CsvOptions {
    CsvOptions { date_order: None, decimal: None, delimiter: None, encoding: None }
}

pub(crate) async fn try_open(
    folder: &Path,
    name: &str,
    columns: &[(&str, Type)],
    options: &CsvOptions,
) -> Result<Option<Table>, TableError> {
    let wanted: Vec<Wanted> = columns
        .iter()
        .map(|(name, ty)| Wanted {
            name: (*name).to_owned(),
            declared: Some(ty.clone()),
            ..Wanted::default()
        })
        .collect();
    open(folder, name, &wanted, None, options).await
}

/// Writes each row as a row group of its own, and ruins the first one's pages.
pub(crate) fn write_damaged(path: &Path, rows: &RecordBatch) {
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(1)).build();
    let mut bytes = Vec::new();
    let mut writer = ArrowWriter::try_new(&mut bytes, rows.schema(), Some(properties)).unwrap();
    writer.write(rows).unwrap();
    let footer = writer.close().unwrap();
    for column in footer.row_group(0).columns() {
        let (start, length) = column.byte_range();
        bytes[start as usize..(start + length) as usize].fill(0xff);
    }
    fs::write(path, bytes).unwrap();
}

/// The rows in sorted order, as `a|b / c|d`.
pub(crate) async fn rows(table: &Table) -> Result<String, SqlError> {
    let batches = SessionContext::new().read_table(table.provider.clone())?.collect().await?;
    let mut rows = Vec::new();
    for batch in batches {
        assert_eq!(batch.num_columns(), table.columns.len());
        for row in 0..batch.num_rows() {
            let mut cells = Vec::new();
            for (array, (_, ty)) in batch.columns().iter().zip(&table.columns) {
                assert_eq!(array.data_type(), &ty.arrow());
                cells.push(match Value::from_array(array.as_ref(), row, ty)? {
                    Value::Null => "NULL".to_owned(),
                    value => value.to_text(ty, Zone::UTC),
                });
            }
            rows.push(cells.join("|"));
        }
    }
    rows.sort();
    Ok(rows.join(" / "))
}

#[tokio::test]
async fn a_name_matches_one_entry_and_is_never_a_path() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    for name in ["two", "ice/metadata", "delta/_delta_log", "bare"] {
        fs::create_dir_all(root.join(name)).unwrap();
    }
    for name in ["Orders.CSV", "a *%#.csv", "two.csv", "two/inner.csv"] {
        fs::write(root.join(name), "id\n1\n").unwrap();
    }
    for (name, expected) in [
        ("orders", "found Orders"),
        ("a *%#", "found a *%#"),
        ("a*", "nothing"),
        ("two/inner", "nothing"),
        ("..", "nothing"),
        ("two", "rename or remove one"),
        ("ice", "no Iceberg metadata file"),
        ("delta", "Delta Lake tables are not supported"),
        ("bare", "holds no Parquet files"),
    ] {
        let outcome = match try_open(root, name, &[("id", Type::Int4)], &no_options()).await {
            Ok(Some(table)) => format!("found {}", table.name),
            Ok(None) => "nothing".to_owned(),
            Err(error) => error.to_string(),
        };
        assert!(outcome.contains(expected), "{name}: {outcome}");
    }
}
