//! Expressions without an operator: constants, names, parentheses, `CASE`, arrays and rows.

use super::call::built_in;
use super::types::unsupported_modifier;
use super::{Parser, qualified, syntax};
use crate::error::{Result, SqlError, SqlState};

use crate::syntax::ast::{Expr, ExprKind, Query, SubqueryKind, Subscript, TypeName};
use crate::syntax::{Kind, Statement};

const CLOCKS: [&str; 4] = ["current_time", "current_timestamp", "localtime", "localtimestamp"];
const CONTEXT: [&str; 7] = [
    "current_date",
    "current_user",
    "current_role",
    "session_user",
    "user",
    "current_catalog",
    "current_schema",
];

impl<'a> Parser<'a> {
    pub(super) fn primary(&mut self) -> Result<Expr> {
        let at = self.at;
        let Some(token) = self.peek(0) else { return self.fail() };
        let kind = match token.kind {
            Kind::Number | Kind::String | Kind::Bits | Kind::Hex => {
                self.at += 1;
                ExprKind::Literal(token.kind)
            }
            Kind::Parameter => {
                let Ok(number @ 1..) = token.text.parse::<u16>() else {
                    let message = format!("there is no parameter ${}", token.text);
                    return Err(SqlError::new(SqlState::UNDEFINED_PARAMETER, message));
                };
                self.at += 1;
                return self.indirection(Expr { kind: ExprKind::Parameter(number.into()), at });
            }
            Kind::Punctuation if self.is("(") => {
                let fields = self.parenthesized(Self::inside_parentheses)?;
                match <[Expr; 1]>::try_from(fields) {
                    Ok([single]) => return self.indirection(single),
                    Err(fields) => self.row(fields, false)?,
                }
            }
            Kind::Word if let Some((table, name, length)) = self.measure() => {
                self.at += length;
                match self.reader.formula_of(at) {
                    Some(formula) => return self.formula(formula),
                    None => ExprKind::Measure { table, name },
                }
            }
            Kind::Word => match self.keyword_form()? {
                Some(kind) => kind,
                None => return self.named(),
            },
            Kind::QuotedName => return self.named(),
            Kind::Operator | Kind::Punctuation => return self.fail(),
        };
        Ok(Expr { kind, at })
    }

    /// The table and the name of the `MEASURE(table.name)` that comes next, and how many tokens it
    /// has. With other arguments it is an ordinary call.
    pub(super) fn measure(&self) -> Option<(Option<String>, String, usize)> {
        let name_at = |ahead| self.peek(ahead)?.name();
        let (table, name, length) = match self.is_at(3, ".") {
            _ if !self.is("measure (") => return None,
            true => (Some(name_at(2)?), name_at(4)?, 6),
            false => (None, name_at(2)?, 4),
        };
        self.is_at(length - 1, ")").then_some((table, name, length))
    }

    /// A measure's formula, which stands in parentheses or is a cast.
    fn formula(&mut self, formula: (Statement<'a>, usize)) -> Result<Expr> {
        let text = std::mem::replace(&mut self.text, formula);
        let resume = std::mem::replace(&mut self.at, formula.1);
        let expr = self.nested(Self::primary)?;
        if self.peek(0).is_some() {
            return self.fail();
        }
        self.text = text;
        self.at = resume;
        Ok(expr)
    }

    /// A list of expressions, or a query as a single one.
    pub(super) fn inside_parentheses(&mut self) -> Result<Vec<Expr>> {
        let at = self.at;
        let query = if self.at_query() {
            self.query()?
        } else {
            match <[Expr; 1]>::try_from(self.exprs()?) {
                Ok([Expr { kind: ExprKind::Subquery(SubqueryKind::Scalar, first), .. }])
                    if self.query_goes_on() =>
                {
                    let query = self.rest_of_query(*first)?;
                    Query { tokens: at..self.at, ..query }
                }
                Ok(single) => return Ok(single.into()),
                Err(list) => return Ok(list),
            }
        };
        Ok(vec![Expr { kind: ExprKind::Subquery(SubqueryKind::Scalar, Box::new(query)), at }])
    }

    fn row(&mut self, mut fields: Vec<Expr>, explicit: bool) -> Result<ExprKind> {
        if !self.eat("overlaps") {
            return Ok(ExprKind::Row { fields, explicit });
        }
        if fields.len() != 2 {
            return Err(syntax("wrong number of parameters on left side of OVERLAPS expression"));
        }
        self.eat("row");
        fields.extend(self.parenthesized(Self::pair)?);
        Ok(built_in("overlaps", fields))
    }

    pub(super) fn at_context(&self) -> bool {
        let is_system_user = self.has_version(16) && self.is("system_user");
        self.is_any(&CLOCKS) || (self.is_any(&CONTEXT) || is_system_user) && !self.is_at(1, "(")
    }

    fn keyword_form(&mut self) -> Result<Option<ExprKind>> {
        let subquery = |parser: &mut Self, kind| {
            Ok(ExprKind::Subquery(kind, Box::new(parser.parenthesized(Self::query)?)))
        };
        let form = if self.eat("null") {
            Ok(ExprKind::Null)
        } else if let Some(truth) = self.eat_any(&["true", "false"]) {
            Ok(ExprKind::Bool(truth == "true"))
        } else if self.is("default") {
            Err(syntax("DEFAULT is not allowed in this context"))
        } else if self.eat("case") {
            self.case()
        } else if self.eat("array") {
            if self.is("[") { self.array() } else { subquery(self, SubqueryKind::Array) }
        } else if self.is("exists (") && self.eat("exists") {
            subquery(self, SubqueryKind::Exists)
        } else if self.eat("row (") {
            let fields = if self.is(")") { Vec::new() } else { self.exprs()? };
            self.expect(")")?;
            self.row(fields, true)
        } else if let Some(clock) = self.eat_any(&CLOCKS) {
            Ok(ExprKind::Context(clock, self.precision()?))
        } else if !self.at_function_name()
            && let Some(name) = self.eat_any(&CONTEXT)
        {
            Ok(ExprKind::Context(name, None))
        } else if self.has_version(16) && self.eat("system_user") {
            Ok(ExprKind::Form("system_user", Vec::new()))
        } else if self.at_typed_literal() {
            self.typed_literal()
        } else {
            return self.special_call();
        };
        form.map(Some)
    }

    fn case(&mut self) -> Result<ExprKind> {
        let operand = if self.is("when") { None } else { Some(Box::new(self.expr()?)) };
        let mut arms = Vec::new();
        while arms.is_empty() || self.is("when") {
            self.expect("when")?;
            let condition = self.expr()?;
            self.expect("then")?;
            arms.push((condition, self.expr()?));
        }
        let otherwise = self.clause("else", Self::expr)?.map(Box::new);
        self.expect("end")?;
        Ok(ExprKind::Case { operand, arms, otherwise })
    }

    fn array(&mut self) -> Result<ExprKind> {
        self.expect("[")?;
        let elements = if self.is("]") {
            Vec::new()
        } else if self.is("[") {
            self.list(|parser| Ok(Expr { at: parser.at, kind: parser.nested(Self::array)? }))?
        } else {
            self.exprs()?
        };
        self.expect("]")?;
        Ok(ExprKind::Array(elements))
    }

    /// Whether the next word can only be the name of a function or of a literal's type.
    fn at_function_name(&self) -> bool {
        self.is_at(1, "(") || self.kind(1) == Some(Kind::String)
    }

    /// Whether integers in parentheses come next and then a string, as in `bpchar(3) 'abc'`.
    fn at_modified_literal(&self) -> bool {
        let is_inside = |ahead| self.kind(ahead) == Some(Kind::Number) || self.is_at(ahead, ",");
        let close = (1..).find(|ahead| !is_inside(*ahead)).filter(|_| self.is("("));
        close.is_some_and(|close| {
            self.is_at(close, ")") && self.kind(close + 1) == Some(Kind::String)
        })
    }

    /// A column, a call, or a literal after the name of its type.
    fn named(&mut self) -> Result<Expr> {
        let at = self.at;
        let first = if self.at_function_name() { self.function_name()? } else { self.name()? };
        let parts = self.dotted(first)?;
        let kind = if self.kind(0) == Some(Kind::String) || self.at_modified_literal() {
            let (schema, name) = qualified(parts)?;
            let ty = TypeName { schema, name, modifiers: self.modifiers()?, array: false, at };
            ExprKind::Cast(Box::new(self.primary()?), Box::new(ty))
        } else if self.is("(") {
            let (schema, name) = qualified(parts)?;
            let call = self.call(schema, name)?;
            if self.kind(0) == Some(Kind::String) {
                return Err(unsupported_modifier());
            }
            call
        } else if self.eat(". *") {
            ExprKind::Star(parts)
        } else {
            return self.indirection(Expr { kind: ExprKind::Name(parts), at });
        };
        Ok(Expr { kind, at })
    }

    fn indirection(&mut self, mut expr: Expr) -> Result<Expr> {
        loop {
            let at = self.at;
            let kind = if self.eat(".") {
                let field = if self.eat("*") { None } else { Some(self.label()?) };
                if field.is_none() && self.is_any(&[".", "["]) {
                    return Err(syntax("improper use of \"*\""));
                }
                ExprKind::Field(Box::new(expr), field)
            } else if self.is("[") {
                let mut subscripts = Vec::new();
                while self.eat("[") {
                    subscripts.push(self.subscript()?);
                    self.expect("]")?;
                }
                ExprKind::Subscript(Box::new(expr), subscripts)
            } else {
                return Ok(expr);
            };
            self.grow()?;
            expr = Expr { kind, at };
        }
    }

    fn subscript(&mut self) -> Result<Subscript> {
        let low = if self.is(":") { None } else { Some(self.expr()?) };
        match (self.eat(":"), low) {
            (false, Some(index)) => Ok(Subscript::Index(index)),
            (_, low) if self.is("]") => Ok(Subscript::Slice(low, None)),
            (_, low) => Ok(Subscript::Slice(low, Some(self.expr()?))),
        }
    }
}
