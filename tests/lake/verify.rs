//! `verify` on all four engines.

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
