//! Which calls in a view's query cannot fail.

use std::collections::HashMap;

use super::tree::Node;

const DEFAULT_OR_C: [&str; 3] = ["100", "950", "951"];
const MOMENTS: [&str; 3] = ["1082", "1114", "1184"];
const UNITS: [&str; 7] = ["minute", "hour", "day", "week", "month", "quarter", "year"];

/// How often the time may be moved, and how far each time, so that it stays within every type.
const MOST_STEPS: usize = 6;
const MOST_DAYS: u64 = 36_525;
const MOST_MONTHS: u64 = 1_200;
const MOST_MICROSECONDS: u64 = MOST_DAYS * 86_400_000_000;

const LONGEST_PATTERN: usize = 200;

/// What could make a built-in function fail.
#[derive(Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Risk {
    None,
    /// Texts whose collations conflict.
    Collation,
    /// A pattern that is malformed, or a collation that `LIKE` does not take.
    Pattern,
    /// A total of numbers with no limit on their digits.
    Sum,
    /// Nothing. It gives the time, which the next three can take out of range.
    Clock,
    Shift,
    Truncation,
    Conversion,
    /// An argument from a row. With constants it is worked out before any row is read.
    Row,
    Any,
}

/// The rows of `calls.sql`, by OID.
pub(super) struct Calls(pub HashMap<u32, Risk>);

impl Calls {
    fn risk(&self, node: &Node<'_>) -> Option<Risk> {
        self.0.get(&node.function()?).copied()
    }

    /// Whether it calls nothing that is volatile, gives many rows, or could be redefined.
    pub fn knows(&self, node: &Node<'_>) -> bool {
        node.function().is_none() || self.risk(node).is_some()
    }

    pub fn sorts_safely(&self, key: &Node<'_>) -> bool {
        key.number::<u32>("eqop").and_then(|oid| self.0.get(&oid)) == Some(&Risk::None)
    }

    /// Whether the call cannot fail, if its arguments do not.
    pub fn is_total(&self, call: &Node<'_>) -> bool {
        let arguments = call.nodes("args");
        match (self.risk(call), arguments.as_slice()) {
            (Some(Risk::None), _) => true,
            (Some(Risk::Collation), _) => call.word("inputcollid").is_some_and(|oid| oid != "0"),
            (Some(Risk::Pattern), [_, pattern]) => {
                call.word("inputcollid").is_some_and(|oid| DEFAULT_OR_C.contains(&oid))
                    && text(pattern)
                        .is_some_and(|text| text.len() <= LONGEST_PATTERN && !text.ends_with(b"\\"))
            }
            (Some(Risk::Sum), [argument]) => argument
                .node("expr")
                .and_then(|column| column.number::<i32>("vartypmod"))
                .is_some_and(|digits| digits >= 0),
            _ => self.is_folded(call) || self.is_near_now(call, MOST_STEPS),
        }
    }

    fn is_folded(&self, node: &Node<'_>) -> bool {
        node.kind == "CONST"
            || matches!(node.kind, "FUNCEXPR" | "OPEXPR")
                && self.risk(node) == Some(Risk::Row)
                && node.nodes("args").iter().all(|argument| self.is_folded(argument))
    }

    /// Whether it is the time, moved a little: `now() - interval '30 days'`.
    fn is_near_now(&self, node: &Node<'_>, steps: usize) -> bool {
        let is_near =
            |inner: &Node<'_>| steps.checked_sub(1).is_some_and(|n| self.is_near_now(inner, n));
        match (self.risk(node), node.nodes("args").as_slice()) {
            (Some(Risk::Clock), []) => true,
            (Some(Risk::Conversion), [moment]) => is_near(moment),
            (Some(Risk::Shift), [moment, by]) => is_near(moment) && is_short(by) == Some(true),
            (Some(Risk::Truncation), [unit, moment]) => {
                is_near(moment)
                    && text(unit).is_some_and(|unit| {
                        UNITS.iter().any(|known| unit.eq_ignore_ascii_case(known.as_bytes()))
                    })
            }
            _ => {
                node.kind == "SQLVALUEFUNCTION"
                    && node.word("type").is_some_and(|ty| MOMENTS.contains(&ty))
            }
        }
    }
}

/// A constant's bytes as the server holds them. They are printed with a sign or without.
fn bytes(constant: &Node<'_>) -> Option<Vec<u8>> {
    let words = constant.words("constvalue");
    let [_, "[", bytes @ .., "]"] = words.as_slice() else { return None };
    bytes.iter().map(|word| u8::try_from(word.parse::<i16>().ok()?.rem_euclid(256)).ok()).collect()
}

/// A text constant, without the length that comes before it.
fn text(constant: &Node<'_>) -> Option<Vec<u8>> {
    Some(bytes(constant).filter(|_| constant.is("consttype", "25"))?.get(4..)?.to_vec())
}

/// Whether it is a constant number of days, or an interval, of no more than a century in each part.
/// Only a little-endian server has calls whose risk is [`Risk::Shift`].
fn is_short(constant: &Node<'_>) -> Option<bool> {
    let bytes = bytes(constant)?;
    let count = |at: usize| {
        let count = i32::from_le_bytes(*bytes.get(at..)?.first_chunk::<4>()?);
        Some(u64::from(count.unsigned_abs()))
    };
    Some(match constant.word("consttype")? {
        "23" => count(0)? <= MOST_DAYS,
        "1186" => {
            i64::from_le_bytes(*bytes.first_chunk::<8>()?).unsigned_abs() <= MOST_MICROSECONDS
                && count(8)? <= MOST_DAYS
                && count(12)? <= MOST_MONTHS
        }
        _ => false,
    })
}
