//! A client's SQL, governed for PostgreSQL, Trino and Spark.

#![no_main]

mod governed;

use std::sync::LazyLock;

use governed::{Engine, GRANTED, MASK_KEY};
use pactgate_engines::threads::on_server_stack;
use pactgate_sql::error::SqlError;
use pactgate_sql::syntax::Script;
use policy_compiler::Lake;

/// The hidden names, and the key: plain, in hexadecimal, and as HMAC's two pads.
static SECRETS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let padded =
        |pad: u8| MASK_KEY.bytes().map(|byte| format!("{:02x}", byte ^ pad)).collect::<String>();
    let plain = ["qztenant", "qzungranted", MASK_KEY].map(str::to_owned);
    plain.into_iter().chain([0, 0x36, 0x5c].map(padded)).collect()
});

static ENGINES: LazyLock<[Engine; 3]> =
    LazyLock::new(|| [None, Some(Lake::Trino), Some(Lake::Spark)].map(Engine::new));

/// The version of PostgreSQL with the most syntax.
const NEWEST_MAJOR: u32 = 18;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(sql) = std::str::from_utf8(bytes) {
        on_server_stack(|| check(sql));
    }
});

fn check(sql: &str) {
    // Without what lies between the parts of a name that the query puts together.
    let input = sql.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let script = match Script::new(sql) {
        Ok(script) => script,
        Err(error) => return check_error(&error, &input),
    };
    for statement in script.statements() {
        if let Err(error) = statement.command(NEWEST_MAJOR) {
            check_error(&error, &input);
        }
        for engine in ENGINES.iter() {
            match engine.govern(statement) {
                Ok(governed) => check_filters(&governed, &input),
                Err(error) => check_error(&error, &input),
            }
        }
    }
}

fn check_error(error: &SqlError, input: &str) {
    let text = format!("{error:?}").to_lowercase();
    for secret in SECRETS.iter().map(String::as_str) {
        assert!(!text.contains(secret) || input.contains(secret), "{secret} is in {error:?}");
    }
}

fn check_filters(governed: &str, input: &str) {
    for (_, table, filter) in GRANTED {
        // A client can put a table's name in a literal or an alias.
        let reads = governed.contains(table) && !input.contains(table);
        assert!(!reads || governed.contains(filter), "{table} has no filter in {governed}");
    }
}
