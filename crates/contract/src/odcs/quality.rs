//! Quality rules, as a contract writes them. A slip in one shows only when it is run.

use crate::document::Node;

/// A rule of the type `sql` or `library`. The other types are for people or other tools.
#[derive(Clone, Debug)]
pub struct QualityRule {
    /// The property that it is on, or `None` for the object's own.
    pub column: Option<String>,
    /// Its place in its `quality` list, counted from 1.
    pub number: usize,
    pub quantity: Quantity,
    /// Whether its `unit` is `percent`.
    pub is_percent: bool,
    /// Whether its `severity` is `warning` or `info`.
    pub is_advisory: bool,
    /// Each key that starts with `must`, in alphabetical order, and its bound or bounds.
    pub operators: Vec<(String, Node)>,
}

/// The one number that a rule judges.
#[derive(Clone, Debug)]
pub enum Quantity {
    /// A query, with its placeholders and variables as written.
    Sql(String),
    Metric(Metric),
}

/// A metric of ODCS's library, with its `arguments`.
#[derive(Clone, Debug)]
pub struct Metric {
    /// Nothing has checked that there is such a metric.
    pub name: String,
    pub missing_values: Vec<String>,
    /// `None` where none are listed.
    pub valid_values: Option<Vec<String>>,
    pub pattern: Option<String>,
    pub properties: Vec<String>,
}

/// The rules of an object, or of its property `column`.
pub(super) fn read(owner: &Node, column: Option<&str>) -> Vec<QualityRule> {
    let one = |(number, rule): (usize, &Node)| {
        let keys = rule.members().into_keys().filter(|key| key.starts_with("must"));
        Some(QualityRule {
            column: column.map(str::to_owned),
            number,
            quantity: quantity(rule)?,
            is_percent: rule.text_at("unit") == Some("percent"),
            is_advisory: matches!(rule.text_at("severity"), Some("warning" | "info")),
            operators: keys.map(|key| (key.to_owned(), rule.member(key).clone())).collect(),
        })
    };
    (1..).zip(owner.items_at("quality")).filter_map(one).collect()
}

fn quantity(rule: &Node) -> Option<Quantity> {
    let kind = rule.text_at("type").unwrap_or("library").to_ascii_lowercase();
    if kind == "sql" {
        return Some(Quantity::Sql(rule.text_at("query").unwrap_or_default().to_owned()));
    }
    let name = rule.text_at("metric").or(rule.text_at("rule")).filter(|_| kind == "library")?;
    let arguments = rule.member("arguments");
    let owners = [arguments, rule];
    let has_valid_values = owners.iter().any(|owner| !owner.items_at("validValues").is_empty());
    Some(Quantity::Metric(Metric {
        name: name.to_owned(),
        missing_values: arguments.texts_at("missingValues"),
        valid_values: has_valid_values
            .then(|| owners.iter().flat_map(|owner| owner.texts_at("validValues")).collect()),
        pattern: arguments.text_at("pattern").map(str::to_owned),
        properties: arguments.texts_at("properties"),
    }))
}
