//! The tables hold what PostgreSQL 15 answers in New York's time zone; `!` marks a SQLSTATE.

mod styles;

use super::catalog_types::{type_named, type_of_oid};
use super::{OidKind, Type, Value, Zone, canonical_jsonb, json_of};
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
    ("float8", "5.9604644775390625e-08", "5.960464477539063e-08"),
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
    ("oid", "-1", "4294967295"),
    ("oid", "4294967296", "!22003"),
    ("oid", "-2147483649", "!22003"),
    ("xid", "7", "7"),
    (
        "name",
        "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxé",
        "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
    ),
    ("char", "é", "\\303"),
    ("char", "", ""),
    ("char", "abc", "a"),
    ("bpchar", "a ", "a "),
    ("varchar", "a ", "a "),
    ("varbit", "x1F", "00011111"),
    ("varbit", "b012", "!22P02"),
    ("bit", "101", "101"),
    ("int2vector", " 1  2", "1 2"),
    ("int2vector", "", ""),
    ("oidvector", "23 25", "23 25"),
    ("_oid", "{1,NULL}", "{1,NULL}"),
    ("_name", "{a,\"b c\"}", "{a,\"b c\"}"),
    ("_int4", "[1:2]={1,2}", "{1,2}"),
    ("pg_lsn", "0/0a", "0/A"),
    ("pg_lsn", "1", "!22P02"),
    ("tid", "(1,2)", "(1,2)"),
    ("inet", "10.0.0.1/32", "10.0.0.1"),
    ("inet", "0::1/64", "::1/64"),
    ("inet", "1.2.3.4/33", "!22P02"),
    ("void", "x", ""),
    ("date", "2026-1-01", "2026-01-01"),
    ("date", "260105", "2026-01-05"),
    ("date", "2026.032", "2026-02-01"),
    ("date", "2026-01-01T10:00:00Z", "2026-01-01"),
    ("date", "202601", "!22008"),
    ("date", "2026-01", "!22007"),
    ("timestamptz", "2026-01-05 10:00 IST", "2026-01-05 03:00:00-05"),
    ("timestamptz", "2026-01-05 10:00+16", "!22009"),
    ("interval", "1-12", "!22015"),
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
    ("int4", "-1", "oid", "4294967295"),
    ("int8", "-1", "oid", "!22003"),
    ("oid", "4294967295", "int4", "-1"),
    ("oid", "4294967295", "int8", "4294967295"),
    ("oid", "1", "int2", "!42846"),
    ("oid", "1", "numeric", "!42846"),
    ("xid", "1", "int4", "!42846"),
    ("char", "é", "int4", "-61"),
    ("int4", "65", "char", "A"),
    ("int4", "200", "char", "!22003"),
    ("bpchar", "a  ", "varchar", "a"),
    ("bool", "t", "name", "t"),
    ("bool", "t", "varchar", "true"),
    ("bit", "xffffffff", "int4", "-1"),
    ("bit", "xffffffff", "int8", "4294967295"),
    ("bit", "x1ffffffff", "int4", "!22003"),
    ("varbit", "1", "int4", "!42846"),
    ("inet", "1.2.3.4", "text", "1.2.3.4/32"),
    ("int2vector", "1 2", "text", "1 2"),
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
    ("oid", "4294967295", "ffffffff"),
    ("char", "é", "c3"),
    ("varbit", "10101", "00000005a8"),
    ("int2vector", "1", "0000000100000000000000150000000100000000000000020001"),
    ("oidvector", "", "00000001000000000000001a0000000000000000"),
    ("_oid", "{1}", "00000001000000000000001a00000001000000010000000400000001"),
    ("inet", "1.2.3.4/8", "0208000401020304"),
    ("tid", "(1,2)", "000000010002"),
    ("pg_lsn", "1/A", "000000010000000a"),
];

const JSON: &[(&str, &str, &str)] = &[
    ("oidvector", "1 2", r#"["1","2"]"#),
    ("timestamptz", "2026-01-05 10:00Z", r#""2026-01-05T05:00:00-05:00""#),
    ("_float8", "{1e20,NaN,NULL}", r#"[1e+20,"NaN",null]"#),
    ("bytea", "a", r#""\\x61""#),
    ("_jsonb", "{[]}", "[[]]"),
];

pub(crate) fn zone() -> Zone {
    Zone::parse("america/new_york").unwrap()
}

pub(crate) fn named(name: &str) -> Type {
    type_named(name).unwrap()
}

pub(crate) fn parse(name: &str, text: &str) -> Result<Value> {
    Value::parse(text, &named(name), zone())
}

pub(crate) fn shown(result: Result<Value>, ty: &Type) -> String {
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
        assert_eq!(type_of_oid(ty.oid()).as_ref(), Some(&ty));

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
    for (first, second, expected) in [
        ("name", "text", Some("name")),
        ("text", "name", Some("text")),
        ("varchar", "name", Some("name")),
        ("bpchar", "text", Some("bpchar")),
        ("int4", "oid", Some("oid")),
        ("regclass", "oid", Some("regclass")),
        ("char", "text", None),
        ("text", "regclass", None),
    ] {
        assert_eq!(named(first).common(&named(second)), expected.map(named), "{first} {second}");
    }
}

#[test]
fn an_array_from_a_vector_counts_from_zero() {
    let from = Type::int2vector();
    let to = from.cast_result(&named("_int4"));
    assert_eq!(to.oid(), 1007);
    for (text, expected) in [("1 2", "[0:1]={1,2}"), ("", "{}")] {
        let cast = parse("int2vector", text).unwrap().cast(&from, &to, zone());
        assert_eq!(shown(cast, &to), expected);
    }
}

fn record(types: &[Type]) -> Type {
    Type::record(types.iter().zip(1..).map(|(ty, at)| (format!("f{at}"), ty.clone())).collect())
}

#[test]
fn reads_prints_and_sends_records() {
    let pair = record(&[Type::Int4, Type::Text]);
    let ty = record(&[Type::Text, Type::Text, Type::Text, named("_int4"), pair.clone()]);
    let text = r#"(,"","a""\\b","{1,2}","(1,)")"#;
    let value = Value::parse(text, &ty, zone()).unwrap();
    assert_eq!(value.to_text(&ty, zone()), text);
    assert_eq!(
        json_of(&value, &ty, zone()),
        r#"{"f1":null,"f2":"","f3":"a\"\\b","f4":[1,2],"f5":{"f1":1,"f2":null}}"#
    );
    assert_eq!(shown(Value::parse("(1)", &pair, zone()), &pair), "!22P02");

    let value = Value::Record(vec![Value::Int(1), Value::Null]);
    let mut bytes = Vec::new();
    value.write_binary(&pair, &mut bytes).unwrap();
    assert_eq!(hex::encode(&bytes), "0000000200000017000000040000000100000019ffffffff");
    assert_eq!(Value::from_binary(&bytes, &pair).unwrap(), value);

    let references = Type::array_of(record(&[Type::Oid(OidKind::Class)]));
    assert_eq!(references.with_names(), Type::array_of(record(&[Type::Text])));
}

#[cfg(feature = "datafusion")]
#[test]
fn holds_records_in_arrow_unless_their_text_would_be_vast() {
    let (mut value, mut ty) = (Value::Text("\"".to_owned()), Type::Text);
    for depth in 1..=30 {
        value = Value::Record(vec![value]);
        ty = record(&[ty]);
        if depth <= 3 {
            let array = super::to_array(vec![Value::Null, value.clone()], &ty).unwrap();
            assert_eq!(Value::from_array(array.as_ref(), 0, &ty).unwrap(), Value::Null);
            assert_eq!(Value::from_array(array.as_ref(), 1, &ty).unwrap(), value);
        }
    }
    assert_eq!(super::to_array(vec![value], &ty).unwrap_err().state.as_str(), "54000");
}

#[test]
fn keys_have_postgress_order() {
    let key = |name: &str, text: &str| parse(name, text).unwrap().key(&named(name)).unwrap();
    let ascending = [
        "[]",
        "null",
        "\"\"",
        "\"a\"",
        "-10",
        "-1.5",
        "-1",
        "0",
        "0.5",
        "2",
        "10",
        "false",
        "true",
        "[null]",
        "[2]",
        "[[]]",
        "[1, 1]",
        "{}",
        "{\"aa\": 1}",
        "{\"b\": 1}",
        "{\"a\": 2, \"b\": 1}",
    ];
    for pair in ascending.windows(2) {
        assert!(key("jsonb", pair[0]).compare(&key("jsonb", pair[1])).is_lt(), "{pair:?}");
    }
    assert_eq!(key("jsonb", "[1.0]"), key("jsonb", "[1]"));
    assert_eq!(key("_interval", "{1 mon}"), key("_interval", "{720:00}"));
    assert_eq!(key("bpchar", "a "), key("bpchar", "a"));
    assert_eq!(Type::Text.key_type(), None);
}

#[test]
fn reads_zones() {
    assert_eq!(Zone::parse("UTC+3").unwrap().name(), "GMT+03:00");
    assert_eq!(Zone::parse("GMT-01:00").unwrap().name(), "GMT-01:00");
    assert_eq!(Zone::parse_setting("+03"), Ok(Zone::fixed(10_800)));
    assert_eq!(Zone::parse_operand("+03").unwrap().name(), "GMT+03:00");
    assert!(Zone::parse("+03").is_err());
    assert!(Zone::parse_setting("<elevenchars>3").is_err());
    for (setting, name, east, label) in [
        ("INTERVAL '+05:30'", "<+05:30>-05:30", 19_800, "+05:30"),
        ("-3", "<-03>+03", -10_800, "-03"),
        ("gmt+3", "GMT+3", -10_800, "GMT"),
        ("+03:00", "+03:00", -10_800, ""),
    ] {
        assert_eq!(Zone::setting_name(setting).unwrap(), name);
        let (zone, moment) = (Zone::parse_setting(name).unwrap(), chrono::NaiveDateTime::default());
        assert_eq!(zone.offset_seconds(moment), east);
        assert_eq!(zone.abbreviation(moment), label);
    }
    assert!(Zone::setting_name("interval '1 day'").is_err());
}
