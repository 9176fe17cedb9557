//! Who can see a column, and by which rule. It reads no row.
//!
//! `selection` finds the columns that are asked about, and `sessions` what one person gets of them
//! under each purpose and through each door. `applied` names the rules.

mod applied;
mod selection;
mod sessions;

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, Utc};
use pactgate_contract::company::Placed;
use pactgate_contract::odcs::Rule;
use pactgate_contract::principal::{Door, Principal};
use pactgate_sql::value::Type;
use serde::Serialize;

use crate::databases::{Databases, served};
use crate::model::Rules;
pub use applied::{Applied, CompanyRule, instant};
use sessions::Sessions;
pub use sessions::Share;

/// Those who can log in, and the types of their attributes.
pub struct People<'a> {
    pub attributes: &'a BTreeMap<String, Type>,
    pub logins: Vec<Login>,
}

pub struct Login {
    pub principal: Principal,
    /// The users that it may name in `SET ROLE`, or `*`.
    pub may_act_as: Vec<String>,
    /// The purposes that it may declare.
    pub purposes: Vec<String>,
}

/// Someone who is asked about.
pub struct Person {
    pub principal: Principal,
    /// The purposes that they may declare.
    pub purposes: Vec<String>,
    pub source: Source,
}

/// Where a person's roles and attributes come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Configuration,
    /// Their last login by token, which was at this time.
    Token(DateTime<Utc>),
    /// Whoever asks.
    Described,
}

pub struct Question<'a> {
    /// A column's name or a field's path, qualified or not, `dataset.*`, `classification:X` or
    /// `tag:X`. `None` is every column.
    pub selector: Option<&'a str>,
    pub persons: &'a [Person],
    /// The one purpose to answer for, in the place of none and each that a person holds.
    pub purpose: Option<&'a str>,
    /// The one door to answer for, in the place of both.
    pub door: Option<Door>,
    pub time: DateTime<Utc>,
}

#[derive(Debug, Serialize)]
pub struct ColumnAccess {
    pub database: String,
    pub schema: String,
    pub dataset: String,
    pub column: String,
    /// The stored keys of the field that is asked about, with dots between them.
    pub field: Option<String>,
    pub classifications: Vec<String>,
    pub tags: Vec<String>,
    /// The columns that the engine derives it from, as `schema.dataset.column`.
    pub derived_from: Vec<String>,
    /// Why nobody gets its dataset now, whatever the rules say.
    pub withheld: Option<String>,
    /// Every grant that shows it, or will. Whoever holds one of its roles, by a token too, may get
    /// it.
    pub grants: Vec<Grant>,
    pub users: Vec<UserAccess>,
}

#[derive(Debug, Serialize)]
pub struct Grant {
    pub name: String,
    pub roles: Vec<String>,
    /// For a company rule, its policy file.
    pub file: Option<String>,
    /// When it begins, if it has yet to.
    pub from: Option<String>,
    pub until: Option<String>,
    /// Its name for people to read.
    #[serde(skip)]
    pub label: String,
}

/// What one user gets. They have a further one for each purpose or door under which that differs.
#[derive(Clone, Debug, Serialize)]
pub struct UserAccess {
    pub user: String,
    /// For a token's user, when they last logged in.
    pub token_login: Option<String>,
    pub purpose: Option<String>,
    pub door: Door,
    #[serde(flatten)]
    pub share: Share,
    /// The logins that get the same by `SET ROLE`.
    pub acted_for_by: Vec<String>,
}

impl Source {
    /// For a token's user, when they last logged in.
    pub fn token_login(self) -> Option<String> {
        if let Self::Token(time) = self { Some(instant(time)) } else { None }
    }
}

impl Grant {
    /// `None` for one that has ended.
    fn of(rule: &Rule, now: DateTime<Utc>) -> Option<Self> {
        rule.until.is_none_or(|until| now < until).then(|| Self {
            name: rule.name.clone(),
            roles: rule.roles.iter().map(|role| role.value.clone()).collect(),
            file: rule.policy_file().map(str::to_owned),
            from: rule.from.filter(|from| now < *from).map(instant),
            until: rule.until.map(instant),
            label: rule.label(),
        })
    }
}

/// For each person, the logins that may act for them.
fn actors(people: &People<'_>, persons: &[Person]) -> Vec<Vec<String>> {
    let acting = Vec::from_iter(people.logins.iter().filter(|login| !login.may_act_as.is_empty()));
    let actors = |person: &Person| -> Vec<String> {
        let user = &person.principal.name;
        let allowed = acting.iter().filter(|login| {
            person.source == Source::Configuration
                && login.principal.name != *user
                && login.may_act_as.iter().any(|name| name == user || name == "*")
        });
        allowed.map(|login| login.principal.name.clone()).collect()
    };
    persons.iter().map(actors).collect()
}

/// By database, schema, dataset and name, the columns that the engine derives each from.
fn derivations(databases: &Databases) -> HashMap<[&str; 4], Vec<String>> {
    let mut sources = HashMap::<_, Vec<String>>::new();
    for (database, contracts) in databases {
        for link in &contracts.links {
            let column = selection::place(database, &link.to);
            sources.entry(column).or_default().push(link.from.join("."));
        }
    }
    sources
}

/// Who sees each selected column.
pub fn columns(
    databases: &Databases,
    people: &People<'_>,
    question: &Question<'_>,
) -> Vec<ColumnAccess> {
    let actors = actors(people, question.persons);
    let selected = selection::selected(databases, question.selector);
    let derivations = derivations(databases);
    let mut found = Vec::new();
    for (database, schema, contract, object) in served(databases) {
        let dataset = object.name.value.as_str();
        let wanted = object.all().enumerate().filter_map(|(column_id, property)| {
            let place = [database, schema, dataset, property.name.value.as_str()];
            Some((column_id, property, place, selected.get(&place)?))
        });
        let wanted = Vec::from_iter(wanted);
        let Some(contracts) = databases.get(database).filter(|_| !wanted.is_empty()) else {
            continue;
        };
        let rules = Rules::of(Placed { contract, object, schema }, &contracts.company);
        let reads = rules.reads();
        let mut sessions = Vec::new();
        for person in question.persons {
            sessions.push(Sessions::of(&rules, reads, (person, people.attributes), question));
        }
        for (column_id, property, place, path) in wanted {
            let part = (column_id, path.as_slice());
            let grants = rules.grants_of(part).into_iter();
            let grants = Vec::from_iter(grants.filter_map(|rule| Grant::of(rule, question.time)));
            let mut users = Vec::new();
            for ((person, sessions), actors) in question.persons.iter().zip(&sessions).zip(&actors)
            {
                for (session, share) in sessions.shares(part, !grants.is_empty()) {
                    users.push(UserAccess {
                        user: person.principal.name.clone(),
                        token_login: person.source.token_login(),
                        purpose: session.purpose.clone(),
                        door: session.door,
                        share,
                        // `SET ROLE` is a statement of the SQL door.
                        acted_for_by: match session.door {
                            Door::Sql => actors.clone(),
                            Door::Mcp => Vec::new(),
                        },
                    });
                }
            }
            found.push(ColumnAccess {
                database: database.to_owned(),
                schema: schema.to_owned(),
                dataset: dataset.to_owned(),
                column: property.name.value.clone(),
                field: (!path.is_empty()).then(|| path.join(".")),
                classifications: property.classifications.clone(),
                tags: property.tags.clone(),
                derived_from: derivations.get(&place).cloned().unwrap_or_default(),
                withheld: contracts.withheld.get(&format!("{schema}.{dataset}")).cloned(),
                grants,
                users,
            });
        }
    }
    found
}
