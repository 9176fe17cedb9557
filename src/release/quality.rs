//! Runs the contracts' SQL and library quality rules over all stored rows, at their pins.

use bigdecimal::BigDecimal;
use pactgate_contract::document::Node;
use pactgate_contract::odcs::{Metric, QualityRule, Quantity, Rule, variables};
use pactgate_engines::postgres::Reader;
use pactgate_proxy::policy::Generation;
use pactgate_proxy::server::LoopbackProxy;
use pactgate_sql::syntax::{quote_identifier, quote_literal};
use serde_json::json;

use super::error::{QualityError, Refusal};

/// A rule that does not hold, or could not be run.
pub(super) struct Breach {
    /// Whether it stops an activation, as it does unless its `severity` is `warning` or `info`.
    pub blocks: bool,
    pub message: String,
}

/// SQL for the rule's one number.
fn measurement(rule: &QualityRule, table: &str) -> Result<String, QualityError> {
    let column = rule.column.as_deref().map(quote_identifier);
    match &rule.quantity {
        Quantity::Sql(query) => filled(query, table, column.as_deref().unwrap_or_default()),
        Quantity::Metric(metric) => {
            let sql = counting(metric, table, column.as_deref())?;
            Ok(if rule.is_percent {
                format!("SELECT 100.0 * ({sql}) / greatest(count(*), 1) FROM {table}")
            } else {
                sql
            })
        }
    }
}

/// A rule's own query, with its placeholders and variables filled in.
fn filled(query: &str, table: &str, column: &str) -> Result<String, QualityError> {
    let mut sql = query.to_owned();
    for (name, value) in [
        ("object", table),
        ("table", table),
        ("model", table),
        ("property", column),
        ("column", column),
        ("field", column),
    ] {
        sql = sql.replace(&format!("${{{name}}}"), value).replace(&format!("{{{name}}}"), value);
    }
    let sql = variables::resolved(&sql);
    variables::unresolved(&sql).map(QualityError::Variable).map_or(Ok(sql), Err)
}

/// SQL that counts the rows which a metric is about.
fn counting(metric: &Metric, table: &str, column: Option<&str>) -> Result<String, QualityError> {
    let among = |values: &[String], column: &str| {
        let listed = values.iter().map(|value| quote_literal(value)).chain(["NULL".to_owned()]);
        format!("(CAST({column} AS text) IN ({})) IS TRUE", listed.collect::<Vec<_>>().join(", "))
    };
    let count = |condition: String| format!("SELECT count(*) FROM {table} WHERE {condition}");
    Ok(match (metric.name.as_str(), column) {
        ("rowCount", _) => count("true".to_owned()),
        ("nullValues" | "nullCheck", Some(column)) => count(format!("{column} IS NULL")),
        ("missingValues", Some(column)) => {
            count(format!("{column} IS NULL OR {}", among(&metric.missing_values, column)))
        }
        ("invalidValues" | "validValues", Some(column)) => {
            let valid = metric.valid_values.as_deref().map(|values| among(values, column));
            let pattern = metric
                .pattern
                .as_deref()
                .map(|pattern| format!("CAST({column} AS text) ~ {}", quote_literal(pattern)));
            let tests: Vec<String> = valid.into_iter().chain(pattern).collect();
            if tests.is_empty() {
                return Err(QualityError::NoCriterion);
            }
            count(format!("{column} IS NOT NULL AND NOT ({})", tests.join(" AND ")))
        }
        ("duplicateValues" | "duplicateCount", _) => {
            let listed = metric.properties.iter().map(|name| quote_identifier(name));
            let keys =
                column.map(str::to_owned).into_iter().chain(listed).collect::<Vec<_>>().join(", ");
            let filter = column.map_or("true".to_owned(), |column| format!("{column} IS NOT NULL"));
            format!(
                "SELECT coalesce(sum(n - 1), 0) FROM \
                 (SELECT count(*) AS n FROM {table} WHERE {filter} GROUP BY {keys}) AS keyed"
            )
        }
        _ => return Err(QualityError::UnknownMetric(metric.name.clone())),
    })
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
fn unmet(rule: &QualityRule, number: &BigDecimal, is_boolean: bool) -> Option<String> {
    if rule.operators.is_empty() {
        let (wanted, words) = if is_boolean { (1, "mustBe true") } else { (0, "mustBe 0") };
        return (*number != wanted).then(|| words.to_owned());
    }
    let holds = |operator: &str, operand: &Node| {
        let bounds = operand.listed().iter().map(|bound| as_number(bound.text()?));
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
    let (operator, operand) =
        rule.operators.iter().find(|(operator, operand)| holds(operator, operand) != Some(true))?;
    let written = json!(operand).to_string();
    Some(format!("{operator} {}", written.replace('"', "")))
}

async fn breach(rule: &QualityRule, table: &str, reader: &mut Reader) -> Result<(), QualityError> {
    let sql = measurement(rule, table)?;
    let mut first = None;
    let mut rows = 0;
    let mut take = |row: &[Option<String>]| {
        first = row.first().cloned().flatten();
        rows += 1;
    };
    reader.select(&sql, &mut take).await.map_err(QualityError::Query)?;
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
            let [schema, table] = [binding.schema, binding.name].map(quote_identifier);
            let path = reader
                .run(&format!(
                    "SELECT set_config('search_path', {}, false)",
                    quote_literal(&schema)
                ))
                .await;
            path.map_err(Refusal::SearchPath)?;
            let table = format!("{schema}.{table}");
            for rule in binding.contract.annotations.quality(binding.object.name.value.trim()) {
                let Err(reason) = breach(rule, &table, &mut reader).await else { continue };
                let subject = [Some(binding.name), rule.column.as_deref()];
                let subject = Vec::from_iter(subject.into_iter().flatten()).join(".");
                breaches.push(Breach {
                    blocks: !rule.is_advisory,
                    message: format!("{name}: {subject}: quality rule {}: {reason}", rule.number),
                });
            }
        }
    }
    Ok(breaches)
}
