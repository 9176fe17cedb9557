//! TPC-H's data and queries, with contracts that filter and mask it.

use std::fmt::Display;

use bytes::Bytes;
use futures::SinkExt;
use serde_json::json;
use tpchgen::generators::{
    CustomerGenerator, LineItemGenerator, NationGenerator, OrderGenerator, PartGenerator,
    PartSuppGenerator, RegionGenerator, SupplierGenerator,
};

use super::{Database, Setup, statements};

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

pub async fn generate(scale: f64) -> Database {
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

pub fn queries() -> Vec<String> {
    let parameters = statements(include_str!("../data/tpch-parameters.txt"));
    (1..).zip(parameters).map(|(number, parameters)| query(number, parameters)).collect()
}

/// Adds the contracts, and `ana` as their reader.
pub async fn govern(database: &Database, setup: Setup) -> Setup {
    let segments = ["AUTOMOBILE", "BUILDING", "FURNITURE", "HOUSEHOLD"];
    let mut setup = setup.user("ana", &["staff"], json!({"teams": segments, "level": 48}));
    for (table, rest) in GRANTS {
        let all = database.client.prepare(&format!("table {table}")).await.unwrap();
        let columns: Vec<&str> = all.columns().iter().map(|column| column.name()).collect();
        let block = format!("grants: [{{roles: [staff]{rest}}}]");
        setup = setup.contract(table, &columns.join(";"), &block);
    }
    setup
}
