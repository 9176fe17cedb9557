//! Writes the condition by which a query makes sure that a view is still as it was judged.
//!
//! PostgreSQL evaluates it once, before it reads the view, and holds the locks that keep the view
//! and its tables as they are. So no query runs against a definition that was not judged.

use std::collections::BTreeSet;

use pactgate_sql::syntax::{quote_identifier, quote_literal};

use super::Relation;

/// A setting that cannot exist. Asking for it is the error that says a view has changed.
pub(in crate::postgres) const CHANGED: &str = "pactgate.view changed";

/// What a judgement rests on.
#[derive(Clone, Default)]
pub(super) struct Premises {
    /// Rows of the catalog that must exist, each as a table and its `WHERE`.
    rows: BTreeSet<String>,
    conditions: BTreeSet<String>,
}

impl Premises {
    pub fn extend(&mut self, other: &Self) {
        self.rows.extend(other.rows.iter().cloned());
        self.conditions.extend(other.conditions.iter().cloned());
    }

    /// The view has the same query.
    pub fn definition(&mut self, view: &Relation, version: &str) {
        self.rows.insert(format!(
            "pg_rewrite WHERE ev_class = '{}' AND rulename = '_RETURN' AND xmin = {}",
            view.oid,
            quote_literal(version)
        ));
    }

    /// The view has the same owner, `security_barrier` and `security_invoker`.
    pub fn options(&mut self, view: &Relation) {
        let Relation { owner, options, .. } = view;
        let options = match options.as_str() {
            "" => "IS NULL".to_owned(),
            options => format!("= {}", quote_literal(options)),
        };
        self.class(view, &format!("relowner = '{owner}' AND reloptions {options}"));
    }

    /// No policy of PostgreSQL's own, which could fail, applies where the view reads the table.
    pub fn unsecured(&mut self, view: &Relation, table: &Relation) {
        if !table.has_row_security {
            return self.class(table, "NOT relrowsecurity");
        }
        self.options(view);
        if view.is_invoker {
            let active = format!("pg_catalog.row_security_active({})", oid(table.oid));
            self.conditions.insert(format!("NOT {active}"));
        } else {
            let owns = format!("pg_catalog.pg_has_role({}, relowner, 'USAGE')", oid(view.owner));
            self.class(table, &format!("NOT relforcerowsecurity AND {owns}"));
        }
    }

    fn class(&mut self, relation: &Relation, condition: &str) {
        self.rows.insert(format!("pg_class WHERE oid = '{}' AND {condition}", relation.oid));
    }

    /// The condition for a view that is read by its name. It is true, or else it fails. `computed`
    /// are the numbers and names of the columns that can fail, which must not take others' names.
    pub fn sql(&self, view: &Relation, computed: &[(usize, &String)]) -> String {
        let name = format!("{}.{}", quote_identifier(&view.schema), quote_identifier(&view.name));
        let own = oid(view.oid);
        let mut conditions =
            vec![format!("{}::pg_catalog.regclass::pg_catalog.oid = {own}", quote_literal(&name))];
        conditions.extend(computed.iter().map(|(number, name)| {
            format!(
                "(pg_catalog.pg_identify_object_as_address('1259', {own}, {number}))\
                 .object_names[3] = {}",
                quote_literal(name)
            )
        }));
        conditions.extend(self.conditions.iter().cloned());
        // A snapshot that is older than the statement still shows a row that has been replaced.
        // There, whatever set out to replace it must have ended before the snapshot, and so failed.
        // The space after `age` keeps it from being taken for the function that reads the clock.
        let ages = self
            .rows
            .iter()
            .map(|row| format!("(SELECT pg_catalog.age (xmax) FROM pg_catalog.{row})"));
        format!(
            "(SELECT CASE WHEN {} AND CASE pg_catalog.current_setting('transaction_isolation') \
             WHEN 'read committed' THEN -2147483648 ELSE pg_catalog.age (pg_catalog.xid(\
             pg_catalog.pg_snapshot_xmin(pg_catalog.pg_current_snapshot()))) END < ALL (ARRAY[{}]) \
             THEN true ELSE pg_catalog.current_setting('{CHANGED}')::pg_catalog.bool END)",
            conditions.join(" AND "),
            Vec::from_iter(ages).join(", ")
        )
    }
}

fn oid(oid: u32) -> String {
    format!("'{oid}'::pg_catalog.oid")
}
