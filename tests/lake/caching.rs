//! A kept result lasts as long as the snapshots that it was read from.

use serde_json::json;

use crate::caching::from_cache;
use crate::rig::{Database, Lake, Setup, ask};

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn a_commit_to_a_table_or_its_mapping_table_ends_a_kept_result() {
    let database = Database::with(
        "create table t as select n as id, 'red'::text as team, 1 as note
           from generate_series(1, 400) n;
         create table members as select 'ana'::text as who, 'red'::text as team",
    )
    .await;
    let lake = Lake::with(&database).await;
    let engines = ["embedded", "trino", "spark"];
    let by_team = "grants: [{roles: [staff],
        rows: 'team in (select team from members where who = principal.name)'}]";
    let mut setup = Setup::on_lake(&database, &lake)
        .only(&engines)
        .contract("t", "id; team; note", by_team)
        .contract("members", "who; team", "grants: [{roles: [staff]}]");
    setup.config["http"] = json!("127.0.0.1:0");
    let proxy = setup.start().await;
    for (change, counts) in [
        ("select 1", "400|160000|1"),
        (
            "alter table $lake.t drop column note; alter table $lake.t add column note int",
            "400|160000|0",
        ),
        ("delete from $lake.t where id > 399", "399|159201|0"),
        ("update $lake.members set team = 'blue'", "0|0|0"),
    ] {
        for statement in change.split(';') {
            lake.trino(statement).await;
        }
        for engine in engines {
            // A query is kept only if it takes much longer than asking for its snapshots.
            let times = if engine == "embedded" { 1 } else { 20 };
            let sql = &format!(
                "select count(distinct a.id),
                   count(distinct md5((a.id + b.id * 1000 + c.id * 1000000)::text)) / {times},
                   count(distinct a.note)
                 from t a, t b, t c where c.id <= {times}"
            );
            let ana = proxy.client("ana", engine).await;
            assert_eq!(ask(&ana, sql).await.rows(), [counts], "{engine} after {change}");
            if counts != "0|0|0" {
                let kept = from_cache(&proxy, async || ask(&ana, sql).await.rows()).await;
                assert_eq!(kept, [counts], "{engine} after {change}");
            }
        }
    }
}
