//! A table's rules are not lost on the way to a view, a partition or a second contract.

use serde_json::json;

use super::answer;
use crate::rig::{Database, Setup};

const PEOPLE: &str = "
    create table people (id int, email text, domain text generated always as (split_part(email, '@', 2)) stored)
        partition by range (id);
    create table early partition of people default;
    insert into people values (1, 'a@b'), (2, 'c@d');
    create view contacts as select id, upper(email) as address from people;
    create view deep as select address from contacts;
    create view packed as select to_json(people) as whole from people;
    create materialized view kept as select email from people;
    create view numbers as select id from people;
    create view domains as select domain from people;
    create function email_of(int) returns text stable return (select email from people where id = $1);
    create view called as select email_of(1) as email";
const MASKED: &str = "grants: [{roles: [staff], masks: {email: mask-alphanum}}, {roles: [boss]}]";
const OPEN: &str = "grants: [{roles: [staff]}]";

fn verdict(setup: &Setup, name: &str) -> String {
    let (_, report) = setup.report(&["check"]);
    let listed = report["datasets"].as_array().unwrap().iter().find(|it| it["name"] == name);
    listed.unwrap()["portability"].as_str().unwrap_or_else(|| panic!("{report:#}")).to_owned()
}

#[tokio::test]
async fn what_would_show_more_than_its_source_needs_a_review() {
    let database = Database::with(PEOPLE).await;
    let filtered = "grants: [{roles: [staff], rows: id = 1}]";
    let personal = "grants: [{roles: [staff], rows: id = principal.level}]";
    for (source, name, columns, rules, needs_review) in [
        (MASKED, "contacts", "id; address", OPEN, true),
        (MASKED, "deep", "address", OPEN, true),
        (MASKED, "packed", "whole", OPEN, true),
        (MASKED, "kept", "email", OPEN, true),
        (MASKED, "early", "id; email", OPEN, true),
        (MASKED, "contacts", "id; address", "grants: [{roles: [stranger]}]", true),
        (filtered, "numbers", "id", OPEN, true),
        (personal, "numbers", "id", filtered, true),
        (MASKED, "domains", "domain", OPEN, true),
        (MASKED, "called", "email", OPEN, true),
        (MASKED, "numbers", "id", OPEN, false),
        (MASKED, "contacts", "id; address", "grants: [{roles: [boss]}]", false),
        (MASKED, "early", "id; email", MASKED, false),
        (filtered, "numbers", "id", filtered, false),
    ] {
        let setup = Setup::on_postgres(&database)
            .contract("people", "id; email", source)
            .contract(name, columns, rules);
        assert_eq!(verdict(&setup, name) == "REVIEW_REQUIRED", needs_review, "{name}: {rules}");
        assert_eq!(verdict(&setup, "people"), "SUPPORTED", "{name}: {rules}");
    }
    let generated = Setup::on_postgres(&database).contract("people", "id; email; domain", MASKED);
    assert_eq!(verdict(&generated, "people"), "REVIEW_REQUIRED");

    let second = Setup::on_postgres(&database).contract("people", "id; email", MASKED);
    second.write(
        "contracts/again.yaml",
        crate::rig::dataset("again", "email", OPEN) + "  physicalName: people\n",
    );
    assert_eq!(verdict(&second, "again"), "REVIEW_REQUIRED");
}

#[tokio::test]
async fn it_is_withheld_until_accepted_and_the_reports_follow_it() {
    let database = Database::with(PEOPLE).await;
    let setup = Setup::on_postgres(&database).contract("people", "id; email", MASKED);
    let mut proxy = setup.contract("contacts", "id; address", OPEN).start().await;
    let ana = proxy.client("ana", "postgres").await;
    assert_eq!(answer(&ana, "table contacts").await, "55000");
    assert_eq!(answer(&ana, "table people").await, "1|x@x,2|x@x");
    proxy.setup.config["databases"]["postgres"]["accept_review"] = json!(["contacts"]);
    proxy.reloaded(Setup::save).await;
    assert_eq!(answer(&ana, "table contacts").await, "1|A@B,2|C@D");
    for words in [["access", "--column"], ["graph", "--downstream"]] {
        let said = proxy.setup.run(&[words[0], words[1], "people.email"]).stdout;
        let said = String::from_utf8(said).unwrap();
        assert!(said.contains("contacts") && said.contains("address"), "{said}");
    }
}

#[tokio::test]
async fn a_source_that_is_mistaken_or_retired_keeps_its_say() {
    let database = Database::with(PEOPLE).await;
    let setup = Setup::on_postgres(&database).contract("contacts", "id; address", OPEN);
    let people = |columns| crate::rig::dataset("people", columns, MASKED);
    for source in [people("id; email; regoin"), people("id; email").replace("active", "retired")] {
        setup.write("contracts/people.yaml", source);
        assert_eq!(verdict(&setup, "contacts"), "REVIEW_REQUIRED");
    }
}

#[tokio::test]
async fn a_subquery_says_when_it_passes_over_the_rules_of_a_views_table() {
    let database = Database::with(&format!("{PEOPLE}; create table items as select 1 as id")).await;
    for (from, expected) in [("numbers", "UNSUPPORTED"), ("stored(numbers)", "SUPPORTED")] {
        let rule = format!("grants: [{{roles: [staff], rows: id in (select id from {from})}}]");
        let setup = Setup::on_postgres(&database)
            .contract("people", "id", "grants: [{roles: [staff], rows: id = principal.level}]")
            .contract("numbers", "id", "")
            .contract("items", "id", &rule);
        assert_eq!(verdict(&setup, "items"), expected);
    }
}
