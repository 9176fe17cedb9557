//! CSV files, as people save them.
//!
//! Bytes become `text`, which `pactgate_contract::csv` splits into records. The `header` is the
//! record that holds the wanted names, and the `rows` below it give `evidence` of how numbers and
//! dates are spelled. The result is a `layout`, which each `scan` uses until the file changes.

mod evidence;
mod header;
mod layout;
mod rows;
mod scan;
#[cfg(test)]
mod tests;
mod text;

use std::sync::Arc;

use async_trait::async_trait;
use pactgate_contract::odcs::Pin;
use pactgate_engines::options::{CsvOptions, DateOrder};
use tokio::task::spawn_blocking;

use super::locate::{Entry, Found};
use super::{Source, Table, TableError, Wanted};
use layout::Layout;
use scan::CsvTable;
use text::OpenFile;

/// What the configuration settles. The file decides the rest.
#[derive(Debug)]
pub(crate) struct Options {
    day_first: Option<bool>,
    decimal_comma: Option<bool>,
    delimiter: Option<char>,
    encoding: Option<String>,
}

impl From<&CsvOptions> for Options {
    fn from(options: &CsvOptions) -> Self {
        Self {
            day_first: options.date_order.as_ref().map(|order| matches!(order, DateOrder::Dmy)),
            decimal_comma: options.decimal.map(|mark| mark == ','),
            delimiter: options.delimiter.map(char::from),
            encoding: options.encoding.clone(),
        }
    }
}

pub(super) struct Csv;

#[async_trait]
impl Source for Csv {
    fn list<'a>(&self, entry: &Entry<'a>) -> Option<&'a str> {
        entry.extension.eq_ignore_ascii_case("csv").then_some(entry.stem)
    }

    async fn open(
        &self,
        found: Found,
        wanted: Vec<Wanted>,
        _: Option<&Pin>,
        options: &CsvOptions,
    ) -> Result<Table, TableError> {
        let options = Options::from(options);
        spawn_blocking(move || open(found, &wanted, options)).await?
    }
}

/// Reads the whole file, so it blocks. With nothing `wanted`, the first row names columns of text.
fn open(found: Found, wanted: &[Wanted], options: Options) -> Result<Table, TableError> {
    let source = OpenFile::open(&found.path, &|| false)?;
    let mut wanted = wanted.to_vec();
    if wanted.is_empty() {
        let header = header::find(&source, &[], &options)?;
        let names = header.record.fields().map(str::trim).filter(|name| !name.is_empty());
        wanted = names.map(|name| Wanted { name: name.to_owned(), ..Wanted::default() }).collect();
    }
    let layout = Layout::detect(&source, &wanted, &options)?;
    drop(source);
    let columns =
        layout.columns.iter().map(|column| (column.name.clone(), column.ty.clone())).collect();
    let is_checked = layout.columns.len() == wanted.len();
    let provider = Arc::new(CsvTable::new(found.path, options, layout, is_checked));
    Ok(Table {
        name: found.name,
        columns,
        shapes: Default::default(),
        snapshot: None,
        iceberg: None,
        provider,
    })
}
