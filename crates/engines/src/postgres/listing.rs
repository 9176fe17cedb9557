//! What PostgreSQL's catalog says beyond a survey: comments, and who else can read.

use pactgate_contract::listing::Listing;
use pactgate_contract::table::Table;
use pactgate_sql::syntax::quote_literal;

use super::{Address, Reader};
use crate::EngineError;

async fn ask(address: &Address, sql: &str) -> Result<Vec<Vec<Option<String>>>, EngineError> {
    let rows = Reader::open(address).await?.rows(sql).await;
    rows.map_err(|state| EngineError::Withheld(state).in_catalog())
}

pub(super) async fn list(address: &Address, schema: &str) -> Result<Vec<Listing>, EngineError> {
    let sql = format!(
        "SELECT relname, obj_description(c.oid, 'pg_class'),
           to_json(ARRAY(
             SELECT json_build_array(attname, format_type(atttypid, atttypmod), \
               col_description(attrelid, attnum))
             FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped))
         FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
         WHERE nspname = {} AND relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition",
        quote_literal(schema)
    );
    let listing = |row: Vec<Option<String>>| {
        let [name, comment, columns] = row.try_into().ok()?;
        Some(Listing { name: name?, comment, columns: serde_json::from_str(&columns?).ok()? })
    };
    Ok(ask(address, &sql).await?.into_iter().filter_map(listing).collect())
}

/// The other logins that can read each table. A login counts if it can become a role that may read.
pub(super) async fn other_readers(
    address: &Address,
    tables: &[&Table],
) -> Result<Vec<(usize, String)>, EngineError> {
    let array = |part: fn(&Table) -> &str| {
        tables.iter().map(|table| quote_literal(part(table))).collect::<Vec<_>>().join(", ")
    };
    let sql = format!(
        "SELECT place - 1, login.rolname
         FROM unnest(ARRAY[{}]::name[], ARRAY[{}]::name[]) \
           WITH ORDINALITY AS wanted (nspname, relname, place)
           JOIN pg_namespace n USING (nspname) \
           JOIN pg_class c ON (relnamespace, c.relname) = (n.oid, wanted.relname),
           pg_roles login
         WHERE rolcanlogin AND rolname <> current_user \
           AND has_database_privilege(login.oid, current_database(), 'CONNECT')
           AND EXISTS (
             SELECT FROM pg_roles held WHERE pg_has_role(login.oid, held.oid, 'MEMBER')
               AND has_schema_privilege(held.oid, n.oid, 'USAGE') \
               AND has_any_column_privilege(held.oid, c.oid, 'SELECT'))
         ORDER BY 1, 2",
        array(|table| &table.schema),
        array(|table| &table.name),
    );
    let reader = |row: Vec<Option<String>>| {
        let [index, login] = row.try_into().ok()?;
        Some((index?.parse().ok()?, login?))
    };
    Ok(ask(address, &sql).await?.into_iter().filter_map(reader).collect())
}
