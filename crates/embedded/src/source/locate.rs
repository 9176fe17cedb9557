//! Finds the file or folder that holds a table.
//!
//! The name is only ever compared with the folder's entries, so it cannot act as a path or a glob.

use std::fs;
use std::path::{Path, PathBuf};

use super::TableError;

#[derive(Clone, Copy)]
pub(crate) enum TableFormat {
    Csv,
    /// One file, or a folder of them.
    Parquet,
    Iceberg,
}

pub(crate) struct Found {
    pub name: String,
    pub path: PathBuf,
    pub format: TableFormat,
}

/// The name, the extension and the format of what may be a table.
fn table_at(path: &Path) -> Option<(&str, &str, TableFormat)> {
    let entry = path.file_name()?.to_str()?;
    match entry.rsplit_once('.') {
        // Spark gives this extension to folders too.
        Some((stem, end)) if end.eq_ignore_ascii_case("parquet") => {
            Some((stem, end, TableFormat::Parquet))
        }
        _ if path.is_dir() => Some((entry, "", TableFormat::Parquet)),
        Some((stem, end)) if end.eq_ignore_ascii_case("csv") => Some((stem, end, TableFormat::Csv)),
        _ => None,
    }
}

pub fn names(folder: &Path) -> Result<Vec<String>, TableError> {
    let paths = entries(folder)?;
    let names = paths.iter().filter_map(|path| table_at(path)).map(|(name, ..)| name.to_owned());
    Ok(names.filter(|name| !name.starts_with('.')).collect())
}

pub(crate) fn find(folder: &Path, name: &str) -> Result<Option<Found>, TableError> {
    let folded = name.to_lowercase();
    let mut exact = Vec::new();
    let mut loose = Vec::new();
    for path in entries(folder)? {
        let Some((stem, extension, format)) = table_at(&path) else { continue };
        if stem.to_lowercase() == folded {
            let format = if path.join("metadata").is_dir() { TableFormat::Iceberg } else { format };
            let is_exact = stem == name && matches!(extension, "" | "csv" | "parquet");
            let list = if is_exact { &mut exact } else { &mut loose };
            list.push(Found { name: stem.to_owned(), path: path.clone(), format });
        }
    }
    let mut candidates = if exact.is_empty() { loose } else { exact }.into_iter();
    match (candidates.next(), candidates.next()) {
        (Some(first), Some(second)) => Err(TableError::Ambiguous {
            name: name.to_owned(),
            first: first.path,
            second: second.path,
        }),
        (only, _) => Ok(only),
    }
}

/// What a folder holds, in order of name.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>, TableError> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).map_err(TableError::io(folder))? {
        paths.push(entry.map_err(TableError::io(folder))?.path());
    }
    paths.sort();
    Ok(paths)
}
