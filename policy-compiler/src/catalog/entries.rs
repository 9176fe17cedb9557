//! Tables, keys and types, in one form for those that are built in and those of the database.

use std::collections::HashMap;
use std::sync::OnceLock;

use crate::policy::ColumnId;

/// The role that owns what is built in.
pub(super) const OWNER: (u32, &str) = (10, "pactgate");
/// The role that owns datasets, with their schemas and types. Every server has it, so a dump that
/// names it restores anywhere.
pub(super) const DATASET_OWNER: (u32, &str) = (6171, "pg_database_owner");
pub(super) const USER_OID: u32 = 16_384;
pub(super) const DATABASE_OID: u32 = 16_385;
/// Whatever has a lower OID is built in.
pub(super) const FIRST_USER_OID: u32 = 16_384;

pub(super) const PG_CATALOG: u32 = 11;
pub(super) const PG_CLASS: u32 = 1259;
pub(super) const TEXT: u32 = 25;
pub(super) const DEFAULT_COLLATION: u32 = 100;

/// The columns that every table has beyond its own, each with its number and its type's name.
pub(super) const SYSTEM_COLUMNS: [(i32, &str, &str); 6] = [
    (-6, "tableoid", "oid"),
    (-5, "cmax", "cid"),
    (-4, "xmax", "xid"),
    (-3, "cmin", "cid"),
    (-2, "xmin", "xid"),
    (-1, "ctid", "tid"),
];

/// A dataset, a relation of the catalog, or the fields of a composite type.
#[derive(Debug, Default)]
pub(super) struct TableEntry {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    /// Its `relkind`: `r`, `v` or `c`.
    pub kind: char,
    pub row_type: u32,
    /// Whether an ordinary role may not read it.
    pub is_denied: bool,
    pub columns: Vec<ColumnEntry>,
    /// The primary key first, if there is one.
    pub keys: Vec<Key>,
    /// Whether a foreign key starts or ends here.
    pub is_linked: bool,
    /// The descriptions that may be told: its own, then each column's.
    pub told: OnceLock<Vec<Option<String>>>,
}

#[derive(Debug, Default)]
pub(super) struct ColumnEntry {
    /// Its position, counted from 1.
    pub number: i32,
    pub name: String,
    /// For a domain, the type beneath, to which the modifier belongs too.
    pub type_oid: u32,
    pub domain_oid: Option<u32>,
    pub modifier: i32,
    pub not_null: bool,
    pub collation: u32,
    /// For a dataset's column, its field, and whether every cell is the stored value.
    pub field: Option<(ColumnId, bool)>,
}

/// A constraint, an index, or both.
#[derive(Debug)]
pub(super) struct Key {
    /// The constraint's, or 0 for a bare index.
    pub oid: u32,
    /// Its own index's, or 0 if it has none.
    pub index_oid: u32,
    pub name: String,
    pub columns: Vec<i32>,
    pub kind: KeyKind,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum KeyKind {
    Primary,
    Unique,
    /// An index that is not unique. Only the catalog's own tables have these.
    Index,
    /// From version 18, `NOT NULL` is a constraint with a name.
    NotNull,
    Foreign(Reference),
}

/// The far end of a foreign key.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Reference {
    pub table: u32,
    pub columns: Vec<i32>,
    /// The index of the primary or unique key on those columns.
    pub index_oid: u32,
    /// Whether each visible row has a visible parent. If not, the key is `NOT VALID`.
    pub is_validated: bool,
}

/// A row of `pg_type`.
#[derive(Clone, Debug, Default)]
pub(super) struct TypeEntry {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    pub length: i32,
    pub by_value: bool,
    /// Its `typtype`.
    pub kind: char,
    pub category: char,
    pub align: char,
    pub storage: char,
    pub element: u32,
    pub array: u32,
    pub collation: u32,
    /// Its input, output, receive and send functions.
    pub functions: [u32; 4],
    /// A range's subtype, a multirange's range, or a domain's base type.
    pub base: u32,
    /// The modifier on a domain's base type, or -1.
    pub modifier: i32,
    pub not_null: bool,
    /// As `format_type` spells it, where that is not its name.
    pub spelling: Option<&'static str>,
    /// An enum's labels in order, each with its OID.
    pub labels: Vec<(u32, String)>,
    /// For a row type or a composite type, its table.
    pub relation: u32,
    /// The extension that it belongs to, or 0.
    pub extension: u32,
}

#[derive(Debug)]
pub(super) struct ExtensionEntry {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    pub version: String,
}

/// A row of `pg_class`: a table, or one of its indexes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Class<'a> {
    pub oid: u32,
    pub name: &'a str,
    pub table: &'a TableEntry,
    pub index: Option<&'a Key>,
}

impl TableEntry {
    pub fn column(&self, number: i32) -> Option<&ColumnEntry> {
        self.columns.get(usize::try_from(number).ok()?.checked_sub(1)?)
    }

    pub fn named(&self, numbers: &[i32]) -> Vec<&ColumnEntry> {
        numbers.iter().filter_map(|number| self.column(*number)).collect()
    }

    pub fn indexes(&self) -> impl Iterator<Item = &Key> {
        self.keys.iter().filter(|key| key.index_oid != 0)
    }

    pub fn owner(&self) -> (u32, &'static str) {
        if self.oid < FIRST_USER_OID { OWNER } else { DATASET_OWNER }
    }
}

impl ColumnEntry {
    /// Its `atttypid` and `atttypmod`.
    pub fn declared(&self) -> (u32, i32) {
        self.domain_oid.map_or((self.type_oid, self.modifier), |domain| (domain, -1))
    }
}

impl Key {
    pub fn reference(&self) -> Option<&Reference> {
        if let KeyKind::Foreign(reference) = &self.kind { Some(reference) } else { None }
    }
}

impl TypeEntry {
    /// Whether it has items that vary in number. A `name` has elements too, but is no array.
    pub fn is_array(&self) -> bool {
        self.element != 0 && self.length == -1
    }
}

/// Tables and types, with indexes by OID and by name.
#[derive(Debug, Default)]
pub(super) struct Entries {
    pub tables: Vec<TableEntry>,
    pub types: Vec<TypeEntry>,
    /// The position of each table, and for an index that of its key too.
    classes: HashMap<u32, (usize, Option<usize>)>,
    constraints: HashMap<u32, (usize, usize)>,
    class_names: HashMap<String, Vec<u32>>,
    type_oids: HashMap<u32, usize>,
    type_names: HashMap<String, Vec<u32>>,
}

impl Entries {
    pub fn add_table(&mut self, table: TableEntry) {
        let at = self.tables.len();
        self.classes.insert(table.oid, (at, None));
        self.class_names.entry(table.name.clone()).or_default().push(table.oid);
        for (position, key) in table.keys.iter().enumerate() {
            if key.oid != 0 {
                self.constraints.insert(key.oid, (at, position));
            }
            if key.index_oid != 0 {
                self.classes.insert(key.index_oid, (at, Some(position)));
                self.class_names.entry(key.name.clone()).or_default().push(key.index_oid);
            }
        }
        self.tables.push(table);
    }

    pub fn add_type(&mut self, ty: TypeEntry) {
        self.type_oids.insert(ty.oid, self.types.len());
        self.type_names.entry(ty.name.clone()).or_default().push(ty.oid);
        self.types.push(ty);
    }

    pub fn class(&self, oid: u32) -> Option<Class<'_>> {
        let (at, position) = self.classes.get(&oid)?;
        let table = self.tables.get(*at)?;
        let index = position.and_then(|position| table.keys.get(position));
        Some(Class { oid, name: index.map_or(&table.name, |key| &key.name), table, index })
    }

    pub fn classes_named(&self, name: &str) -> Vec<Class<'_>> {
        let oids = self.class_names.get(name).into_iter().flatten();
        oids.filter_map(|oid| self.class(*oid)).collect()
    }

    pub fn constraint(&self, oid: u32) -> Option<(&TableEntry, &Key)> {
        let (at, position) = self.constraints.get(&oid)?;
        let table = self.tables.get(*at)?;
        Some((table, table.keys.get(*position)?))
    }

    pub fn ty(&self, oid: u32) -> Option<&TypeEntry> {
        self.types.get(*self.type_oids.get(&oid)?)
    }

    pub fn types_named(&self, name: &str) -> Vec<&TypeEntry> {
        self.type_names.get(name).into_iter().flatten().filter_map(|oid| self.ty(*oid)).collect()
    }
}
