//! A hidden row cannot make a query fail on Trino or Spark, and the barrier leaves scans as they were.

use crate::barrier::FILTERS;
use crate::rig::{Database, LAKES, Lake, Reply, Setup, ask, statements};

/// Every third row is hidden, and breaks any cast or division that it meets.
const ITEMS: &str = "
    create table items as select n as id, 'red' as team, n::text as code, 1 + n % 5 as size, n / 2 as parent,
      date '2026-01-01' + n % 4 as made from generate_series(1, 60) n;
    update items set team = 'blue', code = 'HIDDEN', size = 0 where id % 3 = 0;
    create table tags as select n as id, 'tag' as label from generate_series(1, 9) n;
    create table teams as select 'ana' as who, 'red' as team";

/// Each would fail only by a row with the code `HIDDEN`, once an engine has made its last condition constant.
const INFERRED: &str = "
select i.id from items i join tags t on t.id = i.id where i.code = 'HIDDEN' and i.id = 3 and 1 / (i.id - 3) = 0
select id from (select 0 as zero, * from items) i where code = 'HIDDEN' and 1 / zero = 1
select id from (select 0 as zero, id, code from items union all select 1, id, label from tags) i where code = 'HIDDEN' and 1 / zero = 1
select id from items where code = 'HIDDEN' and 1 / (random() * 0)::int = 1
select id from items where code = 'HIDDEN' and 1 / (select count(*) - 9 from tags) = id
select sum(10 / size), max(code::int) from items join tags using (id)
select t.id from items i right join tags t on t.id = i.id where 9 / (i.id % 3) < t.id
select id from items i where not exists (select from items p where p.id = i.parent and 1 / p.size = 0)
select t.id, l.share from tags t, lateral (select 10 / size as share from items where id > t.id order by code::int limit 1) l
select id, (select code from items p where p.size < i.size - 4 or p.id = 1) from items i
select id from items where parent = 4 order by code::int
select count(*) from items where extract(epoch from case when code like 'HID%' then interval '170000000 years' else interval '1 day' end) > 0
select count(*) from items where initcap(case when code like 'HID%' then repeat('x', 10001) else 'a' end) = 'A'
select count(*) from (select x || x || x || x as y from (select case when code like 'HID%' then repeat('x', 400000) else 'a' end as x from items) t) u where y = 'aaaa'";

fn governed(database: &Database, lake: &Lake, rule: &str) -> Setup {
    Setup::on_lake(database, lake)
        .only(&LAKES)
        .contract(
            "items",
            "id; team; code; size; parent; made",
            &format!("grants: [{{roles: [staff], {rule}}}]"),
        )
        .contract("tags", "id; label", "grants: [{roles: [public]}]")
        .contract("teams", "who; team", "")
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn conditions_that_can_fail_never_meet_a_hidden_row() {
    let (portable, _) = include_str!("../data/barrier.sql").split_once("-- Only in front").unwrap();
    let smaller = Database::with(&format!("{ITEMS}; delete from items where team <> 'red'")).await;
    let database = Database::with(ITEMS).await;
    let lake = Lake::with(&database).await;
    for filter in FILTERS {
        // The mask changes nothing, and fails on a hidden row.
        let rule = format!("rows: {filter}, masks: {{parent: {{sql: 'parent * size / size'}}}}");
        let proxy = governed(&database, &lake, &rule).start().await;
        let on = async |engine: &str| {
            let (ana, mut differences) = (proxy.client("ana", engine).await, String::new());
            for sql in statements(portable)
                .chain(statements(INFERRED))
                .filter(|sql| !sql.contains("recursive"))
            {
                let got = ask(&ana, sql).await;
                // Some of those fail whatever is hidden, as they are planned or on the other table.
                let expected = match sql.contains("HIDDEN") {
                    true => ask(&ana, &sql.replace("HIDDEN", "ABSENT")).await.settled(sql),
                    false => ask(&smaller.client, sql).await.settled(sql),
                };
                assert!(
                    matches!(expected, Reply::Rows(..)) || sql.contains("HIDDEN"),
                    "{engine}: {sql}: {expected:?}"
                );
                let shown = format!("{engine}, {filter}: {sql}\n  {got:?}\n");
                differences.extend((got.settled(sql) != expected).then_some(shown));
            }
            differences
        };
        let differences = futures::future::join_all(LAKES.map(on)).await.concat();
        assert!(differences.is_empty(), "{differences}");
    }
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn safe_conditions_prune_partitions_and_nothing_is_gathered_or_cut() {
    let database = Database::with(ITEMS).await;
    let lake = Lake::with(&database).await;
    lake.trino("alter table $lake.items rename to flat").await;
    lake.trino("create table $lake.items with (partitioning = array['made'], location = '$folder') as select * from $lake.flat".replace("$folder", &format!("file://{}/parted", lake.folder().display())).as_str()).await;
    let setup = governed(&database, &lake, &format!("rows: {}", FILTERS[1]));
    for sql in [
        "select id from items where made = '2026-01-02' and code::int > 5",
        "select * from (select made, 10 / size as share from items) t where made = '2026-01-02' and share > 1",
        "select t.id from tags t join items i on i.code::int = t.id where i.made = timestamp '2026-01-02'",
    ] {
        let explain = |engine| {
            let (_, explained) =
                setup.report(&["explain", "--as", "ana", "--database", engine, sql]);
            explained["sql"].as_str().unwrap_or_else(|| panic!("{explained}")).to_owned()
        };
        let plan = lake.trino(&format!("explain (type distributed) {}", explain("trino"))).await;
        let plan = plan[0][0].as_str().unwrap();
        // The connector has taken the condition over, and the token is where the scan is.
        assert!(plan.contains("constraint on [made]") && plan.contains("random()"), "{plan}");
        assert!(!plan.contains("Limit") && plan.matches("[SINGLE]\n").count() <= 1, "{plan}");

        let plan = lake.spark(&format!("explain {}", explain("spark"))).await.concat().concat();
        let scan = plan
            .lines()
            .find(|line| line.contains("BatchScan") && line.contains(".items"))
            .unwrap_or_else(|| panic!("{plan}"));
        assert!(
            scan.contains("made = 20455") && plan.contains("monotonically_increasing_id"),
            "{plan}"
        );
        assert!(!plan.contains("Limit") && !plan.contains("SinglePartition"), "{plan}");
    }
}

#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn a_condition_stays_on_its_side_of_a_join_where_nothing_is_hidden() {
    let database = Database::with(ITEMS).await;
    let lake = Lake::with(&database).await;
    let proxy = governed(&database, &lake, "masks: {team: {sql: 'lower(team)'}}").start().await;
    let sql = "select count(*) from tags t join items i on i.id = t.id where 9 / (t.id - 31) = 0";
    for engine in LAKES {
        assert_eq!(ask(&proxy.client("ana", engine).await, sql).await.rows(), ["9"], "{engine}");
    }
}

/// Java's matcher overflows its stack on a long text, so this is not tried on the engine.
#[tokio::test]
#[ignore = "needs Trino and Spark: run scripts/test --all"]
async fn a_regular_expression_waits_for_the_filter() {
    let database = Database::with(ITEMS).await;
    let setup = governed(&database, &Lake::with(&database).await, "rows: team = 'red'");
    for (condition, fenced) in [("code ~ '^(a|b)*$'", true), ("code like 'a%' and id > 3", false)] {
        let sql = format!("select id from items where {condition}");
        let (_, explained) = setup.report(&["explain", "--as", "ana", "--database", "spark", &sql]);
        assert_eq!(
            explained["sql"].as_str().unwrap().contains("monotonically"),
            fenced,
            "{explained}"
        );
    }
}
