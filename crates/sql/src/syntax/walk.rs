//! Visits the tables, types and expressions of a query, at any depth.

use super::ast::{
    Body, Bound, Call, Expr, ExprKind, Grouping, JoinCondition, Part, Query, Select, Source,
    SourceKind, Subscript, TypeName, Window,
};

#[derive(Clone, Copy)]
pub enum Node<'a> {
    /// The parts of a name in `FROM` that no `WITH` defines.
    Table(&'a [String]),
    Type(&'a TypeName),
    Expr(&'a Expr),
}

/// Where in its query a node stands.
#[derive(Default)]
pub struct Place<'a> {
    /// The innermost `SELECT` around it.
    pub select: Option<&'a Select>,
    /// The names that a `WITH` has defined there.
    ctes: Vec<&'a str>,
}

impl Place<'_> {
    /// Whether a name in `FROM` means a query of some `WITH` here.
    pub fn is_cte(&self, parts: &[String]) -> bool {
        matches!(parts, [name] if self.ctes.contains(&name.as_str()))
    }
}

impl Expr {
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(Node<'a>, &Place<'a>)) {
        Walker { visit, place: Place::default() }.expr(self);
    }
}

impl Query {
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(Node<'a>, &Place<'a>)) {
        Walker { visit, place: Place::default() }.query(self);
    }
}

struct Walker<'a, 'v> {
    visit: &'v mut dyn FnMut(Node<'a>, &Place<'a>),
    place: Place<'a>,
}

impl<'a> Walker<'a, '_> {
    fn meet(&mut self, node: Node<'a>) {
        (self.visit)(node, &self.place);
    }

    fn query(&mut self, query: &'a Query) {
        let outer_select = self.place.select.take();
        let outer_ctes = self.place.ctes.len();
        if let Some(with) = &query.with {
            if with.recursive {
                self.place.ctes.extend(with.tables.iter().map(|cte| cte.alias.name.as_str()));
            }
            for cte in &with.tables {
                self.query(&cte.query);
                cte.traversal.iter().for_each(|parts| self.parts(parts));
                self.place.ctes.push(&cte.alias.name);
            }
        }
        match &query.body {
            Body::Select(select) => self.select(select),
            Body::Values(rows) => self.exprs(rows.iter().flatten()),
            Body::Set { operands, .. } => operands.iter().for_each(|operand| self.query(operand)),
        }
        self.exprs(query.order_by.iter().map(|key| &key.expr));
        self.exprs(query.limit.iter().chain(&query.offset));
        self.place.select = outer_select;
        self.place.ctes.truncate(outer_ctes);
    }

    fn select(&mut self, select: &'a Select) {
        let Select { distinct, items, from, filter, group_by, group_distinct: _, having, windows } =
            select;
        self.place.select = Some(select);
        self.exprs(distinct.iter().flatten());
        self.exprs(items.iter().map(|item| &item.expr));
        from.iter().for_each(|source| self.source(source));
        self.exprs(filter);
        group_by.iter().for_each(|grouping| self.grouping(grouping));
        self.exprs(having);
        windows.iter().for_each(|(_, window)| self.window(window));
    }

    fn source(&mut self, source: &'a Source) {
        match &source.kind {
            SourceKind::Table { name, sample, .. } => {
                if !self.place.is_cte(name) {
                    self.meet(Node::Table(name));
                }
                if let Some(sample) = sample {
                    self.expr(&sample.percent);
                    self.exprs(&sample.seed);
                }
            }
            SourceKind::Query { query, .. } => self.query(query),
            SourceKind::Functions { calls, .. } => {
                for (call, columns) in calls {
                    self.expr(call);
                    columns.iter().for_each(|(_, ty)| self.meet(Node::Type(ty)));
                }
            }
            SourceKind::Join(join) => {
                self.source(&join.left);
                self.source(&join.right);
                if let JoinCondition::On(condition) = &join.condition {
                    self.expr(condition);
                }
            }
        }
    }

    fn grouping(&mut self, grouping: &'a Grouping) {
        match grouping {
            Grouping::Expr(key) => self.expr(key),
            Grouping::Rollup(keys) | Grouping::Cube(keys) => self.exprs(keys),
            Grouping::Sets(sets) => sets.iter().for_each(|set| self.grouping(set)),
        }
    }

    fn window(&mut self, window: &'a Window) {
        self.exprs(&window.partition_by);
        self.exprs(window.order_by.iter().map(|key| &key.expr));
        for bound in window.frame.iter().flat_map(|frame| [&frame.start, &frame.end]) {
            if let Bound::Preceding(distance) | Bound::Following(distance) = bound {
                self.exprs(distance);
            }
        }
    }

    fn call(&mut self, call: &'a Call) {
        self.exprs(call.arguments.iter().map(|argument| &argument.value));
        self.exprs(call.order_by.iter().map(|key| &key.expr));
        self.exprs(&call.filter);
        call.over.iter().for_each(|window| self.window(window));
    }

    fn exprs(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) {
        exprs.into_iter().for_each(|expr| self.expr(expr));
    }

    fn expr(&mut self, expr: &'a Expr) {
        self.meet(Node::Expr(expr));
        match &expr.kind {
            ExprKind::Literal(_)
            | ExprKind::Text(_)
            | ExprKind::Null
            | ExprKind::Bool(_)
            | ExprKind::Parameter(_)
            | ExprKind::Name(_)
            | ExprKind::Star(_)
            | ExprKind::Measure { .. }
            | ExprKind::Context(..) => {}
            ExprKind::Field(value, _)
            | ExprKind::Collate(value, _)
            | ExprKind::Prefix(_, value)
            | ExprKind::Not(value)
            | ExprKind::Is { value, .. } => self.expr(value),
            ExprKind::Infix(left, _, right)
            | ExprKind::Distinct { left, right, .. }
            | ExprKind::AnyElement { value: left, array: right, .. } => {
                self.exprs([&**left, right])
            }
            ExprKind::And(operands)
            | ExprKind::Or(operands)
            | ExprKind::Array(operands)
            | ExprKind::Row { fields: operands, .. }
            | ExprKind::Special(_, operands) => self.exprs(operands),
            ExprKind::Subscript(array, subscripts) => {
                self.expr(array);
                for subscript in subscripts {
                    match subscript {
                        Subscript::Index(index) => self.expr(index),
                        Subscript::Slice(from, to) => self.exprs(from.iter().chain(to)),
                    }
                }
            }
            ExprKind::Cast(value, ty) => {
                self.expr(value);
                self.meet(Node::Type(ty));
            }
            ExprKind::Between { value, low, high, .. } => self.exprs([&**value, low, high]),
            ExprKind::In { value, list, .. } => self.exprs([&**value].into_iter().chain(list)),
            ExprKind::AnyRow { value, query, .. } => {
                self.expr(value);
                self.query(query);
            }
            ExprKind::Subquery(_, query) => self.query(query),
            ExprKind::Case { operand, arms, otherwise } => {
                self.exprs(operand.as_deref());
                self.exprs(arms.iter().flat_map(|(when, then)| [when, then]));
                self.exprs(otherwise.as_deref());
            }
            ExprKind::Call(call) => self.call(call),
            ExprKind::Form(_, parts) => self.parts(parts),
        }
    }

    fn parts(&mut self, parts: &'a [Part]) {
        for part in parts {
            match part {
                Part::Value(value) => self.expr(value),
                Part::Type(ty) => self.meet(Node::Type(ty)),
                Part::Query(query) => self.query(query),
                Part::OrderBy(keys) => self.exprs(keys.iter().map(|key| &key.expr)),
                Part::Over(window) => self.window(window),
                Part::Words(_) | Part::Name(_) => {}
            }
        }
    }
}
