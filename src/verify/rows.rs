//! Compares the rows that a user gets with those that the model gives.

use std::collections::{BTreeMap, BTreeSet};

use pactgate_analysis::model::{CUSTOM_MASK, Cell, Datum, Seen, UNEVALUATED, Unknown};
use pactgate_contract::table::{Table, TableColumn};
use pactgate_engines::postgres::Reader;
use pactgate_sql::error::SqlState;
use pactgate_sql::functions::Mask;
use pactgate_sql::syntax::{quote_identifier, quote_literal};

use super::Check;
use super::engines::EngineAnswer;
use super::error::ModelError;
use super::inputs::{self, Prepared, data};
use super::raw::{RawReads, Wanted};
use super::subjects::{Picked, Subject};
use super::tally::Tally;

/// How often a difference must show, while the stored rows behind it stay the same, to count.
const ATTEMPTS: usize = 6;
const FEWEST_SAMPLED: u64 = 3;
const MAX_HIDDEN_VALUES: usize = 8;

/// Clear columns, each with its value in some hidden row, as SQL.
pub(super) type Hidden = Vec<(usize, String)>;

/// Some rows, whole and column by column.
#[derive(Default)]
struct Tallies {
    rows: Tally,
    columns: BTreeMap<usize, Tally>,
}

#[derive(Default)]
struct Modelled {
    visible: Tallies,
    /// The visible rows with no mask, and the number of cells of each column that are not NULL.
    unmasked: BTreeMap<usize, (Tally, u64)>,
    stored: Tally,
    hidden: Hidden,
}

struct Comparison<'a> {
    subject: &'a Subject<'a>,
    sample: Option<&'a Picked>,
    columns: Vec<(usize, &'a String)>,
    /// The columns whose cells the model cannot give.
    unknown: BTreeMap<usize, &'static str>,
}

impl Tallies {
    fn add(&mut self, cells: Vec<(usize, String)>, unknown: &BTreeMap<usize, &str>) {
        self.rows.add(
            cells.iter().filter(|(index, _)| !unknown.contains_key(index)).collect::<Vec<_>>(),
        );
        cells
            .into_iter()
            .for_each(|(index, cell)| self.columns.entry(index).or_default().add(cell));
    }
}

impl Comparison<'_> {
    /// Reads the table raw, and has the model work out what the user should see of it.
    async fn model(
        &mut self,
        (table, stored): (&Table, &[TableColumn]),
        raw: &mut RawReads,
    ) -> Result<Modelled, ModelError> {
        let subject = self.subject;
        let Subject { site, target, entitlement, seen, .. } = subject;
        let key = site.config.mask_key.as_ref().map_or(&[][..], |key| key.expose().as_bytes());
        let typed = target.with_computed(stored);
        let picked = self.sample;
        let Prepared { columns, inputs } = inputs::prepare(subject, stored, raw).await?;
        let sample = picked.and_then(|picked| Some((stored.get(picked.column)?, &picked.sample)));
        let read = Wanted { target, table, columns: Some(columns.as_slice()), sample };
        loop {
            let mut evaluator = subject.evaluator();
            let mut modelled = Modelled::default();
            let mut failure = None;
            let known_before = self.unknown.len();
            let mut take = |row: &[Option<String>]| {
                if failure.is_none() && picked.is_none_or(|picked| picked.takes(row)) {
                    let mut row = data(row, &columns);
                    let cells =
                        entitlement.row(&row, (&typed, seen), &mut evaluator, (&inputs, key));
                    row.truncate(stored.len());
                    match cells {
                        Ok(cells) => self.take(&mut modelled, &row, cells),
                        Err(unknown) => failure = Some(unknown),
                    }
                }
            };
            let outcome = raw.read(site, read, &mut take).await;
            outcome.map_err(ModelError::Table)?;
            match failure {
                Some(Unknown(reason)) => return Err(ModelError::Unevaluated(reason)),
                // Earlier rows were tallied with a column that must be left out.
                None if self.unknown.len() > known_before => {}
                None => return Ok(modelled),
            }
        }
    }

    fn take(&mut self, modelled: &mut Modelled, stored: &[Datum], cells: Option<Vec<Cell>>) {
        modelled.stored.add(stored.iter().map(Datum::canonical).collect::<Vec<_>>());
        let Some(cells) = cells else {
            let clear = self
                .columns
                .iter()
                .filter(|(index, _)| self.subject.seen.get(*index) == Some(&Seen::Clear));
            let values = clear.filter_map(|(index, _)| match stored.get(*index)? {
                Datum::Int(number) => Some((*index, number.to_string())),
                Datum::Text(text) => Some((*index, quote_literal(text))),
                _ => None,
            });
            let room = MAX_HIDDEN_VALUES - modelled.hidden.len();
            return modelled.hidden.extend(values.take(room));
        };
        let mut known = Vec::new();
        for &(index, _) in &self.columns {
            if let Some(value) = stored.get(index) {
                let (unmasked, present) = modelled.unmasked.entry(index).or_default();
                unmasked.add(value.canonical());
                *present += u64::from(*value != Datum::Null);
            }
            match cells.get(index) {
                Some(Ok(cell)) => known.push((index, cell.canonical())),
                Some(Err(Unknown(reason))) => drop(self.unknown.insert(index, reason)),
                None => {}
            }
        }
        modelled.visible.add(known, &self.unknown);
    }

    /// Reads the dataset as the user.
    async fn observe(&self, reader: &mut Reader) -> Result<Tallies, SqlState> {
        let target = self.subject.target;
        let mut tallies = Tallies::default();
        let typed = target.with_computed(&target.binding.served.1);
        let names = self.columns.iter().map(|(_, name)| quote_identifier(name));
        let sql = format!(
            "SELECT {} FROM {} WHERE {}",
            names.chain(["1".to_owned()]).collect::<Vec<_>>().join(", "),
            target.sql_name(),
            self.sample.map_or("true", |picked| &picked.sql)
        );
        let mut take = |row: &[Option<String>]| {
            let cells = self.columns.iter().zip(row).filter_map(|((index, _), cell)| {
                Some((*index, Datum::read(cell.as_deref(), typed.get(*index)?).canonical()))
            });
            tallies.add(cells.collect(), &self.unknown);
        };
        let outcome = reader.select(&sql, &mut take).await;
        outcome.map(|_| tallies)
    }

    /// Says what a difference that has stayed consists of.
    async fn name_difference(
        &mut self,
        modelled: &Modelled,
        observed: &Tallies,
        raw: &mut RawReads,
        check: &mut Check,
    ) {
        let binding = self.subject.target.binding;
        if let (Some(snapshot), Some((table, stored))) =
            (binding.served.0.snapshot, &binding.current)
            && let Ok(now) = self.model((*table, stored.as_slice()), raw).await
            && now.visible.rows == observed.rows
        {
            return check.fail(
                "pin",
                None,
                format!("it shows today's rows, not those of snapshot {snapshot}"),
            );
        }
        let due = modelled.visible.rows.count();
        let got = observed.rows.count();
        if due != got {
            check.fail(
                "rows",
                None,
                format!("it shows {}, and the contract allows {due}", super::counted_rows(got)),
            );
        }
        let none = Tally::default();
        let mut differing = Vec::new();
        for &(index, name) in
            self.columns.iter().filter(|(index, _)| !self.unknown.contains_key(index))
        {
            let [expected, shown] = [&modelled.visible, observed]
                .map(|tallies| tallies.columns.get(&index).unwrap_or(&none));
            // Each row too many accounts for one cell too many.
            if shown.beyond(expected) > got.saturating_sub(due) {
                let is_raw = modelled.unmasked.get(&index).is_some_and(|(raw, _)| raw == shown);
                differing.push((
                    name,
                    self.subject.seen.get(index).unwrap_or(&Seen::Absent),
                    is_raw,
                ));
            }
        }
        let other_rows = differing.iter().any(|(_, seen, _)| **seen == Seen::Clear);
        if due == got && differing.is_empty() {
            check.fail("rows", None, "its cells are in other rows than the contract gives");
        }
        for (name, seen, is_raw) in differing {
            match (is_raw, other_rows) {
                (true, _) => check.fail(
                    "mask",
                    Some(name),
                    format!("it is shown in clear, and the contract says: {seen}"),
                ),
                (_, true) => {
                    check.fail("rows", Some(name), "it has values that the contract does not give")
                }
                _ => check.fail(
                    "mask",
                    Some(name),
                    format!("it is not masked as the contract says: {seen}"),
                ),
            }
        }
    }

    /// Judges the columns that the model cannot give. A salted digest must at least differ from the
    /// stored values.
    fn judge_unknown(&self, modelled: &Modelled, observed: &Tallies, check: &mut Check) {
        for &(index, name) in &self.columns {
            let Some(reason) = self.unknown.get(&index) else { continue };
            let is_raw = |(raw, present): &(Tally, u64)| {
                *present > 0 && observed.columns.get(&index) == Some(raw)
            };
            // A custom mask can leave a value as it is, and so can one on fields or by type.
            let changes = |name: &String| match Unknown(reason).is_salted() {
                true => name != CUSTOM_MASK,
                false => Mask::ALL.iter().any(|mask| mask.name() == name.as_str()),
            };
            match self.subject.seen.get(index) {
                Some(seen @ Seen::Masked(masks))
                    if masks.iter().all(changes)
                        && modelled.unmasked.get(&index).is_some_and(is_raw) =>
                {
                    check.fail(
                        "mask",
                        Some(name),
                        format!("it is shown in clear, and the contract says: {seen}"),
                    )
                }
                _ => check.doubt(Some(name), reason),
            }
        }
    }

    /// Judges a table that the model could not go through.
    async fn judge_unread(&self, error: &ModelError, reader: &mut Reader, check: &mut Check) {
        if error.is_unfilled() && !self.observe(reader).await.is_ok_and(|got| got.rows.count() > 0)
        {
            check.rows = Some(0);
        } else {
            check.doubt(None, &error.to_string());
        }
    }

    async fn run(
        &mut self,
        raw: &mut RawReads,
        reader: &mut Reader,
        check: &mut Check,
    ) -> Option<(EngineAnswer, Hidden)> {
        let mut suspect = None::<BTreeSet<usize>>;
        let mut first = None::<Tally>;
        for attempt in 1..=ATTEMPTS {
            if attempt > 1 {
                raw.forget();
            }
            let (table, stored) = &self.subject.target.binding.served;
            let modelled = match self.model((*table, stored.as_slice()), raw).await {
                Ok(modelled) => modelled,
                Err(error) => {
                    self.judge_unread(&error, reader, check).await;
                    return None;
                }
            };
            let observed = self.observe(reader).await;
            let failed = |state: &SqlState| {
                check.fail("error", None, format!("reading it gives SQLSTATE {}", state.as_str()))
            };
            let observed = observed.inspect_err(failed).ok()?;
            // A sample in which the user has next to no rows would prove nothing of their masks.
            if self.sample.is_some() && modelled.visible.rows.count() < FEWEST_SAMPLED {
                self.sample = None;
                check.sample = None;
                return Box::pin(self.run(raw, reader, check)).await;
            }
            let due = &modelled.visible.rows;
            let differing = modelled.visible.rows.differing(&observed.rows);
            let written = first.get_or_insert_with(|| due.clone()).differing(due);
            let still = suspect.get_or_insert_with(|| differing.clone());
            still.retain(|bucket| differing.contains(bucket) && !written.contains(bucket));
            match (differing.is_empty(), still.is_empty()) {
                (true, _) => {}
                _ if attempt < ATTEMPTS => continue,
                (_, true) => {
                    check.doubt(None, "some rows changed at every read; no other row differs")
                }
                _ => self.name_difference(&modelled, &observed, raw, check).await,
            }
            check.rows = Some(observed.rows.count());
            self.judge_unknown(&modelled, &observed, check);
            let is_repeatable =
                |index: &usize| matches!(self.unknown.get(index), None | Some(&UNEVALUATED));
            let shown = observed.columns.iter().filter(|(index, _)| is_repeatable(index));
            let answer = EngineAnswer {
                stored: differing
                    .is_empty()
                    .then(|| (modelled.stored.digest(), observed.rows.digest())),
                shown: shown.map(|(index, tally)| (*index, tally.digest())).collect(),
            };
            return Some((answer, modelled.hidden));
        }
        None
    }
}

/// Compares one user's rows. `missing` are the columns already reported as absent.
pub(super) async fn compare(
    subject: &Subject<'_>,
    sample: Option<&Picked>,
    missing: BTreeSet<usize>,
    raw: &mut RawReads,
    reader: &mut Reader,
    check: &mut Check,
) -> Option<(EngineAnswer, Hidden)> {
    let sample = sample.filter(|picked| !missing.contains(&picked.column));
    check.sample = sample.map(|picked| picked.sql.clone());
    let unknown = BTreeMap::new();
    let columns = subject.present().filter(|(index, _)| !missing.contains(index)).collect();
    Comparison { subject, sample, columns, unknown }.run(raw, reader, check).await
}
