//! Edits of policy files, and of the contracts under them.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::json;
use tokio::time::Instant;

use super::{Folder, ROLES, Seen, TABLES, seen_at};
use crate::config::Config;
use crate::policy::Loader;

const COMPANY: &str = "version: 1
grants:
- roles: [staff]
  datasets: ['*']
  rows: id < 3
restrictions:
- masks:
    classification:pii: personal
- datasets: [a]
  rows: team = principal.team
masks:
  personal: {text: replace-with-null}
";

/// A contract with no rules. Its label comes last, so that a cut loses it.
fn labelled(name: &str, table: &str) -> String {
    format!(
        "apiVersion: v3.1.0\nid: {table}\nstatus: active\nschema:\n- name: {name}\n  \
         physicalName: {table}\n  properties:\n  - {{name: id, logicalType: integer}}\n  \
         - name: team\n  - name: note\n    classification: pii\n"
    )
}

/// `ana` under the files of a folder `policies`, with the time that the loader is told.
struct Governed {
    folder: Folder,
    loader: Loader,
    start: Instant,
}

impl Governed {
    async fn under(policies: &[(&str, &str)]) -> Self {
        let mut folder = Folder::new();
        fs::create_dir(folder.root.path().join("policies")).unwrap();
        let config = json!({
            "databases": {"shop": {"engine": "embedded", "path": "data", "contracts": "contracts"}},
            "policies": "policies", "roles": ROLES, "attributes": {"team": "text"},
            "users": {"ana": {"roles": ["staff"], "attributes": {"team": "red"}}},
        });
        let mut files = BTreeMap::from([("pactgate.yaml".to_owned(), config.to_string())]);
        files.extend(
            TABLES.map(|table| (format!("contracts/{table}.yaml"), labelled(table, table))),
        );
        for (name, text) in policies {
            files.insert(format!("policies/{name}"), (*text).to_owned());
        }
        folder.save(files, &mut StdRng::seed_from_u64(0));
        let config = Config::load(&folder.root.path().join("pactgate.yaml")).unwrap();
        let (loader, _, report) = Loader::start(config, pactgate_embedded::open).await.unwrap();
        assert!(!report.has_errors(), "{:?}", report.diagnostics);
        Self { folder, loader, start: Instant::now() }
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::write(self.folder.root.path().join(name), text).unwrap();
    }

    fn remove(&self, name: &str) {
        fs::remove_file(self.folder.root.path().join(name)).unwrap();
    }

    async fn sees(&mut self, second: u64) -> Seen {
        seen_at(&mut self.loader, self.start + Duration::from_secs(second)).await
    }

    /// Each visible row as its table and id, with `!` if its note is in clear.
    async fn rows(&mut self, second: u64) -> String {
        let seen = self.sees(second).await;
        let mut rows = Vec::new();
        for (user, table, id, _) in seen.iter().filter(|sight| !sight.3) {
            let is_clear = seen.contains(&(*user, *table, id.clone(), true));
            rows.push(format!("{table}{id}{}", if is_clear { "!" } else { "" }));
        }
        rows.join(" ")
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_policy_or_a_contract_under_it_that_is_cut_short_shows_no_more() {
    for (file, whole) in
        [("policies/all.yaml", COMPANY.to_owned()), ("contracts/b.yaml", labelled("b", "b"))]
    {
        let mut governed = Governed::under(&[("all.yaml", COMPANY)]).await;
        assert_eq!(governed.rows(0).await, "a1 b1 b2");
        let granted = governed.sees(0).await;
        // The test's query needs every column.
        let first = whole.find("name: note").unwrap_or(0);
        let line_ends = whole.match_indices('\n').map(|(at, _)| at).filter(|at| *at > first);
        for end in line_ends.clone().rev().chain(line_ends) {
            governed.write(file, &whole.as_bytes()[..end]);
            assert!(governed.sees(1).await.is_subset(&granted), "{file} cut at {end}");
        }
        assert_eq!(governed.sees(11).await, granted, "{file}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_edit_of_a_policy_takes_at_once_and_gives_once_it_is_still() {
    for (old, new, at_once, later) in [
        ("[a]", "[a, b]", "a1 b1", "a1 b1"),
        ("[staff]", "[staff, temp]", "a1 b1 b2", "a1 b1 b2"),
        ("[staff]", "[temp]", "", ""),
        ("[a]", "[b]", "a1", "a1 a2 b1"),
        ("id < 3", "id > 1", "", "a3 b2 b3"),
        ("replace-with-null", "show-last-4", "", "a1! b1! b2!"),
    ] {
        let mut governed = Governed::under(&[("all.yaml", COMPANY)]).await;
        governed.write("policies/all.yaml", COMPANY.replace(old, new));
        assert_eq!(governed.rows(0).await, at_once, "{new}");
        assert_eq!(governed.rows(10).await, later, "{new}");
    }

    // What one part of a wait has taken, the next does not give back.
    let mut governed = Governed::under(&[("all.yaml", COMPANY)]).await;
    for text in [COMPANY.replace("[a]", "[b]"), COMPANY.to_owned()] {
        governed.write("policies/all.yaml", text);
        assert_eq!(governed.rows(0).await, "a1");
    }
    assert_eq!(governed.rows(10).await, "a1 b1 b2");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_policy_file_that_vanishes_or_breaks_opens_nothing() {
    let grants =
        "version: 1\ngrants: [{roles: [staff], datasets: a}, {roles: [staff], datasets: b}]";
    let limits = "version: 1\nrestrictions: [{rows: id = 1}]";
    let mut governed = Governed::under(&[("grants.yaml", grants), ("limits.yaml", limits)]).await;
    governed.write("policies/limits.yaml", format!("{limits}]"));
    assert_eq!(governed.rows(0).await, "a1! b1!");
    governed.write("policies/grants.yaml", grants.replace("datasets: b", "datasets: a"));
    assert_eq!(governed.rows(1).await, "a1!");
    assert_eq!(governed.rows(5).await, "");
    governed.remove("policies/limits.yaml");
    assert_eq!(governed.rows(20).await, "a1!");
    assert_eq!(governed.rows(30).await, "a1! a2! a3!");
    governed.remove("policies/grants.yaml");
    governed.rows(31).await;
    assert_eq!(governed.rows(36).await, "");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_renamed_dataset_does_not_escape_and_a_removed_one_costs_no_other() {
    let company = COMPANY.replace("[a]", "[c]");
    let mut governed = Governed::under(&[("all.yaml", COMPANY)]).await;
    governed.write("contracts/a.yaml", labelled("c", "a"));
    governed.write("policies/all.yaml", &company);
    governed.rows(0).await;
    assert_eq!(governed.rows(10).await, "b1 b2");

    // Under its first name again, the restriction on `c` would miss it.
    governed.write("contracts/a.yaml", labelled("a", "a"));
    for second in [11, 21, 22] {
        assert_eq!(governed.rows(second).await, "b1 b2", "at {second}");
    }
    governed.write("policies/all.yaml", COMPANY.replace("[a]", "[d]"));
    governed.rows(23).await;
    assert_eq!(governed.rows(33).await, "");
}
