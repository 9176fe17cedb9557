//! After any one edit, what a user has lost in the files they have lost in the proxy, whatever else
//! is broken. The loader is told the time, so nothing here waits.
//!
//! `contracts` edits contracts and users, and `policy_files` the company's rules. Both save their
//! files in a `Folder`, and ask what is then `seen`.

mod contracts;
mod policy_files;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::Duration;

use pactgate_engines::postgres::Reader;
use pactgate_sql::error::SqlState;
use rand::Rng;
use rand::rngs::StdRng;
use tempfile::TempDir;
use tokio::time::Instant;

use crate::policy::moment::Moment;
use crate::policy::{Generation, Loader};
use crate::server::LoopbackProxy;

const TABLES: [&str; 2] = ["a", "b"];
const ROLES: [&str; 2] = ["staff", "temp"];
/// The first two are in the configuration, and the others in the users file.
const USERS: [&str; 4] = ["ana", "bo", "cy", "di"];
const ROWS: [(&str, &str); 3] = [("1", "red"), ("2", "blue"), ("3", "red")];

/// A user sees a row of a table, or also its `note` in clear.
type Seen = BTreeSet<(&'static str, &'static str, String, bool)>;

struct Folder {
    root: TempDir,
    files: BTreeMap<String, String>,
}

impl Folder {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        for name in ["data", "contracts"] {
            fs::create_dir(root.path().join(name)).unwrap();
        }
        let rows: String = ROWS.map(|(id, team)| format!("{id},{team},noted\n")).concat();
        for table in TABLES {
            fs::write(
                root.path().join(format!("data/{table}.csv")),
                format!("id,team,note\n{rows}"),
            )
            .unwrap();
        }
        Self { root, files: BTreeMap::new() }
    }

    /// Each file that differs is written where it stands, or moved into place.
    fn save(&mut self, files: BTreeMap<String, String>, rng: &mut StdRng) {
        let path = |name: &str| self.root.path().join(name);
        for name in self.files.keys().filter(|name| !files.contains_key(*name)) {
            fs::remove_file(path(name)).unwrap();
        }
        for (name, text) in files.iter().filter(|(name, text)| self.files.get(*name) != Some(text))
        {
            let first = if rng.random() { name } else { ".new" };
            fs::write(path(first), text).unwrap();
            fs::rename(path(first), path(name)).unwrap();
        }
        self.files = files;
    }
}

async fn seen(generation: &Generation) -> Seen {
    let proxy = LoopbackProxy::start(generation, Vec::new(), None).unwrap();
    let mut seen = Seen::new();
    if !generation.databases.contains_key("shop") {
        return seen;
    }
    let mut reader = Reader::connect(&proxy.url, "shop").await.unwrap();
    for user in USERS {
        if reader.run(&format!("SET ROLE {user}")).await.is_err() {
            continue;
        }
        for table in TABLES {
            let rows = reader.rows(&format!("SELECT id, note FROM public.{table}")).await;
            let is_refused = |state: &SqlState| {
                [SqlState::UNDEFINED_TABLE, SqlState::NOT_IN_PREREQUISITE_STATE].contains(state)
            };
            assert!(rows.as_ref().err().is_none_or(is_refused), "{rows:?}");
            for row in rows.unwrap_or_default() {
                seen.extend(
                    [false, row[1].is_some()]
                        .map(|clear| (user, table, row[0].clone().unwrap(), clear)),
                );
            }
        }
    }
    seen
}

async fn seen_at(loader: &mut Loader, now: Instant) -> Seen {
    loader.look();
    let mut generation = loader.reload(Moment::new(now, false)).await.0;
    while loader.awaits_engine() {
        tokio::time::sleep(Duration::from_millis(5)).await;
        generation = loader.reload(Moment::new(now, false)).await.0;
    }
    seen(&generation).await
}
