//! The command line, and the examples in `configs/`.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::rig::{BOTH, Database, KEY, Setup, ask, dataset, program};

const TABLE: &str = "create table t (id int, name text, born date); insert into t values (1, 'Zoë; \"Z\"', '2026-01-31')";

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
