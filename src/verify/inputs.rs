//! What a subject's rules need from other tables: the rows that their subqueries read, and the keys
//! that pass their `follows`.

use std::collections::HashMap;

use pactgate_analysis::model::{
    Datum, Entitlement, Hop, Inputs, KeySet, Known, Link, Lookup, Unknown,
};
use pactgate_contract::table::TableColumn;

use super::error::ModelError;
use super::raw::{RawReads, Wanted};
use super::subjects::Subject;
use super::targets::Target;

const MAX_LOOKUP_CELLS: u64 = 2_000_000;

pub(super) const PENDING: &str = "a rule reads a value of this user that waits for a release";

/// All that is needed to judge a dataset's rows.
pub(super) struct Prepared {
    /// The columns to read: the contract's, then the keys that it does not list.
    pub columns: Vec<TableColumn>,
    pub inputs: Inputs,
}

struct Gatherer<'a> {
    subject: &'a Subject<'a>,
    raw: &'a mut RawReads,
    /// The followed datasets so far, by their ids.
    ready: HashMap<usize, Prepared>,
}

pub(super) fn data(row: &[Option<String>], columns: &[TableColumn]) -> Vec<Datum> {
    row.iter().zip(columns).map(|(cell, column)| Datum::read(cell.as_deref(), column)).collect()
}

/// Where a key's columns are among those to read. Any that is not there yet is added.
fn positions(columns: &mut Vec<TableColumn>, key: &[&TableColumn]) -> Vec<usize> {
    let mut found = Vec::new();
    for &wanted in key {
        let position = columns.iter().position(|column| column.name == wanted.name);
        found.push(position.unwrap_or(columns.len()));
        columns.extend(position.is_none().then(|| wanted.clone()));
    }
    found
}

/// `stored` is the subject's table's column for each property.
pub(super) async fn prepare(
    subject: &Subject<'_>,
    stored: &[TableColumn],
    raw: &mut RawReads,
) -> Result<Prepared, ModelError> {
    let mut gatherer = Gatherer { subject, raw, ready: HashMap::new() };
    for followed in &subject.followed {
        let target = followed.target;
        if !target.binding.is_available {
            return Err(ModelError::LookupUnavailable);
        }
        if followed.entitlement.reads_pending(subject.principal) {
            return Err(ModelError::Unevaluated(PENDING));
        }
        let prepared =
            gatherer.one(target, &followed.entitlement, &target.binding.served.1).await?;
        gatherer.ready.insert(target.id, prepared);
    }
    gatherer.one(subject.target, &subject.entitlement, stored).await
}

impl Gatherer<'_> {
    async fn one(
        &mut self,
        target: &Target<'_>,
        entitlement: &Entitlement<'_>,
        stored: &[TableColumn],
    ) -> Result<Prepared, ModelError> {
        let mut columns = stored.to_vec();
        let mut inputs = Inputs::default();
        for name in entitlement.lookups() {
            let lookup = self.lookup(target.binding.schema, name).await?;
            inputs.lookups.insert(name.to_vec(), lookup);
        }
        for follows in entitlement.follows() {
            let chain = target.chain(follows)?;
            let Some(first) = chain.first() else { continue };
            let own = positions(&mut columns, &first.own);
            let keys = self.linked(chain).await?;
            inputs.links.push(Link { follows: follows.clone(), own, keys });
        }
        Ok(Prepared { columns, inputs })
    }

    /// The dataset that a rule in `schema` calls by this name, as it is stored now.
    async fn lookup(&mut self, schema: &str, name: &[String]) -> Result<Lookup, ModelError> {
        let site = self.subject.site;
        let found = match name {
            [name] => site.named(schema, name),
            [.., schema, name] => site.named(schema, name),
            [] => None,
        };
        let target = found.ok_or(ModelError::LookupUnavailable)?;
        let (table, columns) =
            target.binding.current.as_ref().ok_or(ModelError::LookupUnavailable)?;
        let count = self.raw.count(site, target, table).await?;
        if count.saturating_mul(columns.len() as u64) > MAX_LOOKUP_CELLS {
            return Err(ModelError::LookupTooLarge(MAX_LOOKUP_CELLS));
        }
        let wanted = Wanted { target, table, columns: Some(columns.as_slice()), sample: None };
        let mut rows = Vec::new();
        let mut take = |row: &[Option<String>]| rows.push(data(row, columns));
        self.raw.read(site, wanted, &mut take).await?;
        Ok(Lookup { columns: target.rules.columns.clone(), rows })
    }

    /// The values of a chain's first key that lead to a visible row. It is worked out from the end.
    async fn linked(&mut self, chain: &[Hop<'_>]) -> Result<KeySet, ModelError> {
        let Some((last, before)) = chain.split_last() else { return Ok(KeySet::default()) };
        let mut keys = self.visible(last).await?;
        let mut onward = last;
        for hop in before.iter().rev() {
            let mut columns = Vec::new();
            let theirs = positions(&mut columns, &hop.theirs);
            let own = positions(&mut columns, &onward.own);
            let further = keys;
            let mut passes = |row: &[Datum]| -> Known<bool> { Ok(further.contains(row, &own)) };
            keys = gather(self.subject, hop, (&columns, &theirs), self.raw, &mut passes).await?;
            onward = hop;
        }
        Ok(keys)
    }

    /// The keys of the rows that the subject can see at the end of a chain.
    async fn visible(&mut self, last: &Hop<'_>) -> Result<KeySet, ModelError> {
        let subject = self.subject;
        let followed = subject.followed.iter().find(|held| held.target.id == last.to.id);
        let (followed, prepared) =
            followed.zip(self.ready.get(&last.to.id)).ok_or(ModelError::LookupUnavailable)?;
        if !followed.entitlement.has_grant() {
            return Ok(KeySet::default());
        }
        let mut columns = prepared.columns.clone();
        let theirs = positions(&mut columns, &last.theirs);
        let mut evaluator = subject.evaluator();
        let mut passes =
            |row: &[Datum]| followed.entitlement.admits(row, &mut evaluator, &prepared.inputs);
        gather(subject, last, (&columns, &theirs), self.raw, &mut passes).await
    }
}

/// Reads `columns` of the table that a hop leads to, at the snapshot that it is served at. It gives
/// the values in the positions `key` of each row that passes.
async fn gather(
    subject: &Subject<'_>,
    hop: &Hop<'_>,
    (columns, key): (&[TableColumn], &[usize]),
    raw: &mut RawReads,
    passes: &mut (dyn FnMut(&[Datum]) -> Known<bool> + Send),
) -> Result<KeySet, ModelError> {
    let target = subject.site.after(hop)?;
    let mut keys = KeySet::default();
    let mut failure = None::<Unknown>;
    let mut take = |row: &[Option<String>]| {
        if failure.is_none() {
            let row = data(row, columns);
            failure = match passes(&row) {
                Ok(true) => keys.insert(&row, key).err(),
                outcome => outcome.err(),
            };
        }
    };
    let wanted = Wanted { target, table: hop.to.table, columns: Some(columns), sample: None };
    raw.read(subject.site, wanted, &mut take).await?;
    failure.map_or(Ok(keys), |unknown| Err(unknown.into()))
}
