//! Compiles data contracts to DataFusion logical plans, and governs SQL with them. It does no I/O.
//!
//! This is Pactgate's stable API; the crates beneath it are not. The DataFusion and Arrow types in
//! it follow DataFusion's version, so they can change when Pactgate moves to a newer one.
//!
//! One query passes through it like this:
//!
//! 1. [`Contract::read`] turns an ODCS file into a contract, with located [`Diagnostic`]s.
//!    [`PolicyFile::read`] does the same for a [`Company`]'s rules, which go in the [`Settings`].
//! 2. [`Policy::compile`] ties contracts to an engine's [`Table`]s (`dataset::of`), and type-checks
//!    every rule (`rules::dataset`).
//! 3. [`Policy::access`] applies the policy to one [`Principal`]. On its first use each dataset
//!    becomes a view: `Decision::of` finds the rules that apply, and `View::compile` builds a plan
//!    that scans, filters and masks.
//! 4. [`Access::rewrite`] parses a query, and puts a view in the place of every table in it
//!    (`Namespace::resolve`). For PostgreSQL, `query::rewrite` prints the result as a template. For
//!    the other engines and for the catalog alone, `Planned::new` binds it as a plan.
//! 5. [`Rewrite::apply`] fills in the literals, and gives the [`Governed`] query.
//! 6. The engine takes [`Governed::sql`] if it is PostgreSQL, [`Planned::translated`] if it is
//!    Trino or Spark, and [`Planned::plan`] if it is DataFusion.
//!
//! ```
//! use std::sync::Arc;
//! use policy_compiler::*;
//!
//! let yaml = "
//! apiVersion: v3.1.0
//! kind: DataContract
//! status: active
//! schema:
//!   - name: notes
//!     properties: [{name: author}, {name: body}]
//!     customProperties:
//!       - property: pactgate
//!         value: {grants: [{name: own, roles: [public], rows: author = principal.name}]}
//! ";
//! let (contract, _diagnostics) = Contract::read("notes.yaml", yaml.as_bytes());
//! let contracts: Vec<Arc<Contract>> = contract.into_iter().map(Arc::new).collect();
//!
//! let columns = ["author", "body"].map(|name| TableColumn::new(name, Type::Text));
//! let table = Arc::new(Table::new("public", "notes", columns.to_vec()));
//! let mut settings = Settings::new("office");
//! settings.dialect = Some(Dialect::Postgres(Vocabulary::default()));
//! let policy = Policy::compile(&contracts, settings, &|_| Ok(table.clone())).policy;
//!
//! let access = policy.access(Principal::new("ana", &["writer"]));
//! let script = Script::new("select body from notes")?;
//! let statement = script.statements().next().unwrap();
//! let rewrite = access.rewrite(statement, Context::new(&["public".to_owned()], &[]))?;
//! let governed = rewrite.apply(statement, "ana").unwrap();
//! assert!(governed.sql().unwrap().contains(r#""author" = 'ana'"#));
//! assert!(!format!("{governed:?}").contains("author"));
//! # Ok::<(), SqlError>(())
//! ```
#![warn(missing_docs)]

mod catalog;
mod check;
mod dialect;
mod govern;
mod policy;
mod view;

pub use catalog::Host;
pub use check::Compiled;
pub use datafusion_common::arrow;
pub use dialect::embedded::Sources;
pub use dialect::engine_sql::EngineSql;
pub use dialect::postgres::template::{Origin, Parameterised};
pub use dialect::runtime::Held;
pub use govern::{
    Access, AppliedRules, CompanyRule, DatasetRead, Entitlement, Execution, Explanation, Field,
    Governed, Inputs, Outline, Planned, Rewrite,
};
pub use pactgate_contract::company::{Company, Placed, PolicyFile};
pub use pactgate_contract::document::{Diagnostic, DocumentLimits, Severity};
pub use pactgate_contract::edit::{Loss, PendingEdit};
pub use pactgate_contract::odcs::{Contract, DateOptions, Pin};
pub use pactgate_contract::principal::{Door, Principal, Session};
pub use pactgate_contract::rules::DatasetName;
pub use pactgate_contract::table::{ForeignKey, Link, Source, Table, TableColumn, TableRequest};
pub use pactgate_sql::error::{SqlError, SqlState};
pub use pactgate_sql::functions::{EngineFunction, EngineParameter, Obstacle};
pub use pactgate_sql::stop::Stop;
pub use pactgate_sql::syntax::{Script, Statement};
pub use pactgate_sql::value::{Style, Type, Value};
pub use policy::{
    Binding, Dialect, Hold, KeyChannel, KeyTable, Lake, Policy, Portability, Settings, Support,
    TableLookup, UserType, Vocabulary,
};
pub use view::{Context, Exposure};
