//! Short queries and bulk rows, beside PostgreSQL's row security with and without PgBouncer.

use std::process::{Child, Command};

use crate::measure::Workload;
use crate::rig::{Database, Setup, ask, connect, eventually};
use crate::{chart, size};

const LOOKUP: &str = "select id, card, balance from accounts where id = :id";

/// Name, SQL, protocol and clients.
const WORKLOADS: [(&str, &str, &str, u32); 7] = [
    ("Lookup", LOOKUP, "simple", 1),
    ("Lookup, 8 clients", LOOKUP, "simple", 8),
    ("Lookup, prepared by the client", LOOKUP, "prepared", 1),
    (
        "Lookup with a condition that can fail",
        "select id, card from accounts where id = :id and 7 / (balance + 1) >= 0",
        "simple",
        1,
    ),
    (
        "Indexed join",
        "select own.id, peer.card from accounts own join accounts peer on peer.id = own.balance \
         where own.id = :id and upper(peer.team) = 'RED'",
        "simple",
        1,
    ),
    (
        "Range of ten keys",
        "select id, balance from accounts where id between :id and :id + 9",
        "simple",
        1,
    ),
    ("Every row", "select id, team, balance from accounts", "simple", 1),
];

struct PgBouncer(Child);

impl Drop for PgBouncer {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Gives its URL.
async fn pool(database: &Database, setup: &Setup, role: &str) -> (PgBouncer, String) {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let Database { name, port: engine, .. } = database;
    setup.write(
        "pgbouncer.ini",
        format!(
            "[databases]\n{name} = host=127.0.0.1 port={engine} user={role} password=secret\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = any\nserver_tls_sslmode = disable\n"
        ),
    );
    let is_root = Command::new("id").arg("-u").output().unwrap().stdout == b"0\n";
    let process = Command::new("pgbouncer")
        .env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin")
        .args(is_root.then_some("--user=nobody"))
        .arg("--quiet")
        .arg(setup.path("pgbouncer.ini"))
        .spawn();
    let pool = PgBouncer(process.expect("pgbouncer is needed: run scripts/install-clients"));
    let url = format!("postgres://{role}@127.0.0.1:{port}/{name}");
    eventually("PgBouncer listens", async || connect(&url).await.is_ok()).await;
    (pool, url)
}

pub async fn compare() {
    let ids = size(500_000, 1000);
    let database = Database::with(&format!(include_str!("accounts.sql"), rows = ids)).await;
    let direct = database.native_reader().await;
    database.run("vacuum analyze").await;
    let setup = Setup::on_postgres(&database).contract(
        "accounts",
        "id; team; card; balance",
        "grants: [{roles: [staff], rows: team = principal.team, masks: {card: show-last-4}}]",
    );
    let (_pool, pooled) = pool(&database, &setup, &database.name).await;
    let proxy = setup.start().await;
    let governed = proxy.url("ana", "postgres");
    println!(
        "\n| Workload | Pactgate | PgBouncer | No proxy | Throughput ÷ PgBouncer's | ÷ no proxy's |\n\
         |---|---|---|---|---|---|"
    );
    let mut bars = Vec::new();
    for (name, sql, protocol, clients) in WORKLOADS {
        let sample = sql.replace(":id", "7");
        let answer = async |url| ask(&connect(url).await.unwrap(), &sample).await.settled(&sample);
        let rows = answer(&governed).await.rows();
        assert!(!rows.is_empty() && rows == answer(&pooled).await.rows(), "{name}");
        let workload = Workload { name, sql, ids, protocol, clients };
        let [ours, rival, bare] = workload.race([&governed, &pooled, &direct]);
        let ratios = [ours.against(&rival), ours.against(&bare)];
        let spreads = [ours, rival, bare].map(|it| it.spread()).join(" | ");
        println!("| {name} | {spreads} | {:.2} | {:.2} |", ratios[0], ratios[1]);
        bars.push((name, ratios));
    }
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/throughput.svg");
    std::fs::write(path, chart::svg(&bars)).unwrap();
    println!("\nTimes are p50 / p99 in ms. The chart is in {path}.");
}
