//! Queries that an optimiser or a changing table could get wrong.

use serde_json::json;

use crate::rig::{BOTH, Database, Setup, ask, statements};

const VISIBLE: &str = "create table t (id int, team text, size int, cost numeric(6,2));
    insert into t select n, 'red', n % 4, nullif(n, 5) * 1.5 from generate_series(1, 12) n";
const BY_TEAM: &str = "grants: [{roles: [staff], rows: team = principal.team}]";

#[tokio::test]
async fn what_optimisers_get_wrong_is_answered_as_postgresql_answers() {
    let (stored, plain) = (Database::with(VISIBLE).await, Database::with(VISIBLE).await);
    stored.run("insert into t values (13, 'blue', 1, 1); analyze").await;
    let proxy =
        Setup::on_both(&stored).await.contract("t", "id; team; size; cost", BY_TEAM).start().await;
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        for sql in statements(include_str!("data/optimised.sql")) {
            let expected = ask(&plain.client, sql).await.settled(sql).unpadded().rows();
            assert_eq!(
                ask(&ana, sql).await.settled(sql).unpadded().rows(),
                expected,
                "{engine}: {sql}"
            );
        }
    }
}

#[tokio::test]
async fn a_primary_key_covers_its_table_only_in_sets_that_have_it() {
    let database = Database::with(VISIBLE).await;
    let columns = "name: id, primaryKey: true; team; size; cost";
    let proxy = Setup::on_both(&database).await.contract("t", columns, BY_TEAM).start().await;
    database.run("alter table t add primary key (id)").await;
    let ana = proxy.client("ana", "embedded").await;
    for sql in [
        "select t.id, t.size, count(u.id) from t left join t u on u.id < t.size group by t.id",
        "select id, (select max(u.cost) from t u where u.size = t.size) from t group by id",
        "select id, size, cost from t group by id, rollup (size)",
        "select id, size from t group by rollup (id)",
        "select u.id, to_json(u) ->> 'size' from t left join t u on u.id = t.size group by u.id",
        "select t.id, u.size from t join t u on u.id = t.size group by t.id",
    ] {
        let expected = ask(&database.client, sql).await.settled(sql).unpadded();
        assert_eq!(ask(&ana, sql).await.settled(sql).unpadded(), expected, "{sql}");
    }
}

#[tokio::test]
async fn of_a_bad_cast_and_a_hidden_column_the_first_to_be_read_is_reported() {
    let (stored, plain) = (Database::with(VISIBLE).await, Database::with(VISIBLE).await);
    plain.run("alter table t drop cost").await;
    let proxy =
        Setup::on_both(&stored).await.contract("t", "id; team; size", BY_TEAM).start().await;
    for sql in [
        "select 'x'::int, cost from t",
        "select cost, 'x'::int from t",
        "select 'x'::int from t where cost > 1",
        "select 'x'::int from (select cost from t) s",
        "select rank() over (order by cost) from t where 'x'::boolean",
        "select 1 from t where 'x'::boolean group by cost",
        "select 'x'::int union select cost from t",
    ] {
        let expected = ask(&plain.client, sql).await.error().0;
        for engine in BOTH {
            assert_eq!(
                ask(&proxy.client("ana", engine).await, sql).await.error().0,
                expected,
                "{engine}: {sql}"
            );
        }
    }
}

#[tokio::test]
async fn a_transaction_over_files_reads_the_same_rows_or_fails() {
    let database = Database::with(VISIBLE).await;
    let setup = Setup::on_both(&database).await.contract("t", "id; team", BY_TEAM);
    let proxy = setup.start().await;
    let (ana, count) = (proxy.client("ana", "embedded").await, "select count(*) from t");
    ask(&ana, "begin isolation level repeatable read").await.rows();
    for _ in 0..2 {
        assert_eq!(ask(&ana, count).await.rows(), ["12"]);
    }
    database.run("delete from t where id > 2").await;
    database.export(&proxy.setup.path("data")).await;
    assert_eq!(ask(&ana, count).await.error().0, "40001");
    assert_eq!(ask(&ana, &format!("rollback; {count}")).await.rows(), ["2"]);
}

#[tokio::test]
async fn a_mapping_table_is_joined_and_still_keeps_conditions_from_hidden_rows() {
    let database = Database::with(
        "create table t as select n as id, n % 5000 as shop from generate_series(1, 20000) n;
         create table map as select 'ana' as who, 1 as shop; create index on t (shop); analyze",
    )
    .await;
    let rule = "grants: [{roles: [staff], rows: shop in (select shop from map where who = principal.name)}]";
    let setup = Setup::on_postgres(&database).contract("t", "id; shop", rule).contract(
        "map",
        "who; shop",
        "",
    );
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    for (sql, is_joined) in [
        ("select count(*) from t", true),
        ("select count(*) from t where 1 / (id - 2) < 9", true),
        ("select count(*) from t a join t b on a.id = b.id and 1 / (b.id - 2) < 9", false),
        (
            "select count(*) from t, lateral (select 1 / (id - 2) as q offset 0) l where q < 9",
            false,
        ),
    ] {
        assert_eq!(ask(&ana, sql).await.rows(), ["4"], "{sql}");
        let sent = proxy.setup.report(&["explain", "--as", "ana", sql]).1["sql"].clone();
        let plan = ask(&database.client, &format!("explain {}", sent.as_str().unwrap()))
            .await
            .rows()
            .concat();
        assert!(!is_joined || !plan.contains("SubPlan"), "{sql}: {plan}");
    }
}

#[tokio::test]
async fn a_parallel_plan_sorts_no_row_that_a_mapping_table_hides() {
    let database = Database::with(
        "create table t as select n as id, n % 2 as shop, case n % 2 when 1 then n::text else 'hidden' end as note
           from generate_series(1, 20000) n;
         create table map as select 'ana' as who, 1 as shop; analyze",
    )
    .await;
    for setting in [
        "parallel_setup_cost",
        "parallel_tuple_cost",
        "min_parallel_table_scan_size",
        "enable_hashjoin",
        "enable_mergejoin",
        "enable_hashagg",
    ] {
        database.run(&format!("alter database {} set {setting} = 0", database.name)).await;
    }
    let rule = "grants: [{roles: [staff], rows: shop in (select shop from map where who = principal.name)}]";
    let setup = Setup::on_postgres(&database).contract("t", "id; shop; note", rule);
    let proxy = setup.contract("map", "who; shop", "").start().await;
    let ana = proxy.client("ana", "postgres").await;
    for sql in [
        "select id from t order by note::int limit 1",
        "select distinct note::int from t order by 1 limit 1",
        "select a.id from t a join t b using (id) where b.id < 9 order by a.note::int limit 1",
        "select rank() over (order by note::int) from t limit 1",
    ] {
        assert_eq!(ask(&ana, sql).await.rows(), ["1"], "{sql}");
    }
}

#[tokio::test]
async fn a_draft_has_the_key_in_its_own_order_and_no_index_for_a_column() {
    let database = Database::with("create table t (a int, b int, primary key (b, a))").await;
    let setup = Setup::on_postgres(&database);
    setup.write("dump.sql", "CREATE TABLE `u` (`name` varchar(9), KEY `by_name` (`name`));");
    for words in [&["import"][..], &["import", "--ddl", "dump.sql"]] {
        assert_eq!(setup.report(words).0, 0);
    }
    let draft =
        |name| std::fs::read_to_string(setup.path(&format!("contracts/{name}.odcs.yaml"))).unwrap();
    assert!(draft("t").find("primaryKeyPosition: 2") < draft("t").find("primaryKeyPosition: 1"));
    assert_eq!(draft("u").matches("- name:").count(), 2, "{}", draft("u"));
}

#[test]
fn a_narrowing_among_many_roles_is_only_a_narrowing() {
    let setup = Setup { folder: tempfile::tempdir().unwrap(), config: json!(null) };
    for (file, more) in [("old.yaml", ""), ("new.yaml", " and size > 0")] {
        let grants = Vec::from_iter((0..200).map(|n| {
            format!("{{roles: [r{n}], rows: id = {n}{}}}", more.replace('0', &n.to_string()))
        }));
        let contract =
            crate::rig::dataset("t", "id; size", &format!("grants: [{}]", grants.join(", ")));
        setup.write(file, contract);
    }
    let report = setup.report(&["diff", "old.yaml", "new.yaml"]).1.to_string();
    assert!(report.contains("ACCESS_NARROWED") && !report.contains("ACCESS_WIDENED"));
}
