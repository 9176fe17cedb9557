//! What PostgreSQL 15 reads and prints under each setting.

use super::{named, zone};
use crate::value::{Conventions, Style, Value, json_of};

/// A setting, its value, a type, the text that is read, and the text that is printed.
const STYLED: &[(&str, &str, &str, &str, &str)] = &[
    ("DateStyle", "SQL, MDY", "date", "2026-01-05", "01/05/2026"),
    ("DateStyle", "SQL, MDY", "timestamptz", "2026-07-05 10:00:00.5", "07/05/2026 10:00:00.5 EDT"),
    ("DateStyle", "SQL, DMY", "date", "2026-01-05", "05/01/2026"),
    ("DateStyle", "SQL, DMY", "timestamptz", "2026-07-05 10:00:00.5", "05/07/2026 10:00:00.5 EDT"),
    ("DateStyle", "Postgres, MDY", "date", "2026-01-05", "01-05-2026"),
    (
        "DateStyle",
        "Postgres, MDY",
        "timestamptz",
        "2026-07-05 10:00:00.5",
        "Sun Jul 05 10:00:00.5 2026 EDT",
    ),
    ("DateStyle", "Postgres, DMY", "date", "2026-01-05", "05-01-2026"),
    (
        "DateStyle",
        "Postgres, DMY",
        "timestamptz",
        "2026-07-05 10:00:00.5",
        "Sun 05 Jul 10:00:00.5 2026 EDT",
    ),
    ("DateStyle", "German", "date", "2026-01-05", "05.01.2026"),
    ("DateStyle", "German", "timestamptz", "2026-07-05 10:00:00.5", "05.07.2026 10:00:00.5 EDT"),
    ("DateStyle", "Postgres", "timestamp", "0044-03-05 BC", "Tue Mar 05 00:00:00 0044 BC"),
    ("DateStyle", "MDY", "date", "01/02/03", "2003-01-02"),
    ("DateStyle", "MDY", "date", "13.02.2026", "!22008"),
    ("DateStyle", "MDY", "date", "05-Jan-70", "1970-01-05"),
    ("DateStyle", "DMY", "date", "01/02/03", "2003-02-01"),
    ("DateStyle", "DMY", "date", "13.02.2026", "2026-02-13"),
    ("DateStyle", "DMY", "date", "05-Jan-70", "1970-01-05"),
    ("DateStyle", "YMD", "date", "01/02/03", "2001-02-03"),
    ("DateStyle", "YMD", "date", "13.02.2026", "!22008"),
    ("DateStyle", "YMD", "date", "05-Jan-70", "!22008"),
    ("IntervalStyle", "sql_standard", "interval", "0", "0"),
    ("IntervalStyle", "sql_standard", "interval", "-1 year -2 mons", "-1-2"),
    ("IntervalStyle", "sql_standard", "interval", "-3 4:05:06.5", "-3 4:05:06.5"),
    ("IntervalStyle", "sql_standard", "interval", "-1 mon +1 day -1 s", "-0-1 +1 -0:00:01"),
    ("IntervalStyle", "sql_standard", "interval", "1 day -1:01", "+0-0 +1 -1:01:00"),
    ("IntervalStyle", "sql_standard", "interval", "-0.5 s", "-0:00:00.5"),
    ("IntervalStyle", "iso_8601", "interval", "0", "PT0S"),
    ("IntervalStyle", "iso_8601", "interval", "-1 year -2 mons", "P-1Y-2M"),
    ("IntervalStyle", "iso_8601", "interval", "-3 4:05:06.5", "P-3DT4H5M6.5S"),
    ("IntervalStyle", "iso_8601", "interval", "-1 mon +1 day -1 s", "P-1M1DT-1S"),
    ("IntervalStyle", "iso_8601", "interval", "1 day -1:01", "P1DT-1H-1M"),
    ("IntervalStyle", "iso_8601", "interval", "-0.5 s", "PT-0.5S"),
    ("IntervalStyle", "postgres_verbose", "interval", "0", "@ 0"),
    ("IntervalStyle", "postgres_verbose", "interval", "-1 year -2 mons", "@ 1 year 2 mons ago"),
    (
        "IntervalStyle",
        "postgres_verbose",
        "interval",
        "-3 4:05:06.5",
        "@ 3 days -4 hours -5 mins -6.5 secs ago",
    ),
    (
        "IntervalStyle",
        "postgres_verbose",
        "interval",
        "-1 mon +1 day -1 s",
        "@ 1 mon -1 days 1 sec ago",
    ),
    ("IntervalStyle", "postgres_verbose", "interval", "1 day -1:01", "@ 1 day -1 hours -1 mins"),
    ("IntervalStyle", "postgres_verbose", "interval", "-0.5 s", "@ 0.5 secs ago"),
    ("extra_float_digits", "0", "float8", "0.30000000000000004", "0.3"),
    ("extra_float_digits", "0", "float8", "1e15", "1e+15"),
    ("extra_float_digits", "0", "float4", "123456789", "1.23457e+08"),
    ("extra_float_digits", "-3", "float8", "1200", "1200"),
    ("extra_float_digits", "-15", "float8", "15.5", "2e+01"),
    ("extra_float_digits", "3", "float8", "0.1", "0.1"),
    ("bytea_output", "escape", "bytea", "\\x005c41ff7f", "\\000\\\\A\\377\\177"),
];

fn under(setting: &str, value: &str) -> Conventions {
    let mut style = Style::default();
    style.set(setting, value).unwrap();
    Conventions { zone: zone(), style }
}

#[test]
fn reads_and_prints_by_the_style() {
    for &(setting, value, name, text, expected) in STYLED {
        let (conventions, ty) = (under(setting, value), named(name));
        let printed = match Value::parse(text, &ty, conventions) {
            Ok(read) => read.to_text(&ty, conventions),
            Err(error) => format!("!{}", error.state.as_str()),
        };
        assert_eq!(printed, expected, "{value} {text}");
    }
}

#[test]
fn json_keeps_iso_dates() {
    let (conventions, ty) = (under("datestyle", "German"), named("date"));
    let date = Value::parse("05.01.2026", &ty, conventions).unwrap();
    assert_eq!(json_of(&date, &ty, conventions), "\"2026-01-05\"");
}

#[test]
fn spells_and_checks_settings() {
    let mut style = Style::default();
    assert_eq!(style.set("extra_float_digits", "3").unwrap(), "3");
    assert!(style.is_plain());
    assert_eq!(style.set("datestyle", "german").unwrap(), "German, DMY");
    assert_eq!(style.set("datestyle", "iso").unwrap(), "ISO, DMY");
    assert!(!style.is_plain());
    for (setting, value) in
        [("DateStyle", "iso, sql"), ("extra_float_digits", "4"), ("bytea_output", "octal")]
    {
        assert_eq!(style.set(setting, value).unwrap_err().state.as_str(), "22023");
    }
}
