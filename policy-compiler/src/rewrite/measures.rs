//! Writes each `MEASURE(name)` out as its formula. The new text is then governed like any other, so a
//! mistake here can show nothing hidden.
//!
//! A measure's rows must not be repeated. So its dataset comes first in `FROM`, and may be joined only
//! to datasets whose whole primary key the join fixes.

use std::ops::Range;
use std::sync::Arc;

use super::Context;
use crate::compile::{Access, TableColumn, View};
use crate::error::{Result, SqlError, SqlState};
use crate::sql::ast::{Body, Expr, ExprKind, JoinCondition, JoinKind, Source, SourceKind};
use crate::sql::{Parsed, Reading, Statement, Token, parse_statement, quote_identifier};
use crate::value::Type;

const MAX_MEASURES: usize = 500;

/// `MEASURE(table.name)`, by its tokens.
struct Use {
    tokens: Range<usize>,
    table: Option<String>,
    name: String,
}

fn use_at(tokens: &[Token<'_>], at: usize) -> Option<Use> {
    let (table, name, length) = match tokens.get(at..)? {
        [word, open, ..] if !word.is("measure") || !open.is("(") => return None,
        [_, _, name, close, ..] if close.is(")") => (None, name, 4),
        [_, _, table, dot, name, close, ..] if dot.is(".") && close.is(")") => {
            (Some(table.name()?), name, 6)
        }
        _ => return None,
    };
    // After these it is a function in some schema, or an alias with a column's name.
    let is_other =
        tokens.get(at.checked_sub(1)?).is_some_and(|it| it.is(".") || it.is("as") || it.is("with"));
    Some(Use { tokens: at..at + length, table, name: name.name()? }).filter(|_| !is_other)
}

/// The tokens of the innermost `SELECT` around `at`, and whether `at` is among its items, outside any brackets.
fn enclosing(tokens: &[Token<'_>], at: usize) -> Option<(Range<usize>, bool)> {
    let nesting = |token: &Token<'_>| {
        i32::from(token.is("(") || token.is("[")) - i32::from(token.is(")") || token.is("]"))
    };
    let (mut depth, mut least, mut is_item) = (0, 0, true);
    let start = tokens.get(..at)?.iter().rposition(|token| {
        depth -= nesting(token);
        least = least.min(depth);
        is_item &= depth > 0 || depth == 0 && !token.is("from");
        depth == least && token.is("select")
    })?;
    let mut depth = 0;
    let length = tokens.get(start..)?.iter().position(|token| {
        depth += nesting(token);
        depth < 0 || depth == 0 && ["union", "intersect", "except"].iter().any(|it| token.is(it))
    });
    Some((start..length.map_or(tokens.len(), |length| start + length), is_item))
        .filter(|(range, _)| range.contains(&at))
}

fn misplaced() -> SqlError {
    SqlError::new(
        SqlState::FEATURE_NOT_SUPPORTED,
        "a measure needs its dataset first in FROM, with no join that could repeat its rows",
    )
    .with_hint("A join must match a primary key that the engine enforces, by columns of its type. Filter with IN or EXISTS, or compute the measure in a subquery and join to that.")
}

fn qualified(expr: &Expr) -> Option<(&String, &String)> {
    match &expr.kind {
        ExprKind::Name(parts) if let [table, name] = parts.as_slice() => Some((table, name)),
        _ => None,
    }
}

/// A cast or another collation could make two keys equal to one value.
fn keeps_unique(key: &TableColumn, other: &TableColumn) -> bool {
    let is_exact = |ty: &Type| ty.is_integer() || matches!(ty, Type::Numeric(_));
    (key.ty == other.ty && key.collation == other.collation)
        || (is_exact(&key.ty) && is_exact(&other.ty))
}

struct Resolver<'a> {
    access: &'a Access,
    tokens: &'a [Token<'a>],
    context: Context<'a>,
}

impl Resolver<'_> {
    /// A dataset, with its alias.
    fn table(&self, source: &Source) -> Result<(Arc<View>, String)> {
        let (SourceKind::Table { name: parts, .. }, None | Some(true)) =
            (&source.kind, source.alias.as_ref().map(|it| it.columns.is_empty()))
        else {
            return Err(misplaced());
        };
        let (name, schema) =
            parts.split_last().map(|(name, rest)| (name, rest.last())).ok_or_else(misplaced)?;
        let defines_it = |tokens: &[Token<'_>]| {
            matches!(tokens, [before, own, next] if (before.is("with") || before.is("recursive") || before.is(","))
                && own.name().as_ref() == Some(name) && (next.is("as") || next.is("(")))
        };
        if schema.is_none()
            && self.tokens.iter().any(|it| it.is("with"))
            && self.tokens.windows(3).any(defines_it)
        {
            return Err(misplaced());
        }
        let view = self.access.view(schema.map(String::as_str), name, self.context.search_path)?;
        Ok((view, source.alias.as_ref().map_or(name, |it| &it.name).clone()))
    }

    /// The datasets in order, if each row of the first comes out of `source` at most once.
    fn tables(&self, source: &Source) -> Result<Vec<(Arc<View>, String)>> {
        let SourceKind::Join(join) = &source.kind else { return Ok(vec![self.table(source)?]) };
        let (mut left, (view, alias)) = (self.tables(&join.left)?, self.table(&join.right)?);
        let is_fixed = |key: &String| {
            let Some(key) = view.columns.iter().find(|it| it.clear && it.physical.name == *key)
            else {
                return false;
            };
            let is_fixed_by = |table: Option<&str>, name: &str| {
                let views = left.iter().filter(|(_, alias)| table.is_none_or(|it| it == alias));
                let mut others = views
                    .flat_map(|(view, _)| &view.columns)
                    .filter(|it| it.name == name)
                    .peekable();
                others.peek().is_some()
                    && others.all(|it| keeps_unique(&key.physical, &it.physical))
            };
            let fixes = |a, b| {
                qualified(a) == Some((&alias, &key.name))
                    && qualified(b).is_some_and(|(table, name)| is_fixed_by(Some(table), name))
            };
            match &join.condition {
            JoinCondition::Using(names) => names.contains(&key.name) && is_fixed_by(None, &key.name),
            JoinCondition::On(on) => on.conjuncts().iter().any(|it| matches!(&it.kind, ExprKind::Infix(a, operator, b) if operator == "=" && (fixes(a, b) || fixes(b, a)))),
            JoinCondition::Cross | JoinCondition::Natural => false,
        }
        };
        let key = &view.dataset.table.primary_key;
        let keeps_rows =
            matches!(join.kind, JoinKind::Inner | JoinKind::Left) && source.alias.is_none();
        if keeps_rows && !key.is_empty() && key.iter().all(is_fixed) {
            left.push((view, alias));
            Ok(left)
        } else {
            Err(misplaced())
        }
    }

    fn formula(&self, statement: Statement<'_>, used: &Use) -> Result<String> {
        let (range, is_item) = enclosing(self.tokens, used.tokens.start).ok_or_else(misplaced)?;
        let Parsed::Query(query) = parse_statement(&Reading::new(statement.part(range)))? else {
            return Err(misplaced());
        };
        let Body::Select(select) = &query.body else { return Err(misplaced()) };
        let [source] = select.from.as_slice() else { return Err(misplaced()) };
        let (view, alias) = self.tables(source)?.into_iter().next().ok_or_else(misplaced)?;
        if used.table.as_ref().is_some_and(|it| *it != alias) {
            return Err(misplaced());
        }
        let missing = || {
            SqlError::new(
                SqlState::UNDEFINED_COLUMN,
                format!("\"{alias}\" has no measure \"{}\"", used.name),
            )
        };
        let sql = view.measure(&used.name, &alias)?.ok_or_else(missing)?;
        let is_one_of = |at: usize, words: &[&str]| {
            self.tokens.get(at).is_some_and(|token| words.iter().any(|it| token.is(it)))
        };
        let is_unnamed = is_item
            && is_one_of(used.tokens.start - 1, &["select", ",", "distinct", "all"])
            && is_one_of(used.tokens.end, &[",", "from"]);
        Ok(if is_unnamed {
            format!(" {sql} AS {} ", quote_identifier(&used.name))
        } else {
            format!(" {sql} ")
        })
    }
}

/// `None` if it uses no measure.
pub(super) fn written_out(
    access: &Access,
    statement: Statement<'_>,
    context: Context<'_>,
) -> Result<Option<String>> {
    let (tokens, mut sql, mut copied) = (statement.tokens, String::new(), 0);
    for (count, used) in (0..tokens.len()).filter_map(|at| use_at(tokens, at)).enumerate() {
        if count == MAX_MEASURES {
            return Err(SqlError::new(
                SqlState::PROGRAM_LIMIT_EXCEEDED,
                format!("a query can use MEASURE at most {MAX_MEASURES} times"),
            ));
        }
        let formula = Resolver { access, tokens, context }.formula(statement, &used);
        sql += statement.text_of(copied..used.tokens.start);
        sql += &formula.map_err(|error| error.at(statement.offset(used.tokens.start)))?;
        copied = used.tokens.end;
    }
    Ok((copied > 0).then(|| sql + statement.text_of(copied..tokens.len())))
}
