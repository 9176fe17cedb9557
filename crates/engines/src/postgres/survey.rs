//! Reads what compiling needs from PostgreSQL's catalog.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use pactgate_contract::table::{ForeignKey, Table, TableRequest};
use pactgate_sql::functions::EngineFunction;
use pactgate_sql::syntax::{quote_identifier, quote_literal, truncate_name};
use policy_compiler::{Dialect, UserType, Vocabulary};

use super::columns::{ColumnRows, Columns};
use super::views::{self, Views};
use super::{Connection, functions, lineage};
use crate::EngineError;
use crate::engine::{EngineSchema, Reason};

const CATALOG_TIMEOUT: Duration = Duration::from_secs(60);

/// The first version with `extract` as a function, and comparisons of dates that cannot overflow.
const OLDEST_VERSION: u32 = 140_000;

const COMPARISONS: [&str; 10] = ["=", "<>", "<", "<=", ">", ">=", "~~", "!~~", "~~*", "!~~*"];

/// Surveys the database. It also gives the search path, as SQL.
pub(super) async fn survey(
    connection: &mut Connection,
    requests: &[TableRequest],
    other_schemas: &HashSet<String>,
    allow_functions: &[String],
) -> Result<(EngineSchema, String), EngineError> {
    let is_direct = connection.is_direct;
    let mut catalog = Catalog(connection);
    let facts = catalog
        .rows(
            "SELECT current_setting('server_version_num'), current_setting('TimeZone'), \
             datcollate, datctype, pg_encoding_max_length(encoding) > 1 \
               AND pg_encoding_to_char(encoding) <> 'UTF8'\n \
             FROM pg_database WHERE datname = current_database()",
        )
        .await?;
    let [number, time_zone, collate, ctype, case_can_fail] =
        facts.into_iter().next().unwrap_or_default();
    let number: u32 = number.parse().unwrap_or(0);
    if number < OLDEST_VERSION {
        return Err(EngineError::Unsupported("PostgreSQL 14 or later is needed".to_owned()));
    }
    let fixed = catalog.rows(FIXED_SETTINGS).await?;
    let mut settings = vec![("lc_collate".to_owned(), collate), ("lc_ctype".to_owned(), ctype)];
    settings.extend(fixed.into_iter().map(|[name, value]| (name, value)));
    let (mut vocabulary, search_path) = catalog.vocabulary(allow_functions).await?;
    vocabulary.case_can_fail = case_can_fail == "t";
    let schemas: BTreeSet<&String> =
        requests.iter().map(|request| &request.schema).chain(other_schemas).collect();
    let unused =
        catalog.rows(&format!(include_str!("unused_types.sql"), schemas = list(schemas))).await?;
    vocabulary.open_types.extend(unused.into_iter().map(|[name, schema]| (name, schema)));
    let tables = catalog.tables(requests).await?;
    let mut wanted: BTreeSet<(String, String)> =
        vocabulary.open_types.iter().map(|(name, schema)| (schema.clone(), name.clone())).collect();
    for table in tables.values().flatten() {
        wanted.extend(table.columns.iter().flat_map(|column| &column.user_types).cloned());
    }
    vocabulary.functions = catalog.signatures(&vocabulary.allowed_functions).await?;
    for function in &vocabulary.functions {
        wanted.extend(functions::other_types(function));
    }
    vocabulary.types = catalog.user_types(&wanted).await?;
    let server_version = format!("{}.{}", number / 10_000, number % 10_000);
    Ok((
        EngineSchema {
            dialect: Dialect::Postgres(vocabulary),
            server_version,
            time_zone,
            settings,
            is_direct,
            key_table: None,
            tables,
        },
        search_path,
    ))
}

/// The settings that shape answers, and that each connection keeps as the server has them.
const FIXED_SETTINGS: &str = "SELECT name, setting FROM pg_settings WHERE name IN ('array_nulls', \
    'default_text_search_config', 'lc_monetary', 'lc_numeric', 'lc_time', \
    'quote_all_identifiers', 'timezone_abbreviations', 'transform_null_equals', 'xmlbinary', \
    'xmloption')";

struct Catalog<'a>(&'a mut Connection);

fn list<'a>(values: impl IntoIterator<Item = &'a String>) -> String {
    format!(
        "ARRAY[{}]::text[]",
        values.into_iter().map(|value| quote_literal(value)).collect::<Vec<_>>().join(", ")
    )
}

/// SQL for whether an object of a catalog belongs to an extension.
fn from_extension(catalog: &str, oid: &str) -> String {
    format!(
        "EXISTS (SELECT FROM pg_depend WHERE classid = '{catalog}'::regclass \
         AND objid = {oid} AND deptype = 'e')"
    )
}

impl Catalog<'_> {
    async fn rows<const N: usize>(&mut self, sql: &str) -> Result<Vec<[String; N]>, EngineError> {
        // With many tables the server would compile the query, for longer than it takes to run.
        let sql = format!("SET LOCAL jit TO off; {sql}");
        let answer = match tokio::time::timeout(CATALOG_TIMEOUT, self.0.query(&sql)).await {
            Ok(Ok(answer)) => answer.map_err(EngineError::from),
            Ok(Err(error)) => Err(EngineError::from(error)),
            Err(elapsed) => Err(EngineError::Unreachable(elapsed.to_string())),
        };
        let sized = |row: Vec<String>| {
            <[String; N]>::try_from(row).map_err(|_| {
                EngineError::Protocol("a row does not fit its query".to_owned()).in_catalog()
            })
        };
        answer.map_err(EngineError::in_catalog)?.into_iter().map(sized).collect()
    }

    async fn vocabulary(
        &mut self,
        allow_functions: &[String],
    ) -> Result<(Vocabulary, String), EngineError> {
        let mut vocabulary = Vocabulary::default();
        let operators = self
            .rows::<5>(&format!(
                "SELECT nspname, oprname, {}, provolatile = 'i', proname
                 FROM pg_operator o JOIN pg_namespace n ON n.oid = oprnamespace \
                   JOIN pg_proc p ON p.oid = oprcode
                 WHERE o.oid >= 16384 ORDER BY 1",
                from_extension("pg_operator", "o.oid")
            ))
            .await?;
        let mut schemas: BTreeSet<String> = operators
            .iter()
            .filter(|[_, _, ext, ..]| ext == "t")
            .map(|[schema, ..]| schema.clone())
            .collect();
        schemas.remove("pg_catalog");
        let path: Vec<String> = std::iter::once("pg_catalog".to_owned()).chain(schemas).collect();

        let functions = self
            .rows::<3>(&format!(
                "SELECT nspname, proname, \
                   bool_and(p.oid < 16384 OR {} AND provolatile = 'i' AND NOT prosecdef)::text
                   || bool_or(p.oid >= 16384)::text
                 FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
                 WHERE nspname = ANY ({1}) OR proname = ANY ({2}) \
                   OR nspname || '.' || proname = ANY ({2})
                 GROUP BY 1, 2 ORDER BY nspname <> 'pg_catalog', nspname <> 'public', 1",
                from_extension("pg_proc", "p.oid"),
                list(&path),
                list(allow_functions),
            ))
            .await?;
        for entry in allow_functions {
            let found = functions
                .iter()
                .find(|[schema, name, _]| name == entry || format!("{schema}.{name}") == *entry);
            let [schema, name, _] = found.ok_or_else(|| {
                EngineError::options(format!(
                    "allow_functions names `{entry}`, which the engine does not have"
                ))
            })?;
            vocabulary.allowed_functions.insert((schema.clone(), name.clone()));
        }
        let on_path = || functions.iter().filter(|[schema, ..]| path.contains(schema));
        let doubtful: BTreeSet<&String> = on_path()
            .filter(|[.., facts]| facts.starts_with("false"))
            .map(|[_, name, _]| name)
            .collect();
        let trusted =
            on_path().filter(|[_, name, facts]| facts == "truetrue" && !doubtful.contains(name));
        vocabulary.extension_functions = trusted.map(|[_, name, _]| name.clone()).collect();

        // Where two types share a name, the one that the search path finds comes last and wins.
        let types = self
            .rows::<3>(&format!(
                "SELECT nspname, typname, typrelid = 0 AND {0}
                 FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace \
                 WHERE nspname = ANY ({1}) OR {0}
                 ORDER BY array_position({1}, nspname::text) DESC NULLS FIRST, 1",
                from_extension("pg_type", "t.oid"),
                list(&path)
            ))
            .await?;
        let from_extensions = types.iter().filter(|[.., extension]| extension == "t");
        vocabulary.open_types =
            from_extensions.map(|[schema, name, _]| (name.clone(), schema.clone())).collect();
        let types_on_path = types.iter().filter(|[schema, ..]| path.contains(schema));
        vocabulary.callable =
            Some(on_path().chain(types_on_path).map(|[_, name, _]| name.clone()).collect());

        let reachable = || operators.iter().filter(|[schema, ..]| path.contains(schema));
        for [schema, symbol, _, immutable, function] in
            reachable().filter(|[_, _, extension, ..]| extension != "t")
        {
            let comparison = COMPARISONS.contains(&symbol.as_str());
            if vocabulary.allowed_functions.iter().any(|(_, name)| name == function)
                || comparison && immutable == "t"
            {
                continue;
            }
            // IN, USING and CASE call these by name, with no way to say which schema is meant.
            if comparison {
                return Err(EngineError::Unsupported(format!(
                    "operator {symbol} in schema {schema}, which extensions share, calls \
                     `{function}`, which is not immutable: add it to allow_functions, or move \
                     the operator"
                )));
            }
            let shared =
                reachable().any(|[_, other, extension, ..]| other == symbol && extension == "t");
            vocabulary.untrusted_operators.insert(symbol.clone(), shared);
        }
        Ok((
            vocabulary,
            path.iter().map(|schema| quote_identifier(schema)).collect::<Vec<_>>().join(", "),
        ))
    }

    /// Describes each overload of the functions with these schemas and names.
    async fn signatures(
        &mut self,
        wanted: &BTreeSet<(String, String)>,
    ) -> Result<Vec<Arc<EngineFunction>>, EngineError> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let schemas = list(wanted.iter().map(|(schema, _)| schema));
        let names = list(wanted.iter().map(|(_, name)| name));
        let sql = format!(include_str!("functions.sql"), schemas = schemas, names = names);
        self.rows::<6>(&sql).await?.into_iter().map(functions::of).collect()
    }

    /// Describes the types with these schemas and names.
    async fn user_types(
        &mut self,
        wanted: &BTreeSet<(String, String)>,
    ) -> Result<Vec<UserType>, EngineError> {
        let schemas = list(wanted.iter().map(|(schema, _)| schema));
        let names = list(wanted.iter().map(|(_, name)| name));
        let sql = format!(include_str!("user_types.sql"), schemas = schemas, names = names);
        Ok(self.rows(&sql).await?.into_iter().map(user_type).collect())
    }

    /// Reads about the columns of the tables whose OIDs are in the SQL array `tables`.
    async fn columns(&mut self, tables: &str) -> Result<ColumnRows, EngineError> {
        let columns =
            self.rows::<8>(&format!(include_str!("columns.sql"), tables = tables)).await?;
        let used: BTreeSet<(&String, &String)> =
            columns.iter().map(|[_, _, _, oid, modifier, ..]| (oid, modifier)).collect();
        let types = list(used.iter().map(|(oid, _)| *oid));
        let modifiers = list(used.iter().map(|(_, modifier)| *modifier));
        let sql = format!(include_str!("column_types.sql"), types = types, modifiers = modifiers);
        let column_types = self.rows(&sql).await?;
        let sql = format!(include_str!("primary_keys.sql"), tables = tables);
        let primary_keys = self.rows(&sql).await?;
        let selective = self.rows(&format!(include_str!("selective.sql"), tables = tables)).await?;
        Ok(ColumnRows { columns, column_types, primary_keys, selective })
    }

    async fn tables(
        &mut self,
        requests: &[TableRequest],
    ) -> Result<HashMap<TableRequest, Result<Arc<Table>, Reason>>, EngineError> {
        let schemas: BTreeSet<&String> = requests.iter().map(|request| &request.schema).collect();
        let folded = |request: &TableRequest| truncate_name(&request.name).to_lowercase();
        let names: BTreeSet<String> = requests.iter().map(folded).collect();
        // The server folds the case of ASCII letters only.
        let relations = self
            .rows::<5>(&format!(
                "SELECT c.oid, nspname, relname, relkind IN ('v', 'f'),
                   has_schema_privilege(n.oid, 'USAGE') \
                   AND has_any_column_privilege(c.oid, 'SELECT')
                 FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                 WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname = ANY ({})
                   AND (lower(relname) = ANY ({}) OR relname !~ '^[ -~]*$')",
                list(schemas),
                list(&names),
            ))
            .await?;
        let mut by_name: HashMap<(&str, String), Vec<&[String; 5]>> = HashMap::new();
        for relation @ [_, schema, name, ..] in &relations {
            by_name.entry((schema, name.to_lowercase())).or_default().push(relation);
        }
        let pick = |request: &TableRequest| {
            let candidates = by_name.get(&(request.schema.as_str(), folded(request)));
            request
                .pick(candidates.map(Vec::as_slice).unwrap_or_default(), |[_, _, name, ..]| name)
                .copied()
        };
        let oids: BTreeSet<&String> =
            requests.iter().filter_map(|request| pick(request).ok()).map(|[oid, ..]| oid).collect();
        let oids = list(oids);
        let mut foreign_keys: HashMap<String, Vec<ForeignKey>> = HashMap::new();
        for row in self.rows(&format!(include_str!("foreign_keys.sql"), tables = oids)).await? {
            let (table, key) = foreign_key(row);
            foreign_keys.entry(table).or_default().push(key);
        }
        let column_rows = self.columns(&oids).await?;
        let columns = column_rows.by_table();
        let mut ignored_styles: HashMap<String, Vec<String>> = HashMap::new();
        let sql = format!(include_str!("styled_views.sql"), tables = oids);
        for [view, setting] in self.rows::<2>(&sql).await? {
            ignored_styles.entry(view).or_default().push(setting);
        }
        let mut lineage =
            lineage::of(self.rows(&format!(include_str!("lineage.sql"), tables = oids)).await?)?;
        let mut definitions = Views::default();
        if lineage.has_views() {
            let described = self.rows(&views::relations(&oids)).await?;
            definitions = Views::of(described, self.rows(views::CALLS).await?)?;
        }
        let mut table = |request| {
            let [oid, schema, name, is_view, readable] =
                pick(request).map_err(|problem| problem.to_string())?;
            if readable != "t" {
                return Err(format!("the engine's login may not read table `{name}`"));
            }
            let Columns { all, primary_key } =
                columns.get(oid.as_str()).cloned().unwrap_or_default();
            let mut table = Table::new(schema, name, all);
            table.primary_key = primary_key;
            table.is_view = is_view == "t";
            table.ignored_styles = ignored_styles.get(oid).cloned().unwrap_or_default();
            table.foreign_keys = foreign_keys.get(oid).cloned().unwrap_or_default();
            lineage.annotate(&mut table);
            definitions.annotate(oid, &mut table);
            Ok(Arc::new(table))
        };
        Ok(requests.iter().map(|request| (request.clone(), table(request))).collect())
    }
}

/// A row of `user_types.sql`.
fn user_type(row: [String; 14]) -> UserType {
    let [oid, array_oid, schema, name, kind, category, length, labels, rest @ ..] = row;
    let [base, receive, modifier, not_null, fields, extension] = rest;
    let mut ty = UserType::default();
    ty.oid = oid.parse().unwrap_or(0);
    ty.array_oid = array_oid.parse().unwrap_or(0);
    ty.schema = schema;
    ty.name = name;
    ty.kind = kind.parse().unwrap_or('b');
    ty.category = category.parse().unwrap_or('U');
    ty.length = length.parse().unwrap_or(-1);
    ty.labels = serde_json::from_str(&labels).unwrap_or_default();
    ty.base = base.parse().unwrap_or(0);
    ty.receive = receive;
    ty.modifier = modifier.parse().ok();
    ty.not_null = not_null == "t";
    ty.fields = serde_json::from_str(&fields).unwrap_or_default();
    ty.extension = serde_json::from_str(&extension).ok();
    ty
}

/// A row of `foreign_keys.sql`: the table's OID, and the key.
fn foreign_key(row: [String; 7]) -> (String, ForeignKey) {
    let [oid, columns, schema, table, referenced, is_of_partitions, is_unchecked] = row;
    let is_of_partitions = is_of_partitions == "t";
    let is_unchecked = is_unchecked == "t";
    let columns = serde_json::from_str(&columns).unwrap_or_default();
    let referenced = serde_json::from_str(&referenced).unwrap_or_default();
    (oid, ForeignKey { columns, schema, table, referenced, is_of_partitions, is_unchecked })
}
