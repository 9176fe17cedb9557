//! Turns a query or an expression into a DataFusion plan with Postgres's types and meanings.
//!
//! Types are settled here, by Postgres's rules, and every conversion is written out, so DataFusion
//! has nothing left to guess. Each column of a plan has a name that no other column has.

mod aggregate;
mod bounds;
mod call;
mod casts;
mod catalog;
mod choices;
mod collations;
mod compare;
mod enums;
mod expr;
mod float_extremes;
mod fold;
mod from;
mod gather;
mod group;
mod keys;
pub mod leaf;
mod lists;
mod membership;
mod names;
mod overflow;
mod query;
mod records;
mod row_tests;
pub mod rows;
mod rows_from;
mod sample;
mod select;
mod set;
mod statistics;
mod subscripts;
mod typed;
mod unify;
mod whole_rows;
mod window;

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::Arc;

use datafusion_expr::{Expr, LogicalPlan};
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::functions::{Call, EngineFunction};
use pactgate_sql::syntax::scope::{Column, Range, Scope};
use pactgate_sql::syntax::{TokenReader, ast};
use pactgate_sql::value::{Conventions, EngineType, Style, Type, Value, Zone};

pub use names::Names;
pub use typed::Typed;

/// What names outside the query stand for.
pub trait Environment {
    fn database(&self) -> &str;

    /// The table's schema, and its rows under fresh column names.
    fn table(&self, schema: Option<&str>, name: &str, names: &Names) -> Result<(String, Relation)>;

    /// As [`Environment::table`], for `stored(name)`. `None` where that is no table.
    fn stored(
        &self,
        _schema: Option<&str>,
        _name: &str,
        _: &Names,
    ) -> Option<Result<(String, Relation)>> {
        None
    }

    /// Where the primary key is among the columns of a relation that [`Environment::table`] gave,
    /// if the catalog shows one.
    fn primary_key(&self, _relation: &Relation) -> Option<Vec<usize>> {
        None
    }

    /// How many of such a relation's last columns are system columns, which `*` leaves out.
    fn hidden_columns(&self, _relation: &Relation) -> usize {
        0
    }

    /// The version of Postgres whose functions there are.
    fn major(&self) -> u32 {
        15
    }

    /// Fails if a column may not be compared with itself.
    fn check_self_comparison(&self, _column: &str) -> Result<()> {
        Ok(())
    }

    /// Fails if a subquery may not read `table.column` of a query around it by the bare name.
    fn check_outer_name(&self, _table: &str, _column: &str) -> Result<()> {
        Ok(())
    }

    /// `qualifier.name`, where the qualifier is not a table's.
    fn attribute(&self, qualifier: &str, name: &str) -> Result<Option<Typed>>;

    /// Whether attributes have their values. If not, each constant but NULL was written out.
    fn knows_attributes(&self) -> bool {
        true
    }

    /// The labels of this type, if it is an enum.
    fn labels(&self, _ty: &EngineType) -> Option<&[String]> {
        None
    }

    /// A type that is not built in. `None` where there can be none.
    fn engine_type(&self, _name: &ast::TypeName) -> Option<Result<Type>> {
        None
    }

    /// The overloads of a function that the planner does not have. `None` where there can be none.
    fn engine_functions(&self, _call: &ast::Call) -> Option<Result<Vec<Arc<EngineFunction>>>> {
        None
    }

    /// `now`, `current_user`, `current_database`, `current_schema` or `version`.
    fn context(&self, name: &str) -> Result<Typed>;

    /// Set in a client's query, and not in a rule or a mask.
    fn extension(&self) -> Option<&dyn Extension> {
        None
    }

    /// The error for a function or a type of the catalog where there is no [`Extension`].
    fn lacks_extension(&self) -> SqlError {
        SqlError::unsupported("the catalog here")
    }
}

/// The calls that only a catalog can answer.
pub trait Extension {
    /// What the function of this name returns, if the catalog has one.
    fn has_function(&self, schema: Option<&str>, name: &str) -> Option<Returns>;

    /// One of its functions, for arguments of these types.
    fn function(&self, name: &str, arguments: &[Option<Type>]) -> Result<Call>;

    /// The oid and the name of the type of a table's rows.
    fn row_type(&self, schema: Option<&str>, table: &str) -> Option<(u32, String)>;

    /// A cast to or from `regclass` or its kin, or from a vector.
    fn conversion(&self, from: &Type, to: &Type) -> Call;
}

/// What a function of the catalog returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Returns {
    Value,
    /// Its call gives an array with an item for each row: a record if there are several columns.
    Rows,
}

/// A plan with the names and types that SQL sees in it.
#[derive(Clone, Debug)]
pub struct Relation {
    pub plan: LogicalPlan,
    /// Each is a column of the plan, or a literal that has no type yet.
    pub columns: Vec<Column<Typed>>,
}

pub struct Binder<'a> {
    reader: &'a TokenReader<'a>,
    environment: &'a dyn Environment,
    names: &'a Names,
    zone: Zone,
    /// How the session reads and prints values. Rules and masks keep the default.
    pub style: Style,
    /// The parameters' types: declared by the client, or taken from a parameter's first use.
    pub parameter_types: Vec<Option<Type>>,
    /// Their values. Empty while a statement is only being described.
    pub parameter_values: &'a [Value],
    scope: Scope<Typed>,
    ctes: Vec<query::Cte>,
    block: select::Block,
    /// The columns of plans that the query has named.
    read: RefCell<HashSet<String>>,
    whole_rows: whole_rows::WholeRows,
    /// The columns in sight at the first `COLLATE "C"` that could be a result column's.
    collated_among: Option<HashSet<String>>,
    bounds: bounds::Bounds<'a>,
}

impl<'a> Binder<'a> {
    pub fn new(
        reader: &'a TokenReader<'a>,
        environment: &'a dyn Environment,
        names: &'a Names,
        zone: Zone,
    ) -> Self {
        Self {
            reader,
            environment,
            names,
            zone,
            style: Style::default(),
            parameter_types: Vec::new(),
            parameter_values: &[],
            scope: Scope::default(),
            ctes: Vec::new(),
            block: select::Block::default(),
            read: RefCell::default(),
            whole_rows: whole_rows::WholeRows::default(),
            collated_among: None,
            bounds: bounds::Bounds::default(),
        }
    }

    /// Puts the columns of one row in sight.
    pub fn over(mut self, row: Range<Typed>) -> Self {
        self.scope.levels.push(vec![row]);
        self
    }

    fn conventions(&self) -> Conventions {
        Conventions { zone: self.zone, style: self.style }
    }

    /// Whether parameters stand as NULL, because the statement is only being described.
    fn is_describing(&self) -> bool {
        self.parameter_values.len() < self.parameter_types.len()
    }

    pub fn has_read(&self, column: &str) -> bool {
        self.read.borrow().contains(column)
    }

    fn within<T>(
        &mut self,
        level: Vec<Range<Typed>>,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Vec<Range<Typed>>)> {
        self.scope.levels.push(level);
        let bound = bind(self);
        let level = self.scope.levels.pop();
        Ok((bound?, level.ok_or_else(|| SqlError::internal("a query has lost its scope"))?))
    }

    /// A second use of `typed`, which will be evaluated again.
    fn again(&mut self, typed: &Typed) -> Result<Typed> {
        if typed.expr.is_volatile() {
            return Err(SqlError::unsupported("random() in this position on this engine"));
        }
        self.names.spend_on(&typed.expr)?;
        Ok(typed.clone())
    }

    fn plan_again(&mut self, plan: &LogicalPlan) -> Result<LogicalPlan> {
        if crate::build::any_expr(plan, &Expr::is_volatile_node) {
            return Err(SqlError::unsupported(
                "random() in rows that are read twice on this engine",
            ));
        }
        self.names.spend(plan)?;
        Ok(plan.clone())
    }
}
