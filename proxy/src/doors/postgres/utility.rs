//! Describes and runs the statements that wrap a query, for both protocols.

use std::sync::Arc;

use pactgate_engines::engine::{Arguments, Failure};
use pactgate_engines::net::wire::Column;
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::{Command, InnerQuery, Utility};

use super::Session;
use super::explain::plan_column;
use super::portal::{Body, Life, Portal, Prepared};
use super::replies::Replies;
use super::sink::Delivery;
use super::transaction::outside_block;

/// What the extended protocol adds to a statement.
#[derive(Clone, Copy)]
pub(super) struct Binding<'a> {
    pub types: &'a [u32],
    pub arguments: &'a Arguments,
    /// The most rows that `Execute` asked for, or 0 for all.
    pub limit: u32,
}

fn inner(query: &InnerQuery, types: &[u32], named: bool) -> Result<Prepared, SqlError> {
    Prepared::new(query.sql.clone(), types.to_vec(), named, None).map_err(|(error, _)| error)
}

/// The inner query, with the parameters that were bound to the statement around it.
fn bound(
    query: &InnerQuery,
    binding: Option<Binding<'_>>,
) -> Result<(Prepared, Arguments), SqlError> {
    let (prepared, arguments) = match binding {
        Some(binding) => (inner(query, binding.types, false)?, binding.arguments.clone()),
        None => (inner(query, &[], false)?, Arguments::default()),
    };
    if prepared.parameter_types.len() > arguments.values.len() {
        let message = format!("there is no parameter ${}", prepared.parameter_types.len());
        return Err(SqlError::new(SqlState::UNDEFINED_PARAMETER, message));
    }
    Ok((prepared, arguments))
}

/// Moves an error's position from the inner query to the client's text, if the query is in it.
fn placed(mut failure: Failure, utility: &Utility) -> Failure {
    let start = match utility {
        Utility::Declare { query, .. }
        | Utility::Prepare { query, .. }
        | Utility::Explain { query, .. }
        | Utility::Copy(query, _) => query.offset,
        _ => None,
    };
    if let Failure::Statement(error) = &mut failure {
        error.offset = error.offset.zip(start).map(|(offset, start)| start + offset);
    }
    failure
}

impl Session {
    /// Its parameters, and its columns if it gives rows.
    pub(super) async fn describe_utility(
        &mut self,
        utility: &Utility,
        types: &[u32],
    ) -> Result<(Vec<u32>, Option<Vec<Column>>), Failure> {
        let source = match utility {
            Utility::Declare { query, .. }
            | Utility::Explain { query, .. }
            | Utility::Copy(query, _)
                if !types.is_empty() =>
            {
                Some(Arc::new(inner(query, types, false)?))
            }
            Utility::Fetch { name, silent: false, .. } => {
                self.portals.get(name).map(|portal| Arc::clone(&portal.prepared))
            }
            Utility::Execute(name, _) => self.statements.get(name).cloned(),
            _ => None,
        };
        let found = match source {
            Some(prepared) => {
                Some(self.promise(&prepared).await.map_err(|failure| placed(failure, utility))?)
            }
            None => None,
        };
        if matches!(utility, Utility::Fetch { .. } | Utility::Execute(..)) {
            return Ok((types.to_vec(), found.map(|found| found.columns)));
        }
        let columns = match utility {
            Utility::Explain { json, .. } => Some(vec![plan_column(*json)]),
            _ => None,
        };
        Ok((found.map_or_else(|| types.to_vec(), |found| found.parameters), columns))
    }

    /// Turns a portal of `EXECUTE` into one of the statement that it names, which can be paged.
    pub(super) async fn resolve_execute(&mut self, portal: &mut Portal) -> Result<(), Failure> {
        let prepared = Arc::clone(&portal.prepared);
        if let Body::Command(Command::Utility(utility)) = &prepared.body
            && let Utility::Execute(name, constants) = utility.as_ref()
        {
            let target = self.bind_constants(name, constants).await;
            let target = target.map_err(|failure| placed(failure, utility))?;
            portal.prepared = target.prepared;
            portal.arguments.values = target.arguments.values;
            portal.arguments.value_formats = target.arguments.value_formats;
        }
        Ok(())
    }

    /// Writes its rows and its tag. Without a binding, it describes the rows first.
    pub(super) async fn utility(
        &mut self,
        utility: &Utility,
        binding: Option<Binding<'_>>,
    ) -> Result<(), Failure> {
        self.check_not_aborted()?;
        // Boxed, so that a session that never runs one is no larger for it.
        let outcome = Box::pin(self.run_utility(utility, binding)).await;
        outcome.map_err(|failure| placed(failure, utility))
    }

    /// Checks that each table could be read. Nothing is locked: no client can change a table, and
    /// the engine's own lock would keep a pooled connection.
    async fn lock(&mut self, tables: &[InnerQuery]) -> Result<(), Failure> {
        if !self.is_in_block() {
            return Err(outside_block("LOCK TABLE").into());
        }
        for table in tables {
            let governed = self.governed(&inner(table, &[], false)?).await?;
            self.connection.disclose(&governed)?;
            tokio::task::yield_now().await;
        }
        self.wire.complete("LOCK TABLE");
        Ok(())
    }

    async fn run_utility(
        &mut self,
        utility: &Utility,
        binding: Option<Binding<'_>>,
    ) -> Result<(), Failure> {
        match utility {
            Utility::Declare { name, binary, hold, scroll, query } => {
                let life = if *hold { Life::PastCommit } else { Life::Transaction };
                let (prepared, arguments) = bound(query, binding)?;
                self.declare(name, *binary, *scroll, life, prepared, arguments).await
            }
            Utility::Fetch { name, movement, silent } => {
                self.fetch(name, *movement, *silent, binding).await
            }
            Utility::Close(name) => Ok(self.close_cursor(name.as_deref())?),
            Utility::Prepare { name, types, query } => {
                let prepared = inner(query, types, true)?;
                self.prepare(name, prepared).await
            }
            Utility::Execute(name, constants) => {
                let mut portal = self.bind_constants(name, constants).await?;
                let rows = self.advance(&mut portal, 0, Delivery::Described).await?;
                self.wire.selected(rows.unwrap_or(0));
                Ok(())
            }
            Utility::Copy(query, options) => {
                let (prepared, arguments) = bound(query, binding)?;
                self.copy_out(&prepared, options, arguments).await
            }
            Utility::Explain { query, json } => {
                let (prepared, _) = bound(query, binding)?;
                self.explain(&prepared, *json, binding.is_none()).await
            }
            Utility::Lock(tables) => self.lock(tables).await,
            Utility::Nothing(tag) => {
                self.wire.complete(*tag);
                Ok(())
            }
        }
    }
}
