//! Prints subqueries. A correlation that the engine cannot plan is refused by the engine.

use datafusion_expr::expr::SetQuantifier;
use datafusion_expr::{Expr, LogicalPlan, Operator};
use pactgate_planner::udf::Udf;
use pactgate_sql::error::Result;

use super::expr::keyed_float;
use super::nodes::Printer;
use crate::policy::Lake;

impl Printer<'_> {
    /// A conjunct of `WHERE`, where NULL is as good as false.
    pub fn condition(&mut self, expr: &Expr) -> Result<String> {
        match expr {
            Expr::InSubquery(test) => self.within(&test.expr, &test.subquery.subquery),
            Expr::Not(operand) if matches!(**operand, Expr::InSubquery(_)) => {
                Ok(format!("(NOT {})", self.condition(operand)?))
            }
            _ => self.expr(expr),
        }
    }

    pub fn subquery(&mut self, expr: &Expr) -> Result<String> {
        match expr {
            Expr::ScalarSubquery(subquery) => self.rows(&subquery.subquery),
            Expr::Exists(exists) if !exists.negated => {
                Ok(format!("(EXISTS ({}))", self.plan(&exists.subquery.subquery)?.sql(&[])))
            }
            Expr::InSubquery(test) if !test.negated => {
                self.is_among(&test.expr, &test.subquery.subquery)
            }
            Expr::SetComparison(test) => {
                let (value, plan) = (&test.expr, &test.subquery.subquery);
                match (test.quantifier, test.op.negate()) {
                    (SetQuantifier::All, Some(Operator::Eq)) => {
                        Ok(format!("(NOT {})", self.is_among(value, plan)?))
                    }
                    (SetQuantifier::All, Some(opposite)) => {
                        Ok(format!("(NOT {})", self.any(value, opposite, plan)?))
                    }
                    _ => self.any(value, test.op, plan),
                }
            }
            _ => self.w.refuse("this expression"),
        }
    }

    fn rows(&mut self, plan: &LogicalPlan) -> Result<String> {
        let select = self.plan(plan)?;
        Ok(format!("({})", select.sql(&select.outputs)))
    }

    fn operand(&mut self, value: &Expr) -> Result<String> {
        self.check_comparable(value)?;
        self.expr(value)
    }

    fn within(&mut self, value: &Expr, plan: &LogicalPlan) -> Result<String> {
        let mut sql = self.operand(value)?;
        let mut select = self.plan(plan)?;
        // Trino's NaN equals nothing, and its text does.
        if keyed_float(value).is_some() && self.w.lake == Lake::Trino {
            for float in select.outputs.iter_mut().chain([&mut sql]) {
                *float = format!("CAST({float} AS VARCHAR)");
            }
        }
        Ok(format!("({sql} IN ({}))", select.sql(&select.outputs)))
    }

    /// One aggregate of a subquery's only column.
    fn summary(
        &mut self,
        plan: &LogicalPlan,
        aggregate: impl Fn(&str) -> String,
    ) -> Result<String> {
        let select = self.plan(plan)?;
        Ok(format!("({})", select.sql(&[aggregate(&select.outputs.concat())])))
    }

    /// What a test of `value` against some row comes to if no row passes it.
    fn otherwise(&mut self, value: &Expr, plan: &LogicalPlan) -> Result<String> {
        let rows = self
            .summary(plan, |column| format!("max(CASE WHEN {column} IS NULL THEN 2 ELSE 1 END)"))?;
        let doubt = format!("CASE WHEN {} IS NULL THEN 1 ELSE 0 END", self.expr(value)?);
        Ok(format!("WHEN {rows} + {doubt} > 1 THEN NULL ELSE false"))
    }

    /// Anywhere but at the top of `WHERE`, Spark's `IN` is false where it should be NULL.
    fn is_among(&mut self, value: &Expr, plan: &LogicalPlan) -> Result<String> {
        let test = self.within(value, plan)?;
        if self.w.lake == Lake::Trino {
            return Ok(test);
        }
        if value.is_volatile() || pactgate_planner::build::any_expr(plan, &is_random) {
            return self.w.refuse("random() in this position");
        }
        self.otherwise(value, plan)
            .and_then(|rest| self.w.bounded(format!("CASE WHEN {test} THEN true {rest} END")))
    }

    /// `value operator ANY (plan)`, from the least and the greatest row.
    fn any(&mut self, value: &Expr, operator: Operator, plan: &LogicalPlan) -> Result<String> {
        if keyed_float(value).is_some() && self.w.lake == Lake::Trino
            || value.is_volatile()
            || pactgate_planner::build::any_expr(plan, &is_random)
        {
            return self.w.refuse("ANY or ALL over a subquery of floats or random()");
        }
        let bounds: &[(&str, &str)] = match operator {
            Operator::Gt => &[(">", "min")],
            Operator::GtEq => &[(">=", "min")],
            Operator::Lt => &[("<", "max")],
            Operator::LtEq => &[("<=", "max")],
            _ => &[(">", "min"), ("<", "max")],
        };
        let mut tests = Vec::new();
        for (symbol, extreme) in bounds {
            let bound = self.summary(plan, |column| format!("{extreme}({column})"))?;
            tests.push(format!("{} {symbol} {bound}", self.operand(value)?));
        }
        let rest = self.otherwise(value, plan)?;
        self.w.bounded(format!("CASE WHEN {} THEN true {rest} END", tests.join(" OR ")))
    }
}

/// The barrier's token is volatile too, but always has the same value.
fn is_random(node: &Expr) -> bool {
    use pactgate_sql::functions::{Call, Notation};
    Call::of(node).is_some_and(|(call, _)| call.notation == Notation::Function("random"))
}
