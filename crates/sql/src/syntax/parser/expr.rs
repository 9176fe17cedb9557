//! Operators, by Postgres's table of precedence.

use super::Parser;
use super::call::built_in;
use crate::error::{Result, SqlError, SqlState};
use crate::syntax::Kind;
use crate::syntax::ast::{Expr, ExprKind, PG_CATALOG, Query, SubqueryKind, Test};

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Any,
    Or,
    And,
    Not,
    Is,
    Comparison,
    Membership,
    Other,
    Additive,
    Multiplicative,
    Power,
    TimeZone,
    Collate,
    Sign,
    Cast,
}

const MEMBERSHIP: [&str; 5] = ["between", "in", "like", "ilike", "similar to"];

impl Parser<'_> {
    pub(super) fn expr(&mut self) -> Result<Expr> {
        self.expr_above(Level::Any)
    }

    pub(super) fn exprs(&mut self) -> Result<Vec<Expr>> {
        self.list(Self::expr)
    }

    /// An operand of `BETWEEN` or `POSITION` that a keyword ends. Of the operators that are words,
    /// it can hold only `IS DISTINCT FROM` and `IS DOCUMENT`.
    pub(super) fn narrow_expr(&mut self) -> Result<Expr> {
        self.with_width(true, Self::expr)
    }

    fn with_width(&mut self, is_narrow: bool, rule: fn(&mut Self) -> Result<Expr>) -> Result<Expr> {
        let outer = std::mem::replace(&mut self.is_narrow, is_narrow);
        let parsed = rule(self);
        self.is_narrow = outer;
        parsed
    }

    /// An expression whose operators all bind tighter than `floor`.
    pub(super) fn expr_above(&mut self, floor: Level) -> Result<Expr> {
        self.nested(|parser| {
            let left = parser.prefixed()?;
            parser.operators_after(left, floor)
        })
    }

    pub(super) fn operators_after(&mut self, mut left: Expr, floor: Level) -> Result<Expr> {
        while let Some(level) = self.next_level().filter(|level| *level > floor) {
            if floor == Level::Any && self.at_label() {
                break;
            }
            let at = self.at;
            left = Expr { kind: self.continued(left, level)?, at };
        }
        Ok(left)
    }

    /// Whether a keyword is the last word of a select item, and so is the item's label.
    fn at_label(&self) -> bool {
        self.kind(0) == Some(Kind::Word)
            && self.at_end_of_item(1)
            && !self.is_any(&["isnull", "notnull"])
    }

    pub(super) fn at_operator(&self) -> bool {
        self.kind(0) == Some(Kind::Operator) || self.is("operator (")
    }

    fn prefixed(&mut self) -> Result<Expr> {
        let at = self.at;
        let kind = if !self.is_narrow && self.eat("not") {
            ExprKind::Not(Box::new(self.expr_above(Level::Not)?))
        } else if let Some(sign) = self.eat_any(&["-", "+"]) {
            ExprKind::Prefix(sign.to_owned(), Box::new(self.expr_above(Level::Sign)?))
        } else if self.at_operator() && self.next_level() == Some(Level::Other) {
            ExprKind::Prefix(self.operator()?, Box::new(self.expr_above(Level::Other)?))
        } else {
            return self.with_width(false, Self::primary);
        };
        Ok(Expr { kind, at })
    }

    fn next_level(&self) -> Option<Level> {
        const NARROW_TESTS: [&str; 4] =
            ["is distinct", "is not distinct", "is document", "is not document"];
        let token = self.peek(0)?;
        Some(match token.kind {
            Kind::Operator => match token.text.as_ref() {
                "<" | ">" | "=" | "<=" | ">=" | "<>" => Level::Comparison,
                "+" | "-" => Level::Additive,
                "*" | "/" | "%" => Level::Multiplicative,
                "^" => Level::Power,
                _ => Level::Other,
            },
            Kind::Punctuation if token.text == "::" => Level::Cast,
            Kind::Word => match self.word()?.as_str() {
                "operator" => Level::Other,
                _ if self.is_narrow && !self.is_any(&NARROW_TESTS) => return None,
                "or" => Level::Or,
                "and" => Level::And,
                "is" | "isnull" | "notnull" => Level::Is,
                "not"
                    if ["between", "in", "like", "ilike", "similar"]
                        .iter()
                        .any(|word| self.is_at(1, word)) =>
                {
                    Level::Membership
                }
                "at" => Level::TimeZone,
                "collate" => Level::Collate,
                // Otherwise one without `TO` is `SUBSTRING`'s.
                "similar" if self.at_end_of_item(1) => Level::Membership,
                _ if self.is_any(&MEMBERSHIP) => Level::Membership,
                _ => return None,
            },
            _ => return None,
        })
    }

    /// Fails on a second operator of a level whose operators do not chain, as in `a < b < c`.
    fn unchained(&self, level: Level) -> Result<()> {
        if self.next_level() == Some(level) { self.fail() } else { Ok(()) }
    }

    /// Applies the operator that comes next to `left`.
    fn continued(&mut self, left: Expr, level: Level) -> Result<ExprKind> {
        if matches!(level, Level::And | Level::Or) {
            return self.connective(left, level);
        }
        self.grow()?;
        match level {
            Level::Is => self.test(left),
            Level::Membership => self.membership(left),
            Level::TimeZone if self.has_version(17) && self.eat("at local") => {
                Ok(built_in("timezone", vec![left]))
            }
            Level::TimeZone => {
                self.expect("at time zone")?;
                Ok(built_in("timezone", vec![self.expr_above(level)?, left]))
            }
            Level::Collate => {
                self.expect("collate")?;
                let first = self.name()?;
                Ok(ExprKind::Collate(Box::new(left), self.dotted(first)?))
            }
            Level::Cast => {
                self.expect("::")?;
                Ok(ExprKind::Cast(Box::new(left), Box::new(self.type_name()?)))
            }
            _ => {
                let operator = self.operator()?;
                self.infix(left, operator, level)
            }
        }
    }

    /// A chain of `AND` or `OR` is one node, however long it is.
    fn connective(&mut self, left: Expr, level: Level) -> Result<ExprKind> {
        self.at += 1;
        let mut operands = match (left.kind, level) {
            (ExprKind::And(operands), Level::And) | (ExprKind::Or(operands), Level::Or) => operands,
            (kind, _) => {
                self.grow()?;
                vec![Expr { kind, at: left.at }]
            }
        };
        operands.push(self.expr_above(level)?);
        Ok(if level == Level::And { ExprKind::And(operands) } else { ExprKind::Or(operands) })
    }

    fn operator(&mut self) -> Result<String> {
        let wrapped = self.eat("operator (");
        if wrapped && self.at_name() {
            if self.name()? != PG_CATALOG {
                let message = "only operators of pg_catalog may be named with their schema";
                return Err(SqlError::new(SqlState::UNDEFINED_FUNCTION, message));
            }
            self.expect(".")?;
        }
        let symbol = match self.peek(0) {
            Some(token) if token.kind == Kind::Operator => token.text.to_string(),
            _ => return self.fail(),
        };
        self.at += 1;
        if wrapped {
            self.expect(")")?;
        }
        Ok(symbol)
    }

    fn infix(&mut self, left: Expr, operator: String, level: Level) -> Result<ExprKind> {
        let value = Box::new(left);
        // `SIMILAR TO` takes no quantifier, though its operator does.
        let is_similar = level == Level::Membership && matches!(operator.as_str(), "~" | "!~");
        if !self.is_narrow
            && !is_similar
            && let Some(quantifier) = self.eat_any(&["any", "some", "all"])
        {
            let all = quantifier == "all";
            return match self.query_or_list()? {
                Ok(query) => Ok(ExprKind::AnyRow { value, operator, all, query }),
                Err(list) => match <[Expr; 1]>::try_from(list) {
                    Ok([array]) => {
                        Ok(ExprKind::AnyElement { value, operator, all, array: Box::new(array) })
                    }
                    Err(_) => self.fail(),
                },
            };
        }
        let mut right = self.expr_above(level)?;
        if level == Level::Membership {
            right = self.escaped(right, operator.ends_with("~~") || operator.ends_with('*'))?;
        }
        if matches!(level, Level::Comparison | Level::Membership) {
            self.unchained(level)?;
        }
        Ok(ExprKind::Infix(value, operator, Box::new(right)))
    }

    /// The pattern of `LIKE` or `SIMILAR TO`, as the operator behind it takes it.
    fn escaped(&mut self, pattern: Expr, like: bool) -> Result<Expr> {
        let at = pattern.at;
        let escape = self.clause("escape", |parser| parser.expr_above(Level::Membership))?;
        if like && escape.is_none() {
            return Ok(pattern);
        }
        let function = if like { "like_escape" } else { "similar_to_escape" };
        Ok(Expr { kind: built_in(function, std::iter::once(pattern).chain(escape).collect()), at })
    }

    /// The inside of the parentheses after `IN` or `ANY`.
    fn query_or_list(&mut self) -> Result<Result<Box<Query>, Vec<Expr>>> {
        let inside = self.parenthesized(Self::inside_parentheses)?;
        Ok(match <[Expr; 1]>::try_from(inside) {
            Ok([Expr { kind: ExprKind::Subquery(SubqueryKind::Scalar, query), .. }]) => Ok(query),
            Ok(single) => Err(single.into()),
            Err(list) => Err(list),
        })
    }

    fn membership(&mut self, left: Expr) -> Result<ExprKind> {
        let at = self.at;
        let negated = self.eat("not");
        let operator = match self.eat_any(&MEMBERSHIP) {
            Some("between") => {
                let symmetric = self.eat_any(&["symmetric", "asymmetric"]) == Some("symmetric");
                let low = Box::new(self.narrow_expr()?);
                self.expect("and")?;
                let high = Box::new(self.expr_above(Level::Membership)?);
                self.unchained(Level::Membership)?;
                return Ok(ExprKind::Between {
                    value: Box::new(left),
                    low,
                    high,
                    symmetric,
                    negated,
                });
            }
            Some("in") => {
                let value = Box::new(left);
                let kind = match self.query_or_list()? {
                    Ok(query) => {
                        ExprKind::AnyRow { value, operator: "=".into(), all: false, query }
                    }
                    Err(list) => return Ok(ExprKind::In { value, list, negated }),
                };
                return Ok(if negated { ExprKind::Not(Box::new(Expr { kind, at })) } else { kind });
            }
            Some("like") => "~~",
            Some("ilike") => "~~*",
            Some(_) => "~",
            None => return self.fail(),
        };
        let operator = if negated { format!("!{operator}") } else { operator.to_owned() };
        self.infix(left, operator, Level::Membership)
    }

    fn test(&mut self, left: Expr) -> Result<ExprKind> {
        let at = self.at;
        let value = Box::new(left);
        let Some(opening) = self.eat_any(&["isnull", "notnull", "is not", "is"]) else {
            return self.fail();
        };
        let negated = matches!(opening, "notnull" | "is not");
        let test = if opening.ends_with("null") || self.eat("null") {
            Test::Null
        } else if self.eat("true") {
            Test::True
        } else if self.eat("false") {
            Test::False
        } else if self.eat("unknown") {
            Test::Unknown
        } else if self.eat("distinct from") {
            let right = Box::new(self.expr_above(Level::Is)?);
            self.unchained(Level::Is)?;
            return Ok(ExprKind::Distinct { left: value, right, negated });
        } else if self.eat("document") {
            Test::Document
        } else if self.has_version(16) && self.eat("json") {
            self.json_test()
        } else {
            let arguments = std::iter::once(*value).chain(self.normal_form()).collect();
            self.expect("normalized")?;
            let kind = built_in("is_normalized", arguments);
            return Ok(if negated { ExprKind::Not(Box::new(Expr { kind, at })) } else { kind });
        };
        Ok(ExprKind::Is { value, test, negated })
    }

    pub(super) fn normal_form(&mut self) -> Option<Expr> {
        let at = self.at;
        let form = self.eat_any(&["NFC", "NFD", "NFKC", "NFKD"])?;
        Some(Expr { kind: ExprKind::Text(form.to_owned()), at })
    }
}
