//! The extended protocol: `Parse`, `Bind`, `Describe`, `Execute` and `Close`.
//!
//! The engine is asked only when the client needs its answer, so the usual Parse, Bind, Describe
//! and Execute of one query cost a single round trip to it.

use std::sync::Arc;

use pactgate_engines::engine::{Arguments, Failure, format_of};
use pactgate_engines::net::wire::{Column, Frame, violation};
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::{Command, Movement, Script};
use pgwire::messages::data::ParameterDescription;
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete,
    PortalSuspended,
};
use pgwire::messages::response::EmptyQueryResponse;

use super::Session;
use super::commands::ends_failure;
use super::portal::{Body, Portal, Prepared, State};
use super::recode::{self, Layout};
use super::replies::Replies;
use super::sink::Delivery;
use super::utility::Binding;

fn too_many(what: &str, most: usize) -> SqlError {
    SqlError::new(
        SqlState::PROGRAM_LIMIT_EXCEEDED,
        format!("a connection can have at most {most} {what}"),
    )
}

impl Session {
    pub(super) async fn extended(&mut self, frame: Frame) -> Result<(), Failure> {
        let mut about = None;
        let Err(failure) = self.extended_message(frame, &mut about).await else { return Ok(()) };
        self.skipping = true;
        self.fail(failure, about.as_ref().map_or("", |prepared| &prepared.sql))?;
        // A client that sent Flush and no Sync is waiting for this.
        self.flush().await
    }

    /// `about` is set to the statement that an error's position would count in.
    async fn extended_message(
        &mut self,
        frame: Frame,
        about: &mut Option<Arc<Prepared>>,
    ) -> Result<(), Failure> {
        self.connection.refresh()?;
        let frame = recode::received(frame, self.encoding())?;
        match frame.tag {
            b'P' => self.parse(frame.with_strings(2)?.decode()?, about).await,
            b'B' => {
                let mut bind: Bind = frame.with_strings(2)?.decode()?;
                self.decode_parameters(&mut bind).await?;
                Ok(self.bind(bind, about)?)
            }
            b'C' => Ok(self.close(frame.decode()?)?),
            b'E' => {
                let Execute { name, max_rows, .. } = frame.decode()?;
                self.execute(&name.unwrap_or_default(), max_rows, false, about).await
            }
            _ => match frame.decode()? {
                Describe { target_type: b'S', name, .. } => {
                    let prepared = self.prepared(&name.unwrap_or_default())?;
                    let (parameters, columns) = self.description(about.insert(prepared)).await?;
                    self.wire.send(&ParameterDescription::new(parameters));
                    Ok(self.sending(|wire| wire.describe(columns))?)
                }
                Describe { target_type: b'P', name, .. } => {
                    self.describe_portal(&name.unwrap_or_default(), about).await
                }
                _ => Err(violation("invalid DESCRIBE message subtype").into()),
            },
        }
    }

    fn check_may_run(&mut self, prepared: &Prepared) -> Result<(), SqlError> {
        match &prepared.body {
            Body::Empty => Ok(()),
            Body::Command(command) if ends_failure(command) => Ok(()),
            _ => self.check_not_aborted(),
        }
    }

    /// Whether a new statement may have this name.
    pub(super) fn check_statement_name(&self, name: &str) -> Result<(), SqlError> {
        if self.statements.contains_key(name) {
            return Err(SqlError::new(
                SqlState::DUPLICATE_STATEMENT,
                format!("prepared statement \"{name}\" already exists"),
            ));
        }
        if self.statements.len() >= self.connection.limits().prepared_statements {
            return Err(too_many(
                "prepared statements",
                self.connection.limits().prepared_statements,
            ));
        }
        Ok(())
    }

    async fn parse(
        &mut self,
        Parse { name, query, type_oids, .. }: Parse,
        about: &mut Option<Arc<Prepared>>,
    ) -> Result<(), Failure> {
        let name = name.unwrap_or_default();
        if name.is_empty() {
            self.statements.remove("");
        } else {
            self.check_statement_name(&name)?;
        }
        let prepared = Prepared::new(query, type_oids, !name.is_empty(), Some(&self.connection))
            .map_err(|(error, sql)| {
                *about = Some(Arc::new(Prepared {
                    settings: None,
                    charge: None,
                    sql,
                    parameter_types: Vec::new(),
                    named: false,
                    body: Body::Empty,
                }));
                error
            })?;
        let prepared = about.insert(Arc::new(prepared.charged(self.connection.account())?));
        self.check_may_run(prepared)?;
        match (&prepared.body, self.wire.peek()) {
            // The engine is about to see it anyway.
            (Body::Query(_), Some((b'D', _))) => drop(self.governed(prepared).await?),
            (Body::Query(_), Some((b'B', _))) if name.is_empty() => {
                drop(self.governed(prepared).await?)
            }
            (Body::Query(_), _) => drop(self.promise(prepared).await?),
            _ => {}
        }
        self.statements.insert(name, Arc::clone(prepared));
        self.wire.send(&ParseComplete::new());
        Ok(())
    }

    /// Turns parameters into UTF-8. That takes their types if any is in binary.
    async fn decode_parameters(&mut self, bind: &mut Bind) -> Result<(), Failure> {
        let Some(table) = self.encoding() else { return Ok(()) };
        if bind.parameters.iter().flatten().all(|value| value.is_ascii()) {
            return Ok(());
        }
        let formats = bind.parameter_format_codes.clone();
        let mut types = Vec::new();
        if formats.contains(&1) {
            let prepared = self.prepared(bind.statement_name.as_deref().unwrap_or_default())?;
            types = Box::pin(self.description(&prepared)).await?.0;
        }
        Ok(Layout { table, formats, types }.decode(&mut bind.parameters)?)
    }

    fn bind(&mut self, bind: Bind, about: &mut Option<Arc<Prepared>>) -> Result<(), SqlError> {
        let name = bind.portal_name.unwrap_or_default();
        let statement = bind.statement_name.unwrap_or_default();
        let prepared = Arc::clone(about.insert(self.prepared(&statement)?));
        self.check_may_run(&prepared)?;
        let values = bind.parameters;
        let value_formats = bind.parameter_format_codes;
        let result_formats = bind.result_column_format_codes;
        let given = values.len();
        let needed = prepared.parameter_types.len();
        if given != needed {
            return Err(violation(format!(
                "bind message supplies {given} parameters, \
                 but prepared statement \"{statement}\" requires {needed}"
            )));
        }
        if value_formats.len() > 1 && value_formats.len() != given {
            return Err(violation(format!(
                "bind message has {} parameter formats but {given} parameters",
                value_formats.len()
            )));
        }
        if let Some(code) =
            value_formats.iter().chain(&result_formats).find(|code| !matches!(code, 0 | 1))
        {
            return Err(SqlError::new(
                SqlState::INVALID_PARAMETER_VALUE,
                format!("unsupported format code: {code}"),
            ));
        }
        if name.is_empty() {
            self.close_portals(|known, _| known.is_empty());
        }
        let portal = Portal::new(prepared, Arguments { values, value_formats, result_formats });
        self.add_portal(name, portal)?;
        self.wire.send(&BindComplete::new());
        Ok(())
    }

    pub(super) fn add_portal(&mut self, name: String, portal: Portal) -> Result<(), SqlError> {
        if self.portals.contains_key(&name) {
            return Err(SqlError::new(
                SqlState::DUPLICATE_CURSOR,
                format!("cursor \"{name}\" already exists"),
            ));
        }
        if self.portals.len() >= self.connection.limits().portals {
            return Err(too_many("portals", self.connection.limits().portals));
        }
        // A portal lasts as long as its transaction, so there must be one.
        self.current_transaction();
        self.portals_made += 1;
        let values: usize = portal.arguments.values.iter().flatten().map(|value| value.len()).sum();
        let text = if portal.prepared.charge.is_none() { portal.prepared.sql.len() } else { 0 };
        let charge = (values + text > 0)
            .then(|| self.connection.account().charge(values + text))
            .transpose()?;
        self.portals.insert(name, Portal { number: self.portals_made, _charge: charge, ..portal });
        Ok(())
    }

    fn close(&mut self, Close { target_type, name, .. }: Close) -> Result<(), SqlError> {
        let name = name.unwrap_or_default();
        match target_type {
            b'S' => drop(self.statements.remove(&name)),
            b'P' => self.close_portals(|known, _| known == name),
            _ => return Err(violation("invalid CLOSE message subtype")),
        }
        self.wire.send(&CloseComplete::new());
        Ok(())
    }

    async fn description(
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

    async fn describe_portal(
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

    async fn execute(
        &mut self,
        name: &str,
        max_rows: i32,
        describing: bool,
        about: &mut Option<Arc<Prepared>>,
    ) -> Result<(), Failure> {
        let (name, mut portal) = self.take_portal(name)?;
        let prepared = about.insert(Arc::clone(&portal.prepared));
        if let Err(error) = self.check_may_run(prepared) {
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
                    Some(rows) => self.wire.complete(format!("SELECT {rows}")),
                    None => self.wire.send(&PortalSuspended::new()),
                }
            }
        }
        self.portals.insert(name, portal);
        Ok(())
    }
}
