//! Keeps syntax as a sequence of [`Part`]s, and reads `SEARCH` and `CYCLE` so. The words that are
//! kept are the grammar's own, never the client's text.

use super::Parser;
use super::from::Definitions;
use super::types::catalog_type;
use crate::error::{Result, SqlError};
use crate::syntax::ast::{ExprKind, Part};

impl Parser<'_> {
    /// Keeps the first of `choices` that comes next, and says whether one did.
    pub(super) fn keep_any(&mut self, parts: &mut Vec<Part>, choices: &[&'static str]) -> bool {
        let found = self.eat_any(choices);
        parts.extend(found.map(Part::Words));
        found.is_some()
    }

    pub(super) fn keep(&mut self, parts: &mut Vec<Part>, choices: &[&'static str]) -> Result<()> {
        if self.keep_any(parts, choices) { Ok(()) } else { self.fail() }
    }

    pub(super) fn keep_list(
        &mut self,
        parts: &mut Vec<Part>,
        mut rule: impl FnMut(&mut Self, &mut Vec<Part>) -> Result<()>,
    ) -> Result<()> {
        rule(self, parts)?;
        while self.keep_any(parts, &[","]) {
            rule(self, parts)?;
        }
        Ok(())
    }

    /// `AS label`.
    pub(super) fn keep_label(&mut self, parts: &mut Vec<Part>) -> Result<()> {
        self.keep(parts, &["as"])?;
        parts.push(Part::Name(self.label()?));
        Ok(())
    }

    pub(super) fn keep_name(&mut self, parts: &mut Vec<Part>) -> Result<String> {
        let name = self.name()?;
        parts.push(Part::Name(name.clone()));
        Ok(name)
    }

    /// `name type` or `name FOR ORDINALITY`. Says whether it was the first, which takes options.
    pub(super) fn keep_column(
        &mut self,
        parts: &mut Vec<Part>,
        columns: &mut Definitions,
    ) -> Result<bool> {
        let name = self.keep_name(parts)?;
        if self.keep_any(parts, &["for ordinality"]) {
            columns.push((name, catalog_type("int4", Vec::new(), self.at)));
            return Ok(false);
        }
        let ty = self.type_name()?;
        parts.push(Part::Type(ty.clone()));
        columns.push((name, ty));
        Ok(true)
    }

    pub(super) fn traversal(&mut self) -> Result<Option<Vec<Part>>> {
        let mut parts = Vec::new();
        if self.keep_any(&mut parts, &["search depth first by", "search breadth first by"]) {
            self.columns_and_target(&mut parts)?;
        }
        if self.keep_any(&mut parts, &["cycle"]) {
            self.columns_and_target(&mut parts)?;
            if self.keep_any(&mut parts, &["to"]) {
                parts.push(self.cycle_mark()?);
                self.keep(&mut parts, &["default"])?;
                parts.push(self.cycle_mark()?);
            }
            self.keep(&mut parts, &["using"])?;
            self.keep_name(&mut parts)?;
        }
        Ok((!parts.is_empty()).then_some(parts))
    }

    /// `a, b SET target`.
    fn columns_and_target(&mut self, parts: &mut Vec<Part>) -> Result<()> {
        self.keep_list(parts, |parser, parts| parser.keep_name(parts).map(drop))?;
        self.keep(parts, &["set"])?;
        self.keep_name(parts).map(drop)
    }

    fn cycle_mark(&mut self) -> Result<Part> {
        let mark = self.nested(Self::primary)?;
        match mark.kind {
            ExprKind::Literal(_) | ExprKind::Bool(_) | ExprKind::Null => Ok(Part::Value(mark)),
            ExprKind::Cast(..) => Err(SqlError::unsupported("a type's name in a mark of CYCLE")),
            _ => self.fail(),
        }
    }
}
