//! Reads tables from SQL: `CREATE TABLE`, `ALTER TABLE ... ADD` and `COMMENT ON`.

use std::path::{Path, PathBuf};

use pactgate_contract::document::decode;
use pactgate_contract::listing::{Described, DescribedColumn};
use sqlparser::ast::{
    AlterTableOperation, ColumnDef, ColumnOption, CommentObject, Expr, ForeignKeyConstraint, Ident,
    ObjectName, Statement, TableConstraint,
};
use sqlparser::dialect::{Dialect, GenericDialect, HiveDialect, MySqlDialect, PostgreSqlDialect};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

const MAX_DEPTH: usize = 20;

fn files(path: &Path, depth: usize) -> std::io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut entries =
        std::fs::read_dir(path)?.map(|it| it.map(|it| it.path())).collect::<Result<Vec<_>, _>>()?;
    entries.retain(|it| {
        it.is_dir() && depth < MAX_DEPTH
            || it.extension().is_some_and(|it| it.eq_ignore_ascii_case("sql") || it == "ddl")
    });
    entries.sort();
    Ok(entries.iter().map(|it| files(it, depth + 1)).collect::<Result<Vec<_>, _>>()?.concat())
}

/// The tables, and the statements about them that were not followed.
pub(super) fn read(root: &Path) -> Result<(Vec<Described>, Vec<String>), String> {
    let (mut tables, mut omissions) = (Vec::new(), Vec::new());
    for path in
        files(root, 0).map_err(|error| format!("cannot read {}: {error}", root.display()))?
    {
        let name = path.display().to_string();
        let bytes = std::fs::read(&path).map_err(|error| format!("cannot read {name}: {error}"))?;
        let source = decode(&name, &bytes).map_err(|error| error.to_string())?;
        // pg_dump writes commands for psql.
        let sql: Vec<&str> = source
            .text()
            .lines()
            .map(|line| if line.starts_with('\\') { "" } else { line })
            .collect();
        let tokens = Tokenizer::new(&GenericDialect, &sql.join("\n")).tokenize_with_location();
        for statement in tokens
            .map_err(|error| format!("{name}: {error}"))?
            .split(|it| it.token == Token::SemiColon)
        {
            let words = statement.iter().filter(|it| !matches!(it.token, Token::Whitespace(_)));
            let Some(line) = words.clone().next().map(|it| it.span.start.line) else { continue };
            let words: Vec<String> =
                words.take(4).map(|it| it.token.to_string().to_uppercase()).collect();
            let has = |word: &str| words.iter().any(|it| it == word);
            match parse(statement) {
                _ if !(has("TABLE") || has("COLUMN"))
                    || !(has("CREATE") || has("ALTER") || has("COMMENT") || has("DROP")) => {}
                Ok(parsed) => omissions.extend(
                    apply(parsed, &mut tables).map(|what| format!("{name}:{line}: {what}")),
                ),
                Err(error) if has("CREATE") => return Err(format!("{name}:{line}: {error}")),
                Err(_) => omissions.push(format!("{name}:{line}: this statement cannot be read")),
            }
        }
    }
    // A foreign key that names no columns means the primary key.
    let keys: Vec<_> = tables.iter().map(|it| (it.name.clone(), it.primary_key.clone())).collect();
    for (_, other, columns) in
        tables.iter_mut().flat_map(|it| &mut it.foreign_keys).filter(|it| it.2.is_empty())
    {
        columns.extend(
            keys.iter().find(|(name, _)| name == other).into_iter().flat_map(|it| it.1.clone()),
        );
    }
    Ok((tables, omissions))
}

fn parse(tokens: &[TokenWithSpan]) -> Result<Statement, String> {
    let attempt = |dialect: &dyn Dialect| {
        Parser::new(dialect).with_tokens_with_locations(tokens.to_vec()).parse_statement()
    };
    // PostgreSQL's grammar would take MySQL's `KEY name (column)` for a column.
    let is_mysql = tokens
        .iter()
        .any(|it| matches!(&it.token, Token::Word(word) if word.quote_style == Some('`')));
    if let Some(Ok(statement)) = is_mysql.then(|| attempt(&MySqlDialect {})) {
        return Ok(statement);
    }
    let others: [&dyn Dialect; 3] = [&GenericDialect, &HiveDialect {}, &MySqlDialect {}];
    attempt(&PostgreSqlDialect {}).or_else(|error| {
        others.into_iter().find_map(|it| attempt(it).ok()).ok_or(error.to_string())
    })
}

fn folded(name: &Ident) -> String {
    if name.quote_style.is_some() { name.value.clone() } else { name.value.to_lowercase() }
}

fn parts(name: &ObjectName) -> Vec<String> {
    name.0.iter().filter_map(|it| it.as_ident()).map(folded).collect()
}

/// Its schema, unless that is `public`, and its name.
fn placed(mut parts: Vec<String>) -> (Option<String>, String) {
    let name = parts.pop().unwrap_or_default();
    (parts.pop().filter(|it| it != "public"), name)
}

fn find(tables: &mut [Described], parts: Vec<String>) -> Option<&mut Described> {
    let (schema, name) = placed(parts);
    tables.iter_mut().find(|it| it.schema == schema && it.name == name)
}

/// Says what it could not follow.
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
                comment: create.comment.map(|it| it.to_string()),
                ..Described::default()
            };
            create.columns.iter().for_each(|it| add_column(&mut table, it));
            create.constraints.iter().for_each(|it| add_constraint(&mut table, it));
            tables.retain(|it| (&it.schema, &it.name) != (&table.schema, &table.name));
            tables.push(table);
            return (create.inherits.is_some() || create.like.is_some())
                .then_some("inherited columns are left out");
        }
        Statement::AlterTable(alter) => {
            let (table, mut omission) = (find(tables, parts(&alter.name))?, None);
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
            find(tables, parts)?.columns.iter_mut().find(|it| it.name == name)?.comment = comment;
        }
        Statement::Drop { names, .. } => {
            tables.retain(|it| {
                names.iter().all(|name| placed(parts(name)) != (it.schema.clone(), it.name.clone()))
            });
        }
        _ => {}
    }
    None
}

fn link(own: Vec<String>, key: &ForeignKeyConstraint) -> (Vec<String>, String, Vec<String>) {
    (own, placed(parts(&key.foreign_table)).1, key.referred_columns.iter().map(folded).collect())
}

fn add_column(table: &mut Described, definition: &ColumnDef) {
    let (name, spelling) =
        (folded(&definition.name), definition.data_type.to_string().to_lowercase());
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
            let names = key.columns.iter().filter_map(|it| {
                if let Expr::Identifier(name) = &it.column.expr { Some(folded(name)) } else { None }
            });
            table.primary_key = names.collect();
        }
        TableConstraint::ForeignKey(key) => {
            table.foreign_keys.push(link(key.columns.iter().map(folded).collect(), key))
        }
        _ => {}
    }
}
