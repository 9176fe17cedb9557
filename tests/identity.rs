//! Who a connection is: by certificate, by token, or by `SET ROLE`.

mod certificates;
pub mod provider;
mod roles;
mod tokens;

use std::process::Command;

use serde_json::json;
use tokio_postgres::Client;

use crate::rig::{Database, Setup, ask, eventually};

/// Staff see the rows of their team: 1 for `ana`, 2 for `bo`.
async fn teams() -> (Database, Setup) {
    let database = Database::with(
        "create table t (id int, team text); insert into t values (1, 'red'), (2, 'blue')",
    )
    .await;
    let setup = Setup::on_postgres(&database)
        .contract("t", "id; team", "grants: [{roles: [staff], rows: team = principal.team}]")
        .user("bo", &["staff"], json!({"team": "blue"}));
    (database, setup)
}

/// Runs in the setup's folder. No argument may hold a space.
pub fn openssl(setup: &Setup, arguments: &str) -> Vec<u8> {
    let mut command = Command::new("openssl");
    let output = command.args(arguments.split(' ')).current_dir(setup.path("")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    output.stdout
}

async fn who(client: &Client) -> String {
    ask(client, "select current_user").await.rows().concat()
}

/// Waits until the server has ended the connection.
async fn ended(client: &Client) {
    eventually("the connection's end", async || client.simple_query("select 1").await.is_err())
        .await;
    eventually("a closed socket", async || client.is_closed()).await;
}
