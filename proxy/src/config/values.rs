//! The kinds of value that several sections have.

use std::path::{Path, PathBuf};

use pactgate_contract::document::{Field, Findings};
use pactgate_engines::options::Secret;
use pactgate_sql::spelling::nearest;

pub(super) fn path(field: Field<'_>, folder: &Path, found: &mut Findings) -> Option<PathBuf> {
    field.text(found).map(|text| folder.join(text.value))
}

pub(super) fn names(field: Field<'_>, found: &mut Findings) -> Vec<String> {
    field.names(found).into_iter().map(|name| name.value).collect()
}

pub(super) fn secret(field: Field<'_>, found: &mut Findings) -> Option<Secret> {
    field.text(found).map(|text| Secret::new(text.value))
}

/// Whether `key` is, or may be meant as, one whose value is a secret.
pub(super) fn is_secret_key(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    ["passw", "secret", "mask_key"].iter().any(|part| key.contains(*part))
        || matches!(key.as_str(), "pass" | "pw" | "pwd" | "token")
        || (key.len() <= 10 && nearest(&key, ["password", "mask_key"]).is_some())
}
