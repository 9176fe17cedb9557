//! Queries that recur are prepared on PostgreSQL, and no client can tell.

use serde_json::json;
use tokio_postgres::Client;

use crate::rig::{Database, Proxy, Setup, ask};

/// `plans()` lists what is prepared on the one engine connection.
async fn start() -> (Database, Proxy, Client) {
    let database = Database::with(
        "create table t (id bigint primary key, code text unique, day date unique, kind int, hidden bool);
         insert into t select n, 'c' || n, date '2026-01-01' + n, n % 2, false from generate_series(1, 300) n;
         create index on t (kind); analyze;
         create function plans() returns text stable language sql
           as $$ select string_agg(statement, ';') from pg_prepared_statements where statement !~ 'plans' $$",
    )
    .await;
    let grants = "grants: [{roles: [staff], rows: not hidden}]";
    let mut setup =
        Setup::on_postgres(&database).contract("t", "id; code; day; kind; hidden", grants);
    setup.config["databases"]["postgres"]["pool_size"] = json!(1);
    setup.config["databases"]["postgres"]["allow_functions"] = json!(["plans"]);
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    (database, proxy, ana)
}

#[tokio::test]
async fn only_keys_become_parameters() {
    let (_database, _proxy, ana) = start().await;
    for id in 1..=3 {
        let sql = format!("select code from t where id = {id} and kind = 1");
        assert_eq!(ask(&ana, &sql).await.rows().len(), id % 2);
        ask(&ana, &format!("select code from t where id > {id}")).await.rows();
    }
    let plans = ask(&ana, "select plans()").await.rows().concat();
    assert!(plans.contains("$1") && !plans.contains("$2") && !plans.contains(';'), "{plans}");
}

#[tokio::test]
async fn only_a_narrow_range_becomes_a_list_of_keys() {
    let (_database, _proxy, ana) = start().await;
    for id in 1..=3 {
        for (range, rows) in [
            (format!("id between {id} and {id} + 2"), 3),
            (format!("id < {id} + 5 and id > {id}"), 4),
            (format!("id between {id} and {id} + 99"), 100),
            (format!("id > {id} and id > {id} + 1"), 299 - id),
        ] {
            let sql = format!("select code from t where {range}");
            assert_eq!(ask(&ana, &sql).await.rows().len(), rows);
        }
    }
    let plans = ask(&ana, "select plans()").await.rows().concat();
    assert!(plans.contains("$3)") && plans.contains("$4)") && !plans.contains("$5"), "{plans}");
    assert_eq!(plans.matches("$1").count(), 2, "{plans}");
}

#[tokio::test]
async fn a_range_misses_no_fraction_once_its_key_is_no_integer() {
    let (database, _proxy, ana) = start().await;
    let sql = "select code from t where id between 3 and 4";
    for (change, rows) in [
        ("select", 2),
        ("alter table t alter id type numeric; update t set id = 3.5 where id = 9", 3),
    ] {
        database.run(change).await;
        for _ in 0..4 {
            assert_eq!(ask(&ana, sql).await.rows().len(), rows);
        }
    }
}

#[tokio::test]
async fn a_recurring_query_answers_as_postgres_does() {
    let (database, _proxy, ana) = start().await;
    let values = [
        "7",
        "007",
        "3000000000",
        "99999999999999999999",
        "7.0",
        "7.5",
        "1e1",
        "-7",
        "'7'",
        "'c7'",
        "''",
        "'2026-01-08'",
        "' 8 '",
        "'today'",
        "null",
    ];
    for shape in [
        "select * from t where id = #",
        "select * from t where # = code",
        "select * from t where day = #",
        "select id from t where id in (#, 9, #) order by 1",
        "select id from t where id between # and # + 2",
        "select id from t where id > 9 - 4 and id < #",
        "select id from t where id between 2147483640 and 2147483641 + #",
        "select a.id, 10 / (b.id - 7) from t a left join t b on b.id = # where a.id = 1",
        "select (select kind from t where id = #) from t group by (select kind from t where id = #)",
        "select id from t where id = # and kind = $1",
    ] {
        for value in values {
            let sql = shape.replace('#', value);
            let (first, expected) = (ask(&ana, &sql).await, ask(&database.client, &sql).await);
            // PostgreSQL may turn to a general plan on the sixth run.
            for _ in 0..8 {
                assert_eq!(ask(&ana, &sql).await, first, "{sql}");
            }
            assert_eq!(first.settled(&sql), expected.settled(&sql), "{sql}");
        }
    }
}

#[tokio::test]
async fn a_column_that_changes_type_does_not_fail_a_query_that_nobody_prepared() {
    let (database, _proxy, ana) = start().await;
    for change in ["select", "select", "alter table t alter kind type bigint", "select"] {
        database.run(change).await;
        assert_eq!(ask(&ana, "select kind from t where id = 3").await.rows(), ["1"]);
    }
}

#[tokio::test]
async fn a_stale_statement_does_not_fail_a_client_that_prepares_the_same() {
    let (database, _proxy, ana) = start().await;
    let sql = "select kind from t where id > 299";
    for _ in 0..2 {
        ask(&ana, sql).await.rows();
    }
    database.run("alter table t alter kind type bigint").await;
    assert_eq!(ana.query_one(sql, &[]).await.unwrap().get::<_, i64>(0), 0);
}

#[tokio::test]
async fn a_reload_forgets_what_is_prepared() {
    let (_database, proxy, ana) = start().await;
    for _ in 0..2 {
        ask(&ana, "select kind from t where id = 3").await.rows();
    }
    proxy.reloaded(|_| proxy.send_signal("HUP")).await;
    assert_eq!(
        ana.query_one("select plans()", &[]).await.unwrap().get::<_, Option<String>>(0),
        None
    );
}
