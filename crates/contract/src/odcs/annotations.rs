//! What a contract says of its data besides its shape: quality rules, sources and context.

use std::collections::{BTreeMap, HashSet};

use super::quality::{self, QualityRule};
use crate::document::Node;

/// One contract's annotations. Names in it have no white space around them.
#[derive(Debug, Default)]
pub struct Annotations {
    context: Option<Node>,
    /// By name, the objects that have any. Most have none, and cost nothing.
    objects: BTreeMap<String, ObjectAnnotations>,
}

#[derive(Debug)]
struct ObjectAnnotations {
    context: Option<Node>,
    column_contexts: BTreeMap<String, Node>,
    quality: Vec<QualityRule>,
    derivations: Vec<Derivation>,
}

/// Where a property says that its values come from.
#[derive(Clone, Debug)]
pub struct Derivation {
    pub column: String,
    /// Its `transformSourceObjects`. There is at least one.
    pub sources: Vec<String>,
    /// Its `transformLogic`, or else empty.
    pub logic: String,
}

impl Annotations {
    /// Reads them from a tree whose variables are not resolved, since clients are shown some.
    pub(super) fn read(root: &Node) -> Self {
        let objects = first_by_name(root.items_at("schema"))
            .filter_map(|(name, node)| Some((name.to_owned(), ObjectAnnotations::read(node)?)));
        Self { context: context(root), objects: objects.collect() }
    }

    /// The contract's own `context`, which has any shape.
    pub fn context(&self) -> Option<&Node> {
        self.context.as_ref()
    }

    pub fn dataset_context(&self, dataset: &str) -> Option<&Node> {
        self.objects.get(dataset)?.context.as_ref()
    }

    pub fn column_context(&self, dataset: &str, column: &str) -> Option<&Node> {
        self.objects.get(dataset)?.column_contexts.get(column)
    }

    /// A dataset's own quality rules, then those of its properties, in file order.
    pub fn quality(&self, dataset: &str) -> &[QualityRule] {
        self.objects.get(dataset).map(|object| object.quality.as_slice()).unwrap_or_default()
    }

    /// The derivations of a dataset's properties, in file order.
    pub fn derivations(&self, dataset: &str) -> &[Derivation] {
        self.objects.get(dataset).map(|object| object.derivations.as_slice()).unwrap_or_default()
    }
}

impl ObjectAnnotations {
    /// `None` if it has none.
    fn read(object: &Node) -> Option<Self> {
        let properties = object.items_at("properties");
        let mut own = Self {
            context: context(object),
            column_contexts: first_by_name(properties)
                .filter_map(|(name, node)| context(node).map(|found| (name.to_owned(), found)))
                .collect(),
            quality: quality::read(object, None),
            derivations: properties.iter().filter_map(derivation).collect(),
        };
        for property in properties {
            own.quality.extend(quality::read(property, property.text_at("name")));
        }
        let is_empty = own.context.is_none()
            && own.column_contexts.is_empty()
            && own.quality.is_empty()
            && own.derivations.is_empty();
        (!is_empty).then_some(own)
    }
}

/// The first node that has each `name`.
fn first_by_name(nodes: &[Node]) -> impl Iterator<Item = (&str, &Node)> {
    let mut seen = HashSet::new();
    let named = nodes.iter().filter_map(|node| Some((node.text_at("name")?, node)));
    named.filter(move |(name, _)| seen.insert(*name))
}

fn context(owner: &Node) -> Option<Node> {
    let context = owner.member("context");
    (!context.is_null()).then(|| context.clone())
}

fn derivation(property: &Node) -> Option<Derivation> {
    let sources = property.texts_at("transformSourceObjects");
    if sources.is_empty() {
        return None;
    }
    let text = |key: &str| property.text_at(key).unwrap_or_default().to_owned();
    Some(Derivation { column: text("name"), sources, logic: text("transformLogic") })
}

#[cfg(test)]
mod tests {
    use crate::odcs::{Contract, Quantity};

    const SALES: &str = "
apiVersion: v3.2.0
status: active
context: {physicalName: '${CARGO_PKG_NAME}'}
schema:
- name: sales
  Quality: {type: SQL, query: select 1, mustBe: 1}
  properties:
  - name: total
    context: In euros
    transformSourceObjects: lines.amount
    quality: [{type: text}, {rule: validValues, validValues: 1, severity: info}]
- name: plain
";

    fn sales() -> Contract {
        let (contract, found) = Contract::read("sales.yaml", SALES.as_bytes());
        assert!(found.is_empty(), "{found:?}");
        contract.unwrap()
    }

    #[test]
    fn they_are_read_leniently() {
        let annotations = sales().annotations;
        let [own, of_total] = annotations.quality("sales") else { panic!("{annotations:?}") };
        assert!(matches!(&own.quantity, Quantity::Sql(query) if query == "select 1"));
        assert_eq!(own.operators[0].0, "mustBe");
        assert_eq!((of_total.column.as_deref(), of_total.number), (Some("total"), 2));
        assert!(of_total.is_advisory && !own.is_advisory);
        assert_eq!(annotations.derivations("sales")[0].sources, ["lines.amount"]);
        assert_eq!(annotations.column_context("sales", "total").unwrap().text(), Some("In euros"));
        assert!(!annotations.objects.contains_key("plain"));
    }

    #[test]
    fn a_context_takes_nothing_from_the_environment() {
        let annotations = sales().annotations;
        let context = annotations.context().unwrap();
        assert_eq!(context.text_at("physicalName"), Some("${CARGO_PKG_NAME}"));
    }
}
