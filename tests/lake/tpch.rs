//! TPC-H under row filters and masks: each engine answers as PostgreSQL does over the visible data.

use crate::rig::{FOUR, Lake, Reply, Setup, ask, tpch};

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
    let database = tpch::generate(scale).await;
    let lake = Lake::with(&database).await;
    let proxy = tpch::govern(&database, Setup::on_lake(&database, &lake)).await.start().await;
    database.run("set search_path = visible").await;

    let mut cases = Vec::new();
    for (number, sql) in (1..).zip(tpch::queries()) {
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
