//! `pactgate graph` answers from the contracts and the audit log.

use serde_json::json;

use crate::measures::{SALES, selling};
use crate::rig::{Database, Setup, ask, dataset};

#[tokio::test]
async fn it_follows_a_column_down_and_a_measure_up() {
    let database = Database::with(SALES).await;
    let source = "name: total, transformSourceObjects: [sales.amount]";
    let setup = selling(Setup::on_postgres(&database)).contract(
        "report",
        source,
        "grants: [{name: all, roles: [intern]}]",
    );
    let said = |words: &[&str]| {
        let output = setup.run(&[&["graph"], words].concat());
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let down = said(&["--downstream", "classification:pii"]);
    assert!(down.contains("report.total: contract report; clear for intern"), "{down}");
    assert!(down.contains("sales.basket") && !down.contains("sales.units"), "{down}");
    let up = said(&["--upstream", "sales.margin"]);
    assert!(
        up.contains("sales.cost") && up.contains("sales.amount") && !up.contains("report"),
        "{up}"
    );
    assert!(said(&["--format", "dot"]).starts_with("digraph"));
    assert!(said(&["--format", "cypher"]).contains("sales.revenue"));
    assert_eq!(setup.run(&["graph", "--upstream", "nothing"]).status.code(), Some(2));
}

#[tokio::test]
async fn it_says_under_which_contract_a_snapshot_was_read() {
    const SNAPSHOT: &str = "4664274591495316849";
    let database = Database::with("").await;
    let mut setup = Setup::on_postgres(&database);
    let data = concat!(env!("CARGO_MANIFEST_DIR"), "/configs/demo/data");
    setup.config["databases"] =
        json!({"shop": {"engine": "embedded", "path": data, "contracts": "contracts"}});
    let contract =
        dataset("balances", "id", "pin: {tag: q3}, grants: [{name: staff, roles: [staff]}]");
    setup.write("contracts/balances.yaml", &contract);
    let proxy = setup.start().await;
    let client = proxy.client("ana", "shop").await;
    let status = || proxy.setup.run(&["graph", "--snapshot", SNAPSHOT]);
    ask(&client, "table balances").await.rows();
    let first = status();
    assert!(
        first.status.success()
            && String::from_utf8_lossy(&first.stdout).contains("1 reads under balances"),
        "{first:?}"
    );

    proxy
        .reloaded(|it| {
            it.write("contracts/balances.yaml", contract.replace("active", "deprecated"))
        })
        .await;
    ask(&client, "table balances").await.rows();
    assert_eq!(status().status.code(), Some(1));
    let graph = String::from_utf8(proxy.setup.run(&["graph", "--reads"]).stdout).unwrap();
    assert!(
        graph.lines().any(|it| it.starts_with("role:staff") && it.contains(SNAPSHOT)),
        "{graph}"
    );
}
