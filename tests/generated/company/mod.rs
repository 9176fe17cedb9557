//! Holds random company policies over random foreign keys to a plain model.
//!
//! A `case` is `tables` and `rules`. The `model` says what each user sees of them, and so what
//! their `questions` must give.

mod case;
mod model;
mod questions;
mod rules;
mod tables;

use super::masks::Pseudonyms;
use super::{assert_verified, seeds};
use crate::rig::{BOTH, Database, Proxy, Setup, ask};
use case::Case;
use questions::{Question, questions};

/// Each user asks what `chosen` keeps, with no purpose, and then with one on the same connection.
async fn compare(
    case: &Case,
    stored: &Database,
    proxy: &Proxy,
    engine: &str,
    chosen: fn(Vec<Question>) -> Vec<Question>,
) {
    let mut traps = 0;
    for user in &case.users {
        let client = proxy.client(user.name, engine).await;
        for viewer in user.sessions() {
            if let Some(purpose) = viewer.purpose {
                ask(&client, &format!("set pactgate.purpose = '{purpose}'")).await.rows();
            }
            for Question { sql, expected, is_trap } in chosen(questions(&case.sight(&viewer))) {
                let reply = ask(&client, &sql).await;
                let shown = format!("{reply:?}");
                let reply = reply.settled(&sql);
                assert_eq!(reply, expected, "{viewer:?} on {engine}: {sql}\n{shown}\n{case}");
                if is_trap {
                    assert_eq!(ask(&stored.client, &sql).await.error().0, "22012", "{sql}");
                    traps += 1;
                }
            }
        }
    }
    assert!(traps > 0, "no table had both visible and hidden rows: {case}");
}

#[tokio::test]
async fn postgresql_and_the_embedded_engine() {
    let pseudonyms = Pseudonyms::read().await;
    for seed in seeds(4) {
        let case = Case::new(seed, &pseudonyms);
        let stored = Database::with(&case.sql()).await;
        let proxy = case.govern(Setup::on_both(&stored).await, "public").start().await;
        for engine in BOTH {
            compare(&case, &stored, &proxy, engine, |all| all).await;
        }
        assert_verified(&proxy.setup, &[], &case.to_string());
    }
}

mod lake {
    use super::{Case, Pseudonyms, Question, assert_verified, compare, seeds};
    use crate::rig::{Database, LAKES, Lake, Setup};

    /// Each query takes a second. The last tables are those that follow the most.
    fn few(all: Vec<Question>) -> Vec<Question> {
        all.into_iter().rev().filter(|question| question.is_trap).take(2).collect()
    }

    #[tokio::test]
    #[ignore = "needs Trino and Spark: run scripts/test --all"]
    async fn trino_and_spark() {
        let pseudonyms = Pseudonyms::read().await;
        for seed in seeds(2) {
            let case = Case::new(seed, &pseudonyms);
            let stored = Database::with(&case.sql()).await;
            let lake = Lake::with(&stored).await;
            let setup = Setup::on_lake(&stored, &lake).only(&LAKES);
            let proxy = case.govern(setup, &lake.schema).start().await;
            for engine in LAKES {
                compare(&case, &stored, &proxy, engine, few).await;
            }
            let last = case.schema.tables.last().unwrap().name.as_str();
            assert_verified(&proxy.setup, &["--dataset", last], &case.to_string());
        }
    }
}
