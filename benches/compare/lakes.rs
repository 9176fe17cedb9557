//! Trino and Spark through Pactgate, beside their own JDBC drivers running SQL governed by hand.

use std::process::Command;

use crate::measure::Measured;
use crate::rig::{Database, LAKES, Lake, Setup, engine_setting};
use crate::size;

/// The contract as someone would write it into each query.
const BY_HAND: &str = "(select id, team, balance, concat(translate(regexp_replace(substr(card, 1, \
    length(card) - 4), '[^0-9(),.@-]', 'x'), '0123456789', 'nnnnnnnnnn'), substr(card, -4)) as card \
    from $lake.accounts where team = 'red') a";

/// Name, SQL, and how often it is timed.
const WORKLOADS: [(&str, &str, u32); 3] = [
    ("Lookup", "select id, card, balance from accounts where id = 7", 30),
    ("Aggregate", "select balance, count(*), max(id) from accounts group by balance", 15),
    ("A million rows", "select id, team, balance from accounts", 3),
];

pub async fn compare() {
    let database = Database::with(&format!(
        "create table accounts as select n as id, (array['blue', 'red', 'red', 'red', 'red'])[1 + n % 5] as team,
           '5100-' || (10000000 + n) as card, n % 1000 as balance from generate_series(1, {}) n",
        size(1_250_000, 100)
    ))
    .await;
    let lake = Lake::with(&database).await;
    let block =
        "grants: [{roles: [staff], rows: team = principal.team, masks: {card: show-last-4}}]";
    let setup = Setup::on_lake(&database, &lake).only(&LAKES);
    let proxy = setup.contract("accounts", "id; team; card; balance", block).start().await;
    println!(
        "\n| Engine | Workload | Pactgate | Its own driver | p50 ÷ its own |\n|---|---|---|---|---|"
    );
    for engine in LAKES {
        let own = engine_setting(&engine.to_uppercase()).replace("http:", "trino:");
        for (name, sql, times) in WORKLOADS {
            let by_hand =
                sql.replace("accounts", BY_HAND).replace("$lake", &format!("lake.{}", lake.schema));
            let output = Command::new(engine_setting("JAVA"))
                .args([
                    "-cp",
                    &format!("{}:{}", engine_setting("CLASS_PATH"), engine_setting("DRIVERS")),
                ])
                .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/compare/Race.java"))
                .arg(size(times, 1).to_string())
                .args([
                    &format!("postgresql://127.0.0.1:{}/{engine}?password=secret", proxy.port),
                    sql,
                ])
                .args([&own, &by_hand])
                .output()
                .unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            let mut sides = [Measured::default(), Measured::default()];
            for (index, line) in String::from_utf8(output.stdout).unwrap().lines().enumerate() {
                sides[index % 2].times.push(line.parse().unwrap());
            }
            let [ours, theirs] = sides.each_ref().map(|side| crate::measure::median(&side.times));
            let spreads = sides.map(|side| side.spread()).join(" | ");
            println!("| {engine} | {name} | {spreads} | {:.2} |", ours / theirs);
        }
    }
    println!("\nTimes are p50 / p99 in ms.");
}
