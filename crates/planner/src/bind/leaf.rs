//! What the scans of a plan read, and the values that are known only when it runs.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use datafusion_common::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion_common::{Column as PlanColumn, DFSchema, TableReference};
use datafusion_expr::expr::Placeholder;
use datafusion_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableScan, TableSource};
use pactgate_sql::error::Result;
use pactgate_sql::syntax::scope::Column;
use pactgate_sql::value::Type;

use super::{Names, Relation, Typed};
use crate::build::{column, columns_of, project};

pub enum Leaf {
    /// Whatever an [`Environment`](super::Environment) scans. The planner never looks inside.
    Source(Box<dyn Any + Send + Sync>),
    /// The rows of the last round of a recursive query.
    Round(String),
    /// Rows that are computed once, however often they are scanned.
    Shared(Arc<Shared>),
}

pub struct Shared {
    pub plan: LogicalPlan,
    /// If this has no row, nothing needs the plan's rows, and it must not run: it could fail.
    pub gate: Option<LogicalPlan>,
    /// The engine's one source for all of the scans.
    pub source: OnceLock<Result<Arc<dyn TableSource>>>,
}

struct LeafSource {
    leaf: Leaf,
    schema: SchemaRef,
}

impl TableSource for LeafSource {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }
}

impl Leaf {
    pub fn of(scan: &TableScan) -> Option<&Self> {
        let source: &dyn Any = scan.source.as_ref();
        source.downcast_ref::<LeafSource>().map(|source| &source.leaf)
    }

    /// Scans `fields`, and offers the `wanted` ones, each as (field, name for SQL, type).
    pub fn scan<'a>(
        self,
        label: &str,
        fields: impl Iterator<Item = (&'a str, &'a Type)>,
        wanted: impl Iterator<Item = (&'a str, &'a str, &'a Type)>,
        names: &Names,
    ) -> Result<Relation> {
        let fields: Vec<Field> =
            fields.map(|(name, ty)| Field::new(name, ty.arrow(), true)).collect();
        let table = TableReference::bare(label);
        let scan = self.bare(table.clone(), fields)?;
        let mut exprs = Vec::new();
        let mut columns = Vec::new();
        for (field, name, ty) in wanted {
            let fresh = names.fresh(name);
            exprs.push(Expr::Column(PlanColumn::new(Some(table.clone()), field)).alias(&fresh));
            columns.push(Column {
                name: name.to_owned(),
                value: Typed::new(column(&fresh), ty.clone()),
            });
        }
        Ok(Relation { plan: project(scan, exprs)?, columns })
    }

    /// Scans the fields of `schema`, under fresh names.
    pub(crate) fn scan_like(self, schema: &DFSchema, names: &Names) -> Result<LogicalPlan> {
        let fields = schema.fields().iter();
        let fields = fields.map(|field| Field::new(field.name(), field.data_type().clone(), true));
        let scan = self.bare(TableReference::bare("outer"), fields.collect())?;
        let renamed = columns_of(&scan).into_iter().map(|field| field.alias(names.fresh("outer")));
        project(scan, renamed.collect())
    }

    fn bare(self, table: TableReference, fields: Vec<Field>) -> Result<LogicalPlan> {
        let source = Arc::new(LeafSource { leaf: self, schema: Arc::new(Schema::new(fields)) });
        Ok(LogicalPlanBuilder::scan(table, source, None)?.build()?)
    }
}

/// A value that a view's plan leaves open, so that the plan can be cached and shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuntimeValue {
    Now,
    Salt,
    MaskKey,
}

impl RuntimeValue {
    fn id(self) -> &'static str {
        match self {
            Self::Now => "$now",
            Self::Salt => "$salt",
            Self::MaskKey => "$mask_key",
        }
    }

    pub fn typed(self) -> Typed {
        let ty = if self == Self::Now { Type::TimestampTz } else { Type::Bytea };
        let field = Arc::new(Field::new("", ty.arrow(), true));
        Typed::new(
            Expr::Placeholder(Placeholder::new_with_field(self.id().into(), Some(field))),
            ty,
        )
    }

    pub fn of(expr: &Expr) -> Option<Self> {
        let Expr::Placeholder(placeholder) = expr else { return None };
        [Self::Now, Self::Salt, Self::MaskKey]
            .into_iter()
            .find(|value| value.id() == placeholder.id)
    }
}
