//! Holds generated queries to the answers of a plain PostgreSQL that has only the visible rows.

use std::ops::Range;

use rand::SeedableRng;
use rand::rngs::StdRng;

use super::seeds;
use super::typed::Writer;
use crate::rig::{BOTH, Database, LAKES, Lake, PgBouncer, Reply, Setup, ask};

const VISIBLE: &str = "
    create table t (id int, team text, size int, divisor int, digits text, cost numeric(6,2), word text, day date);
    insert into t select n, 'red', nullif(n % 4, 3), n % 3 + 1, (n % 5)::text, nullif(n % 6, 2) * 1.25,
        (array['a', 'bad', '', null, 'éa'])[n % 5 + 1], date '2024-02-27' + nullif(n % 7, 0) * 11
    from generate_series(1, 14) n;
    create table u as select * from t where id % 3 = 1 union all select * from t where id = 4;";
const HIDDEN: &str = "
    insert into t select n, 'blue', n % 4, 0, 'secret', 9999.99, 'a', '2024-03-09' from generate_series(0, 9) n;
    insert into u select * from t where team = 'blue'; analyze";

async fn compare(setup: Setup, engines: &[&str], seeds: Range<u64>) {
    let (plain, columns) =
        (Database::with(VISIBLE).await, "id; team; size; divisor; digits; cost; word; day");
    let block = "grants: [{roles: [staff], rows: team = principal.team}]";
    let proxy = setup.contract("t", columns, block).contract("u", columns, block).start().await;
    let mut differences = Vec::new();
    for engine in engines {
        let (ana, mut refused, mut with_rows) = (proxy.client("ana", engine).await, 0, 0);
        for seed in seeds.clone() {
            let sql = Writer::query(StdRng::seed_from_u64(seed));
            let expected = ask(&plain.client, &sql).await.settled(&sql).unpadded();
            match ask(&ana, &sql).await.settled(&sql).unpadded() {
                Reply::Error(state, _) if state == "0A000" && *engine != "postgres" => refused += 1,
                reply if reply != expected => {
                    differences
                        .push(format!("seed {seed} on {engine}: {sql}\n{reply:?}\n{expected:?}"));
                }
                reply => {
                    with_rows +=
                        u64::from(matches!(reply, Reply::Rows(_, rows) if !rows.is_empty()))
                }
            }
        }
        let asked = seeds.end - seeds.start;
        println!("{engine}: {asked} queries, {with_rows} alike with rows, {refused} refused");
        assert!(
            with_rows * 2 >= asked,
            "too few had rows to compare: {}",
            differences.join("\n\n")
        );
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}

#[tokio::test]
async fn postgresql_and_the_embedded_engine() {
    let stored = Database::with(&format!("{VISIBLE}{HIDDEN}")).await;
    compare(Setup::on_both(&stored).await, &BOTH, seeds(400)).await;
}

#[tokio::test]
async fn through_pgbouncer_in_transaction_mode() {
    let stored = Database::with(&format!("{VISIBLE}{HIDDEN}")).await;
    let mut setup = Setup::on_postgres(&stored);
    let pooler = PgBouncer::before(&stored, &setup, "postgres", "pool_mode = transaction").await;
    setup.config["databases"]["postgres"]["url"] = pooler.url.clone().into();
    compare(setup, &["postgres"], seeds(400)).await;
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test-generated"]
async fn trino_and_spark() {
    let stored = Database::with(&format!("{VISIBLE}{HIDDEN}")).await;
    let lake = Lake::with(&stored).await;
    compare(Setup::on_lake(&stored, &lake).only(&LAKES), &LAKES, seeds(100)).await;
}
