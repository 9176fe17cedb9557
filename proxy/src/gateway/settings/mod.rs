//! A session's values of the settings that are `allowed`. Only the time zone reaches an engine.

mod allowed;

use std::sync::Arc;
use std::time::Duration;

use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::{Isolation, quote_if_needed};

use crate::policy::UserAccess;
pub(crate) use allowed::PURPOSE;
use allowed::{Accepts, DEFINITIONS, check_purpose, find, invalid, milliseconds};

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
    /// A reset or a rollback can leave any here. The one in force is the connection's.
    pub(super) purpose: Option<String>,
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
            PURPOSE => self.purpose = Some(text.clone()).filter(|purpose| !purpose.is_empty()),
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
        purposes: &[String],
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
        for (name, value) in requested {
            settings.set(name, Some(value), false, purposes)?;
        }
        Ok(Self { initial: Arc::clone(&settings.current), ..settings })
    }

    pub fn current(&self) -> &Arc<Values> {
        &self.current
    }

    /// Sets a setting, or with `None` resets it. `purposes` are those of the acting user.
    pub(super) fn set(
        &mut self,
        name: &str,
        value: Option<&str>,
        local: bool,
        purposes: &[String],
    ) -> Result<(), SqlError> {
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
        if name == PURPOSE {
            check_purpose(value.unwrap_or_default(), purposes)?;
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

    /// Clears the purpose, now and for after the transaction, unless it is one of `kept`.
    pub(super) fn clear_purpose_unless(&mut self, kept: &[String]) -> Result<(), SqlError> {
        for values in [&mut self.lasting, &mut self.current] {
            if values.purpose.as_ref().is_some_and(|purpose| !kept.contains(purpose)) {
                Arc::make_mut(values).put(PURPOSE, String::new())?;
            }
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
