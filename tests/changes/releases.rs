use std::fs;
use std::process::Command;

use serde_json::json;

use crate::rig::{Database, Proxy, Setup, ask, dataset, eventually};

const MASKED: &str = "grants: [{name: staff, roles: [staff], masks: {card: show-last-4}}]";
const CLEAR: &str = "grants: [{name: staff, roles: [staff]}]";

fn write(setup: &Setup, version: &str, columns: &str, rules: &str) {
    setup.write("contracts/t.yaml", dataset("t", columns, rules).replace("1.0.0", version));
}

/// `dev` proposes. `ada` owns meaning and state, and `bo` access.
pub async fn reviewed() -> (Database, Setup) {
    let database = Database::with(
        "create table t (id int, card text); insert into t values (1, '12345'), (null, '12345')",
    )
    .await;
    let mut setup = Setup::on_postgres(&database);
    setup.config["review"] =
        json!({"owners": {"meaning": ["ada"], "access": ["bo"], "state": ["ada"]}});
    for name in ["dev", "ada", "bo"] {
        let made = Command::new("ssh-keygen")
            .args(["-q", "-t", "ed25519", "-N", "", "-f"])
            .arg(setup.path(name))
            .status();
        assert!(made.unwrap().success());
        setup.config["review"]["keys"][name] =
            json!(fs::read_to_string(setup.path(&format!("{name}.pub"))).unwrap());
    }
    write(&setup, "1.0.0", "id; card", MASKED);
    (database, setup)
}

pub fn propose(setup: &Setup, by: &str) -> String {
    let (status, report) = setup.report(&["release", "propose", "--key", by]);
    assert_eq!(status, 0, "{report}");
    report["release"]["digest"].as_str().unwrap().to_owned()
}

/// The reasons for refusing it, if any.
pub fn step(setup: &Setup, words: &[&str]) -> String {
    let (status, report) = setup.report(&[&["release"], words].concat());
    assert_eq!(status == 0, report["ok"] == true);
    if status == 0 { String::new() } else { report["reasons"].to_string() }
}

pub fn sign_and_activate(setup: &Setup) -> (String, String) {
    let digest = propose(setup, "dev");
    for owner in ["ada", "bo"] {
        assert_eq!(step(setup, &["sign", &digest, "--key", owner]), "");
    }
    (step(setup, &["activate", &digest[..12]]), digest)
}

async fn card(proxy: &Proxy) -> String {
    ask(&proxy.client("ana", "postgres").await, "select card from t limit 1").await.rows().concat()
}

#[tokio::test]
async fn the_documented_walk_from_pull_request_to_rollback() {
    let (_database, setup) = reviewed().await;
    assert_eq!(setup.run(&["serve"]).status.code(), Some(2));
    assert_eq!(sign_and_activate(&setup).0, "");
    let proxy = setup.start().await;
    fs::create_dir(proxy.setup.path("base")).unwrap();
    fs::copy(proxy.setup.path("contracts/t.yaml"), proxy.setup.path("base/t.yaml")).unwrap();
    write(&proxy.setup, "1.1.0", "id; card", CLEAR);
    proxy.reloaded(|_| proxy.send_signal("HUP")).await;

    let walk = include_str!("../../docs/changes.md")
        .split("## From pull request to rollback")
        .nth(1)
        .unwrap();
    let (mut digest, mut seen) = (String::new(), vec![card(&proxy).await]);
    for line in
        walk.split("\n## ").next().unwrap().lines().filter_map(|it| it.strip_prefix("pactgate "))
    {
        let line = line.replace("$RELEASE", &digest).replace("~/.ssh/", "");
        let output = proxy.setup.run(&line.split_whitespace().collect::<Vec<_>>());
        assert!(output.status.success(), "{line}: {output:?}");
        let said = String::from_utf8(output.stdout).unwrap();
        if line.contains("propose") {
            digest = said.lines().last().unwrap()[..12].to_owned();
        } else if line.contains("activate") || line.contains("rollback") {
            eventually("the switch", async || Some(&card(&proxy).await) != seen.last()).await;
            seen.push(card(&proxy).await);
        }
    }
    assert_eq!(seen, ["n2345", "12345", "n2345"]);
    assert!(step(&proxy.setup, &["activate", &digest]).contains("has been active"));
}

#[tokio::test]
async fn each_changed_dimension_needs_an_owner_who_did_not_propose() {
    let (_database, mut setup) = reviewed().await;
    sign_and_activate(&setup);
    assert!(step(&setup, &["propose", "--key", "dev"]).contains("nothing differs"));
    write(&setup, "1.0.0", "id; card", CLEAR);
    assert!(step(&setup, &["propose", "--key", "dev"]).contains("VERSION_BUMP_TOO_SMALL"));
    write(&setup, "1.0.0", "id; card", MASKED);
    setup.config["users"]["ana"]["roles"] = json!(["staff", "boss"]);
    let (by_dev, by_bo) = (propose(&setup, "dev"), propose(&setup, "bo"));
    assert!(step(&setup, &["sign", &by_bo, "--key", "bo"]).contains("proposed"));
    assert!(step(&setup, &["sign", &by_bo, "--key", "dev"]).contains("owners"));
    assert_eq!(step(&setup, &["sign", &by_dev, "--key", "ada"]), "");
    assert!(step(&setup, &["activate", &by_dev]).contains("an owner of: access"));

    // OpenSSH's own signature will do, as from a key in an agent.
    let folder = setup.path(&format!("state/releases/{by_dev}"));
    let mut sign = Command::new("ssh-keygen");
    sign.args(["-q", "-Y", "sign", "-n", "pactgate-release", "-f"])
        .arg(setup.path("bo"))
        .arg(folder.join("release.json"));
    assert!(sign.status().unwrap().success());
    fs::rename(folder.join("release.json.sig"), folder.join("signatures/bo.sig")).unwrap();
    assert_eq!(step(&setup, &["activate", &by_dev]), "");
    assert!(step(&setup, &["activate", &by_bo]).contains("propose it again"));
    assert!(step(&setup, &["rollback", "--key", "dev"]).contains("an owner's signature"));
}

#[tokio::test]
async fn drift_and_quality_rules_stop_an_activation() {
    let (_database, setup) = reviewed().await;
    for (columns, reason) in [
        ("id; card; missing", "does not exist"),
        ("name: id, physicalType: bigint; card", "the contract says bigint"),
        (
            "name: id, quality: [{metric: nullValues, mustBeLessThan: 50, unit: percent}]; card",
            "t.id: quality rule 1",
        ),
        ("id; name: card, quality: [{metric: duplicateValues, mustBe: 0}]", "mustBe 0"),
        (
            "id; name: card, quality: [{metric: duplicateValues, mustBeBetween: [1, 5]}]",
            "mustBeBetween",
        ),
        (
            "id; name: card, quality: [{type: sql, query: 'select count(*) > 2 from {object}'}]",
            "mustBe true",
        ),
        (
            "id; name: card, quality: [{type: sql, query: 'select sum({property}::int) from {object}', mustBe: 1}]",
            "mustBe 1",
        ),
        (
            "id; name: card, quality: [{metric: invalidValues, arguments: {validValues: ['12345']}, mustBe: 0}, \
          {metric: duplicateValues, mustBe: 0, severity: warning}]",
            "",
        ),
    ] {
        write(&setup, "1.0.0", columns, MASKED);
        let (refusal, _) = sign_and_activate(&setup);
        assert!(
            refusal.contains(reason) && refusal.is_empty() == reason.is_empty(),
            "{columns}: {refusal}"
        );
    }
}

#[tokio::test]
async fn an_edited_unsigned_or_forged_release_is_never_served() {
    let (_database, setup) = reviewed().await;
    write(&setup, "1.0.0", "id; card", CLEAR);
    let (_, wide) = sign_and_activate(&setup);
    write(&setup, "2.0.0", "id; card", MASKED);
    let (_, narrow) = sign_and_activate(&setup);
    write(&setup, "3.0.0", "id; card", CLEAR);
    let unsigned = propose(&setup, "dev");
    let mut proxy = setup.start().await;
    let path = |name: &str| proxy.setup.path("state/releases").join(name);
    let previous = sha256(&fs::read_to_string(path("history/000002.json")).unwrap());
    let entry = |action: &str, release: &str| {
        json!({"version": 1, "action": action, "release": release, "time": "", "previous": previous}).to_string()
    };
    let contract = dataset("t", "id; card", MASKED).replace("1.0.0", "2.0.0");
    for (name, text) in [
        ("history/000003.json".to_owned(), entry("activate", &unsigned)),
        ("history/000003.json".to_owned(), entry("activate", &wide)),
        ("history/000003.json".to_owned(), entry("rollback", &wide)),
        (format!("contracts/{}.yaml", sha256(&contract)), contract.replace(MASKED, CLEAR)),
        (
            format!("{narrow}/release.json"),
            fs::read_to_string(path(&format!("{wide}/release.json"))).unwrap(),
        ),
        (
            format!("{narrow}/signatures/bo.sig"),
            fs::read_to_string(path(&format!("{wide}/signatures/bo.sig"))).unwrap(),
        ),
    ] {
        let original = fs::read(path(&name)).ok();
        fs::write(path(&name), text).unwrap();
        // It might have been a narrower one, so the last release is not served in its place either.
        let is_served = async || crate::rig::connect(&proxy.url("ana", "postgres")).await.is_ok();
        proxy.send_signal("HUP");
        eventually(&name, async || !is_served().await).await;
        assert_eq!(
            proxy.setup.run(&["explain", "--as", "ana", "table t"]).status.code(),
            Some(2),
            "{name}"
        );
        original
            .map_or_else(|| fs::remove_file(path(&name)), |it| fs::write(path(&name), it))
            .unwrap();
        eventually("its return", is_served).await;
        assert_eq!(card(&proxy).await, "n2345", "{name}");
    }
    fs::remove_file(path("history/000002.json")).unwrap();
    eventually("the loss is seen", async || proxy.log().contains("lost its last entries")).await;
    proxy.setup.config["users"]["eve"] = json!({"password": "secret", "roles": ["staff"]});
    proxy.reloaded(Setup::save).await;
    assert_eq!(card(&proxy).await, "n2345");
    assert!(crate::rig::connect(&proxy.url("eve", "postgres")).await.is_err());

    // The audit log remembers the longer history, so a restart does not bring the wider release
    // back.
    proxy.send_signal("TERM");
    proxy.exit_code().await;
    let said = String::from_utf8(proxy.setup.run(&["serve"]).stderr).unwrap();
    assert!(said.contains("lost its last entries") && said.contains(&narrow[..12]), "{said}");
}

#[tokio::test]
async fn what_a_user_loses_goes_at_once_and_what_they_gain_is_listed_as_pending() {
    let (_database, setup) = reviewed().await;
    let setup = setup.user("cy", &["guest"], json!({}));
    sign_and_activate(&setup);
    let mut proxy = setup.start().await;
    proxy.setup.config["users"]["ana"]["roles"] = json!(["guest"]);
    proxy.setup.config["users"]["cy"]["roles"] = json!(["guest", "staff"]);
    proxy.reloaded(Setup::save).await;
    for user in ["ana", "cy"] {
        assert_eq!(ask(&proxy.client(user, "postgres").await, "table t").await.error().0, "42P01");
    }
    for command in [&["check"][..], &["release", "status"]] {
        let pending = proxy.setup.report(command).1["pending"].to_string();
        assert!(pending.contains("cy"), "{command:?}: {pending}");
    }
}

#[tokio::test]
async fn a_rollback_that_widens_access_needs_its_owner() {
    let (_database, setup) = reviewed().await;
    write(&setup, "1.0.0", "id; card", CLEAR);
    sign_and_activate(&setup);
    write(&setup, "2.0.0", "id; card", MASKED);
    sign_and_activate(&setup);
    assert!(step(&setup, &["rollback", "--key", "ada"]).contains("ACCESS_WIDENED"));
    let said =
        String::from_utf8(setup.run(&["release", "rollback", "--key", "bo"]).stdout).unwrap();
    assert!(said.contains("ACCESS_WIDENED"), "{said}");
    assert_eq!(card(&setup.start().await).await, "12345");
}

#[tokio::test]
async fn another_mask_key_or_other_signing_keys_need_a_signature() {
    let (_database, mut setup) = reviewed().await;
    write(&setup, "1.0.0", "id; card", &MASKED.replace("show-last-4", "hmac-sha-256"));
    setup.config["oidc"] =
        json!({"issuer": "https://id.example.com", "audience": "a", "jwks": "keys.json"});
    let keys = |id| json!({"keys": [crate::identity::provider::key(&setup, id)]}).to_string();
    let (one, two) = (keys("one"), keys("two"));
    setup.write("keys.json", one);
    assert_eq!(sign_and_activate(&setup).0, "");
    let mut proxy = setup.start().await;
    let can_log_in = async |proxy: &Proxy, id: &str| {
        let token =
            crate::identity::provider::token(&proxy.setup, id, &json!({"aud": "a", "sub": "eve"}));
        crate::rig::connect(&proxy.url("eve", "postgres").replace("secret", &token)).await.is_ok()
    };
    let before = card(&proxy).await;
    assert!(can_log_in(&proxy, "one").await);

    proxy.setup.write("keys.json", two);
    proxy.setup.config["mask_key"] = json!("a-key-that-its-author-knows");
    proxy.reloaded(Setup::save).await;
    assert_eq!(card(&proxy).await, before);
    assert!(!can_log_in(&proxy, "two").await);
    let digest = propose(&proxy.setup, "dev");
    assert!(step(&proxy.setup, &["activate", &digest]).contains("an owner of: access"));
    assert_eq!(sign_and_activate(&proxy.setup).0, "");
    eventually("the new keys", async || card(&proxy).await != before).await;
    assert!(can_log_in(&proxy, "two").await);
}

#[tokio::test]
async fn a_release_keeps_the_snapshot_that_its_tag_meant() {
    let (_database, mut setup) = reviewed().await;
    let data = concat!(env!("CARGO_MANIFEST_DIR"), "/configs/demo/data");
    assert!(
        Command::new("cp").args(["-r", data]).arg(setup.path("data")).status().unwrap().success()
    );
    setup.config["databases"] =
        json!({"lake": {"engine": "embedded", "path": "data", "contracts": "contracts"}});
    setup.write(
        "contracts/t.yaml",
        dataset("balances", "id", &format!("{CLEAR}, pin: {{tag: q3}}")),
    );
    assert_eq!(sign_and_activate(&setup).0, "");
    let count =
        |setup: &Setup| setup.report(&["explain", "--as", "ana", "table balances"]).1.to_string();
    let before = count(&setup);

    for entry in fs::read_dir(setup.path("data/balances/metadata")).unwrap() {
        let path = entry.unwrap().path();
        if let Ok(mut metadata) =
            serde_json::from_slice::<serde_json::Value>(&fs::read(&path).unwrap())
            && metadata["refs"]["q3"].is_object()
        {
            metadata["refs"]["q3"]["snapshot-id"] = metadata["current-snapshot-id"].clone();
            fs::write(path, metadata.to_string()).unwrap();
        }
    }
    assert_eq!(count(&setup), before);
    assert!(setup.report(&["check"]).1["pending"].to_string().contains("`tags`"));
    assert_eq!(sign_and_activate(&setup).0, "");
    assert_ne!(count(&setup), before);
}

fn sha256(text: &str) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(text))
}

/// Writes an edited copy of a proposal, under its own digest and with no signature.
pub fn edited(setup: &Setup, digest: &str, edit: impl Fn(&mut serde_json::Value)) -> String {
    let text = fs::read(setup.path(&format!("state/releases/{digest}/release.json"))).unwrap();
    let mut document = serde_json::from_slice(&text).unwrap();
    edit(&mut document);
    let (text, digest) = (document.to_string(), sha256(&document.to_string()));
    fs::create_dir(setup.path(&format!("state/releases/{digest}"))).unwrap();
    fs::write(setup.path(&format!("state/releases/{digest}/release.json")), text).unwrap();
    digest
}

/// Replaces the history with one that activates these in turn.
fn rewrite_history(setup: &Setup, releases: &[&str]) {
    let mut previous = None;
    for (index, release) in releases.iter().enumerate() {
        let entry = json!({"version": 1, "action": "activate", "release": release, "time": "", "previous": previous}).to_string();
        fs::write(setup.path(&format!("state/releases/history/{:06}.json", index + 1)), &entry)
            .unwrap();
        previous = Some(sha256(&entry));
    }
}

#[tokio::test]
async fn signers_are_shown_all_that_they_vouch_for() {
    let (_database, mut setup) = reviewed().await;
    let (_, first) = sign_and_activate(&setup);
    let shown = |setup: &Setup, digest: &str| {
        setup.report(&["release", "sign", digest, "--key", "ada"]).1.to_string()
    };
    write(&setup, "2.0.0", "id; card", CLEAR);
    let wide = propose(&setup, "bo");
    let renamed = edited(&setup, &wide, |it| it["proposer"] = json!("dev"));
    assert!(step(&setup, &["sign", &renamed, "--key", "bo"]).contains("its proposer"));

    let users = setup.config["users"].clone();
    setup.config["users"]["ana"]["roles"] = json!(["staff", "boss"]);
    write(&setup, "1.0.0", "id; card", MASKED);
    let decoy = edited(&setup, &propose(&setup, "dev"), |it| {
        let real = it["manifest"].as_object_mut().unwrap().remove("users").unwrap();
        it["manifest"]["Users"] = real.clone();
        it["manifest"]["Users"]["ana"]["roles"] = json!(["staff"]);
        it["manifest"]["users"] = real;
    });
    let releases = setup.report(&["release", "status"]).1["releases"].clone();
    let listed = releases.as_array().unwrap().iter().find(|it| it["digest"] == decoy).unwrap();
    assert_eq!(listed["awaits"], json!(["access"]));

    setup.config["users"] = users;
    rewrite_history(&setup, &[&first, &wide]);
    write(&setup, "2.0.1", "id; name: card, description: harmless", CLEAR);
    assert!(shown(&setup, &propose(&setup, "dev")).contains("ACCESS_WIDENED"));
}

#[tokio::test]
async fn a_running_proxy_refuses_a_rewritten_history() {
    let (_database, setup) = reviewed().await;
    let (_, first) = sign_and_activate(&setup);
    write(&setup, "2.0.0", "id; card", CLEAR);
    let (_, wide) = sign_and_activate(&setup);
    write(&setup, "3.0.0", "id; card", MASKED);
    sign_and_activate(&setup);
    let proxy = setup.start().await;
    rewrite_history(&proxy.setup, &["00", &first, &wide]);
    eventually("the refusal", async || proxy.log().contains("been rewritten")).await;
    assert_eq!(card(&proxy).await, "n2345");
}

#[tokio::test]
async fn a_mapping_tables_columns_are_a_matter_of_access() {
    let (_database, setup) = reviewed().await;
    let rule = "grants: [{name: staff, roles: [staff], rows: 'id IN (SELECT id FROM allowed)'}]";
    for (folder, columns) in [("old", "name: id, deprecated: true; who"), ("new", "who")] {
        fs::create_dir(setup.path(folder)).unwrap();
        setup.write(&format!("{folder}/t.yaml"), dataset("t", "id; card", rule));
        setup.write(&format!("{folder}/allowed.yaml"), dataset("allowed", columns, ""));
    }
    let report = setup.report(&["diff", "old", "new"]).1.to_string();
    assert!(report.contains("ACCESS_WIDENED"), "{report}");
}
