//! Compares what two versions of a contract describe.

use std::collections::BTreeSet;

use pactgate_contract::odcs::Contract;
use serde_json::Value;

use super::{Change, Code, Dimension, Notes, Place, types};
use crate::tree::{self, flag, is_deprecated, list, member, named, physical_name, text};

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
    let [a, b] = [old, new].map(|side| side.map(tree::of).unwrap_or_default());
    items(list(&a, "schema"), list(&b, "schema"), (None, None), notes);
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
    members(&a, &b, root, notes);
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
fn items(old: &[Value], new: &[Value], (dataset, column): Place<'_>, notes: &mut Notes<'_>) {
    fn names(items: &[Value]) -> Vec<&str> {
        items.iter().filter_map(|item| text(item, "name")).collect()
    }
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
    let kept = |own, other| {
        names(own).into_iter().filter(|name| named(other, name).is_some()).collect::<Vec<_>>()
    };
    if kept(old, new) != kept(new, old) {
        notes.add(Code::MetadataChanged, (dataset, column), "the order of its parts changed");
    }
}

fn enumerated(value: &Value) -> BTreeSet<String> {
    let listed =
        list(value, "enum").iter().chain(list(member(value, "logicalTypeOptions"), "enum"));
    listed.filter_map(|item| item.as_str().or(text(item, "value"))).map(str::to_owned).collect()
}

fn item(old: &Value, new: &Value, place: Place<'_>, notes: &mut Notes<'_>) {
    for (code, message) in types::breaks(old, new) {
        notes.add(code, place, message);
    }
    let [was, now] = [old, new].map(enumerated);
    let lost = if now.is_empty() { 0 } else { was.difference(&now).count() };
    let link = |relationship: &Value| ["from", "to"].map(|end| list(relationship, end).to_vec());
    let unlinked = list(old, "relationships")
        .iter()
        .any(|before| list(new, "relationships").iter().all(|after| link(after) != link(before)));
    let required = [old, new].map(|side| flag(side, "required"));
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
        (!is_deprecated(old) && is_deprecated(new), Code::Deprecated, "it is deprecated"),
        (
            is_deprecated(old) && !is_deprecated(new),
            Code::MetadataChanged,
            "it is no longer deprecated",
        ),
        (
            physical_name(old) != physical_name(new),
            Code::MeaningChanged,
            "its physical name changed",
        ),
    ] {
        if happened {
            notes.add(code, place, message);
        }
    }
    members(old, new, place, notes);
    items(list(old, "properties"), list(new, "properties"), place, notes);
    if member(old, "items") != member(new, "items") {
        item(member(old, "items"), member(new, "items"), place, notes);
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

fn members(old: &Value, new: &Value, place: Place<'_>, notes: &mut Notes<'_>) {
    let keys =
        [old, new].into_iter().filter_map(Value::as_object).flat_map(|members| members.keys());
    for key in keys.collect::<BTreeSet<_>>().into_iter().filter(|key| old.get(key) != new.get(key))
    {
        let among = |known: &[&str]| known.iter().any(|name| name.eq_ignore_ascii_case(key));
        let code = match () {
            () if among(&APART) => continue,
            () if among(&QUALITY) => Code::QualityChanged,
            () if among(&MEANING)
                && key.eq_ignore_ascii_case("primaryKey")
                && flag(old, key) == flag(new, key) =>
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
    let custom = |value: &Value, wanted: bool| {
        let is_block = |item: &Value| {
            text(item, "property").is_some_and(|name| name.eq_ignore_ascii_case("pactgate"))
        };
        let mut found: Vec<Value> = list(value, "customProperties")
            .iter()
            .filter(|item| is_block(item) == wanted)
            .cloned()
            .collect();
        // A pin has a code of its own.
        for block in found.iter_mut().filter(|_| wanted) {
            *block = ["grants", "restrictions"]
                .iter()
                .map(|key| member(member(block, "value"), key).clone())
                .collect();
        }
        found.retain(|rules| *rules != serde_json::json!([null, null]));
        found
    };
    if custom(old, false) != custom(new, false) {
        notes.add(Code::MetadataChanged, place, "`customProperties` changed");
    }
    if custom(old, true) != custom(new, true) {
        notes.add(Code::MetadataChanged, place, "its rules are written otherwise").dimension =
            Dimension::Access;
    }
}
