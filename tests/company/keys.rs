//! Rows that follow foreign keys.

use serde_json::json;

use super::{answer, checked, with_policy};
use crate::rig::{BOTH, Database, LAKES, Lake, Proxy, Setup, ask};

/// Each table has a red team's row, a blue team's, and some that are linked to nobody.
const SHOP: &str = "
create table address (id integer, street text);
create table customer (id bigint, team text, address_id integer);
create table rental (id integer, customer_id integer);
create table fee (id integer, rental_id integer, amount integer);
create table part (fee_id integer, line integer);
create table remark (fee_id integer, line integer, body text);
insert into address values (1, 'North'), (2, 'South'), (3, 'Nobody');
insert into customer values (1, 'red', 1), (2, 'blue', 2), (null, 'red', null);
insert into rental values (10, 1), (20, 2), (30, null), (40, 9);
insert into fee values (100, 10, 5), (200, 20, 0), (300, 30, 0), (400, null, 0), (500, 40, 0);
insert into part values (100, 1), (200, 2), (100, null);
insert into remark values (100, 1, 'red'), (200, 2, 'blue'), (100, 2, 'crossed'), (100, null, 'null')";

const POLICY: &str = "
grants:
  - {roles: [staff], datasets: '*'}
  - {roles: [clerk], datasets: '*', except_datasets: [customer]}
  - {roles: [temp], datasets: [customer, rental]}
  - {roles: [temp], datasets: [fee], follows: customer}
  - {roles: [temp], datasets: [fee], rows: id = 300, masks: {amount: replace-with-null}}
restrictions:
  - {datasets: [customer], rows: team = principal.team}
  - {datasets: [fee, address], except_roles: [temp], follows: customer}
  - {datasets: [part], follows: fee}
  - {datasets: [remark], follows: part}";

fn key(column: &str, to: &str) -> String {
    format!("name: {column}, relationships: [{{to: {to}}}]")
}

fn shop(setup: Setup) -> Setup {
    let setup = with_policy(setup, POLICY)
        .contract("address", "id; street", "")
        .contract("customer", &format!("id; team; {}", key("address_id", "address.id")), "")
        .contract("rental", &format!("id; {}", key("customer_id", "customer.id")), "")
        .contract("fee", &format!("id; {}; amount", key("rental_id", "rental.id")), "")
        .contract("part", &format!("{}; line", key("fee_id", "fee.id")), "")
        .user("cy", &["clerk"], json!({"team": "red"}))
        .user("tim", &["temp"], json!({"team": "blue"}))
        .user("nil", &["staff"], json!({}));
    let composite = "  relationships: [{from: [fee_id, line], to: [part.fee_id, part.line]}]\n";
    let remark = crate::rig::dataset("remark", "fee_id; line; body", "") + composite;
    setup.write("contracts/remark.yaml", remark);
    setup
}

async fn check_shop(proxy: &Proxy, engine: &str) {
    for (user, sql, expected) in [
        ("ana", "select id from fee", "100"),
        ("ana", "select id from fee where 10 / amount > 0", "100"),
        ("ana", "select id from fee where id = 200 and 10 / amount > 0", ""),
        (
            "ana",
            "select f.id from rental r join fee f on f.rental_id = r.id / sign(f.amount)",
            "100",
        ),
        ("ana", "select street from address", "North"),
        ("ana", "select count(*) from rental", "4"),
        ("ana", "select body from remark", "red"),
        ("ana", "select count(*) from part", "2"),
        ("cy", "select id from fee", ""),
        ("cy", "select body from remark", ""),
        ("nil", "select id from fee", ""),
        ("tim", "select id, amount from fee", "200|0 300|NULL"),
    ] {
        assert_eq!(answer(proxy, user, engine, sql).await, expected, "{user} on {engine}: {sql}");
    }
}

#[tokio::test]
async fn rows_follow_keys_both_ways_behind_the_barrier() {
    let database = Database::with(SHOP).await;
    let proxy = shop(Setup::on_both(&database).await).start().await;
    for engine in BOTH {
        check_shop(&proxy, engine).await;
    }
    let verified = proxy.setup.run(&["verify", "--strict"]);
    assert!(verified.status.success(), "{verified:?}");
}

mod lake {
    use super::*;

    #[tokio::test]
    #[ignore = "needs Trino and Spark: run scripts/test --all"]
    async fn rows_follow_keys_alike() {
        let database = Database::with(SHOP).await;
        let lake = Lake::with(&database).await;
        let proxy = shop(Setup::on_lake(&database, &lake).only(&LAKES)).start().await;
        for engine in LAKES {
            check_shop(&proxy, engine).await;
        }
    }
}

const ENFORCED: &str = "
create table customer (id integer primary key, team text);
create table invoice (id integer primary key, billing_id integer references customer,
  shipping_id integer references customer);
create table line (id integer, invoice_id integer references invoice);
create table payment (id integer, customer_id integer) partition by range (id);
create table payment_1 partition of payment for values from (0) to (100);
alter table payment_1 add foreign key (customer_id) references customer;
create table loose (id integer);
insert into customer values (1, 'red'), (2, 'blue');
insert into invoice values (10, 1, 2), (20, 2, 1);
insert into line values (100, 10), (200, 20);
insert into payment values (1, 1), (2, 2)";

fn enforced(database: &Database, rules: &str) -> Setup {
    let policy = format!(
        "grants: [{{roles: [staff], datasets: '*'}}]
restrictions: [{{datasets: customer, rows: team = principal.team}}, {rules}]"
    );
    // The keys' own columns are left out of the contracts.
    let setup = with_policy(Setup::on_postgres(database), &policy).contract("customer", "team", "");
    ["invoice", "line", "payment", "loose"]
        .into_iter()
        .fold(setup, |all, name| all.contract(name, "id", ""))
}

#[tokio::test]
async fn postgres_keys_are_followed_where_contracts_have_none() {
    let database = Database::with(ENFORCED).await;
    let rules = "{datasets: invoice, follows: {dataset: customer, via: billing_id}},
      {datasets: line, follows: {dataset: public.customer, via: [invoice.shipping_id]}},
      {datasets: payment, follows: customer}";
    let proxy = enforced(&database, rules).start().await;
    for (table, expected) in [("invoice", "10"), ("line", "200"), ("payment", "1")] {
        assert_eq!(answer(&proxy, "ana", "postgres", &format!("table {table}")).await, expected);
    }
}

#[tokio::test]
async fn a_rule_without_one_chain_withholds_its_dataset_and_says_why() {
    let database = Database::with(ENFORCED).await;
    for (table, rules, expected) in [
        (
            "line",
            "{datasets: line, follows: customer}",
            "invoice(billing_id) -> customer; line(invoice_id) -> invoice, invoice(shipping_id)",
        ),
        ("loose", "{datasets: loose, follows: customer}", "no foreign keys link it to `customer`"),
        ("payment", "{datasets: payment, follows: custmer}", "did you mean `customer`?"),
        ("invoice", "{datasets: invoice, follows: {dataset: customer, via: id}}", "by `id`"),
        ("invoice", "{datasets: invoice, follows: invoice}", "would follow itself"),
        (
            "line",
            "{datasets: line, follows: invoice}, {datasets: invoice, follows: line}",
            "goes in a circle: line -> invoice -> line",
        ),
        // What follows a withheld dataset is withheld too.
        ("line", "{datasets: line, follows: invoice}, {datasets: invoice, rows: nope}", "nope"),
    ] {
        let setup = enforced(&database, rules);
        let (status, text) = checked(&setup);
        assert!(status == 1 && text.contains(expected) && text.contains("company.yaml:"), "{text}");
        let proxy = setup.start().await;
        assert_eq!(answer(&proxy, "ana", "postgres", &format!("table {table}")).await, "55000");
        assert_eq!(answer(&proxy, "ana", "postgres", "table customer").await, "red");
    }
}

#[tokio::test]
async fn a_mistyped_relationship_is_not_passed_over_for_another_chain() {
    let database = Database::with(ENFORCED).await;
    for (to, expected) in [
        ("custmer.id", "did you mean"),
        ("customer.no", "unknown column"),
        ("customer", "cannot be read"),
    ] {
        let setup = enforced(&database, "{datasets: payment, follows: customer}").contract(
            "payment",
            &format!("id; {}", key("customer_id", to)),
            "",
        );
        let (status, text) = checked(&setup);
        assert!(status == 1 && text.contains(expected), "{text}");
    }
}

#[tokio::test]
async fn a_chain_keeps_the_indexes() {
    let database = Database::with(
        "create table customer (id integer primary key, team text);
         create table rental (id bigint primary key, customer_id integer references customer);
         create table fee (id integer primary key, rental_id integer references rental);
         insert into customer select n, case when n = 7 then 'red' end from generate_series(1, 9000) n;
         insert into rental select n, n from generate_series(1, 9000) n;
         insert into fee select n, n from generate_series(1, 9000) n;
         create index on customer (team); create index on rental (customer_id);
         create index on fee (rental_id); analyze",
    )
    .await;
    let policy = "grants: [{roles: [staff], datasets: '*'}]
restrictions: [{datasets: customer, rows: team = principal.team}, {datasets: fee, follows: customer}]";
    let setup = with_policy(Setup::on_postgres(&database), policy)
        .contract("customer", "id; team", "")
        .contract("rental", "id", "")
        .contract("fee", "id", "");
    for sql in ["select count(*) from fee", "select id from fee where id = 7"] {
        let (_, explained) = setup.report(&["explain", "--as", "ana", sql]);
        let sent = explained["sql"].as_str().unwrap();
        let plan = ask(&database.client, &format!("explain {sent}")).await.rows().join("\n");
        assert!(!plan.contains("Seq Scan") && !plan.contains("SubPlan"), "{plan}");
    }
}

#[tokio::test]
async fn a_slip_on_the_way_does_not_move_a_rule_to_a_longer_chain() {
    let database = Database::with(
        "create table customer (id integer primary key, team text);
         create table rental (id integer primary key, customer_id integer references customer);
         create table shop (id integer primary key, owner_id integer references customer);
         create table clerk (id integer primary key, shop_id integer references shop);
         create table fee (rental_id integer references rental, clerk_id integer references clerk)",
    )
    .await;
    let mistyped = format!("id; {}", key("customer_id", "custmer.id"));
    for (rental, via, expected) in [
        (Some("id"), "", None),
        (Some(mistyped.as_str()), "", Some("did you mean `customer`?")),
        (None, "", Some("leads to `rental`, which is not served")),
        (None, ", via: clerk_id", None),
    ] {
        let policy =
            format!("restrictions: [{{datasets: fee, follows: {{dataset: customer{via}}}}}]");
        let mut setup =
            with_policy(Setup::on_postgres(&database), &policy).contract("fee", "clerk_id", "");
        let others = ["customer", "shop", "clerk"].map(|name| (name, "id"));
        for (name, columns) in others.into_iter().chain(rental.map(|columns| ("rental", columns))) {
            setup = setup.contract(name, columns, "");
        }
        let (status, text) = checked(&setup);
        assert_eq!(status, i32::from(expected.is_some()), "{text}");
        assert!(expected.is_none_or(|expected| text.contains(expected)), "{text}");
    }
}
