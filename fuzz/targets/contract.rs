//! A contract's file, read and then compiled with no engine.

#![no_main]

use std::hint::black_box;

use std::sync::Arc;

use pactgate_contract::document::Diagnostic;
use pactgate_contract::odcs::Contract;
use pactgate_engines::threads::on_server_stack;
use policy_compiler::{Policy, Settings};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| on_server_stack(|| check(bytes)));

fn check(bytes: &[u8]) {
    let (contract, diagnostics) = Contract::read("fuzz.odcs.yaml", bytes);
    assert!(
        contract.is_some() || diagnostics.iter().any(Diagnostic::is_error),
        "a file was refused without an error"
    );
    let contracts: Vec<_> = contract.into_iter().map(Arc::new).collect();
    let compiled = Policy::compile(&contracts, Settings::new(""), &|_| Err(String::new()));
    for found in diagnostics.iter().chain(&compiled.diagnostics) {
        black_box((found.line(), found.column(), found.source_line()));
    }
}
