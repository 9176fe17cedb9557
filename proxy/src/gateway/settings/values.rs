//! One state of a session's settings. It holds only those that differ from the defaults.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use pactgate_engines::engine::Transaction;
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::settings::{Definition, Shown, Visibility, definitions, find, unreadable};
use pactgate_sql::syntax::Isolation;
use pactgate_sql::value::Style;

use super::PURPOSE;
use super::encoding::{Encoding, encoding_named};

/// The most custom settings, and the most bytes in all settings, of one session.
const MAX_CUSTOM: usize = 500;
const MAX_BYTES: usize = 256 << 10;

/// The settings whose changes a client is told of, each with the first version that tells.
const REPORTED: [(&str, u32); 15] = [
    ("application_name", 0),
    ("client_encoding", 0),
    ("DateStyle", 0),
    ("default_transaction_read_only", 0),
    ("in_hot_standby", 0),
    ("integer_datetimes", 0),
    ("IntervalStyle", 0),
    ("is_superuser", 0),
    ("scram_iterations", 16),
    ("search_path", 18),
    ("server_encoding", 0),
    ("server_version", 0),
    ("session_authorization", 0),
    ("standard_conforming_strings", 0),
    ("TimeZone", 0),
];

pub(super) fn default_of(definition: &Definition) -> &'static str {
    match definition.name {
        "client_encoding" | "server_encoding" => "UTF8",
        "default_transaction_read_only" | "transaction_read_only" => "on",
        "default_text_search_config" => "pg_catalog.english",
        "jit" => "off",
        "timezone_abbreviations" => "Default",
        _ => definition.boot.unwrap_or_default(),
    }
}

/// The value of a setting that is a mode of the transaction.
pub(crate) fn mode_of(transaction: Transaction, name: &str) -> Option<&'static str> {
    match name {
        "transaction_isolation" => Some(transaction.isolation.name()),
        "transaction_deferrable" => Some(if transaction.deferrable { "on" } else { "off" }),
        _ => None,
    }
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

/// Where a value came from.
#[derive(Clone, Copy, Debug)]
pub(super) enum Source {
    Default,
    /// The start-up message.
    Client,
    Session,
}

#[derive(Clone, Debug)]
struct Entry {
    /// Owned for a custom setting.
    name: Cow<'static, str>,
    text: Arc<str>,
    source: Source,
}

impl Entry {
    fn is_custom(&self) -> bool {
        matches!(self.name, Cow::Owned(_))
    }
}

/// A value for every setting, with those that each query needs at hand.
#[derive(Clone, Debug, Default)]
pub(crate) struct Values {
    entries: Vec<Entry>,
    /// The version of PostgreSQL whose settings these are.
    pub major: u32,
    pub search_path: Arc<[String]>,
    pub time_zone: String,
    pub style: Style,
    pub encoding: Encoding,
    pub statement_timeout: Option<Duration>,
    pub transaction_timeout: Option<Duration>,
    pub idle_transaction_timeout: Option<Duration>,
    pub idle_session_timeout: Option<Duration>,
    pub isolation: Option<Isolation>,
    pub deferrable: bool,
    pub role: Option<String>,
    /// A reset or a rollback can leave any here. The one in force is the connection's.
    pub purpose: Option<String>,
}

impl Values {
    pub(super) fn new(major: u32) -> Self {
        Self { major, ..Self::default() }
    }

    fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name.eq_ignore_ascii_case(name))
    }

    /// About how many bytes it holds.
    pub fn weight(&self) -> usize {
        let weight = |entry: &Entry| size_of::<Entry>() + entry.name.len() + entry.text.len();
        let schemas = self.search_path.iter().map(|name| 2 * size_of::<String>() + name.len());
        self.entries.iter().map(weight).chain(schemas).sum()
    }

    /// Refuses a value that there is no room for.
    pub(super) fn check_room(&self, name: &str, text: &str) -> Result<(), SqlError> {
        let replaced = self.entry(name).map(|entry| entry.name.len() + entry.text.len());
        let is_new_custom = replaced.is_none() && find(name, self.major).is_none();
        let custom = self.entries.iter().filter(|entry| entry.is_custom()).count();
        let message = if is_new_custom && custom >= MAX_CUSTOM {
            format!("a connection can have at most {MAX_CUSTOM} custom settings")
        } else if self.weight() + name.len() + text.len() > MAX_BYTES + replaced.unwrap_or(0) {
            format!("the settings of a connection can hold at most {MAX_BYTES} bytes")
        } else {
            return Ok(());
        };
        Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message))
    }

    /// Stores a value that has been checked.
    pub(super) fn put(&mut self, name: &str, text: &str, source: Source) -> Result<(), SqlError> {
        let known = find(name, self.major).map(|definition| definition.name);
        let limit = || text.parse().ok().filter(|ms: &u64| *ms > 0).map(Duration::from_millis);
        match known.unwrap_or_default() {
            "search_path" => self.search_path = schemas(text),
            "TimeZone" => text.clone_into(&mut self.time_zone),
            part @ ("DateStyle" | "IntervalStyle" | "bytea_output" | "extra_float_digits") => {
                self.style.set(part, text)?;
                // Any positive number prints alike, so such clients share an engine's sessions.
                self.style.extra_float_digits = self.style.extra_float_digits.min(1);
            }
            "client_encoding" => self.encoding = encoding_named(text)?.1,
            "statement_timeout" => self.statement_timeout = limit(),
            "transaction_timeout" => self.transaction_timeout = limit(),
            "idle_in_transaction_session_timeout" => self.idle_transaction_timeout = limit(),
            "idle_session_timeout" => self.idle_session_timeout = limit(),
            "default_transaction_isolation" => self.isolation = Isolation::named(text),
            "default_transaction_deferrable" => self.deferrable = text == "on",
            "role" => self.role = (text != "none").then(|| text.to_owned()),
            PURPOSE => self.purpose = (!text.is_empty()).then(|| text.to_owned()),
            _ => {}
        }
        let name = known.map_or_else(|| Cow::Owned(name.to_owned()), Cow::Borrowed);
        match self.entries.iter_mut().find(|entry| entry.name.eq_ignore_ascii_case(&name)) {
            Some(entry) => {
                entry.text = text.into();
                entry.source = source;
            }
            None => self.entries.push(Entry { name, text: text.into(), source }),
        }
        Ok(())
    }

    /// What a setting is here, and why. A custom one that is unknown is empty.
    pub(super) fn origin(&self, name: &str) -> (&str, Source) {
        let definition = find(name, self.major);
        match self.entry(definition.map_or(name, |definition| definition.name)) {
            Some(entry) => (entry.text.as_ref(), entry.source),
            None => (definition.map_or("", default_of), Source::Default),
        }
    }

    /// A value as `pg_settings` has it.
    pub(super) fn setting(&self, definition: &Definition) -> &str {
        self.entry(definition.name).map_or(default_of(definition), |entry| &entry.text)
    }

    /// Adds the custom settings of `later` that it lacks, as empty ones. In PostgreSQL a name stays
    /// known once it has been set.
    pub(super) fn remember(this: &mut Arc<Self>, later: &Self) {
        let count = |values: &Self| values.entries.iter().filter(|entry| entry.is_custom()).count();
        // Names are only ever added, so the same number means the same names.
        if count(this) == count(later) {
            return;
        }
        for entry in later.entries.iter().filter(|entry| entry.is_custom()) {
            if this.entry(&entry.name).is_none() {
                Arc::make_mut(this).entries.push(Entry { text: "".into(), ..entry.clone() });
            }
        }
    }

    /// The setting's name as Postgres spells it, and its value as `SHOW` prints it.
    pub fn get(&self, name: &str) -> Result<(&str, String), SqlError> {
        let found = match find(name, self.major) {
            Some(definition) => (definition.visibility != Visibility::Privileged)
                .then(|| (definition.name, definition.show(self.setting(definition)))),
            None => self.entry(name).map(|entry| (&*entry.name, entry.text.to_string())),
        };
        found.ok_or_else(|| unreadable(name, self.major))
    }

    /// Every setting that may be read. `initial` is what a reset returns to.
    pub(super) fn all(&self, initial: &Self, transaction: Transaction) -> Vec<Shown> {
        let readable = definitions(self.major)
            .filter(|definition| definition.visibility != Visibility::Privileged)
            .map(|definition| (definition.name, Some(definition)));
        let custom = self.entries.iter().filter(|entry| entry.is_custom());
        let shown = |(name, definition): (&str, Option<&'static Definition>)| {
            let (text, source) = self.origin(name);
            let text = mode_of(transaction, name).unwrap_or(text);
            let source = match source {
                Source::Default => "default",
                Source::Client => "client",
                Source::Session => "session",
            };
            Shown {
                name: name.to_owned(),
                shown: definition.map_or_else(|| text.to_owned(), |known| known.show(text)),
                setting: text.to_owned(),
                reset: initial.origin(name).0.to_owned(),
                source: source.to_owned(),
                definition: definition.filter(|known| known.visibility == Visibility::Listed),
            }
        };
        let mut all = Vec::from_iter(readable.map(&shown));
        all.extend(custom.map(|entry| shown((entry.name.as_ref(), None))));
        all
    }

    /// What a client must be told, if it was last told of `earlier`.
    pub fn changes_since<'a>(
        &'a self,
        earlier: Option<&'a Self>,
    ) -> impl Iterator<Item = (&'static str, &'a str)> {
        let reported = REPORTED.into_iter().filter(move |(_, since)| *since <= self.major);
        reported.map(move |(name, _)| (name, self.origin(name).0)).filter(move |(name, text)| {
            earlier.is_none_or(|earlier| earlier.origin(name).0 != *text)
        })
    }
}
