//! Tables, keys and types, in one form for those that are built in and those of the database.

use std::collections::HashMap;
use std::sync::OnceLock;

use pactgate_sql::syntax::quote_if_needed;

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
    /// Whether an ordinary role may not read it.
    pub is_denied: bool,
    pub columns: Vec<ColumnEntry>,
    /// The descriptions that may be told: its own, then each column's.
    pub told: OnceLock<Vec<Option<String>>>,
}

/// What a table has that depends on the other tables, if only for a free name or OID.
#[derive(Debug, Default)]
pub(super) struct Ties {
    pub row_type: u32,
    /// The primary key first, if there is one.
    pub keys: Vec<Key>,
    /// Whether a foreign key starts or ends here.
    pub is_linked: bool,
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
    pub fn class(&self) -> Class<'_> {
        Class { oid: self.oid, name: &self.name, table: self, index: None }
    }

    pub fn column(&self, number: i32) -> Option<&ColumnEntry> {
        self.columns.get(usize::try_from(number).ok()?.checked_sub(1)?)
    }

    pub fn named(&self, numbers: &[i32]) -> Vec<&ColumnEntry> {
        numbers.iter().filter_map(|number| self.column(*number)).collect()
    }

    /// What stands for the text of a view. The proxy makes its rows, so no query is behind it.
    pub fn definition(&self) -> String {
        let columns = self.columns.iter().map(|column| quote_if_needed(&column.name));
        let columns = Vec::from_iter(columns).join(",\n    ");
        format!(" SELECT {columns}\n   FROM {}.{};", self.schema, self.name)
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

/// Tables, ties and types, with indexes by OID and by name.
#[derive(Debug, Default)]
pub(super) struct Entries {
    pub tables: Vec<TableEntry>,
    pub types: Vec<TypeEntry>,
    table_oids: HashMap<u32, usize>,
    table_names: HashMap<String, Vec<u32>>,
    /// By the table's OID.
    ties: HashMap<u32, Ties>,
    /// By the OID of a constraint or an index: its table's, and its position among the keys.
    keys: HashMap<u32, (u32, usize)>,
    index_names: HashMap<String, Vec<u32>>,
    type_oids: HashMap<u32, usize>,
    type_names: HashMap<String, Vec<u32>>,
}

impl Entries {
    pub fn add_table(&mut self, table: TableEntry) {
        self.table_oids.insert(table.oid, self.tables.len());
        self.table_names.entry(table.name.clone()).or_default().push(table.oid);
        self.tables.push(table);
    }

    pub fn add_ties(&mut self, table: u32, ties: Ties) {
        for (position, key) in ties.keys.iter().enumerate() {
            if key.oid != 0 {
                self.keys.insert(key.oid, (table, position));
            }
            if key.index_oid != 0 {
                self.keys.insert(key.index_oid, (table, position));
                self.index_names.entry(key.name.clone()).or_default().push(key.index_oid);
            }
        }
        self.ties.insert(table, ties);
    }

    pub fn add_type(&mut self, ty: TypeEntry) {
        self.type_oids.insert(ty.oid, self.types.len());
        self.type_names.entry(ty.name.clone()).or_default().push(ty.oid);
        self.types.push(ty);
    }

    pub fn table(&self, oid: u32) -> Option<&TableEntry> {
        self.tables.get(*self.table_oids.get(&oid)?)
    }

    pub fn ties(&self, table: u32) -> Option<&Ties> {
        self.ties.get(&table)
    }

    /// The key that has this OID, or whose index has it, with its table's OID.
    pub fn key(&self, oid: u32) -> Option<(u32, &Key)> {
        let (table, position) = self.keys.get(&oid)?;
        Some((*table, self.ties(*table)?.keys.get(*position)?))
    }

    /// The OIDs of the tables and indexes of this name.
    pub fn classes_named(&self, name: &str) -> Vec<u32> {
        let named = [&self.table_names, &self.index_names].map(|names| names.get(name));
        named.into_iter().flatten().flatten().copied().collect()
    }

    /// About how many bytes it holds.
    pub fn weight(&self) -> usize {
        600 * (self.tables.len() + self.types.len()) + 300 * self.keys.len()
    }

    pub fn ty(&self, oid: u32) -> Option<&TypeEntry> {
        self.types.get(*self.type_oids.get(&oid)?)
    }

    pub fn types_named(&self, name: &str) -> Vec<&TypeEntry> {
        self.type_names.get(name).into_iter().flatten().filter_map(|oid| self.ty(*oid)).collect()
    }
}
