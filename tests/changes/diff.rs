use serde_json::{Value, json};

use crate::rig::{Database, Setup, ask};

const BASE: &str = "apiVersion: v3.2.0
id: t
version: 1.0.0
status: active
schema:
- name: t
  relationships: [{from: t.id, to: u.id}]
  properties:
  - {name: id, logicalType: integer, physicalType: bigint, required: true}
  - {name: pay, physicalType: 'decimal(12,2)', enum: [{value: 1}, {value: 2}]}
  - {name: card, logicalType: string, tags: [pii]}
  customProperties:
  - property: pactgate
    value:
      grants:
      - {name: one, roles: [staff], rows: 'id in (1, 2)', masks: {tag:pii: show-last-4}}
      - {name: two, roles: [guest], masks: {card: mask-alphanum}, hide: [pay]}
      restrictions: [{name: some, except_roles: [boss], rows: id <> 7}]
";

fn judged(setup: &Setup, candidate: &str, more: &[&str]) -> (i32, Value) {
    setup.write("base.yaml", BASE);
    setup.write("new.yaml", candidate);
    setup.report(&[&["diff", "base.yaml", "new.yaml"], more].concat())
}

fn offline() -> Setup {
    Setup { folder: tempfile::tempdir().unwrap(), config: Value::Null }
}

#[test]
fn each_change_has_its_codes() {
    let one = "      - {name: one, roles: [staff], rows: 'id in (1, 2)', masks: {tag:pii: show-last-4}}\n";
    let reordered =
        BASE.replace(one, "").replace("      restrictions", &format!("{one}      restrictions"));
    let edit = |old: &str, new: &str| BASE.replace(old, new);
    for (candidate, expected) in [
        (edit("id in (1, 2)", "(ID = 2) or id = 1"), ""),
        (edit("id in (1, 2)", "id in (1, 2, 3)"), "ACCESS_NARROWED ACCESS_WIDENED"),
        (edit("id <> 7", "id <> 7 and id <> 8"), "ACCESS_NARROWED"),
        (edit("id <> 7", "id <> 8"), "ACCESS_NARROWED ACCESS_WIDENED"),
        (edit("[boss]", "[boss, staff]"), "ACCESS_WIDENED"),
        (edit("hide: [pay]", "hide: [pay, id]"), "ACCESS_NARROWED"),
        (edit("mask-alphanum", "replace-with-null"), "ACCESS_NARROWED"),
        (edit("mask-alphanum}", "mask-alphanum, id: {sql: id / 10}}"), "ACCESS_NARROWED"),
        (
            edit("mask-alphanum}", "mask-alphanum, id: {sql: pay}}"),
            "ACCESS_NARROWED ACCESS_WIDENED",
        ),
        (reordered, "ACCESS_NARROWED ACCESS_WIDENED"),
        (edit("  custom", "  - {name: new}\n  custom"), "ACCESS_WIDENED PROPERTY_ADDED"),
        (edit("name: card,", "name: card, physicalName: other,"), "ACCESS_WIDENED MEANING_CHANGED"),
        (edit("(12,2)", "(14,2)"), ""),
        (edit("(12,2)", "(12,1)"), "DECIMAL_SCALE_REDUCED"),
        // Rules read `id`, and another type can change which rows they admit.
        (edit("bigint", "int"), "ACCESS_WIDENED PHYSICAL_TYPE_NARROWED"),
        (edit(", required: true", ""), "REQUIRED_LOOSENED"),
        (edit(", {value: 2}", ""), "ENUM_VALUES_REMOVED"),
        (edit("u.id", "v.id"), "RELATIONSHIP_REMOVED"),
        (edit("name: card,", "name: card, quality: [{metric: nullValues}],"), "QUALITY_CHANGED"),
        (edit("    value:\n", "    value:\n      pin: {tag: q3}\n"), "PIN_CHANGED"),
        (edit("active", "deprecated"), "DEPRECATED"),
        (edit("active", "retired"), "ACCESS_NARROWED CONTRACT_RETIRED_TRANSITION"),
        (edit("name: two,", "name: two, rows: nothing,"), "ACCESS_NARROWED VALIDATION_FAILED"),
    ] {
        let (_, report) = judged(&offline(), &candidate.replace("1.0.0", "2.0.0"), &[]);
        let codes =
            report["changes"].as_array().unwrap().iter().map(|it| it["code"].as_str().unwrap());
        let codes: std::collections::BTreeSet<_> =
            codes.filter(|it| *it != "METADATA_CHANGED").collect();
        assert_eq!(Vec::from_iter(codes).join(" "), expected, "{candidate}{report:#}");
    }
}

#[test]
fn the_decision_sets_the_exit_status() {
    let wider = BASE.replace(", hide: [pay]", "");
    for (version, more, expected) in
        [("1.1.0", &[][..], 0), ("1.1.0", &["--fail-on", "review"], 1), ("1.0.1", &[], 1)]
    {
        assert_eq!(
            judged(&offline(), &wider.replace("1.0.0", version), more).0,
            expected,
            "{version}"
        );
    }
    let setup = offline();
    judged(&setup, &BASE.replace("  custom", "  - {name: '<b>|@x'}\n  custom"), &[]);
    let markdown = String::from_utf8(
        setup.run(&["diff", "base.yaml", "new.yaml", "--format", "markdown"]).stdout,
    )
    .unwrap();
    assert!(
        markdown.starts_with("### Contracts: BLOCK")
            && markdown.contains("&#60;b&#62;&#124;&#64;x"),
        "{markdown}"
    );
}

#[tokio::test]
async fn it_names_who_is_reached_and_the_queries_that_would_break() {
    let database =
        Database::with("create table t (id bigint, pay decimal(12,2), card text, day date)").await;
    let setup = Setup::on_postgres(&database).user("bo", &["guest"], json!({}));
    setup.write("contracts/t.yaml", BASE);
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    for sql in [
        "select pay from t where id = 1 and now() > date '2020-01-01'",
        "select id from t group by 1",
    ] {
        ask(&ana, sql).await.rows();
    }
    let (_, report) =
        judged(&proxy.setup, &BASE.replace("name: one,", "name: one, hide: [pay],"), &["--replay"]);
    let narrowed = report["changes"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["code"] == "ACCESS_NARROWED")
        .unwrap();
    assert_eq!(
        [&narrowed["column"], &narrowed["roles"], &narrowed["users"]],
        [&json!("pay"), &json!(["staff"]), &json!(["ana"])]
    );
    let (replay, broken) = (&report["replay"], &report["replay"]["broken"][0]);
    assert_eq!(
        [&replay["replayed"], &broken["user"], &broken["sqlstate"]],
        [&json!(2), &json!("ana"), &json!("42703")],
        "{replay}"
    );
    assert!(replay["broken"][1].is_null());
}
