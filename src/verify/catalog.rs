//! What a user's catalog lists. A query of it is slow, so one serves all datasets.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use pactgate_contract::principal::Principal;
use pactgate_engines::postgres::Reader;
use pactgate_sql::error::SqlState;
use pactgate_sql::syntax::quote_literal;
use tokio::sync::Mutex;

use super::subjects::{Subject, act_as};
use super::targets::Site;
use super::{Check, Finding};

/// The most datasets that the query asks for by name. Of more, it asks for their whole schemas.
const MOST_NAMED: usize = 100;

/// A schema and a name.
type Name = [String; 2];

/// The catalog of one kind of user, as far as it concerns some datasets.
pub(super) struct Catalog {
    datasets: Arc<BTreeSet<Name>>,
    latest: Mutex<Option<Arc<Listing>>>,
}

/// One reading of a catalog.
pub(super) struct Listing {
    /// When it was asked for.
    pub since: DateTime<Utc>,
    /// The columns that either `information_schema` or `pg_catalog` has for each dataset it lists.
    columns: Result<HashMap<Name, Vec<String>>, SqlState>,
}

impl Catalog {
    /// Any number of unread catalogs of these datasets.
    pub fn each_of(datasets: Vec<Name>) -> impl Iterator<Item = Self> {
        let datasets = Arc::new(BTreeSet::from_iter(datasets));
        std::iter::repeat_with(move || Self {
            datasets: Arc::clone(&datasets),
            latest: Mutex::new(None),
        })
    }

    /// Its last reading, unless that is too old. `reader` must be acting as its user.
    pub async fn listing(&self, not_before: DateTime<Utc>, reader: &mut Reader) -> Arc<Listing> {
        let mut latest = self.latest.lock().await;
        if let Some(listing) = latest.as_ref().filter(|listing| listing.since >= not_before) {
            return Arc::clone(listing);
        }
        let since = Utc::now();
        let mut columns = HashMap::<Name, Vec<String>>::new();
        let mut take = |row: &[Option<String>]| {
            let [Some(schema), Some(table), column] = row else { return };
            let name = [schema.clone(), table.clone()];
            if self.datasets.contains(&name) {
                columns.entry(name).or_default().extend(column.clone());
            }
        };
        let outcome = reader.select(&self.query(), &mut take).await;
        let listing = Arc::new(Listing { since, columns: outcome.map(|_| columns) });
        *latest = Some(Arc::clone(&listing));
        listing
    }

    fn query(&self) -> String {
        let listed = |literals: BTreeSet<String>| Vec::from_iter(literals).join(", ");
        let schemas =
            listed(self.datasets.iter().map(|[schema, _]| quote_literal(schema)).collect());
        let names = (self.datasets.len() <= MOST_NAMED)
            .then(|| listed(self.datasets.iter().map(|[_, name]| quote_literal(name)).collect()));
        let condition = |schema: &str, name: &str| match &names {
            Some(names) => format!("{schema} IN ({schemas}) AND {name} IN ({names})"),
            None => format!("{schema} IN ({schemas})"),
        };
        format!(
            "SELECT table_schema::text, table_name::text, column_name::text \
             FROM information_schema.columns WHERE {} \
             UNION SELECT nspname::text, relname::text, attname::text FROM pg_catalog.pg_class c \
             JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace \
             LEFT JOIN pg_catalog.pg_attribute a ON attrelid = c.oid AND attnum > 0 WHERE {}",
            condition("table_schema", "table_name"),
            condition("nspname", "relname"),
        )
    }
}

impl Listing {
    /// It must have no column of the dataset beyond those that exist for the user.
    pub fn judge(&self, subject: &Subject<'_>, check: &mut Check) {
        let binding = subject.target.binding;
        let name = [binding.schema, binding.name].map(str::to_owned);
        match self.columns.as_ref().map(|listed| listed.get(&name)) {
            Err(state) => {
                check.doubt(None, &format!("the catalog gives SQLSTATE {}", state.as_str()))
            }
            Ok(None) => {}
            Ok(Some(_)) if !subject.entitlement.has_grant() => {
                check.fail("catalog", None, "the catalog lists it, and no grant applies")
            }
            Ok(Some(columns)) => {
                let due = BTreeSet::from_iter(subject.present().map(|(_, name)| name));
                for column in columns.iter().filter(|column| !due.contains(column)) {
                    let message = "the catalog lists it, and the contract does not show it";
                    check.fail("catalog", Some(column), message);
                }
            }
        }
    }
}

/// The tables in a user's catalog that no contract serves.
pub(super) async fn strays(
    site: &Site<'_>,
    principal: &Principal,
    reader: &mut Reader,
) -> Vec<Finding> {
    let sql = "SELECT table_schema, table_name FROM information_schema.tables
               WHERE table_schema NOT IN ('pg_catalog', 'information_schema')";
    // Whatever stops this has stopped each dataset's own probe, and is reported there.
    let listed =
        if act_as(reader, &principal.name).await { reader.rows(sql).await } else { Ok(Vec::new()) };
    let stray = |row: &Vec<Option<String>>| match row.as_slice() {
        [Some(schema), Some(table)] if site.named(schema, table).is_none() => Some(Finding {
            kind: "catalog",
            database: site.name.to_owned(),
            dataset: Some(table.clone()),
            user: principal.name.clone(),
            message: format!("the catalog lists it in schema {schema}, and no contract serves it"),
            ..Finding::default()
        }),
        _ => None,
    };
    listed.unwrap_or_default().iter().filter_map(stray).collect()
}
