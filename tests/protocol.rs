//! The wire protocol, transactions and sessions.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_postgres::NoTls;

use crate::rig::{BOTH, Database, Proxy, Raw, Setup, ask, connect, eventually, state};

const ENDLESS: &str =
    "select max(a.id + b.id + c.id + d.id + e.id + f.id) from t a, t b, t c, t d, t e, t f";

async fn setup() -> (Database, Setup) {
    let sql = "create table t (id int primary key, name text); insert into t select n, 'row ' || n from generate_series(1, 200) n";
    let database = Database::with(sql).await;
    let setup = Setup::on_both(&database).await.contract(
        "t",
        "id; name",
        "grants: [{roles: [staff], rows: id % 2 = 0}]",
    );
    (database, setup)
}

async fn start() -> (Database, Proxy) {
    let (database, setup) = setup().await;
    (database, setup.start().await)
}

async fn running(database: &Database) -> bool {
    let sql = "select from pg_stat_activity where datname = current_database() and application_name = 'pactgate' and state = 'active'";
    !ask(&database.client, sql).await.rows().is_empty()
}

#[tokio::test]
async fn login_needs_the_password_and_does_not_tell_who_exists() {
    let (_database, mut setup) = setup().await;
    setup.config["users"]["keyless"] = json!({"roles": ["staff"]});
    setup.config["users"]["hashed"] =
        json!({"password": pactgate_proxy::auth::hash_password("secret")});
    let proxy = setup.start().await;
    assert_eq!(
        ask(&proxy.client("hashed", "postgres").await, "select current_user, current_database()")
            .await
            .rows(),
        ["hashed|postgres"]
    );
    for (url, expected) in [
        (proxy.url("ana", "postgres").replace("secret", "wrong"), "28P01"),
        (proxy.url("hashed", "postgres").replace("secret", "wrong"), "28P01"),
        (proxy.url("nobody", "postgres"), "28P01"),
        (proxy.url("keyless", "postgres"), "28P01"),
        (proxy.url("nobody", "nowhere"), "28P01"),
        (proxy.url("ana", "nowhere"), "3D000"),
    ] {
        assert_eq!(state(&connect(&url).await.unwrap_err()), expected, "{url}");
    }
}

#[tokio::test]
async fn parameters_and_results_in_binary() {
    let (_database, proxy) = start().await;
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        let sql = "select id, name || $2, id > 3, id * 0.5::float8, array[id] from t where id = any($1) order by id limit $3";
        let statement = ana.prepare(sql).await.unwrap();
        for _ in 0..7 {
            let row = ana.query_one(&statement, &[&vec![3, 4, 6], &"!", &1_i64]).await.unwrap();
            assert_eq!(
                (row.get(0), row.get(1), row.get(2), row.get(3), row.get(4)),
                (4, "row 4!", true, 2.0, vec![4])
            );
        }
        assert!(ana.query(&statement, &[&None::<Vec<i32>>, &"", &1_i64]).await.unwrap().is_empty());
        assert_eq!(state(&ana.prepare("select name + 1 from t").await.unwrap_err()), "42883");
    }
}

#[tokio::test]
async fn portals_give_rows_in_pages() {
    let (_database, proxy) = start().await;
    for engine in BOTH {
        let mut ana = proxy.client("ana", engine).await;
        let transaction = ana.transaction().await.unwrap();
        let up = transaction.bind("select id from t order by id", &[]).await.unwrap();
        let down = transaction
            .bind("select id from t where id < $1 order by id desc", &[&7])
            .await
            .unwrap();
        for (portal, limit, expected) in [
            (&up, 2, &[2, 4][..]),
            (&down, 2, &[6, 4]),
            (&up, 1, &[6]),
            (&down, i32::MAX, &[2]),
            (&down, 1, &[]),
        ] {
            let rows = transaction.query_portal(portal, limit).await.unwrap();
            assert_eq!(rows.iter().map(|row| row.get(0)).collect::<Vec<i32>>(), expected);
        }
    }
}

#[tokio::test]
async fn messages_are_answered_in_order_and_skipped_after_an_error() {
    let (_database, proxy) = start().await;
    let (bind, all, two) = (b"\0\0\0\0\0\0\0\0", b"\0\0\0\0\0", b"\0\0\0\0\x02");
    for engine in BOTH {
        let mut raw = Raw::log_in(proxy.port, engine).await;
        raw.send(b'P', b"\0select id from t where id < 7\0\0\0")
            .send(b'B', bind)
            .send(b'D', b"P\0")
            .send(b'E', two)
            .send(b'E', two);
        assert_eq!(raw.send(b'S', b"").until_ready().await, "12TDDsDCZ");
        raw.send(b'P', b"\0table nowhere\0\0\0").send(b'B', bind).send(b'E', all);
        assert_eq!(raw.send(b'S', b"").until_ready().await, "E[42P01]Z");
        raw.send(b'P', b"\0\0\0\0")
            .send(b'D', b"S\0")
            .send(b'B', bind)
            .send(b'E', all)
            .send(b'C', b"S\0")
            .send(b'E', b"gone\0\0\0\0\0");
        assert_eq!(raw.send(b'S', b"").until_ready().await, "1tn2I3E[34000]Z");
        raw.send(b'P', b"\0select $1::int\0\0\0").send(b'H', b"");
        assert_eq!(raw.next().await.unwrap().0, b'1');
        assert_eq!(raw.send(b'B', bind).send(b'S', b"").until_ready().await, "E[08P01]Z");
        assert_eq!(raw.send(b'Q', b"select '\xff'\0").until_ready().await, "E[22021]Z");
        assert_eq!(raw.send(b'Q', b"select 1; selec 2\0").until_ready().await, "E[42601]Z");
        assert_eq!(
            raw.send(b'Q', b"set application_name = 'x'; -- done\0").until_ready().await,
            "CSZ"
        );
    }
}

#[tokio::test]
async fn transactions_and_settings_behave_as_in_postgres() {
    let (database, proxy) = start().await;
    let script = "begin isolation level repeatable read|show transaction_isolation|savepoint a|set time zone 'Asia/Tokyo'\
        |select '2026-01-01Z'::timestamptz|select 1 / 0|select 1|release a|rollback to b|rollback to a|select '2026-01-01Z'::timestamptz\
        |set transaction isolation level serializable|commit|savepoint c|begin; set local timezone = 'Europe/Oslo'; show timezone\
        |commit|show timezone|set timezone = 'Europe/Oslo'; select 1 / 0|show timezone|set timezone = 'Nowhere'\
        |set search_path = elsewhere|select id from t where id = 2|select id from public.t where id = 2|discard all|select id from t where id = 2";
    for engine in BOTH {
        let (ana, direct) =
            (proxy.client("ana", engine).await, connect(&database.url()).await.unwrap());
        for sql in script.split('|') {
            assert_eq!(
                ask(&ana, sql).await.settled(sql),
                ask(&direct, sql).await.settled(sql),
                "{engine}: {sql}"
            );
        }
    }
}

#[tokio::test]
async fn a_repeatable_read_keeps_its_snapshot_while_others_share_the_pool() {
    let (database, mut setup) = setup().await;
    setup.config["databases"]["postgres"]["pool_size"] = json!(2);
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    assert_eq!(
        ask(&ana, "begin isolation level repeatable read; select count(*) from t").await.rows(),
        ["100"]
    );
    database.run("delete from t where id = 2").await;
    for hours in 1..5 {
        let sql = format!(
            "set timezone = 'Etc/GMT-{hours}'; select count(*), extract(hour from timestamptz '2026-01-01Z') from t"
        );
        assert_eq!(
            ask(&proxy.client("ana", "postgres").await, &sql).await.rows(),
            [format!("99|{hours}")]
        );
    }
    assert_eq!(ask(&ana, "select count(*) from t").await.rows(), ["100"]);
    assert_eq!(
        ask(&ana, "commit; select count(*), extract(hour from timestamptz '2026-01-01Z') from t")
            .await
            .rows(),
        ["99|0"]
    );
}

#[tokio::test]
async fn a_query_stops_when_it_is_cancelled_times_out_or_loses_its_client() {
    let (database, proxy) = start().await;
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        ask(&ana, "begin; savepoint a").await.rows();
        let cancel = async {
            loop {
                tokio::time::sleep(std::time::Duration::from_millis(200)).await;
                ana.cancel_token().cancel_query(NoTls).await.unwrap();
            }
        };
        let reply = tokio::select! { reply = ask(&ana, ENDLESS) => reply, () = cancel => panic!() };
        assert_eq!(reply.error().0, "57014");
        assert_eq!(
            ask(&ana, "rollback to a; select count(*) from t; commit").await.rows(),
            ["100"]
        );
        assert_eq!(
            ask(&ana, &format!("set statement_timeout = '50ms'; {ENDLESS}")).await.error().0,
            "57014"
        );
    }
    eventually("the engine stops", async || !running(&database).await).await;
    let mut raw = Raw::log_in(proxy.port, "postgres").await;
    raw.send(b'Q', format!("{ENDLESS}\0").as_bytes());
    raw.socket.write_all(&raw.out).await.unwrap();
    eventually("the engine starts", async || running(&database).await).await;
    drop(raw);
    eventually("the engine stops", async || !running(&database).await).await;
}

#[tokio::test]
async fn a_lost_engine_connection_is_an_error_and_the_next_query_works() {
    let (database, proxy) = start().await;
    let ana = proxy.client("ana", "postgres").await;
    ask(&ana, "begin isolation level repeatable read; savepoint a; select 1").await.rows();
    database.run("select pg_terminate_backend(pid, 60000) from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()").await;
    assert_eq!(ask(&ana, "select 1").await.error().0, "08006");
    assert_eq!(ask(&ana, "rollback to a").await.error().0, "08006");
    assert_eq!(ask(&ana, "rollback; select count(*) from t").await.rows(), ["100"]);
}

#[tokio::test]
async fn an_error_points_into_the_clients_own_text() {
    let (_database, proxy) = start().await;
    for engine in BOTH {
        let error = proxy
            .client("ana", engine)
            .await
            .simple_query("select 'é'; select id from t where id = 'é'")
            .await
            .unwrap_err();
        let position = error.as_db_error().unwrap().position().cloned();
        assert!(
            matches!(position, Some(tokio_postgres::error::ErrorPosition::Original(39..=41))),
            "{engine}: {position:?}"
        );
    }
}

#[tokio::test]
async fn mangled_messages_never_bring_the_server_down() {
    let (_database, proxy) = start().await;
    let messages: [(u8, &[u8]); 8] = [
        (b'P', b"s\0select $1::numeric, id from t where name like 'r%' order by 2 limit 3\0\0\x01\0\0\0\0"),
        (b'B', b"p\0s\0\0\x01\0\x01\0\x01\0\0\0\x0a\0\x01\0\0\0\0\0\0\0\x07\0\x01\0\x01"),
        (b'D', b"Pp\0"),
        (b'E', b"p\0\0\0\0\x02"),
        (b'C', b"Ss\0"),
        (b'Q', b"select interval '1 day' * 2, E'\\u00e9', (array[1])[1] from t a join t b using (id) limit 1\0"),
        (b'Q', b"begin; savepoint a; set timezone = 'UTC'; rollback to a; end\0"),
        (b'S', b""),
    ];
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..60 {
        let mut raw = Raw::log_in(proxy.port, BOTH.choose(&mut rng).unwrap()).await;
        for (tag, body) in messages.iter().cycle().take(48) {
            let mut body = body.to_vec();
            match (rng.random_range(0..6), rng.random_range(0..=body.len())) {
                (0, at) => body.truncate(at),
                (1 | 2, at) => body.insert(at, *b"\0\xff(',.9-$\"".choose(&mut rng).unwrap()),
                _ => {}
            }
            raw.send(*tag, &body);
        }
        raw.send(rng.random(), b"").send(b'X', b"");
        while raw.next().await.is_some() {}
    }
    for greeting in [
        &b"\x7f\xff\xff\xff\0\x03\0\0"[..],
        b"\0\0\0\0",
        b"GET / HTTP/1.1\r\n\r\n",
        b"\0\0\0\x09\0\x03\0\0\xff",
    ] {
        let mut socket = tokio::net::TcpStream::connect(("127.0.0.1", proxy.port)).await.unwrap();
        socket.write_all(greeting).await.unwrap();
        let _ = socket.read_to_end(&mut Vec::new()).await;
    }
    assert_eq!(
        ask(&proxy.client("ana", "postgres").await, "select count(*) from t").await.rows(),
        ["100"]
    );
}
