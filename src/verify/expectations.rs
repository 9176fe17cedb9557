//! A team's own tests of its policy: as this principal, this query gives these rows or this error.

use std::path::Path;

use pactgate_analysis::model::Datum;
use pactgate_contract::document::{Field, Fields, Findings, Kind, Node, decode, parse};
use pactgate_contract::principal::Door;
use pactgate_engines::postgres::Reader;
use pactgate_proxy::config::{Config, User};
use pactgate_proxy::policy::{Unreadable, expectation_files};
use pactgate_sql::spelling::suggest;
use pactgate_sql::syntax::{quote_identifier, quote_literal};
use pactgate_sql::value::{Type, Value, Zone};

use super::subjects::{act_as, declare};
use super::targets::Site;
use super::{Expected, Reading, Status, VerifyError, counted_rows};

const KEYS: [&str; 9] =
    ["name", "as", "purpose", "database", "query", "rows", "ordered", "count", "error"];

type Row = Vec<Option<String>>;

#[derive(Clone)]
enum Outcome {
    Rows { rows: Vec<Row>, ordered: bool },
    Count(usize),
    Error(String),
}

#[derive(Clone)]
pub(super) struct Expectation {
    pub database: String,
    name: String,
    file: String,
    user: String,
    /// Set for a principal that the file makes up.
    made_up: Option<User>,
    purpose: Option<String>,
    query: String,
    outcome: Outcome,
}

/// The expectations beside the contracts of these databases.
pub(super) fn read<'a>(
    config: &Config,
    databases: impl Iterator<Item = &'a str>,
) -> Result<Vec<Expectation>, VerifyError> {
    let mut all = Vec::new();
    for (name, database) in databases.filter_map(|name| config.databases.get_key_value(name)) {
        for path in expectation_files(&database.contracts) {
            let found = read_file(&path, config, all.len())?.into_iter();
            let here =
                found.filter(|expected| expected.database.is_empty() || expected.database == *name);
            all.extend(here.map(|expected| Expectation { database: name.clone(), ..expected }));
        }
    }
    Ok(all)
}

pub(super) fn users(all: &[Expectation]) -> Vec<(String, User)> {
    all.iter()
        .filter_map(|expected| Some((expected.user.clone(), expected.made_up.clone()?)))
        .collect()
}

fn read_file(path: &Path, config: &Config, before: usize) -> Result<Vec<Expectation>, VerifyError> {
    let file = path.display().to_string();
    let bytes = std::fs::read(path).map_err(|error| Unreadable { path: path.to_owned(), error })?;
    let mistaken = |mistake| VerifyError::Expectations(vec![mistake]);
    let source = decode(&file, &bytes).map_err(mistaken)?;
    let root = parse(&source).map_err(mistaken)?;
    let mut findings = Findings::new(&source);
    let found = &mut findings;
    let mut all = Vec::new();
    if let Some(fields) = (Field { key: &file, span: root.span, node: &root })
        .fields(&["version", "expectations"], found)
    {
        let hint = "this version of Pactgate reads `version: 1`";
        fields
            .get("version")
            .and_then(|version| version.parsed(found, hint, |text| (text == "1").then_some(())));
        for item in fields
            .require("expectations", "[...]", found)
            .map(|list| list.filled(found).items(found))
            .unwrap_or_default()
        {
            let number = before + all.len() + 1;
            all.extend(
                item.fields(&KEYS, found)
                    .and_then(|fields| expectation(&fields, item, (&file, number), config, found)),
            );
        }
    }
    let mistakes = findings.finish();
    if mistakes.is_empty() { Ok(all) } else { Err(VerifyError::Expectations(mistakes)) }
}

/// Reads a name that must be one of `known`.
fn among<'a>(
    field: Field<'_>,
    known: impl Iterator<Item = &'a String> + Clone,
    found: &mut Findings,
) -> Option<String> {
    let hint = suggest(field.node.text().unwrap_or_default(), known.clone().map(String::as_str));
    field.parsed(found, &hint, |text| known.clone().find(|name| *name == text).cloned())
}

fn expectation(
    fields: &Fields<'_>,
    item: Field<'_>,
    (file, number): (&str, usize),
    config: &Config,
    found: &mut Findings,
) -> Option<Expectation> {
    let query =
        fields.require("query", "select count(*) from customers", found)?.text(found)?.value;
    let (user, made_up) = match fields.require("as", "ana", found)? {
        who if who.node.is_map() => {
            principal(who, number, config, found).map(|(name, user)| (name, Some(user)))?
        }
        who => (among(who, config.users.keys(), found)?, None),
    };
    let purpose =
        fields.get("purpose").and_then(|field| among(field, config.purposes.iter(), found));
    let made_up = made_up.map(|user| User { purposes: Vec::from_iter(purpose.clone()), ..user });
    let outcome = match ["rows", "count", "error"].map(|key| fields.get(key)) {
        [Some(rows), None, None] if rows.node.is_list() => {
            let row =
                |row: &Node| row.one_or_many().iter().map(|cell| cell_text(cell, found)).collect();
            let rows = rows.node.items().iter().map(row).collect();
            Outcome::Rows {
                rows,
                ordered: fields.get("ordered").and_then(|flag| flag.flag(found)) == Some(true),
            }
        }
        [None, Some(count), None] => {
            Outcome::Count(count.parsed(found, "write a number of rows", |text| text.parse().ok())?)
        }
        [None, None, Some(state)] => {
            let read = |text: &str| (text.len() == 5).then(|| text.to_ascii_uppercase());
            Outcome::Error(state.parsed(found, "write a SQLSTATE, such as 42703", read)?)
        }
        _ => {
            found.error(
                item.span,
                "an expectation needs one outcome",
                "give a list of `rows`, a `count` or an `error`",
            );
            return None;
        }
    };
    let database =
        fields.get("database").and_then(|field| among(field, config.databases.keys(), found));
    let name = fields
        .get("name")
        .and_then(|field| field.text(found))
        .map_or(format!("expectation {number}"), |name| name.value);
    Some(Expectation {
        database: database.unwrap_or_default(),
        name,
        file: file.to_owned(),
        user,
        made_up,
        purpose,
        query,
        outcome,
    })
}

fn cell_text(cell: &Node, found: &mut Findings) -> Option<String> {
    if cell.text().is_none() && !matches!(cell.kind, Kind::Null) {
        found.error(
            cell.span,
            "a cell is one value",
            "write an array or JSON in quotes, as PostgreSQL prints it",
        );
    }
    cell.text().map(str::to_owned)
}

fn principal(
    who: Field<'_>,
    number: usize,
    config: &Config,
    found: &mut Findings,
) -> Option<(String, User)> {
    let fields = who.fields(&["roles", "attributes"], found)?;
    let roles = fields.get("roles").map(|roles| roles.names(found)).unwrap_or_default();
    let roles = roles.into_iter().map(|role| role.value).collect();
    let mut user = User { roles, ..User::default() };
    for attribute in fields.get("attributes").map(|all| all.entries(found)).unwrap_or_default() {
        let Some(ty) = config.attributes.get(attribute.key) else {
            let hint = suggest(attribute.key, config.attributes.keys().map(String::as_str));
            found.error(
                attribute.span,
                format!("attribute `{}` is not declared", attribute.key),
                hint,
            );
            continue;
        };
        let scalar = ty.element().unwrap_or(ty);
        let hint = format!("write a value of type {ty}");
        let items = if ty.element().is_some() { attribute.items(found) } else { vec![attribute] };
        let read = |item: Field<'_>| {
            item.parsed(found, &hint, |text| Value::parse(text, scalar, Zone::UTC).ok())
        };
        let mut values: Vec<Value> = items.into_iter().map(read).collect::<Option<_>>()?;
        let value = if ty.element().is_some() { Value::Array(values) } else { values.pop()? };
        user.attributes.insert(attribute.key.to_owned(), value);
    }
    Some((format!("principal of expectation {number}"), user))
}

/// Cells are compared as values of their column's type, so `1.50` is `1.5` and `true` is `t`.
fn canonical(rows: &[Row], columns: &[(String, u32)], ordered: bool) -> Vec<Vec<String>> {
    let cell = |(index, cell): (usize, &Option<String>)| {
        let ty = columns.get(index).and_then(|(_, oid)| Type::from_oid(*oid)).unwrap_or(Type::Text);
        let datum =
            |text: &String| Datum::parse(text, &ty).unwrap_or_else(|_| Datum::Opaque(text.clone()));
        cell.as_ref().map_or(Datum::Null, datum).canonical()
    };
    let mut rows: Vec<Vec<String>> =
        rows.iter().map(|row| row.iter().enumerate().map(cell).collect()).collect();
    if !ordered {
        rows.sort();
    }
    rows
}

impl Expectation {
    pub async fn run(&self, site: &Site<'_>, is_running: bool, reader: &mut Reader) -> Expected {
        let path = quote_literal(&quote_identifier(&site.database.schema));
        let reset = format!(
            "ROLLBACK; SET TimeZone TO 'UTC'; SELECT set_config('search_path', {path}, false)"
        );
        let (status, message) = if self.made_up.is_some() && is_running {
            (Status::Unverified, Some("a running proxy does not have this principal".to_owned()))
        } else if reader.run(&reset).await.is_err() || !act_as(reader, &self.user).await {
            (
                Status::Unverified,
                Some("the proxy does not let the login act as this user".to_owned()),
            )
        } else {
            self.difference(site.config, reader)
                .await
                .map_or((Status::Passed, None), |message| (Status::Failed, Some(message)))
        };
        let Self { name, file, database, user, purpose, .. } = self.clone();
        let reading = Reading::of(purpose, Door::Sql);
        Expected { name, file, database, user, reading, status, message }
    }

    async fn difference(&self, config: &Config, reader: &mut Reader) -> Option<String> {
        let most = if let Outcome::Rows { rows, .. } = &self.outcome { rows.len() } else { 0 };
        let mut got = Vec::new();
        let mut count = 0;
        let mut take = |row: &[Option<String>]| {
            count += 1;
            got.extend((count <= most).then(|| row.to_vec()));
        };
        // The refusal of a purpose is an outcome, which an expectation can ask for.
        let reply = match declare(reader, config, self.purpose.as_deref()).await {
            Ok(()) => reader.select(&self.query, &mut take).await,
            Err(state) => Err(state),
        };
        match (reply, &self.outcome) {
            (Err(state), Outcome::Error(due)) if state.as_str() == due => None,
            (Err(state), _) => Some(format!("it gives SQLSTATE {}", state.as_str())),
            (Ok(_), Outcome::Error(due)) => {
                Some(format!("it succeeds, and should give SQLSTATE {due}"))
            }
            (Ok(_), Outcome::Count(due)) => {
                (count != *due).then(|| format!("it gives {}, not {due}", counted_rows(count)))
            }
            (Ok(_), Outcome::Rows { .. }) if count != most => {
                Some(format!("it gives {}, not {most}", counted_rows(count)))
            }
            (Ok(columns), Outcome::Rows { rows, ordered }) => {
                let [got, due] = [&got, rows].map(|rows| canonical(rows, &columns, *ordered));
                (got != due).then(|| "it gives other rows".to_owned())
            }
        }
    }
}
