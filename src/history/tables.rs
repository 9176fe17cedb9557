//! The tables of `audit query`, each written as a Parquet file with a contract.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use chrono::DateTime;
use pactgate_embedded::arrow::array::RecordBatch;
use pactgate_embedded::arrow::datatypes::{Field, Schema, SchemaRef};
use pactgate_embedded::parquet::arrow::ArrowWriter;
use pactgate_sql::value::{Type, Value, to_array};
use serde_json::{Value as Json, json};

const BATCH_ROWS: usize = 1024;
const BATCH_BYTES: usize = 8 << 20;
const ROW_GROUP_BYTES: usize = 32 << 20;

/// A table's name, and its columns after those that all have.
pub(super) type Layout = (&'static str, &'static str);

const COMMON: &str = "replica seq logged_at generation";
pub(super) const STATEMENTS: Layout = (
    "statements",
    "login principal roles client application database sql decision sqlstate outcome \
     row_count micros method purpose door",
);
pub(super) const READS: Layout = (
    "reads",
    "login principal application database decision schema_name dataset contract contract_version \
     grants restrictions snapshot column_name access method purpose door company_rules",
);
pub(super) const LOGINS: Layout = (
    "logins",
    "login method roles attributes client application database decision sqlstate door purposes",
);
pub(super) const POLICIES: Layout = ("policies", "release history withheld withheld_users");

fn type_of(column: &str) -> Type {
    match column {
        "seq" | "row_count" | "micros" | "history" => Type::Int8,
        "logged_at" => Type::TimestampTz,
        "roles" | "purposes" | "grants" | "restrictions" | "company_rules" | "withheld"
        | "withheld_users" => Type::array_of(Type::Text),
        _ => Type::Text,
    }
}

/// The member that a column is read from. Those that SQL has a use for get other names.
fn member_of(column: &str) -> &str {
    match column {
        "logged_at" => "time",
        "row_count" => "rows",
        "schema_name" => "schema",
        "dataset" => "name",
        same => same,
    }
}

pub(super) struct ParquetTable {
    columns: Vec<(&'static str, Type, Vec<Value>)>,
    rows: usize,
    bytes: usize,
    schema: SchemaRef,
    writer: ArrowWriter<File>,
}

impl ParquetTable {
    pub fn create(data: &Path, contracts: &Path, (name, own): Layout) -> io::Result<Self> {
        let names = || COMMON.split_whitespace().chain(own.split_whitespace());
        let contract = json!({
            "apiVersion": "v3.1.0",
            "kind": "DataContract",
            "id": name,
            "version": "1.0.0",
            "status": "active",
            "schema": [{
                "name": name,
                "properties": names().map(|name| json!({"name": name})).collect::<Vec<_>>(),
                "customProperties": [{
                    "property": "pactgate",
                    "value": {"grants": [{"name": "all", "roles": ["public"]}]},
                }],
            }],
        });
        std::fs::write(contracts.join(format!("{name}.yaml")), format!("{contract:#}"))?;

        let fields: Vec<Field> =
            names().map(|name| Field::new(name, type_of(name).arrow(), true)).collect();
        let schema = Arc::new(Schema::new(fields));
        let file = File::create(data.join(format!("{name}.parquet")))?;
        let writer =
            ArrowWriter::try_new(file, Arc::clone(&schema), None).map_err(io::Error::other)?;
        let columns = names().map(|name| (name, type_of(name), Vec::new())).collect();
        Ok(Self { columns, rows: 0, bytes: 0, schema, writer })
    }

    /// Adds a row. Each column comes from the first of `objects` that has its member.
    pub fn push(&mut self, objects: &[&Json]) -> io::Result<()> {
        for (name, ty, values) in &mut self.columns {
            let found = objects.iter().find_map(|object| object.get(member_of(name)));
            let value = found.and_then(|found| convert(found, ty)).unwrap_or(Value::Null);
            if let Value::Text(text) = &value {
                self.bytes += text.len();
            }
            values.push(value);
        }
        self.rows += 1;
        if self.rows >= BATCH_ROWS || self.bytes >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.flush()?;
        self.writer.close().map(drop).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut arrays = Vec::new();
        for (_, ty, values) in &mut self.columns {
            let array = to_array(std::mem::take(values), ty);
            arrays.push(array.map_err(|error| io::Error::other(error.to_string()))?);
        }
        self.rows = 0;
        self.bytes = 0;
        let batch =
            RecordBatch::try_new(Arc::clone(&self.schema), arrays).map_err(io::Error::other)?;
        self.writer.write(&batch).map_err(io::Error::other)?;
        if self.writer.memory_size() >= ROW_GROUP_BYTES {
            self.writer.flush().map_err(io::Error::other)?;
        }
        Ok(())
    }
}

fn convert(json: &Json, ty: &Type) -> Option<Value> {
    Some(match (json, ty) {
        (Json::Null, _) => return None,
        (_, Type::Int8) => Value::Int(json.as_i64()?),
        (_, Type::TimestampTz) => {
            Value::Timestamp(DateTime::parse_from_rfc3339(json.as_str()?).ok()?.naive_utc())
        }
        (_, Type::Array(item)) => Value::Array(
            json.as_array()?.iter().filter_map(|element| convert(element, item)).collect(),
        ),
        (Json::String(text), _) => Value::Text(text.clone()),
        _ => Value::Text(json.to_string()),
    })
}
