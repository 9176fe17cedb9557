//! What a contract says, as far as enforcement needs it.

use std::sync::Arc;

use pactgate_sql::functions::Mask;
use pactgate_sql::syntax::{mentions, tested_roles, truncate_name};
use pactgate_sql::value::Type;

use super::Pin;
use crate::document::{Located, Source, Span};

/// One ODCS file.
#[derive(Clone, Debug)]
pub struct Contract {
    pub source: Arc<Source>,
    pub id: Option<String>,
    pub version: Option<String>,
    /// As written, or `None` where the file has no status.
    pub status: Option<Located<String>>,
    pub servers: Vec<Server>,
    /// The names of tables, columns and their places that hold a variable, as written.
    pub variable_names: Vec<String>,
    pub objects: Vec<Object>,
    /// The root's block: its rules follow every object's own.
    pub policy: Block,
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
    /// In lower case. It does not reach the columns.
    pub classification: Option<Located<String>>,
    pub properties: Vec<Property>,
    /// Its dimensions and measures.
    pub computed: Vec<Property>,
    pub relationships: Vec<Relationship>,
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
    /// In lower case, with those of every nested field.
    pub classifications: Vec<String>,
    /// In lower case, with those of every nested field.
    pub tags: Vec<String>,
    /// Whether it, or a field in it, has a `suggestedClassification` and no `classification`.
    pub awaits_review: bool,
    /// Where the column is part of the primary key, its place in it.
    pub key_position: Option<u32>,
    pub formula: Option<Formula>,
    pub dates: DateOptions,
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

    /// The properties that an expression names, by their indexes in [`Object::all`].
    pub fn mentioned(&self, sql: &str) -> Vec<usize> {
        let column_id = |(_, name): (_, String)| {
            self.all().position(|property| truncate_name(&property.name.value) == name)
        };
        mentions(sql).into_iter().filter_map(column_id).collect()
    }
}

impl Rule {
    /// A grant to one role, with this rule's `rows` and what it does to columns.
    pub fn granted_to(&self, role: String) -> Self {
        Self {
            is_grant: true,
            roles: vec![Located { value: role, span: self.span }],
            rows: self.rows.clone(),
            masks: self.masks.clone(),
            hide: self.hide.clone(),
            columns: self.columns.clone(),
            ..Self::default()
        }
    }

    /// Whether `columns` or `masks` has this very column, and not only one of its labels.
    pub fn names(&self, property: &Property) -> bool {
        let masked = self.masks.iter().map(|(selector, _)| selector);
        masked.chain(self.columns.iter().flatten()).any(|selector| {
            matches!(&selector.value, Selector::Column(name) if *name == property.name.value)
        })
    }

    /// The roles that bring a restriction on their holders: its `roles`, and those that its
    /// conditions look for in `principal.roles`.
    pub fn restricted_roles(&self) -> Vec<Located<String>> {
        let tested = self.when.iter().chain(&self.rows).flat_map(|sql| {
            let roles = tested_roles(&sql.value).into_iter();
            roles.map(|value| Located { value, span: sql.span })
        });
        let roles = self.roles.iter().cloned().chain(tested);
        roles.filter(|role| !self.is_grant && role.value != "public").collect()
    }
}

impl Property {
    pub fn is_measure(&self) -> bool {
        self.formula.as_ref().is_some_and(|formula| formula.is_measure)
    }
}

/// The value of a `pactgate` custom property.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub grants: Vec<Rule>,
    pub restrictions: Vec<Rule>,
    pub pin: Option<Located<Pin>>,
}

/// A grant or a restriction.
#[derive(Clone, Debug, Default)]
pub struct Rule {
    /// As written, or `grant 2` and the like for a rule without a name.
    pub name: String,
    pub span: Span,
    pub is_grant: bool,
    /// Empty only in a restriction on everyone.
    pub roles: Vec<Located<String>>,
    pub except_roles: Vec<Located<String>>,
    pub when: Option<Located<String>>,
    pub rows: Option<Located<String>>,
    pub masks: Vec<(Located<Selector>, Located<MaskChoice>)>,
    pub hide: Vec<Located<Selector>>,
    pub columns: Option<Vec<Located<Selector>>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selector {
    Column(String),
    /// In lower case.
    Classification(String),
    /// In lower case.
    Tag(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MaskChoice {
    Named(Mask),
    Sql(String),
}

impl std::fmt::Display for Selector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Column(name) => f.write_str(name),
            Self::Classification(label) => write!(f, "classification:{label}"),
            Self::Tag(label) => write!(f, "tag:{label}"),
        }
    }
}
