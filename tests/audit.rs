//! The audit log: what it records, what it survives, and what `audit verify` notices.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::rig::{Proxy, Raw, Reply, Setup, ask, connect, eventually, state};

const QUERY: &str = "select id, email from customers where email <> 'private-value'";
const GRANTS: &str = "grants: [{name: all, roles: [staff]},
    {name: some, roles: [guest], masks: {email: show-first-4}}]";

fn tool(folder: &Path, command: &str) {
    let words: Vec<&str> = command.split(' ').collect();
    let status = Command::new(words[0]).args(&words[1..]).current_dir(folder).status().unwrap();
    assert!(status.success(), "{command}");
}

fn shop() -> Setup {
    let config = json!({
        "listen": "127.0.0.1:0",
        "databases": {"shop": {"engine": "embedded", "path": "data", "contracts": "contracts"}},
        "audit": {"replica": "a", "key": "audit.key"},
    });
    let setup = Setup { folder: tempfile::tempdir().unwrap(), config };
    tool(setup.folder.path(), "mkdir data contracts");
    tool(setup.folder.path(), "openssl genpkey -algorithm ed25519 -out audit.key");
    setup.write("data/customers.csv", "id,email\n1,one@example.com\n2,two@example.com\n");
    let setup = setup.user("ana", &["staff"], json!({})).user("ben", &["guest"], json!({}));
    setup.contract("customers", "id; email", GRANTS)
}

/// Ends the proxy with a signal, and gives back its folder.
fn stop(mut proxy: Proxy, signal: &str) -> Setup {
    tool(proxy.setup.folder.path(), &format!("kill -{signal} {}", proxy.process.id()));
    proxy.process.wait().unwrap();
    let spare = Setup { folder: tempfile::tempdir().unwrap(), config: Value::Null };
    spare.write("log", proxy.log());
    std::mem::replace(&mut proxy.setup, spare)
}

async fn serve(setup: Setup, signal: &str) -> Setup {
    let proxy = setup.start().await;
    for user in ["ana", "ben"] {
        ask(&proxy.client(user, "shop").await, QUERY).await.rows();
    }
    stop(proxy, signal)
}

fn listed(setup: &Setup, folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(setup.path("state/audit").join(folder)).unwrap();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|it| it == extension));
    paths.sort();
    paths
}

fn text(setup: &Setup) -> String {
    listed(setup, "", "jsonl").iter().map(|log| fs::read_to_string(log).unwrap()).collect()
}

fn records(setup: &Setup, kind: &str) -> Vec<Value> {
    let text = text(setup);
    let all = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    all.filter(|record| record["type"] == kind).collect()
}

/// The first chain's problem, or null.
fn problem(setup: &Setup, options: &[&str]) -> Value {
    let (status, report) = setup.report(&[&["audit", "verify"], options].concat());
    let problem = report["chains"][0]["problem"].clone();
    assert_eq!(status, i32::from(!problem.is_null()), "{report}");
    problem
}

fn rows(setup: &Setup, sql: &str) -> Value {
    setup.report(&["audit", "query", sql]).1["rows"].clone()
}

fn refuses_to_serve(setup: &Setup, reason: &str) {
    let output = setup.run(&["serve"]);
    assert!(String::from_utf8_lossy(&output.stderr).contains(reason), "{output:?}");
}

#[tokio::test]
async fn records_say_who_read_what_and_hold_no_values() {
    let proxy = serve(shop(), "TERM").await.start().await;
    let url = proxy.url("ben", "shop");
    assert!(connect(&url.replace("secret", "wrong")).await.is_err());
    let report = connect(&format!("{url}?application_name=quarterly-report")).await.unwrap();
    ask(&report, "select count(*) from customers").await.rows();
    ask(&report, "select * from payroll").await.error();
    let setup = stop(proxy, "TERM");

    assert!(!text(&setup).contains("private-value") && !text(&setup).contains("example.com"));
    let log = fs::metadata(&listed(&setup, "", "jsonl")[0]).unwrap();
    assert_eq!(log.permissions().mode() & 0o777, 0o600);
    assert_eq!(records(&setup, "statement")[1]["datasets"][0]["columns"]["email"], "masked");
    assert_eq!(
        rows(&setup, "select login, decision, sqlstate, row_count from statements order by seq"),
        json!([
            ["ana", "allowed", null, 2],
            ["ben", "allowed", null, 2],
            ["ben", "allowed", null, 1],
            ["ben", "refused", "42P01", null]
        ])
    );
    assert_eq!(rows(&setup, "select login from logins where sqlstate = '28P01'"), json!([["ben"]]));
    assert_eq!(rows(&setup, "select count(*) from policies"), json!([[2]]));
    assert_eq!(setup.run(&["audit", "query", "select nothing"]).status.code(), Some(2));

    let recipes = include_str!("../docs/audit.md").split("```sql\n").skip(1);
    let answers: Vec<Value> =
        recipes.map(|rest| rows(&setup, rest.split("```").next().unwrap())).collect();
    let seq = &records(&setup, "statement")[2]["seq"];
    assert_eq!(answers, [json!([["ana"]]), json!([[seq, "customers", null, "1.0.0"]])]);
}

#[tokio::test]
async fn a_refused_fetch_or_bind_is_recorded_with_its_text() {
    let proxy = shop().start().await;
    let mut raw = Raw::log_in(proxy.port, "shop").await;
    assert_eq!(raw.send(b'Q', b"fetch gone\0").until_ready().await, "E[34000]Z");
    raw.send(b'P', b"\0select $1::int\0\0\0").send(b'B', &[0; 8]).send(b'S', b"");
    assert_eq!(raw.until_ready().await, "1E[08P01]Z");
    let setup = stop(proxy, "TERM");
    assert_eq!(
        rows(&setup, "select decision, sqlstate, sql from statements order by seq"),
        json!([["refused", "34000", "fetch gone"], ["refused", "08P01", "select $1::int"]])
    );
}

#[tokio::test]
async fn an_execute_that_is_refused_after_an_argument_has_run_is_recorded() {
    let proxy = shop().start().await;
    let ben = proxy.client("ben", "shop").await;
    ask(&ben, "prepare p(int, int) as select $1 + $2").await.rows();
    ask(&ben, "execute p(1 + 1, (select count(*) from payroll))").await.error();
    let setup = stop(proxy, "TERM");
    let sql = "select sqlstate, sql like 'execute p%' from statements where decision = 'refused'";
    assert_eq!(rows(&setup, sql), json!([["42P01", true]]));
}

#[tokio::test]
async fn a_kill_loses_no_statement_and_a_torn_line_is_kept() {
    let setup = serve(shop(), "KILL").await;
    let torn = r#"{"version":1,"repl"#;
    fs::write(&listed(&setup, "", "jsonl")[0], text(&setup) + torn).unwrap();
    assert_eq!(problem(&setup, &[]), Value::Null);

    let setup = serve(setup, "KILL").await;
    assert_eq!(problem(&setup, &[]), Value::Null);
    assert_eq!(rows(&setup, "select count(*) from statements"), json!([[4]]));
    assert!(text(&setup).contains(r#""reason":"torn""#));
    assert!(fs::read_to_string(&listed(&setup, "", "torn")[0]).unwrap().ends_with(torn));
}

#[tokio::test]
async fn the_chain_runs_across_files_and_misses_any_of_them() {
    let mut setup = shop();
    setup.config["audit"]["rotate_size"] = json!("4kB");
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "shop").await;
    eventually("two rotations", async || {
        ask(&ana, QUERY).await.rows();
        listed(&proxy.setup, "", "jsonl").len() > 2
    })
    .await;
    assert_eq!(problem(&proxy.setup, &[]), Value::Null);
    let setup = serve(stop(proxy, "TERM"), "TERM").await;
    for (folder, extension) in [("", "jsonl"), ("", "checkpoint"), ("generations", "json")] {
        let mut files = listed(&setup, folder, extension);
        // A rotation just before the stop leaves an empty file.
        files.retain(|file| fs::metadata(file).unwrap().len() > 0);
        for file in files {
            fs::rename(&file, setup.path("aside")).unwrap();
            assert_ne!(problem(&setup, &[]), Value::Null, "{file:?}");
            fs::rename(setup.path("aside"), &file).unwrap();
        }
    }
    assert_eq!(problem(&setup, &[]), Value::Null);
    fs::write(&listed(&setup, "contracts", "yaml")[0], "edited").unwrap();
    assert!(problem(&setup, &[])["message"].as_str().unwrap().contains("digest"));
}

#[tokio::test]
async fn any_edited_or_removed_line_is_named() {
    let setup = serve(shop(), "TERM").await;
    let (log, whole) = (listed(&setup, "", "jsonl").remove(0), text(&setup));
    for (index, line) in whole.split_inclusive('\n').enumerate() {
        for changed in [line.replacen("\"time\":\"2", "\"time\":\"1", 1), String::new()] {
            fs::write(&log, whole.replace(line, &changed)).unwrap();
            let found = problem(&setup, &[]);
            assert_eq!([&found["line"], &found["seq"]], [&json!(index + 1); 2], "{found}");
        }
    }
}

#[tokio::test]
async fn a_shortened_chain_is_not_continued() {
    let setup = serve(shop(), "TERM").await;
    let first = format!("{}\n", text(&setup).lines().next().unwrap());
    fs::write(&listed(&setup, "", "jsonl")[0], &first).unwrap();
    fs::copy(setup.path("log"), setup.path("elsewhere")).unwrap();
    refuses_to_serve(&setup, "cannot be continued");
    assert_eq!(problem(&setup, &[])["seq"], 2);

    setup.write("state/audit/a.checkpoint", first);
    assert_eq!(problem(&setup, &[]), Value::Null);
    assert_eq!(problem(&setup, &["--checkpoints", "elsewhere"])["seq"], 2);
}

#[tokio::test]
async fn a_rehashed_chain_fails_its_signature() {
    let setup = serve(shop(), "TERM").await;
    tool(setup.folder.path(), "openssl pkey -in audit.key -pubout -out audit.pub");
    let lines = rewritten(&setup, |body| body);
    fs::rename(setup.path("audit.key"), setup.path("aside")).unwrap();
    assert_eq!(problem(&setup, &["--public-key", "audit.pub"]), Value::Null);
    fs::rename(setup.path("aside"), setup.path("audit.key")).unwrap();

    fs::write(&listed(&setup, "", "jsonl")[0], lines.concat()).unwrap();
    assert!(problem(&setup, &[])["message"].as_str().unwrap().contains("signature"));
    refuses_to_serve(&setup, "cannot be continued");
    setup.write("state/audit/a.checkpoint", lines.last().unwrap());
    assert_ne!(problem(&setup, &["--public-key", "audit.pub"]), Value::Null);
    refuses_to_serve(&setup, "signature");
}

#[tokio::test]
async fn replicas_share_a_folder_but_never_a_chain() {
    let first = shop().start().await;
    let mut second = shop();
    second.config["state"] = json!(first.setup.path("state"));
    second.config["audit"]["key"] = json!(first.setup.path("audit.key"));
    refuses_to_serve(&second, "another process");
    second.config["audit"]["replica"] = json!("a-2");
    let second = serve(second, "TERM").await;
    ask(&first.client("ana", "shop").await, QUERY).await.rows();
    assert_eq!(problem(&second, &[]), Value::Null);
    let counts = rows(&second, "select replica, count(*) from statements group by 1 order by 1");
    assert_eq!(counts, json!([["a", 1], ["a-2", 2]]));
}

#[tokio::test]
async fn a_full_disk_refuses_queries_until_there_is_room() {
    let proxy = shop().start().await;
    let ana = proxy.client("ana", "shop").await;
    let limit = |size: &str| {
        let command = format!("prlimit --pid {} --fsize={size}:", proxy.process.id());
        tool(proxy.setup.folder.path(), &command);
    };
    // Room for part of a record.
    limit(&(text(&proxy.setup).len() + 40).to_string());
    for _ in 0..2 {
        assert_eq!(ask(&ana, QUERY).await.error().0, "58030");
    }
    assert_eq!(state(&ana.prepare(QUERY).await.unwrap_err()), "58030");
    limit("unlimited");
    eventually("recovery without traffic", async || text(&proxy.setup).contains("outage")).await;
    eventually("service", async || matches!(ask(&ana, QUERY).await, Reply::Rows(..))).await;
    let setup = stop(proxy, "TERM");
    assert_eq!(problem(&setup, &[]), Value::Null);
    assert_eq!(records(&setup, "statement").len(), 1);
}

fn with_default_key() -> Setup {
    let mut setup = shop();
    setup.config["audit"] = json!({"replica": "a"});
    setup
}

/// Changes a name in every record, keeps a `part` of it, and hashes the chain again.
fn rewritten(setup: &Setup, part: fn(&str) -> &str) -> Vec<String> {
    let (mut previous, mut lines) = ("0".repeat(64), Vec::new());
    for line in text(setup).replace("\"ana\"", "\"eve\"").lines() {
        let record: Value = serde_json::from_str(line).unwrap();
        let body = part(line.rsplit_once(",\"hash\":").unwrap().0);
        let body = body.replace(record["previous"].as_str().unwrap(), &previous);
        previous = hex::encode(Sha256::digest(&body));
        lines.push(format!("{body},\"hash\":\"{previous}\"}}\n"));
    }
    lines
}

#[tokio::test]
async fn it_is_signed_by_default_and_an_auditor_needs_only_the_folder_and_the_public_key() {
    let proxy = with_default_key().start().await;
    ask(&proxy.client("ana", "shop").await, QUERY).await.rows();
    eventually("a checkpoint", async || {
        records(&proxy.setup, "checkpoint").last().map(|it| it["seq"].as_u64())
            > records(&proxy.setup, "statement").last().map(|it| it["seq"].as_u64())
    })
    .await;
    let setup = stop(proxy, "KILL");
    tool(setup.folder.path(), "mkdir auditor");
    tool(setup.folder.path(), "cp -r state/audit state/keys/audit.pub auditor");
    let audited = |command: &[&str]| {
        let mut auditor = Command::new(env!("CARGO_BIN_EXE_pactgate"));
        auditor.arg("audit").args(command).args(["--folder", "audit", "--public-key", "audit.pub"]);
        auditor.current_dir(setup.path("auditor")).output().unwrap().status.code()
    };
    let query = ["query", "select * from statements"];
    assert_eq!([audited(&["verify"]), audited(&query)], [Some(0); 2]);

    let lines = rewritten(&setup, |body| body.split(",\"key\":").next().unwrap());
    fs::write(&listed(&setup, "", "jsonl")[0], lines.concat()).unwrap();
    setup.write("state/audit/a.checkpoint", lines.last().unwrap());
    tool(setup.folder.path(), "cp -r state/audit auditor");
    assert_ne!(problem(&setup, &[]), Value::Null);
    assert_eq!([audited(&["verify"]), audited(&query)], [Some(1); 2]);
    fs::remove_file(setup.path("state/keys/audit.pub")).unwrap();
    assert_ne!(problem(&setup, &[]), Value::Null);
    assert_eq!(setup.run(&["audit", "verify", "--folder", "state/audit"]).status.code(), Some(2));
    refuses_to_serve(&setup, "cannot be continued");
}

#[tokio::test]
async fn a_new_key_vouches_for_the_earlier_ones() {
    let mut setup = serve(with_default_key(), "TERM").await;
    tool(setup.folder.path(), "cp state/keys/audit.pub first.pub");
    setup.config["audit"]["key"] = json!("audit.key");
    let setup = serve(setup, "TERM").await;
    tool(setup.folder.path(), "openssl pkey -in audit.key -pubout -out second.pub");
    assert_eq!(problem(&setup, &[]), Value::Null);
    assert_eq!(problem(&setup, &["--public-key", "second.pub"]), Value::Null);
    assert_ne!(problem(&setup, &["--public-key", "first.pub"]), Value::Null);

    // A deployment is rolled back.
    let mut setup = setup;
    setup.config["audit"] = json!({"replica": "a"});
    let setup = serve(setup, "TERM").await;
    assert_eq!(problem(&setup, &["--public-key", "first.pub"]), Value::Null);
}

#[tokio::test]
async fn a_query_over_an_edited_log_fails() {
    let setup = serve(shop(), "TERM").await;
    fs::write(&listed(&setup, "", "jsonl")[0], text(&setup).replace("\"ben\"", "\"eve\"")).unwrap();
    assert_eq!(setup.run(&["audit", "query", "table statements"]).status.code(), Some(1));
}

#[tokio::test]
async fn copy_and_the_raw_reads_of_verify_are_recorded_as_what_they_are() {
    let proxy = shop().start().await;
    let mut raw = Raw::log_in(proxy.port, "shop").await;
    assert_eq!(raw.send(b'Q', b"copy customers (id) to stdout\0").until_ready().await, "HddcCZ");
    let setup = stop(proxy, "TERM");
    assert_eq!(
        rows(&setup, "select sql, method from statements"),
        json!([["copy customers (id) to stdout", "password"]])
    );
    assert_eq!(setup.report(&["verify"]).0, 0);
    let raw_reads =
        "select distinct dataset, column_name from reads where method = 'raw' order by 2";
    assert_eq!(
        rows(&setup, raw_reads),
        json!([["customers", "email"], ["customers", "id"], ["customers", null]])
    );
    assert_eq!(problem(&setup, &[]), Value::Null);
}
