//! After any one edit, what a user has lost in the files they have lost in the proxy, whatever else
//! is broken. The loader is told the time, so nothing here waits. `PACTGATE_SEED` picks the first
//! seed, and `PACTGATE_CASES` how many follow.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::Duration;

use pactgate_engines::postgres::Reader;
use pactgate_sql::error::SqlState;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::Instant;

use crate::config::Config;
use crate::policy::moment::Moment;
use crate::policy::{Generation, Loader};
use crate::server::LoopbackProxy;

const TABLES: [&str; 2] = ["a", "b"];
const ROLES: [&str; 2] = ["staff", "temp"];
const TEAMS: [&str; 2] = ["red", "blue"];
/// The first two are in the configuration, and the others in the users file.
const USERS: [&str; 4] = ["ana", "bo", "cy", "di"];
const ROWS: [(&str, &str); 3] = [("1", "red"), ("2", "blue"), ("3", "red")];

/// A user sees a row of a table, or also its `note` in clear.
type Seen = BTreeSet<(&'static str, &'static str, String, bool)>;

#[derive(Clone, Debug)]
struct User {
    roles: Vec<&'static str>,
    team: &'static str,
    is_enabled: bool,
}

#[derive(Clone, Debug)]
struct Rule {
    role: &'static str,
    rows: &'static str,
    masks: bool,
}

#[derive(Clone, Debug)]
struct Contract {
    is_retired: bool,
    grants: Vec<Rule>,
    restrictions: Vec<Rule>,
}

#[derive(Clone, Debug)]
struct Model {
    users: BTreeMap<&'static str, User>,
    contracts: BTreeMap<&'static str, Contract>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Slip {
    UnknownKey(&'static str),
    UnknownColumn(&'static str),
    CutShort(&'static str),
    StrayCopy(&'static str),
    DanglingName,
    BadUser,
    DoubledRow,
    BadLimit,
    BadDatabase,
    UnparsedConfiguration,
    UnparsedUsers,
}

impl User {
    fn new(rng: &mut StdRng) -> Self {
        let roles = ROLES.into_iter().filter(|_| rng.random_bool(0.7)).collect();
        Self { roles, team: TEAMS.choose(rng).unwrap(), is_enabled: rng.random_bool(0.85) }
    }
}

impl Rule {
    fn new(rng: &mut StdRng) -> Self {
        let rows = ["true", "team = principal.team", "id < 3"].choose(rng).unwrap();
        Self { role: ROLES.choose(rng).unwrap(), rows, masks: rng.random_bool(0.4) }
    }

    fn admits(&self, user: &User, (id, team): (&str, &str)) -> bool {
        match self.rows {
            "true" => true,
            "id < 3" => id != "3",
            _ => team == user.team,
        }
    }

    fn written(&self) -> Value {
        let mut rule = json!({"roles": [self.role]});
        if self.rows != "true" || !self.masks {
            rule["rows"] = json!(self.rows);
        }
        if self.masks {
            rule["masks"] = json!({"note": "replace-with-null"});
        }
        rule
    }
}

impl Contract {
    fn new(rng: &mut StdRng) -> Self {
        let grants = (0..rng.random_range(1..3)).map(|_| Rule::new(rng)).collect();
        let restrictions = (0..rng.random_range(0..2)).map(|_| Rule::new(rng)).collect();
        Self { is_retired: rng.random_bool(0.1), grants, restrictions }
    }

    fn text(&self, table: &'static str, slips: &[Slip]) -> String {
        let [grants, restrictions] = [&self.grants, &self.restrictions]
            .map(|rules| Vec::from_iter(rules.iter().map(Rule::written)));
        let mut block = json!({"grants": grants, "restrictions": restrictions});
        if slips.contains(&Slip::UnknownKey(table)) {
            block["grants"][0]["rowz"] = json!("id = 1");
        }
        if slips.contains(&Slip::UnknownColumn(table)) {
            block["grants"][0]["hide"] = json!(["noet"]);
        }
        let object = json!({
            "name": table,
            "properties": [
                {"name": "id", "logicalType": "integer"}, {"name": "team"}, {"name": "note"},
            ],
            "customProperties": [{"property": "pactgate", "value": block}],
        });
        let mut text = json!({
            "apiVersion": "v3.1.0", "kind": "DataContract", "id": table, "version": "1.0.0",
            "status": if self.is_retired { "retired" } else { "active" }, "schema": [object],
        })
        .to_string();
        if slips.contains(&Slip::CutShort(table)) {
            text.truncate(text.len() - 9);
        }
        text
    }
}

impl Model {
    fn new(rng: &mut StdRng) -> Self {
        let users = USERS.map(|name| (name, User::new(rng))).into();
        Self { users, contracts: TABLES.map(|name| (name, Contract::new(rng))).into() }
    }

    /// Changes or removes one user or one contract.
    fn edited(&self, rng: &mut StdRng) -> Self {
        let mut next = self.clone();
        let user = USERS.choose(rng).unwrap();
        let table = TABLES.choose(rng).unwrap();
        match rng.random_range(0..8) {
            0 => drop(next.users.remove(user)),
            1 => drop(next.contracts.remove(table)),
            2..5 => drop(next.users.insert(user, User::new(rng))),
            _ => drop(next.contracts.insert(table, Contract::new(rng))),
        }
        next
    }

    fn granted(&self) -> Seen {
        let mut seen = Seen::new();
        for (name, user) in self.users.iter().filter(|(_, user)| user.is_enabled) {
            for (table, contract) in
                self.contracts.iter().filter(|(_, contract)| !contract.is_retired)
            {
                let [grants, restrictions] =
                    [&contract.grants, &contract.restrictions].map(|rules| {
                        Vec::from_iter(rules.iter().filter(|rule| user.roles.contains(&rule.role)))
                    });
                for row in ROWS
                    .into_iter()
                    .filter(|row| restrictions.iter().all(|rule| rule.admits(user, *row)))
                {
                    for grant in grants.iter().filter(|rule| rule.admits(user, row)) {
                        let is_clear = !grant.masks && restrictions.iter().all(|rule| !rule.masks);
                        seen.extend(
                            [false, is_clear].map(|clear| (*name, *table, row.0.to_owned(), clear)),
                        );
                    }
                }
            }
        }
        seen
    }

    fn files(&self, slips: &[Slip]) -> BTreeMap<String, String> {
        let has = |slip| slips.contains(&slip);
        let mut config = json!({
            "databases": {"shop": {"engine": "embedded", "path": "data", "contracts": "contracts"}},
            "roles": ROLES, "attributes": {"team": "text"}, "users": {}, "users_from": "users.csv",
        });
        let mut directory = "name,roles,team,enabled\ntwin,staff,red,true\n".to_owned();
        for (name, User { roles, team, is_enabled }) in &self.users {
            if !USERS[..2].contains(name) {
                directory += &format!("{name},{},{team},{is_enabled}\n", roles.join(";"));
            } else if *is_enabled {
                config["users"][name] = json!({"roles": roles, "attributes": {"team": team}});
            }
        }
        for slip in slips {
            match slip {
                Slip::DanglingName => config["users"]["tool"] = json!({"may_act_as": USERS}),
                Slip::BadUser => config["users"]["odd"] = json!({"roles": ["stuff"]}),
                Slip::BadLimit => config["limits"] = json!({"statement_timeout": "soon"}),
                Slip::BadDatabase => config["databases"]["other"] = json!({"engine": "oracle"}),
                Slip::DoubledRow => directory += "twin,temp,red,true\n",
                _ => {}
            }
        }
        let config = config.to_string() + if has(Slip::UnparsedConfiguration) { "]" } else { "" };
        let directory =
            if has(Slip::UnparsedUsers) { directory.replace("name,", "") } else { directory };
        let contracts = self.contracts.iter().map(|(table, contract)| {
            (format!("contracts/{table}.yaml"), contract.text(table, slips))
        });
        contracts
            .chain([("pactgate.yaml".to_owned(), config), ("users.csv".to_owned(), directory)])
            .collect()
    }
}

impl Slip {
    fn all() -> Vec<Self> {
        let of_contract = [Self::UnknownKey, Self::UnknownColumn, Self::CutShort, Self::StrayCopy];
        let others = [
            Self::DanglingName,
            Self::BadUser,
            Self::DoubledRow,
            Self::BadLimit,
            Self::BadDatabase,
            Self::UnparsedConfiguration,
            Self::UnparsedUsers,
        ];
        of_contract.into_iter().flat_map(|slip| TABLES.map(slip)).chain(others).collect()
    }

    /// Whether it makes this file unreadable, so that an edit in it counts only after the grace.
    fn obscures(self, file: &str) -> bool {
        match self {
            Self::UnknownKey(table) | Self::UnknownColumn(table) | Self::CutShort(table) => {
                file == format!("contracts/{table}.yaml")
            }
            Self::UnparsedConfiguration => !file.starts_with("contracts"),
            Self::UnparsedUsers => file == "users.csv",
            _ => false,
        }
    }

    /// Whether it may take this table from this user.
    fn costs(self, user: &str, table: &str) -> bool {
        match self {
            Self::UnknownKey(own)
            | Self::UnknownColumn(own)
            | Self::CutShort(own)
            | Self::StrayCopy(own) => own == table,
            Self::UnparsedConfiguration => true,
            Self::UnparsedUsers => USERS[2..].contains(&user),
            _ => false,
        }
    }
}

struct Folder {
    root: TempDir,
    files: BTreeMap<String, String>,
}

impl Folder {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        for name in ["data", "contracts"] {
            fs::create_dir(root.path().join(name)).unwrap();
        }
        let rows: String = ROWS.map(|(id, team)| format!("{id},{team},noted\n")).concat();
        for table in TABLES {
            fs::write(
                root.path().join(format!("data/{table}.csv")),
                format!("id,team,note\n{rows}"),
            )
            .unwrap();
        }
        Self { root, files: BTreeMap::new() }
    }

    /// Each file that differs is written where it stands, or moved into place.
    fn save(&mut self, files: BTreeMap<String, String>, rng: &mut StdRng) {
        let path = |name: &str| self.root.path().join(name);
        for name in self.files.keys().filter(|name| !files.contains_key(*name)) {
            fs::remove_file(path(name)).unwrap();
        }
        for (name, text) in files.iter().filter(|(name, text)| self.files.get(*name) != Some(text))
        {
            let first = if rng.random() { name } else { ".new" };
            fs::write(path(first), text).unwrap();
            fs::rename(path(first), path(name)).unwrap();
        }
        self.files = files;
    }
}

async fn seen(generation: &Generation) -> Seen {
    let proxy = LoopbackProxy::start(generation, Vec::new(), None).unwrap();
    let mut seen = Seen::new();
    if !generation.databases.contains_key("shop") {
        return seen;
    }
    let mut reader = Reader::connect(&proxy.url, "shop").await.unwrap();
    for user in USERS {
        if reader.run(&format!("SET ROLE {user}")).await.is_err() {
            continue;
        }
        for table in TABLES {
            let rows = reader.rows(&format!("SELECT id, note FROM public.{table}")).await;
            let is_refused = |state: &SqlState| {
                [SqlState::UNDEFINED_TABLE, SqlState::NOT_IN_PREREQUISITE_STATE].contains(state)
            };
            assert!(rows.as_ref().err().is_none_or(is_refused), "{rows:?}");
            for row in rows.unwrap_or_default() {
                seen.extend(
                    [false, row[1].is_some()]
                        .map(|clear| (user, table, row[0].clone().unwrap(), clear)),
                );
            }
        }
    }
    seen
}

async fn seen_at(loader: &mut Loader, now: Instant) -> Seen {
    loader.look();
    let mut generation = loader.reload(Moment::new(now, false)).await.0;
    while loader.awaits_engine() {
        tokio::time::sleep(Duration::from_millis(5)).await;
        generation = loader.reload(Moment::new(now, false)).await.0;
    }
    seen(&generation).await
}

/// Gives whether anyone lost anything.
async fn try_case(seed: u64) -> bool {
    let rng = &mut StdRng::seed_from_u64(seed);
    let mut folder = Folder::new();
    let before = Model::new(rng);
    let after = before.edited(rng);
    let old = before.files(&[]);
    let new = after.files(&[]);
    let count = rng.random_range(0..3);
    let mut slips: Vec<Slip> = Slip::all().choose_multiple(rng, count).copied().collect();
    // A copy of a file that is gone is that file under another name.
    slips.retain(
        |slip| !matches!(slip, Slip::StrayCopy(table) if !after.contracts.contains_key(table)),
    );
    let case = format!("seed {seed}: {slips:?}\n{before:?}\n{after:?}");

    folder.save(old.clone(), rng);
    let config = Config::load(&folder.root.path().join("pactgate.yaml")).unwrap();
    let (mut loader, generation, report) =
        Loader::start(config, pactgate_embedded::open).await.unwrap();
    assert!(!report.has_errors(), "{:?} {:?}", report.diagnostics, report.unavailable);
    let had = before.granted();
    let granted = after.granted();
    assert_eq!(seen(&generation).await, had, "{case}");

    let mut slipped = after.files(&slips);
    for table in TABLES.into_iter().filter(|table| slips.contains(&Slip::StrayCopy(table))) {
        slipped.insert(
            format!("contracts/{table}.copy.yaml"),
            old[&format!("contracts/{table}.yaml")].clone(),
        );
    }
    folder.save(slipped, rng);
    let start = Instant::now();
    let at = |seconds| start + Duration::from_secs(seconds);
    let mut edited = old.keys().filter(|file| old.get(*file) != new.get(*file));
    let is_obscured = edited.any(|file| slips.iter().any(|slip| slip.obscures(file)));
    let at_once = seen_at(&mut loader, start).await;
    let allowed = if is_obscured { &had } else { &granted };
    assert_eq!(&at_once - allowed, Seen::new(), "at once, {case}");
    assert_eq!(
        &seen_at(&mut loader, at(5)).await - &granted,
        Seen::new(),
        "after the grace, {case}"
    );

    // Withholding everything would pass the checks above.
    let settled = seen_at(&mut loader, at(10)).await;
    let mut differing = &settled ^ &granted;
    differing.retain(|sight| {
        settled.contains(sight) || !slips.iter().any(|slip| slip.costs(sight.0, sight.1))
    });
    assert_eq!(differing, Seen::new(), "once still, {case}");
    folder.save(new, rng);
    seen_at(&mut loader, at(11)).await;
    assert_eq!(seen_at(&mut loader, at(21)).await, granted, "once mended, {case}");
    !had.is_subset(&granted)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn whoever_lost_access_in_the_files_has_lost_it_whatever_else_is_broken() {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let first = setting("PACTGATE_SEED").unwrap_or(0);
    let cases = setting("PACTGATE_CASES").unwrap_or(32);
    let mut losses = 0;
    for seed in first..first + cases {
        losses += u64::from(try_case(seed).await);
    }
    assert!(losses >= cases / 4, "only {losses} edits took anything away");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_contract_cut_at_any_byte_shows_no_more_until_it_has_been_still() {
    let rng = &mut StdRng::seed_from_u64(0);
    let mut folder = Folder::new();
    let user = User { roles: vec!["staff"], team: "red", is_enabled: true };
    let mut files = Model { users: [("ana", user)].into(), contracts: BTreeMap::new() }.files(&[]);
    let whole = "apiVersion: v3.1.0
kind: DataContract
id: a
version: 1.0.0
status: active
schema:
- name: a
  properties: [{name: id, logicalType: integer}, {name: team}, {name: note}]
  customProperties:
  - property: pactgate
    value:
      grants:
      - roles: [staff]
        rows: id < 3 and id > 1
        hide: [team]
        masks:
          note: replace-with-null
";
    files.insert("contracts/a.yaml".to_owned(), whole.to_owned());
    folder.save(files, rng);
    let path = |name| folder.root.path().join(name);
    let (mut loader, generation, _) =
        Loader::start(Config::load(&path("pactgate.yaml")).unwrap(), pactgate_embedded::open)
            .await
            .unwrap();
    let granted = seen(&generation).await;
    let start = Instant::now();
    assert_eq!(granted.len(), 1);
    for end in (whole.find("rows").unwrap()..whole.len()).rev() {
        fs::write(path("contracts/a.yaml"), &whole.as_bytes()[..end]).unwrap();
        assert!(seen_at(&mut loader, start).await.is_subset(&granted), "cut at {end}");
    }
    assert_eq!(seen_at(&mut loader, start + Duration::from_secs(9)).await, granted);
    assert_eq!(seen_at(&mut loader, start + Duration::from_secs(10)).await.len(), 2 * ROWS.len());

    // What a waiting edit has taken away does not come back when the file then breaks.
    let regranted = whole.replace("[staff]", "[temp]");
    for text in [regranted.clone(), regranted + "]"] {
        fs::write(path("contracts/a.yaml"), text).unwrap();
        assert_eq!(seen_at(&mut loader, start + Duration::from_secs(11)).await, Seen::new());
    }
}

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
