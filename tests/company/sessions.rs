//! What a session brings to a policy: its purpose, its door and its clock. And who gets none.

use chrono::{SecondsFormat, TimeDelta, Utc};
use serde_json::{Value, json};
use tokio_postgres::Client;

use super::with_policy;
use crate::identity::provider::{key, token};
use crate::mcp::call;
use crate::rig::{BOTH, Database, Proxy, Reply, Setup, ask, connect, dataset, eventually, state};

const TABLE: &str = "create table t (id int, email text); insert into t values (1, 'a'), (2, 'b')";
const POLICY: &str = "
grants: [{name: staff, roles: [staff], datasets: '*'}]
restrictions:
  - name: personal
    when: session.purpose IS DISTINCT FROM 'fraud'
    masks: {email: replace-with-null}
  - {name: agents, when: session.door = 'mcp', rows: id = 1}";
const EMAIL: &str = "select email from t where id = 1";
const DECLARE: &str = "set pactgate.purpose = 'fraud'";

/// `kim` and `lee` may declare `fraud`, and `ana` may not. `kim` may act as either.
fn staffed(setup: Setup) -> Setup {
    let mut setup = with_policy(setup, POLICY).contract("t", "id; email", "");
    setup.config["purposes"] = json!(["fraud", "marketing"]);
    for name in ["kim", "lee"] {
        setup = setup.user(name, &["staff"], json!({}));
        setup.config["users"][name]["purposes"] = json!(["fraud"]);
    }
    setup.config["users"]["kim"]["may_act_as"] = json!("*");
    setup
}

async fn start() -> (Database, Proxy) {
    let database = Database::with(TABLE).await;
    let mut setup = staffed(Setup::on_postgres(&database));
    setup.config["http"] = json!("127.0.0.1:0");
    setup.write("keys.json", json!({"keys": [key(&setup, "one")]}).to_string());
    setup.config["oidc"] = json!({
        "issuer": "https://id.example.com", "audience": "pactgate", "jwks": "keys.json",
        "name_claim": "email", "roles_claim": "realm.roles", "purposes_claim": "why",
    });
    (database, setup.start().await)
}

async fn log_in(url: &str) -> Result<Client, String> {
    connect(url).await.map_err(|error| state(&error))
}

async fn by_token(proxy: &Proxy, claims: Value) -> Result<Client, String> {
    let token = token(&proxy.setup, "one", &claims);
    log_in(&proxy.url("anyone", "postgres").replace("secret", &token)).await
}

async fn started_with(proxy: &Proxy, user: &str, purpose: &str) -> Result<Client, String> {
    let url = proxy.url(user, "postgres");
    log_in(&format!("{url}?options=-c%20pactgate.purpose%3D{purpose}")).await
}

/// Whether `fraud` is in force, on which the data and the setting must agree.
async fn has_purpose(client: &Client) -> bool {
    let email = ask(client, EMAIL).await.rows().concat();
    let shown = ask(client, "show pactgate.purpose").await.rows().concat();
    let read = ask(client, "select current_setting('pactgate.purpose')").await.rows().concat();
    assert_eq!(shown, read);
    assert_eq!(shown, if email == "a" { "fraud" } else { "" });
    email == "a"
}

fn audited(proxy: &Proxy, sql: &str) -> Value {
    proxy.setup.report(&["audit", "query", sql]).1["rows"].clone()
}

#[tokio::test]
async fn a_purpose_is_a_setting_that_a_change_of_role_clears() {
    let (_database, proxy) = start().await;
    for (steps, expected) in [
        ("DECLARE", true),
        ("select set_config('pactgate.purpose', 'fraud', false)", true),
        ("select set_config('pactgate.purpose', 'fraud', true)", false),
        ("DECLARE; set pactgate.purpose = ''", false),
        ("DECLARE; reset pactgate.purpose", false),
        ("DECLARE; reset all", false),
        ("DECLARE; discard all", false),
        ("begin; set local pactgate.purpose = fraud", true),
        ("begin; set local pactgate.purpose = fraud; commit", false),
        ("begin; DECLARE; commit", true),
        ("begin; DECLARE; rollback", false),
        ("begin; savepoint s; DECLARE; rollback to s", false),
        ("begin; DECLARE; savepoint s; reset all; rollback to s", true),
        ("DECLARE; set role lee", false),
        ("set role lee; DECLARE", true),
        ("set role lee; DECLARE; reset role", false),
        ("set role lee; DECLARE; set session authorization default", false),
        ("begin; set local role lee; DECLARE; commit", false),
        ("DECLARE; begin; set role lee; rollback", false),
    ] {
        let kim = proxy.client("kim", "postgres").await;
        for step in steps.replace("DECLARE", DECLARE).split("; ") {
            kim.batch_execute(step).await.unwrap();
        }
        assert_eq!(has_purpose(&kim).await, expected, "{steps}");
    }
}

#[tokio::test]
async fn no_route_gives_a_purpose_to_a_user_who_lacks_it() {
    let (_database, proxy) = start().await;
    let ana = proxy.client("ana", "postgres").await;
    let lacked = ask(&ana, DECLARE).await.error();
    let unknown = ask(&ana, "set pactgate.purpose = 'other'").await.error();
    assert_eq!(lacked.0, "42501");
    assert_eq!(lacked.1.replace("fraud", "other"), unknown.1);
    let by_call = "select set_config('pactgate.purpose', 'fraud', false)";
    assert_eq!(ask(&ana, by_call).await.error().0, "42501");
    assert_eq!(ask(&ana, "set pactgate.purpse = 'fraud'").await.error().0, "42704");
    assert!(!has_purpose(&ana).await);
    assert_eq!(started_with(&proxy, "ana", "fraud").await.err().unwrap(), "42501");

    let kim = started_with(&proxy, "kim", "fraud").await.unwrap();
    kim.batch_execute("set pactgate.purpose = ''; reset pactgate.purpose").await.unwrap();
    assert!(has_purpose(&kim).await);
    kim.batch_execute("set role ana").await.unwrap();
    assert_eq!(ask(&kim, DECLARE).await.error().0, "42501");
    for reset in ["reset pactgate.purpose", "reset all", "set pactgate.purpose to default"] {
        kim.batch_execute(reset).await.unwrap();
        assert!(!has_purpose(&kim).await, "{reset}");
    }
}

#[tokio::test]
async fn prepared_statements_and_cursors_follow_the_purpose() {
    let database = Database::with(TABLE).await;
    let proxy = staffed(Setup::on_both(&database).await).start().await;
    for engine in BOTH {
        let kim = proxy.client("kim", engine).await;
        let prepared = kim.prepare(EMAIL).await.unwrap();
        for (step, expected) in [(DECLARE, Some("a")), ("reset all", None), (DECLARE, Some("a"))] {
            kim.batch_execute(step).await.unwrap();
            let row = kim.query_one(&prepared, &[]).await.unwrap();
            assert_eq!(row.get::<_, Option<&str>>(0), expected, "{engine}");
        }
        let open = "begin; declare c cursor for select email from t order by id; fetch c";
        assert_eq!(ask(&kim, open).await.rows(), ["a"]);
        assert_eq!(ask(&kim, "reset pactgate.purpose; fetch c").await.error().0, "55000");
    }
}

#[tokio::test]
async fn a_reload_takes_a_purpose_from_open_sessions() {
    let (_database, mut proxy) = start().await;
    let kim = started_with(&proxy, "kim", "fraud").await.unwrap();
    let lee = started_with(&proxy, "lee", "fraud").await.unwrap();
    kim.batch_execute("begin").await.unwrap();
    proxy.setup.config["users"]["kim"]["purposes"] = json!([]);
    proxy.setup.config["limits"] = json!({"portals": "many"});
    proxy.setup.save();
    eventually("the purpose's end", async || ask(&kim, EMAIL).await.rows() == ["NULL"]).await;
    kim.batch_execute("rollback").await.unwrap();
    assert!(!has_purpose(&kim).await && has_purpose(&lee).await);
}

#[tokio::test]
async fn a_token_has_the_declared_purposes_of_its_claim() {
    let (_database, proxy) = start().await;
    let eve = by_token(&proxy, json!({"why": ["fraud", "other"]})).await.unwrap();
    for lacked in ["other", "marketing"] {
        let refused = ask(&eve, &format!("set pactgate.purpose = {lacked}")).await;
        assert_eq!(refused.error().0, "42501");
    }
    eve.batch_execute(DECLARE).await.unwrap();
    assert!(has_purpose(&eve).await);
    let namesake = by_token(&proxy, json!({"email": "kim"})).await.unwrap();
    assert_eq!(ask(&namesake, DECLARE).await.error().0, "42501");
    assert_eq!(
        audited(&proxy, "select login, door, purposes from logins order by seq"),
        json!([["eve@example.com", "sql", "{fraud}"], ["kim", "sql", "{}"]])
    );
}

#[tokio::test]
async fn a_revoked_name_is_ended_and_then_refused_by_every_way_in() {
    let (_database, mut proxy) = start().await;
    let lee = proxy.client("lee", "postgres").await;
    let eve = by_token(&proxy, json!({"email": "EVE@example.com"})).await.unwrap();
    let as_lee = proxy.client("kim", "postgres").await;
    as_lee.batch_execute("set role lee").await.unwrap();
    proxy.setup.config["revoked"] = json!([" Lee ", "eve@Example.com"]);
    proxy.setup.config["limits"] = json!({"portals": "many"});
    proxy.setup.save();
    for client in [lee, eve, as_lee] {
        eventually("the session's end", async || client.is_closed()).await;
    }
    assert_eq!(log_in(&proxy.url("lee", "postgres")).await.err().unwrap(), "28P01");
    assert_eq!(by_token(&proxy, json!({})).await.err().unwrap(), "28P01");
    assert!(by_token(&proxy, json!({"email": "fay@example.com"})).await.is_ok());
    let kim = proxy.client("kim", "postgres").await;
    assert_eq!(ask(&kim, "set role lee").await.error().0, "42501");
}

#[tokio::test]
async fn a_grant_ends_inside_a_transaction_and_under_a_cursor() {
    let (_database, proxy) = start().await;
    let reader = proxy.client("ana", "postgres").await;
    let holder = proxy.client("ana", "postgres").await;
    let prepared = reader.prepare("select id from t").await.unwrap();
    reader.batch_execute("begin").await.unwrap();
    ask(&holder, "begin; declare c cursor for select id from t; fetch c").await.rows();
    let until = (Utc::now() + TimeDelta::seconds(5)).to_rfc3339_opts(SecondsFormat::Secs, true);
    let grant = json!({"name": "staff", "roles": ["staff"], "datasets": "*", "until": until});
    proxy.setup.write("company.yaml", json!({"version": 1, "grants": [grant]}).to_string());
    eventually("the grant's end", async || {
        reader.query(&prepared, &[]).await.is_err_and(|error| state(&error) == "42P01")
    })
    .await;
    assert!(matches!(ask(&holder, "fetch c").await, Reply::Error(..)));
}

#[tokio::test]
async fn an_agent_has_its_own_door_and_declares_a_purpose_for_each_call() {
    let (_database, proxy) = start().await;
    let calls = json!([
        ["query", {"sql": "table t"}],
        ["query", {"sql": "table t", "purpose": "fraud"}],
        ["describe_dataset", {"dataset": "t"}],
        ["describe_dataset", {"dataset": "t", "purpose": "fraud"}],
        ["list_datasets", {"purpose": "marketing"}],
    ]);
    let said = call(&proxy, "kim:secret", &calls);
    let answers: Vec<Value> =
        said.lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(answers[0]["rows"], json!([[1, null]]));
    assert_eq!(answers[1]["rows"], json!([[1, "a"]]));
    assert_eq!(answers[2]["columns"][1]["access"], "masked");
    assert_eq!(answers[3]["columns"][1]["access"], "clear");
    assert_eq!(answers[4]["sqlstate"], "42501");

    let posing = log_in(&(proxy.url("ana", "postgres") + "?application_name=mcp")).await.unwrap();
    assert_eq!(ask(&posing, "select count(*) from t").await.rows(), ["2"]);
    assert_eq!(
        audited(&proxy, "select distinct login, door from statements order by 1"),
        json!([["ana", "sql"], ["kim", "mcp"]])
    );
}

#[tokio::test]
async fn the_audit_keeps_the_purpose_the_rules_and_the_policy_file() {
    let (_database, proxy) = start().await;
    let kim = proxy.client("kim", "postgres").await;
    for sql in [EMAIL, DECLARE, "select 'unclosed", EMAIL] {
        ask(&kim, sql).await;
    }
    assert_eq!(
        audited(&proxy, "select decision, purpose from statements order by seq"),
        json!([["allowed", null], ["allowed", null], ["refused", "fraud"], ["allowed", "fraud"]])
    );
    let reads = "select purpose, access, 'personal (company.yaml)' = any(company_rules) \
                 from reads where column_name = 'email' order by seq";
    assert_eq!(audited(&proxy, reads), json!([[null, "masked", true], ["fraud", "clear", false]]));

    let stored = std::fs::read_dir(proxy.setup.path("state/audit/contracts")).unwrap();
    let policy = stored
        .map(|entry| entry.unwrap().path())
        .find(|path| std::fs::read_to_string(path).unwrap().contains("personal"));
    std::fs::write(policy.unwrap(), "edited").unwrap();
    assert_eq!(proxy.setup.report(&["audit", "verify"]).0, 1);
}

#[tokio::test]
async fn a_query_is_replayed_under_its_own_purpose() {
    let (_database, proxy) = start().await;
    let kim = proxy.client("kim", "postgres").await;
    for sql in [EMAIL, DECLARE, EMAIL, EMAIL] {
        ask(&kim, sql).await.rows();
    }
    let block =
        "restrictions: [{when: session.purpose is not distinct from 'fraud', hide: [email]}]";
    proxy.setup.write("next.yaml", dataset("t", "id; email", block));
    let (_, report) = proxy.setup.report(&["diff", "contracts/t.yaml", "next.yaml", "--replay"]);
    assert_eq!(report["replay"]["replayed"], 2, "{report}");
    let [broken] = report["replay"]["broken"].as_array().unwrap().as_slice() else {
        panic!("{report}")
    };
    assert_eq!([&broken["purpose"], &broken["times"]], [&json!("fraud"), &json!(2)]);
}
