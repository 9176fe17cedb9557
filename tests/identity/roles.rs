//! One login acting for others.

use serde_json::json;
use tokio_postgres::Client;

use super::{ended, teams, who};
use crate::rig::{Database, Proxy, Setup, ask, connect};

async fn start() -> (Database, Proxy, Client) {
    let (database, setup) = teams().await;
    let mut setup = setup.user("tool", &["staff"], json!({})).user("cy", &["staff"], json!({}));
    setup.config["users"]["tool"]["may_act_as"] = json!(["ana", "bo"]);
    let proxy = setup.start().await;
    let tool = proxy.client("tool", "postgres").await;
    (database, proxy, tool)
}

#[tokio::test]
async fn only_the_listed_users_can_be_acted_for() {
    let (_database, proxy, tool) = start().await;
    let (known, unknown) =
        (ask(&tool, "set role cy").await.error(), ask(&tool, "set role zz").await.error());
    assert_eq!(known.0, "42501");
    assert_eq!(known.1.replace("cy", "zz"), unknown.1.replace("cy", "zz"));
    let ana = proxy.client("ana", "postgres").await;
    assert_eq!(ask(&ana, "set role bo").await.error().0, "42501");
    ask(&tool, "select set_config('role', 'ana', false)").await;
    assert_eq!(who(&tool).await, "tool");
    if let Ok(client) = connect(&(proxy.url("tool", "postgres") + "?options=-crole%3Dana")).await {
        assert_eq!(who(&client).await, "tool");
    }
}

#[tokio::test]
async fn the_role_is_reset_and_rolled_back_as_in_postgres() {
    let (_database, _proxy, tool) = start().await;
    for (steps, expected) in [
        ("set role none", "tool"),
        ("reset role", "tool"),
        ("discard all", "tool"),
        ("reset session authorization", "tool"),
        ("set session authorization default", "tool"),
        ("reset all", "ana"),
        ("begin; set role bo; rollback", "ana"),
        ("begin; set role bo; commit", "bo"),
    ] {
        for step in ["set role ana"].into_iter().chain(steps.split("; ")) {
            tool.batch_execute(step).await.unwrap();
        }
        assert_eq!(who(&tool).await, expected, "{steps}");
    }
}

#[tokio::test]
async fn a_prepared_statement_follows_the_role() {
    let (_database, _proxy, tool) = start().await;
    let ids = tool.prepare("select id from t").await.unwrap();
    for (role, id) in [("ana", 1), ("bo", 2)] {
        tool.batch_execute(&format!("set role {role}")).await.unwrap();
        assert_eq!(tool.query_one(&ids, &[]).await.unwrap().get::<_, i32>(0), id);
    }
}

#[tokio::test]
async fn a_batch_cannot_both_change_role_and_read() {
    let (_database, proxy, _) = start().await;
    for (before, batch) in [
        ("set role ana", "set role bo; table t"),
        ("set role ana", "reset role; table t"),
        ("set role ana", "table t; set role bo"),
        ("set role ana", "table t; reset role"),
        ("begin; set role ana", "rollback; table t"),
        ("set role ana", "set role bo; explain table t"),
        ("set role ana", "set role bo; select missing from t"),
        ("set role ana", "set role bo; select relname from pg_class"),
        ("set role ana", "set role bo; select 't'::regclass"),
        ("set role ana", "set role bo; select pg_terminate_backend(1)"),
        ("set role ana", "reset session authorization; table t"),
        ("set role ana", "select set_config('session_authorization', null, false)"),
    ] {
        let tool = proxy.client("tool", "postgres").await;
        tool.batch_execute(before).await.unwrap();
        assert_eq!(ask(&tool, batch).await.error().0, "42501", "{batch}");
    }
}

#[tokio::test]
async fn a_driver_can_reset_a_pooled_connection_in_one_batch() {
    let (_database, _proxy, tool) = start().await;
    tool.batch_execute("set role ana").await.unwrap();
    let reset = "set session authorization default; reset all; select pg_advisory_unlock_all()";
    tool.batch_execute(reset).await.unwrap();
    assert_eq!(who(&tool).await, "tool");
}

#[tokio::test]
async fn a_started_cursor_stays_with_the_role_that_the_audit_has_for_it() {
    let (database, setup) = teams().await;
    database.run("insert into t values (3, 'red')").await;
    let mut setup = setup.user("twin", &["staff"], json!({"team": "red"}));
    setup.config["users"]["ana"]["may_act_as"] = json!(["twin"]);
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    assert_eq!(
        ask(&ana, "begin; declare c cursor for select id from t; fetch c").await.rows(),
        ["1"]
    );
    ana.batch_execute("set role twin").await.unwrap();
    assert_eq!(ask(&ana, "fetch c").await.error().0, "55000");
}

#[tokio::test]
async fn losing_the_permission_ends_the_connection() {
    let (_database, mut proxy, as_ana) = start().await;
    let as_bo = proxy.client("tool", "postgres").await;
    as_ana.batch_execute("set role ana").await.unwrap();
    as_bo.batch_execute("set role bo").await.unwrap();
    proxy.setup.config["users"]["tool"]["may_act_as"] = json!(["bo"]);
    proxy.reloaded(Setup::save).await;
    ended(&as_ana).await;
    assert_eq!(who(&as_bo).await, "bo");
    proxy.setup.config["users"]["tool"]["may_act_as"] = json!("*");
    proxy.setup.config["users"].as_object_mut().unwrap().remove("bo");
    proxy.reloaded(Setup::save).await;
    ended(&as_bo).await;
}

#[tokio::test]
async fn only_the_same_login_and_role_can_terminate_a_connection() {
    let (_database, proxy, target) = start().await;
    target.batch_execute("set role ana").await.unwrap();
    let process = ask(&target, "select pg_backend_pid()").await.rows().concat();
    let terminate = format!("select pg_terminate_backend({process})");
    let (ana, tool) =
        (proxy.client("ana", "postgres").await, proxy.client("tool", "postgres").await);
    tool.batch_execute("set role bo").await.unwrap();
    for other in [&ana, &tool] {
        ask(other, &terminate).await;
        assert_eq!(who(&target).await, "ana");
    }
    tool.batch_execute("set role ana").await.unwrap();
    assert_eq!(ask(&tool, &terminate).await.rows(), ["t"]);
    ended(&target).await;
}
