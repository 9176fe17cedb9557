use std::path::{Path, PathBuf};

use datafusion::arrow::array::RecordBatch;
use datafusion::parquet::arrow::ArrowWriter;
use pactgate_sql::syntax::quote_identifier;
use pactgate_sql::value::{Type, Value, Zone, to_array};
use tokio_postgres::{Client, SimpleQueryMessage};

use super::{ask, connect};

fn setting(name: &str) -> String {
    std::env::var(name).expect("these tests need PostgreSQL: run them with scripts/test")
}

/// One of PostgreSQL's own programs.
pub fn program(name: &str) -> PathBuf {
    Path::new(&setting("PG_BIN")).join(name)
}

pub fn certificate(name: &str) -> String {
    format!("{}/{name}", setting("PACTGATE_TEST_CERTIFICATES"))
}

/// A new database on the test server.
pub struct Database {
    pub name: String,
    pub port: String,
    pub client: Client,
}

impl Database {
    pub async fn with(sql: &str) -> Self {
        Self::with_options("", sql).await
    }

    /// `options` are those of `CREATE DATABASE`.
    pub async fn with_options(options: &str, sql: &str) -> Self {
        let (name, port) =
            (format!("test_{:x}", rand::random::<u64>()), setting("PACTGATE_TEST_PORT"));
        let url = |name: &str| format!("postgres://postgres@127.0.0.1:{port}/{name}");
        let server = connect(&url("postgres")).await.unwrap();
        let create = format!("create database {name} template template0 {options}");
        server.batch_execute(&create).await.unwrap();
        let client = connect(&url(&name)).await.unwrap();
        client.batch_execute(sql).await.unwrap();
        Self { name, port, client }
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/{}?sslmode=disable", self.port, self.name)
    }

    /// The URL of a new login that row security applies to, and that reads the schema `native`.
    #[allow(dead_code, reason = "for the benchmarks")]
    pub async fn native_reader(&self) -> String {
        let Self { name, port, .. } = self;
        self.run(&format!(
            "create role {name} login password 'secret'; alter role {name} set search_path = native;
             grant usage on schema native to {name};
             grant select on all tables in schema public, native to {name}"
        ))
        .await;
        format!("postgres://{name}:secret@127.0.0.1:{port}/{name}")
    }

    pub async fn run(&self, sql: &str) {
        self.client.batch_execute(sql).await.unwrap();
    }

    /// Writes each table of the schema `public` as a Parquet file.
    pub async fn export(&self, folder: &Path) {
        for table in
            ask(&self.client, "select tablename from pg_tables where schemaname = 'public'")
                .await
                .rows()
        {
            let select = format!("select * from {}", quote_identifier(&table));
            let messages = self.client.simple_query(&select).await.unwrap();
            let mut arrays = Vec::new();
            for (index, column) in
                self.client.prepare(&select).await.unwrap().columns().iter().enumerate()
            {
                let ty = match (
                    Type::from_oid(column.type_().oid()),
                    u32::try_from(column.type_modifier() - 4),
                ) {
                    (Some(Type::Numeric(_)), Ok(digits)) => {
                        Type::numeric((digits >> 16) - (digits & 0xffff), digits & 0xffff)
                    }
                    (ty, _) => ty.unwrap_or(Type::Text),
                };
                let value = |message: &SimpleQueryMessage| match message {
                    SimpleQueryMessage::Row(row) => {
                        Some(row.get(index).map_or(Value::Null, |text| {
                            Value::parse(text, &ty, Zone::UTC).unwrap()
                        }))
                    }
                    _ => None,
                };
                let array = to_array(messages.iter().filter_map(value).collect(), &ty).unwrap();
                arrays.push((column.name().to_owned(), array, true));
            }
            let batch = RecordBatch::try_from_iter_with_nullable(arrays).unwrap();
            let file = std::fs::File::create(folder.join(format!("{table}.parquet"))).unwrap();
            let mut writer = ArrowWriter::try_new(file, batch.schema(), None).unwrap();
            writer.write(&batch).unwrap();
            writer.close().unwrap();
        }
    }
}
