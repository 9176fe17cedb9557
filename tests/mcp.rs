//! An agent sees what a person in the same role sees.

use std::io::{Read, Write};
use std::process::Command;

use serde_json::{Value, json};

use crate::measures::{SALES, selling};
use crate::rig::{Database, Proxy, Setup};

fn listening(database: &Database) -> Setup {
    let mut setup = selling(Setup::on_postgres(database));
    setup.config["http"] = json!("127.0.0.1:0");
    setup
}

/// The tools' names, then one line for each call.
pub fn call(proxy: &Proxy, login: &str, calls: &Value) -> String {
    let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/run"))
        .args([
            "mcp",
            &format!("http://127.0.0.1:{}/mcp", proxy.http_port()),
            login,
            &calls.to_string(),
        ])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn a_formula_over_masked_values_is_masked_and_a_call_is_a_connection() {
    let database = Database::with(SALES).await;
    let mut setup = listening(&database);
    setup.config["limits"]["connections"] = json!(1);
    let proxy = setup.start().await;
    let calls = json!([["describe_dataset", {"dataset": "sales"}]]);
    let described: Value =
        serde_json::from_str(call(&proxy, "al:secret", &calls).lines().last().unwrap()).unwrap();
    assert!(
        described["measures"].as_array().unwrap().iter().all(|it| it["access"] == "masked"),
        "{described}"
    );
    let _only = proxy.client("ana", "postgres").await;
    assert!(call(&proxy, "al:secret", &calls).contains("53300"));
}

#[tokio::test]
async fn the_official_client_gets_governed_and_audited_answers() {
    let database = Database::with(&format!("{SALES}; create table vault (id int)")).await;
    let proxy = listening(&database).contract("vault", "id", "").start().await;
    let calls = json!([
        ["list_datasets", {}],
        ["describe_dataset", {"dataset": "sales"}],
        ["lineage", {"dataset": "sales", "column": "amount"}],
        ["query_measures", {"dataset": "sales", "measures": ["revenue"], "dimensions": ["size"]}],
        ["query", {"sql": "select id from sales order by 1", "max_rows": 2}],
        ["query", {"sql": "delete from sales"}],
        ["describe_dataset", {"dataset": "vault"}],
        ["query_measures", {"dataset": "sales", "measures": ["orders"], "filter": "false) union select id from shops where (true"}],
        ["query", {"sql": "select '\0'"}],
        ["query", {"sql": "show timezone"}],
    ]);
    let said = call(&proxy, "ana:secret", &calls);
    let lines: Vec<&str> = said.lines().collect();
    let parsed = |index: usize| serde_json::from_str::<Value>(lines[index]).unwrap();
    assert_eq!(
        parsed(0),
        json!(["list_datasets", "describe_dataset", "query", "query_measures", "lineage"])
    );
    assert!(
        lines[1].contains("shops") && lines[2].contains("basket") && lines[3].contains("basket"),
        "{said}"
    );
    for hidden in ["cost", "margin", "vault"] {
        assert!(!lines[..7].concat().contains(hidden), "{hidden} in {said}");
    }
    assert!(lines[4].contains("30.35"), "{said}");
    assert_eq!(
        (parsed(5)["rows"].as_array().unwrap().len(), &parsed(5)["truncated"]),
        (2, &json!(true))
    );
    assert_eq!([&parsed(6)["sqlstate"], &parsed(7)["sqlstate"]], ["25006", "42P01"]);
    assert_eq!([&parsed(8)["sqlstate"], &parsed(9)["sqlstate"]], ["42601", "22023"]);
    assert_eq!(parsed(10)["sqlstate"], "0A000");
    let audit = std::fs::read_dir(proxy.setup.path("state/audit")).unwrap();
    let audit: String =
        audit.filter_map(|it| std::fs::read_to_string(it.unwrap().path()).ok()).collect();
    assert!(audit.contains(r#""mcp""#) && audit.contains("revenue"), "{audit}");
}

#[tokio::test]
async fn a_request_needs_a_login_and_no_foreign_origin() {
    let database = Database::with(SALES).await;
    let proxy = listening(&database).start().await;
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).to_string();
    // `ana:secret` and `ana:wrong`
    let (right, wrong) =
        ("Authorization: Basic YW5hOnNlY3JldA==\r\n", "Authorization: Basic YW5hOndyb25n\r\n");
    for (headers, status) in [
        (right.to_owned(), "200"),
        (format!("{right}Origin: https://other.example\r\n"), "403"),
        (String::new(), "401"),
        (wrong.to_owned(), "401"),
        ("Authorization: Bearer a.b.c\r\n".to_owned(), "401"),
    ] {
        let mut socket =
            std::net::TcpStream::connect(format!("127.0.0.1:{}", proxy.http_port())).unwrap();
        let request = format!(
            "POST /mcp HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Type: application/json\r\n\
             Accept: application/json, text/event-stream\r\n{headers}Content-Length: {}\r\n\r\n{body}",
            body.len()
        );
        socket.write_all(request.as_bytes()).unwrap();
        let mut start = [0; 12];
        socket.read_exact(&mut start).unwrap();
        assert_eq!(String::from_utf8_lossy(&start), format!("HTTP/1.1 {status}"), "{headers}");
    }
}
