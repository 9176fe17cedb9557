//! Each key under `limits`, and the file that `users_from` names.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use crate::rig::{Database, Proxy, Raw, Setup, ask, connect, dataset, eventually, state};

const HOLD: &str = "begin isolation level repeatable read; select id from t";
const EVERYONE: &str = "grants: [{name: all, roles: [public]}]";

async fn setup(block: &str) -> Setup {
    let database = Database::with("create table t as select 1 as id, 'red'::text as team").await;
    Setup::on_postgres(&database).contract("t", "id; team", block)
}

/// A proxy with one engine connection.
async fn serve(limits: Value) -> Proxy {
    let mut setup = setup(EVERYONE).await;
    setup.config["limits"] = limits;
    setup.config["databases"]["postgres"]["pool_size"] = json!(1);
    setup.start().await
}

/// The errors that `check` fails with.
fn errors(setup: &Setup) -> Vec<Value> {
    let (status, report) = setup.report(&["check"]);
    assert!(status == 1 && !report.to_string().contains("hush"), "{report}");
    let all = report["diagnostics"].as_array().unwrap().iter();
    all.filter(|found| found["severity"] == "error").cloned().collect()
}

#[tokio::test]
async fn too_much_sql_is_refused_and_the_connection_goes_on() {
    let long = format!("select '{}'", "x".repeat(3000));
    let deep = format!("select {}1{}", "abs(".repeat(40), ")".repeat(40));
    for (limits, sql, code) in [
        (json!({"message_size": "2kB"}), &long, "54000"),
        (json!({"statement_size": "2kB"}), &long, "54000"),
        (json!({"tokens": 50}), &deep, "54000"),
        (json!({"nesting": 20}), &deep, "54001"),
    ] {
        let proxy = serve(limits.clone()).await;
        let ana = proxy.client("ana", "postgres").await;
        assert_eq!(ask(&ana, sql).await.error().0, code, "{limits}");
        assert_eq!(state(&ana.prepare(sql).await.unwrap_err()), code, "{limits}");
        assert_eq!(ask(&ana, "select id from t").await.rows(), ["1"]);
    }
}

#[tokio::test]
async fn prepared_statements_and_portals_are_counted() {
    let proxy = serve(json!({"prepared_statements": 2, "portals": 2})).await;
    let mut raw = Raw::log_in(proxy.port, "postgres").await;
    for name in ["a", "b", "c"] {
        raw.send(b'P', format!("{name}\0select 1\0\0\0").as_bytes());
    }
    assert_eq!(raw.send(b'S', b"").until_ready().await, "11E[54000]Z");
    for name in ["p", "q", "r"] {
        raw.send(b'B', format!("{name}\0a\0\0\0\0\0\0\0").as_bytes());
    }
    assert_eq!(raw.send(b'S', b"").until_ready().await, "22E[54000]Z");
    assert_eq!(raw.send(b'Q', b"select 1\0").until_ready().await, "TDCZ");
}

#[tokio::test]
async fn a_connection_too_many_is_refused_until_another_ends() {
    let proxy = serve(json!({"connections": 1})).await;
    let (first, url) = (proxy.client("ana", "postgres").await, proxy.url("ana", "postgres"));
    assert_eq!(state(&connect(&url).await.unwrap_err()), "53300");
    drop(first);
    eventually("a free place", async || connect(&url).await.is_ok()).await;
}

#[tokio::test]
async fn a_client_that_never_logs_in_is_dropped() {
    let proxy = serve(json!({"login_timeout": "100ms"})).await;
    let mut socket = TcpStream::connect(("127.0.0.1", proxy.port)).await.unwrap();
    socket.read_to_end(&mut Vec::new()).await.unwrap();
}

#[tokio::test]
async fn a_client_cannot_lift_the_statement_timeout() {
    let endless = "select count(*) from t, generate_series(1, 100000) a,
        generate_series(1, 100000) b, generate_series(1, 100000) c";
    let proxy = serve(json!({"statement_timeout": "500ms"})).await;
    let ana = proxy.client("ana", "postgres").await;
    for before in ["", "set statement_timeout = 0;", "set statement_timeout = '1d';"] {
        assert_eq!(ask(&ana, &format!("{before}{endless}")).await.error().0, "57014");
    }
}

#[tokio::test]
async fn an_idle_client_loses_its_engine_connection() {
    let proxy = serve(json!({"idle_transaction_timeout": "500ms"})).await;
    let mut raw = Raw::log_in(proxy.port, "postgres").await;
    assert_eq!(raw.send(b'Q', format!("{HOLD}\0").as_bytes()).until_ready().await, "CTDCZ");
    let error = String::from_utf8(raw.next().await.unwrap().1).unwrap();
    assert!(error.contains("SFATAL\0") && error.contains("C25P03\0"), "{error}");
    assert_eq!(raw.next().await, None);
    let ana = proxy.client("ana", "postgres").await;
    assert_eq!(ask(&ana, "select id from t").await.rows(), ["1"]);
}

#[tokio::test]
async fn a_query_gives_up_on_a_full_pool() {
    let proxy = serve(json!({"pool_timeout": "500ms"})).await;
    let holder = proxy.client("ana", "postgres").await;
    let other = proxy.client("ana", "postgres").await;
    ask(&holder, HOLD).await.rows();
    assert_eq!(ask(&other, "select id from t").await.error().0, "53300");
}

#[tokio::test]
async fn a_waiting_query_is_served_once_the_pool_has_room() {
    let proxy = serve(json!({"pool_timeout": "2min"})).await;
    let holder = proxy.client("ana", "postgres").await;
    let other = proxy.client("ana", "postgres").await;
    ask(&holder, HOLD).await.rows();
    let commit = async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        ask(&holder, "commit").await.rows()
    };
    let (reply, _) = tokio::join!(ask(&other, "select id from t"), commit);
    assert_eq!(reply.rows(), ["1"]);
}

#[tokio::test]
async fn a_contract_beyond_its_limits_fails_the_check() {
    let mut setup = setup(EVERYONE).await;
    let contract = dataset("t", "id; team", EVERYONE) + "tags: [&a sales, *a, *a]\n";
    setup.write("contracts/t.yaml", &contract);
    setup.config["limits"] = json!({"contract_size": contract.len(), "yaml_aliases": 2});
    assert_eq!(setup.report(&["check"]).0, 0);
    for (limits, message) in [
        (json!({"contract_size": 100}), "the file is larger than 100 bytes"),
        (json!({"yaml_aliases": 1}), "the file uses more than 1 aliases"),
    ] {
        setup.config["limits"] = limits;
        assert_eq!(errors(&setup)[0]["message"], message);
    }
}

#[tokio::test]
async fn every_form_of_export_gives_the_same_user() {
    let block = "grants: [{name: g, roles: [lead], when: principal.level = 3,
        rows: team = any(principal.teams) and principal.team is null}]";
    let mut setup = setup(block).await;
    let explain = ["explain", "--as", "bo", "select id from t"];
    let bo = json!({"roles": ["staff", "lead"], "attributes": {"level": 3, "teams": ["a", "b"]}});
    setup.config["users"]["bo"] = bo.clone();
    let expected = setup.report(&explain);
    assert_eq!(expected.0, 0, "{expected:?}");
    setup.config["users"].as_object_mut().unwrap().remove("bo");

    let plain = "name,password,roles,level,teams,team\nbo,${X},staff;lead,3,\"a,b\",\n";
    let saved = "\u{FEFF}Staff, by name\r\n\r\n User Name ;ROLES;Notes;Level;Teams\r\n;;;;\r\n\
                 bo;staff, lead;\"two\r\nlines\"; 3 ;a|b\r\n\r\n";
    let wide = saved.replace(';', "\t").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let many: String = (0..10_000).map(|n| format!("u{n},,staff,{n},,red\n")).collect();
    let record = json!([{"username": "bo", "name": "Bo B", "roles": "staff;lead", "level": 3,
        "teams": ["a", "b"], "team": null}]);
    let yaml =
        "users:\n- user: bo\n  roles: [staff, lead]\n  attributes: {level: 3, teams: [a, b]}";
    let files: [(&str, Vec<u8>); 7] = [
        ("plain.csv", plain.into()),
        ("saved.CSV", saved.into()),
        ("wide.csv", wide),
        ("many.csv", format!("{plain}{many}").into()),
        ("named.json", json!({"bo": bo}).to_string().into()),
        ("records.json", record.to_string().into()),
        ("records.yaml", yaml.into()),
    ];
    for (name, content) in files {
        setup.write(name, content);
        setup.config["users_from"] = json!(name);
        assert_eq!(setup.report(&explain), expected, "{name}");
    }
}

#[tokio::test]
async fn a_mistake_in_an_export_is_located_and_shows_no_password() {
    let mut setup = setup(EVERYONE).await;
    for (name, content, line, message) in [
        ("u.csv", "", 1, "no header"),
        ("u.csv", "bo,hush\n", 1, "no header"),
        ("u.csv", "Staff\nname,pasword\nbo,hush\n", 2, "`pasword`"),
        ("u.csv", "name,password\nbo,hush\n\n\nbo,hush\n", 5, "twice"),
        ("u.csv", "name,password\nana,hush\n", 2, "also under `users`"),
        ("u.csv", "name,password\n,hush\n", 2, "no name"),
        ("u.csv", "name,password,level\nbo,hush,high\n", 2, "`high`"),
        ("u.csv", "name,password,level\nbo,hush,hush,3\n", 2, "more cells"),
        ("u.csv", "name,level,password\nbo,hush\n", 2, "fewer cells"),
        ("u.csv", "name,level,password\nbo,\"3,hush\ncy,4,hush\n", 2, "never closed"),
        ("u.csv", "name,password,enabled\nbo,hush,perhaps\n", 2, "unclear"),
        ("u.json", r#"[{"password": "hush"}]"#, 1, "no name"),
        ("u.json", r#"[{"name": "bo", "password": "hush"#, 1, "invalid"),
        ("u.yaml", "", 1, "not users"),
        ("u.yaml", "bo: hush", 1, "not a mapping"),
        ("u.yaml", "bo:\n  password: !hush", 2, "tag"),
        ("u.yaml", "bo: {password: hush,hush, role: a}", 1, "`role`"),
    ] {
        setup.write(name, content);
        setup.config["users_from"] = json!(name);
        let errors = errors(&setup);
        let [error] = errors.as_slice() else { panic!("{content}: {errors:?}") };
        assert!(
            error["file"].as_str().unwrap().ends_with(name) && error["line"] == line,
            "{error}"
        );
        assert!(error["message"].as_str().unwrap().contains(message), "{error}");
    }
}

#[tokio::test]
async fn a_changed_export_is_reloaded_unless_it_is_broken() {
    let mut setup = setup(EVERYONE).await;
    setup.write("users.csv", "name,password\nbo,secret\n");
    setup.config["users_from"] = json!("users.csv");
    let proxy = setup.start().await;
    proxy.setup.write("users.csv", "name,pasword\ncy,secret\n");
    eventually("a complaint", async || proxy.log().contains("pasword")).await;
    proxy.client("bo", "postgres").await;
    proxy.setup.write("users.csv", "name,password\ncy,secret\n");
    eventually("a login", async || connect(&proxy.url("cy", "postgres")).await.is_ok()).await;
    assert!(connect(&proxy.url("bo", "postgres")).await.is_err());
}
