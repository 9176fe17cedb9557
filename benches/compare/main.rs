//! Pactgate beside what one would run without it. Run with `scripts/bench compare`.
//!
//! Under `cargo test` every part runs at a small size, which shows only that it works.
#![allow(
    missing_docs,
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::indexing_slicing,
    clippy::string_slice
)]

mod catalog;
mod chain;
mod chart;
mod company;
mod embedded;
mod lakes;
mod lookups;
mod measure;
mod parquet;
mod reloads;
#[allow(dead_code, unused_imports, reason = "shared with the tests, which use all of it")]
#[path = "../../tests/rig/mod.rs"]
mod rig;
mod scale;
mod shapes;
mod tpch;
mod turns;

const PARTS: [&str; 9] =
    ["lookups", "shapes", "tpch", "embedded", "scale", "catalog", "chain", "company", "lakes"];

/// `full` when measuring, and `small` under `cargo test`.
fn size<T>(full: T, small: T) -> T {
    if std::env::args().any(|argument| argument == "--bench") { full } else { small }
}

/// Whether a query is to be run. `PACTGATE_QUERIES` picks some by a word of their names, as in
/// `Q2,Q22` or `view,exists`.
fn is_picked(name: &str) -> bool {
    let picks = std::env::var("PACTGATE_QUERIES").unwrap_or_default();
    let mut words = name.split(|letter: char| !letter.is_alphanumeric());
    let is_pick = |word: &str| picks.split(',').any(|pick| pick.trim().eq_ignore_ascii_case(word));
    picks.is_empty() || words.any(|word| !word.is_empty() && is_pick(word))
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let named: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    assert!(named.iter().all(|name| PARTS.contains(&name.as_str())), "the parts are {PARTS:?}");
    let wanted = |part: &str| named.is_empty() || named.iter().any(|name| name == part);
    if wanted("lookups") {
        lookups::compare().await;
    }
    if wanted("shapes") {
        shapes::compare().await;
    }
    if wanted("tpch") {
        tpch::compare().await;
    }
    if wanted("embedded") {
        embedded::compare().await;
    }
    if wanted("scale") {
        scale::compare().await;
    }
    if wanted("catalog") {
        catalog::compare().await;
    }
    if wanted("chain") {
        chain::compare().await;
    }
    if wanted("company") {
        company::compare().await;
    }
    if wanted("lakes") {
        lakes::compare().await;
    }
}
