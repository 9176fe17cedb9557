//! Asks for what a user must not get.

use std::collections::BTreeSet;

use pactgate_analysis::model::Seen;
use pactgate_engines::postgres::Reader;
use pactgate_sql::error::SqlState;
use pactgate_sql::syntax::quote_identifier;

use super::Check;
use super::rows::Hidden;
use super::subjects::Subject;
use super::tally::Tally;

/// Tells, in words that follow a name, how a reply differs from the refusal that it should be.
fn unrefused<T>(reply: Result<T, SqlState>, due: SqlState) -> Option<String> {
    match reply {
        Err(state) if state == due => None,
        Err(state) => Some(format!(
            "gives SQLSTATE {}, where what does not exist gives {}",
            state.as_str(),
            due.as_str()
        )),
        Ok(_) => Some("can be read".to_owned()),
    }
}

pub(super) async fn no_grant(subject: &Subject<'_>, reader: &mut Reader, check: &mut Check) {
    let reply =
        reader.run(&format!("SELECT 1 FROM {} WHERE false", subject.target.sql_name())).await;
    if let Some(what) = unrefused(reply, SqlState::UNDEFINED_TABLE) {
        check.fail("grant", None, format!("no grant applies, and it {what}"));
    }
}

/// Gives the columns that should be there and are not, or `None` if the dataset cannot be read.
pub(super) async fn columns(
    subject: &Subject<'_>,
    reader: &mut Reader,
    check: &mut Check,
) -> Option<BTreeSet<usize>> {
    let target = subject.target;
    let table = subject.target.sql_name();
    let shown = reader.select(&format!("SELECT * FROM {table} WHERE false"), &mut |_| ()).await;
    let failed = |state: &SqlState| {
        check.fail(
            "error",
            None,
            format!("a grant applies, and it gives SQLSTATE {}", state.as_str()),
        )
    };
    let shown: Vec<String> =
        shown.inspect_err(failed).ok()?.into_iter().map(|(name, _)| name).collect();
    let mut missing = BTreeSet::new();
    for (index, name) in subject.present().filter(|(_, name)| !shown.contains(name)) {
        check.fail("column", Some(name), "the contract shows it, and it is missing");
        missing.insert(index);
    }
    let stored = target.binding.served.0.columns.iter().map(|column| &column.name);
    let mut others: BTreeSet<&String> =
        target.rules.columns.iter().chain(stored).chain(&shown).collect();
    others.retain(|name| subject.present().all(|(_, due)| due != *name));
    for name in others {
        let sql = format!(
            "SELECT {} FROM {table} AS \"verify's probe\" WHERE false",
            quote_identifier(name)
        );
        let reply = if shown.contains(name) { Ok(()) } else { reader.run(&sql).await };
        if let Some(what) = unrefused(reply, SqlState::UNDEFINED_COLUMN) {
            check.fail(
                "column",
                Some(name),
                format!("the contract does not show it, and it {what}"),
            );
        }
    }
    Some(missing)
}

/// Asks for each measure. Gives a digest of each exact one, for engines to be compared by.
pub(super) async fn measures(
    subject: &Subject<'_>,
    sample: Option<String>,
    reader: &mut Reader,
    check: &mut Check,
) -> Vec<(usize, u64)> {
    let target = subject.target;
    let mut digests = Vec::new();
    let types = target.with_computed(&target.binding.served.1);
    for (column_id, ((name, seen), column)) in
        target.rules.columns.iter().zip(&subject.seen).zip(&types).enumerate()
    {
        if !target.rules.is_measure(column_id) {
            continue;
        }
        let filter = sample.as_deref().unwrap_or("true");
        match reader
            .rows(&format!(
                "SELECT MEASURE({}) FROM {} WHERE {filter}",
                quote_identifier(name),
                target.sql_name()
            ))
            .await
        {
            reply if *seen == Seen::Absent => {
                unrefused(reply, SqlState::UNDEFINED_COLUMN).into_iter().for_each(|what| {
                    check.fail(
                        "column",
                        Some(name),
                        format!("the contract does not show this measure, and it {what}"),
                    )
                })
            }
            Err(state) => check.fail(
                "error",
                Some(name),
                format!("this measure gives SQLSTATE {}", state.as_str()),
            ),
            Ok(_) if column.ty.is_float() => {
                check.doubt(Some(name), "a floating-point measure cannot be compared exactly")
            }
            Ok(rows) => {
                let mut tally = Tally::default();
                tally.add(rows);
                digests.push((column_id, tally.digest()));
            }
        }
    }
    digests
}

/// Divides by zero on a row that is hidden, and on none that is visible.
pub(super) async fn barrier(
    subject: &Subject<'_>,
    hidden: &Hidden,
    reader: &mut Reader,
    check: &mut Check,
) {
    let table = subject.target.sql_name();
    for (index, value) in hidden {
        let Some(name) = subject.target.rules.columns.get(*index) else { continue };
        let is_it = format!("{} = {value}", quote_identifier(name));
        let visible = format!("SELECT 1 FROM {table} WHERE {is_it} LIMIT 1");
        let trips = format!(
            "SELECT count(*) FROM {table} WHERE 1 / (CASE WHEN {is_it} THEN 0 ELSE 1 END) = 1"
        );
        let mut failures = Vec::new();
        // A row that is being written could be visible for a moment.
        while failures.len() < 6 && reader.rows(&visible).await.is_ok_and(|rows| rows.is_empty()) {
            match reader.run(&trips).await {
                Ok(()) => return check.barrier_probed = true,
                Err(state) => failures.push(state),
            }
        }
        if let Some(state) = failures.get(5) {
            check.barrier_probed = true;
            let message = format!(
                "a condition that fails only on a hidden row gives SQLSTATE {}",
                state.as_str()
            );
            return check.fail("barrier", Some(name), message);
        }
    }
}
