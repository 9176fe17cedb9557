//! Iceberg tables that Trino, Spark and the embedded engine all read.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::{Database, Setup, ask, trino};

/// The names of the databases that [`Setup::on_lake`] serves.
pub const FOUR: [&str; 4] = ["postgres", "embedded", "trino", "spark"];

/// Those of them that are neither PostgreSQL nor in the proxy's process.
pub const LAKES: [&str; 2] = ["trino", "spark"];

/// A variable that `scripts/with-engines` exports, less its `PACTGATE_TEST_`.
pub fn engine_setting(name: &str) -> String {
    std::env::var(format!("PACTGATE_TEST_{name}"))
        .expect("this test needs Trino and Spark: run scripts/test --all")
}

/// A new schema in the catalog `lake`.
pub struct Lake {
    pub schema: String,
}

impl Lake {
    /// Copies each table of the schema `public`. Trino puts names in lower case.
    pub async fn with(database: &Database) -> Self {
        let lake = Self { schema: format!("lake_{:016x}", rand::random::<u64>()) };
        lake.trino("create schema $lake").await;
        lake.trino("create table $lake.pactgate_key as select cast(uuid() as varchar) as secret")
            .await;
        let source = lake.attach(&database.port, &database.name, "postgres").await;
        let tables = "select tablename from pg_tables where schemaname = 'public'";
        for table in ask(&database.client, tables).await.rows() {
            let columns = format!(
                "select attname, format_type(atttypid, atttypmod) from pg_attribute
                 where attrelid = 'public.\"{table}\"'::regclass and attnum > 0 and not attisdropped
                 order by attnum"
            );
            let columns = ask(&database.client, &columns).await.rows();
            let columns: Vec<String> = columns.iter().map(|column| copied(column)).collect();
            lake.loader(&format!(
                "create table $lake.\"{table}\" as select {} from {source}.public.\"{table}\"",
                columns.join(", ")
            ))
            .await;
        }
        lake
    }

    /// The folder that holds a folder for each table.
    pub fn folder(&self) -> PathBuf {
        Path::new(&engine_setting("WAREHOUSE")).join(&self.schema)
    }

    /// Names a new Trino catalog, which reads PostgreSQL or a proxy on that port.
    pub async fn attach(&self, port: &str, database: &str, user: &str) -> String {
        let catalog = format!("attached_{:x}", rand::random::<u64>());
        self.loader(&format!(
            r#"create catalog {catalog} using postgresql with (
                "connection-url" = 'jdbc:postgresql://127.0.0.1:{port}/{database}',
                "connection-user" = '{user}', "connection-password" = 'secret',
                "case-insensitive-name-matching" = 'true', "postgresql.array-mapping" = 'AS_ARRAY',
                "unsupported-type-handling" = 'CONVERT_TO_VARCHAR')"#
        ))
        .await;
        catalog
    }

    fn qualified(&self, sql: &str) -> String {
        sql.replace("$lake", &format!("lake.{}", self.schema))
    }

    /// Asks Trino directly. `$lake` stands for this schema, with its catalog.
    pub async fn trino(&self, sql: &str) -> Vec<Vec<Value>> {
        trino::run("TRINO", &self.qualified(sql)).await
    }

    /// The same, of the Trino that has the PostgreSQL connector.
    pub async fn loader(&self, sql: &str) -> Vec<Vec<Value>> {
        trino::run("LOADER", &self.qualified(sql)).await
    }

    /// Asks Spark directly. `$lake` is as for Trino, and a null comes back as `NULL`.
    pub async fn spark(&self, sql: &str) -> Vec<Vec<String>> {
        self.spark_session(&[sql]).await
    }

    /// Runs statements on one connection, and gives the last one's rows.
    pub async fn spark_session(&self, statements: &[&str]) -> Vec<Vec<String>> {
        let input = self.qualified(&statements.join("\0"));
        let mut client = Command::new(engine_setting("JAVA"))
            .args(["-XX:TieredStopAtLevel=1", "-cp", &engine_setting("CLASS_PATH"), "AskSpark"])
            .arg(engine_setting("SPARK"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        client.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = tokio::task::spawn_blocking(|| client.wait_with_output()).await;
        let output = output.unwrap().unwrap();
        assert!(output.status.success(), "{input}: {}", String::from_utf8_lossy(&output.stderr));
        let cells = |row: &str| row.split_terminator('\x1f').map(str::to_owned).collect();
        String::from_utf8(output.stdout).unwrap().split_terminator('\x1e').map(cells).collect()
    }

    /// The id of a table's current snapshot.
    pub async fn snapshot(&self, table: &str) -> i64 {
        let sql = format!("select snapshot_id from $lake.\"{table}$refs\" where name = 'main'");
        self.trino(&sql).await[0][0].as_i64().unwrap()
    }
}

/// The item of a select list that copies `name|type`.
fn copied(column: &str) -> String {
    let (name, ty) = column.rsplit_once('|').unwrap();
    match ty {
        "json" | "jsonb" => format!("json_format(\"{name}\") as \"{name}\""),
        _ => format!("cast(\"{name}\" as {}) as \"{name}\"", iceberg_type(ty)),
    }
}

/// Trino's name for the Iceberg type that holds one of PostgreSQL's.
fn iceberg_type(ty: &str) -> String {
    if let Some(item) = ty.strip_suffix("[]") {
        return format!("array({})", iceberg_type(item));
    }
    match ty {
        "boolean" | "integer" | "bigint" | "real" | "date" | "uuid" => ty,
        "smallint" => "integer",
        "double precision" => "double",
        "bytea" => "varbinary",
        "numeric" => "decimal(38, 10)",
        "time without time zone" => "time(6)",
        _ if ty.starts_with("numeric(") => return ty.replace("numeric", "decimal"),
        _ if ty.starts_with("timestamp") && ty.contains("without") => "timestamp(6)",
        _ if ty.starts_with("timestamp") => "timestamp(6) with time zone",
        _ => "varchar",
    }
    .to_owned()
}

impl Setup {
    /// The same tables and contracts on all [`FOUR`] engines. The result cache is off, since its
    /// questions take as long as a query of such small tables.
    pub fn on_lake(database: &Database, lake: &Lake) -> Self {
        let mut setup = Self::on_postgres(database).uncached();
        setup.config["databases"]["embedded"] =
            json!({"engine": "embedded", "path": lake.folder(), "contracts": "contracts"});
        for engine in LAKES {
            setup.config["databases"][engine] = json!({
                "engine": engine,
                "url": engine_setting(&engine.to_uppercase()),
                "user": "pactgate",
                "catalog": "lake",
                "schema": lake.schema,
                "key_table": "pactgate_key",
                "contracts": "contracts",
            });
        }
        setup
    }

    /// Drops the other databases.
    pub fn only(mut self, databases: &[&str]) -> Self {
        let all = self.config["databases"].as_object_mut().unwrap();
        all.retain(|name, _| databases.contains(&name.as_str()));
        self
    }
}
