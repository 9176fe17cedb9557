//! What an entitlement makes of one stored row.

use pactgate_contract::odcs::Follows;
use pactgate_contract::table::TableColumn;
use pactgate_sql::syntax::truncate_name;
use pactgate_sql::value::Type;

use super::effect::Effect;
use super::evaluate::Scope;
use super::rules::ParsedRule;
use super::{Datum, Entitlement, Evaluator, KeySet, Known, Lookups, Seen, Term, UNSUPPORTED};

pub type Cell = Known<Datum>;

/// What a dataset's rules need to know of other datasets.
#[derive(Default)]
pub struct Inputs {
    pub lookups: Lookups,
    pub links: Vec<Link>,
}

/// The rows that one `follows` passes.
pub struct Link {
    pub follows: Follows,
    /// Where the key's columns are in a row.
    pub own: Vec<usize>,
    /// The values of the key that lead to a visible row.
    pub keys: KeySet,
}

impl<'a> Entitlement<'a> {
    /// Whether a row is visible. It has the contract's stored columns, then any that links need.
    pub fn admits(&self, row: &[Datum], evaluator: &mut Evaluator, inputs: &Inputs) -> Known<bool> {
        Ok(!self.admitting(row, evaluator, inputs)?.is_empty())
    }

    /// The grants that admit a row, or none if a restriction does not.
    fn admitting(
        &self,
        row: &[Datum],
        evaluator: &mut Evaluator,
        inputs: &Inputs,
    ) -> Known<Vec<&'a ParsedRule<'a>>> {
        let scope = self.scope(self.stored(row)?);
        let mut passes = |rule: &ParsedRule<'_>| -> Known<bool> {
            if let Some(follows) = &rule.written.follows {
                let link = inputs.links.iter().find(|link| link.follows == follows.value);
                let Link { own, keys, .. } = link.ok_or(UNSUPPORTED)?;
                if !keys.contains(row, own) {
                    return Ok(false);
                }
            }
            let Some(term) = &rule.rows else { return Ok(true) };
            let term = term.as_ref().map_err(Clone::clone)?;
            Ok(evaluator.value(term, Some(&scope), &inputs.lookups)?.truth()? == Some(true))
        };
        let mut admitting = Vec::new();
        for &grant in &self.grants {
            admitting.extend(passes(grant)?.then_some(grant));
        }
        for &restriction in &self.restrictions {
            if admitting.is_empty() || !passes(restriction)? {
                return Ok(Vec::new());
            }
        }
        Ok(admitting)
    }

    /// A cell for each column, with NULL for an absent one. `None` if the row is hidden.
    pub fn row(
        &self,
        row: &[Datum],
        (columns, seen): (&[TableColumn], &[Seen]),
        evaluator: &mut Evaluator,
        (inputs, key): (&Inputs, &[u8]),
    ) -> Known<Option<Vec<Cell>>> {
        let admitting = self.admitting(row, evaluator, inputs)?;
        if admitting.is_empty() {
            return Ok(None);
        }
        let affected = |effect: &Effect,
                        value: Cell,
                        column: &TableColumn,
                        row: &[Cell],
                        evaluator: &mut Evaluator| match effect {
            Effect::Shows => value,
            Effect::Hides => Ok(Datum::Null),
            Effect::Masks(masking) => {
                let mut compute =
                    |term: &Known<Term>| self.computed(term, &column.ty, row, evaluator);
                masking.apply(value, column, (self.rules.company, key), &mut compute)
            }
        };
        let granted = |column_id: usize| {
            let effects = admitting.iter().map(|grant| grant.effect(column_id));
            let best = effects.min_by_key(|effect| {
                (!matches!(effect, Effect::Shows), matches!(effect, Effect::Hides))
            });
            best.filter(|_| seen.get(column_id) != Some(&Seen::Absent)).unwrap_or(&Effect::Hides)
        };
        let raw: Vec<Cell> = self.stored(row)?.iter().cloned().map(Ok).collect();
        let mut cells = Vec::new();
        for (column_id, (value, column)) in raw.iter().zip(columns).enumerate() {
            cells.push(affected(granted(column_id), value.clone(), column, &raw, evaluator));
        }
        let masking = || self.restrictions.iter().filter(|rule| rule.has_masks);
        for restriction in masking() {
            let before = cells.clone();
            for (column_id, (cell, column)) in cells.iter_mut().zip(columns).enumerate() {
                let effect = restriction.effect(column_id);
                *cell = affected(effect, cell.clone(), column, &before, evaluator);
            }
        }
        let formulas = self.rules.formulas.iter().zip(columns).enumerate();
        for (column_id, (formula, column)) in formulas.skip(raw.len()) {
            let term = formula.as_ref().and_then(|formula| formula.dimension.as_ref());
            let mut value = term
                .map_or(Ok(Datum::Null), |term| self.computed(term, &column.ty, &cells, evaluator));
            let restricted = masking().map(|rule| rule.effect(column_id));
            for effect in [granted(column_id)].into_iter().chain(restricted) {
                let with_own = [cells.as_slice(), std::slice::from_ref(&value)].concat();
                value = affected(effect, value, column, &with_own, evaluator);
            }
            cells.push(value);
        }
        Ok(Some(cells))
    }

    /// The contract's columns of a row, without the keys after them.
    fn stored<'r>(&self, row: &'r [Datum]) -> Known<&'r [Datum]> {
        row.get(..self.rules.object.properties.len()).ok_or(UNSUPPORTED)
    }

    fn scope<'r>(&'r self, row: &'r [Datum]) -> Scope<'r> {
        let table = truncate_name(&self.rules.object.name.value);
        Scope { table, columns: &self.rules.columns, row, outer: None }
    }

    /// A mask's or a dimension's expression. It is unknown if a cell that it reads is.
    fn computed(
        &self,
        term: &Known<Term>,
        ty: &Type,
        row: &[Cell],
        evaluator: &mut Evaluator,
    ) -> Cell {
        let term = term.as_ref().map_err(Clone::clone)?;
        let columns = &self.rules.columns;
        let mut unknown = None;
        term.visit(&mut |part| {
            let is_read =
                |(name, _): &(&String, &Cell)| matches!(part, Term::Name(_, read) if read == *name);
            unknown =
                unknown.take().or_else(|| columns.iter().zip(row).find(is_read)?.1.clone().err());
        });
        unknown.map_or(Ok(()), Err)?;
        let row: Vec<Datum> = row.iter().map(|cell| cell.clone().unwrap_or(Datum::Null)).collect();
        evaluator.value(term, Some(&self.scope(&row)), &Lookups::new())?.cast(ty)
    }
}
