//! TPC-H under filters and masks, beside PostgreSQL's row security with no proxy.

use std::time::Instant;

use crate::measure::median;
use crate::rig::{Setup, ask, connect, tpch};
use crate::size;

pub async fn compare() {
    let database = tpch::generate(size(0.1, 0.001)).await;
    database.run(include_str!("tpch.sql")).await;
    database.run("vacuum analyze").await;
    let native = connect(&database.native_reader().await).await.unwrap();
    let proxy = tpch::govern(&database, Setup::on_postgres(&database)).await.start().await;
    let governed = proxy.client("ana", "postgres").await;
    println!("\n| Query | Pactgate, ms | Row security, ms | Ratio |\n|---|---|---|---|");
    let mut ratios = Vec::new();
    for (number, sql) in (1..).zip(tpch::queries()) {
        let (mut times, mut answers) = ([Vec::new(), Vec::new()], Vec::new());
        for _ in 0..size(5, 1) {
            for (client, times) in [&governed, &native].into_iter().zip(&mut times) {
                let started = Instant::now();
                let reply = ask(client, &sql).await;
                times.push(started.elapsed().as_secs_f64() * 1000.0);
                answers.push(reply.unpadded().rows());
            }
        }
        assert!(answers.iter().all(|rows| *rows == answers[0]), "Q{number} differs");
        let [ours, theirs] = times.map(|times| median(&times));
        println!("| Q{number} | {ours:.1} | {theirs:.1} | {:.2} |", ours / theirs);
        ratios.push(ours / theirs);
    }
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    let worst = ratios.into_iter().fold(0.0, f64::max);
    println!("\nThe geometric mean of the ratios is {mean:.2}, and the worst is {worst:.2}.");
}
