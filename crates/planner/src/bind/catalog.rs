//! The catalog's types and functions in a client's query.
//!
//! A reference such as a `regclass` is held as its OID, and `name`, `varchar` and `"char"` as text.
//! Most conversions among them change only the type, and leave nothing in the plan.

use std::any::Any;
use std::sync::Arc;

use datafusion_expr::Expr;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{Call, Lookup, Notation, mistyped};
use pactgate_sql::syntax::ast;
use pactgate_sql::value::{OidKind, Type, UNKNOWN_OID, Value};

use super::{Binder, Extension, Returns, Typed};

/// The type itself, or that of its elements.
pub(super) fn scalar(ty: &Type) -> &Type {
    ty.element().unwrap_or(ty)
}

/// `scalar`, or an array of it if `like` is an array.
pub(super) fn shaped(scalar: Type, like: &Type) -> Type {
    if like.element().is_some() { Type::array_of(scalar) } else { scalar }
}

/// Whether it is an `oid` or a reference, and not the number of a transaction or a command.
pub(super) fn is_oid(ty: &Type) -> bool {
    *ty == Type::OID || ty.is_reference()
}

/// Whether it is a string or a `"char"`.
pub(super) fn is_textual(ty: &Type) -> bool {
    ty.is_string() || *ty == Type::Char
}

fn is_text_by_another_name(ty: &Type) -> bool {
    matches!(ty, Type::Name | Type::Varchar | Type::Char)
}

/// `text` for the types whose values are the same as text's, and `text[]` for arrays of them.
fn plain(ty: &Type) -> Type {
    if is_text_by_another_name(scalar(ty)) { shaped(Type::Text, ty) } else { ty.clone() }
}

/// A vector, or an array that counts from 0, as one that counts from 1. Anything else stays.
pub(super) fn as_array(typed: Typed) -> Typed {
    match typed.ty().element() {
        Some(element) => Typed::new(typed.expr.clone(), Type::array_of(element.clone())),
        None => typed,
    }
}

/// The calls that turn the references inside a record into their names.
#[derive(Debug, Default)]
struct Naming(Vec<Call>);

impl Lookup for Naming {}

impl Naming {
    fn cover(&mut self, ty: &Type, extension: &dyn Extension) {
        match ty {
            Type::Array(element) | Type::ZeroBased(element) => self.cover(element, extension),
            Type::Record(record) => {
                record.fields.iter().for_each(|(_, ty)| self.cover(ty, extension));
            }
            _ if ty.is_reference() => self.0.push(extension.conversion(ty, &Type::Text)),
            _ => {}
        }
    }

    fn named(&self, value: &Value, ty: &Type) -> Result<Value> {
        match (value, ty) {
            (Value::Array(items), Type::Array(element) | Type::ZeroBased(element)) => {
                let items = items.iter().map(|item| self.named(item, element));
                items.collect::<Result<_>>().map(Value::Array)
            }
            (Value::Record(fields), Type::Record(record)) => {
                let fields = fields.iter().zip(&record.fields);
                let fields = fields.map(|(field, (_, ty))| self.named(field, ty));
                fields.collect::<Result<_>>().map(Value::Record)
            }
            _ => match self.0.iter().find(|call| call.arguments.first() == Some(ty)) {
                Some(call) if !value.is_null() => (call.row)(std::slice::from_ref(value), call),
                _ => Ok(value.clone()),
            },
        }
    }

    fn kernel(values: &[Value], call: &Call) -> Result<Value> {
        let lookup = call.lookup.as_deref().map(|lookup| lookup as &dyn Any);
        match (lookup.and_then(<dyn Any>::downcast_ref::<Self>), values, call.arguments.first()) {
            (Some(naming), [value], Some(ty)) => naming.named(value, ty),
            _ => Err(mistyped(call)),
        }
    }
}

/// Whether Postgres casts one to the other without a function.
fn is_same_number(from: &Type, to: &Type) -> bool {
    use OidKind::{Oper, Operator, Proc, Procedure};
    match (from, to) {
        (Type::Oid(Proc | Procedure), Type::Oid(Proc | Procedure))
        | (Type::Oid(Oper | Operator), Type::Oid(Oper | Operator)) => true,
        _ => *from == Type::OID && to.is_reference() || from.is_reference() && *to == Type::OID,
    }
}

impl<'a> Binder<'a> {
    /// Whether this is a client's query, and not a rule or a mask.
    pub(super) fn is_client(&self) -> bool {
        self.environment.extension().is_some()
    }

    pub(super) fn extension(&self) -> Result<&'a dyn Extension> {
        self.environment.extension().ok_or_else(|| self.environment.lacks_extension())
    }

    /// The value with each reference in it turned into its name, as it is printed.
    pub fn printable(&mut self, typed: Typed) -> Result<Typed> {
        let from = typed.ty().clone();
        if !from.contains(Type::is_reference) {
            return Ok(typed);
        }
        let (extension, to) = (self.extension()?, from.with_names());
        if scalar(&from).is_reference() && from.lower_bound() == 1 {
            return Ok(Typed::call(extension.conversion(&from, &to), vec![typed.expr]));
        }
        let mut naming = Naming::default();
        naming.cover(&from, extension);
        let mut call = Call::new(Notation::Internal("names"), vec![from], to, Naming::kernel);
        call.lookup = Some(Arc::new(naming));
        Ok(Typed::call(call, vec![typed.expr]))
    }

    /// The cast, if it is to or from one of the catalog's own types and is made of simpler ones.
    pub(super) fn catalog_cast(&mut self, typed: &Typed, to: &Type) -> Result<Option<Typed>> {
        let Some(extension) = self.environment.extension() else { return Ok(None) };
        let from = typed.ty();
        let (source, target) = (scalar(from), scalar(to));
        let is_alike = from.element().is_some() == to.element().is_some();
        let is_printed = to.is_string() || is_alike && is_textual(target);
        let is_parsed = from.is_string() || is_alike && source.is_string();
        let as_type = |ty: Type| Typed::new(typed.expr.clone(), ty);
        let step = if from.lower_bound() == 0 && matches!(to, Type::Array(_)) {
            as_array(typed.clone())
        } else if from.lower_bound() == 0 && matches!(to, Type::ZeroBased(_)) {
            Typed::new(self.cast(typed.clone(), &shaped(target.clone(), to))?.expr, to.clone())
        } else if from.contains(Type::is_reference) && (is_printed || *to == from.with_names()) {
            self.printable(typed.clone())?
        } else if to.lower_bound() == 0 {
            return Ok(None);
        } else if is_alike && is_same_number(source, target) {
            as_type(to.clone())
        } else if target.is_reference() && is_parsed {
            let texts = self.cast(typed.clone(), &shaped(Type::Text, to))?;
            Typed::call(extension.conversion(texts.ty(), to), vec![texts.expr])
        } else if is_alike && target.is_reference() && source.is_integer() {
            self.cast(typed.clone(), &shaped(Type::OID, to))?
        } else if is_alike && source.is_reference() && target.is_integer() {
            as_type(shaped(Type::OID, from))
        } else if source.is_reference() || target.is_reference() {
            let message = format!("cannot cast type {from} to {to}");
            return Err(SqlError::new(SqlState::CANNOT_COERCE, message));
        } else if is_text_by_another_name(source) && (is_printed || *source != Type::Char) {
            as_type(plain(from))
        } else if matches!(target, Type::Varchar | Type::Bpchar) {
            Typed::new(self.cast(typed.clone(), &shaped(Type::Text, to))?.expr, to.clone())
        } else if *from == Type::Bpchar {
            self.function("rtrim", vec![as_type(Type::Text), Typed::untyped(Some(" "))])?
        } else {
            return Ok(None);
        };
        self.cast(step, to).map(Some)
    }

    /// What the catalog's function of this name returns, if there is one.
    pub(super) fn in_catalog(&self, call: &ast::Call) -> Option<Returns> {
        self.environment.extension()?.has_function(call.schema.as_deref(), &call.name)
    }

    pub(super) fn catalog_call(&mut self, name: &str, arguments: Vec<Typed>) -> Result<Typed> {
        let types: Vec<Option<Type>> =
            arguments.iter().map(|argument| argument.ty.clone()).collect();
        let call = self.extension()?.function(name, &types)?;
        let exprs = arguments
            .into_iter()
            .zip(&call.arguments)
            .map(|(argument, ty)| Ok(self.cast(argument, ty)?.expr));
        let exprs: Vec<Expr> = exprs.collect::<Result<_>>()?;
        Ok(Typed::call(self.configured(call), exprs))
    }

    /// `pg_typeof(value)`, which is known without the value.
    pub(super) fn type_of(value: &Typed) -> Result<Typed> {
        let oid = value.ty.as_ref().map_or(UNKNOWN_OID, Type::oid);
        Typed::constant(&Value::Int(oid.into()), &Type::Oid(OidKind::Type))
    }
}
