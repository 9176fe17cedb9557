//! The filters by which partitions, files and row groups can be skipped. The query still applies
//! them all.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use iceberg::expr::{Predicate, Reference};
use iceberg::spec::{Datum, NestedField, NestedFieldRef, PrimitiveType, TableMetadata};

/// The farthest date that prunes. Partition transforms do arithmetic on a bound, so the ends of
/// each range are left alone.
const MAX_DAYS: u32 = 700_000;
const MAX_MICROS: u64 = MAX_DAYS as u64 * 86_400_000_000;

pub(crate) struct Pruner<'a> {
    pub fields: &'a [NestedFieldRef],
    /// What a predicate calls a field. `None` if the field's bounds cannot be trusted.
    pub bound_name: &'a dyn Fn(&NestedField) -> Option<String>,
}

impl Pruner<'_> {
    /// A predicate that is true of every row that all `filters` are true of, and perhaps of more.
    pub(crate) fn all(&self, filters: &[Expr]) -> Option<Predicate> {
        filters.iter().filter_map(|filter| self.predicate(filter)).reduce(Predicate::and)
    }

    fn predicate(&self, filter: &Expr) -> Option<Predicate> {
        match filter {
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => {
                self.predicate(left).into_iter().chain(self.predicate(right)).reduce(Predicate::and)
            }
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
                Some(self.predicate(left)?.or(self.predicate(right)?))
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                self.compare(left, *op, right).or_else(|| self.compare(right, op.swap()?, left))
            }
            Expr::InList(list) if !list.negated && !list.list.is_empty() => {
                let (column, ty) = self.column(&list.expr)?;
                let items: Option<Vec<_>> = list.list.iter().map(|item| datum(item, ty)).collect();
                Some(column.is_in(items?))
            }
            _ => None,
        }
    }

    fn compare(&self, column: &Expr, operator: Operator, literal: &Expr) -> Option<Predicate> {
        let (column, ty) = self.column(column)?;
        let value = datum(literal, ty)?;
        Some(match operator {
            Operator::Eq => column.equal_to(value),
            Operator::Lt => column.less_than(value),
            Operator::LtEq => column.less_than_or_equal_to(value),
            Operator::Gt => column.greater_than(value),
            Operator::GtEq => column.greater_than_or_equal_to(value),
            _ => return None,
        })
    }

    fn column(&self, expr: &Expr) -> Option<(Reference, &PrimitiveType)> {
        let Expr::Column(column) = expr else { return None };
        let field = self.fields.iter().find(|field| field.name == column.name)?;
        Some((Reference::new((self.bound_name)(field)?), field.field_type.as_primitive_type()?))
    }
}

/// A field's name in a snapshot's own schema, which is what the library binds manifests to.
pub(crate) fn name_in_manifests(
    metadata: &TableMetadata,
    snapshot: Option<i64>,
    field: &NestedField,
) -> Option<String> {
    // Bounds that were written under another type do not compare.
    let mut versions = metadata.schemas_iter().filter_map(|schema| schema.field_by_id(field.id));
    if versions.any(|version| version.field_type != field.field_type) {
        return None;
    }
    let snapshot = snapshot.or(metadata.current_snapshot_id())?;
    let schema = metadata.snapshot_by_id(snapshot)?.schema(metadata).ok()?;
    schema.name_by_field_id(field.id).map(str::to_owned)
}

/// A literal as a bound. Floats have none, because Iceberg and Postgres order NaN differently.
fn datum(expr: &Expr, ty: &PrimitiveType) -> Option<Datum> {
    let Expr::Literal(value, _) = expr else { return None };
    Some(match (ty, value) {
        (PrimitiveType::Int, ScalarValue::Int32(Some(n))) if n.unsigned_abs() < 1 << 30 => {
            Datum::int(*n)
        }
        (PrimitiveType::Long, ScalarValue::Int64(Some(n))) if n.unsigned_abs() < 1 << 62 => {
            Datum::long(*n)
        }
        (PrimitiveType::Date, ScalarValue::Date32(Some(n))) if n.unsigned_abs() < MAX_DAYS => {
            Datum::date(*n)
        }
        (_, ScalarValue::TimestampMicrosecond(Some(n), _)) if n.unsigned_abs() < MAX_MICROS => {
            match ty {
                PrimitiveType::Timestamp => Datum::timestamp_micros(*n),
                PrimitiveType::Timestamptz => Datum::timestamptz_micros(*n),
                _ => return None,
            }
        }
        (PrimitiveType::String, text) => Datum::string(text.try_as_str()??),
        _ => return None,
    })
}
