//! The catalog's relations and functions are those of the PostgreSQL that the tests run on.

use tokio_postgres::Client;

use super::{VISIBLE, serving};
use crate::rig::{Database, ask};

pub const RELATIONS: &str = "
    select nspname || '.' || relname from pg_class join pg_namespace n on n.oid = relnamespace
    where nspname in ('pg_catalog', 'information_schema') and relkind in ('r', 'v')";

/// None has an OID that differs from one server to the next.
const FACTS: [&str; 7] = [
    RELATIONS,
    "select relname, relkind, attnum, attname, typname, atttypmod, attnotnull, attcollation, attlen
     from pg_class c join pg_attribute on attrelid = c.oid join pg_type t on t.oid = atttypid
     where relnamespace in ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)",
    "select pronamespace::regnamespace, proname, prokind, proretset, r.typname, provolatile,
       proargnames, proargmodes, pronargdefaults, provariadic, pronargs, place, a.typname
     from pg_proc p join pg_type r on r.oid = prorettype
       left join (
         select oid as function, place, type from pg_proc,
           unnest(string_to_array(coalesce(array_to_string(proallargtypes, ' '),
             array_to_string(proargtypes, ' ')), ' ')) with ordinality as given (type, place)
       ) arguments on function = p.oid
       left join pg_type a on a.oid::text = type",
    "select typname, typtype, typcategory, typlen, typinput from pg_type
     where typnamespace = 'pg_catalog'::regnamespace",
    "select oid, oprname, oprleft, oprright, oprresult from pg_operator",
    "select table_name, constraint_name, column_name, ordinal_position
     from information_schema.key_column_usage",
    "select table_name, column_name, data_type, is_nullable, udt_name, domain_name, collation_name,
       character_maximum_length, numeric_precision, datetime_precision
     from information_schema.columns
     where table_name in ('shown', 'pg_proc', 'pg_settings', 'routines')",
];

async fn sorted(client: &Client, sql: &str) -> Vec<String> {
    let mut rows = ask(client, sql).await.rows();
    rows.sort();
    rows
}

#[tokio::test]
async fn relations_columns_and_functions_are_listed_as_postgres_lists_them() {
    let database = Database::with(VISIBLE).await;
    let proxy = serving(&database).await;
    let ana = proxy.client("ana", "postgres").await;
    for sql in FACTS {
        let (ours, mut theirs) = (sorted(&ana, sql).await, sorted(&database.client, sql).await);
        if sql.contains("key_column_usage") {
            // The server is asked as a superuser, who also sees the tables that others may not.
            let denied = "select relname || '|' from pg_class
                          where not has_any_column_privilege('public', oid, 'select')
                            and relnamespace = 11 and relkind = 'r'";
            let denied = sorted(&database.client, denied).await;
            theirs.retain(|row| !denied.iter().any(|table| row.starts_with(table)));
        }
        let difference = ours.iter().zip(&theirs).find(|(one, other)| one != other);
        assert_eq!(difference, None, "{sql}");
        assert_eq!(ours.len(), theirs.len(), "{sql}");
        assert!(!ours.is_empty(), "{sql}");
    }
}

async fn described(client: &Client, sql: &str) -> Vec<(String, String)> {
    let statement = client.prepare(sql).await.unwrap_or_else(|error| panic!("{sql}: {error:?}"));
    let columns = statement.columns().iter();
    columns.map(|column| (column.name().to_owned(), column.type_().name().to_owned())).collect()
}

#[tokio::test]
async fn each_relation_is_described_or_denied_as_postgres_does_it() {
    let database = Database::with(VISIBLE).await;
    let proxy = serving(&database).await;
    let ana = proxy.client("ana", "postgres").await;
    for relation in sorted(&database.client, RELATIONS).await {
        let sql = format!("table {relation}");
        let may_read = format!("select has_any_column_privilege('public', '{relation}', 'select')");
        if sorted(&database.client, &may_read).await == ["t"] {
            let expected = described(&database.client, &sql).await;
            assert_eq!(described(&ana, &sql).await, expected, "{sql}");
        } else {
            assert_eq!(ask(&ana, &sql).await.error().0, "42501", "{sql}");
        }
    }
    let system = "select tableoid, xmin, cmin, xmax, cmax, ctid from pg_class";
    assert_eq!(described(&ana, system).await, described(&database.client, system).await);
    assert_eq!(ask(&ana, "select xmin from pg_tables").await.error().0, "42703");
}
