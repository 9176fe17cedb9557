//! What company rules reach, and what they do there.

use serde_json::json;

use super::{answer, checked, with_policy};
use crate::rig::{BOTH, Database, LAKES, Lake, Proxy, Setup, dataset};

const PEOPLE: &str = "
create table person (id integer, squad text, email text, born date, score integer, ssn text);
create table visit (id integer, team text, phone text);
create table member (name text, team text);
insert into person values (1, 'red', 'a@b.c', '1990-05-06', 7, 's'), (2, 'blue', 'd@e.f', null, 8, 't');
insert into visit values (1, 'red', '555-1234'), (2, 'blue', '555-9876');
insert into member values ('ana', 'red'), ('hal', 'blue')";

const POLICY: &str = "
classifications: [pii, restricted, public]
masks:
  personal: {text: mask-alphanum, date: truncate-to-year}
grants:
  - {name: staff, roles: [staff, hr], datasets: '*', except_datasets: [member]}
  - {name: over, roles: [temp], datasets: '*', until: '2020-01-01T00:00:00Z'}
  - {name: not-yet, roles: [temp], datasets: '*', from: '2999-01-01T00:00:00Z'}
  - {name: by-clock, roles: [temp], datasets: [visit], when: now() > date '2020-01-01'}
restrictions:
  - name: personal-data
    except_roles: [hr]
    masks: {classification:pii: personal}
    hide: [classification:restricted]
  - name: tenants
    except_datasets: [member]
    except_roles: [temp]
    rows: exists (select from member where name = principal.name and team = tagged('tenant'))";

const PERSON: &str = "id; name: squad, tags: [Tenant]; name: email, classification: pii;
    name: born, classification: pii; name: score, classification: PII;
    name: ssn, classification: restricted";

fn people(setup: Setup) -> Setup {
    let setup = with_policy(setup, POLICY)
        .contract("person", &PERSON.replace('\n', ""), "")
        .contract("member", "name; team", "")
        .user("hal", &["hr"], json!({}))
        .user("tim", &["temp"], json!({}))
        .user("own", &["owner"], json!({}));
    // The object's classification reaches `phone`, and the contract's own rule comes first.
    let columns = "name: id, classification: public; name: team, tags: [tenant], classification: public; phone";
    let block = "restrictions: [{masks: {phone: show-last-4}}]";
    setup.write(
        "contracts/visit.yaml",
        dataset("visit", columns, block) + "  classification: pii\n",
    );
    setup
}

async fn check_people(proxy: &Proxy, engine: &str) {
    for (user, sql, expected) in [
        ("ana", "table person", "1|red|x@x.x|1990-01-01|NULL"),
        ("ana", "select ssn from person", "42703"),
        ("ana", "select id from person where email = 'a@b.c'", ""),
        ("ana", "table visit", "1|red|xxx-nnnn"),
        ("ana", "table member", "42P01"),
        ("hal", "table person", "2|blue|d@e.f|NULL|8|t"),
        ("hal", "table visit", "2|blue|nnn-9876"),
        ("tim", "table person", "42P01"),
        ("tim", "select id from visit", "1 2"),
        ("own", "table visit", "42P01"),
    ] {
        assert_eq!(answer(proxy, user, engine, sql).await, expected, "{user} on {engine}: {sql}");
    }
}

#[tokio::test]
async fn one_file_governs_contracts_that_have_no_rules() {
    let database = Database::with(PEOPLE).await;
    let proxy = people(Setup::on_both(&database).await).start().await;
    for engine in BOTH {
        check_people(&proxy, engine).await;
    }
    let verified = proxy.setup.run(&["verify", "--strict"]);
    assert!(verified.status.success(), "{verified:?}");
}

mod lake {
    use super::*;

    #[tokio::test]
    #[ignore = "needs Trino and Spark: run scripts/test --all"]
    async fn one_file_governs_alike() {
        let database = Database::with(PEOPLE).await;
        let lake = Lake::with(&database).await;
        let proxy = people(Setup::on_lake(&database, &lake).only(&LAKES)).start().await;
        for engine in LAKES {
            check_people(&proxy, engine).await;
        }
    }
}

#[tokio::test]
async fn a_slip_in_one_contract_withholds_only_its_dataset() {
    let database = Database::with(PEOPLE).await;
    for (from, to, expected) in [
        ("email, classification: pii", "email, classification: pli", "did you mean `pii`?"),
        ("email, classification", "email, clasification", "did you mean `classification`?"),
        ("email, classification: pii", "email, classification: 'pii, x'", "as one label"),
        ("email, classification: pii", "email, tags: [pii]", "`pii` as a classification"),
        (", tags: [Tenant]", "", "no column has the tag `tenant`"),
        ("id;", "name: id, tags: [tenant];", "several columns have the tag `tenant`"),
    ] {
        let columns = PERSON.replace('\n', "").replace(from, to);
        let setup = people(Setup::on_postgres(&database)).contract("person", &columns, "");
        let (status, text) = checked(&setup);
        assert!(status == 1 && text.contains(expected) && text.contains("`person`"), "{text}");
        let proxy = setup.start().await;
        assert_eq!(answer(&proxy, "ana", "postgres", "table person").await, "55000", "{to}");
        assert_eq!(answer(&proxy, "ana", "postgres", "select id from visit").await, "1");
    }
}

#[tokio::test]
async fn a_mistake_in_a_rule_is_reported_once_for_all_that_it_reaches() {
    let database = Database::with(PEOPLE).await;
    for (rule, expected) in [
        ("rows: principal.taem = 'red'", "attribute `taem` is not declared"),
        ("when: session.door = 'mpc', rows: 'false'", "`mpc` is not a door"),
        ("when: session.purpose in ('frod'), rows: 'false'", "`frod` is not under `purposes`"),
    ] {
        let policy =
            format!("grants: [{{roles: [staff], datasets: '*'}}]\nrestrictions: [{{{rule}}}]");
        let setup = with_policy(Setup::on_postgres(&database), &policy);
        let setup =
            ["person", "visit"].into_iter().fold(setup, |all, name| all.contract(name, "id", ""));
        let (status, text) = checked(&setup);
        let message = format!("datasets `person`, `visit` are withheld: {expected}");
        assert!(status == 1 && text.matches(&message).count() == 1, "{text}");
    }
}

#[tokio::test]
async fn a_view_may_not_show_what_a_company_rule_takes_from_its_table() {
    let database =
        Database::with(&format!("{PEOPLE}; create view mail as select squad, email from person"))
            .await;
    for (email, expected) in [("email", "55000"), ("name: email, classification: pii", "red|x@x.x")]
    {
        let columns = format!("name: squad, tags: [tenant]; {email}");
        let proxy =
            people(Setup::on_postgres(&database)).contract("mail", &columns, "").start().await;
        assert_eq!(answer(&proxy, "ana", "postgres", "table mail").await, expected);
    }
}

#[tokio::test]
async fn a_materialized_view_that_is_not_filled_yet_passes_check() {
    let data = format!("{PEOPLE}; create materialized view later as table member with no data");
    let database = Database::with(&data).await;
    let policy = "grants: [{roles: [staff], datasets: '*', rows: team = principal.team}]";
    let setup = with_policy(Setup::on_postgres(&database), policy).contract("later", "team", "");
    let (status, text) = checked(&setup);
    assert_eq!(status, 0, "{text}");
}

#[tokio::test]
async fn a_rule_that_would_miss_its_mark_withholds_the_dataset() {
    let database = Database::with(
        "create table t (id integer, team text, home text, email text, doc jsonb);
         create table u (email text);
         create view moved as select home, jsonb_build_object('data', doc) as doc from t",
    )
    .await;
    for (rule, withheld, expected) in [
        (
            "datasets: [t, moved], rows: tagged('own') = principal.team",
            "moved",
            "is not known to be the",
        ),
        ("hide: [doc.ssn]", "moved", "masks or hides its source `doc`"),
        ("hide: [email]", "u", "misses the column `Email` by its letter case"),
        ("hide: ['doc.cards[*].number']", "t", "has more than keys in it"),
        ("hide: [doc.cards.0]", "t", "has more than keys in it"),
        ("datasets: [t], masks: {email: odd}", "t", "`mpc` is not a door"),
    ] {
        let policy = format!(
            "masks: {{odd: {{text: {{sql: \"case when session.door = 'mpc' then '' else email end\"}}}}}}
grants: [{{roles: [staff], datasets: '*'}}]\nrestrictions: [{{{rule}}}]"
        );
        let setup = with_policy(Setup::on_postgres(&database), &policy)
            .contract("t", "id; name: team, tags: [own]; home; email; doc", "")
            .contract("u", "Email", "")
            .contract("moved", "name: home, tags: [own]; doc", "");
        let (status, text) = checked(&setup);
        assert!(status == 1 && text.contains(expected), "{text}");
        let proxy = setup.start().await;
        assert_eq!(answer(&proxy, "ana", "postgres", &format!("table {withheld}")).await, "55000");
    }
}

#[tokio::test]
async fn check_warns_of_a_key_that_is_hashed_twice_and_passes_a_foreign_formula() {
    let database = Database::with(PEOPLE).await;
    let policy =
        "grants: [{roles: [staff], datasets: '*'}]\nrestrictions: [{masks: {id: hmac-sha-256}}]";
    let measure = "id; name: odd, semanticType: measure, transformLogic: 'approx_thing(id)'";
    let setup = with_policy(Setup::on_postgres(&database), policy)
        .contract("person", "id", "restrictions: [{name: own, masks: {id: hmac-sha-256}}]")
        .contract("visit", measure, "");
    let (status, text) = checked(&setup);
    assert!(status == 0 && text.contains("`own` hashes `id` too"), "{text}");
}
