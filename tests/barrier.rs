//! A hidden row neither shows nor makes a query fail, and what cannot fail still uses its index.

use crate::rig::{BOTH, Database, Reply, Setup, ask, statements};

/// Every third row is hidden, and breaks any cast or division that it meets.
const ITEMS: &str = "
    create table items (id int primary key, team text, code text, size int, big bigint, huge numeric, made date, parent int);
    insert into items select n, 'red', n::text, 1 + n % 5, n, n, date '2026-01-01' + n, n / 2 from generate_series(1, 30000) n;
    update items set team = 'blue', code = 'HIDDEN', size = 0, big = -1, huge = 1e30 where id % 3 = 0;
    delete from items where id > @;
    alter table items add moment timestamptz default '2026-01-01Z', add label text collate \"POSIX\" default 'x';
    create index on items (made); create index on items (code); create index on items (lower(code));
    create table tags (id int primary key, label text); insert into tags select n, 'tag' from generate_series(1, 9) n;
    create table teams (who text, team text); insert into teams values ('ana', 'red');
    analyze";
const COLUMNS: &str = "id; team; code; size; big; huge; made; parent; moment; label";
pub const FILTERS: [&str; 3] = [
    "team = principal.team",
    "team in (select team from teams where who = principal.name)",
    "\"exists (select from teams t where t.team = items.team and lower(who) = lower(principal.name))\"",
];

async fn governed(database: &Database, filter: &str, both: bool) -> Setup {
    let setup = if both { Setup::on_both(database).await } else { Setup::on_postgres(database) };
    setup
        .contract("items", COLUMNS, &format!("grants: [{{roles: [staff], rows: {filter}}}]"))
        .contract("tags", "id; label", "grants: [{roles: [public]}]")
        .contract("teams", "who; team", "")
}

async fn plan_of(setup: &Setup, database: &Database, sql: &str) -> String {
    let (_, explained) = setup.report(&["explain", "--as", "ana", sql]);
    let explain = format!("explain {}", explained["sql"].as_str().unwrap());
    ask(&database.client, &explain).await.rows().join("\n")
}

#[tokio::test]
async fn conditions_that_can_fail_never_meet_a_hidden_row() {
    let (portable, postgres_only) =
        include_str!("data/barrier.sql").split_once("-- Only in front of PostgreSQL").unwrap();
    let smaller = Database::with(&format!(
        "{}; delete from items where team <> 'red'",
        ITEMS.replace('@', "60")
    ))
    .await;
    let plans = [
        "",
        "enable_hashjoin = off, enable_mergejoin = off, enable_material = off",
        "enable_indexscan = off, enable_bitmapscan = off",
    ];
    for (filter, plan) in FILTERS.into_iter().flat_map(|filter| plans.map(|plan| (filter, plan))) {
        let database = Database::with(&ITEMS.replace('@', "60")).await;
        for setting in plan.split(", ").filter(|setting| !setting.is_empty()) {
            database.run(&format!("alter database {} set {setting}", database.name)).await;
        }
        let proxy = governed(&database, filter, plan.is_empty()).await.start().await;
        for engine in BOTH.into_iter().filter(|engine| plan.is_empty() || *engine == "postgres") {
            let ana = proxy.client("ana", engine).await;
            for sql in statements(portable)
                .chain(statements(postgres_only).filter(|_| engine == "postgres"))
            {
                let expected = ask(&smaller.client, sql).await.settled(sql);
                assert!(matches!(expected, Reply::Rows(..)), "{sql}: {expected:?}");
                assert_eq!(
                    ask(&ana, sql).await.settled(sql),
                    expected,
                    "{engine}, {filter}, {plan}: {sql}"
                );
            }
        }
    }
}

#[tokio::test]
async fn a_parameter_cannot_bring_a_failing_cast_to_the_scan() {
    use tokio_postgres::types::Type;
    let database = Database::with(&ITEMS.replace('@', "60")).await;
    let proxy = governed(&database, FILTERS[1], false).await.start().await;
    let ana = proxy.client("ana", "postgres").await;
    let declared =
        ana.prepare_typed("select id from items where big = $1", &[Type::OID]).await.unwrap();
    let inferred = ana.prepare("select id, $1::oid from items where big = $1").await.unwrap();
    let offset =
        ana.prepare("select id, $1::oid from items where $1 between big and big").await.unwrap();
    for statement in [declared, inferred, offset] {
        assert_eq!(ana.query_one(&statement, &[&7_u32]).await.unwrap().get::<_, i32>(0), 7);
    }
}

#[tokio::test]
async fn lookups_and_joins_use_their_indexes() {
    let database = Database::with(&ITEMS.replace('@', "30000")).await;
    for filter in &FILTERS[..2] {
        let setup = governed(&database, filter, false).await;
        for sql in statements(include_str!("data/indexed.sql")) {
            let plan = plan_of(&setup, &database, sql).await;
            assert!(
                plan.contains("Index Cond") && !plan.contains("Seq Scan on items"),
                "{sql}\n{plan}"
            );
        }
    }
}

#[tokio::test]
async fn equalities_that_can_fail_are_hashed_and_a_gated_subquery_runs_once() {
    let database = Database::with(&ITEMS.replace('@', "30000")).await;
    for filter in &FILTERS[..2] {
        let setup = governed(&database, filter, false).await;
        for sql in [
            "select count(*) from items a join items b on b.id = a.code::int",
            "select count(*) from items a left join items b on b.id = a.id + 1",
            "select count(*) from items a join tags t on t.id = a.code::int",
            "select count(*) from items where code::int in (select id from items)",
            "select count(*) from items a where exists (select from items b where b.id = a.id + 1)",
            "select count(*) from items a where not exists \
             (select from items b where b.id = a.code::int)",
        ] {
            let plan = plan_of(&setup, &database, sql).await;
            let is_key = |line: &str| line.contains("Hash Cond") && line.contains("CASE");
            assert!(plan.lines().any(is_key), "{sql}\n{plan}");
        }
        let gated = "select id from items where size > (select avg(id) from tags)";
        let plan = plan_of(&setup, &database, gated).await;
        assert_eq!(plan.matches(" on tags").count(), 1, "{plan}");
    }
}

/// Plans that look a row up, and then try the cheapest condition on it first.
const LOOKUPS: &str = "
    create view noisy as select id, random() as noise from tags;
    do $$ declare plan text; begin
      foreach plan in array array['seqscan', 'hashjoin', 'mergejoin', 'material'] loop
        execute format('alter database %I set enable_%s = off', current_database(), plan);
      end loop;
      execute format('alter database %I set jit = off', current_database());
    end $$";

#[tokio::test]
async fn a_condition_cheaper_than_the_filter_does_not_show_that_a_key_is_taken() {
    let items = format!("{}; {LOOKUPS}", ITEMS.replace('@', "60"));
    let database = Database::with(&items).await;
    let smaller = Database::with(&format!("{items}; delete from items where team <> 'red'")).await;
    for filter in [
        "lower(upper(lower(upper(lower(upper(team)))))) = principal.team",
        "\"exists (select from teams t where t.team >= items.team and t.team <= items.team)\"",
    ] {
        let start = async |database: &Database| {
            let setup = governed(database, filter, false).await;
            setup.contract("noisy", "id; noise", "grants: [{roles: [public]}]").start().await
        };
        let (proxy, twin) = (start(&database).await, start(&smaller).await);
        let ana = proxy.client("ana", "postgres").await;
        let twin_ana = twin.client("ana", "postgres").await;
        assert_eq!(ask(&ana, "select count(*) from noisy").await.rows(), ["9"]);
        for sql in statements(include_str!("data/cheaper.sql")) {
            assert_eq!(ask(&ana, sql).await, ask(&twin_ana, sql).await, "{filter}: {sql}");
        }
    }
}

#[tokio::test]
async fn a_change_of_case_is_guarded_where_it_could_fail() {
    for (encoding, condition, is_guarded) in [
        ("UTF8", "lower(trim(code)) = 'a' and code ilike 'a'", false),
        ("UTF8", "trim(upper(code)) = 'a'", true),
        ("EUC_JP", "lower(code) = 'a'", true),
        ("EUC_JP", "code ilike 'a'", true),
    ] {
        let options = format!("encoding '{encoding}' locale 'C'");
        let database =
            Database::with_options(&options, &ITEMS.replace("30000", "3").replace('@', "3")).await;
        let setup = governed(&database, FILTERS[0], false).await;
        let sql = format!("select id from items where {condition}");
        let (_, explained) = setup.report(&["explain", "--as", "ana", &sql]);
        let rewritten = explained["sql"].as_str().unwrap();
        assert_eq!(rewritten.contains("CASE WHEN"), is_guarded, "{encoding}: {rewritten}");
    }
}

/// The hidden rows hold the ends of each type's range.
const EXTREMES: &str = "
    create collation loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
    create domain positive as int check (value > 0);
    create table ends (id positive, team text, whole bigint, exact numeric, day date, local timestamp,
      instant timestamptz, word text, padded char(3), loose text collate loose, posix text collate \"POSIX\");
    insert into ends values (1, 'red', 1, 1, '2026-01-01', '2026-01-01', '2026-01-01Z', 'a', 'a', null, null),
      (2, 'blue', -9223372036854775808, 1e400, '4714-11-24 BC', '4714-11-24 BC', '4714-11-24 00:00Z BC',
        'ßİ', ' ', 'ß', 'b'),
      (3, 'blue', 9223372036854775807, 'NaN', '5874897-12-31', '294276-12-31 23:59:59',
        '294276-12-31 23:59:59Z', '', '', '', ''),
      (4, 'blue', 0, '-Infinity', 'infinity', '-infinity', 'infinity', null, null, null, null);
    create table teams (who text, team text); insert into teams values ('ana', 'red')";

#[tokio::test]
async fn no_expression_fails_on_the_extreme_values_of_hidden_rows() {
    let database = Database::with(EXTREMES).await;
    let smaller = Database::with(&format!("{EXTREMES}; delete from ends where id > 1")).await;
    // This filter costs more than any of the conditions, so an unguarded one is tried first.
    let block = "grants: [{roles: [staff], rows: \"exists (select from teams t \
        where t.team >= ends.team and t.team <= ends.team)\"}]";
    let columns = "id; team; whole; exact; day; local; instant; word; padded; loose; posix";
    let setup = Setup::on_postgres(&database).contract("ends", columns, block);
    let proxy = setup.contract("teams", "who; team", "").start().await;
    let ana = proxy.client("ana", "postgres").await;
    for zone in ["UTC", "Asia/Tokyo", "America/New_York"] {
        for client in [&ana, &smaller.client] {
            client.batch_execute(&format!("set timezone = '{zone}'")).await.unwrap();
        }
        for value in statements(include_str!("data/extremes.sql")) {
            let sql = format!("select id from ends where ({value}) is not null");
            let expected = ask(&smaller.client, &sql).await.rows();
            assert_eq!(ask(&ana, &sql).await.rows(), expected, "{zone}: {value}");
        }
    }
}

#[tokio::test]
async fn the_expressions_of_an_engine_view_are_behind_the_filter_too() {
    let view = "; create view parsed as select id, team, code::int as number from items";
    let database = Database::with(&(ITEMS.replace('@', "9") + view)).await;
    let block = format!("grants: [{{roles: [staff], rows: {}}}]", FILTERS[1]);
    let proxy = governed(&database, FILTERS[0], false)
        .await
        .contract("parsed", "id; team; number", &block)
        .start()
        .await;
    let ana = proxy.client("ana", "postgres").await;
    assert_eq!(
        ask(&ana, "select id from parsed where number > 6 order by 1").await.rows(),
        ["7", "8"]
    );
}

#[tokio::test]
async fn a_condition_cannot_choose_the_rows_on_which_a_filter_fails() {
    let database = Database::with(&ITEMS.replace('@', "9")).await;
    let proxy = governed(&database, "'code::int > 0'", true).await.start().await;
    assert!(proxy.log().contains("cannot use an index"));
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        for condition in ["code > 'HIDDEM'", "code > 'HIDDEN'", "id = 3", "id = 4"] {
            assert_eq!(
                ask(&ana, &format!("select id from items where {condition}")).await.error().0,
                "22P02",
                "{engine}: {condition}"
            );
        }
    }
}
