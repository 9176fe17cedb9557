//! Prints the subqueries that `correlation` has left. The engine refuses one that it cannot plan.

use datafusion_expr::expr::SetQuantifier;
use datafusion_expr::{Expr, LogicalPlan, Operator};
use pactgate_planner::udf::Udf;
use pactgate_sql::error::{Result, SqlState};
use pactgate_sql::functions::{Call, Notation};

use super::aggregates::{any_value, extreme};
use super::correlation::is_lookup;
use super::expr::keyed_float;
use super::fragment::{Fragment, sql};
use super::nodes::Printer;
use super::writer::Writer;

impl Printer<'_> {
    /// A conjunct of `WHERE`, where NULL is as good as false.
    pub fn condition(&mut self, expr: &Expr) -> Result<Fragment> {
        match expr {
            Expr::InSubquery(test) => self.within(&test.expr, &test.subquery.subquery),
            Expr::Not(operand) if matches!(**operand, Expr::InSubquery(_)) => {
                Ok(sql!("(NOT {test})", test = self.condition(operand)?))
            }
            _ => self.expr(expr),
        }
    }

    pub fn subquery(&mut self, expr: &Expr) -> Result<Fragment> {
        match expr {
            Expr::ScalarSubquery(subquery) => self.rows(&subquery.subquery),
            Expr::Exists(exists) if !exists.negated => {
                let rows = self.plan(&exists.subquery.subquery)?.sql(&[]);
                Ok(sql!("(EXISTS ({rows}))", rows))
            }
            Expr::InSubquery(test) if !test.negated => {
                self.is_among(&test.expr, &test.subquery.subquery)
            }
            Expr::SetComparison(test) => {
                let value = &test.expr;
                let plan = &test.subquery.subquery;
                match (test.quantifier, test.op.negate()) {
                    (SetQuantifier::All, Some(Operator::Eq)) => {
                        Ok(sql!("(NOT {found})", found = self.is_among(value, plan)?))
                    }
                    (SetQuantifier::All, Some(opposite)) => {
                        Ok(sql!("(NOT {found})", found = self.any(value, opposite, plan)?))
                    }
                    _ => self.any(value, test.op, plan),
                }
            }
            _ => self.w.refuse("this expression"),
        }
    }

    fn rows(&mut self, plan: &LogicalPlan) -> Result<Fragment> {
        // Spark 3.5 takes a correlated subquery only if it is an aggregate.
        if is_lookup(plan) && !pactgate_planner::build::any_expr(plan, &is_random) {
            let are_several = self.summary(plan, |_, _| Fragment::plain("count(*) > 1"))?;
            let value = self.summary(plan, |_, column| any_value(column))?;
            let only = self.w.unless(&are_several, SqlState::CARDINALITY_VIOLATION, &value);
            return self.w.bounded(only);
        }
        self.is_scalar_value = true;
        let select = self.plan(plan)?;
        Ok(sql!("({rows})", rows = select.sql(&select.outputs)))
    }

    fn operand(&mut self, value: &Expr) -> Result<Fragment> {
        self.check_comparable(value)?;
        self.expr(value)
    }

    fn within(&mut self, value: &Expr, plan: &LogicalPlan) -> Result<Fragment> {
        let mut sought = self.operand(value)?;
        let mut select = self.plan(plan)?;
        // Where NaN equals nothing, its text still equals itself.
        if keyed_float(value).is_some() && self.w.quirks.nan_is_unordered {
            for float in select.outputs.iter_mut().chain([&mut sought]) {
                *float = self.w.exact_text(float);
            }
        }
        Ok(sql!("({sought} IN ({rows}))", sought, rows = select.sql(&select.outputs)))
    }

    /// One aggregate of a subquery's only column.
    fn summary(
        &mut self,
        plan: &LogicalPlan,
        aggregate: impl Fn(&Writer, &Fragment) -> Fragment,
    ) -> Result<Fragment> {
        let select = self.plan(plan)?;
        let column = Fragment::join(&select.outputs, "");
        Ok(sql!("({row})", row = select.sql(&[aggregate(&self.w, &column)])))
    }

    /// What a test of `value` against some row comes to if no row passes it.
    fn otherwise(&mut self, value: &Expr, plan: &LogicalPlan) -> Result<Fragment> {
        let rows = self.summary(plan, |_, column| {
            sql!("max(CASE WHEN {column} IS NULL THEN 2 ELSE 1 END)", column)
        })?;
        let doubt =
            sql!("CASE WHEN {sought} IS NULL THEN 1 ELSE 0 END", sought = self.expr(value)?);
        Ok(sql!("WHEN {rows} + {doubt} > 1 THEN NULL ELSE false", rows, doubt))
    }

    /// `value IN (plan)`, where NULL must be told from false.
    fn is_among(&mut self, value: &Expr, plan: &LogicalPlan) -> Result<Fragment> {
        let test = self.within(value, plan)?;
        if !self.w.quirks.in_loses_null {
            return Ok(test);
        }
        if value.is_volatile() || pactgate_planner::build::any_expr(plan, &is_random) {
            return self.w.refuse("random() in this position");
        }
        let rest = self.otherwise(value, plan)?;
        self.w.bounded(sql!("CASE WHEN {test} THEN true {rest} END", test, rest))
    }

    /// `value operator ANY (plan)`, from the least and the greatest row.
    fn any(&mut self, value: &Expr, operator: Operator, plan: &LogicalPlan) -> Result<Fragment> {
        if value.is_volatile() || pactgate_planner::build::any_expr(plan, &is_random) {
            return self.w.refuse("ANY or ALL with random()");
        }
        let is_float = keyed_float(value).is_some();
        let bounds: &[(&str, &str)] = match operator {
            Operator::Gt => &[(">", "min")],
            Operator::GtEq => &[(">=", "min")],
            Operator::Lt => &[("<", "max")],
            Operator::LtEq => &[("<=", "max")],
            _ => &[(">", "min"), ("<", "max")],
        };
        let mut tests = Vec::new();
        for (symbol, name) in bounds {
            let whole = Fragment::default();
            let bound =
                self.summary(plan, |w, column| extreme(w, name, column, is_float, &whole))?;
            let sought = self.operand(value)?;
            tests.push(match is_float {
                true => self.w.compare_floats(&sought, symbol, &bound),
                false => sql!("{sought} {symbol} {bound}", sought, bound),
            });
        }
        let rest = self.otherwise(value, plan)?;
        let test = Fragment::join(&tests, " OR ");
        self.w.bounded(sql!("CASE WHEN {test} THEN true {rest} END", test, rest))
    }
}

/// Whether it is `random()`. The barrier's token is volatile too, but always has the same value.
fn is_random(node: &Expr) -> bool {
    Call::of(node).is_some_and(|(call, _)| call.notation == Notation::Function("random"))
}
