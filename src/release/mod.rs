//! Proposing, signing, activating and rolling back. `quality` runs the contracts' quality rules
//! before an activation.

mod error;
mod quality;

use std::collections::HashMap;
use std::path::Path;

use chrono::{SecondsFormat, Utc};
use pactgate_analysis::diff::{Change, Decision, Diff, Dimension, Format, summary};
use pactgate_contract::odcs::Pin;
use pactgate_proxy::audit::{StoredError, digest};
use pactgate_proxy::config::Config;
use pactgate_proxy::policy::release::content::{COMPANY_KEYS, VERSION, member};
use pactgate_proxy::policy::release::store::{ENTRY_VERSION, Entry, Store};
use pactgate_proxy::policy::release::{Release, trust};
use pactgate_proxy::policy::{
    Generation, LoadError, Loader, OfflinePolicy, ReleaseError, Tagged, drift,
};
use serde::Serialize;
use serde_json::{Value, json};
use ssh_key::{HashAlg, LineEnding, PrivateKey};

use error::KeyError;
pub use error::Refusal;

fn unfit(reason: impl std::fmt::Display) -> Refusal {
    Refusal::Unfit(vec![reason.to_string()])
}

/// One of the people under `review.keys`.
pub struct Signer {
    pub name: String,
    key: PrivateKey,
}

impl Signer {
    pub fn open(
        config: &Config,
        path: &Path,
        passphrase: impl FnOnce() -> std::io::Result<String>,
    ) -> Result<Self, Refusal> {
        let failed = |error| Refusal::Key { path: path.to_owned(), error };
        let pem = std::fs::read(path).map_err(|error| failed(KeyError::Io(error)))?;
        let mut key = PrivateKey::from_openssh(pem).map_err(|_| failed(KeyError::Malformed))?;
        let known = config
            .review
            .keys
            .iter()
            .find(|(_, listed)| listed.key_data() == key.public_key().key_data());
        let name = known.ok_or_else(|| failed(KeyError::Unlisted))?.0.clone();
        if key.is_encrypted() {
            key = key
                .decrypt(passphrase().map_err(|error| failed(KeyError::Io(error)))?)
                .map_err(|_| failed(KeyError::WrongPassphrase))?;
        }
        Ok(Self { name, key })
    }

    fn sign(&self, namespace: &str, text: &str) -> Result<String, Refusal> {
        let signature = self.key.sign(namespace, HashAlg::Sha512, text.as_bytes());
        signature.and_then(|signature| signature.to_pem(LineEnding::LF)).map_err(Refusal::Signing)
    }
}

/// A release, as far as it has come.
#[derive(Debug, Serialize)]
pub struct Listed {
    pub digest: String,
    /// `active`, `past`, `ready`, `unsigned`, `outdated` or `damaged`.
    pub state: &'static str,
    pub proposer: Option<String>,
    pub time: Option<String>,
    pub signers: Vec<String>,
    /// The dimensions whose owners have yet to sign.
    pub awaits: Vec<Dimension>,
    pub problem: Option<String>,
}

fn now() -> String {
    Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true)
}

fn listed(store: &Store, config: &Config, history: &[Entry], digest: &str) -> Listed {
    let read = store
        .release(digest)
        .and_then(|release| Ok((trust::unsigned(store, &config.review, &release)?, release)));
    let active = history.last().map(|entry| entry.release.as_str());
    let release = read.as_ref().ok().map(|sound| &sound.1);
    let field = |key| Some(release?.field(key)?.to_owned());
    let signers =
        release.map(|release| trust::signers(store, &config.review, release)).unwrap_or_default();
    Listed {
        digest: digest.to_owned(),
        state: match &read {
            Err(_) => "damaged",
            _ if active == Some(digest) => "active",
            _ if history.iter().any(|entry| entry.release == digest) => "past",
            Ok((_, release)) if release.field("parent") != active => "outdated",
            Ok((awaits, _)) if awaits.is_empty() => "ready",
            Ok(_) => "unsigned",
        },
        proposer: field("proposer"),
        time: field("time"),
        signers: signers.into_iter().map(str::to_owned).collect(),
        awaits: read.as_ref().map(|sound| sound.0.clone()).unwrap_or_default(),
        problem: read.as_ref().err().map(ToString::to_string),
    }
}

/// The files as a release. It is not stored.
fn to_release(offline: &OfflinePolicy, document: &Value) -> Result<Release, ReleaseError> {
    let texts: HashMap<_, _> = offline.texts().map(|text| (digest(text), text)).collect();
    Release::read(format!("{document:#}\n"), |sha256| {
        let text = texts.get(sha256).ok_or_else(|| StoredError::NoContract(sha256.to_owned()))?;
        Ok(text.as_bytes().to_vec())
    })
}

/// What the tags in the files mean now. Only the engines of databases that have one are asked.
async fn tagged(config: &Config, offline: &OfflinePolicy) -> Result<Tagged, Refusal> {
    let mut config = config.clone();
    config.review.required = false;
    config.databases.retain(|name, database| {
        let own = offline
            .datasets()
            .filter(|(of, ..)| of == name)
            .filter_map(|(.., object)| object.policy.pin.as_ref());
        own.map(|pin| &pin.value).chain(&database.pin).any(|pin| matches!(pin, Pin::Tag(_)))
    });
    let (_, generation, _) = Loader::start(config, pactgate_embedded::open).await?;
    generation.tagged().map_err(unfit)
}

/// What the files have and the active release lacks. Without a `generation` of the files, tags are
/// taken to be where they were.
pub fn pending(config: &Config, generation: Option<&Generation>) -> Result<Vec<Change>, Refusal> {
    let store = Store::of(config);
    let Some(entry) = store.history()?.0.pop() else { return Ok(Vec::new()) };
    let active = store.release(&entry.release)?;
    let tagged = generation.map_or_else(|| Ok(active.tagged()), Generation::tagged)?;
    let offline = OfflinePolicy::of_files(config)?;
    let mut manifest = Release::manifest(config, &offline, &tagged)?;
    if active.format() == Format::First {
        // What it does not hold is the files' already, except for what came with policy files.
        let keep_known = |part: &mut Value, like: &Value| {
            let is_kept = |key: &str| {
                like.is_null() || like.get(key).is_some() || COMPANY_KEYS.contains(&key)
            };
            part.as_object_mut().into_iter().for_each(|part| part.retain(|key, _| is_kept(key)));
        };
        keep_known(&mut manifest, member(&active.document, "manifest"));
        for (name, database) in
            manifest.get_mut("databases").and_then(Value::as_object_mut).into_iter().flatten()
        {
            keep_known(database, member(active.part("databases"), name));
        }
    }
    let document = json!({"version": VERSION, "manifest": manifest});
    Ok(to_release(&offline, &document)?.changes_from(Some(&active)))
}

/// Freezes the files as they are.
pub async fn propose(config: &Config, proposer: &Signer) -> Result<(Listed, Diff), Refusal> {
    refuse_for(config.errors().map(ToString::to_string).collect())?;
    let store = Store::of(config);
    let offline = OfflinePolicy::of_files(config).map_err(unfit)?;
    let (history, _) = store.history()?;
    let parent = history.last().map(|entry| store.release(&entry.release)).transpose()?;
    let manifest = Release::manifest(config, &offline, &tagged(config, &offline).await?)?;
    if parent.as_ref().is_some_and(|parent| *member(&parent.document, "manifest") == manifest) {
        return Err(unfit("nothing differs from the active release"));
    }
    let freeze = |diff: Option<&Diff>| {
        let parent = parent.as_ref().map(|parent| &parent.digest);
        let proposer = &proposer.name;
        let document = json!({
            "version": VERSION,
            "parent": parent,
            "proposer": proposer,
            "time": now(),
            "diff": diff,
            "manifest": manifest,
        });
        to_release(&offline, &document)
    };
    let diff = Diff::of(freeze(None)?.changes_from(parent.as_ref()));
    check_not_blocked(&diff)?;
    let release = freeze(Some(&diff))?;
    store.add(&release, &proposer.sign(trust::PROPOSAL, &release.text)?)?;
    Ok((listed(&store, config, &history, &release.digest), unapproved(&store, config, &release)?))
}

fn check_not_blocked(diff: &Diff) -> Result<(), Refusal> {
    let blocking = diff.changes.iter().filter(|change| change.code.decision() == Decision::Block);
    refuse_for(blocking.map(|change| format!("{}: {change}", change.code)).collect())
}

fn refuse_for(reasons: Vec<String>) -> Result<(), Refusal> {
    if reasons.is_empty() { Ok(()) } else { Err(Refusal::Unfit(reasons)) }
}

fn diff_of(store: &Store, release: &Release) -> Result<Diff, ReleaseError> {
    Ok(Diff::of(release.changes_from(store.parent(release)?.as_ref())))
}

/// What differs from the last fully signed ancestor, since a signature vouches for all of that.
fn unapproved(store: &Store, config: &Config, release: &Release) -> Result<Diff, ReleaseError> {
    let mut base = store.parent(release)?;
    while let Some(unsigned) =
        base.take_if(|release| trust::check_signed(store, &config.review, release).is_err())
    {
        base = store.parent(&unsigned)?;
    }
    Ok(Diff::of(release.changes_from(base.as_ref())))
}

/// Signs a release, or with no signer only shows it.
pub fn sign(
    config: &Config,
    prefix: &str,
    signer: Option<&Signer>,
) -> Result<(Listed, Diff), Refusal> {
    let store = Store::of(config);
    let release = store.find(prefix)?;
    if let Some(signer @ Signer { name, .. }) = signer {
        if release.field("proposer") == Some(name) {
            return Err(unfit(format!("{name} proposed this release, and so cannot sign it")));
        }
        if !Dimension::ALL.iter().any(|dimension| trust::owns(&config.review, name, *dimension)) {
            return Err(unfit(format!("{name} is not under `review.owners`")));
        }
        trust::check_proposer(&store, &config.review, &release).map_err(unfit)?;
        store.create(
            &store.signature_path(&release.digest, Some(name)),
            &signer.sign(trust::APPROVAL, &release.text)?,
        )?;
    }
    Ok((
        listed(&store, config, &store.history()?.0, &release.digest),
        unapproved(&store, config, &release)?,
    ))
}

/// Compiles a release for every engine, as the proxies will.
async fn compile(config: &Config, release: Release) -> Result<Generation, Refusal> {
    let (generation, mut report) =
        Loader::trial(config.clone(), release, pactgate_embedded::open).await;
    if report.engines_down > 0 {
        return Err(LoadError::Unreachable(report.problems).into());
    }
    crate::verify::trial::try_rules(&generation, &mut report).await?;
    let mistakes =
        report.diagnostics.iter().chain(&report.unavailable).filter(|found| found.is_error());
    refuse_for(mistakes.map(ToString::to_string).chain(report.problems.clone()).collect())?;
    Ok(generation)
}

/// Checks a release and puts it in force. Gives the warnings too.
pub async fn activate(config: &Config, prefix: &str) -> Result<(Listed, Vec<String>), Refusal> {
    let store = Store::of(config);
    let (mut history, previous) = store.history()?;
    let digest = store.find(prefix)?.digest;
    let entry = Entry {
        version: ENTRY_VERSION,
        action: "activate".to_owned(),
        release: digest.clone(),
        time: now(),
        previous,
        signed: None,
    };
    history.push(entry.clone());
    let release = trust::outcome(&store, &config.review, &history)
        .map_err(unfit)?
        .ok_or(ReleaseError::NoneActive)?;
    trust::check_proposer(&store, &config.review, &release).map_err(unfit)?;
    check_not_blocked(&diff_of(&store, &release)?)?;
    let generation = compile(config, release).await?;
    let drifts = drift::find(&generation)
        .await?
        .into_iter()
        .map(|finding| (finding.is_error(), finding.to_string()));
    let breaches = quality::check(&generation)
        .await?
        .into_iter()
        .map(|breach| (breach.blocks, breach.message));
    let (blocking, warnings): (Vec<_>, Vec<_>) =
        drifts.chain(breaches).partition(|(blocks, _)| *blocks);
    refuse_for(blocking.into_iter().map(|(_, reason)| reason).collect())?;
    store.append(history.len(), &Entry { time: now(), ..entry })?;
    Ok((
        listed(&store, config, &history, &digest),
        warnings.into_iter().map(|(_, warning)| warning).collect(),
    ))
}

/// With no `prefix`, returns to the release that the active one was proposed against. It asks no
/// engine, so that it works during an incident. Gives what changes.
pub fn rollback(
    config: &Config,
    prefix: Option<&str>,
    signer: &Signer,
) -> Result<(Listed, Diff), Refusal> {
    let store = Store::of(config);
    let (mut history, previous) = store.history()?;
    let active = history.last().ok_or_else(|| unfit("no release is active"))?;
    let release = match prefix {
        Some(prefix) => store.find(prefix)?.digest,
        None => {
            let parent = store.release(&active.release)?.field("parent").map(str::to_owned);
            parent.ok_or_else(|| unfit("there is no earlier release"))?
        }
    };
    let mut changes = store.release(&release)?.changes_from(Some(&store.release(&active.release)?));
    // A return always goes back in versions and lifecycles.
    changes.retain(|change| change.code.decision() != Decision::Block);
    let mut entry = Entry {
        version: ENTRY_VERSION,
        action: "rollback".to_owned(),
        release,
        time: now(),
        previous,
        signed: None,
    };
    entry.signed = Some((signer.name.clone(), signer.sign(trust::ROLLBACK, &entry.signed_text())?));
    history.push(entry.clone());
    trust::outcome(&store, &config.review, &history).map_err(|reason| {
        let access = changes.iter().filter(|change| change.dimension == Dimension::Access);
        let access = Vec::from_iter(access.cloned());
        let lines =
            summary(&access).into_iter().map(|line| format!("{}: {}", line.code, line.text));
        Refusal::Unfit([reason.to_string()].into_iter().chain(lines).collect())
    })?;
    store.append(history.len(), &entry)?;
    Ok((listed(&store, config, &history, &entry.release), Diff::of(changes)))
}

/// The history, every release from the oldest, and why the active one cannot be served, if it
/// cannot.
type Status = (Vec<Entry>, Vec<Listed>, Option<String>);

pub fn status(config: &Config) -> Result<Status, Refusal> {
    let store = Store::of(config);
    let (history, _) = store.history().map_err(unfit)?;
    let mut releases: Vec<Listed> =
        store.digests().iter().map(|digest| listed(&store, config, &history, digest)).collect();
    releases.sort_by(|a, b| (&a.time, &a.digest).cmp(&(&b.time, &b.digest)));
    let problem =
        trust::outcome(&store, &config.review, &history).err().map(|error| error.to_string());
    Ok((history, releases, problem))
}
