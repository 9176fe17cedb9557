//! Whether a release may be served. Only the configuration is trusted: anyone may have written the
//! files.

use pactgate_analysis::diff::Dimension;
use ssh_key::SshSig;

use super::Release;
use super::store::{self, Entry, Store};
use crate::config::{Config, Review};
use crate::policy::ReleaseError;

/// The namespaces of SSH signatures, which keep one kind from passing for another.
pub const PROPOSAL: &str = "pactgate-proposal";
pub const APPROVAL: &str = "pactgate-release";
pub const ROLLBACK: &str = "pactgate-rollback";

fn is_signed(review: &Review, name: &str, namespace: &str, text: &str, signature: &str) -> bool {
    let signature = review.keys.get(name).zip(SshSig::from_pem(signature).ok());
    signature
        .is_some_and(|(key, signature)| key.verify(namespace, text.as_bytes(), &signature).is_ok())
}

pub fn owns(review: &Review, name: &str, dimension: Dimension) -> bool {
    review
        .owners
        .get(&dimension.to_string())
        .is_some_and(|owners| owners.iter().any(|owner| owner == name))
}

/// Those with a sound signature on a release, less its proposer.
pub fn signers<'a>(store: &Store, review: &'a Review, release: &Release) -> Vec<&'a str> {
    let has_signed = |name: &&str| {
        let signature = std::fs::read_to_string(store.signature_path(&release.digest, Some(name)));
        release.field("proposer") != Some(name)
            && signature.is_ok_and(|pem| is_signed(review, name, APPROVAL, &release.text, &pem))
    };
    review.keys.keys().map(String::as_str).filter(has_signed).collect()
}

/// Requires the proposer's signature, or an owner could propose under another's name and then sign.
pub fn check_proposer(
    store: &Store,
    review: &Review,
    release: &Release,
) -> Result<(), ReleaseError> {
    let proposer = release.field("proposer").unwrap_or_default();
    let signature = std::fs::read_to_string(store.signature_path(&release.digest, None));
    match signature.is_ok_and(|pem| is_signed(review, proposer, PROPOSAL, &release.text, &pem)) {
        true => Ok(()),
        false => Err(ReleaseError::NoProposal(release.digest.clone())),
    }
}

/// Whether a proposal counts. One by someone who has left can no longer be checked, so it counts
/// once two people have signed it.
fn proposer_is_sound(store: &Store, review: &Review, release: &Release) -> bool {
    let has_left = !review.keys.contains_key(release.field("proposer").unwrap_or_default());
    check_proposer(store, review, release).is_ok()
        || (has_left && signers(store, review, release).len() > 1)
}

/// The dimensions that lack a signature. One of today's owners of each must have signed the release
/// that last changed it, or one since.
pub fn unsigned(
    store: &Store,
    review: &Review,
    release: &Release,
) -> Result<Vec<Dimension>, ReleaseError> {
    let mut open = Dimension::ALL.to_vec();
    let mut lacking = Vec::new();
    let mut next = Some(release.clone());
    while let Some(release) = next.take().filter(|_| !open.is_empty()) {
        if proposer_is_sound(store, review, &release) {
            let signers = signers(store, review, &release);
            open.retain(|dimension| !signers.iter().any(|name| owns(review, name, *dimension)));
        }
        next = store.parent(&release)?;
        let changed = release.dimensions(next.as_ref());
        lacking.extend(open.extract_if(.., |dimension| changed.contains(dimension)));
    }
    Ok(lacking)
}

pub fn check_signed(store: &Store, review: &Review, release: &Release) -> Result<(), ReleaseError> {
    let lacking: Vec<String> =
        unsigned(store, review, release)?.iter().map(ToString::to_string).collect();
    if lacking.is_empty() {
        return Ok(());
    }
    Err(ReleaseError::Unsigned { release: release.digest.clone(), dimensions: lacking })
}

/// Why the last of these entries may not return to its release. A return that gives somebody more
/// needs an owner of access, and any other an owner of anything.
fn unauthorised_return(
    store: &Store,
    review: &Review,
    history: &[Entry],
) -> Result<Option<&'static str>, ReleaseError> {
    let [.., active, rollback] = history else { return Ok(Some("has never been active")) };
    let signer = rollback.signed.as_ref().filter(|(name, signature)| {
        Dimension::ALL.iter().any(|dimension| owns(review, name, *dimension))
            && is_signed(review, name, ROLLBACK, &rollback.signed_text(), signature)
    });
    let Some((name, _)) = signer else {
        return Ok(Some("can be returned to only with an owner's signature"));
    };
    // Under the first format any owner could do this, so what was found at the upgrade stands.
    let was_found =
        history.iter().all(|entry| entry.version == 1) && !store.is_unseen(history.len());
    if owns(review, name, Dimension::Access) || was_found {
        return Ok(None);
    }
    let widens = store.release(&rollback.release)?.widens(&store.release(&active.release)?);
    Ok(widens.then_some("widens access, and so can be returned to only by an owner of access"))
}

/// The release that the last of these entries makes active.
pub fn outcome(
    store: &Store,
    review: &Review,
    history: &[Entry],
) -> Result<Option<Release>, ReleaseError> {
    let Some((last, earlier)) = history.split_last() else { return Ok(None) };
    let release = store.release(&last.release)?;
    let was_active = earlier.iter().any(|entry| entry.release == last.release);
    let problem = match last.action.as_str() {
        "rollback" if !was_active => Some("has never been active"),
        "rollback" => unauthorised_return(store, review, history)?,
        _ if was_active => Some("has been active before; use `release rollback`"),
        _ if release.field("parent") != earlier.last().map(|entry| entry.release.as_str()) => {
            Some("was proposed against another release; propose it again")
        }
        _ => None,
    };
    if let Some(reason) = problem {
        return Err(ReleaseError::NotAllowed { release: release.digest, reason });
    }
    check_signed(store, review, &release)?;
    // A forged return to an old release must not become the footing of a new one.
    if let Some((entry, before)) = earlier.split_last().filter(|_| last.action != "rollback")
        && before.iter().any(|older| older.release == entry.release)
        && unauthorised_return(store, review, earlier)?.is_some()
    {
        return Err(ReleaseError::UnsignedReturn(entry.release.clone()));
    }
    Ok(Some(release))
}

/// The release to serve, and the digest of each entry of the history, which must start as `seen`
/// does.
pub fn active(config: &Config, seen: &[String]) -> Result<(Release, Vec<String>), ReleaseError> {
    let store = Store::of(config);
    let (history, last) = store.history()?;
    let chain = store::chain(&history, last);
    if !chain.starts_with(seen) {
        return Err(ReleaseError::BehindProcess);
    }

    Ok((outcome(&store, &config.review, &history)?.ok_or(ReleaseError::NoneActive)?, chain))
}
