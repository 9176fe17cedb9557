//! Compares the rows that a user gets with those that the model gives.

use std::collections::{BTreeMap, BTreeSet};

use pactgate_analysis::model::{Cell, Datum, Lookup, Lookups, Seen, Unknown};
use pactgate_contract::table::{Table, TableColumn};
use pactgate_engines::postgres::Reader;
use pactgate_sql::syntax::{quote_identifier, quote_literal};
use pactgate_sql::value::Type;

use super::engines::EngineAnswer;
use super::raw::{self, Wanted};
use super::subjects::Picked;
use super::tally::Tally;
use super::{Check, Subject};

/// A difference counts only if it is there this often, while the stored rows behind it stay the
/// same.
const ATTEMPTS: usize = 6;
const MAX_LOOKUP_CELLS: u64 = 2_000_000;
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

fn data(row: &[Option<String>], columns: &[TableColumn]) -> Vec<Datum> {
    row.iter().zip(columns).map(|(cell, column)| Datum::read(cell.as_deref(), column)).collect()
}

async fn lookups(subject: &Subject<'_>) -> Result<Lookups, String> {
    let (target, mut lookups) = (subject.target, Lookups::new());
    for name in subject.entitlement.lookups() {
        let own = target.binding.schema;
        let found = target.database.1.policy.bindings().find(|it| match name {
            [name] => (it.schema, it.name) == (own, name),
            [.., schema, name] => (it.schema, it.name) == (schema, name),
            [] => false,
        });
        let Some((binding, (table, columns))) =
            found.as_ref().and_then(|it| Some((it, it.current.as_ref()?)))
        else {
            return Err("a rule reads a dataset that is unavailable".to_owned());
        };
        if raw::count(target, binding, table).await?.saturating_mul(columns.len() as u64)
            > MAX_LOOKUP_CELLS
        {
            return Err(format!("a rule reads a dataset of over {MAX_LOOKUP_CELLS} cells"));
        }
        let (read, mut rows) =
            (Wanted { dataset: binding, table, columns: Some(columns), sample: None }, Vec::new());
        raw::read(target, read, &mut |row| rows.push(data(row, columns))).await?;
        let columns = pactgate_analysis::model::Rules::of(binding.contract, binding.object).columns;
        lookups.insert(name.to_vec(), Lookup { columns, rows });
    }
    Ok(lookups)
}

impl Comparison<'_> {
    /// Reads the table raw. The error says why the model cannot tell which rows are visible.
    async fn model(
        &mut self,
        (table, stored): &(&Table, Vec<TableColumn>),
    ) -> Result<Modelled, String> {
        let Subject { target, principal, entitlement, seen } = self.subject;
        let key = target.config.mask_key.as_ref().map_or(&[][..], |key| key.expose().as_bytes());
        let typed = target.with_computed(stored);
        let (picked, lookups) = (self.sample, lookups(self.subject).await?);
        let sample = picked.and_then(|it| Some((stored.get(it.column)?, &it.sample)));
        let read = Wanted { dataset: &target.binding, table, columns: Some(stored), sample };
        loop {
            let (mut evaluator, mut modelled, mut failure) =
                (target.evaluator(principal), Modelled::default(), None);
            let known_before = self.unknown.len();
            let mut take = |row: &[Option<String>]| {
                if failure.is_none() && picked.is_none_or(|it| it.takes(row)) {
                    let row = data(row, stored);
                    match entitlement.row(&row, (&typed, seen), &mut evaluator, (&lookups, key)) {
                        Ok(cells) => self.take(&mut modelled, &row, cells),
                        Err(unknown) => failure = Some(unknown),
                    }
                }
            };
            let outcome = raw::read(target, read, &mut take).await;
            outcome.map_err(|reason| format!("its table cannot be read: {reason}"))?;
            match failure {
                Some(Unknown(reason)) => return Err(reason.to_owned()),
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
    async fn observe(&self, reader: &mut Reader) -> Result<Tallies, String> {
        let (target, mut tallies) = (self.subject.target, Tallies::default());
        let typed = target.with_computed(&target.binding.served.1);
        let names = self.columns.iter().map(|(_, name)| quote_identifier(name));
        let sql = format!(
            "SELECT {} FROM {} WHERE {}",
            names.chain(["1".to_owned()]).collect::<Vec<_>>().join(", "),
            target.sql_name(),
            self.sample.map_or("true", |it| &it.sql)
        );
        let mut take = |row: &[Option<String>]| {
            let cells = self.columns.iter().zip(row).filter_map(|((index, _), cell)| {
                Some((*index, Datum::read(cell.as_deref(), typed.get(*index)?).canonical()))
            });
            tallies.add(cells.collect(), &self.unknown);
        };
        let outcome = reader.select(&sql, &mut take).await;
        outcome
            .map(|_| tallies)
            .map_err(|state| format!("reading it gives SQLSTATE {}", state.as_str()))
    }

    /// Says what a difference that has stayed consists of.
    async fn name_difference(
        &mut self,
        modelled: &Modelled,
        observed: &Tallies,
        check: &mut Check,
    ) {
        let binding = &self.subject.target.binding;
        if let (Some(snapshot), Some(current)) = (binding.served.0.snapshot, &binding.current)
            && self.model(current).await.is_ok_and(|now| now.visible.rows == observed.rows)
        {
            return check.fail(
                "pin",
                None,
                format!("it shows today's rows, not those of snapshot {snapshot}"),
            );
        }
        let (due, got) = (modelled.visible.rows.count(), observed.rows.count());
        if due != got {
            check.fail("rows", None, format!("it shows {got} rows, and the contract allows {due}"));
        }
        let (none, mut differing) = (Tally::default(), Vec::new());
        for &(index, name) in
            self.columns.iter().filter(|(index, _)| !self.unknown.contains_key(index))
        {
            let [expected, shown] =
                [&modelled.visible, observed].map(|it| it.columns.get(&index).unwrap_or(&none));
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

    /// A salted digest cannot be worked out, but it must differ from the stored values.
    fn judge_unknown(&self, modelled: &Modelled, observed: &Tallies, check: &mut Check) {
        for &(index, name) in &self.columns {
            let Some(reason) = self.unknown.get(&index) else { continue };
            let is_raw = |(raw, present): &(Tally, u64)| {
                *present > 0 && observed.columns.get(&index) == Some(raw)
            };
            match self.subject.seen.get(index) {
                Some(seen @ Seen::Masked(masks))
                    if !masks.contains(&"custom mask")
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

    async fn run(
        &mut self,
        reader: &mut Reader,
        check: &mut Check,
    ) -> Option<(EngineAnswer, Hidden)> {
        let (mut suspect, mut first) = (None::<BTreeSet<usize>>, None::<Tally>);
        for attempt in 1..=ATTEMPTS {
            let modelled = self.model(&self.subject.target.binding.served).await;
            let modelled = modelled.inspect_err(|reason| check.doubt(None, reason)).ok()?;
            let observed =
                self.observe(reader).await.inspect_err(|it| check.fail("error", None, it)).ok()?;
            // A sample in which the user has next to no rows would prove nothing of their masks.
            if self.sample.is_some() && modelled.visible.rows.count() < FEWEST_SAMPLED {
                (self.sample, check.sample) = (None, None);
                return Box::pin(self.run(reader, check)).await;
            }
            let (due, differing) =
                (&modelled.visible.rows, modelled.visible.rows.differing(&observed.rows));
            let written = first.get_or_insert_with(|| due.clone()).differing(due);
            let still = suspect.get_or_insert_with(|| differing.clone());
            still.retain(|bucket| differing.contains(bucket) && !written.contains(bucket));
            match (differing.is_empty(), still.is_empty()) {
                (true, _) => {}
                _ if attempt < ATTEMPTS => continue,
                (_, true) => {
                    check.doubt(None, "some rows changed at every read; no other row differs")
                }
                _ => self.name_difference(&modelled, &observed, check).await,
            }
            check.rows = Some(observed.rows.count());
            self.judge_unknown(&modelled, &observed, check);
            let is_repeatable = |index: &usize| {
                matches!(
                    self.unknown.get(index),
                    None | Some(&pactgate_analysis::model::UNEVALUATED)
                )
            };
            let shown = observed.columns.iter().filter(|(index, _)| is_repeatable(index));
            let reading = EngineAnswer {
                stored: differing
                    .is_empty()
                    .then(|| (modelled.stored.digest(), observed.rows.digest())),
                shown: shown.map(|(index, tally)| (*index, tally.digest())).collect(),
            };
            return Some((reading, modelled.hidden));
        }
        None
    }
}

/// `missing` are the columns that the proxy lacks, which have been reported.
pub(super) async fn compare(
    subject: &Subject<'_>,
    sample: Option<&Picked>,
    missing: BTreeSet<usize>,
    reader: &mut Reader,
    check: &mut Check,
) -> Option<(EngineAnswer, Hidden)> {
    let sample = sample.filter(|it| !missing.contains(&it.column));
    check.sample = sample.map(|it| it.sql.clone());
    let stored = subject.target.binding.served.1.iter().enumerate();
    let nested = stored.filter(|(_, it)| it.ty == Type::Jsonb && it.stored_as.is_some());
    let unknown = nested
        .map(|(index, _)| (index, "a nested value cannot be read raw on this engine"))
        .collect();
    let columns = subject.present().filter(|(index, _)| !missing.contains(index)).collect();
    Comparison { subject, sample, columns, unknown }.run(reader, check).await
}
