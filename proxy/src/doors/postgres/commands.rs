//! The statements that the proxy answers itself.

use pactgate_engines::engine::Failure;
use pactgate_engines::net::wire::{Column, write_row};
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::settings::find;
use pactgate_sql::syntax::{Command, Isolation, TransactionMode, Utility, quote_if_needed};

use super::Session;
use super::replies::{Replies, Severity, text_column};
use super::transaction::outside_block;
use super::utility::Binding;
use crate::gateway::{Enclosing, mode_of};

/// The settings that `SET` takes several values for, and whether each of those is a name.
const LISTS: [(&str, bool); 6] = [
    ("createrole_self_grant", false),
    ("datestyle", false),
    ("local_preload_libraries", true),
    ("restrict_nonsystem_relation_kind", false),
    ("search_path", true),
    ("temp_tablespaces", true),
];

/// The one text that the values after `SET name` stand for.
fn joined(name: &str, items: &[String]) -> Result<String, SqlError> {
    match (LISTS.iter().find(|(list, _)| *list == name), items) {
        (Some((_, true)), _) => {
            Ok(items.iter().map(|item| quote_if_needed(item)).collect::<Vec<_>>().join(", "))
        }
        (Some(_), _) | (None, [_]) => Ok(items.join(", ")),
        (None, _) => Err(SqlError::new(
            SqlState::INVALID_PARAMETER_VALUE,
            format!("SET {name} takes only one argument"),
        )),
    }
}

/// Whether it may run in a transaction that has failed.
pub(super) fn ends_failure(command: &Command) -> bool {
    matches!(
        command,
        Command::Commit | Command::Rollback | Command::Chain { .. } | Command::RollbackTo(_)
    )
}

impl Session {
    /// A command's columns, or `None` if it gives no rows.
    pub(super) fn command_columns(
        &self,
        command: &Command,
    ) -> Result<Option<Vec<Column>>, SqlError> {
        Ok(match command {
            Command::Show(Some(name)) => {
                Some(vec![text_column(self.connection.settings.current().get(name)?.0)])
            }
            Command::Show(None) => Some(["name", "setting", "description"].map(text_column).into()),
            _ => None,
        })
    }

    /// Runs a statement that is not a query, and records it. `sql` is its recorded text.
    pub(super) async fn recorded_command(
        &mut self,
        command: &Command,
        sql: &str,
        binding: Option<Binding<'_>>,
    ) -> Result<(), Failure> {
        let unsent = self.wire.output.len();
        match command {
            Command::Utility(utility) => {
                // Any other that sends rows is recorded as its query.
                match **utility {
                    Utility::Fetch { .. } => {
                        self.connection.enclose(Enclosing::Fetch(sql.to_owned()))
                    }
                    Utility::Copy(..) => self.connection.enclose(Enclosing::Copy(sql.to_owned())),
                    _ => {}
                }
                self.utility(utility, binding).await?;
            }
            _ => self.command(command).await?,
        }
        Ok(self
            .connection
            .record_command(sql)
            .inspect_err(|_| self.wire.output.truncate(unsent))?)
    }

    /// Writes its rows, if it has any, and its tag.
    async fn command(&mut self, command: &Command) -> Result<(), SqlError> {
        if !ends_failure(command) {
            self.check_not_aborted()?;
        }
        let tag = match command {
            Command::Begin { mode, start } => {
                self.begin(*mode).map(|()| if *start { "START TRANSACTION" } else { "BEGIN" })
            }
            Command::Commit => Ok(self.finish(true).await),
            Command::Rollback => Ok(self.finish(false).await),
            Command::Chain { commit } => self.chain(*commit).await,
            Command::Savepoint(name) => self.savepoint(name).map(|()| "SAVEPOINT"),
            Command::Release(name) => self.unwind(name, false).await.map(|()| "RELEASE"),
            Command::RollbackTo(name) => self.unwind(name, true).await.map(|()| "ROLLBACK"),
            Command::SetTransaction(mode) => {
                self.warn_outside_block("SET TRANSACTION");
                self.connection.set_modes(*mode).map(|()| "SET")
            }
            Command::SetCharacteristics(mode) => self.set_characteristics(*mode).map(|()| "SET"),
            Command::Set { name, value, local } => {
                if *local {
                    self.warn_outside_block("SET LOCAL");
                }
                let value = value.as_ref().map(|items| joined(name, items)).transpose()?;
                self.set(name, value.as_deref(), *local).map(|()| "SET")
            }
            Command::SetFromCurrent { name, local } => {
                let value = self.shown(name)?;
                self.set(name, Some(&value), *local).map(|()| "SET")
            }
            Command::Reset(Some(name)) => self.set(name, None, false).map(|()| "RESET"),
            Command::Reset(None) => self.connection.settings.reset_all().map(|()| "RESET"),
            Command::Show(name) => self.show(name.as_deref()).map(|()| "SHOW"),
            Command::DiscardAll => self.discard_all().map(|()| "DISCARD ALL"),
            Command::Deallocate(Some(name)) => {
                self.prepared(name).map(|_| self.statements.remove(name)).map(|_| "DEALLOCATE")
            }
            Command::Deallocate(None) => {
                self.statements.retain(|name, _| name.is_empty());
                Ok("DEALLOCATE ALL")
            }
            _ => Err(SqlError::unsupported("this statement")),
        }?;
        self.wire.complete(tag);
        Ok(())
    }

    fn set(&mut self, name: &str, value: Option<&str>, local: bool) -> Result<(), SqlError> {
        match name {
            "role" => return self.connection.set_role(value, local),
            "session_authorization" => self.connection.set_role(None, local)?,
            "transaction_isolation" | "transaction_deferrable" => {
                let settings = self.connection.settings.current();
                let read = find(name, settings.major).zip(value);
                let text = match read {
                    Some((definition, value)) => definition.read(value)?,
                    None => settings.get(&format!("default_{name}"))?.1,
                };
                let isolation = Isolation::named(&text);
                let deferrable = isolation.is_none().then_some(text == "on");
                let mode = TransactionMode { isolation, deferrable, read_only: None };
                return self.connection.set_modes(mode);
            }
            _ => {}
        }
        self.connection.set(name, value, local)
    }

    fn set_characteristics(&mut self, mode: TransactionMode) -> Result<(), SqlError> {
        let word = |is_on| if is_on { "on" } else { "off" };
        let defaults = [
            ("default_transaction_isolation", mode.isolation.map(Isolation::name)),
            ("default_transaction_deferrable", mode.deferrable.map(word)),
            ("default_transaction_read_only", mode.read_only.map(word)),
        ];
        let mut given = defaults.into_iter().filter(|(_, value)| value.is_some());
        given.try_for_each(|(name, value)| self.connection.set(name, value, false))
    }

    fn warn_outside_block(&mut self, command: &str) {
        if !self.is_in_block() {
            let SqlError { state, message, .. } = outside_block(command);
            self.notify(Severity::Warning, state, &message);
        }
    }

    /// A setting's value, as `SHOW` prints it.
    fn shown(&mut self, name: &str) -> Result<String, SqlError> {
        match mode_of(self.connection.modes(), name) {
            Some(mode) => Ok(mode.to_owned()),
            None => Ok(self.connection.settings.current().get(name)?.1),
        }
    }

    fn show(&mut self, name: Option<&str>) -> Result<(), SqlError> {
        let rows = match name {
            Some(name) => vec![vec![self.shown(name)?]],
            None => {
                let modes = self.connection.modes();
                let all = self.connection.settings.all(modes).into_iter();
                let listed = all.filter(|setting| setting.definition.is_some());
                listed.map(|setting| vec![setting.name, setting.shown, String::new()]).collect()
            }
        };
        self.sending(|wire| {
            for row in &rows {
                write_row(&mut wire.output, row.iter().map(|cell| Some(cell.as_bytes())));
            }
        })
    }

    fn discard_all(&mut self) -> Result<(), SqlError> {
        if self.current_transaction().explicit {
            return Err(SqlError::new(
                SqlState::ACTIVE_TRANSACTION,
                "DISCARD ALL cannot run inside a transaction block",
            ));
        }
        self.connection.set_role(None, false)?;
        self.connection.settings.reset_all()?;
        self.statements.retain(|name, _| name.is_empty());
        self.close_portals(|_, _| true);
        Ok(())
    }

    /// Whether `client_min_messages` lets the client hear of something this severe.
    pub(super) fn is_wanted(&self, severity: Severity) -> bool {
        let (_, least) =
            self.connection.settings.current().get("client_min_messages").unwrap_or_default();
        least != "error" && (least != "warning" || severity == Severity::Warning)
    }

    pub(super) fn notify(&mut self, severity: Severity, state: SqlState, message: &str) {
        if self.is_wanted(severity) {
            self.report(severity, &SqlError::new(state, message), "");
        }
    }
}
