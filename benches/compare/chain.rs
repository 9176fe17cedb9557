//! A rule that follows three keys, beside the same join written by hand, with no proxy.

use serde_json::json;

use crate::measure::{Protocol, Workload, median, race};
use crate::rig::{Database, Setup, ask};
use crate::size;

const POLICY: &str = "version: 1
grants: [{roles: [staff], datasets: '*'}]
restrictions:
  - {datasets: [customer], rows: team = principal.team}
  - {datasets: [line], follows: customer}
";

/// The policy as someone would write it into each query.
const BY_HAND: &str = "from line join invoice on invoice.id = line.invoice_id \
    join purchase on purchase.id = invoice.purchase_id \
    join customer on customer.id = purchase.customer_id and customer.team = 'red'";

const WORKLOADS: [(&str, &str); 3] = [
    ("Count", "select count(*) from line"),
    ("Aggregate", "select kind, count(*), sum(amount) from line group by kind"),
    ("Lookup", "select line.id, amount from line where line.id = :id"),
];

pub async fn compare() {
    let ids = size(1_000_000, 1000);
    let database = Database::with(&format!(include_str!("chain.sql"), rows = ids)).await;
    database.run("vacuum analyze").await;
    let mut setup = Setup::on_postgres(&database)
        .uncached()
        .contract("customer", "id; team", "")
        .contract("purchase", "id; customer_id", "")
        .contract("invoice", "id; purchase_id", "")
        .contract("line", "id; invoice_id; kind; amount", "");
    setup.write("company.yaml", POLICY);
    setup.config["policies"] = json!("company.yaml");
    let proxy = setup.start().await;
    let ana = proxy.client("ana", "postgres").await;
    let (governed, direct) = (proxy.url("ana", "postgres"), database.url());
    println!(
        "\n| Workload | Pactgate | By hand, with no proxy | p50 ÷ by hand |\n|---|---|---|---|"
    );
    for (name, sql) in WORKLOADS {
        let by_hand = sql.replace("from line", BY_HAND);
        let rows = ask(&ana, &sql.replace(":id", "7")).await.settled(sql).rows();
        let expected = ask(&database.client, &by_hand.replace(":id", "7")).await.settled(sql);
        assert!(!rows.is_empty() && rows == expected.rows(), "{name}");
        let followed = Workload { name, sql, ids, protocol: Protocol::Simple, clients: 1 };
        let joined = Workload { sql: &by_hand, ..followed };
        let [ours, theirs] = race([(&followed, governed.as_str()), (&joined, direct.as_str())]);
        let ratio = median(&ours.times) / median(&theirs.times);
        println!("| {name} | {} | {} | {ratio:.2} |", ours.spread(), theirs.spread());
    }
    println!("\nTimes are p50 / p99 in ms.");
}
