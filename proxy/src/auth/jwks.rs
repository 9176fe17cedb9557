//! Keeping up with a provider's keys.

use std::collections::BTreeSet;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use pactgate_engines::net::https;
use serde_json::Value as Json;
use tokio::io::AsyncReadExt;
use url::Url;

use super::KeySetError;
use super::key::Key;
use crate::config::{Jwks, Oidc, is_trusted_url};

const MAX_SIZE: usize = 1 << 20;
const READ_TIMEOUT: Duration = Duration::from_secs(5);
/// How long fetched keys are used without asking again, and so outlive their withdrawal.
const FRESH_FOR: Duration = Duration::from_secs(10);
/// How long keys outlive a file that is broken or gone.
const FILE_GRACE: Duration = Duration::from_secs(5);
/// How long they outlive a provider that does not answer.
const USABLE_FOR: Duration = Duration::from_secs(60 * 60);
/// How long a URL is left alone after a failure, or after an unknown `kid` had it fetched.
const PAUSE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct KeyCache {
    held: ArcSwapOption<Held>,
    /// Taken by the one login that reads the source.
    reading: tokio::sync::Mutex<()>,
}

struct Held {
    oidc: Oidc,
    /// The last good keys, and when they were read.
    good: Option<(Arc<[Key]>, Instant)>,
    paused: Option<Instant>,
}

impl Held {
    fn within(&self, age: Duration) -> Option<Arc<[Key]>> {
        let good = self.good.as_ref().filter(|(_, read)| read.elapsed() < age);
        good.map(|(keys, _)| Arc::clone(keys))
    }
}

impl KeyCache {
    /// The keys to try on a token with this `kid`. A file is read every time.
    pub async fn keys(&self, oidc: &Oidc, id: Option<&str>) -> Option<Arc<[Key]>> {
        let remote = !matches!(oidc.jwks, Jwks::File(_));
        let held = || self.held.load_full().filter(|held| held.oidc == *oidc);
        let cached = |age: Duration| {
            held()?.within(age).filter(|keys| remote && keys.iter().any(|key| key.answers_to(id)))
        };
        if let Some(keys) = cached(FRESH_FOR) {
            return Some(keys);
        }
        let _reading = match (self.reading.try_lock().ok(), cached(USABLE_FOR)) {
            (Some(reading), _) => reading,
            // A slow provider holds up only the login that asks it.
            (None, Some(keys)) => return Some(keys),
            (None, None) => self.reading.lock().await,
        };
        if let Some(keys) = cached(FRESH_FOR) {
            return Some(keys);
        }
        let before = held();
        if let Some(before) = &before
            && remote
            && before.paused.is_some_and(|since| since.elapsed() < PAUSE)
        {
            return before.within(USABLE_FOR);
        }
        let (good, pause) = match read(oidc).await {
            Ok(keys) => {
                let early = before.is_some_and(|before| before.within(FRESH_FOR).is_some());
                (Some((Arc::from(keys), Instant::now())), early)
            }
            Err(error) => {
                tracing::warn!(%error, "cannot read `oidc.jwks`");
                (before.and_then(|before| before.good.clone()), true)
            }
        };
        let after = Arc::new(Held { oidc: oidc.clone(), good, paused: pause.then(Instant::now) });
        self.held.store(Some(Arc::clone(&after)));
        after.within(if remote { USABLE_FOR } else { FILE_GRACE })
    }
}

async fn read(oidc: &Oidc) -> Result<Vec<Key>, KeySetError> {
    let reading = async {
        match &oidc.jwks {
            Jwks::File(path) => read_file(path)
                .await
                .map_err(|error| KeySetError::File { path: path.clone(), error }),
            Jwks::Url(url) => fetch(url, oidc.ca.as_deref()).await,
            Jwks::Discovered(metadata) => {
                fetch(discover(metadata, oidc).await?.as_str(), oidc.ca.as_deref()).await
            }
        }
    };
    let bytes =
        tokio::time::timeout(READ_TIMEOUT, reading).await.map_err(|_| KeySetError::TimedOut)??;
    if bytes.len() > MAX_SIZE {
        return Err(KeySetError::TooLarge(MAX_SIZE));
    }
    let mut keys = Key::parse_set(&bytes)?;
    keys.retain(|key| {
        oidc.released_keys.as_ref().is_none_or(|signed| signed.contains(&key.fingerprint))
    });
    Ok(keys)
}

/// The address of the keys, from the issuer's metadata.
async fn discover(url: &str, oidc: &Oidc) -> Result<Url, KeySetError> {
    let metadata: Json = serde_json::from_slice(&fetch(url, oidc.ca.as_deref()).await?)
        .map_err(|_| KeySetError::Metadata("is not JSON"))?;
    let text = |key: &str| metadata.get(key).and_then(Json::as_str);
    if text("issuer") != Some(&oidc.issuer) {
        return Err(KeySetError::OtherIssuer);
    }
    let keys = text("jwks_uri").and_then(|url| Url::parse(url).ok()).filter(is_trusted_url);
    keys.ok_or(KeySetError::Metadata("has no `https` URL under `jwks_uri`"))
}

/// The fingerprints of the keys in a file, in order.
pub(crate) fn key_fingerprints(path: &Path) -> Result<Vec<String>, KeySetError> {
    let keys = Key::parse_set(&std::fs::read(path)?)?;
    Ok(BTreeSet::from_iter(keys.into_iter().map(|key| key.fingerprint)).into_iter().collect())
}

async fn read_file(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    tokio::fs::File::open(path).await?.take(MAX_SIZE as u64 + 1).read_to_end(&mut bytes).await?;
    Ok(bytes)
}

async fn fetch(url: &str, ca: Option<&Path>) -> Result<Vec<u8>, KeySetError> {
    let client = https::client(ca)?.build()?;
    let mut response = client.get(url).send().await?;
    if !response.status().is_success() {
        return Err(KeySetError::Status(response.status()));
    }
    let mut bytes = Vec::new();
    while bytes.len() <= MAX_SIZE
        && let Some(chunk) = response.chunk().await?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}
