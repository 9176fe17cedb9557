//! Whatever is reused, from the rewrite cache or from an earlier policy, equals what is made
//! afresh.

use std::sync::Arc;

use pactgate_contract::odcs::Contract;
use pactgate_contract::principal::Principal;
use pactgate_contract::table::{Table, TableColumn, TableRequest};
use pactgate_proxy::policy::RewriteCache;
use pactgate_sql::error::SqlError;
use pactgate_sql::syntax::Script;
use pactgate_sql::value::{Type, Value};
use policy_compiler::{Context, Dialect, Governed, Policy, Settings, Vocabulary};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::{query, seeds};
use crate::rig::dataset;

const COLUMNS: &str = "id; team; k; code; size; word; amount";
const RULES: [&str; 7] = [
    "",
    "rows: team = principal.team",
    "rows: 'word <> principal.name', masks: {word: show-first-4}",
    "when: \"principal.team = 'red'\", hide: [amount]",
    "rows: team in (select team from map)",
    "rows: id in (select k from u0)",
    "rows: nothing > 1",
];
const LITERALS: [&str; 7] = ["1", "2", "3000000000", "2.5", "'3'", "'it''s'", "null"];
/// Some rewrites rest on a literal's value.
const SHAPES: [&str; 4] = [
    "select id, k, count(*) from t0 where id = # group by #",
    "select current_user, word from u0 where word like # and id in (#, #)",
    "select id from t0 where word like 'a\\'",
    "select id from t0 where word like 'a'",
];

fn contract(name: &str, rng: &mut StdRng) -> Arc<Contract> {
    let mut grant = |role| format!("{{roles: [{role}], {}}}", RULES.choose(rng).unwrap());
    let block = format!("grants: [{}, {}]", grant("r0"), grant("r1"));
    let columns = if rng.random_bool(0.9) { COLUMNS } else { "id; size" };
    Arc::new(Contract::read(name, dataset(name, columns, &block).as_bytes()).0.unwrap())
}

fn table(request: &TableRequest, k: &Type) -> Arc<Table> {
    let column = |name: &str| {
        let ty = match name {
            "k" => k.clone(),
            "team" | "code" | "word" => Type::Text,
            _ => Type::Int4,
        };
        let mut column = TableColumn::new(name, ty);
        column.selective = name == "id";
        column
    };
    Arc::new(Table::new("public", &request.name, COLUMNS.split("; ").map(column).collect()))
}

fn shown(governed: Result<Governed, SqlError>) -> Result<String, SqlError> {
    governed.map(|governed| {
        let record = (governed.recorded_sql(), governed.recorded_datasets(&[]));
        let keyed =
            governed.parameterised().map(|keyed| (&*keyed.sql, &keyed.types, &keyed.values));
        format!("{:?} {keyed:?} {record:?} {:?}", governed.sql(), governed.notices())
    })
}

#[test]
fn a_cached_rewrite_equals_a_fresh_one_across_principals_literals_and_reloads() {
    let mut settings = Settings::new("test");
    settings.dialect = Some(Dialect::Postgres(Vocabulary::default()));
    settings.attributes = Some([("team".to_owned(), Type::Text)].into());
    let principals =
        [("a", "r0", "red"), ("b", "r0", "red"), ("c", "r0", "blue"), ("d", "r1", "red")].map(
            |(name, role, team)| {
                let mut principal = Principal::new(name, &[role]);
                principal.attributes.insert("team".to_owned(), Value::Text(team.to_owned()));
                principal
            },
        );
    let (path, mut answered) = (["public".to_owned()], 0);
    let context = Context::new(&path, &[]);
    for seed in seeds(16) {
        let rng = &mut StdRng::seed_from_u64(seed);
        let names = ["t0", "u0", "map"];
        let mut files = names.map(|name| Some(contract(name, rng)));
        let mut policy = Policy::compile(&[], settings.clone(), &|_| Err(String::new())).policy;
        for _ in 0..12 {
            let changed = rng.random_range(0..names.len());
            files[changed] = rng.random_bool(0.9).then(|| contract(names[changed], rng));
            let contracts: Vec<_> = files.iter().flatten().cloned().collect();
            let k = if rng.random_bool(0.9) { Type::Int4 } else { Type::Int8 };
            let tables = |request: &TableRequest| Ok(table(request, &k));
            let fresh = Policy::compile(&contracts, settings.clone(), &tables);
            let reused = policy.recompile(&contracts, settings.clone(), &tables);
            let messages = [&fresh, &reused].map(|it| {
                let found = it.diagnostics.iter().chain(&it.unavailable);
                found.map(|it| it.message.clone()).collect::<Vec<_>>()
            });
            assert_eq!(messages[0], messages[1], "seed {seed}");
            policy = reused.policy;

            let (cache, mut known) = (RewriteCache::default(), Vec::new());
            let shapes = [query::query(rng, 0), SHAPES.choose(rng).unwrap().to_string()];
            for _ in 0..16 {
                let principal = principals.choose(rng).unwrap();
                let key = policy
                    .entitlement(principal, &policy_compiler::Session::at(chrono::Utc::now()));
                let number = known.iter().position(|(it, _)| *it == key).unwrap_or_else(|| {
                    known.push((key, policy.access(principal.clone())));
                    known.len() - 1
                });
                let parts = shapes.choose(rng).unwrap().split('#');
                let sql = parts
                    .map(str::to_owned)
                    .reduce(|all, part| all + LITERALS.choose(rng).unwrap() + &part)
                    .unwrap();
                let script = Script::new(&sql).unwrap();
                let (statement, user) = (script.statements().next().unwrap(), &principal.name);
                let cached = shown(cache.govern(number, statement, context, user, || {
                    known[number].1.rewrite(statement, context)
                }));
                let rewrite = fresh.policy.access(principal.clone()).rewrite(statement, context);
                let uncached = shown(rewrite.map(|it| it.apply(statement, user).unwrap()));
                assert_eq!(format!("{cached:?}"), format!("{uncached:?}"), "seed {seed}: {sql}");
                answered += usize::from(cached.is_ok());
            }
        }
    }
    assert!(answered >= 20 * seeds(16).count(), "only {answered} queries were admitted");
}
