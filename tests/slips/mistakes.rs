//! A policy that does not say what its author meant is an error, and the message gives the edit.

use serde_json::json;

use super::{answer, errors};
use crate::rig::{BOTH, Database, Setup, dataset};

const ORDERS: &str = "create table orders (id int, team text); create table items (order_id int, team text);
    insert into orders values (1, 'red'), (2, 'blue'); insert into items values (1, 'red'), (2, 'red');
    create table members as select 'ana' as who";
const OPEN: &str = "grants: [{roles: [staff]}]";

async fn items(database: &Database, rows: &str) -> Setup {
    Setup::on_both(database)
        .await
        .contract("orders", "id; team", "grants: [{roles: [staff], rows: team = principal.team}]")
        .contract("members", "who", "")
        .contract(
            "items",
            "order_id; team",
            &format!("grants: [{{roles: [staff], rows: \"{rows}\"}}]"),
        )
}

#[tokio::test]
async fn a_subquery_says_when_it_passes_over_rules_or_reads_the_outer_row() {
    let database = Database::with(ORDERS).await;
    for (slip, hint, mended, expected) in [
        (
            "order_id in (select id from orders)",
            "stored(orders)",
            "order_id in (select id from stored(orders) where orders.team = principal.team)",
            "1",
        ),
        (
            "team in (select team from members where who = principal.name)",
            "items.team",
            "exists (select from members where who = principal.name and items.order_id = 2)",
            "2",
        ),
        (
            "exists (select from stored(orders) o where o.team = team and id = 2)",
            "items.team",
            "exists (select from stored(orders) o where o.team = items.team and id = 1)",
            "1,2",
        ),
    ] {
        let setup = items(&database, slip).await;
        assert!(errors(&setup).contains(hint), "{}", errors(&setup));
        // The contract still opens, and the rest is served.
        let (refusing, serving) =
            (setup.start().await, items(&database, mended).await.start().await);
        for engine in BOTH {
            let ana = refusing.client("ana", engine).await;
            assert_eq!(answer(&ana, "table items").await, "55000");
            assert_eq!(answer(&ana, "table orders").await, "1|red");
            assert_eq!(
                answer(&serving.client("ana", engine).await, "select order_id from items").await,
                expected
            );
        }
    }
}

#[tokio::test]
async fn a_lateral_function_may_read_its_neighbour_by_a_bare_name() {
    let database = Database::with(ORDERS).await;
    let rows =
        "order_id in (select length(part) from members, unnest(string_to_array(who, 'n')) part)";
    let proxy = items(&database, rows).await.only(&["embedded"]).start().await;
    assert_eq!(answer(&proxy.client("ana", "embedded").await, "table items").await, "1|red");
}

#[tokio::test]
async fn a_restriction_needs_the_list_of_roles() {
    let database = Database::with(ORDERS).await;
    let rules = |role: &str| {
        format!("grants: [{{roles: [staff]}}], restrictions: [{{roles: [{role}], rows: id = 1}}]")
    };
    let setup = Setup::on_postgres(&database).contract("orders", "id", &rules("contractor"));
    let setup = setup.user("bo", &["staff", "Contractor"], json!({}));
    assert!(errors(&setup).contains("roles: [contractor"));
    let mut proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    assert_eq!(answer(&ana, "table orders").await, "55000");

    proxy.setup.config["roles"] = json!(["staff", "contractor"]);
    proxy.reloaded(Setup::save).await;
    assert_eq!(answer(&ana, "table orders").await, "1,2");
    assert!(crate::rig::connect(&proxy.url("bo", "postgres")).await.is_err());
    proxy.setup.write("contracts/orders.yaml", dataset("orders", "id", &rules("contracter")));
    assert!(errors(&proxy.setup).contains("contracter"));
    super::comes_to(&ana, "table orders", "55000").await;
}

#[tokio::test]
async fn a_suggested_classification_hides_its_column_from_grants_that_do_not_name_it() {
    let database = Database::with(ORDERS).await;
    let columns =
        "id; name: team, customProperties: [{property: suggestedClassification, value: pii}]";
    let rules = "grants: [{roles: [staff]}, {roles: [named], columns: [team]}, {roles: [masked], masks: {team: mask-alphanum}}]";
    let setup = Setup::on_postgres(&database).contract("orders", columns, rules);
    let proxy =
        setup.user("bo", &["named"], json!({})).user("cy", &["masked"], json!({})).start().await;
    for (user, expected) in [("ana", "1,2"), ("bo", "red,blue"), ("cy", "1|xxx,2|xxxx")] {
        assert_eq!(answer(&proxy.client(user, "postgres").await, "table orders").await, expected);
    }
}

#[tokio::test]
async fn a_contract_never_falls_back_on_the_default_schema() {
    let database = Database::with("create schema prod; create table prod.t as select 'meant' as v; create table t as select 'other' as v").await;
    for place in [
        "type: postgres, host: h, port: 1, database: d, schema: prod",
        "type: hive, host: h, database: prod",
        "type: iceberg, namespace: prod",
    ] {
        let mut setup = Setup::on_postgres(&database);
        let servers = format!("servers: [{{server: production, {place}}}]\n");
        setup.write("contracts/t.yaml", dataset("t", "v", OPEN) + &servers);
        assert!(errors(&setup).contains("server: production"), "{place}");
        setup.config["databases"]["postgres"]["server"] = json!("production");
        let proxy = setup.start().await;
        assert_eq!(answer(&proxy.client("ana", "postgres").await, "table prod.t").await, "meant");
    }
}

#[tokio::test]
async fn check_runs_every_rule() {
    let database = Database::with(
        "create type stage as enum ('open', 'shut'); create table t (stage stage, profile jsonb)",
    )
    .await;
    for (engine, rule, is_sound) in [
        ("postgres", "rows: stage = 'open'", true),
        ("postgres", "rows: stage = 'opne'", false),
        ("embedded", "masks: {profile: {sql: profile - 'ssn'}}", true),
        ("postgres", "rows: profile::text::bytea like 'a%'", true),
        ("embedded", "rows: profile::text::bytea like 'a%'", false),
    ] {
        // Nobody holds the role, so no user's view would have shown it.
        let block = format!("grants: [{{roles: [later], {rule}}}]");
        let setup = Setup::on_both(&database).await.only(&[engine]).contract(
            "t",
            "stage; name: profile, physicalType: jsonb",
            &block,
        );
        std::fs::remove_file(setup.path("data/t.parquet")).unwrap();
        setup.write("data/t.csv", "stage,profile\nopen,{}\n");
        let (status, report) = setup.report(&["check"]);
        let is_supported = report["datasets"][0]["portability"] == "SUPPORTED";
        assert_eq!(
            (status == 0, is_supported),
            (is_sound, is_sound),
            "{engine}: {rule}: {report:#}"
        );
    }
}

#[tokio::test]
async fn a_description_that_names_a_hidden_column_is_left_out() {
    let database = Database::with("create table t (id int, net int, salary int)").await;
    let columns =
        "name: id, description: The key; name: net, description: _Salary_ less tax; salary";
    let rules = "grants: [{roles: [staff], hide: [salary]}, {roles: [boss]}]";
    let mut setup = Setup::on_postgres(&database).user("bo", &["boss"], json!({}));
    setup.write(
        "contracts/t.yaml",
        dataset("t", columns, rules) + "  description: Has each salary\n",
    );
    setup.config["http"] = json!("127.0.0.1:0");
    let proxy = setup.start().await;
    let sql = "select obj_description('t'::regclass), col_description('t'::regclass, 1), col_description('t'::regclass, 2)";
    for (user, expected) in
        [("ana", "NULL|The key|NULL"), ("bo", "Has each salary|The key|_Salary_ less tax")]
    {
        assert_eq!(answer(&proxy.client(user, "postgres").await, sql).await, expected);
        let calls = json!([["list_datasets", {}], ["describe_dataset", {"dataset": "t"}]]);
        let said = crate::mcp::call(&proxy, &format!("{user}:secret"), &calls).to_lowercase();
        assert!(said.contains("the key") && said.contains("salary") == (user == "bo"), "{said}");
    }
}

#[tokio::test]
async fn a_dimension_over_a_masked_column_is_reported_as_masked() {
    let database = Database::with(crate::measures::SALES).await;
    let proxy = crate::measures::selling(Setup::on_postgres(&database)).start().await;
    let graph =
        String::from_utf8(proxy.setup.run(&["graph", "--downstream", "sales.amount"]).stdout)
            .unwrap();
    let size = graph.lines().find(|line| line.contains("sales.size")).unwrap();
    assert!(size.ends_with("clear for staff"), "{graph}");
    let access = proxy.setup.report(&["access", "--column", "sales.size"]).1.to_string();
    assert!(access.contains("replace-with-null"), "{access}");
    answer(&proxy.client("al", "postgres").await, "select size from sales").await;
    let sql = "select access from reads where column_name = 'size'";
    assert_eq!(proxy.setup.report(&["audit", "query", sql]).1["rows"], json!([["masked"]]));
}
