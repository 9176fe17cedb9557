//! What PostgreSQL gets besides datasets and the client's SQL: the catalog, samples and styles.
//! None of them may tell two databases apart that differ only in hidden rows.

use tokio_postgres::Client;
use tokio_postgres::types::Type;

use crate::rig::{Database, Proxy, Reply, Setup, ask};

const TABLES: &str = "
    create table items (id int primary key, team text, code text, made date);
    insert into items
      select n, case when n % 3 = 0 then 'blue' else 'red' end,
        case when n % 3 = 0 then 'HIDDEN' else n::text end, date '2026-01-01' + n
      from generate_series(1, 600) n;
    create table loose (id int); insert into loose values (1);
    create view seen as select id, made::text as day from items;
    create table vault (word text)";

/// Columns whose types only the engine knows.
const MORE_COLUMNS: &str = "
    create type stamp as (day date);
    alter table items add span daterange, add stamp stamp;
    update items set span = daterange(made, null), stamp = row(made)";

const RULES: &str = "grants: [{roles: [staff], rows: team = principal.team}]";

struct Side {
    ana: Client,
    _proxy: Proxy,
    _database: Database,
}

async fn side(change: &str, rules: &str) -> Side {
    let database = Database::with(&format!("{TABLES}; {change}")).await;
    let mut setup = Setup::on_postgres(&database)
        .contract("items", "id; team; code; made", rules)
        .contract("loose", "id", "grants: [{roles: [staff]}]")
        .contract("seen", "id; day", "grants: [{roles: [staff]}]");
    setup.config["databases"]["postgres"]["accept_review"] = serde_json::json!(["seen"]);
    let proxy = setup.start().await;
    Side { ana: proxy.client("ana", "postgres").await, _proxy: proxy, _database: database }
}

async fn twins() -> [Side; 2] {
    let smaller = "delete from items where team <> 'red'; cluster items using items_pkey";
    [side("analyze", RULES).await, side(smaller, RULES).await]
}

/// The reply that both give.
async fn ask_both([one, other]: &[Side; 2], sql: &str) -> Reply {
    let reply = ask(&one.ana, sql).await.settled(sql);
    assert_eq!(reply, ask(&other.ana, sql).await.settled(sql), "{sql}");
    reply
}

#[tokio::test]
async fn one_query_reads_datasets_and_the_catalog() {
    let twins = twins().await;
    for (sql, expected) in [
        (
            "select table_name, (select count(*) from items) from information_schema.tables \
             where table_name in ('items', 'vault')",
            "items|400",
        ),
        (
            "select 'items'::regclass, 'items'::regclass::text from items where id = 1",
            "items|items",
        ),
        (
            "select attname, format_type(atttypid, atttypmod) from items \
             join pg_attribute on attnum = code::int and attrelid = 'items'::regclass where id = 4",
            "made|date",
        ),
        (
            "select id, format_type(t.oid, null) is null from items \
             left join pg_type t on typname = code where id = 1",
            "1|t",
        ),
        ("select count(*) from loose, pg_timezone_names where name = 'Europe/Oslo'", "1"),
        (
            "select pg_typeof(made) = 'date'::regtype, pg_backend_pid() <> 0 from items limit 1",
            "t|t",
        ),
        ("select pg_typeof(id) = 23, pg_typeof(id)::oid from loose", "t|23"),
        (
            "select to_regclass('vault') is null, format('%s', 'items'::regclass) from loose",
            "t|items",
        ),
        ("select c.tableoid::regclass from loose, pg_class c where relname = 'items'", "pg_class"),
        (
            "select count(*) from (select e.* from loose, pg_enum e where e.tableoid <> 0 \
             except select * from pg_enum) as rest",
            "0",
        ),
    ] {
        assert_eq!(ask_both(&twins, sql).await.rows(), [expected], "{sql}");
    }
    for (sql, state) in [
        ("select code::regclass from items", "0A000"),
        ("select pg_get_userbyid(id) from items", "0A000"),
        ("select row('items'::regclass) from items", "0A000"),
        ("select e, e.tableoid from items, pg_enum e", "0A000"),
        ("select relacl from items, pg_class", "0A000"),
        ("select set_config('timezone', 'Asia/Tokyo', false) from items", "0A000"),
        ("select 'vault'::regclass from items", "42P01"),
    ] {
        assert_eq!(ask_both(&twins, sql).await.error().0, state, "{sql}");
    }
}

#[tokio::test]
async fn a_setting_is_read_anew_for_each_execution() {
    let Side { ana, .. } = &side("analyze", RULES).await;
    let sql = "select current_setting('application_name'), relname, pg_typeof(id) \
               from loose, pg_class where relname = 'loose'";
    let statement = ana.prepare(sql).await.unwrap();
    let types: Vec<&Type> = statement.columns().iter().map(|column| column.type_()).collect();
    assert_eq!(types, [&Type::TEXT, &Type::NAME, &Type::REGTYPE]);
    for name in ["first", "it's \\ second"] {
        ask(ana, &format!("set application_name = $${name}$$")).await.rows();
        assert_eq!(ana.query_one(&statement, &[]).await.unwrap().get::<_, &str>(0), name);
        assert_eq!(ask(ana, sql).await.rows(), [format!("{name}|loose|integer")]);
    }
}

#[tokio::test]
async fn a_sample_is_of_visible_rows() {
    let twins = twins().await;
    for (sample, count) in
        [("system (100)", "400"), ("bernoulli (100)", "400"), ("system (0)", "0")]
    {
        let sql = format!("select count(*) from items tablesample {sample} where code::int > 0");
        assert_eq!(ask_both(&twins, &sql).await.rows(), [count]);
    }
    let drawn = async |seed: u8| {
        let sql = format!("select code from items tablesample system (50) repeatable ({seed})");
        ask_both(&twins, &sql).await.rows()
    };
    let first = drawn(1).await;
    assert!((120..280).contains(&first.len()));
    assert_eq!(first, drawn(1).await);
    assert_ne!(first, drawn(2).await);
    for (source, state) in [
        ("items tablesample system (-1)", "2202H"),
        ("items tablesample system (null)", "2202H"),
        ("items tablesample system (1) repeatable (null)", "2202G"),
        ("loose tablesample system (1) repeatable (1)", "0A000"),
        ("seen tablesample system (101)", "2202H"),
    ] {
        assert_eq!(ask_both(&twins, &format!("select 1 from {source}")).await.error().0, state);
    }
}

#[tokio::test]
async fn no_view_depends_on_the_style() {
    let restyle = "set datestyle = 'SQL, DMY'; set intervalstyle = sql_standard";
    let rules = |rows: &str| format!("grants: [{{roles: [staff], rows: \"{rows}\"}}]");
    let count = "select count(*) from items";

    let plain = rules("made < date '2026-02-03' + interval '-1 day +25 hours'");
    let Side { ana, .. } = &side("analyze", &plain).await;
    assert_eq!(ask(ana, count).await.rows(), ["33"]);
    ask(ana, restyle).await.rows();
    assert_eq!(ask(ana, count).await.rows(), ["33"]);
    assert_eq!(ask(ana, "table seen").await.error().0, "0A000");
    ask(ana, "set datestyle = 'ISO, DMY'; set extra_float_digits = 0").await.rows();
    assert_eq!(ask(ana, "select day from seen where id = 1").await.rows(), ["2026-01-02"]);

    for (rows, expected) in [
        ("made::text not like '2026%'", "236"),
        ("length((id / 7::float8)::text) > 17 and id < 3", "2"),
        ("span::text like '%2026-01-02%'", "1"),
        ("stamp::text = '(2026-01-02)'", "1"),
        ("id < 9 and span = '[01/02/2026,)'", "1"),
    ] {
        let database = Database::with(&format!("{TABLES}; {MORE_COLUMNS}")).await;
        let proxy = Setup::on_postgres(&database)
            .contract("items", "id; code; made; span; stamp", &rules(rows))
            .start()
            .await;
        let ana = proxy.client("ana", "postgres").await;
        assert_eq!(ask(&ana, count).await.rows(), [expected], "{rows}");
        ask(&ana, &format!("{restyle}; set extra_float_digits = 0")).await.rows();
        assert_eq!(ask(&ana, count).await.rows(), [expected], "{rows}");
    }
}

#[tokio::test]
async fn a_mask_has_the_default_style_beside_the_clients() {
    let rules =
        "grants: [{roles: [staff], rows: team = 'red', masks: {code: {sql: 'made::text'}}}]";
    let Side { ana, .. } = &side("analyze", rules).await;
    ask(ana, "set datestyle = 'German'").await.rows();
    let sql = "select made::text, code, made from items where 1 / (id % 3) = 1 and id < 3";
    assert_eq!(ask(ana, sql).await.rows(), ["02.01.2026|2026-01-02|02.01.2026"]);
}

#[tokio::test]
async fn the_columns_of_a_cycle_clause_outlast_the_barrier() {
    let twins = twins().await;
    let with = "with recursive r(n) as (select id from items where id = 1 \
                union all select n from r where false) cycle n set seen using way";
    for (query, expected) in [
        ("select * from r where n::text = '1'", "1|f|{(1)}"),
        ("select seen, r.way from r join items on code::int = n", "f|{(1)}"),
        ("select * from r natural join r as again", "1|f|{(1)}"),
        ("select * from (select * from r) as deeper where n::text = '1'", "1"),
    ] {
        let sql = format!("{with} {query}");
        assert_eq!(ask_both(&twins, &sql).await.rows(), [expected], "{sql}");
    }
}

#[tokio::test]
async fn a_type_has_its_schema_only_off_the_search_path() {
    let database = Database::with(&format!("{TABLES}; {MORE_COLUMNS}")).await;
    let open = "grants: [{roles: [staff]}]";
    let proxy = Setup::on_postgres(&database).contract("items", "id; stamp", open).start().await;
    let ana = proxy.client("ana", "postgres").await;
    let sql = "select distinct pg_typeof(stamp), pg_typeof(array[stamp])::text \
               from public.items order by 1";
    assert_eq!(ask(&ana, sql).await.rows(), ["stamp|stamp[]"]);
    assert_eq!(ana.query(sql, &[]).await.unwrap()[0].columns()[0].type_(), &Type::REGTYPE);
    ask(&ana, "set search_path = other").await.rows();
    assert_eq!(ask(&ana, sql).await.rows(), ["public.stamp|public.stamp[]"]);
}
