//! The result cache gives only what the engine would give at that moment.

use std::process::{Child, Command};

use futures::future::join_all;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::json;
use tokio_postgres::{Client, NoTls};

use crate::rig::{
    Database, PgBouncer, Proxy, Raw, Setup, ask, connect, dataset, eventually, program,
};

const TABLES: &str = "
    create table t (id int primary key, team text, word text, at timestamptz, n int);
    insert into t select n, (array['red', 'blue'])[n % 2 + 1], 'today',
      timestamptz '2026-01-01 00:00Z' + n * interval '1 hour', n from generate_series(1, 20) n;
    create table members (who text, team text);
    insert into members values ('ana', 'red'), ('bo', 'blue')";
const COLUMNS: &str = "id; team; word; at; n";
const OPEN: &str = "grants: [{roles: [staff]}]";
const BY_TEAM: &str = "grants: [{roles: [staff],
    rows: 'team in (select team from members where who = principal.name)'}]";

/// A condition that is true, and makes a query worth keeping.
const COSTLY: &str = "(select count(*) from generate_series(1, 200000)) > 0";

/// A PostgreSQL for one test alone, since a commit in any database of a server is a new version.
struct Server {
    folder: tempfile::TempDir,
    process: Child,
    database: Database,
}

/// One of PostgreSQL's programs, which refuse to run as root.
fn command(name: &str, folder: &tempfile::TempDir) -> Command {
    use std::os::unix::fs::MetadataExt;
    use std::os::unix::process::CommandExt;
    const NOBODY: u32 = 65534;
    let mut command = Command::new(program(name));
    if [0, NOBODY].contains(&folder.path().metadata().unwrap().uid()) {
        std::os::unix::fs::chown(folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(folder.path()).args(["-D", "data"]);
    command
}

impl Server {
    async fn with(sql: &str) -> Self {
        let server = Self::made_by("initdb", "-N -A trust -U postgres -E UTF8 --locale=C").await;
        server.database.run(sql).await;
        server
    }

    async fn standby(&self) -> Self {
        let primary = format!("-h 127.0.0.1 -p {} -U postgres", self.database.port);
        Self::made_by("pg_basebackup", &format!("{primary} -R -N -c fast")).await
    }

    async fn made_by(maker: &str, arguments: &str) -> Self {
        // Under /tmp, because the server may run as another user.
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let made = command(maker, &folder).args(arguments.split(' ')).output().unwrap();
        assert!(made.status.success(), "{made:?}");
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let settings = "-h 127.0.0.1 -F -c unix_socket_directories= -c autovacuum=off -c jit=off \
                        -c shared_buffers=16MB -c log_min_messages=panic -p";
        let mut postgres = command("postgres", &folder);
        postgres.args(settings.split(' ')).arg(port.to_string());
        let process = postgres.spawn().unwrap();
        let url = format!("postgres://postgres@127.0.0.1:{port}/postgres");
        eventually("PostgreSQL listens", async || connect(&url).await.is_ok()).await;
        let client = connect(&url).await.unwrap();
        let database = Database { name: "postgres".to_owned(), port: port.to_string(), client };
        Self { folder, process, database }
    }

    fn setup(&self) -> Setup {
        let mut setup = Setup::on_postgres(&self.database)
            .user("bo", &["staff"], json!({}))
            .contract("t", COLUMNS, BY_TEAM)
            .contract("members", "who; team", OPEN);
        setup.config["http"] = json!("127.0.0.1:0");
        setup
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = command("pg_ctl", &self.folder).args(["-m", "immediate", "stop"]).output();
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

async fn counted(proxy: &Proxy, result: &str) -> f64 {
    proxy.metric(&format!("result_cache_total{{result=\"{result}\"}}")).await.unwrap()
}

/// Repeats a request until the cache answers it, and gives that answer. On a busy machine a
/// version can take as long as a query, and then the query is not kept at once.
pub async fn from_cache<T>(proxy: &Proxy, mut request: impl AsyncFnMut() -> T) -> T {
    let mut answer = None;
    eventually("a hit", async || {
        let before = counted(proxy, "hit").await;
        answer = Some(request().await);
        counted(proxy, "hit").await > before
    })
    .await;
    answer.unwrap()
}

async fn kept(proxy: &Proxy, client: &Client, sql: &str) -> Vec<String> {
    from_cache(proxy, async || ask(client, sql).await.rows()).await
}

async fn assert_never_kept(proxy: &Proxy, client: &Client, sql: &str) {
    let before = counted(proxy, "hit").await;
    for _ in 0..3 {
        ask(client, sql).await.rows();
    }
    assert_eq!(counted(proxy, "hit").await, before, "{sql}");
}

fn sum() -> String {
    format!("select sum(n) from t where {COSTLY}")
}

#[tokio::test]
async fn a_hit_is_audited_and_lasts_until_the_next_commit() {
    let server = Server::with(TABLES).await;
    let proxy = server.setup().start().await;
    let (ana, bo) = (proxy.client("ana", "postgres").await, proxy.client("bo", "postgres").await);
    let mut asked = 0;
    let counting = async || {
        asked += 1;
        ask(&ana, &sum()).await.rows()
    };
    assert_eq!(from_cache(&proxy, counting).await, ["110"]);
    let records = "select count(*) + 1000 from statements where sql like '%generate_series%'";
    let audited = proxy.setup.run(&["audit", "query", records]);
    let expected = (1000 + asked).to_string();
    assert!(String::from_utf8_lossy(&audited.stdout).contains(&expected), "{audited:?}");
    assert_eq!(kept(&proxy, &bo, &sum()).await, ["100"]);

    for (change, total) in [
        ("update t set n = n + 1", "120"),
        ("update members set team = 'blue'", "110"),
        ("truncate t", "NULL"),
    ] {
        server.database.run(&format!("begin; {change}")).await;
        if !change.starts_with("truncate") {
            assert_ne!(kept(&proxy, &ana, &sum()).await, [total]);
        }
        server.database.run("commit").await;
        assert_eq!(ask(&ana, &sum()).await.rows(), [total], "{change}");
    }
}

#[tokio::test]
async fn each_protocol_and_style_gets_its_own_answer() {
    let server = Server::with(TABLES).await;
    let proxy = server.setup().start().await;
    let ana = proxy.client("ana", "postgres").await;
    let sql = format!("select sum(n) from t where id > $1 and {COSTLY}");
    let prepared = ana.prepare(&sql).await.unwrap();
    ask(&ana, "begin").await.rows();
    for (least, total) in [(0, 110), (18, 20)] {
        let request = async || ana.query_one(&prepared, &[&least]).await.unwrap().get::<_, i64>(0);
        assert_eq!(from_cache(&proxy, request).await, total);
    }
    ask(&ana, "commit").await.rows();

    let first = format!("select min(at)::date, coalesce(null, 'unknown') from t where {COSTLY}");
    for (setting, day) in [
        ("timezone = 'UTC'", "2026-01-01"),
        ("timezone = 'America/Lima'", "2025-12-31"),
        ("datestyle = 'German'", "31.12.2025"),
    ] {
        ask(&ana, &format!("set {setting}")).await.rows();
        assert_eq!(kept(&proxy, &ana, &first).await, [format!("{day}|unknown")]);
    }

    let mut raw = Raw::log_in(proxy.port, "postgres").await;
    let parse = format!("\0select id from t where id < 5 and {COSTLY}\0\0\0");
    let mut at_most = async |rows: u8| {
        raw.send(b'P', parse.as_bytes()).send(b'B', &[0; 8]).send(b'D', b"P\0");
        raw.send(b'E', &[0, 0, 0, 0, rows]).send(b'S', b"").until_ready().await
    };
    assert_eq!(from_cache(&proxy, async || at_most(3).await).await, "12TDDCZ");
    assert_eq!(at_most(2).await, "12TDDsZ");

    server.database.run("alter table t alter n type numeric").await;
    let error = ana.query_one(&prepared, &[&0]).await.unwrap_err();
    assert_eq!(crate::rig::state(&error), "0A000");
}

#[tokio::test]
async fn a_transaction_keeps_its_own_snapshot() {
    let server = Server::with(TABLES).await;
    let proxy = server.setup().start().await;
    let (old, new) = (proxy.client("ana", "postgres").await, proxy.client("ana", "postgres").await);
    kept(&proxy, &new, &sum()).await;
    ask(&old, "begin isolation level repeatable read").await.rows();
    assert_eq!(ask(&old, &sum()).await.rows(), ["110"]);
    server.database.run("update t set n = 1").await;
    assert_eq!(kept(&proxy, &new, &sum()).await, ["10"]);
    assert_eq!(ask(&old, &sum()).await.rows(), ["110"]);
}

#[tokio::test]
async fn row_security_counts_only_if_it_binds_the_login() {
    let server = Server::with(&format!(
        "{TABLES}; create role reader login bypassrls; grant select on t, members to reader;
         alter table t enable row level security; create policy timed on t using (at < now())"
    ))
    .await;
    let mut setup = server.setup();
    let url = format!("postgres://reader@127.0.0.1:{}/postgres", server.database.port);
    setup.config["databases"]["postgres"]["url"] = json!(url);
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    assert_eq!(kept(&proxy, &ana, &sum()).await, ["110"]);
    server.database.run("alter role reader nobypassrls").await;
    assert_never_kept(&proxy, &ana, &sum()).await;
}

#[tokio::test]
async fn what_can_change_without_a_commit_is_never_kept() {
    let server = Server::with(&format!(
        "{TABLES}; create sequence counter;
         create function one() returns int immutable language sql as 'select 1';
         create table guarded as select 1 as n; alter table guarded enable row level security;
         create view secured as table guarded;
         create table parent (n int);
         create table timed as select 1 as n, now() as at;
         create table salted as select 1 as n, 'a'::text as word;
         create view plain as select count(*)::int as n from generate_series(1, 3);
         create view clock as select extract(second from now())::int as n;
         create view nested as table clock;
         create view counted as select last_value::int as n from counter;
         create view system as select relpages as n from pg_class;
         create view parsed as select word::date - date '2026-01-01' as n
           from (select 'today'::text as word offset 0) words"
    ))
    .await;
    let salted = "grants: [{roles: [staff], masks: {word: sha-256-query-local}}]";
    let mut setup = server
        .setup()
        .contract("timed", "n; at", "grants: [{roles: [staff], rows: at < now()}]")
        .contract("salted", "n; word", salted);
    let others = ["secured", "clock", "nested", "counted", "system", "parsed"];
    for name in others.into_iter().chain(["plain", "parent"]) {
        setup = setup.contract(name, "n", OPEN);
    }
    setup.config["databases"]["postgres"]["allow_functions"] = json!(["one"]);
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    let of = |value: &str, source: &str| format!("select {value} from {source} where {COSTLY}");
    for value in [
        "now()",
        "current_date",
        "random()",
        "age(at)",
        "at > 'yesterday'",
        "word::date",
        "date(word)",
        "('to' || 'day')::date",
        "at::time at time zone 'Europe/Oslo'",
        "one()",
        "current_setting('application_name')",
    ] {
        assert_never_kept(&proxy, &ana, &of(value, "t")).await;
    }
    for source in others.into_iter().chain(["timed", "t tablesample system (50)", "t, pg_am"]) {
        assert_never_kept(&proxy, &ana, &of("n", source)).await;
    }
    assert_never_kept(&proxy, &ana, &of("word", "salted")).await;
    for _ in 0..3 {
        ana.query(&of("$1::text::date is null", "t"), &[&"today"]).await.unwrap();
        ana.query(&of("$1::text", "t"), &[&"today"]).await.unwrap();
        assert_eq!(ask(&ana, &of("1 / (n - 20)", "t")).await.error().0, "22012");
    }
    assert_eq!(counted(&proxy, "hit").await, 0.0);

    // The survey does not see these changes.
    for (source, change) in [
        ("plain", "create or replace view plain as select random()::int as n"),
        (
            "parent",
            "create extension file_fdw; create server files foreign data wrapper file_fdw;
             create foreign table child () inherits (parent) server files
               options (filename '/dev/null')",
        ),
    ] {
        kept(&proxy, &ana, &of("count(*)", source)).await;
        server.database.run(change).await;
        assert_never_kept(&proxy, &ana, &of("count(*)", source)).await;
    }
}

#[tokio::test]
async fn a_setting_of_the_server_is_part_of_the_version() {
    let server = Server::with(TABLES).await;
    let proxy = server.setup().start().await;
    let ana = proxy.client("ana", "postgres").await;
    let sql = format!("select count(*) from t where (word = null) is null and {COSTLY}");
    server.database.run("alter system set transform_null_equals = on").await;
    assert_eq!(kept(&proxy, &ana, &sql).await, ["10"]);
    server.database.run("select pg_reload_conf()").await;
    let shown = async || ask(&server.database.client, "show transform_null_equals").await.rows();
    eventually("the reload", async || shown().await == ["on"]).await;
    let before = counted(&proxy, "hit").await;
    ask(&ana, &sql).await.rows();
    assert_eq!(counted(&proxy, "hit").await, before);
}

#[tokio::test]
async fn a_standby_that_lists_no_running_transaction_hides_no_commit() {
    let primary = Server::with(TABLES).await;
    let standby = primary.standby().await;
    let replayed = async |sql: &str, value: &str| {
        let shows = async || ask(&standby.database.client, sql).await.rows() == [value];
        eventually("the replay", shows).await;
    };
    let proxy = standby.setup().start().await;
    let ana = proxy.client("ana", "postgres").await;
    assert_eq!(kept(&proxy, &ana, &sum()).await, ["110"]);

    // The commit of the middle one of three changes neither bound of the snapshot.
    let url = primary.database.url();
    let (oldest, middle) = (connect(&url).await.unwrap(), connect(&url).await.unwrap());
    ask(&oldest, "begin; insert into members values ('cy', 'red')").await.rows();
    ask(&middle, "begin; update t set n = 1").await.rows();
    primary.database.run("insert into members values ('di', 'red')").await;
    replayed("select count(*) from members", "3").await;
    assert_never_kept(&proxy, &ana, &sum()).await;
    ask(&middle, "commit").await.rows();
    replayed("select max(n) from t", "1").await;
    assert_eq!(ask(&ana, &sum()).await.rows(), ["10"]);
    ask(&oldest, "commit").await.rows();
    assert_eq!(kept(&proxy, &ana, &sum()).await, ["10"]);
}

#[tokio::test]
async fn a_revoked_privilege_ends_a_kept_result() {
    let grant = "create role reader login; grant select on t, members to reader";
    let server = Server::with(&format!("{TABLES}; {grant}")).await;
    let mut setup = server.setup();
    let url = format!("postgres://reader@127.0.0.1:{}/postgres", server.database.port);
    setup.config["databases"]["postgres"]["url"] = json!(url);
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    assert_eq!(kept(&proxy, &ana, &sum()).await, ["110"]);
    server.database.run("revoke select on t from reader").await;
    assert_ne!(ask(&ana, &sum()).await.joined(""), "110");
}

/// No client can stop a commit half way, so a snapshot is made that counts an open one as ended.
#[tokio::test]
async fn a_commit_is_not_settled_while_it_holds_its_lock() {
    let server = Server::with(TABLES).await;
    let writer = connect(&server.database.url()).await.unwrap();
    let writing = "begin; savepoint part; delete from members; select pg_current_xact_id()";
    let open: u64 = ask(&writer, writing).await.joined("").parse().unwrap();
    let later = open + 2;
    for (snapshot, is_settled) in [
        (format!("'{open}:{open}:'"), "t"),
        (format!("'{open}:{later}:{open}'"), "t"),
        (format!("'{later}:{later}:'"), "f"),
    ] {
        let test = include_str!("../crates/engines/src/postgres/settled.sql");
        let sql = format!("select\n{}", test.replace("{snapshot}", &snapshot));
        assert_eq!(ask(&server.database.client, &sql).await.rows(), [is_settled], "{snapshot}");
    }
}

#[tokio::test]
async fn it_works_behind_a_pooler() {
    let server = Server::with(TABLES).await;
    let mut setup = server.setup();
    let mode = "pool_mode = transaction";
    let pooler = PgBouncer::before(&server.database, &setup, "postgres", mode).await;
    setup.config["databases"]["postgres"]["url"] = json!(pooler.url);
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    assert_eq!(kept(&proxy, &ana, &sum()).await, ["110"]);
    server.database.run("delete from t where id > 2").await;
    assert_eq!(ask(&ana, &sum()).await.rows(), ["2"]);
}

#[tokio::test]
async fn the_same_query_runs_once_and_a_cancelled_leader_fails_nobody() {
    let server = Server::with(TABLES).await;
    let proxy = server.setup().start().await;
    let clients = join_all((0..4).map(|_| proxy.client("ana", "postgres"))).await;
    let watcher = connect(&server.database.url()).await.unwrap();
    let blocked = async || ask(&watcher, "select from pg_locks where not granted").await.rows();
    let (leader, followers) = clients.split_first().unwrap();
    for is_cancelled in [false, true] {
        let sql = format!("select sum(n), {is_cancelled} from t where {COSTLY}");
        let misses = counted(&proxy, "miss").await;
        server.database.run("begin; lock table t").await;
        let release = async {
            tokio::time::sleep(std::time::Duration::from_millis(500)).await;
            assert_eq!(blocked().await.len(), 1);
            if is_cancelled {
                leader.cancel_token().cancel_query(NoTls).await.unwrap();
                let taken_over = async || counted(&proxy, "miss").await > misses + 1.0;
                eventually("another run", taken_over).await;
            }
            server.database.run("rollback").await;
        };
        let others = async {
            eventually("a wait", async || !blocked().await.is_empty()).await;
            tokio::join!(join_all(followers.iter().map(|client| ask(client, &sql))), release).0
        };
        let (first, others) = tokio::join!(ask(leader, &sql), others);
        assert_eq!(first.joined("") == "57014", is_cancelled);
        assert!(others.into_iter().all(|reply| reply.joined("").starts_with("110|")));
    }
}

#[tokio::test]
async fn it_keeps_to_its_size_and_can_be_turned_off() {
    let server = Server::with(TABLES).await;
    let mut setup = server.setup();
    setup.config["limits"] = json!({"result_cache": "320kB"});
    let mut proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    let wide = |width: usize| format!("select repeat('x', {width}) from t where {COSTLY}");
    assert_eq!(kept(&proxy, &ana, &wide(500)).await, vec!["x".repeat(500); 10]);
    assert!(proxy.metric("result_cache_bytes").await > Some(5000.0));
    assert_never_kept(&proxy, &ana, &wide(50_000)).await;
    assert_eq!(ask(&ana, &wide(50_000)).await.rows(), vec!["x".repeat(50_000); 10]);

    proxy.setup.config["limits"] = json!({"result_cache": 0});
    proxy.reloaded(Setup::save).await;
    assert_never_kept(&proxy, &ana, &wide(500)).await;
    assert_eq!(proxy.metric("result_cache_bytes").await, Some(0.0));
}

#[tokio::test]
async fn each_reply_is_that_of_a_proxy_without_a_cache() {
    let server = Server::with(TABLES).await;
    let cached = server.setup().start().await;
    let mut plain = server.setup();
    plain.config["limits"] = json!({"result_cache": 0});
    let plain = plain.start().await;
    let mut users = Vec::new();
    for name in ["ana", "bo"] {
        users.push([cached.client(name, "postgres").await, plain.client(name, "postgres").await]);
    }
    let slow_writer = connect(&server.database.url()).await.unwrap();
    let masked = "grants: [{roles: [staff], rows: id < 9, masks: {word: sha-256-global}}]";
    let rules = [BY_TEAM, OPEN, masked];
    let queries = [sum(), format!("select min(word), max(at), current_user from t where {COSTLY}")];
    for seed in crate::generated::seeds(1) {
        let mut random = StdRng::seed_from_u64(seed);
        for step in 0..60 {
            let clients = users.choose(&mut random).unwrap();
            let team = ["red", "blue", "none"].choose(&mut random).unwrap();
            let id = random.random_range(1..=20);
            match random.random_range(0..20) {
                0 => server.database.run(&format!("update t set n = n + 1 where id = {id}")).await,
                1 => server.database.run(&format!("update members set team = '{team}'")).await,
                2 => {
                    let row = format!("select max(id) + 1, '{team}', 'a', now(), 7 from t");
                    ask(&slow_writer, &format!("commit; begin; insert into t {row}")).await.rows();
                }
                3 => {
                    let zone = ["UTC", "Asia/Tokyo"].choose(&mut random).unwrap();
                    let zone = format!("set timezone = '{zone}'");
                    join_all(clients.iter().map(|client| ask(client, &zone))).await;
                }
                4 => {
                    let contract = dataset("t", COLUMNS, rules.choose(&mut random).unwrap());
                    let text = format!("{contract}# {seed} {step}\n");
                    let write = |setup: &Setup| setup.write("contracts/t.yaml", &text);
                    tokio::join!(cached.reloaded(write), plain.reloaded(write));
                }
                _ => {}
            }
            let sql = queries.choose(&mut random).unwrap();
            let (got, expected) = tokio::join!(ask(&clients[0], sql), ask(&clients[1], sql));
            assert_eq!(got.rows(), expected.rows(), "seed {seed}, step {step}: {sql}");
        }
    }
    assert!(counted(&cached, "hit").await > 0.0);
    assert_eq!(counted(&plain, "hit").await, 0.0);
}
