//! The name that Postgres gives a result column that has no alias.

use super::ast::{Body, Expr, ExprKind, Query, SubqueryKind};

pub const UNNAMED: &str = "?column?";

/// `None` where the name comes from a `*` in a subquery, which takes a scope to expand.
pub fn column_name(expr: &Expr) -> Option<&str> {
    Some(match figure(expr) {
        Figured::Firm(name) | Figured::Fallback(name) => name,
        Figured::Starred => return None,
    })
}

enum Figured<'a> {
    Firm(&'a str),
    /// Gives way to the name of a cast or `CASE` around it.
    Fallback(&'a str),
    Starred,
}

fn figure(expr: &Expr) -> Figured<'_> {
    let or_else = |inner, fallback| match figure(inner) {
        Figured::Fallback(_) => Figured::Fallback(fallback),
        named => named,
    };
    match &expr.kind {
        ExprKind::Name(parts) | ExprKind::Star(parts) => {
            Figured::Firm(parts.last().map_or(UNNAMED, String::as_str))
        }
        ExprKind::Field(_, Some(name)) => Figured::Firm(name),
        ExprKind::Field(inner, None)
        | ExprKind::Subscript(inner, _)
        | ExprKind::Collate(inner, _) => figure(inner),
        ExprKind::Cast(inner, ty) => or_else(inner, ty.name.as_str()),
        ExprKind::Case { otherwise: Some(otherwise), .. } => or_else(otherwise, "case"),
        ExprKind::Case { .. } => Figured::Fallback("case"),
        ExprKind::Call(call) => Figured::Firm(&call.name),
        ExprKind::Special(special, _) => Figured::Firm(special.name()),
        ExprKind::Context(name, _) | ExprKind::Form(name, _) => Figured::Firm(name),
        ExprKind::Subquery(SubqueryKind::Exists, _) => Figured::Firm("exists"),
        ExprKind::Subquery(SubqueryKind::Array, _) | ExprKind::Array(_) => Figured::Firm("array"),
        ExprKind::Subquery(SubqueryKind::Scalar, query) => {
            first_column(query).map_or(Figured::Starred, Figured::Firm)
        }
        ExprKind::Row { .. } => Figured::Firm("row"),
        _ => Figured::Fallback(UNNAMED),
    }
}

fn first_column(query: &Query) -> Option<&str> {
    match &query.body {
        Body::Values(_) => Some("column1"),
        Body::Set { operands, .. } => first_column(operands.first()?),
        Body::Select(select) => {
            let item = select.items.first()?;
            match item.expr.kind {
                ExprKind::Star(_) | ExprKind::Field(_, None) => None,
                _ => item.alias.as_deref().or_else(|| column_name(&item.expr)),
            }
        }
    }
}
