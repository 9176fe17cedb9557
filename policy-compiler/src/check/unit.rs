//! Compiles contracts one by one, and keeps each result, so that a change recompiles only what it
//! touches.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use pactgate_contract::document::{Diagnostic, Findings};
use pactgate_contract::odcs::{Contract, Origin, Rule};
use pactgate_contract::rules::DatasetName;
use pactgate_contract::table::TableRequest;
use pactgate_sql::parallel;

use super::dataset::{Checks, Found};
use super::follows::{self, Fault};
use super::notes::{self, Weight};
use super::{Compiled, derived, names, slips};
use crate::dialect::key;
use crate::policy::{
    Dataset, Dialect, Lexicon, Policy, Portability, Settings, Support, TableLookup, Unit, dataset,
};

type Tables<'a> = &'a dyn Fn(&TableRequest) -> TableLookup;

/// A contract on its way through a compilation.
enum Stage {
    /// Unchanged since the earlier compilation.
    Reused(Arc<Unit>),
    /// Tied to its tables, with its rules not yet checked.
    Tied(Box<Unit>, Findings),
}

impl Unit {
    fn fits(&self, table: Tables<'_>) -> bool {
        self.tables.iter().all(|(request, found)| table(request) == *found)
    }

    fn names(&self) -> impl Iterator<Item = DatasetName> {
        self.datasets.iter().map(|dataset| dataset.key())
    }
}

impl Stage {
    fn tie(contract: &Arc<Contract>, settings: &Settings, table: Tables<'_>) -> Self {
        let mut findings = Findings::new(&contract.source);
        let mut unavailable = Vec::new();
        let tables = RefCell::new(Vec::new());
        let noted = |request: &TableRequest| {
            let found = table(request);
            tables.borrow_mut().push((request.clone(), found.clone()));
            found
        };
        let datasets = dataset::of(contract, settings, &noted, &mut findings, &mut unavailable);
        let unit = Unit {
            contract: Arc::clone(contract),
            tables: tables.into_inner(),
            reads: BTreeSet::new(),
            datasets,
            diagnostics: Vec::new(),
            unavailable,
            portability: Vec::new(),
            of_company: Vec::new(),
        };
        Self::Tied(Box::new(unit), findings)
    }

    fn unit(&self) -> &Unit {
        match self {
            Self::Reused(unit) => unit,
            Self::Tied(unit, _) => unit,
        }
    }

    /// `datasets` are its own.
    fn check<'a>(self, datasets: &'a [Arc<Dataset>], checks: &mut Checks<'a>) -> Arc<Unit> {
        let (mut unit, mut findings) = match self {
            Self::Reused(unit) => return unit,
            Self::Tied(unit, findings) => (*unit, findings),
        };
        let Found { unavailable, of_company, portability } = checks.all(datasets, &mut findings);
        unit.unavailable.extend(unavailable);
        let reads = datasets.iter().filter_map(|dataset| dataset.reads.get());
        let reads = reads.flat_map(|reads| reads.datasets.iter().cloned()).collect();
        Arc::new(Unit { diagnostics: findings.finish(), of_company, portability, reads, ..unit })
    }
}

/// Keeps a contract's earlier unit unless the contract, its tables or a dataset that it reads has
/// changed.
fn stages(
    earlier: &[Arc<Unit>],
    contracts: &[Arc<Contract>],
    settings: &Settings,
    table: Tables<'_>,
) -> Vec<Stage> {
    let mut gone: HashMap<*const Contract, &Arc<Unit>> =
        earlier.iter().map(|unit| (Arc::as_ptr(&unit.contract), unit)).collect();
    let mut stages = Vec::new();
    let mut changed = BTreeSet::new();
    for contract in contracts {
        match gone.remove(&Arc::as_ptr(contract)) {
            Some(unit) if unit.fits(table) => stages.push(Stage::Reused(Arc::clone(unit))),
            _ => {
                let stage = Stage::tie(contract, settings, table);
                changed.extend(stage.unit().names());
                stages.push(stage);
            }
        }
    }
    changed.extend(gone.values().flat_map(|unit| unit.names()));
    for stage in stages.iter_mut().filter(|stage| !stage.unit().reads.is_disjoint(&changed)) {
        *stage = Stage::tie(&stage.unit().contract, settings, table);
    }
    stages
}

/// Checks each contract. None depends on what is found in another, so any order will do.
fn checked<'a>(
    policy: &'a Policy,
    stages: Vec<Stage>,
    by_contract: &'a [Vec<Arc<Dataset>>],
) -> Vec<Arc<Unit>> {
    let stages: Vec<(Stage, &'a Vec<Arc<Dataset>>)> = stages.into_iter().zip(by_contract).collect();
    parallel::map(
        stages,
        policy.settings.threads,
        || Checks::new(policy),
        |checks, (stage, datasets)| stage.check(datasets, checks),
    )
}

pub(super) fn compile(
    earlier: Option<&Policy>,
    contracts: &[Arc<Contract>],
    settings: Settings,
    table: Tables<'_>,
) -> Compiled {
    let stages = stages(earlier.map_or(&[], |policy| &policy.units), contracts, &settings, table);
    let mut clashes: Vec<Findings> =
        contracts.iter().map(|contract| Findings::new(&contract.source)).collect();
    let by_contract = Vec::from_iter(stages.iter().map(|stage| stage.unit().datasets.clone()));
    let (datasets, mut faulty) = names::served(by_contract.iter().map(Vec::as_slice), &mut clashes);
    let lake = if let Some(Dialect::Lake(lake)) = settings.dialect { Some(lake) } else { None };
    let mut policy = Policy {
        pads: key::pads(&settings, lake),
        lexicon: Arc::new(Lexicon::of(settings.dialect.as_ref())),
        settings,
        audiences: crate::policy::audiences(datasets.values()),
        datasets,
        withholding: Default::default(),
        chains: Arc::default(),
        shared: earlier.map(|policy| policy.shared.clone()).unwrap_or_default(),
        reads_name: false,
        reads_session: false,
        boundaries: Vec::new(),
        timed: Vec::new(),
        units: Vec::new(),
    };
    policy.units = checked(&policy, stages, &by_contract);
    note_reads(&mut policy);

    let mut diagnostics = Vec::new();
    let mut unavailable = Vec::new();
    let mut portability = Vec::new();
    let mut broken = Vec::new();
    let mut clashing = Vec::new();
    for (unit, clashes) in policy.units.iter().zip(clashes) {
        if unit.diagnostics.iter().any(Diagnostic::is_error) {
            broken.push(Arc::clone(&unit.contract));
            faulty.extend(unit.names().filter(|_| unit.contract.is_served()));
        }
        clashing.extend(clashes.has_errors().then(|| Arc::clone(&unit.contract)));
        let mut found = [unit.diagnostics.clone(), clashes.finish()].concat();
        found.sort_by_key(|diagnostic| diagnostic.span);
        diagnostics.extend(found);
        unavailable.extend(unit.unavailable.iter().cloned());
        portability.extend(unit.portability.iter().cloned());
    }
    let mut of_company = Vec::new();
    let mut found = follow_keys(&mut policy, &mut portability, &mut of_company);
    found.extend(notes::grouped(
        policy.units.iter().flat_map(|unit| &unit.of_company).chain(&of_company),
    ));
    for diagnostic in found {
        let list = if diagnostic.is_error() { &mut unavailable } else { &mut diagnostics };
        list.push(diagnostic);
    }
    if policy.settings.dialect.is_some() {
        unavailable.extend(weigh_doubts(&mut policy, &mut portability));
    }
    policy.withhold_broken(&faulty);
    Compiled { policy: Arc::new(policy), diagnostics, unavailable, portability, broken, clashing }
}

/// Notes what the served rules can tell about a principal, a session and the time.
fn note_reads(policy: &mut Policy) {
    let mut boundaries = BTreeSet::new();
    let mut timed = HashSet::new();
    for dataset in policy.datasets.values() {
        let grants = dataset.grants.iter().map(|grant| &grant.written);
        boundaries.extend(grants.flat_map(|grant| grant.from.into_iter().chain(grant.until)));
        let Some(reads) = dataset.reads.get() else { continue };
        policy.reads_name |= reads.name;
        policy.reads_session |= reads.session;
        for rule in &reads.clock {
            let roles = [&rule.roles, &rule.except_roles]
                .map(|roles| Vec::from_iter(roles.iter().map(|role| &role.value)));
            if timed.insert((rule.when.as_ref().map(|when| &when.value), roles)) {
                policy.timed.push((Arc::clone(dataset), Arc::clone(rule)));
            }
        }
    }
    policy.boundaries = boundaries.into_iter().collect();
}

/// Gives each `follows` its chain, and withholds the datasets for which there is none. Keys can
/// change in any contract, so this is done afresh each time.
fn follow_keys(
    policy: &mut Policy,
    verdicts: &mut [Portability],
    of_company: &mut Vec<(String, Diagnostic)>,
) -> Vec<Diagnostic> {
    let (chains, faults) = follows::chains(policy);
    let (found, withheld) = weigh_faults(faults, verdicts, of_company);
    let reason = "its policy cannot follow its keys";
    policy.withholding.reasons.extend(withheld.into_iter().map(|name| (name, reason.to_owned())));
    policy.chains = Arc::new(chains);
    found
}

/// Gives the findings in contracts, and the datasets to withhold.
fn weigh_faults(
    faults: Vec<Fault<'_>>,
    verdicts: &mut [Portability],
    of_company: &mut Vec<(String, Diagnostic)>,
) -> (Vec<Diagnostic>, Vec<DatasetName>) {
    let mut found = Vec::new();
    let mut withheld = Vec::new();
    if faults.is_empty() {
        return (found, withheld);
    }
    let mut verdicts = by_dataset(verdicts);
    for Fault { dataset, origin, note } in faults {
        if note.weight != Weight::Warning {
            withheld.push(dataset.key());
        }
        if let Some(verdict) = verdicts.get_mut(&verdict_key(dataset)) {
            note.weigh(origin, verdict);
        }
        let diagnostic = note.into_diagnostic(dataset, origin);
        match origin {
            Origin::Contract => found.push(diagnostic),
            Origin::Company(_) => of_company.push((dataset.name.clone(), diagnostic)),
        }
    }
    (found, withheld)
}

fn verdict_key(dataset: &Dataset) -> (String, String) {
    (dataset.contract.file().to_owned(), dataset.object.name.value.clone())
}

/// The verdicts by [`verdict_key`].
fn by_dataset(verdicts: &mut [Portability]) -> HashMap<(String, String), &mut Portability> {
    let verdicts = verdicts.iter_mut();
    verdicts.map(|verdict| ((verdict.file.clone(), verdict.name.clone()), verdict)).collect()
}

/// The datasets of every contract, served or not.
pub(super) fn all_datasets(policy: &Policy) -> impl Iterator<Item = &Dataset> {
    policy.units.iter().flat_map(|unit| &unit.datasets).map(Arc::as_ref)
}

/// Withholds each dataset that other contracts cast a doubt on, unless that has been accepted.
fn weigh_doubts(policy: &mut Policy, verdicts: &mut [Portability]) -> Vec<Diagnostic> {
    let mut unavailable = Vec::new();
    let mut withheld = Vec::new();
    let mut doubts = derived::doubts(policy);
    doubts.extend(slips::outlived_copies(policy));
    if doubts.is_empty() {
        return Vec::new();
    }
    let mut verdicts = by_dataset(verdicts);
    for derived::Doubt { dataset, support, reason, hint } in doubts {
        let name = &dataset.object.name;
        if let Some(verdict) = verdicts.get_mut(&verdict_key(dataset)) {
            verdict.note(support, &reason);
        }
        if support == Support::Unsupported || !dataset.is_accepted(&policy.settings) {
            let mut findings = Findings::new(&dataset.contract.source);
            let message = format!("dataset `{}` is {support} here: {reason}", dataset.name);
            findings.error(name.span, message, hint);
            unavailable.extend(findings.finish());
            withheld.push((dataset.key(), format!("it is {support} on this engine")));
        }
    }
    policy.withholding.reasons.extend(withheld);
    unavailable
}

pub(super) fn regranted(policy: &Policy, grants: impl Fn(Vec<&Rule>) -> Vec<Rule>) -> Arc<Policy> {
    let Settings { server, schema, company, .. } = &policy.settings;
    let regranted = |contract: &Contract| {
        contract.regranted(contract.schema_on(server).unwrap_or(schema), company, &grants)
    };
    let contracts =
        Vec::from_iter(policy.units.iter().map(|unit| Arc::new(regranted(&unit.contract))));
    let tables: HashMap<_, _> =
        policy.units.iter().flat_map(|unit| unit.tables.iter().cloned()).collect();
    let table =
        |request: &TableRequest| tables.get(request).cloned().unwrap_or_else(|| Err(String::new()));
    let company = company.retaining(|_| false);
    let mut settings =
        Settings { roles: None, held_roles: None, company, ..policy.settings.clone() };
    settings.accept_review.extend(policy.datasets().map(|dataset| dataset.name.clone()));
    compile(None, &contracts, settings, &table).policy
}
