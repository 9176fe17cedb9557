//! Compiles contracts one by one, and keeps each result, so that a change recompiles only what it
//! touches.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use pactgate_contract::document::{Diagnostic, Findings};
use pactgate_contract::odcs::Contract;
use pactgate_contract::rules::DatasetName;
use pactgate_contract::table::TableRequest;

use super::{Compiled, derived, rules, slips, warnings};
use crate::dialect::key;
use crate::policy::{
    Dataset, Dialect, Policy, Portability, Settings, Support, TableLookup, Unit, dataset,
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
            reads_name: false,
        };
        Self::Tied(Box::new(unit), findings)
    }

    fn unit(&self) -> &Unit {
        match self {
            Self::Reused(unit) => unit,
            Self::Tied(unit, _) => unit,
        }
    }

    fn check(self, policy: &Policy) -> Arc<Unit> {
        let (mut unit, mut findings) = match self {
            Self::Reused(unit) => return unit,
            Self::Tied(unit, findings) => (*unit, findings),
        };
        warnings::roles(&unit.contract, &policy.settings, &mut findings);
        for dataset in &unit.datasets {
            let checked = rules::dataset(
                policy,
                dataset,
                &unit.datasets,
                &mut findings,
                &mut unit.unavailable,
            );
            unit.reads_name |= checked.reads_name;
            unit.reads.extend(dataset.reads.get().into_iter().flatten().cloned());
            unit.portability.extend(checked.portability);
        }
        Arc::new(Unit { diagnostics: findings.finish(), ..unit })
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

pub(super) fn compile(
    earlier: Option<&Policy>,
    contracts: &[Arc<Contract>],
    settings: Settings,
    table: Tables<'_>,
) -> Compiled {
    let stages = stages(earlier.map_or(&[], |policy| &policy.units), contracts, &settings, table);
    let mut clashes: Vec<Findings> =
        contracts.iter().map(|contract| Findings::new(&contract.source)).collect();
    let datasets = stages.iter().map(|stage| stage.unit().datasets.as_slice());
    let (datasets, mut faulty) = rules::served(datasets, &mut clashes);
    let lake = if let Some(Dialect::Lake(lake)) = settings.dialect { Some(lake) } else { None };
    let mut policy = Policy {
        pads: key::pads(&settings, lake),
        settings,
        datasets,
        withholding: Default::default(),
        reads_name: false,
        units: Vec::new(),
    };
    policy.units = stages.into_iter().map(|stage| stage.check(&policy)).collect();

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
        policy.reads_name |= unit.reads_name;
    }
    if policy.settings.dialect.is_some() {
        unavailable.extend(weigh_doubts(&mut policy, &mut portability));
    }
    policy.withhold_broken(&faulty);
    Compiled { policy: Arc::new(policy), diagnostics, unavailable, portability, broken, clashing }
}

/// The datasets of every contract, served or not.
pub(super) fn all_datasets(policy: &Policy) -> impl Iterator<Item = &Dataset> {
    policy.units.iter().flat_map(|unit| &unit.datasets).map(Arc::as_ref)
}

/// Withholds each dataset that other contracts cast a doubt on, unless that has been accepted.
fn weigh_doubts(policy: &mut Policy, verdicts: &mut [Portability]) -> Vec<Diagnostic> {
    let mut unavailable = Vec::new();
    let mut withheld = Vec::new();
    let mut verdicts: HashMap<_, _> = verdicts
        .iter_mut()
        .map(|verdict| ((verdict.file.clone(), verdict.name.clone()), verdict))
        .collect();
    for derived::Doubt { dataset, support, reason, hint } in
        derived::doubts(policy).into_iter().chain(slips::outlived_copies(policy))
    {
        let name = &dataset.object.name;
        if let Some(verdict) =
            verdicts.get_mut(&(dataset.contract.file().to_owned(), name.value.clone()))
        {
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

pub(super) fn replaced(policy: &Policy, replace: impl Fn(&Contract) -> Contract) -> Arc<Policy> {
    let contracts: Vec<_> =
        policy.units.iter().map(|unit| Arc::new(replace(&unit.contract))).collect();
    let tables: HashMap<_, _> =
        policy.units.iter().flat_map(|unit| unit.tables.iter().cloned()).collect();
    let table =
        |request: &TableRequest| tables.get(request).cloned().unwrap_or_else(|| Err(String::new()));
    let mut settings = Settings { roles: None, held_roles: None, ..policy.settings.clone() };
    settings.accept_review.extend(policy.datasets().map(|dataset| dataset.name.clone()));
    compile(None, &contracts, settings, &table).policy
}
