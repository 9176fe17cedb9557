//! `pactgate graph` answers from the contracts alone.

use crate::measures::{SALES, selling};
use crate::rig::{Database, Setup};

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
