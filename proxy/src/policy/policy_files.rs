//! Reads policy files, and remembers each one's text and when that will count as whole.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pactgate_contract::company::{Company, PolicyFile};
use pactgate_contract::document::{Diagnostic, DocumentLimits};
use tokio::time::Instant;

use super::arrivals::Arrivals;
use super::files::{self, policy_files};
use super::moment::Moment;
use super::{Report, Unreadable};
use crate::config::Config;

type Parsed = (Option<Arc<PolicyFile>>, Vec<Diagnostic>);

fn read_policy(path: &Path, limits: DocumentLimits) -> Result<Parsed, Unreadable> {
    let bytes = files::read(path, limits.size)
        .map_err(|error| Unreadable { path: path.to_owned(), error })?;
    let (file, diagnostics) = PolicyFile::read(&path.display().to_string(), &bytes, limits);
    Ok((file.map(Arc::new), diagnostics))
}

/// The company of these files unless they have an error, and all that is found in them.
pub fn read_company(
    paths: &[PathBuf],
    limits: DocumentLimits,
) -> Result<(Option<Company>, Vec<Diagnostic>), Unreadable> {
    let mut files = Vec::new();
    let mut found = Vec::new();
    for path in paths {
        let (file, diagnostics) = read_policy(path, limits)?;
        files.push(file);
        found.extend(diagnostics);
    }
    // With a file left out, the masks that it defines would be reported as unknown.
    let joined = files.into_iter().collect::<Option<_>>().map(Company::of);
    let Some((company, diagnostics)) = joined else { return Ok((None, found)) };
    found.extend(diagnostics);
    Ok(((!found.iter().any(Diagnostic::is_error)).then_some(company), found))
}

/// Whether an error is that a contract names an unknown mask. While the policy files cannot be
/// read, that says nothing of the contract.
pub fn is_of_unknown_mask(found: &Diagnostic) -> bool {
    found.message.starts_with("unknown mask")
}

/// The company as the files have it.
pub(super) struct Written {
    /// In the place of a broken or missing file, it has the last sound version.
    pub company: Company,
    pub is_sound: bool,
    /// Whether no file can be half written, or only gone for a moment.
    pub is_whole: bool,
}

#[derive(Default)]
pub(super) struct PolicyFiles {
    known: HashMap<PathBuf, Known>,
    /// For each file that has left its folder, when it counts as removed.
    gone: HashMap<PathBuf, Instant>,
    /// The files that are no longer read, and whose removal has yet to take effect.
    removed: BTreeSet<PathBuf>,
    /// What `policies` named when the configuration was last whole.
    roots: Vec<PathBuf>,
}

struct Known {
    /// `None` if it cannot be read by itself.
    latest: Option<Arc<PolicyFile>>,
    /// The last version in which no error was found.
    sound: Option<Arc<PolicyFile>>,
    whole_at: Instant,
}

fn lies_in(path: &Path, roots: &[PathBuf]) -> bool {
    roots.iter().any(|root| path.starts_with(root))
}

impl PolicyFiles {
    /// `is_settled` says that the configuration itself is whole.
    pub fn read(
        &mut self,
        (config, is_settled): (&Config, bool),
        (arrivals, moment): (&Arrivals, &mut Moment),
        report: &mut Report,
    ) -> Written {
        let (mut paths, problems) = policy_files(&config.policies, &config.path);
        report.problems.extend(problems.iter().map(ToString::to_string));
        let mut earlier = std::mem::take(&mut self.known);
        for path in &paths {
            let parsed = read_policy(path, config.limits.contract)
                .inspect_err(|problem| report.problems.push(problem.to_string()));
            let (latest, diagnostics) = parsed.unwrap_or_default();
            report.add(diagnostics);
            let earlier = earlier.remove(path);
            // A file that has only now been named has not only now been written.
            let is_named = earlier.is_none() && !lies_in(path, &self.roots);
            let mut known = Known::after(earlier, latest, moment);
            if is_named || arrivals.is_whole(path) {
                known.whole_at = moment.now;
            }
            self.gone.remove(path);
            self.removed.remove(path);
            self.known.insert(path.clone(), known);
        }
        for (path, known) in earlier {
            if problems.iter().any(|problem| path.starts_with(&problem.path)) {
                paths.push(path.clone());
                self.known.insert(path, Known { latest: None, ..known });
            } else {
                if lies_in(&path, &config.policies) {
                    self.gone.insert(path.clone(), moment.whole_at(false));
                }
                self.removed.insert(path);
            }
        }

        self.gone.retain(|_, removed_at| !moment.has_come(removed_at));
        if is_settled {
            self.roots.clone_from(&config.policies);
        }
        let mut is_whole = self.gone.is_empty() && self.roots == config.policies;
        for known in self.known.values_mut() {
            is_whole &= moment.has_come(&mut known.whole_at);
        }
        let (company, is_sound) = self.joined(&paths, report);
        let is_sound = is_sound && problems.is_empty();
        if is_sound && is_whole {
            for file in std::mem::take(&mut self.removed) {
                tracing::warn!(?file, "a policy file was removed, and its rules no longer apply");
            }
        }
        Written { company, is_sound, is_whole }
    }

    /// The company of these files, and whether it is free of errors.
    fn joined(&mut self, paths: &[PathBuf], report: &mut Report) -> (Company, bool) {
        let all = || paths.iter().filter_map(|path| self.known.get(path));
        let is_read = all().all(|known| known.latest.is_some());
        let files = all().filter_map(|known| known.latest.as_ref().or(known.sound.as_ref()));
        let (_, mistakes) = Company::of(files.cloned().collect());
        let mut files = Vec::new();
        for path in paths {
            let Some(known) = self.known.get_mut(path) else { continue };
            let is_sound = |file: &Arc<PolicyFile>| {
                mistakes.iter().all(|mistake| !Arc::ptr_eq(&mistake.source, &file.source))
            };
            known.sound = known.latest.clone().filter(is_sound).or(known.sound.take());
            files.extend(known.sound.clone());
        }
        let is_sound = is_read && mistakes.is_empty();
        // With a file left out, the masks that it defines would be reported as unknown.
        if is_read {
            report.add(mistakes);
        }
        (Company::of(files).0, is_sound)
    }
}

impl Known {
    /// A file with the same text stays the same in memory, so that nothing is compiled again.
    fn after(earlier: Option<Self>, latest: Option<Arc<PolicyFile>>, moment: &Moment) -> Self {
        let is_same = |known: &Arc<PolicyFile>| {
            latest.as_ref().is_some_and(|file| file.source.text() == known.source.text())
        };
        let sound = match earlier {
            Some(earlier) if earlier.latest.as_ref().is_some_and(is_same) => return earlier,
            other => other.and_then(|earlier| earlier.sound),
        };
        let mended = sound.clone().filter(is_same);
        Self { latest: mended.or(latest), sound, whole_at: moment.whole_at(false) }
    }
}
