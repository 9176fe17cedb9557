//! Reads tables from SQL: `CREATE TABLE`, `ALTER TABLE ... ADD` and `COMMENT ON`.

use std::path::{Path, PathBuf};

use pactgate_contract::document::decode;
use pactgate_contract::listing::{Described, DescribedColumn};
use sqlparser::ast::{
    AlterTableOperation, ColumnDef, ColumnOption, CommentObject, Expr, ForeignKeyConstraint, Ident,
    ObjectName, Statement, TableConstraint,
};
use sqlparser::dialect::{Dialect, GenericDialect, HiveDialect, MySqlDialect, PostgreSqlDialect};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::DraftError;

/// How deep folders are searched.
const MAX_DEPTH: usize = 20;

fn files(path: &Path, depth: usize) -> std::io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let paths = std::fs::read_dir(path)?.map(|entry| entry.map(|entry| entry.path()));
    let mut entries = paths.collect::<Result<Vec<_>, _>>()?;
    entries.retain(|entry| {
        entry.is_dir() && depth < MAX_DEPTH
            || entry.extension().is_some_and(|end| end.eq_ignore_ascii_case("sql") || end == "ddl")
    });
    entries.sort();
    let nested = entries.iter().map(|entry| files(entry, depth + 1));
    Ok(nested.collect::<Result<Vec<_>, _>>()?.concat())
}

/// The tables, and the statements about them that were not followed.
pub(super) fn read(root: &Path) -> Result<(Vec<Described>, Vec<String>), DraftError> {
    let mut tables = Vec::new();
    let mut omissions = Vec::new();
    for path in files(root, 0).map_err(DraftError::io(root))? {
        for statement in tokens(&path)?.split(|token| token.token == Token::SemiColon) {
            let words =
                statement.iter().filter(|token| !matches!(token.token, Token::Whitespace(_)));
            let Some(line) = words.clone().next().map(|word| word.span.start.line) else {
                continue;
            };
            let words: Vec<String> =
                words.take(4).map(|word| word.token.to_string().to_uppercase()).collect();
            let has = |wanted: &str| words.iter().any(|word| word == wanted);
            let changes = has("CREATE") || has("ALTER") || has("COMMENT") || has("DROP");
            let is_about_tables = has("TABLE") || has("COLUMN");
            if !(changes && is_about_tables) {
                continue;
            }
            let omission = match parse(statement) {
                Ok(parsed) => apply(parsed, &mut tables),
                Err(cause) if has("CREATE") => {
                    return Err(DraftError::BadStatement { path, line, cause });
                }
                Err(_) => Some("this statement cannot be read"),
            };
            omissions.extend(omission.map(|what| format!("{}:{line}: {what}", path.display())));
        }
    }
    complete_foreign_keys(&mut tables);
    Ok((tables, omissions))
}

fn tokens(path: &Path) -> Result<Vec<TokenWithSpan>, DraftError> {
    let bytes = std::fs::read(path).map_err(DraftError::io(path))?;
    let source = decode(&path.display().to_string(), &bytes).map_err(DraftError::Undecodable)?;
    // pg_dump writes commands for psql.
    let lines = source.text().lines().map(|line| if line.starts_with('\\') { "" } else { line });
    let sql = lines.collect::<Vec<_>>().join("\n");
    let tokens = Tokenizer::new(&GenericDialect, &sql).tokenize_with_location();
    tokens.map_err(|cause| DraftError::BadToken { path: path.to_owned(), cause })
}

/// Gives each foreign key that names no columns those of the other table's primary key.
fn complete_foreign_keys(tables: &mut [Described]) {
    let keys: Vec<_> =
        tables.iter().map(|table| (table.name.clone(), table.primary_key.clone())).collect();
    for (_, other, columns) in tables.iter_mut().flat_map(|table| &mut table.foreign_keys) {
        if columns.is_empty()
            && let Some((_, key)) = keys.iter().find(|(name, _)| *name == *other)
        {
            columns.clone_from(key);
        }
    }
}

fn parse(tokens: &[TokenWithSpan]) -> Result<Statement, ParserError> {
    let attempt = |dialect: &dyn Dialect| {
        Parser::new(dialect).with_tokens_with_locations(tokens.to_vec()).parse_statement()
    };
    // PostgreSQL's grammar would take MySQL's `KEY name (column)` for a column.
    let is_mysql = tokens
        .iter()
        .any(|token| matches!(&token.token, Token::Word(word) if word.quote_style == Some('`')));
    if let Some(Ok(statement)) = is_mysql.then(|| attempt(&MySqlDialect {})) {
        return Ok(statement);
    }
    let others: [&dyn Dialect; 3] = [&GenericDialect, &HiveDialect {}, &MySqlDialect {}];
    attempt(&PostgreSqlDialect {})
        .or_else(|error| others.into_iter().find_map(|other| attempt(other).ok()).ok_or(error))
}

fn folded(name: &Ident) -> String {
    if name.quote_style.is_some() { name.value.clone() } else { name.value.to_lowercase() }
}

fn parts(name: &ObjectName) -> Vec<String> {
    name.0.iter().filter_map(|part| part.as_ident()).map(folded).collect()
}

/// A table's schema, unless that is `public`, and its name.
fn placed(mut parts: Vec<String>) -> (Option<String>, String) {
    let name = parts.pop().unwrap_or_default();
    (parts.pop().filter(|schema| schema != "public"), name)
}

fn find(tables: &mut [Described], parts: Vec<String>) -> Option<&mut Described> {
    let (schema, name) = placed(parts);
    tables.iter_mut().find(|table| table.schema == schema && table.name == name)
}

/// Applies a statement to the tables, and says what it could not follow.
fn apply(statement: Statement, tables: &mut Vec<Described>) -> Option<&'static str> {
    match statement {
        Statement::CreateTable(create) if create.partition_of.is_some() => {}
        Statement::CreateTable(create) if create.columns.is_empty() => {
            return Some("this table lists no columns");
        }
        Statement::CreateTable(create) => {
            let (schema, name) = placed(parts(&create.name));
            let mut table = Described {
                schema,
                name,
                comment: create.comment.map(|comment| comment.to_string()),
                ..Described::default()
            };
            create.columns.iter().for_each(|column| add_column(&mut table, column));
            create.constraints.iter().for_each(|constraint| add_constraint(&mut table, constraint));
            tables
                .retain(|earlier| (&earlier.schema, &earlier.name) != (&table.schema, &table.name));
            tables.push(table);
            return (create.inherits.is_some() || create.like.is_some())
                .then_some("inherited columns are left out");
        }
        Statement::AlterTable(alter) => {
            let table = find(tables, parts(&alter.name))?;
            let mut omission = None;
            for operation in &alter.operations {
                match operation {
                    AlterTableOperation::AddColumn { column_def, .. } => {
                        add_column(table, column_def)
                    }
                    AlterTableOperation::AddConstraint { constraint, .. } => {
                        add_constraint(table, constraint)
                    }
                    AlterTableOperation::OwnerTo { .. } => {}
                    other if other.to_string().contains("SET DEFAULT") => {}
                    _ => omission = Some("only ADD is followed in ALTER TABLE"),
                }
            }
            return omission;
        }
        Statement::Comment { object_type: CommentObject::Table, object_name, comment, .. } => {
            find(tables, parts(&object_name))?.comment = comment;
        }
        Statement::Comment { object_type: CommentObject::Column, object_name, comment, .. } => {
            let mut parts = parts(&object_name);
            let name = parts.pop()?;
            let table = find(tables, parts)?;
            table.columns.iter_mut().find(|column| column.name == name)?.comment = comment;
        }
        Statement::Drop { names, .. } => {
            let dropped: Vec<_> = names.iter().map(|name| placed(parts(name))).collect();
            tables.retain(|table| !dropped.contains(&(table.schema.clone(), table.name.clone())));
        }
        _ => {}
    }
    None
}

fn link(own: Vec<String>, key: &ForeignKeyConstraint) -> (Vec<String>, String, Vec<String>) {
    (own, placed(parts(&key.foreign_table)).1, key.referred_columns.iter().map(folded).collect())
}

fn add_column(table: &mut Described, definition: &ColumnDef) {
    let name = folded(&definition.name);
    let spelling = definition.data_type.to_string().to_lowercase();
    let mut column = DescribedColumn { name: name.clone(), spelling, ..DescribedColumn::default() };
    for option in &definition.options {
        match &option.option {
            ColumnOption::NotNull => column.required = true,
            ColumnOption::Comment(comment) => column.comment = Some(comment.clone()),
            ColumnOption::PrimaryKey(_) => table.primary_key = vec![name.clone()],
            ColumnOption::ForeignKey(key) => table.foreign_keys.push(link(vec![name.clone()], key)),
            _ => {}
        }
    }
    table.columns.push(column);
}

fn add_constraint(table: &mut Described, constraint: &TableConstraint) {
    match constraint {
        TableConstraint::PrimaryKey(key) => {
            let names = key.columns.iter().filter_map(|part| match &part.column.expr {
                Expr::Identifier(name) => Some(folded(name)),
                _ => None,
            });
            table.primary_key = names.collect();
        }
        TableConstraint::ForeignKey(key) => {
            table.foreign_keys.push(link(key.columns.iter().map(folded).collect(), key))
        }
        _ => {}
    }
}
