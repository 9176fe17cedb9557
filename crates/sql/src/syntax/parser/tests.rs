//! Edges of the grammar on which the `oracle` fuzz target's parser, PostgreSQL's own, has ruled.

use crate::error::{Result, SqlState};
use crate::syntax::{OLDEST_MAJOR, Script, TokenReader, parse_statement};

fn parse(sql: &str) -> Result<()> {
    Script::new(sql)?.whole().command(OLDEST_MAJOR).map(drop)
}

#[test]
fn what_postgres_parses_is_parsed() {
    for sql in [
        "select bpchar(3) 'abc', pg_catalog.numeric(5, 2) '1', binary 'a'",
        "select position(a = b in c), position(a is distinct from b in c)",
        "select a between (b and c) and d, a between f(b in (1)) and c",
        "select a + b like, a or, a at, a operator, operator",
        "select f() over (rows unbounded + 1 preceding)",
        "select substring(), overlay(a, b, 1), trim(a, b)",
        "select from collation for (a), xmlconcat(a), cast(1 as int)",
        "with recursive as (select) table recursive",
        "select offset -1 rows fetch first (a + 1) rows only",
        "select offset a + 1 fetch first rows rows only",
    ] {
        assert_eq!(parse(sql).map_err(|error| error.message), Ok(()), "{sql}");
    }
}

#[test]
fn a_long_operator_is_not_cut_in_two() {
    let sql = |length| format!("select 1 {} 2", "#".repeat(length));
    assert_eq!(parse(&sql(63)), Ok(()));
    assert_eq!(parse(&sql(64)).unwrap_err().state, SqlState::SYNTAX_ERROR);
}

#[test]
fn what_postgres_refuses_is_refused() {
    for sql in [
        "select coalesce 'a'",
        "select a::values",
        "select a::int(1)",
        "select a::varchar(1, 2)",
        "select f(from => 1)",
        "select f(variadic a, b)",
        "select nullif(a)",
        "select (a, b) overlaps (c)",
        "select a > b like",
        "select a is distinct from b is null",
        "select a between b and c in (1)",
        "select a between b is null and c",
        "select a similar to any (b)",
        "select position(a in b like c)",
        "select substring(a, b from c)",
        "select trim(a, b from c)",
        "select xmlroot(a)",
        "select (a).*.b",
        "select nulls first",
        "select from f() over ()",
        "select from a.b.c.d",
        "select offset a + 1 rows",
        "select fetch first 1 only",
        "select fetch first 1 row with ties",
    ] {
        assert_eq!(parse(sql).map_err(|error| error.state), Err(SqlState::SYNTAX_ERROR), "{sql}");
    }
}

#[test]
fn a_frame_cannot_end_before_it_starts() {
    for frame in ["1 following", "unbounded following", "between current row and 1 preceding"] {
        let parsed = parse(&format!("select f() over (rows {frame})"));
        assert_eq!(parsed.map_err(|error| error.state), Err(SqlState::WINDOWING_ERROR), "{frame}");
    }
}

#[test]
fn what_is_known_and_not_served_is_named() {
    for sql in ["select a::geometry(point)", "select t(a) 'b'", "select treat(a as b)"] {
        let state = parse(sql).map_err(|error| error.state);
        assert_eq!(state, Err(SqlState::FEATURE_NOT_SUPPORTED), "{sql}");
    }
}

#[test]
fn newer_syntax_is_read_from_its_version_on() {
    for (major, sql) in [
        (16, "select 0x1f, 0o_17, 0b1"),
        (16, "select 1_000.0_1e1_0"),
        (16, "select a is not json object with unique keys"),
        (16, "select json_object('a' value 1, 'b': c format json absent on null returning jsonb)"),
        (16, "select json_array(select 1), json_arrayagg(a order by b null on null) over w"),
        (17, "select a at local"),
        (17, "select json_query(a, '$' passing 1 as b with wrapper empty array on empty)"),
        (17, "select from json_table(a, '$' columns (nested '$' columns (n for ordinality))) t"),
    ] {
        let script = Script::new(sql).unwrap();
        let read = |major| {
            let reader = TokenReader::new(script.whole()).in_version(major);
            parse_statement(&reader).map(drop).map_err(|error| error.state)
        };
        assert_eq!([read(major - 1), read(major)], [Err(SqlState::SYNTAX_ERROR), Ok(())], "{sql}");
    }
}

#[test]
fn a_number_keeps_its_value_and_has_a_shape_of_its_own() {
    let script = Script::new("0x1F 0o17 0b_11 1_0.2_5").unwrap();
    let texts: Vec<&str> = script.whole().tokens.iter().map(|token| &*token.text).collect();
    assert_eq!(texts, ["31", "15", "3", "10.25"]);
    for junk in ["0x", "0b12", "1_", "1__0", "1._5", "0xg"] {
        assert!(Script::new(junk).is_err(), "{junk}");
    }
    let shape = |sql| {
        let mut key = Vec::new();
        Script::new(sql).unwrap().whole().write_shape(&mut key);
        key
    };
    assert_ne!(shape("select 1_0"), shape("select 10"));
}
