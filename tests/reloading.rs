//! Changes of contracts and users reach connections that are already open.

use serde_json::json;

use crate::rig::{BOTH, Database, Proxy, Setup, ask, dataset, eventually, state};

fn granting(table: &str, rest: &str) -> String {
    dataset(table, "id; name", &format!("grants: [{{roles: [staff], {rest}}}]"))
}

async fn start() -> (Database, Proxy) {
    let database = Database::with("create table t (id int, name text); insert into t values (1, 'a'), (2, 'b'), (3, 'c'); create table u as table t").await;
    let setup = Setup::on_both(&database).await;
    setup.write("contracts/t.yaml", granting("t", "rows: id < 3"));
    setup.write("contracts/u.yaml", granting("u", "rows: id < 3"));
    (database, setup.start().await)
}

#[tokio::test]
async fn prepared_statements_and_portals_follow_the_policy() {
    for engine in BOTH {
        let (_database, proxy) = start().await;
        let (ana, mut paging) =
            (proxy.client("ana", engine).await, proxy.client("ana", engine).await);
        let (ids, all) =
            (ana.prepare("select id from t").await.unwrap(), ana.prepare("table t").await.unwrap());
        let transaction = paging.transaction().await.unwrap();
        let (changed, unchanged) = (
            transaction.bind("select id from t", &[]).await.unwrap(),
            transaction.bind("table u", &[]).await.unwrap(),
        );
        for portal in [&changed, &unchanged] {
            assert_eq!(transaction.query_portal(portal, 1).await.unwrap().len(), 1);
        }
        proxy
            .reloaded(|setup| {
                setup.write("contracts/t.yaml", granting("t", "rows: id = 3, hide: [name]"))
            })
            .await;
        assert_eq!(ana.query_one(&ids, &[]).await.unwrap().get::<_, i32>(0), 3);
        assert_eq!(state(&ana.query(&all, &[]).await.unwrap_err()), "0A000");
        assert_eq!(transaction.query_portal(&unchanged, 1).await.unwrap().len(), 1);
        assert_eq!(state(&transaction.query_portal(&changed, 1).await.unwrap_err()), "55000");
        proxy.reloaded(|setup| std::fs::remove_file(setup.path("contracts/t.yaml")).unwrap()).await;
        assert_eq!(state(&ana.query(&ids, &[]).await.unwrap_err()), "42P01");
    }
}

#[tokio::test]
async fn a_changed_user_follows_and_a_removed_one_is_disconnected() {
    let (_database, mut proxy) = start().await;
    let ana = proxy.client("ana", "postgres").await;
    proxy.setup.config["users"]["ana"]["roles"] = json!(["guest"]);
    proxy.reloaded(Setup::save).await;
    assert_eq!(ask(&ana, "table t").await.error().0, "42P01");
    proxy.setup.config["users"] = json!({"other": {}});
    proxy.reloaded(Setup::save).await;
    eventually("the connection closes", async || ana.is_closed()).await;
}

#[tokio::test]
async fn a_hang_up_reads_the_engines_tables_again() {
    let (database, proxy) = start().await;
    let ana = proxy.client("ana", "postgres").await;
    database.run("alter table t rename name to \"NAME\"").await;
    let (state, text) = ask(&ana, "table t").await.error();
    assert!(state == "55000" && !text.contains("NAME"), "{text}");
    let hang_up = format!("kill -HUP {}", proxy.process.id());
    proxy
        .reloaded(|_| {
            assert!(
                std::process::Command::new("sh").args(["-c", &hang_up]).status().unwrap().success()
            )
        })
        .await;
    assert_eq!(ask(&ana, "table t").await.rows(), ["1|a", "2|b"]);
}

#[tokio::test]
async fn a_grant_is_taken_away_even_while_the_engine_refuses_new_connections() {
    let (database, proxy) = start().await;
    let ana = proxy.client("ana", "postgres").await;
    assert_eq!(ask(&ana, "select count(*) from t").await.rows(), ["2"]);
    Database::with("")
        .await
        .run(&format!("alter database {} allow_connections false", database.name))
        .await;
    proxy.reloaded(|setup| setup.write("contracts/t.yaml", granting("t", "rows: id = 1"))).await;
    assert_eq!(ask(&ana, "select count(*) from t").await.rows(), ["1"]);
}

#[tokio::test]
async fn a_changed_file_reads_its_own_tables_again_and_sighup_reads_all() {
    let database = Database::with(
        "create type mood as enum ('calm'); create table a (id int); create table b (id int, mood mood)",
    )
    .await;
    let grants = "grants: [{roles: [staff]}]";
    let setup = Setup::on_postgres(&database).contract("a", "id", grants);
    let proxy = setup.contract("b", "id; mood", grants).start().await;
    let ana = proxy.client("ana", "postgres").await;
    let types = "select data_type from information_schema.columns
                 where table_schema = 'public' and column_name = 'id' order by table_name";
    database.run("alter table a alter id type bigint; alter table b alter id type bigint").await;
    proxy.reloaded(|it| it.write("contracts/a.yaml", dataset("a", "id", grants))).await;
    assert_eq!(ask(&ana, types).await.rows(), ["bigint", "integer"]);
    assert_eq!(ask(&ana, "select enumlabel from pg_enum").await.rows(), ["calm"]);
    proxy.reloaded(|_| proxy.send_signal("HUP")).await;
    assert_eq!(ask(&ana, types).await.rows(), ["bigint", "bigint"]);
}

#[tokio::test]
async fn a_configuration_that_names_other_files_takes_effect() {
    let database = Database::with("create table t (id int)").await;
    let setup = Setup::on_postgres(&database).contract("t", "id", "grants: [{roles: [staff]}]");
    let mut proxy = setup.start().await;
    std::fs::create_dir(proxy.setup.path("none")).unwrap();
    proxy.setup.config["databases"]["postgres"]["contracts"] = json!("none");
    proxy.reloaded(Setup::save).await;
    assert_eq!(ask(&proxy.client("ana", "postgres").await, "table t").await.error().0, "42P01");
}
