//! Signs checkpoints. A signature covers every byte of its line before the `signature` member.

use std::path::Path;

use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{PrivatePkcs8KeyDer, SubjectPublicKeyInfoDer};

use super::record::{Record, hex, unhex};

const SIGNATURE_MEMBER: &str = ",\"signature\":";
/// What stands before the key in every Ed25519 SubjectPublicKeyInfo (RFC 8410).
const PUBLIC_PREFIX: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";

pub(super) struct Signer(Ed25519KeyPair);

impl Signer {
    pub fn load(path: &Path) -> Result<Self, String> {
        let der = PrivatePkcs8KeyDer::from_pem_slice(&read(path)?).ok();
        // OpenSSL leaves the public half out, which the checked reader requires.
        der.and_then(|der| Ed25519KeyPair::from_pkcs8_maybe_unchecked(der.secret_pkcs8_der()).ok())
            .map(Self)
            .ok_or_else(|| {
                format!(
                    "{} is not an Ed25519 private key; make one with `openssl genpkey -algorithm ed25519`",
                    path.display()
                )
            })
    }

    /// In hexadecimal, as checkpoints name it.
    pub fn public(&self) -> String {
        hex(self.0.public_key().as_ref())
    }

    /// Adds the key and the signature to the record that begins at `start`.
    pub fn sign(&self, start: usize, out: &mut Vec<u8>) {
        out.extend(format!(",\"key\":\"{}\"", self.public()).bytes());
        let signature = self.0.sign(out.get(start..).unwrap_or_default());
        out.extend(format!("{SIGNATURE_MEMBER}\"{}\"", hex(signature.as_ref())).bytes());
    }
}

/// Reads a public key, into the form of [`Signer::public`].
pub(super) fn public(path: &Path) -> Result<String, String> {
    let der = SubjectPublicKeyInfoDer::from_pem_slice(&read(path)?).ok();
    der.and_then(|der| der.strip_prefix(PUBLIC_PREFIX).map(hex)).ok_or_else(|| {
        format!(
            "{} is not an Ed25519 public key; make one with `openssl pkey -in KEY -pubout`",
            path.display()
        )
    })
}

/// With no `trusted` key, a checkpoint may be unsigned, but a signature must still be sound.
pub(super) fn check(record: &Record, line: &[u8], trusted: &[String]) -> Result<(), &'static str> {
    let (Some(key), Some(signature)) = (&record.key, &record.signature) else {
        return if trusted.is_empty() { Ok(()) } else { Err("the checkpoint is not signed") };
    };
    if !trusted.is_empty() && !trusted.contains(key) {
        return Err("the checkpoint is signed by another key");
    }
    let verified = || {
        let (signed, _) = std::str::from_utf8(line).ok()?.rsplit_once(SIGNATURE_MEMBER)?;
        let key = UnparsedPublicKey::new(&ED25519, unhex(key)?);
        key.verify(signed.as_bytes(), &unhex(signature)?).ok()
    };
    verified().ok_or("the checkpoint does not match its signature")
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
}
