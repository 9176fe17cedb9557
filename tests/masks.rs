//! Every mask gives the same bytes on every engine, and they are the bytes that the reference says.

use hmac::{KeyInit, Mac};
use sha2::{Digest, Sha256};

use crate::rig::{BOTH, Database, KEY, Proxy, Setup, ask};

const TEXT: &str = "Zoë (12), a@b.c-🙂\n٣";

fn little_endian_digest<const N: usize>(bytes: [u8; N]) -> [u8; N] {
    Sha256::digest(bytes)[..N].try_into().unwrap()
}

/// A type, a value, a mask, and what the mask gives in Tokyo.
pub type Case = (&'static str, &'static str, &'static str, String);

pub fn cases() -> Vec<Case> {
    let keyed =
        hmac::Hmac::<Sha256>::new_from_slice(KEY.as_bytes()).unwrap().chain_update(TEXT).finalize();
    vec![
        ("text", TEXT, "replace-with-null", "NULL".into()),
        ("int[]", "{1}", "replace-with-null", "NULL".into()),
        ("varchar(30)", TEXT, "mask-alphanum", "xxxx(nn),xx@x.x-xxx".into()),
        ("text", TEXT, "show-first-4", "Zoë (nn),xx@x.x-xxx".into()),
        ("text", TEXT, "show-last-4", "xxxx(nn),xx@x.x-🙂\n٣".into()),
        ("text", "a1", "show-last-4", "xn".into()),
        ("text", "", "show-first-4", "".into()),
        ("varchar(2)", "ab", "mask-to-fixed-value", "XXXXXXXX".into()),
        ("smallint", "7", "mask-to-fixed-value", "0".into()),
        ("numeric(6,2)", "7.5", "mask-to-fixed-value", "0.00".into()),
        ("float8", "7.5", "mask-to-fixed-value", "0".into()),
        ("boolean", "t", "mask-to-fixed-value", "f".into()),
        ("date", "2026-05-06", "mask-to-fixed-value", "1970-01-01".into()),
        ("time", "01:02", "mask-to-fixed-value", "00:00:00".into()),
        (
            "timestamptz",
            "2026-05-06 01:02Z",
            "mask-to-fixed-value",
            "1970-01-01 09:00:00+09".into(),
        ),
        ("bytea", "ab", "mask-to-fixed-value", "\\x".into()),
        ("date", "2024-12-31", "truncate-to-year", "2024-01-01".into()),
        ("date", "1969-02-28", "truncate-to-month", "1969-02-01".into()),
        ("timestamp", "2026-05-06 01:02", "truncate-to-month", "2026-05-01 00:00:00".into()),
        ("timestamptz", "2025-12-31 23:00Z", "truncate-to-year", "2025-01-01 09:00:00+09".into()),
        ("text", TEXT, "sha-256-global", hex::encode(Sha256::digest(TEXT))),
        (
            "int",
            "-5",
            "sha-256-global",
            i32::from_le_bytes(little_endian_digest((-5_i32).to_le_bytes())).to_string(),
        ),
        (
            "bigint",
            "77",
            "sha-256-global",
            i64::from_le_bytes(little_endian_digest(77_i64.to_le_bytes())).to_string(),
        ),
        ("bytea", "ab", "sha-256-global", format!("\\x{}", hex::encode(Sha256::digest("ab")))),
        ("text", TEXT, "hmac-sha-256", hex::encode(keyed.into_bytes())),
        ("numeric(9,2)", "12567.89", "{sql: 'round(c25, -3)'}", "13000.00".into()),
        ("int", "7", "{sql: 'coalesce(c26, 1) / 2'}", "3".into()),
        ("text", "Zoë🙂", "show-first-4", "xxxx".into()),
        ("text", "1234", "show-last-4", "nnnn".into()),
        ("text", "12345", "show-last-4", "n2345".into()),
        ("smallint", "-32768", "hmac-sha-256", "20165".into()),
        ("int", "-32768", "hmac-sha-256", "20165".into()),
        ("bigint", "-32768", "hmac-sha-256", "20165".into()),
        ("int", "32768", "hmac-sha-256", "338127056".into()),
        ("int", "-2147483648", "hmac-sha-256", "-1617501533".into()),
        ("bigint", "-2147483648", "hmac-sha-256", "-1617501533".into()),
        ("bigint", "2147483648", "hmac-sha-256", "7852245431832718399".into()),
        ("bigint", "9223372036854775807", "hmac-sha-256", "2122112938746654427".into()),
        ("bigint", "-9223372036854775808", "hmac-sha-256", "4426510500166949731".into()),
    ]
}

/// A table `t` with a row of the values and a row of NULLs, and its contract's columns and block.
pub async fn masked(cases: &[Case]) -> (Database, String, String) {
    let listed = |item: &dyn Fn(usize) -> String, separator| {
        (0..cases.len()).map(item).collect::<Vec<_>>().join(separator)
    };
    let database = Database::with(&format!(
        "create table t (id int, {}); insert into t values (1, {}); insert into t values (2)",
        listed(&|n| format!("c{n} {}", cases[n].0), ", "),
        listed(&|n| format!("'{}'", cases[n].1), ", "),
    ))
    .await;
    let block = format!(
        "grants: [{{roles: [staff], masks: {{{}}}}}]",
        listed(&|n| format!("c{n}: {}", cases[n].2), ", ")
    );
    let columns = format!("id; {}", listed(&|n| format!("c{n}"), "; "));
    (database, columns, block)
}

pub async fn assert_masks(proxy: &Proxy, engine: &str, cases: &[Case]) {
    let ana = proxy.client("ana", engine).await;
    ask(&ana, "set time zone 'Asia/Tokyo'").await.rows();
    for (n, case) in cases.iter().enumerate() {
        let rows = ask(&ana, &format!("select c{n} from t order by id")).await.rows();
        assert_eq!(rows, [&case.3, "NULL"], "{engine}: {case:?}");
    }
}

#[tokio::test]
async fn each_mask_on_each_type() {
    let (database, columns, block) = masked(&cases()).await;
    let proxy = Setup::on_both(&database).await.contract("t", &columns, &block).start().await;
    for engine in BOTH {
        assert_masks(&proxy, engine, &cases()).await;
    }
    let types = async |client: &tokio_postgres::Client| {
        client
            .prepare("table t")
            .await
            .unwrap()
            .columns()
            .iter()
            .map(|column| column.type_().clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(types(&proxy.client("ana", "postgres").await).await, types(&database.client).await);
}

/// Trino and Spark are served no such years.
#[tokio::test]
async fn the_first_days_of_the_calendar_are_truncated_to_its_first_whole_year() {
    let mut cases: Vec<Case> = Vec::new();
    for mask in ["truncate-to-year", "truncate-to-month"] {
        cases.extend([
            ("date", "4714-11-24 BC", mask, "4713-01-01 BC".to_owned()),
            ("date", "4714-12-31 BC", mask, "4713-01-01 BC".to_owned()),
            ("date", "4712-01-31 BC", mask, "4712-01-01 BC".to_owned()),
            ("timestamp", "4714-11-25 01:02 BC", mask, "4713-01-01 00:00:00 BC".to_owned()),
            ("timestamptz", "4714-12-25 01:02+00 BC", mask, "4713-01-01 00:00:00+00 BC".to_owned()),
        ]);
    }
    let (database, columns, block) = masked(&cases).await;
    let proxy = Setup::on_both(&database).await.contract("t", &columns, &block).start().await;
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        ask(&ana, "set time zone 'UTC'").await.rows();
        for (n, case) in cases.iter().enumerate() {
            let rows = ask(&ana, &format!("select c{n} from t order by id")).await.rows();
            assert_eq!(rows, [&case.3, "NULL"], "{engine}: {case:?}");
        }
    }
}

#[tokio::test]
async fn keyed_integers_of_different_types_still_join() {
    let database = Database::with(
        "create table t as select n as a, n::bigint as b from generate_series(32000, 33999) n",
    )
    .await;
    let block = "grants: [{roles: [staff], masks: {a: hmac-sha-256, b: hmac-sha-256}}]";
    let proxy = Setup::on_both(&database).await.contract("t", "a; b", block).start().await;
    let sql = "select count(*), count(distinct t.a), min(t.a) < 0 from t join t u on t.a = u.b";
    for engine in BOTH {
        assert_eq!(ask(&proxy.client("ana", engine).await, sql).await.rows(), ["2000|2000|t"]);
    }
}

#[tokio::test]
async fn a_query_local_hash_joins_within_one_execution_and_not_across_two() {
    let database = Database::with(
        "create table t (a text, b text); insert into t values ('x', 'x'), ('y', 'z')",
    )
    .await;
    let block =
        "grants: [{roles: [staff], masks: {a: sha-256-query-local, b: sha-256-query-local}}]";
    let proxy = Setup::on_both(&database).await.contract("t", "a; b", block).start().await;
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        let join =
            ana.prepare("with u as (table t) select t.a from t join u on t.a = u.b").await.unwrap();
        let run = async || ana.query_one(&join, &[]).await.unwrap().get::<_, String>(0);
        let (first, second) = (run().await, run().await);
        assert!(first != second && first.len() == 64, "{first} {second}");
        assert_eq!(ask(&ana, "select count(*) from t where a = b").await.rows(), ["1"]);
    }
}

#[tokio::test]
async fn a_failing_policy_does_not_quote_the_value() {
    let database = Database::with("create table t (id int, note text); insert into t values (1, 'HIDDEN'); create table u as table t").await;
    let proxy = Setup::on_both(&database)
        .await
        .contract(
            "t",
            "id; note",
            "grants: [{roles: [staff], masks: {id: {sql: 'note::int'}}, hide: [note]}]",
        )
        .contract("u", "id; note", "grants: [{roles: [staff], rows: 'note::int > 0'}]")
        .start()
        .await;
    for (engine, sql) in
        BOTH.into_iter().flat_map(|engine| [(engine, "table t"), (engine, "table u")])
    {
        let (state, text) = ask(&proxy.client("ana", engine).await, sql).await.error();
        assert!(state == "22P02" && !text.contains("HIDDEN"), "{text}");
    }
    assert!(!proxy.log().contains("HIDDEN"));
}
