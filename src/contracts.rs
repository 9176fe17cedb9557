//! Reads and checks the contracts in a file or a folder, with no configuration.

use std::path::Path;
use std::sync::Arc;

use pactgate_analysis::diff::Code;
use pactgate_analysis::diff::{Change, Diff, Files, Format, Users, changes};
use pactgate_contract::document::Diagnostic;
use pactgate_contract::odcs::Contract;
use pactgate_proxy::policy::contract_files;
use policy_compiler::{Policy, Settings};

/// The contracts in a file or beneath a folder, and their mistakes.
pub fn read(root: &Path) -> Result<(Files, Vec<Diagnostic>), String> {
    let (paths, problems) = contract_files(&[root.to_owned()]);
    problems.into_iter().next().map_or(Ok(()), Err)?;
    let (mut files, mut mistakes) = (Files::new(), Vec::new());
    for path in paths {
        let relative = path.strip_prefix(root).ok().filter(|it| *it != Path::new(""));
        let name =
            relative.or(path.file_name().map(Path::new)).unwrap_or(&path).display().to_string();
        let bytes = std::fs::read(&path)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let (contract, found) = Contract::read(&name, &bytes);
        files.extend(contract.map(|it| (name, Arc::new(it))));
        mistakes.extend(found);
    }
    let contracts: Vec<_> = files.values().cloned().collect();
    let compiled = Policy::compile(&contracts, Settings::new(""), &|_| Err(String::new()));
    mistakes.extend(compiled.diagnostics.into_iter().chain(compiled.unavailable));
    mistakes.retain(Diagnostic::is_error);
    Ok((files, mistakes))
}

/// Pairs files by relative path, and two single files with each other.
pub fn of_paths(base: &Path, candidate: &Path, users: &Users) -> Result<Diff, String> {
    let ((mut old, _), (new, mistakes)) = (read(base)?, read(candidate)?);
    if base.is_file() && candidate.is_file() {
        old = new.keys().cloned().zip(old.into_values()).collect();
    }
    let invalid = mistakes.iter().map(|it| {
        Change::new(
            Code::ValidationFailed,
            it.source.name(),
            format!("line {}: {}", it.line(), it.message),
        )
    });
    Ok(Diff::of(invalid.chain(changes(&old, &new, users, Format::Current)).collect()))
}
