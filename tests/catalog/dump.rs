//! `pg_dump` through the proxy gives a masked copy that restores.

use std::process::Command;

use serde_json::json;

use crate::rig::{Database, Proxy, Setup, ask, program};

const SHOP: &str = "
    create extension citext;
    create type mood as enum ('sad', 'glad');
    create domain code as varchar(4) not null check (value ~ '^[A-Z]+$');
    create type visit as (mood mood, stars int);
    create type span as range (subtype = float8);
    create table customers (
      id int primary key, team text, badge code unique, secret code, email citext, moods mood[],
      last visit, weight span, hidden_note text);
    create table orders (id int primary key, customer_id int references customers);
    create table visits (id int primary key, customer_id int references customers);
    create table awards (badge code references customers (badge));
    insert into customers values
      (1, 'red', 'AB', 'XY', 'Ada@x', '{sad}', '(glad,5)', '[1,2)', 'hidden'),
      (2, 'blue', 'CD', 'ZW', 'hidden@x', null, null, null, 'hidden');
    insert into orders values (1, 1), (2, 2);
    insert into visits values (1, 1), (2, 2);
    insert into awards values ('AB')";

const KEYS: &str = "
    select conname, convalidated from pg_constraint
    where connamespace = 'public'::regnamespace and contype in ('p', 'u', 'f') order by 1";

async fn serving(database: &Database) -> Proxy {
    let customers = "grants: [{roles: [boss]}, {roles: [staff], rows: team = principal.team,
                     hide: [hidden_note], masks: {secret: sha-256-global}}]";
    let columns = "id, description: Who it is; team; badge; secret; email; moods; last; weight; \
                   hidden_note";
    let everyone = "grants: [{roles: [public]}]";
    let following = "grants: [{roles: [public], follows: customers}]";
    Setup::on_postgres(database)
        .contract("customers", &format!("name: {columns}"), customers)
        .contract("orders", "id; customer_id", everyone)
        .contract("visits", "id; customer_id", following)
        .contract("awards", "badge", everyone)
        .user("bob", &["boss"], json!({}))
        .start()
        .await
}

fn run(name: &str, arguments: &[&str]) -> String {
    let output = Command::new(program(name)).args(arguments).output().unwrap();
    assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The user's dump, and a new database into which it was restored.
async fn copy(proxy: &Proxy, user: &str) -> (String, Database) {
    let dump = run("pg_dump", &[&proxy.url(user, "postgres")]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), &dump).unwrap();
    let restored = Database::with("").await;
    let path = file.path().to_str().unwrap();
    run("psql", &["-X", "-v", "ON_ERROR_STOP=1", "-f", path, &restored.url()]);
    (dump, restored)
}

#[tokio::test]
async fn a_dump_restores_what_the_user_sees_with_its_keys_and_types() {
    let proxy = serving(&Database::with(SHOP).await).await;
    let (dump, restored) = copy(&proxy, "ana").await;
    assert!(!dump.contains("hidden") && !dump.contains("\tXY\t"), "{dump}");
    assert!(!dump.contains("COMMENT ON SCHEMA"), "{dump}");
    let ana = proxy.client("ana", "postgres").await;
    for table in ["customers", "orders", "visits", "awards"] {
        let sql = format!("select * from {table} order by 1");
        assert_eq!(ask(&restored.client, &sql).await, ask(&ana, &sql).await, "{table}");
    }
    // An order's customer may be hidden. A visit is seen only with its customer.
    assert_eq!(
        ask(&restored.client, KEYS).await.rows(),
        [
            "awards_badge_fkey|f",
            "customers_badge_key|t",
            "customers_pkey|t",
            "orders_customer_id_fkey|f",
            "orders_pkey|t",
            "visits_customer_id_fkey|t",
            "visits_pkey|t",
        ]
    );
    let typed = "select pg_typeof(badge), pg_typeof(email), pg_typeof(weight), (last).mood,
                 col_description('customers'::regclass, 1) from customers";
    assert_eq!(ask(&restored.client, typed).await.rows(), ["code|citext|span|glad|Who it is"]);
}

#[tokio::test]
async fn whoever_sees_every_row_gets_the_keys_as_they_are() {
    let database = Database::with(SHOP).await;
    database
        .run(
            "alter table orders drop constraint orders_customer_id_fkey;
             insert into orders values (3, 99);
             alter table orders add foreign key (customer_id) references customers not valid",
        )
        .await;
    let (_, restored) = copy(&serving(&database).await, "bob").await;
    assert_eq!(ask(&restored.client, KEYS).await, ask(&database.client, KEYS).await);
}
