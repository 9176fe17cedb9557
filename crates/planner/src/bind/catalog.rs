//! What only catalog queries have: references such as `regclass`, vectors, and the catalog's
//! functions.

use datafusion_expr::{Expr, lit};
use pactgate_sql::error::Result;
use pactgate_sql::value::Type;
use pactgate_sql::value::catalog_types::{is_reference, is_vector};

use super::{Binder, Extension, Typed};

impl<'a> Binder<'a> {
    pub(super) fn extension(&self) -> Result<&'a dyn Extension> {
        self.environment.extension().ok_or_else(|| self.environment.lacks_extension())
    }

    /// The cast, if it is to or from one of the catalog's own types.
    pub(super) fn catalog_cast(&self, typed: &Typed, to: &Type) -> Option<Typed> {
        let extension = self.environment.extension()?;
        let from = typed.ty();
        let converts = is_reference(to) && (from.is_integer() || from.coerces_to(&Type::Text))
            || is_reference(from) && to.is_integer()
            || is_vector(from) && to.element().is_some();
        converts.then(|| Typed::call(extension.conversion(from, to), vec![typed.expr.clone()]))
    }

    /// A reference as its OID, if the other side of a comparison is a number. Text as a label, if
    /// that side is an enum.
    pub(super) fn beside(&mut self, typed: Typed, other: &Type) -> Result<Typed> {
        if is_reference(typed.ty()) && other.is_integer() {
            self.cast(typed, &Type::Int8)
        } else {
            self.labelled(typed, other)
        }
    }

    /// A vector as an array, which counts from 1.
    pub(super) fn as_array(&mut self, typed: Typed) -> Result<Typed> {
        match typed.ty() {
            Type::Other(other) if is_vector(typed.ty()) => {
                let element = if other.name == "oidvector" { Type::Int8 } else { Type::Int2 };
                self.cast(typed, &Type::array_of(element))
            }
            _ => Ok(typed),
        }
    }

    /// A subscript of `array`, moved by one if that is a vector.
    pub(super) fn shifted(
        &mut self,
        subscript: Typed,
        array: &Type,
        symbol: &str,
    ) -> Result<Typed> {
        if is_vector(array) {
            self.operator(symbol, vec![subscript, Typed::new(lit(1), Type::Int4)])
        } else {
            Ok(subscript)
        }
    }

    pub(super) fn catalog_call(&mut self, name: &str, arguments: Vec<Typed>) -> Result<Typed> {
        let types: Vec<Option<Type>> =
            arguments.iter().map(|argument| argument.ty.clone()).collect();
        let call =
            self.extension()?.function(name, &types).ok_or_else(|| super::call::undefined(name))?;
        let exprs = arguments
            .into_iter()
            .zip(&call.arguments)
            .map(|(argument, ty)| Ok(self.cast(argument, ty)?.expr));
        let exprs: Vec<Expr> = exprs.collect::<Result<_>>()?;
        Ok(Typed::call(call, exprs))
    }
}
