//! Guesses at how many rows a plan gives, from the sizes of its tables and the forms of its
//! conditions. A join is taken to follow a foreign key from its larger table to its smaller one.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan, Operator, TableScan};
use pactgate_planner::failure::may_raise;
use pactgate_planner::udf::Udf;
use pactgate_sql::functions::{Call, Notation};

use crate::barrier::GovernedTable;
use crate::sizes;

/// The shares of rows that are taken to pass an equality, one bound, and any other test.
const EQUAL: f64 = 0.1;
const BOUNDED: f64 = 0.3;
const OTHER: f64 = 0.5;

const ROWS_A_GROUP: f64 = 4.0;

#[derive(Clone, Copy)]
pub(super) struct Estimate {
    /// Its rows if no condition dropped any.
    size: f64,
    /// The share of those that are left.
    pub share: f64,
}

/// The size of a scan's table. `None` also if reading these columns of a view could fail.
pub(super) fn size_of_scan(scan: &TableScan) -> Option<usize> {
    let table = source_as_provider(&scan.source).ok()?;
    match table.downcast_ref::<GovernedTable>() {
        Some(view) => view.size().filter(|_| !view.could_raise(scan.projection.as_deref())),
        None => sizes::of_table(table.as_ref()),
    }
}

fn share_passing(condition: &Expr) -> f64 {
    match condition {
        Expr::BinaryExpr(binary) => {
            let sides = || (share_passing(&binary.left), share_passing(&binary.right));
            match binary.op {
                Operator::And => {
                    let (left, right) = sides();
                    left * right
                }
                Operator::Or => {
                    let (left, right) = sides();
                    left + right - left * right
                }
                Operator::Eq => EQUAL,
                Operator::NotEq => 1.0 - EQUAL,
                _ => BOUNDED,
            }
        }
        Expr::InList(within) if !within.negated => (EQUAL * within.list.len() as f64).min(OTHER),
        Expr::Not(operand) => 1.0 - share_passing(operand),
        Expr::IsNull(_) => EQUAL,
        Expr::IsNotNull(_) => 1.0 - EQUAL,
        other => match Call::of(other).map(|(call, _)| &call.notation) {
            Some(Notation::Operator("~~" | "~~*")) => EQUAL,
            _ => OTHER,
        },
    }
}

impl Estimate {
    /// `None` if a size is unknown, or if anything in the plan could fail. A join does not read its
    /// second input if the first is empty. So were sizes to arrange what can fail, an error would
    /// tell of the number of hidden rows.
    pub fn of(plan: &LogicalPlan) -> Option<Self> {
        let raises = |expr: &Expr| expr.exists(|node| Ok(may_raise(node))).unwrap_or(true);
        if plan.expressions().iter().any(raises) {
            return None;
        }
        match plan {
            LogicalPlan::TableScan(scan) => Some(Self {
                size: size_of_scan(scan)? as f64,
                share: scan.filters.iter().map(share_passing).product(),
            }),
            LogicalPlan::Projection(projection) => Self::of(&projection.input),
            LogicalPlan::Filter(filter) => {
                let input = Self::of(&filter.input)?;
                Some(Self { share: input.share * share_passing(&filter.predicate), ..input })
            }
            LogicalPlan::Aggregate(aggregate) => {
                // A sum of intervals can overflow.
                let mut types = aggregate.schema.fields().iter().map(|field| field.data_type());
                if types.any(|ty| matches!(ty, DataType::Interval(_))) {
                    return None;
                }
                let input = Self::of(&aggregate.input)?;
                Some(match aggregate.group_expr.is_empty() {
                    true => Self { size: 1.0, share: 1.0 },
                    false => Self { size: input.size / ROWS_A_GROUP, ..input },
                })
            }
            LogicalPlan::Union(union) => {
                let (mut size, mut rows) = (0.0, 0.0);
                for input in &union.inputs {
                    let input = Self::of(input)?;
                    size += input.size;
                    rows += input.rows();
                }
                Some(Self { size, share: rows / size })
            }
            LogicalPlan::Join(join) => Self::of_join(join),
            _ => None,
        }
    }

    fn of_join(join: &Join) -> Option<Self> {
        let (left, right) = (Self::of(&join.left)?, Self::of(&join.right)?);
        let size =
            if join.on.is_empty() { left.size * right.size } else { left.size.max(right.size) };
        let share = left.share * right.share;
        let at_least = |rows: f64| Self { size, share: share.max(rows / size) };
        Some(match join.join_type {
            JoinType::Inner => Self { size, share },
            JoinType::Left => at_least(left.rows()),
            JoinType::Right => at_least(right.rows()),
            JoinType::Full => at_least(left.rows().max(right.rows())),
            JoinType::LeftSemi => Self { share, ..left },
            JoinType::LeftAnti => Self { share: left.share * OTHER, ..left },
            _ => return None,
        })
    }

    pub fn rows(self) -> f64 {
        self.size * self.share
    }

    pub fn is_large(self) -> bool {
        self.size > sizes::SMALL as f64
    }
}
