//! What a query costs at each step. Run with `scripts/bench steps`.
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
use std::time::Duration;

use criterion::{BatchSize, Criterion, criterion_group, criterion_main};
use pactgate_contract::odcs::Contract;
use pactgate_contract::principal::Principal;
use pactgate_contract::table::{Table, TableColumn};
use pactgate_proxy::config::Config;
use pactgate_proxy::policy::{Loader, RewriteCache};
use pactgate_sql::syntax::Script;
use pactgate_sql::value::Type;
use policy_compiler::{Access, Context, Dialect, Governed, Policy, Settings, Vocabulary};

const COLUMNS: &str = "id; owner; card; balance";
const BLOCK: &str =
    "grants: [{roles: [staff], rows: owner = principal.name, masks: {card: show-last-4}}]";

fn lookup(id: u32) -> String {
    format!("select id, card, balance from accounts where id = {id}")
}

fn compile(contract: &str) -> Arc<Access> {
    let types =
        [("id", Type::Int4), ("owner", Type::Text), ("card", Type::Text), ("balance", Type::Int4)];
    let mut columns = types.map(|(name, ty)| TableColumn::new(name, ty));
    columns[0].selective = true;
    let table = Arc::new(Table::new("public", "accounts", columns.into()));
    let mut settings = Settings::new("bank");
    settings.dialect = Some(Dialect::Postgres(Vocabulary::default()));
    let contracts = [Arc::new(Contract::read("accounts.yaml", contract.as_bytes()).0.unwrap())];
    Policy::compile(&contracts, settings, &|_| Ok(table.clone()))
        .policy
        .access(Principal::new("ana", &["staff"]))
}

fn rewrite(access: &Arc<Access>, sql: &str) -> Governed {
    let (script, path) = (Script::new(sql).unwrap(), ["public".to_owned()]);
    let statement = script.statements().next().unwrap();
    access.rewrite(statement, Context::new(&path, &[])).unwrap().apply(statement, "ana").unwrap()
}

fn rewriting(criterion: &mut Criterion) {
    let (contract, path) = (rig::dataset("accounts", COLUMNS, BLOCK), ["public".to_owned()]);
    let context = Context::new(&path, &[]);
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
            let statement = script.statements().next().unwrap();
            cache
                .govern(0, statement, context, "ana", || access.rewrite(statement, context))
                .unwrap()
        });
    });
}

fn tpch(criterion: &mut Criterion) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let access = runtime.block_on(async {
        let database = rig::Database::with(include_str!("../tests/data/tpch.sql")).await;
        let setup =
            rig::tpch::govern(&database, rig::Setup::on_postgres(&database).uncached()).await;
        setup.save();
        let config = Config::load(&setup.path("pactgate.yaml")).unwrap();
        let (_, generation, _) = Loader::start(config, pactgate_embedded::open).await.unwrap();
        generation.user_access("ana", "postgres").unwrap().access().clone()
    });
    for (number, sql) in (1..).zip(rig::tpch::queries()) {
        let name = format!("cold rewrite of TPC-H Q{number:02}");
        criterion.bench_function(&name, |b| b.iter(|| rewrite(&access, &sql)));
    }
}

/// One aggregate through a running proxy: from the result cache, past it, and without it.
fn results(criterion: &mut Criterion) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let database = runtime.block_on(rig::Database::with(
        "create table accounts as
           select n as id, 'ana' as owner, '5100-' || n as card, n % 20 as balance
           from generate_series(1, 100000) n;
         analyze accounts",
    ));
    let setup = || rig::Setup::on_postgres(&database).contract("accounts", COLUMNS, BLOCK);
    let sql = "select balance, count(*), max(id) from accounts group by balance";
    for (name, setup, commits) in [
        ("result cache: a hit", setup(), false),
        ("result cache: a miss", setup(), true),
        ("result cache: off", setup().uncached(), true),
    ] {
        let proxy = runtime.block_on(setup.start());
        let ana = runtime.block_on(proxy.client("ana", "postgres"));
        let commit = || {
            if commits {
                runtime.block_on(database.run("insert into accounts (owner) values ('ben')"));
            }
        };
        let query = |()| assert_eq!(runtime.block_on(rig::ask(&ana, sql)).rows().len(), 20);
        criterion.bench_function(name, |b| b.iter_batched(commit, query, BatchSize::PerIteration));
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .sample_size(20);
    targets = rewriting, tpch, results
}
criterion_main!(benches);
