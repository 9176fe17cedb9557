//! The signing keys of a JSON Web Key Set.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::{Algorithm, DecodingKey};
use serde_json::Value as Json;

use super::KeySetError;

const RSA: [Algorithm; 6] = [
    Algorithm::RS256,
    Algorithm::RS384,
    Algorithm::RS512,
    Algorithm::PS256,
    Algorithm::PS384,
    Algorithm::PS512,
];

pub(super) struct Key {
    id: Option<String>,
    /// The SHA-256 of its public numbers.
    pub fingerprint: String,
    /// The algorithms that suit its type and its `alg`. None is symmetric.
    algorithms: Vec<Algorithm>,
    public: DecodingKey,
}

impl Key {
    /// Reads a set. As RFC 7517 asks, it skips keys that are for something else or of unknown kind.
    pub fn parse_set(bytes: &[u8]) -> Result<Vec<Self>, KeySetError> {
        let set: Json = serde_json::from_slice(bytes)?;
        let keys = set.get("keys").and_then(Json::as_array).ok_or(KeySetError::NoKeys)?;
        Ok(keys.iter().filter_map(Self::parse).collect())
    }

    fn parse(key: &Json) -> Option<Self> {
        let verifies =
            |all: &Json| all.as_array().is_some_and(|all| all.contains(&"verify".into()));
        if key.get("use").is_some_and(|purpose| purpose.as_str() != Some("sig"))
            || !key.get("key_ops").is_none_or(verifies)
        {
            return None;
        }
        let text = |name: &str| key.get(name).and_then(Json::as_str);
        let bytes = |name: &str| URL_SAFE_NO_PAD.decode(text(name)?.trim_end_matches('=')).ok();
        let point = || DecodingKey::from_ec_components(text("x")?, text("y")?).ok();
        let (mut algorithms, public) = match (text("kty")?, text("crv")) {
            ("RSA", _) => {
                let modulus: Vec<u8> = bytes("n")?.into_iter().skip_while(|b| *b == 0).collect();
                if !(2048..=8192).contains(&(modulus.len() * 8)) {
                    return None;
                }
                (RSA.to_vec(), DecodingKey::from_rsa_raw_components(&modulus, &bytes("e")?))
            }
            ("EC", Some("P-256")) => (vec![Algorithm::ES256], point()?),
            ("EC", Some("P-384")) => (vec![Algorithm::ES384], point()?),
            ("OKP", Some("Ed25519")) => {
                // The library panics on a shorter key.
                let point = bytes("x").filter(|point| point.len() == 32)?;
                (vec![Algorithm::EdDSA], DecodingKey::from_ed_der(&point))
            }
            _ => return None,
        };
        if let Some(only) = key.get("alg") {
            let only: Algorithm = only.as_str()?.parse().ok()?;
            algorithms.retain(|algorithm| *algorithm == only);
        }
        let fingerprint = crate::audit::digest(
            ["n", "e", "x", "y"].map(|part| text(part).unwrap_or_default()).join("."),
        );
        Some(Self { id: text("kid").map(str::to_owned), fingerprint, algorithms, public })
    }

    /// Whether it may have signed a token with this `kid`. Without one, any key may have.
    pub fn answers_to(&self, id: Option<&str>) -> bool {
        id.is_none() || self.id.as_deref() == id
    }

    pub fn signed(&self, message: &str, signature: &str, algorithm: Algorithm) -> bool {
        self.algorithms.contains(&algorithm)
            && jsonwebtoken::crypto::verify(signature, message.as_bytes(), &self.public, algorithm)
                .unwrap_or(false)
    }
}
