//! `verify` passes a faithful proxy and names each planted fault, and `access` says who sees what.

use serde_json::{Value, json};

use crate::rig::{Database, Setup, dataset};

pub const PEOPLE: &str = "
    create table people (id int primary key, team text, card text, born date, pay numeric(8,2), secret text, tags text[]);
    insert into people select n, (array['red', 'blue', null])[1 + n % 3], nullif('VALUE-' || n, 'VALUE-9'),
      date '1990-01-01' + n * 9, n * 12.5, 'VALUE' || n, array['a', 'b' || n] from generate_series(1, 60) n;
    create table members (who text, team text); insert into members values ('bo', 'blue')";
const COLUMNS: &str =
    "name: id, primaryKey: true; team; name: card, classification: pii; born; pay; secret; tags";
const RULES: &str = "grants: [
    {name: own, roles: [staff], rows: team = principal.team,
     masks: {card: show-last-4, born: truncate-to-year, pay: {sql: 'round(pay, -1)'}}, hide: [secret]},
    {name: few, roles: [staff], when: principal.level > 1, rows: id between 1 and 20, masks: {card: hmac-sha-256}},
    {name: mapped, roles: [guest], rows: team in (select team from members where who = principal.name),
     masks: {id: sha-256-global, card: mask-alphanum, born: mask-to-fixed-value, tags: replace-with-null}}],
    restrictions: [{name: unlucky, except_roles: [guest], rows: id <> 12}]";

pub fn governed(setup: Setup) -> Setup {
    let mut setup = setup
        .contract("people", COLUMNS, RULES)
        .contract("members", "who; team", "")
        .user("twin", &["staff"], json!({"team": "red"}))
        .user("al", &["staff"], json!({"team": "red", "level": 2}))
        .user("bo", &["guest"], json!({}));
    setup.config["users"]["tool"] = json!({"password": "secret", "may_act_as": "*"});
    setup
}

/// Each as `kind column`, once.
fn kinds(findings: &Value) -> Vec<String> {
    let kind = |it: &Value| {
        format!("{} {}", it["kind"].as_str().unwrap(), it["column"].as_str().unwrap_or("-"))
    };
    let mut kinds: Vec<String> = findings.as_array().unwrap().iter().map(kind).collect();
    kinds.sort();
    kinds.dedup();
    kinds
}

#[tokio::test]
async fn a_faithful_proxy_passes_on_both_engines() {
    let database = Database::with(PEOPLE).await;
    let setup = governed(Setup::on_both(&database).await);
    let (status, report) = setup.report(&["verify", "--strict"]);
    assert_eq!(status, 0, "{report:#}");
    assert_eq!(
        report["comparisons"],
        json!([{"dataset": "people", "databases": ["embedded", "postgres"], "result": "same"}])
    );
    assert_eq!(report["datasets"][0]["checks"][1]["users"], json!(["ana", "twin"]));
    let ana = &report["datasets"][1]["checks"][1];
    assert_eq!((&ana["rows"], &ana["barrier_probed"]), (&json!(19), &json!(true)));
    assert_eq!(
        ana["columns"],
        json!([
            "clear",
            "clear",
            "show-last-4",
            "truncate-to-year",
            "custom mask",
            "absent",
            "clear"
        ])
    );

    let (status, report) = setup.report(&["verify", "--sample", "15", "--dataset", "people"]);
    let ana = &report["datasets"][1]["checks"][1];
    assert_eq!(
        (status, &ana["rows"], &ana["sample"]),
        (0, &json!(4), &json!(r#"("id" IS NULL OR "id" % 5 = 0)"#))
    );
}

#[tokio::test]
async fn a_sample_that_misses_a_users_rows_is_not_relied_on() {
    let database = Database::with(PEOPLE).await;
    let setup = Setup::on_postgres(&database).contract(
        "people",
        COLUMNS,
        "grants: [{roles: [staff], rows: id = 2}]",
    );
    let check = &setup.report(&["verify", "--sample", "15"]).1["datasets"][0]["checks"][0];
    assert_eq!((&check["rows"], &check["sample"]), (&json!(1), &Value::Null));
}

#[tokio::test]
async fn rules_whose_meaning_rests_on_types_raise_no_false_alarm() {
    let database = Database::with(
        "create table t as select 0.1::real as f, null::numeric as n, timestamp '2026-01-01 11:00' as at",
    )
    .await;
    for rows in ["f in (0.1, 0.7)", "coalesce(n, 5) / 2 > 2", "at < '2026-01-01 12:00+02'"] {
        let grants = format!("grants: [{{roles: [staff], rows: \"{rows}\"}}]");
        let setup = Setup::on_postgres(&database).contract("t", "f; n; at", &grants);
        let (status, report) = setup.report(&["verify", "--allow-unverified"]);
        assert_eq!(status, 0, "{rows}: {report:#}");
    }
}

#[tokio::test]
async fn access_counts_only_the_rules_that_reach_a_column() {
    let rules = "grants: [{roles: [staff], hide: [a, c]}, {roles: [staff], rows: b = '1', masks: {a: replace-with-null}, hide: [c]},
                   {roles: [guest], when: principal.team > 'A', hide: [c]}],
                 restrictions: [{masks: {a: show-last-4}}]";
    let setup = Setup::on_postgres(&Database::with("").await).contract("t", "a; b; c", rules);
    let (_, report) = setup.user("bo", &["guest"], json!({"team": "x"})).report(&["access"]);
    let ana = &report["columns"][0]["users"][0];
    assert_eq!(
        (&ana["access"], &ana["all_rows"]),
        (&json!("replace-with-null, show-last-4"), &json!(false))
    );
    assert_eq!(
        (&report["columns"][1]["users"][1]["access"], &report["columns"][2]["users"]),
        (&json!("unknown"), &json!([]))
    );
}

#[tokio::test]
async fn each_planted_fault_is_named() {
    let database = Database::with(PEOPLE).await;
    let auditor = governed(Setup::on_postgres(&database));
    let mut running = governed(Setup::on_postgres(&database)).start().await;
    let url = running.url("tool", "postgres");
    let people =
        |old: &str, new: &str| ("people", dataset("people", COLUMNS, &RULES.replace(old, new)));
    for ((file, text), named) in [
        (people("card: show-last-4, ", ""), vec!["mask card"]),
        (people("show-last-4", "show-first-4"), vec!["mask card"]),
        (people("id <> 12", "id <> 13"), vec!["rows -"]),
        (people(", hide: [secret]", ""), vec!["catalog secret", "column secret"]),
        (
            ("members", dataset("members", "who; team", "grants: [{roles: [guest]}]")),
            vec!["catalog -", "grant -"],
        ),
    ] {
        running.reloaded(|it| it.write(&format!("contracts/{file}.yaml"), text)).await;
        let (status, report) = auditor.report(&["verify", "--through", &url]);
        let found = kinds(&report["findings"]);
        assert!(
            status == 1 && named.iter().all(|it| found.iter().any(|kind| kind == it)),
            "{named:?}: {report:#}"
        );
        assert!(!report.to_string().contains("VALUE"));
    }
    running.setup.config["users"]["tool"]["may_act_as"] = json!(["twin"]);
    running.reloaded(Setup::save).await;
    assert_eq!(
        auditor
            .run(&["verify", "--through", &running.url("bo", "postgres").replace("secret", "no")])
            .status
            .code(),
        Some(2)
    );
    let (_, report) = auditor.report(&["verify", "--through", &url, "--dataset", "people"]);
    assert_eq!(report["datasets"][0]["checks"][0]["status"], "unverified");
}

#[tokio::test]
async fn a_leak_past_the_barrier_is_named() {
    // PostgreSQL itself stands in for a faulty proxy: an ordinary view is no barrier.
    let database = Database::with(
        "create table t as select generate_series(1, 9) as id; create schema s; create table s.t as table t;
         alter table t rename to stored;
         create function shown(int) returns bool language plpgsql cost 1000 as 'begin return $1 < 5; end';
         create view t as select * from stored where shown(id)",
    )
    .await;
    let user = &database.name;
    database.run(&format!("create role {user}; grant select on t to {user}")).await;
    let stored = Database::with("create table t as select generate_series(1, 9) as id").await;
    let mut setup =
        Setup::on_postgres(&stored).contract("t", "id", "grants: [{roles: [staff], rows: id < 5}]");
    setup.config["users"] = json!({user: {"roles": ["staff"]}});
    setup.config["databases"] = json!({user: setup.config["databases"]["postgres"]});
    let (status, report) = setup.report(&["verify", "--through", &database.url()]);
    assert_eq!(
        (status, kinds(&report["findings"])),
        (1, vec!["barrier id".to_owned()]),
        "{report:#}"
    );
}

fn demo() -> Setup {
    let setup = Setup { folder: tempfile::tempdir().unwrap(), config: Value::Null };
    let copy = ["-r", concat!(env!("CARGO_MANIFEST_DIR"), "/configs/demo"), "demo"];
    assert!(
        std::process::Command::new("cp")
            .args(copy)
            .current_dir(setup.path(""))
            .status()
            .unwrap()
            .success()
    );
    setup
}

#[tokio::test]
async fn the_demo_is_clean_and_a_lost_pin_is_named() {
    let (status, report) = demo().report(&["--config", "demo/pactgate.yaml", "verify"]);
    assert!(status == 0 && report["expectations"].as_array().unwrap().len() == 3, "{report:#}");

    let [auditor, running] = [demo(), demo()].map(|mut setup| {
        setup.config = json!({
            "listen": "127.0.0.1:0",
            "databases": {"shop": {"engine": "embedded", "path": "demo/data", "contracts": "balances.yaml"}},
            "users": {"ana": {"password": "secret"}},
        });
        setup
    });
    for (setup, pin) in [(&auditor, ", pin: {tag: q3}"), (&running, "")] {
        setup.write(
            "balances.yaml",
            dataset("balances", "id; balance", &format!("grants: [{{roles: [public]}}]{pin}")),
        );
    }
    let running = running.start().await;
    let (status, report) = auditor.report(&["verify", "--through", &running.url("ana", "shop")]);
    assert_eq!((status, kinds(&report["findings"])), (1, vec!["pin -".to_owned()]), "{report:#}");
}

#[tokio::test]
async fn what_the_model_cannot_work_out_is_unverified_and_names_stay_text() {
    let database = Database::with(PEOPLE).await;
    let rules =
        "grants: [{roles: [staff], masks: {card: sha-256-query-local, team: {sql: md5(team)}}},
                          {roles: [guest], rows: \"card ~ '1'\"}]";
    let setup = Setup::on_postgres(&database).user("bo", &["guest"], json!({}));
    let setup = setup.contract("people", "name: '<b>&', physicalName: id; team; card", rules);
    let (status, report) = setup.report(&["verify", "--report", "page.html"]);
    assert_eq!(
        (status, kinds(&report["unverified"]).join(", ")),
        (1, "unverified -, unverified card, unverified team".to_owned())
    );
    assert_eq!(setup.report(&["verify", "--allow-unverified"]).0, 0);
    let page = std::fs::read_to_string(setup.path("page.html")).unwrap();
    assert!(
        page.contains("&#60;b&#62;&#38;") && !page.contains("<b>") && !page.contains("VALUE"),
        "{page}"
    );
    let junit = setup.run(&["verify", "--strict", "--format", "junit"]);
    assert_eq!(junit.status.code(), Some(1));
    assert!(
        String::from_utf8_lossy(&junit.stdout).contains(r#"tests="2" failures="0" skipped="2""#),
        "{junit:?}"
    );
}

#[tokio::test]
async fn a_table_that_is_being_written_raises_no_false_alarm() {
    let database = Database::with(PEOPLE).await;
    let setup = governed(Setup::on_postgres(&database));
    let verifying =
        tokio::task::spawn_blocking(move || setup.report(&["verify", "--allow-unverified"]));
    for n in 100.. {
        let sql = format!("insert into people (id, team) values ({n}, 'red'); delete from people where id = {n} - 3 and id > 99;
                           update people set pay = pay + 10 where id = 3");
        database.run(&sql).await;
        if verifying.is_finished() {
            break;
        }
    }
    let (status, report) = verifying.await.unwrap();
    assert_eq!(status, 0, "{report:#}");
}

#[tokio::test]
async fn expectations_pass_fail_and_point_at_their_mistakes() {
    let database = Database::with(PEOPLE).await;
    let setup = governed(Setup::on_postgres(&database));
    setup.write(
        "contracts/people.expect.yaml",
        "expectations:
         - {as: ana, query: 'select id, pay, null, true from people where id < 7', rows: [[6, 80, null, true], [3, 40.0, ~, t]]}
         - {as: {roles: [staff], attributes: {team: blue}}, query: table people, count: 20}
         - {as: ana, query: select secret from people, error: 42703}
         - {as: al, query: select secret from people, error: 42703}
         - {as: ana, query: select id from people where id < 7 order by 1, rows: [6, 3], ordered: true}",
    );
    let (status, report) = setup.report(&["verify", "--dataset", "members"]);
    let statuses: Vec<_> =
        report["expectations"].as_array().unwrap().iter().map(|it| it["status"].clone()).collect();
    assert_eq!(
        (status, json!(statuses)),
        (1, json!(["passed", "passed", "passed", "failed", "failed"]))
    );
    setup.write("contracts/people.expect.yaml", "expectations:\n- {as: anna, query: x, count: 1}");
    let output = setup.run(&["verify"]);
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(2)
            && said.contains("expect.yaml:2:8")
            && said.contains("`ana`"),
        "{said}"
    );
}

#[tokio::test]
async fn access_answers_for_now_and_for_a_past_moment() {
    let database = Database::with(PEOPLE).await;
    let mut proxy = governed(Setup::on_postgres(&database)).start().await;
    let users = |setup: &Setup, more: &[&str]| {
        let (_, report) =
            setup.report(&[&["access", "--column", "classification:PII"], more].concat());
        let users = report["columns"][0]["users"].as_array().unwrap().iter();
        users
            .map(|it| json!([it["user"], it["access"], it["grants"], it["acted_for_by"]]))
            .collect::<Vec<_>>()
    };
    let (before, then) = (users(&proxy.setup, &[]), chrono::Utc::now().to_rfc3339());
    assert_eq!(before[0], json!(["al", "show-last-4, hmac-sha-256", ["own", "few"], ["tool"]]));
    assert_eq!(before.len(), 4);
    proxy.setup.config["users"]["al"]["roles"] = json!([]);
    proxy.reloaded(Setup::save).await;
    assert_eq!(users(&proxy.setup, &[]), before[1..]);
    assert_eq!(users(&proxy.setup, &["--at", &then]), before);
    for wrong in [["--at", "2020-01-01T00:00:00Z"], ["--column", "tag:none"]] {
        assert_eq!(proxy.setup.run(&[&["access"], &wrong[..]].concat()).status.code(), Some(2));
    }
}
