//! A query for an engine built on DataFusion. It is planned anew for each execution, with the
//! values of that execution's parameters as constants. `client` says what its names stand for,
//! and `listings` supplies the rows that it reads of the catalog, in the `order` tools expect.

mod client;
mod listings;
mod order;

use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use datafusion_expr::{Expr, LogicalPlan};
use pactgate_contract::table::Table;
use pactgate_planner::bind::{Binder, Names, Relation, Typed};
use pactgate_planner::build;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::syntax::ast::{Body, ExprKind, Query};
use pactgate_sql::syntax::{Formulas, Script, TokenReader};
use pactgate_sql::value::catalog_types::type_of_oid;
use pactgate_sql::value::{Style, Type, UNKNOWN_OID, Value, Zone};

use super::{Access, parse_query};
use crate::catalog::{self, Host};
use crate::dialect::embedded::{self, Sources};
use crate::dialect::engine_sql::EngineSql;
use crate::dialect::runtime::{Held, RuntimeValues};
use crate::policy::{Dialect, Lake};
use crate::view::{CatalogColumn, Context, Reads, Scanned, UnpinnedTables};
use client::{CatalogReads, Client};

/// A governed query for DataFusion.
pub struct Planned {
    pub(super) access: Arc<Access>,
    pub(super) sql: String,
    formulas: Formulas,
    pub(super) search_path: Vec<String>,
    uses_catalog: bool,
    catalog_reads: CatalogReads,
    pub(super) needs_no_engine: bool,
    parameters: Vec<Type>,
    columns: Vec<(String, Type)>,
    declared: Vec<bool>,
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
    /// How the session reads and prints values.
    pub style: Style,
    /// For each column of the result, whether it is sent in binary. Empty means text throughout.
    pub binary: &'a [bool],
    /// The salt of `sha-256-query-local`, which must be random and new.
    pub salt: [u8; 16],
    /// One value for each of [`Planned::parameters`].
    pub parameters: &'a [Value],
    /// The session, for a query that [needs it](super::Governed::needs_host).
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
            style: Style::default(),
            binary: &[],
            salt,
            parameters: &[],
            host: None,
            held: &[],
        }
    }
}

impl Planned {
    pub(super) fn new(
        access: &Arc<Access>,
        reader: &TokenReader<'_>,
        formulas: &Formulas,
        query: &Query,
        context: Context<'_>,
        names_catalog: bool,
    ) -> Result<(Self, Reads)> {
        let declared = |oid: &u32| match (*oid, Type::from_oid(*oid).or_else(|| type_of_oid(*oid)))
        {
            (0 | UNKNOWN_OID, _) => Ok(None),
            (_, None) => Err(SqlError::unsupported(format_args!(
                "a parameter of the type with OID {oid} on this engine"
            ))),
            (_, ty) => Ok(ty),
        };
        let execution = Execution::new("", DateTime::UNIX_EPOCH, [0; 16]);
        let client = Client::new(access, context.search_path, &execution, None);
        let names = Names::default();
        let mut binder = Binder::new(reader, &client, &names, Zone::UTC);
        binder.style = context.style;
        binder.parameter_types =
            context.parameter_types.iter().map(declared).collect::<Result<_>>()?;
        let Relation { plan, columns } = binder.result(query, None)?;
        let catalog_columns: Vec<_> =
            columns.iter().map(|column| source_of(&plan, &column.value.expr)).collect();
        let is_declared = |(index, source): (usize, &Option<_>)| {
            source.is_some() || is_cast_with_modifiers(query, index, columns.len())
        };
        let declared = catalog_columns.iter().enumerate().map(is_declared).collect();
        let is_lake = matches!(access.policy().settings.dialect, Some(Dialect::Lake(_)));
        let uses_catalog = names_catalog || client.catalog().is_used();
        let needs_no_engine = (uses_catalog || is_lake) && client.scans.borrow().is_empty();
        let catalog_reads = client.catalog_reads(&binder, &plan)?;
        let mut unpinned = UnpinnedTables::of(&plan)?;
        if is_lake && Lake::may_repeat_scans(&plan) {
            unpinned.repeated.clone_from(&unpinned.scanned);
        }
        if needs_no_engine || !is_lake {
            embedded::check(plan, &Names::apart())?;
        }
        let typed = |(number, ty): (usize, &Option<Type>)| {
            let message = || format!("could not determine data type of parameter ${number}");
            ty.clone().ok_or_else(|| SqlError::new(SqlState::INDETERMINATE_DATATYPE, message()))
        };
        let catalog = client.catalog().is_consulted();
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
            uses_catalog,
            catalog_reads,
            needs_no_engine,
            unpinned,
            declared,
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

    /// Whether it asks anything of the catalog or the session, and so needs [`Execution::host`].
    pub fn uses_catalog(&self) -> bool {
        self.uses_catalog
    }

    /// The types of `$1` and so on.
    pub fn parameters(&self) -> &[Type] {
        &self.parameters
    }

    /// The names and types of the result's columns.
    pub fn columns(&self) -> &[(String, Type)] {
        &self.columns
    }

    /// Whether a result's column is a dataset's or a cast. Postgres tells a client the digits of
    /// only those.
    pub fn declares_digits(&self, index: usize) -> bool {
        self.declared.get(index) == Some(&true)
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
        let reader = TokenReader::with_formulas(script.whole(), &self.formulas)?
            .in_version(self.access.policy().settings.major);
        let query = parse_query(&reader)?;
        let client =
            Client::new(&self.access, &self.search_path, execution, Some(&self.catalog_reads));
        let names = Names::default();
        let mut binder = Binder::new(&reader, &client, &names, execution.zone);
        binder.parameter_types = self.parameters.iter().cloned().map(Some).collect();
        binder.parameter_values = execution.parameters;
        binder.style = execution.style;
        // The text was cut from a longer one, so positions in it would mislead.
        let Relation { plan, columns } = binder
            .result(&query, Some(execution.binary))
            .map_err(|error| SqlError { offset: None, ..error })?;
        let mut exprs = Vec::new();
        let mut types = Vec::new();
        for (index, column) in columns.into_iter().enumerate() {
            // As text a `regclass` is a name, and in binary a number.
            let is_text = execution.binary.get(index) != Some(&true);
            let is_named = is_text && column.value.ty().contains(Type::is_reference);
            if is_text && column.value.ty().contains(is_styled) {
                client.catalog().fix_styles();
            }
            let value = if is_named { binder.printable(column.value)? } else { column.value };
            types.push(value.ty().clone());
            exprs.push(match is_named {
                true => value.expr.alias(names.fresh(&column.name)),
                false => value.expr,
            });
        }
        let plan = build::project(plan, exprs)?;
        client.fill(&plan)?;
        Ok((if self.needs_no_engine { order::of_columns(plan, &names)? } else { plan }, types))
    }
}

/// Whether a setting can change how its values are printed.
fn is_styled(ty: &Type) -> bool {
    matches!(ty, Type::Date | Type::Timestamp | Type::TimestampTz | Type::Interval)
        || matches!(ty, Type::Float4 | Type::Float8 | Type::Bytea)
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

/// Whether the query writes one of its `count` columns as a cast such as `::numeric(9, 2)`.
fn is_cast_with_modifiers(query: &Query, index: usize, count: usize) -> bool {
    let Body::Select(select) = &query.body else { return false };
    let item = select.items.get(index).filter(|_| select.items.len() == count);
    item.is_some_and(
        |item| matches!(&item.expr.kind, ExprKind::Cast(_, ty) if !ty.modifiers.is_empty()),
    )
}
