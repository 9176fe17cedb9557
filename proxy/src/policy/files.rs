//! Finds contract files, and tells when one has changed.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Differs whenever a file's content may.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    modified: Option<SystemTime>,
    length: u64,
    /// Catches a file that was swapped for one with the same time and length.
    identity: (u64, i64, i64),
}

pub(super) fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = std::fs::metadata(path).ok()?;
    #[cfg(unix)]
    let identity = {
        use std::os::unix::fs::MetadataExt;
        (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
    };
    #[cfg(not(unix))]
    let identity = (0, 0, 0);
    Some(Stamp { modified: metadata.modified().ok(), length: metadata.len(), identity })
}

/// Reads enough of a file to tell whether it is too large.
pub(super) fn read(path: &Path, most: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(most as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The files among `roots`, and the YAML and JSON files beneath the folders, each once and in order.
/// Also gives what could not be looked at.
pub fn contract_files(roots: &[PathBuf]) -> (Vec<PathBuf>, Vec<String>) {
    let (mut files, mut problems, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
    let mut waiting: Vec<PathBuf> = roots.iter().rev().cloned().collect();
    while let Some(path) = waiting.pop() {
        let visit = path.canonicalize().and_then(|real| {
            if seen.insert(real) {
                if path.is_dir() {
                    waiting.extend(entries(&path)?.into_iter().rev())
                } else {
                    files.push(path.clone())
                }
            }
            Ok(())
        });
        problems
            .extend(visit.err().map(|error| format!("cannot read {}: {error}", path.display())));
    }
    (files, problems)
}

/// Names that start with a dot belong to editors, to Git, or to a mounted volume's own versions.
fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let wanted =
            ["yaml", "yml", "json"].iter().any(|known| extension == *known) || path.is_dir();
        if wanted && !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}
