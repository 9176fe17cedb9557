//! The `pactgate` block. Nothing in it is ignored, since an ignored rule shows data.

use std::collections::HashSet;

use pactgate_sql::functions::Mask;
use pactgate_sql::spelling::suggest;

use super::Pin;
use super::model::{Block, MaskChoice, Rule, Selector};
use crate::document::{Field, Fields, Findings, Located, Span};

const RULE_KEYS: [&str; 8] =
    ["name", "roles", "except_roles", "when", "rows", "masks", "hide", "columns"];

/// Where a block is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Level {
    Root,
    Object,
}

/// Reads the `value` of the custom property.
pub(super) fn read(value: Field<'_>, level: Level, found: &mut Findings) -> Block {
    let Some(fields) = value.filled(found).fields(&["grants", "restrictions", "pin"], found) else {
        return Block::default();
    };
    let scope = if level == Level::Root { "root " } else { "" };
    let mut grants = rules(fields.get("grants"), &format!("{scope}grant"), check_grant, found);
    grants.iter_mut().for_each(|grant| grant.is_grant = true);
    let noun = format!("{scope}restriction");
    let restrictions = rules(fields.get("restrictions"), &noun, check_restriction, found);
    let pin = match fields.get("pin") {
        Some(field) if level == Level::Root => {
            let hint = "move it to the block of each object: a snapshot belongs to one table";
            found.error(field.span, "a `pin` cannot be at the root of a contract", hint);
            None
        }
        field => field.and_then(|field| Pin::read(field, found)),
    };
    Block { grants, restrictions, pin }
}

/// Reports rules of one dataset that share a name, since `explain` names those that applied.
pub(super) fn check_names(blocks: &[&Block], found: &mut Findings) {
    let mut seen = HashSet::new();
    for rule in blocks.iter().flat_map(|block| block.grants.iter().chain(&block.restrictions)) {
        if !seen.insert(rule.name.as_str()) {
            let hint = "rename one, so that `explain` can tell them apart";
            found.error(rule.span, format!("a second rule named `{}`", rule.name), hint);
        }
    }
}

fn rules(
    list: Option<Field<'_>>,
    noun: &str,
    check: fn(&Rule, &Fields<'_>, &mut Findings),
    found: &mut Findings,
) -> Vec<Rule> {
    let items = list.map(|list| list.items(found)).unwrap_or_default();
    let mut rules = Vec::new();
    for (index, item) in items.into_iter().enumerate() {
        let Some(fields) = item.fields(&RULE_KEYS, found) else { continue };
        let span = item.node.entries().first().map_or(item.span, |entry| entry.span);
        let rule = rule(&fields, Located { value: format!("{noun} {}", index + 1), span }, found);
        check(&rule, &fields, found);
        rules.push(rule);
    }
    rules
}

fn rule(fields: &Fields<'_>, unnamed: Located<String>, found: &mut Findings) -> Rule {
    let name = fields.get("name").and_then(|name| name.text(found)).unwrap_or(unnamed);
    Rule {
        name: name.value,
        span: name.span,
        is_grant: false,
        roles: fields
            .get("roles")
            .map(|field| field.filled(found).names(found))
            .unwrap_or_default(),
        except_roles: fields
            .get("except_roles")
            .map(|field| field.names(found))
            .unwrap_or_default(),
        when: fields.get("when").and_then(|field| field.text(found)),
        rows: fields.get("rows").and_then(|field| field.text(found)),
        masks: fields.get("masks").map(|field| masks(field, found)).unwrap_or_default(),
        hide: fields.get("hide").map(|field| selectors(field, found)).unwrap_or_default(),
        columns: fields.get("columns").map(|field| selectors(field, found)),
    }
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
}

fn check_restriction(rule: &Rule, fields: &Fields<'_>, found: &mut Findings) {
    let acts = ["rows", "masks", "hide", "columns"].iter().any(|key| fields.get(key).is_some());
    if !acts && !fields.has_unknown() {
        let hint = "add `rows`, `masks`, `hide` or `columns`; `rows: false` withholds every row";
        found.error(rule.span, format!("the restriction `{}` does nothing", rule.name), hint);
    }
    let excepted = |role: &str| rule.except_roles.iter().any(|except| except.value == role);
    let all_excepted =
        !rule.roles.is_empty() && rule.roles.iter().all(|role| excepted(&role.value));
    if let Some(field) = fields.get("except_roles").filter(|_| excepted("public") || all_excepted) {
        let message = format!("`except_roles` leaves nobody for `{}` to restrict", rule.name);
        found.error(field.span, message, "except fewer roles; `public` is everyone");
    }
}

fn selectors(list: Field<'_>, found: &mut Findings) -> Vec<Located<Selector>> {
    let items = list.filled(found).items(found);
    items.into_iter().filter_map(|item| listed_selector(item, found)).collect()
}

fn listed_selector(item: Field<'_>, found: &mut Findings) -> Option<Located<Selector>> {
    // With a space after its colon, `tag: pii` reaches us as a mapping.
    if let [entry] = item.node.entries()
        && item.node.tag.is_none()
        && ["classification", "tag"].iter().any(|key| key.eq_ignore_ascii_case(&entry.key))
    {
        let label = Field::from(entry).text(found)?;
        return selector(&format!("{}:{}", entry.key, label.value), label.span, found);
    }
    let text = item.text(found)?;
    selector(&text.value, text.span, found)
}

fn selector(text: &str, span: Span, found: &mut Findings) -> Option<Located<Selector>> {
    let (prefix, label) = text.split_once(':').unwrap_or_default();
    let label = label.trim().to_lowercase();
    let value = match prefix.trim().to_ascii_lowercase().as_str() {
        "classification" | "tag" if label.is_empty() => {
            found.error(span, format!("`{text}` has no label"), format!("write `{prefix}:pii`"));
            return None;
        }
        "classification" => Selector::Classification(label),
        "tag" => Selector::Tag(label),
        _ => Selector::Column(text.to_owned()),
    };
    Some(Located { value, span })
}

fn masks(field: Field<'_>, found: &mut Findings) -> Vec<(Located<Selector>, Located<MaskChoice>)> {
    let mut masks: Vec<(Located<Selector>, Located<MaskChoice>)> = Vec::new();
    for entry in field.filled(found).entries(found) {
        let (Some(target), Some(choice)) =
            (selector(entry.key, entry.span, found), mask(entry, found))
        else {
            continue;
        };
        if masks.iter().any(|(earlier, _)| earlier.value == target.value) {
            let hint = "keep one of the two: labels match in any letter case";
            found.error(entry.span, format!("duplicate key `{}`", entry.key), hint);
        } else {
            masks.push((target, choice));
        }
    }
    masks
}

fn mask(field: Field<'_>, found: &mut Findings) -> Option<Located<MaskChoice>> {
    if field.node.is_map() {
        let sql = field.filled(found).fields(&["sql"], found)?.get("sql")?.text(found)?;
        return Some(Located { value: MaskChoice::Sql(sql.value), span: sql.span });
    }
    let name = field.text(found)?;
    let Some(mask) = Mask::ALL.into_iter().find(|mask| mask.name() == name.value.trim()) else {
        let hint = if name.value.contains('(') {
            "write an expression as `{sql: \"...\"}`".to_owned()
        } else {
            suggest(&name.value, Mask::ALL.map(Mask::name))
        };
        found.error(name.span, format!("unknown mask `{}`", name.value), hint);
        return None;
    };
    Some(Located { value: MaskChoice::Named(mask), span: name.span })
}
