//! The text and binary forms of the catalog's rarer types.

use std::net::IpAddr;

use super::lexical::invalid;
use super::{SystemType, Type};
use crate::error::{Result, SqlError, SqlState};

/// How the binary form of an `inet` names IPv4 and IPv6.
const FAMILY_4: u8 = 2;
const FAMILY_6: u8 = 3;

/// The text as Postgres would print it, so that equal values have equal text.
pub(super) fn canonical(text: &str, kind: SystemType) -> Result<String> {
    match kind {
        SystemType::Lsn | SystemType::Inet | SystemType::Tid | SystemType::Xid8 => {
            receive(&send(text, kind)?, kind)
        }
        SystemType::Void => Ok(String::new()),
        _ => Ok(text.to_owned()),
    }
}

/// An `inet` as its cast to text spells it: with a mask even if that covers the whole address.
pub(super) fn inet_with_mask(text: String) -> String {
    match text.parse::<IpAddr>() {
        Ok(address) => format!("{text}/{}", width(address)),
        Err(_) => text,
    }
}

pub(super) fn send(text: &str, kind: SystemType) -> Result<Vec<u8>> {
    let ty = Type::System(kind);
    let bytes = match kind {
        SystemType::Lsn => lsn_bytes(text),
        SystemType::Inet => inet_bytes(text),
        SystemType::Tid => tid_bytes(text),
        SystemType::Xid8 => text.trim().parse::<u64>().ok().map(|id| id.to_be_bytes().to_vec()),
        SystemType::Void | SystemType::NodeTree | SystemType::Cstring => {
            Some(text.as_bytes().to_vec())
        }
        SystemType::Acl => {
            let message = format!("no binary output function available for type {ty}");
            return Err(SqlError::new(SqlState::UNDEFINED_FUNCTION, message));
        }
        _ => return Err(no_binary_form(kind)),
    };
    bytes.ok_or_else(|| invalid(text, &ty))
}

pub(super) fn receive(bytes: &[u8], kind: SystemType) -> Result<String> {
    let number = <[u8; 8]>::try_from(bytes).ok().map(u64::from_be_bytes);
    let text = match kind {
        SystemType::Lsn => number.map(|lsn| format!("{:X}/{:X}", lsn >> 32, lsn as u32)),
        SystemType::Xid8 => number.map(|id| id.to_string()),
        SystemType::Inet => inet_text(bytes),
        SystemType::Tid => tid_text(bytes),
        SystemType::Void => bytes.is_empty().then(String::new),
        _ => return Err(no_binary_form(kind)),
    };
    text.ok_or_else(|| {
        SqlError::new(SqlState::INVALID_BINARY_REPRESENTATION, "incorrect binary data format")
    })
}

/// Bytes that sort as the value does. An `inet` goes by its family, then the bits of its network,
/// then its whole address.
pub(super) fn key(text: &str, kind: SystemType) -> Result<Vec<u8>> {
    let bytes = send(text, kind)?;
    let (SystemType::Inet, [family, mask, _, _, octets @ ..]) = (kind, bytes.as_slice()) else {
        return Ok(bytes);
    };
    let bits = octets.iter().flat_map(|octet| (0..8).rev().map(move |bit| 1 + (octet >> bit & 1)));
    let network = bits.take(usize::from(*mask)).chain([0]);
    Ok([*family].into_iter().chain(network).chain(octets.iter().copied()).collect())
}

fn no_binary_form(kind: SystemType) -> SqlError {
    SqlError::unsupported(format_args!("the binary form of the type {}", Type::System(kind)))
}

fn lsn_bytes(text: &str) -> Option<Vec<u8>> {
    let half = |digits: &str| {
        let is_plain = digits.len() <= 8 && !digits.starts_with('+');
        u32::from_str_radix(digits, 16).ok().filter(|_| is_plain).map(u32::to_be_bytes)
    };
    let (high, low) = text.split_once('/')?;
    Some([half(high)?, half(low)?].concat())
}

fn tid_bytes(text: &str) -> Option<Vec<u8>> {
    let (block, item) = text.trim().strip_prefix('(')?.strip_suffix(')')?.split_once(',')?;
    let mut bytes = block.trim().parse::<u32>().ok()?.to_be_bytes().to_vec();
    bytes.extend(item.trim().parse::<u16>().ok()?.to_be_bytes());
    Some(bytes)
}

fn tid_text(bytes: &[u8]) -> Option<String> {
    let (block, item) = bytes.split_first_chunk::<4>()?;
    let item = <[u8; 2]>::try_from(item).ok()?;
    Some(format!("({},{})", u32::from_be_bytes(*block), u16::from_be_bytes(item)))
}

fn width(address: IpAddr) -> u8 {
    if address.is_ipv4() { 32 } else { 128 }
}

/// The family, the mask's length, whether it is a `cidr`, the address's length, and the address.
fn inet_bytes(text: &str) -> Option<Vec<u8>> {
    let (address, mask) = match text.split_once('/') {
        Some((address, mask)) => (address, Some(mask.parse::<u8>().ok()?)),
        None => (text, None),
    };
    let address = address.parse::<IpAddr>().ok()?;
    let mask = mask.unwrap_or(width(address));
    let (family, octets) = match address {
        IpAddr::V4(address) => (FAMILY_4, address.octets().to_vec()),
        IpAddr::V6(address) => (FAMILY_6, address.octets().to_vec()),
    };
    (mask <= width(address)).then(|| [vec![family, mask, 0, width(address) / 8], octets].concat())
}

fn inet_text(bytes: &[u8]) -> Option<String> {
    let (header, octets) = bytes.split_first_chunk::<4>()?;
    let (address, mask) = match *header {
        [FAMILY_4, mask @ 0..=32, _, 4] => (IpAddr::from(<[u8; 4]>::try_from(octets).ok()?), mask),
        [FAMILY_6, mask @ 0..=128, _, 16] => {
            (IpAddr::from(<[u8; 16]>::try_from(octets).ok()?), mask)
        }
        _ => return None,
    };
    let text = match address {
        // Postgres shows an IPv4 address after 96 zero bits.
        IpAddr::V6(long) if matches!(long.segments(), [0, 0, 0, 0, 0, 0, 1..=u16::MAX, _]) => {
            format!("::{}", long.to_ipv4()?)
        }
        _ => address.to_string(),
    };
    Some(if mask == width(address) { text } else { format!("{text}/{mask}") })
}
