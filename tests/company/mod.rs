//! Policy files: rules that span contracts.

mod changes;
mod fields;
mod keys;
mod loading;
mod rules;
mod sessions;
mod tools;
mod vocabulary;

use crate::rig::{Proxy, Setup, ask};

/// Gives a setup one policy file, of `version: 1` and then this text.
fn with_policy(mut setup: Setup, text: &str) -> Setup {
    setup.write("company.yaml", format!("version: 1\n{text}"));
    setup.config["policies"] = "company.yaml".into();
    setup
}

/// The rows in order, joined by spaces, or else the SQLSTATE.
async fn answer(proxy: &Proxy, user: &str, engine: &str, sql: &str) -> String {
    ask(&proxy.client(user, engine).await, sql).await.settled(sql).joined(" ")
}

/// The exit status of `check`, and all that it prints.
fn checked(setup: &Setup) -> (i32, String) {
    let output = setup.run(&["check"]);
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), text)
}
