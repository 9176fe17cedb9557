//! Random users, and random rules that have no mistake in them. Each condition is here twice: as
//! SQL, and as Rust.

use std::collections::BTreeMap;

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

use super::tables::{Schema, TABLES, TEAMS, Table};
use crate::generated::masks::Masks;

pub const ROLES: [&str; 3] = ["r0", "r1", "r2"];
pub const PURPOSES: [&str; 2] = ["fraud", "marketing"];

/// A user, in a session that may have a purpose.
#[derive(Clone, Debug)]
pub struct Viewer {
    pub name: &'static str,
    pub roles: Vec<&'static str>,
    pub team: Option<&'static str>,
    pub level: Option<i32>,
    pub purpose: Option<&'static str>,
}

type When = (&'static str, fn(&Viewer) -> Option<bool>);

const WHENS: [When; 6] = [
    ("session.purpose = 'fraud'", |viewer| Some(viewer.purpose? == "fraud")),
    ("session.purpose is distinct from 'fraud'", |viewer| Some(viewer.purpose != Some("fraud"))),
    ("session.purpose is null", |viewer| Some(viewer.purpose.is_none())),
    ("principal.level >= 1", |viewer| Some(viewer.level? >= 1)),
    ("now() > date '2020-01-01'", |_| Some(true)),
    ("now() > date '2999-01-01'", |_| Some(false)),
];

type Filter = (&'static str, fn(&Table, usize, &Viewer) -> bool);

const FILTERS: [Filter; 5] = [
    ("tagged('tenant') = principal.team", |table, row, viewer| {
        viewer.team.is_some() && tenant(table, row) == viewer.team
    }),
    ("tagged('tenant') <> 'green'", |table, row, _| {
        tenant(table, row).is_some_and(|team| team != "green")
    }),
    ("n % 3 <> 0", |_, row, _| !row.is_multiple_of(3)),
    ("n < 7", |_, row, _| row < 7),
    ("n > 3 or session.purpose = 'fraud'", |_, row, viewer| {
        row > 3 || viewer.purpose == Some("fraud")
    }),
];

fn tenant(table: &Table, row: usize) -> Option<&str> {
    table.tenant().unwrap().cells[row].as_deref()
}

/// A grant's `from` and `until`, and whether today lies between them.
type Period = (Option<&'static str>, Option<&'static str>, bool);

const PAST: Option<&str> = Some("2020-01-01T00:00:00Z");
const FUTURE: Option<&str> = Some("2999-01-01T00:00:00+02:00");
const PERIODS: [Period; 5] = [
    (PAST, None, true),
    (None, FUTURE, true),
    (PAST, FUTURE, true),
    (None, PAST, false),
    (FUTURE, None, false),
];

#[derive(Default)]
pub struct Rule {
    pub is_grant: bool,
    /// The table whose contract holds it, unless it is the company's.
    pub home: Option<usize>,
    datasets: Vec<String>,
    except_datasets: Vec<String>,
    pub roles: Vec<&'static str>,
    pub except_roles: Vec<&'static str>,
    pub when: Option<When>,
    pub period: Option<Period>,
    pub filter: Option<Filter>,
    pub follows: Option<usize>,
    /// By selector. At most one is a label, since two could give a column different masks.
    pub masks: BTreeMap<String, String>,
    pub hide: Vec<String>,
}

impl Viewer {
    pub fn new(rng: &mut StdRng, name: &'static str, purpose: &'static str) -> Self {
        Self {
            name,
            roles: ROLES.into_iter().filter(|_| rng.random_bool(0.6)).collect(),
            team: rng.random_bool(0.9).then(|| *TEAMS.choose(rng).unwrap()),
            level: *[None, Some(0), Some(2), Some(2)].choose(rng).unwrap(),
            purpose: Some(purpose),
        }
    }

    /// Before it declares its purpose, and after.
    pub fn sessions(&self) -> [Self; 2] {
        [Self { purpose: None, ..self.clone() }, self.clone()]
    }
}

impl Rule {
    /// It is made for one table, so that each of its selectors matches somewhere.
    pub fn new(
        rng: &mut StdRng,
        schema: &Schema,
        masks: &Masks,
        is_grant: bool,
        home: Option<usize>,
    ) -> Self {
        let own = home.unwrap_or_else(|| rng.random_range(0..TABLES));
        let mut rule = Self { is_grant, home, ..Self::default() };
        rule.choose_whom(rng);
        rule.choose_rows(rng, schema, own);
        rule.choose_columns(rng, &schema.tables[own], masks);
        if home.is_none() {
            rule.choose_reach(rng, schema, own);
        }
        rule
    }

    fn choose_whom(&mut self, rng: &mut StdRng) {
        let role = *ROLES.choose(rng).unwrap();
        match (self.is_grant, rng.random_range(0..3)) {
            (true, 0) => self.roles.push("public"),
            (false, 0) => {}
            (false, 1) => self.except_roles.push(role),
            _ => self.roles.push(role),
        }
        self.when = rng.random_bool(0.35).then(|| *WHENS.choose(rng).unwrap());
        let is_bounded = self.is_grant && rng.random_bool(0.4);
        self.period = is_bounded.then(|| *PERIODS.choose(rng).unwrap());
    }

    fn choose_rows(&mut self, rng: &mut StdRng, schema: &Schema, own: usize) {
        if rng.random_bool(0.45) {
            let filter = *FILTERS.choose(rng).unwrap();
            self.filter = can_filter(&schema.tables[own], filter).then_some(filter);
        }
        if rng.random_bool(if self.is_grant { 0.25 } else { 0.5 }) {
            let targets = Vec::from_iter((0..TABLES).filter(|to| can_follow(schema, own, *to)));
            self.follows = targets.choose(rng).copied();
        }
    }

    fn choose_columns(&mut self, rng: &mut StdRng, table: &Table, masks: &Masks) {
        let select = |rng: &mut StdRng| {
            let column = table.columns[1..].choose(rng).unwrap();
            (table.selectors_of(column).choose(rng).unwrap().clone(), column.family)
        };
        let must_mask = !self.is_grant && self.filter.is_none() && self.follows.is_none();
        for _ in 0..rng.random_range(u32::from(must_mask)..4) {
            let (selector, family) = select(rng);
            if !selector.contains(':') {
                self.masks.insert(selector, masks.any_for(family, rng));
            } else if !self.masks.keys().any(|known| known.contains(':')) {
                self.masks.insert(selector, masks.any_named(rng));
            }
        }
        if rng.random_bool(0.3) {
            self.hide.push(select(rng).0);
        }
    }

    fn choose_reach(&mut self, rng: &mut StdRng, schema: &Schema, own: usize) {
        let selectors = &schema.tables[own].selectors;
        let of_any = |rng: &mut StdRng| {
            schema.tables.choose(rng).unwrap().selectors.choose(rng).unwrap().clone()
        };
        if self.is_grant || rng.random_bool(0.75) {
            self.datasets.push(selectors.choose(rng).unwrap().clone());
            self.datasets.extend(rng.random_bool(0.3).then(|| of_any(rng)));
            self.datasets.dedup();
        }
        let exception = rng.random_bool(0.5).then(|| of_any(rng));
        self.except_datasets.extend(exception.filter(|selector| !selectors.contains(selector)));
        for (index, table) in schema.tables.iter().enumerate() {
            let fits = self.filter.is_none_or(|filter| can_filter(table, filter))
                && self.follows.is_none_or(|target| can_follow(schema, index, target));
            if !fits && self.reaches(schema, index) {
                self.except_datasets.push(table.name.clone());
            }
        }
    }

    pub fn reaches(&self, schema: &Schema, table: usize) -> bool {
        let selectors = &schema.tables[table].selectors;
        let any = |list: &[String]| list.iter().any(|selector| selectors.contains(selector));
        match self.home {
            Some(home) => home == table,
            None => {
                (self.datasets.is_empty() || any(&self.datasets)) && !any(&self.except_datasets)
            }
        }
    }

    pub fn written(&self, schema: &Schema) -> Value {
        json!({
            "datasets": self.datasets,
            "except_datasets": self.except_datasets,
            "roles": self.roles,
            "except_roles": self.except_roles,
            "when": self.when.map(|(sql, _)| sql),
            "from": self.period.and_then(|(from, ..)| from),
            "until": self.period.and_then(|(_, until, _)| until),
            "rows": self.filter.map(|(sql, _)| sql),
            "follows": self.follows.map(|target| &schema.tables[target].name),
            "masks": self.masks,
            "hide": self.hide,
        })
    }
}

fn can_filter(table: &Table, (sql, _): Filter) -> bool {
    !sql.contains("tagged") || table.tenant().is_some()
}

/// A table follows only earlier ones, so that there is no circle.
fn can_follow(schema: &Schema, from: usize, to: usize) -> bool {
    to < from && schema.link(from, to).is_some()
}
