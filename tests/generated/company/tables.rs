//! Random tables with random labels, in a random tree of foreign keys.

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

use crate::generated::masks::WIDTHS;

pub const TABLES: usize = 5;
pub const ROWS: usize = 10;
pub const TEAMS: [&str; 3] = ["red", "blue", "green"];

/// Stands for the schema in a selector, since each lake has its own.
pub const SCHEMA: &str = "$schema";

/// The name, type, family and values of each column that a table may have besides its keys.
const PLAIN: [(&str, &str, &str, [&str; 3]); 6] = [
    ("word", "text", "text", ["Zoë-12@b.org", "4012", ""]),
    ("amount", "bigint", "integer", ["7", "-7", "9223372036854775807"]),
    ("price", "numeric(6,2)", "number", ["12.50", "-0.75", "3.00"]),
    ("flag", "boolean", "boolean", ["t", "t", "f"]),
    ("born", "date", "date", ["1990-05-06", "1969-12-31", "2024-02-29"]),
    (
        "seen",
        "timestamp",
        "timestamp",
        ["2020-07-09 01:02:03", "1999-12-31 23:59:59", "2024-02-01 00:00:00"],
    ),
];

/// As PostgreSQL prints it.
pub type Cell = Option<String>;

pub struct Column {
    pub name: String,
    ty: &'static str,
    pub family: &'static str,
    classification: Option<&'static str>,
    tags: Vec<&'static str>,
    pub cells: Vec<Cell>,
}

pub struct Table {
    pub name: String,
    /// The first is `n`, which numbers the rows from 0, and which no rule masks or hides.
    pub columns: Vec<Column>,
    classification: Option<&'static str>,
    domain: Option<&'static str>,
    object_tag: Option<&'static str>,
    contract_tag: Option<&'static str>,
    /// Each way in which a company rule can reach it.
    pub selectors: Vec<String>,
}

/// A foreign key, or one that is walked backwards.
#[derive(Clone)]
pub struct Key {
    pub from: usize,
    pub to: usize,
    /// A column of `from`, and the column of `to` that it must equal.
    pub pairs: Vec<(String, String)>,
    pub is_backwards: bool,
}

pub struct Schema {
    pub tables: Vec<Table>,
    pub keys: Vec<Key>,
}

fn maybe(rng: &mut StdRng, chance: f64, labels: &[&'static str]) -> Option<&'static str> {
    rng.random_bool(chance).then(|| *labels.choose(rng).unwrap())
}

fn drawn(rng: &mut StdRng, values: &[&'static str]) -> Vec<Cell> {
    (0..ROWS).map(|_| maybe(rng, 0.9, values).map(str::to_owned)).collect()
}

impl Column {
    fn new(name: &str, ty: &'static str, family: &'static str, cells: Vec<Cell>) -> Self {
        Self { name: name.to_owned(), ty, family, classification: None, tags: Vec::new(), cells }
    }

    fn labelled(mut self, rng: &mut StdRng) -> Self {
        self.classification = maybe(rng, 0.5, &["pii", "pii", "restricted", "public"]);
        self.tags.extend(maybe(rng, 0.2, &["contact"]));
        self
    }

    /// The columns of a key that names these rows. Some cells are NULL, some dangle, and some name
    /// another row or half of one.
    fn key(rng: &mut StdRng, prefix: &str, rows: &[usize]) -> [Self; 2] {
        [("id", ROWS), ("part", 2)].map(|(name, modulus)| {
            let (ty, far) = *WIDTHS.choose(rng).unwrap();
            let mut cells = Vec::new();
            for row in rows {
                let value = i64::try_from(row % modulus).unwrap();
                let value = match rng.random_range(0..24) {
                    0 => None,
                    1 => Some(value + far),
                    2 => Some(value ^ 1),
                    _ => Some(value),
                };
                cells.push(value.map(|value| value.to_string()));
            }
            Self::new(&format!("{prefix}{name}"), ty, "integer", cells).labelled(rng)
        })
    }
}

impl Table {
    fn new(rng: &mut StdRng, name: String) -> Self {
        let rows = Vec::from_iter(0..ROWS);
        let numbers = rows.iter().map(|row| Some(row.to_string())).collect();
        let mut columns = vec![Column::new("n", "integer", "integer", numbers)];
        columns[0].classification = Some("public");
        columns.extend(Column::key(rng, "", &rows));
        if let Some(name) = maybe(rng, 0.85, &["team", "squad"]) {
            let mut tenant = Column::new(name, "text", "text", drawn(rng, &TEAMS)).labelled(rng);
            tenant.tags.push("tenant");
            columns.push(tenant);
        }
        for (name, ty, family, values) in PLAIN {
            if rng.random_bool(0.5) {
                columns.push(Column::new(name, ty, family, drawn(rng, &values)).labelled(rng));
            }
        }
        let domain = maybe(rng, 0.8, &["sales", "people"]);
        let object_tag = maybe(rng, 0.4, &["finance", "archive"]);
        let contract_tag = maybe(rng, 0.4, &["finance", "archive"]);
        let mut selectors =
            vec!["*".to_owned(), format!("{SCHEMA}.*"), format!("{SCHEMA}.{name}"), name.clone()];
        selectors.extend(domain.map(|domain| format!("domain:{domain}")));
        selectors
            .extend(object_tag.into_iter().chain(contract_tag).map(|tag| format!("tag:{tag}")));
        let classification = maybe(rng, 0.25, &["pii"]);
        Self { name, columns, classification, domain, object_tag, contract_tag, selectors }
    }

    /// Each way in which a rule can select a column, with its name first. None goes by `public`.
    pub fn selectors_of(&self, column: &Column) -> Vec<String> {
        let label = column.classification.or(self.classification).filter(|own| *own != "public");
        let mut selectors = vec![column.name.clone()];
        selectors.extend(label.map(|label| format!("classification:{label}")));
        selectors.extend(column.tags.iter().map(|tag| format!("tag:{tag}")));
        selectors
    }

    pub fn tenant(&self) -> Option<&Column> {
        self.columns.iter().find(|column| column.tags.contains(&"tenant"))
    }

    pub fn cell(&self, name: &str, row: usize) -> &Cell {
        &self.columns.iter().find(|column| column.name == name).unwrap().cells[row]
    }

    pub fn sql(&self) -> String {
        let Self { name, columns, .. } = self;
        let declared = columns.iter().map(|column| format!("{} {}", column.name, column.ty));
        let mut sql = format!("create table {name} ({});\n", Vec::from_iter(declared).join(", "));
        for row in 0..ROWS {
            let literal = |column: &Column| match &column.cells[row] {
                Some(text) => format!("'{text}'"),
                None => "null".to_owned(),
            };
            let literals = Vec::from_iter(columns.iter().map(literal)).join(", ");
            sql += &format!("insert into {name} values ({literals});\n");
        }
        sql
    }
}

impl Schema {
    pub fn new(rng: &mut StdRng) -> Self {
        let mut tables = Vec::from_iter((0..TABLES).map(|n| Table::new(rng, format!("t{n}"))));
        let mut keys = Vec::new();
        for later in 1..TABLES {
            let earlier = if rng.random_bool(0.6) { later - 1 } else { rng.random_range(0..later) };
            let (from, to) = if rng.random_bool(0.7) { (later, earlier) } else { (earlier, later) };
            let rows = Vec::from_iter((0..ROWS).map(|_| rng.random_range(0..ROWS)));
            let width = if rng.random_bool(0.3) { 2 } else { 1 };
            let columns = Column::key(rng, &format!("t{to}_"), &rows);
            let mut pairs = Vec::new();
            for (column, referenced) in columns.into_iter().zip(["id", "part"]).take(width) {
                pairs.push((column.name.clone(), referenced.to_owned()));
                tables[from].columns.push(column);
            }
            keys.push(Key { from, to, pairs, is_backwards: false });
        }
        Self { tables, keys }
    }

    /// The keys from one table to another, or else one key back. A tree has at most one such way.
    pub fn link(&self, from: usize, to: usize) -> Option<Vec<Key>> {
        self.chain(from, to).or_else(|| {
            let key = self.keys.iter().find(|key| key.from == to && key.to == from)?;
            let pairs = key.pairs.iter().map(|(own, theirs)| (theirs.clone(), own.clone()));
            Some(vec![Key { from, to, pairs: pairs.collect(), is_backwards: true }])
        })
    }

    fn chain(&self, from: usize, to: usize) -> Option<Vec<Key>> {
        if from == to {
            return Some(Vec::new());
        }
        let mut keys = self.keys.iter().filter(|key| key.from == from);
        keys.find_map(|key| Some([vec![key.clone()], self.chain(key.to, to)?].concat()))
    }

    pub fn contract(&self, index: usize, block: Option<Value>) -> Value {
        let table = &self.tables[index];
        let property = |column: &Column| {
            let Column { name, classification, tags, .. } = column;
            json!({"name": name, "classification": classification, "tags": tags})
        };
        let relationship = |key: &Key| {
            let target = &self.tables[key.to].name;
            let from = Vec::from_iter(key.pairs.iter().map(|(own, _)| own));
            let to = Vec::from_iter(key.pairs.iter().map(|(_, name)| format!("{target}.{name}")));
            json!({"from": from, "to": to})
        };
        let keys = self.keys.iter().filter(|key| key.from == index);
        let custom = block.map(|block| json!([{"property": "pactgate", "value": block}]));
        let object = json!({
            "name": table.name,
            "classification": table.classification,
            "tags": Vec::from_iter(table.object_tag),
            "properties": Vec::from_iter(table.columns.iter().map(property)),
            "relationships": Vec::from_iter(keys.map(relationship)),
            "customProperties": custom,
        });
        json!({
            "apiVersion": "v3.1.0",
            "kind": "DataContract",
            "id": table.name,
            "version": "1.0.0",
            "status": "active",
            "domain": table.domain,
            "tags": Vec::from_iter(table.contract_tag),
            "schema": [object],
        })
    }
}
