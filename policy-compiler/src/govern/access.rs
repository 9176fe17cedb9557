//! A policy as it applies to one principal, with all that is worked out once for them.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use chrono::{DateTime, Utc};
use pactgate_contract::principal::{Door, Principal, Session};
use pactgate_sql::value::Value;

use crate::catalog::Namespace;
use crate::dialect::postgres::view::PrintedViews;
use crate::policy::Policy;
use crate::view::{Moment, Views};

/// A policy as it applies to one principal. Views are compiled on first use and kept.
pub struct Access {
    pub(super) namespace: Arc<Namespace>,
    pub(super) printed: PrintedViews,
    /// See [`Inputs::newcomers`](super::Inputs::newcomers).
    pub(super) newcomers: Arc<AtomicI64>,
    pub(super) printed_sealed: PrintedViews,
}

/// It shows none of its views, which hold the rules, the principal's values and the mask key's SQL.
impl std::fmt::Debug for Access {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let database = &self.policy().settings.database;
        f.debug_struct("Access").field("database", database).finish_non_exhaustive()
    }
}

/// All that a policy can tell about a principal and a session. Those with equal ones can share an
/// [`Access`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entitlement {
    /// The principal's name, if some rule reads it.
    name: Option<String>,
    /// The roles and the attributes of each version of the principal.
    versions: Vec<(Vec<String>, Attributes)>,
    /// The purpose and the door, if some rule reads either.
    session: Option<(Option<String>, Door)>,
    moment: Moment,
}

type Attributes = Vec<(String, Exact)>;

/// A value that equals another only if no rule could tell the two apart, as one can `1.0` and
/// `1.00`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Exact {
    Null,
    Bool(bool),
    Int(i64),
    FloatBits(u64),
    /// Its digits, and its scale.
    Numeric(Vec<u8>, i64),
    Text(String),
    Bytes(Vec<u8>),
    Date(chrono::NaiveDate),
    Time(chrono::NaiveTime),
    Timestamp(chrono::NaiveDateTime),
    Interval(i32, i32, i64),
    Array(Vec<Exact>),
}

impl Exact {
    fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(truth) => Self::Bool(*truth),
            Value::Int(number) => Self::Int(*number),
            Value::Float(number) => Self::FloatBits(number.to_bits()),
            Value::Numeric(number) => {
                let (digits, scale) = number.as_bigint_and_scale();
                Self::Numeric(digits.to_signed_bytes_le(), scale)
            }
            Value::Text(text) => Self::Text(text.clone()),
            Value::Bytes(bytes) => Self::Bytes(bytes.clone()),
            Value::Date(date) => Self::Date(*date),
            Value::Time(time) => Self::Time(*time),
            Value::Timestamp(moment) => Self::Timestamp(*moment),
            Value::Interval(span) => Self::Interval(span.months, span.days, span.micros),
            Value::Array(items) | Value::Record(items) => {
                Self::Array(items.iter().map(Self::of).collect())
            }
        }
    }
}

impl Policy {
    /// The policy as it applies to `principal` now, with no purpose. See [`Access::holds_at`].
    pub fn access(self: &Arc<Self>, principal: Principal) -> Arc<Access> {
        self.access_in(principal, Session::at(Utc::now()))
    }

    /// The policy as it applies to `principal` in a session.
    pub fn access_in(self: &Arc<Self>, principal: Principal, session: Session) -> Arc<Access> {
        let namespace = Namespace::new(Views::new(Arc::clone(self), principal, session));
        Arc::new(Access {
            namespace: Arc::new(namespace),
            printed: PrintedViews::default(),
            printed_sealed: PrintedViews::sealed(),
            newcomers: Arc::default(),
        })
    }

    /// The key under which principals may share an [`Access`].
    pub fn entitlement(&self, principal: &Principal, session: &Session) -> Entitlement {
        let version = |version: &Principal| {
            let attributes = version.attributes.iter();
            let attributes = attributes.map(|(name, value)| (name.clone(), Exact::of(value)));
            (version.roles.clone(), attributes.collect())
        };
        Entitlement {
            name: self.reads_name.then(|| principal.name.clone()),
            versions: principal.versions().map(version).collect(),
            session: self.reads_session.then(|| (session.purpose.clone(), session.door)),
            moment: self.moment(principal, session),
        }
    }
}

impl Access {
    /// Whether the same rules apply at `time`. Grants begin and end, so ask before each statement,
    /// and get a new access when they do not.
    pub fn holds_at(&self, time: DateTime<Utc>) -> bool {
        self.namespace.views.hold_at(time)
    }

    pub(super) fn policy(&self) -> &Policy {
        &self.namespace.views.policy
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use crate::{Contract, Dialect, KeyChannel, KeyTable, Lake, Policy, Principal, Settings};

    const NOTES: &str = "
apiVersion: v3.1.0
status: active
schema:
- name: notes
  properties: [{name: author, logicalType: string}]
  customProperties:
  - property: pactgate
    value: {grants: [{roles: [public], masks: {author: hmac-sha-256}}]}
";

    #[test]
    fn debug_output_shows_neither_the_policy_nor_the_key() {
        let contracts = [Arc::new(Contract::read("notes.yaml", NOTES.as_bytes()).0.unwrap())];
        let mut settings = Settings::new("office");
        settings.dialect = Some(Dialect::Lake(Lake::Trino));
        settings.mask_key = Some(vec![7; 32]);
        settings.key_channel = Some(KeyChannel::Table(KeyTable {
            catalog: None,
            schema: "vault".to_owned(),
            name: "blind".to_owned(),
            secret: "0123456789abcdef".repeat(4),
        }));
        let policy = Policy::compile(&contracts, settings, &|_| Err("no table".to_owned())).policy;
        let access = policy.access(Principal::new("ana", &["writer"]));
        assert_eq!(format!("{policy:?}"), r#"Policy { database: "office", .. }"#);
        assert_eq!(format!("{access:?}"), r#"Access { database: "office", .. }"#);
    }
}
