//! What more datasets and more users cost.

use std::time::Instant;

use serde_json::json;

use crate::measure::{Protocol, Workload, median};
use crate::reloads::{reloads, spread};
use crate::rig::{Database, Proxy, Setup, dataset};
use crate::size;

const COLUMNS: &str = "id; team; card; balance";
const LOOKUP: Workload<'_> = Workload {
    name: "lookup",
    sql: "select id, card, balance from t0 where id = :id",
    ids: 10_000,
    protocol: Protocol::Simple,
    clients: 1,
};

fn grants(least: usize) -> String {
    format!(
        "grants: [{{roles: [staff], rows: team = principal.team and id > {least}, masks: {{card: show-last-4}}}}]"
    )
}

/// Gives the seconds that it took to start.
async fn start(database: &Database, datasets: usize, users: usize) -> (Proxy, f64) {
    let mut setup = Setup::on_postgres(database).uncached();
    for n in 0..datasets {
        setup = setup.contract(&format!("t{n}"), COLUMNS, &grants(0));
    }
    let rows: String = (1..users).map(|n| format!("user{n},password{n},staff,team{n}\n")).collect();
    setup.write("users.csv", format!("name,password,roles,team\n{rows}"));
    setup.config["users_from"] = json!("users.csv");
    let started = Instant::now();
    (setup.start().await, started.elapsed().as_secs_f64())
}

pub fn resident_megabytes(proxy: &Proxy) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", proxy.process.id())).unwrap();
    let kilobytes = status.split("VmRSS:").nth(1).and_then(|rest| rest.split_whitespace().next());
    kilobytes.unwrap().parse::<f64>().unwrap() / 1000.0
}

pub async fn compare() {
    let (some, most) = size((1000, 10_000), (20, 40));
    let database = Database::with(
        "create table t0 (id int primary key, team text, card text, balance int);
         insert into t0 select n, 'red', '5100-' || n, n from generate_series(1, 10000) n",
    )
    .await;
    for n in 1..most {
        database.run(&format!("create table t{n} (like t0 including all)")).await;
    }
    database
        .run("analyze t0, pg_class, pg_attribute, pg_type, pg_index, pg_constraint, pg_depend")
        .await;
    println!(
        "\n| Datasets | Users | Start, s | Memory, MB | Lookup p50 / p99, ms | p50 ÷ the first row's \
         | Reload, s: median / longest |\n|---|---|---|---|---|---|---|"
    );
    let (small, _) = start(&database, 10, 10).await;
    for (datasets, users) in [(10, 10), (some, 10), (most, 10), (10, some), (10, most)] {
        let (proxy, seconds) = start(&database, datasets, users).await;
        let memory = resident_megabytes(&proxy);
        let urls = [&proxy, &small].map(|proxy| proxy.url("ana", "postgres"));
        let [own, base] = LOOKUP.race([&urls[0], &urls[1]]);
        let edit = |least: usize| dataset("t0", COLUMNS, &grants(least));
        let reloads = reloads(&proxy, "t0", "contracts/t0.yaml", edit).await;
        println!(
            "| {datasets} | {users} | {seconds:.2} | {memory:.0} | {} | {:.2} | {} |",
            own.spread(),
            median(&own.times) / median(&base.times),
            spread(&reloads),
        );
    }
}
