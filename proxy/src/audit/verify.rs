//! Checks every chain of a log, from its first record.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use super::keyring::{self, Trusted};
use super::keys::{self, Signer};
use super::record::Record;
use super::walk::{Fault, Walk};
use super::{AuditError, Problem, files, stored};
use crate::config::Config;

/// A log, and what an auditor brings from outside it.
pub struct Evidence {
    pub folder: PathBuf,
    /// The keys that may have signed, in hexadecimal.
    keys: Vec<String>,
    /// A text file with checkpoints in it, such as the proxy's standard error.
    pub checkpoints: Option<PathBuf>,
}

impl Evidence {
    /// The log in `folder`, held to the keys in these PEM files.
    pub fn in_folder(folder: PathBuf, public_keys: &[PathBuf]) -> Result<Self, AuditError> {
        let keys = public_keys.iter().map(|path| keys::public(path)).collect::<Result<_, _>>()?;
        Ok(Self { folder, keys, checkpoints: None })
    }

    /// A configuration's log. Without `public_keys`, it is held to the proxy's own keys.
    pub fn of(config: &Config, public_keys: &[PathBuf]) -> Result<Self, AuditError> {
        let mut evidence = Self::in_folder(files::folder(config), public_keys)?;
        if public_keys.is_empty() {
            evidence.keys.extend(keyring::known(config)?);
        }
        Ok(evidence)
    }

    /// Trusts only the operator's own key, which is beyond the reach of whoever can write `state`.
    pub fn signed_by(self, private_key: &Path) -> Result<Self, AuditError> {
        Ok(Self { keys: vec![Signer::load(private_key)?.public()], ..self })
    }
}

/// What was found of one chain.
#[derive(Debug, serde::Serialize)]
pub struct Verdict {
    /// Whose chain it is.
    pub replica: String,
    /// How many records are sound.
    pub records: u64,
    /// How many of them a checkpoint covers.
    pub checkpointed: u64,
    /// Whether a known key has signed its last checkpoint.
    pub signed: bool,
    /// The keys that signed its checkpoints, in order, with `None` for unsigned ones.
    pub keys: Vec<Option<String>>,
    /// Whether the last line is incomplete, as during a write or after a crash.
    pub torn: bool,
    /// The first fault.
    pub problem: Option<Problem>,
}

/// A checkpoint that was kept elsewhere.
struct Witness<'a> {
    file: &'a Path,
    replica: String,
    line: Vec<u8>,
}

/// Checks the chain of `only` that replica, or all. The error says why that could not be done.
pub fn verify(evidence: &Evidence, only: Option<&str>) -> Result<Vec<Verdict>, AuditError> {
    let folder = &evidence.folder;
    let failed = |error: io::Error| AuditError::Read { folder: folder.clone(), error };
    let trusted = Trusted::through(folder, evidence.keys.clone()).map_err(failed)?;
    let witnesses = evidence.checkpoints.as_deref().map(witnesses).transpose()?.unwrap_or_default();

    let mut replicas: BTreeSet<String> =
        files::chains(folder).map_err(failed)?.into_keys().collect();
    replicas.extend(witnesses.iter().map(|witness| witness.replica.clone()));
    replicas.retain(|replica| only.is_none_or(|only| only == replica.as_str()));
    if replicas.is_empty() {
        return Err(AuditError::NoLog(folder.clone()));
    }

    let mut verdicts = Vec::new();
    let mut sound = HashSet::new();
    for replica in &replicas {
        let mut walk = Walk::new(folder, replica, &trusted);
        let mut follow = || -> Result<(), Fault> {
            walk.load_checkpoint()?;
            for witness in witnesses.iter().filter(|witness| witness.replica == *replica) {
                walk.anchor(witness.file, &witness.line)?;
            }
            let logs = files::chains(folder)?.remove(replica).unwrap_or_default();
            walk.follow(&logs, |record| match &record.generation {
                Some(digest) => Ok(stored::check(folder, digest, &mut sound)?),
                None => Ok(()),
            })
        };
        let problem = match follow() {
            Ok(()) => None,
            Err(Fault::Broken(problem)) => Some(problem),
            Err(Fault::Unreadable(error)) => return Err(failed(error)),
        };
        verdicts.push(Verdict {
            replica: replica.clone(),
            records: walk.head.seq,
            checkpointed: walk.checkpointed,
            signed: walk.is_signed(),
            keys: walk.signers,
            torn: walk.torn.is_some(),
            problem,
        });
    }
    Ok(verdicts)
}

fn witnesses(file: &Path) -> Result<Vec<Witness<'_>>, AuditError> {
    let failed = |error: io::Error| AuditError::Unreadable { path: file.to_owned(), error };
    let mut found = Vec::new();
    for line in BufReader::new(File::open(file).map_err(failed)?).split(b'\n') {
        let line = line.map_err(failed)?;
        let text = String::from_utf8_lossy(&line);
        let record = text.find("{\"version\":").zip(text.rfind('}'));
        let Some(record) = record.and_then(|(start, end)| text.get(start..=end)) else { continue };
        // Its hash is checked with its chain, so that a damaged copy is reported and not skipped.
        if let Ok(Record { replica, kind, .. }) = serde_json::from_str::<Record>(record)
            && kind == "checkpoint"
        {
            found.push(Witness { file, replica, line: format!("{record}\n").into_bytes() });
        }
    }
    if found.is_empty() {
        return Err(AuditError::NoCheckpoint(file.to_owned()));
    }
    Ok(found)
}
