//! What one table's columns cost among many datasets, and what many users' catalogs hold.

use std::time::Instant;

use serde_json::json;
use tokio_postgres::Client;

use crate::measure::median;
use crate::reloads::spread;
use crate::rig::{Database, Proxy, Setup, ask, dataset};
use crate::scale::resident_megabytes;
use crate::size;

const COLUMNS: &str = "id; team; card; balance; a; b; c; d; e; f";
const WAYS: [(&str, &str); 3] = [
    (
        "`pg_attribute`, by `::regclass`",
        "select attname, format_type(atttypid, atttypmod), attnotnull from pg_attribute
         where attrelid = 't7'::regclass and attnum > 0 order by attnum",
    ),
    (
        "`pg_attribute`, joined to `pg_class`",
        "select attname, typname, attnotnull
         from pg_class c join pg_namespace n on n.oid = relnamespace
           join pg_attribute on attrelid = c.oid join pg_type t on t.oid = atttypid
         where nspname = 'public' and relname = 't7' and attnum > 0 order by attnum",
    ),
    (
        "`information_schema.columns`",
        "select column_name, data_type, is_nullable from information_schema.columns
         where table_schema = 'public' and table_name = 't7' order by ordinal_position",
    ),
];

/// The roles that each lift the mask on some datasets. A user holds two.
const ROLES: usize = 25;

fn grants(table: usize, least: usize) -> String {
    format!(
        "grants: [{{roles: [staff], rows: team = principal.team and id > {least},
         masks: {{card: show-last-4}}}}, {{roles: [role{}]}}]",
        table % ROLES
    )
}

async fn start(database: &Database, datasets: usize, users: usize) -> Proxy {
    let mut setup = Setup::on_postgres(database).uncached();
    for n in 0..datasets {
        setup = setup.contract(&format!("t{n}"), COLUMNS, &grants(n, 0));
    }
    for n in 0..users {
        let [one, other] = [n, n / ROLES].map(|role| format!("role{}", role % ROLES));
        let team = json!({"team": format!("team{n}")});
        setup = setup.user(&format!("user{n}"), &["staff", one.as_str(), other.as_str()], team);
    }
    setup.start().await
}

async fn milliseconds(client: &Client, sql: &str) -> f64 {
    let started = Instant::now();
    let rows = ask(client, sql).await.rows();
    let taken = started.elapsed().as_secs_f64() * 1000.0;
    assert_eq!(rows.len(), COLUMNS.split(';').count(), "{sql}");
    taken
}

pub async fn compare() {
    let (datasets, users, reloads) = size((5000, 1000, 7), (10, 3, 1));
    let database = Database::with(
        "create table t0 (id int primary key, team text, card text, balance int,
           a int, b text, c date, d numeric(9, 2), e bool, f varchar(20))",
    )
    .await;
    for n in 1..datasets {
        database.run(&format!("create table t{n} (like t0 including all)")).await;
    }
    database
        .run("analyze pg_class, pg_attribute, pg_type, pg_index, pg_constraint, pg_depend")
        .await;
    let proxy = start(&database, datasets, users).await;
    let before = resident_megabytes(&proxy);
    // For each way: a user's first catalog query, the same again, and the first after a reload.
    let mut times: [[Vec<f64>; 3]; 3] = Default::default();
    for n in 0..users {
        let client = proxy.client(&format!("user{n}"), "postgres").await;
        let way = n % WAYS.len();
        for column in &mut times[way][..2] {
            column.push(milliseconds(&client, WAYS[way].1).await);
        }
    }
    let added = resident_megabytes(&proxy) - before;
    let client = proxy.client("user0", "postgres").await;
    for edit in 1..=reloads * WAYS.len() {
        let text = dataset("t0", COLUMNS, &grants(0, edit));
        proxy.reloaded(|setup| setup.write("contracts/t0.yaml", text)).await;
        let way = edit % WAYS.len();
        times[way][2].push(milliseconds(&client, WAYS[way].1).await);
    }
    println!(
        "\n| One table's columns among {datasets} datasets | A user's first, ms: median / longest \
         | Again, ms: median | After a reload, ms: median / longest |\n|---|---|---|---|"
    );
    for ((name, _), [first, again, reloaded]) in WAYS.iter().zip(&times) {
        println!("| {name} | {} | {:.2} | {} |", spread(first), median(again), spread(reloaded));
    }
    println!("\n{users} users added {added:.0} MB.");
}
