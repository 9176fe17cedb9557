//! Structs are the same `jsonb` on all four engines: whole, under operators and under masks.

use crate::rig::{Database, FOUR, LAKES, Lake, Proxy, Reply, Setup, ask};

const STRUCT: &str = "struct<SSN: string, id: bigint, born: date, seen: timestamp, score: double,
    price: decimal(5, 2), tally: map<string, int>, cards: array<array<struct<number: string>>>,
    share: float>";

const STRUCTS: &str = r#"
    (1, struct('1', 7L, date'1990-05-06', timestamp'2020-07-09 01:02:03.5Z', 1e10D, 1.50,
        map('b', 1, 'aa', null), array(array(struct('4"\n-11🙂1'), null), array()), 1.0000001F)),
    (2, struct(null, null, null, null, double('NaN'), null, map(), array(), null)),
    (3, null)"#;

const DOCUMENTS: &str = r#"
    (1, '{"SSN": "1", "id": 7, "born": "1990-05-06", "seen": "2020-07-09T01:02:03.5+00:00",
        "score": 1e10, "price": 1.50, "tally": {"b": 1, "aa": null},
        "cards": [[{"number": "4\"\n-11🙂1"}, null], []], "share": 1.0000001}'),
    (2, '{"SSN": null, "id": null, "born": null, "seen": null, "score": "NaN", "price": null,
        "tally": {}, "cards": [], "share": null}'),
    (3, null)"#;

async fn setup(block: &str) -> (Database, Setup) {
    let database = Database::with("").await;
    let lake = Lake::with(&database).await;
    let create = format!("create table $lake.t (id int, doc {STRUCT}) using iceberg");
    lake.spark_session(&[&create, &format!("insert into $lake.t values {STRUCTS}")]).await;
    database.run("create table t (id int, doc jsonb)").await;
    database.run(&format!("insert into t values {DOCUMENTS}")).await;
    let setup = Setup::on_lake(&database, &lake).contract("t", "id; doc", block);
    (database, setup)
}

/// Each engine answers as PostgreSQL does. Gives that answer.
async fn agreed(proxy: &Proxy, sql: &str) -> Reply {
    let asked = FOUR.map(|engine| async move {
        ask(&proxy.client("ana", engine).await, sql).await.settled(sql)
    });
    let mut replies = futures::future::join_all(asked).await;
    for (engine, reply) in FOUR.iter().zip(&replies) {
        assert_eq!(reply, &replies[0], "{engine}: {sql}");
    }
    replies.swap_remove(0)
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn operators_answer_as_postgres_does() {
    let (_database, setup) = setup("grants: [{roles: [staff], rows: id > 0}]").await;
    let proxy = setup.start().await;
    let lists = [
        "doc, doc::text, doc -> 'id', doc ->> 'id', doc ->> 'tally', doc -> 'none'",
        "doc -> 'cards' -> -1, doc -> 'cards' ->> id - 1, doc -> 'id' -> 0, doc -> 0",
        "doc #> '{cards,0,1}', doc #>> '{cards,-2,0,number}', doc #>> '{cards,x}'",
        "doc ? 'id', doc ?| array['x', null], doc ?& array['id', 'born']",
        "jsonb_typeof(doc -> 'price'), jsonb_array_length(doc -> 'cards')",
        "jsonb_extract_path(doc, 'tally', 'aa'), json_extract_path_text(doc::json, 'seen')",
        r#"doc -> 'price' = '1.5', doc -> 'tally' <> '{"aa": null, "b": 1.0}'"#,
    ];
    for list in lists {
        assert_eq!(agreed(&proxy, &format!("select {list} from t")).await.rows().len(), 3);
    }
    let casts = "select (doc -> 'price')::int, (doc -> 'score')::float8 from t where id = 1";
    assert_eq!(agreed(&proxy, casts).await.rows(), ["2|10000000000"]);
    let wrong = agreed(&proxy, "select jsonb_array_length(doc) from t").await;
    assert_eq!(wrong.error().0, "22023");
    for engine in LAKES {
        let ana = proxy.client("ana", engine).await;
        let (state, text) = ask(&ana, "select doc @> '{}' from t").await.error();
        assert!(state == "0A000" && text.contains("@>"), "{text}");
    }
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn fields_are_masked_alike_and_a_rule_may_read_one() {
    let block = "grants: [{roles: [staff], rows: \"doc ->> 'SSN' = '1'\", hide: [doc.SSN],
        masks: {doc.id: hmac-sha-256, doc.born: truncate-to-year, doc.seen: truncate-to-month,
        doc.cards.number: show-last-4, doc.tally.b: mask-to-fixed-value}}],
        restrictions: [{masks: {doc.score: replace-with-null}, hide: [doc.price]}]";
    let (_database, setup) = setup(block).await;
    let proxy = setup.start().await;
    let left = concat!(
        r#"{"id": -19880, "born": "1990-01-01", "seen": "2020-07-01T00:00:00+00:00", "#,
        r#""cards": [[{"number": "nxx-11🙂1"}, null], []], "score": null, "#,
        r#""share": 1.0000001, "tally": {"b": 0, "aa": null}}"#
    );
    assert_eq!(agreed(&proxy, "select doc from t").await.rows(), [left]);
    let probe = "select id from t where doc ? 'SSN' or doc ->> 'id' = '7'";
    assert!(agreed(&proxy, probe).await.rows().is_empty());
    // The hidden row's `id` is JSON null, which the cast would fail on.
    let cast = "select id from t where (doc -> 'id')::bigint <> 7";
    assert_eq!(agreed(&proxy, cast).await.rows(), ["1"]);
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn a_path_finds_a_structs_field_in_any_case_or_is_an_error() {
    let engines = ["embedded", "trino", "spark"];
    let hiding = |path: &str| format!("grants: [{{roles: [staff], hide: [{path}]}}]");
    let (_database, setup) = setup(&hiding("doc.cards.numbr")).await;
    let setup = setup.only(&engines);
    let (status, report) = setup.report(&["check"]);
    assert!(status == 1 && report.to_string().contains("did you mean `number`?"), "{report}");
    let proxy = setup.contract("t", "id; doc", &hiding("doc.ssn")).start().await;
    for engine in engines {
        let sql = "select doc ? 'SSN', doc ? 'id' from t where id = 1";
        assert_eq!(ask(&proxy.client("ana", engine).await, sql).await.rows(), ["f|t"], "{engine}");
    }
}
