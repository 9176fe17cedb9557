//! Who can see a column, and by which rule. It reads no row.

use std::collections::{BTreeMap, HashSet};

use chrono::{DateTime, Utc};
use pactgate_contract::odcs::{Property, Rule, Selector};
use pactgate_contract::principal::Principal;
use pactgate_sql::value::Type;
use serde::Serialize;

use crate::databases::{Databases, served};
use crate::model::{Evaluator, Rules, Seen, Unknown, selects};

/// Those who can log in, and the types of their attributes.
pub struct People<'a> {
    pub attributes: &'a BTreeMap<String, Type>,
    pub logins: Vec<Login>,
}

pub struct Login {
    pub principal: Principal,
    /// The users that it may name in `SET ROLE`, or `*`.
    pub may_act_as: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct ColumnAccess {
    pub database: String,
    pub schema: String,
    pub dataset: String,
    pub column: String,
    pub classifications: Vec<String>,
    pub tags: Vec<String>,
    /// The columns that the engine derives it from, as `schema.dataset.column`.
    pub derived_from: Vec<String>,
    /// Why nobody gets its dataset now, whatever the rules say.
    pub withheld: Option<String>,
    /// Every grant that shows it. Whoever holds one of its roles, by a token too, may get it.
    pub grants: Vec<Grant>,
    pub users: Vec<UserAccess>,
}

#[derive(Debug, Serialize)]
pub struct Grant {
    pub name: String,
    pub roles: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct UserAccess {
    pub user: String,
    /// `clear`, `conditional`, the names of masks, or `unknown`.
    pub access: String,
    pub all_rows: bool,
    pub grants: Vec<String>,
    pub restrictions: Vec<String>,
    /// The logins that get the same by `SET ROLE`.
    pub acted_for_by: Vec<String>,
}

fn matches(selector: &str, (schema, dataset): (&str, &str), property: &Property) -> bool {
    let (kind, label) = selector.split_once(':').unwrap_or_default();
    let label = label.trim().to_lowercase();
    let column = &property.name.value;
    match kind.to_ascii_lowercase().as_str() {
        "classification" => selects(&Selector::Classification(label), property),
        "tag" => selects(&Selector::Tag(label), property),
        _ => [
            column.clone(),
            format!("{dataset}.{column}"),
            format!("{schema}.{dataset}.{column}"),
            format!("{dataset}.*"),
        ]
        .iter()
        .any(|name| name == selector),
    }
}

/// The columns that match, and those that the engine derives from them. Each is a database, a
/// schema, a dataset and a name.
fn selected<'a>(databases: &'a Databases, selector: Option<&str>) -> HashSet<[&'a str; 4]> {
    let mut found = HashSet::new();
    for (database, schema, _, object) in served(databases) {
        let dataset = object.name.value.as_str();
        let wanted = object.all().filter(|property| {
            selector.is_none_or(|selector| matches(selector, (schema, dataset), property))
        });
        found.extend(wanted.map(|property| [database, schema, dataset, &property.name.value]));
    }
    let mut derived = Vec::new();
    for (database, contracts) in databases {
        let placed = |[schema, dataset, column]: &'a [String; 3]| {
            [database, schema, dataset, column].map(String::as_str)
        };
        let links = contracts.links.iter().filter(|link| found.contains(&placed(&link.from)));
        derived.extend(links.map(|link| placed(&link.to)));
    }
    found.extend(derived);
    found
}

/// Who sees each selected column.
///
/// `selector` is a column's name, qualified or not, `dataset.*`, `classification:X` or `tag:X`.
pub fn columns(
    databases: &Databases,
    people: &People<'_>,
    selector: Option<&str>,
    now: DateTime<Utc>,
) -> Vec<ColumnAccess> {
    let actors: Vec<_> =
        people.logins.iter().filter(|login| !login.may_act_as.is_empty()).collect();
    let selected = selected(databases, selector);
    let mut found = Vec::new();
    for (database, schema, contract, object) in served(databases) {
        let rules = Rules::of(contract, object);
        let dataset = &object.name.value;
        let wanted = |(_, property): &(usize, &Property)| {
            selected.contains(&[database, schema, dataset, &property.name.value])
        };
        let contracts = databases.get(database);
        let links: Vec<_> = contracts
            .iter()
            .flat_map(|contracts| &contracts.links)
            .filter(|link| link.to[0] == schema && link.to[1] == *dataset)
            .collect();
        for (column_id, property) in object.all().enumerate().filter(wanted) {
            let mut users = Vec::new();
            for Login { principal, .. } in &people.logins {
                let evaluator =
                    |version: &_| Evaluator::new(version, people.attributes, now.naive_utc());
                let (access, all_rows, [grants, restrictions]) =
                    match rules.entitlement(principal, evaluator) {
                        Ok(held) if held.seen(column_id) == Seen::Absent => continue,
                        Ok(held) => (
                            held.seen(column_id).to_string(),
                            !held.filters(column_id),
                            held.rules_of(column_id),
                        ),
                        Err(_) if rules.grants_of(column_id).next().is_none() => continue,
                        Err(Unknown(_)) => ("unknown".to_owned(), false, Default::default()),
                    };
                let user = principal.name.clone();
                let acting = actors.iter().filter(|login| {
                    login.principal.name != user
                        && login.may_act_as.iter().any(|name| *name == user || name == "*")
                });
                let acted_for_by = acting.map(|login| login.principal.name.clone()).collect();
                users.push(UserAccess {
                    user,
                    access,
                    all_rows,
                    grants,
                    restrictions,
                    acted_for_by,
                });
            }
            let grant = |rule: &Rule| Grant {
                name: rule.name.clone(),
                roles: rule.roles.iter().map(|role| role.value.clone()).collect(),
            };
            found.push(ColumnAccess {
                database: database.to_owned(),
                schema: schema.to_owned(),
                dataset: dataset.clone(),
                column: property.name.value.clone(),
                classifications: property.classifications.clone(),
                tags: property.tags.clone(),
                derived_from: links
                    .iter()
                    .filter(|link| link.to[2] == property.name.value)
                    .map(|link| link.from.join("."))
                    .collect(),
                withheld: contracts.and_then(|contracts| {
                    contracts.withheld.get(&format!("{schema}.{dataset}")).cloned()
                }),
                grants: rules.grants_of(column_id).map(grant).collect(),
                users,
            });
        }
    }
    found
}
