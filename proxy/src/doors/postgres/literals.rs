//! Refuses a prepared statement whose literals a new style would read differently.
//!
//! Postgres reads them when it prepares a statement, and again when it must analyse it anew.
//! Here an engine reads them at each execution.

use std::sync::Arc;

use pactgate_sql::error::SqlError;
use pactgate_sql::syntax::{Kind, Script};
use pactgate_sql::value::{Conventions, Style, Type, Value, Zone};

use super::Session;
use super::portal::Prepared;

/// The most pieces of text that are tried. With more, the statement is taken to be ambiguous.
const MAX_PIECES: usize = 4096;

/// The text and its parts as an array, a range or a row, if they could be dates or intervals.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(['{', '}', '[', ']', '(', ')', ',', '"']);
    let all = parts.filter(move |part| part.len() < text.len()).chain([text]);
    all.filter(|piece| piece.bytes().any(|byte| byte.is_ascii_digit()))
}

/// Whether it is a date or an interval under the style `then`, and not the same one `now`. Only the
/// engine knows a literal's type.
fn changes_meaning(piece: &str, then: Style, now: Style) -> bool {
    [Type::TimestampTz, Type::Interval].iter().any(|ty| {
        let read = |style| Value::parse(piece, ty, Conventions { zone: Zone::UTC, style }).ok();
        read(then).is_some_and(|value| read(now) != Some(value))
    })
}

impl Session {
    pub(super) fn check_literals(&self, prepared: &Prepared) -> Result<(), SqlError> {
        let session = self.connection.settings.current();
        let mut governance = prepared.governance()?;
        // A cursor runs under the settings of its declaration.
        let Some((style, path)) =
            governance.read_under.as_mut().filter(|_| prepared.settings.is_none())
        else {
            return Ok(());
        };
        let (then, now) = (*style, session.style);
        if *path != session.search_path {
            *path = Arc::clone(&session.search_path);
        } else if (then.order, then.intervals) != (now.order, now.intervals) {
            let script = Script::within(&prepared.sql, self.connection.limits().sql)?;
            let strings = script.whole().tokens.iter().filter(|token| token.kind == Kind::String);
            let mut tried = strings.flat_map(|token| pieces(&token.text));
            if tried.by_ref().take(MAX_PIECES).any(|piece| changes_meaning(piece, then, now))
                || tried.next().is_some()
            {
                return Err(SqlError::unsupported(
                    "changing DateStyle or IntervalStyle under a prepared statement \
                     with an ambiguous literal",
                )
                .with_hint("Change it back, or prepare the statement again."));
            }
        }
        *style = now;
        Ok(())
    }
}
