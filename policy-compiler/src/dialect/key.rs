//! How `hmac-sha-256` gets its key on an engine, whose logs and histories keep SQL.
//!
//! HMAC needs the key as two padded blocks. Each is printed as a subquery: of a setting that the
//! connection was opened with, or of a table whose secret undoes the block's blinding.

use pactgate_sql::error::{Result, SqlError, SqlState};
use sha2::{Digest, Sha256, Sha512};

use super::postgres::view::qualified;
use crate::policy::{KeyChannel, KeyTable, Lake, Pads, Settings};

const BLOCK: usize = 64;
/// What HMAC mixes into its inner and its outer block.
const FILLERS: [u8; 2] = [0x36, 0x5c];
const CONCAT: &str = "OPERATOR(pg_catalog.||)";

impl KeyChannel {
    /// Both blocks in hexadecimal.
    pub fn setting_value(key: &[u8]) -> String {
        FILLERS.map(|filler| hex::encode(padded(key, filler))).concat()
    }
}

fn padded(key: &[u8], filler: u8) -> Vec<u8> {
    let mut block = if key.len() > BLOCK { Sha256::digest(key).to_vec() } else { key.to_vec() };
    block.resize(BLOCK, 0);
    block.iter_mut().for_each(|byte| *byte ^= filler);
    block
}

/// One block, XORed with the SHA-512 of the secret and a label.
struct Blinded {
    label: String,
    bytes: Vec<u8>,
    /// The SHA-256 of the secret, by which the engine notices that its table has changed.
    check: String,
}

impl KeyTable {
    fn blind(&self, key: &[u8], filler: u8) -> Blinded {
        let block = padded(key, filler);
        // Each block of each key has its own label, so no two are blinded by the same bytes.
        let nonce = Sha256::new().chain_update(&block).chain_update(&self.secret).finalize();
        let label = format!(":{:.32}", hex::encode(nonce));
        let stream = Sha512::new().chain_update(&self.secret).chain_update(&label).finalize();
        let bytes = block.iter().zip(stream).map(|(byte, blind)| byte ^ blind).collect();
        Blinded { label, bytes, check: hex::encode(Sha256::digest(&self.secret)) }
    }

    fn on_postgres(&self, Blinded { label, bytes, check }: &Blinded) -> String {
        let digest = |bits: u32, text: &str| {
            format!(
                "pg_catalog.encode(pg_catalog.sha{bits}(pg_catalog.convert_to({text}, 'UTF8')), \
                 'hex')"
            )
        };
        let secret = "CAST(secret AS pg_catalog.text)";
        let stream = digest(512, &format!("{secret} {CONCAT} '{label}'"));
        let bits = format!("CAST('x' {CONCAT} pg_catalog.max({stream}) AS pg_catalog.bit(512))");
        let unblinded = format!("{bits} OPERATOR(pg_catalog.#) X'{}'", hex::encode(bytes));
        // Any other secret would give wrong masks, so it gives an error.
        let failure = format!(
            "CAST('key_table has changed; rows: ' {CONCAT} pg_catalog.count(*) AS pg_catalog.int4)"
        );
        format!(
            "(SELECT CASE WHEN pg_catalog.count(*) = 1 AND pg_catalog.max({}) = '{check}' \
             THEN pg_catalog.substr(pg_catalog.varbit_send({unblinded}), 5) \
             ELSE pg_catalog.int4send({failure}) END FROM {})",
            digest(256, secret),
            qualified(&self.schema, &self.name),
        )
    }

    fn on_lake(&self, lake: Lake, Blinded { label, bytes, check }: &Blinded) -> String {
        let (stream, digest, unhex, raise) = match lake {
            Lake::Trino => (
                format!("to_hex(sha512(to_utf8(secret || '{label}')))"),
                "lower(to_hex(sha256(to_utf8(secret))))",
                "from_hex",
                "fail",
            ),
            Lake::Spark => (
                format!("sha2(secret || '{label}', 512)"),
                "sha2(secret, 256)",
                "unhex",
                "raise_error",
            ),
        };
        // Both engines XOR only integers, so the block goes four bytes at a time.
        let word = |(index, bytes): (usize, &[u8; 4])| {
            let digits = format!("substr(s, {}, 8)", index * 8 + 1);
            let blinded = u32::from_be_bytes(*bytes);
            let xored = match lake {
                Lake::Trino => {
                    format!("to_base(bitwise_xor(from_base({digits}, 16), {blinded}), 16)")
                }
                Lake::Spark => format!("hex(CAST(conv({digits}, 16, 10) AS BIGINT) ^ {blinded})"),
            };
            format!("lpad({xored}, 8, '0')")
        };
        let words: Vec<String> = bytes.as_chunks().0.iter().enumerate().map(word).collect();
        let parts = self.catalog.iter().chain([&self.schema, &self.name]);
        let table: Vec<String> = parts.map(|part| lake.identifier(part)).collect();
        format!(
            "(SELECT CASE WHEN n = 1 AND c = '{check}' THEN {unhex}(concat({})) ELSE {raise}({}) \
             END FROM (SELECT count(*) AS n, max({digest}) AS c, max({stream}) AS s FROM {}) \
             AS k)",
            words.join(", "),
            Lake::key_table_changed(),
            table.join("."),
        )
    }
}

/// The SQL for HMAC's two blocks on `lake`, or on PostgreSQL for `None`.
pub(crate) fn pads(settings: &Settings, lake: Option<Lake>) -> Result<Pads> {
    let closed = |reason: &str, hint: &str| {
        let message = format!("`hmac-sha-256` cannot get its key: {reason}");
        Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message).with_hint(hint))
    };
    match (&settings.key_channel, &settings.mask_key, lake) {
        (Some(KeyChannel::Closed { reason, hint }), ..) => closed(reason, hint),
        (Some(KeyChannel::Setting(name)), Some(_), None) => Ok([1, 2 * BLOCK + 1].map(|start| {
            let digits = format!(
                "pg_catalog.substr(pg_catalog.current_setting('{name}'), {start}, {})",
                2 * BLOCK
            );
            format!("(SELECT pg_catalog.decode({digits}, 'hex'))")
        })),
        (Some(KeyChannel::Table(table)), Some(key), _) => Ok(FILLERS.map(|filler| {
            let blinded = table.blind(key, filler);
            lake.map_or_else(|| table.on_postgres(&blinded), |lake| table.on_lake(lake, &blinded))
        })),
        _ => closed("the engine has not been given it yet", "wait until the engine answers"),
    }
}
