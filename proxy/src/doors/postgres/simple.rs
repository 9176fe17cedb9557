//! The simple protocol: one `Query` message, with any number of statements.

use pactgate_engines::engine::{Arguments, Cursor, Failure};
use pactgate_engines::net::wire::{Frame, violation};
use pactgate_sql::error::SqlError;
use pactgate_sql::syntax::Statement;
use pgwire::messages::response::EmptyQueryResponse;

use super::replies::Replies;
use super::sink::Delivery;
use super::{Session, recode};
use crate::gateway::{Job, Step};

impl Session {
    pub(super) async fn simple_query(&mut self, frame: Frame) -> Result<(), Failure> {
        self.statements.remove("");
        let frame = recode::received(frame, self.encoding());
        let text = frame.as_ref().map_err(SqlError::clone).and_then(|frame| {
            frame.body.strip_suffix(&[0]).ok_or_else(|| violation("invalid string in message"))
        });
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
        let script = self.connection.script(sql)?;
        let major = self.connection.major();
        let count = script.statements().take(2).count();
        match count {
            0 => self.wire.send(&EmptyQueryResponse::new()),
            1 => {}
            // As in Postgres, a mistake of syntax anywhere means that nothing runs.
            _ => script.statements().enumerate().try_for_each(|(index, statement)| {
                statement.command(major).map(drop).inspect_err(|_| self.connection.take_up(index))
            })?,
        }
        for (index, statement) in script.statements().enumerate() {
            if index > 0 {
                self.connection.take_up(index);
            }
            if count > 1 {
                self.connection.prolong_transaction();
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
        self.connection.refresh()?;
        if !statement.is_query()
            && let Some(command) = statement.command(self.connection.major())?
        {
            if let Some(columns) =
                self.command_columns(&command)?.filter(|_| !self.current_transaction().failed)
            {
                self.sending(|wire| wire.describe(Some(columns)))?;
            }
            return self.recorded_command(&command, &statement.recorded(), None).await;
        }
        self.check_not_aborted()?;
        let governed = self.connection.govern(statement, None, &[])?;
        let job = Job::once(&governed, source);
        let (_, rows) = self
            .run(
                job,
                Step::Open(&Arguments::default()),
                Cursor::default(),
                Delivery::Described,
                &[],
            )
            .await?;
        self.wire.selected(rows);
        Ok(())
    }
}
