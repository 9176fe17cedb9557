//! The root of a contract, its servers and its objects.

use std::collections::HashSet;
use std::sync::Arc;

use super::block::{Level, check_names};
use super::keys::{ContractReader, Section};
use super::model::{Contract, Object, Property, Server};
use super::placement::has_block;
use super::relationships;
use crate::document::{Diagnostic, Findings, Located, Node, Source, Span};

const ROOT_KEYS: [&str; 9] = [
    "apiVersion",
    "id",
    "version",
    "status",
    "servers",
    "schema",
    "domain",
    "tags",
    "customProperties",
];
const OBJECT_KEYS: [&str; 8] = [
    "name",
    "physicalName",
    "description",
    "deprecated",
    "properties",
    "classification",
    "tags",
    "customProperties",
];

const SERVER_KEYS: [&str; 3] = ["server", "catalog", "schema"];

/// The types of server whose `database` holds schemas. On the others, such as Hive, it is one.
const HAVE_SCHEMAS: [&str; 12] = [
    "cloudsql",
    "cockroachdb",
    "db2",
    "denodo",
    "duckdb",
    "postgres",
    "postgresql",
    "redshift",
    "snowflake",
    "sqlserver",
    "synapse",
    "vertica",
];

pub(super) fn contract(source: &Arc<Source>, root: &Node) -> (Option<Contract>, Vec<Diagnostic>) {
    let mut found = Findings::new(source);
    if !root.is_map() {
        let message = format!("the file holds {}, not a contract", root.shape());
        found.error(root.span, message, "a contract is a mapping with `status` and `schema`");
        return (None, found.finish());
    }
    let mut reader = ContractReader {
        found,
        governed: has_block(root),
        dormant: Findings::new(source),
        placed: HashSet::new(),
    };
    let section = reader.section(root, &ROOT_KEYS);
    let contract = Contract {
        source: Arc::clone(source),
        id: section.string("id"),
        version: section.string("version"),
        status: section.located("status"),
        domains: reader.dataset_labels(&section, "domain"),
        tags: reader.dataset_labels(&section, "tags"),
        servers: reader.servers(&section),
        variable_names: Vec::new(),
        objects: reader.objects(&section),
        policy: reader.policy(&section, Level::Root),
        dormant: Vec::new(),
        annotations: Arc::default(),
    };
    check_names(&[&contract.policy], &mut reader.found);
    for object in &contract.objects {
        check_names(&[&object.policy, &contract.policy], &mut reader.found);
    }
    check_status(&contract, root.span, &mut reader.found);
    if !is_before_variables(section.located("apiVersion"), root.span, &mut reader.found) {
        reader.stray_variables(root, true);
    }
    reader.sweep(root);
    (Some(Contract { dormant: reader.dormant.finish(), ..contract }), reader.found.finish())
}

impl ContractReader {
    /// The items under `key`, which ODCS has as a list.
    pub fn list<'a>(&mut self, section: &Section<'a>, key: &str) -> &'a [Node] {
        let Some(entry) = section.entry(key) else { return &[] };
        if !entry.value.is_list() && !entry.value.is_blank() {
            let message = format!("`{}` is {}, so it is not read", entry.key, entry.value.shape());
            self.slip(entry.span, message, "make it a list, with `- ` before each item");
        }
        entry.value.items()
    }

    /// The `name` of an object or a property, which cannot be served without one.
    pub fn name(&mut self, section: &Section<'_>, at: Span, noun: &str) -> Option<Located<String>> {
        let name = section.located("name");
        if name.is_none() {
            let span = section.entry("name").map_or(at, |entry| entry.span);
            let hint = "give it a `name`, or remove the `-` that parts it from the one before";
            self.slip(span, format!("{noun} without a `name` is left out"), hint);
        }
        name
    }

    pub fn physical_name(&mut self, section: &Section<'_>) -> Option<Located<String>> {
        let entry = section.entry("physicalName")?;
        if entry.value.is_list() || entry.value.is_map() {
            let message = format!("`{}` is {}, not a name", entry.key, entry.value.shape());
            self.slip(entry.span, message, "write one name, in quotes if it has brackets");
        }
        section.located("physicalName")
    }

    /// The labels of a contract or an object, in lower case.
    fn dataset_labels(&mut self, section: &Section<'_>, key: &str) -> Vec<Located<String>> {
        let mut labels = Vec::new();
        for entry in section.all(key) {
            for node in entry.value.one_or_many() {
                if node.is_blank() && node.tag.is_none() {
                    continue;
                }
                let text = node.text().filter(|_| node.tag.is_none());
                let is_several =
                    !entry.value.is_list() && text.is_some_and(|text| text.contains(','));
                if text.is_none() || is_several {
                    let message = format!("`{}` cannot be read as labels", entry.key);
                    let hint = format!("write `{key}: label`, or `{key}: [one, another]`");
                    self.dormant.error(entry.span, message, hint);
                }
                let label =
                    |text: &str| Located { value: text.trim().to_lowercase(), span: node.span };
                labels.extend(text.map(label));
            }
        }
        labels
    }

    fn servers(&mut self, root: &Section<'_>) -> Vec<Server> {
        let mut servers = Vec::new();
        for node in self.list(root, "servers") {
            let section = self.section(node, &SERVER_KEYS);
            if let Some(name) = section.located("server") {
                servers.push(Server {
                    name,
                    catalog: section.string("catalog"),
                    schema: section.string("schema").or_else(|| schema_by_another_name(node)),
                });
            }
        }
        servers
    }

    fn objects(&mut self, root: &Section<'_>) -> Vec<Object> {
        let nodes = self.list(root, "schema");
        let objects: Vec<Object> =
            nodes.iter().filter_map(|node| self.object(node, nodes)).collect();
        let mut seen = HashSet::new();
        for Object { name, .. } in &objects {
            if !seen.insert(name.value.as_str()) {
                let message = format!("a second object named `{}`", name.value);
                self.slip(name.span, message, "rename one; `physicalName` can name its table");
            }
        }
        objects
    }

    fn object(&mut self, node: &Node, schema: &[Node]) -> Option<Object> {
        let section = self.section(node, &OBJECT_KEYS);
        let classifications = self.dataset_labels(&section, "classification");
        let physical_name = self.physical_name(&section);
        let (computed, mut properties): (_, Vec<_>) =
            self.properties(&section).into_iter().partition(|property| property.formula.is_some());
        for property in &mut properties {
            inherit(property, &classifications);
        }
        let (relationships, unread_relationships) = relationships::read(node, schema);
        let policy = self.policy(&section, Level::Object);
        Some(Object {
            name: self.name(&section, node.span, "an object")?,
            physical_name,
            description: section.string("description"),
            deprecated: is_deprecated(&section),
            tags: self.dataset_labels(&section, "tags"),
            properties,
            computed,
            relationships,
            unread_relationships,
            policy,
        })
    }
}

/// Gives an object's classifications to a column that has none of its own.
fn inherit(property: &mut Property, classifications: &[Located<String>]) {
    if !property.own_labels().0.is_empty() {
        return;
    }
    for Located { value: label, .. } in classifications {
        if let Some(whole) = property.nested.iter_mut().find(|field| field.names.is_empty()) {
            whole.classifications.push(label.clone());
        }
        if !property.classifications.contains(label) {
            property.classifications.push(label.clone());
            property.inherited.push(label.clone());
        }
    }
}

fn schema_by_another_name(server: &Node) -> Option<String> {
    let text = |key: &str| {
        let entry =
            server.entries().iter().rfind(|entry| entry.key.trim().eq_ignore_ascii_case(key));
        entry.map(|entry| &entry.value).filter(|value| !value.is_blank())?.text()
    };
    let kind = text("type").unwrap_or_default().trim().to_ascii_lowercase();
    let database = || text("database").filter(|_| !HAVE_SCHEMAS.contains(&kind.as_str()));
    text("namespace").or_else(|| text("dataset")).or_else(database).map(str::to_owned)
}

/// Before ODCS had `deprecated`, tools said so in a `lifecycleStatus` custom property.
pub(super) fn is_deprecated(section: &Section<'_>) -> bool {
    let says = |item: &Node, key: &str, word: &str| {
        item.get(key).and_then(Node::text).is_some_and(|text| text.eq_ignore_ascii_case(word))
    };
    let custom = section.node("customProperties").map(Node::items).unwrap_or_default();
    section.is_true("deprecated")
        || custom.iter().any(|item| {
            says(item, "property", "lifecycleStatus") && says(item, "value", "deprecated")
        })
}

fn check_status(contract: &Contract, root: Span, found: &mut Findings) {
    let hint = "only `active` and `deprecated` contracts are served";
    match &contract.status {
        Some(_) if contract.is_served() => {}
        Some(Located { value, span }) => {
            found.warning(
                *span,
                format!("the contract is not served: its status is `{value}`"),
                hint,
            );
        }
        None => found.warning(root, "the contract is not served: it has no `status`", hint),
    }
}

/// Whether it is ODCS 3.0 or 3.1. It warns of a version that it does not know.
fn is_before_variables(version: Option<Located<String>>, root: Span, found: &mut Findings) -> bool {
    let hint = "the file is read as ODCS v3.0 to v3.2";
    let Some(Located { value, span }) = version else {
        found.warning(root, "the contract has no `apiVersion`", hint);
        return false;
    };
    let mut parts = value.trim().trim_start_matches(['v', 'V']).split('.');
    let version = (parts.next(), parts.next());
    if !matches!(version, (Some("3"), Some("0" | "1" | "2"))) {
        found.warning(span, format!("unknown `apiVersion` `{value}`"), hint);
    }
    matches!(version, (Some("3"), Some("0" | "1")))
}
