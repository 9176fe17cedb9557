//! A hidden row neither shows nor makes a query fail, and what cannot fail still uses its index.

use crate::rig::{BOTH, Database, Reply, Setup, ask, statements};

/// Every third row is hidden, and breaks any cast or division that it meets.
const ITEMS: &str = "
    create table items (id int primary key, team text, code text, size int, big bigint, huge numeric, made date, parent int);
    insert into items select n, 'red', n::text, 1 + n % 5, n, n, date '2026-01-01' + n, n / 2 from generate_series(1, 30000) n;
    update items set team = 'blue', code = 'HIDDEN', size = 0, big = -1, huge = 1e30 where id % 3 = 0;
    delete from items where id > @;
    alter table items add moment timestamptz default '2026-01-01Z', add label text collate \"POSIX\" default 'x';
    create index on items (made); create index on items (code);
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
            let (_, explained) = setup.report(&["explain", "--as", "ana", sql]);
            let plan =
                ask(&database.client, &format!("explain {}", explained["sql"].as_str().unwrap()))
                    .await
                    .rows()
                    .join("\n");
            assert!(
                plan.contains("Index Cond") && !plan.contains("Seq Scan on items"),
                "{sql}\n{plan}"
            );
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
