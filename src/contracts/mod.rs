//! Reads and checks the contracts and policy files at some paths, with no engine.
//!
//! A configuration need not be there. If it is, its `Layout` gives the policy files that the paths
//! lack, and the other contracts that those govern. `sides` does the same for the two sides of a
//! diff.

pub mod sides;

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pactgate_analysis::databases::{Contracts, Databases};
use pactgate_contract::company::{Company, PolicyFile};
use pactgate_contract::document::{Diagnostic, DocumentLimits, Findings, Span};
use pactgate_contract::odcs::{Contract, DatasetSelector};
use pactgate_proxy::policy::{
    Layout, Unreadable, contract_files, is_of_unknown_mask, policy_files, read_company,
};
use policy_compiler::{Policy, Settings};

/// What has been read from some paths.
#[derive(Default)]
pub struct Sources {
    /// The contracts at the paths.
    pub contracts: Vec<Arc<Contract>>,
    /// The policy files that govern them.
    pub policies: Vec<PathBuf>,
    /// The policy files at the paths that their configuration does not name.
    pub unlisted: Vec<PathBuf>,
    /// `None` if those that govern have an error.
    pub company: Option<Company>,
    /// What has been found in reading both.
    pub diagnostics: Vec<Diagnostic>,
    /// The contracts in each database that may have them, with its other contracts.
    pub databases: Databases,
}

/// A database without the contracts at the paths.
struct Surrounding {
    name: String,
    others: Contracts,
    /// Whether those contracts are taken to be in it.
    has_given: bool,
}

fn all<T>((found, problems): (T, Vec<Unreadable>)) -> Result<T, Unreadable> {
    problems.into_iter().next().map_or(Ok(found), Err)
}

fn lies_in(path: &Path, roots: &[PathBuf]) -> bool {
    let mut roots = roots.iter().filter_map(|root| root.canonicalize().ok());
    path.canonicalize().is_ok_and(|real| roots.any(|root| real.starts_with(root)))
}

/// Whether something in one list is, or lies beneath, something in the other.
fn overlap(one: &[PathBuf], other: &[PathBuf]) -> bool {
    one.iter().any(|path| lies_in(path, other)) || other.iter().any(|path| lies_in(path, one))
}

/// Whether a path holds the configuration or some of its policy files, so that the configuration
/// says which of the policy files there are in force.
fn is_governed(root: &Path, layout: &Layout) -> bool {
    let root = [root.to_owned()];
    layout.state.is_some() && (lies_in(&layout.path, &root) || overlap(&layout.policies, &root))
}

/// The `state` folder, which has copies of contracts, unless it also holds what is to be read.
fn state_apart(layout: &Layout, roots: &[PathBuf]) -> Option<PathBuf> {
    let contracts = layout.databases.values().flat_map(|database| &database.contracts);
    let mut wanted = roots.iter().chain(contracts);
    let state = layout.state.as_ref()?;
    (!wanted.any(|path| lies_in(path, std::slice::from_ref(state)))).then(|| state.clone())
}

/// Reports a policy file that is not in force. Among a database's contracts it stops the proxy.
fn report_unlisted(path: &Path, file: &Contract, layout: &Layout) -> Vec<Diagnostic> {
    let mut found = Findings::new(&file.source);
    let message = "this policy file is not under `policies`, so its rules are not enforced";
    let hint = "to enforce them, name it under `policies` in the configuration";
    if layout.databases.values().any(|database| lies_in(path, &database.contracts)) {
        found.error(Span::default(), message, hint);
    } else {
        found.warning(Span::default(), message, hint);
    }
    found.finish()
}

/// A file's path from `root`, or its name if it is `root`.
pub fn relative_name(path: &Path, root: &Path) -> String {
    let relative = path.strip_prefix(root).ok().filter(|rest| *rest != Path::new(""));
    relative.or(path.file_name().map(Path::new)).unwrap_or(path).display().to_string()
}

/// The configuration's layout, if there is a configuration.
pub fn layout(config: &Path) -> Layout {
    let layout = Layout::read(config);
    if layout.is_broken {
        tracing::warn!(file = ?config, "the configuration is broken, so its policies are not used");
    }
    layout
}

/// The company that a configuration names, or else `None` and its errors.
pub fn company(layout: &Layout) -> Result<(Option<Company>, Vec<Diagnostic>), Unreadable> {
    read_company(&all(policy_files(&layout.policies, &layout.path))?, DocumentLimits::default())
}

impl Sources {
    /// Reads the contracts at `roots`, each under the name that `name` gives it, and finds the
    /// policy files among them. Those that are `named` take the place of the configuration's.
    /// Beneath the roots that are `governed`, no other policy file is in force.
    pub fn read(
        roots: &[PathBuf],
        named: &[PathBuf],
        (layout, governed): (&Layout, &[PathBuf]),
        name: impl Fn(&Path) -> String,
    ) -> Result<Self, Unreadable> {
        let mut sources =
            Self { policies: all(policy_files(named, &layout.path))?, ..Self::default() };
        let configured = policy_files(&layout.policies, &layout.path).0;
        let mut skipped = [sources.policies.as_slice(), configured.as_slice()].concat();
        skipped.extend((!roots.contains(&layout.path)).then(|| layout.path.clone()));
        skipped.extend(state_apart(layout, roots));
        if named.is_empty() {
            sources.policies.extend(configured.into_iter().filter(|path| lies_in(path, roots)));
        }
        for path in all(contract_files(roots, &skipped))? {
            let bytes =
                std::fs::read(&path).map_err(|error| Unreadable { path: path.clone(), error })?;
            let (contract, found) = Contract::read(&name(&path), &bytes);
            if let Some(file) = contract.as_ref().filter(|read| PolicyFile::is_mistaken_for(read)) {
                if lies_in(&path, governed) {
                    sources.diagnostics.extend(report_unlisted(&path, file, layout));
                    sources.unlisted.push(path);
                } else {
                    sources.policies.push(path);
                }
            } else {
                sources.contracts.extend(contract.map(Arc::new));
                sources.diagnostics.extend(found);
            }
        }
        Ok(sources)
    }

    /// Reads what `check` is given. With no policy file among it, or with one of the
    /// configuration's, it is under all of the configuration's.
    pub fn of_paths(
        roots: &[PathBuf],
        named: &[PathBuf],
        config: &Path,
    ) -> Result<Self, Unreadable> {
        let layout = layout(config);
        let governed =
            Vec::from_iter(roots.iter().filter(|root| is_governed(root, &layout)).cloned());
        let name = |path: &Path| path.display().to_string();
        let mut sources = Self::read(roots, named, (&layout, &governed), name)?;
        if named.is_empty() && (sources.policies.is_empty() || overlap(&layout.policies, roots)) {
            sources.add_configured(&layout, roots)?;
        }
        sources.read_policies()?;
        let has_others = overlap(&sources.policies, &layout.policies);
        let surroundings = surroundings(&[&sources], roots, &layout, has_others);
        sources.place(&surroundings);
        Ok(sources)
    }

    /// Adds the configuration's policy files that are not beneath `given`.
    fn add_configured(&mut self, layout: &Layout, given: &[PathBuf]) -> Result<(), Unreadable> {
        let mut configured = all(policy_files(&layout.policies, &layout.path))?;
        configured.retain(|path| !lies_in(path, given));
        configured.append(&mut self.policies);
        self.policies = configured;
        Ok(())
    }

    fn read_policies(&mut self) -> Result<(), Unreadable> {
        let (company, found) = read_company(&self.policies, DocumentLimits::default())?;
        self.company = company;
        self.diagnostics.extend(found);
        Ok(())
    }

    fn place(&mut self, surroundings: &[Surrounding]) {
        for Surrounding { name, others, has_given } in surroundings {
            let company = self.company.clone().unwrap_or_default();
            let mut database = Contracts { company, ..others.clone() };
            database.contracts.extend(self.contracts.iter().filter(|_| *has_given).cloned());
            self.databases.insert(name.clone(), database);
        }
    }

    /// Compiles by the contracts' own types. Gives all that is found in the contracts at the paths
    /// and in the policy files.
    pub fn check(&self) -> Vec<Diagnostic> {
        let mut found = Vec::new();
        for database in self.databases.values() {
            let mut settings = Settings::new("");
            settings.schema.clone_from(&database.schema);
            settings.server.clone_from(&database.server);
            settings.company = database.company.clone();
            let compiled = Policy::compile(&database.contracts, settings, &|_| Err(String::new()));
            found.extend(compiled.diagnostics.into_iter().chain(compiled.unavailable));
        }
        let datasets = Vec::from_iter(self.databases.values().flat_map(Contracts::matchable));
        match &self.company {
            // A policy file by itself has nothing to match.
            Some(_) if self.databases.values().all(|own| own.placed().next().is_none()) => {}
            Some(company) => {
                let unmatched = company.unmatched(&datasets);
                found.extend(unmatched.into_iter().map(|selector| selector.diagnostic));
            }
            None => found.retain(|diagnostic| !is_of_unknown_mask(diagnostic)),
        }
        let policies = self.company.iter().flat_map(Company::files).map(|file| &file.source);
        let own = self.contracts.iter().map(|contract| &contract.source).chain(policies);
        let own: HashSet<_> = own.map(Arc::as_ptr).collect();
        found.retain(|diagnostic| own.contains(&Arc::as_ptr(&diagnostic.source)));
        [self.diagnostics.clone(), found].concat()
    }
}

/// The databases that the contracts of these sources, which were read at `given`, may be in. With
/// `has_others`, each has its configured contracts that are not among those.
fn surroundings(
    sources: &[&Sources],
    given: &[PathBuf],
    layout: &Layout,
    has_others: bool,
) -> Vec<Surrounding> {
    if layout.databases.is_empty() || sources.iter().all(|own| own.policies.is_empty()) {
        return guessed(sources);
    }
    let contracts = sources.iter().flat_map(|own| &own.contracts);
    let names: HashSet<&str> = contracts.flat_map(|contract| contract.dataset_names()).collect();
    let is_configured = layout.databases.values().any(|own| overlap(&own.contracts, given));
    let mut found = Vec::new();
    for (name, database) in &layout.databases {
        let has_given = !is_configured || overlap(&database.contracts, given);
        let read = has_others.then(|| layout.contracts(name, given)).flatten();
        let mut contracts = read.map(|read| read.contracts).unwrap_or_default();
        // A given contract may be a copy of a configured one.
        contracts.retain(|own| !has_given || !own.dataset_names().any(|name| names.contains(name)));
        let schema = database.schema.clone();
        let server = database.server.clone();
        let others = Contracts { schema, server, contracts, ..Contracts::default() };
        found.push(Surrounding { name: name.clone(), others, has_given });
    }
    found
}

/// With no configuration: a database for each entry under `servers` whose schema a company rule
/// names, or else one in which every contract is in `public`.
fn guessed(sources: &[&Sources]) -> Vec<Surrounding> {
    let rules = sources.iter().flat_map(|own| &own.company).flat_map(Company::rules);
    let mut named = BTreeSet::<&str>::new();
    for selector in rules.flat_map(|rule| rule.datasets.iter().chain(&rule.except_datasets)) {
        named.extend(match &selector.value {
            DatasetSelector::Schema(schema) => Some(schema.as_str()),
            DatasetSelector::Name(name) => name.split_once('.').map(|(schema, _)| schema),
            DatasetSelector::All | DatasetSelector::Tag(_) | DatasetSelector::Domain(_) => None,
        });
    }
    let contracts = sources.iter().flat_map(|own| &own.contracts);
    let mut servers: BTreeSet<&str> = contracts
        .flat_map(|contract| contract.servers())
        .filter(|server| server.schema.as_deref().is_some_and(|schema| named.contains(schema)))
        .map(|server| server.name.value.as_str())
        .collect();
    if servers.is_empty() {
        servers.insert("");
    }
    let surrounding = |server: &str| Surrounding {
        name: server.to_owned(),
        others: Contracts {
            schema: "public".to_owned(),
            server: server.to_owned(),
            ..Contracts::default()
        },
        has_given: true,
    };
    servers.into_iter().map(surrounding).collect()
}
