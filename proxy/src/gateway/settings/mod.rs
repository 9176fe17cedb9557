//! A session's settings, as transactions keep and restore them.
//!
//! `values` is one state of them, `checks` says what each takes, and `encoding` has the tables of
//! `client_encoding`. Only the time zone, the style and a transaction's modes reach an engine.

mod checks;
mod encoding;
mod values;

use std::sync::Arc;

use pactgate_engines::engine::Transaction;
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::settings::{Shown, find};
use pactgate_sql::syntax::quote_if_needed;

use crate::policy::UserAccess;
use checks::{check_custom_name, checked};
pub(crate) use encoding::{Encoding, Table, encoding_named};
use values::{Source, default_of};
pub(crate) use values::{Values, mode_of};

/// The setting by which a session declares why it reads.
pub(crate) const PURPOSE: &str = "pactgate.purpose";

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
        let mut values = Values::new(survey.major());
        let (major, minor) = survey.server_version.split_once('.').unwrap_or_default();
        let search_path = quote_if_needed(user_access.schema());
        let version_number = format!("{major}{minor:0>4}");
        let own = [
            ("search_path", search_path.as_str()),
            ("server_version", survey.server_version.as_str()),
            ("server_version_num", version_number.as_str()),
            ("session_authorization", user),
            ("TimeZone", survey.time_zone.as_str()),
        ];
        for (name, text) in own {
            values.put(name, text, Source::Default)?;
        }
        for (name, text) in &survey.settings {
            if find(name, values.major).is_some_and(|definition| default_of(definition) != text) {
                values.put(name, text, Source::Default)?;
            }
        }
        let values = Arc::new(values);
        let mut settings =
            Self { initial: Arc::clone(&values), lasting: Arc::clone(&values), current: values };
        for (name, value) in requested {
            let text = settings.admit(name, Some(value), true, purposes)?;
            Arc::make_mut(&mut settings.current).put(name, &text, Source::Client)?;
        }
        let Self { current, .. } = settings;
        Ok(Self { initial: Arc::clone(&current), lasting: Arc::clone(&current), current })
    }

    pub fn current(&self) -> &Arc<Values> {
        &self.current
    }

    /// About how many bytes a clone of it keeps from being freed.
    pub fn weight(&self) -> usize {
        let is_shared = Arc::ptr_eq(&self.lasting, &self.current);
        self.current.weight() + if is_shared { 0 } else { self.lasting.weight() }
    }

    /// Every setting that may be read.
    pub fn all(&self, transaction: Transaction) -> Vec<Shown> {
        self.current.all(&self.initial, transaction)
    }

    /// The text that a change would store, or why it is refused.
    fn admit(
        &self,
        name: &str,
        value: Option<&str>,
        at_start: bool,
        purposes: &[String],
    ) -> Result<String, SqlError> {
        let definition = find(name, self.current.major);
        match definition {
            None => check_custom_name(name, self.current.major)?,
            Some(definition) => definition.check_context(at_start)?,
        }
        let known = definition.map_or("", |definition| definition.name);
        if matches!(known, "role" | "session_authorization") && self.current.role.is_some() {
            return Err(SqlError::new(
                SqlState::INSUFFICIENT_PRIVILEGE,
                "only SET ROLE and RESET ROLE can change the role",
            ));
        }
        let text = match (definition, value) {
            (_, None) => self.initial.origin(name).0.to_owned(),
            (None, Some(value)) => value.to_owned(),
            (_, Some(none @ "none")) if known == "role" => none.to_owned(),
            (Some(definition), Some(value)) => checked(definition, value, &self.current, purposes)?,
        };
        self.current.check_room(name, &text)?;
        self.lasting.check_room(name, &text)?;
        Ok(text)
    }

    /// Sets a setting, or with `None` resets it, and gives the text that it now has. `purposes` are
    /// those of the acting user.
    pub(super) fn set(
        &mut self,
        name: &str,
        value: Option<&str>,
        local: bool,
        purposes: &[String],
    ) -> Result<String, SqlError> {
        let text = self.admit(name, value, false, purposes)?;
        let source = if value.is_some() { Source::Session } else { self.initial.origin(name).1 };
        self.put(name, &text, source, local).map(|()| text)
    }

    fn put(&mut self, name: &str, text: &str, source: Source, local: bool) -> Result<(), SqlError> {
        let is_shared = Arc::ptr_eq(&self.lasting, &self.current);
        Arc::make_mut(&mut self.current).put(name, text, source)?;
        match (local, is_shared) {
            (true, _) => Values::remember(&mut self.lasting, &self.current),
            (false, true) => self.lasting = Arc::clone(&self.current),
            (false, false) => Arc::make_mut(&mut self.lasting).put(name, text, source)?,
        }
        Ok(())
    }

    /// Sets the role. The caller has checked that the login may act as `role`.
    pub fn set_role(&mut self, role: Option<&str>, local: bool) -> Result<(), SqlError> {
        self.put("role", role.unwrap_or("none"), Source::Session, local)
    }

    /// Clears the purpose, now and for after the transaction, unless it is one of `kept`.
    pub(super) fn clear_purpose_unless(&mut self, kept: &[String]) -> Result<(), SqlError> {
        for values in [&mut self.lasting, &mut self.current] {
            if values.purpose.as_ref().is_some_and(|purpose| !kept.contains(purpose)) {
                Arc::make_mut(values).put(PURPOSE, "", Source::Default)?;
            }
        }
        Ok(())
    }

    /// Resets every setting but the role, as Postgres does.
    pub fn reset_all(&mut self) -> Result<(), SqlError> {
        Values::remember(&mut self.initial, &self.current);
        for values in [&mut self.lasting, &mut self.current] {
            if let Some(role) = std::mem::replace(values, Arc::clone(&self.initial)).role.clone() {
                Arc::make_mut(values).put("role", &role, Source::Session)?;
            }
        }
        Ok(())
    }

    /// Returns to what a transaction or a savepoint began with.
    pub fn restore(&mut self, earlier: Self) {
        let later = std::mem::replace(self, earlier).current;
        Values::remember(&mut self.lasting, &later);
        Values::remember(&mut self.current, &later);
    }

    /// Forgets what was set with `SET LOCAL`.
    pub fn commit(&mut self) {
        self.current = Arc::clone(&self.lasting);
    }
}
