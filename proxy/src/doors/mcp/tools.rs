//! The tools. Each runs a statement as the caller, and describes only what that caller has.

use std::collections::BTreeSet;

use pactgate_analysis::lineage::Graph;
use pactgate_contract::document::Node;
use pactgate_contract::odcs::Object;
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::{check_expression, quote_identifier, truncate_name};
use policy_compiler::Outline;
use serde::Deserialize;
use serde_json::{Value, json};

use super::ask::Caller;

const DEFAULT_ROWS: u16 = 200;
const MAX_ROWS: u16 = 5000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Arguments {
    database: Option<String>,
    purpose: Option<String>,
    dataset: String,
    column: Option<String>,
    sql: String,
    measures: Vec<String>,
    dimensions: Vec<String>,
    filter: Option<String>,
    max_rows: Option<u64>,
}

/// Each tool's name, its description, and the JSON Schema of its arguments.
pub(super) fn all() -> Vec<(&'static str, &'static str, Value)> {
    let schema = |required: &[&str], optional: &[&str]| {
        let property = |name: &&str| {
            let described = match *name {
                "measures" | "dimensions" => json!({"type": "array", "items": {"type": "string"}}),
                "max_rows" => json!({
                    "type": "integer", "minimum": 1, "maximum": MAX_ROWS, "default": DEFAULT_ROWS,
                }),
                "database" => {
                    json!({"type": "string", "description": "Needed if there are several"})
                }
                "purpose" => json!({
                    "type": "string",
                    "description": "Why the data is read, if your user has been given purposes",
                }),
                "filter" => json!({
                    "type": "string", "description": "A SQL condition on the dataset's rows",
                }),
                _ => json!({"type": "string"}),
            };
            ((*name).to_owned(), described)
        };
        let properties: serde_json::Map<_, _> =
            ["database", "purpose"].iter().chain(required).chain(optional).map(property).collect();
        json!({
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": false,
        })
    };
    vec![
        ("list_datasets", "List the datasets that you can read.", schema(&[], &[])),
        (
            "describe_dataset",
            "A dataset's columns, which of them are masked, its measures, and its context.",
            schema(&["dataset"], &[]),
        ),
        (
            "query",
            "Run one read-only SQL query in PostgreSQL's dialect. \
             Write a measure as MEASURE(name).",
            schema(&["sql"], &["max_rows"]),
        ),
        (
            "query_measures",
            "Compute a dataset's measures, grouped by some of its columns or dimensions.",
            schema(&["dataset", "measures"], &["dimensions", "filter", "max_rows"]),
        ),
        (
            "lineage",
            "What feeds a dataset or one of its columns or measures, \
             what it feeds, and its foreign keys.",
            schema(&["dataset"], &["column"]),
        ),
    ]
}

fn invalid(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message)
}

fn object(outline: &Outline) -> Option<&Object> {
    outline
        .contract
        .written()
        .0
        .iter()
        .find(|object| truncate_name(&object.name.value) == outline.name)
}

fn summary(outline: &Outline) -> Value {
    let description = object(outline)
        .and_then(|object| object.description.as_ref())
        .filter(|text| outline.may_tell(text));
    json!({"schema": outline.schema, "name": outline.name, "description": description})
}

pub(super) async fn call(caller: &Caller, tool: &str, arguments: Value) -> Result<Value, SqlError> {
    let arguments: Arguments =
        serde_json::from_value(arguments).map_err(|error| invalid(error.to_string()))?;
    let hint = |error: SqlError| match error.state {
        _ if error.hint.is_some() => error,
        SqlState::UNDEFINED_TABLE => {
            error.with_hint("list_datasets gives the datasets that you can read.")
        }
        SqlState::UNDEFINED_COLUMN => error.with_hint(
            "describe_dataset gives the columns, and the measures to write as MEASURE(name).",
        ),
        _ => error,
    };
    let purpose = arguments.purpose.clone().filter(|purpose| !purpose.is_empty());
    let caller = Caller { purpose, ..caller.clone() };
    answer(&caller, tool, arguments).await.map_err(hint)
}

async fn answer(caller: &Caller, tool: &str, arguments: Arguments) -> Result<Value, SqlError> {
    let config = caller.gateway.config();
    let database = match (&arguments.database, &config.databases.keys().collect::<Vec<_>>()[..]) {
        (Some(name), _) | (None, &[name]) => name.as_str(),
        (None, all) => {
            let own: Vec<&str> = all
                .iter()
                .map(|name| name.as_str())
                .filter(|name| !caller.datasets(name, None).is_empty())
                .collect();
            return Err(invalid(format!("give `database`: one of {}", own.join(", "))));
        }
    };
    let most = arguments
        .max_rows
        .map_or(DEFAULT_ROWS, |rows| u16::try_from(rows).unwrap_or(MAX_ROWS).clamp(1, MAX_ROWS));
    match tool {
        "query" if arguments.sql.trim().is_empty() => return Err(invalid("give `sql`")),
        "query" => return caller.ask(database, &arguments.sql, most).await,
        "list_datasets" => {
            caller
                .ask(
                    database,
                    "SELECT table_schema, table_name FROM information_schema.tables WHERE false",
                    1,
                )
                .await?;
            let datasets = Vec::from_iter(caller.datasets(database, None).iter().map(summary));
            return Ok(json!({"database": database, "datasets": datasets}));
        }
        _ if all().iter().all(|(name, ..)| *name != tool) => {
            return Err(invalid("there is no such tool"));
        }
        _ if arguments.dataset.is_empty() => return Err(invalid("give `dataset`")),
        _ => {}
    }
    // A name that means nothing to the caller is asked for all the same, to be refused and
    // recorded.
    let outline = caller.datasets(database, Some(&arguments.dataset)).into_iter().next();
    let table = outline.as_ref().map_or(quote_identifier(&arguments.dataset), |found| {
        [&found.schema, &found.name].map(|name| quote_identifier(name)).join(".")
    });
    if tool == "query_measures" {
        return caller.ask(database, &measures_sql(&table, &arguments)?, most).await;
    }
    caller.ask(database, &format!("SELECT 1 FROM {table} WHERE false"), 1).await?;
    let outline =
        outline.ok_or_else(|| SqlError::new(SqlState::UNDEFINED_TABLE, "it is not a dataset"))?;
    if tool == "lineage" {
        lineage(database, &caller.datasets(database, None), &outline, arguments.column.as_deref())
    } else {
        Ok(described(&outline))
    }
}

fn measures_sql(
    table: &str,
    Arguments { measures, dimensions, filter, .. }: &Arguments,
) -> Result<String, SqlError> {
    if measures.is_empty() {
        return Err(invalid("give at least one of `measures`"));
    }
    filter.as_deref().map_or(Ok(()), check_expression)?;
    let keys: Vec<String> =
        dimensions.iter().map(|dimension| quote_identifier(dimension)).collect();
    let items = keys
        .iter()
        .cloned()
        .chain(measures.iter().map(|measure| format!("MEASURE({})", quote_identifier(measure))));
    let mut sql = format!(
        "SELECT {} FROM {table} WHERE ({}\n)",
        items.collect::<Vec<_>>().join(", "),
        filter.as_deref().unwrap_or("true")
    );
    if !keys.is_empty() {
        sql += &format!(" GROUP BY {0} ORDER BY {0}", keys.join(", "));
    }
    Ok(sql)
}

/// A value, less each text in it that names something hidden.
fn without(value: &Value, outline: &Outline) -> Option<Value> {
    match value {
        Value::String(text) => outline.may_tell(text).then(|| value.clone()),
        Value::Array(items) => Some(
            items
                .iter()
                .filter_map(|item| without(item, outline).filter(|shown| shown == item))
                .collect(),
        ),
        Value::Object(members) => Some(
            members
                .iter()
                .filter_map(|(key, value)| {
                    without(&key.as_str().into(), outline)
                        .and(Some((key.clone(), without(value, outline)?)))
                })
                .collect(),
        ),
        other => Some(other.clone()),
    }
}

fn described(outline: &Outline) -> Value {
    let annotations = &outline.contract.annotations;
    let told = |context: Option<&Node>| without(&json!(context), outline);
    let properties = || object(outline).into_iter().flat_map(Object::all);
    let mut columns = Vec::new();
    let mut measures = Vec::new();
    for policy_compiler::Field { name, ty, exposure } in &outline.fields {
        let Some(property) =
            properties().find(|property| truncate_name(&property.name.value) == name)
        else {
            continue;
        };
        let context = annotations.column_context(&outline.name, &property.name.value);
        let formula = property.formula.as_ref().map(|formula| formula.sql.value.as_str());
        if property.is_measure() { &mut measures } else { &mut columns }.push(json!({
            "name": name, "type": ty.to_string(), "access": exposure,
            "description": property.description.as_ref().filter(|text| outline.may_tell(text)),
            "formula": formula.and_then(|sql| without(&sql.into(), outline)),
            "deprecated": property.deprecated,
            "context": told(context),
        }));
    }
    json!({
        "dataset": summary(outline),
        "contract": outline.contract.id(),
        "version": outline.contract.version(),
        "snapshot": outline.snapshot.map(|id| id.to_string()),
        "columns": columns,
        "measures": measures,
        "context": {
            "contract": told(annotations.context()),
            "dataset": told(annotations.dataset_context(&outline.name)),
        },
    })
}

fn lineage(
    database: &str,
    visible: &[Outline],
    outline: &Outline,
    column: Option<&str>,
) -> Result<Value, SqlError> {
    let ids = |dataset: &Outline| {
        dataset
            .fields
            .iter()
            .map(|field| {
                format!("column:{database}.{}.{}.{}", dataset.schema, dataset.name, field.name)
            })
            .collect::<Vec<_>>()
    };
    let placed: Vec<_> = visible
        .iter()
        .filter_map(|dataset| {
            Some((database, dataset.schema.as_str(), &*dataset.contract, object(dataset)?))
        })
        .collect();
    let mut graph = Graph::of(&placed);
    let known = visible.iter().flat_map(ids).collect::<BTreeSet<_>>();
    // Cut first, so that no path runs through what is hidden. A mask's inputs would tell of the
    // policy.
    graph.retain(|node| known.contains(&node.id));
    graph.edges.retain(|edge| edge.label != "mask");
    let own = ids(outline)
        .into_iter()
        .zip(&outline.fields)
        .filter(|(_, field)| column.is_none_or(|name| field.name == name));
    let own: BTreeSet<String> = own.map(|(id, _)| id).collect();
    if let Some(name) = column.filter(|_| own.is_empty()) {
        return Err(SqlError::new(
            SqlState::UNDEFINED_COLUMN,
            format!("column \"{name}\" does not exist"),
        ));
    }
    let keys = graph.edges.iter().filter(|edge| {
        edge.kind == "REFERENCES" && (own.contains(&edge.from) || own.contains(&edge.to))
    });
    let mut near: BTreeSet<String> =
        keys.flat_map(|edge| [edge.from.clone(), edge.to.clone()]).collect();
    near.extend(
        [true, false].into_iter().flat_map(|downstream| graph.closure(own.clone(), downstream)),
    );
    graph.retain(|node| near.contains(&node.id));
    graph.nodes.values_mut().for_each(|node| node.properties.clear());
    Ok(graph.json())
}
