//! Rows as values. A record is built only where its fields cannot be used one by one.

use std::sync::Arc;

use datafusion_expr::{Expr, lit};
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{Call, Notation, mistyped};
use pactgate_sql::syntax::ast::{self, ExprKind};
use pactgate_sql::syntax::scope::{Column, check_width};
use pactgate_sql::value::{RECORD_OID, RecordType, Type, Value};

use super::catalog::scalar;
use super::expr::unsupported;
use super::{Binder, Typed};
use crate::udf::Udf;

const RECORD: Notation = Notation::Internal("record");

/// Whether its fields have only the names that `ROW` gives them.
pub(super) fn is_nameless(record: &RecordType) -> bool {
    record.oid == RECORD_OID
        && (1..).zip(&record.fields).all(|(number, (name, _))| *name == format!("f{number}"))
}

/// How many values one of this type holds, if each array has one item.
fn width_of(ty: &Type) -> usize {
    match scalar(ty).fields() {
        Some(fields) => fields.iter().map(|(_, field)| width_of(field)).sum(),
        None => 1,
    }
}

fn built(record: Arc<RecordType>, fields: Vec<Expr>) -> Typed {
    let types = record.fields.iter().map(|(_, ty)| ty.clone()).collect();
    let call = Call::new(RECORD, types, Type::Record(record), |fields, _| {
        Ok(Value::Record(fields.to_vec()))
    });
    Typed::call(Call { can_fail: false, takes_nulls: true, ..call }, fields)
}

/// The field of `row` at `position`, which has the type `ty`.
pub(super) fn field_at(row: &Typed, position: usize, ty: &Type) -> Typed {
    if let Some((call, fields)) = Call::of(&row.expr)
        && call.notation == RECORD
        && let Some(field) = fields.get(position)
    {
        return Typed::new(field.clone(), ty.clone());
    }
    let pick = |values: &[Value], call: &Call| {
        let [Value::Record(fields), Value::Int(position)] = values else {
            return Err(mistyped(call));
        };
        let field = usize::try_from(*position).ok().and_then(|position| fields.get(position));
        field.cloned().ok_or_else(|| mistyped(call))
    };
    let types = vec![row.ty().clone(), Type::Int4];
    let call = Call::new(Notation::Internal("field"), types, ty.clone(), pick);
    let position = lit(i32::try_from(position).unwrap_or(i32::MAX));
    Typed::call(Call { can_fail: false, ..call }, vec![row.expr.clone(), position])
}

/// The record with one zero and one NaN, since Arrow tells floats apart by their bits.
pub(super) fn with_even_floats(row: Typed) -> Typed {
    fn evened(value: &Value) -> Value {
        match value {
            Value::Float(number) if number.is_nan() => Value::Float(f64::NAN),
            Value::Float(number) if *number == 0.0 => Value::Float(0.0),
            Value::Array(items) => Value::Array(items.iter().map(evened).collect()),
            Value::Record(fields) => Value::Record(fields.iter().map(evened).collect()),
            other => other.clone(),
        }
    }
    let ty = row.ty().clone();
    if !ty.contains(Type::is_float) {
        return row;
    }
    let call = Call::new(Notation::Internal("row_key"), vec![ty.clone()], ty, |values, call| {
        values.first().map(evened).ok_or_else(|| mistyped(call))
    });
    Typed::call(Call { can_fail: false, ..call }, vec![row.expr])
}

/// -1, 0 or 1 for two records of one type. In records NULL equals NULL, and follows all else.
pub(super) fn order(left: Typed, right: Typed) -> Expr {
    let compare = |values: &[Value], call: &Call| match values {
        [left, right] => Ok(Value::Int(left.compare(right) as i64)),
        _ => Err(mistyped(call)),
    };
    let types = vec![left.ty().clone(), right.ty().clone()];
    let call = Call::new(Notation::Internal("row_order"), types, Type::Int4, compare);
    Call { can_fail: false, ..call }.apply(vec![left.expr, right.expr])
}

impl Binder<'_> {
    /// A record of these columns, of a table's type if its oid and name are given.
    pub(super) fn record(
        &mut self,
        columns: Vec<Column<Typed>>,
        named: Option<(u32, String)>,
    ) -> Result<Typed> {
        if !self.is_client() {
            return unsupported("a row value");
        }
        if columns.is_empty() {
            return unsupported("a row without fields");
        }
        let (oid, name) = named.unwrap_or_else(|| (RECORD_OID, "record".to_owned()));
        let mut record = RecordType { oid, name, fields: Vec::new() };
        let mut exprs = Vec::new();
        let mut width = 0;
        for Column { name, value } in columns {
            let value = self.settle(value, &Type::Text)?;
            // Rows of rows could otherwise double at each level.
            width += width_of(value.ty());
            check_width(width)?;
            record.fields.push((name, value.ty().clone()));
            exprs.push(value.expr);
        }
        Ok(built(Arc::new(record), exprs))
    }

    /// The fields of `ROW(..)`, with each `*` spelled out.
    pub(super) fn written_fields(&mut self, fields: &[ast::Expr]) -> Result<Vec<Typed>> {
        let mut values = Vec::new();
        for field in fields {
            match &field.kind {
                ExprKind::Star(_) => values.extend(unnamed(self.fields_of(field)?)),
                ExprKind::Field(row, None) => values.extend(unnamed(self.fields_of(row)?)),
                _ => values.push(self.expr(field)?),
            }
            check_width(values.len())?;
        }
        Ok(values)
    }

    pub(super) fn row(&mut self, fields: &[ast::Expr]) -> Result<Typed> {
        let columns = numbered(self.written_fields(fields)?);
        self.record(columns, None)
    }

    /// The fields of a row that is written out or is a table's, for which no record is needed.
    pub(super) fn loose_fields(&mut self, row: &ast::Expr) -> Result<Option<Vec<Column<Typed>>>> {
        if let ExprKind::Row { fields, .. } = &row.kind {
            return Ok(Some(numbered(self.written_fields(fields)?)));
        }
        let Some((out, range)) = self.range_of(row)? else { return Ok(None) };
        self.columns_in(out, range).map(Some)
    }

    /// The columns that `(row).*` stands for.
    pub(super) fn fields_of(&mut self, row: &ast::Expr) -> Result<Vec<Column<Typed>>> {
        if let Some(fields) = self.loose_fields(row)? {
            return Ok(fields);
        }
        let row = self.expr(row)?;
        self.taken_apart(&row)
    }

    pub(super) fn taken_apart(&mut self, row: &Typed) -> Result<Vec<Column<Typed>>> {
        let Type::Record(record) = row.ty() else {
            let message = format!("type {} is not composite", row.ty());
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
        };
        let mut columns = Vec::new();
        for (position, (name, ty)) in record.fields.iter().enumerate() {
            let value = field_at(row, position, ty);
            self.names.spend_on(&value.expr)?;
            columns.push(Column { name: name.clone(), value });
        }
        Ok(columns)
    }

    /// `(row).name`
    pub(super) fn field(&mut self, row: &ast::Expr, name: &str) -> Result<Typed> {
        if let Some((out, range)) = self.range_of(row)? {
            return match range.column(name)? {
                Some(column) => self.seen_from(out, column),
                None => Err(self.scope.undefined_column(&[name.to_owned()])),
            };
        }
        let row = self.expr(row)?;
        let Type::Record(record) = row.ty() else {
            if !self.is_client() {
                return unsupported("a row value");
            }
            let message = format!(
                "column notation .{name} applied to type {}, which has no fields",
                row.ty()
            );
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
        };
        let mut named = record.fields.iter().enumerate().filter(|(_, (own, _))| own == name);
        match (named.next(), named.next()) {
            (Some((position, (_, ty))), None) => Ok(field_at(&row, position, ty)),
            (Some(_), Some(_)) => {
                let message = format!("column reference \"{name}\" is ambiguous");
                Err(SqlError::new(SqlState::AMBIGUOUS_COLUMN, message))
            }
            (None, _) => {
                let message = format!("could not identify column \"{name}\" in record data type");
                Err(SqlError::new(SqlState::UNDEFINED_COLUMN, message))
            }
        }
    }
}

fn numbered(values: Vec<Typed>) -> Vec<Column<Typed>> {
    (1..).zip(values).map(|(number, value)| Column { name: format!("f{number}"), value }).collect()
}

pub(super) fn unnamed(columns: Vec<Column<Typed>>) -> Vec<Typed> {
    columns.into_iter().map(|column| column.value).collect()
}
