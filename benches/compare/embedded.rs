//! The embedded engine: TPC-H from Parquet beside plain DataFusion and DuckDB, and a million masked
//! rows beside PostgreSQL.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::lookups::govern_accounts;
use crate::rig::{Database, Setup, connect, tpch};
use crate::turns::{Run, Table, limit_time, run};
use crate::{is_picked, parquet, size};

const STREAM: &str = "A million masked rows";

/// The folder that scripts/packages.sh calls `cache`.
fn cache() -> PathBuf {
    let setting = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty());
    let usual = || Path::new(&setting("HOME").unwrap()).join(".cache");
    setting("XDG_CACHE_HOME").map_or_else(usual, PathBuf::from).join("pactgate")
}

/// A running rivals.py.
struct Rivals {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Rivals {
    fn start(folder: &Path) -> Self {
        let mut process = Command::new(cache().join("rivals/bin/python"))
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/compare/rivals.py"))
            .arg(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("DataFusion and DuckDB are needed: run scripts/install-clients");
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut rivals = Self { process, answers };
        // Waits for it, so that its start takes no time from the proxy's first query.
        rivals.run("duckdb", "select 1");
        rivals
    }

    fn run(&mut self, engine: &str, sql: &str) -> Run {
        let request = json!({"engine": engine, "sql": sql});
        writeln!(self.process.stdin.as_mut().unwrap(), "{request}").unwrap();
        let mut line = String::new();
        assert!(self.answers.read_line(&mut line).unwrap() > 0, "{engine} failed on {sql}");
        let mut answer: Value = serde_json::from_str(&line).unwrap();
        let rows = serde_json::from_value(answer["rows"].take()).unwrap();
        Run { milliseconds: answer["milliseconds"].as_f64().unwrap(), rows }
    }
}

impl Drop for Rivals {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

async fn analytics(queries: &[(String, String)]) -> Table<2> {
    let scratch = tempfile::tempdir().unwrap();
    let folder = size(cache(), scratch.path().to_owned());
    let folder = parquet::tpch(&folder, size(1.0, 0.001));
    // Its tables stay empty. They only name the contracts' columns.
    let database = Database::with(include_str!("../../tests/data/tpch.sql")).await;
    let mut setup = Setup::on_postgres(&database).uncached();
    setup.config["databases"] = json!({"embedded": {
        "engine": "embedded", "path": folder, "contracts": "contracts", "memory_limit": "8GiB",
    }});
    let proxy = tpch::govern(&database, setup).await.start().await;
    let governed = proxy.client("ana", "embedded").await;
    limit_time(&governed).await;
    let mut rivals = Rivals::start(&folder);
    let mut table = Table::start("Query", ["DataFusion", "DuckDB"]);
    for (name, sql) in queries {
        let round = async || {
            let ours = run(&governed, sql).await?;
            let theirs = [rivals.run("datafusion", sql), rivals.run("duckdb", sql)];
            Ok((ours, theirs))
        };
        table.add(name, round).await;
    }
    table.print_means();
    table
}

async fn stream() -> Table<1> {
    // Three quarters are visible.
    let rows = size(1_333_333, 1000);
    let database = Database::with(&format!(include_str!("accounts.sql"), rows = rows)).await;
    database.run("vacuum analyze").await;
    let native = connect(&database.native_reader().await).await.unwrap();
    let setup = Setup::on_both(&database).await.only(&["embedded"]);
    let proxy = govern_accounts(setup).start().await;
    let governed = proxy.client("ana", "embedded").await;
    let mut table = Table::start("Workload", ["PostgreSQL"]);
    table.race(STREAM, "select id, card, balance from accounts", &governed, &native).await;
    table
}

pub async fn compare() {
    let queries = crate::tpch::picked();
    let analytics = if queries.is_empty() { None } else { Some(analytics(&queries).await) };
    if is_picked(STREAM) {
        stream().await.check();
    }
    if let Some(table) = analytics {
        table.check();
    }
}
