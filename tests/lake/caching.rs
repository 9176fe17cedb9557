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
         create table members as select who, 'red'::text as team
           from unnest(array['ana', 'bo', 'cy']) who",
    )
    .await;
    let lake = Lake::with(&database).await;
    let engines = ["embedded", "trino", "spark"];
    let by_team = "grants: [{roles: [staff],
        rows: 'team in (select team from members where who = principal.name)'}]";
    let mut setup = Setup::on_lake(&database, &lake)
        .only(&engines)
        .user("bo", &["staff"], json!({}))
        .user("cy", &["staff"], json!({}))
        .contract("t", "id; team; note", by_team)
        .contract("members", "who; team", "grants: [{roles: [staff]}]");
    setup.config["limits"]["result_cache"] = json!("16MiB");
    setup.config["http"] = json!("127.0.0.1:0");
    let proxy = setup.start().await;
    let sql = "select count(distinct a.id), count(distinct a.id + b.id * 1000),
                 count(distinct a.note) from t a, t b";
    let replace = "alter table $lake.t drop column note; alter table $lake.t add column note int";
    // A user's first query is kept however long its version took, so each change has its own user.
    for (user, before, change, after) in [
        ("ana", "400|160000|1", "delete from $lake.t where id > 399", "399|159201|1"),
        ("bo", "399|159201|1", "update $lake.members set team = 'blue' where who = 'bo'", "0|0|0"),
        ("cy", "399|159201|1", replace, "399|159201|0"),
    ] {
        for engine in engines {
            let client = proxy.client(user, engine).await;
            let kept = from_cache(&proxy, async || ask(&client, sql).await.rows()).await;
            assert_eq!(kept, [before], "{engine} before {change}");
        }
        for statement in change.split(';') {
            lake.trino(statement).await;
        }
        for engine in engines {
            let reply = ask(&proxy.client(user, engine).await, sql).await;
            if engine == "embedded" && change == replace {
                // It serves a replaced column only after a new survey.
                assert_eq!(reply.error().0, "22000");
            } else {
                assert_eq!(reply.rows(), [after], "{engine} after {change}");
            }
        }
    }
}
