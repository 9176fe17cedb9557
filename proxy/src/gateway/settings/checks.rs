//! What a setting takes, beyond what its type does.

use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::settings::{Definition, invalid, unreadable};
use pactgate_sql::syntax::truncate_name;
use pactgate_sql::value::Zone;

use super::encoding::encoding_named;
use super::{PURPOSE, Values};

/// Settings that would change an answer, and that no engine is told of. They keep their values.
const FIXED: [&str; 13] = [
    "array_nulls",
    "default_text_search_config",
    "default_with_oids",
    "exit_on_error",
    "lc_monetary",
    "lc_numeric",
    "lc_time",
    "quote_all_identifiers",
    "standard_conforming_strings",
    "timezone_abbreviations",
    "transform_null_equals",
    "xmlbinary",
    "xmloption",
];

const MAX_SCHEMAS: usize = 1000;

/// The value that a setting gets when it is set to `value`, as `pg_settings` has it.
pub(super) fn checked(
    definition: &'static Definition,
    value: &str,
    current: &Values,
    purposes: &[String],
) -> Result<String, SqlError> {
    let name = definition.name;
    let held = current.setting(definition);
    let text = definition.read(value)?;
    let fixed = || SqlError::unsupported(format_args!("setting {name} to anything but \"{held}\""));
    let only = |is_valid: bool, text: String| match is_valid {
        true => Ok(text),
        false => Err(invalid(name, value)),
    };
    let is_list_of = |words: [&str; 2]| {
        let is_word = |item: &str| words.iter().any(|word| word.eq_ignore_ascii_case(item.trim()));
        value.is_empty() || value.split(',').all(is_word)
    };
    match name {
        PURPOSE => check_purpose(value, purposes).map(|()| text),
        "role" | "session_authorization" if current.get("session_authorization")?.1 != value => {
            let message = format!("permission denied to set role \"{value}\"");
            Err(SqlError::new(SqlState::INSUFFICIENT_PRIVILEGE, message))
        }
        "role" | "transaction_read_only" => Ok(held.to_owned()),
        "DateStyle" | "IntervalStyle" | "bytea_output" | "extra_float_digits" => {
            let mut style = current.style;
            style.set(name, &text)
        }
        "TimeZone" if value == held => Ok(text),
        "TimeZone" => Zone::setting_name(value),
        "client_encoding" => encoding_named(value).map(|(known, _)| known.to_owned()),
        "application_name" => Ok(printable(value, current.major)),
        "search_path" if value.matches(',').count() >= MAX_SCHEMAS => {
            let message = format!("search_path can name at most {MAX_SCHEMAS} schemas");
            Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message))
        }
        "search_path" => only(value.matches('"').count().is_multiple_of(2), text),
        "default_tablespace" => only(matches!(value, "" | "pg_default"), text),
        "default_table_access_method" => only(value == "heap", text),
        "createrole_self_grant" => only(is_list_of(["set", "inherit"]), text),
        "restrict_nonsystem_relation_kind" => only(is_list_of(["view", "foreign-table"]), text),
        "seed" => Err(SqlError::unsupported("setting the seed of random()")),
        // `on` and `safe_encoding` differ only in encodings that no client can have.
        "backslash_quote" if text == "off" => Err(fixed()),
        _ if !FIXED.contains(&name) => Ok(text),
        _ if meaning(&text) != meaning(held) => Err(fixed()),
        _ if name.starts_with("lc_") => Ok(text),
        _ => Ok(held.to_owned()),
    }
}

/// One spelling for all those of a locale or of a text search configuration.
fn meaning(value: &str) -> String {
    match value.to_ascii_lowercase().replace("utf-8", "utf8").trim_start_matches("pg_catalog.") {
        "posix" | "c.utf8" => "c".to_owned(),
        other => other.to_owned(),
    }
}

/// Refuses a name that cannot be a custom setting's.
pub(super) fn check_custom_name(name: &str, major: u32) -> Result<(), SqlError> {
    let starts = |letter: char| letter.is_ascii_alphabetic() || letter == '_' || !letter.is_ascii();
    let goes_on = |letter: char| starts(letter) || letter.is_ascii_digit() || letter == '$';
    match name.split_once('.') {
        None => Err(unreadable(name, major)),
        Some((prefix, _)) if prefix.eq_ignore_ascii_case("pactgate") => {
            Err(unreadable(name, major)
                .with_hint("Pactgate's only setting of its own is pactgate.purpose."))
        }
        _ if name.split('.').all(|part| part.starts_with(starts) && part.chars().all(goes_on)) => {
            Ok(())
        }
        _ => Err(SqlError::new(
            SqlState::INVALID_NAME,
            format!("invalid configuration parameter name \"{name}\""),
        )),
    }
}

/// Refuses a purpose that is not among those allowed, in the same words whether it exists or not.
fn check_purpose(purpose: &str, allowed: &[String]) -> Result<(), SqlError> {
    if purpose.is_empty() || allowed.iter().any(|held| held == purpose) {
        return Ok(());
    }
    let hint = match allowed {
        [] => "The current user has no purposes.".to_owned(),
        _ => format!("The current user's purposes: {}.", allowed.join(", ")),
    };
    let message = format!("permission denied to set purpose \"{purpose}\"");
    Err(SqlError::new(SqlState::INSUFFICIENT_PRIVILEGE, message).with_hint(hint))
}

fn printable(text: &str, major: u32) -> String {
    let shown = |byte: u8| match byte {
        b' '..=b'~' => char::from(byte).to_string(),
        _ if major < 16 => "?".to_owned(),
        _ => format!("\\x{byte:02x}"),
    };
    truncate_name(text).bytes().map(shown).collect()
}
