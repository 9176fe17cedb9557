//! An object, a property or a nested field, as it is written.
//!
//! This is for comparing and merging contracts, which need the whole document at hand. So it
//! borrows from `Contract::document`, and a served contract keeps none.

use std::collections::BTreeSet;

use crate::document::Node;

/// What a contract says of the shape of an object, a property or a nested field.
#[derive(Debug)]
pub struct Element<'a> {
    /// All of it, for the keys that have no field here.
    pub node: &'a Node,
    pub name: Option<&'a str>,
    /// The name that an engine is asked for.
    pub physical_name: &'a str,
    pub logical_type: Option<&'a str>,
    pub physical_type: Option<&'a str>,
    pub required: bool,
    pub deprecated: bool,
    /// Whether it has both a `semanticType` and a `transformLogic`.
    pub is_computed: bool,
    /// The values of its `enum`, and of that in its `logicalTypeOptions`.
    pub enum_values: BTreeSet<&'a str>,
    /// The `from` and the `to` of each relationship.
    pub links: Vec<[&'a [Node]; 2]>,
    pub properties: Vec<Element<'a>>,
}

impl<'a> Element<'a> {
    /// The entries under a document's `schema`.
    pub fn objects(document: &'a Node) -> Vec<Self> {
        document.items_at("schema").iter().map(Self::of).collect()
    }

    pub fn of(node: &'a Node) -> Self {
        let name = node.text_at("name");
        let options = node.member("logicalTypeOptions");
        let listed = node.items_at("enum").iter().chain(options.items_at("enum"));
        let links = node.items_at("relationships").iter();
        Self {
            node,
            name,
            physical_name: node.text_at("physicalName").or(name).unwrap_or_default(),
            logical_type: node.text_at("logicalType"),
            physical_type: node.text_at("physicalType"),
            required: node.is_true_at("required"),
            deprecated: node.is_true_at("deprecated")
                || node.items_at("customProperties").iter().any(says_deprecated),
            is_computed: node.text_at("semanticType").is_some()
                && node.text_at("transformLogic").is_some(),
            enum_values: listed.filter_map(|item| item.text().or(item.text_at("value"))).collect(),
            links: links.map(|link| [link.items_at("from"), link.items_at("to")]).collect(),
            properties: node.items_at("properties").iter().map(Self::of).collect(),
        }
    }

    /// What it says of an array's items. That is empty if it has no `items`.
    pub fn items(&self) -> Self {
        Self::of(self.node.member("items"))
    }
}

fn says_deprecated(custom: &Node) -> bool {
    custom.text_at("property") == Some("lifecycleStatus")
        && custom.text_at("value").is_some_and(|status| status.eq_ignore_ascii_case("deprecated"))
}
