//! Trino and Spark answer as PostgreSQL does, or refuse.

use crate::meanings::TABLES;
use crate::rig::{Database, LAKES, Lake, Proxy, Reply, Setup, ask, statements};

const VALUES: &str = r#"
    create table v (id int, i int, b bigint, n numeric(8,2), w numeric(30,12), f float8, r real, s text,
      digits text, bytes bytea, d date, ts timestamp, tz timestamptz, flag boolean, ints int[], words text[]);
    insert into v values
      (1, 7, 9000000000, 1.50, 0.000000000125, 2.5, 0.1, 'banana.a_b', ' 12 ', '\x00ff', '2026-01-31',
        '2026-10-25 02:30:00.123456', '2026-10-25 00:30+00', true, '{1,7}', '{"a b",NULL,"c\"d"}'),
      (2, -3, -15, -2.25, -1234.5, '-0', -3.5, 'Straße İ ΟΣ 😀é', '7', '', '2024-02-29',
        '1969-12-31 23:59:59.5', '2026-10-25 01:30+00', false, '{}', '{""}'),
      (3, null, null, null, null, null, null, null, null, null, null, null, null, null, null, null),
      (4, 0, 0, 1234.55, 1, 'NaN', 0, '', '0', 'abc', '2021-01-03', '2026-03-29 02:30', '2026-03-28 01:30+00',
        true, '{NULL,2}', '{}'),
      (5, 2, 1, 0.05, 0.5, -3.5, 1e6, E'a\\b ''c'' ${d}', '003', 'a', '1999-12-31', '2000-01-01',
        '1999-12-31 23:59:59.999+00', false, '{2}', '{x,y}'),
      (6, 1, 2, 2.50, 3, 0.125, 2, E' a\nb line\n', '1', 'b', '2026-10-25', '2026-01-31 12:00', '2026-01-31 12:00+00',
        true, '{7}', '{x}')"#;

async fn start() -> (Database, Proxy) {
    let database = Database::with(&format!("{TABLES}; {VALUES}")).await;
    let lake = Lake::with(&database).await;
    // A filter, so that every query gets the barrier.
    let open = "grants: [{roles: [staff], rows: id > 0}]";
    let setup = Setup::on_lake(&database, &lake)
        .only(&LAKES)
        .contract("a", "id; k; s; n; f; d; ts; flag", open)
        .contract("b", "id; k; t", open)
        .contract("nothing", "id", open)
        .contract(
            "v",
            "id; i; b; n; w; f; r; s; digits; bytes; d; ts; tz; flag; ints; words",
            open,
        );
    (database, setup.start().await)
}

/// Quotients and the functions of real numbers may differ in their last places.
fn agree(got: &Reply, expected: &Reply) -> bool {
    let close = |(one, other): (&str, &str)| match (one.parse::<f64>(), other.parse::<f64>()) {
        (Ok(x), Ok(y)) if one != other && (one.contains('.') || other.contains('.')) => {
            (x - y).abs() <= y.abs() * 1e-14 + 1e-17
        }
        _ => one == other,
    };
    match (got, expected) {
        (Reply::Error(state, _), Reply::Error(other, _)) => state[..2] == other[..2],
        (Reply::Rows(names, rows), Reply::Rows(their_names, their_rows)) => {
            let (rows, their_rows) = (rows.join("|"), their_rows.join("|"));
            names == their_names
                && rows.split('|').count() == their_rows.split('|').count()
                && rows.split('|').zip(their_rows.split('|')).all(close)
        }
        _ => false,
    }
}

/// `may_refuse` is asked about an engine and a query.
async fn compare(zone: &str, queries: Vec<String>, may_refuse: fn(&str, &str) -> bool) {
    let (database, proxy) = start().await;
    let set_zone = format!("set timezone = '{zone}'");
    database.run(&set_zone).await;
    let on = async |engine: &str| {
        let (ana, mut differences) = (proxy.client("ana", engine).await, String::new());
        ask(&ana, &set_zone).await.rows();
        for sql in &queries {
            let (got, expected) = (ask(&ana, sql).await, ask(&database.client, sql).await);
            let refused = matches!(&got, Reply::Error(state, _) if state == "0A000");
            let shown = format!("{engine}: {sql}\n  got {got:?}\n  not {expected:?}\n");
            if !(refused && may_refuse(engine, sql)
                || agree(&got.unpadded().settled(sql), &expected.unpadded().settled(sql)))
            {
                differences += &shown;
            }
        }
        differences
    };
    let differences = futures::future::join_all(LAKES.map(on)).await.concat();
    assert!(differences.is_empty(), "{differences}");
}

fn over_columns() -> impl Iterator<Item = String> {
    statements(include_str!("../data/over_columns.sql"))
        .map(|list| format!("select {list} from v order by id"))
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn expressions() {
    compare("UTC", over_columns().collect(), |_, _| false).await;
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn expressions_in_a_zone_with_summer_time() {
    compare("Europe/Berlin", over_columns().filter(|sql| sql.contains("tz")).collect(), |_, _| {
        false
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn queries() {
    let refused = |engine: &str, sql: &str| {
        let is_old = std::env::var_os("PACTGATE_OTHER_VERSIONS").is_some();
        statements(include_str!("../data/refused_on_lakes.txt"))
            .filter_map(|line| line.split_once(": "))
            .filter(|(engines, _)| {
                engines.split(' ').any(|it| it == engine || is_old && it == format!("old-{engine}"))
            })
            .any(|(_, part)| sql.contains(part))
    };
    let queries = statements(include_str!("../data/queries.sql"))
        .chain(statements(include_str!("../data/analytics.sql")));
    compare("UTC", queries.map(|sql| sql.replace("public.", "")).collect(), refused).await;
}

/// Subqueries that become joins, aggregates and frames, and the catalog beside a dataset.
const REWRITTEN: &str = "
select a.id, b.id from v a left join v b
  on exists (select from v c where c.id < a.id and c.id > b.id + 2)
select a.id, b.id from v a full join v b
  on a.i = b.id and a.id + b.id in (select i from v)
  and b.id <= all (select c.id from v c where c.i = b.i)
select id, (select s from v p where p.f < o.f order by p.f desc limit 1) from v o
select id, (select s from v p where p.i = o.id), f > any (select f from v) from v o
select (select s from v p where p.flag = o.flag) from v o
select (select s from v p where p.id > o.id) from v o
select id, case when i <> 0 then (select 10 / o.i) end from v o
select o.id + 1, n from (select id, ints from v) o left join lateral unnest(ints) n on true
select id, i = any (array[0, (select max(i) from v)]) from v
select id, sum(id) over (order by flag groups between 1 preceding and current row) from v
select min(ts - d), max(ts - d), sum(ts - d), bit_xor(i), mode() within group (order by flag) from v
select percentile_cont(array[0.25, 0.5]) within group (order by i) from v
select round(corr(i, id)::numeric, 9), regr_slope(id, 1), regr_count(i, id) from v
select v.id, attname, format_type(atttypid, null) from v join pg_attribute
  on attnum = v.id and attrelid = 'v'::regclass where attnum < 4
select pg_typeof(n), 'v'::regclass, current_setting('TimeZone'), id::oid from v order by id limit 2
select pg_typeof(n), count(*) from v group by 1 union all select pg_typeof(s), i from v
select v.id, atttypid::regtype from v left join pg_attribute
  on attnum = v.id + 13 and attrelid = 'v'::regclass order by 1
select id, (select count(*) from v p where p.id < o.place)
  from (select id, row_number() over (order by id) as place from (select id from v) ids) o
select id, (select count(*) from v p where p.id < o.id) from v o
  where id > (select p.i from v p where p.id > o.id and p.id < o.id + 2)";

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn forms_that_the_engines_lack() {
    let one_a_line = REWRITTEN.replace("\n  ", " ");
    let queries = one_a_line.lines().skip(1).map(str::to_owned);
    compare("UTC", queries.collect(), |_, _| false).await;
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn what_cannot_be_translated_is_refused_by_name() {
    let (_database, proxy) = start().await;
    for engine in LAKES {
        let ana = proxy.client("ana", engine).await;
        let (state, text) = ask(&ana, "select ints = ints from v").await.error();
        assert!(state == "0A000" && text.contains("arrays"), "{text}");
        let unsteady = "select (select count(*) from v where f < total)
            from (select sum(f) as total from v group by flag) totals";
        let (state, text) = ask(&ana, unsteady).await.error();
        assert!(state == "0A000" && text.contains("sum of floats"), "{text}");
        let wide =
            "select id from v where s like '%😀_' and s ilike 's%😀%É' and s not like '.%😀_'";
        assert_eq!(ask(&ana, wide).await.rows(), ["2"]);
        let computed = "select id from v where s like left(s, 0) || '%😀_'";
        match ask(&ana, computed).await {
            reply if engine == "trino" => assert_eq!(reply.error().0, "0A000"),
            reply => assert_eq!(reply.rows(), ["2"]),
        }
        let huge = "select s || repeat('x', 100000) like any (string_to_array(repeat('a,', 50000), ',')) from v";
        assert_eq!(ask(&ana, huge).await.error().0, "54001");
        let sql = "select id from v where s = $1 and n > $2::float8 and i = any($3)";
        let row = ana.query_one(sql, &[&"a\\b 'c' ${d}", &0.0, &vec![1, 2]]).await.unwrap();
        assert_eq!(row.get::<_, i32>(0), 5);
    }
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn wide_decimals_keep_their_digits() {
    let database = Database::with(
        "create table t (a numeric(38,10), b numeric(38,2), c numeric(20,9), n int);
         insert into t values (12345678.0123456789, 3.07, 0.000000007, 7), (-2.0000000001, 98765432109.99, -1.5, -3)",
    )
    .await;
    let lake = Lake::with(&database).await;
    let setup = Setup::on_lake(&database, &lake).only(&LAKES);
    let proxy = setup.contract("t", "a; b; c; n", "grants: [{roles: [staff]}]").start().await;
    let wide = "::numeric(60,30)";
    let items = "a + b, b - c, a * b, a * n, round(a * c, 18), round(a@ / b, 18), round(b@ / a, 17), round(c@ / n, 18), \
         round((a@ / 3) * n, 15), div(b, a), a % c";
    let expected =
        ask(&database.client, &format!("select {} from t order by n", items.replace('@', wide)))
            .await;
    let (expected, sql) = (
        expected.unpadded().rows(),
        format!("select {} from t order by n", items.replace('@', "")),
    );
    for engine in LAKES {
        assert_eq!(
            ask(&proxy.client("ana", engine).await, &sql).await.unpadded().rows(),
            expected,
            "{engine}"
        );
    }
}
