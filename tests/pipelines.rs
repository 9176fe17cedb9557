//! A client's batch goes to PostgreSQL as one, and is answered as if each query had gone alone.

use std::collections::HashSet;

use postgres_protocol::message::frontend;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_postgres::error::SqlState;
use tokio_postgres::{NoTls, Statement};

use crate::rig::{Database, PgBouncer, Proxy, Raw, Setup, ask, dataset, eventually};

/// `begun()` tells one engine transaction from another, and waits while a test holds lock 1.
const DATA: &str = "
    create table t (id int primary key, name text);
    insert into t select n, 'row ' || n from generate_series(1, 200) n;
    create function begun() returns text stable language sql
      as $$ select pg_advisory_xact_lock_shared(1); select now()::text $$;
    create function slow() returns text stable language sql
      as $$ select pg_sleep(0.05); select now()::text $$";

/// The statements that every client here prepares, each under its letter.
const STATEMENTS: [(&str, &str); 7] = [
    ("n", "select name from t where id = $1"),
    ("d", "select 100 / (id - 7) from t where id = $1"),
    ("b", "select begun() from t where id = $1"),
    ("w", "select repeat(name, 400) from t where id = $1"),
    ("s", "select slow() from t where id = $1"),
    ("r", "select repeat(name, $1) from t where id = 1"),
    ("z", "select timestamptz 'epoch' + id * interval '1 day' from t where id = $1"),
];

async fn setup() -> (Database, Setup) {
    let database = Database::with(DATA).await;
    let mut setup =
        Setup::on_postgres(&database).contract("t", "id; name", "grants: [{roles: [staff]}]");
    setup.config["databases"]["postgres"]["pool_size"] = json!(1);
    setup.config["databases"]["postgres"]["allow_functions"] = json!(["begun", "slow"]);
    // What the cache keeps out of a batch depends on how long queries take.
    setup.config["limits"]["result_cache"] = json!(0);
    (database, setup)
}

async fn prepared(mut raw: Raw) -> Raw {
    for (name, sql) in STATEMENTS {
        frontend::parse(name, sql, [], &mut raw.out).unwrap();
    }
    assert_eq!(raw.send(b'S', b"").until_ready().await, "1111111Z");
    raw
}

async fn client(proxy: &Proxy) -> Raw {
    prepared(Raw::log_in(proxy.port, "postgres").await).await
}

async fn direct(database: &Database) -> Raw {
    let socket = TcpStream::connect(format!("127.0.0.1:{}", database.port)).await.unwrap();
    let mut raw = Raw { socket, out: Default::default() };
    let parameters = [("user", "postgres"), ("database", database.name.as_str())];
    frontend::startup_message(parameters, &mut raw.out).unwrap();
    raw.until_ready().await;
    prepared(raw).await
}

fn bind(raw: &mut Raw, statement: &str, value: Option<&str>) {
    let mut body = format!("\0{statement}\0\0\0\0").into_bytes();
    body.push(value.is_some().into());
    if let Some(value) = value {
        body.extend(u32::try_from(value.len()).unwrap().to_be_bytes());
        body.extend(value.bytes());
    }
    body.extend([0, 0]);
    raw.send(b'B', &body);
}

/// Writes the steps of a script, which commas part, and gives the number of its `Sync`s. `n 3` runs
/// a statement with a value, and `N 3` describes it too. `u 3` is the unnamed one, which `p 3`
/// parses first. `!SQL` parses and runs that.
fn write(raw: &mut Raw, script: &str) -> usize {
    for step in script.split(", ") {
        match (step.strip_prefix('!'), step.split_once(' ')) {
            (Some(sql), _) => {
                frontend::parse("", sql, [], &mut raw.out).unwrap();
                bind(raw, "", None);
            }
            (None, Some((letter, value))) => {
                if letter == "p" {
                    frontend::parse("", STATEMENTS[0].1, [23], &mut raw.out).unwrap();
                }
                bind(raw, &letter.to_lowercase().replace(['p', 'u'], ""), Some(value));
                if letter != letter.to_lowercase() {
                    raw.send(b'D', b"P\0");
                }
            }
            _ if step == "sync" => {
                raw.send(b'S', b"");
                continue;
            }
            _ => assert_eq!(step, "again"),
        }
        raw.send(b'E', &[0; 5]);
    }
    script.matches("sync").count()
}

/// The replies up to so many `ReadyForQuery`s, without what may differ from PostgreSQL's.
async fn read(raw: &mut Raw, mut syncs: usize) -> Vec<String> {
    let mut replies = Vec::new();
    while syncs > 0 {
        let (tag, body) = raw.next().await.unwrap();
        syncs -= usize::from(tag == b'Z');
        let shown = match tag {
            b'S' | b'N' => continue,
            b'T' => &[][..],
            b'D' => &body[6..],
            b'E' => {
                body.split(|byte| *byte == 0).find_map(|field| field.strip_prefix(b"C")).unwrap()
            }
            _ => body.strip_suffix(&[0]).unwrap_or(&body[..]),
        };
        replies.push(format!("{}{}", char::from(tag), String::from_utf8_lossy(shown)));
    }
    replies
}

async fn run(raw: &mut Raw, script: &str) -> Vec<String> {
    let syncs = write(raw, script);
    read(raw, syncs).await
}

/// Runs each statement by itself, which prepares it on the engine.
async fn warm(raw: &mut Raw) {
    for _ in 0..3 {
        for step in ["n 1", "d 1", "b 1", "w 1", "z 1", "p 1", "!select name from t where id = 1"] {
            run(raw, &format!("{step}, sync")).await;
        }
    }
}

/// Waits until the script's queries all run in one transaction of the engine's.
async fn batched(raw: &mut Raw, script: &str) {
    eventually(script, async || {
        let replies = run(raw, script).await;
        let times = replies.iter().filter(|reply| reply.starts_with("D2"));
        times.collect::<HashSet<_>>().len() == 1
    })
    .await;
}

/// The process that waits for a lock, once its transaction is so many seconds old.
async fn waiter(database: &Database, seconds: u32) -> String {
    let sql = format!(
        "select pid from pg_stat_activity where datname = current_database() \
         and wait_event = 'advisory' and xact_start < now() - interval '{seconds} s'"
    );
    let mut process = String::new();
    eventually("a wait", async || {
        process = ask(&database.client, &sql).await.rows().concat();
        !process.is_empty()
    })
    .await;
    process
}

async fn answers_as_postgres_does(database: &Database, proxy: &Proxy) {
    let (mut ours, mut theirs) = (client(proxy).await, direct(database).await);
    batched(&mut ours, "B 1, B 2, B 3, sync").await;
    batched(&mut ours, "b 1, sync, b 2, sync, b 3, sync").await;
    batched(&mut ours, "!begin, b 1, p 2, b 3, !commit, sync").await;
    // However long a round trip takes.
    batched(&mut ours, "s 1, s 2, s 3, sync").await;
    let long = Vec::from_iter((0..700).map(|id| format!("w {}", id % 250))).join(", ") + ", sync";
    for script in [
        "N 1, n 900, N 3, D 4, n 5, sync",
        "p 1, p 2, u 3, n 4, u 5, sync, u 6, u 7, sync",
        "!select name from t where id = 2, !select name from t where id = 3, p 4, sync",
        "n 1, D 7, n 3, sync, n 4, sync",
        "d 7, n 2, sync",
        "n 1, n 2, d 7, sync",
        "n 1, sync, d 7, sync, n 3, sync, d 7, n 4, sync, n 5, sync",
        "p 1, d 7, !select name from t where id = 9, sync, u 2, sync",
        "!begin, n 1, n 2, sync, again, n 3, n 4, again, !commit, sync",
        "n 1, n 2, sync, again, sync",
        "!begin, n 1, sync, d 7, sync, n 3, sync, n 4, sync, !rollback, sync",
        "n 1, n 2, x 3, n 4, sync",
        "n 1, n 2, !table nowhere, n 4, sync",
        "!set timezone = 'UTC', z 1, z 2, !set timezone = 'Asia/Tokyo', z 3, z 4, sync",
        "!begin, !set local timezone = 'Europe/Oslo', z 1, z 2, !commit, z 3, z 4, sync",
        "!set timezone = 'UTC', z 1, d 7, sync, z 2, z 3, sync",
        "r 1, r 2, n 3, r 4, n 5, sync",
        "r 1, r 250000, n 3, sync",
        "r 250000, r 2, n 3, sync",
        long.as_str(),
    ] {
        warm(&mut ours).await;
        warm(&mut theirs).await;
        assert_eq!(run(&mut ours, script).await, run(&mut theirs, script).await, "{script:.90}");
    }
}

#[tokio::test]
async fn a_batch_is_answered_as_postgres_answers_it() {
    let (database, mut setup) = setup().await;
    setup.config["limits"]["result_cache"] = json!("1MB");
    answers_as_postgres_does(&database, &setup.start().await).await;
}

#[tokio::test]
async fn a_batch_is_answered_so_behind_a_pooler_too() {
    let (database, mut setup) = setup().await;
    let pooler = PgBouncer::before(&database, &setup, "postgres", "pool_mode = transaction").await;
    setup.config["databases"]["postgres"]["url"] = json!(pooler.url);
    answers_as_postgres_does(&database, &setup.start().await).await;
}

#[tokio::test]
async fn a_query_that_was_recorded_and_then_skipped_says_so() {
    let (_database, setup) = setup().await;
    let proxy = setup.start().await;
    let mut raw = client(&proxy).await;
    eventually("a skipped query", async || {
        warm(&mut raw).await;
        run(&mut raw, "n 1, d 7, w 3, sync").await;
        // Its record takes the outcomes before it to the file.
        run(&mut raw, "n 1, sync").await;
        let files = std::fs::read_dir(proxy.setup.path("state/audit")).unwrap();
        let mut paths = files.map(|file| file.unwrap().path());
        let log = paths.find(|path| path.extension().is_some_and(|end| end == "jsonl")).unwrap();
        let log = std::fs::read_to_string(log).unwrap();
        let records: Vec<Value> = log.lines().flat_map(serde_json::from_str).collect();
        let Some(skipped) = records.iter().find(|record| record["sqlstate"] == "25P02") else {
            return false;
        };
        let last = skipped["statement"].as_u64().unwrap();
        for (seq, sql, state, rows) in [
            (last - 2, "name", Value::Null, 1),
            (last - 1, "/", json!("22012"), 0),
            (last, "repeat", json!("25P02"), 0),
        ] {
            let with = |key: &str| records.iter().find(|record| record[key] == seq).unwrap();
            assert!(with("seq")["sql"].as_str().unwrap().contains(sql));
            let outcome = with("statement");
            assert_eq!((&outcome["sqlstate"], &outcome["rows"]), (&state, &json!(rows)));
        }
        true
    })
    .await;
}

#[tokio::test]
async fn a_timeout_is_that_of_the_query_that_waits() {
    let (database, setup) = setup().await;
    let proxy = setup.start().await;
    let mut raw = client(&proxy).await;
    batched(&mut raw, "n 1, b 2, b 3, sync").await;
    run(&mut raw, "!set statement_timeout = '3s', sync").await;
    // On a busy machine any query may time out.
    eventually("a timeout of the second query", async || {
        warm(&mut raw).await;
        database.run("select pg_advisory_lock(1)").await;
        let replies = run(&mut raw, "n 1, b 2, n 3, sync, n 4, sync").await.join(" ");
        database.run("select pg_advisory_unlock(1)").await;
        replies == "2 Drow 1 CSELECT 1 2 E57014 ZI 2 Drow 4 CSELECT 1 ZI"
    })
    .await;
}

#[tokio::test]
async fn a_query_that_turns_slow_is_answered_and_near_its_timeout_is_not_begun_again() {
    let (database, setup) = setup().await;
    let proxy = setup.start().await;
    let mut raw = client(&proxy).await;
    for (timeout, may_begin_again) in [("59s", false), ("1h", true)] {
        run(&mut raw, &format!("!set statement_timeout = '{timeout}', sync")).await;
        warm(&mut raw).await;
        batched(&mut raw, "n 1, b 2, b 3, n 4, sync").await;
        database.run("select pg_advisory_lock(1)").await;
        let release = async {
            let (first, later) = (waiter(&database, 0).await, waiter(&database, 2).await);
            assert!(may_begin_again || first == later);
            database.run("select pg_advisory_unlock(1)").await;
        };
        let (mut replies, ()) = tokio::join!(run(&mut raw, "n 1, b 2, n 3, sync"), release);
        assert!(replies.remove(4).starts_with("D2"));
        assert_eq!(replies.join(" "), "2 Drow 1 CSELECT 1 2 CSELECT 1 2 Drow 3 CSELECT 1 ZI");
    }
}

#[tokio::test]
async fn a_cancel_fails_the_query_that_waits() {
    let (database, setup) = setup().await;
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    let name = ana.prepare(STATEMENTS[0].1).await.unwrap();
    let begun = ana.prepare(STATEMENTS[2].1).await.unwrap();
    let failure = async |statement: &Statement| {
        ana.query(statement, &[&1_i32]).await.err().map(|error| error.code().unwrap().clone())
    };
    // The driver sends these together, each with a `Sync`.
    let batch = async || tokio::join!(failure(&name), failure(&begun), failure(&name));
    for timeout in ["1h", "59s"] {
        ana.batch_execute(&format!("set statement_timeout = '{timeout}'")).await.unwrap();
        for _ in 0..4 {
            assert_eq!(batch().await, (None, None, None));
        }
        database.run("select pg_advisory_lock(1)").await;
        let cancel = async {
            waiter(&database, 0).await;
            ana.cancel_token().cancel_query(NoTls).await.unwrap();
        };
        let (failures, ()) = tokio::join!(batch(), cancel);
        assert_eq!(failures, (None, Some(SqlState::QUERY_CANCELED), None), "{timeout}");
        database.run("select pg_advisory_unlock(1)").await;
    }
}

#[tokio::test]
async fn a_revocation_reaches_the_queries_that_are_on_their_way() {
    let (database, setup) = setup().await;
    let proxy = setup.start().await;
    let mut raw = client(&proxy).await;
    warm(&mut raw).await;
    batched(&mut raw, "b 1, n 2, b 3, sync").await;
    database.run("select pg_advisory_lock(1)").await;
    let revoke = async {
        waiter(&database, 0).await;
        let contract = dataset("t", "id; name", "grants: [{roles: [staff], rows: id <> 2}]");
        proxy.reloaded(|setup| setup.write("contracts/t.yaml", contract)).await;
        database.run("select pg_advisory_unlock(1)").await;
    };
    let (replies, ()) = tokio::join!(run(&mut raw, "b 1, n 2, n 3, sync"), revoke);
    assert_eq!(replies[2..].join(" "), "CSELECT 1 2 CSELECT 0 2 Drow 3 CSELECT 1 ZI");
}

#[tokio::test]
async fn a_batch_cannot_change_the_role_and_read() {
    let (_database, setup) = setup().await;
    let mut setup = setup.user("ben", &["staff"], json!({"team": "red"}));
    setup.config["users"]["ana"]["may_act_as"] = json!(["ben"]);
    let proxy = setup.start().await;
    let mut raw = client(&proxy).await;
    for script in ["n 1, n 2, !set role ben, sync", "!set role ben, n 1, n 2, sync"] {
        warm(&mut raw).await;
        let replies = run(&mut raw, script).await;
        assert!(replies.join(" ").ends_with("E42501 ZI"), "{replies:?}");
    }
}
