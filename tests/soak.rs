//! A thousand connections under constant reloads. Run it with `scripts/test-soak`.
#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures::future::try_join_all;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};
use tokio_postgres::{Client, Statement};

use crate::rig::{Database, Proxy, Setup, ask, connect, dataset};

const CONNECTIONS: usize = 1000;
const PRINCIPALS: usize = 20;
const POOL: usize = 20;
const ROWS: usize = 400;

#[derive(Default)]
struct Tally {
    /// By the half of the table that the policy showed.
    allowed: [AtomicUsize; 2],
    refused: AtomicUsize,
    rows: AtomicUsize,
    reconnections: AtomicUsize,
}

/// Each round shows the other half of a team's rows, and no two rounds have the same policy.
fn contract(round: usize) -> String {
    let rows =
        format!("team = principal.team and id / 10 % 2 = {} and id < {ROWS} + {round}", round % 2);
    let grants = format!(
        "grants: [{{roles: [lead], rows: '{rows}'}},
         {{roles: [staff], rows: '{rows}', masks: {{note: mask-to-fixed-value}}}}]"
    );
    dataset("t", "id; team; note", &grants)
}

/// Worked out apart from the proxy. Ten teams each have a lead, then a member of staff.
fn visible(principal: usize, half: usize, below: usize) -> Vec<String> {
    let team = principal % 10;
    let row = |id: usize| match principal < 10 {
        true => format!("{id}|team{team}|note {id}"),
        false => format!("{id}|team{team}|XXXXXXXX"),
    };
    (0..below).filter(|id| id % 10 == team && id / 10 % 2 == half).map(row).collect()
}

fn select(below: &str) -> String {
    format!("select id, team, note from t where id < {below} order by id")
}

struct User {
    principal: usize,
    url: String,
    client: Client,
    prepared: Statement,
}

impl User {
    async fn log_in(principal: usize, url: String) -> Self {
        let client = connect(&url).await.unwrap();
        let prepared = client.prepare(&select("$1")).await.unwrap();
        Self { principal, url, client, prepared }
    }

    async fn read(&self, tally: &Tally) {
        let below = 20 * rand::random_range(1..=ROWS / 20);
        let rows: Vec<String> = if rand::random_bool(0.5) {
            ask(&self.client, &select(&below.to_string())).await.rows()
        } else {
            let limit = i32::try_from(below).unwrap();
            let rows = self.client.query(&self.prepared, &[&limit]).await.unwrap();
            let cells = |row: &tokio_postgres::Row| {
                let (id, team, note): (i32, &str, &str) = (row.get(0), row.get(1), row.get(2));
                format!("{id}|{team}|{note}")
            };
            rows.iter().map(cells).collect()
        };
        let half = (0..2).find(|half| rows == visible(self.principal, *half, below));
        let half = half.unwrap_or_else(|| panic!("user{} saw {rows:?}", self.principal));
        tally.allowed[half].fetch_add(1, Relaxed);
        tally.rows.fetch_add(rows.len(), Relaxed);
    }

    async fn work(mut self, end: Instant, tally: Arc<Tally>) {
        loop {
            // About 100 statements a second in all, which a debug build keeps up with.
            let pause = Duration::from_millis(rand::random_range(0..20_000));
            sleep_until(end.min(Instant::now() + pause)).await;
            if Instant::now() >= end {
                return;
            }
            let choice = rand::random_range(0..100_u8);
            if choice == 0 {
                self = Self::log_in(self.principal, self.url.clone()).await;
                tally.reconnections.fetch_add(1, Relaxed);
            } else if choice <= 10 {
                assert_eq!(ask(&self.client, "select pay from t").await.error().0, "42703");
                tally.refused.fetch_add(1, Relaxed);
            } else {
                self.read(&tally).await;
            }
        }
    }
}

async fn start() -> (Database, Proxy) {
    let database = Database::with(&format!(
        "create table t as select n as id, 'team' || n % 10 as team, 'note ' || n as note, n as pay
         from generate_series(0, {ROWS} - 1) n"
    ))
    .await;
    let mut setup = Setup::on_postgres(&database);
    let password = pactgate_proxy::auth::hash_password("secret");
    for n in 0..PRINCIPALS {
        let (role, team) = (if n < 10 { "lead" } else { "staff" }, format!("team{}", n % 10));
        setup.config["users"][format!("user{n}")] =
            json!({"password": password, "roles": [role], "attributes": {"team": team}});
    }
    setup.config["http"] = json!("127.0.0.1:0");
    setup.config["state"] = json!("state");
    setup.config["databases"]["postgres"]["pool_size"] = json!(POOL);
    setup.write("contracts/t.yaml", contract(0));
    (database, setup.start().await)
}

fn resident_mb(proxy: &Proxy) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", proxy.process.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.split_whitespace().next().unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
}

/// Reloads every second. Gives the memory at each, and the most connections that PostgreSQL had.
async fn reload_and_sample(database: &Database, proxy: &Proxy, end: Instant) -> (Vec<f64>, usize) {
    let sql = "select from pg_stat_activity
               where datname = current_database() and application_name = 'pactgate'";
    let (mut memory, mut backends) = (Vec::new(), 0);
    let mut seconds = interval(Duration::from_secs(1));
    seconds.set_missed_tick_behavior(MissedTickBehavior::Skip);
    while seconds.tick().await < end {
        memory.push(resident_mb(proxy));
        backends = backends.max(ask(&database.client, sql).await.rows().len());
        proxy.setup.write("contracts/t.yaml", contract(memory.len()));
        proxy.send_signal("HUP");
    }
    (memory, backends)
}

/// The audit's statement records: allowed, then refused.
fn recorded(proxy: &Proxy) -> (usize, usize) {
    let (mut allowed, mut refused) = (0, 0);
    for entry in std::fs::read_dir(proxy.setup.path("state/audit")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_none_or(|extension| extension != "jsonl") {
            continue;
        }
        for line in BufReader::new(std::fs::File::open(path).unwrap()).lines() {
            let record: Value = serde_json::from_str(&line.unwrap()).unwrap();
            match (record["type"] == "statement", record["decision"] == "allowed") {
                (true, true) => allowed += 1,
                (true, false) => refused += 1,
                (false, _) => {}
            }
        }
    }
    (allowed, refused)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "long: run it with scripts/test-soak"]
async fn a_thousand_connections_under_constant_reloads() {
    let seconds: u64 =
        std::env::var("PACTGATE_SOAK_SECONDS").map_or(600, |text| text.parse().unwrap());
    assert!(seconds >= 20, "PACTGATE_SOAK_SECONDS must be at least 20");
    let (database, mut proxy) = start().await;
    let log_in = |n: usize| {
        let principal = n % PRINCIPALS;
        User::log_in(principal, proxy.url(&format!("user{principal}"), "postgres"))
    };
    // A few at a time, so that no login waits out its limit behind the others' key derivation.
    let users: Vec<User> = stream::iter(0..CONNECTIONS).map(log_in).buffered(4).collect().await;
    proxy.metric_reaches("connections", CONNECTIONS as f64).await;

    let (end, tally) = (Instant::now() + Duration::from_secs(seconds), Arc::new(Tally::default()));
    let work = users.into_iter().map(|user| tokio::spawn(user.work(end, Arc::clone(&tally))));
    let ((memory, backends), _) = tokio::join!(reload_and_sample(&database, &proxy, end), async {
        try_join_all(work).await.unwrap()
    });
    let reloads = proxy.metric(r#"reloads_total{result="ok"}"#).await.unwrap();
    let failed = proxy.metric(r#"reloads_total{result="failed"}"#).await.unwrap_or(0.0);
    proxy.send_signal("TERM");
    assert_eq!(proxy.exit_code().await, Some(0));

    let halves = tally.allowed.each_ref().map(|count| count.load(Relaxed));
    let (allowed, refused) = (halves[0] + halves[1], tally.refused.load(Relaxed));
    let (rows, reconnections) = (tally.rows.load(Relaxed), tally.reconnections.load(Relaxed));
    let audit = recorded(&proxy);
    let quarter = |index: usize| {
        let samples = &memory[memory.len() * index / 4..memory.len() * (index + 1) / 4];
        samples.iter().sum::<f64>() / samples.len() as f64
    };
    let (peak, second, last) = (memory.iter().copied().fold(0.0, f64::max), quarter(1), quarter(3));
    println!("{seconds} s, {CONNECTIONS} connections, {reconnections} reconnections");
    println!("reloads: {reloads} good, {failed} failed");
    println!("statements: {allowed} allowed, {refused} refused; {rows} rows checked");
    println!("audit records: {} allowed, {} refused", audit.0, audit.1);
    println!("most connections to PostgreSQL: {backends}");
    println!("memory: peak {peak:.1} MB, second quarter {second:.1} MB, last quarter {last:.1} MB");

    assert!(halves[0] > 0 && halves[1] > 0 && refused > 0 && failed == 0.0);
    // A reload has a connection of its own, and a closed one takes a moment to go.
    assert!((1..=POOL + 2).contains(&backends));
    assert_eq!(audit, (allowed, refused));
    let verify = proxy.setup.run(&["audit", "verify"]);
    assert!(verify.status.success(), "{verify:?}");
    assert!(peak < 300.0 && (last - second).abs() <= 0.15 * second);
}
