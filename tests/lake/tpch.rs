//! TPC-H under row filters and masks: each engine answers as PostgreSQL does over the visible data.

use std::fmt::Display;

use bytes::Bytes;
use futures::SinkExt;
use serde_json::json;
use tpchgen::generators::{
    CustomerGenerator, LineItemGenerator, NationGenerator, OrderGenerator, PartGenerator,
    PartSuppGenerator, RegionGenerator, SupplierGenerator,
};

use crate::rig::{Database, FOUR, Lake, Reply, Setup, ask, statements};

/// Each table, and the rest of its grant. `tests/data/tpch.sql` says the same with views.
const GRANTS: [(&str, &str); 8] = [
    ("region", ""),
    ("nation", ""),
    ("partsupp", ""),
    ("part", ", rows: p_size < principal.level"),
    ("lineitem", ", rows: l_shipmode <> 'RAIL'"),
    (
        "supplier",
        ", rows: s_acctbal > -500,
         masks: {s_phone: replace-with-null, s_acctbal: {sql: 'round(s_acctbal, -2)'}}",
    ),
    (
        "customer",
        ", rows: c_mktsegment = any(principal.teams),
         masks: {c_name: sha-256-global, c_address: mask-to-fixed-value, c_phone: show-first-4}",
    ),
    (
        "orders",
        ", rows: o_orderpriority <> '5-LOW', masks: {o_orderdate: truncate-to-month}, hide: [o_clerk]",
    ),
];

async fn load(database: &Database, table: &str, rows: impl Iterator<Item = impl Display>) {
    let copy = format!("copy {table} from stdin (delimiter '|')");
    let mut sink = Box::pin(database.client.copy_in::<_, Bytes>(copy.as_str()).await.unwrap());
    for row in rows {
        let line = format!("{}\n", row.to_string().strip_suffix('|').unwrap());
        sink.feed(Bytes::from(line)).await.unwrap();
    }
    assert!(sink.as_mut().finish().await.unwrap() > 0, "{table}");
}

async fn generate(scale: f64) -> Database {
    let database = Database::with(include_str!("../data/tpch.sql")).await;
    load(&database, "region", RegionGenerator::new(scale, 1, 1).iter()).await;
    load(&database, "nation", NationGenerator::new(scale, 1, 1).iter()).await;
    load(&database, "part", PartGenerator::new(scale, 1, 1).iter()).await;
    load(&database, "supplier", SupplierGenerator::new(scale, 1, 1).iter()).await;
    load(&database, "partsupp", PartSuppGenerator::new(scale, 1, 1).iter()).await;
    load(&database, "customer", CustomerGenerator::new(scale, 1, 1).iter()).await;
    load(&database, "orders", OrderGenerator::new(scale, 1, 1).iter()).await;
    load(&database, "lineitem", LineItemGenerator::new(scale, 1, 1).iter()).await;
    database.run("analyze").await;
    database
}

fn query(number: i32, parameters: &str) -> String {
    let mut sql = tpchgen::q_and_a::queries::query(number).unwrap().replace("day (3)", "day");
    let parameters: Vec<&str> = parameters.split('|').collect();
    // Backwards, so that `:1` does not take the start of `:10`.
    for (index, value) in parameters.iter().enumerate().rev() {
        sql = sql.replace(&format!(":{}", index + 1), value);
    }
    let parts: Vec<&str> = sql.split(';').collect();
    match number {
        15 => {
            let (name, body) = parts[0].split_once(" as").unwrap();
            let name = name.replace("create view", "with");
            format!("{name} as ({body}) {}", parts[1]).replace("revenue:s", "revenue")
        }
        // A key breaks ties, so that rows can be compared in order.
        3 | 10 | 11 => format!("{}, 1", parts[0]),
        18 => format!("{}, 3", parts[0]),
        _ => parts[0].to_owned(),
    }
}

fn same_row(left: &str, right: &str) -> bool {
    let same_cell = |(left, right): (&str, &str)| match (left.parse::<f64>(), right.parse::<f64>())
    {
        _ if left == right => true,
        (Ok(left), Ok(right)) => (left - right).abs() <= 1e-9 * left.abs(),
        _ => false,
    };
    left.split('|').count() == right.split('|').count()
        && left.split('|').zip(right.split('|')).all(same_cell)
}

fn difference(names: &[String], rows: &[String], got: &Reply) -> Option<String> {
    match got {
        Reply::Error(state, text) => Some(format!("{state} {text}")),
        Reply::Rows(got, _) if got != names => Some(format!("columns {got:?}, not {names:?}")),
        Reply::Rows(_, got) if got.len() != rows.len() => {
            Some(format!("{} rows, not {}", got.len(), rows.len()))
        }
        Reply::Rows(_, got) => rows
            .iter()
            .zip(got)
            .find(|(row, got)| !same_row(row, got))
            .map(|(row, got)| format!("{got}, not {row}")),
    }
}

#[tokio::test]
#[ignore = "long: run scripts/test-tpch"]
async fn the_22_queries_agree_on_every_engine() {
    let scale = std::env::var("PACTGATE_TPCH_SCALE").map_or(0.01, |scale| scale.parse().unwrap());
    let database = generate(scale).await;
    let lake = Lake::with(&database).await;
    let segments = ["AUTOMOBILE", "BUILDING", "FURNITURE", "HOUSEHOLD"];
    let attributes = json!({"teams": segments, "level": 48});
    let mut setup = Setup::on_lake(&database, &lake).user("ana", &["staff"], attributes);
    for (table, rest) in GRANTS {
        let all = database.client.prepare(&format!("table {table}")).await.unwrap();
        let columns: Vec<&str> = all.columns().iter().map(|column| column.name()).collect();
        let block = format!("grants: [{{roles: [staff]{rest}}}]");
        setup = setup.contract(table, &columns.join(";"), &block);
    }
    let proxy = setup.start().await;
    database.run("set search_path = visible").await;

    let mut cases = Vec::new();
    for (number, parameters) in (1..).zip(statements(include_str!("../data/tpch-parameters.txt"))) {
        let sql = query(number, parameters);
        match ask(&database.client, &sql).await {
            Reply::Rows(names, rows) => cases.push((number, sql, names, rows)),
            error => panic!("Q{number}: {error:?}"),
        }
    }
    assert_eq!(cases.len(), 22);
    let answered = cases.iter().filter(|case| case.3.iter().any(|row| row != "NULL")).count();
    assert!(answered >= 20, "only {answered} queries find anything at scale {scale}");

    let (mut differences, mut counts) = (Vec::new(), Vec::new());
    for engine in FOUR {
        let (ana, before) = (proxy.client("ana", engine).await, differences.len());
        for (number, sql, names, rows) in &cases {
            if let Some(found) = difference(names, rows, &ask(&ana, sql).await) {
                differences.push(format!("Q{number} on {engine}: {found}"));
            }
        }
        counts.push(format!("{engine} {}/22", 22 - (differences.len() - before)));
    }
    println!("scale {scale}: {}", counts.join(", "));
    assert!(differences.is_empty(), "{}\n{}", differences.join("\n"), counts.join(", "));
}
