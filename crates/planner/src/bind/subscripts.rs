//! Subscripts of arrays, vectors, `jsonb` and `name`.

use datafusion_expr::lit;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{self, Call, Notation, Step, mistyped};
use pactgate_sql::syntax::ast::{self, Subscript};
use pactgate_sql::value::{Type, Value};

use super::expr::unsupported;
use super::{Binder, Typed};

/// The bytes that a `name` has room for.
const NAME_BYTES: usize = 64;

fn mismatch<T>(message: String) -> Result<T> {
    Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message))
}

/// A name's byte as a `"char"`. Past its end it is filled with zeros, which print as nothing.
fn byte_of_name(values: &[Value], call: &Call) -> Result<Value> {
    let [Value::Text(name), Value::Int(index)] = values else { return Err(mistyped(call)) };
    let Some(index) = usize::try_from(*index).ok().filter(|index| *index < NAME_BYTES) else {
        return Ok(Value::Null);
    };
    Ok(Value::Text(match name.as_bytes().get(index) {
        Some(byte) if byte.is_ascii() => char::from(*byte).to_string(),
        Some(byte) => format!("\\{byte:03o}"),
        None => String::new(),
    }))
}

impl Binder<'_> {
    pub(super) fn subscripted(
        &mut self,
        value: &ast::Expr,
        subscripts: &[Subscript],
    ) -> Result<Typed> {
        let array = self.expr(value)?;
        let ty = array.ty().clone();
        self.check_bounds(&ty)?;
        let is_array = ty.element().is_some();
        match (&ty, subscripts) {
            (_, [Subscript::Index(index)]) if is_array => {
                let index = self.subscript(index)?;
                let call = functions::internal(Step::Element, &[ty.clone(), Type::Int4]);
                Ok(Typed::call(call, vec![array.expr, index.expr]))
            }
            _ if !self.is_client() => unsupported("this subscript"),
            (_, [Subscript::Slice(low, high)]) if is_array => {
                let mut exprs = vec![array.expr];
                for (bound, open) in [(low, i32::MIN), (high, i32::MAX)] {
                    exprs.push(match bound {
                        Some(bound) => self.subscript(bound)?.expr,
                        None => lit(open),
                    });
                }
                let call = functions::internal(Step::Slice, &[ty.clone(), Type::Int4, Type::Int4]);
                Ok(Typed::call(call, exprs))
            }
            _ if is_array => unsupported("a subscript of several dimensions"),
            (Type::Jsonb, _) => self.jsonb_path(array, subscripts),
            (Type::Name, [Subscript::Index(index)]) => {
                let index = self.subscript(index)?;
                let (notation, types) = (Notation::Internal("byte"), vec![Type::Text, Type::Int4]);
                let call = Call::new(notation, types, Type::Char, byte_of_name);
                Ok(Typed::call(Call { can_fail: false, ..call }, vec![array.expr, index.expr]))
            }
            (Type::Other(_) | Type::Name, _) => {
                unsupported(format_args!("a subscript of the type {ty}"))
            }
            _ => mismatch(format!(
                "cannot subscript type {ty} because it does not support subscripting"
            )),
        }
    }

    fn subscript(&mut self, index: &ast::Expr) -> Result<Typed> {
        let index = self.expr(index)?;
        if self.is_client() && index.ty.as_ref().is_some_and(|ty| !ty.is_number()) {
            return mismatch("array subscript must have type integer".to_owned());
        }
        self.cast(index, &Type::Int4)
    }

    /// `document['a'][1]` is `document #> '{a,1}'`.
    fn jsonb_path(&mut self, document: Typed, subscripts: &[Subscript]) -> Result<Typed> {
        let mut path = Vec::new();
        for subscript in subscripts {
            let Subscript::Index(step) = subscript else {
                return mismatch("jsonb subscript does not support slices".to_owned());
            };
            let step = self.expr(step)?;
            if !step.ty().is_string() && !matches!(step.ty(), Type::Int2 | Type::Int4) {
                return mismatch(format!("subscript type {} is not supported", step.ty()));
            }
            path.push(self.cast(step, &Type::Text)?);
        }
        let path = self.array(path)?;
        self.operator("#>", vec![document, path])
    }
}
