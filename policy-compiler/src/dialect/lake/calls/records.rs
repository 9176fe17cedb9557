//! Records, which are the engine's own rows or structs with the fields `f1`, `f2` and so on, and
//! the keys by which they are grouped.

use pactgate_sql::error::Result;
use pactgate_sql::functions::casts::KEY;
use pactgate_sql::functions::{Call, Notation};
use pactgate_sql::value::Type;

use super::super::fragment::{Fragment, sql};
use super::super::writer::Writer;
use super::{Operand, fragments};

pub(super) fn call(
    w: &Writer,
    _: &str,
    call: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<Fragment>> {
    let Notation::Internal(name) = call.notation else { return Ok(None) };
    let position = |at: &Operand<'_>| at.as_int().and_then(|at| usize::try_from(at).ok());
    Ok(match (name, operands) {
        ("record", [_, ..]) => Some(w.record(&fragments(operands), &call.returns)),
        ("field", [row, at]) => position(at).map(|at| w.field(row, at)),
        ("row_key" | KEY, [value]) => Some(key(w, value, value.ty, &call.returns)?),
        _ => None,
    })
}

/// A value of the type `from` as its key, whose type is `to`. A float loses the sign of its zero.
fn key(w: &Writer, x: &Fragment, from: &Type, to: &Type) -> Result<Fragment> {
    Ok(match (from, to) {
        _ if from == to && !from.contains(Type::is_float) => x.clone(),
        (Type::Float4 | Type::Float8, _) => {
            sql!("({x} + {zero})", zero = w.cast(&Fragment::number(0), from), x)
        }
        (Type::Interval, _) => w.span(x),
        (Type::Bpchar, _) => sql!("TRIM(TRAILING ' ' FROM {x})", x),
        (Type::Array(from), Type::Array(to)) => {
            w.try_each("transform", x, |item| key(w, item, from, to))?
        }
        (Type::Record(record), Type::Record(keys)) => w.try_share(x, |row| {
            let types = record.fields.iter().zip(&keys.fields).enumerate();
            let fields =
                types.map(|(at, ((_, from), (_, to)))| key(w, &w.field(row, at), from, to));
            let fields: Vec<Fragment> = fields.collect::<Result<_>>()?;
            w.bounded(w.if_known(row, &w.record(&fields, to)))
        })?,
        _ => return w.refuse(format_args!("comparing or sorting a value that holds {from}")),
    })
}

impl Writer {
    /// A record of the type `ty`, which has at least one field.
    pub fn record(&self, fields: &[Fragment], ty: &Type) -> Fragment {
        let function = self.spellings.record;
        self.cast(&sql!("{function}({list})", list = Fragment::list(fields)), ty)
    }

    /// A record's field, counted from 0.
    pub fn field(&self, row: &Fragment, position: usize) -> Fragment {
        let number = position + 1;
        sql!("({row}).f{number}", row)
    }
}
