//! `PREPARE` and `EXECUTE`.

use super::Parser;
use crate::error::{Result, SqlError};
use crate::syntax::ast::{PG_CATALOG, TypeName};
use crate::syntax::{Constant, Kind, Utility};
use crate::value::Type;
use crate::value::catalog_types::type_named;

fn oid(ty: &TypeName) -> Result<u32> {
    let found = match ty.name.as_str() {
        "unknown" if !ty.array => Some(0),
        name if ty.array => type_named(&format!("_{name}")).map(|array| array.oid()),
        name => type_named(name).map(|scalar| scalar.oid()),
    };
    found
        .filter(|_| ty.schema.as_deref().is_none_or(|schema| schema == PG_CATALOG))
        .ok_or_else(|| SqlError::unsupported(format_args!("a parameter of type \"{}\"", ty.name)))
}

fn number(text: String) -> Constant {
    let ty = match text.parse::<i64>().map(i32::try_from) {
        Ok(Ok(_)) => Type::Int4,
        Ok(Err(_)) => Type::Int8,
        Err(_) => Type::Numeric(None),
    };
    Constant { text: Some(text), types: vec![ty.oid()] }
}

impl Parser<'_> {
    pub(super) fn prepare(&mut self) -> Result<Utility> {
        if self.is("transaction") && self.kind(1) == Some(Kind::String) {
            return Err(SqlError::unsupported("a prepared transaction"));
        }
        let name = self.name()?;
        let mut types = Vec::new();
        if self.is("(") {
            // Postgres too ignores a parameter's length or precision.
            types = self.parenthesized(|parser| parser.list(|parser| oid(&parser.type_name()?)))?;
        }
        self.expect("as")?;
        Ok(Utility::Prepare { name, types, query: self.inner_query()? })
    }

    pub(super) fn execute(&mut self) -> Result<Utility> {
        let name = self.name()?;
        let mut arguments = Vec::new();
        if self.is("(") {
            arguments = self.parenthesized(|parser| parser.list(Self::execute_argument))?;
        }
        Ok(Utility::Execute(name, arguments))
    }

    /// An argument of `EXECUTE`. It is read twice: as any expression, and then as a constant.
    fn execute_argument(&mut self) -> Result<(String, Option<Constant>)> {
        let start = self.at;
        self.expr()?;
        let end = std::mem::replace(&mut self.at, start);
        let constant = self.execute_constant().ok().filter(|_| self.at == end);
        self.at = end;
        Ok((self.reader.statement.text_of(start..end).to_owned(), constant))
    }

    fn execute_constant(&mut self) -> Result<Constant> {
        let sign = self.eat_any(&["-", "+"]).unwrap_or_default();
        let mut constant = if !sign.is_empty() || self.kind(0) == Some(Kind::Number) {
            number(format!("{sign}{}", self.literal(Kind::Number)?))
        } else if self.eat("null") {
            Constant { text: None, types: Vec::new() }
        } else if let Some(truth) = self.eat_any(&["true", "false"]) {
            Constant { text: Some(truth.to_owned()), types: vec![Type::Bool.oid()] }
        } else if self.is("(") {
            self.parenthesized(|parser| parser.nested(Self::execute_constant))?
        } else if self.eat("cast (") {
            let mut inner = self.nested(Self::execute_constant)?;
            self.expect("as")?;
            inner.types.push(self.constant_type()?);
            self.expect(")")?;
            inner
        } else {
            let typed = self.kind(0) != Some(Kind::String);
            let types = if typed { vec![self.constant_type()?] } else { Vec::new() };
            Constant { text: Some(self.literal(Kind::String)?.to_owned()), types }
        };
        while self.eat("::") {
            let ty = self.constant_type()?;
            // The sign applies after the cast, and text has none.
            if !sign.is_empty() && Type::from_oid(ty) == Some(Type::Text) {
                return self.fail();
            }
            constant.types.push(ty);
        }
        Ok(constant)
    }

    /// A length or a precision would change the value, which a parameter's type cannot do.
    fn constant_type(&mut self) -> Result<u32> {
        let ty = self.type_name()?;
        if ty.modifiers.is_empty() { oid(&ty) } else { self.fail() }
    }
}
