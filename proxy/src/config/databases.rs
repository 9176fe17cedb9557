//! The entries under `databases`.

use std::collections::BTreeMap;
use std::path::Path;

use pactgate_contract::document::{Field, Fields, Findings};
use pactgate_contract::odcs::Pin;
use pactgate_engines::options::{CsvOptions, DateOrder, EngineConfig, LakeConfig};
use pactgate_sql::spelling::suggest;

use super::parts::Parts;
use super::units::size;
use super::values::{names, path, secret};
use super::{Database, Withheld};

const COMMON_KEYS: [&str; 7] =
    ["engine", "schema", "server", "contracts", "allow_functions", "pin", "accept_review"];
const LAKE_KEYS: &[&str] = &[
    "url",
    "user",
    "password",
    "password_file",
    "password_command",
    "token",
    "token_file",
    "token_command",
    "ca",
    "catalog",
    "pool_size",
    "key_table",
];
const POSTGRES_KEYS: &[&str] =
    &["url", "password_file", "password_command", "pool_size", "key_table"];
const EMBEDDED_KEYS: &[&str] = &["path", "memory_limit", "csv"];
const DEFAULT_POOL_SIZE: usize = 20;
const MAX_POOL_SIZE: usize = 10_000;
const DEFAULT_MEMORY_LIMIT: usize = 1 << 30;
/// The least `memory_limit`. Anything less is a number whose unit was forgotten.
const MIN_MEMORY_LIMIT: usize = 1_000_000;

/// Reads the databases that have no error, and withholds the others.
pub(super) fn read(
    parts: &mut Parts<'_>,
    folder: &Path,
    withheld: &mut Withheld,
    found: &mut Findings,
) -> BTreeMap<String, Database> {
    if let Some(all) = parts.fields.require("databases", "{shop: {engine: postgres, ...}}", found) {
        all.filled(found);
    }
    let (entries, doubled) = parts.entries("databases", found);
    let mut databases = BTreeMap::new();
    for entry in entries {
        match found.part(|found| database(entry, folder, found)) {
            (Some(database), true) if !doubled.contains(entry.key) => {
                databases.extend([(entry.key.to_owned(), database)])
            }
            _ => withheld.databases.extend([entry.key.to_owned()]),
        }
    }
    databases
}

fn database(field: Field<'_>, folder: &Path, found: &mut Findings) -> Option<Database> {
    // The engine decides which other keys there are.
    let engine = field.node.get("engine");
    let written = engine.and_then(|node| node.text()).unwrap_or_default().trim();
    let kind = written.to_ascii_lowercase();
    let own_keys = match kind.as_str() {
        "postgres" => POSTGRES_KEYS.to_vec(),
        "embedded" => EMBEDDED_KEYS.to_vec(),
        "trino" | "spark" => LAKE_KEYS.to_vec(),
        _ => [LAKE_KEYS, EMBEDDED_KEYS].concat(),
    };
    let keys = [COMMON_KEYS.as_slice(), own_keys.as_slice()].concat();
    let fields = field.fields_in_any_case(&keys, found)?;
    let pin = fields.get("pin").and_then(|field| Some(Pin::read(field, found)?.value));
    let accept_review =
        fields.get("accept_review").map(|field| names(field, found)).unwrap_or_default();
    let catalog = match kind.as_str() {
        "trino" | "spark" => fields
            .require("catalog", "lake", found)
            .and_then(|field| field.text(found))
            .map(|text| text.value),
        _ => None,
    };

    let mut text_or = |key: &str, default: &str| {
        let text = fields.get(key).and_then(|field| field.text(found));
        text.map_or_else(|| default.to_owned(), |text| text.value)
    };
    let schema = text_or("schema", "public");
    let server = text_or("server", field.key);
    let contracts = fields.require("contracts", "contracts", found);
    let contracts = contracts.map(|list| list.filled(found).items(found)).unwrap_or_default();
    let contracts = contracts.into_iter().filter_map(|item| path(item, folder, found)).collect();
    let allow_functions =
        fields.get("allow_functions").map(|field| names(field, found)).unwrap_or_default();

    let key_table = fields.get("key_table").and_then(|field| {
        let most = if catalog.is_some() { 3 } else { 2 };
        let is_name =
            |text: &&str| text.split('.').count() <= most && !text.split('.').any(str::is_empty);
        field.parsed(found, "write `name` or `schema.name`", |text| {
            Some(text).filter(is_name).map(str::to_owned)
        })
    });
    let name = fields.require("engine", "postgres", found)?.text(found)?;
    let engine = match kind.as_str() {
        "postgres" => postgres(&fields, folder, found)?,
        "trino" => EngineConfig::Trino(lake(&fields, "http://127.0.0.1:8080", folder, found)?),
        "spark" => EngineConfig::Spark(lake(&fields, "hive2://127.0.0.1:10000", folder, found)?),
        "embedded" => embedded(&fields, folder, found)?,
        _ => {
            let hint = suggest(written, ["postgres", "trino", "spark", "embedded"]);
            found.error(name.span, format!("unknown engine `{written}`"), hint);
            return None;
        }
    };
    Some(Database {
        engine,
        catalog,
        pin,
        accept_review,
        schema,
        server,
        contracts,
        allow_functions,
        key_table,
        tagged: BTreeMap::new(),
    })
}

fn pool_size(fields: &Fields<'_>, found: &mut Findings) -> usize {
    let hint = format!("give a number of connections, from 1 to {MAX_POOL_SIZE}");
    let fits =
        |text: &str| text.parse::<usize>().ok().filter(|size| (1..=MAX_POOL_SIZE).contains(size));
    fields
        .get("pool_size")
        .and_then(|field| field.parsed(found, &hint, fits))
        .unwrap_or(DEFAULT_POOL_SIZE)
}

fn lake(
    fields: &Fields<'_>,
    example: &str,
    folder: &Path,
    found: &mut Findings,
) -> Option<LakeConfig> {
    let pool_size = pool_size(fields, found);
    let [password, token] =
        ["password", "token"].map(|key| super::credential::credential(fields, key, folder, found));
    let ca = fields.get("ca").and_then(|field| path(field, folder, found));
    let user = fields.require("user", "pactgate", found).and_then(|field| field.text(found));
    let field = fields.require("url", example, found)?;
    let url = secret(field, found)?.expose().to_owned();
    if url.contains('@') || !url.get(..4).is_some_and(|scheme| example.starts_with(scheme)) {
        let hint = format!("write it as `{example}`, with credentials under `user` and `password`");
        found.error(field.node.span, "`url` is not an address of this engine", hint);
    }
    Some(LakeConfig { url, user: user?.value, password, token, ca, pool_size })
}

fn postgres(fields: &Fields<'_>, folder: &Path, found: &mut Findings) -> Option<EngineConfig> {
    let pool_size = pool_size(fields, found);
    let example = "postgres://reader@127.0.0.1:5432/shop";
    let field = fields.require("url", example, found)?;
    let url = secret(field, found)?;
    if !matches!(url.expose().split_once("://"), Some(("postgres" | "postgresql", _))) {
        let message = "`url` does not start with `postgres://` or `postgresql://`";
        found.error(field.node.span, message, format!("write it as `{example}`"));
    }
    let password = super::credential::credential(fields, "password", folder, found);
    Some(EngineConfig::Postgres { url, password, pool_size })
}

fn embedded(fields: &Fields<'_>, folder: &Path, found: &mut Findings) -> Option<EngineConfig> {
    let hint = "give a size of 1MB or more with its unit, as in `512MB` or `2GiB`";
    let fits = |text: &str| size(text).filter(|bytes| *bytes >= MIN_MEMORY_LIMIT);
    let memory_limit = fields.get("memory_limit").and_then(|field| field.parsed(found, hint, fits));
    let csv = fields.get("csv").and_then(|field| csv_options(field, found));
    Some(EngineConfig::Embedded {
        path: path(fields.require("path", "data", found)?, folder, found)?,
        memory_limit: memory_limit.unwrap_or(DEFAULT_MEMORY_LIMIT),
        csv: csv.unwrap_or_default(),
    })
}

fn csv_options(field: Field<'_>, found: &mut Findings) -> Option<CsvOptions> {
    let keys = ["date_order", "decimal", "delimiter", "encoding"];
    let fields = field.fields_in_any_case(&keys, found)?;
    let date_order = fields.get("date_order").and_then(|field| {
        field.parsed(found, "write `dmy` or `mdy`", |text| match text.to_lowercase().as_str() {
            "dmy" => Some(DateOrder::Dmy),
            "mdy" => Some(DateOrder::Mdy),
            _ => None,
        })
    });
    let decimal = fields.get("decimal").and_then(|field| {
        field.parsed(found, "write \".\" or \",\"", |text| {
            text.parse::<char>().ok().filter(|mark| matches!(mark, '.' | ','))
        })
    });
    let encoding = fields.get("encoding").and_then(|field| {
        field.parsed(found, "name one such as `utf-8`, `windows-1252` or `shift_jis`", |text| {
            encoding_rs::Encoding::for_label_no_replacement(text.as_bytes())
                .map(|_| text.to_owned())
        })
    });
    let delimiter = fields.get("delimiter").and_then(|field| delimiter(field, found));
    Some(CsvOptions { date_order, decimal, delimiter, encoding })
}

fn delimiter(field: Field<'_>, found: &mut Findings) -> Option<u8> {
    // White space counts as no value everywhere else.
    if let Some(blank @ ("\t" | " ")) = field.node.text() {
        return blank.bytes().next();
    }
    let hint = "write one character in quotes, such as \";\" or \"|\", or `tab`";
    field.parsed(found, hint, |text| match text.to_ascii_lowercase().as_bytes() {
        b"tab" | b"\\t" => Some(b'\t'),
        [byte] if *byte != b'"' && !byte.is_ascii_alphanumeric() => Some(*byte),
        _ => None,
    })
}
