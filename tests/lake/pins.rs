//! A pin means the same rows on every engine, whatever has happened to the table since.

use serde_json::{Value, json};
use tokio_postgres::types::Type;

use crate::rig::{Database, LAKES, Lake, Proxy, Reply, Setup, ask, dataset};

/// PostgreSQL cannot pin.
const PINNING: [&str; 3] = ["embedded", "trino", "spark"];
const OPEN: &str = "grants: [{roles: [staff]}]";

const FIRST: [&str; 3] = ["1|red|a", "2|blue|b", "3|red|c"];
const SECOND: [&str; 3] = ["2|blue|b", "3|red|c", "4|red|d"];
const LATEST: [&str; 3] = ["3|red|NULL", "4|red|NULL", "5|blue|50"];

/// A table `t` that held [`FIRST`], then [`SECOND`], and has since traded `note` for `score`.
struct Past {
    database: Database,
    lake: Lake,
    first: i64,
    /// When `first` was current.
    early: String,
    /// It has a delete file.
    second: i64,
}

impl Past {
    async fn new() -> Self {
        let database = Database::with(
            "create table t (id int, team text, note text);
             insert into t values (1, 'red', 'a'), (2, 'blue', 'b'), (3, 'red', 'c');
             create table members as select 'ana'::text as who, 'red'::text as team",
        )
        .await;
        let lake = Lake::with(&database).await;
        let first = lake.snapshot("t").await;
        let now = lake.trino("select to_iso8601(current_timestamp)").await;
        let early = now[0][0].as_str().unwrap().to_owned();
        lake.trino("insert into $lake.t values (4, 'red', 'd')").await;
        lake.trino("delete from $lake.t where id = 1").await;
        let second = lake.snapshot("t").await;
        let deletes = "select max(summary['total-delete-files']) from $lake.\"t$snapshots\"";
        assert_eq!(lake.trino(deletes).await, [[json!("1")]]);
        for change in [
            "alter table $lake.t add column score integer",
            "alter table $lake.t drop column note",
            "insert into $lake.t values (5, 'blue', 50)",
            "delete from $lake.t where id = 2",
        ] {
            lake.trino(change).await;
        }
        Self { database, lake, first, early, second }
    }

    /// Each dataset reads `t`, and is given as its name, its columns and its pin, if any.
    fn setup(&self, datasets: &[(&str, &str, &str)]) -> Setup {
        let setup = Setup::on_lake(&self.database, &self.lake).only(&PINNING);
        for (name, columns, pin) in datasets {
            view_of_t(&setup, name, columns, pin);
        }
        setup
    }
}

fn view_of_t(setup: &Setup, name: &str, columns: &str, pin: &str) {
    let block = if pin.is_empty() { OPEN.to_owned() } else { format!("{OPEN}, pin: {{{pin}}}") };
    let contract =
        dataset(name, columns, &block).replace("  properties:", "  physicalName: t\n  properties:");
    setup.write(&format!("contracts/{name}.yaml"), contract);
}

async fn read(proxy: &Proxy, engine: &str, dataset: &str) -> Reply {
    ask(&proxy.client("ana", engine).await, &format!("select * from {dataset} order by id")).await
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn an_id_a_time_and_a_tag_outlast_appends_deletes_and_a_new_schema() {
    let past = Past::new().await;
    let tag = format!("alter table $lake.t create tag q3 as of version {}", past.second);
    past.lake.spark(&tag).await;
    let proxy = past
        .setup(&[
            ("by_id", "id; team; note", &format!("snapshot: {}", past.first)),
            ("by_later_id", "id; team; note", &format!("snapshot: {}", past.second)),
            ("by_time", "id; team; note", &format!("timestamp: '{}'", past.early)),
            ("by_tag", "id; team; note", "tag: q3"),
            ("live", "id; team; score", ""),
        ])
        .start()
        .await;
    for engine in PINNING {
        for (name, rows) in [
            ("by_id", FIRST),
            ("by_later_id", SECOND),
            ("by_time", FIRST),
            ("by_tag", SECOND),
            ("live", LATEST),
        ] {
            assert_eq!(read(&proxy, engine, name).await.rows(), rows, "{name} on {engine}");
        }
        let gone = "select id from by_id except select id from live order by id";
        assert_eq!(ask(&proxy.client("ana", engine).await, gone).await.rows(), ["1", "2"]);
    }
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn a_databases_pin_yields_to_an_objects_and_spares_mapping_tables() {
    let past = Past::new().await;
    past.lake.trino("update $lake.members set team = 'blue'").await;
    let by_team = "grants: [{roles: [staff],
        rows: 'team in (select team from members where who = principal.name)'}]";
    let mut setup = past
        .setup(&[
            ("inherits", "id; team; note", ""),
            ("overrides", "id; team; note", &format!("snapshot: {}", past.second)),
        ])
        .contract("members", "who; team", OPEN)
        .contract("t", "id; team; note", by_team);
    for engine in PINNING {
        setup.config["databases"][engine]["pin"] = json!({"timestamp": past.early});
        setup.config["databases"][engine]["accept_review"] = json!(["inherits", "overrides"]);
    }
    let proxy = setup.start().await;
    for engine in PINNING {
        assert_eq!(read(&proxy, engine, "inherits").await.rows(), FIRST, "{engine}");
        assert_eq!(read(&proxy, engine, "overrides").await.rows(), SECOND, "{engine}");
        // Her team of today picks among the rows of then.
        assert_eq!(read(&proxy, engine, "t").await.rows(), ["2|blue|b"], "{engine}");
        let ana = proxy.client("ana", engine).await;
        assert_eq!(ask(&ana, "select team from members").await.rows(), ["red"], "{engine}");
    }
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn a_pin_that_cannot_be_met_stops_only_its_dataset() {
    let past = Past::new().await;
    let first = format!("snapshot: {}", past.first);
    let setup = past.setup(&[
        ("sound", "id; team; note", &first),
        ("lost", "id", "snapshot: 12345"),
        ("untagged", "id", "tag: never_made"),
        ("ancient", "id", "timestamp: '2001-01-01T00:00:00Z'"),
        // The table has this column now, but did not then.
        ("premature", "id; score", &first),
    ]);
    let proxy = setup.start().await;
    for engine in PINNING {
        assert_eq!(read(&proxy, engine, "sound").await.rows(), FIRST, "{engine}");
        for (name, reason) in [
            ("lost", "snapshot"),
            ("untagged", "snapshot"),
            ("ancient", "snapshot"),
            ("premature", "score"),
        ] {
            let (_, said) = read(&proxy, engine, name).await.error();
            assert!(said.contains(reason), "{name} on {engine}: {said}");
        }
    }
    assert_eq!(proxy.setup.report(&["check"]).0, 1);
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn the_snapshots_command_lists_ids_and_tags() {
    let past = Past::new().await;
    past.lake.spark("alter table $lake.t create tag year_end").await;
    let latest = past.lake.snapshot("t").await;
    let block = format!("{OPEN}, pin: {{snapshot: {}}}", past.first);
    let setup = past.setup(&[]).contract("t", "id", &block);
    for engine in PINNING {
        let (status, report) = setup.report(&["snapshots", "--database", engine, "t"]);
        let text = report.to_string();
        assert!(status == 0 && text.contains("year_end"), "{engine}: {report:#}");
        for id in [past.first, past.second, latest] {
            assert!(text.contains(&id.to_string()), "{id} on {engine}: {report:#}");
        }
    }
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn a_delta_table_is_pinned_by_version_or_time() {
    let database = Database::with("").await;
    let lake = Lake::with(&database).await;
    let schema = format!("spark_catalog.{}", lake.schema);
    lake.spark_session(&[
        &format!("create schema {schema}"),
        &format!("create table {schema}.t using delta as select * from values (1), (2) as v(id)"),
    ])
    .await;
    let now = lake.trino("select to_iso8601(current_timestamp)").await;
    lake.spark_session(&[
        &format!("insert into {schema}.t values (3)"),
        &format!("delete from {schema}.t where id = 1"),
    ])
    .await;
    let mut setup = Setup::on_lake(&database, &lake).only(&["spark"]);
    setup.config["databases"]["spark"]["catalog"] = json!("spark_catalog");
    view_of_t(&setup, "by_version", "id", "snapshot: 1");
    view_of_t(&setup, "by_time", "id", &format!("timestamp: {}", now[0][0]));
    view_of_t(&setup, "live", "id", "");
    let proxy = setup.start().await;
    assert_eq!(read(&proxy, "spark", "by_version").await.rows(), ["1", "2", "3"]);
    assert_eq!(read(&proxy, "spark", "by_time").await.rows(), ["1", "2"]);
    assert_eq!(read(&proxy, "spark", "live").await.rows(), ["2", "3"]);
    let ana = proxy.client("ana", "spark").await;
    ask(&ana, "begin isolation level repeatable read; table live").await.rows();
    lake.spark(&format!("insert into {schema}.t values (4)")).await;
    assert_eq!(ask(&ana, "select max(id) from live").await.rows(), ["3"]);
    assert_eq!(ask(&ana, "commit; select max(id) from live").await.rows(), ["4"]);
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn structs_and_maps_arrive_as_the_same_jsonb() {
    let database = Database::with("").await;
    let lake = Lake::with(&database).await;
    lake.trino(
        "create table $lake.t (id integer, tally map(varchar, integer),
         home row(city varchar, zip integer, spot row(high boolean), doors array(integer)))",
    )
    .await;
    lake.trino(
        r#"insert into $lake.t values
           (1, map(array['a', 'b'], array[1, 2]), row('Zoë "Z"', 7, row(true), array[1, 2])),
           (2, map(array['a'], array[null]), row('Oslo', null, null, array[])),
           (3, null, null)"#,
    )
    .await;
    let block = format!("{OPEN}, pin: {{snapshot: {}}}", lake.snapshot("t").await);
    let setup = Setup::on_lake(&database, &lake).only(&PINNING);
    let proxy = setup.contract("t", "id; tally; home", &block).start().await;
    let tallies = [json!({"a": 1, "b": 2}), json!({"a": null})];
    let homes = [
        json!({"city": "Zoë \"Z\"", "zip": 7, "spot": {"high": true}, "doors": [1, 2]}),
        json!({"city": "Oslo", "zip": null, "spot": null, "doors": []}),
    ];
    for engine in PINNING {
        let ana = proxy.client("ana", engine).await;
        for (column, expected) in [("tally", &tallies), ("home", &homes)] {
            let sql = format!("select {column} from t order by id");
            assert_eq!(ana.prepare(&sql).await.unwrap().columns()[0].type_(), &Type::JSONB);
            let mut rows = ask(&ana, &sql).await.rows();
            assert_eq!(rows.pop().unwrap(), "NULL", "{column} on {engine}");
            let got: Vec<Value> =
                rows.iter().map(|row| serde_json::from_str(row).unwrap()).collect();
            assert_eq!(got, *expected, "{column} on {engine}");
        }
    }
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn a_pinned_filter_keeps_its_column_when_names_are_swapped() {
    let database = Database::with(
        "create table t (id int, team text, other text); insert into t values (1, 'red', 'blue')",
    )
    .await;
    let lake = Lake::with(&database).await;
    lake.trino("insert into $lake.t values (2, 'blue', 'red')").await;
    let block = format!(
        "grants: [{{roles: [staff], rows: team = principal.team}}], pin: {{snapshot: {}}}",
        lake.snapshot("t").await
    );
    let proxy = Setup::on_lake(&database, &lake)
        .only(&PINNING)
        .contract("t", "id; team; other", &block)
        .start()
        .await;
    for renames in [&[("team", "aside")][..], &[("other", "team"), ("aside", "other")]] {
        for (from, to) in renames {
            lake.trino(&format!("alter table $lake.t rename column {from} to {to}")).await;
        }
        for engine in PINNING {
            let ana = proxy.client("ana", engine).await;
            assert_eq!(ask(&ana, "table t").await.rows(), ["1|red|blue"], "{engine}");
            assert_eq!(
                ask(&ana, "select id from t where other = 'blue'").await.rows(),
                ["1"],
                "{engine}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn a_transaction_outlasts_swapped_names_and_keeps_its_mapping_table() {
    let database = Database::with(
        "create table t (id int, team text, other text); create table map as select 1 as id;
         insert into t values (1, 'red', 'blue')",
    )
    .await;
    let lake = Lake::with(&database).await;
    lake.trino("insert into $lake.t values (1, 'blue', 'red')").await;
    let block =
        "grants: [{roles: [staff], rows: team = principal.team and id in (select id from map)}]";
    let setup = Setup::on_lake(&database, &lake).only(&LAKES).contract("map", "id", "");
    let proxy = setup.contract("t", "id; team; other", block).start().await;
    let clients = futures::future::join_all(LAKES.map(|engine| proxy.client("ana", engine))).await;
    for ana in &clients {
        assert_eq!(
            ask(ana, "begin isolation level repeatable read; table t").await.rows(),
            ["1|red|blue"]
        );
    }
    lake.trino("delete from $lake.map").await;
    for (from, to) in [("team", "aside"), ("other", "team"), ("aside", "other")] {
        lake.trino(&format!("alter table $lake.t rename column {from} to {to}")).await;
    }
    for ana in &clients {
        assert_eq!(ask(ana, "table t").await.rows(), ["1|red|blue"]);
        assert_eq!(ask(ana, "commit; select count(*) from t").await.rows(), ["0"]);
    }
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn a_transaction_keeps_its_snapshot() {
    let database = Database::with("create table t as select 1 as id").await;
    let lake = Lake::with(&database).await;
    let proxy =
        Setup::on_lake(&database, &lake).only(&PINNING).contract("t", "id", OPEN).start().await;
    let clients =
        futures::future::join_all(PINNING.map(|engine| proxy.client("ana", engine))).await;
    for ana in &clients {
        assert_eq!(
            ask(ana, "begin isolation level repeatable read; table t; table t").await.rows(),
            ["1"]
        );
    }
    lake.trino("insert into $lake.t values (2)").await;
    for (ana, engine) in clients.iter().zip(PINNING) {
        let twice = "select * from t where id in (select id from t)";
        assert_eq!(ask(ana, twice).await.rows(), ["1"], "{engine}");
        assert_eq!(ask(ana, &format!("commit; {twice} order by 1")).await.rows(), ["1", "2"]);
    }
    // No snapshot has the new column yet, so Trino and Spark cannot be held to one.
    lake.trino("alter table $lake.t add column more integer").await;
    for ana in &clients {
        let sql = "begin isolation level serializable; table t; select count(*) from t";
        assert_eq!(ask(ana, sql).await.rows(), ["2"]);
    }
    lake.trino("insert into $lake.t values (3, 3)").await;
    for (ana, engine) in clients.iter().zip(PINNING) {
        match ask(ana, "select count(*) from t").await {
            reply if engine == "embedded" => assert_eq!(reply.rows(), ["2"]),
            reply => assert_eq!(reply.error().0, "40001"),
        }
    }
}
