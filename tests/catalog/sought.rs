//! A query that names a table or a type gets only its rows made, and the same answer.

use crate::rig::{Database, Proxy, Setup, ask};

const TABLES: &str = "
    create type mood as enum ('sad', 'glad');
    create table a (id int primary key, mood mood, z int, y int, x int);
    create table _a (id int references a, whole text not null);
    create table a_key (id int primary key)";

/// Each `~~~` is tried as `=`, and as a test that is the same on these rows but chooses none.
const QUERIES: [&str; 16] = [
    "select * from pg_class where relname ~~~ 'a'",
    "select * from pg_class where relname ~~~ 'a_pkey' or relname ~~~ 'a'",
    "select * from pg_class where relname ~~~ 'a_pkey'",
    "select * from pg_class where oid ~~~ 'pg_class_oid_index'::regclass",
    "select * from pg_attribute where attrelid ~~~ 'a_key_pkey'::regclass",
    "select * from pg_attribute where attrelid ~~~ (
       select oid from pg_class where relname ~~~ 'a')",
    "select * from pg_type where typname ~~~ '__a'",
    "select * from pg_constraint where conrelid ~~~ '_a'::regclass",
    "select * from pg_indexes where tablename ~~~ 'pg_am'",
    "select * from information_schema.columns where table_name ~~~ '_a'",
    "select * from information_schema.table_constraints where table_name ~~~ 'a'",
    "select attname, typname, description from pg_class c, pg_type t, pg_attribute
       left join pg_description on objoid ~~~ attrelid and objsubid = attnum
     where t.oid ~~~ atttypid and attrelid ~~~ c.oid and relname ~~~ 'a'",
    "select relname, indkey from pg_class c left join pg_index on indrelid ~~~ c.oid
       and relname ~~~ 'a' where relnamespace = 2200",
    "select relname, indkey from pg_index full join pg_class c on indrelid ~~~ c.oid
       and relname ~~~ 'a'",
    "with c as (select oid, relname from pg_class)
     select one.oid, count(*) from c one, c other where one.relname ~~~ 'a' group by 1",
    "select * from (select relname, count(*) over () from pg_class) c where relname ~~~ 'a'",
];

async fn serving(database: &Database) -> Proxy {
    let open = "grants: [{roles: [staff]}]";
    Setup::on_postgres(database)
        .contract("a", "name: id, description: Which one; mood; z; y; x", open)
        .contract("_a", "id; whole", open)
        .contract("a_key", "id", open)
        .start()
        .await
}

#[tokio::test]
async fn choosing_rows_by_name_or_oid_changes_no_answer() {
    let proxy = serving(&Database::with(TABLES).await).await;
    let ana = proxy.client("ana", "postgres").await;
    for sql in QUERIES {
        let mut sought = ask(&ana, &sql.replace("~~~", "=")).await.rows();
        let mut whole = ask(&ana, &sql.replace("~~~", "is not distinct from")).await.rows();
        sought.sort();
        whole.sort();
        assert!(!whole.is_empty(), "{sql}");
        assert_eq!(sought, whole, "{sql}");
    }
    let listed = "select count(*) from pg_class where relname in ('a', 'pg_am', 'a_pkey', null)";
    assert_eq!(ask(&ana, listed).await.rows(), ["3"]);
    let twins = "select count(*) - count(distinct typname) from pg_type where typnamespace = 2200";
    assert_eq!(ask(&ana, twins).await.rows(), ["0"]);
}

#[tokio::test]
async fn columns_come_in_their_own_order_unless_another_is_asked_for() {
    let proxy = serving(&Database::with(TABLES).await).await;
    let sql = "select column_name, (select typtype from pg_type where typname = udt_name)
               from information_schema.columns
                 left join information_schema.key_column_usage using (table_name, column_name)
               where table_name = 'a'";
    let rows = ask(&proxy.client("ana", "postgres").await, sql).await.rows();
    assert_eq!(rows, ["id|b", "mood|e", "z|b", "y|b", "x|b"]);
}
