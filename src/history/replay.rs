//! Finds the recent queries that a change would break. Nothing is run: they are only rewritten.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use pactgate_contract::principal::{Door, Principal, Session};
use pactgate_proxy::config::Config;
use pactgate_proxy::policy::{Generation, Loader, UserAccess};
use pactgate_sql::error::SqlError;
use pactgate_sql::syntax::Script;
use policy_compiler::Context;
use serde::Serialize;

use super::error::HistoryError;
use super::past::{self, Asked};

/// The log has `?` for each literal. One of these usually fits in all its places.
const STAND_INS: [&str; 4] = ["NULL", "1", "'1'", "'2000-01-01'"];

#[derive(Debug, Default, Serialize)]
pub struct Replay {
    /// Queries, distinct by text, user, purpose and door, that the base admits.
    pub replayed: usize,
    /// Those that it does not, with stand-ins for their literals.
    pub skipped: usize,
    pub broken: Vec<Broken>,
}

#[derive(Debug, Serialize)]
pub struct Broken {
    pub user: String,
    pub database: String,
    pub purpose: Option<String>,
    pub door: Door,
    pub sql: String,
    pub times: usize,
    pub sqlstate: String,
    pub message: String,
}

fn filled(sql: &str, stand_in: &str) -> String {
    let mut filled = String::new();
    for character in sql.chars() {
        if character != '?' || filled.matches('"').count() % 2 == 1 {
            filled.push(character);
            continue;
        }
        let word =
            filled.trim_end().rsplit(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
        filled += match word.to_ascii_lowercase().as_str() {
            "date" | "timestamp" | "timestamptz" => "'2000-01-01'",
            "interval" => "'1'",
            "by" => "1",
            _ => stand_in,
        };
    }
    filled
}

/// The access that a query's user has by the same door, for the same purpose, at `time`.
fn access(generation: &Generation, asked: &Asked, time: DateTime<Utc>) -> Option<UserAccess> {
    // A token's principal is known by its roles alone.
    let principal = generation
        .principal(&asked.principal)
        .unwrap_or_else(|| Principal::new(&asked.principal, &asked.roles));
    let session = Session { purpose: asked.purpose.clone(), door: asked.door(), time };
    generation.principal_access(principal, session, &asked.database)
}

fn admit(user_access: &UserAccess, asked: &Asked, sql: &str) -> Result<(), SqlError> {
    let script = Script::new(sql)?;
    let mut path = vec![user_access.schema().to_owned()];
    path.extend(asked.schemas.iter().cloned());
    script.statements().try_for_each(|statement| {
        user_access
            .access()
            .rewrite(statement, Context::new(&path, &vec![0; statement.parameter_count()]))
            .map(drop)
    })
}

/// What the candidate makes of a query. `None` if the base does not admit it.
fn verdict([old, new]: &[UserAccess; 2], asked: &Asked) -> Option<Result<(), SqlError>> {
    let recorded = asked.query.as_ref().unwrap_or(&asked.sql);
    let mut attempts = STAND_INS.iter().map(|stand_in| filled(recorded, stand_in));
    let sql = attempts.find(|sql| admit(old, asked, sql).is_ok())?;
    Some(admit(new, asked, &sql))
}

impl Replay {
    /// Replays a query once for each run of its `times` in which the same rules apply.
    fn add(&mut self, generations: [&Generation; 2], asked: Asked, times: &[DateTime<Utc>]) {
        let mut is_replayed = false;
        let mut refusal = None;
        let mut refused = 0;
        let mut rest = times;
        while let Some((first, later)) = rest.split_first() {
            let accesses = generations.map(|generation| access(generation, &asked, *first));
            let [Some(old), Some(new)] = accesses else { break };
            let both = [old, new];
            let is_alike =
                |time: &&DateTime<Utc>| both.iter().all(|side| side.access().holds_at(**time));
            let alike = later.iter().take_while(is_alike).count();
            let outcome = verdict(&both, &asked);
            is_replayed |= outcome.is_some();
            if let Some(Err(error)) = outcome {
                refusal = Some(error);
                refused += 1 + alike;
            }
            rest = later.get(alike..).unwrap_or_default();
        }
        self.replayed += usize::from(is_replayed);
        self.skipped += usize::from(!is_replayed);
        if let Some(error) = refusal {
            let door = asked.door();
            let Asked { principal: user, database, sql, purpose, .. } = asked;
            self.broken.push(Broken {
                user,
                database,
                purpose,
                door,
                sql,
                times: refused,
                sqlstate: error.state.as_str().to_owned(),
                message: error.message,
            });
        }
    }
}

/// Replays each replica's last `most` reads of a dataset, under the base and the candidate.
pub async fn run([base, candidate]: [Config; 2], most: usize) -> Result<Replay, HistoryError> {
    let old = Loader::start(base.clone(), pactgate_embedded::open).await?.1;
    let new = Loader::start(candidate, pactgate_embedded::open).await?.1;
    let mut queries = BTreeMap::<Asked, Vec<DateTime<Utc>>>::new();
    for (asked, time) in past::reads(&base, most)? {
        queries.entry(asked).or_default().push(time);
    }
    let mut replay = Replay::default();
    for (asked, mut times) in queries {
        times.sort_unstable();
        replay.add([&old, &new], asked, &times);
    }
    Ok(replay)
}
