//! Edits of contracts and users, among slips. `PACTGATE_SEED` picks the first seed, and
//! `PACTGATE_CASES` how many follow.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Folder, ROLES, ROWS, Seen, TABLES, USERS, seen, seen_at};
use crate::config::Config;
use crate::policy::Loader;

const TEAMS: [&str; 2] = ["red", "blue"];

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
