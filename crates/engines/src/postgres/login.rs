//! Logging in to PostgreSQL.

use bytes::Buf;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{
    ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256,
};
use postgres_protocol::message::frontend;

use super::address::{Address, Binding};
use super::errors::ServerError;
use super::mask_keys::MaskKeys;
use super::session;
use crate::EngineError;
use crate::net::wire::Wire;

const MAX_LOGIN_MESSAGE: usize = 64 << 10;

fn refused(reason: impl Into<String>) -> EngineError {
    EngineError::LoginRefused(reason.into())
}

/// Logs in, and gives the process id and key with which this connection's query can be cancelled.
/// `end_point` is the hash of the server's certificate.
pub(super) async fn log_in(
    wire: &mut Wire,
    address: &Address,
    end_point: Option<Vec<u8>>,
    mask_keys: &MaskKeys,
) -> Result<(i32, i32), EngineError> {
    let identity = [
        ("user", &address.user),
        ("database", &address.database),
        ("application_name", &address.application_name),
    ];
    let options =
        Vec::from_iter(address.options.iter().cloned().chain(mask_keys.options())).join(" ");
    let settings = session::AT_START
        .into_iter()
        .chain((!options.is_empty()).then_some(("options", options.as_str())));
    frontend::startup_message(
        identity.map(|(key, value)| (key, value.as_str())).into_iter().chain(settings),
        &mut wire.output,
    )?;
    let password = async || {
        let source = address
            .password
            .as_ref()
            .ok_or_else(|| refused("it asks for a password, and `url` has none"))?;
        source.fetch().await.map(|secret| secret.expose().as_bytes().to_vec())
    };
    let end_point = end_point.filter(|_| address.binding != Binding::Disable);
    let mut scram = None::<ScramSha256>;
    let mut key = (0, 0);
    let mut is_bound = false;
    let check_bound = |is_bound: bool| match is_bound || address.binding != Binding::Require {
        true => Ok(()),
        false => Err(refused("it does not offer channel binding, which `url` requires")),
    };
    loop {
        wire.flush().await?;
        let frame = wire.frame(MAX_LOGIN_MESSAGE).await?;
        let mut body = &frame.body[..];
        match frame.tag {
            b'E' => return Err(refused(ServerError::read(body).message)),
            b'K' => key = (body.try_get_i32()?, body.try_get_i32()?),
            b'Z' if scram.is_some() => {
                return Err(refused("it did not prove that it knows the password"));
            }
            b'Z' => return check_bound(is_bound).map(|()| key),
            b'R' => match (body.try_get_i32()?, &mut scram) {
                (0, None) => {}
                (3, None) => {
                    check_bound(false)?;
                    frontend::password_message(&password().await?, &mut wire.output)?;
                }
                (5, None) => {
                    check_bound(false)?;
                    let hash = md5_hash(
                        address.user.as_bytes(),
                        &password().await?,
                        body.try_get_u32()?.to_be_bytes(),
                    );
                    frontend::password_message(hash.as_bytes(), &mut wire.output)?;
                }
                (10, None) => {
                    let is_offered = body
                        .split(|byte| *byte == 0)
                        .any(|name| name == SCRAM_SHA_256_PLUS.as_bytes());
                    let (mechanism, binding) = match end_point.clone() {
                        Some(hash) if is_offered => {
                            (SCRAM_SHA_256_PLUS, ChannelBinding::tls_server_end_point(hash))
                        }
                        Some(_) => (SCRAM_SHA_256, ChannelBinding::unrequested()),
                        None => (SCRAM_SHA_256, ChannelBinding::unsupported()),
                    };
                    is_bound = mechanism == SCRAM_SHA_256_PLUS;
                    check_bound(is_bound)?;
                    let exchange = scram.insert(ScramSha256::new(&password().await?, binding));
                    frontend::sasl_initial_response(
                        mechanism,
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
                    return Err(refused("it asks for a way of logging in other than a password"));
                }
            },
            _ => {}
        }
    }
}
