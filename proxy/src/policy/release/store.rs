//! The files under `state/releases`. Each is written once, whole, and never changed.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Release;
use crate::audit::{ReleaseMark, StoredError, digest};
use crate::config::Config;
use crate::policy::ReleaseError;

/// The format of the history's entries.
pub const ENTRY_VERSION: u32 = 2;

pub struct Store {
    folder: PathBuf,
    /// The histories that the audit log has had in force.
    recorded: Vec<ReleaseMark>,
}

/// One change of the active release.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Entry {
    pub version: u32,
    /// `activate` or `rollback`.
    pub action: String,
    pub release: String,
    pub time: String,
    /// The SHA-256 of the entry before.
    pub previous: Option<String>,
    /// For a rollback, an owner and their signature over [`Entry::signed_text`].
    pub signed: Option<(String, String)>,
}

impl Entry {
    pub fn signed_text(&self) -> String {
        format!(
            "rollback {} after {}\n",
            self.release,
            self.previous.as_deref().unwrap_or_default()
        )
    }
}

/// The files whose change means that another release may be active.
pub fn watched(config: &Config) -> Vec<PathBuf> {
    let store = Store { folder: folder(config), recorded: Vec::new() };
    (1..).map(|number| store.entry_path(number)).take_while(|path| path.exists()).collect()
}

fn folder(config: &Config) -> PathBuf {
    config.state.join("releases")
}

/// The digest of each entry. `last` is that of the last.
pub fn chain(history: &[Entry], last: Option<String>) -> Vec<String> {
    history.iter().filter_map(|entry| entry.previous.clone()).chain(last).collect()
}

fn read(path: &Path) -> Result<String, StoredError> {
    std::fs::read_to_string(path)
        .map_err(|error| StoredError::Unreadable { path: path.to_owned(), error })
}

/// Reads a file that must have this digest.
fn read_checked(path: PathBuf, sha256: &str) -> Result<String, StoredError> {
    if !sha256.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(StoredError::NotDigest(sha256.to_owned()));
    }
    let text = read(&path)?;
    if digest(&text) == sha256 { Ok(text) } else { Err(StoredError::Altered(path)) }
}

impl Store {
    pub fn of(config: &Config) -> Self {
        Self { folder: folder(config), recorded: ReleaseMark::all(config) }
    }

    fn entry_path(&self, number: usize) -> PathBuf {
        self.folder.join(format!("history/{number:06}.json"))
    }

    fn contract_path(&self, sha256: &str) -> PathBuf {
        self.folder.join(format!("contracts/{sha256}.yaml"))
    }

    pub fn signature_path(&self, release: &str, name: Option<&str>) -> PathBuf {
        self.folder
            .join(release)
            .join(name.map_or("proposal.sig".to_owned(), |name| format!("signatures/{name}.sig")))
    }

    /// Writes a file, unless it exists with other content. After a crash it is whole or absent.
    pub fn create(&self, path: &Path, text: &str) -> Result<(), ReleaseError> {
        let write = || -> io::Result<()> {
            let folder = path.parent().unwrap_or(&self.folder);
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(text.as_bytes())?;
            // The proxy may run as another user.
            #[cfg(unix)]
            file.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
            file.as_file().sync_all()?;
            file.persist_noclobber(path)?;
            let mut folders = folder
                .ancestors()
                .take_while(|parent| cfg!(unix) && parent.starts_with(&self.folder));
            folders.try_for_each(|parent| std::fs::File::open(parent)?.sync_all())
        };
        match read(path) {
            Ok(known) if known == text => Ok(()),
            _ => write().map_err(|error| ReleaseError::Unwritable { path: path.to_owned(), error }),
        }
    }

    /// Stores a release. `release.json` goes last, so that a release which exists is whole.
    pub fn add(&self, release: &Release, proposal: &str) -> Result<(), ReleaseError> {
        for text in release.offline.texts() {
            self.create(&self.contract_path(&digest(text)), text)?;
        }
        self.create(&self.signature_path(&release.digest, None), proposal)?;
        self.create(&self.folder.join(&release.digest).join("release.json"), &release.text)
    }

    /// Reads a release, and holds each of its files to its digest.
    pub fn release(&self, wanted: &str) -> Result<Release, ReleaseError> {
        let text = read_checked(self.folder.join(wanted).join("release.json"), wanted)?;
        Release::read(text, |sha256| {
            read_checked(self.contract_path(sha256), sha256).map(String::into_bytes)
        })
    }

    /// The release that it was proposed against.
    pub fn parent(&self, release: &Release) -> Result<Option<Release>, ReleaseError> {
        release.field("parent").map(|digest| self.release(digest)).transpose()
    }

    pub fn digests(&self) -> Vec<String> {
        let folders = std::fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let whole = folders.filter(|folder| folder.path().join("release.json").exists());
        whole.filter_map(|folder| folder.file_name().into_string().ok()).collect()
    }

    /// The release whose digest starts so.
    pub fn find(&self, prefix: &str) -> Result<Release, ReleaseError> {
        let mut digests = self.digests();
        digests.retain(|digest| digest.starts_with(prefix));
        match digests.as_slice() {
            [only] if !prefix.is_empty() => self.release(only),
            [] => Err(ReleaseError::NotFound(prefix.to_owned())),
            _ => Err(ReleaseError::Ambiguous(prefix.to_owned())),
        }
    }

    /// The entries in order, and the digest of the last.
    pub fn history(&self) -> Result<(Vec<Entry>, Option<String>), ReleaseError> {
        let files = std::fs::read_dir(self.folder.join("history")).into_iter().flatten().flatten();
        let count =
            files.filter(|file| file.path().extension().is_some_and(|end| end == "json")).count();
        let mut entries = Vec::new();
        let mut last = None;
        for path in (1..=count).map(|number| self.entry_path(number)) {
            let text = read(&path)?;
            let entry = serde_json::from_str::<Entry>(&text).ok().filter(|entry| {
                (1..=ENTRY_VERSION).contains(&entry.version) && entry.previous == last
            });
            entries.push(entry.ok_or(ReleaseError::BrokenHistory(path))?);
            last = Some(digest(&text));
        }
        let chain = chain(&entries, last.clone());
        if let Some(ReleaseMark { release, history, .. }) =
            self.recorded.iter().find(|mark| !mark.is_in(&chain))
        {
            return Err(ReleaseError::BehindAudit {
                release: release.clone(),
                entry: *history,
                folder: self.folder.join("history"),
            });
        }
        Ok((entries, last))
    }

    /// Whether the audit log has followed the history, and never as far as this entry.
    pub fn is_unseen(&self, number: usize) -> bool {
        self.recorded.iter().map(|mark| mark.history).max().is_some_and(|seen| seen < number)
    }

    /// Adds an entry to the history. Of two that are written at once as one `number`, one fails.
    pub fn append(&self, number: usize, entry: &Entry) -> Result<(), ReleaseError> {
        self.create(&self.entry_path(number), &format!("{:#}\n", serde_json::json!(entry)))
    }
}
