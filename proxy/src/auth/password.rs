//! Checking a configured password, by SCRAM-SHA-256 or as the client sent it.

use std::io;
use std::sync::LazyLock;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use pactgate_engines::net::wire::Wire;
use pactgate_engines::options::Secret;
use pgwire::api::auth::sasl::scram::{
    SCRAM_ITERATIONS, ScramSecret, ScramServerAuth, gen_salted_password,
};
use pgwire::messages::startup::{Authentication, SASLInitialResponse};
use ring::{digest, hmac};
use subtle::ConstantTimeEq;

const MAX_LOGIN_MESSAGE: usize = 4096;
const VERIFIER_PREFIX: &str = "SCRAM-SHA-256$";

/// A verifier that can stand in the configuration in the place of `password`.
pub fn hash_password(password: &str) -> String {
    postgres_protocol::password::scram_sha_256(password.as_bytes())
}

fn parse_verifier(text: &str) -> Option<ScramSecret> {
    let (parameters, keys) = text.split_once('$')?;
    let (iterations, salt) = parameters.split_once(':')?;
    let (stored, server) = keys.split_once(':')?;
    Some(ScramSecret::Verifier {
        salt: STANDARD.decode(salt).ok()?,
        iterations: iterations.parse().ok()?,
        stored_key: STANDARD.decode(stored).ok()?,
        server_key: STANDARD.decode(server).ok()?,
    })
}

/// What a user's proof is checked against. An unknown user gets a steady salt and a password that
/// nobody knows, and so costs the same to try.
fn secret(user: &str, password: Option<&Secret>) -> ScramSecret {
    static SALTS: LazyLock<hmac::Key> =
        LazyLock::new(|| hmac::Key::new(hmac::HMAC_SHA256, &rand::random::<[u8; 32]>()));
    let salt: Vec<u8> =
        hmac::sign(&SALTS, user.as_bytes()).as_ref().iter().copied().take(16).collect();
    let verifier = password.and_then(|password| password.expose().strip_prefix(VERIFIER_PREFIX));
    let unguessable = STANDARD.encode(rand::random::<[u8; 32]>());
    let plain =
        password.filter(|_| verifier.is_none()).map_or(unguessable.as_str(), Secret::expose);
    let salted = gen_salted_password(plain, &salt, SCRAM_ITERATIONS);
    verifier.and_then(parse_verifier).unwrap_or_else(|| {
        ScramSecret::verifier_from_salted_password(salt, salted, SCRAM_ITERATIONS)
    })
}

/// Whether `given` is the password. Every user costs two derivations, known or not.
pub(super) async fn matches(
    user: &str,
    given: &str,
    password: Option<&Secret>,
) -> io::Result<bool> {
    let user = user.to_owned();
    let given = given.to_owned();
    let password = password.cloned();
    let compare = move || {
        let ScramSecret::Verifier { salt, iterations, stored_key, .. } =
            secret(&user, password.as_ref())
        else {
            return false;
        };
        let salted = gen_salted_password(&given, &salt, iterations);
        let client_key = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &salted), b"Client Key");
        let derived = digest::digest(&digest::SHA256, client_key.as_ref());
        bool::from(derived.as_ref().ct_eq(stored_key.as_slice()))
    };
    Ok(tokio::task::spawn_blocking(compare).await?)
}

/// Runs the exchange. If the client knows the password, gives the server's last message, unsent.
pub(super) async fn scram(
    wire: &mut Wire,
    scram: &ScramServerAuth,
    user: &str,
    password: Option<&Secret>,
) -> io::Result<Option<Authentication>> {
    let bound = scram.supports_channel_binding().then_some("SCRAM-SHA-256-PLUS");
    let mechanisms: Vec<String> =
        bound.into_iter().chain(["SCRAM-SHA-256"]).map(str::to_owned).collect();
    wire.send(&Authentication::SASL(mechanisms.clone()));
    wire.flush().await?;

    let frame = wire.frame(MAX_LOGIN_MESSAGE).await?;
    let first = Some(frame)
        .filter(|frame| frame.tag == b'p')
        .and_then(|frame| frame.decode::<SASLInitialResponse>().ok());
    let Some(first) =
        first.filter(|first| mechanisms.contains(&first.auth_method)).and_then(|first| first.data)
    else {
        return Ok(None);
    };
    let user = user.to_owned();
    let password = password.cloned();
    let secret = tokio::task::spawn_blocking(move || secret(&user, password.as_ref())).await?;
    let Ok((challenge, waiting)) = scram.on_client_first_message_with_secret(&first, secret) else {
        return Ok(None);
    };
    wire.send(&Authentication::SASLContinue(challenge.into()));
    wire.flush().await?;

    let last = wire.frame(MAX_LOGIN_MESSAGE).await?;
    let proof = waiting.on_client_final_message(&last.body).ok().filter(|_| last.tag == b'p');
    Ok(proof.map(|proof| Authentication::SASLFinal(proof.into())))
}
