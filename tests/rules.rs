//! Who sees what.

use serde_json::json;

use crate::rig::{BOTH, Database, Raw, Setup, ask, dataset};

const PEOPLE: &str = "
    create table people (id int primary key, name text, team text, pay int, frozen boolean, unlisted text);
    insert into people values (1, 'Ada', 'red', 10, false, 'x'), (2, 'Bo', 'red', 20, true, 'x'),
      (3, 'Cyrus', 'blue', 30, false, 'x'), (4, 'Dana', null, 40, null, 'x');
    create table teams (who text, team text);
    insert into teams values ('ana', 'blue'), ('ana', 'blue'), ('bea', 'red')";
const COLUMNS: &str = "id; name: name, classification: PII; team; name: pay, tags: [money]; frozen";

/// Each case is a block, and all that ana then sees.
const CASES: [(&str, &[&str]); 15] = [
    (
        "grants: [{roles: [staff], rows: \"team not in ('a', 'b', 'c', 'd')\", columns: [id]},
          {roles: [staff], rows: \"team not in ('e', 'f', 'g', 'h')\", columns: [id]}]",
        &["1", "2", "3"],
    ),
    ("grants: [{roles: [staff], rows: team = principal.team, columns: [id]}]", &["1", "2"]),
    ("grants: [{roles: [public], when: principal.level is null, columns: [id]}]", &["1", "2", "3", "4"]),
    ("grants: [{roles: [staff], rows: team = any(principal.teams)}]", &[]),
    ("grants: [{roles: [staff], rows: \"'staff' = any(principal.roles) and id = 4\", columns: [id]}]", &["4"]),
    (
        "grants: [{roles: [staff], rows: team in (select team from teams where who = principal.name), columns: [id]}]",
        &["3"],
    ),
    (
        "grants: [{roles: [staff], rows: team not in (select team from teams where who = 'ana'), columns: [id]}]",
        &["1", "2"],
    ),
    (
        "grants: [{roles: [staff], rows: not exists (select from teams t where t.team = people.team), columns: [id]}]",
        &["4"],
    ),
    (
        "grants: [{roles: [staff], rows: \"(select count(*) from teams t where t.team = people.team) > 1\", columns: [id]}]",
        &["3"],
    ),
    // A `when` that is NULL keeps a restriction, and a `rows` that is NULL hides the row.
    (
        "grants: [{roles: [staff], columns: [id]}], restrictions: [{when: principal.level > 1, rows: not frozen}]",
        &["1", "3"],
    ),
    (
        "grants: [{roles: [staff], columns: [id]}], restrictions: [{except_roles: [staff], rows: 'false'}]",
        &["1", "2", "3", "4"],
    ),
    // A cell is decided by the grants that admit its row: clear, else the first mask, else NULL.
    (
        "grants: [
          {roles: [staff], rows: id < 3, columns: [id, name], masks: {name: mask-alphanum}},
          {roles: [staff], rows: id < 4, columns: [id, name], masks: {name: mask-to-fixed-value}},
          {roles: [staff], rows: id = 1, columns: [id, name]},
          {roles: [staff], rows: id = 4, columns: [id]}]",
        &["1|Ada", "2|xx", "3|XXXXXXXX", "4|NULL"],
    ),
    // A name beats a selector, and hiding beats both.
    (
        "grants: [{roles: [staff], rows: id = 3, hide: [team, frozen, 'tag:MONEY'],
          masks: {'classification:pii': replace-with-null, name: show-first-4, pay: mask-to-fixed-value}}]",
        &["3|Cyrux"],
    ),
    // A grant's mask reads raw values. A restriction's reads what the grants left.
    (
        "grants: [{roles: [staff], rows: id = 1, columns: [name, team], masks: {name: {sql: name || pay}}}],
         restrictions: [{masks: {team: {sql: \"concat(name, '/', pay)\"}}}]",
        &["Ada10|Ada10/"],
    ),
    ("grants: [{roles: [staff], rows: \"now() > '2020-01-01' and current_date > date '2020-01-01' + id\", columns: [id]}]", &["1", "2", "3", "4"]),
];

#[tokio::test]
async fn grants_and_restrictions_combine_as_documented() {
    let database = Database::with(PEOPLE).await;
    let proxy = Setup::on_both(&database).await.contract("teams", "who; team", "").start().await;
    for (block, expected) in CASES {
        proxy
            .reloaded(|setup| {
                setup.write("contracts/people.yaml", dataset("people", COLUMNS, block))
            })
            .await;
        for engine in BOTH {
            let rows =
                ask(&proxy.client("ana", engine).await, "select * from people order by 1").await;
            assert_eq!(rows.rows(), expected, "{engine}: {block}\n{}", proxy.log());
        }
    }
}

#[tokio::test]
async fn what_is_not_granted_does_not_exist() {
    let database = Database::with(PEOPLE).await;
    let block =
        "grants: [{roles: [staff], hide: [pay]}, {roles: [guest], when: principal.level > 0}]";
    let setup = Setup::on_both(&database).await.contract("people", COLUMNS, block).contract(
        "teams",
        "who; team",
        "",
    );
    let proxy = setup.user("gus", &["guest"], json!({})).start().await;
    for engine in BOTH {
        let (ana, gus) = (proxy.client("ana", engine).await, proxy.client("gus", engine).await);
        for (client, sql, name, unknown) in [
            (&ana, "select @ from people", "pay", "zzz"),
            (&ana, "select 1 from people p where p.@ is null", "unlisted", "zzzzzzzz"),
            (&ana, "select * from @", "teams", "zzzzz"),
            (&ana, "select null::@", "teams", "zzzzz"),
            (&gus, "select * from public.@", "people", "zzzzzz"),
        ] {
            let (state, text) = ask(client, &sql.replace('@', name)).await.error();
            let (unknown_state, unknown_text) =
                ask(client, &sql.replace('@', unknown)).await.error();
            assert_eq!((state, text.replace(name, unknown)), (unknown_state, unknown_text));
        }
    }
}

#[tokio::test]
async fn physical_names_root_blocks_and_statuses() {
    let database = Database::with("create table \"Stored\" (\"ID\" int, cost int); insert into \"Stored\" values (1, 5), (2, 6)").await;
    let setup = Setup::on_both(&database).await;
    let contract = |name: &str, status: &str| {
        format!(
            "{{apiVersion: v3.0.2, kind: DataContract, status: {status},
              customProperties: [{{property: pactgate, value: {{grants: [{{roles: [public], rows: id = 2}}]}}}}],
              schema: [{{name: {name}, physicalName: stored, properties: [{{name: id}}, {{name: Price, physicalName: cost}}]}}]}}"
        )
    };
    for (name, status) in
        [("current", "ACTIVE"), ("old", "deprecated"), ("next", "draft"), ("gone", "retired")]
    {
        setup.write(&format!("contracts/{name}.json"), contract(name, status));
    }
    let proxy = setup.start().await;
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        assert_eq!(ask(&ana, "select ID, \"Price\" from CURRENT").await.rows(), ["2|6"]);
        for (sql, state) in [
            ("select price from current", "42703"),
            ("table next", "42P01"),
            ("table gone", "42P01"),
            ("table \"Stored\"", "42P01"),
        ] {
            assert_eq!(ask(&ana, sql).await.error().0, state, "{sql}");
        }
        let mut raw = Raw::log_in(proxy.port, engine).await;
        assert_eq!(raw.send(b'Q', b"table old\0").until_ready().await, "NTDCZ");
        assert_eq!(raw.send(b'Q', b"table current\0").until_ready().await, "TDCZ");
    }
}

#[tokio::test]
async fn a_missing_table_or_column_stops_only_its_own_dataset() {
    let database = Database::with(PEOPLE).await;
    let setup = Setup::on_both(&database)
        .await
        .contract("people", "id; vanished", "grants: [{roles: [staff], hide: [vanished]}]")
        .contract("absent", "id", "grants: [{roles: [staff]}]")
        .contract("teams", "who", "grants: [{roles: [staff]}]");
    assert_eq!(setup.report(&["check"]).0, 1);
    let proxy = setup.user("gus", &[], json!({})).start().await;
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        assert_eq!(ask(&ana, "select count(*) from teams").await.rows(), ["3"]);
        assert_eq!(ask(&ana, "table absent").await.error().0, "55000");
        let (state, text) = ask(&ana, "table people").await.error();
        assert!(state == "55000" && !text.contains("vanished"), "{text}");
        assert_eq!(
            ask(&proxy.client("gus", engine).await, "table absent").await.error().0,
            "42P01"
        );
    }
}

#[tokio::test]
async fn a_client_cannot_move_a_filter_with_its_time_zone() {
    let database = Database::with(
        "create table events (at timestamptz); insert into events values ('2026-03-01 23:30Z')",
    )
    .await;
    let block = "grants: [{roles: [staff], rows: \"at::date = '2026-03-01' and extract(hour from at) = 23 and at > '2026-03-01 23:00'\"}]";
    let proxy = Setup::on_both(&database).await.contract("events", "at", block).start().await;
    for engine in BOTH {
        let reply =
            ask(&proxy.client("ana", engine).await, "set time zone 'Asia/Tokyo'; table events")
                .await;
        assert_eq!(reply.rows(), ["2026-03-02 08:30:00+09"]);
    }
}
