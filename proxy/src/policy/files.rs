//! Finds contracts and policy files, and tells when one has changed.

use std::collections::HashSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use pactgate_contract::company::PolicyFile;
use pactgate_contract::document::MAX_FILE_BYTES;
use pactgate_contract::odcs::Contract;

use super::Unreadable;
use crate::config::Config;

/// A file's metadata, which differs whenever its content may.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    modified: Option<SystemTime>,
    length: u64,
    created: Option<SystemTime>,
    /// Catches a file that was swapped for one with the same time and length.
    identity: (u64, i64, i64),
}

impl Stamp {
    /// Compares inodes and birth times, since a file that is replaced twice often gets its old
    /// inode back.
    pub fn is_same_file(&self, other: &Self) -> bool {
        self.identity.0 == other.identity.0 && self.created == other.created
    }

    /// Whether the file was moved, or given its time or its mode, after it was last written.
    pub fn changed_after_writing(&self) -> bool {
        let (_, seconds, nanos) = self.identity;
        let changed = u64::try_from(seconds).ok().zip(u32::try_from(nanos).ok());
        let changed =
            changed.map(|(seconds, nanos)| SystemTime::UNIX_EPOCH + Duration::new(seconds, nanos));
        changed.zip(self.modified).is_some_and(|(changed, modified)| changed > modified)
    }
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
    Some(Stamp {
        modified: metadata.modified().ok(),
        length: metadata.len(),
        created: metadata.created().ok(),
        identity,
    })
}

/// Reads enough of a file to tell whether it is too large.
pub(super) fn read(path: &Path, most: usize) -> io::Result<Vec<u8>> {
    // With room from the start, a small file takes one read and not a series of growing ones.
    let mut bytes = Vec::with_capacity(8 << 10);
    std::fs::File::open(path)?.take(most as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The files among `roots`, and the YAML and JSON files beneath the folders, each once and in
/// order, less the files and folders in `skipped`. Also gives what could not be looked at.
pub fn contract_files(roots: &[PathBuf], skipped: &[PathBuf]) -> (Vec<PathBuf>, Vec<Unreadable>) {
    let (mut files, problems) = all_files(roots, skipped, Wanted::Documents);
    files.retain(|path| !is_expectation(path));
    (files, problems)
}

/// As [`contract_files`], less the configuration's own file. Each root must give at least one,
/// and no link may dangle nor any policy have another extension, since a policy that is silently
/// missing shows data.
pub fn policy_files(roots: &[PathBuf], config: &Path) -> (Vec<PathBuf>, Vec<Unreadable>) {
    let skipped = [config.to_owned()];
    let files = contract_files(roots, &skipped).0;
    let (others, mut problems) =
        all_files(roots, &[files.as_slice(), skipped.as_slice()].concat(), Wanted::Everything);
    for path in others.into_iter().filter(|path| !is_backup(path, &files) && is_policy(path)) {
        let error = io::Error::other(
            "it holds a policy, and is not named as one; end its name in .yaml, .yml or .json, \
             or else move it out of `policies` or start its name with a dot",
        );
        problems.push(Unreadable { path, error });
    }
    for root in roots {
        let (own, unread) = contract_files(std::slice::from_ref(root), &skipped);
        if own.is_empty() && unread.is_empty() {
            let error =
                io::Error::other("it has no policy file, which ends in .yaml, .yml or .json");
            problems.push(Unreadable { path: root.clone(), error });
        }
    }
    (files, problems)
}

/// Whether a file is named after one of `live` beside it, as `a.yaml~`, `#a.yaml#` and `a.bak` are
/// after `a.yaml`.
fn is_backup(path: &Path, live: &[PathBuf]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    live.iter().filter(|original| original.parent() == path.parent()).any(|original| {
        let own = original.file_name().unwrap_or_default().to_string_lossy();
        name.trim_start_matches('#').starts_with(&*own) || original.file_stem() == path.file_stem()
    })
}

fn is_policy(path: &Path) -> bool {
    // Opening a pipe would wait for its writer.
    let bytes = path.is_file().then(|| read(path, MAX_FILE_BYTES).ok()).flatten();
    let document = bytes.and_then(|bytes| Contract::read("", &bytes).0);
    document.as_ref().is_some_and(PolicyFile::is_mistaken_for)
}

/// A configured database's contract files. The configuration and its policies may lie among them.
pub(super) fn contracts_in(roots: &[PathBuf], config: &Config) -> (Vec<PathBuf>, Vec<Unreadable>) {
    let mut skipped = policy_files(&config.policies, &config.path).0;
    skipped.extend(config.policies.iter().chain([&config.path]).cloned());
    contract_files(roots, &skipped)
}

/// The files beside the contracts that `verify` runs.
pub fn expectation_files(roots: &[PathBuf]) -> Vec<PathBuf> {
    all_files(roots, &[], Wanted::Documents)
        .0
        .into_iter()
        .filter(|path| is_expectation(path))
        .collect()
}

fn is_expectation(path: &Path) -> bool {
    path.file_stem()
        .and_then(|stem| Path::new(stem).extension())
        .is_some_and(|inner| inner == "expect")
}

/// Which of a folder's entries are listed, besides its subfolders.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    /// The YAML and JSON files.
    Documents,
    Everything,
}

fn all_files(
    roots: &[PathBuf],
    skipped: &[PathBuf],
    wanted: Wanted,
) -> (Vec<PathBuf>, Vec<Unreadable>) {
    let mut files = Vec::new();
    let mut problems = Vec::new();
    let skipped = skipped.iter().filter_map(|path| path.canonicalize().ok());
    let mut seen: HashSet<_> = skipped.map(PathBuf::into_os_string).collect();
    let mut waiting: Vec<Entry> = roots.iter().rev().map(|root| (root.clone(), None)).collect();
    while let Some((path, plain_file)) = waiting.pop() {
        let is_plain = plain_file.is_some();
        let visit = plain_file.map_or_else(|| path.canonicalize(), Ok).and_then(|real| {
            if seen.insert(real.as_os_str().to_owned()) {
                if !is_plain && path.is_dir() {
                    waiting.extend(entries(&path, &real, wanted)?.into_iter().rev())
                } else {
                    files.push(path.clone())
                }
            }
            Ok(())
        });
        problems.extend(visit.err().map(|error| Unreadable { path, error }));
    }
    (files, problems)
}

/// A path and, for a plain file, its real path, which then costs no further call to the system.
type Entry = (PathBuf, Option<PathBuf>);

/// A folder's subfolders and its `wanted` files. Names that start with a dot are skipped: they
/// belong to editors, to Git, or to a mounted volume's own versions.
fn entries(folder: &Path, real: &Path, wanted: Wanted) -> io::Result<Vec<Entry>> {
    let mut names = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name();
        let is_file = entry.file_type()?.is_file();
        let extension = Path::new(&name).extension().unwrap_or_default();
        let is_wanted = wanted == Wanted::Everything
            || ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
            || !is_file && entry.path().is_dir();
        if is_wanted && !name.as_encoded_bytes().starts_with(b".") {
            names.push((name, is_file));
        }
    }
    names.sort_unstable();
    let entry =
        |(name, is_file): (_, bool)| (folder.join(&name), is_file.then(|| real.join(&name)));
    Ok(names.into_iter().map(entry).collect())
}
