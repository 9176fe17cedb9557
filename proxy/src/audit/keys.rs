//! Signs checkpoints. A signature covers every byte of its line before the `signature` member.

use std::path::Path;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{PrivatePkcs8KeyDer, SubjectPublicKeyInfoDer};

use super::AuditError;

const SIGNATURE_MEMBER: &str = ",\"signature\":";
/// What stands before the key in every Ed25519 SubjectPublicKeyInfo (RFC 8410).
const PUBLIC_PREFIX: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";

/// What stands before the seed in every Ed25519 PKCS #8 document.
const PRIVATE_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

fn pem(label: &str, prefix: &[u8], key: &[u8]) -> String {
    format!(
        "-----BEGIN {label}-----\n{}\n-----END {label}-----\n",
        STANDARD.encode([prefix, key].concat())
    )
}

/// A new private key, as OpenSSL writes one.
pub(super) fn generate() -> String {
    pem("PRIVATE KEY", PRIVATE_PREFIX, &rand::random::<[u8; 32]>())
}

pub(super) struct Signer(Ed25519KeyPair);

impl Signer {
    pub fn load(path: &Path) -> Result<Self, AuditError> {
        let der = PrivatePkcs8KeyDer::from_pem_slice(&read(path)?).ok();
        // OpenSSL leaves the public half out, which the checked reader requires.
        der.and_then(|der| Ed25519KeyPair::from_pkcs8_maybe_unchecked(der.secret_pkcs8_der()).ok())
            .map(Self)
            .ok_or_else(|| AuditError::NotPrivateKey(path.to_owned()))
    }

    /// The public key in hexadecimal, as checkpoints name it.
    pub fn public(&self) -> String {
        hex::encode(self.0.public_key().as_ref())
    }

    pub fn public_pem(&self) -> String {
        pem("PUBLIC KEY", PUBLIC_PREFIX, self.0.public_key().as_ref())
    }

    /// Adds the key and the signature to the record that begins at `start`.
    pub fn sign(&self, start: usize, out: &mut Vec<u8>) {
        out.extend(format!(",\"key\":\"{}\"", self.public()).bytes());
        let signature = self.0.sign(out.get(start..).unwrap_or_default());
        out.extend(format!("{SIGNATURE_MEMBER}\"{}\"", hex::encode(signature.as_ref())).bytes());
    }
}

/// Reads a public key, into the form of [`Signer::public`].
pub(super) fn public(path: &Path) -> Result<String, AuditError> {
    let der = SubjectPublicKeyInfoDer::from_pem_slice(&read(path)?).ok();
    der.and_then(|der| der.strip_prefix(PUBLIC_PREFIX).map(hex::encode))
        .ok_or_else(|| AuditError::NotPublicKey(path.to_owned()))
}

/// Whether a line has a sound signature by this key.
pub(super) fn is_signed_by(key: &str, line: &[u8]) -> bool {
    let verified = || {
        let (signed, rest) = std::str::from_utf8(line).ok()?.rsplit_once(SIGNATURE_MEMBER)?;
        let (signature, after) = rest.strip_prefix('"')?.split_once('"')?;
        // Only the record's own hash may follow, since nothing there is signed.
        let hash = after.strip_prefix(",\"hash\":\"").and_then(|rest| rest.split_once('"'));
        (hash.map_or(after, |(_, end)| end).trim_end() == "}").then_some(())?;
        UnparsedPublicKey::new(&ED25519, hex::decode(key).ok()?)
            .verify(signed.as_bytes(), &hex::decode(signature).ok()?)
            .ok()
    };
    verified().is_some()
}

fn read(path: &Path) -> Result<Vec<u8>, AuditError> {
    std::fs::read(path).map_err(|error| AuditError::Unreadable { path: path.to_owned(), error })
}
