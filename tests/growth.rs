//! Policies and queries that are wide or deep. Work that doubled at each level would never end.

use serde_json::json;

use crate::rig::{BOTH, Database, Setup, ask, dataset};

fn each(count: usize, item: impl Fn(usize) -> String) -> Vec<String> {
    (0..count).map(item).collect()
}

#[tokio::test]
async fn every_column_of_the_widest_table_can_be_masked() {
    let columns = each(1600, |n| format!("c{n}"));
    let database = Database::with(&format!(
        "create table t ({} text); insert into t (c1598, c1599) values ('a1', 'b2')",
        columns.join(" text, ")
    ))
    .await;
    let masks = each(1600, |n| match n % 2 {
        0 => format!("c{n}: mask-alphanum"),
        _ => format!("c{n}: {{sql: upper(c{n})}}"),
    });
    let block = format!("grants: [{{roles: [staff], masks: {{{}}}}}]", masks.join(", "));
    let proxy =
        Setup::on_both(&database).await.contract("t", &columns.join(";"), &block).start().await;
    for engine in BOTH {
        let ana = proxy.client("ana", engine).await;
        assert_eq!(ask(&ana, "select c1598, c1599 from t").await.rows(), ["xn|B2"]);
    }
}

#[tokio::test]
async fn forty_masks_stack_on_one_column() {
    let database = Database::with("create table t as select 'ab-1234' as card, 1 as id").await;
    let restrictions = each(40, |n| match n % 2 {
        0 => "{masks: {card: show-last-4}}".to_owned(),
        _ => "{masks: {card: {sql: 'greatest(card, lower(card))'}}}".to_owned(),
    });
    let block = format!(
        "grants: [{{roles: [staff], rows: id = 1}}], restrictions: [{}]",
        restrictions.join(", ")
    );
    let proxy = Setup::on_both(&database).await.contract("t", "card; id", &block).start().await;
    for engine in BOTH {
        let sql = "select card from t where card > 'x' group by card";
        assert_eq!(
            ask(&proxy.client("ana", engine).await, sql).await.rows(),
            ["xx-1234"],
            "{engine}"
        );
    }
}

#[tokio::test]
async fn coalesce_and_nullif_nest_deeply_and_stay_lazy() {
    let database = Database::with(
        "create table t as select id, nullif(id, 2) as n from generate_series(0, 3) id",
    )
    .await;
    let proxy = Setup::on_both(&database)
        .await
        .contract("t", "id; n", "grants: [{roles: [staff]}]")
        .start()
        .await;
    let ana = proxy.client("ana", "embedded").await;
    for level in [
        "coalesce(@, 6 / id)",
        "nullif(@, 3)",
        "coalesce(nullif(@, 1.0), 6 / id)",
        "nullif(@, 1::float8)",
    ] {
        let nested = (0..30).fold("n".to_owned(), |inner, _| level.replace('@', &inner));
        let sql = format!("select {nested} from t order by id");
        assert_eq!(
            ask(&ana, &sql).await.unpadded(),
            ask(&database.client, &sql).await.unpadded(),
            "{level}"
        );
    }
    let doubling =
        (0..40).fold("(n > 0)".to_owned(), |inner, _| format!("({inner} in (n > 1, id > 1))"));
    assert!(ask(&ana, &format!("select {doubling} from t")).await.error().0.starts_with("54"));
}

#[tokio::test]
async fn subqueries_do_not_double_the_plan_and_deep_case_is_refused() {
    let database = Database::with("create table t as select generate_series(0, 3) id").await;
    let setup = Setup::on_both(&database).await.contract("t", "id", "grants: [{roles: [staff]}]");
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "embedded").await;
    // Each arm divides by zero for the row that the arm before it took.
    let arms =
        each(16, |n| format!("when (select max(u.id) / (t.id - {n} + 1) from t u) = 3 then {n}"));
    let laterals = each(16, |n| {
        format!("left join lateral (select count(*) from t u where u.id > t.id + {n}) l{n} on true")
    });
    let through = |formula: &str| {
        let level = |inner, _| format!("(select k, {formula} as x from {inner}) q");
        let nested = (0..40).fold("(select id as k, id::int8 as x from t) q".to_owned(), level);
        format!("select x from {nested} where x > 0 order by x")
    };
    for sql in [
        through("x + x"),
        through("case when k > 1 then x + 1 else 0 end"),
        format!("select case {} end from t order by id", arms.join(" ")),
        format!("select * from t {} order by id", laterals.join(" ")),
    ] {
        // PostgreSQL itself would write the formulas into each other, and run out of memory.
        let fenced = sql.replace(") q", " offset 0) q");
        assert_eq!(ask(&ana, &sql).await.rows(), ask(&database.client, &fenced).await.rows());
    }
    for level in ["case when @ > 1 then id else 0 end", "case when id > 1 then @ + 1 else 0 end"] {
        let nested = (0..60).fold("id".to_owned(), |inner, _| level.replace('@', &inner));
        let reply = ask(&ana, &format!("select {nested} from t")).await;
        assert!(reply.error().0.starts_with("54"), "{level}");
    }
}

#[test]
fn diff_is_right_among_fifty_restrictions_on_one_column() {
    let setup = Setup { folder: tempfile::tempdir().unwrap(), config: json!(null) };
    let grants = each(200, |n| format!("{{roles: [r{n}], rows: id = {n}}}")).join(", ");
    for (file, count) in [("49.yaml", 49), ("50.yaml", 50)] {
        let restrictions = each(count, |n| {
            format!("{{roles: [r{n}], masks: {{card: {{sql: 'left(card, {n})'}}}}}}")
        });
        let block = format!("grants: [{grants}], restrictions: [{}]", restrictions.join(", "));
        setup.write(file, dataset("t", "id; card", &block));
    }
    for (files, code) in
        [(["49.yaml", "50.yaml"], "ACCESS_NARROWED"), (["50.yaml", "49.yaml"], "ACCESS_WIDENED")]
    {
        let report = setup.report(&["diff", files[0], files[1]]).1;
        let changes = report["changes"].as_array().unwrap();
        let access = Vec::from_iter(
            changes.iter().filter(|it| it["code"].as_str().unwrap().starts_with("ACCESS")),
        );
        assert!(access.iter().all(|it| it["code"] == code), "{access:?}");
        assert!(access.iter().any(|it| it["roles"] == json!(["r49"])), "{access:?}");
    }
}
