//! Casts as they are written: the type's name, and its modifiers.

use datafusion_expr::{Expr, lit};
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::casts::{self, Modified};
use pactgate_sql::functions::{self, Call, Notation, mistyped};
use pactgate_sql::syntax::Kind;
use pactgate_sql::syntax::ast::{self, ExprKind, TypeName};
use pactgate_sql::value::{Type, Value, catalog_types};

use super::catalog::scalar;
use super::expr::unsupported;
use super::{Binder, Typed};

const INFORMATION_SCHEMA: &str = "information_schema";

/// The checks of the two domains of `information_schema` that have one.
fn within_domain(values: &[Value], call: &Call) -> Result<Value> {
    match values {
        [value @ Value::Int(0..)] => Ok(value.clone()),
        [value @ Value::Text(text)] if text == "YES" || text == "NO" => Ok(value.clone()),
        [_] => {
            let message = format!("value for domain {} violates its check", call.label());
            Err(SqlError::new(SqlState::CHECK_VIOLATION, message))
        }
        _ => Err(mistyped(call)),
    }
}

impl Binder<'_> {
    /// The type that `name` means, without its modifiers.
    pub(super) fn named_type(&self, name: &TypeName) -> Result<Type> {
        let of_the_catalog = catalog_types::is_type(name.schema.as_deref(), &name.name);
        let built_in = if self.is_client() {
            catalog_types::type_named(&name.name).filter(|_| name.is_built_in() || of_the_catalog)
        } else if of_the_catalog || name.name == "oid" {
            return Err(self.environment.lacks_extension());
        } else {
            Type::from_catalog_name(&name.name).filter(|_| name.is_built_in())
        };
        let ty = built_in.map_or_else(|| self.other_type(name), Ok)?;
        if name.array && ty.element().is_some() {
            return unsupported("an array of arrays");
        }
        Ok(if name.array { Type::array_of(ty) } else { ty })
    }

    /// A type that [`Type`] has no variant for.
    fn other_type(&self, name: &TypeName) -> Result<Type> {
        let is_known = pactgate_sql::allowed::is_built_in_type(&name.name);
        let is_built_in = is_known && name.is_built_in();
        let is_of_a_table = || {
            let extension = self.environment.extension();
            extension.and_then(|catalog| catalog.row_type(name.schema.as_deref(), &name.name))
        };
        match self.environment.engine_type(name).filter(|_| !is_built_in) {
            Some(found) => found.map_err(|error| self.reader.locate(error, name.at)),
            None if is_known || is_of_a_table().is_some() => {
                unsupported(format_args!("the type {}", name.name))
            }
            None => {
                let message = format!("type \"{}\" does not exist", name.name);
                Err(SqlError::new(SqlState::UNDEFINED_OBJECT, message))
            }
        }
    }

    pub(super) fn named_cast(&mut self, value: &ast::Expr, name: &TypeName) -> Result<Typed> {
        let ty = self.named_type(name)?;
        let typed = match (&value.kind, &ty) {
            (ExprKind::Array(elements), Type::Array(element)) => {
                let elements = self.exprs(elements)?;
                if elements.iter().any(|item| item.ty().element().is_some()) {
                    return unsupported("an array of arrays");
                }
                let cast = elements.into_iter().map(|item| Ok(self.cast(item, element)?.expr));
                let exprs: Vec<Expr> = cast.collect::<Result<_>>()?;
                Typed::call(functions::array(element, exprs.len()), exprs)
            }
            // Straight from its digits, which may be more than a numeric here can hold.
            (ExprKind::Literal(Kind::Number), Type::Float4 | Type::Float8) => {
                Typed::untyped(Some(self.reader.literal(value.at)))
            }
            _ => self.expr(value)?,
        };
        self.cast_as(typed, name)
    }

    pub(super) fn cast_as(&mut self, typed: Typed, name: &TypeName) -> Result<Typed> {
        let ty = self.named_type(name)?;
        let domain = match (name.schema.as_deref(), name.name.as_str()) {
            (Some(INFORMATION_SCHEMA), "time_stamp") => return self.cast_to(typed, &ty, &[2]),
            (Some(INFORMATION_SCHEMA), "yes_or_no") if !name.array => "yes_or_no",
            (Some(INFORMATION_SCHEMA), "cardinal_number") if !name.array => "cardinal_number",
            // In a rule this is text, which takes no length otherwise.
            (_, "varchar")
                if let (Type::Text | Type::Varchar, [most @ (1..)]) =
                    (&ty, name.modifiers.as_slice()) =>
            {
                if ty == Type::Varchar {
                    // This checks the length.
                    casts::modified(&ty, &ty, &name.modifiers)?;
                }
                let text =
                    self.settle(typed, &ty).and_then(|typed| self.cast(typed, &Type::Text))?;
                let cut = self.function("left", vec![text, Typed::new(lit(*most), Type::Int4)])?;
                return Ok(Typed::new(cut.expr, ty.clone()));
            }
            _ => return self.cast_to(typed, &ty, &name.modifiers),
        };
        let typed = self.cast(typed, &ty)?;
        let check = Call::new(Notation::Internal(domain), vec![ty.clone()], ty, within_domain);
        Ok(Typed::call(check, vec![typed.expr]))
    }

    pub(super) fn cast_to(&mut self, typed: Typed, to: &Type, modifiers: &[i32]) -> Result<Typed> {
        if scalar(to).fields().is_some() {
            // Any row is a `record` already.
            if scalar(typed.ty()).fields().is_some() {
                return Ok(typed);
            }
            return unsupported(format_args!("a cast to {to}"));
        }
        let from = typed.ty.clone();
        let starts = self.bounds.starts_of(std::slice::from_ref(&typed));
        let cast = match (&from, to) {
            _ if !modifiers.is_empty() => self.modified(typed, to, modifiers)?,
            // Without digits of its own, a `numeric` keeps those of the value.
            (None, Type::Numeric(None)) => self.settle(typed, to)?,
            (Some(from), Type::Numeric(None)) => self.cast(typed, &Type::Numeric(from.digits()))?,
            _ => self.cast(typed, to)?,
        };
        Ok(match from {
            Some(from) => {
                let ty = from.cast_result(cast.ty());
                self.note_bounds(std::iter::once(&from), &ty);
                let cast = Typed::new(cast.expr, ty);
                if let Some(starts) = starts {
                    self.bounds.keep_start(&cast, Vec::new(), starts);
                }
                cast
            }
            None => cast,
        })
    }

    /// The value as `to` with a length, a precision or an interval's fields.
    pub(super) fn modified(&mut self, typed: Typed, to: &Type, modifiers: &[i32]) -> Result<Typed> {
        // An interval's fields also say how its text is read.
        if let (None, Some(Value::Text(text)), Type::Interval) = (&typed.ty, typed.value(), to) {
            let value = casts::modified_literal(&text, to, modifiers, self.conventions())?;
            return Typed::constant(&value, to);
        }
        let typed = self.settle(typed, to)?;
        let Modified { input, call } = casts::modified(typed.ty(), to, modifiers)?;
        let typed = self.cast(typed, &input)?;
        Ok(match call {
            Some(call) => {
                let modifiers = modifiers.iter().map(|modifier| lit(*modifier));
                Typed::call(
                    self.configured(call),
                    [typed.expr].into_iter().chain(modifiers).collect(),
                )
            }
            None => typed,
        })
    }
}
