//! The queries that one user asks, each with the answer that the model expects.

use super::model::{Sight, View, are_equal};
use super::tables::{Cell, Key, ROWS, Table};
use crate::rig::Reply;

pub struct Question {
    pub sql: String,
    pub expected: Reply,
    /// Whether it reads one table, gives some of its rows, and would fail on each of the others.
    pub is_trap: bool,
}

impl Question {
    fn new(sql: String, expected: Reply) -> Self {
        Self { expected: expected.settled(&sql), sql, is_trap: false }
    }
}

pub fn questions(sight: &Sight<'_>) -> Vec<Question> {
    let views = sight.views();
    let tables = &sight.schema.tables;
    let mut questions = Vec::new();
    for (Table { name, .. }, view) in tables.iter().zip(&views) {
        let whole = format!("select * from {name}");
        let Some(view) = view else {
            questions.push(Question::new(whole, Reply::Error("42P01".to_owned(), String::new())));
            continue;
        };
        questions.push(Question::new(whole, reply(view)));
        if view.rows.len() < ROWS {
            let sql = format!("select * from {name} a where {}", trap(view, "a"));
            let is_trap = view.is_partial();
            questions.push(Question { is_trap, ..Question::new(sql, reply(view)) });
        }
    }
    questions.extend(sight.schema.keys.iter().filter_map(|key| join(key, tables, &views)));
    questions
}

fn reply(view: &View) -> Reply {
    let line = |cells: &Vec<Cell>| {
        Vec::from_iter(cells.iter().map(|cell| cell.as_deref().unwrap_or("NULL"))).join("|")
    };
    Reply::Rows(view.names.clone(), view.rows.values().map(line).collect())
}

/// A condition that holds on each visible row, and divides by zero on each hidden one.
fn trap(view: &View, alias: &str) -> String {
    let hidden = (0..ROWS).filter(|row| !view.rows.contains_key(row));
    let terms = Vec::from_iter(hidden.map(|row| format!(" + 1 / ({alias}.n - {row})")));
    format!("{alias}.n{} < 99", terms.concat())
}

/// A client's own join along a key, which goes by the masked values. None if it is hidden.
fn join(key: &Key, tables: &[Table], views: &[Option<View>]) -> Option<Question> {
    let (from, to) = (views[key.from].as_ref()?, views[key.to].as_ref()?);
    let place = |view: &View, name: &str| view.names.iter().position(|known| known == name);
    let mut places = Vec::new();
    let mut conditions = Vec::new();
    for (own, theirs) in &key.pairs {
        places.push((place(from, own)?, place(to, theirs)?));
        conditions.push(format!("a.{own} = b.{theirs}"));
    }
    let mut rows = Vec::new();
    for (left, left_cells) in &from.rows {
        for (right, right_cells) in &to.rows {
            if places
                .iter()
                .all(|(own, theirs)| are_equal(&left_cells[*own], &right_cells[*theirs]))
            {
                rows.push(format!("{left}|{right}"));
            }
        }
    }
    let sql = format!(
        "select a.n as one, b.n as other from {} a join {} b on {} where {} and {}",
        tables[key.from].name,
        tables[key.to].name,
        conditions.join(" and "),
        trap(from, "a"),
        trap(to, "b"),
    );
    Some(Question::new(sql, Reply::Rows(vec!["one".to_owned(), "other".to_owned()], rows)))
}
