//! The tables hold what PostgreSQL 15 answers in New York's time zone; `!` marks a SQLSTATE.

use super::{Type, Value, Zone, canonical_jsonb, json_of};
use crate::error::Result;

const INPUTS: &[(&str, &str, &str)] = &[
    ("bool", " YE ", "t"),
    ("bool", "o", "!22P02"),
    ("int2", "32768", "!22003"),
    ("int4", " +12 ", "12"),
    ("int4", "1.0", "!22P02"),
    ("float8", "1e15", "1e+15"),
    ("float8", "1e14", "100000000000000"),
    ("float8", "0.0001", "0.0001"),
    ("float8", "-0.00001", "-1e-05"),
    ("float8", "12.5", "12.5"),
    ("float8", "-0", "-0"),
    ("float8", "1e23", "9.999999999999999e+22"),
    ("float8", "1125899906842624.25", "1.1258999068426242e+15"),
    ("float8", "5e-324", "5e-324"),
    ("float8", "1e-400", "!22003"),
    ("float8", "-inf", "-Infinity"),
    ("float4", "0.1", "0.1"),
    ("float4", "1e6", "1e+06"),
    ("float4", "9e9", "8.999999e+09"),
    ("float4", "2097152.25", "2.0971522e+06"),
    ("float4", "1e39", "!22003"),
    ("numeric", "1.50e1", "15.0"),
    ("numeric", "1e3", "1000"),
    ("numeric", "-0.0", "0.0"),
    ("numeric", "-.00001234", "-0.00001234"),
    ("numeric", "1e999999999", "!22003"),
    ("numeric", ".", "!22P02"),
    ("bytea", r"\x01 fF", r"\x01ff"),
    ("bytea", r"a\\\001", r"\x615c01"),
    ("bytea", r"\x1", "!22023"),
    ("bytea", r"\400", "!22P02"),
    ("uuid", "{A0EEBC99-9c0b4ef8-bb6d6bb9-bd380a11}", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    ("uuid", "a0eebc99", "!22P02"),
    ("date", "2026-01-05 +01", "2026-01-05"),
    ("date", "20260105", "2026-01-05"),
    ("date", "Jan 5, 2026", "2026-01-05"),
    ("date", "5 January 2026", "2026-01-05"),
    ("date", "05-Jan-2026", "2026-01-05"),
    ("date", "0044-03-15 BC", "0044-03-15 BC"),
    ("date", "2026-02-30", "!22008"),
    ("date", "soon", "!22007"),
    ("time", "1:02 pm", "13:02:00"),
    ("time", "103000.25", "10:30:00.25"),
    ("time", "10:30+01", "10:30:00"),
    ("time", "25:00", "!22008"),
    ("timestamp", "2026-01-05T10:30:00.1234567Z", "2026-01-05 10:30:00.123457"),
    ("timestamp", "2026-01-05 24:00", "2026-01-06 00:00:00"),
    ("timestamp", "Mon Jan 5 10:00:00 2026", "2026-01-05 10:00:00"),
    ("timestamp", "2026-01-05 10", "!22007"),
    ("timestamptz", "epoch", "1969-12-31 19:00:00-05"),
    ("timestamptz", "2026-03-08 02:30", "2026-03-08 03:30:00-04"),
    ("timestamptz", "2026-11-01 01:30", "2026-11-01 01:30:00-05"),
    ("timestamptz", "2026-07-05 10:00 CET", "2026-07-05 05:00:00-04"),
    ("timestamptz", "2026-07-05 10:00 asia/tokyo", "2026-07-04 21:00:00-04"),
    ("timestamptz", "20260705T1000-0330", "2026-07-05 09:30:00-04"),
    ("timestamptz", "2026-07-05 10:00 UTC+3", "2026-07-05 09:00:00-04"),
    ("timestamptz", "1800-01-01Z", "1799-12-31 19:03:58-04:56:02"),
    ("timestamptz", "2500-07-01Z", "2500-06-30 20:00:00-04"),
    ("timestamptz", "2026-01-05 Foo/Bar", "!22023"),
    ("interval", "1.5 mons", "1 mon 15 days"),
    ("interval", "1.99 years", "2 years"),
    ("interval", "@ 1 day 2 hours ago", "-1 days -02:00:00"),
    ("interval", "-1 2:03:04", "-1 days +02:03:04"),
    ("interval", "-1-2", "-1 years -2 mons"),
    ("interval", "1h30m", "01:30:00"),
    ("interval", "-1 mon 1 day -1 s", "-1 mons +1 day -00:00:01"),
    ("interval", "1:2.5", "00:01:02.5"),
    ("interval", "0", "00:00:00"),
    ("interval", "P1Y2M3W4DT5H6M7.5S", "1 year 2 mons 25 days 05:06:07.5"),
    ("interval", "P0001-02-03T04:05:06", "1 year 2 mons 3 days 04:05:06"),
    ("interval", "1 day 1 day", "!22007"),
    ("json", r#" {"a" :1e2} "#, r#" {"a" :1e2} "#),
    ("json", "{", "!22P02"),
    (
        "jsonb",
        r#"{"bb":1e2,"c":[-0,"\u00e9\n"],"a":1,"a":{}}"#,
        r#"{"a": {}, "c": [0, "é\n"], "bb": 100}"#,
    ),
    ("jsonb", "01", "!22P02"),
    ("_text", r#"{ a b ,"c\"",null,\NULL,""}"#, r#"{"a b","c\"",NULL,"NULL",""}"#),
    ("_text", "{ }", "{}"),
    ("_text", "{a,}", "!22P02"),
    ("_int4", "{1,NULL}", "{1,NULL}"),
    ("_int4", "{x}", "!22P02"),
];

const CASTS: &[(&str, &str, &str, &str)] = &[
    ("numeric", "-2.5", "int4", "-3"),
    ("float8", "2.5", "int4", "2"),
    ("float8", "NaN", "int8", "!22003"),
    ("int4", "40000", "int2", "!22003"),
    ("float8", "0.30000000000000004", "numeric", "0.3"),
    ("float4", "1234565", "numeric", "1234560"),
    ("float8", "0", "numeric", "0"),
    ("float4", "0.1", "float8", "0.10000000149011612"),
    ("float8", "1e300", "float4", "!22003"),
    ("int4", "16777217", "float4", "1.6777216e+07"),
    ("bool", "t", "text", "true"),
    ("int4", "2", "bool", "t"),
    ("int8", "1", "bool", "!42846"),
    ("jsonb", "1.5", "int4", "2"),
    ("jsonb", r#""1""#, "int4", "!22023"),
    ("timestamptz", "2026-01-05 02:00Z", "date", "2026-01-04"),
    ("date", "2026-07-01", "timestamptz", "2026-07-01 00:00:00-04"),
    ("interval", "-1 hour", "time", "23:00:00"),
    ("_bool", "{t,NULL}", "_text", "{true,NULL}"),
];

const BINARY: &[(&str, &str, &str)] = &[
    ("numeric", "-12345.678", "0003000140000003000109291a7c"),
    ("numeric", "0.00", "0000000000000002"),
    ("numeric", "0.00001", "0001fffe0000000503e8"),
    ("numeric", "1e8", "00010002000000000001"),
    ("date", "1999-12-31", "ffffffff"),
    ("timestamptz", "2026-01-05 10:00Z", "0002ea9fe40a4800"),
    ("interval", "1 mon 2 days 3 s", "00000000002dc6c00000000200000001"),
    ("jsonb", "[]", "015b5d"),
    ("_int2", "{}", "000000000000000000000015"),
    ("_int2", "{1,NULL}", "0000000100000001000000150000000200000001000000020001ffffffff"),
];

const JSON: &[(&str, &str, &str)] = &[
    ("timestamptz", "2026-01-05 10:00Z", r#""2026-01-05T05:00:00-05:00""#),
    ("_float8", "{1e20,NaN,NULL}", r#"[1e+20,"NaN",null]"#),
    ("bytea", "a", r#""\\x61""#),
    ("_jsonb", "{[]}", "[[]]"),
];

fn zone() -> Zone {
    Zone::parse("america/new_york").unwrap()
}

fn named(name: &str) -> Type {
    match name.strip_prefix('_') {
        Some(element) => Type::array_of(named(element)),
        None => Type::from_catalog_name(name).unwrap(),
    }
}

fn parse(name: &str, text: &str) -> Result<Value> {
    Value::parse(text, &named(name), zone())
}

fn shown(result: Result<Value>, ty: &Type) -> String {
    match result {
        Ok(value) => value.to_text(ty, zone()),
        Err(error) => format!("!{}", error.state.as_str()),
    }
}

#[test]
fn reads_and_prints() {
    for &(name, text, expected) in INPUTS {
        assert_eq!(shown(parse(name, text), &named(name)), expected, "{name} {text}");
    }
}

#[test]
fn casts() {
    for &(from, text, to, expected) in CASTS {
        let cast = parse(from, text).unwrap().cast(&named(from), &named(to), zone());
        assert_eq!(shown(cast, &named(to)), expected, "{from} {text} to {to}");
    }
}

#[test]
fn sends() {
    for &(name, text, expected) in BINARY {
        let mut bytes = Vec::new();
        parse(name, text).unwrap().write_binary(&named(name), &mut bytes).unwrap();
        assert_eq!(hex::encode(bytes), expected, "{name} {text}");
    }
}

#[test]
fn spells_json() {
    for &(name, text, expected) in JSON {
        assert_eq!(json_of(&parse(name, text).unwrap(), &named(name), zone()), expected);
    }
}

#[test]
fn survives_the_binary_form_and_arrow() {
    for &(name, text, expected) in INPUTS {
        let Ok(value) = parse(name, text) else { continue };
        let ty = named(name);
        assert_eq!(Type::from_oid(ty.oid()).as_ref(), Some(&ty));

        let mut bytes = Vec::new();
        value.write_binary(&ty, &mut bytes).unwrap();
        assert_eq!(shown(Value::from_binary(&bytes, &ty), &ty), expected);

        #[cfg(feature = "datafusion")]
        {
            let array = super::to_array(vec![Value::Null, value.clone()], &ty).unwrap();
            assert_eq!(Value::from_array(array.as_ref(), 0, &ty).unwrap(), Value::Null);
            assert_eq!(Value::from_array(array.as_ref(), 1, &ty).unwrap(), value);
            assert_eq!(value.to_scalar(&ty).unwrap().data_type(), ty.arrow());
        }
    }
}

#[test]
fn refuses_what_it_cannot_hold_or_be_sure_of() {
    for (name, text) in [
        ("date", "01/02/2026"),
        ("date", "today"),
        ("timestamp", "infinity"),
        ("time", "24:00"),
        ("numeric", "NaN"),
        ("numeric", "1e100000"),
        ("_int4", "{{1}}"),
    ] {
        assert_eq!(shown(parse(name, text), &named(name)), "!0A000", "{name} {text}");
    }
    assert!(canonical_jsonb(&("[".repeat(1000) + &"]".repeat(1000))).is_err());
}

#[test]
fn rounds_to_a_numerics_digits() {
    let ty = Type::numeric(2, 2);
    assert_eq!(shown(Value::parse("-1.005", &ty, zone()), &ty), "-1.01");
    assert_eq!(shown(Value::parse("99.995", &ty, zone()), &ty), "!22003");
}

#[test]
fn finds_common_types() {
    assert_eq!(Type::Int4.common(&Type::numeric(2, 2)), Some(Type::numeric(10, 2)));
    assert_eq!(Type::Int8.common(&Type::numeric(0, 30)), Some(Type::Numeric(None)));
    assert_eq!(Type::Int8.common(&Type::Float4), Some(Type::Float4));
    assert_eq!(Type::Time.common(&Type::Interval), None);
}

#[test]
fn reads_zones() {
    assert_eq!(Zone::parse("UTC+3"), Ok(Zone::Fixed(-10_800)));
    assert_eq!(Zone::parse("GMT-01:00").unwrap().name(), "GMT-01:00");
    assert_eq!(Zone::parse_setting("+03"), Ok(Zone::Fixed(10_800)));
    assert_eq!(Zone::parse_operand("+03"), Ok(Zone::Fixed(-10_800)));
    assert!(Zone::parse("+03").is_err());
}
