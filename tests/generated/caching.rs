//! Whatever is reused, from the rewrite cache or from an earlier policy, equals what is made
//! afresh.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use chrono::{DateTime, TimeZone, Utc};
use pactgate_contract::odcs::Contract;
use pactgate_contract::principal::{Door, Principal, Session};
use pactgate_contract::table::{Table, TableColumn, TableRequest};
use pactgate_proxy::policy::RewriteCache;
use pactgate_sql::error::SqlError;
use pactgate_sql::syntax::Script;
use pactgate_sql::value::{Type, Value};
use policy_compiler::{
    Access, Company, Context, Dialect, DocumentLimits, Entitlement, Governed, Policy, PolicyFile,
    Settings, Vocabulary,
};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::{query, seeds};
use crate::rig::dataset;

const COLUMNS: &str = "id; team; k; code; size; word; amount";
const RULES: [&str; 14] = [
    "",
    "rows: team = principal.team",
    "rows: 'word <> principal.name', masks: {word: show-first-4}",
    "when: \"principal.team = 'red'\", hide: [amount]",
    "rows: team in (select team from map)",
    "rows: id in (select k from u0)",
    "rows: nothing > 1",
    "when: session.purpose is distinct from 'fraud'",
    "rows: word = session.purpose",
    "when: session.door = 'sql'",
    "masks: {word: {sql: session.door}}",
    "from: '2022-01-01T00:00:00Z'",
    "until: '2026-01-01T00:00:00Z'",
    "when: now() > date '2023-01-01'",
];
/// The one rule of a policy file.
const COMPANY_RULES: [&str; 6] = [
    "grants: [{roles: [r1], datasets: '*', until: '2022-01-01T00:00:00Z'}]",
    "restrictions: [{datasets: [u0], rows: id > 1}]",
    "restrictions: [{datasets: [t0], follows: u0}]",
    "restrictions: [{when: session.purpose = 'fraud', masks: {id: replace-with-null}}]",
    "restrictions: [{when: session.door = 'mcp', masks: {id: replace-with-null}}]",
    "restrictions: [{when: now() < date '2023-01-01', masks: {id: replace-with-null}}]",
];
/// No grant begins or ends between the middle two, so only a `when` tells them apart.
const YEARS: [i32; 4] = [2020, 2022, 2024, 2026];
const PURPOSES: [Option<&str>; 3] = [None, Some("fraud"), Some("marketing")];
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
    let columns = match name {
        "t0" => columns.replace("; k;", "; name: k, relationships: [{to: u0.id}];"),
        _ => columns.to_owned(),
    };
    Arc::new(Contract::read(name, dataset(name, &columns, &block).as_bytes()).0.unwrap())
}

fn company(rng: &mut StdRng) -> Company {
    let text = format!("version: 1\n{}", COMPANY_RULES.choose(rng).unwrap());
    let (file, _) = PolicyFile::read("company.yaml", text.as_bytes(), DocumentLimits::default());
    Company::of(vec![Arc::new(file.unwrap())]).0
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

fn filled(shapes: &[String], rng: &mut StdRng) -> String {
    let parts = shapes.choose(rng).unwrap().split('#').map(str::to_owned);
    parts.reduce(|all, part| all + LITERALS.choose(rng).unwrap() + &part).unwrap()
}

fn shown(governed: Result<Governed, SqlError>) -> String {
    let shown = governed.map(|governed| {
        let record = (governed.recorded_sql(), governed.recorded_datasets(&[]));
        let keyed =
            governed.parameterised().map(|keyed| (&*keyed.sql, &keyed.types, &keyed.values));
        let sent = (governed.sql(), keyed);
        format!("{sent:?} {record:?} {:?}", governed.notices())
    });
    format!("{shown:?}")
}

/// What differs from one statement to the next. It is one thing, so that no other part of the key
/// can make up for one that is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Nothing,
    Principal,
    Purpose,
    Door,
    Time,
}

const CHANGES: [Change; 5] =
    [Change::Nothing, Change::Principal, Change::Purpose, Change::Door, Change::Time];

#[derive(Clone, Debug)]
struct Asker {
    principal: Principal,
    session: Session,
}

fn principal(rng: &mut StdRng) -> Principal {
    let all = [("a", "r0", "red"), ("b", "r0", "red"), ("c", "r0", "blue"), ("d", "r1", "red")];
    let (name, role, team) = *all.choose(rng).unwrap();
    let mut principal = Principal::new(name, &[role]);
    principal.attributes.insert("team".to_owned(), Value::Text(team.to_owned()));
    principal
}

fn time(rng: &mut StdRng) -> DateTime<Utc> {
    Utc.with_ymd_and_hms(*YEARS.choose(rng).unwrap(), 1, 1, 0, 0, 0).unwrap()
}

impl Asker {
    fn change(&mut self, change: Change, rng: &mut StdRng) {
        match change {
            Change::Nothing => {}
            Change::Principal => self.principal = principal(rng),
            Change::Purpose => {
                self.session.purpose = PURPOSES.choose(rng).unwrap().map(str::to_owned);
            }
            Change::Door if self.session.door == Door::Sql => self.session.door = Door::Mcp,
            Change::Door => self.session.door = Door::Sql,
            Change::Time => self.session.time = time(rng),
        }
    }

    fn access(&self, policy: &Arc<Policy>) -> Arc<Access> {
        policy.access_in(self.principal.clone(), self.session.clone())
    }
}

/// Accesses as the proxy keeps them, each with its number in the cache's keys.
#[derive(Default)]
struct Accesses {
    known: HashMap<Entitlement, (usize, Arc<Access>)>,
    /// That of the last statement. A session keeps it for as long as it holds.
    held: Option<(usize, Arc<Access>)>,
}

impl Accesses {
    fn of(&mut self, policy: &Arc<Policy>, asker: &Asker, change: Change) -> (usize, Arc<Access>) {
        if let Some((number, access)) = &self.held
            && matches!(change, Change::Nothing | Change::Time)
            && access.holds_at(asker.session.time)
        {
            return (*number, Arc::clone(access));
        }
        let key = policy.entitlement(&asker.principal, &asker.session);
        let next = self.known.len();
        let found = self.known.entry(key).or_insert_with(|| (next, asker.access(policy))).clone();
        self.held = Some(found.clone());
        found
    }
}

#[test]
fn a_cached_rewrite_equals_a_fresh_one_across_principals_sessions_literals_and_reloads() {
    let mut settings = Settings::new("test");
    settings.dialect = Some(Dialect::Postgres(Vocabulary::default()));
    settings.attributes = Some([("team".to_owned(), Type::Text)].into());
    let path = ["public".to_owned()];
    let context = Context::new(&path, &[]);
    let mut answered = 0;
    // The changes that have been seen to alter a rewrite.
    let mut mattered = BTreeSet::new();
    for seed in seeds(16) {
        let rng = &mut StdRng::seed_from_u64(seed);
        let names = ["t0", "u0", "map"];
        let mut files = names.map(|name| Some(contract(name, rng)));
        let mut settings = settings.clone();
        let mut policy = Policy::compile(&[], settings.clone(), &|_| Err(String::new())).policy;
        let mut asker = Asker { principal: principal(rng), session: Session::at(time(rng)) };
        for _ in 0..12 {
            let changed = rng.random_range(0..names.len());
            files[changed] = rng.random_bool(0.9).then(|| contract(names[changed], rng));
            if rng.random_bool(0.25) {
                settings.company = company(rng);
            }
            let contracts: Vec<_> = files.iter().flatten().cloned().collect();
            let k = if rng.random_bool(0.9) { Type::Int4 } else { Type::Int8 };
            let tables = |request: &TableRequest| Ok(table(request, &k));
            let fresh = Policy::compile(&contracts, settings.clone(), &tables);
            let reused = policy.recompile(&contracts, settings.clone(), &tables);
            let messages = [&fresh, &reused].map(|compiled| {
                let found = compiled.diagnostics.iter().chain(&compiled.unavailable);
                found.map(|diagnostic| diagnostic.message.clone()).collect::<Vec<_>>()
            });
            assert_eq!(messages[0], messages[1], "seed {seed}");
            policy = reused.policy;

            let cache = RewriteCache::default();
            let mut accesses = Accesses::default();
            let shapes = [query::query(rng, 0), SHAPES.choose(rng).unwrap().to_string()];
            for _ in 0..16 {
                let before = asker.clone();
                let change = *CHANGES.choose(rng).unwrap();
                asker.change(change, rng);
                let sql = filled(&shapes, rng);
                let script = Script::new(&sql).unwrap();
                let statement = script.statements().next().unwrap();
                let user = &asker.principal.name;
                let (number, access) = accesses.of(&policy, &asker, change);
                let rewrite = || access.rewrite(statement, context);
                let cached = cache.govern(number, statement, context, user, rewrite);
                answered += usize::from(cached.is_ok());

                let uncached = |asker: &Asker| {
                    let rewrite = asker.access(&fresh.policy).rewrite(statement, context);
                    shown(rewrite.map(|rewrite| rewrite.apply(statement, user).unwrap()))
                };
                let expected = uncached(&asker);
                assert_eq!(shown(cached), expected, "seed {seed}, {asker:?}: {sql}");
                let is_open = change != Change::Nothing && !mattered.contains(&change);
                if is_open && uncached(&before) != expected {
                    mattered.insert(change);
                }
            }
        }
    }
    let cases = seeds(16).count();
    assert!(answered >= 20 * cases, "only {answered} queries were admitted");
    // With few seeds, chance may leave one out.
    assert!(
        cases < 8 || mattered.len() == CHANGES.len() - 1,
        "only {mattered:?} altered a rewrite"
    );
}
