//! The allow-list of settings. Only the time zone ever reaches an engine.

use std::sync::Arc;
use std::time::Duration;

use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::{Isolation, quote_if_needed, truncate_name};
use pactgate_sql::value::Zone;

use crate::policy::UserAccess;

/// What a setting may be set to.
#[derive(Clone, Copy)]
enum Accepts {
    /// Any of these, in any letter case.
    OneOf(&'static [&'static str]),
    /// Only spellings of the value that it has. Results and policies rely on that value.
    Only(&'static [&'static str]),
    Checked(fn(&str) -> Result<String, SqlError>),
    Nothing,
}

struct Definition {
    name: &'static str,
    default: &'static str,
    accepts: Accepts,
    /// Whether the client is told when it changes.
    reported: bool,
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

static DEFINITIONS: [Definition; 36] = [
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

fn invalid(name: &str, value: &str) -> SqlError {
    SqlError::new(
        SqlState::INVALID_PARAMETER_VALUE,
        format!("invalid value for parameter \"{name}\": \"{value}\""),
    )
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

fn milliseconds(text: &str) -> Result<u64, SqlError> {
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

/// The schemas in a search path. Nobody has a schema of their own, and `pg_catalog` always comes
/// first.
fn schemas(list: &str) -> Arc<[String]> {
    let mut names = Vec::new();
    let mut name = String::new();
    let mut quoted = false;
    let mut characters = list.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '"' if quoted && characters.next_if_eq(&'"').is_some() => name.push('"'),
            '"' => quoted = !quoted,
            _ if quoted => name.push(character),
            ',' => names.push(std::mem::take(&mut name)),
            _ if character.is_whitespace() => {}
            _ => name.push(character.to_ascii_lowercase()),
        }
    }
    names.push(name);
    names
        .into_iter()
        .filter(|name| !matches!(name.as_str(), "" | "$user" | "pg_catalog" | "pg_temp"))
        .collect()
}

fn find(name: &str) -> Result<(usize, &'static Definition), SqlError> {
    DEFINITIONS
        .iter()
        .enumerate()
        .find(|(_, known)| known.name.eq_ignore_ascii_case(name))
        .ok_or_else(|| {
            SqlError::new(
                SqlState::UNDEFINED_OBJECT,
                format!("unrecognized configuration parameter \"{name}\""),
            )
            .with_hint("SHOW ALL lists the settings that Pactgate has.")
        })
}

/// A value for every setting, with those that each query needs at hand.
#[derive(Clone, Debug, Default)]
pub(crate) struct Values {
    texts: Vec<String>,
    pub search_path: Arc<[String]>,
    pub time_zone: String,
    pub statement_timeout: Option<Duration>,
    pub idle_transaction_timeout: Option<Duration>,
    pub isolation: Option<Isolation>,
    pub role: Option<String>,
}

impl Values {
    fn put(&mut self, name: &str, text: String) -> Result<(), SqlError> {
        let (index, definition) = find(name)?;
        let limit = || milliseconds(&text).ok().filter(|ms| *ms > 0).map(Duration::from_millis);
        match definition.name {
            "search_path" => self.search_path = schemas(&text),
            "TimeZone" => self.time_zone.clone_from(&text),
            "statement_timeout" => self.statement_timeout = limit(),
            "idle_in_transaction_session_timeout" => self.idle_transaction_timeout = limit(),
            "role" => self.role = Some(text.clone()).filter(|role| role != "none"),
            "default_transaction_isolation" => self.isolation = Isolation::named(&text),
            _ => {}
        }
        let slot = self.texts.get_mut(index);
        *slot.ok_or_else(|| SqlError::internal("a setting has no value"))? = text;
        Ok(())
    }

    /// The setting's name as Postgres spells it, and its value.
    pub fn get(&self, name: &str) -> Result<(&'static str, &str), SqlError> {
        let (index, definition) = find(name)?;
        Ok((definition.name, self.texts.get(index).map_or("", String::as_str)))
    }

    pub fn all(&self) -> impl Iterator<Item = (&'static str, &str)> {
        DEFINITIONS
            .iter()
            .zip(&self.texts)
            .map(|(definition, text)| (definition.name, text.as_str()))
    }

    pub fn changes_since<'a>(
        &'a self,
        earlier: Option<&'a Self>,
    ) -> impl Iterator<Item = (&'static str, &'a str)> {
        let changed = move |(index, (_, text)): &(usize, (&str, &str))| {
            DEFINITIONS.get(*index).is_some_and(|definition| definition.reported)
                && earlier
                    .and_then(|earlier| earlier.texts.get(*index))
                    .is_none_or(|before| before != text)
        };
        self.all().enumerate().filter(changed).map(|(_, setting)| setting)
    }
}

/// A session's settings. They are cheap to clone, which is how a transaction or a savepoint keeps
/// what it may have to restore.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    /// As they were after login.
    initial: Arc<Values>,
    /// As they will be after the transaction.
    lasting: Arc<Values>,
    current: Arc<Values>,
}

impl Settings {
    pub fn new(
        user_access: &UserAccess,
        user: &str,
        requested: &[(String, String)],
    ) -> Result<Self, SqlError> {
        let survey = &user_access.database.survey;
        let mut values = Values {
            texts: DEFINITIONS.iter().map(|known| known.default.to_owned()).collect(),
            ..Values::default()
        };
        let (major, minor) = survey.server_version.split_once('.').unwrap_or_default();
        values.put("search_path", quote_if_needed(user_access.schema()))?;
        values.put("server_version", survey.server_version.clone())?;
        values.put("server_version_num", format!("{major}{minor:0>4}"))?;
        values.put("session_authorization", user.to_owned())?;
        values.put("TimeZone", survey.time_zone.clone())?;
        for (name, locale) in ["lc_collate", "lc_ctype"].into_iter().zip(&survey.locale) {
            values.put(name, locale.clone())?;
        }
        let values = Arc::new(values);
        let mut settings =
            Self { initial: Arc::clone(&values), lasting: Arc::clone(&values), current: values };
        requested.iter().try_for_each(|(name, value)| settings.set(name, Some(value), false))?;
        Ok(Self { initial: Arc::clone(&settings.current), ..settings })
    }

    pub fn current(&self) -> &Arc<Values> {
        &self.current
    }

    /// Sets a setting, or with `None` resets it.
    pub fn set(&mut self, name: &str, value: Option<&str>, local: bool) -> Result<(), SqlError> {
        let (_, definition) = find(name)?;
        let (name, initial) = self.initial.get(name)?;
        if matches!(name, "role" | "session_authorization") && self.current.role.is_some() {
            return Err(SqlError::new(
                SqlState::INSUFFICIENT_PRIVILEGE,
                "only SET ROLE and RESET ROLE can change the role",
            ));
        }
        if name == "role" && value.is_none_or(|value| value == "none") {
            return Ok(());
        }
        let among = |choices: &[&str], value: &str| {
            choices.iter().any(|choice| choice.eq_ignore_ascii_case(value.trim()))
        };
        let text = match (definition.accepts, value) {
            (Accepts::Nothing, _) => {
                return Err(SqlError::new(
                    SqlState::INSUFFICIENT_PRIVILEGE,
                    format!("parameter \"{name}\" cannot be changed"),
                ));
            }
            (_, None) => initial.to_owned(),
            (_, Some(value)) if value == initial => initial.to_owned(),
            (Accepts::Checked(check), Some(value)) => check(value)?,
            (Accepts::OneOf(choices), Some(value)) if among(choices, value) => {
                value.trim().to_lowercase()
            }
            (Accepts::OneOf(choices), Some(value)) => {
                return Err(invalid(name, value)
                    .with_hint(format!("Available values: {}.", choices.join(", "))));
            }
            (Accepts::Only(spellings), Some(value))
                if among(spellings, value) || among(&[definition.default], value) =>
            {
                return Ok(());
            }
            (Accepts::Only(_), Some(value)) => return self.refuse(name, initial, value),
        };
        if !local {
            Arc::make_mut(&mut self.lasting).put(name, text.clone())?;
        }
        Arc::make_mut(&mut self.current).put(name, text)
    }

    fn refuse(&self, name: &str, fixed: &str, value: &str) -> Result<(), SqlError> {
        Err(match name {
            "role" if self.initial.get("session_authorization")?.1 == value => return Ok(()),
            "role" | "session_authorization" => SqlError::new(
                SqlState::INSUFFICIENT_PRIVILEGE,
                format!("permission denied to set role \"{value}\""),
            ),
            _ if name.ends_with("read_only") => {
                SqlError::new(SqlState::READ_ONLY_TRANSACTION, "every transaction is read-only")
            }
            _ => SqlError::unsupported(format_args!("setting {name} to anything but \"{fixed}\"")),
        })
    }

    /// Sets the role. The caller has checked that the login may act as `role`.
    pub fn set_role(&mut self, role: Option<&str>, local: bool) -> Result<(), SqlError> {
        for values in [&mut self.current].into_iter().chain((!local).then_some(&mut self.lasting)) {
            Arc::make_mut(values).put("role", role.unwrap_or("none").to_owned())?;
        }
        Ok(())
    }

    /// Resets every setting but the role, as Postgres does.
    pub fn reset_all(&mut self) -> Result<(), SqlError> {
        for values in [&mut self.lasting, &mut self.current] {
            if let Some(role) = std::mem::replace(values, Arc::clone(&self.initial)).role.clone() {
                Arc::make_mut(values).put("role", role)?;
            }
        }
        Ok(())
    }

    /// Forgets what was set with `SET LOCAL`.
    pub fn commit(&mut self) {
        self.current = Arc::clone(&self.lasting);
    }
}
