//! What a plan leaves open until one execution.

use std::sync::Arc;

use datafusion_common::ScalarValue;
use datafusion_expr::{Expr, lit};
use pactgate_contract::table::Table;
use pactgate_planner::bind::leaf::RuntimeValue;
use pactgate_sql::error::Result;
use pactgate_sql::value::{Type, Value};

/// A table that is not pinned, and the snapshot at which one execution reads it all the same.
#[derive(Clone, Debug)]
pub struct Held {
    /// The table.
    pub table: Arc<Table>,
    /// The snapshot.
    pub snapshot: i64,
    /// Whether the table's rows or columns have changed since.
    pub is_past: bool,
}

/// What one execution gives for each `RuntimeValue`, and the snapshots that it reads.
pub(crate) struct RuntimeValues<'a> {
    pub held: &'a [Held],
    pub now: ScalarValue,
    pub salt: &'a [u8],
    pub mask_key: Option<&'a [u8]>,
}

impl RuntimeValues<'_> {
    /// For a plan that is only checked or shown.
    pub fn placeholders() -> Result<Self> {
        let now =
            Value::Timestamp(chrono::NaiveDateTime::default()).to_scalar(&Type::TimestampTz)?;
        Ok(Self { held: &[], now, salt: &[0; 16], mask_key: None })
    }

    /// The constant for a node that was left open.
    pub fn value(&self, node: &Expr) -> Option<Expr> {
        let bytes = |bytes: Option<&[u8]>| ScalarValue::Binary(bytes.map(<[u8]>::to_vec));
        Some(lit(match RuntimeValue::of(node)? {
            RuntimeValue::Now => self.now.clone(),
            RuntimeValue::Salt => bytes(Some(self.salt)),
            RuntimeValue::MaskKey => bytes(self.mask_key),
        }))
    }
}
