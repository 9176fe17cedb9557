//! A file, read as a contract and as a company's policy, and then compiled with no engine.

#![no_main]

use std::hint::black_box;

use std::sync::{Arc, LazyLock};

use pactgate_contract::company::{Company, PolicyFile};
use pactgate_contract::document::{Diagnostic, DocumentLimits};
use pactgate_contract::odcs::Contract;
use pactgate_engines::threads::on_server_stack;
use policy_compiler::{Policy, Settings};

/// What a policy file's rules reach.
static REACHED: LazyLock<Vec<Arc<Contract>>> = LazyLock::new(|| {
    let (contract, _) = Contract::read("reached.odcs.yaml", include_bytes!("reached.odcs.yaml"));
    assert!(contract.is_some(), "no rule would reach a dataset");
    contract.into_iter().map(Arc::new).collect()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| on_server_stack(|| {
    as_contract(bytes);
    as_policy(bytes);
}));

fn as_contract(bytes: &[u8]) {
    let (contract, diagnostics) = Contract::read("fuzz.odcs.yaml", bytes);
    check_reading(contract.is_some(), &diagnostics);
    compile(&Vec::from_iter(contract.map(Arc::new)), Company::default());
}

fn as_policy(bytes: &[u8]) {
    let (file, diagnostics) = PolicyFile::read("fuzz.yaml", bytes, DocumentLimits::default());
    check_reading(file.is_some(), &diagnostics);
    let Some(file) = file else { return };
    assert!(!diagnostics.iter().any(Diagnostic::is_error), "a policy was taken despite an error");
    let (company, diagnostics) = Company::of(vec![Arc::new(file)]);
    diagnostics.iter().for_each(locate);
    if diagnostics.iter().any(Diagnostic::is_error) {
        return;
    }
    let datasets = Vec::from_iter(REACHED.iter().flat_map(|contract| contract.placed("public")));
    company.unmatched(&datasets).iter().for_each(|unmatched| locate(&unmatched.diagnostic));
    compile(&REACHED, company);
}

fn check_reading(is_read: bool, diagnostics: &[Diagnostic]) {
    assert!(
        is_read || diagnostics.iter().any(Diagnostic::is_error),
        "a file was refused without an error"
    );
    diagnostics.iter().for_each(locate);
}

fn compile(contracts: &[Arc<Contract>], company: Company) {
    let mut settings = Settings::new("");
    settings.company = company;
    let compiled = Policy::compile(contracts, settings, &|_| Err(String::new()));
    compiled.diagnostics.iter().chain(&compiled.unavailable).for_each(locate);
}

fn locate(found: &Diagnostic) {
    black_box((found.line(), found.column(), found.source_line()));
}
