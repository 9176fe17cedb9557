//! The catalog's functions, and the casts between names and OIDs, as the planner calls on them.
//!
//! `signatures` resolves a call against `pg_proc`. When it is evaluated, the families are asked in
//! turn: `facts` for what needs no catalog, then `relations`, `types`, `routines`, `objects`,
//! `privileges`, `acl`, `references`, `session` and `activity`. A call that none answers is refused
//! only then. All of them read and print `names`, and none sees more than the model.

mod acl;
mod activity;
mod facts;
mod names;
mod objects;
mod privileges;
mod references;
mod relations;
mod routines;
mod session;
mod signatures;
mod types;

use std::sync::Arc;

use pactgate_planner::bind::{Extension, Returns};
use pactgate_sql::allowed;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{Call, Notation, mistyped};
use pactgate_sql::syntax::ast::PG_CATALOG;
use pactgate_sql::value::{Type, Value};

use self::names::Name;
use self::signatures::{Signature, overloads};
use super::Catalog;
use super::stored::{Stored, list};

/// A catalog as the planner calls on it.
pub(crate) struct CatalogCalls(pub Arc<Catalog>);

/// One evaluation of a function.
#[derive(Clone, Copy)]
struct Asked<'a> {
    catalog: &'a Catalog,
    name: &'static str,
    arguments: &'a [Value],
    call: &'a Call,
}

/// Gives `None` for a function that is not one of its own.
type Family = fn(Asked<'_>) -> Result<Option<Value>>;

const FAMILIES: [Family; 9] = [
    relations::answer,
    types::answer,
    routines::answer,
    objects::answer,
    privileges::answer,
    acl::answer,
    references::answer,
    session::answer,
    activity::answer,
];

/// Whether it would reach a file, a sequence, a large object or the engine's SQL, or run a query of
/// its own. No contract governs those, so a query that names one is refused.
fn is_withheld(name: &str) -> bool {
    name.contains("_to_xml")
        || ["lo_", "pg_ls_", "pg_read_"].iter().any(|prefix| name.starts_with(prefix))
        || matches!(name, "current_query" | "loread" | "lowrite" | "pg_stat_file")
        || matches!(name, "currval" | "lastval" | "nextval" | "setval" | "ts_rewrite" | "ts_stat")
}

/// Whether it is among those that PostgreSQL runs for a client, or whose value is written for it.
fn is_ordinary(name: &str) -> bool {
    allowed::is_built_in_function(name)
        || allowed::is_built_in_type(name)
        || matches!(name, "current_database" | "current_schema" | "pg_typeof" | "version")
}

/// The first overload of a function, with its schema.
fn offered(name: &str, major: u32) -> Option<(&'static str, Stored)> {
    let row = overloads(name, major).next()?;
    let schema = list("pg_namespace", major).by_oid(row.oid("pronamespace"))?;
    Some((schema.text("nspname"), row))
}

/// Whether the proxy answers this function, so that PostgreSQL is never asked for it.
pub(super) fn is_function(schema: Option<&str>, name: &str, major: u32) -> bool {
    !is_ordinary(name)
        && offered(name, major).is_some_and(|(own, _)| schema.is_none_or(|schema| schema == own))
}

impl Extension for CatalogCalls {
    fn has_function(&self, schema: Option<&str>, name: &str) -> Option<Returns> {
        let (own, row) = offered(name, self.0.major())?;
        let is_in_reach = match schema {
            Some(schema) => schema == own,
            None => names::rank(&self.0, own).is_some(),
        };
        is_in_reach.then(|| if row.is("proretset") { Returns::Rows } else { Returns::Value })
    }

    fn function(&self, name: &str, arguments: &[Option<Type>]) -> Result<Call> {
        if is_withheld(name) {
            return Err(SqlError::unsupported(format_args!("the function {name}")));
        }
        let Signature { row, arguments, returns } =
            signatures::resolve(name, arguments, self.0.major())?;
        let notation = Notation::Internal(row.text("proname"));
        let mut call = Call::new(notation, arguments, returns, evaluate);
        call.takes_nulls = !row.is("proisstrict");
        call.volatile = session::acts(name);
        if !privileges::is_public(row) {
            return Ok(Call { row: deny, takes_nulls: true, ..call });
        }
        if allowed::is_built_in_function(name) {
            return Ok(call);
        }
        if !session::is_its_own(name) {
            self.0.consult();
        }
        Ok(self.0.bound(call))
    }

    fn row_type(&self, schema: Option<&str>, table: &str) -> Option<(u32, String)> {
        let name = Name { schema: schema.map(str::to_owned), name: table.to_owned() };
        let class = name.class(&self.0).filter(|class| class.index.is_none())?;
        Some((self.0.model().ties(class.table).row_type, class.table.name.clone()))
    }

    fn conversion(&self, from: &Type, to: &Type) -> Call {
        self.0.consult();
        let notation = Notation::Internal("a cast between a name and an OID");
        self.0.bound(Call::new(notation, vec![from.clone()], to.clone(), references::convert))
    }
}

fn evaluate(arguments: &[Value], call: &Call) -> Result<Value> {
    let Notation::Internal(name) = call.notation else { return Err(mistyped(call)) };
    if let Some(value) = facts::answer(name, arguments) {
        return Ok(value);
    }
    if call.lookup.is_none() {
        return Err(SqlError::unsupported(format_args!("the function {name} on this engine")));
    }
    let asked = Asked { catalog: Catalog::of(call)?, name, arguments, call };
    let answer = FAMILIES.iter().find_map(|family| family(asked).transpose());
    answer.unwrap_or_else(|| Err(SqlError::unsupported(format_args!("the function {name}"))))
}

fn deny(_: &[Value], call: &Call) -> Result<Value> {
    let message = format!("permission denied for function {}", call.label());
    Err(SqlError::new(SqlState::INSUFFICIENT_PRIVILEGE, message))
}

/// An argument of type `oid`, which always fits.
fn oid(value: &i64) -> u32 {
    u32::try_from(*value).unwrap_or(0)
}

/// The error for a name that means nothing, or something hidden.
fn missing(state: SqlState, noun: &str, name: impl std::fmt::Display) -> SqlError {
    SqlError::new(state, format!("{noun} \"{name}\" does not exist"))
}

/// The schema of a built-in row, whose columns' names start with `prefix`.
fn schema_of<'a>(catalog: &'a Catalog, row: Stored, prefix: &str) -> &'a str {
    catalog.model().schema_name(row.oid(&format!("{prefix}namespace"))).unwrap_or(PG_CATALOG)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_postgres_is_not_asked_for_is_routed_to_the_proxy() {
        for name in ["format_type", "txid_current", "_pg_expandarray", "pg_get_keywords", "nextval"]
        {
            assert!(is_function(None, name, 15), "{name}");
        }
        for name in ["lower", "pg_sleep", "sum", "int4", "version", "no_such"] {
            assert!(!is_function(None, name, 15), "{name}");
        }
        assert!(!is_function(Some("public"), "format_type", 15));
        assert_eq!([15, 17].map(|major| is_function(None, "to_regtypemod", major)), [false, true]);
    }
}
