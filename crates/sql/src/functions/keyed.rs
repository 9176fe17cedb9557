//! The mask `hmac-sha-256`.
//!
//! An integer is permuted, so that no two collide. Its class is the narrowest of 16, 32 and 64 bits
//! that holds it, and a Feistel network moves it within that class. So it fits its type again, and
//! a value masks alike in every type that holds it.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::arguments::Arguments;
use super::call::{Call, mistyped};
use crate::error::Result;
use crate::value::{Type, Value, push_hex};

/// The numbers of the rounds. Times the size of a half, each starts its own range of messages.
pub const ROUNDS: [i64; 4] = [4, 5, 6, 7];

pub(super) fn keyed(args: &[Value], call: &Call) -> Result<Value> {
    let key = Key::new(args.bytes(1)?).ok_or_else(|| mistyped(call))?;
    if call.returns.is_integer() {
        return Ok(Value::Int(key.integer(args.int(0)?)));
    }
    let mut masked = String::new();
    key.push_text(args.text(0)?, &call.returns, &mut masked).ok_or_else(|| mistyped(call))?;
    Ok(Value::Text(masked))
}

/// The mask key, ready to sign any number of values.
pub(super) struct Key(Hmac<Sha256>);

impl Key {
    pub fn new(key: &[u8]) -> Option<Self> {
        <Hmac<Sha256> as KeyInit>::new_from_slice(key).ok().map(Self)
    }

    fn sign(&self, message: &[u8]) -> [u8; 32] {
        Mac::finalize(Mac::chain_update(self.0.clone(), message)).into_bytes().into()
    }

    pub fn integer(&self, value: i64) -> i64 {
        permuted(value, |message| self.sign(message))
    }

    /// Appends a masked `text` or `uuid`.
    pub fn push_text(&self, text: &str, ty: &Type, out: &mut String) -> Option<()> {
        if *ty != Type::Uuid {
            push_hex(&self.sign(text.as_bytes()), out);
            return Some(());
        }
        let signature = self.sign(&hex::decode(text.replace('-', "")).ok()?);
        for group in [0..4_usize, 4..6, 6..8, 8..10, 10..16] {
            if group.start > 0 {
                out.push('-');
            }
            push_hex(signature.get(group)?, out);
        }
        Some(())
    }
}

fn permuted(value: i64, sign: impl Fn(&[u8]) -> [u8; 32]) -> i64 {
    // How many values a half can have.
    let size: i64 = match (i16::try_from(value), i32::try_from(value)) {
        (Ok(_), _) => 1 << 8,
        (_, Ok(_)) => 1 << 16,
        _ => 1 << 32,
    };
    let half = size / 2;
    // With `half` added, the values of the narrower classes are those whose high half is 0.
    let low = value.rem_euclid(size);
    let mut left = (value.div_euclid(size) + low / half - 1).rem_euclid(size);
    let mut right = low ^ half;
    for round in ROUNDS {
        // No text starts with the byte 0xff.
        let mut message = [0xff_u8; 9];
        let [_, number @ ..] = &mut message;
        *number = (round * size + right).to_be_bytes();
        let [a, b, c, d, e, f, g, ..] = sign(&message);
        let modulus = if round % 2 == 0 { (size - 1).max(1 << 8) } else { size };
        let mixed = (left + i64::from_be_bytes([0, a, b, c, d, e, f, g])) % modulus;
        left = std::mem::replace(&mut right, mixed);
    }
    ((left + right / half + half) % size - half) * size + (right ^ half)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use sha2::Digest;

    use super::*;

    fn masked(value: i64) -> i64 {
        permuted(value, |message| Sha256::digest(message).into())
    }

    #[test]
    fn the_small_integers_are_permuted() {
        let all: BTreeSet<i64> = (i16::MIN..=i16::MAX).map(i64::from).collect();
        assert_eq!(all.iter().copied().map(masked).collect::<BTreeSet<_>>(), all);
    }

    #[test]
    fn an_integer_stays_in_its_class() {
        let class = |value: i64| (i16::try_from(value).is_ok(), i32::try_from(value).is_ok());
        let edges = [i64::MIN, i32::MIN.into(), i16::MIN.into(), 1 << 15, 1 << 31, i64::MAX];
        for edge in edges {
            for value in (-300..300).map(|step| edge.saturating_add(step)) {
                assert_eq!(class(masked(value)), class(value), "{value}");
            }
        }
    }
}
