//! Copies the log into a database for the embedded engine, in bounded memory.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use pactgate_proxy::audit::Evidence;
use pactgate_proxy::audit::files::{self, Log};
use pactgate_proxy::audit::record::Record;
use serde_json::{Value as Json, json};

use super::error::HistoryError;
use super::json::{list, text};
use super::tables::{LOGINS, POLICIES, ParquetTable, READS, STATEMENTS};

/// A database that holds the log.
pub struct Export {
    /// The configuration that serves it, on a free port of loopback.
    pub config: PathBuf,
    /// The name of the database, and of its one user.
    pub name: &'static str,
    /// That user's password, made for this export.
    pub password: String,
    /// How many lines were left out because they are not sound records.
    pub skipped: u64,
}

/// Writes the database under the folder `into`.
pub fn export(Evidence { folder, .. }: &Evidence, into: &Path) -> Result<Export, HistoryError> {
    write(folder, &into.join("log"))
        .map_err(|error| HistoryError::Copy { folder: folder.clone(), error })
}

fn write(folder: &Path, into: &Path) -> io::Result<Export> {
    let data = into.join("data");
    let contracts = into.join("contracts");
    for folder in [into, data.as_path(), contracts.as_path()] {
        files::make_folder(folder)?;
    }
    let table = |layout| ParquetTable::create(&data, &contracts, layout);
    let mut statements = table(STATEMENTS)?;
    let mut reads = table(READS)?;
    let mut logins = table(LOGINS)?;
    let mut policies = table(POLICIES)?;
    let mut skipped = 0;
    for logs in files::chains(folder)?.values() {
        let mut outcomes = Outcomes(tempfile::tempfile_in(into)?);
        each(logs, &["outcome"], |_, outcome| outcomes.put(outcome))?;
        skipped += each(logs, &["statement", "login", "policy"], |head, record| {
            match head.kind.as_str() {
                "login" => logins.push(&[record]),
                "policy" => policies.push(&[record]),
                _ => {
                    statements.push(&[&outcomes.get(head.seq)?, record])?;
                    push_reads(&mut reads, record)
                }
            }
        })?;
    }
    [statements, reads, logins, policies].into_iter().try_for_each(ParquetTable::finish)?;

    let config = into.join("pactgate.yaml");
    let password = hex::encode(rand::random::<[u8; 24]>());
    let settings = json!({
        "listen": "127.0.0.1:0",
        "databases": {"audit": {"engine": "embedded", "path": "data", "contracts": "contracts"}},
        "users": {"audit": {"password": password}},
    });
    std::fs::write(&config, format!("{settings:#}"))?;
    Ok(Export { config, name: "audit", password, skipped })
}

/// Visits the records of these kinds, and counts the lines that are not records.
pub(super) fn each(
    logs: &[Log],
    kinds: &[&str],
    mut visit: impl FnMut(&Record, &Json) -> io::Result<()>,
) -> io::Result<u64> {
    let mut skipped = 0;
    for log in logs {
        for line in log.lines(0)? {
            let line = line?;
            match Record::read(&line) {
                Ok((head, _)) if kinds.contains(&head.kind.as_str()) => {
                    visit(&head, &serde_json::from_slice::<Json>(&line)?)?;
                }
                Err(_) if line.ends_with(b"\n") => skipped += 1,
                _ => {}
            }
        }
    }
    Ok(skipped)
}

fn push_reads(reads: &mut ParquetTable, statement: &Json) -> io::Result<()> {
    for dataset in statement.get("datasets").and_then(Json::as_array).into_iter().flatten() {
        let label =
            |rule: &Json| Some(format!("{} ({})", text(rule, "name")?, text(rule, "file")?));
        let labels = Vec::from_iter(list(dataset, "company_rules").iter().filter_map(label));
        let rules = json!({"company_rules": labels});
        let columns = dataset.get("columns").and_then(Json::as_object);
        // `count(*)` reads a dataset, and none of its columns.
        if columns.is_none_or(|columns| columns.is_empty()) {
            reads.push(&[&rules, dataset, statement])?;
        }
        for (name, access) in columns.into_iter().flatten() {
            let column = json!({"column_name": name, "access": access});
            reads.push(&[&column, &rules, dataset, statement])?;
        }
    }
    Ok(())
}

/// Outcomes in a file, at a place given by their statement's number: one can come any time later.
struct Outcomes(File);

impl Outcomes {
    /// The bytes of one outcome, which hold a SQLSTATE and two numbers as JSON.
    const SLOT: u64 = 64;

    fn seek(&mut self, seq: u64) -> io::Result<u64> {
        self.0.seek(SeekFrom::Start(seq.saturating_mul(Self::SLOT)))
    }

    fn put(&mut self, outcome: &Json) -> io::Result<()> {
        let Some(seq) = outcome.get("statement").and_then(Json::as_u64) else { return Ok(()) };
        let slot = serde_json::to_vec(&["sqlstate", "rows", "micros"].map(|key| outcome.get(key)))?;
        self.seek(seq)?;
        if slot.len() as u64 <= Self::SLOT { self.0.write_all(&slot) } else { Ok(()) }
    }

    /// The members that the outcome adds to its statement: none, if there is no outcome.
    fn get(&mut self, seq: u64) -> io::Result<Json> {
        self.seek(seq)?;
        let mut slot = Vec::new();
        (&self.0).take(Self::SLOT).read_to_end(&mut slot)?;
        slot.retain(|byte| *byte != 0);
        Ok(serde_json::from_slice::<[Json; 3]>(&slot).map_or(
            Json::Null,
            |[state, rows, micros]| {
                let outcome = if state.is_null() { "succeeded" } else { "failed" };
                json!({"outcome": outcome, "sqlstate": state, "rows": rows, "micros": micros})
            },
        ))
    }
}
