//! Gives each side of a diff its contracts and its own policy files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use pactgate_analysis::diff::{Change, Code, Diff, Format, Users, changes};
use pactgate_contract::document::Diagnostic;
use pactgate_proxy::policy::{Layout, Unreadable};

use super::{Sources, is_governed, layout, overlap, relative_name, surroundings};

/// A file or a folder, and the policy files that a flag names for it.
pub struct Side<'a> {
    pub path: &'a Path,
    pub policies: &'a [PathBuf],
}

/// Reads the base and the candidate. Files are named by their relative paths, and two single files
/// alike, so that they pair.
pub fn read(sides: [Side<'_>; 2], config: &Path) -> Result<[Sources; 2], Unreadable> {
    let compared = sides.each_ref().map(|side| side.path.to_owned());
    let [base, candidate] = &sides;
    let [(old_layout, old_is_own), (new_layout, new_is_own)] = layouts(&compared, config);
    // A side's own configuration says which of its policy files are in force.
    let governed = |side: &Side<'_>, layout: &Layout, is_own: bool| {
        let governs = is_own && (old_is_own && new_is_own || is_governed(side.path, layout));
        Vec::from_iter(governs.then(|| side.path.to_owned()))
    };
    let old_governed = governed(base, &old_layout, old_is_own);
    let new_governed = governed(candidate, &new_layout, new_is_own);
    let are_files = compared.iter().all(|path| path.is_file());
    let read = |side: &Side<'_>, layout: &Layout, governed: &[PathBuf]| {
        let name = |path: &Path| match are_files {
            true => relative_name(candidate.path, candidate.path),
            false => relative_name(path, side.path),
        };
        Sources::read(&[side.path.to_owned()], side.policies, (layout, governed), name)
    };
    let mut old = read(base, &old_layout, &old_governed)?;
    let mut new = read(candidate, &new_layout, &new_governed)?;
    let none_found = [(base, &old), (candidate, &new)]
        .iter()
        .all(|(side, found)| !side.policies.is_empty() || found.policies.is_empty());
    for (side, sources, layout, governed) in [
        (base, &mut old, &old_layout, &old_governed),
        (candidate, &mut new, &new_layout, &new_governed),
    ] {
        let own = [side.path.to_owned()];
        let is_served =
            layout.databases.values().any(|database| overlap(&database.contracts, &own));
        // Policy files among the paths stand for the whole policy, unless they are configured ones.
        let is_configured = none_found
            || !governed.is_empty()
            || overlap(&layout.policies, &compared)
            || is_served && sources.policies.is_empty();
        if is_configured && side.policies.is_empty() {
            sources.add_configured(layout, &compared)?;
        }
        sources.read_policies()?;
    }
    let has_others = overlap(&new.policies, &new_layout.policies)
        || overlap(&old.policies, &old_layout.policies)
        || old.contracts.is_empty() && new.contracts.is_empty();
    let surroundings = surroundings(&[&old, &new], &compared, &new_layout, has_others);
    old.place(&surroundings);
    new.place(&surroundings);
    Ok([old, new])
}

/// Each side's configuration. In another checkout or copy of the project, that is the file in the
/// same place there, or else this one with whichever of its policy files the copy has. Also gives
/// whether it is the side's own.
fn layouts(compared: &[PathBuf; 2], config: &Path) -> [(Layout, bool); 2] {
    let given = layout(config);
    let paths =
        compared.each_ref().map(|path| path.canonicalize().unwrap_or_else(|_| path.clone()));
    let [one, other] = &paths;
    let ends = one.components().rev().zip(other.components().rev());
    let shared = ends.take_while(|(one, other)| one == other).count();
    // What is left of each path without the end that both have.
    let trees = paths.each_ref().map(|path| path.ancestors().nth(shared).unwrap_or(path));
    let [one_tree, other_tree] = trees;
    [(one, one_tree), (other, other_tree)].map(|(path, tree)| {
        let counterpart = |file: &Path| {
            let real = file.canonicalize().ok()?;
            let within = trees.iter().filter_map(|tree| real.strip_prefix(tree).ok());
            let found = tree.join(within.min_by_key(|rest| rest.components().count())?);
            if found == real { Some(file.to_owned()) } else { found.exists().then_some(found) }
        };
        let above = || {
            let name = config.file_name()?;
            let folders = path.ancestors().take_while(|folder| folder.starts_with(tree));
            folders.map(|folder| folder.join(name)).find(|file| file.is_file())
        };
        let file = counterpart(config).or_else(above);
        let has_file = file.is_some();
        let found = match file {
            Some(own) if own != config => layout(&own),
            _ => {
                let own = |root: &PathBuf| counterpart(root).unwrap_or_else(|| root.clone());
                let state = given.state.as_ref().map(own);
                Layout {
                    policies: given.policies.iter().map(own).collect(),
                    state,
                    ..given.clone()
                }
            }
        };
        let is_own = has_file && found.state.is_some();
        (found, is_own)
    })
}

/// Judges the change from the first to the second.
pub fn judge([old, new]: &[Sources; 2], users: &Users) -> Diff {
    let invalid = |mistake: Diagnostic| {
        let message = format!("line {}: {}", mistake.line(), mistake.message);
        Change::new(Code::ValidationFailed, mistake.source.name(), message)
    };
    let mut found =
        Vec::from_iter(new.check().into_iter().filter(Diagnostic::is_error).map(invalid));
    // Databases that share contracts find the same.
    let mut seen = HashSet::new();
    found.retain(|change| seen.insert(change.clone()));
    // Under a policy that cannot be read, nothing can be said of anybody's access.
    let Some(company) = &new.company else { return Diff::of(found) };
    let before = old.company.clone().unwrap_or_default();
    if let Some(file) = old.policies.first().filter(|_| old.company.is_none()) {
        let message = "the base's policy has an error, and so withholds every dataset";
        found.push(Change::new(Code::AccessWidened, &file.display().to_string(), message));
    }
    let databases = [&old.databases, &new.databases];
    found.extend(changes([&before, company], databases, users, Format::Current));
    Diff::of(found)
}
