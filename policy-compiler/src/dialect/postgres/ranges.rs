//! Turns a narrow range of an integer key into the list of its values.
//!
//! PostgreSQL plans `id BETWEEN $1 AND $2` again for each execution, or else with a guess that
//! suits only some widths. `id IN ($1, $2, $3)` is planned once, and for just that many keys.

use std::ops::RangeInclusive;

use pactgate_sql::syntax::{Kind, Statement};

/// Beyond so many keys, looking up each costs about what planning does.
const MAX_KEYS: i64 = 32;

/// A place in a conjunct that bounds a key: `(` column, key, bounds, the rest, end `)`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Part {
    Column,
    Bound(Bound),
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Bound {
    /// The token of its number.
    pub token: usize,
    /// Whether the next two tokens are `+` or `-` and another number.
    pub is_sum: bool,
    pub is_low: bool,
    pub is_strict: bool,
}

impl Bound {
    /// The last key within it. `None` if it is no integer, or if PostgreSQL's sum would overflow.
    fn key(self, statement: Statement<'_>) -> Option<i64> {
        let number = |at: usize| {
            let token = statement.tokens.get(at).filter(|token| token.kind == Kind::Number)?;
            token.text.parse::<i64>().ok()
        };
        let mut value = number(self.token)?;
        if self.is_sum {
            let (first, second) = (value, number(self.token + 2)?);
            let subtracts = statement.tokens.get(self.token + 1)?.text == "-";
            value = if subtracts { first.checked_sub(second) } else { first.checked_add(second) }?;
            let is_small = |number: i64| i32::try_from(number).is_ok();
            if is_small(first) && is_small(second) && !is_small(value) {
                return None;
            }
        }
        let step = i64::from(self.is_strict);
        value.checked_add(if self.is_low { step } else { -step })
    }
}

/// One conjunct, by its bytes in the SQL that is being written.
#[derive(Default)]
struct Conjunct {
    start: usize,
    column_end: usize,
    end: usize,
    bounds: Vec<Bound>,
}

/// Follows the parts of a template as it is filled in.
#[derive(Default)]
pub(super) struct Ranges {
    /// The last conjunct, if it had only one bound.
    half: Option<Conjunct>,
    current: Conjunct,
}

impl Ranges {
    /// At the end of a narrow range, takes it off `sql`, and gives its column and its keys.
    pub fn take(
        &mut self,
        part: Part,
        statement: Statement<'_>,
        sql: &mut String,
    ) -> Option<(String, RangeInclusive<i64>)> {
        match part {
            Part::Column => self.current.start = sql.len(),
            Part::Bound(bound) => {
                self.current.column_end = sql.len();
                self.current.bounds.push(bound);
            }
            Part::End => return self.end(statement, sql),
        }
        None
    }

    fn end(
        &mut self,
        statement: Statement<'_>,
        sql: &mut String,
    ) -> Option<(String, RangeInclusive<i64>)> {
        let mut whole = Conjunct { end: sql.len(), ..std::mem::take(&mut self.current) };
        let column = sql.get(whole.start..whole.column_end)?.to_owned();
        let half = self.half.take().filter(|half| {
            sql.get(half.end..whole.start) == Some(") AND (")
                && sql.get(half.start..half.column_end) == Some(column.as_str())
        });
        if whole.bounds.len() == 1 {
            let Some(half) = half else {
                self.half = Some(whole);
                return None;
            };
            whole.start = half.start;
            whole.bounds.extend(half.bounds);
        }
        let key = |is_low| whole.bounds.iter().find(|bound| bound.is_low == is_low)?.key(statement);
        let (low, high) = (key(true)?, key(false)?);
        (0..MAX_KEYS).contains(&high.checked_sub(low)?).then(|| {
            sql.truncate(whole.start);
            (column, low..=high)
        })
    }
}
