//! Generations of policy, with their contracts and policy files, each stored under its own SHA-256.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::entries::{Members, Policy};
use super::{ReleaseMark, StoredError, files};
use crate::config::Config;

/// A folder, and the extension of its files.
type Shelf = (&'static str, &'static str);

const GENERATIONS: Shelf = ("generations", "json");
const CONTRACTS: Shelf = ("contracts", "yaml");

/// One generation as the audit stores it, which explains the records made under it.
pub struct StoredGeneration {
    /// The SHA-256 of `manifest`, in hexadecimal.
    pub digest: String,
    pub manifest: String,
    /// The SHA-256 of the text of each contract and each policy file, and that text.
    pub contracts: Vec<(String, Arc<str>)>,
    /// The databases that nobody gets, and the datasets, as `database.schema.name`.
    pub withheld: Vec<String>,
    pub withheld_users: Vec<String>,
    pub release: Option<ReleaseMark>,
}

impl StoredGeneration {
    /// The members of its `policy` record.
    pub(super) fn members(&self) -> io::Result<Members> {
        let Self { digest: generation, withheld, withheld_users, release, .. } = self;
        Members::of(&Policy { generation, withheld, withheld_users, release: release.as_ref() })
    }

    /// Writes its files. The manifest goes last, so that it never names a contract that is missing.
    pub(super) fn store(&self, folder: &Path) -> io::Result<()> {
        let contracts = self.contracts.iter().map(|(digest, text)| (digest.as_str(), &**text));
        shelve(folder, CONTRACTS, contracts)?;
        shelve(folder, GENERATIONS, [(self.digest.as_str(), self.manifest.as_str())])
    }
}

/// Writes those of some texts that a shelf lacks. Each comes after its digest.
fn shelve<'a>(
    folder: &Path,
    shelf: Shelf,
    texts: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> io::Result<()> {
    let place = folder.join(shelf.0);
    files::make_folder(&place)?;
    let mut missing = Vec::new();
    // Two databases can have the same contract.
    for (digest, text) in BTreeMap::from_iter(texts) {
        if !path_of(folder, shelf, digest).try_exists()? {
            missing.push((format!("{digest}.{}", shelf.1), text.as_bytes()));
        }
    }
    files::replace_all(&place, &missing)
}

#[derive(serde::Deserialize)]
struct Manifest {
    databases: BTreeMap<String, ManifestDatabase>,
    #[serde(default)]
    policies: Vec<ManifestFile>,
}

#[derive(serde::Deserialize)]
struct ManifestDatabase {
    contracts: Vec<ManifestFile>,
}

#[derive(serde::Deserialize)]
struct ManifestFile {
    sha256: String,
}

/// Checks a generation's files. Those in `sound` have been checked before.
pub(super) fn check(
    folder: &Path,
    digest: &str,
    sound: &mut HashSet<String>,
) -> Result<(), StoredError> {
    if sound.contains(digest) {
        return Ok(());
    }
    let manifest: Manifest = serde_json::from_slice(&read(folder, GENERATIONS, digest)?)
        .map_err(|_| StoredError::UnknownManifest(digest.to_owned()))?;
    let contracts = manifest.databases.into_values().flat_map(|database| database.contracts);
    for file in contracts.chain(manifest.policies) {
        if !sound.contains(&file.sha256) {
            read(folder, CONTRACTS, &file.sha256)?;
            sound.insert(file.sha256);
        }
    }
    sound.insert(digest.to_owned());
    Ok(())
}

/// The generations and contracts that an audit log has stored. Each is held to its digest.
pub struct Stored(PathBuf);

impl Stored {
    pub fn of(config: &Config) -> Self {
        Self(files::folder(config))
    }

    /// Writes contracts' texts before their generation is made, if they are so many that it would
    /// have to wait for them.
    pub(crate) fn write_ahead<'a>(&self, texts: impl Iterator<Item = &'a str>) -> io::Result<()> {
        let texts: BTreeMap<String, &str> = texts.map(|text| (super::digest(text), text)).collect();
        if texts.len() < files::MANY {
            return Ok(());
        }
        shelve(&self.0, CONTRACTS, texts.iter().map(|(digest, text)| (digest.as_str(), *text)))
    }

    pub fn manifest(&self, digest: &str) -> Result<Vec<u8>, StoredError> {
        read(&self.0, GENERATIONS, digest)
    }

    /// The text of a contract or of a policy file.
    pub fn contract(&self, digest: &str) -> Result<Vec<u8>, StoredError> {
        read(&self.0, CONTRACTS, digest)
    }
}

fn read(folder: &Path, shelf: Shelf, digest: &str) -> Result<Vec<u8>, StoredError> {
    if !digest.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(StoredError::NotDigest(digest.to_owned()));
    }
    let path = path_of(folder, shelf, digest);
    match std::fs::read(&path) {
        Ok(bytes) if super::digest(&bytes) == digest => Ok(bytes),
        Ok(_) => Err(StoredError::Altered(path)),
        Err(error) => Err(StoredError::Unreadable { path, error }),
    }
}

fn path_of(folder: &Path, (name, extension): Shelf, digest: &str) -> PathBuf {
    folder.join(name).join(format!("{digest}.{extension}"))
}
