//! Trino and Spark as clients of the proxy.

use serde_json::json;

use crate::rig::{Database, Lake, Proxy, Setup};

/// Serves a pinned and masked dataset. Each pair is a database, and the dataset's name in it.
async fn start() -> (Lake, Proxy, [(&'static str, String); 2]) {
    let database = Database::with(
        "create table t (id int, team text, card text, paid numeric(6,2), day date, pin text);
         insert into t values (1, 'red', '1111-2222', 1.5, '2024-05-06', 'a'),
           (2, 'blue', '3333-4444', 2.5, '2024-06-07', 'b'), (3, 'red', null, 3.5, '2025-07-08', 'c')",
    )
    .await;
    let lake = Lake::with(&database).await;
    let block = format!(
        "pin: {{snapshot: {}}}, grants: [{{roles: [staff], rows: team = principal.team,
         masks: {{card: show-last-4, day: truncate-to-year}}, hide: [team, pin]}}]",
        lake.snapshot("t").await
    );
    lake.trino("insert into $lake.t (id, team) values (4, 'red')").await;
    let setup = Setup::on_lake(&database, &lake).only(&["embedded", "trino"]);
    let proxy = setup.contract("t", "id; team; card; paid; day; pin", &block).start().await;
    let names = [("embedded", "public.t".to_owned()), ("trino", format!("{}.t", lake.schema))];
    (lake, proxy, names)
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn trinos_postgresql_connector_reads_through_the_proxy() {
    let (lake, proxy, names) = start().await;
    for (database, name) in names {
        let table =
            format!("{}.{name}", lake.attach(&proxy.port.to_string(), database, "ana").await);
        assert_eq!(
            json!(lake.loader(&format!("select * from {table} order by id")).await),
            json!([[1, "nnnn-2222", "1.50", "2024-01-01"], [3, null, "3.50", "2025-01-01"]]),
            "{database}"
        );
        // Trino hands the filter and the count to the proxy.
        for (card, count) in [("nnnn-2222", 1), ("1111-2222", 0)] {
            let sql = format!("select count(*) from {table} where card = '{card}'");
            assert_eq!(lake.loader(&sql).await, [[json!(count)]], "{card} on {database}");
        }
    }
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn sparks_jdbc_source_reads_through_the_proxy() {
    let (lake, proxy, names) = start().await;
    for (database, name) in names {
        let view = format!(
            "create temporary view v using jdbc options (driver 'org.postgresql.Driver',
             url 'jdbc:postgresql://127.0.0.1:{}/{database}', dbtable '{name}',
             user 'ana', password 'secret')",
            proxy.port
        );
        assert_eq!(
            lake.spark_session(&[&view, "select * from v order by id"]).await,
            [["1", "nnnn-2222", "1.50", "2024-01-01"], ["3", "NULL", "3.50", "2025-01-01"]],
            "{database}"
        );
        let filtered = "select id from v where card = 'nnnn-2222'
            union all select -id from v where card = '1111-2222'";
        assert_eq!(lake.spark_session(&[&view, filtered]).await, [["1"]], "{database}");
    }
}
