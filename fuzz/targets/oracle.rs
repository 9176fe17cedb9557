//! A client's SQL, with PostgreSQL's own parser as the judge of ours and of what we print.

#![no_main]

mod governed;

use std::sync::LazyLock;

use governed::{Engine, GRANTED};
use pactgate_engines::threads::on_server_stack;
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::{OLDEST_MAJOR, Script, Statement};
use pg_query::protobuf::ScanToken;
use serde_json::Value;

/// What PostgreSQL's grammar has gained since version 15.
const NEWER_WORDS: [&str; 6] =
    ["json", "system_user", "merge_action", "indent", "without", "\u{b}"];

/// The starts of our messages for what PostgreSQL 15 refuses too: numbers such as `1_000` in its
/// lexer, and `DEFAULT` just after its parser. Only we take 64 signs in a row for one operator.
const KNOWN_REFUSALS: [&str; 3] = ["trailing junk", "DEFAULT is not allowed", "operator too long"];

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
        if statement.command(OLDEST_MAJOR)?.is_some() {
            return Ok(None);
        }
    }
    Ok(Some(statements))
}

fn check(sql: &str) {
    let script = Script::new(sql);
    let ours = script.as_ref().map_err(Clone::clone).and_then(parse);
    if let Ok(Some(statements)) = &ours {
        statements.iter().copied().for_each(check_rewrite);
    }
    if has_other_grammar(sql) {
        return;
    }
    match (ours, ask_postgres(sql)) {
        (Ok(Some(statements)), Verdict::Parsed(trees)) => {
            let is_same = trees.len() == statements.len() && trees.iter().all(is_select);
            assert!(is_same, "PostgreSQL reads other statements in {sql:?}");
        }
        (Ok(ours), Verdict::Refused(message)) => {
            assert!(ours.is_none(), "only PostgreSQL refuses {sql:?}: {message}");
        }
        // What we know and do not serve has another SQLSTATE, and a message that names it.
        (Err(error), Verdict::Parsed(trees)) if trees.iter().all(is_select) => {
            let is_misread = error.state == SqlState::SYNTAX_ERROR
                && !KNOWN_REFUSALS.iter().any(|start| error.message.starts_with(start))
                && !has_parameter(sql);
            assert!(!is_misread, "only we refuse {sql:?}: {}", error.message);
        }
        _ => {}
    }
}

/// Whether the two parsers are known to differ on it. Ours has PostgreSQL 15's keywords and blanks.
/// It also takes any name for `EXTRACT`'s field, and leaves a wrong one to fail when it runs.
fn has_other_grammar(sql: &str) -> bool {
    let lower = sql.to_ascii_lowercase();
    let extracts_a_keyword = || {
        let Ok(scanned) = pg_query::scan(sql) else { return false };
        let text = |token: &ScanToken| lower.get(token.start as usize..token.end as usize);
        let is_comment = |token: &&ScanToken| {
            text(token).is_some_and(|text| text.starts_with("--") || text.starts_with("/*"))
        };
        let tokens = Vec::from_iter(scanned.tokens.iter().filter(|token| !is_comment(token)));
        let is_field =
            |name, field: &ScanToken| text(name) == Some("extract") && field.keyword_kind != 0;
        tokens.windows(3).any(|three| matches!(three, [name, _, field] if is_field(name, field)))
    };
    NEWER_WORDS.iter().any(|word| lower.contains(word)) || extracts_a_keyword()
}

/// `pg_query` is patched to take a parameter wherever a string can stand.
fn has_parameter(sql: &str) -> bool {
    sql.split('$').skip(1).any(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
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
    /// Whether any query around it is a view.
    is_in_view: bool,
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
            // A sample's arguments are checked on this one, and nothing is selected from it.
            "pg_catalog" => {
                name == "pg_am" && sql.contains("SELECT FROM pg_catalog.pg_am TABLESAMPLE")
            }
            // A keyed mask reads its key there.
            "public" if name == "keys" => outer.is_in_view,
            _ => schema == "public" && GRANTED.iter().any(in_view),
        };
        assert!(is_governed, "{name} is outside a view in {sql}");
    }

    let mut scope = outer.clone();
    if node.get("from_clause").is_some() {
        scope.filter = node.get("where_clause");
        let from = |key: &str| node.pointer(&format!("/from_clause/0/node/RangeVar/{key}"));
        scope.is_in_view |=
            GRANTED.iter().any(|(_, table, _)| from("relname").is_some_and(|name| name == table));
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
