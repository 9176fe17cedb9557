//! Follows views, generated columns and partitions back to what they show.
//!
//! Each engine lists the [`Relation`]s that its tables lead to. `definition` reads a view's SQL by
//! its names alone, so a column may be given a source that it lacks, but never lacks one that it
//! has.

mod definition;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use pactgate_contract::table::{Source, Table};

pub(super) use definition::{Definition, Syntax, Untraced};

/// A catalog, a schema and a name.
pub(super) type RelationName = (Option<String>, String, String);

/// A table or a view.
#[derive(Default)]
pub(super) struct Relation {
    pub columns: Vec<String>,
    /// Each generated column, with its expression.
    pub generated: Vec<(String, Definition)>,
    /// For a view, its SQL and the relations that it reads, or why those are not known.
    pub view: Option<Result<(Definition, Vec<RelationName>), Untraced>>,
    /// The relations that it is a partition or a child of.
    pub parents: Vec<RelationName>,
}

/// For each relation that is read: a column of the reader, with one of that relation.
type Flows = BTreeMap<RelationName, BTreeSet<(String, String)>>;

#[derive(Default)]
pub(super) struct Lineage {
    pub relations: HashMap<RelationName, Relation>,
    traced: HashMap<RelationName, Result<Flows, Untraced>>,
}

impl Lineage {
    /// Tells a table what its values come from, or why that is not known.
    pub fn annotate(&mut self, table: &mut Table) {
        match self.flows(&(table.catalog.clone(), table.schema.clone(), table.name.clone())) {
            Ok(flows) => table.sources.extend(flows.into_iter().map(|(name, columns)| {
                let parents = self.ancestors(&name);
                let (catalog, schema, table) = name;
                Source { catalog, schema, table, parents, columns, copies: BTreeSet::new() }
            })),
            Err(reason) => table.untraced = Some(reason.to_string()),
        }
    }

    pub fn has_views(&self) -> bool {
        self.relations.values().any(|relation| relation.view.is_some())
    }

    fn ancestors(&self, name: &RelationName) -> Vec<(String, String)> {
        let mut found = BTreeSet::new();
        let mut waiting = vec![name];
        while let Some(relation) = waiting.pop().map(|name| self.relations.get(name)) {
            let parents = relation.into_iter().flat_map(|relation| &relation.parents);
            waiting.extend(
                parents.filter(|(_, schema, name)| found.insert((schema.clone(), name.clone()))),
            );
        }
        found.into_iter().collect()
    }

    /// Where a relation's columns come from. The relation itself is among the sources.
    fn flows(&mut self, name: &RelationName) -> Result<Flows, Untraced> {
        if let Some(known) = self.traced.get(name) {
            return known.clone();
        }
        self.traced.insert(name.clone(), Err(Untraced::Circular));
        let flows = self.trace(name);
        self.traced.insert(name.clone(), flows.clone());
        flows
    }

    fn trace(&mut self, name: &RelationName) -> Result<Flows, Untraced> {
        let Some(relation) = self.relations.get(name) else { return Ok(Flows::new()) };
        let mut own: BTreeSet<_> =
            relation.columns.iter().map(|column| (column.clone(), column.clone())).collect();
        for (column, expression) in &relation.generated {
            let inputs = relation.columns.iter().filter(|input| expression.mentions(input));
            own.extend(inputs.map(|input| (column.clone(), input.clone())));
        }
        let mut direct = Vec::new();
        if let Some(view) = &relation.view {
            let (definition, reads) = view.as_ref().map_err(Clone::clone)?;
            for read in reads {
                let theirs = self.relations.get(read).map_or(&[][..], |read| &read.columns);
                direct.push((read.clone(), definition.flows(&relation.columns, theirs)));
            }
        }
        let mut flows = Flows::from([(name.clone(), own)]);
        for (read, readers) in direct {
            for (source, pairs) in self.flows(&read)? {
                let through = pairs.iter().flat_map(|(middle, theirs)| {
                    readers
                        .get(middle)
                        .into_iter()
                        .flatten()
                        .map(move |own| (own.clone(), theirs.clone()))
                });
                flows.entry(source).or_default().extend(through);
            }
        }
        Ok(flows)
    }
}
