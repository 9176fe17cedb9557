//! Random named masks, and a plain model of what each mask gives.

use std::collections::{BTreeMap, BTreeSet};

use hmac::{KeyInit, Mac};
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use crate::rig::{Database, KEY, Setup};

pub const NULL: &str = "replace-with-null";
pub const FIXED: &str = "mask-to-fixed-value";
const KEYED: &str = "hmac-sha-256";
const YEAR: &str = "truncate-to-year";
const MONTH: &str = "truncate-to-month";

/// Each family of types, with the built-in masks that suit it.
pub const FAMILIES: [(&str, &[&str]); 7] = [
    ("text", &[NULL, FIXED, KEYED, "mask-alphanum", "show-first-4", "show-last-4"]),
    ("integer", &[NULL, FIXED, KEYED, KEYED]),
    ("number", &[NULL, FIXED]),
    ("boolean", &[NULL, FIXED]),
    ("date", &[NULL, FIXED, YEAR, MONTH]),
    ("timestamp", &[NULL, FIXED, YEAR, MONTH]),
    ("other", &[NULL, FIXED]),
];

/// Each type of integer, with a number that only it and the wider ones hold. Cut to a narrower
/// type, the last two would be 0.
pub const WIDTHS: [(&str, i64); 3] = [("smallint", 100), ("integer", 1 << 16), ("bigint", 1 << 32)];

/// The most masks that a generated policy puts on one value.
const MOST_MASKS: usize = 12;

/// What `hmac-sha-256` makes of each integer that a generator may use.
///
/// The manual promises only that it is the same everywhere. So it is read once from a `bigint` on
/// PostgreSQL, and every other type, engine and document is held to that.
#[derive(Clone)]
pub struct Pseudonyms(BTreeMap<i64, i64>);

impl Pseudonyms {
    pub async fn read() -> Self {
        let database = Database::with("create table t (plain bigint, keyed bigint)").await;
        let block = "grants: [{roles: [staff], masks: {keyed: hmac-sha-256}}]";
        let proxy =
            Setup::on_postgres(&database).contract("t", "plain; keyed", block).start().await;
        let ana = proxy.client("ana", "postgres").await;
        let mut wanted = vec![-7, i64::MAX];
        for small in 0..=10_i64 {
            wanted.push(small);
            wanted.extend(WIDTHS.map(|(_, far)| small + far));
        }
        let mut known = BTreeMap::<i64, i64>::new();
        for _ in 0..MOST_MASKS {
            database.run("truncate t").await;
            let insert = "insert into t select n, n from unnest($1::bigint[]) n";
            database.client.execute(insert, &[&wanted]).await.unwrap();
            let rows = ana.query("table t", &[]).await.unwrap();
            known.extend(rows.iter().map(|row| (row.get::<_, i64>(0), row.get::<_, i64>(1))));
            wanted = rows.iter().map(|row| row.get::<_, i64>(1)).collect();
        }
        assert_eq!(BTreeSet::from_iter(known.values()).len(), known.len(), "two collide");
        assert!(known.iter().any(|(plain, keyed)| plain != keyed), "they are left clear");
        Self(known)
    }
}

pub struct Masks {
    /// By name, the built-in mask of each family that has one.
    pub named: BTreeMap<String, BTreeMap<&'static str, &'static str>>,
    pseudonyms: Pseudonyms,
}

impl Masks {
    pub fn new(rng: &mut StdRng, seed: u64, pseudonyms: &Pseudonyms) -> Self {
        let mut named = BTreeMap::new();
        for name in ["personal", "strict"] {
            let certain = rng.random_range(0..FAMILIES.len());
            let mut by_family = BTreeMap::new();
            for (index, (family, suited)) in FAMILIES.into_iter().enumerate() {
                if index == certain || rng.random_bool(0.6) {
                    by_family.insert(family, *suited.choose(rng).unwrap());
                }
            }
            named.insert(format!("{name}{seed}"), by_family);
        }
        Self { named, pseudonyms: pseudonyms.clone() }
    }

    pub fn any_named(&self, rng: &mut StdRng) -> String {
        self.named.keys().nth(rng.random_range(0..self.named.len())).unwrap().clone()
    }

    /// A named mask, or a built-in one that suits the family.
    pub fn any_for(&self, family: &str, rng: &mut StdRng) -> String {
        if rng.random_bool(0.4) {
            return self.any_named(rng);
        }
        let (_, suited) = FAMILIES.into_iter().find(|(known, _)| *known == family).unwrap();
        suited.choose(rng).unwrap().to_string()
    }

    /// The built-in mask that a name comes to for a family.
    pub fn resolved<'a>(&self, mask: &'a str, family: &str) -> &'a str {
        let Some(by_family) = self.named.get(mask) else { return mask };
        by_family.get(family).or(by_family.get("other")).copied().unwrap_or(NULL)
    }

    /// Masks a value, as PostgreSQL prints it. A mask that does not suit it gives NULL.
    pub fn apply(&self, mask: &str, family: &str, text: &str) -> Option<String> {
        let characters = Vec::from_iter(text.chars());
        let halves = |at: usize| {
            (String::from_iter(&characters[..at]), String::from_iter(&characters[at..]))
        };
        Some(match (self.resolved(mask, family), family) {
            (mask, "timestamp") => self.apply(mask, "date", text)? + " 00:00:00",
            (FIXED, "text") => "XXXXXXXX".to_owned(),
            (FIXED, "integer") => "0".to_owned(),
            (FIXED, "number") => "0.00".to_owned(),
            (FIXED, "boolean") => "f".to_owned(),
            (FIXED, "date") => "1970-01-01".to_owned(),
            (YEAR, "date") => format!("{}-01-01", &text[..4]),
            (MONTH, "date") => format!("{}-01", &text[..7]),
            (KEYED, "integer") => self.pseudonyms.0[&text.parse::<i64>().unwrap()].to_string(),
            (KEYED, "text") => {
                let mac = hmac::Hmac::<sha2::Sha256>::new_from_slice(KEY.as_bytes()).unwrap();
                hex::encode(mac.chain_update(text).finalize().into_bytes())
            }
            ("show-first-4", "text") if characters.len() > 4 => {
                let (shown, rest) = halves(4);
                format!("{shown}{}", blank(&rest))
            }
            ("show-last-4", "text") if characters.len() > 4 => {
                let (rest, shown) = halves(characters.len() - 4);
                format!("{}{shown}", blank(&rest))
            }
            ("mask-alphanum" | "show-first-4" | "show-last-4", "text") => blank(text),
            _ => return None,
        })
    }
}

/// What `mask-alphanum` gives.
pub fn blank(text: &str) -> String {
    let blanked = |character: char| match character {
        '0'..='9' => 'n',
        _ if "(),.-@".contains(character) => character,
        _ => 'x',
    };
    text.chars().map(blanked).collect()
}
