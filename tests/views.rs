//! Filtered datasets that are PostgreSQL's views: they use indexes, and no hidden row shows.

use crate::barrier::FILTERS;
use crate::rig::{Database, Proxy, Reply, Setup, ask, eventually};

const DATA: &str = include_str!("data/views.sql");
const PLAIN: [&str; 10] = [
    "chosen",
    "nested",
    "recent",
    "barred",
    "joined",
    "outer_joined",
    "united",
    "grouped",
    "staged",
    "parsed",
];

/// Sixty items, with these rows made to break a cast or a division.
async fn spoiled(rows: &str, more: &str) -> Database {
    let spoil = format!("update items set code = 'HIDDEN', size = 0 where {rows}");
    Database::with(&format!("{} {spoil}; {more}", DATA.replace("20000", "60"))).await
}

fn governed(database: &Database, views: &[&str], filter: &str) -> Setup {
    let setup = Setup::on_postgres(database).contract("teams", "who; team", "").contract(
        "kinds",
        "id; label; weight",
        "grants: [{roles: [public]}]",
    );
    let block = format!("grants: [{{roles: [staff], rows: {filter}}}]");
    views
        .iter()
        .fold(setup, |setup, view| setup.contract(view, "id; team; kind; code; size", &block))
}

async fn reply(proxy: &Proxy, sql: &str) -> Reply {
    ask(&proxy.client("ana", "postgres").await, sql).await.settled(sql)
}

async fn plan(database: &Database, setup: &Setup, sql: &str) -> String {
    let (_, explained) = setup.report(&["explain", "--as", "ana", sql]);
    let sent = explained["sql"].as_str().unwrap_or_else(|| panic!("{sql}: {explained}"));
    ask(&database.client, &format!("explain {sent}")).await.rows().join("\n")
}

#[tokio::test]
async fn lookups_and_joins_reach_the_indexes_beneath_a_plain_view() {
    let database = Database::with(DATA).await;
    for filter in &FILTERS[..2] {
        let setup = governed(&database, &PLAIN, filter);
        let lookups = PLAIN.iter().flat_map(|view| {
            [
                format!("select size from {view} where id = 7001"),
                format!("select id from {view} where kind = 50 and 100 / size > 1"),
            ]
        });
        let joins = ["chosen", "nested", "recent", "joined", "parsed"].map(|view| {
            format!("select v.code from kinds k join {view} v on v.kind = k.id where k.id < 3")
        });
        for sql in lookups.chain(joins) {
            let plan = plan(&database, &setup, &sql).await;
            assert!(!plan.contains("Seq Scan on items"), "{filter}: {sql}\n{plan}");
        }
    }
}

#[tokio::test]
async fn a_row_that_a_filter_or_a_view_leaves_out_changes_no_reply() {
    let hidden = "team = 'blue' or id < 10";
    let database = spoiled(hidden, "").await;
    let twin = spoiled(hidden, &format!("delete from items where {hidden}")).await;
    for filter in &FILTERS[..2] {
        let proxy = governed(&database, &PLAIN, filter).start().await;
        let other = governed(&twin, &PLAIN, filter).start().await;
        let (ana, other) =
            (proxy.client("ana", "postgres").await, other.client("ana", "postgres").await);
        for sql in [
            "select id, size from @ where id in (4, 12, 13)",
            "select id from @ where size > 0 and id = 12",
            "select id from @ where code::int > 0",
            "select id from @ where id = 4 and 100 / size > 1",
            "select id from @ where id = 12 and 100 / size > 1",
            "select id from @ order by 100 / size, id",
            "select size from @ order by size limit 3",
            "select * from (select id, code::int as n from @) s where n > 0",
            "select v.id from @ v join kinds k on k.id = v.code::int",
            "select n from kinds k left join (select kind, coalesce(100 / size, 0) as n from @) v \
             on v.kind = k.id where k.id < 9",
            "select id from @ v where exists (select from kinds k where k.id = 100 / v.size)",
            "select n from @, generate_series(1, 5 / size) n where id in (4, 12, 13)",
        ] {
            for sql in PLAIN.map(|view| sql.replace('@', view)) {
                let expected = ask(&other, &sql).await.settled(&sql);
                assert!(matches!(expected, Reply::Rows(..)), "{sql}: {expected:?}");
                assert_eq!(ask(&ana, &sql).await.settled(&sql), expected, "{filter}: {sql}");
            }
        }
    }
}

#[tokio::test]
async fn no_condition_chooses_the_row_on_which_a_view_fails() {
    let views = "
        create domain digits as text check (value ~ '^[0-9]+$');
        create function above(text, int) returns bool immutable language plpgsql
          as 'begin return $1::int > $2; end';
        create operator > (leftarg = text, rightarg = int, function = above);
        create view by_cast as select * from items where code::int > 0;
        create view by_domain as select * from items where code::digits is not null;
        create view by_operator as select * from items where code > 0;
        create view by_column as select * from parsed where size > 0;
        create view by_team as select id, kind, code, size, left(team, code::int) as team
          from items;
        create view by_barrier with (security_barrier) as select * from parsed;
        create view by_sum as select id, team, kind, code, sum(1 / size) as size
          from items group by id";
    let names =
        ["by_cast", "by_domain", "by_operator", "by_column", "by_team", "by_barrier", "by_sum"];
    let (database, twin) = (spoiled("id = 12", views).await, spoiled("id = 15", views).await);
    let (setup, twin_setup) =
        (governed(&database, &names, FILTERS[1]), governed(&twin, &names, FILTERS[1]));
    for view in names {
        let plan = plan(&database, &setup, &format!("select size from {view} where id = 12")).await;
        let mut on_scans = plan.lines().skip_while(|line| !line.contains(" on items"));
        assert!(!on_scans.any(|line| line.contains("id = 12")), "{view}\n{plan}");
    }
    let (proxy, other) = (setup.start().await, twin_setup.start().await);
    for view in names {
        let sql = format!("select size from {view} where id = 12");
        assert_eq!(reply(&proxy, &sql).await, reply(&other, &sql).await, "{view}");
    }
}

#[tokio::test]
async fn a_changed_view_is_not_read_by_its_old_judgement() {
    let failing = "select id, team, kind, code, size from items where code::int > 0";
    for change in [
        format!("create or replace view nested as {failing}"),
        format!("create or replace view chosen as {failing}"),
        format!("alter view nested rename to earlier; create view nested as {failing}"),
        "alter table items force row level security".to_owned(),
    ] {
        let database = spoiled("id = 12", "").await;
        let proxy = governed(&database, &["nested"], FILTERS[1]).start().await;
        let ana = proxy.client("ana", "postgres").await;
        ask(&ana, "begin isolation level repeatable read; select count(*) from kinds").await.rows();
        database.run(&change).await;
        let first = ask(&ana, "select size from nested where id = 12").await.joined(" ");
        assert_ne!(first, "55000", "{change}");
        ask(&ana, "rollback").await.rows();
        let other = reply(&proxy, "select size from nested where id = 15").await.joined(" ");
        assert_eq!(first, other, "{change}");
        assert_eq!(
            reply(&proxy, "select size from nested where id = 12").await,
            reply(&proxy, "select size from nested where id = 15").await,
            "{change}"
        );
    }
}

#[tokio::test]
async fn the_first_query_of_a_replaced_view_gets_its_answer() {
    let database = spoiled("false", "").await;
    let proxy = governed(&database, &["nested"], FILTERS[0]).start().await;
    let ana = proxy.client("ana", "postgres").await;
    let lookup = "select id from nested where id in (12, 13)";
    for (before, sql) in [
        ("select 1", lookup.to_owned()),
        ("begin isolation level repeatable read; savepoint s; table kinds", lookup.to_owned()),
        ("begin", format!("declare c cursor for {lookup}; fetch 1 from c")),
    ] {
        ask(&ana, before).await.rows();
        database.run("create or replace view nested as select * from chosen").await;
        assert_eq!(ask(&ana, &sql).await.rows(), ["13"], "{before}");
        assert_eq!(ask(&ana, lookup).await.rows(), ["13"], "{before}");
        ask(&ana, "rollback").await.rows();
    }
}

#[tokio::test]
async fn a_view_that_is_missing_while_another_is_read_again_comes_back() {
    let database = spoiled("false", "").await;
    let proxy = governed(&database, &["nested", "barred"], FILTERS[0]).start().await;
    let more = "create or replace view nested as select * from chosen where id > 12";
    database.run(&format!("drop view barred; {more}")).await;
    let reloads = || proxy.log().matches("policy reloaded").count();
    let before = reloads();
    eventually("a new survey", async || {
        assert_eq!(reply(&proxy, "select id from nested where id = 13").await.rows(), ["13"]);
        reloads() > before
    })
    .await;
    database.run("create view barred as select * from chosen").await;
    assert_eq!(reply(&proxy, "select id from barred where id = 13").await.rows(), ["13"]);
}

#[tokio::test]
async fn a_mapping_view_that_fails_shows_neither_a_hidden_row_nor_its_own() {
    let views = "
        create table codes as select 'red' as team, 'HIDDEN' as code;
        create view failing as select team from codes where code::int > 0;
        create view mapping as select team from teams";
    let database = spoiled("false", views).await;
    let setup = |block: &str| {
        Setup::on_postgres(&database)
            .contract("failing", "team", "")
            .contract("mapping", "team", "")
            .contract("items", "id; team", &format!("grants: [{{roles: [staff], {block}}}]"))
    };
    let proxy = setup("rows: team in (select team from failing)").start().await;
    let ana = proxy.client("ana", "postgres").await;
    let hidden = ask(&ana, "select id from items where id = 15").await.error();
    assert_eq!(ask(&ana, "select id from items where id = 999").await.error(), hidden);
    assert!(!hidden.1.contains("HIDDEN"), "{hidden:?}");

    let plain = setup("rows: team in (select team from mapping)");
    let plan = plan(&database, &plain, "select team from items where id = 13").await;
    let mut on_scans = plan.lines().skip_while(|line| !line.contains(" on items"));
    assert!(on_scans.any(|line| line.contains("id = 13")), "{plan}");
}

#[tokio::test]
async fn a_change_that_was_rolled_back_refuses_nothing() {
    let database = spoiled("false", "").await;
    let proxy = governed(&database, &["chosen"], FILTERS[0]).start().await;
    database.run("begin; drop view chosen cascade; rollback").await;
    assert_eq!(reply(&proxy, "select id from chosen where id = 13").await.rows(), ["13"]);
    let sql = "begin isolation level repeatable read; select id from chosen where id = 13";
    assert_eq!(reply(&proxy, sql).await.rows(), ["13"]);
}

#[tokio::test]
async fn a_shared_filter_must_read_the_very_column_of_the_source() {
    let views = [
        ("same", "select id, team from people", "1"),
        ("staged", "with p as (table people) select id, team from p where id > 0", "1"),
        ("united", "select id, team from same union select id, team from people", "1"),
        ("renamed", "select id, home as team from people", "55000"),
        ("fixed", "select id, 'red' as team from people", "55000"),
        ("mixed", "select id, coalesce(home, team) as team from people", "55000"),
        ("paired", "select a.id, b.team from people a, people b", "55000"),
        ("halved", "select id, team from people union select id, home from people", "55000"),
        ("cased", "select id, \"Team\" as team from people", "55000"),
        ("deeper", "select id, team from renamed", "55000"),
    ];
    let database = Database::with(
        "create table people (id int, team text, home text, \"Team\" text);
         insert into people values (1, 'red', 'blue', 'blue'), (2, 'blue', 'red', 'red')",
    )
    .await;
    let mut setup = Setup::on_postgres(&database).contract("people", "id; team; home", "");
    for (name, query, _) in views {
        database.run(&format!("create view {name} as {query}")).await;
        setup = setup.contract(name, "id; team", "");
    }
    let grant = "{roles: [staff], datasets: '*', rows: team = principal.team}";
    setup.write("company.yaml", format!("version: 1\ngrants: [{grant}]"));
    setup.config["policies"] = "company.yaml".into();
    let proxy = setup.start().await;
    for (name, _, expected) in views {
        let sql = format!("select id from {name}");
        assert_eq!(reply(&proxy, &sql).await.joined(" "), expected, "{name}");
    }
    assert!(proxy.log().contains("select that column as it is"), "{}", proxy.log());
}
