//! A reply of Spark's Thrift server, from its bytes to its rows.

#![no_main]

use pactgate_proxy::fuzzing::thrift_rows;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    assert!(thrift_rows(bytes).is_none_or(|rows| rows <= bytes.len()), "more rows than bytes");
});
