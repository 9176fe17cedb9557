//! Calls of functions, aggregates and window functions, and the calls with a grammar of their own.

use super::types::catalog_type;
use super::{Parser, syntax};
use crate::error::{Result, SqlError, SqlState};
use crate::syntax::Kind;
use crate::syntax::ast::{
    Argument, Bound, Call, Expr, ExprKind, Frame, PG_CATALOG, Special, Window,
};

pub(super) fn built_in(name: &str, arguments: Vec<Expr>) -> ExprKind {
    let positional = |value| Argument { name: None, variadic: false, value };
    ExprKind::Call(Box::new(Call {
        schema: Some(PG_CATALOG.to_owned()),
        name: name.to_owned(),
        arguments: arguments.into_iter().map(positional).collect(),
        ..Call::default()
    }))
}

/// Refuses a frame that ends before it starts, in Postgres's words.
fn check_frame(start: &Bound, end: &Bound, has_end: bool) -> Result<()> {
    let message = match (start, end) {
        (Bound::Following(None), _) => "frame start cannot be UNBOUNDED FOLLOWING",
        (_, Bound::Preceding(None)) => "frame end cannot be UNBOUNDED PRECEDING",
        (Bound::CurrentRow, Bound::Preceding(_)) => {
            "frame starting from current row cannot have preceding rows"
        }
        (Bound::Following(_), _) if !has_end => {
            "frame starting from following row cannot end with current row"
        }
        (Bound::Following(_), Bound::Preceding(_) | Bound::CurrentRow) => {
            "frame starting from following row cannot have preceding rows"
        }
        _ => return Ok(()),
    };
    Err(SqlError::new(SqlState::WINDOWING_ERROR, message))
}

impl Parser<'_> {
    pub(super) fn call(&mut self, schema: Option<String>, name: String) -> Result<ExprKind> {
        let mut call = Box::new(Call { schema, name, ..Call::default() });
        self.expect("(")?;
        call.star = self.eat("*");
        if !call.star && !self.is(")") {
            let quantifier = self.eat_any(&["all", "distinct"]);
            call.distinct = quantifier == Some("distinct");
            call.arguments = self.list(|parser| parser.argument(quantifier.is_none()))?;
            call.order_by = self.clause("order by", Self::sort_keys)?.unwrap_or_default();
        }
        self.expect(")")?;
        if call.order_by.is_empty() && self.eat("within group ( order by") {
            if call.distinct || call.arguments.iter().any(|argument| argument.variadic) {
                return Err(syntax("cannot use DISTINCT or VARIADIC with WITHIN GROUP"));
            }
            call.within_group = true;
            call.order_by = self.sort_keys()?;
            self.expect(")")?;
        }
        if self.eat("filter ( where") {
            call.filter = Some(self.expr()?);
            self.expect(")")?;
        }
        call.over = self.over()?;
        Ok(ExprKind::Call(call))
    }

    pub(super) fn over(&mut self) -> Result<Option<Window>> {
        self.clause("over", |parser| {
            if parser.is("(") {
                return parser.parenthesized(Self::window);
            }
            Ok(Window { base: Some(parser.name()?), bare: true, ..Window::default() })
        })
    }

    fn argument(&mut self, may_be_variadic: bool) -> Result<Argument> {
        let variadic = may_be_variadic && self.eat("variadic");
        let mut name = None;
        if self.is_at(1, "=>") || self.is_at(1, ":=") {
            name = Some(self.function_name()?);
            self.at += 1;
        }
        let value = self.expr()?;
        if variadic && self.is(",") {
            return self.fail();
        }
        Ok(Argument { name, variadic, value })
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
            check_frame(&start, &end, between)?;
            let exclude = match self.eat("exclude no others") {
                true => None,
                false => self.eat_any(&["exclude current row", "exclude group", "exclude ties"]),
            };
            window.frame = Some(Frame { unit, start, end, exclude });
        }
        Ok(window)
    }

    fn bound(&mut self) -> Result<Bound> {
        if self.eat("current row") {
            return Ok(Bound::CurrentRow);
        }
        let is_unbounded = self.is_any(&["unbounded preceding", "unbounded following"]);
        let distance =
            if is_unbounded && self.eat("unbounded") { None } else { Some(self.expr()?) };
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
            let inside = if special == Special::NullIf { Self::pair } else { Self::exprs };
            let arguments = self.parenthesized(inside)?;
            return Ok(Some(ExprKind::Special(special, arguments)));
        }
        if let Some(form) = super::xml::FORMS.into_iter().find(|form| *form == word) {
            self.at += 1;
            return self.xml(form).map(Some);
        }
        if let Some(form) = self.json_form(&word) {
            self.at += 1;
            return self.json(form).map(Some);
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
            "treat" => return Err(SqlError::unsupported("TREAT")),
            _ => return Ok(None),
        };
        self.at += 1;
        self.parenthesized(inside).map(Some)
    }

    pub(super) fn pair(&mut self) -> Result<Vec<Expr>> {
        let first = self.expr()?;
        self.expect(",")?;
        Ok(vec![first, self.expr()?])
    }

    /// The start of a call that has both an ordinary form and one with keywords. It also says
    /// whether those keywords may follow, as they can after one argument.
    fn leading_arguments(&mut self) -> Result<(Vec<Expr>, bool)> {
        let arguments = if self.is(")") { Vec::new() } else { self.exprs()? };
        let is_single = arguments.len() == 1;
        Ok((arguments, is_single))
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
        let needle = self.narrow_expr()?;
        self.expect("in")?;
        Ok(built_in("position", vec![self.narrow_expr()?, needle]))
    }

    fn substring(&mut self) -> Result<ExprKind> {
        let (mut arguments, is_single) = self.leading_arguments()?;
        if !is_single {
            return Ok(built_in("substring", arguments));
        }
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
        let (mut arguments, is_single) = self.leading_arguments()?;
        if is_single && let Some(replacement) = self.clause("placing", Self::expr)? {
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
        if characters.len() > 1 {
            return Ok(built_in(function, characters));
        }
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
