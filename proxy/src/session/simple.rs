//! The simple protocol: one `Query` message, with any number of statements.

use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::{Script, Statement};
use pgwire::messages::response::EmptyQueryResponse;
use policy_compiler::Context;

use super::Session;
use super::portal::{Job, Step};
use crate::config::Limits;
use crate::engine::{Arguments, Cursor, Delivery, Failure};
use crate::wire::{Frame, violation};

/// A client's text, if it is within the limits.
pub(super) fn script<'a>(sql: &'a str, limits: &Limits) -> Result<Script<'a>, SqlError> {
    if sql.len() > limits.statement_size {
        let message = format!("the statement is longer than {} bytes", limits.statement_size);
        return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    Script::within(sql, limits.sql)
}

impl Session {
    pub(super) async fn simple_query(&mut self, frame: Frame) -> Result<(), Failure> {
        self.statements.remove("");
        let text =
            frame.body.strip_suffix(&[0]).ok_or_else(|| violation("invalid string in message"));
        let sql = text.and_then(|text| std::str::from_utf8(text).map_err(|_| SqlError::not_utf8()));
        let outcome = match &sql {
            Ok(sql) => self.script(sql).await,
            Err(error) => Err(error.clone().into()),
        };
        if let Err(failure) = outcome {
            self.fail(failure, sql.unwrap_or_default())?;
        }
        self.sync().await
    }

    async fn script(&mut self, sql: &str) -> Result<(), Failure> {
        let script = script(sql, &self.config.limits)?;
        let count = script.statements().take(2).count();
        match count {
            0 => self.wire.send(&EmptyQueryResponse::new()),
            1 => {}
            // As in Postgres, a mistake of syntax anywhere means that nothing runs.
            _ => script.statements().enumerate().try_for_each(|(index, statement)| {
                statement.command().map(drop).inspect_err(|_| self.trail.take_up(index))
            })?,
        }
        for (index, statement) in script.statements().enumerate() {
            if index > 0 {
                self.trail.take_up(index);
            }
            if count > 1 {
                self.current_transaction().engine.lasting = true;
            }
            self.statement(statement, (sql, index)).await?;
            self.flush_if_full().await?;
        }
        Ok(())
    }

    async fn statement(
        &mut self,
        statement: Statement<'_>,
        source: (&str, usize),
    ) -> Result<(), Failure> {
        self.refresh()?;
        if !statement.is_query()
            && let Some(command) = statement.command()?
        {
            if let Some(columns) =
                self.command_columns(&command)?.filter(|_| !self.current_transaction().failed)
            {
                self.wire.describe(Some(columns));
            }
            return self.recorded_command(&command, &statement.recorded(), None).await;
        }
        self.check_not_aborted()?;
        let governed = self.govern(statement, Context::new(&self.search_path, &[]))?;
        let job = Job {
            governed: &governed,
            source,
            parameter_types: &[],
            promised: None,
            reused: false,
            time_zone: None,
        };
        let (_, rows) = self
            .run(job, Step::Open(&Arguments::default()), Cursor::default(), Delivery::Described)
            .await?;
        self.wire.complete(format!("SELECT {rows}"));
        Ok(())
    }
}
