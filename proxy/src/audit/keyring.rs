//! Which keys a log may be signed by.
//!
//! `state/keys` is apart from the log. It has the default key, and the public half of every key
//! that has been used. When a key is first used it signs an [`Endorsement`] in the log's own
//! folder, so that an auditor needs only that folder and the newest public key.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::keys::{self, Signer};
use super::record::Record;
use super::{AuditError, files};
use crate::config::Config;

const VERSION: u32 = 1;

/// A key's signed list of the keys and the chains that came before it.
#[derive(Default, Deserialize, Serialize)]
struct Endorsement {
    version: u32,
    earlier_keys: BTreeSet<String>,
    /// By replica, the chains that no known key had signed when the first key was made.
    found: BTreeMap<String, Found>,
}

/// A chain's latest checkpoint, as it was found.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Found {
    pub seq: u64,
    pub hash: String,
    pub key: Option<String>,
}

/// Some keys, and all that they have endorsed. Without any, nothing is held to a key.
#[derive(Default)]
pub(super) struct Trusted {
    pub keys: BTreeSet<String>,
    pub found: BTreeMap<String, Found>,
}

impl Trusted {
    pub fn through(log: &Path, mut waiting: Vec<String>) -> io::Result<Self> {
        let mut trusted = Self::default();
        while let Some(key) = waiting.pop() {
            if let Some(endorsement) =
                Endorsement::read(log, &key)?.filter(|_| !trusted.keys.contains(&key))
            {
                waiting.extend(endorsement.earlier_keys);
                trusted.found.extend(endorsement.found);
            }
            trusted.keys.insert(key);
        }
        Ok(trusted)
    }
}

impl Endorsement {
    fn path(log: &Path, key: &str) -> PathBuf {
        log.join("endorsements").join(format!("{key}.json"))
    }

    /// `None` unless it is there and signed by that key.
    fn read(log: &Path, key: &str) -> io::Result<Option<Self>> {
        let line = files::read_if_present(&Self::path(log, key))?;
        let signed = line.filter(|line| keys::is_signed_by(key, line));
        Ok(signed
            .and_then(|line| serde_json::from_slice::<Self>(&line).ok())
            .filter(|read| read.version == VERSION))
    }

    fn write(&self, log: &Path, signer: &Signer) -> io::Result<()> {
        let mut line = serde_json::to_vec(self)?;
        line.pop();
        signer.sign(0, &mut line);
        line.extend(b"}\n");
        files::make_folder(&log.join("endorsements"))?;
        files::replace(&Self::path(log, &signer.public()), &line)
    }
}

fn folder(config: &Config) -> PathBuf {
    config.state.join("keys")
}

/// The public half of every key that has been used here.
fn used(config: &Config) -> Result<BTreeSet<String>, AuditError> {
    let failed = |error: io::Error| AuditError::Unreadable { path: folder(config), error };
    let mut used = BTreeSet::new();
    if folder(config).exists() {
        for entry in std::fs::read_dir(folder(config)).map_err(failed)? {
            let path = entry.map_err(failed)?.path();
            if path.extension().is_some_and(|extension| extension == "pub") {
                used.insert(keys::public(&path)?);
            }
        }
    }
    Ok(used)
}

fn default_key(config: &Config) -> PathBuf {
    folder(config).join("audit.key")
}

/// The keys that a configuration's log is held to. There is none only if none was ever made.
pub(super) fn known(config: &Config) -> Result<Vec<String>, AuditError> {
    let used = used(config)?;
    let own = default_key(config);
    if used.is_empty() && own.exists() {
        return Ok(vec![Signer::load(&own)?.public()]);
    }
    Ok(used.into_iter().collect())
}

/// Loads the key that signs, making it if it is the default and missing, and has it endorse what
/// came before.
pub(super) fn open(config: &Config) -> Result<(Signer, Trusted), AuditError> {
    let keys = folder(config);
    let log = files::folder(config);
    let failed = |error: io::Error| AuditError::KeyFolder { folder: keys.clone(), error };
    files::make_folder(&keys).map_err(failed)?;
    let path = config.audit.key.clone().unwrap_or_else(|| default_key(config));
    if config.audit.key.is_none() {
        files::create_if_absent(&path, keys::generate().as_bytes()).map_err(failed)?;
    }
    let signer = Signer::load(&path)?;
    let own = signer.public();
    let endorsed = Endorsement::read(&log, &own).map_err(failed)?;
    let mut earlier_keys = used(config)?;
    let is_first = earlier_keys.is_empty();
    earlier_keys.remove(&own);
    if endorsed.as_ref().is_none_or(|endorsed| !endorsed.earlier_keys.is_superset(&earlier_keys)) {
        if !earlier_keys.is_empty() {
            tracing::warn!(key = own, ?earlier_keys, "the audit log's key has changed");
        }
        let mut endorsement = match endorsed {
            Some(endorsed) => endorsed,
            // Only the first key accepts unsigned chains. A later one would also accept a chain
            // that was stripped of its signatures.
            None if is_first => Endorsement {
                found: found(config, &own).map_err(failed)?,
                ..Endorsement::default()
            },
            None => Endorsement::default(),
        };
        endorsement.earlier_keys.extend(earlier_keys);
        Endorsement { version: VERSION, ..endorsement }.write(&log, &signer).map_err(failed)?;
    }
    for name in [format!("{own}.pub"), "audit.pub".to_owned()] {
        files::replace(&keys.join(name), signer.public_pem().as_bytes()).map_err(failed)?;
    }
    let trusted = Trusted::through(&log, vec![own]).map_err(failed)?;
    Ok((signer, trusted))
}

fn found(config: &Config, own_key: &str) -> io::Result<BTreeMap<String, Found>> {
    let mut found = BTreeMap::new();
    for line in files::checkpoints(&files::folder(config))? {
        let Ok((Record { replica, key, .. }, head)) = Record::read(&line) else { continue };
        // With a key of the operator's own, its chain was never allowed to be anything but signed
        // by it.
        let is_excluded = config.audit.key.is_some() && replica == config.audit.replica;
        if key.as_deref() != Some(own_key) && !is_excluded {
            found.insert(
                replica,
                Found {
                    seq: head.seq,
                    hash: String::from_utf8_lossy(&head.hash).into_owned(),
                    key,
                },
            );
        }
    }
    Ok(found)
}

/// Takes this replica off the chains that were found unsigned, so that it must stay signed.
pub(super) fn close_exception(config: &Config, signer: &Signer) -> io::Result<()> {
    let log = files::folder(config);
    let Some(mut endorsement) = Endorsement::read(&log, &signer.public())? else { return Ok(()) };
    match endorsement.found.remove(&config.audit.replica) {
        Some(_) => endorsement.write(&log, signer),
        None => Ok(()),
    }
}
