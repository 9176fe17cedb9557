//! The audit log: one hash chain of JSON lines for each replica.
//!
//! Sessions append `entries` through `chain`, under one lock, each in the form of a `record`.
//! Whatever waits for the disk is left to `keeper`, on a thread of its own: it has `keys` sign
//! checkpoints, which carry a release's `mark`, and writes each generation that is `stored`.
//! `walk` checks a chain against the `keyring`, for `resume` at start-up and for `verify`.

mod chain;
pub mod entries;
mod error;
pub mod files;
mod keeper;
mod keyring;
mod keys;
mod mark;
pub mod record;
mod resume;
mod stored;
mod verify;
mod walk;

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::config::Config;
use chain::Chain;
use entries::{Login, Members, Outcome, Statement};
pub use error::{AuditError, Problem, RecordError, StoredError};
use keeper::Keeper;
pub use mark::ReleaseMark;
pub use record::digest;
pub use stored::{Stored, StoredGeneration};
pub use verify::{Evidence, Verdict, verify};

/// How often the log is synced. It leaves most of a second for the sync itself.
const TICK: Duration = Duration::from_millis(200);

/// Ends the name of the chain in which `verify` records its reads, before a number.
const VERIFIER: &str = ".verify-";

/// Whether a chain is that of `verify`, and not of a proxy.
pub fn is_verifier(replica: &str) -> bool {
    replica.rsplit_once(VERIFIER).is_some_and(|(_, number)| number.parse::<u32>().is_ok())
}

/// The open log of this replica.
pub struct Audit {
    chain: Mutex<Chain>,
    /// Never taken while `chain` is held.
    keeper: Mutex<Keeper>,
}

impl Audit {
    /// Continues this replica's chain, or begins it.
    pub fn open(config: &Config) -> Result<Arc<Self>, AuditError> {
        let (chain, keeper) = resume::open(config)?;
        let audit = Arc::new(Self { chain: Mutex::new(chain), keeper: Mutex::new(keeper) });
        let weak = Arc::downgrade(&audit);
        let ticking = move || {
            loop {
                std::thread::sleep(TICK);
                let Some(audit) = weak.upgrade() else { return };
                lock(&audit.keeper).tick(&audit.chain);
            }
        };
        std::thread::Builder::new()
            .name("audit".to_owned())
            .spawn(ticking)
            .map_err(AuditError::Thread)?;
        Ok(audit)
    }

    /// Opens a chain of `verify`'s own, since the proxy may be running and writing its chain.
    pub fn open_for_verify(config: &Config) -> Result<Arc<Self>, AuditError> {
        let mut own = config.clone();
        for number in 1.. {
            own.audit.replica = format!("{}{VERIFIER}{number}", config.audit.replica);
            if resume::is_free(&own) {
                break;
            }
        }
        Self::open(&own)
    }

    /// Records a statement, and gives the record's number. `asker` is a serialised
    /// [`entries::Asker`].
    pub fn statement(
        &self,
        asker: &Members,
        statement: &Statement<'_, impl serde::Serialize>,
    ) -> io::Result<u64> {
        self.write("statement", &[asker, &Members::of(statement)?])
    }

    /// Records several serialised [`Statement`]s in one write, and gives their records' numbers.
    pub fn statements(&self, asker: &Members, statements: &[Members]) -> io::Result<Range<u64>> {
        let records = statements.iter().map(|statement| [asker, statement]);
        self.open_chain()?.write_all("statement", records)
    }

    pub fn login(&self, login: &Login<'_>) -> io::Result<u64> {
        self.write("login", &[&Members::of(login)?])
    }

    /// Hands a record to the operating system, and gives its number.
    fn write(&self, kind: &str, parts: &[&Members]) -> io::Result<u64> {
        self.open_chain()?.write(kind, parts)
    }

    /// The chain, if sessions may write to it.
    fn open_chain(&self) -> io::Result<MutexGuard<'_, Chain>> {
        let chain = lock(&self.chain);
        match chain.barred {
            Some(reason) => Err(io::Error::other(reason)),
            None => Ok(chain),
        }
    }

    /// Records how a query ended. The record waits for the next write or tick.
    pub fn outcome(&self, outcome: &Outcome<'_>) {
        match Members::of(outcome) {
            Ok(members) => lock(&self.chain).write_later("outcome", &[&members]),
            Err(error) => tracing::error!(%error, "cannot record how a query ended"),
        }
    }

    /// Stores a generation and records it. Waits for the disk. After a failure, writes fail until a
    /// retry has succeeded.
    pub fn policy(&self, generation: StoredGeneration) {
        lock(&self.keeper).policy(generation, &self.chain);
    }

    /// Whether records are being accepted.
    pub fn is_healthy(&self) -> bool {
        lock(&self.chain).is_healthy()
    }

    /// Ends the chain with a checkpoint, on disk. Later writes fail.
    pub fn close(&self) {
        lock(&self.keeper).close(&self.chain);
    }
}

impl Drop for Audit {
    fn drop(&mut self) {
        self.close();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
