//! Names of types, and literals that follow one.

use super::{Parser, qualified};
use crate::error::{Result, SqlError, SqlState};
use crate::syntax::Kind;
use crate::syntax::ast::{ExprKind, PG_CATALOG, TypeName};

/// SQL's spellings, longest first, with the catalog's name for each.
const SPELLINGS: [(&str, &str); 26] = [
    ("int", "int4"),
    ("integer", "int4"),
    ("smallint", "int2"),
    ("bigint", "int8"),
    ("real", "float4"),
    ("double precision", "float8"),
    ("float", "float8"),
    ("decimal", "numeric"),
    ("dec", "numeric"),
    ("numeric", "numeric"),
    ("boolean", "bool"),
    ("bit varying", "varbit"),
    ("bit", "bit"),
    ("national character varying", "varchar"),
    ("national char varying", "varchar"),
    ("character varying", "varchar"),
    ("char varying", "varchar"),
    ("nchar varying", "varchar"),
    ("varchar", "varchar"),
    ("national character", "bpchar"),
    ("national char", "bpchar"),
    ("character", "bpchar"),
    ("char", "bpchar"),
    ("nchar", "bpchar"),
    ("timestamp", "timestamp"),
    ("time", "time"),
];

/// An interval's fields, with the bits that stand for them in its type modifier.
const INTERVAL_FIELDS: [(&str, i32); 13] = [
    ("year to month", 0x0006),
    ("day to hour", 0x0408),
    ("day to minute", 0x0c08),
    ("day to second", 0x1c08),
    ("hour to minute", 0x0c00),
    ("hour to second", 0x1c00),
    ("minute to second", 0x1800),
    ("year", 0x0004),
    ("month", 0x0002),
    ("day", 0x0008),
    ("hour", 0x0400),
    ("minute", 0x0800),
    ("second", 0x1000),
];
const ALL_INTERVAL_FIELDS: i32 = 0x7fff;

pub(super) fn unsupported_modifier() -> SqlError {
    SqlError::unsupported("a type modifier that is not an integer")
}

pub(super) fn catalog_type(name: &str, modifiers: Vec<i32>, at: usize) -> TypeName {
    TypeName {
        schema: Some(PG_CATALOG.to_owned()),
        name: name.to_owned(),
        modifiers,
        array: false,
        at,
    }
}

impl TypeName {
    /// The one field that an interval's modifier names, if it names only one.
    pub fn interval_field(bits: i32) -> Option<&'static str> {
        let field = INTERVAL_FIELDS.into_iter().find(|(_, known)| *known == bits);
        field.map(|(name, _)| name).filter(|name| !name.contains(' '))
    }
}

impl Parser<'_> {
    pub(super) fn type_name(&mut self) -> Result<TypeName> {
        let at = self.at;
        let mut ty = if self.eat("interval") {
            let precision = self.precision()?;
            self.interval_type(precision, at)?
        } else if let Some(mut ty) = self.spelled_type()? {
            // Without a length these hold one character or bit, except in front of a literal.
            if matches!(ty.name.as_str(), "bpchar" | "bit") && ty.modifiers.is_empty() {
                ty.modifiers.push(1);
            }
            ty
        } else if self.is("setof") {
            return Err(SqlError::unsupported("SETOF"));
        } else {
            let first = self.function_name()?;
            let (schema, name) = qualified(self.dotted(first)?)?;
            TypeName { schema, name, modifiers: self.modifiers()?, array: false, at }
        };
        if self.eat("array") {
            ty.array = true;
            if self.eat("[") {
                self.length()?;
                self.expect("]")?;
            }
            return Ok(ty);
        }
        while self.eat("[") {
            if !self.is("]") {
                self.length()?;
            }
            self.expect("]")?;
            ty.array = true;
        }
        Ok(ty)
    }

    fn spelled_type(&mut self) -> Result<Option<TypeName>> {
        let at = self.at;
        let Some((spelling, mut name)) = SPELLINGS.into_iter().find(|(words, _)| self.eat(words))
        else {
            return Ok(None);
        };
        let mut modifiers = match name {
            "numeric" | "bit" | "varbit" => self.modifiers()?,
            "varchar" | "bpchar" | "time" | "timestamp" => Vec::from_iter(self.precision()?),
            _ if spelling == "float" => Vec::from_iter(self.precision()?),
            _ => Vec::new(),
        };
        if spelling == "float" {
            name = match modifiers.pop() {
                Some(1..=24) => "float4",
                None | Some(25..=53) => "float8",
                Some(_) => {
                    let message = "precision for type float must be from 1 to 53 bits";
                    return Err(SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message));
                }
            };
        } else if name.starts_with("time")
            && !self.eat("without time zone")
            && self.eat("with time zone")
        {
            name = if name == "time" { "timetz" } else { "timestamptz" };
        }
        Ok(Some(catalog_type(name, modifiers, at)))
    }

    pub(super) fn modifiers(&mut self) -> Result<Vec<i32>> {
        if !self.is("(") {
            return Ok(Vec::new());
        }
        self.parenthesized(|parser| parser.list(Self::modifier))
    }

    /// Postgres's grammar takes any expression here, and leaves its meaning to the type.
    fn modifier(&mut self) -> Result<i32> {
        let start = self.at;
        self.expr()?;
        let end = std::mem::replace(&mut self.at, start);
        self.integer().ok().filter(|_| self.at == end).ok_or_else(unsupported_modifier)
    }

    fn length(&mut self) -> Result<i32> {
        if self.is("-") { self.fail() } else { self.integer() }
    }

    pub(super) fn precision(&mut self) -> Result<Option<i32>> {
        if self.is("(") { self.parenthesized(Self::length).map(Some) } else { Ok(None) }
    }

    fn interval_type(&mut self, precision: Option<i32>, at: usize) -> Result<TypeName> {
        let modifiers = match precision {
            Some(precision) => vec![ALL_INTERVAL_FIELDS, precision],
            None => match INTERVAL_FIELDS.into_iter().find(|(words, _)| self.eat(words)) {
                Some((words, bits)) if words.ends_with("second") => {
                    std::iter::once(bits).chain(self.precision()?).collect()
                }
                Some((_, bits)) => vec![bits],
                None => Vec::new(),
            },
        };
        Ok(catalog_type("interval", modifiers, at))
    }

    /// Whether a keyword such as `time` starts a literal here, rather than naming a column.
    pub(super) fn at_typed_literal(&self) -> bool {
        let spellings = SPELLINGS.iter().map(|(words, _)| *words).chain(["interval"]);
        spellings.filter(|words| self.is(words)).any(|words| {
            let after = words.split(' ').count();
            self.kind(after) == Some(Kind::String)
                || self.is_at(after, "(")
                || (self.is_at(after, "with") || self.is_at(after, "without"))
                    && self.is_at(after + 1, "time")
        })
    }

    pub(super) fn typed_literal(&mut self) -> Result<ExprKind> {
        let at = self.at;
        let spelled = self.spelled_type()?;
        let precision =
            if spelled.is_none() && self.eat("interval") { self.precision()? } else { None };
        if self.kind(0) != Some(Kind::String) {
            return self.fail();
        }
        let text = self.primary()?;
        let ty = match spelled {
            Some(ty) => ty,
            None => self.interval_type(precision, at)?,
        };
        Ok(ExprKind::Cast(Box::new(text), Box::new(ty)))
    }
}
