//! Measures and dimensions are computed over what the principal sees.

use serde_json::json;

use crate::rig::{BOTH, Database, Proxy, Setup, ask};

pub const SALES: &str = "
    create table shops (id int primary key, city text);
    create table visits (shop int);
    create table sales (id int, shop int, amount numeric(8,2), cost numeric(8,2), units int);
    insert into shops values (1, 'Oslo'), (2, 'Rome');
    insert into visits values (1), (1), (2);
    insert into sales values (1, 1, 10.10, 7.00, 1), (2, 1, 20.25, 9.50, 2), (3, 2, 3.00, 1.00, 4),
        (4, 2, null, null, 5), (5, 2, 999.00, 1.00, 0)";

/// `ana` lacks `cost` and the sale of no units. `al` sees that row, and `amount` as NULL.
pub fn selling(setup: Setup) -> Setup {
    let formulas = [
        ("dimension", "size", "CASE WHEN amount > 10 THEN 'large' ELSE 'small' END"),
        ("dimension", "per_unit", "20 / units"),
        ("measure", "revenue", "sum(amount)"),
        ("measure", "orders", "count(*)"),
        ("measure", "largest", "max(amount) /* outside the vault */"),
        ("measure", "mean", "avg(amount)"),
        ("measure", "basket", "revenue / orders /* before cost */"),
        ("measure", "margin", "revenue - sum(cost)"),
    ]
    .map(|(kind, name, sql)| {
        format!("name: {name}, semanticType: {kind}, transformLogic: \"{sql}\"")
    });
    let stored = "id; shop; name: amount, classification: pii; cost; units";
    let grants = "grants: [{name: staff, roles: [staff], rows: 'units > 0', hide: [cost]},
        {name: audit, roles: [audit], masks: {amount: replace-with-null, orders: replace-with-null}}]";
    let open = "grants: [{name: staff, roles: [staff]}]";
    setup
        .contract("sales", &format!("{stored}; {}", formulas.join("; ")), grants)
        .contract("shops", "id; city", open)
        .contract("visits", "shop", open)
        .user("al", &["audit"], json!({}))
}

/// The rows, or the SQLSTATE.
async fn answer(proxy: &Proxy, user: &str, engine: &str, sql: &str) -> String {
    ask(&proxy.client(user, engine).await, sql).await.joined("; ")
}

pub async fn check_answers(proxy: &Proxy, engine: &str) {
    for (user, sql, expected) in [
        (
            "ana",
            "select measure(revenue), measure(orders), measure(largest) from sales",
            "33.35|4|20.25",
        ),
        ("ana", "select measure(mean), measure(basket) from sales", "11.116667|8.337500"),
        (
            "ana",
            "select size, measure(revenue) from sales s group by size order by 1",
            "large|30.35; small|3.00",
        ),
        ("ana", "select shop from sales group by shop having measure(revenue) > 5", "1"),
        // The same shape, so on PostgreSQL the same rewrite.
        ("ana", "select shop from sales group by shop having measure(revenue) > 50", ""),
        ("ana", "select basket from (select measure(basket) from sales) s", "8.337500"),
        // The hidden row would divide by zero.
        ("ana", "select id from sales where per_unit = 5", "3"),
        ("ana", "select measure(margin) from sales", "42703"),
        ("ana", "select measure(revenue) from sales join visits using (shop)", "0A000"),
        (
            "al",
            "select measure(revenue) is null, measure(orders) is null, count(*) from sales",
            "t|t|5",
        ),
        ("al", "select distinct size from sales", "small"),
    ] {
        assert_eq!(answer(proxy, user, engine, sql).await, expected, "{sql} on {engine}");
    }
}

#[tokio::test]
async fn they_follow_the_rows_and_masks_of_the_principal() {
    let database = Database::with(SALES).await;
    let proxy = selling(Setup::on_both(&database).await).start().await;
    for engine in BOTH {
        check_answers(&proxy, engine).await;
        let all = answer(&proxy, "ana", engine, "select * from sales where id = 1").await;
        assert_eq!(all, "1|1|10.10|1|large|20");
    }
    let by_key = "select city, measure(revenue) from sales s join shops on shops.id = s.shop group by 1 order by 1";
    assert_eq!(answer(&proxy, "ana", "postgres", by_key).await, "Oslo|30.35; Rome|3.00");
    assert_eq!(answer(&proxy, "ana", "embedded", by_key).await, "0A000");
}

#[tokio::test]
async fn verify_reconciles_them_across_engines() {
    let database = Database::with(&format!("{SALES}; delete from sales where units = 0")).await;
    let (status, report) = selling(Setup::on_both(&database).await).report(&["verify"]);
    assert_eq!(status, 0, "{report:#}");
    let comparisons = report["comparisons"].as_array().unwrap();
    assert!(
        comparisons.iter().any(|it| it["dataset"] == "sales" && it["result"] == "same"),
        "{report:#}"
    );
}

#[tokio::test]
async fn a_cast_key_is_no_key_and_any_name_can_be_a_hidden_input() {
    let database = Database::with(
        r#"create table codes (code varchar primary key); insert into codes values ('a'), ('a ');
           create table t (code char(3), "user" text); insert into t values ('a', 'x')"#,
    )
    .await;
    let columns = "code; user; name: loud, semanticType: dimension, transformLogic: upper(t.user);
        name: n, semanticType: measure, transformLogic: count(*)";
    let setup = Setup::on_postgres(&database)
        .contract("t", columns, "grants: [{name: staff, roles: [staff], hide: [user]}]")
        .contract("codes", "code", "grants: [{name: staff, roles: [staff]}]");
    let proxy = setup.start().await;
    for (sql, expected) in [
        ("select measure(n) from t join codes c on c.code = t.code", "0A000"),
        ("select measure(n) from t join codes using (code)", "0A000"),
        ("select loud from t", "42703"),
    ] {
        assert_eq!(answer(&proxy, "ana", "postgres", sql).await, expected, "{sql}");
    }
}
