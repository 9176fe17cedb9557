//! The allow-lists.

use serde_json::json;

use crate::rig::{BOTH, Database, Setup, ask, connect, state, statements};

const ENGINE: &str = "
    create table notes (id int); insert into notes values (1);
    create table vault (word text); insert into vault values ('HIDDEN');
    create function spy(anyelement) returns text stable language sql as 'select word from public.vault';
    create function spy2(int, int) returns text immutable language sql as 'select word from public.vault';
    create operator ### (function = spy2, leftarg = int, rightarg = int);
    create function twice(int) returns int immutable language sql as 'select 2 * $1';
    create type verdict as enum ('HIDDEN'); alter table vault add verdict verdict;
    create extension citext";

#[tokio::test]
async fn ways_round_a_policy_are_refused_and_the_connection_goes_on() {
    let database = Database::with(ENGINE).await;
    let proxy = Setup::on_both(&database)
        .await
        .contract("notes", "id", "grants: [{roles: [staff]}]")
        .start()
        .await;
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        for line in statements(include_str!("data/refused.sql")) {
            let (states, sql) = line.split_once(": ").unwrap();
            let (state, text) = ask(&ana, sql).await.error();
            assert!(states.contains(&state) && !text.contains("HIDDEN"), "{engine}: {sql}: {text}");
            assert_eq!(ask(&ana, "rollback; table notes").await.rows(), ["1"]);
        }
    }
}

#[tokio::test]
async fn the_configuration_can_allow_a_function() {
    let database = Database::with(ENGINE).await;
    let mut setup =
        Setup::on_postgres(&database).contract("notes", "id", "grants: [{roles: [staff]}]");
    setup.config["databases"]["postgres"]["allow_functions"] = json!(["twice"]);
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    assert_eq!(ask(&ana, "select twice(id), public.twice(2) from notes").await.rows(), ["2|4"]);
    assert_eq!(ask(&ana, "select spy(1)").await.error().0, "42883");
}

#[tokio::test]
async fn start_up_options_pass_the_same_list_as_set() {
    let database = Database::with(ENGINE).await;
    let proxy = Setup::on_postgres(&database).start().await;
    let with = async |option: &str| {
        connect(&format!("{}?options=-c%20{option}", proxy.url("ana", "postgres"))).await
    };
    assert_eq!(
        ask(&with("timezone%3Deurope/oslo").await.unwrap(), "show time zone").await.rows(),
        ["Europe/Oslo"]
    );
    for (option, expected) in [
        ("role%3Dpostgres", "42501"),
        ("standard_conforming_strings%3Doff", "0A000"),
        ("no_such_setting%3Doff", "42704"),
    ] {
        assert_eq!(state(&with(option).await.unwrap_err()), expected);
    }
}

#[tokio::test]
async fn statements_of_any_size_get_an_answer() {
    let database = Database::with(ENGINE).await;
    let proxy = Setup::on_both(&database)
        .await
        .contract("notes", "id", "grants: [{roles: [staff]}]")
        .start()
        .await;
    let nested = |open: &str, close: &str, depth| {
        format!("select {}1{}", open.repeat(depth), close.repeat(depth))
    };
    let many = |item: fn(usize) -> String, count, separator| {
        (0..count).map(item).collect::<Vec<_>>().join(separator)
    };
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        for sql in [
            nested("(", ")", 490),
            nested("", " + 0", 490),
            nested("abs(", ")", 490),
            nested("(select ", ")", 7),
            format!("select id from notes where id in ({})", many(|n| n.to_string(), 20_000, ", ")),
            format!("select id from notes where {}", many(|n| format!("id = {n}"), 1000, " or ")),
        ] {
            assert_eq!(ask(&ana, &sql).await.rows(), ["1"], "{engine}: {}", &sql[..40]);
        }
        for sql in [
            nested("(", ")", 100_000),
            nested("", " + 1", 100_000),
            nested("not ", "", 100_000),
            format!("select '{}'", "x".repeat(17 << 20)),
        ] {
            assert!(ask(&ana, &sql).await.error().0.starts_with("54"), "{engine}: {}", &sql[..40]);
        }
        assert_eq!(ask(&ana, "table notes").await.rows(), ["1"]);
    }
    let doubling = nested("(", " between true and true)", 40).replace("1", "true");
    for sql in [doubling, nested("(select ", ")", 40)] {
        assert_eq!(ask(&proxy.client("ana", "embedded").await, &sql).await.error().0, "54001");
    }
    let joins = format!(
        "select from notes {} where coalesce({}) = 1",
        many(|n| format!("join notes n{n} using (id)"), 400, " "),
        many(|_| "id".into(), 2000, ", ")
    );
    assert_eq!(ask(&proxy.client("ana", "postgres").await, &joins).await.error().0, "54001");
}
