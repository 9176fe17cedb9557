//! Takes up a chain where the last process left it.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::chain::Chain;
use super::entries::{Members, TornLine};
use super::files;
use super::keeper::Keeper;
use super::keyring::{self, Trusted};
use super::walk::{Fault, Torn, Walk};
use crate::config::Config;

pub(super) fn open(config: &Config) -> Result<(Chain, Keeper), String> {
    let (folder, replica) = (files::folder(config), &config.audit.replica);
    let failed =
        |error: io::Error| format!("cannot open the audit log in {}: {error}", folder.display());

    files::make_folder(&folder).map_err(failed)?;
    let claim = files::append_to(&folder.join(format!("{replica}.lock"))).map_err(failed)?;
    claim.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => format!(
            "another process is writing the audit log of replica `{replica}` in {}; \
             give each its own `audit.replica`",
            folder.display()
        ),
        TryLockError::Error(error) => failed(error),
    })?;

    let (signer, trusted) = keyring::open(config)?;
    // Going on would put a fresh signature on whatever was done to the log.
    let chain = find_end(&folder, replica, &trusted).map_err(|fault| match fault {
        Fault::Unreadable(error) => failed(error),
        Fault::Broken(problem) => format!(
            "the audit log cannot be continued: {problem}; restore its files, and the public key that signed them in state/keys, \
             or begin a new chain under another `audit.replica`"
        ),
    })?;
    let (chain, mut keeper) = (Mutex::new(chain), Keeper::new(config, signer, claim));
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
        Some(key) if !trusted.keys.contains(key) => {
            Err("the checkpoint is signed by another key".to_owned())
        }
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
    let kept = torn.path.with_extension(format!("{digest:.16}.torn"));
    files::replace(&kept, &torn.bytes)?;
    let log = File::options().write(true).open(&torn.path)?;
    log.set_len(torn.offset)?;
    log.sync_all()?;
    let kept = kept.file_name().unwrap_or_default().to_string_lossy();
    Members::of(&TornLine { reason: "torn", kept: &kept, bytes: torn.bytes.len(), sha256: &digest })
}
