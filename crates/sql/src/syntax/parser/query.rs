//! `WITH`, `SELECT`, `VALUES`, set operations, ordering and limits.

use super::expr::Level;
use super::{Parser, read_only, syntax};
use crate::error::{Result, SqlError};
use crate::syntax::ast::{
    Alias, Body, Cte, Expr, ExprKind, Grouping, Item, Query, Select, SetOperator, SortKey, With,
};
use crate::syntax::{Kind, keywords};

const UNITS: [&str; 2] = ["row", "rows"];

fn repeated(clause: &str) -> SqlError {
    syntax(format!("multiple {clause} clauses not allowed"))
}

impl Parser<'_> {
    pub(super) fn at_query(&self) -> bool {
        self.is_any(&["select", "with", "values (", "table"])
    }

    /// Whether what follows a query in parentheses makes it part of a larger one.
    pub(super) fn query_goes_on(&self) -> bool {
        self.is_any(&["union", "intersect", "except", "order", "limit", "offset", "fetch", "for"])
    }

    pub(super) fn query(&mut self) -> Result<Query> {
        self.nested(|parser| {
            let start = parser.at;
            let with = parser.clause("with", Self::with)?;
            let first = parser.operand()?;
            let mut query = parser.rest_of_query(first)?;
            if with.is_some() && std::mem::replace(&mut query.with, with).is_some() {
                return Err(repeated("WITH"));
            }
            Ok(Query { tokens: start..parser.at, ..query })
        })
    }

    pub(super) fn rest_of_query(&mut self, first: Query) -> Result<Query> {
        let mut query = self.intersections(first)?;
        while let Some(keyword) = self.eat_any(&["union", "except"]) {
            let operator =
                if keyword == "union" { SetOperator::Union } else { SetOperator::Except };
            let all = self.eat_any(&["all", "distinct"]) == Some("all");
            let right = self.nested(|parser| {
                let first = parser.operand()?;
                parser.intersections(first)
            })?;
            query = self.combine(query, operator, all, right)?;
        }
        if let Some(keys) = self.clause("order by", Self::sort_keys)?
            && !std::mem::replace(&mut query.order_by, keys).is_empty()
        {
            return Err(repeated("ORDER BY"));
        }
        self.limits(&mut query)?;
        if self.is_any(&["for update", "for share", "for no key", "for key share"]) {
            return Err(read_only("a SELECT that locks rows"));
        }
        self.eat("for read only");
        Ok(Query { tokens: 0..0, ..query })
    }

    fn intersections(&mut self, mut query: Query) -> Result<Query> {
        while self.eat("intersect") {
            let all = self.eat_any(&["all", "distinct"]) == Some("all");
            let right = self.nested(Self::operand)?;
            query = self.combine(query, SetOperator::Intersect, all, right)?;
        }
        Ok(query)
    }

    fn combine(
        &mut self,
        mut left: Query,
        operator: SetOperator,
        all: bool,
        right: Query,
    ) -> Result<Query> {
        if left.is_bare()
            && let Body::Set { operator: same, all: also, operands } = &mut left.body
            && (*same, *also) == (operator, all)
        {
            operands.push(right);
            return Ok(left);
        }
        self.grow()?;
        Ok(Query::of(Body::Set { operator, all, operands: vec![left, right] }))
    }

    fn operand(&mut self) -> Result<Query> {
        if self.is("(") {
            return self.parenthesized(Self::query);
        }
        let body = if self.eat("select") {
            Body::Select(Box::new(self.select()?))
        } else if self.eat("values") {
            Body::Values(self.list(|parser| parser.parenthesized(Self::exprs))?)
        } else if self.eat("table") {
            let expr = Expr { kind: ExprKind::Star(Vec::new()), at: self.at };
            let items = vec![Item { expr, alias: None }];
            let from = vec![self.table()?];
            Body::Select(Box::new(Select { items, from, ..Select::default() }))
        } else if let Some(write) = self.eat_any(&["insert", "update", "delete", "merge"]) {
            return Err(read_only(write));
        } else {
            return self.fail();
        };
        Ok(Query::of(body))
    }

    fn with(&mut self) -> Result<With> {
        let recursive = !self.is_any(&["recursive as", "recursive ("]) && self.eat("recursive");
        let tables = self.list(|parser| {
            let alias = Alias { name: parser.name()?, columns: parser.column_names()? };
            parser.expect("as")?;
            let materialized = parser.eat_any(&["materialized", "not materialized"]);
            let query = parser.parenthesized(Self::query)?;
            Ok(Cte {
                alias,
                materialized: materialized.map(|words| words == "materialized"),
                query,
                traversal: parser.traversal()?,
            })
        })?;
        Ok(With { recursive, tables })
    }

    fn select(&mut self) -> Result<Select> {
        let mut select = Select::default();
        if self.eat_any(&["all", "distinct"]) == Some("distinct") {
            let on = self.clause("on", |parser| parser.parenthesized(Self::exprs))?;
            select.distinct = Some(on.unwrap_or_default());
        }
        if select.distinct.is_some() || !self.at_end_of_item(0) {
            select.items = self.list(Self::item)?;
        }
        if self.is("into") {
            return Err(read_only("SELECT INTO"));
        }
        select.from = self.clause("from", |parser| parser.list(Self::source))?.unwrap_or_default();
        select.filter = self.clause("where", Self::expr)?;
        if self.eat("group by") {
            select.group_distinct = self.eat_any(&["all", "distinct"]) == Some("distinct");
            select.group_by = self.list(Self::grouping)?;
        }
        select.having = self.clause("having", Self::expr)?;
        if self.eat("window") {
            select.windows = self.list(|parser| {
                let name = parser.name()?;
                parser.expect("as")?;
                Ok((name, parser.parenthesized(Self::window)?))
            })?;
        }
        Ok(select)
    }

    /// Whether a token can come right after an item of the select list.
    pub(super) fn at_end_of_item(&self, ahead: usize) -> bool {
        const FOLLOWERS: [&str; 16] = [
            ",",
            ")",
            "from",
            "where",
            "group",
            "having",
            "window",
            "union",
            "intersect",
            "except",
            "order",
            "limit",
            "offset",
            "fetch",
            "for",
            "into",
        ];
        self.peek(ahead).is_none() || FOLLOWERS.iter().any(|word| self.is_at(ahead, word))
    }

    fn item(&mut self) -> Result<Item> {
        let at = self.at;
        if self.eat("*") {
            return Ok(Item { expr: Expr { kind: ExprKind::Star(Vec::new()), at }, alias: None });
        }
        let measure = self.measure();
        let expr = self.expr()?;
        let own_name =
            measure.filter(|(.., length)| self.at == at + length).map(|(_, name, _)| name);
        let bare = self.kind(0) == Some(Kind::QuotedName)
            || self.word().is_some_and(|word| !keywords::needs_as(&word));
        let alias = if bare || self.eat("as") { Some(self.label()?) } else { own_name };
        Ok(Item { expr, alias })
    }

    fn grouping(&mut self) -> Result<Grouping> {
        let at = self.at;
        if self.eat("( )") {
            let kind = ExprKind::Row { fields: Vec::new(), explicit: false };
            Ok(Grouping::Expr(Expr { kind, at }))
        } else if self.is("rollup (") && self.eat("rollup") {
            self.parenthesized(Self::exprs).map(Grouping::Rollup)
        } else if self.is("cube (") && self.eat("cube") {
            self.parenthesized(Self::exprs).map(Grouping::Cube)
        } else if self.eat("grouping sets") {
            self.nested(|parser| parser.parenthesized(|parser| parser.list(Self::grouping)))
                .map(Grouping::Sets)
        } else {
            self.expr().map(Grouping::Expr)
        }
    }

    pub(super) fn sort_keys(&mut self) -> Result<Vec<SortKey>> {
        self.list(|parser| {
            let expr = parser.expr()?;
            let direction = parser.eat_any(&["asc", "desc", "using <", "using >"]);
            if parser.is("using") {
                return Err(SqlError::unsupported("ORDER BY with an operator other than < or >"));
            }
            let descending = matches!(direction, Some("desc" | "using >"));
            let nulls = parser.eat_any(&["nulls first", "nulls last"]);
            let nulls_first = nulls.map_or(descending, |nulls| nulls == "nulls first");
            Ok(SortKey { expr, descending, nulls_first })
        })
    }

    fn at_bare_unit(&self) -> bool {
        self.is_any(&UNITS) && (self.is_at(1, "only") || self.is_at(1, "with"))
    }

    /// A number of rows, and whether `ROWS` follows it, as it may only after a single operand.
    fn limit_count(&mut self) -> Result<(Expr, bool)> {
        let is_signed = self.is_any(&["-", "+"])
            && self.kind(1) == Some(Kind::Number)
            && UNITS.iter().any(|unit| self.is_at(2, unit));
        let count = if is_signed {
            self.expr()?
        } else if self.at_operator() || self.is("not") {
            return Ok((self.expr()?, false));
        } else {
            self.primary()?
        };
        match self.eat_any(&UNITS) {
            Some(_) => Ok((count, true)),
            None => Ok((self.operators_after(count, Level::Any)?, false)),
        }
    }

    fn limits(&mut self, query: &mut Query) -> Result<()> {
        while let Some(keyword) = self.eat_any(&["limit", "offset", "fetch first", "fetch next"]) {
            let at = self.at;
            let (count, has_unit) = match keyword {
                "limit" if self.eat("all") => (Expr { kind: ExprKind::Null, at }, false),
                "limit" => (self.expr()?, false),
                "fetch first" | "fetch next"
                    if self.at_bare_unit() && self.eat_any(&UNITS).is_some() =>
                {
                    (Expr { kind: ExprKind::Text("1".to_owned()), at }, true)
                }
                _ => self.nested(Self::limit_count)?,
            };
            if keyword.starts_with("fetch") {
                if !has_unit {
                    return self.fail();
                }
                query.with_ties = self.eat("with ties");
                if !query.with_ties {
                    self.expect("only")?;
                }
            }
            let (slot, clause) = match keyword {
                "offset" => (&mut query.offset, "OFFSET"),
                _ => (&mut query.limit, "LIMIT"),
            };
            if slot.replace(count).is_some() {
                return Err(repeated(clause));
            }
        }
        if query.with_ties && query.order_by.is_empty() {
            return Err(syntax("WITH TIES cannot be specified without ORDER BY clause"));
        }
        Ok(())
    }
}
