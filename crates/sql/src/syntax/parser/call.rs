//! Calls of functions, aggregates and window functions, and the calls with a grammar of their own.

use super::Parser;
use super::expr::Level;
use super::types::catalog_type;
use crate::error::{Result, SqlError};
use crate::syntax::Kind;
use crate::syntax::ast::{
    Argument, Bound, Call, Expr, ExprKind, Frame, PG_CATALOG, Special, Window,
};

const UNSUPPORTED: [&str; 11] = [
    "xmltable",
    "treat",
    "json_array",
    "json_arrayagg",
    "json_objectagg",
    "json_exists",
    "json_query",
    "json_value",
    "json_table",
    "json_scalar",
    "json_serialize",
];

pub(super) fn built_in(name: &str, arguments: Vec<Expr>) -> ExprKind {
    let positional = |value| Argument { name: None, variadic: false, value };
    ExprKind::Call(Box::new(Call {
        schema: Some(PG_CATALOG.to_owned()),
        name: name.to_owned(),
        arguments: arguments.into_iter().map(positional).collect(),
        ..Call::default()
    }))
}

impl Parser<'_> {
    pub(super) fn call(&mut self, schema: Option<String>, name: String) -> Result<ExprKind> {
        let mut call = Box::new(Call { schema, name, ..Call::default() });
        self.expect("(")?;
        call.star = self.eat("*");
        if !call.star && !self.is(")") {
            call.distinct = self.eat_any(&["all", "distinct"]) == Some("distinct");
            call.arguments = self.list(Self::argument)?;
            call.order_by = self.clause("order by", Self::sort_keys)?.unwrap_or_default();
        }
        self.expect(")")?;
        if call.order_by.is_empty() && self.eat("within group ( order by") {
            call.within_group = true;
            call.order_by = self.sort_keys()?;
            self.expect(")")?;
        }
        if self.eat("filter ( where") {
            call.filter = Some(self.expr()?);
            self.expect(")")?;
        }
        call.over = self.clause("over", |parser| {
            if parser.is("(") {
                return parser.parenthesized(Self::window);
            }
            Ok(Window { base: Some(parser.name()?), bare: true, ..Window::default() })
        })?;
        Ok(ExprKind::Call(call))
    }

    fn argument(&mut self) -> Result<Argument> {
        let variadic = self.eat("variadic");
        let mut name = None;
        if self.is_at(1, "=>") || self.is_at(1, ":=") {
            name = Some(self.label()?);
            self.at += 1;
        }
        Ok(Argument { name, variadic, value: self.expr()? })
    }

    pub(super) fn window(&mut self) -> Result<Window> {
        const UNITS: [&str; 3] = ["rows", "range", "groups"];
        let mut window = Window::default();
        if self.at_name() && !self.is("partition") && !self.is_any(&UNITS) {
            window.base = Some(self.name()?);
        }
        window.partition_by = self.clause("partition by", Self::exprs)?.unwrap_or_default();
        window.order_by = self.clause("order by", Self::sort_keys)?.unwrap_or_default();
        if let Some(unit) = self.eat_any(&UNITS) {
            let between = self.eat("between");
            let start = self.bound()?;
            let end = if between {
                self.expect("and").and_then(|()| self.bound())?
            } else {
                Bound::CurrentRow
            };
            self.eat("exclude no others");
            let exclude = self.eat_any(&["exclude current row", "exclude group", "exclude ties"]);
            window.frame = Some(Frame { unit, start, end, exclude });
        }
        Ok(window)
    }

    fn bound(&mut self) -> Result<Bound> {
        if self.eat("current row") {
            return Ok(Bound::CurrentRow);
        }
        let distance = if self.eat("unbounded") { None } else { Some(self.expr()?) };
        if self.eat("preceding") {
            return Ok(Bound::Preceding(distance));
        }
        self.expect("following").map(|()| Bound::Following(distance))
    }

    /// The call that comes next, if its name is a keyword.
    pub(super) fn special_call(&mut self) -> Result<Option<ExprKind>> {
        if self.eat("collation for") {
            return Ok(Some(built_in("pg_collation_for", vec![self.parenthesized(Self::expr)?])));
        }
        let Some(word) = self.word().filter(|_| self.is_at(1, "(")) else { return Ok(None) };
        if let Some(special) = Special::ALL.into_iter().find(|special| special.name() == word) {
            self.at += 1;
            let arguments = self.parenthesized(Self::exprs)?;
            return Ok(Some(ExprKind::Special(special, arguments)));
        }
        if let Some(form) = super::xml::FORMS.into_iter().find(|form| *form == word) {
            self.at += 1;
            return self.parenthesized(|parser| parser.xml(form)).map(Some);
        }
        let inside = match word.as_str() {
            "xmlexists" => Self::xml_exists,
            "cast" => Self::cast,
            "extract" => Self::extract,
            "position" => Self::position,
            "substring" => Self::substring,
            "overlay" => Self::overlay,
            "trim" => Self::trim,
            "normalize" => Self::normalize,
            name if UNSUPPORTED.contains(&name) => {
                return Err(SqlError::unsupported(name.to_uppercase()));
            }
            _ => return Ok(None),
        };
        self.at += 1;
        self.parenthesized(inside).map(Some)
    }

    fn cast(&mut self) -> Result<ExprKind> {
        let value = self.expr()?;
        self.expect("as")?;
        Ok(ExprKind::Cast(Box::new(value), Box::new(self.type_name()?)))
    }

    fn extract(&mut self) -> Result<ExprKind> {
        let field = match self.kind(0) {
            Some(Kind::String) => self.primary()?,
            _ => Expr { at: self.at, kind: ExprKind::Text(self.name()?) },
        };
        self.expect("from")?;
        Ok(built_in("extract", vec![field, self.expr()?]))
    }

    fn position(&mut self) -> Result<ExprKind> {
        let needle = self.expr_above(Level::Membership)?;
        self.expect("in")?;
        Ok(built_in("position", vec![self.expr()?, needle]))
    }

    fn substring(&mut self) -> Result<ExprKind> {
        let mut arguments = self.exprs()?;
        if let Some(pattern) = self.clause("similar", Self::expr)? {
            self.expect("escape")?;
            arguments.extend([pattern, self.expr()?]);
        } else if let Some(start) = self.clause("from", Self::expr)? {
            arguments.push(start);
            arguments.extend(self.clause("for", Self::expr)?);
        } else if let Some(length) = self.clause("for", Self::expr)? {
            let at = length.at;
            let integer = |value| {
                let ty = catalog_type("int4", Vec::new(), at);
                Expr { kind: ExprKind::Cast(Box::new(value), Box::new(ty)), at }
            };
            arguments.extend(match self.clause("from", Self::expr)? {
                Some(start) => [start, length],
                None => [Expr { kind: ExprKind::Text("1".to_owned()), at }, length].map(integer),
            });
        }
        Ok(built_in("substring", arguments))
    }

    fn overlay(&mut self) -> Result<ExprKind> {
        let mut arguments = self.exprs()?;
        if let Some(replacement) = self.clause("placing", Self::expr)? {
            self.expect("from")?;
            arguments.extend([replacement, self.expr()?]);
            arguments.extend(self.clause("for", Self::expr)?);
        }
        Ok(built_in("overlay", arguments))
    }

    fn trim(&mut self) -> Result<ExprKind> {
        let function = match self.eat_any(&["leading", "trailing", "both"]) {
            Some("leading") => "ltrim",
            Some("trailing") => "rtrim",
            _ => "btrim",
        };
        let characters = if self.is("from") { Vec::new() } else { self.exprs()? };
        let mut arguments = self.clause("from", Self::exprs)?.unwrap_or_default();
        arguments.extend(characters);
        Ok(built_in(function, arguments))
    }

    fn normalize(&mut self) -> Result<ExprKind> {
        let mut arguments = vec![self.expr()?];
        if self.eat(",") {
            arguments.push(self.normal_form().ok_or_else(|| self.unexpected())?);
        }
        Ok(built_in("normalize", arguments))
    }
}
