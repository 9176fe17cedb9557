//! What 50 company rules add to start-up and to a reload, beside one grant in each contract.

use std::time::Instant;

use serde_json::json;

use crate::measure::median;
use crate::reloads::{reloads, spread};
use crate::rig::{Database, Proxy, Setup, ask, dataset};
use crate::size;

/// Each has a role of its name.
const DOMAINS: usize = 20;

/// Datasets take these tags in turn. Those tagged `orders` have a key to `t0`.
const TAGS: [&str; 5] = ["customers", "events", "orders", "finance", "confidential"];

const COLUMNS: [&str; 7] = [
    "id",
    "customer_id",
    "name: team, tags: [tenant]",
    "name: email, classification: pii",
    "name: born, classification: pii",
    "name: card, tags: [payment]",
    "name: salary, classification: restricted",
];

const GRANTS: [&str; 5] = [
    "roles: [staff], datasets: '*', except_datasets: [tag:confidential]",
    "roles: [hr], datasets: [tag:confidential], when: principal.level >= 3",
    "roles: [manager], datasets: [tag:customers, tag:orders]",
    "roles: [auditor], datasets: [tag:finance], until: '2999-01-31T00:00:00Z'",
    "roles: [auditor], datasets: [tag:orders], from: '2020-01-01T00:00:00Z'",
];

const RESTRICTIONS: [&str; 6] = [
    "when: session.purpose is distinct from 'fraud', masks: {classification:pii: personal}",
    "except_roles: [hr], hide: [classification:restricted]",
    "masks: {tag:payment: show-last-4}",
    "when: session.door = 'mcp', hide: [tag:payment]",
    "except_roles: [auditor], rows: tagged('tenant') = principal.team",
    "roles: [manager, staff], datasets: [tag:orders], follows: t0",
];

/// One of its rules hides the rows of `t1` up to `least`.
fn policy(least: usize) -> String {
    let mut grants = Vec::from(GRANTS.map(str::to_owned));
    let mut restrictions = Vec::from(RESTRICTIONS.map(str::to_owned));
    restrictions.push(format!("datasets: [t1], rows: id > {least}"));
    for n in 0..DOMAINS {
        let reach = format!("roles: [unit{n}], datasets: [domain:unit{n}]");
        match n {
            0..9 => restrictions.push(format!("{reach}, rows: born >= date '199{n}-01-01'")),
            9..18 => restrictions.push(format!("{reach}, masks: {{customer_id: personal}}")),
            _ => {}
        }
        grants.push(reach);
    }
    assert_eq!(grants.len() + restrictions.len(), 50);
    let [grants, restrictions] = [grants, restrictions].map(|rules| rules.join("}\n  - {"));
    format!(
        "version: 1\nclassifications: [pii, restricted]\nmasks:\n  \
         personal: {{text: hmac-sha-256, integer: hmac-sha-256, date: truncate-to-year}}\n\
         grants:\n  - {{{grants}}}\nrestrictions:\n  - {{{restrictions}}}\n"
    )
}

/// It has a grant unless the company has. With `least`, it hides the rows up to that id.
fn contract(n: usize, has_company: bool, least: Option<usize>) -> String {
    let tag = TAGS[n % TAGS.len()];
    let mut columns = COLUMNS;
    if tag == "orders" {
        columns[1] = "name: customer_id, relationships: [{to: t0.id}]";
    }
    let mut block = Vec::new();
    if !has_company {
        block.push("grants: [{roles: [staff], rows: team = principal.team}]".to_owned());
    }
    block.extend(least.map(|least| format!("restrictions: [{{rows: id > {least}}}]")));
    let text = dataset(&format!("t{n}"), &columns.join("; "), &block.join(", "));
    format!("{text}  tags: [{tag}]\ndomain: unit{}\n", n % DOMAINS)
}

/// Gives the seconds that it took to start.
async fn start(database: &Database, datasets: usize, has_company: bool) -> (Proxy, f64) {
    let units = Vec::from_iter((0..DOMAINS).map(|n| format!("unit{n}")));
    let mut roles = vec!["staff", "hr", "manager", "auditor"];
    roles.extend(units.iter().map(String::as_str));
    // A role that nobody holds would get a warning.
    let mut setup = Setup::on_postgres(database).uncached().user("everyone", &roles, json!({}));
    setup.config["roles"] = json!(roles);
    setup.config["purposes"] = json!(["fraud"]);
    for n in 0..datasets {
        setup.write(&format!("contracts/t{n}.yaml"), contract(n, has_company, None));
    }
    if has_company {
        setup.write("company.yaml", policy(0));
        setup.config["policies"] = json!("company.yaml");
    }
    let started = Instant::now();
    let proxy = setup.start().await;
    let seconds = started.elapsed().as_secs_f64();
    // It follows keys, and would give an error if a rule were withholding it.
    let rows = ask(&proxy.client("ana", "postgres").await, "select count(*) from t2").await.rows();
    assert_eq!(rows, ["100"]);
    (proxy, seconds)
}

pub async fn compare() {
    let datasets = size(10_000, 40);
    let database = Database::with(
        "create table t0 (id int primary key, customer_id int, team text, email text, born date,
           card text, salary int);
         insert into t0 select n, n, 'red' from generate_series(1, 100) n",
    )
    .await;
    for n in 1..datasets {
        database.run(&format!("create table t{n} (like t0 including all)")).await;
    }
    database.run("insert into t1 table t0; insert into t2 table t0").await;
    database
        .run("analyze t0, pg_class, pg_attribute, pg_type, pg_index, pg_constraint, pg_depend")
        .await;
    let [mut plain, mut governed] = [Times::default(), Times::default()];
    for _ in 0..size(3, 1) {
        for (has_company, times) in [(false, &mut plain), (true, &mut governed)] {
            let (proxy, seconds) = start(&database, datasets, has_company).await;
            times.start.push(seconds);
            let edit = |least: usize| contract(0, has_company, Some(least));
            times.contract.extend(reloads(&proxy, "t0", "contracts/t0.yaml", edit).await);
            if has_company {
                times.policy.extend(reloads(&proxy, "t1", "company.yaml", policy).await);
            }
        }
    }
    println!(
        "\n| With {datasets} datasets | 50 company rules | A grant in each contract | Ratio |\n\
         |---|---|---|---|"
    );
    for (name, ours, theirs) in [
        ("Start", &governed.start, &plain.start),
        ("Reload, after a contract's edit", &governed.contract, &plain.contract),
    ] {
        let ratio = median(ours) / median(theirs);
        println!("| {name} | {} | {} | {ratio:.2} |", spread(ours), spread(theirs));
    }
    println!("| Reload, after the policy file's edit | {} | | |", spread(&governed.policy));
    println!("\nTimes are the median / the longest, in seconds.");
}

/// In seconds.
#[derive(Default)]
struct Times {
    start: Vec<f64>,
    /// Until an edit of one contract is in force.
    contract: Vec<f64>,
    /// The same for the policy file.
    policy: Vec<f64>,
}
