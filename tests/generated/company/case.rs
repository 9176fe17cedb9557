//! One seed's company: its tables, its rules and its users, and the files that say so.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use super::model::{Sight, View};
use super::rules::{PURPOSES, ROLES, Rule, Viewer};
use super::tables::{Key, SCHEMA, Schema, TABLES, Table};
use crate::generated::masks::{Masks, Pseudonyms};
use crate::generated::{first_telling, pruned};
use crate::rig::Setup;

pub struct Case {
    pub seed: u64,
    pub schema: Schema,
    masks: Masks,
    rules: Vec<Rule>,
    pub users: [Viewer; 2],
}

impl Case {
    pub fn new(seed: u64, pseudonyms: &Pseudonyms) -> Self {
        let rng = &mut StdRng::seed_from_u64(seed);
        first_telling(|| Self::any(rng, seed, pseudonyms), Self::is_telling)
    }

    fn any(rng: &mut StdRng, seed: u64, pseudonyms: &Pseudonyms) -> Self {
        let schema = Schema::new(rng);
        let masks = Masks::new(rng, seed, pseudonyms);
        let mut rules = Vec::new();
        for table in 0..TABLES {
            for is_grant in [true, false] {
                if rng.random_bool(0.3) {
                    rules.push(Rule::new(rng, &schema, &masks, is_grant, Some(table)));
                }
            }
        }
        for (is_grant, counts) in [(true, 4..7), (false, 2..5)] {
            for _ in 0..rng.random_range::<u32, _>(counts) {
                rules.push(Rule::new(rng, &schema, &masks, is_grant, None));
            }
        }
        let users = [Viewer::new(rng, "kim", PURPOSES[0]), Viewer::new(rng, "lee", PURPOSES[1])];
        Self { seed, schema, masks, rules, users }
    }

    /// Whether most tables show rows, some only a part, and some a masked value. Seeds also take
    /// turns at what must decide rows: a chain, a key backwards, a composite key and a purpose.
    fn is_telling(&self) -> bool {
        let viewers = Vec::from_iter(self.users.iter().flat_map(Viewer::sessions));
        let seen = Vec::from_iter(viewers.iter().map(|viewer| self.sight(viewer).views()));
        let views = || seen.iter().flatten().flatten();
        let is_decided_by = |wanted: fn(&[Key]) -> bool| {
            let mut links = viewers.iter().flat_map(|viewer| self.sight(viewer).deciding_links());
            links.any(|keys| wanted(&keys))
        };
        views().filter(|view| !view.rows.is_empty()).count() * 2 > viewers.len() * TABLES
            && views().any(View::is_partial)
            && views().any(|view| view.has_masked_value)
            && match self.seed % 4 {
                0 => is_decided_by(|keys| keys.len() > 1),
                1 => is_decided_by(|keys| keys[0].is_backwards),
                2 => is_decided_by(|keys| keys.iter().any(|key| key.pairs.len() > 1)),
                _ => seen[0] != seen[1],
            }
    }

    pub fn sight<'a>(&'a self, viewer: &'a Viewer) -> Sight<'a> {
        Sight { schema: &self.schema, masks: &self.masks, rules: &self.rules, viewer }
    }

    pub fn sql(&self) -> String {
        self.schema.tables.iter().map(Table::sql).collect()
    }

    /// The rules of one contract or of the company, if it has any.
    fn block(&self, home: Option<usize>) -> Option<Value> {
        let rules = || self.rules.iter().filter(|rule| rule.home == home);
        let [grants, restrictions] = [true, false].map(|is_grant| {
            let listed = rules().filter(|rule| rule.is_grant == is_grant);
            Vec::from_iter(listed.map(|rule| rule.written(&self.schema)))
        });
        rules().next().map(|_| json!({"grants": grants, "restrictions": restrictions}))
    }

    /// Each file's name and content.
    fn files(&self) -> Vec<(String, Value)> {
        let mut policy = self.block(None).unwrap();
        policy["version"] = json!(1);
        policy["classifications"] = json!(["public", "pii", "restricted"]);
        policy["masks"] = json!(self.masks.named);
        let mut files = vec![("company.yaml".to_owned(), pruned(policy))];
        for (index, table) in self.schema.tables.iter().enumerate() {
            let contract = self.schema.contract(index, self.block(Some(index)));
            files.push((format!("contracts/{}.yaml", table.name), pruned(contract)));
        }
        files
    }

    /// `schema` is the one that the setup's databases serve.
    pub fn govern(&self, mut setup: Setup, schema: &str) -> Setup {
        for (name, content) in self.files() {
            setup.write(&name, format!("{content:#}").replace(SCHEMA, schema));
        }
        setup.config["policies"] = json!("company.yaml");
        setup.config["roles"] = json!(ROLES);
        setup.config["purposes"] = json!(PURPOSES);
        setup.config["users"] = json!({});
        for Viewer { name, roles, team, level, purpose } in &self.users {
            setup = setup.user(name, roles, pruned(json!({"team": team, "level": level})));
            setup.config["users"][*name]["purposes"] = json!([purpose]);
        }
        setup
    }
}

impl std::fmt::Display for Case {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "seed {}", self.seed)?;
        for (name, content) in self.files() {
            writeln!(f, "{name}: {content}")?;
        }
        f.write_str(&self.sql())
    }
}
