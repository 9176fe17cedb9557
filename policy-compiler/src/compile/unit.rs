//! Compiles contracts one by one, and keeps what each came to, so that a change costs only its own part.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::{
    Compiled, Dataset, Policy, Portability, Settings, Table, TableRequest, check, dataset, warnings,
};
use crate::contract::Contract;
use crate::document::{Diagnostic, Findings};

type Found = Result<Arc<Table>, String>;
type Tables<'a> = &'a dyn Fn(&TableRequest) -> Found;

/// One contract's datasets, what they were made from, and what was found in them.
#[derive(Debug)]
pub(super) struct Unit {
    contract: Arc<Contract>,
    tables: Vec<(TableRequest, Found)>,
    /// The datasets that its rules name, whether or not they exist.
    reads: BTreeSet<(String, String)>,
    datasets: Vec<Arc<Dataset>>,
    diagnostics: Vec<Diagnostic>,
    unavailable: Vec<Diagnostic>,
    portability: Vec<Portability>,
    reads_name: bool,
}

enum Stage {
    Kept(Arc<Unit>),
    /// Tied to its tables, with its rules not yet checked.
    Tied(Box<Unit>, Findings),
}

impl Unit {
    fn fits(&self, table: Tables<'_>) -> bool {
        self.tables.iter().all(|(request, found)| table(request) == *found)
    }

    fn names(&self) -> impl Iterator<Item = (String, String)> {
        self.datasets.iter().map(|dataset| (dataset.schema.clone(), dataset.name.clone()))
    }
}

impl Stage {
    fn tie(contract: &Arc<Contract>, settings: &Settings, table: Tables<'_>) -> Self {
        let (mut findings, mut unavailable) = (Findings::new(&contract.source), Vec::new());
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
            Self::Kept(unit) => unit,
            Self::Tied(unit, _) => unit,
        }
    }

    fn check(self, policy: &Policy) -> Arc<Unit> {
        let (mut unit, mut findings) = match self {
            Self::Kept(unit) => return unit,
            Self::Tied(unit, findings) => (*unit, findings),
        };
        warnings::roles(&unit.contract, &policy.settings, &mut findings);
        for dataset in &unit.datasets {
            let checked = check::dataset(
                policy,
                dataset,
                &unit.datasets,
                &mut findings,
                &mut unit.unavailable,
            );
            unit.reads_name |= checked.reads_name;
            unit.reads.extend(checked.reads);
            unit.portability.extend(checked.portability);
        }
        Arc::new(Unit { diagnostics: findings.finish(), ..unit })
    }
}

/// Keeps a contract's earlier unit unless the contract, its tables or a dataset that it reads has changed.
fn stages(
    earlier: &[Arc<Unit>],
    contracts: &[Arc<Contract>],
    settings: &Settings,
    table: Tables<'_>,
) -> Vec<Stage> {
    let mut gone: HashMap<*const Contract, &Arc<Unit>> =
        earlier.iter().map(|unit| (Arc::as_ptr(&unit.contract), unit)).collect();
    let (mut stages, mut changed) = (Vec::new(), BTreeSet::new());
    for contract in contracts {
        match gone.remove(&Arc::as_ptr(contract)) {
            Some(unit) if unit.fits(table) => stages.push(Stage::Kept(Arc::clone(unit))),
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
    let stages = stages(earlier.map_or(&[], |it| &it.units), contracts, &settings, table);
    let mut clashes: Vec<Findings> = contracts.iter().map(|it| Findings::new(&it.source)).collect();
    let datasets = stages.iter().map(|stage| stage.unit().datasets.as_slice());
    let datasets = check::served(datasets, &mut clashes);
    let mut policy = Policy { settings, datasets, reads_name: false, units: Vec::new() };
    policy.units = stages.into_iter().map(|stage| stage.check(&policy)).collect();

    let (mut diagnostics, mut unavailable, mut portability) = (Vec::new(), Vec::new(), Vec::new());
    for (unit, clashes) in policy.units.iter().zip(clashes) {
        let mut found = [unit.diagnostics.clone(), clashes.finish()].concat();
        found.sort_by_key(|diagnostic| diagnostic.span);
        if found.iter().any(Diagnostic::is_error) {
            let is_broken = |served: &_| unit.datasets.iter().any(|own| Arc::ptr_eq(own, served));
            policy.datasets.retain(|_, served| !is_broken(served));
        }
        diagnostics.extend(found);
        unavailable.extend(unit.unavailable.iter().cloned());
        portability.extend(unit.portability.iter().cloned());
        policy.reads_name |= unit.reads_name;
    }
    Compiled { policy: Arc::new(policy), diagnostics, unavailable, portability }
}

pub(super) fn opened(policy: &Policy) -> Arc<Policy> {
    let contracts: Vec<_> = policy.units.iter().map(|it| Arc::new(it.contract.opened())).collect();
    let tables: HashMap<_, _> =
        policy.units.iter().flat_map(|it| it.tables.iter().cloned()).collect();
    let table =
        |request: &TableRequest| tables.get(request).cloned().unwrap_or_else(|| Err(String::new()));
    compile(None, &contracts, policy.settings.clone(), &table).policy
}
