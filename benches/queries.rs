//! What a query costs at each step. Run with `scripts/with-postgres cargo bench --profile perf`.
#![allow(
    missing_docs,
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::indexing_slicing
)]

#[allow(dead_code, unused_imports, reason = "shared with the tests, which use all of it")]
#[path = "../tests/rig/mod.rs"]
mod rig;

use std::hint::black_box;
use std::sync::Arc;

use criterion::{Criterion, criterion_group, criterion_main};
use pactgate_proxy::policy::RewriteCache;
use policy_compiler::{
    Access, Context, Contract, Dialect, Policy, Principal, Script, Settings, Table, TableColumn,
    Type, Vocabulary,
};

const COLUMNS: &str = "id; owner; card; balance";
const BLOCK: &str =
    "grants: [{roles: [staff], rows: owner = principal.name, masks: {card: show-last-4}}]";

fn lookup(id: u32) -> String {
    format!("select id, card, balance from accounts where id = {id}")
}

fn compile(contract: &str) -> Arc<Access> {
    let types =
        [("id", Type::Int4), ("owner", Type::Text), ("card", Type::Text), ("balance", Type::Int4)];
    let table = Arc::new(Table::new(
        "public",
        "accounts",
        types.map(|(name, ty)| TableColumn::new(name, ty)).into(),
    ));
    let mut settings = Settings::new("bank");
    settings.dialect = Some(Dialect::Postgres(Vocabulary::default()));
    let contracts = [Arc::new(Contract::read("accounts.yaml", contract.as_bytes()).0.unwrap())];
    Policy::compile(&contracts, settings, &|_| Ok(table.clone()))
        .policy
        .access(Principal::new("ana", &["staff"]))
}

fn rewriting(criterion: &mut Criterion) {
    let (contract, path) = (rig::dataset("accounts", COLUMNS, BLOCK), ["public".to_owned()]);
    let context = Context::new(&path, &[]);
    let rewrite = |access: &Arc<Access>, sql: &str| {
        let script = Script::new(sql).unwrap();
        let statement = script.statements().next().unwrap();
        access.rewrite(statement, context).unwrap().apply(statement, "ana").unwrap()
    };
    let (access, cache) = (compile(&contract), RewriteCache::default());
    let queries: Vec<String> = (0..1000).map(lookup).collect();
    let mut queries = queries.iter().cycle();
    criterion.bench_function("compile a contract and one view", |b| {
        b.iter(|| rewrite(&compile(black_box(&contract)), "table accounts"))
    });
    criterion
        .bench_function("cold rewrite", |b| b.iter(|| rewrite(&access, queries.next().unwrap())));
    criterion.bench_function("cached rewrite", |b| {
        b.iter(|| {
            let script = Script::new(queries.next().unwrap()).unwrap();
            cache.govern(&access, 0, script.statements().next().unwrap(), context, "ana").unwrap()
        });
    });
}

fn round_trip(criterion: &mut Criterion) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let database = runtime.block_on(rig::Database::with(
        "create table accounts (id int primary key, owner text, card text, balance int);
         insert into accounts select n, 'ana', '4000-' || n, n from generate_series(1, 10000) n; analyze",
    ));
    let proxy = runtime
        .block_on(rig::Setup::on_postgres(&database).contract("accounts", COLUMNS, BLOCK).start());
    let governed = runtime.block_on(proxy.client("ana", "postgres"));
    for (name, client) in [
        ("round trip, governed", &governed),
        ("round trip, direct and ungoverned", &database.client),
    ] {
        let mut ids = (1..10_000).cycle();
        criterion.bench_function(name, |b| {
            b.iter(|| runtime.block_on(rig::ask(client, &lookup(ids.next().unwrap()))).rows())
        });
    }
}

criterion_group!(benches, rewriting, round_trip);
criterion_main!(benches);
