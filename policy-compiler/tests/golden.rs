//! Runs each script in `golden/`, and holds what comes of it to the `.snap` file beside it.
//!
//! A script is a contract, then a policy file after a line `-- policy` if it needs one, then
//! sections that each name a principal and list their queries:
//!
//! ```text
//! -- as ana, with roles analyst auditor, region EU, and purpose fraud
//! select name from customers
//! ```
//!
//! After the roles come attributes, and the session's `purpose`, `door` and `time`.
//!
//! A table has the columns and the types that its contract declares.
#![allow(clippy::unwrap_used, clippy::panic, clippy::indexing_slicing, reason = "a test")]

use std::collections::{BTreeMap, BTreeSet};

use std::fmt::Write;
use std::path::Path;
use std::sync::{Arc, Mutex};

use datafusion_common::arrow::array::RecordBatch;
use datafusion_common::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion_expr::{LogicalPlan, LogicalTableSource, TableSource};
use policy_compiler::{
    Access, Company, Context, Contract, Dialect, DocumentLimits, Door, Execution, KeyChannel,
    KeyTable, Lake, Policy, PolicyFile, Principal, Script, Session, Settings, Sources, SqlError,
    Table, TableColumn, TableRequest, Type, Value, Vocabulary,
};

const POLICY: &str = "\n-- policy\n";
const SECTION: &str = "\n-- as ";

#[test]
fn scripts() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden");
    let mut paths = Vec::from_iter(folder.read_dir().unwrap().map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "script"));
    assert!(!paths.is_empty());
    for path in paths {
        let script = std::fs::read_to_string(&path).unwrap();
        let thread = std::thread::Builder::new().stack_size(64 << 20);
        let outcome = thread.spawn(move || run(&script)).unwrap().join().unwrap();
        insta::with_settings!({
            snapshot_path => "golden", prepend_module_to_snapshot => false, omit_expression => true
        }, {
            insta::assert_snapshot!(path.file_stem().unwrap().to_str().unwrap(), outcome);
        });
    }
}

fn run(script: &str) -> String {
    let (yaml, sections) = script.split_once(SECTION).unwrap();
    let (yaml, company) = match yaml.split_once(POLICY) {
        Some((yaml, policy)) => (yaml, company(policy)),
        None => (yaml, Company::default()),
    };
    let (contract, diagnostics) = Contract::read("contract.yaml", yaml.as_bytes());
    assert!(!diagnostics.iter().any(|found| found.is_error()), "{diagnostics:?}");
    let contracts = [Arc::new(contract.unwrap())];
    let dialects = [
        ("PostgreSQL", Dialect::Postgres(Vocabulary::default())),
        ("Trino", Dialect::Lake(Lake::Trino)),
        ("Spark", Dialect::Lake(Lake::Spark)),
        ("Embedded", Dialect::Embedded),
    ];
    let policies = dialects.clone().map(|(_, dialect)| compile(&contracts, &company, dialect));
    let mut outcome = String::new();
    for section in sections.split(SECTION) {
        let (heading, queries) = section.split_once('\n').unwrap();
        writeln!(outcome, "== as {heading}").unwrap();
        let (principal, session) = asker(heading);
        let accesses =
            policies.each_ref().map(|policy| policy.access_in(principal.clone(), session.clone()));
        let mut views_shown = BTreeSet::new();
        for query in queries.lines().filter(|line| !line.is_empty() && !line.starts_with("--")) {
            writeln!(outcome, "\n> {query}").unwrap();
            for view in views(&accesses[0], query, &principal.name) {
                if views_shown.insert(view.clone()) {
                    writeln!(outcome, "{view}").unwrap();
                }
            }
            for ((engine, dialect), access) in dialects.iter().zip(&accesses) {
                let governed = govern(access, dialect, query, &principal.name);
                let said = governed
                    .unwrap_or_else(|error| format!("{} {}", error.state.as_str(), error.message));
                writeln!(outcome, "{engine}: {said}").unwrap();
            }
        }
        outcome.push('\n');
    }
    outcome
}

fn company(yaml: &str) -> Company {
    let (file, found) =
        PolicyFile::read("company.yaml", yaml.as_bytes(), DocumentLimits::default());
    let (company, found) = Company::of(vec![Arc::new(file.unwrap_or_else(|| panic!("{found:?}")))]);
    assert!(found.is_empty(), "{found:?}");
    company
}

/// From `ana, with roles analyst auditor, region EU, and purpose fraud`.
fn asker(heading: &str) -> (Principal, Session) {
    let mut parts = heading.split(", ");
    let name = parts.next().unwrap();
    let roles = parts.next().unwrap().strip_prefix("with roles ").unwrap();
    let mut principal = Principal::new(name, &Vec::from_iter(roles.split(' ')));
    let mut session = Session::at(Default::default());
    for part in parts {
        match part.trim_start_matches("and ").split_once(' ').unwrap() {
            ("purpose", purpose) => session.purpose = Some(purpose.to_owned()),
            ("door", name) => {
                session.door = Door::ALL.into_iter().find(|door| door.name() == name).unwrap();
            }
            ("time", time) => session.time = time.parse().unwrap(),
            (attribute, text) => {
                let value = text.parse().map_or_else(|_| Value::Text(text.to_owned()), Value::Int);
                principal.attributes.insert(attribute.to_owned(), value);
            }
        }
    }
    (principal, session)
}

fn compile(contracts: &[Arc<Contract>], company: &Company, dialect: Dialect) -> Arc<Policy> {
    let mut settings = Settings::new("golden");
    settings.company = company.clone();
    settings.attributes =
        Some(BTreeMap::from([("region".into(), Type::Text), ("clearance".into(), Type::Int8)]));
    settings.mask_key = Some(b"a key for the golden scripts".into());
    settings.key_channel = match dialect {
        Dialect::Postgres(_) => Some(KeyChannel::Setting("pactgate.mask_key_1".into())),
        _ => Some(KeyChannel::Table(KeyTable {
            catalog: None,
            schema: "public".into(),
            name: "pactgate_key".into(),
            secret: "a secret".into(),
        })),
    };
    settings.dialect = Some(dialect);
    let compiled = Policy::compile(contracts, settings, &|request| Ok(table(request)));
    assert!(compiled.broken.is_empty(), "{:?}", compiled.diagnostics);
    assert!(compiled.unavailable.is_empty(), "{:?}", compiled.unavailable);
    compiled.policy
}

fn table(request: &TableRequest) -> Arc<Table> {
    let column = |(name, ty): &(String, Option<Type>)| TableColumn::new(name, ty.clone().unwrap());
    let columns = request.columns.iter().map(column).collect();
    let mut table = Table::new(&request.schema, &request.name, columns);
    table.snapshot = request.pin.as_ref().map(|_| 42);
    Arc::new(table)
}

/// The rules and the plan of each view that the query reads.
fn views(access: &Arc<Access>, query: &str, user: &str) -> Vec<String> {
    let explanation = Script::new(query).and_then(|script| {
        let statement = script.statements().next().unwrap();
        access.explain(statement, Context::new(&["public".to_owned()], &[]), user)
    });
    let datasets = explanation.into_iter().flat_map(|explanation| explanation.datasets);
    Vec::from_iter(datasets.map(|view| {
        let rules = [view.grants, view.restrictions].concat().join(", ");
        format!("The view of {}, under {rules}:{}", view.name, indented(&view.plan))
    }))
}

fn govern(
    access: &Arc<Access>,
    dialect: &Dialect,
    query: &str,
    user: &str,
) -> Result<String, SqlError> {
    let script = Script::new(query)?;
    let statement = script.statements().next().unwrap();
    let open_types = vec![0; statement.parameter_count()];
    let rewrite = access.rewrite(statement, Context::new(&["public".to_owned()], &open_types))?;
    let governed = rewrite.apply(statement, user).unwrap();
    let debugged = format!("{governed:?} {:?}", governed.planned());
    assert!(!debugged.contains("View {") && !debugged.contains("Policy {"), "{debugged}");
    let Some(planned) = governed.planned() else { return Ok(governed.sql().unwrap().to_owned()) };
    let parameters = vec![Value::Null; planned.parameters().len()];
    let mut execution = Execution::new(user, Default::default(), [0; 16]);
    execution.parameters = &parameters;
    match dialect {
        Dialect::Embedded => {
            let sources = Described::default();
            let (plan, _) = planned.plan(&execution, &sources)?;
            let parts = sources.0.into_inner().unwrap().concat();
            Ok(indented(&plan.display_indent().to_string()) + &parts)
        }
        Dialect::Lake(lake) if !governed.needs_no_engine() => {
            Ok(planned.translated(*lake, &execution)?.0.to_string())
        }
        _ => Ok("answered by the proxy".to_owned()),
    }
}

fn indented(text: &str) -> String {
    format!("\n{text}").replace('\n', "\n    ")
}

/// Sources with no rows, which note what the embedded engine would be told of each.
#[derive(Default)]
struct Described(Mutex<Vec<String>>);

fn empty(schema: SchemaRef) -> Arc<dyn TableSource> {
    Arc::new(LogicalTableSource::new(schema))
}

impl Sources for Described {
    fn table(&self, table: &Table) -> Result<Arc<dyn TableSource>, SqlError> {
        let field = |column: &TableColumn| Field::new(&column.name, column.ty.arrow(), true);
        Ok(empty(Arc::new(Schema::new(Vec::from_iter(table.columns.iter().map(field))))))
    }

    fn view(&self, view: LogicalPlan, sealed: bool) -> Arc<dyn TableSource> {
        self.0.lock().unwrap().extend(sealed.then(|| "\n  with a view sealed".to_owned()));
        empty(Arc::clone(view.schema().inner()))
    }

    fn shared(&self, plan: LogicalPlan, schema: SchemaRef) -> Arc<dyn TableSource> {
        let plan = indented(&plan.display_indent().to_string());
        self.0.lock().unwrap().push(format!("\n  computing once:{plan}"));
        empty(schema)
    }

    fn rows(&self, rows: RecordBatch) -> Result<Arc<dyn TableSource>, SqlError> {
        Ok(empty(rows.schema()))
    }

    fn round(&self, _: &str, schema: SchemaRef) -> Arc<dyn TableSource> {
        empty(schema)
    }
}
