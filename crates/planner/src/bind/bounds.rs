//! Arrays that count from 0 in some rows and from 1 in others, as
//! `coalesce(proallargtypes, proargtypes)` does.
//!
//! Only a type says where an array starts, so mixing two loses that. For `CASE` and `COALESCE` a
//! condition is kept that tells them apart, and by which they are printed. Any other use of the
//! bounds is refused.

use std::sync::Arc;

use datafusion_expr::{Expr, lit};
use pactgate_sql::error::Result;
use pactgate_sql::functions::{Call, Notation, mistyped};
use pactgate_sql::syntax::ast;
use pactgate_sql::syntax::scope::Column;
use pactgate_sql::value::{Type, Value};

use super::catalog::as_array;
use super::expr::unsupported;
use super::{Binder, Relation, Typed};
use crate::build;

/// The most conditions that are kept. Each can hold copies of those before it.
const MAX_STARTS: usize = 16;

#[derive(Default)]
pub(super) struct Bounds<'a> {
    /// The array types of which some values here count from 0, and others from 1.
    mixed: Vec<Type>,
    /// Values of those types, each with the condition under which it counts from 0.
    starts: Vec<(Expr, Expr)>,
    /// The `SELECT` whose rows go to the client.
    outermost: Option<&'a ast::Select>,
    /// Which of its columns are sent in binary. `None` while it is only being described.
    binary: Option<&'a [bool]>,
}

impl Bounds<'_> {
    fn is_mixed(&self, ty: &Type) -> bool {
        self.mixed.contains(ty)
            || ty.element().is_some_and(|element| self.is_mixed(element))
            || ty.fields().unwrap_or_default().iter().any(|(_, field)| self.is_mixed(field))
    }

    /// The condition that was kept for a value of a mixed type.
    fn kept(&self, value: &Typed) -> Option<Expr> {
        let found = self.starts.iter().rfind(|(known, _)| *known == value.expr);
        found.filter(|_| self.mixed.contains(value.ty())).map(|(_, start)| start.clone())
    }

    /// For each value, whether it counts from 0. `None` if that is not known, or none is an array.
    pub fn starts_of(&self, values: &[Typed]) -> Option<Vec<Expr>> {
        values.iter().find_map(|value| value.ty().element())?;
        let start = |value: &Typed| match value.ty() {
            ty if self.mixed.contains(ty) => self.kept(value),
            ty => Some(lit(ty.lower_bound() == 0)),
        };
        values.iter().map(start).collect()
    }

    /// Keeps the start of a value that is the first branch whose condition holds. A branch beyond
    /// the conditions is its `ELSE`.
    pub fn keep_start(&mut self, value: &Typed, conditions: Vec<Expr>, mut starts: Vec<Expr>) {
        if !self.mixed.contains(value.ty()) || self.starts.len() >= MAX_STARTS {
            return;
        }
        let otherwise = if starts.len() > conditions.len() { starts.pop() } else { None };
        let start = match otherwise {
            Some(only) if conditions.is_empty() => only,
            otherwise => build::case(conditions.into_iter().zip(starts).collect(), otherwise),
        };
        self.starts.push((value.expr.clone(), start));
    }

    /// How many types are mixed so far.
    pub fn mark(&self) -> usize {
        self.mixed.len()
    }
}

/// An array and whether it counts from 0, as its text, or as its binary form in a `bytea`.
fn with_bounds(values: &[Value], call: &Call) -> Result<Value> {
    let ([array, Value::Bool(counts_from_0)], Some(Type::Array(element))) =
        (values, call.arguments.first())
    else {
        return Err(mistyped(call));
    };
    let element = Arc::clone(element);
    let ty = if *counts_from_0 { Type::ZeroBased(element) } else { Type::Array(element) };
    if call.returns == Type::Text {
        return Ok(Value::Text(array.to_text(&ty, call.conventions())));
    }
    let mut bytes = Vec::new();
    array.write_binary(&ty, &mut bytes)?;
    Ok(Value::Bytes(bytes))
}

impl<'a> Binder<'a> {
    /// A query whose rows go to the client. `binary` says which columns are sent in binary, and is
    /// `None` to describe it. An array of mixed bounds becomes the `text` or `bytea` that is sent.
    pub fn result(
        &mut self,
        query: &'a ast::Query,
        binary: Option<&'a [bool]>,
    ) -> Result<Relation> {
        if let ast::Body::Select(select) = &query.body {
            self.bounds.outermost = Some(&**select);
        }
        self.bounds.binary = binary;
        let relation = self.query(query)?;
        relation.columns.iter().try_for_each(|column| self.check_printed(column.value.ty()))?;
        Ok(relation)
    }

    /// Notes that an array of the type `made` takes its bounds from one of `sources`.
    pub(super) fn note_bounds<'t>(&mut self, sources: impl Iterator<Item = &'t Type>, made: &Type) {
        let mixed = &mut self.bounds.mixed;
        let is_mixed = sources
            .filter(|source| source.element().is_some())
            .any(|source| source.lower_bound() != made.lower_bound() || mixed.contains(source));
        if is_mixed && made.element().is_some() && !mixed.contains(made) {
            mixed.push(made.clone());
        }
    }

    /// Refuses to rely on where an array of this type starts, if that is not known.
    pub(super) fn check_bounds(&self, ty: &Type) -> Result<()> {
        if self.bounds.mixed.contains(ty) {
            return unsupported("using the bounds of an array that may count from 0 or from 1");
        }
        Ok(())
    }

    /// Refuses to print a type that has such an array in it.
    pub(super) fn check_printed(&self, ty: &Type) -> Result<()> {
        if self.bounds.is_mixed(ty) {
            return unsupported("printing an array that may count from 0 or from 1 here");
        }
        Ok(())
    }

    /// The text of an array of mixed bounds. `None` for a value that has no such array in it.
    pub(super) fn mixed_text(&mut self, value: &Typed) -> Result<Option<Typed>> {
        match self.bounds.kept(value) {
            Some(start) => self.bounded(value.clone(), start, false).map(Some),
            None => self.check_printed(value.ty()).map(|()| None),
        }
    }

    /// The start of the item just bound, if it is mixed and goes straight to the client. Nothing
    /// else reads it, so the types that it has mixed since `mark` are no longer in doubt.
    pub(super) fn sent_start(
        &mut self,
        select: &ast::Select,
        item: &Typed,
        mark: usize,
    ) -> Option<Expr> {
        let is_sent = self.bounds.outermost.is_some_and(|known| std::ptr::eq(known, select))
            && select.distinct.is_none()
            && select.group_by.is_empty();
        let start = self.bounds.kept(item).filter(|_| is_sent)?;
        self.bounds.mixed.truncate(mark);
        Some(start)
    }

    /// Turns those outputs into what is sent. Each start comes after its output's number.
    pub(super) fn send_bounds(
        &mut self,
        outputs: &mut [Column<Typed>],
        starts: Vec<(usize, Expr)>,
    ) -> Result<()> {
        let Some(binary) = self.bounds.binary else { return Ok(()) };
        for (index, start) in starts {
            if let Some(output) = outputs.get_mut(index) {
                let is_binary = binary.get(index) == Some(&true);
                output.value = self.bounded(output.value.clone(), start, is_binary)?;
            }
        }
        Ok(())
    }

    fn bounded(&mut self, array: Typed, start: Expr, is_binary: bool) -> Result<Typed> {
        let start = self.again(&Typed::boolean(start))?;
        let (array, returns) =
            if is_binary { (array, Type::Bytea) } else { (self.printable(array)?, Type::Text) };
        let array = as_array(array);
        let types = vec![array.ty().clone(), Type::Bool];
        let call = Call::new(Notation::Internal("array bounds"), types, returns, with_bounds);
        Ok(Typed::call(self.configured(call), vec![array.expr, start.expr]))
    }
}
