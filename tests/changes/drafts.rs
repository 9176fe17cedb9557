use std::fs;

use serde_json::{Value, json};

use crate::rig::{Database, Setup, ask};

const DDL: &str = r#"
    create table teams (id int primary key, "no" varchar(9) not null);
    create table people (id bigint, team int references teams, email text, pay numeric(8,2), tags text[], "a: b" date);
    alter table only people add constraint key primary key (id);
    comment on column people.email is 'Says "hi": #1';"#;

fn read(setup: &Setup, name: &str) -> String {
    fs::read_to_string(setup.path(name)).unwrap()
}

fn kinds(report: &Value) -> Vec<String> {
    let kind =
        |it: &Value| format!("{} {} {}", it["severity"], it["kind"], it["column"]).replace('"', "");
    report["findings"].as_array().unwrap().iter().map(kind).collect()
}

#[tokio::test]
async fn a_database_and_its_ddl_give_drafts_that_serve_once_they_have_a_grant() {
    let database =
        Database::with(&format!("{DDL} insert into people (id, email) values (1, 'a@b')")).await;
    let setup = Setup::on_both(&database).await;
    setup.write(
        "schema.sql",
        format!(
            "\\restrict x\ncreate function f() returns int as $$ select 1; $$ language sql;{DDL}"
        ),
    );
    assert_eq!(setup.report(&["import", "--ddl", "schema.sql", "--out", "ddl"]).0, 0);
    assert_eq!(
        setup.report(&["import", "--database", "embedded", "--out", "files"]).1["files"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert_eq!(setup.report(&["import", "--database", "postgres"]).0, 0);
    for folder in ["ddl", "contracts"] {
        let draft = read(&setup, &format!("{folder}/people.odcs.yaml"));
        for part in [
            "status: draft",
            "primaryKey: true",
            "from: [people.team], to: [teams.id]",
            r#"Says \"hi\": #1"#,
            "suggestedClassification, value: pii",
        ] {
            assert!(draft.contains(part), "{part} is not in {draft}");
        }
    }
    assert_eq!(setup.run(&["import", "--database", "postgres"]).status.code(), Some(2));

    let grant = "customProperties: [{property: pactgate, value: {grants: [{roles: [staff]}]}}]\n";
    setup.write(
        "contracts/people.odcs.yaml",
        read(&setup, "contracts/people.odcs.yaml").replace("draft", "active") + grant,
    );
    let mut setup = setup.only(&["postgres"]);
    (setup.config["http"], setup.config["drift_interval"]) = (json!("127.0.0.1:0"), json!("1s"));
    assert_eq!(
        setup.report(&["drift"]),
        (0, json!({"ok": true, "findings": [], "broken_contracts": []}))
    );
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    assert_eq!(ask(&ana, "select email from people").await.error().0, "42703");
    let confirmed = read(&proxy.setup, "contracts/people.odcs.yaml")
        .replace("suggestedClassification", "reviewed");
    proxy.reloaded(|setup| setup.write("contracts/people.odcs.yaml", confirmed)).await;
    assert_eq!(ask(&ana, "select email from people").await.rows(), ["a@b"]);

    let login = &database.name;
    database.run(&format!("alter table people drop tags, alter pay type numeric(6,2), add more int; create role {login} login; grant select (id) on people to {login}")).await;
    let (status, report) = proxy.setup.report(&["drift"]);
    assert_eq!(
        (status, kinds(&report).join(", ")),
        (
            1,
            "error type pay, error column tags, warning extra more, warning bypass null".to_owned()
        )
    );
    proxy.metric_reaches(r#"drift{severity="error"}"#, 2.0).await;
}

#[test]
fn a_csv_file_is_drafted_and_a_lost_snapshot_is_drift() {
    let data = concat!(env!("CARGO_MANIFEST_DIR"), "/configs/demo/data");
    let config = json!({"users": {}, "databases": {"shop": {"engine": "embedded", "path": data, "contracts": "contracts"}}});
    let setup = Setup { folder: tempfile::tempdir().unwrap(), config };
    assert_eq!(setup.report(&["import"]).0, 0);
    assert!(read(&setup, "contracts/customers.odcs.yaml").contains("- name: email"));
    let setup = setup.contract("balances", "id; region; card; balance", "pin: {snapshot: 1}");
    let (status, report) = setup.report(&["drift"]);
    assert_eq!((status, kinds(&report)), (1, vec!["error snapshot null".to_owned()]));
}

#[tokio::test]
async fn a_merged_column_is_hidden_until_someone_has_looked_at_it() {
    let database = Database::with("create table t as select 1 as id, 2 as fresh").await;
    let setup = Setup::on_postgres(&database).contract("t", "id", "grants: [{roles: [staff]}]");
    assert_eq!(setup.report(&["import", "--out", "new"]).0, 0);
    assert_eq!(setup.report(&["merge", "contracts/t.yaml", "new", "--in-place"]).0, 0);
    assert!(read(&setup, "contracts/t.yaml").contains("fresh"));
    let proxy = setup.start().await;
    assert_eq!(ask(&proxy.client("ana", "postgres").await, "table t").await.rows(), ["1"]);
}

#[test]
fn merging_keeps_what_people_wrote_in_any_style() {
    let block = "apiVersion: v3.1.0 # ours\nstatus: active\nschema:\n  - name: t\n    properties:\n      - name: id\n        physicalType: 'int'\n      - name: gone\n        description: |\n          Two\n\n          lines\n      - {name: pay, physicalType: bigint, tags: [a]}\n\n    # Rules\n    tags: [x]\n";
    let flow = "{apiVersion: v3.2.0, status: active, schema: [{name: t, properties: [{name: id, physicalType: int}, {name: gone, description: 'a ]'}, {name: pay, physicalType: bigint}]}]}";
    let properties = json!([{"name": "id", "physicalType": "int"}, {"name": "gone"}, {"name": "pay", "physicalType": "bigint"}]);
    let as_json = format!(
        "{:#}",
        json!({"status": "active", "schema": [{"name": "t", "properties": properties}]})
    );
    for original in [block, &block.replace('\n', "\r\n"), flow, &as_json] {
        let setup = Setup { folder: tempfile::tempdir().unwrap(), config: Value::Null };
        setup.write("t.yaml", original);
        setup.write("new.sql", "create table t (id bigint, pay int, fresh text not null)");
        setup.report(&["import", "--ddl", "new.sql", "--out", "new"]);
        let (status, report) = setup.report(&["merge", "t.yaml", "new", "--in-place"]);
        assert_eq!((status, report["applied"].as_array().unwrap().len()), (1, 3), "{report}");
        assert!(
            report["incompatible"][0]
                .as_str()
                .unwrap()
                .starts_with("t.pay: PHYSICAL_TYPE_NARROWED")
        );
        assert_eq!(read(&setup, "t.yaml.orig"), original);
        let merged = read(&setup, "t.yaml");
        assert!(
            merged.matches('#').count() == original.matches('#').count()
                && merged.contains("deprecated"),
            "{merged}"
        );
        assert_eq!(serde_json::from_str::<Value>(&merged).is_ok(), original == as_json);
        assert_eq!(setup.report(&["merge", "t.yaml", "new"]).1["applied"], json!([]), "{merged}");
    }
}
