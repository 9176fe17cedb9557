//! What the time has to do with which rules apply.

use chrono::{DateTime, Utc};
use pactgate_contract::principal::{Principal, Session};

use super::Viewer;
use super::expression::Expressions;
use crate::policy::Policy;
use crate::policy::rule::addresses;

/// All that a policy can tell about an instant, for one principal. At instants with equal ones, the
/// same rules apply.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Moment {
    /// How many beginnings and ends of grants have passed.
    period: usize,
    /// The value of each `when` that reads the clock.
    conditions: Vec<Option<bool>>,
}

impl Policy {
    pub(crate) fn moment(
        &self,
        principal: &Principal,
        session: &Session,
        time: DateTime<Utc>,
    ) -> Moment {
        let mut conditions = Vec::new();
        for (dataset, rule) in &self.timed {
            for version in principal.versions().filter(|version| addresses(rule, &version.roles)) {
                let session = Session { time, ..session.clone() };
                let viewer = Viewer { principal, session: &session };
                conditions.push(Expressions::new(self, dataset, Some(viewer)).holds(rule, version));
            }
        }
        Moment { period: self.boundaries.partition_point(|instant| *instant <= time), conditions }
    }
}
