//! What a view's SQL names. It goes by tokens, so that it reads any engine's dialect.

use std::collections::{BTreeSet, HashMap};

use sqlparser::dialect::{Dialect, MySqlDialect, PostgreSqlDialect};
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::EngineError;

const AFTER_FROM: [&str; 14] = [
    "where",
    "group",
    "having",
    "window",
    "qualify",
    "order",
    "limit",
    "offset",
    "fetch",
    "union",
    "intersect",
    "except",
    "minus",
    "select",
];
/// The functions in `FROM` that read only their arguments.
const SPREADING: [&str; 10] = [
    "explode",
    "explode_outer",
    "inline",
    "inline_outer",
    "json_table",
    "posexplode",
    "range",
    "sequence",
    "stack",
    "unnest",
];
/// The words after a table that are not its alias.
const JOINING: [&str; 11] = [
    "on",
    "using",
    "join",
    "inner",
    "left",
    "right",
    "full",
    "cross",
    "natural",
    "tablesample",
    "for",
];

/// Why it is not known what a view reads.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Untraced {
    #[error("its definition cannot be read")]
    Unreadable,
    #[error("its definition has no query")]
    NoQuery,
    #[error("its definition reads itself")]
    Circular,
    #[error("it calls `{0}`, which may read any table")]
    OpaqueFunction(String),
    #[error("it reads `{table}`, which is not in schema `{schema}`")]
    MissingTable { schema: String, table: String },
    #[error("it cannot be followed: {0}")]
    Engine(EngineError),
}

/// How an engine quotes names and strings.
#[derive(Clone, Copy)]
pub enum Syntax {
    /// Names in double quotes.
    Standard,
    /// Names in backticks, and strings with backslashes.
    Spark,
}

#[derive(Debug, PartialEq)]
enum Piece {
    /// In lower case, and whether it had quotes.
    Name(String, bool),
    Open,
    Close,
    Comma,
    Dot,
    Star,
    Other,
}

/// The names in a part of the SQL. `None` where it may read every column.
type Names = Option<BTreeSet<String>>;

pub struct Definition {
    /// The dotted names in `FROM`, in lower case, less those of its own `WITH`.
    pub tables: Vec<Vec<String>>,
    /// The names of its `WITH`. Inside its own definition, each means the table of that name.
    pub common: Vec<String>,
    /// A function in `FROM` that may read tables.
    pub opaque: Option<String>,
    names: Names,
    /// For one plain `SELECT` from tables, the names in each item of its list.
    items: Option<Vec<Names>>,
}

impl Piece {
    fn of(token: Token) -> Option<Self> {
        Some(match token {
            Token::Whitespace(_) => return None,
            Token::Word(word) => Self::Name(word.value.to_lowercase(), word.quote_style.is_some()),
            Token::LParen | Token::LBracket => Self::Open,
            Token::RParen | Token::RBracket => Self::Close,
            Token::Comma => Self::Comma,
            Token::Period => Self::Dot,
            Token::Mul => Self::Star,
            _ => Self::Other,
        })
    }

    fn is_any(&self, keywords: &[&str]) -> bool {
        matches!(self, Self::Name(word, false) if keywords.contains(&word.as_str()))
    }
}

/// Each piece outside all brackets, with its index.
fn outermost(pieces: &[Piece]) -> impl Iterator<Item = (usize, &Piece)> {
    let mut depth = 0_usize;
    pieces.iter().enumerate().filter(move |(_, piece)| {
        let before = depth;
        depth = (depth + usize::from(**piece == Piece::Open))
            .saturating_sub(usize::from(**piece == Piece::Close));
        before == 0 && depth == 0
    })
}

fn names(pieces: &[Piece]) -> Names {
    let is_wildcard = |at: usize| match pieces.get(..at).unwrap_or_default() {
        [.., count, Piece::Open] if count.is_any(&["count"]) => false,
        [] | [.., Piece::Dot | Piece::Comma | Piece::Open] => true,
        [.., word] => word.is_any(&["select", "distinct", "all"]),
    };
    let mut found = BTreeSet::new();
    for (at, piece) in pieces.iter().enumerate() {
        match piece {
            Piece::Star if is_wildcard(at) => return None,
            Piece::Name(name, _) => found.extend([name.clone()]),
            _ => {}
        }
    }
    Some(found)
}

/// What the `FROM` clauses hold.
#[derive(Default)]
struct Sources {
    tables: Vec<Vec<String>>,
    /// Whether an alias gives a table's columns other names.
    renames: bool,
    /// Whether something other than a table is among them.
    computes: bool,
    opaque: Option<String>,
}

/// Where a reader is, inside one pair of brackets.
#[derive(Clone, Copy, PartialEq)]
enum Clause {
    None,
    Select,
    BeforeSource,
    AfterSource,
}

impl Sources {
    fn of(pieces: &[Piece]) -> Self {
        let mut sources = Self::default();
        let mut outer = Vec::new();
        let mut clause = Clause::None;
        for (at, piece) in pieces.iter().enumerate() {
            let (before, rest) = pieces.split_at(at);
            let is_comparison = before.last().is_some_and(|word| word.is_any(&["distinct"]));
            clause = match (clause, piece) {
                (_, Piece::Close) => outer.pop().unwrap_or(Clause::None),
                (Clause::BeforeSource, Piece::Open) => {
                    outer.push(Clause::AfterSource);
                    Clause::BeforeSource
                }
                (_, Piece::Open) => {
                    outer.push(clause);
                    Clause::None
                }
                (Clause::BeforeSource, _) if piece.is_any(&["only"]) => clause,
                (Clause::BeforeSource, _)
                    if piece.is_any(&["select", "with", "values", "lateral"]) =>
                {
                    sources.computes = true;
                    if piece.is_any(&["lateral"]) { clause } else { Clause::Select }
                }
                (Clause::BeforeSource, _) => {
                    sources.add(rest);
                    Clause::AfterSource
                }
                _ if piece.is_any(&["table"]) => Clause::BeforeSource,
                (Clause::Select, _) if piece.is_any(&["from"]) && !is_comparison => {
                    Clause::BeforeSource
                }
                (Clause::AfterSource, _) if *piece == Piece::Comma || piece.is_any(&["join"]) => {
                    Clause::BeforeSource
                }
                (Clause::AfterSource, _)
                    if piece.is_any(&["lateral", "pivot", "unpivot", "match_recognize"]) =>
                {
                    sources.computes = true;
                    clause
                }
                _ if piece.is_any(&["select"]) => Clause::Select,
                (Clause::AfterSource, _) if piece.is_any(&AFTER_FROM) => Clause::None,
                _ => clause,
            };
        }
        sources
    }

    /// Takes the table or the function that `pieces` start with.
    fn add(&mut self, mut pieces: &[Piece]) {
        let mut parts = Vec::new();
        while let [Piece::Name(part, _), rest @ ..] = pieces {
            parts.push(part.clone());
            pieces = rest;
            let [Piece::Dot, rest @ ..] = pieces else { break };
            pieces = rest;
        }
        match pieces {
            [Piece::Open, call @ ..] if parts == ["table"] => return self.add(call),
            [Piece::Open, ..] => {
                let function = parts.pop().filter(|name| !SPREADING.contains(&name.as_str()));
                self.opaque = self.opaque.take().or(function);
                return self.computes = true;
            }
            [word, _, Piece::Open, ..] if word.is_any(&["as"]) => self.renames = true,
            [alias @ Piece::Name(..), Piece::Open, ..] => {
                self.renames |= !alias.is_any(&JOINING) && !alias.is_any(&AFTER_FROM);
            }
            _ => {}
        }
        self.tables.extend((!parts.is_empty()).then_some(parts));
    }
}

/// The names that `WITH` defines.
fn common_tables(pieces: &[Piece]) -> Vec<String> {
    let defined = |at: usize| {
        let [before, Piece::Name(name, _), rest @ ..] = pieces.get(at..)? else { return None };
        let rest = match rest {
            [Piece::Open, ..] => {
                rest.get(rest.iter().position(|piece| *piece == Piece::Close)? + 1..)?
            }
            _ => rest,
        };
        let is_item = before.is_any(&["with", "recursive"]) || *before == Piece::Comma;
        (is_item && matches!(rest, [word, Piece::Open, ..] if word.is_any(&["as"])))
            .then(|| name.clone())
    };
    (0..pieces.len()).filter_map(defined).collect()
}

/// The items of the list, if this is one `SELECT` and nothing more.
fn select_list(pieces: &[Piece]) -> Option<Vec<&[Piece]>> {
    let (first, rest) = pieces.split_first()?;
    let is_combined =
        outermost(rest).any(|(_, piece)| piece.is_any(&["union", "intersect", "except", "minus"]));
    let follows_distinct = |at: usize| {
        at.checked_sub(1).and_then(|at| rest.get(at)).is_some_and(|word| word.is_any(&["distinct"]))
    };
    let (end, _) =
        outermost(rest).find(|(at, piece)| piece.is_any(&["from"]) && !follows_distinct(*at))?;
    let list = rest.get(..end).filter(|_| first.is_any(&["select"]) && !is_combined)?;
    let commas = outermost(list).filter(|(_, piece)| **piece == Piece::Comma).map(|(at, _)| at);
    let mut start = 0;
    commas
        .chain([end])
        .map(|comma| list.get(std::mem::replace(&mut start, comma + 1)..comma))
        .collect()
}

impl Definition {
    /// `sql` is an expression, a query, or the statement that creates a view.
    pub fn read(sql: &str, syntax: Syntax) -> Result<Self, Untraced> {
        let dialect: &dyn Dialect = match syntax {
            Syntax::Standard => &PostgreSqlDialect {},
            Syntax::Spark => &MySqlDialect {},
        };
        let tokens = Tokenizer::new(dialect, sql).tokenize().map_err(|_| Untraced::Unreadable)?;
        let mut pieces: Vec<Piece> = tokens.into_iter().filter_map(Piece::of).collect();
        if pieces.first().is_some_and(|word| word.is_any(&["create"])) {
            let start =
                outermost(&pieces).find(|(_, word)| word.is_any(&["as"])).map(|(at, _)| at + 1);
            pieces.drain(..start.ok_or(Untraced::NoQuery)?);
        }
        let Sources { mut tables, renames, computes, opaque } = Sources::of(&pieces);
        let common = common_tables(&pieces);
        tables.retain(|parts| !matches!(parts.as_slice(), [name] if common.contains(name)));
        let is_table_query = pieces.iter().any(|piece| piece.is_any(&["table"]));
        let list = select_list(&pieces).filter(|_| !renames && !computes && !is_table_query);
        Ok(Self {
            tables,
            common,
            opaque,
            names: names(&pieces).filter(|_| !renames && !is_table_query),
            items: list.map(|items| items.into_iter().map(names).collect()),
        })
    }

    pub fn mentions(&self, column: &str) -> bool {
        self.names.as_ref().is_none_or(|names| names.contains(&column.to_lowercase()))
    }

    /// For each column of a relation that it reads, those of its own `outputs` that may show it.
    pub fn flows(&self, outputs: &[String], read: &[String]) -> HashMap<String, Vec<String>> {
        let readers = |column: &String| -> Vec<String> {
            let folded = column.to_lowercase();
            match &self.items {
                Some(items)
                    if items.len() == outputs.len() && items.iter().all(Option::is_some) =>
                {
                    // On Spark an item can read an earlier one by its name.
                    let mut carriers = vec![folded];
                    let shows = |(names, output): &(&BTreeSet<String>, &String)| {
                        let shows = carriers.iter().any(|carrier| names.contains(carrier));
                        carriers.extend(shows.then(|| output.to_lowercase()));
                        shows
                    };
                    items
                        .iter()
                        .flatten()
                        .zip(outputs)
                        .filter(shows)
                        .map(|(_, output)| output.clone())
                        .collect()
                }
                // `SELECT *`, with the table's own names.
                Some(items) if items.len() == 1 && outputs == read => vec![column.clone()],
                _ if self.mentions(column) => outputs.to_vec(),
                _ => Vec::new(),
            }
        };
        read.iter().map(|column| (column.clone(), readers(column))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strings(words: &str) -> Vec<String> {
        words.split_whitespace().map(str::to_owned).collect()
    }

    #[test]
    fn a_column_flows_to_every_output_that_may_show_it() {
        for (sql, outputs, showing) in [
            ("SELECT p.id, lower(p.email) AS mail FROM people p WHERE p.id > 1", "id mail", "mail"),
            ("SELECT id, count(*) AS n FROM people WHERE email <> '' GROUP BY 1", "id n", ""),
            ("SELECT id, email AS e, upper(e) AS f FROM people", "id e f", "e f"),
            ("CREATE VIEW v (a, b) AS SELECT id, \"Email\" FROM people", "a b", "b"),
            ("SELECT * FROM people", "id email", "email"),
            ("SELECT * FROM people", "a b", "a b"),
            ("SELECT id, to_json(p.*) FROM people p", "id whole", "id whole"),
            ("SELECT a, b FROM people p(a, b)", "a b", "a b"),
            ("SELECT x, y FROM (SELECT id AS x, email AS y FROM people) s", "x y", "x y"),
            ("SELECT id, n FROM people, unnest(ARRAY[email]) AS u(n)", "id n", "id n"),
            ("SELECT id, '' FROM people UNION SELECT id, email FROM people", "id x", "id x"),
            ("WITH s AS (SELECT id FROM people) SELECT id FROM s", "id", ""),
            ("TABLE people", "a b", "a b"),
        ] {
            let flows = Definition::read(sql, Syntax::Standard)
                .unwrap()
                .flows(&strings(outputs), &strings("id email"));
            assert_eq!(flows["email"], strings(showing), "{sql}");
        }
    }

    #[test]
    fn the_tables_are_those_of_every_from() {
        let sql = "WITH c AS (SELECT extract(year FROM d) FROM `a`.t1, t2 x) \
                   SELECT 'it\\'s', y IS DISTINCT FROM z, (SELECT max(n) FROM t3) \
                   FROM (c JOIN k.s.t4 ON (1 = 1)), explode(v) WHERE q IN (1, r)";
        let tables = Definition::read(sql, Syntax::Spark).unwrap().tables;
        assert_eq!(
            tables.iter().map(|parts| parts.join(".")).collect::<Vec<_>>(),
            ["a.t1", "t2", "t3", "k.s.t4"]
        );
        let read = |sql| Definition::read(sql, Syntax::Standard).unwrap();
        assert_eq!(
            read("WITH c (n) AS (SELECT 1) SELECT 2 FROM c, people AS p").tables,
            [["people"]]
        );
        assert_eq!(
            read("WITH people AS (SELECT * FROM people) SELECT 1 FROM people").common,
            ["people"]
        );
        assert_eq!(read("SELECT * FROM TABLE(pg.system.query('x'))").opaque.unwrap(), "query");
        assert_eq!(read("SELECT * FROM t, UNNEST(t.tags)").opaque, None);
    }
}
