//! One seed's table of documents, under two grants of its contract and a restriction of the
//! company's.

use std::ops::Range;

use pactgate_sql::syntax::quote_literal;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use super::model::{Rule, printed};
use super::shape::{Shape, Storage};
use crate::generated::masks::{FAMILIES, Masks, Pseudonyms};
use crate::generated::{first_telling, pruned};
use crate::rig::{Reply, Setup};

/// The ids that each grant admits. Where both do, the first one's masks count.
const GRANTED: [Range<usize>; 2] = [0..6, 4..10];
const VISIBLE: usize = 10;
const ROWS: usize = 12;

/// It holds on each visible row, and divides by zero on each hidden one.
const TRAP: &str = "1 / (id - 10) + 1 / (id - 11) < 9";

pub struct Case {
    pub table: String,
    pub shape: Shape,
    /// By id. `None` is SQL's NULL.
    pub documents: Vec<Option<Value>>,
    masks: Masks,
    grants: [Rule; 2],
    restriction: Rule,
    /// The keys by which a client reads one field.
    probe: Vec<&'static str>,
}

fn rule(rng: &mut StdRng, shape: &Shape, storage: Storage, masks: &Masks) -> Rule {
    let mut rule = Rule::default();
    for _ in 0..rng.random_range(1..5_u32) {
        let path = format!("doc.{}", shape.path(rng, storage).join("."));
        if rng.random_bool(0.25) {
            rule.hide.insert(path);
        } else {
            // Text has the most masks. Any of them may meet a value that it does not suit.
            let family =
                if rng.random_bool(0.4) { "text" } else { FAMILIES.choose(rng).unwrap().0 };
            rule.masks.insert(path, masks.any_for(family, rng));
        }
    }
    rule
}

impl Case {
    pub fn new(seed: u64, storage: Storage, pseudonyms: &Pseudonyms) -> Self {
        let rng = &mut StdRng::seed_from_u64(seed);
        first_telling(|| Self::any(rng, seed, storage, pseudonyms), Self::is_telling)
    }

    fn any(rng: &mut StdRng, seed: u64, storage: Storage, pseudonyms: &Pseudonyms) -> Self {
        let shape = Shape::new(rng, storage);
        let masks = Masks::new(rng, seed, pseudonyms);
        let mut documents = Vec::new();
        for _ in 0..ROWS {
            let document = rng.random_bool(0.95).then(|| shape.value(rng, storage));
            documents.push(document.filter(|value| storage == Storage::Json || !value.is_null()));
        }
        let [first, second, restriction] = [(); 3].map(|()| rule(rng, &shape, storage, &masks));
        let probe = shape.path(rng, storage);
        let table = format!("d{seed}");
        Self { table, shape, documents, masks, grants: [first, second], restriction, probe }
    }

    /// Whether most documents change, and some gain a masked string or number.
    fn is_telling(&self) -> bool {
        let changed = (0..VISIBLE).filter(|id| self.shown(*id) != self.documents[*id]);
        let has_new_value = |id: usize| {
            let stored = self.documents[id].as_ref().map(scalars).unwrap_or_default();
            let shown = self.shown(id).as_ref().map(scalars).unwrap_or_default();
            shown.iter().any(|value| !stored.contains(value))
        };
        changed.count() * 2 > VISIBLE && (0..VISIBLE).any(has_new_value)
    }

    fn shown(&self, id: usize) -> Option<Value> {
        let grant = &self.grants[GRANTED.iter().position(|ids| ids.contains(&id)).unwrap()];
        let granted = grant.apply(self.documents[id].as_ref()?, "doc", &self.masks);
        Some(self.restriction.apply(&granted, "doc", &self.masks))
    }

    /// The whole documents, and then one field of each, with the answers that the model expects.
    pub fn questions(&self) -> [(String, Reply); 2] {
        [(&[][..], "true"), (&self.probe[..], TRAP)].map(|(keys, condition)| {
            let line = |id: usize| {
                let mut field = self.shown(id);
                for key in keys {
                    field = field.and_then(|value| value.get(*key).cloned());
                }
                format!("{id}|{}", field.as_ref().map_or("NULL".to_owned(), printed))
            };
            let steps =
                Vec::from_iter(keys.iter().map(|key| format!(" -> {}", quote_literal(key))));
            let sql = format!(
                "select id, doc{} as field from {} where {condition} order by id",
                steps.concat(),
                self.table
            );
            let names = vec!["id".to_owned(), "field".to_owned()];
            (sql, Reply::Rows(names, (0..VISIBLE).map(line).collect()))
        })
    }

    fn written_grants(&self) -> Value {
        let written = |(Rule { masks, hide }, ids): (&Rule, Range<usize>)| {
            let rows = format!("id >= {} and id < {}", ids.start, ids.end);
            pruned(json!({"roles": ["staff"], "rows": rows, "masks": masks, "hide": hide}))
        };
        Value::Array(self.grants.iter().zip(GRANTED).map(written).collect())
    }

    fn written_policy(&self) -> Value {
        let Rule { masks, hide } = &self.restriction;
        let restriction = json!({"datasets": [self.table], "masks": masks, "hide": hide});
        pruned(json!({"version": 1, "masks": self.masks.named, "restrictions": [restriction]}))
    }

    /// Adds its contract and its policy file.
    pub fn govern(&self, mut setup: Setup, columns: &str) -> Setup {
        std::fs::create_dir_all(setup.path("policies")).unwrap();
        let policy = format!("{:#}", self.written_policy());
        setup.write(&format!("policies/{}.yaml", self.table), policy);
        setup.config["policies"] = json!("policies");
        setup.contract(&self.table, columns, &format!("grants: {:#}", self.written_grants()))
    }
}

/// The strings and numbers in a value.
fn scalars(value: &Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(scalars).collect(),
        Value::Object(members) => members.values().flat_map(scalars).collect(),
        Value::String(_) | Value::Number(_) => vec![value.clone()],
        Value::Null | Value::Bool(_) => Vec::new(),
    }
}

impl std::fmt::Display for Case {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "grants: {}\npolicy: {}", self.written_grants(), self.written_policy())?;
        write!(f, "stored: {}", json!(self.documents))
    }
}
