//! A client's SQL, with PostgreSQL's own parser as the judge of ours and of what we print.

#![no_main]

mod governed;

use std::sync::LazyLock;

use governed::{Engine, GRANTED};
use pactgate_engines::threads::on_server_stack;
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::{Script, Statement};
use serde_json::Value;

static POSTGRES: LazyLock<Engine> = LazyLock::new(|| Engine::new(None));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The protocol ends a query's text at its first NUL.
    if let Some(sql) = std::str::from_utf8(bytes).ok().filter(|sql| !sql.contains('\0')) {
        on_server_stack(|| check(sql));
    }
});

enum Verdict {
    /// The tree of each statement.
    Parsed(Vec<Value>),
    Refused(String),
    /// The tree is nested too deeply for `pg_query` to hand over.
    Unknown,
}

fn ask_postgres(sql: &str) -> Verdict {
    match pg_query::parse(sql, 0) {
        Ok(parsed) => {
            let statements = parsed.protobuf.stmts.iter();
            Verdict::Parsed(statements.map(|raw| serde_json::json!(raw.stmt)).collect())
        }
        Err(pg_query::Error::Parse(message)) => Verdict::Refused(message),
        Err(_) => Verdict::Unknown,
    }
}

fn is_select(tree: &Value) -> bool {
    tree.pointer("/node/SelectStmt").is_some()
}

/// Parses a script of queries. It gives `None` if the script holds any other statement.
fn parse<'a>(script: &'a Script<'a>) -> Result<Option<Vec<Statement<'a>>>, SqlError> {
    let statements: Vec<_> = script.statements().collect();
    for statement in &statements {
        if statement.command()?.is_some() {
            return Ok(None);
        }
    }
    Ok(Some(statements))
}

fn check(sql: &str) {
    let script = Script::new(sql);
    match (script.as_ref().map_err(Clone::clone).and_then(parse), ask_postgres(sql)) {
        (Ok(Some(statements)), Verdict::Parsed(trees)) => {
            let is_same = trees.len() == statements.len() && trees.iter().all(is_select);
            assert!(is_same, "PostgreSQL reads other statements in {sql:?}");
            statements.into_iter().for_each(check_rewrite);
        }
        (Ok(ours), Verdict::Refused(message)) => {
            assert!(ours.is_none(), "only PostgreSQL refuses {sql:?}: {message}");
        }
        // What we know and do not serve has another SQLSTATE, and a message that names it.
        (Err(error), Verdict::Parsed(trees)) if trees.iter().all(is_select) => {
            let is_misread = error.state == SqlState::SYNTAX_ERROR;
            assert!(!is_misread, "only we refuse {sql:?}: {}", error.message);
        }
        _ => {}
    }
}

fn check_rewrite(statement: Statement<'_>) {
    let Some(sql) = POSTGRES.govern(statement).ok().filter(|sql| !sql.is_empty()) else { return };
    match ask_postgres(&sql) {
        Verdict::Parsed(trees) => {
            assert!(matches!(&trees[..], [tree] if is_select(tree)), "not one query: {sql}");
            trees.iter().for_each(|tree| check_tables(tree, &Scope::default(), &sql));
        }
        Verdict::Refused(message) => assert!(message.is_empty(), "{message} in {sql}"),
        Verdict::Unknown => {}
    }
}

/// What the queries around a node say of the tables in it.
#[derive(Clone, Default)]
struct Scope<'a> {
    /// The CTEs that a name without a schema can mean.
    ctes: Vec<&'a str>,
    /// The `WHERE` of the nearest query.
    filter: Option<&'a Value>,
}

/// Each table must be a CTE, or a granted table in a query whose `WHERE` holds that grant's filter.
fn check_tables(node: &Value, outer: &Scope<'_>, sql: &str) {
    let text = |path: &str| node.pointer(path).and_then(Value::as_str);
    if let Some((schema, name)) = text("/schemaname").zip(text("/relname")) {
        let in_view = |(_, table, filter): &(&str, &str, &str)| {
            name == *table && outer.filter.is_some_and(|tree| tree.to_string().contains(filter))
        };
        let is_governed = match schema {
            "" => outer.ctes.contains(&name),
            _ => schema == "public" && GRANTED.iter().any(in_view),
        };
        assert!(is_governed, "{name} is outside a view in {sql}");
    }

    let mut scope = outer.clone();
    if node.get("from_clause").is_some() {
        scope.filter = node.get("where_clause");
    }
    let is_recursive = node.pointer("/with_clause/recursive") == Some(&Value::Bool(true));
    let ctes = node.pointer("/with_clause/ctes").and_then(Value::as_array).into_iter().flatten();
    if is_recursive {
        scope.ctes.extend(ctes.clone().filter_map(cte_name));
    }
    for cte in ctes {
        check_tables(cte, &scope, sql);
        scope.ctes.extend(cte_name(cte));
    }
    let fields = node.as_object().into_iter().flatten().filter(|(key, _)| *key != "with_clause");
    for child in fields.map(|(_, child)| child).chain(node.as_array().into_iter().flatten()) {
        check_tables(child, &scope, sql);
    }
}

fn cte_name(cte: &Value) -> Option<&str> {
    cte.pointer("/node/CommonTableExpr/ctename")?.as_str()
}
