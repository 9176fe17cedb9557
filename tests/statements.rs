//! Cursors, `PREPARE`, `COPY` and `EXPLAIN`, on both engines and on PostgreSQL itself.

use futures::TryStreamExt;
use tokio_postgres::Client;

use crate::rig::{BOTH, Database, Proxy, Raw, Setup, ask};

/// Directly, the view `t` shows what the contract shows through the proxy.
async fn start() -> (Database, Proxy) {
    let sql = "create table t (id int primary key, name text);
        insert into t select n, 'row ' || n from generate_series(1, 20) n;
        insert into t values (22, null), (24, ''), (26, E'a,\"b\"\\t\\\\\\n|');
        create schema visible; create view visible.t as select * from t where id % 2 = 0";
    let database = Database::with(sql).await;
    let setup = Setup::on_both(&database).await;
    let grants = "grants: [{roles: [staff], rows: id % 2 = 0}]";
    let proxy = setup.contract("t", "id; name", grants).start().await;
    ask(&database.client, "set search_path = visible").await.rows();
    (database, proxy)
}

async fn copied(client: &Client, sql: &str) -> Vec<bytes::Bytes> {
    client.copy_out(sql).await.unwrap().try_collect().await.unwrap()
}

#[tokio::test]
async fn cursors_and_prepared_statements_answer_as_postgres_does() {
    let script = "declare c cursor for table t; begin;
        declare c no scroll cursor for select * from t order by id; fetch c; fetch 2 from c;
        move 2 in c; fetch relative 2 c; fetch absolute 9 c; fetch all c; fetch next c; close c;
        fetch c; rollback; begin; declare c cursor for select nope from t; rollback; begin;
        declare c no scroll cursor for select id from t order by id; fetch 2 c; fetch prior c;
        rollback; begin; declare c cursor for select id from t order by id; fetch 2 c;
        move backward all in c; fetch 3 c; close all; commit;
        prepare p(int) as select id from t where id < $1 order by id; prepare p as select 1;
        execute p(7); execute p(6.5); execute p('5'); execute p(-1); execute p(null);
        execute p('9'::bigint); execute p(true); execute p('x'); execute p; deallocate p;
        execute p(1); unlisten *; discard plans; discard temp; explain table nowhere;
        declare h no scroll cursor with hold for select id from t order by id; fetch 2 h; begin;
        savepoint s; fetch h; declare g cursor with hold for table t; rollback; fetch g; fetch 2 h;
        begin; declare g cursor with hold for select id from t order by 1 desc; fetch g; commit;
        select count(*) from t; fetch 2 g; fetch all h; close h; fetch h; discard all; fetch g;
        set search_path = visible, public;
        declare h cursor with hold for select id from t order by id; begin; fetch 2 h;
        select 1 / (id - 2) from t; rollback; fetch 2 h; begin; declare c cursor for select id,
        extract(epoch from '2020-01-01'::timestamptz)::int from t order by id;
        set timezone = 'Asia/Tokyo'; fetch c; set search_path = nowhere; fetch c;
        select current_schema(); select has_type_privilege('nothing', 'usage'); rollback;
        select has_column_privilege('t', 'nothing', 'select')";
    let (database, proxy) = start().await;
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        for sql in script.split(';') {
            let expected = ask(&database.client, sql).await.settled(sql);
            assert_eq!(ask(&ana, sql).await.settled(sql), expected, "{engine}: {sql}");
        }
    }
}

#[tokio::test]
async fn copy_gives_the_messages_that_postgres_gives() {
    let (database, proxy) = start().await;
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        for options in [
            "",
            "(format binary)",
            "(format csv, header, force_quote (name))",
            "(delimiter '|', null 'none', encoding 'utf8')",
            "with csv header quote as '''' escape '\\' force quote *",
        ] {
            for least in [0, 99] {
                let sql = format!(
                    "copy (select * from t where id > {least} order by id) to stdout {options}"
                );
                assert_eq!(copied(&ana, &sql).await, copied(&database.client, &sql).await, "{sql}");
            }
        }
        assert_eq!(copied(&ana, "copy t (id) to stdout").await.len(), 13);
    }
}

#[tokio::test]
async fn a_cursor_takes_parameters_and_is_a_portal() {
    let (_database, proxy) = start().await;
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        ana.batch_execute("begin").await.unwrap();
        let sql = "declare c cursor for select id from t where id > $1 order by id";
        ana.execute(sql, &[&5]).await.unwrap();
        assert_eq!(ana.query_one("fetch c", &[]).await.unwrap().get::<_, i32>(0), 6);
        assert_eq!(ask(&ana, "fetch c").await.error().0, "0A000");

        let mut raw = Raw::log_in(proxy.port, engine).await;
        raw.send(b'Q', b"begin; declare c cursor for table t\0");
        assert_eq!(raw.until_ready().await, "CCZ");
        assert_eq!(raw.send(b'D', b"Pc\0").send(b'S', b"").until_ready().await, "TZ");
    }
}

#[tokio::test]
async fn explain_shows_no_policy_and_the_rest_is_refused() {
    let (_database, proxy) = start().await;
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        assert_eq!(
            ask(&ana, "explain verbose table t").await.rows(),
            ["Governed Query (runs on the engine)", "  Output: id, name"]
        );
        let plan = ask(&ana, "explain (format json) table t").await.rows().concat();
        let plan: serde_json::Value = serde_json::from_str(&plan).unwrap();
        assert_eq!(plan[0]["Plan"]["Node Type"], "Governed Query");
        for (sql, expected) in [
            ("explain analyze table t", "0A000"),
            ("listen a", "0A000"),
            ("copy t from stdin", "25006"),
            ("copy t to 'file'", "42501"),
            ("copy t to program 'true'", "42501"),
            ("create temp table a (id int)", "25006"),
            ("select 1 into temp a", "25006"),
        ] {
            assert_eq!(ask(&ana, sql).await.error().0, expected, "{sql}");
        }
    }
}

#[tokio::test]
async fn a_cursor_over_the_catalog_does_not_outlive_a_grant() {
    let (_database, proxy) = start().await;
    let ana = proxy.client("ana", "postgres").await;
    let sql = "declare c cursor with hold for select attname from pg_attribute
        where attrelid = 't'::regclass and attnum > 0 order by attnum; fetch c";
    assert_eq!(ask(&ana, sql).await.rows(), ["id"]);
    proxy.reloaded(|setup| std::fs::remove_file(setup.path("contracts/t.yaml")).unwrap()).await;
    assert_eq!(ask(&ana, "fetch c").await.error().0, "55000");
}
