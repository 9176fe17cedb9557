//! Takes up a chain where the last process left it.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::chain::Chain;
use super::entries::{Members, TornLine};

use super::keeper::Keeper;
use super::keyring::{self, Trusted};
use super::walk::{Fault, Torn, Walk};
use super::{AuditError, RecordError, files};
use crate::config::Config;

pub(super) fn open(config: &Config) -> Result<(Chain, Keeper), AuditError> {
    let folder = files::folder(config);
    let replica = &config.audit.replica;
    let failed = |error: io::Error| AuditError::Open { folder: folder.clone(), error };

    files::make_folder(&folder).map_err(failed)?;
    let claim = files::append_to(&folder.join(format!("{replica}.lock"))).map_err(failed)?;
    claim.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => {
            AuditError::InUse { replica: replica.clone(), folder: folder.clone() }
        }
        TryLockError::Error(error) => failed(error),
    })?;

    let (signer, trusted) = keyring::open(config)?;
    // Going on would put a fresh signature on whatever was done to the log.
    let chain = find_end(&folder, replica, &trusted).map_err(|fault| match fault {
        Fault::Unreadable(error) => failed(error),
        Fault::Broken(problem) => AuditError::Broken(problem),
    })?;
    let chain = Mutex::new(chain);
    let mut keeper = Keeper::new(config, signer, claim);
    keeper.seal(&chain).map_err(failed)?;
    keyring::close_exception(config, keeper.signer()).map_err(failed)?;
    Ok((chain.into_inner().unwrap_or_else(PoisonError::into_inner), keeper))
}

/// Whether no process is writing the chain of this replica.
pub(super) fn is_free(config: &Config) -> bool {
    let lock = File::open(files::folder(config).join(format!("{}.lock", config.audit.replica)));
    !lock.is_ok_and(|lock| matches!(lock.try_lock(), Err(TryLockError::WouldBlock)))
}

fn find_end(folder: &Path, replica: &str, trusted: &Trusted) -> Result<Chain, Fault> {
    let mut walk = Walk::new(folder, replica, trusted);
    if let Some(checkpoint) = walk.load_checkpoint()? {
        walk.skip_to(&checkpoint);
    }
    let logs = files::chains(folder)?.remove(replica).unwrap_or_default();
    walk.follow(&logs, |record| match &record.key {
        Some(key) if !trusted.keys.contains(key) => Err(RecordError::OtherKey),
        _ => Ok(()),
    })?;
    let recovery = walk.torn.as_ref().map(set_aside).transpose()?;

    let number = logs.last().map_or(1, |log| log.number);
    let file = files::append_to(&files::log(folder, replica, number))?;
    let length = file.metadata()?.len();
    let mut chain = Chain::new(replica.to_owned(), file, number, length, walk.head);
    if let Some(members) = recovery {
        chain.write("recovery", &[&members])?;
    }
    Ok(chain)
}

/// Moves a torn line to a file of its own, and gives the members of the record that says so.
fn set_aside(torn: &Torn) -> io::Result<Members> {
    let digest = super::digest(&torn.bytes);
    let copy = torn.path.with_extension(format!("{digest:.16}.torn"));
    files::replace(&copy, &torn.bytes)?;
    let log = File::options().write(true).open(&torn.path)?;
    log.set_len(torn.offset)?;
    log.sync_all()?;
    let name = copy.file_name().unwrap_or_default().to_string_lossy();
    Members::of(&TornLine { reason: "torn", kept: &name, bytes: torn.bytes.len(), sha256: &digest })
}
