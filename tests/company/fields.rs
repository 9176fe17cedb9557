//! Masks and hiding inside JSON.

use super::{answer, checked, with_policy};
use crate::rig::{BOTH, Database, Setup, ask};

const POLICY: &str = "
masks:
  personal: {text: mask-alphanum, date: truncate-to-year, integer: hmac-sha-256, number: {sql: '1'}}
grants: [{name: staff, roles: [staff], datasets: ['*']}]
restrictions:
  - name: inside
    hide: [doc.ssn, doc.it's]
    masks:
      doc.cards.number: show-last-4
      doc.any: personal
      doc.fixed: mask-to-fixed-value
      doc.gone: replace-with-null
      doc.seen: truncate-to-month
";

/// Each document, and what is left of it.
const CASES: [(&str, &str); 13] = [
    (r#"{"ssn": 1, "SSN": 2, "it's": 3, "x": {"ssn": 4}}"#, r#"{"x": {"ssn": 4}, "SSN": 2}"#),
    (r#"{"ssn": 1, "\u0073sn": 2}"#, "{}"),
    (r#"[[{"ssn": 1}], [], "ssn", 1.50]"#, r#"[[{}], [], "ssn", 1.50]"#),
    (r#""ssn""#, r#""ssn""#),
    ("null", "null"),
    (
        r#"{"cards": [{"number": "40-1111"}, [{"number": ["12345", 5, {}]}], 5]}"#,
        r#"{"cards": [{"number": "nn-1111"}, [{"number": ["n2345", null, null]}], 5]}"#,
    ),
    (r#"{"cards": {"number": "a", "number": "b1"}}"#, r#"{"cards": {"number": "xn"}}"#),
    (
        r#"{"any": ["a1", "1990-05-06", "1990-05-06 01:02", 7, 7.5, true]}"#,
        r#"{"any": ["xn", "1990-01-01", "nnnn-nn-nnxnnxnn", -19880, null, null]}"#,
    ),
    (r#"{"any": [9223372036854775808, 1e3]}"#, r#"{"any": [null, 10689]}"#),
    (
        r#"{"fixed": ["a", 7, 7.5, true, null, {"a": 1}]}"#,
        r#"{"fixed": ["XXXXXXXX", 0, 0, false, null, null]}"#,
    ),
    (r#"{"gone": [1, 2]}"#, r#"{"gone": null}"#),
    (
        r#"{"seen": ["2020-07-09", "2020-07-09T01:02:03.5+02:00"]}"#,
        r#"{"seen": ["2020-07-01", "2020-07-01T00:00:00+00:00"]}"#,
    ),
    (r#"{"seen": ["2020-13-09", "soon", 2020]}"#, r#"{"seen": [null, null, null]}"#),
];

/// The documents as a table of PostgreSQL's, and as a CSV file.
async fn serving(ty: &str, documents: &[String]) -> (Database, Setup) {
    let database = Database::with("").await;
    let setup = Setup::on_both(&database).await;
    database.run(&format!("create table t (id int, doc {ty})")).await;
    let mut file = "id,doc\n".to_owned();
    for (id, document) in documents.iter().enumerate() {
        database.run(&format!("insert into t values ({id}, $${document}$$)")).await;
        file += &format!("{id},\"{}\"\n", document.replace('"', "\"\""));
    }
    setup.write("data/t.csv", file);
    let columns = format!("name: id, physicalType: integer; name: doc, physicalType: {ty}");
    (database, with_policy(setup.contract("t", &columns, ""), POLICY))
}

async fn assert_left(ty: &str, documents: &[String], expected: &[&str]) {
    let (_database, setup) = serving(ty, documents).await;
    let verified = setup.run(&["verify", "--strict"]);
    let proxy = setup.start().await;
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        assert_eq!(ask(&ana, "select doc from t order by id").await.rows(), expected, "{engine}");
    }
    assert!(verified.status.success(), "{verified:?}");
}

#[tokio::test]
async fn each_kind_of_document_is_masked_alike() {
    let documents = CASES.map(|(document, _)| document.to_owned());
    for ty in ["jsonb", "json"] {
        assert_left(ty, &documents, &CASES.map(|(_, left)| left)).await;
    }
}

#[tokio::test]
async fn a_document_that_is_too_deep_or_no_jsonb_becomes_null() {
    let within = |arrays: usize, inside: &str| "[".repeat(arrays) + inside + &"]".repeat(arrays);
    let deep = [63, 64].map(|arrays| within(arrays, r#"{"ssn": 1}"#));
    for ty in ["jsonb", "json"] {
        assert_left(ty, &deep, &[&within(63, "{}"), "NULL"]).await;
    }
    let odd = [r#""\u0000""#, r#""\ud800""#, "[1e999999]", r#"["\\u0000", "1e999999"]"#];
    assert_left("json", &odd.map(str::to_owned), &["NULL", "NULL", "NULL", odd[3]]).await;
}

#[tokio::test]
async fn a_clients_operators_see_only_the_result() {
    let document = r#"{"ssn": "1", "cards": {"number": "40-1111"}, "n": 1.50}"#;
    let (_database, setup) = serving("jsonb", &[document.to_owned()]).await;
    let proxy = setup.start().await;
    let conditions = [
        ("doc ->> 'ssn' = '1' or doc ?| array['ssn']", ""),
        (r#"doc @> '{"cards": {"number": "40-1111"}}'"#, ""),
        ("doc #>> '{cards,number}' = 'nn-1111' and doc -> 'n' = '1.5'", "0"),
    ];
    for engine in BOTH {
        for (condition, ids) in conditions {
            let sql = format!("select id from t where {condition}");
            assert_eq!(answer(&proxy, "ana", engine, &sql).await, ids, "{engine}: {sql}");
        }
    }
}

#[tokio::test]
async fn a_path_needs_a_column_whose_fields_can_be_masked() {
    let cases = [("text", "has no fields"), ("pair", "a field of a composite type")];
    for (ty, words) in cases {
        let tables = format!("create type pair as (ssn text); create table t (doc {ty})");
        let database = Database::with(&tables).await;
        let block = "grants: [{roles: [staff], hide: [doc.ssn]}]";
        let (status, text) = checked(&Setup::on_postgres(&database).contract("t", "doc", block));
        assert!(status == 1 && text.contains(words), "{text}");
    }
}
