//! Ties each object of a contract to its table.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use pactgate_contract::company::Placed;
use pactgate_contract::document::{Diagnostic, Findings, Located};
use pactgate_contract::odcs::{self, Contract, Object, Pin, Property};
use pactgate_contract::rules::{DatasetName, DatasetRules, rules_for};
use pactgate_contract::table::{Table, TableColumn, TableRequest};
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::{PRIVATE_PREFIX, truncate_name};
use pactgate_sql::value::Type;

use super::rule::{self, Rule};
use super::{Policy, Settings, Support, TableLookup};

/// A field's index in its dataset: the stored columns come first, then dimensions and measures.
pub(crate) type ColumnId = usize;

#[derive(Debug)]
pub(crate) struct Dataset {
    pub contract: Arc<Contract>,
    pub object: Object,
    pub schema: String,
    pub name: String,
    /// The engine's table, or one made up from the contract where there is none.
    pub table: Arc<Table>,
    pub columns: Vec<DatasetColumn>,
    pub grants: Vec<Rule>,
    pub restrictions: Vec<Rule>,
    pub missing: Option<Missing>,
    /// For a pinned dataset, its table as it is now.
    pub current: Option<Result<Columns, Missing>>,
    /// Why it is not served on this engine. This and the next two are set when its rules are
    /// checked.
    pub withheld: OnceLock<Support>,
    pub reads: OnceLock<RuleReads>,
    /// The type of each dimension and measure that compiles.
    pub computed_types: OnceLock<Vec<Option<Type>>>,
}

/// What some rules read, besides the row and the principal's roles and attributes.
#[derive(Clone, Debug, Default)]
pub(crate) struct RuleReads {
    /// The datasets that their subqueries name.
    pub datasets: BTreeSet<DatasetName>,
    /// Those of them that are named without `stored`.
    pub plainly: BTreeSet<DatasetName>,
    /// `principal.name`.
    pub name: bool,
    /// `session.*`.
    pub session: bool,
    /// The clock, in a `when`. Each of these rules does so.
    pub clock: Vec<Arc<odcs::Rule>>,
}

impl RuleReads {
    pub fn add(&mut self, other: &Self) {
        self.datasets.extend(other.datasets.iter().cloned());
        self.plainly.extend(other.plainly.iter().cloned());
        self.name |= other.name;
        self.session |= other.session;
        self.clock.extend(other.clock.iter().cloned());
    }
}

#[derive(Debug)]
pub(crate) struct DatasetColumn {
    pub name: String,
    pub physical: TableColumn,
}

/// What the engine lacks.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Missing {
    Table,
    /// The table at its pin.
    Snapshot,
    Column(ColumnId),
}

/// A served dataset and its table, with nothing of its compiled rules.
pub struct Binding<'a> {
    /// The contract that serves it.
    pub contract: &'a Contract,
    /// Its entry in that contract.
    pub object: &'a Object,
    /// The schema that clients find it in.
    pub schema: &'a str,
    /// The name that clients know it by.
    pub name: &'a str,
    /// False while it is withheld from everyone.
    pub is_available: bool,
    /// What it asks of the engine.
    pub request: TableRequest,
    /// The type of each dimension and measure that is served.
    pub computed_types: &'a [Option<Type>],
    /// The table as it is served, and its column for each property.
    pub served: (&'a Table, Vec<TableColumn>),
    /// The same as it is now, which differs for a pinned dataset.
    pub current: Option<(&'a Table, Vec<TableColumn>)>,
}

impl Dataset {
    pub fn key(&self) -> DatasetName {
        DatasetName::new(&self.schema, &self.name)
    }

    pub fn placed(&self) -> Placed<'_> {
        Placed { contract: &self.contract, object: &self.object, schema: &self.schema }
    }

    /// Its grants, then its restrictions.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.grants.iter().chain(&self.restrictions)
    }

    pub fn is_accepted(&self, settings: &Settings) -> bool {
        let qualified = format!("{}.{}", self.schema, self.name);
        settings.accept_review.contains(&self.name) || settings.accept_review.contains(&qualified)
    }

    pub fn binding(&self, policy: &Policy) -> Binding<'_> {
        let served =
            (&*self.table, self.columns.iter().map(|column| column.physical.clone()).collect());
        Binding {
            contract: &self.contract,
            object: &self.object,
            schema: &self.schema,
            name: &self.name,
            request: request(&self.contract, &self.object, &policy.settings),
            computed_types: self.computed_types.get().map_or(&[], Vec::as_slice),
            is_available: policy.refusal(self, |_| false).is_none(),
            current: match &self.current {
                Some(current) => current.as_ref().ok().map(|(table, all)| (&**table, all.clone())),
                None => Some(served.clone()).filter(|_| self.missing.is_none()),
            },
            served,
        }
    }

    /// Why it cannot be served on this engine. It names a column only if that is visible.
    pub fn obstacle(&self, is_visible: impl Fn(ColumnId) -> bool) -> Option<String> {
        if let Some(support) = self.withheld.get() {
            return Some(format!("it is {support} on this engine"));
        }
        Some(match self.missing? {
            Missing::Snapshot => {
                "its pinned snapshot is missing from the engine, or cannot be read".to_owned()
            }
            Missing::Column(column_id) if is_visible(column_id) => {
                format!(
                    "the engine cannot supply its column \"{}\"",
                    self.columns.get(column_id)?.name
                )
            }
            Missing::Column(_) => "its table does not match its contract".to_owned(),
            Missing::Table => "its table is missing from the engine, or cannot be read".to_owned(),
        })
    }
}

pub(crate) fn unavailable(dataset: &str, reason: &str) -> SqlError {
    SqlError::new(
        SqlState::NOT_IN_PREREQUISITE_STATE,
        format!("dataset \"{dataset}\" is unavailable: {reason}"),
    )
    .with_hint("An operator can see the details with `pactgate check`.")
}

fn physical<'a>(
    name: &'a Located<String>,
    physical: &'a Option<Located<String>>,
) -> &'a Located<String> {
    physical.as_ref().unwrap_or(name)
}

pub(super) fn request(contract: &Contract, object: &Object, settings: &Settings) -> TableRequest {
    let server = contract.servers.iter().find(|server| server.name.value == settings.server);
    let schema = contract.schema_on(&settings.server).unwrap_or(&settings.schema).to_owned();
    let pin = object.policy.pin.as_ref().map(|pin| &pin.value).or(settings.pin.as_ref());
    let pin = pin.map(|pin| {
        match (pin, settings.tagged.get(&format!("{schema}.{}", object.name.value))) {
            (Pin::Tag(_), Some(snapshot)) => Pin::Snapshot(*snapshot),
            _ => pin.clone(),
        }
    });
    let column = |property: &Property| {
        (
            physical(&property.name, &property.physical_name).value.clone(),
            property.declared_type.clone(),
        )
    };
    TableRequest {
        catalog: settings
            .catalog
            .as_ref()
            .map(|own| server.and_then(|server| server.catalog.as_ref()).unwrap_or(own).clone()),
        pin,
        schema,
        name: physical(&object.name, &object.physical_name).value.clone(),
        columns: object.properties.iter().map(column).collect(),
        dates: object.properties.iter().map(|property| property.dates.clone()).collect(),
    }
}

pub(crate) fn of(
    contract: &Arc<Contract>,
    settings: &Settings,
    table: &dyn Fn(&TableRequest) -> TableLookup,
    findings: &mut Findings,
    unavailable: &mut Vec<Diagnostic>,
) -> Vec<Arc<Dataset>> {
    rule::check_selectors(&contract.policy, &contract.objects, findings);
    settings.company.check_masks(contract.rules(), findings);
    let mut lacks = Findings::new(&contract.source);
    let mut datasets = Vec::new();
    for object in &contract.objects {
        rule::check_selectors(&object.policy, std::slice::from_ref(object), findings);
        let request = request(contract, object, settings);
        let live = settings.dialect.is_some() && contract.is_served();
        let unset = request
            .catalog
            .iter()
            .chain([&request.schema, &request.name])
            .find_map(|name| pactgate_contract::odcs::variables::unresolved(name));
        let stored = || table(&request).map_err(|reason| unset.unwrap_or(reason));
        let found = if live { matched(object, stored(), &mut lacks).map(Some) } else { Ok(None) };
        let missing = match found {
            Err(Missing::Table) if request.pin.is_some() => Some(Missing::Snapshot),
            _ => found.as_ref().err().copied(),
        };
        let now = request.unpinned().filter(|_| live);
        let current =
            now.map(|now| matched(object, table(&now), &mut Findings::new(&contract.source)));
        let (table, physical) =
            found.ok().flatten().unwrap_or_else(|| made_up(&request, missing.is_none()));
        let names = client_names(object, findings);
        let columns = names
            .into_iter()
            .zip(physical)
            .map(|(name, physical)| DatasetColumn { name, physical });
        let placed = Placed { contract, object, schema: &request.schema };
        let DatasetRules { grants, restrictions } = rules_for(placed, &settings.company);
        let [grants, restrictions] = [grants, restrictions].map(|written| {
            let rules = written.into_iter().map(|rule| Rule::of(rule, object));
            Vec::from_iter(rules.filter(|rule| !rule.is_idle()))
        });
        datasets.push(Arc::new(Dataset {
            contract: Arc::clone(contract),
            object: object.clone(),
            schema: request.schema,
            name: truncate_name(&object.name.value).to_owned(),
            table,
            columns: columns.collect(),
            grants,
            restrictions,
            missing,
            current,
            withheld: OnceLock::new(),
            reads: OnceLock::new(),

            computed_types: OnceLock::new(),
        }));
    }
    unavailable.extend(lacks.finish());
    datasets
}

pub(crate) type Columns = (Arc<Table>, Vec<TableColumn>);

fn matched(object: &Object, table: TableLookup, lacks: &mut Findings) -> Result<Columns, Missing> {
    const HINT: &str =
        "the dataset is refused until the contract and the engine agree; see `physicalName`";
    let dataset = &object.name.value;
    let table = table.map_err(|reason| {
        let span = physical(&object.name, &object.physical_name).span;
        lacks.error(span, format!("dataset `{dataset}` is unavailable: {reason}"), HINT);
        Missing::Table
    })?;
    let mut columns = Vec::new();
    let mut missing = None;
    for (column_id, property) in object.properties.iter().enumerate() {
        let wanted = physical(&property.name, &property.physical_name);
        match table.column(&wanted.value) {
            Ok(column) => columns.push(column.clone()),
            Err(problem) => {
                let message = format!(
                    "dataset `{dataset}` is unavailable: column `{}` {problem}",
                    wanted.value
                );
                lacks.error(wanted.span, message, HINT);
                missing.get_or_insert(Missing::Column(column_id));
            }
        }
    }
    missing.map_or(Ok((table, columns)), Err)
}

/// A stand-in table with the columns that the contract lists. Declared types are rough, so they are
/// not held against a contract whose table has gone missing.
fn made_up(request: &TableRequest, trust_types: bool) -> Columns {
    let column = |(name, ty): &(String, Option<Type>)| {
        TableColumn::new(name, ty.clone().filter(|_| trust_types).unwrap_or_else(Type::undeclared))
    };
    let columns: Vec<TableColumn> = request.columns.iter().map(column).collect();
    let mut distinct = columns.clone();
    distinct.sort_by(|a, b| a.name.cmp(&b.name));
    distinct.dedup_by(|a, b| a.name == b.name);
    let first =
        |column: &TableColumn| distinct.iter().find(|kept| kept.name == column.name).cloned();
    let columns = columns.iter().filter_map(first).collect();
    let table = Table::new(&request.schema, &request.name, distinct);
    (Arc::new(Table { catalog: request.catalog.clone(), ..table }), columns)
}

fn client_names(object: &Object, findings: &mut Findings) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for Property { name, .. } in &object.properties {
        let cut = truncate_name(&name.value).to_owned();
        if names.contains(&cut) {
            let message =
                format!("column `{}` repeats the first 63 bytes of another's name", name.value);
            findings.error(
                name.span,
                message,
                "Postgres cuts names there; shorten `name` and set `physicalName`",
            );
        }
        names.push(cut);
    }
    for name in object.all().map(|property| &property.name).chain([&object.name]) {
        if name.value.starts_with(PRIVATE_PREFIX) || name.value.contains('\0') {
            let message = format!("the name `{}` is reserved", name.value.escape_debug());
            findings.error(name.span, message, "choose another `name` and set `physicalName`");
        }
    }
    names
}
