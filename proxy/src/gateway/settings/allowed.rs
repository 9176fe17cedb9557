//! The allow-list of settings, and the values that each accepts.

use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::{Isolation, truncate_name};
use pactgate_sql::value::Zone;

/// The setting by which a session declares why it reads.
pub(crate) const PURPOSE: &str = "pactgate.purpose";

/// What a setting may be set to.
#[derive(Clone, Copy)]
pub(super) enum Accepts {
    /// Any of these, in any letter case.
    OneOf(&'static [&'static str]),
    /// Only spellings of the value that it has. Results and policies rely on that value.
    Only(&'static [&'static str]),
    Checked(fn(&str) -> Result<String, SqlError>),
    Nothing,
}

pub(super) struct Definition {
    pub name: &'static str,
    pub default: &'static str,
    pub accepts: Accepts,
    /// Whether the client is told when it changes.
    pub reported: bool,
}

const fn setting(name: &'static str, default: &'static str, accepts: Accepts) -> Definition {
    Definition { name, default, accepts, reported: false }
}

const fn reported(name: &'static str, default: &'static str, accepts: Accepts) -> Definition {
    Definition { name, default, accepts, reported: true }
}

const TRUE: &[&str] = &["on", "true", "yes", "1"];
const BOOLEAN: Accepts = Accepts::OneOf(&["on", "off", "true", "false", "yes", "no", "1", "0"]);
const TIMEOUT: Accepts = Accepts::Checked(|text| {
    milliseconds(text).map(|_| text.trim().to_owned()).map_err(|_| invalid("timeout", text))
});
const LEVELS: &[&str] = &[
    "debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "info", "notice", "warning",
    "error",
];

pub(super) static DEFINITIONS: [Definition; 37] = [
    reported("application_name", "", Accepts::Checked(printable)),
    setting("block_size", "8192", Accepts::Nothing),
    setting("bytea_output", "hex", Accepts::Only(&[])),
    reported("client_encoding", "UTF8", Accepts::Checked(encoding)),
    setting("client_min_messages", "notice", Accepts::OneOf(LEVELS)),
    reported(
        "DateStyle",
        "ISO, MDY",
        Accepts::Only(&["iso", "mdy", "iso,mdy", "iso, us", "iso,us"]),
    ),
    setting("default_table_access_method", "heap", Accepts::Only(&[])),
    setting("default_tablespace", "", Accepts::Only(&[])),
    setting("default_transaction_isolation", "read committed", Accepts::Checked(isolation)),
    reported("default_transaction_read_only", "on", Accepts::Only(TRUE)),
    // Each of these prints the shortest text that reads back exactly.
    setting("extra_float_digits", "1", Accepts::OneOf(&["1", "2", "3"])),
    setting("idle_in_transaction_session_timeout", "0", TIMEOUT),
    reported("in_hot_standby", "off", Accepts::Nothing),
    reported("integer_datetimes", "on", Accepts::Nothing),
    reported("IntervalStyle", "postgres", Accepts::Only(&[])),
    reported("is_superuser", "off", Accepts::Nothing),
    setting("jit", "off", BOOLEAN),
    setting("lc_collate", "C", Accepts::Nothing),
    setting("lc_ctype", "C", Accepts::Nothing),
    // Accepted because tools set it on connecting, and not enforced.
    setting("lock_timeout", "0", TIMEOUT),
    setting("max_function_args", "100", Accepts::Nothing),
    setting("max_identifier_length", "63", Accepts::Nothing),
    setting("max_index_keys", "32", Accepts::Nothing),
    setting(PURPOSE, "", Accepts::Checked(|purpose| Ok(purpose.to_owned()))),
    setting("role", "none", Accepts::Only(&[])),
    setting("row_security", "on", Accepts::Only(TRUE)),
    setting("search_path", "", Accepts::Checked(|list| Ok(list.to_owned()))),
    reported("server_encoding", "UTF8", Accepts::Nothing),
    reported("server_version", "", Accepts::Nothing),
    setting("server_version_num", "", Accepts::Nothing),
    reported("session_authorization", "", Accepts::Only(&[])),
    reported("standard_conforming_strings", "on", Accepts::Only(TRUE)),
    setting(
        "statement_timeout",
        "0",
        Accepts::Checked(|text| milliseconds(text).map(|_| text.trim().to_owned())),
    ),
    setting("synchronize_seqscans", "on", BOOLEAN),
    reported("TimeZone", "", Accepts::Checked(|name| Ok(Zone::parse_setting(name)?.name()))),
    setting("transaction_isolation", "read committed", Accepts::Checked(isolation)),
    setting("transaction_read_only", "on", Accepts::Only(TRUE)),
];

pub(super) fn invalid(name: &str, value: &str) -> SqlError {
    SqlError::new(
        SqlState::INVALID_PARAMETER_VALUE,
        format!("invalid value for parameter \"{name}\": \"{value}\""),
    )
}

/// Refuses a purpose that is not among those allowed, in the same words whether it exists or not.
pub(super) fn check_purpose(purpose: &str, allowed: &[String]) -> Result<(), SqlError> {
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

fn printable(text: &str) -> Result<String, SqlError> {
    Ok(truncate_name(text).replace(|c: char| !c.is_ascii() || c.is_ascii_control(), "?"))
}

/// Accepts UTF-8, and `SQL_ASCII`, to which Postgres too sends its own bytes unconverted.
fn encoding(name: &str) -> Result<String, SqlError> {
    match name.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase().as_str() {
        "utf8" | "unicode" => Ok("UTF8".to_owned()),
        "sqlascii" => Ok("SQL_ASCII".to_owned()),
        _ => Err(SqlError::unsupported("a client_encoding other than UTF8")),
    }
}

fn isolation(name: &str) -> Result<String, SqlError> {
    Isolation::named(name)
        .map(|level| level.name().to_owned())
        .ok_or_else(|| invalid("transaction_isolation", name))
}

pub(super) fn milliseconds(text: &str) -> Result<u64, SqlError> {
    let digits = text.trim().trim_end_matches(char::is_alphabetic);
    let unit = match text.trim().strip_prefix(digits) {
        Some("" | "ms") => Some(1),
        Some("s") => Some(1000),
        Some("min") => Some(60_000),
        Some("h") => Some(3_600_000),
        Some("d") => Some(86_400_000),
        _ => None,
    };
    let total =
        digits.trim().parse::<u32>().ok().zip(unit).map(|(count, unit)| u64::from(count) * unit);
    total
        .filter(|total| i32::try_from(*total).is_ok())
        .ok_or_else(|| invalid("statement_timeout", text))
}

pub(super) fn find(name: &str) -> Result<(usize, &'static Definition), SqlError> {
    DEFINITIONS
        .iter()
        .enumerate()
        .find(|(_, known)| known.name.eq_ignore_ascii_case(name))
        .ok_or_else(|| {
            let hint = if name.to_ascii_lowercase().starts_with("pactgate.") {
                "Pactgate's only setting of its own is pactgate.purpose."
            } else {
                "SHOW ALL lists the settings that Pactgate has."
            };
            SqlError::new(
                SqlState::UNDEFINED_OBJECT,
                format!("unrecognized configuration parameter \"{name}\""),
            )
            .with_hint(hint)
        })
}
