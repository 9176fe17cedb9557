//! The slow work on a chain: syncing, checkpoints, rotation, and storing generations.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::chain::Chain;
use super::keys::Signer;
use super::{ReleaseMark, StoredGeneration, files, lock};
use crate::config::Config;

pub(super) struct Keeper {
    folder: PathBuf,
    replica: String,
    signer: Signer,
    /// The latest release that any replica has had in force.
    release: Option<ReleaseMark>,
    rotate_size: u64,
    interval: Duration,
    /// The number and the time of the last checkpoint.
    checkpointed: (u64, Instant),
    /// The last checkpoint's line, until it is stored beside the log.
    unstored: Option<Vec<u8>>,
    /// The file before a rotation, until it is synced.
    retired: Option<Arc<File>>,
    /// Generations that are not yet recorded, oldest first.
    owed: VecDeque<StoredGeneration>,
    failing: bool,
    /// The lock file, which keeps other processes from this chain. `None` once closed.
    claim: Option<File>,
}

impl Keeper {
    pub fn new(config: &Config, signer: Signer, claim: File) -> Self {
        Self {
            folder: files::folder(config),
            replica: config.audit.replica.clone(),
            signer,
            release: ReleaseMark::all(config).into_iter().max_by_key(|mark| mark.history),
            rotate_size: config.audit.rotate_size as u64,
            interval: config.audit.checkpoint_interval,
            checkpointed: (0, Instant::now()),
            unstored: None,
            retired: None,
            owed: VecDeque::new(),
            failing: false,
            claim: Some(claim),
        }
    }

    pub fn signer(&self) -> &Signer {
        &self.signer
    }

    pub fn tick(&mut self, chain: &Mutex<Chain>) {
        if self.claim.is_none() {
            return;
        }
        // Whatever else fails, what has been written gets synced.
        let written = self.catch_up(chain);
        let synced = self.sync(chain);
        let done = written.and(synced).and_then(|()| self.maintain(chain));
        match (std::mem::replace(&mut self.failing, done.is_err()), done) {
            (false, Err(error)) => tracing::error!(%error, "cannot write the audit log"),
            (true, Ok(())) => tracing::info!("the audit log can be written again"),
            _ => {}
        }
    }

    pub fn policy(&mut self, generation: StoredGeneration, chain: &Mutex<Chain>) {
        self.owed.push_back(generation);
        if self.claim.is_some() && self.catch_up(chain).is_err() {
            lock(chain).barred = Some("the policy in force is not in the audit log yet");
        }
    }

    pub fn close(&mut self, chain: &Mutex<Chain>) {
        let Some(_claim) = self.claim.take() else { return };
        lock(chain).barred = Some("the audit log is closed");
        let written = self.catch_up(chain);
        let sealed = self.seal(chain);
        if let Err(error) = written.and(sealed) {
            tracing::error!(%error, "cannot close the audit log");
        }
    }

    /// Puts every record so far on disk, and under a checkpoint.
    pub fn seal(&mut self, chain: &Mutex<Chain>) -> io::Result<()> {
        let written = {
            let mut chain = lock(chain);
            let is_sealed = chain.head.seq > 0 && chain.head.seq == self.checkpointed.0;
            if is_sealed { Ok(()) } else { self.checkpoint(&mut chain) }
        };
        let synced = self.sync(chain);
        written.and(synced)?;
        self.store_checkpoint()
    }

    fn catch_up(&mut self, chain: &Mutex<Chain>) -> io::Result<()> {
        while let Some(generation) = self.owed.front() {
            generation.store(&self.folder)?;
            lock(chain).write("policy", &[&generation.members()?])?;
            let release = self.owed.pop_front().and_then(|generation| generation.release);
            // At once, so that not even a crash lets the history be cut back.
            if release.is_some() && release != self.release {
                self.release = release;
                self.seal(chain)?;
            }
        }
        lock(chain).flush()
    }

    fn sync(&mut self, chain: &Mutex<Chain>) -> io::Result<()> {
        let current = {
            let mut chain = lock(chain);
            std::mem::take(&mut chain.unsynced).then(|| Arc::clone(&chain.file))
        };
        let synced = self.retired.iter().chain(&current).try_for_each(|file| file.sync_data());
        let mut chain = lock(chain);
        if let Err(error) = synced {
            chain.unsynced = true;
            // Each recovery is a record, so a disk that stays broken must not have one per tick.
            if chain.barred.is_none() {
                chain.barred = Some("the audit log cannot be synced");
                chain.outage.get_or_insert_with(|| format!("sync: {error}"));
            }
            return Err(error);
        }
        if self.owed.is_empty() && self.claim.is_some() {
            chain.barred = None;
        }
        drop(chain);
        self.retired = None;
        Ok(())
    }

    /// Rotates the file and signs a checkpoint, as far as either is due. It must follow a sync.
    fn maintain(&mut self, chain: &Mutex<Chain>) -> io::Result<()> {
        let rotated = self.rotate_if_full(chain);
        if self.unstored.is_some() || self.checkpointed.1.elapsed() >= self.interval {
            self.sync(chain)?;
            self.store_checkpoint()?;
            if self.checkpointed.1.elapsed() >= self.interval {
                self.seal(chain)?;
            }
        }
        rotated
    }

    fn rotate_if_full(&mut self, chain: &Mutex<Chain>) -> io::Result<()> {
        let (length, number) = {
            let chain = lock(chain);
            (chain.length, chain.number)
        };
        if length < self.rotate_size {
            return Ok(());
        }
        let next = files::append_to(&files::log(&self.folder, &self.replica, number + 1))?;
        let mut chain = lock(chain);
        self.checkpoint(&mut chain)?;
        self.retired = Some(Arc::clone(&chain.file));
        chain.rotate(next);
        Ok(())
    }

    fn checkpoint(&mut self, chain: &mut Chain) -> io::Result<()> {
        self.unstored = Some(chain.checkpoint(&self.signer, self.release.as_ref())?);
        self.checkpointed = (chain.head.seq, Instant::now());
        Ok(())
    }

    /// Copies the last checkpoint beside the log. It must follow a sync: a copy that got ahead of
    /// the log would make a power cut look like tampering.
    fn store_checkpoint(&mut self) -> io::Result<()> {
        if let Some(line) = &self.unstored {
            files::replace(&files::checkpoint(&self.folder, &self.replica), line)?;
            tracing::info!("audit checkpoint {}", String::from_utf8_lossy(line).trim_end());
        }
        self.unstored = None;
        Ok(())
    }
}
