//! The query shapes that a barrier can slow most, and a repeated dashboard, beside PostgreSQL's row
//! security with no proxy.

use crate::rig::{Database, Setup, connect};
use crate::turns::Table;
use crate::{is_picked, size};

const DASHBOARD: &str = "select branch, shelf, count(*), sum(fee) \
    from loan join member on member.id = member_id group by branch, shelf";

/// Each query's name and text. A blank line ends one, and a comment names the next.
fn queries() -> impl Iterator<Item = (&'static str, &'static str)> {
    let blocks = include_str!("shapes-queries.sql").split("\n\n");
    blocks.map(|block| block.strip_prefix("-- ").unwrap().split_once('\n').unwrap())
}

/// The contracts that say what the schema `native` of shapes.sql says.
fn govern(database: &Database) -> Setup {
    let grant = |rest: &str| format!("grants: [{{roles: [staff]{rest}}}]");
    let posted = ", rows: branch in (select branch from posting where librarian = principal.name)";
    let (unsealed, hashed) = (", rows: shelf <> 'sealed'", ", masks: {phone: sha-256-global}");
    let mut setup = Setup::on_postgres(database)
        .contract("posting", "librarian; branch", "")
        .contract("member", "id; branch; handle; phone; born", &grant(&[posted, hashed].concat()))
        .contract(
            "loan",
            "id; member_id; ticket; phone; shelf; lent; is_open; fee",
            &grant(&[unsealed, hashed].concat()),
        )
        .contract("open_loan", "id; member_id; shelf; fee", &grant(unsealed))
        .contract("calendar", "day; year", &grant(""));
    let own_team = grant(", rows: team = principal.team");
    for channel in ["desk", "post", "web"] {
        let columns = "receipt; line; day; title; buyer; copies; price; team";
        setup = setup.contract(&format!("{channel}_sale"), columns, &own_team);
        setup = setup.contract(&format!("{channel}_refund"), "receipt; line; team", &own_team);
    }
    setup
}

pub async fn compare() {
    let rows = size(300_000, 2000);
    let database = Database::with(&format!(include_str!("shapes.sql"), rows = rows)).await;
    database.run("vacuum analyze").await;
    let native = connect(&database.native_reader().await).await.unwrap();

    let proxy = govern(&database).uncached().start().await;
    let governed = proxy.client("ana", "postgres").await;
    let mut shapes = Table::start("Shape", ["Row security"]);
    for (name, sql) in queries().filter(|(name, _)| is_picked(name)) {
        shapes.race(name, sql, &governed, &native).await;
    }
    shapes.print_means();

    let mut repeated = Table::start("With the result cache", ["Row security"]);
    let name = "The same dashboard query again";
    if is_picked(name) {
        let caching = govern(&database).start().await;
        repeated.race(name, DASHBOARD, &caching.client("ana", "postgres").await, &native).await;
    }
    shapes.check();
    repeated.check();
}
