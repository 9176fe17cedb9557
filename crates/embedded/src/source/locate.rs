//! Finds the file or folder that holds a table.
//!
//! The name is only ever compared with the folder's entries, so it cannot act as a path or a glob.

use std::fs;
use std::path::{Path, PathBuf};

use super::{SOURCES, Source, TableError};

pub(crate) struct Found {
    pub name: String,
    pub path: PathBuf,
    pub source: &'static dyn Source,
}

/// A file or a folder that may hold a table.
pub(crate) struct Entry<'a> {
    pub path: &'a Path,
    pub name: &'a str,
    /// The name up to its last dot, or all of it if it has none.
    pub stem: &'a str,
    pub extension: &'a str,
}

impl<'a> Entry<'a> {
    fn at(path: &'a Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        Some(Self { path, name, stem, extension })
    }

    /// The name and the format of its table.
    fn table(&self) -> Option<(&'a str, &'static dyn Source)> {
        SOURCES.into_iter().find_map(|source| Some((source.list(self)?, source)))
    }
}

pub fn names(folder: &Path) -> Result<Vec<String>, TableError> {
    let paths = entries(folder)?;
    let tables = paths.iter().filter_map(|path| Entry::at(path)?.table());
    let names = tables.map(|(name, _)| name.to_owned());
    Ok(names.filter(|name| !name.starts_with('.')).collect())
}

pub(crate) fn find(folder: &Path, name: &str) -> Result<Option<Found>, TableError> {
    let folded = name.to_lowercase();
    let is_wanted = |other: &str| other.to_lowercase() == folded;
    let mut exact = Vec::new();
    let mut loose = Vec::new();
    for path in entries(folder)? {
        // Names are compared first, because a source may look at the disk.
        let entry = Entry::at(&path).filter(|entry| is_wanted(entry.name) || is_wanted(entry.stem));
        let Some(entry) = entry else { continue };
        let Some((table, source)) = entry.table() else { continue };
        if is_wanted(table) {
            let is_plain = table == entry.name || matches!(entry.extension, "csv" | "parquet");
            let list = if table == name && is_plain { &mut exact } else { &mut loose };
            list.push(Found { name: table.to_owned(), path: path.clone(), source });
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
