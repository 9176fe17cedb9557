//! The extended protocol: its messages, and the statements and portals that they make and close.
//!
//! The engine is asked only when the client needs its answer, so the usual Parse, Bind, Describe
//! and Execute of one query cost a single round trip to it.

use std::sync::Arc;

use pactgate_engines::engine::{Arguments, Failure};
use pactgate_engines::net::wire::{Frame, violation};
use pactgate_sql::error::{SqlError, SqlState};
use pgwire::messages::data::ParameterDescription;
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete,
};

use super::Session;
use super::commands::ends_failure;
use super::portal::{Body, Portal, Prepared};
use super::recode::{self, Layout};
use super::replies::Replies;

fn too_many(what: &str, most: usize) -> SqlError {
    SqlError::new(
        SqlState::PROGRAM_LIMIT_EXCEEDED,
        format!("a connection can have at most {most} {what}"),
    )
}

/// What a `Bind` supplies, if that fits its statement.
pub(super) fn arguments_of(bind: Bind, prepared: &Prepared) -> Result<Arguments, SqlError> {
    let statement = bind.statement_name.unwrap_or_default();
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
    Ok(Arguments { values, value_formats, result_formats })
}

impl Session {
    pub(super) async fn extended(&mut self, frame: Frame) -> Result<(), Failure> {
        let mut about = None;
        let Err(failure) = self.extended_message(frame, &mut about).await else { return Ok(()) };
        self.skip_to_sync(failure, about.as_ref().map_or("", |prepared| &prepared.sql)).await
    }

    /// As [`Session::fail`], and has what follows skipped up to a `Sync`.
    pub(super) async fn skip_to_sync(
        &mut self,
        failure: Failure,
        sql: &str,
    ) -> Result<(), Failure> {
        self.skipping = true;
        self.fail(failure, sql)?;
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

    pub(super) fn check_may_run(&mut self, prepared: &Prepared) -> Result<(), SqlError> {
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

    fn bind(&mut self, mut bind: Bind, about: &mut Option<Arc<Prepared>>) -> Result<(), SqlError> {
        let name = bind.portal_name.take().unwrap_or_default();
        let statement = bind.statement_name.as_deref().unwrap_or_default();
        let prepared = Arc::clone(about.insert(self.prepared(statement)?));
        self.check_may_run(&prepared)?;
        let arguments = arguments_of(bind, &prepared)?;
        if name.is_empty() {
            self.close_portals(|known, _| known.is_empty());
        }
        self.add_portal(name, Portal::new(prepared, arguments))?;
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
        let settings = portal.prepared.settings.as_ref().map_or(0, |settings| settings.weight());
        let weight = values + text + settings;
        let charge = (weight > 0).then(|| self.connection.account().charge(weight)).transpose()?;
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
}
