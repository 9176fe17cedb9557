//! A query for an engine built on DataFusion. It is planned anew for each execution, with the
//! values of that execution's parameters as constants.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use chrono::{DateTime, Utc};
use datafusion_expr::{Expr, LogicalPlan};
use pactgate_contract::table::Table;
use pactgate_planner::bind::{Binder, Environment, Extension, Names, Relation, Typed};
use pactgate_planner::build;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::syntax::ast::Query;
use pactgate_sql::syntax::{Formulas, Script, TokenReader};
use pactgate_sql::value::{Type, UNKNOWN_OID, Value, Zone};

use super::{Access, parse_query};
use crate::catalog::{self, Catalog, CatalogCalls, Host, Resolved};
use crate::dialect::embedded::{self, Sources};
use crate::dialect::engine_sql::EngineSql;
use crate::dialect::runtime::{Held, RuntimeValues};
use crate::policy::{Dialect, Lake};
use crate::view::{CatalogColumn, Context, Reads, Scanned, UnpinnedTables, View};

/// A governed query for DataFusion.
pub struct Planned {
    pub(super) access: Arc<Access>,
    sql: String,
    formulas: Formulas,
    search_path: Vec<String>,
    pub(super) of_catalog: bool,
    pub(super) needs_no_engine: bool,
    parameters: Vec<Type>,
    columns: Vec<(String, Type)>,
    unpinned: UnpinnedTables,
}

/// Leaves out the access, which holds the policy and the blinded mask key.
impl fmt::Debug for Planned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Planned").field("columns", &self.columns).finish_non_exhaustive()
    }
}

/// What differs from one execution of a query to the next.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Execution<'a> {
    /// What `current_user` answers.
    pub user: &'a str,
    /// What `now()` answers in the client's query: the start of its transaction.
    pub now: DateTime<Utc>,
    /// What it answers in a rule: the start of this statement.
    pub rule_clock: DateTime<Utc>,
    /// The session's time zone.
    pub zone: Zone,
    /// The salt of `sha-256-query-local`, which must be random and new.
    pub salt: [u8; 16],
    /// One value for each of [`Planned::parameters`].
    pub parameters: &'a [Value],
    /// The session, for a query that [reads the catalog](super::Governed::reads_catalog).
    pub host: Option<Arc<dyn Host>>,
    /// The snapshots at which Trino or Spark is to read tables that are not pinned.
    pub held: &'a [Held],
}

impl<'a> Execution<'a> {
    /// An execution in UTC with no parameters.
    pub fn new(user: &'a str, now: DateTime<Utc>, salt: [u8; 16]) -> Self {
        Self {
            user,
            now,
            rule_clock: now,
            zone: Zone::UTC,
            salt,
            parameters: &[],
            host: None,
            held: &[],
        }
    }
}

struct Client<'a> {
    access: &'a Access,
    search_path: &'a [String],
    execution: &'a Execution<'a>,
    catalog: Option<CatalogCalls>,
    /// Each view that was read, with the names that its columns have in the plan.
    scans: RefCell<Vec<(Arc<View>, Vec<Typed>)>>,
}

impl Planned {
    pub(super) fn new(
        access: &Arc<Access>,
        reader: &TokenReader<'_>,
        formulas: &Formulas,
        query: &Query,
        context: Context<'_>,
        of_catalog: bool,
    ) -> Result<(Self, Reads)> {
        let declared = |oid: &u32| match (*oid, Type::from_oid(*oid)) {
            (0 | UNKNOWN_OID, _) => Ok(None),
            (OID_OID, _) => Ok(Some(Type::Int8)),
            (OID_ARRAY_OID, _) => Ok(Some(Type::array_of(Type::Int8))),
            (_, None) => Err(SqlError::unsupported(format_args!(
                "a parameter of the type with OID {oid} on this engine"
            ))),
            (_, ty) => Ok(ty),
        };
        let execution = Execution::new("", DateTime::UNIX_EPOCH, [0; 16]);
        let client = Client::new(access, context.search_path, &execution, of_catalog);
        let names = Names::default();
        let mut binder = Binder::new(reader, &client, &names, Zone::UTC);
        binder.parameter_types =
            context.parameter_types.iter().map(declared).collect::<Result<_>>()?;
        let Relation { plan, columns } = binder.query(query)?;
        let catalog_columns =
            columns.iter().map(|column| source_of(&plan, &column.value.expr)).collect();
        let is_lake = matches!(access.policy().settings.dialect, Some(Dialect::Lake(_)));
        let needs_no_engine = of_catalog || is_lake && client.scans.borrow().is_empty();
        let unpinned = UnpinnedTables::of(&plan)?;
        if needs_no_engine || !is_lake {
            embedded::check(plan, &Names::apart())?;
        }
        let typed = |(number, ty): (usize, &Option<Type>)| {
            let message = || format!("could not determine data type of parameter ${number}");
            ty.clone().ok_or_else(|| SqlError::new(SqlState::INDETERMINATE_DATATYPE, message()))
        };
        let catalog =
            client.catalog.as_ref().is_some_and(|calls| calls.0.consulted.load(Ordering::Relaxed));
        let mut reads = Reads { catalog_columns, catalog, ..Reads::default() };
        for (view, columns) in client.scans.borrow().iter() {
            reads.view(view);
            let read = |(_, column): &(usize, &Typed)| {
                column.expr.try_as_col().is_some_and(|named| binder.has_read(&named.name))
            };
            columns
                .iter()
                .enumerate()
                .filter(read)
                .for_each(|(index, _)| reads.column(view, index));
        }
        let planned = Self {
            access: Arc::clone(access),
            sql: reader.statement.text().to_owned(),
            formulas: formulas.clone(),
            search_path: context.search_path.to_vec(),
            of_catalog,
            needs_no_engine,
            unpinned,
            parameters: (1..).zip(&binder.parameter_types).map(typed).collect::<Result<_>>()?,
            columns: columns
                .into_iter()
                .map(|column| (column.name, column.value.ty().clone()))
                .collect(),
        };
        reader.read_every_literal();
        Ok((planned, reads))
    }

    pub(super) fn weight(&self) -> usize {
        let formulas: usize = self.formulas.values().map(String::len).sum();
        self.sql.len() + formulas + size_of_val(self.columns.as_slice())
    }

    /// The types of `$1` and so on.
    pub fn parameters(&self) -> &[Type] {
        &self.parameters
    }

    /// The names and types of the result's columns.
    pub fn columns(&self) -> &[(String, Type)] {
        &self.columns
    }

    /// Every table that it reads as it is now, with those that rules read.
    pub fn scanned_tables(&self) -> &[Arc<Table>] {
        &self.unpinned.scanned
    }

    /// Those of them that an engine would look up more than once, and so perhaps find changed.
    pub fn repeated_tables(&self) -> &[Arc<Table>] {
        &self.unpinned.repeated
    }

    /// The plan to run, with the types of its columns, whose digits can depend on the parameters.
    pub fn plan(
        &self,
        execution: &Execution<'_>,
        sources: &dyn Sources,
    ) -> Result<(LogicalPlan, Vec<Type>)> {
        let (plan, types) = self.bound(execution)?;
        Ok((embedded::runnable(plan, sources, &self.runtime_values(execution)?)?, types))
    }

    /// As [`Planned::plan`], for Trino or Spark.
    pub fn translated(
        &self,
        lake: Lake,
        execution: &Execution<'_>,
    ) -> Result<(EngineSql, Vec<Type>)> {
        let (plan, types) = self.bound(execution)?;
        let sql = lake.translate(
            plan,
            &types,
            &self.runtime_values(execution)?,
            &self.access.policy().pads,
        )?;
        Ok((sql, types))
    }

    pub(super) fn runtime_values<'a>(
        &'a self,
        execution: &'a Execution<'_>,
    ) -> Result<RuntimeValues<'a>> {
        Ok(RuntimeValues {
            now: Value::Timestamp(execution.rule_clock.naive_utc())
                .to_scalar(&Type::TimestampTz)?,
            salt: &execution.salt,
            held: execution.held,
            mask_key: self.access.policy().settings.mask_key.as_deref(),
        })
    }

    /// The client's query as a plan in which each view is still an opaque scan.
    pub(super) fn bound(&self, execution: &Execution<'_>) -> Result<(LogicalPlan, Vec<Type>)> {
        let script = Script::new(&self.sql)?;
        let reader = TokenReader::with_formulas(script.whole(), &self.formulas)?;
        let query = parse_query(&reader)?;
        let client = Client::new(&self.access, &self.search_path, execution, self.of_catalog);
        let names = Names::default();
        let mut binder = Binder::new(&reader, &client, &names, execution.zone);
        binder.parameter_types = self.parameters.iter().cloned().map(Some).collect();
        binder.parameter_values = execution.parameters;
        // The text was cut from a longer one, so positions in it would mislead.
        let Relation { plan, columns } =
            binder.query(&query).map_err(|error| SqlError { offset: None, ..error })?;
        let plan =
            build::project(plan, columns.iter().map(|column| column.value.expr.clone()).collect())?;
        Ok((plan, columns.iter().map(|column| column.value.ty().clone()).collect()))
    }
}

/// The dataset's column that a column of `plan` is, if it is passed up unchanged.
fn source_of(plan: &LogicalPlan, expr: &Expr) -> Option<CatalogColumn> {
    let column = expr.try_as_col()?;
    let index = plan.schema().maybe_index_of_column(column)?;
    match plan {
        LogicalPlan::TableScan(scan) => match Scanned::of(scan)? {
            Scanned::View(view) => Some(catalog::catalog_column(view, index)),
            _ => None,
        },
        LogicalPlan::Projection(projection) => {
            source_of(&projection.input, &projection.expr.get(index)?.clone().unalias())
        }
        LogicalPlan::Union(_) | LogicalPlan::RecursiveQuery(_) | LogicalPlan::Unnest(_) => None,
        other => other.inputs().into_iter().find_map(|input| source_of(input, expr)),
    }
}

/// The type `oid`, which is held as a `bigint`.
const OID_OID: u32 = 26;
const OID_ARRAY_OID: u32 = 1028;

impl<'a> Client<'a> {
    fn new(
        access: &'a Access,
        search_path: &'a [String],
        execution: &'a Execution<'a>,
        of_catalog: bool,
    ) -> Self {
        let catalog = of_catalog.then(|| Catalog {
            model: Arc::clone(access.namespace.model()),
            database: access.policy().settings.database.clone(),
            search_path: search_path.to_vec(),
            user: execution.user.to_owned(),
            host: execution.host.clone(),
            consulted: AtomicBool::new(false),
        });
        Self {
            access,
            search_path,
            execution,
            catalog: catalog.map(Arc::new).map(CatalogCalls),
            scans: RefCell::default(),
        }
    }
}

impl Environment for Client<'_> {
    fn extension(&self) -> Option<&dyn Extension> {
        self.catalog.as_ref().map(|calls| calls as &dyn Extension)
    }

    fn database(&self) -> &str {
        &self.access.policy().settings.database
    }

    fn table(&self, schema: Option<&str>, name: &str, names: &Names) -> Result<(String, Relation)> {
        let view =
            match (self.access.namespace.resolve(schema, name, self.search_path)?, &self.catalog) {
                (Resolved::Dataset(view), None) => view,
                (Resolved::Catalog(relation), Some(CatalogCalls(catalog))) => {
                    let fields = || relation.columns.iter().map(|(name, ty, _)| (*name, ty));
                    let wanted = fields().map(|(name, ty)| (name, name, ty));
                    let rows = Scanned::Rows(catalog.batch(relation)?).leaf();
                    return Ok((
                        relation.schema.to_owned(),
                        rows.scan(name, fields(), wanted, names)?,
                    ));
                }
                (Resolved::Dataset(_), Some(_)) | (Resolved::Catalog(_), None) => {
                    let mixing = "reading a dataset and the catalog or the settings in one query";
                    return Err(SqlError::unsupported(mixing).with_hint("Ask in two queries."));
                }
            };
        let fields =
            || view.columns.iter().map(|column| (column.name.as_str(), &column.physical.ty));
        let wanted = fields().map(|(name, ty)| (name, name, ty));
        let relation =
            Scanned::View(Arc::clone(&view)).leaf().scan(name, fields(), wanted, names)?;
        let schema = view.dataset.schema.clone();
        self.scans
            .borrow_mut()
            .push((view, relation.columns.iter().map(|column| column.value.clone()).collect()));
        Ok((schema, relation))
    }

    fn attribute(&self, _: &str, _: &str) -> Result<Option<Typed>> {
        Ok(None)
    }

    fn context(&self, name: &str) -> Result<Typed> {
        let text = match name {
            "now" => {
                return Typed::constant(
                    &Value::Timestamp(self.execution.now.naive_utc()),
                    &Type::TimestampTz,
                );
            }
            "current_user" => Some(self.execution.user),
            _ => self.access.namespace.fact(name, self.search_path),
        };
        Typed::constant(&text.map_or(Value::Null, |text| Value::Text(text.to_owned())), &Type::Text)
    }
}
