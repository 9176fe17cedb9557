//! `Describe` and `Execute`, the messages of the extended protocol that ask for an answer.

use std::sync::Arc;

use pactgate_engines::engine::{Failure, format_of};
use pactgate_engines::net::wire::Column;
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::{Command, Movement, Script};
use pgwire::messages::extendedquery::{Execute, PortalSuspended};
use pgwire::messages::response::EmptyQueryResponse;

use super::Session;
use super::portal::{Body, Prepared, State};
use super::replies::Replies;
use super::sink::Delivery;
use super::utility::Binding;

impl Session {
    pub(super) async fn description(
        &mut self,
        prepared: &Prepared,
    ) -> Result<(Vec<u32>, Option<Vec<Column>>), Failure> {
        self.check_may_run(prepared)?;
        Ok(match &prepared.body {
            Body::Empty => (prepared.parameter_types.clone(), None),
            Body::Command(Command::Utility(utility)) => {
                self.describe_utility(utility, &prepared.parameter_types).await?
            }
            Body::Command(command) => {
                (prepared.parameter_types.clone(), self.command_columns(command)?)
            }
            Body::Query(_) => {
                self.promise(prepared).await.map(|found| (found.parameters, Some(found.columns)))?
            }
        })
    }

    pub(super) async fn describe_portal(
        &mut self,
        name: &str,
        about: &mut Option<Arc<Prepared>>,
    ) -> Result<(), Failure> {
        let (name, portal) = self.take_portal(name)?;
        let unstarted = portal.scroll.is_none()
            && matches!((&portal.prepared.body, &portal.state), (Body::Query(_), State::Ready));
        let prepared = about.insert(Arc::clone(&portal.prepared));
        let formats = portal.arguments.result_formats.clone();
        self.portals.insert(name.clone(), portal);
        let executes_it = |(tag, body): (u8, &[u8])| {
            tag == b'E'
                && body.strip_prefix(name.as_bytes()).is_some_and(|rest| rest.starts_with(&[0]))
        };
        if unstarted
            && self.wire.peek().is_some_and(executes_it)
            && let Ok(Some(frame)) = self.wire.take()
        {
            return self.execute(&name, frame.decode::<Execute>()?.max_rows, true, about).await;
        }
        let (_, mut columns) = self.description(prepared).await?;
        columns
            .iter_mut()
            .flatten()
            .enumerate()
            .for_each(|(index, column)| column.format_code = format_of(&formats, index));
        Ok(self.sending(|wire| wire.describe(columns))?)
    }

    pub(super) async fn execute(
        &mut self,
        name: &str,
        max_rows: i32,
        describing: bool,
        about: &mut Option<Arc<Prepared>>,
    ) -> Result<(), Failure> {
        let (name, mut portal) = self.take_portal(name)?;
        let prepared = about.insert(Arc::clone(&portal.prepared));
        if let Err(error) = self.check_may_run(prepared).and_then(|()| self.check_style(&portal)) {
            self.portals.insert(name, portal);
            return Err(error.into());
        }
        if !matches!(self.wire.peek(), Some((b'S', _))) {
            self.connection.prolong_transaction();
        }
        self.resolve_execute(&mut portal).await?;
        let prepared = Arc::clone(&portal.prepared);
        let limit = u32::try_from(max_rows).unwrap_or(0);
        let delivery = if describing { Delivery::Described } else { Delivery::Rows };
        match &prepared.body {
            Body::Empty => self.wire.send(&EmptyQueryResponse::new()),
            Body::Command(command) if matches!(portal.state, State::Ready) => {
                let arguments = portal.arguments.clone();
                portal.state = State::Finished;
                self.portals.insert(name, portal);
                let binding =
                    Binding { types: &prepared.parameter_types, arguments: &arguments, limit };
                let sql = Script::new(&prepared.sql)?
                    .statements()
                    .map(|only| only.recorded())
                    .collect::<String>();
                return self.recorded_command(command, &sql, Some(binding)).await;
            }
            Body::Command(_) => {
                return Err(SqlError::new(
                    SqlState::NOT_IN_PREREQUISITE_STATE,
                    format!("portal \"{name}\" cannot be run"),
                )
                .into());
            }
            Body::Query(_) => {
                let ended = match portal.scroll.take() {
                    None => self.advance(&mut portal, limit, delivery).await?,
                    Some(scroll) => {
                        let wanted =
                            if limit == 0 { Movement::ToEnd } else { Movement::By(limit.into()) };
                        let rows = self.scroll(&mut portal, scroll, wanted, false).await?;
                        (limit == 0 || rows < u64::from(limit)).then_some(rows)
                    }
                };
                match ended {
                    Some(rows) => self.wire.selected(rows),
                    None => self.wire.send(&PortalSuspended::new()),
                }
            }
        }
        self.portals.insert(name, portal);
        Ok(())
    }
}
