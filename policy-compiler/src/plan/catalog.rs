//! What only catalog queries have: references such as `regclass`, vectors, and the catalog's functions.

use std::sync::Arc;

use datafusion_expr::{Expr, lit};

use super::{Binder, Typed};
use crate::catalog::{self, Catalog, reference_oid, reference_type, resolve_reference};
use crate::error::Result;
use crate::functions::{Call, Notation};
use crate::value::{Type, Value, Zone};

/// `int2vector` and `oidvector` count from 0, and print with spaces between their items.
pub(super) fn is_vector(ty: &Type) -> bool {
    matches!(ty, Type::Other(other) if other.name.ends_with("vector") && other.schema == "pg_catalog")
}

fn convert(values: &[Value], call: &Call) -> Result<Value> {
    let ([value], [from], Some(catalog)) =
        (values, call.arguments.as_slice(), call.catalog.as_deref())
    else {
        return Err(catalog::needed());
    };
    let text = value.to_text(from, Zone::UTC);
    Ok(match (reference_type(from), reference_type(&call.returns), call.returns.element()) {
        (Some(kind), None, _) => Value::Int(reference_oid(catalog, kind, &text)?.into()),
        (_, Some(kind), _) => Value::Text(resolve_reference(catalog, kind, &text)?),
        (.., element) => {
            let items = text
                .split_whitespace()
                .map(|item| Value::parse(item, element.unwrap_or(&Type::Int8), Zone::UTC));
            Value::Array(items.collect::<Result<_>>()?)
        }
    })
}

impl Binder<'_> {
    pub(super) fn catalog(&self) -> Result<Arc<Catalog>> {
        self.environment.catalog().ok_or_else(catalog::needed)
    }

    /// The cast, if it is to or from one of the catalog's own types.
    pub(super) fn catalog_cast(&self, typed: &Typed, to: &Type) -> Option<Typed> {
        let (catalog, from) = (self.environment.catalog()?, typed.ty());
        let converts = catalog::is_reference(to)
            && (from.is_integer() || from.coerces_to(&Type::Text))
            || catalog::is_reference(from) && to.is_integer()
            || is_vector(from) && to.element().is_some();
        if converts {
            catalog.consult();
        }
        let call =
            Call::new(Notation::Internal("convert"), vec![from.clone()], to.clone(), convert);
        converts
            .then(|| Typed::call(Call { catalog: Some(catalog), ..call }, vec![typed.expr.clone()]))
    }

    /// A reference as its OID, if the other side of a comparison is a number.
    pub(super) fn beside(&mut self, typed: Typed, other: &Type) -> Result<Typed> {
        if catalog::is_reference(typed.ty()) && other.is_integer() {
            self.cast(typed, &Type::Int8)
        } else {
            Ok(typed)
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
        let catalog = self.catalog()?;
        if !catalog::is_of_the_session(name) {
            catalog.consult();
        }
        let types: Vec<Option<Type>> =
            arguments.iter().map(|argument| argument.ty.clone()).collect();
        let call = catalog::function(name, &types).ok_or_else(|| super::call::undefined(name))?;
        let exprs = arguments
            .into_iter()
            .zip(&call.arguments)
            .map(|(argument, ty)| Ok(self.cast(argument, ty)?.expr));
        let exprs: Vec<Expr> = exprs.collect::<Result<_>>()?;
        Ok(Typed::call(Call { catalog: Some(catalog), ..call }, exprs))
    }
}
