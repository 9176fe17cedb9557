//! Settings, encodings, locks and scrolling, on both engines and on PostgreSQL itself.

use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::frontend;
use serde_json::json;
use tokio::net::TcpStream;

use crate::rig::{BOTH, Database, PgBouncer, Proxy, Raw, Setup, ask, connect};

/// Directly, the role `pg_read_all_data` in the schema `visible` sees what the contract shows.
const AS_ORDINARY: &str = "set role pg_read_all_data; set search_path = visible";

async fn setup() -> (Database, Setup) {
    let sql = r"create table t (id int primary key, name text, day date, ratio float8, raw bytea);
        insert into t select n, 'né ' || n, date '2026-03-01' + n, n / 7.0, '\x00e941'
        from generate_series(1, 10) n;
        update t set name = '5 €' where id = 10;
        create table secret (id int);
        create schema visible; create view visible.t as select * from t where id % 2 = 0";
    let database = Database::with(sql).await;
    let grants = "grants: [{roles: [staff], rows: id % 2 = 0}]";
    let setup = Setup::on_both(&database).await.contract("t", "id; name; day; ratio; raw", grants);
    (database, setup)
}

/// Runs statements, which `|` separates, through the proxy and directly.
async fn compare(script: &str) {
    let (database, setup) = setup().await;
    let proxy = setup.start().await;
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        let direct = connect(&database.url()).await.unwrap();
        ask(&direct, AS_ORDINARY).await.rows();
        for sql in script.split('|') {
            let expected = ask(&direct, sql).await.settled(sql);
            assert_eq!(ask(&ana, sql).await.settled(sql), expected, "{engine}: {sql}");
        }
    }
}

/// A connection that has asked for this minor version of the protocol, and the first reply.
async fn greet(port: u16, minor: u8, parameters: &[(&str, &str)]) -> (Raw, (u8, Vec<u8>)) {
    let socket = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    let mut raw = Raw { socket, out: Default::default() };
    frontend::startup_message(parameters.iter().copied(), &mut raw.out).unwrap();
    raw.out[7] = minor;
    let first = raw.next().await.unwrap();
    (raw, first)
}

/// The messages that carry data up to `ReadyForQuery`: rows, names, and each error's SQLSTATE.
async fn data(raw: &mut Raw) -> Vec<Vec<u8>> {
    let mut found = Vec::new();
    loop {
        let (tag, body) = raw.next().await.unwrap();
        let mut fields = body.split(|byte| *byte == 0);
        match tag {
            b'Z' => return found,
            b'D' | b'd' | b'K' => found.push(body.clone()),
            b'T' => found.push(fields.nth(1).unwrap().to_vec()),
            b'E' => found.push(fields.find(|field| field.starts_with(b"C")).unwrap().to_vec()),
            _ => {}
        }
    }
}

async fn raw_pair(database: &Database, proxy: &Proxy, engine: &str) -> [Raw; 2] {
    let login = [("user", "postgres"), ("database", database.name.as_str())];
    let (mut direct, _) = greet(database.port.parse().unwrap(), 0, &login).await;
    direct.until_ready().await;
    direct.send(b'Q', format!("{AS_ORDINARY}\0").as_bytes()).until_ready().await;
    [Raw::log_in(proxy.port, engine).await, direct]
}

#[tokio::test]
async fn every_setting_takes_its_own_value_or_is_refused_as_postgres_refuses_it() {
    let (database, setup) = setup().await;
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    let direct = connect(&database.url()).await.unwrap();
    ask(&direct, AS_ORDINARY).await.rows();
    let names = ask(&direct, "select name from pg_settings").await.rows();
    assert!(names.len() > 300);
    for name in names {
        let value = ask(&ana, &format!("show {name}")).await.rows().concat();
        let sql = format!("begin; set {name} = '{}'", value.replace('\'', "''"));
        let expected = ask(&direct, &sql).await.settled(&sql);
        assert_eq!(ask(&ana, &sql).await.settled(&sql), expected, "{sql}");
        for client in [&ana, &direct] {
            ask(client, "rollback").await.rows();
        }
    }
}

#[tokio::test]
async fn settings_are_checked_spelled_and_restored_as_in_postgres() {
    compare(
        "set work_mem = '1.5MB'|show work_mem|set work_mem = '0x100'|show work_mem\
        |set work_mem = 1|set work_mem = '1 mb'|set work_mem = 1, 2|set lock_timeout = '1.5min'\
        |show lock_timeout|set random_page_cost = 1234567.891|show random_page_cost\
        |set vacuum_cost_delay = '0.5ms'|show vacuum_cost_delay|set temp_buffers = '1000kB'\
        |select setting, unit, source from pg_settings where name = 'temp_buffers'\
        |set enable_seqscan = 'of'|show enable_seqscan|set enable_seqscan = 2\
        |set client_min_messages = debug|show client_min_messages|reset client_min_messages\
        |set tcp_user_timeout = '2s'|show tcp_user_timeout|show log_file_mode\
        |set ssl_renegotiation_limit = 0|show data_directory|set nothing = 1|show app.tenant\
        |begin|set local app.tenant = 7|select current_setting('app.tenant')|commit\
        |show app.tenant|begin|set app.other = 'x'|rollback|show app.other|set \"a.1b\" = 1\
        |select set_config('app.tenant', '8', false)|show app.tenant|reset app.tenant\
        |set row_security = off|select id from t|set default_transaction_read_only = off\
        |set time zone interval '5:30' hour to minute|show timezone|set time zone -7\
        |show timezone|select timestamptz '2026-01-01Z'|set time zone interval '1 day'\
        |begin isolation level serializable, read only, deferrable|commit and chain\
        |show transaction_isolation|show transaction_deferrable|rollback|commit and chain\
        |begin|set transaction read write|select 1|set transaction deferrable|rollback",
    )
    .await;
}

#[tokio::test]
async fn results_and_literals_follow_the_style() {
    let read = "select day, ratio, raw, interval '1 day 2 hours', date '01/02/2026' from t";
    let script = [
        "set datestyle = german",
        "set datestyle = sql, mdy",
        "set intervalstyle = iso_8601",
        "set extra_float_digits = -5",
        "select set_config('bytea_output', 'escape', false)",
        "reset datestyle",
    ];
    compare(&script.map(|change| format!("{change}|{read}")).join("|")).await;
}

#[tokio::test]
async fn a_style_stays_with_its_client_on_a_shared_connection() {
    for is_pooled in [false, true] {
        let (database, mut setup) = setup().await;
        let settings = "pool_mode = transaction\ndefault_pool_size = 1";
        let pooler = PgBouncer::before(&database, &setup, "postgres", settings).await;
        setup.config["databases"]["postgres"]["pool_size"] = json!(1);
        if is_pooled {
            setup.config["databases"]["postgres"]["url"] = json!(pooler.url);
        }
        let proxy = setup.start().await;
        let german = proxy.client("ana", "postgres").await;
        let plain = proxy.client("ana", "postgres").await;
        ask(&german, "set datestyle = german").await.rows();
        let sql = "select day, date '01/02/2026' from t where id = 2";
        for _ in 0..4 {
            assert_eq!(ask(&german, sql).await.rows(), ["03.03.2026|01.02.2026"]);
            assert_eq!(ask(&plain, sql).await.rows(), ["2026-03-03|2026-01-02"]);
        }
    }
}

#[tokio::test]
async fn a_style_that_an_argument_of_execute_sets_reaches_no_rule() {
    let (database, _) = setup().await;
    let grants = "grants: [{roles: [staff], rows: 'length(ratio::text) < 10'}]";
    let proxy = Setup::on_postgres(&database).contract("t", "id; ratio", grants).start().await;
    let ana = proxy.client("ana", "postgres").await;
    ask(&ana, "prepare p(text) as select id from t where $1 is not null").await.rows();
    assert_eq!(ask(&ana, "execute p('')").await.rows(), ["7"]);
    let sql = "execute p(set_config('extra_float_digits', '-12', false))";
    assert_eq!(ask(&ana, sql).await.rows(), ["7"]);
}

#[tokio::test]
async fn a_cursor_prints_nothing_in_a_style_that_its_client_has_left() {
    let (_database, setup) = setup().await;
    let proxy = setup.start().await;
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        let sql = "declare days scroll cursor with hold for select day from t order by id;
            declare ids cursor with hold for select id from t order by id; set datestyle = sql";
        ask(&ana, sql).await.rows();
        assert_eq!(ask(&ana, "fetch days").await.error().0, "0A000", "{engine}");
        assert_eq!(ask(&ana, "fetch ids").await.rows(), ["2"], "{engine}");
        assert_eq!(ask(&ana, "reset datestyle; fetch days").await.rows(), ["2026-03-03"]);
    }
}

#[tokio::test]
async fn the_settings_that_cursors_and_savepoints_keep_are_charged() {
    let (_database, mut setup) = setup().await;
    setup.config["limits"] = json!({"user_memory": "1MB"});
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    let set = format!("set app.large = '{}'", "x".repeat(200_000));
    for keep in ["declare c# cursor for select 1", "set local app.large = ''; savepoint s"] {
        let steps = (0..10).map(|number| keep.replace('#', &number.to_string()));
        let sql = format!("begin; {}", Vec::from_iter(steps).join(&format!("; {set}; ")));
        assert_eq!(ask(&ana, &sql).await.error().0, "53200", "{keep}");
        ask(&ana, "rollback").await.rows();
    }
}

#[tokio::test]
async fn what_cannot_be_honoured_or_held_is_refused() {
    let (_database, setup) = setup().await;
    let proxy = setup.start().await;
    let options = "?options=-c%20app.tenant%3D7%20-c%20work_mem%3D2048";
    let ana = connect(&(proxy.url("ana", "postgres") + options)).await.unwrap();
    let sql = "reset all; select current_setting('app.tenant'), current_setting('work_mem')";
    assert_eq!(ask(&ana, sql).await.rows(), ["7|2MB"]);
    let long = format!("rollback; set app.tenant = '{}'", "x".repeat(300_000));
    let path = format!("set search_path = {}a", "a,".repeat(1000));
    let many: String = (0..=500).map(|number| format!("set app.n{number} = 1;")).collect();
    for (sql, expected) in [
        ("set transform_null_equals = on", "0A000"),
        ("set xmlbinary = hex", "0A000"),
        ("set lc_time = 'de_DE'", "0A000"),
        ("set pactgate.mask_key_1 = 'x'", "42704"),
        ("begin; lock table t", "25006"),
        ("rollback; begin; set transaction snapshot '1'", "0A000"),
        (long.as_str(), "54000"),
        (many.as_str(), "54000"),
        (path.as_str(), "54000"),
    ] {
        assert_eq!(ask(&ana, sql).await.error().0, expected, "{sql:.60}");
    }
}

#[tokio::test]
async fn a_client_encoding_converts_both_ways() {
    let (database, setup) = setup().await;
    let proxy = setup.start().await;
    let queries: [&[u8]; 9] = [
        b"set client_encoding = latin1",
        b"select name as \"\xe9\", ascii('\x80') from t where name = 'n\xe9 2'",
        b"copy (select name from t where id < 5 order by id) to stdout",
        b"copy (select name, array[name], raw from t where id = 2) to stdout binary",
        b"select name from t where id = 10",
        b"copy (select name from t where id = 10) to stdout (encoding 'latin9')",
        b"set names 'windows-1252'",
        b"select name, ascii('\x80') from t where id = 10",
        b"select '\x81'",
    ];
    for engine in BOTH {
        let mut replies = [Vec::new(), Vec::new()];
        for (mut raw, got) in
            raw_pair(&database, &proxy, engine).await.into_iter().zip(&mut replies)
        {
            for sql in queries {
                got.push(data(raw.send(b'Q', &[sql, &b"\0"[..]].concat())).await);
            }
            for format in [0, 1] {
                raw.send(b'P', b"\0select upper($1::text), length($1), '\xe9'\0\0\0");
                let value = [0, 1, 0, format, 0, 1, 0, 0, 0, 1, 0x80, 0, 1, 0, format];
                raw.send(b'B', &[&[0, 0][..], &value[..]].concat()).send(b'E', b"\0\0\0\0\0");
                got.push(data(raw.send(b'S', b"")).await);
            }
        }
        assert_eq!(replies[0], replies[1], "{engine}");
    }
}

#[tokio::test]
async fn locks_scrolling_and_computed_arguments_answer_as_postgres_does() {
    compare(
        "lock t in access share mode|begin|lock table only t, t in access share mode nowait\
        |declare c scroll cursor for select id from t order by id|fetch 0 c|fetch 2 c|fetch 0 c\
        |fetch prior c|fetch absolute 4 c|fetch backward 2 c|fetch last c|fetch next c\
        |fetch backward all c|fetch relative 2 c|fetch absolute -9 c|move all c|fetch prior c\
        |fetch first c|fetch all c|lock secret in access share mode|rollback\
        |declare h scroll cursor with hold for select id from t order by id|fetch 3 h\
        |fetch prior h|fetch all h|close h|declare c scroll no scroll cursor for select 1\
        |prepare p(int, text[]) as select id, $2 from t where id < $1\
        |execute p(2 + 3, array['a', 'b'])|execute p(length('abc'), null)|execute p(1 / 0, null)\
        |prepare o(pg_catalog.oid) as select typname from pg_type where oid = $1\
        |execute o('23')|execute o(25)",
    )
    .await;
}

#[tokio::test]
async fn kept_rows_are_charged_and_do_not_outlive_a_grant() {
    let (_database, mut setup) = setup().await;
    setup.config["limits"] = json!({"user_memory": "1MB"});
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    let large = "declare big scroll cursor with hold for select repeat(name, 99999) from t";
    ask(&ana, large).await.rows();
    assert_eq!(ask(&ana, "move last big").await.error().0, "53200");
    let sql = "declare c scroll cursor with hold for select id from t; fetch all c";
    assert_eq!(ask(&ana, sql).await.rows().len(), 5);
    proxy.reloaded(|setup| std::fs::remove_file(setup.path("contracts/t.yaml")).unwrap()).await;
    assert_eq!(ask(&ana, "fetch first c").await.error().0, "42P01");
}

#[tokio::test]
async fn kept_rows_are_not_given_to_another_role() {
    let (_database, mut setup) = setup().await;
    setup.config["users"]["tool"] = json!({"password": "secret", "may_act_as": "*"});
    let proxy = setup.start().await;
    let tool = proxy.client("tool", "postgres").await;
    ask(&tool, "set role ana").await.rows();
    ask(&tool, "declare c scroll cursor with hold for select id from t; move all c").await.rows();
    ask(&tool, "reset role").await.rows();
    assert_eq!(ask(&tool, "fetch first c").await.error().0, "42P01");
}

#[tokio::test]
async fn a_newer_protocol_gets_version_3_2_and_a_long_key() {
    let (_database, setup) = setup().await;
    let proxy = setup.start().await;
    let login = [("user", "ana"), ("database", "postgres")];
    assert_eq!(greet(proxy.port, 2, &login).await.1.0, b'R');
    let (mut raw, first) = greet(proxy.port, 9, &[login[0], login[1], ("_pq_.x", "1")]).await;
    assert_eq!(first, (b'v', b"\0\x03\0\x02\0\0\0\x01_pq_.x\0".to_vec()));
    let mut scram = ScramSha256::new(b"secret", ChannelBinding::unsupported());
    raw.next().await.unwrap();
    frontend::sasl_initial_response(SCRAM_SHA_256, scram.message(), &mut raw.out).unwrap();
    scram.update(&raw.next().await.unwrap().1[4..]).unwrap();
    frontend::sasl_response(scram.message(), &mut raw.out).unwrap();
    let key = data(&mut raw).await.concat();
    assert_eq!(key.len(), 4 + 32);

    let endless = b"select count(*) from generate_series(1, 9999) a, \
        generate_series(1, 9999) b, generate_series(1, 9999) c\0";
    let cancel = async {
        loop {
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
            let socket = TcpStream::connect(("127.0.0.1", proxy.port)).await.unwrap();
            let request = [&[0, 0, 0, 44, 4, 210, 22, 46][..], &key[..]].concat();
            Raw { socket, out: request[..].into() }.next().await;
        }
    };
    let reply = raw.send(b'Q', endless).until_ready();
    let reply = tokio::select! { reply = reply => reply, () = cancel => panic!() };
    assert!(reply.contains("57014"), "{reply}");
}

#[tokio::test]
async fn an_error_that_can_quote_no_row_keeps_its_words_beside_a_rule_that_can_fail() {
    let sql = "create table n (id int, code text); insert into n values (0, '1')";
    let database = Database::with(sql).await;
    let grants = "grants: [{roles: [staff], rows: 'code::int > 0'}]";
    let proxy = Setup::on_postgres(&database).contract("n", "id; code", grants).start().await;
    let ana = proxy.client("ana", "postgres").await;
    for (sql, words) in [
        ("select 1 / id from n", "division by zero"),
        ("select id from n limit -1", "LIMIT must not be negative"),
        ("select (select id from n, (values (1), (2)) v)", "more than one row"),
        ("prepare p(int) as select $1 from n; execute p('mine')", "mine"),
    ] {
        let (_, text) = ask(&ana, sql).await.error();
        assert!(text.contains(words), "{sql}: {text}");
    }
    database.run("insert into n values (1, 'hidden')").await;
    let (state, text) = ask(&ana, "table n").await.error();
    assert!(state == "22P02" && !text.contains("hidden"), "{text}");
}

#[tokio::test]
async fn a_prepared_literal_never_changes_its_meaning_with_the_style() {
    let (_database, setup) = setup().await;
    let proxy = setup.start().await;
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        let sql = "prepare vague as select date '01/02/2026' from t where id = 2;
            prepare plain as select date '2026-01-02' from t where id = 2";
        ask(&ana, sql).await.rows();
        let parsed = ana.prepare("select date '01/02/2026'").await.unwrap();
        ask(&ana, "set datestyle = dmy").await.rows();
        assert_eq!(ask(&ana, "execute vague").await.error().0, "0A000", "{engine}");
        let error = ana.query(&parsed, &[]).await.unwrap_err();
        assert_eq!(error.code().unwrap().code(), "0A000", "{engine}");
        assert_eq!(ask(&ana, "execute plain").await.rows(), ["2026-01-02"], "{engine}");
        assert_eq!(ask(&ana, "reset datestyle; execute vague").await.rows(), ["2026-01-02"]);
        // PostgreSQL too reads it again under a new search path.
        ask(&ana, "set datestyle = dmy; set search_path = other, public").await.rows();
        assert_eq!(ask(&ana, "execute vague").await.rows(), ["2026-02-01"], "{engine}");
    }
}
