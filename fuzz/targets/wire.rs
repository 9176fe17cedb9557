//! A client's bytes, as messages and as parameter values of every type.

#![no_main]

use std::collections::BTreeSet;

use std::hint::black_box;
use std::sync::LazyLock;

use pactgate_engines::threads::on_server_stack;
use pactgate_proxy::fuzzing::client_parameters;
use pactgate_sql::value::{Type, Value, Zone};

/// The OIDs from here on are not those of built-in objects.
const FIRST_USER_OID: u32 = 16_384;

static TYPES: LazyLock<BTreeSet<Type>> = LazyLock::new(|| {
    (1..FIRST_USER_OID).filter_map(Type::from_oid).chain([Type::numeric(6, 2)]).collect()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| on_server_stack(|| check(bytes)));

fn check(bytes: &[u8]) {
    client_parameters(bytes).iter().for_each(|value| parameter(value));
    // Inside a message, a value can change its size only along with two lengths.
    parameter(bytes);
}

fn parameter(bytes: &[u8]) {
    let text = std::str::from_utf8(bytes).ok();
    for ty in TYPES.iter() {
        let parsed = text.and_then(|text| Value::parse(text, ty, Zone::UTC).ok());
        for value in parsed.into_iter().chain(Value::from_binary(bytes, ty).ok()) {
            // As `select $1` would send it back.
            black_box(value.to_text(ty, Zone::UTC));
            black_box(value.write_binary(ty, &mut Vec::new()).is_ok());
        }
    }
}
