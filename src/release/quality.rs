//! Runs the contracts' SQL and library quality rules over all stored rows, at their pins.

use bigdecimal::BigDecimal;
use pactgate_analysis::tree::{self, list, member, named, text};
use pactgate_contract::odcs::{Rule, variables};
use pactgate_engines::postgres::Reader;
use pactgate_proxy::policy::Generation;
use pactgate_proxy::server::LoopbackProxy;
use pactgate_sql::syntax::{quote_identifier, quote_literal};
use serde_json::Value;

use super::error::{QualityError, Refusal};

/// A rule that does not hold, or could not be run.
pub(super) struct Breach {
    /// Whether it stops an activation, as it does unless its `severity` is `warning` or `info`.
    pub blocks: bool,
    pub message: String,
}

/// SQL for the rule's one number. `None` for a rule that is for people or other tools.
fn measurement(
    rule: &Value,
    table: &str,
    column: Option<&str>,
) -> Option<Result<String, QualityError>> {
    let kind = text(rule, "type").unwrap_or("library").to_ascii_lowercase();
    if kind == "sql" {
        let mut sql = text(rule, "query").unwrap_or_default().to_owned();
        for (name, value) in [
            ("object", table),
            ("table", table),
            ("model", table),
            ("property", column.unwrap_or("")),
            ("column", column.unwrap_or("")),
            ("field", column.unwrap_or("")),
        ] {
            sql =
                sql.replace(&format!("${{{name}}}"), value).replace(&format!("{{{name}}}"), value);
        }
        let sql = variables::resolved(&sql);
        return Some(variables::unresolved(&sql).map(QualityError::Variable).map_or(Ok(sql), Err));
    }
    let metric = text(rule, "metric").or(text(rule, "rule")).filter(|_| kind == "library")?;
    let arguments = member(rule, "arguments");
    let among = |values: &[Value], column: &str| {
        let listed =
            values.iter().filter_map(Value::as_str).map(quote_literal).chain(["NULL".to_owned()]);
        format!("(CAST({column} AS text) IN ({})) IS TRUE", listed.collect::<Vec<_>>().join(", "))
    };
    let count = |condition: String| format!("SELECT count(*) FROM {table} WHERE {condition}");
    let sql = match (metric, column) {
        ("rowCount", _) => count("true".to_owned()),
        ("nullValues" | "nullCheck", Some(column)) => count(format!("{column} IS NULL")),
        ("missingValues", Some(column)) => count(format!(
            "{column} IS NULL OR {}",
            among(list(arguments, "missingValues"), column)
        )),
        ("invalidValues" | "validValues", Some(column)) => {
            let valid = [list(arguments, "validValues"), list(rule, "validValues")].concat();
            let pattern = text(arguments, "pattern")
                .map(|pattern| format!("CAST({column} AS text) ~ {}", quote_literal(pattern)));
            let tests: Vec<String> = (!valid.is_empty())
                .then(|| among(&valid, column))
                .into_iter()
                .chain(pattern)
                .collect();
            if tests.is_empty() {
                return Some(Err(QualityError::NoCriterion));
            }
            count(format!("{column} IS NOT NULL AND NOT ({})", tests.join(" AND ")))
        }
        ("duplicateValues" | "duplicateCount", _) => {
            let listed = list(arguments, "properties")
                .iter()
                .filter_map(Value::as_str)
                .map(quote_identifier);
            let keys =
                column.map(str::to_owned).into_iter().chain(listed).collect::<Vec<_>>().join(", ");
            let filter = column.map_or("true".to_owned(), |column| format!("{column} IS NOT NULL"));
            format!(
                "SELECT coalesce(sum(n - 1), 0) FROM \
                 (SELECT count(*) AS n FROM {table} WHERE {filter} GROUP BY {keys}) AS keyed"
            )
        }
        _ => return Some(Err(QualityError::UnknownMetric(metric.to_owned()))),
    };
    Some(Ok(match text(rule, "unit") {
        Some("percent") => format!("SELECT 100.0 * ({sql}) / greatest(count(*), 1) FROM {table}"),
        _ => sql,
    }))
}

/// Reads a result or a bound. A boolean counts as 1 or 0.
fn as_number(text: &str) -> Option<BigDecimal> {
    match text.to_ascii_lowercase().as_str() {
        "t" | "true" => Some(1.into()),
        "f" | "false" => Some(0.into()),
        _ => text.parse().ok(),
    }
}

/// The first of the rule's operators that the result does not meet. With none, a number must be 0
/// and a boolean true. ODCS's ranges leave out their bounds.
fn unmet(rule: &Value, number: &BigDecimal, is_boolean: bool) -> Option<String> {
    let mut operators = rule
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| key.starts_with("must"))
        .peekable();
    if operators.peek().is_none() {
        let (wanted, words) = if is_boolean { (1, "mustBe true") } else { (0, "mustBe 0") };
        return (*number != wanted).then(|| words.to_owned());
    }
    let holds = |operator: &str| {
        let bounds = list(rule, operator).iter().map(|bound| as_number(bound.as_str()?));
        Some(match (operator, bounds.collect::<Option<Vec<_>>>()?.as_slice()) {
            ("mustBe", [bound]) => number == bound,
            ("mustNotBe", [bound]) => number != bound,
            ("mustBeGreaterThan", [bound]) => number > bound,
            ("mustBeGreaterOrEqualTo", [bound]) => number >= bound,
            ("mustBeLessThan", [bound]) => number < bound,
            ("mustBeLessOrEqualTo", [bound]) => number <= bound,
            ("mustBeBetween", [low, high]) => low < number && number < high,
            ("mustNotBeBetween", [low, high]) => number <= low || high <= number,
            _ => return None,
        })
    };
    let (operator, bound) = operators.find(|(operator, _)| holds(operator) != Some(true))?;
    Some(format!("{operator} {}", bound.to_string().replace('"', "")))
}

async fn breach(
    rule: &Value,
    sql: Result<String, QualityError>,
    reader: &mut Reader,
) -> Result<(), QualityError> {
    let mut first = None;
    let mut rows = 0;
    let mut take = |row: &[Option<String>]| {
        first = row.first().cloned().flatten();
        rows += 1;
    };
    reader.select(&sql?, &mut take).await.map_err(QualityError::Query)?;
    let is_boolean = matches!(first.as_deref(), Some("t" | "f"));
    let number = first
        .filter(|_| rows == 1)
        .and_then(|cell| as_number(&cell))
        .ok_or(QualityError::NotOneNumber)?;
    // The number is left out, since a rule's SQL could give a stored value.
    unmet(rule, &number, is_boolean).map_or(Ok(()), |operator| Err(QualityError::Unmet(operator)))
}

pub(super) async fn check(generation: &Generation) -> Result<Vec<Breach>, Refusal> {
    let open_to_all = |_: Vec<&Rule>| vec![Rule::default().granted_to("public".to_owned())];
    let opened = generation.regranted(open_to_all);
    let proxy = LoopbackProxy::start(&opened, Vec::new(), None)?;
    let mut breaches = Vec::new();
    for name in generation.config.databases.keys() {
        let Some(database) = generation.databases.get(name) else { continue };
        let mut reader = Reader::connect(&proxy.url, name).await?;
        for binding in database.policy.bindings() {
            let tree = tree::of(binding.contract);
            let [schema, table] = [binding.schema, binding.name].map(quote_identifier);
            let Some(object) = named(list(&tree, "schema"), binding.object.name.value.trim())
            else {
                continue;
            };
            let path = reader
                .run(&format!(
                    "SELECT set_config('search_path', {}, false)",
                    quote_literal(&schema)
                ))
                .await;
            path.map_err(Refusal::SearchPath)?;
            let columns = list(object, "properties")
                .iter()
                .map(|property| (text(property, "name"), property));
            for (column, owner) in [(None, object)].into_iter().chain(columns) {
                for (number, rule) in (1..).zip(list(owner, "quality")) {
                    let Some(sql) = measurement(
                        rule,
                        &format!("{schema}.{table}"),
                        column.map(quote_identifier).as_deref(),
                    ) else {
                        continue;
                    };
                    let Err(reason) = breach(rule, sql, &mut reader).await else { continue };
                    let subject = [Some(binding.name), column]
                        .into_iter()
                        .flatten()
                        .collect::<Vec<_>>()
                        .join(".");
                    breaches.push(Breach {
                        blocks: !matches!(text(rule, "severity"), Some("warning" | "info")),
                        message: format!("{name}: {subject}: quality rule {number}: {reason}"),
                    });
                }
            }
        }
    }
    Ok(breaches)
}
