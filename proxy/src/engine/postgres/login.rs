//! Logging in to PostgreSQL.

use std::io;

use bytes::Buf;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::frontend;

use super::Address;
use super::connection::KeySetting;
use super::errors::EngineError;
use crate::wire::Wire;

const MAX_LOGIN_MESSAGE: usize = 64 << 10;

/// What the rewritten SQL and the relayed bytes rely on, whatever the server's defaults are.
const SESSION: [(&str, &str); 9] = [
    ("default_transaction_read_only", "on"),
    ("default_transaction_isolation", "read committed"),
    ("standard_conforming_strings", "on"),
    ("search_path", "pg_catalog"),
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, MDY"),
    ("IntervalStyle", "postgres"),
    ("bytea_output", "hex"),
    ("extra_float_digits", "1"),
];

/// Gives the process id and key with which a query on this connection can be cancelled.
pub(super) async fn log_in(
    wire: &mut Wire,
    address: &Address,
    mask_key: Option<&KeySetting>,
) -> io::Result<(i32, i32)> {
    let identity = [
        ("user", &address.user),
        ("database", &address.database),
        ("application_name", &address.application_name),
    ];
    let options = mask_key.map(|key| format!("-c {}={}", key.name, key.value.expose()));
    let settings =
        SESSION.into_iter().chain(options.as_deref().map(|options| ("options", options)));
    frontend::startup_message(
        identity.map(|(key, value)| (key, value.as_str())).into_iter().chain(settings),
        &mut wire.output,
    )?;
    let password = || {
        let password = address.password.as_ref().map(|password| password.expose().as_bytes());
        password.ok_or_else(|| io::Error::other("it asks for a password, and `url` has none"))
    };
    let (mut scram, mut key) = (None::<ScramSha256>, (0, 0));
    loop {
        wire.flush().await?;
        let frame = wire.frame(MAX_LOGIN_MESSAGE).await?;
        let mut body = &frame.body[..];
        match frame.tag {
            b'E' => return Err(io::Error::other(EngineError::read(body).message)),
            b'K' => key = (body.try_get_i32()?, body.try_get_i32()?),
            b'Z' => return Ok(key),
            b'R' => match (body.try_get_i32()?, &mut scram) {
                (0, None) => {}
                (3, None) => frontend::password_message(password()?, &mut wire.output)?,
                (5, None) => {
                    let hash = md5_hash(
                        address.user.as_bytes(),
                        password()?,
                        body.try_get_u32()?.to_be_bytes(),
                    );
                    frontend::password_message(hash.as_bytes(), &mut wire.output)?;
                }
                (10, None) => {
                    let exchange =
                        scram.insert(ScramSha256::new(password()?, ChannelBinding::unsupported()));
                    frontend::sasl_initial_response(
                        SCRAM_SHA_256,
                        exchange.message(),
                        &mut wire.output,
                    )?;
                }
                (11, Some(exchange)) => {
                    exchange.update(body)?;
                    frontend::sasl_response(exchange.message(), &mut wire.output)?;
                }
                (12, Some(exchange)) => {
                    exchange.finish(body)?;
                    scram = None;
                }
                _ => {
                    return Err(io::Error::other(
                        "it asks for a way of logging in other than a password",
                    ));
                }
            },
            _ => {}
        }
    }
}
