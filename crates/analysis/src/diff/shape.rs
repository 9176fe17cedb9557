//! Compares what two versions of a contract describe.

use std::collections::BTreeSet;

use pactgate_contract::document::Node;
use pactgate_contract::odcs::{Contract, Element};

use super::{Change, Code, Dimension, Notes, Place, types};

const QUALITY: [&str; 4] = ["quality", "slaProperties", "logicalTypeOptions", "unique"];
const MEANING: [&str; 4] = ["transformLogic", "semanticType", "primaryKey", "primaryKeyPosition"];
/// Keys with a comparison of their own.
const APART: [&str; 9] = [
    "id",
    "version",
    "status",
    "schema",
    "properties",
    "items",
    "required",
    "deprecated",
    "customProperties",
];

/// How far along its life a contract is: 1 if active, 2 if deprecated, 3 if retired, and else 0.
fn stage(contract: &Contract) -> usize {
    let status = contract.status().unwrap_or_default().trim().to_ascii_lowercase();
    ["active", "deprecated", "retired"]
        .iter()
        .position(|known| *known == status)
        .map_or(0, |at| at + 1)
}

pub(super) fn compare(old: Option<&Contract>, new: Option<&Contract>, notes: &mut Notes<'_>) {
    let documents = [old, new].map(|side| side?.document().ok());
    let [a, b] = documents.each_ref().map(|side| side.as_ref().unwrap_or(Node::nothing()));
    items(&Element::objects(a), &Element::objects(b), (None, None), notes);
    let Some((old, new)) = old.zip(new) else { return };
    let root = (None, None);
    if old.id() != new.id() {
        notes.add(
            Code::ContractIdChanged,
            root,
            format!("{} became {}", old.id().unwrap_or("no id"), new.id().unwrap_or("no id")),
        );
    }
    let code = match (stage(old), stage(new)) {
        (3, _) if a != b => Some(Code::RetiredContractModified),
        (from, to) if to < from => Some(Code::LifecycleTransitionInvalid),
        _ if old.status() == new.status() => None,
        (from, 3) if from < 3 => Some(Code::ContractRetiredTransition),
        (from, 2) if from < 2 => Some(Code::Deprecated),
        _ => Some(Code::MetadataChanged),
    };
    if let Some(code) = code {
        let [from, to] = [old, new].map(|side| side.status().unwrap_or("no status"));
        let message = if from == to {
            "a retired contract cannot change".to_owned()
        } else {
            format!("{from} became {to}")
        };
        notes.add(code, root, message).dimension = Dimension::State;
    }
    if stage(old) == 3 && stage(new) < 3 {
        notes.add(Code::LifecycleTransitionInvalid, root, "a retired contract cannot return");
    }
    members(a, b, root, notes);
    for after in new.written().0 {
        let before = old.written().0.iter().find(|object| object.name.value == after.name.value);
        let [from, to] = [before, Some(after)]
            .map(|object| object?.policy.pin.as_ref().map(|pin| pin.value.to_string()));
        if from != to {
            let [from, to] = [from, to].map(|pin| pin.unwrap_or_else(|| "current rows".to_owned()));
            notes.add(
                Code::PinChanged,
                (Some(&after.name.value), None),
                format!("{from} became {to}"),
            );
        }
    }
}

/// Compares objects, or the properties of one, or the fields of one of those.
fn items(
    old: &[Element<'_>],
    new: &[Element<'_>],
    (dataset, column): Place<'_>,
    notes: &mut Notes<'_>,
) {
    let (removed, added) = match dataset {
        None => (Code::SchemaRemoved, Code::SchemaAdded),
        Some(_) => (Code::PropertyRemoved, Code::PropertyAdded),
    };
    for name in names(old).into_iter().chain(names(new)).collect::<BTreeSet<_>>() {
        let path = column.map_or(name.to_owned(), |outer| format!("{outer}.{name}"));
        let place = (dataset.or(Some(name)), dataset.map(|_| path.as_str()));
        match (named(old, name), named(new, name)) {
            (Some(a), Some(b)) => item(a, b, place, notes),
            (Some(_), None) => {
                notes.add(removed, place, "it is removed");
            }
            (None, _) => {
                notes.add(added, place, "it is added");
            }
        }
    }
    if kept(old, new) != kept(new, old) {
        notes.add(Code::MetadataChanged, (dataset, column), "the order of its parts changed");
    }
}

fn names<'a>(elements: &[Element<'a>]) -> Vec<&'a str> {
    elements.iter().filter_map(|element| element.name).collect()
}

fn named<'a, 'b>(elements: &'b [Element<'a>], name: &str) -> Option<&'b Element<'a>> {
    elements.iter().find(|element| element.name == Some(name))
}

/// The names of `own` that `other` has too, in their order.
fn kept<'a>(own: &[Element<'a>], other: &[Element<'_>]) -> Vec<&'a str> {
    names(own).into_iter().filter(|name| named(other, name).is_some()).collect()
}

fn item<'a>(old: &Element<'a>, new: &Element<'a>, place: Place<'_>, notes: &mut Notes<'_>) {
    for (code, message) in types::breaks(old, new) {
        notes.add(code, place, message);
    }
    let [was, now] = [&old.enum_values, &new.enum_values];
    let lost = if now.is_empty() { 0 } else { was.difference(now).count() };
    let unlinked = old.links.iter().any(|link| !new.links.contains(link));
    let required = [old.required, new.required];
    for (happened, code, message) in [
        (lost > 0, Code::EnumValuesRemoved, "values are removed from its enum"),
        (
            was.is_empty() && !now.is_empty(),
            Code::EnumValuesRemoved,
            "an enum now limits its values",
        ),
        (unlinked, Code::RelationshipRemoved, "a relationship is removed"),
        (required == [false, true], Code::RequiredTightened, "it is now required"),
        (required == [true, false], Code::RequiredLoosened, "it is no longer required"),
        (!old.deprecated && new.deprecated, Code::Deprecated, "it is deprecated"),
        (old.deprecated && !new.deprecated, Code::MetadataChanged, "it is no longer deprecated"),
        (old.physical_name != new.physical_name, Code::MeaningChanged, "its physical name changed"),
    ] {
        if happened {
            notes.add(code, place, message);
        }
    }
    members(old.node, new.node, place, notes);
    items(&old.properties, &new.properties, place, notes);
    let [before, after] = [old.items(), new.items()];
    if before.node != after.node {
        item(&before, &after, place, notes);
    }
}

impl Change {
    /// Whether it changes a key that company rules select by.
    pub fn is_of_label(&self) -> bool {
        let is_of = |key: &str| self.message.eq_ignore_ascii_case(&key_changed(key));
        ["classification", "tags", "domain"].into_iter().any(is_of)
    }
}

fn key_changed(key: &str) -> String {
    format!("`{key}` changed")
}

/// Compares the keys that have no comparison of their own.
fn members(old: &Node, new: &Node, place: Place<'_>, notes: &mut Notes<'_>) {
    let [before, after] = [old.members(), new.members()];
    let keys: BTreeSet<&str> = before.keys().chain(after.keys()).copied().collect();
    for key in keys.into_iter().filter(|key| before.get(*key) != after.get(*key)) {
        let among = |known: &[&str]| known.iter().any(|name| name.eq_ignore_ascii_case(key));
        let code = match () {
            () if among(&APART) => continue,
            () if among(&QUALITY) => Code::QualityChanged,
            () if among(&MEANING)
                && key.eq_ignore_ascii_case("primaryKey")
                && old.is_true_at(key) == new.is_true_at(key) =>
            {
                Code::MetadataChanged
            }
            () if among(&MEANING) => Code::MeaningChanged,
            () => Code::MetadataChanged,
        };
        let change = notes.add(code, place, key_changed(key));
        // Rules select by these.
        if among(&["classification", "tags"]) && place.1.is_some() {
            change.dimension = Dimension::Access;
        }
    }
    let (old_custom, old_rules) = custom_properties(old);
    let (new_custom, new_rules) = custom_properties(new);
    if old_custom != new_custom {
        notes.add(Code::MetadataChanged, place, "`customProperties` changed");
    }
    if old_rules != new_rules {
        notes.add(Code::MetadataChanged, place, "its rules are written otherwise").dimension =
            Dimension::Access;
    }
}

/// The custom properties that are not Pactgate's, and the grants and restrictions in those that
/// are. A pin has a code of its own.
fn custom_properties(owner: &Node) -> (Vec<&Node>, Vec<[&Node; 2]>) {
    let mut others = Vec::new();
    let mut rules = Vec::new();
    for custom in owner.items_at("customProperties") {
        if custom.text_at("property").is_some_and(|name| name.eq_ignore_ascii_case("pactgate")) {
            let block = custom.member("value");
            rules.push([block.member("grants"), block.member("restrictions")]);
        } else {
            others.push(custom);
        }
    }
    rules.retain(|[grants, restrictions]| !grants.is_null() || !restrictions.is_null());
    (others, rules)
}
