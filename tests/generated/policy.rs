//! A random policy with its data, and a plain model of what it lets one user see.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use super::masks::blank;

const TEAMS: [Option<&str>; 4] = [Some("red"), Some("blue"), Some("green"), None];
const ROLES: [&str; 3] = ["r0", "r1", "public"];

pub struct Case {
    pub seed: u64,
    pub user: String,
    pub roles: Vec<&'static str>,
    pub attributes: Value,
    /// Name, columns and block.
    pub contracts: Vec<(String, &'static str, String)>,
    /// SQL that makes the real tables, and SQL that makes the smaller ones.
    pub stored: String,
    pub visible: String,
}

struct User {
    roles: Vec<&'static str>,
    team: Option<&'static str>,
    level: Option<i32>,
    mapped: Vec<&'static str>,
}

struct Row {
    id: i32,
    team: Option<&'static str>,
    k: Option<i32>,
    /// The two columns that rules mask or hide: `word` and `amount`.
    cells: [Option<String>; 2],
}

type Test = fn(&Row, &User) -> bool;

const FILTERS: [(&str, Test); 7] = [
    ("team = principal.team", |row, user| row.team.is_some() && row.team == user.team),
    ("k > 1", |row, _| row.k > Some(1)),
    ("k is null or id < 6", |row, _| row.k.is_none() || row.id < 6),
    ("id % 3 <> 0", |row, _| row.id % 3 != 0),
    ("not (team = 'green')", |row, _| row.team.is_some_and(|team| team != "green")),
    ("team in (select team from map@ where who = principal.name)", |row, user| {
        row.team.is_some_and(|t| user.mapped.contains(&t))
    }),
    ("not exists (select from map@ m where m.team = TABLE.team)", |row, user| {
        row.team.is_none_or(|t| !user.mapped.contains(&t))
    }),
];

#[derive(Clone, Copy)]
enum Treatment {
    Clear,
    Hide,
    Mask(&'static str, fn(&str) -> Option<String>),
}

const COLUMNS: [(&str, &str, [Treatment; 3]); 2] = [
    (
        "word",
        "text",
        [
            Treatment::Mask("mask-alphanum", |text| Some(blank(text))),
            Treatment::Mask("show-first-4", |text| Some(text[..4].to_owned() + &blank(&text[4..]))),
            Treatment::Mask("replace-with-null", |_| None),
        ],
    ),
    (
        "amount",
        "int",
        [
            Treatment::Mask("mask-to-fixed-value", |_| Some("0".to_owned())),
            Treatment::Mask("{sql: amount / 10 * 10}", |text| {
                Some((text.parse::<i32>().unwrap() / 10 * 10).to_string())
            }),
            Treatment::Mask("{sql: amount + 1}", |text| {
                Some((text.parse::<i32>().unwrap() + 1).to_string())
            }),
        ],
    ),
];

struct Rule {
    role: &'static str,
    least_level: Option<i32>,
    filter: Option<(&'static str, Test)>,
    treatments: [Treatment; 2],
}

impl Rule {
    fn new(rng: &mut StdRng, must_filter: bool) -> Self {
        let treatments = COLUMNS.map(|(_, _, masks)| match rng.random_range(0..8) {
            0 => Treatment::Hide,
            1..4 => *masks.choose(rng).unwrap(),
            _ => Treatment::Clear,
        });
        Self {
            role: ROLES.choose(rng).unwrap(),
            least_level: rng.random_bool(0.2).then_some(1),
            filter: (must_filter || rng.random_bool(0.85)).then(|| *FILTERS.choose(rng).unwrap()),
            treatments,
        }
    }

    fn yaml(&self) -> String {
        let mut entries = vec![format!("roles: [{}]", self.role)];
        entries.extend(self.least_level.map(|least| format!("when: principal.level >= {least}")));
        entries.extend(self.filter.map(|(sql, _)| format!("rows: \"{sql}\"")));
        let (mut hidden, mut masks) = (Vec::new(), Vec::new());
        for ((column, ..), treatment) in COLUMNS.iter().zip(self.treatments) {
            match treatment {
                Treatment::Clear => {}
                Treatment::Hide => hidden.push(*column),
                Treatment::Mask(name, _) => masks.push(format!("{column}: {name}")),
            }
        }
        entries.extend((!hidden.is_empty()).then(|| format!("hide: [{}]", hidden.join(", "))));
        entries.extend((!masks.is_empty()).then(|| format!("masks: {{{}}}", masks.join(", "))));
        format!("{{{}}}", entries.join(", "))
    }

    /// `unknown` is what a condition that is NULL counts as.
    fn applies(&self, user: &User, unknown: bool) -> bool {
        let condition =
            self.least_level.is_none_or(|least| user.level.map_or(unknown, |level| level >= least));
        condition && (self.role == "public" || user.roles.contains(&self.role))
    }

    fn admits(&self, row: &Row, user: &User) -> bool {
        self.filter.is_none_or(|(_, test)| test(row, user))
    }

    fn masked(&self, column: usize, value: Option<String>) -> Option<String> {
        match self.treatments[column] {
            Treatment::Mask(_, mask) => mask(&value?),
            _ => value,
        }
    }
}

fn cell(row: &Row, column: usize, admitting: &[&&Rule], restrictions: &[&Rule]) -> Option<String> {
    let with = |wanted: fn(&Treatment) -> bool| {
        admitting.iter().find(|grant| wanted(&grant.treatments[column]))
    };
    let decides = with(|t| matches!(t, Treatment::Clear))
        .or_else(|| with(|t| matches!(t, Treatment::Mask(..))))?;
    restrictions.iter().fold(decides.masked(column, row.cells[column].clone()), |value, rule| {
        rule.masked(column, value)
    })
}

fn sql(value: Option<impl ToString>) -> String {
    value.map_or("null".to_owned(), |value| format!("'{}'", value.to_string()))
}

impl Case {
    pub fn new(seed: u64) -> Self {
        let rng = &mut StdRng::seed_from_u64(seed);
        let user = User {
            roles: ROLES[..2].iter().copied().filter(|_| rng.random_bool(0.85)).collect(),
            team: *TEAMS.choose(rng).unwrap(),
            level: *[None, Some(0), Some(2), Some(2)].choose(rng).unwrap(),
            mapped: TEAMS.into_iter().flatten().filter(|_| rng.random_bool(0.5)).collect(),
        };
        let mut attributes = json!({"team": user.team, "level": user.level});
        attributes.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        let mut case = Self {
            seed,
            user: format!("user{seed}"),
            roles: user.roles.clone(),
            attributes,
            contracts: vec![(format!("map{seed}"), "who; team", String::new())],
            stored: format!("create table map{seed} (who text, team text);"),
            visible: String::new(),
        };
        for team in &user.mapped {
            case.stored += &format!(
                "insert into map{seed} values ('user{seed}', '{team}'), ('other', '{team}');"
            );
        }
        ["t", "u"]
            .into_iter()
            .for_each(|table| case.add_table(&format!("{table}{seed}"), &user, rng));
        case
    }

    fn add_table(&mut self, name: &str, user: &User, rng: &mut StdRng) {
        let grants: Vec<Rule> =
            (0..rng.random_range(1..4)).map(|_| Rule::new(rng, false)).collect();
        let restrictions: Vec<Rule> =
            (0..rng.random_range(0..4) / 2).map(|_| Rule::new(rng, true)).collect();
        let yaml = |rules: &[Rule]| rules.iter().map(Rule::yaml).collect::<Vec<_>>().join(", ");
        let block = format!("grants: [{}], restrictions: [{}]", yaml(&grants), yaml(&restrictions));
        let block = block.replace("map@", &format!("map{}", self.seed)).replace("TABLE", name);
        self.contracts.push((name.to_owned(), "id; team; k; code; size; word; amount", block));

        let grants: Vec<&Rule> = grants.iter().filter(|grant| grant.applies(user, false)).collect();
        let restrictions: Vec<&Rule> =
            restrictions.iter().filter(|rule| rule.applies(user, true)).collect();
        let shows =
            |rule: &&Rule, column: usize| !matches!(rule.treatments[column], Treatment::Hide);
        let present = |column: &usize| {
            grants.iter().any(|g| shows(g, *column))
                && restrictions.iter().all(|r| shows(r, *column))
        };
        let create = format!(
            "create table {name} (id int primary key, team text, k int, code text, size int"
        );
        self.stored += &format!("{create}, word text, amount int, unlisted int);");
        if !grants.is_empty() {
            let rest: String = (0..2)
                .filter(present)
                .map(|column| format!(", {} {}", COLUMNS[column].0, COLUMNS[column].1))
                .collect();
            self.visible += &format!("{create}{rest});");
        }
        for id in 1..=14 {
            let word = format!("word-{}", rng.random_range(0..4));
            let cells = [word, rng.random_range(0..40).to_string()]
                .map(|cell| rng.random_bool(0.9).then_some(cell));
            let row = Row {
                id,
                team: *TEAMS.choose(rng).unwrap(),
                k: rng.random_bool(0.85).then(|| rng.random_range(0..6)),
                cells,
            };
            let admitting: Vec<&&Rule> =
                grants.iter().filter(|grant| grant.admits(&row, user)).collect();
            let visible =
                !admitting.is_empty() && restrictions.iter().all(|rule| rule.admits(&row, user));
            // A hidden row fails any cast of its code and any division by its size.
            let traps = if visible {
                format!("'{}', {}", rng.random_range(0..9), rng.random_range(1..4))
            } else {
                "'HIDDEN', 0".to_owned()
            };
            let insert = format!(
                "insert into {name} values ({id}, {}, {}, {traps}",
                sql(row.team),
                sql(row.k)
            );
            self.stored += &format!(
                "{insert}, {}, {}, 0);",
                sql(row.cells[0].as_ref()),
                sql(row.cells[1].as_ref())
            );
            if visible {
                let rest = (0..2).filter(present).map(|column| {
                    format!(", {}", sql(cell(&row, column, &admitting, &restrictions)))
                });
                self.visible += &format!("{insert}{});", rest.collect::<String>());
            }
        }
    }
}
