//! The door's decoding alone, for the target in `fuzz/`.

use std::io::Cursor;

use pactgate_engines::net::wire::{Frame, Wire};
use pactgate_sql::error::SqlError;
use pactgate_sql::syntax::{OLDEST_MAJOR, Script};
use pgwire::messages::extendedquery::{Bind, Close, Describe, Execute, Parse};
use tokio::io::AsyncReadExt;

use super::replies::{Replies, Severity};

/// Decodes what a client sends after its login, and gives every parameter value that it binds.
pub fn client_parameters(bytes: &[u8]) -> Vec<Vec<u8>> {
    // Two reads, so that a frame can arrive in parts.
    let (early, late) = bytes.split_at(bytes.len() / 2);
    let sent = Cursor::new(early.to_vec()).chain(Cursor::new(late.to_vec()));
    let mut wire = Wire::new(tokio::io::join(sent, tokio::io::sink()));
    let mut parameters = Vec::new();
    while let Ok(frame) = futures::executor::block_on(wire.frame(bytes.len())) {
        let mut sql = String::new();
        if let Err(error) = decode(frame, &mut sql, &mut parameters) {
            wire.report(Severity::Error, &error, &sql);
        }
    }
    parameters
}

/// Decodes a message as a session does, which itself cannot run without an engine. `sql` is what an
/// error's offset counts in.
fn decode(frame: Frame, sql: &mut String, parameters: &mut Vec<Vec<u8>>) -> Result<(), SqlError> {
    match frame.tag {
        b'Q' => {
            let text = frame.body.strip_suffix(&[0]).unwrap_or_default();
            sql.push_str(std::str::from_utf8(text).map_err(|_| SqlError::not_utf8())?);
        }
        b'P' => *sql = frame.with_strings(2)?.decode::<Parse>()?.query,
        b'B' => {
            let bind: Bind = frame.with_strings(2)?.decode()?;
            parameters.extend(bind.parameters.into_iter().flatten().map(Vec::from));
        }
        b'C' => drop(frame.decode::<Close>()?),
        b'D' => drop(frame.decode::<Describe>()?),
        b'E' => drop(frame.decode::<Execute>()?),
        _ => {}
    }
    let script = Script::new(sql)?;
    script.statements().try_for_each(|statement| statement.command(OLDEST_MAJOR).map(drop))
}
