//! Rules that use PostgreSQL's enums, and the functions of `allow_functions`.

use serde_json::{Value, json};

use super::{answer, checked, with_policy};
use crate::rig::{Database, Setup, ask};

/// The labels are not in the order of their texts. `citext` puts `public` on the engine's search
/// path, and with it an `=` that holds for any two ratings.
const FILMS: &str = "
create extension citext;
create type rating as enum ('G', 'PG', 'R', 'NC-17');
create domain mild as rating check (value <> 'NC-17');
create table caps (cap rating primary key, who text);
insert into caps values ('G', 'bo'), ('PG', 'ana'), ('R', 'bo'), ('NC-17', 'bo');
create table film (id int, rating rating references caps, cut mild, note text, made timestamptz);
create index on film (rating);
create index on film (cut);
insert into film values (1, 'G', 'G', 'G', '2024-03-01 23:30Z'),
  (2, 'PG', 'G', 'x', '2024-03-02 00:30Z'), (3, 'R', 'R', 'x', null),
  (4, 'NC-17', 'PG', 'x', null), (5, null, null, 'x', null);
create function alike(rating, rating) returns bool immutable return true;
create operator = (leftarg = rating, rightarg = rating, function = alike);

create schema lib;
create function lib.odd(int) returns bool immutable return $1 % 2 = 1;
create function kind(bigint) returns text immutable return 'bigint';
create function kind(text, int default 0) returns text immutable return 'text';
create function kind(rating) returns text immutable return 'rating';
create function cap_of(text) returns mild stable return (select min(cap) from caps where who = $1);
create function day_of(timestamptz) returns int stable return extract(day from $1);
create function fussy(int) returns bool stable language plpgsql
  as $$ begin if $1 = 4 then raise 'saw %', $1; end if; return true; end $$;
create function fickle(int) returns bool return true;
create function many(int) returns setof int stable language sql as 'select 1';
create function whatever(anyelement) returns bool stable language sql as 'select true';
create function listed(variadic int[]) returns bool stable return true;
create function either(bigint) returns bool immutable return true;
create function either(numeric) returns bool immutable return true;
create function recent(timestamptz) returns bool stable language sql
  as $$ select $1 > '2024-03-02' $$;
create function unlisted(int) returns bool immutable return true;
";

const COLUMNS: &str = "id; rating; cut; note; made";

const ALLOWED: &str = "lib.odd kind cap_of day_of fussy fickle many whatever listed either recent";

/// Ana's `team` is a label. Of her `teams` one is not, and nor is her `junk`.
fn films(database: &Database) -> Setup {
    let attributes = json!({"team": "PG", "teams": ["R", "?"], "junk": "'?"});
    let mut setup = Setup::on_postgres(database).user("ana", &["staff"], attributes);
    setup.config["attributes"]["junk"] = json!("text");
    setup.config["databases"]["postgres"]["allow_functions"] = Value::from_iter(ALLOWED.split(' '));
    setup.contract("caps", "cap; who", "")
}

fn granting(setup: Setup, rule: &str) -> Setup {
    setup.contract("film", COLUMNS, &format!("grants: [{{roles: [staff], {rule}}}]"))
}

/// Gives each condition to a user of its own, and holds it to the ids that it must pass. With
/// `is_open`, no view may be sealed.
async fn assert_passed(cases: &[(&str, &str)], is_open: bool) {
    let database = Database::with(FILMS).await;
    let mut setup = films(&database);
    let attributes = setup.config["users"]["ana"]["attributes"].clone();
    let mut grants = Vec::new();
    for (number, (rows, _)) in cases.iter().enumerate() {
        let name = format!("u{number}");
        setup = setup.user(&name, &[name.as_str()], attributes.clone());
        grants.push(json!({"roles": [name], "rows": rows}));
    }
    let setup = setup.contract("film", COLUMNS, &format!("grants: {}", Value::from(grants)));
    let (status, text) = checked(&setup);
    assert!(status == 0 && text.contains("could fail") != is_open, "{text}");
    let proxy = setup.start().await;
    for (number, (rows, ids)) in cases.iter().enumerate() {
        let seen = answer(&proxy, &format!("u{number}"), "postgres", "select id from film").await;
        assert_eq!(seen, *ids, "{rows}");
    }
}

#[tokio::test]
async fn enums_compare_in_their_own_order_and_cannot_fail() {
    let cases = [
        ("rating = 'PG'", "2"),
        ("rating <> 'PG'", "1 3 4"),
        ("rating IN ('G', 'R')", "1 3"),
        ("rating NOT IN ('G', 'R')", "2 4"),
        ("rating = ANY ('{G,R}')", "1 3"),
        ("rating = ANY (ARRAY['G', principal.team])", "1 2"),
        ("rating < 'R'::rating", "1 2"),
        ("rating BETWEEN 'R' AND 'NC-17'::public.rating", "3 4"),
        ("rating IS DISTINCT FROM 'G'", "2 3 4 5"),
        ("rating IS NOT DISTINCT FROM cut", "1 3 5"),
        ("rating IS NULL", "5"),
        ("CASE rating WHEN 'G' THEN 'R' ELSE cut END = 'R'", "1 3"),
        ("coalesce(rating, principal.team) = 'PG'", "2 5"),
        ("greatest(cut, 'PG') = rating", "2 3"),
        ("rating::text = 'G'", "1"),
        ("cut IN ('PG'::mild, 'R')", "3 4"),
        ("cut < rating", "2 4"),
        ("cut IN (SELECT cap FROM caps WHERE who = 'ana')", "4"),
        ("rating > ALL (SELECT cap FROM caps WHERE who = 'ana')", "3 4"),
        ("rating = (SELECT max(cut) FROM stored(film) f)", "3"),
        ("rating <= principal.team", "1 2"),
        ("rating <= upper(principal.team)::rating", "1 2"),
        ("rating = ANY (principal.teams)", "3"),
        ("cut = ANY (principal.teams::rating[])", "3"),
        ("ARRAY[cut] && principal.teams", "3"),
        ("ARRAY[cut] IN ('{PG}', '{R}')", "3 4"),
        ("rating <> ALL (principal.teams)", ""),
        ("rating <> principal.junk", ""),
        ("NOT rating > principal.junk::rating", ""),
        ("rating NOT IN ('G', principal.junk)", ""),
    ];
    assert_passed(&cases, true).await;
}

#[tokio::test]
async fn a_rule_on_an_enum_uses_its_index() {
    let database = Database::with(FILMS).await;
    database.run("set enable_seqscan = off").await;
    for rows in ["rating <= principal.team", "cut = ANY (principal.teams)", "cut IN ('G', 'R')"] {
        let setup = granting(films(&database), &format!("rows: \"{rows}\""));
        let (_, explained) = setup.report(&["explain", "--as", "ana", "select id from film"]);
        let sql = explained["sql"].as_str().unwrap();
        let plan = ask(&database.client, &format!("explain {sql}")).await.rows().concat();
        assert!(plan.contains("Index Cond") && !sql.contains("OFFSET"), "{sql}: {plan}");
    }
}

#[tokio::test]
async fn an_enum_can_be_a_key_that_is_followed_and_can_be_masked() {
    let database = Database::with(FILMS).await;
    let policy = "
grants: [{name: staff, roles: [staff], datasets: ['*']}]
restrictions:
  - {name: own, datasets: [caps], rows: who = principal.name}
  - name: capped
    datasets: [film]
    follows: caps
    masks: {rating: {sql: \"'G'\"}, cut: replace-with-null, note: {sql: kind(id)}}
";
    let setup = with_policy(films(&database).contract("film", COLUMNS, ""), policy);
    let proxy = setup.start().await;
    let sql = "select id, rating, cut, note from film where rating < 'PG'";
    assert_eq!(answer(&proxy, "ana", "postgres", sql).await, "2|G|NULL|bigint");
}

#[tokio::test]
async fn a_call_takes_the_overload_that_postgres_would() {
    let cases = [
        ("odd(id)", "1 3 5"),
        ("NOT lib.odd(id)", "2 4"),
        ("id = 1 AND kind(id) || kind(note) || kind(cut) = 'biginttextrating'", "1"),
        ("id = 1 AND kind('G') = 'text'", "1"),
        ("rating <= cap_of('ana')", "1 2"),
        ("id = 1 AND note::rating = 'G'", "1"),
    ];
    assert_passed(&cases, false).await;
}

#[tokio::test]
async fn a_function_runs_in_utc_and_the_client_keeps_its_zone() {
    let database = Database::with(FILMS).await;
    let proxy = granting(films(&database), "rows: day_of(made) = 1").start().await;
    let ana = proxy.client("ana", "postgres").await;
    for (zone, made) in [
        ("UTC", "2024-03-01 23:30:00+00"),
        ("Asia/Tokyo", "2024-03-02 08:30:00+09"),
        ("America/Lima", "2024-03-01 18:30:00-05"),
    ] {
        let sql = format!("set timezone = '{zone}'; select id, made::text from film");
        assert_eq!(ask(&ana, &sql).await.rows(), [format!("1|{made}")]);
    }
}

#[tokio::test]
async fn a_function_that_fails_tells_nothing_of_the_row() {
    let database = Database::with(FILMS).await;
    let proxy = granting(films(&database), "rows: fussy(id)").start().await;
    let ana = proxy.client("ana", "postgres").await;
    let (_, text) = ask(&ana, "select id from film where id = 4").await.error();
    assert!(!text.contains("saw"), "{text}");
    assert_eq!(ask(&ana, "select id from film where id = 9").await.error().1, text);
}

#[tokio::test]
async fn what_a_rule_cannot_use_is_refused_with_its_place_and_a_hint() {
    let database = Database::with(FILMS).await;
    for (rule, message, hint) in [
        ("rows: rating = 'pg'", "enum rating", "`PG`"),
        ("rows: \"cut = ANY (ARRAY['G', 'X'])\"", "enum rating", "`NC-17`"),
        ("masks: {rating: {sql: \"'X'\"}}", "enum rating", "`NC-17`"),
        ("rows: rating = note", "cannot be matched", "::rating"),
        ("rows: note::ratings IS NULL", "type ratings", "enum"),
        ("rows: unlisted(id)", "function unlisted", "allow_functions"),
        ("rows: fickle(id)", "volatile", "STABLE"),
        ("rows: many(id) = 1", "returns a set", "one value"),
        ("rows: whatever(id)", "polymorphic", "fixed types"),
        ("rows: listed(id)", "variadic", "fixed types"),
        ("rows: either(id)", "not unique", "either(numeric)"),
        ("rows: odd(note)", "odd(text) does not exist", "lib.odd(integer)"),
        ("rows: recent(made)", "time zone", "SET TimeZone"),
        ("when: odd(1)", "`when` cannot", "`rows`"),
        ("when: principal.team::rating < 'R'", "`when` cannot", "`rows`"),
    ] {
        let (status, report) = granting(films(&database), rule).report(&["check"]);
        let has = |found: &Value, key: &str, words: &str| {
            found[key].as_str().is_some_and(|text| text.contains(words))
        };
        let is_reported = report["diagnostics"].as_array().unwrap().iter().any(|found| {
            found["line"] == 11 && has(found, "message", message) && has(found, "hint", hint)
        });
        assert!(status == 1 && is_reported, "{rule}: {report:#}");
    }
}

#[tokio::test]
async fn a_reload_sees_new_labels_and_a_shorter_list_of_functions() {
    let database = Database::with(FILMS).await;
    let rule = "rows: rating <= principal.junk AND rating <> 'G' AND odd(id)";
    let mut proxy = granting(films(&database), rule).start().await;
    let sql = "select id from film";
    assert_eq!(answer(&proxy, "ana", "postgres", sql).await, "");
    for (change, expected) in [
        ("add value '''?' after 'R'", "3"),
        ("rename value 'G' to 'U'", "55000"),
        ("rename value 'U' to 'G'", "3"),
    ] {
        database.run(&format!("alter type rating {change}")).await;
        proxy.reloaded(|_| proxy.send_signal("HUP")).await;
        assert_eq!(answer(&proxy, "ana", "postgres", sql).await, expected, "{change}");
    }
    proxy.setup.config["databases"]["postgres"]["allow_functions"] = json!(["kind"]);
    proxy.reloaded(Setup::save).await;
    assert_eq!(answer(&proxy, "ana", "postgres", sql).await, "55000");
}

#[tokio::test]
async fn another_engine_withholds_the_dataset_and_no_engine_leaves_it_unchecked() {
    let database = Database::with(
        "create table t as select 1 as id; create table u as table t;
         create function odd(int) returns bool immutable return $1 % 2 = 1",
    )
    .await;
    let id = "name: id, physicalType: integer";
    let mut setup = Setup::on_both(&database)
        .await
        .contract("t", id, "grants: [{roles: [staff], rows: odd(id)}]")
        .contract("u", id, "grants: [{roles: [staff]}]");
    setup.config["databases"]["postgres"]["allow_functions"] = json!(["odd"]);
    let (status, report) = setup.report(&["check", "contracts/t.yaml"]);
    assert!(status == 0 && report.to_string().contains("unchecked"), "{report:#}");
    let proxy = setup.start().await;
    assert_eq!(answer(&proxy, "ana", "postgres", "table t").await, "1");
    assert_eq!(answer(&proxy, "ana", "embedded", "table t").await, "55000");
    assert_eq!(answer(&proxy, "ana", "embedded", "table u").await, "1");
}
