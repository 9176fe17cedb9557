//! Finds where a view's query could fail on some row.
//!
//! A query is *plain* if nothing in it can fail but the expressions of some output columns, and
//! PostgreSQL merges it into the query that reads it. Those expressions then run only where the
//! reader names their columns. A query that it keeps apart, as it does one that groups, would run
//! them on rows that the reader has yet to filter, so there no column may fail.

use super::calls::Calls;
use super::tree::{CTE, GROUP, JOIN, Node, RELATION, SUBQUERY, VALUES};

/// The nodes that do nothing which can fail with what is inside them.
const HARMLESS: [&str; 18] = [
    "ALIAS",
    "ARRAYCOERCEEXPR",
    "BOOLEANTEST",
    "BOOLEXPR",
    "CASEEXPR",
    "CASETESTEXPR",
    "CASEWHEN",
    "COALESCEEXPR",
    "COLLATEEXPR",
    "CONST",
    "FROMEXPR",
    "JOINEXPR",
    "NULLTEST",
    "PARAM",
    "RANGETBLREF",
    "RELABELTYPE",
    "SETOPERATIONSTMT",
    "SQLVALUEFUNCTION",
];
const REFUSED: [&str; 6] =
    ["hasTargetSRFs", "hasRecursive", "hasForUpdate", "groupingSets", "limitOffset", "limitCount"];
/// With any of these, a query's joins are complete before its reader sees a row.
const CLOSING: [&str; 6] =
    ["hasAggs", "hasWindowFuncs", "groupClause", "havingQual", "distinctClause", "setOperations"];
const CLAUSES: [&str; 7] = [
    "jointree",
    "havingQual",
    "groupClause",
    "distinctClause",
    "sortClause",
    "windowClause",
    "setOperations",
];
/// `EXISTS`, `ALL` and `ANY`. A scalar subquery fails if it has two rows.
const TESTS: [&str; 3] = ["0", "1", "2"];
/// The fields in which an expression has its type.
const TYPES: [&str; 8] = [
    "vartype",
    "consttype",
    "resulttype",
    "funcresulttype",
    "opresulttype",
    "casetype",
    "coalescetype",
    "aggtype",
];

/// What is known of a plain query, or of a table.
#[derive(Clone, Default)]
pub(super) struct Plain {
    /// For each column, whether it cannot fail.
    pub total: Vec<bool>,
    /// Whether its reader's expressions could run on a row that one of its joins then drops.
    pub joins: bool,
}

impl Plain {
    pub fn is_total(&self) -> bool {
        self.total.iter().all(|total| *total)
    }
}

pub(super) struct Judge<'a> {
    calls: &'a Calls,
    relation: &'a dyn Fn(u32) -> Option<Plain>,
    /// The sources of each query around the node at hand.
    scopes: Vec<Vec<Plain>>,
}

impl<'a> Judge<'a> {
    pub fn new(calls: &'a Calls, relation: &'a dyn Fn(u32) -> Option<Plain>) -> Self {
        Self { calls, relation, scopes: Vec::new() }
    }

    /// `None` unless the query is plain.
    pub fn query(&mut self, query: &Node<'_>) -> Option<Plain> {
        self.scopes.push(Vec::new());
        let plain = self.in_scope(query);
        self.scopes.pop();
        plain
    }

    fn in_scope(&mut self, query: &Node<'_>) -> Option<Plain> {
        if REFUSED.iter().any(|field| query.has(field)) {
            return None;
        }
        for cte in query.nodes("cteList") {
            self.query(cte.node("ctequery")?).filter(Plain::is_total)?;
        }
        let mut has_outer_join = false;
        let mut scans = 0;
        for source in query.nodes("rtable") {
            let plain = self.source(source)?;
            has_outer_join |= source.is("rtekind", JOIN) && !source.is("jointype", "0");
            scans += usize::from(source.has("inFromCl") && !source.is("rtekind", JOIN));
            self.scopes.last_mut()?.push(plain);
        }
        let mut clauses = CLAUSES.iter().flat_map(|clause| query.nodes(clause));
        if !clauses.all(|clause| self.is_total(clause)) || !unites_safely(query) {
            return None;
        }
        let outputs = query.nodes("targetList");
        let total = outputs.into_iter().map(|output| self.is_total(output)).collect();
        let sources = self.scopes.last()?;
        let is_closed = CLOSING.iter().any(|field| query.has(field));
        let tests = query.node("jointree")?.all().iter().any(|node| node.kind == "SUBLINK");
        let joins = scans > 1 || tests || sources.iter().any(|source| source.joins);
        let plain = Plain { total, joins: joins && !is_closed };
        let is_apart = is_closed || query.has("sortClause") || query.has("cteList");
        // Beneath an outer join, a column is computed before the join.
        let is_early = has_outer_join || query.has("setOperations");
        let runs_early =
            is_apart && !plain.is_total() || is_early && !sources.iter().all(Plain::is_total);
        (!runs_early).then_some(plain)
    }

    fn source(&mut self, source: &Node<'_>) -> Option<Plain> {
        let width = source.node("eref")?.words("colnames").len();
        match source.word("rtekind")? {
            RELATION if source.has("tablesample") => None,
            RELATION => source.relation().map_or(Some(Plain::default()), self.relation),
            SUBQUERY => {
                let plain = self.query(source.node("subquery")?)?;
                (plain.is_total() || !source.has("lateral")).then_some(plain)
            }
            JOIN => {
                let columns = source.places("joinaliasvars").into_iter();
                let total = columns.map(|column| column.is_none_or(|node| self.is_total(node)));
                Some(Plain { total: total.collect(), joins: false })
            }
            kind @ (VALUES | GROUP | CTE) => {
                let is_total = source.children().into_iter().all(|node| self.is_total(node));
                is_total.then(|| Plain { total: vec![true; width], joins: kind == CTE })
            }
            _ => None,
        }
    }

    /// Whether no row can make it fail.
    fn is_total(&mut self, node: &Node<'_>) -> bool {
        let own = match node.kind {
            "VAR" => return self.column(node) == Some(true),
            "QUERY" => return self.query(node).is_some_and(|plain| plain.is_total()),
            "TARGETENTRY" => true,
            "SUBLINK" => node.word("subLinkType").is_some_and(|kind| TESTS.contains(&kind)),
            "ARRAYEXPR" => !node.has("multidims"),
            "SORTGROUPCLAUSE" => self.calls.sorts_safely(node),
            "WINDOWCLAUSE" => !node.has("startOffset") && !node.has("endOffset"),
            _ if node.function().is_some() => self.calls.is_total(node),
            kind => HARMLESS.contains(&kind),
        };
        own && node.children().into_iter().all(|child| self.is_total(child))
    }

    fn column(&self, node: &Node<'_>) -> Option<bool> {
        let (source, column) = node.column()?;
        let sources = self.scopes.iter().rev().nth(node.number("varlevelsup")?)?;
        sources.get(source)?.total.get(column).copied()
    }
}

/// Whether the casts that a set operation adds, which the query does not show, only widen.
fn unites_safely(query: &Node<'_>) -> bool {
    let Some(operation) = query.node("setOperations") else { return true };
    let united = operation.words("colTypes");
    let fits = |types: Vec<Option<&str>>| {
        types.into_iter().zip(united.iter().skip(1)).all(|(own, united)| match (own, *united) {
            (Some("20" | "21" | "23"), "20" | "23" | "1700") => true,
            (Some("25" | "1043"), "25" | "1043") => true,
            (own, united) => own == Some(united),
        })
    };
    // If each arm's type only widens to the last one, so do those of the operations between.
    query.nodes("rtable").iter().filter_map(|source| source.node("subquery")).all(|arm| {
        let outputs = arm.nodes("targetList").into_iter().map(|output| {
            let value = output.node("expr")?;
            TYPES.iter().find_map(|field| value.word(field))
        });
        fits(outputs.collect())
    })
}
