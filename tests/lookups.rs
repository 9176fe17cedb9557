//! The catalog's functions answer as PostgreSQL's do, for a role that may only read.

use serde_json::json;

use crate::rig::{BOTH, Database, Proxy, Reply, Setup, ask, state, statements};

const TABLES: &str = r#"
    create table items (id int primary key, label text);
    create table "Odd" ("time" int primary key);
    insert into items values (1, 'one')"#;

/// A call of each plain function on NULLs.
const CALLS: &str = "
    select format('select %s.%I(%s)', pronamespace::regnamespace, proname, (
        select string_agg(
            case when typtype in ('p', 'c') then 'null' else 'null::' || t.oid::regtype end,
            ', ' order by place)
        from unnest(proargtypes) with ordinality a (ty, place) join pg_type t on t.oid = ty))
    from pg_proc where prokind = 'f'";

async fn serving(database: &Database) -> Proxy {
    let open = "grants: [{roles: [staff]}]";
    let setup = Setup::on_both(database).await.user("bob", &["staff"], json!({}));
    let setup = setup.contract("items", "name: id, primaryKey: true; label", open);
    setup.contract("Odd", "name: time, primaryKey: true", open).start().await
}

#[tokio::test]
async fn lookups_get_postgresqls_answers() {
    let database = Database::with(TABLES).await;
    let proxy = serving(&database).await;
    let role = &database.name;
    let reader =
        format!("create role {role}; grant select on all tables in schema public to {role}");
    database.run(&format!("{reader}; set role {role}")).await;
    let mut differences = Vec::new();
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        for sql in statements(include_str!("data/catalog_calls.sql")) {
            let expected = ask(&database.client, sql).await.settled(sql);
            let reply = ask(&ana, sql).await;
            let shown = format!("{engine}: {sql}\n  got {reply:?}\n  not {expected:?}");
            differences.extend((reply.settled(sql) != expected).then_some(shown));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[tokio::test]
async fn every_function_exists_with_postgresqls_result_type() {
    let database = Database::with(TABLES).await;
    let proxy = serving(&database).await;
    let ana = proxy.client("ana", "postgres").await;
    let result = |statement: tokio_postgres::Statement| statement.columns()[0].type_().oid();
    let (mut failures, mut compared) = (Vec::new(), 0);
    for sql in ask(&database.client, CALLS).await.rows() {
        let Ok(expected) = database.client.prepare(&sql).await.map(result) else { continue };
        match ana.prepare(&sql).await.map(result).map_err(|error| state(&error)) {
            Ok(oid) if oid == expected => compared += 1,
            // It takes or gives a type that the proxy lacks.
            Err(code) if code == "0A000" || code == "42704" => {}
            other => failures.push(format!("{sql}: {other:?}, not {expected}")),
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(compared > 1000, "{compared}");
}

#[tokio::test]
async fn no_function_fails_inside_the_proxy() {
    let database = Database::with(TABLES).await;
    let proxy = serving(&database).await;
    let ana = proxy.client("ana", "embedded").await;
    let mut failures = Vec::new();
    for sql in ask(&database.client, CALLS).await.rows() {
        if let Reply::Error(code, text) = ask(&ana, &sql).await
            && ["XX000", "58000", "no reply"].contains(&code.as_str())
        {
            failures.push(format!("{sql}: {text}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[tokio::test]
async fn what_is_not_run_names_itself() {
    let database = Database::with(TABLES).await;
    let proxy = serving(&database).await;
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        for (name, arguments, expected) in [
            ("pg_current_wal_lsn", "", "0A000"),
            ("pg_notify", "'channel', null", "0A000"),
            ("pg_advisory_lock", "1", "0A000"),
            ("pg_switch_wal", "", "42501"),
            ("lo_create", "0", "0A000"),
            ("nextval", "'items'", "0A000"),
            ("current_query", "", "0A000"),
            ("pg_read_file", "'PG_VERSION'", "0A000"),
        ] {
            let (code, text) = ask(&ana, &format!("select {name}({arguments})")).await.error();
            assert!(code == expected && text.contains(name), "{engine}: {name}: {text}");
        }
    }
}

#[tokio::test]
async fn another_user_is_like_nobody() {
    let database = Database::with(TABLES).await;
    let proxy = serving(&database).await;
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        let _connected = proxy.client("bob", engine).await;
        for sql in ["select 'bob'::regrole", "select pg_has_role('bob', 'usage')"] {
            let (code, text) = ask(&ana, &sql.replace("bob", "eve")).await.error();
            assert_eq!(ask(&ana, sql).await.error(), (code, text.replace("eve\\", "bob\\")));
        }
        let sql = "select count(*), min(usesysid::regrole::text) from pg_stat_get_activity(null)";
        assert_eq!(ask(&ana, sql).await.rows(), ["1|ana"]);
    }
}

#[tokio::test]
async fn names_are_qualified_where_the_search_path_would_miss_them() {
    let database = Database::with(TABLES).await;
    let proxy = serving(&database).await;
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        ask(&ana, "select set_config('search_path', '', false)").await.rows();
        let sql =
            "select 'public.items'::regclass, 'public.items[]'::regtype, to_regclass('items')";
        assert_eq!(ask(&ana, sql).await.rows(), ["public.items|public.items[]|NULL"]);
    }
}

#[tokio::test]
async fn a_built_in_view_has_a_text_that_gives_its_rows() {
    let database = Database::with(TABLES).await;
    let proxy = serving(&database).await;
    let ana = proxy.client("ana", "postgres").await;
    let sql = "select definition from pg_views
               where viewname = 'pg_user' and definition = pg_get_viewdef('pg_user'::regclass)";
    let text = ask(&ana, sql).await.rows().concat();
    assert_eq!(ask(&ana, &text).await.rows(), ask(&ana, "table pg_user").await.rows());
}

#[tokio::test]
async fn what_could_not_be_stopped_or_printed_rightly_is_refused() {
    let database = Database::with(TABLES).await;
    let proxy = serving(&database).await;
    let ana = proxy.client("ana", "embedded").await;
    let long = "select to_regtype('int' || repeat('[]', 100000))";
    assert_eq!(ask(&ana, long).await.error().0, "54000");
    let styled = "select set_config('datestyle', 'german', false), date '2026-01-02'";
    assert_eq!(ask(&ana, styled).await.error().0, "0A000");
    let other = styled.replace("datestyle", "application_name");
    assert_eq!(ask(&ana, &other).await.rows(), ["german|2026-01-02"]);
}

#[tokio::test]
async fn an_array_of_mixed_bounds_is_sent_with_its_own_or_refused() {
    let database = Database::with(TABLES).await;
    let proxy = serving(&database).await;
    let ana = proxy.client("ana", "embedded").await;
    let sql = "select coalesce(proallargtypes, proargtypes) from pg_proc where proname = 'int4pl'";
    assert_eq!(ask(&ana, sql).await.rows(), ["[0:1]={23,23}"]);
    assert_eq!(ana.query_one(sql, &[]).await.unwrap().get::<_, Vec<u32>>(0), [23, 23]);
    assert_eq!(ask(&ana, &format!("select * from ({sql}) p")).await.error().0, "0A000");
}
