//! The statements that the proxy answers itself.

use pactgate_engines::engine::Failure;
use pactgate_engines::net::wire::{Column, write_row};
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::{Command, Isolation, Utility, quote_if_needed};

use super::Session;
use super::replies::{Replies, Severity, text_column};
use super::utility::Binding;
use crate::gateway::Enclosing;

/// Whether it may run in a transaction that has failed.
pub(super) fn ends_failure(command: &Command) -> bool {
    matches!(command, Command::Commit | Command::Rollback | Command::RollbackTo(_))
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
            Command::Begin { mode, start } => self
                .begin(mode.isolation)
                .map(|()| if *start { "START TRANSACTION" } else { "BEGIN" }),
            Command::Commit => Ok(self.finish(true).await),
            Command::Rollback => Ok(self.finish(false).await),
            Command::Savepoint(name) => self.savepoint(name).map(|()| "SAVEPOINT"),
            Command::Release(name) => self.unwind(name, false).await.map(|()| "RELEASE"),
            Command::RollbackTo(name) => self.unwind(name, true).await.map(|()| "ROLLBACK"),
            Command::SetTransaction(mode) => {
                self.connection.set_isolation(mode.isolation).map(|()| "SET")
            }
            Command::Set { name, value, local } => {
                let item = |item: &String| {
                    if name == "search_path" { quote_if_needed(item) } else { item.clone() }
                };
                let value = value
                    .as_ref()
                    .map(|items| items.iter().map(item).collect::<Vec<_>>().join(", "));
                self.set(name, value.as_deref(), *local).map(|()| "SET")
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
        match value.and_then(Isolation::named) {
            _ if name.eq_ignore_ascii_case("role") => self.connection.set_role(value, local),
            _ if name.eq_ignore_ascii_case("session_authorization") => {
                self.connection.set_role(None, local)?;
                self.connection.set(name, value, local)
            }
            level @ Some(_) if name == "transaction_isolation" => {
                self.connection.set_isolation(level)
            }
            _ => self.connection.set(name, value, local),
        }
    }

    fn show(&mut self, name: Option<&str>) -> Result<(), SqlError> {
        let isolation = self.connection.isolation().name();
        let values = self.connection.settings.current();
        let shown: Vec<_> = match name {
            Some(name) => vec![values.get(name)?],
            None => values.all().collect(),
        };
        for (setting, value) in shown {
            let value = if setting == "transaction_isolation" { isolation } else { value };
            let cells = if name.is_some() { vec![value] } else { vec![setting, value, ""] };
            write_row(&mut self.wire.output, cells.into_iter().map(|cell| Some(cell.as_bytes())));
        }
        Ok(())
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
        let least = self
            .connection
            .settings
            .current()
            .get("client_min_messages")
            .map_or("", |(_, level)| level);
        least != "error" && (least != "warning" || severity == Severity::Warning)
    }

    pub(super) fn notify(&mut self, severity: Severity, state: SqlState, message: &str) {
        if self.is_wanted(severity) {
            self.wire.report(severity, &SqlError::new(state, message), "");
        }
    }
}
