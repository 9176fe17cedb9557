//! A grant or a restriction, as a contract or a policy file writes it.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use pactgate_sql::functions::Mask;

use super::model::Property;
use crate::document::{Located, Source, Span};

/// A grant or a restriction.
#[derive(Clone, Debug, Default)]
pub struct Rule {
    /// As written, or `grant 2` and the like for a rule without a name.
    pub name: String,
    pub span: Span,
    pub origin: Origin,
    pub is_grant: bool,
    /// The datasets that a company rule is for. Empty means all of them.
    pub datasets: Vec<Located<DatasetSelector>>,
    pub except_datasets: Vec<Located<DatasetSelector>>,
    /// Empty only in a restriction on everyone.
    pub roles: Vec<Located<String>>,
    pub except_roles: Vec<Located<String>>,
    /// The roles that `when` and `rows` look for in `principal.roles`.
    pub tested_roles: Vec<Located<String>>,
    pub when: Option<Located<String>>,
    /// The first instant at which a grant holds.
    pub from: Option<DateTime<Utc>>,
    /// The first instant at which it no longer does.
    pub until: Option<DateTime<Utc>>,
    pub rows: Option<Located<String>>,
    pub follows: Option<Located<Follows>>,
    pub masks: Vec<(Located<Selector>, Located<MaskChoice>)>,
    pub hide: Vec<Located<Selector>>,
    pub columns: Option<Vec<Located<Selector>>>,
    /// Whether a label on a nested field selects that field, and not its whole column.
    pub by_field: bool,
}

/// Where a rule is written, and so what its spans point into.
#[derive(Clone, Debug, Default)]
pub enum Origin {
    /// The contract of the dataset that it is on.
    #[default]
    Contract,
    /// This policy file.
    Company(Arc<Source>),
}

/// A row passes only if it is linked to a visible row of another dataset.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Follows {
    /// `name` or `schema.name`.
    pub dataset: String,
    /// Columns that the link's keys must include, each as `column` or `dataset.column`.
    pub via: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selector {
    /// A column's name, or a path into one: see [`Object::field_path`](super::Object::field_path).
    Column(String),
    /// In lower case.
    Classification(String),
    /// In lower case.
    Tag(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DatasetSelector {
    All,
    /// `name` or `schema.name`.
    Name(String),
    Schema(String),
    /// In lower case.
    Tag(String),
    /// In lower case.
    Domain(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MaskChoice {
    Named(Mask),
    Sql(String),
    /// The name of one of the company's masks, which picks one of the two above by type.
    ByType(String),
    /// What one rule does inside a JSON column. It is never written so, but gathered from the
    /// rule's `masks` and `hide`.
    Fields(Arc<FieldMasks>),
}

/// The keys that lead to a field inside a JSON column. Arrays on the way have no key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldPath(pub Vec<String>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldMasks {
    /// The rule's mask on the whole column, which comes first.
    pub whole: Option<MaskChoice>,
    /// Each field's mask, or `None` for a hidden one, by path. No path lies within another.
    pub fields: Vec<(FieldPath, Option<MaskChoice>)>,
}

impl Rule {
    /// A grant to one role, with this rule's `rows` and what it does to columns.
    pub fn granted_to(&self, role: String) -> Self {
        Self {
            origin: self.origin.clone(),
            is_grant: true,
            roles: vec![Located { value: role, span: self.span }],
            rows: self.rows.clone(),
            masks: self.masks.clone(),
            hide: self.hide.clone(),
            columns: self.columns.clone(),
            by_field: self.by_field,
            ..Self::default()
        }
    }

    /// For a company rule, the name of its file without the folder.
    pub fn policy_file(&self) -> Option<&str> {
        match &self.origin {
            Origin::Contract => None,
            Origin::Company(source) => source.name().rsplit(['/', '\\']).next(),
        }
    }

    /// Its name for people to read. A company rule's has its file after it.
    pub fn label(&self) -> String {
        self.policy_file()
            .map_or_else(|| self.name.clone(), |file| format!("{} ({file})", self.name))
    }

    /// Whether it may leave out rows.
    pub fn filters(&self) -> bool {
        self.rows.is_some() || self.follows.is_some()
    }

    /// The selectors of its `masks`, `hide` and `columns`.
    pub fn selectors(&self) -> impl Iterator<Item = &Located<Selector>> {
        let masked = self.masks.iter().map(|(selector, _)| selector);
        masked.chain(&self.hide).chain(self.columns.iter().flatten())
    }

    /// The SQL of its `when`, its `rows` and its masks.
    pub fn expressions(&self) -> impl Iterator<Item = Located<&str>> {
        let conditions = self.when.iter().chain(&self.rows);
        let conditions =
            conditions.map(|sql| Located { value: sql.value.as_str(), span: sql.span });
        conditions.chain(self.masks.iter().filter_map(|(_, mask)| match &mask.value {
            MaskChoice::Sql(sql) => Some(Located { value: sql.as_str(), span: mask.span }),
            MaskChoice::Named(_) | MaskChoice::ByType(_) | MaskChoice::Fields(_) => None,
        }))
    }

    /// Whether `columns` or `masks` has this very column, and not only one of its labels.
    pub fn names(&self, property: &Property) -> bool {
        let masked = self.masks.iter().map(|(selector, _)| selector);
        masked.chain(self.columns.iter().flatten()).any(|selector| {
            matches!(&selector.value, Selector::Column(name) if *name == property.name.value)
        })
    }

    /// The roles that bring a restriction on their holders: its `roles`, and those that its
    /// conditions look for.
    pub fn restricted_roles(&self) -> impl Iterator<Item = &Located<String>> {
        let roles = self.roles.iter().chain(&self.tested_roles);
        roles.filter(|role| !self.is_grant && role.value != "public")
    }

    /// Whether one of its own masks needs `mask_key`.
    pub fn needs_key(&self) -> bool {
        self.masks.iter().any(|(_, mask)| mask.value == MaskChoice::Named(Mask::HmacSha256))
    }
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

impl std::fmt::Display for DatasetSelector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::All => f.write_str("*"),
            Self::Name(name) => f.write_str(name),
            Self::Schema(schema) => write!(f, "{schema}.*"),
            Self::Tag(label) => write!(f, "tag:{label}"),
            Self::Domain(label) => write!(f, "domain:{label}"),
        }
    }
}

impl std::fmt::Display for FieldPath {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.join("."))
    }
}
