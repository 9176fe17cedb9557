//! What the time has to do with which rules apply.

use chrono::{DateTime, Utc};
use datafusion_common::ScalarValue;
use datafusion_expr::{Expr, lit};
use pactgate_contract::principal::{Principal, Session};
use pactgate_planner::bind::leaf::RuntimeValue;
use pactgate_planner::build;
use pactgate_sql::error::Result;
use pactgate_sql::value::{Type, Value};

use super::Viewer;
use super::expression::Expressions;
use crate::policy::Policy;
use crate::policy::rule::addresses;

/// A rule's `when`, bound for one version of a principal with the time left open.
#[derive(Debug)]
pub(super) enum When {
    /// The rule has none.
    Always,
    Bound(Box<Expr>),
    /// It cannot be bound with this principal's values.
    Failed,
}

impl When {
    /// Its value at an instant. One that fails decides nothing, like one that is NULL.
    pub fn at(&self, time: DateTime<Utc>) -> Option<bool> {
        match self {
            Self::Always => Some(true),
            Self::Bound(condition) => match evaluate(condition, time) {
                Ok(ScalarValue::Boolean(truth)) => truth,
                _ => None,
            },
            Self::Failed => None,
        }
    }
}

fn evaluate(condition: &Expr, time: DateTime<Utc>) -> Result<ScalarValue> {
    let now = lit(Value::Timestamp(time.naive_utc()).to_scalar(&Type::TimestampTz)?);
    let filled = build::replace(condition.clone(), |node| {
        Ok((RuntimeValue::of(node) == Some(RuntimeValue::Now)).then(|| now.clone()))
    })?;
    build::evaluate(&filled)
}

/// All that a policy can tell about an instant, for one principal. At instants with equal ones, the
/// same rules apply.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Moment {
    /// How many beginnings and ends of grants have passed.
    period: usize,
    /// The value of each `when` that reads the clock.
    conditions: Vec<Option<bool>>,
}

/// Each `when` that reads the clock and is for one principal. They are bound once, so that a
/// statement pays only for their evaluation.
#[derive(Debug)]
pub(super) struct TimedRules(Vec<When>);

impl TimedRules {
    pub fn bind(policy: &Policy, principal: &Principal, session: &Session) -> Self {
        let viewer = Viewer { principal, session };
        let mut conditions = Vec::new();
        for (dataset, rule) in &policy.timed {
            for version in principal.versions().filter(|version| addresses(rule, &version.roles)) {
                let expressions = Expressions::new(policy, dataset, Some(viewer));
                conditions.push(expressions.when_for(rule, version));
            }
        }
        Self(conditions)
    }

    /// `policy` is the one that they were bound under.
    pub fn moment(&self, policy: &Policy, time: DateTime<Utc>) -> Moment {
        Moment {
            period: policy.boundaries.partition_point(|instant| *instant <= time),
            conditions: self.0.iter().map(|when| when.at(time)).collect(),
        }
    }
}

impl Policy {
    /// The moment of a session's own time.
    pub(crate) fn moment(&self, principal: &Principal, session: &Session) -> Moment {
        TimedRules::bind(self, principal, session).moment(self, session.time)
    }
}
