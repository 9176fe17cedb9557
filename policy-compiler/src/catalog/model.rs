//! The schemas, tables, keys and types that one principal can see, with those that are built in.
//!
//! Making a model costs little for each dataset. A table's columns are made when it is asked for,
//! and all keys and row types when the first of them is.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use super::datasets::Datasets;
use super::entries::{
    Class, Entries, ExtensionEntry, FIRST_USER_OID, Key, TableEntry, Ties, TypeEntry,
};
use super::oids::{FIRST_OID, Oids};
use super::roster::Roster;
use super::shared::Columns;
use super::stored::{self, List};
use super::{built_in, ties, user_types};
use crate::policy::Settings;
use crate::view::Sight;

pub(super) const PUBLIC_SCHEMA: u32 = 2200;
/// The comment that `public` starts with. A dump takes any other for a change to restore.
pub(super) const PUBLIC_COMMENT: &str = "standard public schema";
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
    /// The database's own types.
    pub(super) own: Entries,
    pub(super) shown: Datasets,
    /// The datasets' keys and row types.
    tied: OnceLock<Entries>,
    /// What was given out before those.
    oids: Oids,
    /// The functions that read and print the database's own base types, by OID. They stand in
    /// `pg_catalog`, where no dump looks for them.
    pub(super) functions: BTreeMap<u32, String>,
    pub(super) extensions: Vec<ExtensionEntry>,
    pub(super) columns: Columns,
}

impl Model {
    pub(super) fn of(sight: Sight, roster: Option<Arc<Roster>>, settings: &Settings) -> Self {
        let major = stored::nearest(settings.major);
        // The datasets are given their OIDs first, so that none is moved for a key or a type.
        let shown = Datasets::new(sight, roster);
        let mut oids = Oids::after(&shown.roster.by_oid);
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
            shown,
            tied: OnceLock::new(),
            oids: Oids::default(),
        };
        user_types::add(&mut model, settings, &mut oids);

        let listed = model.list("pg_namespace").rows();
        let mut schemas =
            BTreeMap::from_iter(listed.map(|row| (row.text("nspname").to_owned(), row.oid("oid"))));
        let of_datasets = model.shown.roster.schemas.iter();
        let of_types = model.own.types.iter().map(|ty| &ty.schema);
        for schema in of_datasets.chain(of_types).chain([&settings.schema]) {
            if !schemas.contains_key(schema) {
                let oid = if schema == "public" { PUBLIC_SCHEMA } else { oids.of(&[schema]) };
                schemas.insert(schema.clone(), oid);
            }
        }
        let schema_names = schemas.iter().map(|(name, oid)| (*oid, name.clone())).collect();
        Self { schemas, schema_names, oids, ..model }
    }

    /// The built-in rows of a relation.
    pub(super) fn list(&self, relation: &str) -> &'static List {
        stored::list(relation, self.major)
    }

    pub(super) fn tied(&self) -> &Entries {
        self.tied.get_or_init(|| ties::of(self, &mut self.oids.clone()))
    }

    /// What `get` finds under this OID. The ties are made only if they could have it.
    fn find<'a, T>(&'a self, oid: u32, get: impl Fn(&'a Entries) -> Option<T>) -> Option<T> {
        let among_ties = || if oid < FIRST_OID { None } else { get(self.tied()) };
        get(self.built_in).or_else(|| get(&self.own)).or_else(among_ties)
    }

    pub(super) fn class(&self, oid: u32) -> Option<Class<'_>> {
        if let Some(table) = self.table(oid) {
            return Some(table.class());
        }
        let (table, key) = self.key(oid).filter(|(_, key)| key.index_oid == oid)?;
        Some(Class { oid, name: &key.name, table, index: Some(key) })
    }

    /// The tables, views and indexes of this name, in any schema.
    pub(super) fn classes_named(&self, name: &str) -> Vec<Class<'_>> {
        let mut oids = [self.built_in.classes_named(name), self.own.classes_named(name)].concat();
        oids.extend(self.shown.named(name));
        if ties::may_name_index(name) {
            oids.extend(self.tied().classes_named(name));
        }
        oids.into_iter().filter_map(|oid| self.class(oid)).collect()
    }

    pub(super) fn table(&self, oid: u32) -> Option<&TableEntry> {
        let made = self.built_in.table(oid).or_else(|| self.own.table(oid));
        made.or_else(|| self.shown.table(self, oid))
    }

    pub(super) fn ties(&self, table: &TableEntry) -> &Ties {
        static NONE: Ties = Ties { row_type: 0, keys: Vec::new(), is_linked: false };
        self.find(table.oid, |entries| entries.ties(table.oid)).unwrap_or(&NONE)
    }

    /// Those of a table's keys that have an index.
    pub(super) fn indexes<'a>(
        &'a self,
        table: &TableEntry,
    ) -> impl Iterator<Item = &'a Key> + use<'a> {
        self.ties(table).keys.iter().filter(|key| key.index_oid != 0)
    }

    fn key(&self, oid: u32) -> Option<(&TableEntry, &Key)> {
        let (table, key) = self.find(oid, |entries| entries.key(oid))?;
        Some((self.table(table)?, key))
    }

    pub(super) fn constraint(&self, oid: u32) -> Option<(&TableEntry, &Key)> {
        self.key(oid).filter(|(_, key)| key.oid == oid)
    }

    pub(super) fn ty(&self, oid: u32) -> Option<&TypeEntry> {
        self.find(oid, |entries| entries.ty(oid))
    }

    /// The type that has this OID in the engine. The OIDs of the catalog's row types and domains
    /// differ from one server to the next, so those are not known. Unlike [`Model::ty`], it may be
    /// called while the ties are being made.
    pub(super) fn engine_type(&self, oid: u32) -> Option<&TypeEntry> {
        match oid {
            0..FIRST_UNSTABLE_OID => self.built_in.ty(oid),
            FIRST_UNSTABLE_OID..FIRST_USER_OID => None,
            FIRST_USER_OID.. => self.own.ty(oid),
        }
    }

    /// The types of this name, in any schema.
    pub(super) fn types_named(&self, name: &str) -> Vec<&TypeEntry> {
        let mut types = [self.built_in.types_named(name), self.own.types_named(name)].concat();
        if user_types::may_name_row_type(self, name) {
            types.extend(self.tied().types_named(name));
        }
        types
    }

    /// A schema's OID, or 0.
    pub(super) fn schema(&self, name: &str) -> u32 {
        self.schemas.get(name).copied().unwrap_or(0)
    }

    pub(super) fn schema_name(&self, oid: u32) -> Option<&str> {
        self.schema_names.get(&oid).map(String::as_str)
    }

    /// The description of a dataset's column, or with 0 of the dataset, unless it names something
    /// hidden.
    pub(super) fn description<'a>(&self, table: &'a TableEntry, number: i32) -> Option<&'a str> {
        let dataset = &self.shown.sight.find(&table.schema, &table.name)?.dataset;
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
        self.shown.sight.may_tell(schema, dataset, text)
    }

    /// Whether a parameter may be declared with this type of the database's own.
    pub fn has_user_type(&self, oid: u32) -> bool {
        self.own.ty(oid).is_some()
    }

    /// About how many bytes it holds by now.
    pub(super) fn weight(&self) -> usize {
        let tied = self.tied.get().map_or(0, Entries::weight);
        self.own.weight() + self.shown.weight() + tied + self.columns.weight()
    }
}
