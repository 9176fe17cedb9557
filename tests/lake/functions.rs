//! Functions and casts of columns give PostgreSQL's answers and errors on Trino and Spark.

use crate::rig::{Database, LAKES, Lake, Proxy, Reply, Setup, ask};

const COLUMNS: &str = "id; k; n; f; r; s; day; span; ts; tz; ints; words";
const TABLE: &str = r#"
    create table t (id int, k int, n numeric(8,2), f float8, r real, s text, day text, span text,
      ts timestamp, tz timestamptz, ints int[], words text[]);
    insert into t values
      (1, 7, 49.99, 0.30000000000000004, 0.1, ' a@b.c 12 ', '2026-1-5', '1 year 2 mons',
        '2026-03-31 10:00:00.555', '2026-10-25 00:30+00', '{1,7,1}', '{"a b",NULL,"c\"d"}'),
      (2, 2, -2.25, -1.37, 1234567, 'Item 2.5|é😀', '20240229 23:59:59.5', '-1 day +02:00',
        '1969-01-31 23:59:59.5', '2026-10-25 01:30+00', '{}', '{""}'),
      (3, null, null, null, null, null, null, null, null, null, null, null),
      (4, 0, 500, 1e-5, 1048576.25, '', '2026/01/05T10:00-03:30', '1.5 days',
        '2024-02-29', '1999-12-31 23:59:59.999+00', '{NULL,2}', '{}'),
      (5, 11, 50, 2026, 100000, 'paid', '12/1/1999', '-100:00:00.25',
        '2026-03-01 09:00', '2026-01-31 12:00+00', '{2}', '{null,"null"}')"#;

/// Lists of expressions. Each list is one query, since a query costs seconds.
const LISTS: [&str; 12] = [
    "day::date, day::timestamp, day::timestamptz, (k || ':30')::time, tz::text,
     to_date((20260110 + k)::text, 'YYYYMMDD'), to_date(k || ' feb 70', 'DD Mon YY')",
    r#"to_timestamp(ts::text, 'YYYY-MM-DD"T"HH24:MI:SS'),
     to_timestamp(ts::text, 'YYYY-MM-DD HH24:MI:SS.US'),
     to_timestamp('1/2/2026 ' || k + 1 || ':05 pm', 'DD/MM/YYYY HH12:MI AM')"#,
    "span::interval, span::interval::text, ts + (k || ' days')::interval, span::interval * f",
    "(ts - timestamp '2025-11-01') / 7, f * interval '1 day', make_interval(days => k, secs => f),
     justify_hours(k * interval '7 hours'), justify_days(make_interval(1, days => k * -9)),
     justify_interval(make_interval(months => 1, hours => -k))",
    "age(timestamp '2026-03-01 09:30', ts), age(tz, timestamptz '2026-01-31'), ts::time::interval,
     date_bin('7 days', ts, timestamp '2001-01-01'), ts::time + interval '20 hours',
     date_trunc('hour', ts - timestamp '2025-11-01'), ts::timestamp(0), tz::timestamptz(2)",
    "make_time(k, id, 1.5), make_date(2024, 2, k + 18), make_timestamp(2026, id, 28, k, 0, 60),
     make_timestamptz(2026, 10, 25, k, 30, 0)",
    "f::text, r::text, (f * 1e15)::text, date_part('year', ts) || '-Q' || date_part('quarter', ts),
     width_bucket(n, 0, 500, 10), width_bucket(f, 5, -5, 4), width_bucket(k, array[2, 7]),
     round(n, k - 1), (n / 3)::numeric(50, 1), to_number(abs(n)::text, '999.9')",
    "('x' || left(md5(s), 8))::bit(32)::int, ('x' || md5(s))::bit(64)::bigint::numeric(65,0) + n,
     s::char(4), s::varchar(3), repeat(s, 9)::name, (-k)::oid, format('%s%%%s', k, s), chr(k + 65),
     overlay(s placing 'xy' from 2), split_part(s, substr(s, 2, 1), k + 1)",
    r"regexp_replace(s, '^\s+|\s+$', '', 'g'), regexp_replace(s, 'p|pa', '-'),
     regexp_match(s, '(\d+)(\.\d+)?'), substring(s from '(?<=@|^)[a-z]+(?!@)'),
     s similar to 'Item (1|2)%', regexp_count(s, '\d'), regexp_split_to_array(s, '\s+')",
    "ints[2:], ints[:k], ints || k, k || ints, array_remove(ints, 1), array_position(ints, k),
     array_positions(ints, 1), words::text, array_to_string(words, ',', '?'),
     string_to_array(s, substr(s, 3, 1)), string_to_array(s, ' ', '')",
    "row(k, s, ints), row(k, s, k > 2)::text, to_json(s), to_jsonb(words), row_to_json(row(k, ts))",
    "json_build_object('bb', s, 'a', n), jsonb_build_object('bb', f, 'a', tz, 'a', ints),
     json_build_array(k, k > 2)",
];

async fn start() -> (Database, Proxy) {
    let database = Database::with(TABLE).await;
    let lake = Lake::with(&database).await;
    // A filter, so that every query gets the barrier.
    let open = "grants: [{roles: [staff], rows: id > 0}]";
    let setup = Setup::on_lake(&database, &lake).only(&LAKES).contract("t", COLUMNS, open);
    (database, setup.start().await)
}

/// Compares each engine's replies with PostgreSQL's, after `setting`.
async fn compare(database: &Database, proxy: &Proxy, setting: &str, queries: &[String]) {
    database.run(setting).await;
    let on = async |engine: &str| {
        let ana = proxy.client("ana", engine).await;
        ask(&ana, setting).await.rows();
        let mut differences = String::new();
        for sql in queries {
            let settled = |reply: Reply| reply.unpadded().settled(sql);
            let got = settled(ask(&ana, sql).await);
            let expected = settled(ask(&database.client, sql).await);
            if got != expected {
                differences += &format!("{engine}: {sql}\n  got {got:?}\n  not {expected:?}\n");
            }
        }
        differences
    };
    let differences = futures::future::join_all(LAKES.map(on)).await.concat();
    assert!(differences.is_empty(), "{differences}");
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn answers_and_errors_are_postgresqls() {
    let (database, proxy) = start().await;
    let select = |list: &str| format!("select {list} from t order by id");
    let failing = [
        "s::date",
        "s::interval",
        "('2026-02-' || k + 28)::date",
        "to_date(nullif(s, ''), 'YYYYMMDD')",
        "make_time(k * 3, 0, 0)",
        "width_bucket(n, 0, k, 10)",
        "('x' || s)::bit(8)",
    ];
    let queries: Vec<String> = LISTS
        .map(select)
        .into_iter()
        .chain(failing.map(|list| format!("select {list} from t where id = 5")))
        .collect();
    compare(&database, &proxy, "set timezone = 'Europe/Berlin'", &queries).await;
    let day_first = [select("day::date - date '2000-01-01', ts::text")];
    compare(&database, &proxy, "set datestyle = 'ISO, DMY'", &day_first).await;
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn what_has_no_faithful_translation_is_refused() {
    let (_database, proxy) = start().await;
    for engine in LAKES {
        let ana = proxy.client("ana", engine).await;
        let refused = async |expression: &str, name: &str| {
            let (state, text) = ask(&ana, &format!("select {expression} from t")).await.error();
            assert!(state == "0A000" && text.contains(name), "{engine}: {expression}: {text}");
        };
        refused("('January ' || id || ', 2026')::date", "spells a date").await;
        refused("to_date(day, 'IYYY-IW')", "IYYY").await;
        refused("to_char(ts, 'J')", "J in to_char").await;
        refused("regexp_replace(s, '(a|ab)(c|bcd)', '')", "alternatives").await;
        refused("format_type(id::oid, null)", "format_type").await;
        ask(&ana, "set datestyle = german; set intervalstyle = iso_8601").await.rows();
        refused("ts::text", "DateStyle").await;
        refused("concat(ts - ts)", "IntervalStyle").await;
    }
}

/// Their shortest digits lie halfway to a neighbour, or they are powers of two.
#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn floats_as_text_have_postgresqls_digits() {
    let database = Database::with(
        "create table t (f float8, r real);
         insert into t values (1e23, 3e10), (-2e23, -6.265e8), (9.210955e19, 5.675189e7),
           (9.34941935709e17, 2 ^ 87), (2 ^ 89, 2 ^ -96), (-2 ^ -97, 3.4028235e38), (5e-324, 1e-45),
           (1.7976931348623157e308, -1.5), (null, null), ('NaN', '-Infinity')",
    )
    .await;
    let lake = Lake::with(&database).await;
    let setup = Setup::on_lake(&database, &lake).only(&LAKES);
    let proxy = setup.contract("t", "f; r", "grants: [{roles: [staff]}]").start().await;
    let query = ["select '<' || f, '<' || r from t".to_owned()];
    compare(&database, &proxy, "set timezone = 'UTC'", &query).await;
}
