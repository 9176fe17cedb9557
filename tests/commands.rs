//! The command line, and the examples in `configs/`.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::rig::{BOTH, Database, KEY, Setup, ask, dataset, program};

const TABLE: &str = "create table t (id int, name text, born date); insert into t values (1, 'Zoë; \"Z\"', '2026-01-31')";

/// The commits of the demo's `balances`: rows 1 to 3, tagged `q3`, and then rows 4 and 5.
const SNAPSHOTS: [i64; 2] = [4664274591495316849, 1103106640402412897];

fn pactgate() -> Command {
    Command::new(env!("CARGO_BIN_EXE_pactgate"))
}

#[test]
fn the_demo_shows_three_answers_from_any_folder() {
    let output = pactgate()
        .args(["demo", "--once"])
        .current_dir(tempfile::tempdir().unwrap().path())
        .output()
        .unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let answers: Vec<&str> = text.split(" is a").skip(1).collect();
    assert!(output.status.success() && answers.len() == 3, "{text}");
    assert!(
        answers[0].contains("Martxxx")
            && !answers[0].contains("Ilse")
            && !answers[0].contains("card")
    );
    assert!(answers[1].contains("nnnn-5150") && !answers[1].contains("Mart"));
    assert!(answers[2].contains("ilse@example.net"));
    assert!(answers[2].contains("nnnn-3333") && !answers[2].contains("nnnn-4444"));
}

#[tokio::test]
async fn the_postgres_example_works_as_its_comment_says() {
    let (folder, server) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/configs/postgres"), Database::with("").await);
    server.run("create database shop template template0").await;
    let url = server.url().replace(&server.name, "shop");
    let loaded = Command::new(program("psql"))
        .args([&url, "-Xqv", "ON_ERROR_STOP=1", "-v", "password=a/b@c", "-f", "shop.sql"])
        .current_dir(folder)
        .status();
    assert!(loaded.unwrap().success());
    let environment = [
        ("READER_PASSWORD", "a/b@c"),
        ("PACTGATE_MASK_KEY", KEY),
        ("ANA_PASSWORD", "x"),
        ("PGPORT", &server.port),
    ];
    let output = pactgate().arg("check").current_dir(folder).envs(environment).output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stdout).contains("3 datasets, 0 errors, 0 warnings"),
        "{output:?}"
    );
}

#[tokio::test]
async fn check_reports_every_mistake_with_its_line_and_a_hint() {
    let block = "grants: [{roles: [staff],
        rows: naem = 'x',
        when: principal.taem = 'red',
        hide: [nmae],
        masks: {born: show-last-4,
        id: {sql: frobnicate(id)}}},
        {roles: [staff], rows: id,
        columsn: [id]},
        {roles: [staff], rows: born > 7},
        {roles: [staff], rows: random() < 0.5},
        {roles: [staff], rows: id in (table u)}],
        pin: {tag: q3}";
    let setup =
        Setup::on_postgres(&Database::with(TABLE).await).contract("t", "id; name; born", block);
    let (status, report) = setup.report(&["check"]);
    assert_eq!((status, &report["ok"]), (1, &json!(false)));
    let errors: Vec<_> = report["diagnostics"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|found| found["severity"] == "error")
        .collect();
    let expected = [
        "naem",
        "taem",
        "nmae",
        "born",
        "frobnicate",
        "boolean",
        "columsn",
        "date > integer",
        "random",
        "`u`",
        "UNSUPPORTED",
    ];
    assert_eq!(errors.len(), expected.len(), "{report:#}");
    for (line, (error, word)) in (12..).zip(errors.iter().zip(expected)) {
        assert!(
            error["line"] == line
                && error["message"].as_str().unwrap().contains(word)
                && error["hint"] != "",
            "{error:#}"
        );
    }
    let text = String::from_utf8(setup.run(&["check"]).stdout).unwrap();
    assert!(
        text.contains("t.yaml:12:")
            && text.contains("rows: naem = 'x'")
            && text.contains("\"name\""),
        "{text}"
    );
    assert_eq!(setup.run(&["serve"]).status.code(), Some(1));
}

#[tokio::test]
async fn check_warns_of_likely_slips_and_names_both_files_of_a_clash() {
    let block =
        "grants: [{roles: [staff], masks: {name: sha-256-global}}, {roles: [staff, stuff]}]";
    let setup = Setup::on_postgres(&Database::with(TABLE).await).contract("t", "id; name", block);
    let (status, report) = setup.report(&["check"]);
    for warning in ["can be undone", "leaves `name` clear", "nobody holds role `stuff`"] {
        assert!(status == 0 && report.to_string().contains(warning), "{warning}: {report:#}");
    }
    setup.write("contracts/again.yml", dataset("t", "id", ""));
    let (status, report) = setup.report(&["check"]);
    assert!(
        status == 1 && report.to_string().contains("both contracts/again.yml and contracts/t.yaml"),
        "{report:#}"
    );
}

#[tokio::test]
async fn check_of_files_needs_no_engine_and_goes_by_declared_types() {
    let mut setup = Setup::on_postgres(&Database::with("").await);
    setup.config = json!("not a configuration");
    let columns = "name: id, logicalType: integer; untyped";
    for (rest, status) in [
        ("rows: id > principal.anything and untyped", 0),
        ("masks: {id: show-last-4}", 1),
        ("rows: di = 1", 1),
    ] {
        setup.write("t.yaml", dataset("t", columns, &format!("grants: [{{roles: [x], {rest}}}]")));
        let (got, report) = setup.report(&["check", "t.yaml"]);
        assert_eq!((got, &report["datasets"][0]["name"]), (status, &json!("t")), "{report:#}");
    }
    assert_eq!(setup.run(&["check", "missing.yaml"]).status.code(), Some(2));
    assert_eq!(setup.run(&["check", "--config", "missing.yaml"]).status.code(), Some(2));
}

#[tokio::test]
async fn explain_shows_rules_and_plans_and_never_the_key() {
    let block = "grants: [{name: keyed, roles: [staff], rows: id > 0, masks: {name: hmac-sha-256}, hide: [born]}]";
    let setup =
        Setup::on_both(&Database::with(TABLE).await).await.contract("t", "id; name; born", block);
    let pads = [0, 0x36, 0x5c]
        .map(|pad| hex::encode(KEY.bytes().take(8).map(|byte| byte ^ pad).collect::<Vec<_>>()));
    for (engine, last_part) in BOTH.into_iter().zip(["SQL for the engine", "Plan for the engine"]) {
        let text = String::from_utf8(
            setup.run(&["explain", "--as", "ana", "--database", engine, "table t"]).stdout,
        )
        .unwrap();
        for part in ["grants: keyed", "masked: name", "hidden: born", "Filter: ", last_part] {
            assert!(text.contains(part), "{part}: {text}");
        }
        assert!(!text.contains(KEY) && !pads.iter().any(|pad| text.contains(pad)), "{text}");
    }
    let (status, report) =
        setup.report(&["explain", "--as", "ana", "--database", "postgres", "select born from t"]);
    assert_eq!((status, &report["sqlstate"]), (1, &json!("42703")));
}

#[tokio::test]
async fn a_hashed_password_logs_in() {
    let mut hashing = pactgate()
        .arg("hash-password")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    hashing.stdin.take().unwrap().write_all(b"secret\r\n").unwrap();
    let verifier = String::from_utf8(hashing.wait_with_output().unwrap().stdout).unwrap();
    let mut setup = Setup::on_postgres(&Database::with("").await);
    setup.config["users"]["ana"]["password"] = json!(verifier.trim());
    let proxy = setup.start().await;
    assert_eq!(ask(&proxy.client("ana", "postgres").await, "select 1").await.rows(), ["1"]);
}

#[tokio::test]
async fn files_saved_by_a_spreadsheet_on_windows_give_the_same_rows() {
    let setup = Setup::on_both(&Database::with(TABLE).await).await;
    let contract = dataset(
        "t",
        "name: id, logicalType: integer; name; name: born, logicalType: date",
        "grants: [{roles: [staff]}]",
    );
    setup.write("contracts/T.YAML", format!("\u{feff}{}", contract.replace('\n', "\r\n")));
    std::fs::remove_file(setup.path("data/t.parquet")).unwrap();
    setup.write(
        "data/T.CSV",
        "\u{feff}People;;\r\n;;\r\nID;Name;Born\r\n1;\"Zoë; \"\"Z\"\"\";31.01.2026\r\n\r\n",
    );
    let proxy = setup.start().await;
    for engine in BOTH {
        assert_eq!(
            ask(&proxy.client("ana", engine).await, "table t").await.rows(),
            ["1|Zoë; \"Z\"|2026-01-31"]
        );
    }
    proxy.setup.write("data/T.CSV", "id,name,born\n1,a,01/02/2026\n");
    let (status, report) = proxy.setup.report(&["check"]);
    assert!(status == 1 && report.to_string().contains("date_order"), "{report:#}");
}

/// The demo's tables, with `balances` served once for each (database, the contract's pin).
fn balances(pins: &[(&str, &str)]) -> Setup {
    let data = concat!(env!("CARGO_MANIFEST_DIR"), "/configs/demo/data");
    let users = json!({"ana": {"password": "secret", "roles": ["staff"]}});
    let config = json!({"listen": "127.0.0.1:0", "mask_key": KEY, "databases": {}, "users": users});
    let mut setup = Setup { folder: tempfile::tempdir().unwrap(), config };
    setup.write("orders.yaml", dataset("orders", "id", "grants: [{roles: [staff]}]"));
    for (name, pin) in pins {
        let pin = if pin.is_empty() { String::new() } else { format!(", pin: {{{pin}}}") };
        let block = format!("grants: [{{roles: [staff], masks: {{card: show-last-4}}}}]{pin}");
        let file = format!("{name}.yaml");
        setup.write(&file, dataset("balances", "id; region; card", &block));
        setup.config["databases"][*name] =
            json!({"engine": "embedded", "path": data, "contracts": [file]});
    }
    setup
}

#[tokio::test]
async fn a_pin_by_id_time_or_tag_hides_later_commits() {
    let [first, second] = SNAPSHOTS.map(|id| format!("snapshot: {id}"));
    let mut setup = balances(&[
        ("by_id", first.as_str()),
        ("by_time", "timestamp: '2025-10-01T00:00:00Z'"),
        ("by_tag", "tag: q3"),
        ("by_database", ""),
        ("overridden", second.as_str()),
        ("unpinned", ""),
    ]);
    for database in ["by_database", "overridden"] {
        setup.config["databases"][database]["pin"] = json!({"tag": "q3"});
    }
    let proxy = setup.start().await;
    let cards = ["nnnn-1111", "nnnn-3333", "nnnn-4444"];
    for (databases, count, in_eu) in [
        (&["by_id", "by_time", "by_tag", "by_database"][..], "3", &cards[..2]),
        (&["overridden", "unpinned"][..], "5", &cards[..]),
    ] {
        for database in databases {
            let ana = proxy.client("ana", database).await;
            let all = ask(&ana, "select count(*) from balances").await;
            assert_eq!(all.rows(), [count], "{database}");
            let some = ask(&ana, "select card from balances where region = 'EU' order by id").await;
            assert_eq!(some.rows(), in_eu, "{database}");
        }
    }
}

#[tokio::test]
async fn a_missing_snapshot_stops_only_its_dataset() {
    let pins =
        [("a", "snapshot: 7"), ("b", "tag: main"), ("c", "timestamp: '2020-01-01T00:00:00Z'")];
    let mut setup = balances(&pins);
    setup.config["databases"]["a"]["contracts"] = json!(["a.yaml", "orders.yaml"]);
    let proxy = setup.start().await;
    for (database, _) in pins {
        let (state, text) =
            ask(&proxy.client("ana", database).await, "table balances").await.error();
        assert!(state == "55000" && text.contains("snapshot"), "{database}: {state} {text}");
    }
    assert!(!ask(&proxy.client("ana", "a").await, "table orders").await.rows().is_empty());
}

#[test]
fn snapshots_marks_the_pinned_and_the_current_one() {
    let setup = balances(&[("tagged", "tag: q3"), ("lost", "snapshot: 7")]);
    for (database, pinned) in [("tagged", true), ("lost", false)] {
        let (status, report) = setup.report(&["snapshots", "--database", database, "balances"]);
        let expected = json!([
            {"id": SNAPSHOTS[0], "committed": "2025-09-30T18:00:00.000Z", "operation": "append",
             "tags": ["q3"], "pinned": pinned, "current": false},
            {"id": SNAPSHOTS[1], "committed": "2025-10-15T09:00:00.000Z", "operation": "append",
             "tags": [], "pinned": false, "current": true},
        ]);
        assert_eq!((status, &report["snapshots"]), (0, &expected));
    }
    let output = setup.run(&["snapshots", "--database", "tagged", "balances"]);
    let text = String::from_utf8(output.stdout).unwrap();
    let lines: Vec<&str> = text.lines().collect();
    assert!(lines[1].contains("q3") && lines[1].ends_with("pinned"), "{text}");
    assert!(lines[2].ends_with("current"), "{text}");
    assert_eq!(setup.run(&["snapshots", "--database", "tagged", "nothing"]).status.code(), Some(2));
}
