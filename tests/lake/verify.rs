//! The commands that read an engine for themselves: `verify`, `import` and `drift`.

use serde_json::json;

use crate::rig::{Database, Lake, Setup};
use crate::verify::{PEOPLE, governed};

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn it_runs_clean_and_the_engines_agree() {
    let database = Database::with(PEOPLE).await;
    let lake = Lake::with(&database).await;
    let mut setup = governed(Setup::on_lake(&database, &lake));
    setup.config["users"].as_object_mut().unwrap().retain(|name, _| name == "al" || name == "bo");
    let (status, report) = setup.report(&["verify", "--strict", "--sample", "30"]);
    assert_eq!(status, 0, "{report:#}");
    let databases = ["embedded", "postgres", "spark", "trino"];
    assert_eq!(
        report["comparisons"],
        json!([{"dataset": "people", "databases": databases, "result": "same"}])
    );
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn each_engines_drafts_show_no_drift() {
    let database = Database::with(PEOPLE).await;
    let lake = Lake::with(&database).await;
    for engine in crate::rig::LAKES {
        let setup = Setup::on_lake(&database, &lake).only(&[engine]);
        assert_eq!(setup.report(&["import", "--table", "people"]).0, 0);
        let draft = std::fs::read_to_string(setup.path("contracts/people.odcs.yaml")).unwrap();
        setup.write("contracts/people.odcs.yaml", draft.replace("draft", "active"));
        assert!(draft.contains("decimal(8,2)"), "{draft}");
        assert_eq!(
            setup.report(&["drift"]).1,
            json!({"ok": true, "findings": [], "broken_contracts": []})
        );
    }
}
