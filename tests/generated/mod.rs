//! Seeded property tests. `PACTGATE_SEED` picks the first seed, and `PACTGATE_CASES` how many
//! follow.

mod answers;
mod caching;
mod company;
mod documents;
mod masks;
mod policy;
mod query;
mod typed;

use pactgate_sql::syntax::{quote_identifier, quote_literal, truncate_name};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::rig::{BOTH, Database, Reply, Setup, ask};

pub fn seeds(default: u64) -> std::ops::Range<u64> {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let first = setting("PACTGATE_SEED").unwrap_or(0);
    first..first + setting("PACTGATE_CASES").unwrap_or(default)
}

/// Draws cases until there is one that a wrong answer would show in.
fn first_telling<T>(draw: impl FnMut() -> T, is_telling: fn(&T) -> bool) -> T {
    std::iter::repeat_with(draw).take(2000).find(is_telling).expect("every case is vacuous")
}

/// Without the keys that hold nothing, which are errors in a policy.
fn pruned(value: Value) -> Value {
    match value {
        Value::Array(items) => Value::Array(items.into_iter().map(pruned).collect()),
        Value::Object(members) => {
            let empty = [Value::Null, json!([]), json!({})];
            let members = members.into_iter().map(|(key, member)| (key, pruned(member)));
            Value::Object(members.filter(|(_, member)| !empty.contains(member)).collect())
        }
        scalar => scalar,
    }
}

#[track_caller]
fn assert_verified(setup: &Setup, arguments: &[&str], case: &str) {
    let (status, report) = setup.report(&[&["verify", "--strict"][..], arguments].concat());
    assert_eq!(status, 0, "{:#}\n{:#}\n{case}", report["findings"], report["unverified"]);
}

#[tokio::test]
async fn a_user_cannot_tell_the_governed_database_from_a_smaller_one() {
    let cases: Vec<policy::Case> = seeds(16).map(policy::Case::new).collect();
    let stored =
        Database::with(&cases.iter().map(|case| case.stored.as_str()).collect::<String>()).await;
    let smaller =
        Database::with(&cases.iter().map(|case| case.visible.as_str()).collect::<String>()).await;
    let mut setup = Setup::on_both(&stored).await;
    setup.config["roles"] = json!(["r0", "r1", "staff"]);
    for case in &cases {
        setup = setup.user(&case.user, &case.roles, case.attributes.clone());
        setup = case
            .contracts
            .iter()
            .fold(setup, |setup, (name, columns, block)| setup.contract(name, columns, block));
    }
    let proxy = setup.start().await;
    let (mut asked, mut with_rows) = (0, 0);
    for case in &cases {
        let clients =
            [proxy.client(&case.user, BOTH[0]).await, proxy.client(&case.user, BOTH[1]).await];
        let mut rng = StdRng::seed_from_u64(case.seed);
        for _ in 0..15 {
            let shape = query::query(&mut rng, case.seed);
            // In front of PostgreSQL it is asked again, with other literals, and then comes from
            // the cache.
            for engines in [2, 1] {
                let sql = query::filled(&shape, &mut rng);
                let expected = ask(&smaller.client, &sql).await.settled(&sql);
                for (engine, client) in BOTH.iter().zip(&clients).take(engines) {
                    let reply = ask(client, &sql).await;
                    let shown = format!("{reply:?}");
                    assert_eq!(
                        reply.settled(&sql),
                        expected,
                        "seed {} on {engine}: {sql}\n{:#?}\n{shown}",
                        case.seed,
                        case.contracts
                    );
                }
                asked += 1;
                with_rows +=
                    usize::from(matches!(expected, Reply::Rows(_, rows) if !rows.is_empty()));
            }
        }
    }
    assert!(with_rows * 4 > asked, "only {with_rows} of {asked} queries had rows to compare");
}

fn awkward_text(rng: &mut StdRng) -> String {
    const PIECES: [&str; 20] = [
        "'", "\"", "\\", "\\'", "''", "$$", "$1", "--", "/*", "*/", ";", "\n", "\r", " ", "é",
        "🙂", "%", "${x}", "E'", "a",
    ];
    let piece = |rng: &mut StdRng| match rng.random_bool(0.8) {
        true => PIECES.choose(rng).unwrap().to_string(),
        false => rng.random::<char>().max('\u{1}').to_string(),
    };
    (0..rng.random_range(1..30)).map(|_| piece(rng)).collect()
}

#[tokio::test]
async fn any_string_survives_as_a_literal_an_identifier_and_an_attribute() {
    let texts: Vec<String> =
        seeds(200).map(|seed| awkward_text(&mut StdRng::seed_from_u64(seed))).collect();
    let database = Database::with("create table t (text text)").await;
    database
        .client
        .execute("insert into t select distinct unnest($1::text[])", &[&texts])
        .await
        .unwrap();
    let setup = Setup::on_both(&database).await.contract(
        "t",
        "text",
        "grants: [{roles: [public], rows: text = any(principal.teams)}]",
    );
    let held: Vec<String> = texts.iter().step_by(2).map(|text| text.replace("${", "$${")).collect();
    let proxy = setup.user("odd", &[], json!({"teams": held})).start().await;
    let mut expected: Vec<&String> = texts.iter().step_by(2).collect();
    expected.sort();
    expected.dedup();
    for engine in BOTH {
        let client = proxy.client("odd", engine).await;
        assert_eq!(
            ask(&client, "select * from t order by 1").await.rows().iter().collect::<Vec<_>>(),
            expected
        );
        for text in &texts {
            let name = quote_identifier(text);
            for literal in [
                quote_literal(text),
                format!("'{}'", text.replace('\'', "''")),
                format!("$tag${text}$tag$"),
            ] {
                let reply = ask(
                    &client,
                    &format!("select {name}.{name} from (select {literal} as {name}) {name}"),
                )
                .await;
                assert_eq!(
                    reply,
                    Reply::Rows(vec![truncate_name(text).to_owned()], vec![text.clone()]),
                    "{engine}: {literal}"
                );
            }
        }
    }
}
