//! Reads and checks the contracts in a file or a folder, with no configuration.

use std::path::Path;
use std::sync::Arc;

use pactgate_analysis::diff::{Change, Code, Diff, Files, Format, Users, changes};
use pactgate_contract::document::Diagnostic;
use pactgate_contract::odcs::Contract;
use pactgate_proxy::policy::{Unreadable, contract_files};
use policy_compiler::{Policy, Settings};

/// The contracts in a file or beneath a folder, and their mistakes.
pub fn read(root: &Path) -> Result<(Files, Vec<Diagnostic>), Unreadable> {
    let (paths, problems) = contract_files(&[root.to_owned()]);
    problems.into_iter().next().map_or(Ok(()), Err)?;
    let mut files = Files::new();
    let mut mistakes = Vec::new();
    for path in paths {
        let relative = path.strip_prefix(root).ok().filter(|rest| *rest != Path::new(""));
        let name =
            relative.or(path.file_name().map(Path::new)).unwrap_or(&path).display().to_string();
        let bytes =
            std::fs::read(&path).map_err(|error| Unreadable { path: path.clone(), error })?;
        let (contract, found) = Contract::read(&name, &bytes);
        files.extend(contract.map(|contract| (name, Arc::new(contract))));
        mistakes.extend(found);
    }
    let contracts: Vec<_> = files.values().cloned().collect();
    let compiled = Policy::compile(&contracts, Settings::new(""), &|_| Err(String::new()));
    mistakes.extend(compiled.diagnostics.into_iter().chain(compiled.unavailable));
    mistakes.retain(Diagnostic::is_error);
    Ok((files, mistakes))
}

/// Pairs files by relative path, and two single files with each other.
pub fn of_paths(base: &Path, candidate: &Path, users: &Users) -> Result<Diff, Unreadable> {
    let (mut old, _) = read(base)?;
    let (new, mistakes) = read(candidate)?;
    if base.is_file() && candidate.is_file() {
        old = new.keys().cloned().zip(old.into_values()).collect();
    }
    let invalid = mistakes.iter().map(|mistake| {
        Change::new(
            Code::ValidationFailed,
            mistake.source.name(),
            format!("line {}: {}", mistake.line(), mistake.message),
        )
    });
    Ok(Diff::of(invalid.chain(changes(&old, &new, users, Format::Current)).collect()))
}
