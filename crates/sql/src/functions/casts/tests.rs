//! What PostgreSQL 15 gives for casts to types with modifiers.

use super::{Modified, modified, modified_literal};
use crate::error::Result;
use crate::value::tests::{named, parse, shown, zone};
use crate::value::{Type, Value};

const CASTS: &[(&str, &str, &str, &[i32], &str)] = &[
    ("text", "é", "bpchar", &[3], "é  "),
    ("text", "abc", "varchar", &[2], "ab"),
    ("_text", "{abc,NULL}", "_varchar", &[2], "{ab,NULL}"),
    ("text", "a", "varchar", &[0], "!22023"),
    ("text", "x1f", "bit", &[12], "000111110000"),
    ("text", "x1f", "varbit", &[4], "0001"),
    ("int4", "-5", "bit", &[40], "1111111111111111111111111111111111111011"),
    ("int8", "5", "bit", &[2], "01"),
    ("timestamp", "2026-01-01 10:00:00.5", "timestamp", &[0], "2026-01-01 10:00:01"),
    ("timestamp", "1990-01-01 10:00:00.5", "timestamp", &[0], "1990-01-01 10:00:00"),
    ("time", "10:00:00.126", "time", &[2], "10:00:00.13"),
    ("interval", "1 year 5 mons 3 days", "interval", &[4], "1 year"),
    ("text", "1.5", "interval", &[0x400], "00:00:00"),
    ("int8", "-9223372036854775808", "numeric", &[65, 0], "-9223372036854775808"),
    ("int4", "7", "numeric", &[50, 2], "7.00"),
    ("numeric", "1e34", "numeric", &[60, 5], "!0A000"),
    ("numeric", "2.5", "numeric", &[65, 0], "3"),
    ("int4", "1250", "numeric", &[3, -2], "1300"),
    ("int4", "12345", "numeric", &[3, -1], "!22003"),
    ("numeric", "0.001254", "numeric", &[2, 4], "0.0013"),
    ("numeric", "0.01", "numeric", &[2, 4], "!22003"),
    ("int4", "1", "int4", &[1], "!42601"),
];

const LITERALS: &[(&str, &str, &[i32], &str)] = &[
    ("+00:00", "interval", &[0xc00], "00:00:00"),
    ("1:30", "interval", &[0x1800], "00:01:30"),
    ("1.5", "interval", &[0x400], "01:00:00"),
    ("-1.5", "interval", &[0x1000, 0], "-00:00:02"),
    ("1 2", "interval", &[0x408], "1 day 02:00:00"),
    ("ab", "bpchar", &[4], "ab  "),
];

fn cast(from: &str, text: &str, to: &str, modifiers: &[i32]) -> Result<Value> {
    let Modified { input, call } = modified(&named(from), &named(to), modifiers)?;
    let value = parse(from, text)?.cast(&named(from), &input, zone())?;
    let Some(call) = call else { return Ok(value) };
    let mut arguments = vec![value];
    arguments.extend(modifiers.iter().map(|modifier| Value::Int((*modifier).into())));
    (call.row)(&arguments, &call)
}

#[test]
fn cuts_pads_and_rounds() {
    for &(from, text, to, modifiers, expected) in CASTS {
        assert_eq!(shown(cast(from, text, to, modifiers), &named(to)), expected, "{text} {to}");
    }
}

#[test]
fn reads_literals_by_their_modifiers() {
    for &(text, to, modifiers, expected) in LITERALS {
        let value = modified_literal(text, &named(to), modifiers, zone().into());
        assert_eq!(shown(value, &named(to)), expected, "{text} {to}");
    }
}

#[test]
fn padding_that_may_be_too_large_can_fail() {
    let can_fail =
        |ty: Type, length: i32| modified(&ty, &ty, &[length]).unwrap().call.unwrap().can_fail;
    assert!(!can_fail(Type::Bpchar, 10));
    assert!(can_fail(Type::Bpchar, 1_000_000));
    assert!(can_fail(Type::array_of(Type::Bpchar), 10));
}
