//! Refuses a prepared statement whose literals a new style or time zone would read differently.
//!
//! Postgres reads them when it prepares a statement, and again only if the search path changes.
//! Here an engine reads them at each execution.

use pactgate_sql::error::SqlError;
use pactgate_sql::syntax::{Kind, Script, Token};
use pactgate_sql::value::{Conventions, Type, Value, Zone};

use super::Session;
use super::portal::{Prepared, Reading};

/// The most pieces of text that are tried. With more, the statement is taken to be ambiguous.
const MAX_PIECES: usize = 4096;

/// The text and its parts as an array, a range or a row, if they could be dates or intervals.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(['{', '}', '[', ']', '(', ')', ',', '"']);
    let all = parts.filter(move |part| part.len() < text.len()).chain([text]);
    all.filter(|piece| piece.bytes().any(|byte| byte.is_ascii_digit()))
}

/// Whether it is a date or an interval `then`, and not the same one `now`.
fn changes_meaning(piece: &str, then: Conventions, now: Conventions) -> bool {
    [Type::TimestampTz, Type::Interval].iter().any(|ty| {
        let read = |conventions: Conventions| Value::parse(piece, ty, conventions).ok();
        read(then).is_some_and(|value| read(now) != Some(value))
    })
}

/// Whether the string at this index is written with a type that has no zone. Otherwise only the
/// engine knows its type.
fn has_no_zone(tokens: &[Token<'_>], index: usize) -> bool {
    let is = |at: usize, kind: Kind, text: &str| {
        let token = tokens.get(at);
        token.is_some_and(|token| token.kind == kind && token.text.eq_ignore_ascii_case(text))
    };
    let follows = |word: &str| index > 0 && is(index - 1, Kind::Word, word);
    let is_cast = is(index + 1, Kind::Punctuation, "::") || is(index + 1, Kind::Word, "as");
    follows("date") || follows("timestamp") || is_cast && is(index + 2, Kind::Word, "date")
}

fn is_ambiguous(tokens: &[Token<'_>], then: &Reading, now: &Reading) -> bool {
    let (old_zone, new_zone) =
        match (Zone::parse_setting(&then.time_zone), Zone::parse_setting(&now.time_zone)) {
            _ if then.time_zone == now.time_zone => (Zone::UTC, Zone::UTC),
            (Ok(old), Ok(new)) => (old, new),
            // A zone that only the engine knows may differ at any time.
            _ => (Zone::UTC, Zone::fixed(3600)),
        };
    let before = Conventions { zone: old_zone, style: then.style };
    let mut tried = 0_usize;
    let mut strings = tokens.iter().enumerate().filter(|(_, token)| token.kind == Kind::String);
    strings.any(|(index, token)| {
        let zone = if has_no_zone(tokens, index) { old_zone } else { new_zone };
        let after = Conventions { zone, style: now.style };
        pieces(&token.text).any(|piece| {
            tried += 1;
            tried > MAX_PIECES || changes_meaning(piece, before, after)
        })
    })
}

impl Session {
    pub(super) fn check_literals(&self, prepared: &Prepared) -> Result<(), SqlError> {
        let session = self.connection.settings.current();
        let mut governance = prepared.governance()?;
        // A cursor runs under the settings of its declaration.
        let Some(then) = governance.read_under.as_mut().filter(|_| prepared.settings.is_none())
        else {
            return Ok(());
        };
        let keeps_path = then.search_path == session.search_path;
        let reads_alike = then.style.order == session.style.order
            && then.style.intervals == session.style.intervals
            && then.time_zone == session.time_zone;
        if keeps_path && reads_alike {
            return Ok(());
        }
        let now = self.reading();
        if keeps_path {
            let script = Script::within(&prepared.sql, self.connection.limits().sql)?;
            if is_ambiguous(script.whole().tokens, then, &now) {
                return Err(SqlError::unsupported(
                    "changing DateStyle, IntervalStyle or TimeZone under a prepared statement \
                     with an ambiguous literal",
                )
                .with_hint("Change it back, or prepare the statement again."));
            }
        }
        *then = now;
        Ok(())
    }
}
