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
mod lakes;
mod lookups;
mod measure;
mod reloads;
#[allow(dead_code, unused_imports, reason = "shared with the tests, which use all of it")]
#[path = "../../tests/rig/mod.rs"]
mod rig;
mod scale;
mod tpch;

const PARTS: [&str; 7] = ["lookups", "tpch", "scale", "catalog", "chain", "company", "lakes"];

/// `full` when measuring, and `small` under `cargo test`.
fn size<T>(full: T, small: T) -> T {
    if std::env::args().any(|argument| argument == "--bench") { full } else { small }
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
    if wanted("tpch") {
        tpch::compare().await;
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
