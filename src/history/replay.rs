//! Finds the recent queries that a change would break. Nothing is run: they are only rewritten.

use std::collections::BTreeMap;
use std::path::Path;

use pactgate_proxy::config::Config;
use pactgate_proxy::policy::{Generation, Loader};
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::Script;
use policy_compiler::Context;
use serde::Serialize;

use super::error::HistoryError;
use super::past::{self, Asked};

/// The log has `?` for each literal. One of these usually fits in all its places.
const STAND_INS: [&str; 4] = ["NULL", "1", "'1'", "'2000-01-01'"];

#[derive(Debug, Default, Serialize)]
pub struct Replay {
    /// Distinct queries by distinct users that the base admits.
    pub replayed: usize,
    /// Those that it does not, with stand-ins for their literals.
    pub skipped: usize,
    pub broken: Vec<Broken>,
}

#[derive(Debug, Serialize)]
pub struct Broken {
    pub user: String,
    pub database: String,
    pub sql: String,
    pub times: usize,
    pub sqlstate: String,
    pub message: String,
}

async fn load(config: &Config, contracts: &Path) -> Result<Generation, HistoryError> {
    let mut config = config.clone();
    config.review.required = false;
    config
        .databases
        .values_mut()
        .for_each(|database| database.contracts = vec![contracts.to_owned()]);
    Ok(Loader::start(config, pactgate_embedded::open).await?.1)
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

fn admit(generation: &Generation, asked: &Asked, sql: &str) -> Result<(), SqlError> {
    // A token's principal is known by its roles alone.
    let principal = generation.principal(&asked.principal).unwrap_or_else(|| {
        pactgate_contract::principal::Principal::new(&asked.principal, &asked.roles)
    });
    let gone = || SqlError::new(SqlState::INVALID_CATALOG_NAME, "the database is not configured");
    let user_access = generation.principal_access(principal, &asked.database).ok_or_else(gone)?;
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

/// Replays each replica's last `most` reads of a dataset.
pub async fn run(
    config: &Config,
    base: &Path,
    candidate: &Path,
    most: usize,
) -> Result<Replay, HistoryError> {
    let old = load(config, base).await?;
    let new = load(config, candidate).await?;
    let mut times = BTreeMap::new();
    let mut replay = Replay::default();
    past::reads(config, most)?.into_iter().for_each(|asked| *times.entry(asked).or_default() += 1);
    for (asked, times) in times {
        let attempts = STAND_INS
            .iter()
            .map(|stand_in| filled(asked.query.as_ref().unwrap_or(&asked.sql), stand_in));
        let Some(sql) = attempts.into_iter().find(|sql| admit(&old, &asked, sql).is_ok()) else {
            replay.skipped += 1;
            continue;
        };
        replay.replayed += 1;
        if let Err(error) = admit(&new, &asked, &sql) {
            let Asked { principal: user, database, sql, .. } = asked;
            replay.broken.push(Broken {
                user,
                database,
                sql,
                times,
                sqlstate: error.state.as_str().to_owned(),
                message: error.message,
            });
        }
    }
    Ok(replay)
}
