//! Short queries and bulk rows, beside PostgreSQL's row security with and without PgBouncer.

use crate::measure::Protocol::{self, Pipeline, Prepared, Simple};
use crate::measure::Workload;
use crate::rig::{Database, PgBouncer, Setup, ask, connect};
use crate::{chart, is_picked, size};

const LOOKUP: &str = "select id, card, balance from accounts where id = :id";

/// Name, SQL, protocol and clients.
const WORKLOADS: [(&str, &str, Protocol, u32); 8] = [
    ("Lookup", LOOKUP, Simple, 1),
    ("Lookup, 8 clients", LOOKUP, Simple, 8),
    ("Lookup, prepared by the client", LOOKUP, Prepared, 1),
    ("Ten lookups in a pipeline", LOOKUP, Pipeline, 1),
    (
        "Lookup with a condition that can fail",
        "select id, card from accounts where id = :id and 7 / (balance + 1) >= 0",
        Simple,
        1,
    ),
    (
        "Indexed join",
        "select own.id, peer.card from accounts own join accounts peer on peer.id = own.balance \
         where own.id = :id and upper(peer.team) = 'RED'",
        Simple,
        1,
    ),
    (
        "Range of ten keys",
        "select id, balance from accounts where id between :id and :id + 9",
        Simple,
        1,
    ),
    ("Every row", "select id, team, balance from accounts", Simple, 1),
];

/// Adds the contract that says what the schema `native` of accounts.sql says.
pub fn govern_accounts(setup: Setup) -> Setup {
    setup.uncached().contract(
        "accounts",
        "id; team; card; balance",
        "grants: [{roles: [staff], rows: team = principal.team, masks: {card: show-last-4}}]",
    )
}

pub async fn compare() {
    let ids = size(500_000, 1000);
    let database = Database::with(&format!(include_str!("accounts.sql"), rows = ids)).await;
    let direct = database.native_reader().await;
    database.run("vacuum analyze").await;
    let setup = govern_accounts(Setup::on_postgres(&database));
    let pooler = PgBouncer::before(&database, &setup, &database.name, "").await;
    let pooled = pooler.url.clone();
    let proxy = setup.start().await;
    let governed = proxy.url("ana", "postgres");
    println!(
        "\n| Workload | Pactgate | PgBouncer | No proxy | Throughput ÷ PgBouncer's \
         | ÷ no proxy's |\n\
         |---|---|---|---|---|---|"
    );
    let mut bars = Vec::new();
    for (name, sql, protocol, clients) in WORKLOADS.into_iter().filter(|(name, ..)| is_picked(name))
    {
        let sample = sql.replace(":id", "7");
        let answer = async |url| ask(&connect(url).await.unwrap(), &sample).await.settled(&sample);
        let rows = answer(&governed).await.rows();
        assert!(!rows.is_empty() && rows == answer(&pooled).await.rows(), "{name}");
        let workload = Workload { name, sql, ids, protocol, clients };
        let [ours, rival, bare] = workload.race([&governed, &pooled, &direct]);
        let ratios = [ours.against(&rival), ours.against(&bare)];
        let spreads = [ours, rival, bare].map(|side| side.spread()).join(" | ");
        println!("| {name} | {spreads} | {:.2} | {:.2} |", ratios[0], ratios[1]);
        bars.push((name, ratios));
    }
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/throughput.svg");
    std::fs::write(path, chart::svg(&bars)).unwrap();
    println!("\nTimes are p50 / p99 in ms. The chart is in {path}.");
}
