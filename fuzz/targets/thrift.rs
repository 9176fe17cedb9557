//! A reply of Spark's Thrift server, from its bytes to its rows.

#![no_main]

use pactgate_engines::spark::rows_in_reply;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    assert!(rows_in_reply(bytes).is_none_or(|rows| rows <= bytes.len()), "more rows than bytes");
});
