//! Policy files in `diff`, releases, `graph`, `import` and `merge`.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::{answer, checked, with_policy};
use crate::changes::releases::{edited, propose, reviewed, sign_and_activate, step};
use crate::rig::{Database, Setup, dataset, eventually};

const POLICY: &str = "version: 1
classifications: [pii]
masks: {personal: {text: mask-alphanum, date: truncate-to-year}}
grants:
  - {name: staff, roles: [staff], datasets: '*'}
  - {name: year-end, roles: [audit], datasets: [fee], until: '2030-01-01T00:00:00Z'}
restrictions:
  - {name: personal-data, except_roles: [hr], masks: {classification:pii: personal}}
  - {name: tenants, roles: [staff], datasets: [domain:sales],
     rows: tagged('tenant') = principal.team}
  - {name: own, roles: [staff], datasets: [fee], follows: customer}
  - {name: inside, datasets: [customer], hide: [profile.ssn], masks: {profile.card: show-last-4}}
";

fn shop() -> [(&'static str, String); 4] {
    let customer = "id; name: squad, tags: [tenant]; name: region; \
                    name: profile, logicalType: object; \
                    name: email, physicalType: text, classification: pii";
    let fee = "id; name: payer, relationships: [{to: customer.id}]; name: payee";
    [
        ("company.yaml", POLICY.to_owned()),
        ("customer.yaml", dataset("customer", customer, "") + "domain: sales\n"),
        ("fee.yaml", dataset("fee", fee, "")),
        ("other.yaml", dataset("other", "name: id; name: up", "")),
    ]
}

/// The shop in the folders `old` and `new`, with an edit in the latter.
fn two_versions(old: &str, new: &str) -> Setup {
    let setup = Setup { folder: tempfile::tempdir().unwrap(), config: Value::Null };
    for folder in ["old", "new"] {
        fs::create_dir(setup.path(folder)).unwrap();
    }
    for (name, text) in shop() {
        let changed = text.replace(old, new);
        let version = if changed == text { "1.0.0" } else { "2.0.0" };
        setup.write(&format!("new/{name}"), changed.replace("1.0.0", version));
        setup.write(&format!("old/{name}"), text);
    }
    setup
}

/// Each dataset that gains (`+`) or loses (`-`), with `policy` for the files themselves.
fn access(report: &Value) -> String {
    let mut found = BTreeSet::new();
    for change in report["changes"].as_array().unwrap() {
        let place = change["dataset"].as_str().unwrap_or("policy");
        match change["code"].as_str().unwrap() {
            "ACCESS_WIDENED" => found.insert(format!("+{place}")),
            "ACCESS_NARROWED" => found.insert(format!("-{place}")),
            _ => false,
        };
    }
    Vec::from_iter(found).join(" ")
}

#[test]
fn a_change_is_judged_on_the_datasets_that_it_reaches() {
    let link = "relationships: [{to: customer.id}]";
    for (old, new, expected) in [
        ("name: staff", "name: everyone", ""),
        ("tagged('tenant')", "squad", ""),
        ("[hr]", "[hr, it]", "+customer"),
        ("2030", "2031", "+fee"),
        ("2030", "2029", "-fee"),
        ("until:", "from: '2020-01-01T00:00:00Z', until:", "-fee"),
        ("text: mask-alphanum", "text: replace-with-null", "-customer -policy"),
        ("text: mask-alphanum", "text: show-first-4", "+customer +policy -customer -policy"),
        ("date: truncate-to-year", "date: truncate-to-month", "+policy -policy"),
        ("[profile.ssn]", "[profile.ssn, profile.born]", "-customer"),
        ("hide: [profile.ssn], ", "", "+customer"),
        ("principal.team", "principal.team or id = 1", "+customer +fee"),
        ("follows: customer", "follows: customer, rows: id = 1", "-fee"),
        (", classification: pii", "", "+customer"),
        ("domain: sales\n", "", "+customer +fee"),
        (
            "squad, tags: [tenant]}, {name: region",
            "squad}, {name: region, tags: [tenant]",
            "+customer +fee -customer -fee",
        ),
        (
            format!("payer, {link}}}, {{name: payee").as_str(),
            format!("payer}}, {{name: payee, {link}").as_str(),
            "+fee",
        ),
        ("name: up", "name: up, relationships: [{to: other.id}]", ""),
    ] {
        let (_, report) = two_versions(old, new).report(&["diff", "old", "new"]);
        assert_eq!(access(&report), expected, "{new}: {report:#}");
    }
}

#[test]
fn a_contracts_version_does_not_answer_for_the_policy() {
    let setup = two_versions("[staff], datasets: '*'", "[boss], datasets: '*'");
    let described = dataset("other", "name: id; name: up, description: Up", "");
    setup.write("new/other.yaml", described.replace("1.0.0", "1.0.1"));
    let (status, report) = setup.report(&["diff", "old", "new"]);
    assert_eq!((status, &report["decision"]), (0, &json!("REVIEW")), "{report:#}");
}

#[test]
fn each_side_has_the_policy_of_its_own_checkout() {
    let config = json!({
        "policies": "company.yaml",
        "databases": {"shop": {"engine": "embedded", "path": ".", "contracts": "contracts"}},
        "users": {"ana": {"roles": ["staff"]}, "ida": {"roles": ["staff", "it"]}},
    });
    let mut setup = Setup { folder: tempfile::tempdir().unwrap(), config };
    for tree in [".", "main"] {
        fs::create_dir_all(setup.path(&format!("{tree}/contracts"))).unwrap();
        for (name, text) in shop() {
            let folder = if name == "company.yaml" { "" } else { "contracts/" };
            setup.write(&format!("{tree}/{folder}{name}"), text);
        }
    }
    setup.write("company.yaml", POLICY.replace("[hr]", "[hr, it]"));
    for words in [
        &["main/contracts", "contracts"][..],
        &["main/company.yaml", "company.yaml"],
        &["contracts", "contracts", "--base-policies", "main/company.yaml"],
    ] {
        let (status, report) = setup.report(&[&["diff"], words].concat());
        let mut changes = report["changes"].as_array().unwrap().iter();
        let widened = changes.find(|change| change["code"] == "ACCESS_WIDENED");
        let found = widened.map(|change| json!([change["column"], change["users"]]));
        assert_eq!((status, found), (0, Some(json!(["email", ["ida"]]))), "{words:?}: {report:#}");
    }

    // With no contract to show it on, a widening is still one.
    setup.config = Value::Null;
    let (_, report) = setup.report(&["diff", "main/company.yaml", "company.yaml"]);
    assert_eq!(access(&report), "+policy");
}

#[test]
fn a_side_with_a_configuration_is_under_only_the_files_that_it_names() {
    let setup = Setup { folder: tempfile::tempdir().unwrap(), config: Value::Null };
    let person = dataset("person", "id; email", "");
    for (tree, policies) in [("a", "policies"), ("b", "policies/grants.yaml")] {
        for folder in ["contracts", "policies", "state"] {
            fs::create_dir_all(setup.path(&format!("{tree}/{folder}"))).unwrap();
        }
        let config =
            json!({"policies": policies, "databases": {"shop": {"contracts": "contracts"}}});
        for (name, text) in [
            ("pactgate.yaml", config.to_string().as_str()),
            ("contracts/person.yaml", person.as_str()),
            ("state/copy.yaml", person.as_str()),
            ("policies/grants.yaml", "version: 1\ngrants: [{roles: [staff], datasets: '*'}]"),
            ("policies/limits.yaml", "version: 1\nrestrictions: [{hide: [email]}]"),
        ] {
            setup.write(&format!("{tree}/{name}"), text);
        }
    }
    for [base, candidate] in [["a", "b"], ["a/policies", "b/policies"]] {
        let (status, report) = setup.report(&["diff", base, candidate]);
        assert!(status == 0 && access(&report).contains("+person"), "{report:#}");
        assert!(report["notes"].to_string().contains("limits.yaml is not under"), "{report:#}");
    }
    let (status, report) = setup.report(&["check", "b", "--config", "b/pactgate.yaml"]);
    assert!(status == 0 && report.to_string().contains("not under `policies`"), "{report:#}");
}

#[tokio::test]
async fn dropping_a_role_that_a_mask_reads_widens_and_coverage_says_what_is_pending() {
    let mask = r#"{sql: "case when 'temp' = any(principal.roles) then 'x' else 'y' end"}"#;
    for policy in [
        format!("restrictions: [{{masks: {{card: {mask}}}}}]"),
        format!("masks: {{own: {{text: {mask}}}}}\nrestrictions: [{{masks: {{card: own}}}}]"),
    ] {
        let (_database, setup) = reviewed().await;
        let mut setup = with_policy(setup, &policy);
        setup.config["roles"] = json!(["staff", "temp"]);
        sign_and_activate(&setup);
        assert_eq!(setup.report(&["check"]).1["coverage_once_released"], false);

        setup.config["users"]["ana"]["roles"] = json!(["staff", "temp"]);
        assert_eq!(setup.report(&["check"]).1["coverage_once_released"], true);
        assert!(checked(&setup).1.contains("once released, company rules reach"));
        let digest = propose(&setup, "dev");
        assert_eq!(step(&setup, &["sign", &digest, "--key", "bo"]), "");
        assert_eq!(step(&setup, &["activate", &digest]), "");
        let refusal = step(&setup, &["rollback", "--key", "ada"]);
        assert!(refusal.contains("owner of access"), "{policy}: {refusal}");
    }
}

#[test]
fn a_rule_that_touches_many_datasets_takes_one_line() {
    let setup = two_versions("[staff], datasets: '*'", "[staff, boss], datasets: '*'");
    for number in 0..50 {
        let name = format!("t{number}");
        for folder in ["old", "new"] {
            setup.write(&format!("{folder}/{name}.yaml"), dataset(&name, "id", ""));
        }
    }
    let text = String::from_utf8(setup.run(&["diff", "old", "new"]).stdout).unwrap();
    assert!(text.lines().count() < 10, "{text}");
    assert!(text.contains("and 48 more: the dataset is gained, for boss"), "{text}");
    assert_eq!(access(&setup.report(&["diff", "old", "new"]).1).matches('+').count(), 53);
}

const MASKED: &str = "restrictions:
  - {when: session.purpose is distinct from 'fraud', masks: {card: mask-alphanum}}";

#[tokio::test]
async fn a_release_holds_the_policy_and_an_owner_of_access_signs_it() {
    let (_database, setup) = reviewed().await;
    let mut setup = with_policy(setup, MASKED);
    setup.config["purposes"] = json!(["fraud"]);
    setup.config["users"]["ana"]["purposes"] = json!(["fraud"]);
    let (_, first) = sign_and_activate(&setup);
    let earlier_format = edited(&setup, &first, |document| document["version"] = json!(2));
    assert_eq!(setup.run(&["release", "status", &earlier_format]).status.code(), Some(2));

    setup.write("company.yaml", "version: 1\n");
    let mut proxy = setup.start().await;
    let sql = "select card from t limit 1";
    assert_eq!(answer(&proxy, "ana", "postgres", sql).await, "xnnnn");
    assert!(proxy.setup.report(&["check"]).1["pending"].to_string().contains("ACCESS_WIDENED"));

    // A purpose goes at once, and the rule that names it goes on working.
    let declaring = format!("set pactgate.purpose = 'fraud'; {sql}");
    assert_eq!(answer(&proxy, "ana", "postgres", &declaring).await, "n2345");
    proxy.setup.config["purposes"] = json!([]);
    proxy.setup.config["users"]["ana"]["purposes"] = json!([]);
    proxy.setup.save();
    let is_refused = async || answer(&proxy, "ana", "postgres", &declaring).await == "42501";
    eventually("the refusal", is_refused).await;
    assert_eq!(answer(&proxy, "ana", "postgres", sql).await, "xnnnn");

    assert_eq!(sign_and_activate(&proxy.setup).0, "");
    eventually("the switch", async || answer(&proxy, "ana", "postgres", sql).await == "n2345")
        .await;
    proxy.setup.write("company.yaml", "version: 1\nrestrictions: [{hide: [card]}]");
    let digest = propose(&proxy.setup, "dev");
    assert_eq!(step(&proxy.setup, &["sign", &digest, "--key", "ada"]), "");
    assert!(step(&proxy.setup, &["activate", &digest]).contains("an owner of: access"));
    assert_eq!(step(&proxy.setup, &["sign", &digest, "--key", "bo"]), "");
    assert_eq!(step(&proxy.setup, &["activate", &digest]), "");
    assert!(step(&proxy.setup, &["rollback", "--key", "ada"]).contains("ACCESS_WIDENED"));
}

/// Proposes a copy of a release in the format before policy files.
fn in_second_format(setup: &Setup, digest: &str, parent: Option<&str>) -> String {
    let copy = edited(setup, digest, |document| {
        document["version"] = json!(2);
        document["parent"] = json!(parent);
    });
    let folder = setup.path(&format!("state/releases/{copy}"));
    let mut sign = Command::new("ssh-keygen");
    sign.args(["-q", "-Y", "sign", "-n", "pactgate-proposal", "-f"]).arg(setup.path("dev"));
    assert!(sign.arg(folder.join("release.json")).status().unwrap().success());
    fs::rename(folder.join("release.json.sig"), folder.join("proposal.sig")).unwrap();
    copy
}

#[tokio::test]
async fn an_earlier_release_is_judged_as_when_an_objects_classification_reached_no_column() {
    let (_database, setup) = reviewed().await;
    let rules = "grants: [{roles: [staff], hide: [classification:pii]}]";
    let contract = dataset("t", "id; name: card, classification: pii", rules);
    setup.write("contracts/t.yaml", &contract);
    let (_, first) = sign_and_activate(&setup);
    setup.write("contracts/t.yaml", contract.replace("1.0.0", "2.0.0") + "  classification: pii\n");
    let second = propose(&setup, "dev");
    let parent = in_second_format(&setup, &first, None);
    for owner in ["ada", "bo"] {
        assert_eq!(step(&setup, &["sign", &parent, "--key", owner]), "");
    }
    let child = in_second_format(&setup, &second, Some(&parent));
    for (digest, awaits) in [(&second, json!(["meaning", "access"])), (&child, json!(["meaning"]))]
    {
        let (_, report) = setup.report(&["release", "status", digest]);
        assert_eq!(report["release"]["awaits"], awaits, "{report:#}");
    }
}

#[tokio::test]
async fn the_graph_shows_company_rules_and_the_audit_keeps_them() {
    let database = Database::with(
        "create table customer (id integer, squad text, region text, profile jsonb, email text);
         create table fee (id integer, payer integer, payee integer);
         create table other (id integer, up integer)",
    )
    .await;
    let mut setup = with_policy(Setup::on_postgres(&database), "");
    setup.config["roles"] = json!(["staff", "audit", "hr"]);
    for (name, text) in shop() {
        let folder = if name == "company.yaml" { "" } else { "contracts/" };
        setup.write(&format!("{folder}{name}"), text);
    }
    let said = |words: &[&str]| String::from_utf8(setup.run(words).stdout).unwrap();
    let graph = said(&["graph"]).replace("postgres.public.", "");
    for edge in [
        "dataset:fee FOLLOWS dataset:customer own (company.yaml)",
        "role:staff GRANTED dataset:other staff (company.yaml)",
        "rule:personal-data (company.yaml) MASKS column:customer.email personal",
        "column:customer.squad FILTERS dataset:customer tenants (company.yaml)",
    ] {
        assert!(graph.contains(edge), "{edge}: {graph}");
    }
    assert!(said(&["graph", "--downstream", "email"]).contains("clear for hr+staff\n"));

    let proxy = setup.start().await;
    answer(&proxy, "ana", "postgres", "table other").await;
    let generations = fs::read_dir(proxy.setup.path("state/audit/generations")).unwrap();
    let manifest = fs::read(generations.flatten().next().unwrap().path()).unwrap();
    let manifest: Value = serde_json::from_slice(&manifest).unwrap();
    let digest = manifest["policies"][0]["sha256"].as_str().unwrap();
    let stored = proxy.setup.path(&format!("state/audit/contracts/{digest}.yaml"));
    assert_eq!(fs::read_to_string(stored).unwrap(), POLICY);
}

#[tokio::test]
async fn a_merged_column_is_not_shown_by_a_company_grant() {
    let database = Database::with("create table t as select 1 as id, 2 as fresh, 3 as named").await;
    let policy = "grants: [{name: all, roles: [staff], datasets: '*', columns: [id, named]}]";
    let setup = with_policy(Setup::on_postgres(&database), policy).contract("t", "id", "");
    let advice = String::from_utf8(setup.run(&["import", "--out", "new"]).stdout).unwrap();
    assert!(advice.contains("the company's grants") && !advice.contains("add grants"), "{advice}");
    let (status, report) = setup.report(&["merge", "contracts/t.yaml", "new", "--in-place"]);
    let refused = report["incompatible"][0].as_str().unwrap();
    assert!(status == 1 && refused.starts_with("t.named: the company's grant all (company.yaml)"));

    assert!(fs::read_to_string(setup.path("contracts/t.yaml")).unwrap().contains("fresh"));
    let setup = with_policy(setup, "grants: [{roles: [staff], datasets: '*'}]");
    assert_eq!(answer(&setup.start().await, "ana", "postgres", "table t").await, "1");
}
