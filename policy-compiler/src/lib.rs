//! Compiles data contracts to DataFusion logical plans, and governs SQL with them. It does no I/O.
//!
//! One query passes through it like this:
//!
//! 1. [`Contract::read`] turns an ODCS file into a contract, with located [`Diagnostic`]s.
//! 2. [`Policy::compile`] ties contracts to an engine's [`Table`]s, and type-checks every rule.
//! 3. [`Policy::access`] applies the policy to one [`Principal`]. Each dataset becomes a view: a plan
//!    that scans, filters and masks.
//! 4. [`Access::rewrite`] parses a query, and puts a view in the place of every table in it.
//! 5. [`Rewrite::apply`] gives the [`Governed`] query: SQL for PostgreSQL, or a plan for DataFusion.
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
//! # Ok::<(), SqlError>(())
//! ```
//!
//! Modules that are hidden from these pages are shared with the proxy, and may change in any
//! release.

mod catalog;
mod compile;
mod contract;
mod dialect;
#[doc(hidden)]
pub mod document;
mod error;
mod functions;
mod plan;
mod rewrite;
#[doc(hidden)]
pub mod spelling;
#[doc(hidden)]
pub mod sql;
mod stop;
mod udf;
#[doc(hidden)]
pub mod value;

pub use catalog::Host;
pub use compile::{
    Compiled, Context, Dialect, Exposure, ForeignKey, Hold, Link, Loss, PendingEdit, Policy,
    Portability, Principal, Settings, Source, Support, Table, TableColumn, TableRequest, UserType,
    Vocabulary,
};
pub use contract::{Contract, DatasetName, DateOptions, Pin};
pub use dialect::embedded::Sources;
pub use dialect::key::{KeyChannel, KeyTable};
pub use dialect::lake::Lake;
pub use dialect::lazy::short_circuit;
pub use document::{Diagnostic, Severity};
pub use error::{SqlError, SqlState};
pub use functions::Mask;
pub use rewrite::{
    Access, AppliedRules, Entitlement, Execution, Explanation, Field, Governed, Held, Origin,
    Outline, Planned, Rewrite,
};
pub use sql::{Script, Statement};
pub use stop::Stop;
pub use value::{Type, Value};

#[doc(hidden)]
pub use compile::{Binding, Trial};
#[doc(hidden)]
pub use contract::{DatasetRules, declared_type, model, rules_for, variables};
#[doc(hidden)]
pub use rewrite::Lifted;
