//! Which of two mistakes a statement is refused for.
//!
//! Postgres reads a cast string as it comes to it. So if that fails, it never says that a later
//! name is unknown, and neither must Pactgate of a hidden one.

use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::{Kind, Statement, Token};
use pactgate_sql::value::{Type, Value, Zone};

/// A query's clauses, in the order that Postgres looks at them. Windows come last.
const CLAUSES: [&str; 7] = ["with", "from", "select", "where", "having", "order", "group"];

/// The inside of one pair of parentheses.
#[derive(Default)]
struct Level {
    opened: usize,
    is_window: bool,
    /// In a query, the number of the set operation's operand, and of the clause.
    position: Option<(usize, usize)>,
}

/// A sort key for the token `at`, in the order in which Postgres comes to tokens.
fn turn(levels: &[Level], mut at: usize) -> Vec<(usize, usize, usize)> {
    let mut path = Vec::new();
    let mut in_window = false;
    for level in levels.iter().rev() {
        let (operand, clause) = level.position.unwrap_or_default();
        let is_query = level.position.is_some();
        path.push((operand, if in_window && is_query { CLAUSES.len() } else { clause }, at));
        at = level.opened;
        in_window = level.is_window || in_window && !is_query;
    }
    path.reverse();
    path
}

fn bad_cast(tokens: &[Token<'_>]) -> Option<SqlError> {
    let [text, colons, name, rest @ ..] = tokens else { return None };
    let ty = pactgate_contract::odcs::declared_type(Some(&name.text), None, None)
        .filter(|ty| matches!(ty, Type::Bool | Type::Date) || ty.is_integer())?;
    let is_cast = text.kind == Kind::String
        && colons.is("::")
        && !rest.first().is_some_and(|next| next.is("["));
    let error = Value::parse(&text.text, &ty, Zone::UTC).err().filter(|_| is_cast)?;
    Some(error.at(text.start))
}

pub(super) fn of(statement: Statement<'_>, error: SqlError) -> SqlError {
    let is_unknown = [SqlState::UNDEFINED_COLUMN, SqlState::UNDEFINED_TABLE].contains(&error.state);
    let Some(offset) = error.offset.filter(|_| is_unknown) else { return error };
    let mut levels = vec![Level::default()];
    let tokens = statement.tokens;
    let mut named = None;
    let mut cast = None::<(Vec<_>, SqlError)>;
    for (at, token) in tokens.iter().enumerate() {
        let follows = |word| {
            at.checked_sub(1)
                .and_then(|before| tokens.get(before))
                .is_some_and(|before| before.is(word))
        };
        if token.is("(") {
            levels.push(Level { opened: at, is_window: follows("over"), position: None });
        } else if token.is(")") {
            levels.pop();
        } else if let Some(level) =
            levels.last_mut().filter(|level| level.position.is_some() || token.is("select"))
        {
            let (operand, clause) = level.position.get_or_insert_default();
            *operand +=
                usize::from(["union", "intersect", "except"].iter().any(|word| token.is(word)));
            let next = CLAUSES.iter().position(|word| token.is(word));
            *clause =
                next.filter(|_| !(token.is("from") && follows("distinct"))).unwrap_or(*clause);
        }

        if token.start == offset {
            named = Some(turn(&levels, at));
        } else if token.kind == Kind::String
            && let Some(bad) = tokens.get(at..).and_then(bad_cast)
        {
            cast = cast.into_iter().chain([(turn(&levels, at), bad)]).min_by(|a, b| a.0.cmp(&b.0));
        }
    }
    match (cast, named) {
        (Some((cast, bad)), Some(named)) if cast < named => bad,
        _ => error,
    }
}
