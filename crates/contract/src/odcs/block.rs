//! The `pactgate` block, and the rules in it or in a policy file. Nothing in them is ignored, since
//! an ignored rule shows data.

use std::collections::HashSet;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use pactgate_sql::syntax::tested_roles;

use super::model::Block;
use super::rule::{Follows, Origin, Rule};
use super::{Pin, selectors};
use crate::document::{Field, Fields, Findings, Located};

const RULE_KEYS: [&str; 14] = [
    "name",
    "roles",
    "except_roles",
    "datasets",
    "except_datasets",
    "when",
    "from",
    "until",
    "rows",
    "follows",
    "masks",
    "hide",
    "columns",
    "by_field",
];

/// Where rules are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Level {
    Company,
    Root,
    Object,
}

/// Reads the `value` of the custom property.
pub(super) fn read(value: Field<'_>, level: Level, found: &mut Findings) -> Block {
    let Some(fields) = value.filled(found).fields(&["grants", "restrictions", "pin"], found) else {
        return Block::default();
    };
    let pin = match fields.get("pin") {
        Some(field) if level == Level::Root => {
            let hint = "move it to the block of each object: a snapshot belongs to one table";
            found.error(field.span, "a `pin` cannot be at the root of a contract", hint);
            None
        }
        field => field.and_then(|field| Pin::read(field, found)),
    };
    Block { pin, ..rules(&fields, level, found) }
}

/// Reads the `grants` and `restrictions` of a mapping.
pub(crate) fn rules(fields: &Fields<'_>, level: Level, found: &mut Findings) -> Block {
    Block {
        grants: list(fields.get("grants"), level, true, found),
        restrictions: list(fields.get("restrictions"), level, false, found),
        pin: None,
    }
}

/// Reports rules of one dataset that share a name, since `explain` names those that applied.
pub(crate) fn check_names(blocks: &[&Block], found: &mut Findings) {
    let mut seen = HashSet::new();
    for rule in blocks.iter().flat_map(|block| block.rules()) {
        if !seen.insert(rule.name.as_str()) {
            let hint = "rename one, so that `explain` can tell them apart";
            found.error(rule.span, format!("a second rule named `{}`", rule.name), hint);
        }
    }
}

fn list(
    list: Option<Field<'_>>,
    level: Level,
    is_grant: bool,
    found: &mut Findings,
) -> Vec<Arc<Rule>> {
    let scope = if level == Level::Root { "root " } else { "" };
    let noun = if is_grant { "grant" } else { "restriction" };
    let origin = match level {
        Level::Company => Origin::Company(Arc::clone(found.source())),
        Level::Root | Level::Object => Origin::Contract,
    };
    let items = list.map(|list| list.items(found)).unwrap_or_default();
    let mut rules = Vec::new();
    for (number, item) in (1..).zip(items) {
        let Some(fields) = item.fields(&RULE_KEYS, found) else { continue };
        let span = item.node.entries().first().map_or(item.span, |entry| entry.span);
        let unnamed = Located { value: format!("{scope}{noun} {number}"), span };
        let rule = Rule { is_grant, origin: origin.clone(), ..rule(&fields, unnamed, found) };
        match is_grant {
            true => check_grant(&rule, &fields, found),
            false => check_restriction(&rule, &fields, found),
        }
        check_reach(&rule, level, &fields, found);
        rules.push(Arc::new(rule));
    }
    rules
}

/// The value of a key, or what its absence means.
fn optional<'a, T: Default>(
    fields: &Fields<'a>,
    key: &str,
    found: &mut Findings,
    read: impl FnOnce(Field<'a>, &mut Findings) -> T,
) -> T {
    fields.get(key).map(|field| read(field, found)).unwrap_or_default()
}

fn rule(fields: &Fields<'_>, unnamed: Located<String>, found: &mut Findings) -> Rule {
    let name = optional(fields, "name", found, Field::text).unwrap_or(unnamed);
    let when = optional(fields, "when", found, Field::text);
    let rows = optional(fields, "rows", found, Field::text);
    let tested = when.iter().chain(&rows).flat_map(|sql| {
        tested_roles(&sql.value).into_iter().map(|value| Located { value, span: sql.span })
    });
    Rule {
        name: name.value,
        span: name.span,
        datasets: optional(fields, "datasets", found, selectors::datasets),
        except_datasets: optional(fields, "except_datasets", found, selectors::datasets),
        roles: optional(fields, "roles", found, |field, found| field.filled(found).names(found)),
        except_roles: optional(fields, "except_roles", found, Field::names),
        tested_roles: tested.collect(),
        when,
        from: optional(fields, "from", found, instant),
        until: optional(fields, "until", found, instant),
        rows,
        follows: optional(fields, "follows", found, follows),
        masks: optional(fields, "masks", found, selectors::masks),
        hide: optional(fields, "hide", found, selectors::columns),
        columns: fields.get("columns").map(|field| selectors::columns(field, found)),
        by_field: optional(fields, "by_field", found, Field::flag) == Some(true),
        ..Rule::default()
    }
}

/// A date alone is refused: it could mean either end of that day, in any zone.
pub(super) fn instant(field: Field<'_>, found: &mut Findings) -> Option<DateTime<Utc>> {
    let hint = "give a date, a time and a zone, as in `2025-12-31T23:59:59Z`";
    field.parsed(found, hint, |text| Some(DateTime::parse_from_rfc3339(text).ok()?.to_utc()))
}

fn follows(field: Field<'_>, found: &mut Findings) -> Option<Located<Follows>> {
    let (dataset, via) = if field.node.is_map() {
        let fields = field.fields(&["dataset", "via"], found)?;
        let via = optional(&fields, "via", found, |field, found| field.filled(found).names(found));
        (fields.require("dataset", "customer", found)?.text(found)?, via)
    } else {
        (field.text(found)?, Vec::new())
    };
    let via = via.into_iter().map(|column| column.value).collect();
    let value = Follows { dataset: dataset.value.trim().to_owned(), via };
    Some(Located { value, span: dataset.span })
}

fn check_grant(rule: &Rule, fields: &Fields<'_>, found: &mut Findings) {
    if fields.get("roles").is_none() && !fields.has_unknown() {
        let hint = "say whom it is for; `roles: [public]` is everyone";
        found.error(rule.span, format!("the grant `{}` has no `roles`", rule.name), hint);
    }
    if let Some(field) = fields.get("except_roles") {
        let hint = "use a restriction, or a `when` on `principal.roles`";
        found.error(field.span, "a grant cannot have `except_roles`", hint);
    }
    let is_empty = rule.from.zip(rule.until).is_some_and(|(from, until)| until <= from);
    if let Some(field) = fields.get("until").filter(|_| is_empty) {
        let message = format!("the grant `{}` ends before it begins", rule.name);
        found.error(field.span, message, "`until` must be later than `from`");
    }
}

fn check_restriction(rule: &Rule, fields: &Fields<'_>, found: &mut Findings) {
    let acts = ["rows", "follows", "masks", "hide", "columns"];
    if acts.iter().all(|key| fields.get(key).is_none()) && !fields.has_unknown() {
        let hint = "add `rows`, `follows`, `masks`, `hide` or `columns`; \
                    `rows: false` withholds every row";
        found.error(rule.span, format!("the restriction `{}` does nothing", rule.name), hint);
    }
    for field in ["from", "until"].iter().filter_map(|key| fields.get(key)) {
        let message = format!("a restriction cannot have `{}`", field.key);
        found.error(field.span, message, "compare `now()` with that time in `when`");
    }
    let excepted = |role: &str| rule.except_roles.iter().any(|except| except.value == role);
    let all_excepted =
        !rule.roles.is_empty() && rule.roles.iter().all(|role| excepted(&role.value));
    if let Some(field) = fields.get("except_roles").filter(|_| excepted("public") || all_excepted) {
        let message = format!("`except_roles` leaves nobody for `{}` to restrict", rule.name);
        found.error(field.span, message, "except fewer roles; `public` is everyone");
    }
}

fn check_reach(rule: &Rule, level: Level, fields: &Fields<'_>, found: &mut Findings) {
    if level != Level::Company {
        for field in ["datasets", "except_datasets"].iter().filter_map(|key| fields.get(key)) {
            let message = format!("a rule in a contract cannot have `{}`", field.key);
            found.error(field.span, message, "move the rule to a file under `policies`");
        }
    } else if rule.is_grant && fields.get("datasets").is_none() && !fields.has_unknown() {
        let hint = "say what it is for; `datasets: [\"*\"]` is every dataset";
        found.error(rule.span, format!("the grant `{}` has no `datasets`", rule.name), hint);
    }
}
