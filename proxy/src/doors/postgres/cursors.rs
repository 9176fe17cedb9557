//! SQL's cursors. Each is a portal, whose query starts when its first row is asked for.

use std::sync::Arc;

use pactgate_engines::engine::{Arguments, Failure, format_of};
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::Movement;

use super::Session;
use super::portal::{Life, Portal, Prepared, State};
use super::replies::Replies;
use super::scroll::Scroll;
use super::sink::Delivery;
use super::utility::Binding;

/// The most cursors `WITH HOLD`. Each may keep an engine connection for as long as it is open.
const MAX_HELD: usize = 8;

fn missing(name: &str) -> SqlError {
    SqlError::new(SqlState::INVALID_CURSOR_NAME, format!("cursor \"{name}\" does not exist"))
}

/// What a movement comes to.
enum Steps {
    /// Pass over so many rows, then take so many, or all for 0.
    Forward {
        skip: u32,
        take: u32,
    },
    /// Stay, and count the row that the cursor is on.
    Stay,
    Restart,
}

fn steps(portal: &Portal, movement: Movement, silent: bool) -> Result<Steps, SqlError> {
    let backward = || {
        SqlError::new(SqlState::NOT_IN_PREREQUISITE_STATE, "cursor can only scan forward")
            .with_hint("Declare it with SCROLL.")
    };
    let count = |rows: i64| u32::try_from(rows).map_err(|_| backward());
    let on_a_row = matches!(portal.state, State::Suspended(..));
    Ok(match movement {
        Movement::ToEnd => Steps::Forward { skip: 0, take: 0 },
        Movement::ToStart | Movement::Absolute(0) if silent => Steps::Restart,
        Movement::By(0) | Movement::Relative(0) if silent || !on_a_row => Steps::Stay,
        Movement::ToStart | Movement::By(0) => return Err(backward()),
        Movement::By(rows) => Steps::Forward { skip: 0, take: count(rows)? },
        Movement::Relative(rows) => Steps::Forward { skip: count(rows - 1)?, take: 1 },
        Movement::Absolute(row) => {
            let ahead = row.saturating_sub_unsigned(portal.position);
            Steps::Forward { skip: count(ahead.saturating_sub(1))?, take: 1 }
        }
    })
}

/// Sets a cursor's result formats. They cannot change once it has started, since the engine encodes
/// the rows.
fn choose_formats(portal: &mut Portal, formats: Vec<i16>) -> Result<(), SqlError> {
    let current = &portal.arguments.result_formats;
    let same = (0..formats.len().max(current.len()))
        .all(|index| format_of(&formats, index) == format_of(current, index));
    let keeps_rows = portal.scroll.as_ref().is_some_and(|scroll| scroll.has_started());
    match portal.state {
        State::Ready if portal.declared_format.is_some() => {
            portal.arguments.result_formats = formats;
            Ok(())
        }
        State::Finished if !keeps_rows => Ok(()),
        _ if !same => {
            Err(SqlError::unsupported("changing the result formats of a cursor that has started")
                .with_hint("Fetch all of its rows as text, or all as binary."))
        }
        _ => Ok(()),
    }
}

impl Session {
    pub(super) async fn declare(
        &mut self,
        name: &str,
        binary: bool,
        scroll: bool,
        life: Life,
        mut prepared: Prepared,
        mut arguments: Arguments,
    ) -> Result<(), Failure> {
        prepared.settings = Some(Arc::clone(self.connection.settings.current()));
        self.promise(&prepared).await?;
        if life == Life::Transaction {
            self.explicit_transaction("DECLARE CURSOR")?;
        } else if self.portals.values().filter(|portal| portal.life != Life::Transaction).count()
            >= MAX_HELD
        {
            let message = format!("a connection can have at most {MAX_HELD} cursors WITH HOLD");
            return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message).into());
        }
        arguments.result_formats = vec![i16::from(binary)];
        let portal = Portal {
            declared_format: Some(i16::from(binary)),
            life,
            scroll: scroll.then(|| Box::new(Scroll::new(self.connection.account().clone()))),
            ..Portal::new(Arc::new(prepared), arguments)
        };
        self.add_portal(name.to_owned(), portal)?;
        self.wire.complete("DECLARE CURSOR");
        Ok(())
    }

    pub(super) fn close_cursor(&mut self, name: Option<&str>) -> Result<(), SqlError> {
        if let Some(name) = name.filter(|name| !self.portals.contains_key(*name)) {
            return Err(missing(name));
        }
        self.close_portals(|known, _| name.is_none_or(|name| name == known));
        self.wire.complete(if name.is_some() { "CLOSE CURSOR" } else { "CLOSE CURSOR ALL" });
        Ok(())
    }

    /// `FETCH`, or `MOVE` if `silent`.
    pub(super) async fn fetch(
        &mut self,
        name: &str,
        movement: Movement,
        silent: bool,
        binding: Option<Binding<'_>>,
    ) -> Result<(), Failure> {
        let portal = self.portals.get_mut(name).ok_or_else(|| missing(name))?;
        let steps = portal.scroll.is_none().then(|| steps(portal, movement, silent)).transpose()?;
        let declared = portal.declared_format.unwrap_or(0);
        let prepared = Arc::clone(&portal.prepared);
        if !silent {
            let most = match movement {
                Movement::By(rows) => rows.unsigned_abs(),
                Movement::Relative(_) | Movement::Absolute(_) => 1,
                Movement::ToEnd | Movement::ToStart => u64::MAX,
            };
            if binding.is_some_and(|binding| binding.limit > 0 && most > u64::from(binding.limit)) {
                return Err(SqlError::unsupported("a FETCH of more rows than its Execute").into());
            }
            let formats = binding.map(|binding| binding.arguments.result_formats.clone());
            choose_formats(portal, formats.unwrap_or_else(|| vec![declared]))?;
            self.check_style(self.portals.get(name).ok_or_else(|| missing(name))?)?;
        }
        if !silent && binding.is_none() {
            let mut columns = self.promise(&prepared).await?.columns;
            columns.iter_mut().for_each(|column| column.format_code = declared);
            self.sending(|wire| wire.describe(Some(columns)))?;
        }
        let (name, mut portal) = self.take_portal(name)?;
        let moved = match (portal.scroll.take(), steps) {
            (Some(scroll), _) => self.scroll(&mut portal, scroll, movement, silent).await,
            (None, Some(steps)) => self.take_steps(&mut portal, steps, silent).await,
            (None, None) => Err(missing(&name).into()),
        };
        let rows = if movement == Movement::Absolute(0) { moved.map(|_| 0) } else { moved }?;
        self.portals.insert(name, portal);
        self.wire.complete(format!("{} {rows}", if silent { "MOVE" } else { "FETCH" }));
        Ok(())
    }

    /// Moves a cursor, and gives the count for the tag.
    async fn take_steps(
        &mut self,
        portal: &mut Portal,
        steps: Steps,
        silent: bool,
    ) -> Result<u64, Failure> {
        let on_a_row = matches!(portal.state, State::Suspended(..));
        match steps {
            Steps::Stay => Ok(u64::from(on_a_row)),
            Steps::Restart => {
                if on_a_row {
                    self.connection.close_cursor(portal.number, None);
                }
                portal.state = State::Ready;
                Ok(std::mem::take(&mut portal.position).saturating_sub(u64::from(on_a_row)))
            }
            Steps::Forward { skip, take } => {
                if skip > 0 {
                    self.advance(portal, skip, Delivery::Discarded).await?;
                }
                let delivery = if silent { Delivery::Discarded } else { Delivery::Rows };
                Ok(self.advance(portal, take, delivery).await?.unwrap_or(u64::from(take)))
            }
        }
    }
}
