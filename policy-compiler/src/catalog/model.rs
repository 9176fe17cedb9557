//! The schemas, tables, keys and types that one principal can see, with those that are built in.

use std::collections::{BTreeMap, HashMap};

use super::entries::{Class, Entries, ExtensionEntry, FIRST_USER_OID, Key, TableEntry, TypeEntry};
use super::oids::Oids;
use super::shared::Columns;
use super::stored::{self, List};
use super::{built_in, datasets, user_types};
use crate::policy::Settings;
use crate::view::Sight;

pub(super) const PUBLIC_SCHEMA: u32 = 2200;
const FIRST_UNSTABLE_OID: u32 = 10_000;

/// It holds nothing of any one user or session.
#[derive(Debug)]
pub(crate) struct Model {
    pub(super) database: String,
    /// The version whose layout it has.
    pub(super) major: u32,
    pub(super) schemas: BTreeMap<String, u32>,
    schema_names: HashMap<u32, String>,
    pub(super) built_in: &'static Entries,
    /// The datasets, and the database's own types.
    pub(super) own: Entries,
    /// The functions that read and print the database's own base types, by OID. They stand in
    /// `pg_catalog`, where no dump looks for them.
    pub(super) functions: BTreeMap<u32, String>,
    pub(super) extensions: Vec<ExtensionEntry>,
    pub(super) columns: Columns,
    sight: Sight,
}

impl Model {
    pub(super) fn of(sight: Sight, settings: &Settings) -> Self {
        let major = stored::nearest(settings.major);
        let mut model = Self {
            database: settings.database.clone(),
            major,
            schemas: BTreeMap::new(),
            schema_names: HashMap::new(),
            built_in: built_in::entries(major),
            own: Entries::default(),
            functions: BTreeMap::new(),
            extensions: Vec::new(),
            columns: Columns::default(),
            sight: Sight::default(),
        };
        let mut oids = Oids::default();
        let tables = datasets::named(&sight, &mut oids);
        user_types::add(&mut model, &sight, settings, &mut oids);
        datasets::add(&mut model, tables, &mut oids);

        let listed = model.list("pg_namespace").rows();
        let mut schemas =
            BTreeMap::from_iter(listed.map(|row| (row.text("nspname").to_owned(), row.oid("oid"))));
        // Each table has a row type, so the types name every schema.
        for schema in model.own.types.iter().map(|ty| &ty.schema).chain([&settings.schema]) {
            if !schemas.contains_key(schema) {
                let oid = if schema == "public" { PUBLIC_SCHEMA } else { oids.of(&[schema]) };
                schemas.insert(schema.clone(), oid);
            }
        }
        let schema_names = schemas.iter().map(|(name, oid)| (*oid, name.clone())).collect();
        Self { schemas, schema_names, sight, ..model }
    }

    /// The built-in rows of a relation.
    pub(super) fn list(&self, relation: &str) -> &'static List {
        stored::list(relation, self.major)
    }

    fn holder(&self, oid: u32) -> &Entries {
        if oid < FIRST_USER_OID { self.built_in } else { &self.own }
    }

    pub(super) fn class(&self, oid: u32) -> Option<Class<'_>> {
        self.holder(oid).class(oid)
    }

    /// The tables, views and indexes of this name, in any schema.
    pub(super) fn classes_named(&self, name: &str) -> Vec<Class<'_>> {
        [self.built_in.classes_named(name), self.own.classes_named(name)].concat()
    }

    pub(super) fn table(&self, oid: u32) -> Option<&TableEntry> {
        self.class(oid).filter(|class| class.index.is_none()).map(|class| class.table)
    }

    pub(super) fn constraint(&self, oid: u32) -> Option<(&TableEntry, &Key)> {
        self.holder(oid).constraint(oid)
    }

    pub(super) fn ty(&self, oid: u32) -> Option<&TypeEntry> {
        self.holder(oid).ty(oid)
    }

    /// The type that has this OID in the engine. The OIDs of the catalog's row types and domains
    /// differ from one server to the next, so those are not known.
    pub(super) fn engine_type(&self, oid: u32) -> Option<&TypeEntry> {
        self.ty(oid).filter(|_| !(FIRST_UNSTABLE_OID..FIRST_USER_OID).contains(&oid))
    }

    /// The types of this name, in any schema.
    pub(super) fn types_named(&self, name: &str) -> Vec<&TypeEntry> {
        [self.built_in.types_named(name), self.own.types_named(name)].concat()
    }

    /// A schema's OID, or 0.
    pub(super) fn schema(&self, name: &str) -> u32 {
        self.schemas.get(name).copied().unwrap_or(0)
    }

    pub(super) fn schema_name(&self, oid: u32) -> Option<&str> {
        self.schema_names.get(&oid).map(String::as_str)
    }

    /// Every table, view and composite type.
    pub(super) fn tables(&self) -> impl Iterator<Item = &TableEntry> {
        self.built_in.tables.iter().chain(&self.own.tables)
    }

    pub(super) fn types(&self) -> impl Iterator<Item = &TypeEntry> {
        self.built_in.types.iter().chain(&self.own.types)
    }

    pub(super) fn datasets(&self) -> impl Iterator<Item = &TableEntry> {
        self.own.tables.iter().filter(|table| table.kind == 'r')
    }

    /// The description of a dataset's column, or with 0 of the dataset, unless it names something
    /// hidden.
    pub(super) fn description<'a>(&self, table: &'a TableEntry, number: i32) -> Option<&'a str> {
        let (dataset, _) = self.sight.find(&table.schema, &table.name)?;
        let told = table.told.get_or_init(|| {
            let properties = Vec::from_iter(dataset.object.all());
            let columns = table.columns.iter().map(|column| {
                properties.get(column.field?.0).and_then(|property| property.description.as_ref())
            });
            let may_tell = |text: &&String| self.may_tell(&table.schema, &table.name, text);
            let texts = std::iter::once(dataset.object.description.as_ref()).chain(columns);
            texts.map(|text| text.filter(may_tell).cloned()).collect()
        });
        told.get(usize::try_from(number).ok()?)?.as_deref()
    }

    /// Whether a text about a dataset names nothing hidden.
    pub fn may_tell(&self, schema: &str, dataset: &str, text: &str) -> bool {
        self.sight.may_tell(schema, dataset, text)
    }

    /// Whether a parameter may be declared with this type of the database's own.
    pub fn has_user_type(&self, oid: u32) -> bool {
        let Some(ty) = self.own.ty(oid) else { return false };
        let relation = self.own.ty(ty.element).unwrap_or(ty).relation;
        self.table(relation).is_none_or(|table| table.kind == 'c')
    }

    /// About how many bytes it holds, less its columns of rows.
    pub(super) fn weight(&self) -> usize {
        let parts = |table: &TableEntry| table.columns.len() + 2 * table.keys.len();
        let parts: usize = self.own.tables.iter().map(parts).sum();
        160 * parts + 600 * self.own.types.len() + 200 * self.sight.datasets.len()
    }
}
