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
use crate::value::{Type, Value};

/// The numbers of the rounds. Times the size of a half, each starts its own range of messages.
pub const ROUNDS: [i64; 4] = [4, 5, 6, 7];

pub(super) fn keyed(args: &[Value], call: &Call) -> Result<Value> {
    let mac =
        <Hmac<Sha256> as KeyInit>::new_from_slice(args.bytes(1)?).map_err(|_| mistyped(call))?;
    let sign = |message: &[u8]| -> [u8; 32] {
        Mac::finalize(Mac::chain_update(mac.clone(), message)).into_bytes().into()
    };
    Ok(match call.returns {
        Type::Text => Value::Text(hex::encode(sign(args.bytes(0)?))),
        Type::Uuid => {
            let bytes = hex::decode(args.text(0)?.replace('-', "")).map_err(|_| mistyped(call))?;
            let digits = hex::encode(sign(&bytes));
            let groups = [0..8, 8..12, 12..16, 16..20, 20..32];
            Value::Text(groups.map(|group| digits.get(group).unwrap_or_default()).join("-"))
        }
        _ => Value::Int(permuted(args.int(0)?, sign)),
    })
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
        let message = [&[0xff][..], &(round * size + right).to_be_bytes()[..]].concat();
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
