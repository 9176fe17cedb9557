//! The catalog holds what a user can see, and no trace of the rest.

mod dump;
mod layout;
mod sought;

use serde_json::json;

use crate::rig::{BOTH, Database, Proxy, Reply, Setup, ask, eventually, statements};

const VISIBLE: &str = "create table shown (id int primary key, label text, code int)";
const HIDDEN: &str = "
    create type hidden_kind as enum ('hidden_label');
    create table hidden_table (id int primary key, kind hidden_kind);
    alter table shown add hidden_column int references hidden_table, add hidden_kind hidden_kind;
    create index hidden_index on shown (label);
    create view hidden_view as table shown; create schema hidden_schema;
    insert into shown select n, 'x', n from generate_series(1, 500) n; analyze";

async fn serving(database: &Database) -> Proxy {
    let block =
        "grants: [{roles: [staff], rows: id = 1, columns: [id, label, code]}, {roles: [boss]}]";
    let setup = Setup::on_both(database).await.contract("shown", "id; label; code", block);
    setup.user("bob", &["boss"], json!({})).start().await
}

#[tokio::test]
async fn the_catalog_is_the_same_whatever_is_hidden() {
    let (small, large) =
        (Database::with(VISIBLE).await, Database::with(&format!("{VISIBLE}; {HIDDEN}")).await);
    let (small, large) = (serving(&small).await, serving(&large).await);
    let block = "grants: [{roles: [staff], rows: id = 1, hide: [hidden_column, hidden_kind]}]";
    let columns =
        "id; name: hidden_column, relationships: [{to: hidden_table.id}]; label; hidden_kind; code";
    large
        .reloaded(|setup| {
            setup.write("contracts/shown.yaml", crate::rig::dataset("shown", columns, block))
        })
        .await;
    let boss_only = crate::rig::dataset("hidden_table", "id; kind", "grants: [{roles: [boss]}]");
    large.reloaded(|setup| setup.write("contracts/other.yaml", boss_only)).await;
    let mut queries = Vec::new();
    for relation in ask(&small.client("bob", "postgres").await, layout::RELATIONS).await.rows() {
        // These have each connection's process id.
        if !["_activity", "_ssl", "_gssapi"].iter().any(|end| relation.ends_with(end)) {
            queries.push(format!("table {relation}"));
        }
    }
    assert!(queries.len() > 190, "{queries:?}");
    queries.extend(statements(include_str!("data/lookups.sql")).map(str::to_owned));
    for engine in BOTH {
        let (one, other) = (small.client("ana", engine).await, large.client("ana", engine).await);
        for sql in &queries {
            let expected = ask(&one, sql).await;
            if let Reply::Error(state, text) = &expected {
                assert!(state.starts_with("42") || state == "3F000", "{sql}: {text}");
            }
            assert_eq!(ask(&other, sql).await, expected, "{engine}: {sql}");
        }
        let tables =
            "select table_name from information_schema.tables where table_schema = 'public'";
        assert_eq!(ask(&large.client("bob", engine).await, tables).await.rows(), ["hidden_table"]);
    }
}

#[tokio::test]
async fn a_results_columns_point_into_the_catalog() {
    let proxy = serving(&Database::with(VISIBLE).await).await;
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        let oid: u32 = ask(&ana, "select 'shown'::regclass::oid").await.rows()[0].parse().unwrap();
        let statement = ana
            .prepare("select c, id + 1, t.id from (select id, code as c from shown) t order by 1")
            .await
            .unwrap();
        let ids: Vec<_> = statement
            .columns()
            .iter()
            .map(|column| column.table_oid().zip(column.column_id()))
            .collect();
        assert_eq!(ids, [Some((oid, 3)), None, Some((oid, 1))], "{engine}");
    }
}

#[tokio::test]
async fn set_config_is_set_by_another_name() {
    let proxy = serving(&Database::with(VISIBLE).await).await;
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        assert_eq!(
            ask(&ana, "select set_config('timezone', 'asia/tokyo', false)").await.rows(),
            ["Asia/Tokyo"]
        );
        ask(&ana, "select set_config('TimeZone', 'UTC', true)").await.rows();
        assert_eq!(
            ask(&ana, "select timestamptz '2026-01-01Z'").await.rows(),
            ["2026-01-01 09:00:00+09"]
        );
        assert_eq!(
            ask(&ana, "select current_setting('TIMEZONE'), current_setting('no.such', true)")
                .await
                .rows(),
            ["Asia/Tokyo|NULL"]
        );
    }
}

#[tokio::test]
async fn a_user_can_end_their_own_connections_and_nobody_elses() {
    let proxy = serving(&Database::with(VISIBLE).await).await;
    for engine in BOTH {
        let (first, second, bob) = (
            proxy.client("ana", engine).await,
            proxy.client("ana", engine).await,
            proxy.client("bob", engine).await,
        );
        let process = ask(&first, "select pg_backend_pid()").await.rows().concat();
        assert_eq!(
            ask(
                &bob,
                &format!("select pg_terminate_backend({process}), count(*) from pg_stat_activity")
            )
            .await
            .rows(),
            ["f|1"]
        );
        let as_superset_does = format!(
            "select pg_terminate_backend(pid) from pg_stat_activity where pid = '{process}'"
        );
        assert_eq!(ask(&second, &as_superset_does).await.rows(), ["t"]);
        eventually("the first connection ends", async || first.is_closed()).await;
        assert_eq!(ask(&second, "select 1").await.rows(), ["1"]);
    }
}

#[tokio::test]
async fn those_who_share_a_catalog_keep_their_own_name_and_grants() {
    let database = Database::with(VISIBLE).await;
    let block = "grants: [{roles: [staff], hide: [code]},
                          {roles: [staff], when: principal.team = 'blue'}]";
    let setup = Setup::on_postgres(&database).contract("shown", "id; label; code", block);
    let setup = setup.user("cy", &["staff"], json!({"team": "green"}));
    let proxy = setup.user("dee", &["staff"], json!({"team": "blue"})).start().await;
    let sql = "select min(grantee), count(*) from information_schema.column_privileges
               where table_name = 'shown'";
    for (user, expected) in [("ana", "ana|2"), ("dee", "dee|3"), ("cy", "cy|2")] {
        assert_eq!(ask(&proxy.client(user, "postgres").await, sql).await.rows(), [expected]);
    }
    let narrower = crate::rig::dataset("shown", "id", "grants: [{roles: [staff]}]");
    proxy.reloaded(|setup| setup.write("contracts/shown.yaml", narrower)).await;
    let sql = "select attname from pg_attribute where attrelid = 'shown'::regclass and attnum > 0";
    assert_eq!(ask(&proxy.client("dee", "postgres").await, sql).await.rows(), ["id"]);
}

#[tokio::test]
async fn a_column_is_built_however_a_query_comes_to_read_it() {
    let proxy = serving(&Database::with(VISIBLE).await).await;
    let ana = proxy.client("ana", "embedded").await;
    for (sql, expected) in [
        ("select relname from pg_class join (select 1259::oid as oid) n using (oid)", "pg_class"),
        ("select row_to_json(a) ->> 'amname' from pg_am a where oid = 403", "btree"),
        ("with a as (select * from pg_am) select count(*) from a natural join a b", "7"),
        ("select tableoid::regclass, xmin from pg_am where oid = 403", "pg_am|1"),
        ("select count(*), min(amname) from pg_am left join shown on false", "7|brin"),
    ] {
        assert_eq!(ask(&ana, sql).await.rows(), [expected], "{sql}");
    }
}
