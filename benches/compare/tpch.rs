//! TPC-H under filters and masks, beside PostgreSQL's row security with no proxy.

use crate::rig::{Setup, connect, tpch};
use crate::turns::Table;
use crate::{is_picked, size};

/// The name and text of each query that is to be run.
pub fn picked() -> Vec<(String, String)> {
    let names = (1..).map(|number| format!("Q{number}"));
    names.zip(tpch::queries()).filter(|(name, _)| is_picked(name)).collect()
}

pub async fn compare() {
    let database = tpch::generate(size(0.1, 0.001)).await;
    database.run(include_str!("tpch.sql")).await;
    database.run("vacuum analyze").await;
    let native = connect(&database.native_reader().await).await.unwrap();
    let setup = Setup::on_postgres(&database).uncached();
    let proxy = tpch::govern(&database, setup).await.start().await;
    let governed = proxy.client("ana", "postgres").await;
    let mut table = Table::start("Query", ["Row security"]);
    for (name, sql) in picked() {
        table.race(&name, &sql, &governed, &native).await;
    }
    table.print_means();
    table.check();
}
