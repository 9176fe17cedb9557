//! `review`: who must sign a release.

use pactgate_contract::document::{Field, Findings};
use pactgate_sql::spelling::suggest;
use ssh_key::{Algorithm, PublicKey};

use super::Review;

const DIMENSIONS: [&str; 3] = ["meaning", "access", "state"];

pub(super) fn read(all: Option<Field<'_>>, found: &mut Findings) -> Review {
    let mut review = Review::default();
    let Some(fields) =
        all.and_then(|all| all.fields_in_any_case(&["required", "keys", "owners"], found))
    else {
        return review;
    };
    // Whoever lists signers means their signatures to count.
    let has_signers = fields.get("keys").or(fields.get("owners")).is_some();
    review.required =
        fields.get("required").and_then(|field| field.flag(found)).unwrap_or(has_signers);
    for person in fields.get("keys").map(|keys| keys.entries(found)).unwrap_or_default() {
        if person.key.starts_with('.')
            || !person.key.chars().all(|c| c.is_alphanumeric() || "._-@".contains(c))
        {
            found.error(
                person.span,
                format!("`{}` cannot name a file", person.key),
                "use letters, digits and `._-@`",
            );
        }
        let Some(text) = person.text(found) else { continue };
        // It is not quoted, in case it is a private key.
        match PublicKey::from_openssh(text.value.trim())
            .ok()
            .filter(|key| key.algorithm() == Algorithm::Ed25519)
        {
            None => found.error(
                text.span,
                "this is not an SSH Ed25519 public key",
                "paste the line of a `.pub` file",
            ),
            Some(key) if review.keys.values().any(|known| known.key_data() == key.key_data()) => {
                found.error(
                    text.span,
                    "two people have the same key",
                    "one could then approve their own proposal",
                )
            }
            Some(key) => drop(review.keys.insert(person.key.to_owned(), key)),
        }
    }
    let example = "{meaning: [ada], access: [bo], state: [cy]}";
    let owners = if review.required {
        fields.require("owners", example, found)
    } else {
        fields.get("owners")
    };
    let Some(owners) = owners.and_then(|owners| owners.fields_in_any_case(&DIMENSIONS, found))
    else {
        return review;
    };
    for dimension in DIMENSIONS {
        for name in owners
            .require(dimension, "[ada]", found)
            .map(|field| field.filled(found).names(found))
            .unwrap_or_default()
        {
            if !review.keys.contains_key(&name.value) {
                let hint = suggest(&name.value, review.keys.keys().map(String::as_str));
                found.error(name.span, format!("`{}` is not under `keys`", name.value), hint);
            }
            review.owners.entry(dimension.to_owned()).or_default().push(name.value);
        }
    }
    review
}
