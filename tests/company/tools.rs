//! `verify`, `access` and `explain` under a company's policy.

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use super::{checked, with_policy};
use crate::identity::provider::{key, token};
use crate::rig::{Database, Setup, connect};

/// The contracts list no key of `fee`, and its keys are narrower than those that they refer to.
const SHOP: &str = r#"
create type grade as enum ('low', 'mid', 'high');
create table address (id integer primary key, street text);
create table customer (id bigint primary key, team text, address_id integer references address,
  email text, born date, grade grade, profile jsonb);
create table rental (id bigint primary key, customer_id integer references customer);
create table fee (id integer, rental_id smallint references rental, amount integer);
create materialized view unfilled as select 1 as id with no data;
insert into address values (1, 'VALUE 1'), (2, 'VALUE 2'), (3, 'VALUE 3');
insert into customer values
  (1, 'red', 1, 'VALUE@a', '1990-05-06', 'low', '{"ssn": "VALUE", "card": "VALUE-1111"}'),
  (2, 'blue', 2, 'VALUE@b', '1985-01-02', 'mid', '[]'),
  (3, 'red', null, 'VALUE@c', null, 'high', null);
insert into rental values (10, 1), (20, 2), (30, null), (40, 3);
insert into fee values (100, 10, 5), (200, 20, 0), (300, 30, 0), (400, null, 0), (500, 40, 0)"#;

const CUSTOMER: &str = "id; name: team, tags: [tenant]; name: email, classification: pii;
    name: born, classification: pii; grade; profile";

const POLICY: &str = "
masks:
  personal: {text: mask-alphanum, date: truncate-to-year}
grants:
  - {name: everyone, roles: [staff], datasets: '*'}
  - {name: fees, roles: [clerk], datasets: [fee]}
restrictions:
  - name: personal-data
    when: session.purpose IS DISTINCT FROM 'fraud' OR principal.level IS NULL
    masks: {classification:pii: personal}
  - name: tenants
    datasets: [customer]
    rows: tagged('tenant') = principal.team AND grade IN ('low', 'mid')
  - {name: documents, datasets: [customer], hide: [profile.ssn], masks: {profile.card: show-last-4}}
  - {name: own-customers, datasets: [fee, address], follows: customer}";

fn shop(database: &Database, policy: &str) -> Setup {
    let mut setup = with_policy(Setup::on_postgres(database), policy)
        .contract("address", "id; name: street, classification: pii", "")
        .contract("customer", CUSTOMER, "")
        .contract("rental", "id; customer_id", "")
        .contract("fee", "id; amount", "")
        .contract("unfilled", "id", "")
        .user("cy", &["clerk"], json!({"team": "red"}))
        .user("kim", &["staff"], json!({"team": "red", "level": 1}));
    setup.config["roles"] = json!(["staff", "clerk"]);
    setup.config["purposes"] = json!(["fraud", "marketing"]);
    setup.config["users"]["kim"]["purposes"] = json!(["fraud"]);
    setup.config["users"]["tool"] = json!({"password": "secret", "may_act_as": "*"});
    setup
}

/// Some members of each item of a list.
fn members(list: &Value, keys: &[&str]) -> Value {
    let of = |item: &Value| Value::from_iter(keys.iter().map(|key| item[*key].clone()));
    list.as_array().unwrap().iter().map(of).collect()
}

fn checks<'a>(report: &'a Value, dataset: &str) -> &'a Value {
    let mut datasets = report["datasets"].as_array().unwrap().iter();
    &datasets.find(|listed| listed["name"] == dataset).unwrap()["checks"]
}

/// The exit status, and all that a command prints.
fn said(setup: &Setup, arguments: &[&str]) -> (i32, String) {
    let output = setup.run(arguments);
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), text)
}

#[tokio::test]
async fn verify_works_out_company_rules_under_each_purpose() {
    let database = Database::with(SHOP).await;
    let setup = shop(&database, POLICY);
    let (status, report) = setup.report(&["verify", "--strict", "--report", "page.html"]);
    assert_eq!(status, 0, "{report:#}");
    // It follows a dataset that reads the purpose. A clerk has no grant on that one.
    assert_eq!(
        members(checks(&report, "fee"), &["users", "purpose", "rows"]),
        json!([
            [["ana"], null, 1],
            [["cy"], null, 0],
            [["kim"], null, 1],
            [["kim"], "fraud", 1],
            [["tool"], null, null]
        ])
    );
    assert_eq!(checks(&report, "rental").as_array().unwrap().len(), 4);
    let customer = checks(&report, "customer");
    assert_eq!([&customer[2]["columns"][2], &customer[3]["columns"][2]], ["personal", "clear"]);
    assert_eq!(customer[3]["restrictions"], json!(["tenants", "documents"]));
    assert_eq!(
        customer[3]["company_rules"][0],
        json!({"file": "company.yaml", "name": "everyone"})
    );
    let page = std::fs::read_to_string(setup.path("page.html")).unwrap();
    assert!(page.contains("tenants (company.yaml)") && !page.contains("VALUE"), "{page}");
}

#[tokio::test]
async fn verify_expects_no_formula_that_did_not_compile() {
    let database = Database::with("create table t as select 1 as id").await;
    let columns = "id; name: rough, semanticType: measure, transformLogic: approx_thing(id)";
    let policy = "grants: [{roles: [staff], datasets: '*'}]";
    let setup = with_policy(Setup::on_postgres(&database), policy).contract("t", columns, "").user(
        "cy",
        &[],
        json!({}),
    );
    let (status, text) = said(&setup, &["verify"]);
    assert!(status == 0 && text.contains("ana: 1 row,") && text.contains("cy: no grant"), "{text}");
}

#[tokio::test]
async fn a_proxy_that_ignores_a_company_rule_is_caught() {
    let database = Database::with(SHOP).await;
    let auditor = shop(&database, POLICY);
    let running = shop(&database, POLICY).start().await;
    let url = running.url("tool", "postgres");
    for (old, new, named) in [
        ("[fee, address]", "[address]", json!(["rows", "fee", null, "ana", null])),
        ("[fee, address]", "[fee]", json!(["rows", "address", null, "ana", null])),
        ("mask-alphanum", "show-last-4", json!(["mask", "customer", "email", "ana", null])),
        ("'fraud'", "'marketing'", json!(["rows", "customer", "email", "kim", "fraud"])),
        ("hide: [profile.ssn], ", "", json!(["mask", "customer", "profile", "ana", null])),
        ("[fee]}", "[fee, rental]}", json!(["catalog", "rental", null, "cy", null])),
    ] {
        let faulty = format!("version: 1\n{}", POLICY.replace(old, new));
        running.reloaded(|setup| setup.write("company.yaml", faulty)).await;
        let dataset = named[1].as_str().unwrap();
        let (status, report) = auditor.report(&["verify", "--through", &url, "--dataset", dataset]);
        let found = members(&report["findings"], &["kind", "dataset", "column", "user", "purpose"]);
        assert!(status == 1 && found.as_array().unwrap().contains(&named), "{named}: {report:#}");
        assert!(!report.to_string().contains("VALUE"));
    }
}

#[tokio::test]
async fn a_grant_that_begins_or_ends_meanwhile_raises_no_false_alarm() {
    let database =
        Database::with(&format!("{SHOP}; create view slow as select 1 as id from pg_sleep(0.5)"))
            .await;
    // A grant begins or ends in each second, and its dataset takes half of one to read.
    let time = |seconds: i64| (Utc::now() + TimeDelta::seconds(seconds)).to_rfc3339();
    let mut policy = "grants:\n- {roles: [staff], datasets: [fee]}\n".to_owned();
    for second in (0..20).step_by(2) {
        let [from, until] = [second, second + 1].map(time);
        policy +=
            &format!("- {{roles: [staff], datasets: [slow], from: '{from}', until: '{until}'}}\n");
    }
    let mut setup = shop(&database, &policy).contract("slow", "id", "");
    setup.config["databases"]["postgres"]["accept_review"] = json!(["slow"]);
    let (status, report) = setup.report(&["verify", "--allow-unverified"]);
    assert_eq!((status, &report["findings"]), (0, &json!([])), "{report:#}");
}

#[tokio::test]
async fn a_door_that_is_not_checked_is_not_passed() {
    let database = Database::with(SHOP).await;
    let agents = "\n  - {datasets: [rental], when: session.door = 'mcp', hide: [customer_id]}";
    let running = shop(&database, &format!("{POLICY}{agents}")).start().await;
    let url = running.url("tool", "postgres");
    let (status, report) = running.setup.report(&["verify", "--through", &url]);
    let ana = members(checks(&report, "rental"), &["door", "status"]);
    assert_eq!((&ana[0], &ana[1]), (&json!(["sql", "passed"]), &json!(["mcp", "unverified"])));
    assert_eq!((status, &report["findings"]), (1, &json!([])));
    assert_eq!(running.setup.report(&["verify", "--strict"]).0, 0);
    let (_, report) = running.setup.report(&["access", "--column", "customer_id", "--as", "ana"]);
    let users = members(&report["columns"][0]["users"], &["door", "access"]);
    assert_eq!(users, json!([["sql", "clear"], ["mcp", "absent"]]));
}

#[tokio::test]
async fn an_expectation_can_declare_a_purpose() {
    let database = Database::with(SHOP).await;
    let setup = shop(&database, POLICY);
    setup.write(
        "contracts/shop.expect.yaml",
        "expectations:
         - {as: kim, purpose: fraud, query: select email from customer, rows: [VALUE@a]}
         - {as: kim, query: select email from customer, rows: [xxxxx@x]}
         - {as: ana, purpose: fraud, query: select 1, error: 42501}
         - {as: {roles: [staff]}, purpose: marketing, query: table rental, count: 4}
         - {as: ana, purpose: fraud, query: select 1, count: 1}",
    );
    let (_, report) = setup.report(&["verify", "--dataset", "unfilled"]);
    assert_eq!(
        members(&report["expectations"], &["status"]),
        json!([["passed"], ["passed"], ["passed"], ["passed"], ["failed"]])
    );
    let mistaken = "expectations:\n- {as: kim, purpose: frod, query: x, count: 1}";
    setup.write("contracts/shop.expect.yaml", mistaken);
    let (status, text) = said(&setup, &["verify"]);
    assert!(status == 2 && text.contains("expect.yaml:2:") && text.contains("`fraud`"), "{text}");
}

#[tokio::test]
async fn a_table_is_read_raw_once_and_a_catalog_once_for_each_user() {
    let database = Database::with(SHOP).await;
    let setup = shop(&database, "grants: [{roles: [staff, clerk], datasets: '*'}]");
    assert_eq!(setup.report(&["verify"]).0, 0);
    let mut log = String::new();
    for file in setup.path("state/audit").read_dir().unwrap() {
        log += &std::fs::read_to_string(file.unwrap().path()).unwrap_or_default();
    }
    // One of the two counts its rows.
    assert_eq!(log.matches(r#"FROM stored(\"public\".\"fee\")"#).count(), 2);
    assert_eq!(log.matches("information_schema.columns").count(), 4);
}

#[tokio::test]
async fn check_has_the_engine_try_company_rules_and_root_rules() {
    let database = Database::with(
        "create table a (id integer, label text); create table b (like a);
         create table c (like a); create table d (like a)",
    )
    .await;
    let policy = "grants: [{roles: [staff], datasets: '*', rows: id > 0}]";
    let setup = with_policy(Setup::on_postgres(&database), policy);
    // A rule at the root need not find its column in every object.
    setup.write(
        "contracts/all.yaml",
        "{apiVersion: v3.1.0, kind: DataContract, id: all, version: 1.0.0, status: active,
          schema: [{name: a, properties: [{name: id}, {name: label}]},
                   {name: b, properties: [{name: id}]}],
          customProperties: [{property: pactgate, value:
            {grants: [{roles: [staff], rows: id = 1, masks: {label: hmac-sha-256}}]}}]}",
    );
    let (status, text) = checked(&setup);
    assert_eq!(status, 0, "{text}");

    // Only the engine finds that a pattern is invalid. A failure excuses no other dataset.
    let policy = "grants: [{name: odd, roles: [staff], datasets: [c, d], rows: label ~ '('}]";
    let setup = with_policy(setup, policy);
    let (status, text) = checked(&setup.contract("c", "label", "").contract("d", "label", ""));
    for name in ["c", "d"] {
        let part = format!("`{name}` is UNSUPPORTED here: the engine cannot run `odd (company");
        assert!(status == 1 && text.contains(&part) && text.contains("company.yaml:2:"), "{text}");
    }
}

#[tokio::test]
async fn access_lists_what_a_purpose_opens_and_when_grants_end() {
    let database = Database::with(SHOP).await;
    let timed = "grants:
  - {name: over, roles: [clerk], datasets: [customer], until: '2020-01-01T00:00:00Z'}
  - {name: running, roles: [clerk], datasets: [customer], until: '2990-01-01T00:00:00Z'}
  - {name: coming, roles: [clerk], datasets: [customer], from: '2991-01-01T00:00:00Z'}
";
    let setup = shop(&database, &POLICY.replace("grants:\n", timed));
    let column = |selector: &str, more: &[&str]| {
        setup.report(&[&["access", "--column", selector], more].concat()).1["columns"][0].clone()
    };
    let email = column("customer.email", &[]);
    assert_eq!(
        members(&email["users"], &["user", "purpose", "access", "until"]),
        json!([
            ["ana", null, "personal", null],
            ["cy", null, "personal", "2990-01-01T00:00:00Z"],
            ["kim", null, "personal", null],
            ["kim", "fraud", "clear", null]
        ])
    );
    assert_eq!(
        members(&email["grants"], &["name", "file", "from"]),
        json!([
            ["running", "company.yaml", null],
            ["coming", "company.yaml", "2991-01-01T00:00:00Z"],
            ["everyone", "company.yaml", null]
        ])
    );
    let (_, text) = said(&setup, &["access", "--column", "email"]);
    let kim = "kim for the purpose fraud: clear, some rows, by everyone (company.yaml)";
    assert!(text.contains(kim) && text.contains("until 2990-01-01T00:00:00Z"), "{text}");

    let described = ["--role", "staff", "--attribute", "level=2", "--purpose", "fraud"];
    assert_eq!(members(&column("email", &described)["users"], &["access"]), json!([["clear"]]));
    for (selector, access) in [
        ("profile", json!([["masked in part (card, ssn)"]])),
        ("profile.ssn", json!([])),
        ("customer.profile.card", json!([["show-last-4"]])),
        ("public.customer.profile.tier", json!([["clear"]])),
    ] {
        let users = &column(selector, &["--as", "ana"])["users"];
        assert_eq!(members(users, &["access"]), access, "{selector}");
    }
}

#[tokio::test]
async fn explain_takes_a_described_principal_and_points_at_mistakes() {
    let database = Database::with(SHOP).await;
    let setup = shop(&database, POLICY);
    let explain = |words: &str| {
        let arguments = ["explain", "select f.id, email from fee f, customer"];
        said(&setup, &Vec::from_iter(arguments.into_iter().chain(words.split_whitespace())))
    };
    for (words, status, part) in [
        ("--as ana", 0, "follows: customer by own-customers (company.yaml)"),
        ("--as kim", 0, "restrictions: personal-data (company.yaml), tenants"),
        ("--as kim --purpose fraud", 0, "restrictions: tenants (company.yaml)"),
        ("--role staff --attribute team=green --attribute teams=a,b", 0, "'green'"),
        ("--role clerk", 1, "42P01"),
        ("--as ana --purpose fraud", 1, "42501"),
        ("--as kim --purpose frod", 2, "did you mean `fraud`?"),
        ("--role staf", 2, "did you mean `staff`?"),
        ("--role staff --attribute taem=red", 2, "did you mean `team`?"),
        ("--role staff --attribute level=high", 2, "type integer"),
        ("--role staff --attribute level", 2, "NAME=VALUE"),
        ("--as kin", 2, "did you mean `kim`?"),
        ("", 2, "--as or --role"),
    ] {
        let (got, text) = explain(words);
        assert!(got == status && text.contains(part), "{words}: {got} {text}");
    }
    let (_, report) = setup.report(&["explain", "--as", "kim", "--purpose", "fraud", "table fee"]);
    assert_eq!(report["purpose"], "fraud");
    let follows = json!([{"rule": "own-customers", "dataset": "customer", "via": []}]);
    assert_eq!(report["datasets"][0]["follows"], follows);
}

#[tokio::test]
async fn token_users_are_known_from_the_audit_until_they_are_revoked() {
    let database = Database::with(SHOP).await;
    let mut setup = shop(&database, POLICY);
    setup.write("keys.json", json!({"keys": [key(&setup, "one")]}).to_string());
    setup.config["oidc"] = json!({
        "issuer": "https://id.example.com", "audience": "pactgate", "jwks": "keys.json",
        "name_claim": "email", "roles_claim": "realm.roles", "attribute_claims": {"team": "team"},
    });
    let mut proxy = setup.start().await;
    let explain = ["explain", "--as", "eve@example.com", "table customer"];
    assert_eq!(said(&proxy.setup, &explain).0, 2);
    let password = token(&proxy.setup, "one", &json!({}));
    connect(&proxy.url("anyone", "postgres").replace("secret", &password)).await.unwrap();

    let (status, text) = said(&proxy.setup, &explain);
    assert!(
        status == 0 && text.contains("last login by token") && text.contains("'blue'"),
        "{text}"
    );
    let last = |setup: &Setup| {
        let (_, report) = setup.report(&["access", "--column", "customer.email"]);
        report["columns"][0]["users"].as_array().unwrap().last().unwrap().clone()
    };
    let eve = last(&proxy.setup);
    assert!(eve["user"] == "eve@example.com" && eve["token_login"].is_string(), "{eve}");
    assert_eq!(eve["acted_for_by"], json!([]));

    proxy.setup.config["revoked"] = json!(["eve@example.com"]);
    let (status, text) = said(&proxy.setup, &explain);
    assert!(status == 1 && text.contains("revoked"), "{text}");
    assert_eq!(last(&proxy.setup)["user"], "kim");
}
