//! Compiles `follows` to semi-joins: `rental_id IN (SELECT id FROM rental WHERE customer_id IN
//! (SELECT id FROM customer WHERE <its rules>))`.

use std::rc::Rc;

use datafusion_expr::{Expr, lit};
use pactgate_contract::table::TableColumn;
use pactgate_planner::bind::{Binder, Environment, Names, Relation, Typed};
use pactgate_planner::build;
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::syntax::scope::{Column, Range};
use pactgate_sql::syntax::{Script, TokenReader, parse_expression};
use pactgate_sql::value::{EngineType, Zone};

use super::decision::Decision;
use super::expression::{Expressions, scan};
use super::rows::{Admitted, admitted};
use crate::policy::chain::Hop;
use crate::policy::rule::Rule;
use crate::policy::{Dataset, Lexicon, Policy};

impl Policy {
    /// The keys that a rule follows from a dataset, which are none unless it has `follows`.
    pub(super) fn chain(&self, dataset: &Dataset, rule: &Rule) -> Result<&[Hop]> {
        let Some(follows) = &rule.written.follows else { return Ok(&[]) };
        let chain = self.chains.get(&(dataset.key(), follows.value.clone()));
        Ok(chain.ok_or_else(|| SqlError::internal("a rule follows no chain"))?)
    }
}

/// Whether the row with the key `own` is linked to a visible row at the end of `chain`.
pub(super) fn condition<'a>(
    expressions: &Expressions<'a>,
    chain: &'a [Hop],
    own: Vec<Column<Typed>>,
) -> Result<Expr> {
    let [hop, rest @ ..] = chain else { return Err(SqlError::internal("a chain is empty")) };
    let names = &expressions.names;
    let is_computed = hop.own.iter().chain(&hop.theirs).any(|column| column.is_virtual);
    expressions
        .follows_computed
        .update(|before| before || is_computed || hop.dataset.table.is_view);
    let linked = if let Some(next) = rest.first() {
        let Relation { plan, mut columns } =
            keys(&hop.dataset, hop.theirs.iter().chain(&next.own), names)?;
        let onward = condition(expressions, rest, columns.split_off(hop.theirs.len()))?;
        Relation { plan: build::filter(plan, vec![onward])?, columns }
    } else {
        let mut target = Expressions::new(expressions.policy, &hop.dataset, expressions.viewer);
        target.names = Rc::clone(names);
        let Some(decision) = Decision::of(&target)? else { return Ok(lit(false)) };
        let Admitted { plan, keys, .. } = admitted(&target, &decision, &hop.theirs)?;
        let is_computed = target.filters_by_computed(&decision);
        expressions.follows_computed.update(|before| before || is_computed);
        Relation { plan, columns: keys }
    };
    names.spend(&linked.plan)?;
    link(own, linked, &expressions.policy.lexicon, names)
}

/// One hop as a plan, with no rule on either side, for checking that the engine can run it.
pub(crate) fn sample(
    dataset: &Dataset,
    hop: &Hop,
    lexicon: &Lexicon,
    names: &Names,
) -> Result<datafusion_expr::LogicalPlan> {
    let Relation { plan, columns } = keys(dataset, hop.own.iter(), names)?;
    let linked = keys(&hop.dataset, hop.theirs.iter(), names)?;
    build::project(plan, vec![link(columns, linked, lexicon, names)?.alias("checked")])
}

fn keys<'a>(
    dataset: &'a Dataset,
    columns: impl Iterator<Item = &'a TableColumn>,
    names: &Names,
) -> Result<Relation> {
    scan(&dataset.table, columns.map(|column| (column, column.name.as_str())), names)
}

/// Whether `own` equals the columns of some row of `linked`. It is bound from SQL, so that keys
/// compare as they would in a hand-written rule.
fn link(
    mut own: Vec<Column<Typed>>,
    mut linked: Relation,
    lexicon: &Lexicon,
    names: &Names,
) -> Result<Expr> {
    let mut pairs = Vec::new();
    for (number, (own, theirs)) in own.iter_mut().zip(&mut linked.columns).enumerate() {
        own.name = format!("k{number}");
        theirs.name = format!("k{number}");
        pairs.push(format!("linked.k{number} = own.k{number}"));
    }
    let sql = match pairs.len() {
        0 => return Err(SqlError::internal("a key has no column")),
        1 => "own.k0 IN (SELECT linked.k0 FROM linked)".to_owned(),
        _ => format!("EXISTS (SELECT FROM linked WHERE {})", pairs.join(" AND ")),
    };
    let script = Script::new(&sql)?;
    let reader = TokenReader::new(script.whole());
    let parsed = parse_expression(&reader)?;
    let environment = Linked(linked, lexicon);
    let row = Range::new(Some("own".to_owned()), own, ());
    let bound = Binder::new(&reader, &environment, names, Zone::UTC).over(row).expr(&parsed);
    Ok(bound.map_err(|error| SqlError { offset: None, ..error })?.expr)
}

/// An environment of one table.
struct Linked<'a>(Relation, &'a Lexicon);

impl Environment for Linked<'_> {
    fn database(&self) -> &str {
        ""
    }

    fn table(&self, _: Option<&str>, _: &str, _: &Names) -> Result<(String, Relation)> {
        Ok((String::new(), self.0.clone()))
    }

    fn attribute(&self, _: &str, _: &str) -> Result<Option<Typed>> {
        Ok(None)
    }

    fn labels(&self, ty: &EngineType) -> Option<&[String]> {
        self.1.labels(ty)
    }

    fn context(&self, _: &str) -> Result<Typed> {
        Err(SqlError::internal("a key's comparison reads the session"))
    }
}
