//! The shop that every client reads, and the comparison of what a client prints.

use std::process::Command;

use serde_json::json;

use crate::rig::{BOTH, Database, Proxy, Setup};

/// Parquet has no place for these types, so the clients' queries cast them back.
pub const AS_TEXT: &str = "
    alter table orders alter wait type text, alter token type text, alter details type text;
    alter table tickets alter state type text; drop type state;";

pub const KEY: &str = "orders_customer_id_fkey";
pub const COMMENT: &str = "Where to call";
pub const MASKED: &str = "nnn-0101";
pub const TOTAL: &str = "1234.5";

pub struct Shop {
    pub stored: Database,
    pub plain: Database,
    pub proxy: Proxy,
}

/// The database with all the data, and the one with only what ana may see.
pub async fn databases(changes: &str) -> (Database, Database) {
    let visible = [include_str!("visible.sql"), include_str!("tickets.sql"), changes].concat();
    let (stored, plain) = (Database::with(&visible).await, Database::with(&visible).await);
    stored.run(include_str!("hidden.sql")).await;
    (stored, plain)
}

pub async fn serve(setup: Setup) -> Proxy {
    setup.write("contracts/shop.yaml", include_str!("contract.yaml"));
    setup.write("contracts/tickets.yaml", include_str!("tickets.yaml"));
    setup.user("olga", &["owner"], json!({})).start().await
}

pub async fn shop(engine: &str) -> Shop {
    let embedded = engine == "embedded";
    let (stored, plain) = databases(if embedded { AS_TEXT } else { "" }).await;
    let setup = if embedded { Setup::on_both(&stored).await } else { Setup::on_postgres(&stored) };
    Shop { stored, plain, proxy: serve(setup).await }
}

pub fn transcript(client: &str, urls: &[&str]) -> String {
    let run = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/run");
    let output = Command::new(run).arg(client).args(urls).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{client} on {urls:?}:\n{printed}\n{errors}");
    printed
}

/// Fails with a unified diff, in which each hunk names the heading that it is under.
#[track_caller]
pub fn assert_same(engine: &str, proxied: &str, plain: &str) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("plain"), plain).unwrap();
    std::fs::write(folder.path().join("proxy"), proxied).unwrap();
    let mut diff = Command::new("diff");
    diff.args(["-U1", "-F", "^# ", "plain", "proxy"]).current_dir(folder.path());
    let hunks = diff.output().unwrap().stdout;
    assert!(proxied == plain, "on {engine}:\n{}", String::from_utf8_lossy(&hunks));
}

/// `known` keeps two transcripts that say nothing from passing.
pub async fn compare(client: &str, more_urls: &[&str], known: &[&str]) {
    for engine in BOTH {
        let shop = shop(engine).await;
        let run = |url: &str| transcript(client, &[&[url][..], more_urls].concat());
        let plain = run(&shop.plain.url());
        for value in known {
            assert!(plain.contains(value), "no {value} in:\n{plain}");
        }
        assert_same(engine, &run(&shop.proxy.url("ana", engine)), &plain);
    }
}
