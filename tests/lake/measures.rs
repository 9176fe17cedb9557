use crate::measures::{SALES, check_answers, selling};
use crate::rig::{Database, LAKES, Lake, Setup};

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn a_measure_is_the_same_text_on_every_engine() {
    let database = Database::with(SALES).await;
    let lake = Lake::with(&database).await;
    let proxy = selling(Setup::on_lake(&database, &lake)).start().await;
    for engine in LAKES {
        check_answers(&proxy, engine).await;
    }
}
