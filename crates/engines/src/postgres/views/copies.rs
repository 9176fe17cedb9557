//! Finds the columns that a view passes through unchanged.
//!
//! A column counts as a copy of a table's only if that holds for each time that the view reads the
//! table. A filter on it then picks the same rows of the table as a filter on the table would.

use std::collections::{BTreeMap, BTreeSet};

use super::tree::{CTE, GROUP, JOIN, Node, SUBQUERY};

/// For each relation that is read, at any depth: the places of a column of the reader, and of the
/// relation's column that it copies.
pub(super) type Copies = BTreeMap<u32, BTreeSet<(usize, usize)>>;

/// Gives the copies in a relation's own columns, with itself among the relations.
type Lookup<'a> = &'a dyn Fn(u32) -> Option<Copies>;

/// `None` if the query cannot be followed.
pub(super) fn of(query: &Node<'_>, relation: Lookup<'_>) -> Option<Copies> {
    let mut copies = of_query(query, &[], relation)?;
    // A subquery in an expression may show any row of what it reads.
    let subqueries = query.all().into_iter().filter(|node| node.kind == "SUBLINK");
    for node in subqueries.flat_map(|subquery| subquery.all()) {
        if node.is("rtekind", CTE) {
            return None;
        }
        if let Some(oid) = node.relation() {
            copies.extend(relation(oid)?.into_keys().map(|read| (read, BTreeSet::new())));
        }
    }
    Some(copies)
}

fn of_query(query: &Node<'_>, outer: &[(String, Copies)], relation: Lookup<'_>) -> Option<Copies> {
    if query.has("hasRecursive") {
        return None;
    }
    let mut ctes = outer.to_vec();
    for cte in query.nodes("cteList") {
        let copies = of_query(cte.node("ctequery")?, &ctes, relation)?;
        ctes.push((cte.word("ctename")?.to_owned(), copies));
    }
    let sources = query.nodes("rtable");
    let outputs = query.nodes("targetList").into_iter().filter(|output| !output.has("resjunk"));
    let outputs: Vec<Option<(usize, usize)>> =
        outputs.map(|output| origin(output.node("expr")?, &sources)).collect();
    // These put values of several rows into one, whatever its other columns say.
    let mixes = query.has("hasWindowFuncs") || query.has("groupingSets");
    let mut copies = Copies::new();
    for (place, source) in sources.iter().enumerate() {
        let inner = match (source.relation(), source.word("rtekind")?) {
            (Some(oid), _) => relation(oid)?,
            (None, SUBQUERY) => of_query(source.node("subquery")?, &ctes, relation)?,
            (None, CTE) => ctes.iter().rfind(|(name, _)| source.is("ctename", name))?.1.clone(),
            (None, _) => continue,
        };
        let mut shown = BTreeMap::<usize, Vec<usize>>::new();
        for (own, output) in outputs.iter().enumerate().filter(|_| !mixes) {
            match output {
                _ if query.has("setOperations") => shown.entry(own).or_default().push(own),
                Some((from, column)) if *from == place => {
                    shown.entry(*column).or_default().push(own);
                }
                _ => {}
            }
        }
        for (read, pairs) in inner {
            let through = pairs.into_iter().flat_map(|(middle, theirs)| {
                shown.get(&middle).into_iter().flatten().map(move |own| (*own, theirs))
            });
            let through: BTreeSet<(usize, usize)> = through.collect();
            let known = copies.entry(read).or_insert_with(|| through.clone());
            known.retain(|pair| through.contains(pair));
        }
    }
    Some(copies)
}

/// The source and the column that an expression is, if it is no more than that.
fn origin(value: &Node<'_>, sources: &[&Node<'_>]) -> Option<(usize, usize)> {
    if value.kind == "RELABELTYPE" && value.is("resulttype", "25") {
        return origin(value.node("arg")?, sources);
    }
    let (place, column) = value.column().filter(|_| value.is("varlevelsup", "0"))?;
    let source = sources.get(place)?;
    let columns = match source.word("rtekind")? {
        JOIN => source.places("joinaliasvars"),
        GROUP => source.places("groupexprs"),
        _ => return Some((place, column)),
    };
    origin((*columns.get(column)?)?, sources.get(..place)?)
}
