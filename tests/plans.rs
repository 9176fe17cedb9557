//! The embedded engine's rewrites give PostgreSQL's answers on tables that are large enough to get
//! them, and tell nothing of hidden rows.

use crate::rig::{Database, Setup, ask, statements};

const VISIBLE: &str = "
    create table sales as select n as id, 'red' as team, n / 3 as bill, nullif(n % 37, 7) as shop,
        nullif(n % 8, 7) as units, nullif(n % 500 / 100.0, 1)::numeric(6, 2) as price,
        date '1969-12-01' + nullif(n % 60, 0) as day, nullif('k' || n % 4, 'k3') as kind,
        'a note that is longer than a view ' || n % 9 as note
      from generate_series(1, 17000) n;
    create table shops as select nullif(n, 2) as id, nullif(n % 4, 3) as area
      from generate_series(1, 40) n;
    create table areas as select n as id, 'a' || n as name from generate_series(0, 3) n;
    analyze";
const BY_TEAM: &str = "grants: [{roles: [staff], rows: team = principal.team}]";
const OPEN: &str = "grants: [{roles: [staff]}]";

#[tokio::test]
async fn rewritten_queries_are_answered_as_postgresql_answers() {
    let (stored, plain) = (Database::with(VISIBLE).await, Database::with(VISIBLE).await);
    stored.run("insert into sales select -id, 'blue', bill, 39, 6 from sales where id < 99").await;
    let setup = Setup::on_both(&stored)
        .await
        .contract("sales", "id; team; bill; shop; units; price; day; kind; note", BY_TEAM)
        .contract("shops", "id; area", OPEN)
        .contract("areas", "id; name", OPEN);
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "embedded").await;
    for sql in statements(include_str!("data/plans.sql")) {
        let expected = ask(&plain.client, sql).await.settled(sql).unpadded().rows();
        assert_eq!(ask(&ana, sql).await.settled(sql).unpadded().rows(), expected, "{sql}");
    }
}

#[tokio::test]
async fn the_number_of_hidden_rows_does_not_decide_whether_a_query_fails() {
    let mut twins = Vec::new();
    for hidden in [0, 70_000] {
        let database = Database::with(&format!(
            "create table t as select n as id, case when n < 9 then 'red' else 'blue' end as team
               from generate_series(1, 8 + {hidden}) n;
             create table u as select 1 as id"
        ))
        .await;
        let setup = Setup::on_both(&database).await.contract("t", "id; team", BY_TEAM);
        let proxy = setup.contract("u", "id", OPEN).start().await;
        let ana = proxy.client("ana", "embedded").await;
        let mut replies = Vec::new();
        for sql in [
            "select 1 from t join u on t.id = u.id where u.id is null and 1 / (t.id - 2) < 9",
            "select 1 from t where 1 / (id - 2) < 9 and id in (select id from u where id < 0)",
            "select 1 from t join u on t.id = u.id where u.id is null and t.id < 1 / 0",
        ] {
            replies.push(ask(&ana, sql).await);
        }
        twins.push(replies);
    }
    assert_eq!(twins[0], twins[1]);
}

#[tokio::test]
async fn a_mask_of_two_columns_meets_no_hidden_row() {
    let database = Database::with(
        "create table t (team text, total int, parts int);
         insert into t values ('red', 6, 2), ('blue', 6, 0)",
    )
    .await;
    for rows in ["team = principal.team", "lower(team) = principal.team"] {
        let masks = "masks: {total: {sql: total / parts}}";
        let block = format!("grants: [{{roles: [staff], rows: {rows}, {masks}}}]");
        let setup = Setup::on_both(&database).await.contract("t", "team; total; parts", &block);
        let proxy = setup.start().await;
        let ana = proxy.client("ana", "embedded").await;
        assert_eq!(ask(&ana, "select team, total from t").await.rows(), ["red|3"], "{rows}");
    }
}
