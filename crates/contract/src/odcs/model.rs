//! What a contract says, as far as Pactgate needs it.

use std::sync::Arc;

use pactgate_sql::syntax::{mentions, tagged_calls, truncate_name};
use pactgate_sql::value::Type;

use super::rule::{FieldPath, Rule};
use super::{Annotations, Pin};
use crate::document::{Diagnostic, Located, Source, Span};

/// One ODCS file.
#[derive(Clone, Debug)]
pub struct Contract {
    pub source: Arc<Source>,
    pub id: Option<String>,
    pub version: Option<String>,
    /// As written, or `None` where the file has no status.
    pub status: Option<Located<String>>,
    /// In lower case. ODCS has one.
    pub domains: Vec<Located<String>>,
    /// In lower case.
    pub tags: Vec<Located<String>>,
    pub servers: Vec<Server>,
    /// The names of tables, columns and their places that hold a variable, as written.
    pub variable_names: Vec<String>,
    pub objects: Vec<Object>,
    /// The root's block: its rules follow every object's own.
    pub policy: Block,
    /// Slips that could show data only under a company rule. They are errors once one reaches it.
    pub dormant: Vec<Diagnostic>,
    /// Its quality rules, sources and context.
    pub annotations: Arc<Annotations>,
}

#[derive(Clone, Debug)]
pub struct Server {
    pub name: Located<String>,
    pub catalog: Option<String>,
    /// Its schema, under whichever key its kind of server has for one.
    pub schema: Option<String>,
}

/// An entry under `schema`: one dataset.
#[derive(Clone, Debug)]
pub struct Object {
    pub name: Located<String>,
    pub physical_name: Option<Located<String>>,
    pub description: Option<String>,
    pub deprecated: bool,
    /// In lower case.
    pub tags: Vec<Located<String>>,
    pub properties: Vec<Property>,
    /// Its dimensions and measures.
    pub computed: Vec<Property>,
    pub relationships: Vec<Relationship>,
    /// Where each relationship is that could not be read.
    pub unread_relationships: Vec<Span>,
    pub policy: Block,
}

/// A foreign key, by the names that the contract writes. Nothing has checked that they exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relationship {
    pub from: Vec<String>,
    pub dataset: String,
    /// As many as `from`, and at least one.
    pub to: Vec<String>,
}

/// A column.
#[derive(Clone, Debug)]
pub struct Property {
    pub name: Located<String>,
    pub physical_name: Option<Located<String>>,
    pub description: Option<String>,
    pub deprecated: bool,
    pub required: bool,
    /// From `physicalType`, else `logicalType`. Only an offline check goes by it.
    pub declared_type: Option<Type>,
    /// Whether that type is from `physicalType`, and so exact.
    pub is_physical: bool,
    /// In lower case, with those of every nested field, and its object's if it has none itself.
    pub classifications: Vec<String>,
    /// The part of those that it has only from its object.
    pub inherited: Vec<String>,
    /// In lower case, with those of every nested field.
    pub tags: Vec<String>,
    /// The fields that the contract declares inside it, and itself under the empty path. A column
    /// with no such fields has none.
    pub nested: Vec<NestedField>,
    /// Whether it, or a field in it, has a `suggestedClassification` and no `classification`.
    pub awaits_review: bool,
    /// Where the column is part of the primary key, its place in it.
    pub key_position: Option<u32>,
    pub formula: Option<Formula>,
    pub dates: DateOptions,
}

/// A field inside a column, with the labels that are on it and not on a field further in.
#[derive(Clone, Debug, Default)]
pub struct NestedField {
    /// The `name` of each step to it.
    pub names: Vec<String>,
    /// The same as they are stored: a step's `physicalName` where it has one.
    pub keys: Vec<String>,
    pub classifications: Vec<String>,
    pub tags: Vec<String>,
}

/// What a property's `logicalTypeOptions` say of how a file spells its dates.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DateOptions {
    /// A pattern of Java's `DateTimeFormatter`.
    pub format: Option<String>,
    /// The zone of a time that names none.
    pub default_zone: Option<String>,
}

/// The `transformLogic` of a dimension or a measure.
#[derive(Clone, Debug)]
pub struct Formula {
    pub is_measure: bool,
    pub sql: Located<String>,
}

impl Object {
    /// Its stored columns, then its dimensions and measures.
    pub fn all(&self) -> impl Iterator<Item = &Property> + Clone {
        self.properties.iter().chain(&self.computed)
    }

    /// The properties that an expression reads by name or by `tagged`, by their indexes in
    /// [`Object::all`].
    pub fn mentioned(&self, sql: &str) -> Vec<usize> {
        let column_id = |(_, name): (_, String)| {
            self.all().position(|property| truncate_name(&property.name.value) == name)
        };
        let mut found: Vec<usize> = mentions(sql).into_iter().filter_map(column_id).collect();
        for (_, tag) in tagged_calls(sql) {
            found.extend(self.tagged(&tag));
        }
        found
    }

    /// The indexes of the stored columns that have a tag themselves, given in lower case.
    pub fn tagged(&self, tag: &str) -> Vec<usize> {
        let has_tag = |property: &Property| property.own_labels().1.iter().any(|own| own == tag);
        let columns = self.properties.iter().enumerate();
        columns.filter(|(_, property)| has_tag(property)).map(|(index, _)| index).collect()
    }

    /// The index of the column that `profile.cards.number` leads into, and the stored keys from
    /// there on. A column of that very name wins, and then the longest name that it starts with.
    pub fn field_path(&self, selector: &str) -> Option<(usize, FieldPath)> {
        if !selector.contains('.') || self.all().any(|property| property.name.value == selector) {
            return None;
        }
        let within = |(index, property): (usize, &'_ Property)| {
            let rest = selector.strip_prefix(property.name.value.as_str())?.strip_prefix('.')?;
            Some((rest.len(), index, property.stored_path(rest)?))
        };
        let (_, index, path) = self.properties.iter().enumerate().filter_map(within).min()?;
        Some((index, path))
    }
}

impl Property {
    /// The classifications and the tags of the column itself, without those of fields inside it.
    pub fn own_labels(&self) -> (&[String], &[String]) {
        match self.nested.iter().find(|field| field.names.is_empty()) {
            Some(whole) => (&whole.classifications, &whole.tags),
            None => (&self.classifications, &self.tags),
        }
    }

    /// The stored keys of a dotted path inside it. Declared fields may have dots in their names.
    fn stored_path(&self, dotted: &str) -> Option<FieldPath> {
        let mut keys: &[String] = &[];
        let mut rest = dotted;
        for field in self.nested.iter().filter(|field| !field.names.is_empty()) {
            match dotted.strip_prefix(&field.names.join(".")) {
                Some("") => return Some(FieldPath(field.keys.clone())),
                Some(after) if after.starts_with('.') && after.len() <= rest.len() => {
                    keys = &field.keys;
                    rest = after.get(1..)?;
                }
                _ => {}
            }
        }
        let keys = Vec::from_iter(keys.iter().cloned().chain(rest.split('.').map(str::to_owned)));
        keys.iter().all(|key| !key.is_empty()).then_some(FieldPath(keys))
    }
    pub fn is_measure(&self) -> bool {
        self.formula.as_ref().is_some_and(|formula| formula.is_measure)
    }
}

/// The value of a `pactgate` custom property.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub grants: Vec<Arc<Rule>>,
    pub restrictions: Vec<Arc<Rule>>,
    pub pin: Option<Located<Pin>>,
}

impl Block {
    /// Its grants, then its restrictions.
    pub fn rules(&self) -> impl Iterator<Item = &Arc<Rule>> {
        self.grants.iter().chain(&self.restrictions)
    }
}
