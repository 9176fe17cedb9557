//! Cuts sqlparser's tree down to a term. `None` stands for SQL that the model does not know.

use pactgate_sql::value::Type;
use sqlparser::ast::{
    self, BinaryOperator, CastKind, CeilFloorKind, DateTimeField, Expr, FunctionArg,
    FunctionArgExpr, FunctionArguments, Ident, JoinConstraint, JoinOperator, SelectItem, SetExpr,
    TableFactor,
};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::term::{Select, Term};
use super::{Datum, functions};

pub(super) fn expression(text: &str) -> Option<Term> {
    let dialect = PostgreSqlDialect {};
    let tokens = Tokenizer::new(&dialect, text).tokenize().ok()?;
    let mut parser = Parser::new(&dialect).with_tokens(with_distinctions(tokens)?);
    let expr = parser.parse_expr().ok()?;
    term(&expr).filter(|_| parser.peek_token() == Token::EOF)
}

/// Writes `IS DISTINCT FROM` as `:=` and its opposite as `<=>`, which bind as `=` does. After the
/// words themselves, sqlparser takes all that follows as the right side.
fn with_distinctions(tokens: Vec<Token>) -> Option<Vec<Token>> {
    use Keyword::{DISTINCT, FROM, IS, NOT};
    let start_of = |kept: &[Token], words: &[Keyword]| {
        let start = kept.len().checked_sub(words.len())?;
        let mut pairs = kept.iter().skip(start).zip(words);
        pairs
            .all(|(token, due)| matches!(token, Token::Word(word) if word.keyword == *due))
            .then_some(start)
    };
    let mut kept = Vec::new();
    for token in tokens {
        match token {
            Token::Assignment | Token::Spaceship => return None,
            Token::Whitespace(_) => {}
            other => kept.push(other),
        }
        if let Some(start) = start_of(&kept, &[IS, DISTINCT, FROM]) {
            kept.truncate(start);
            kept.push(Token::Assignment);
        } else if let Some(start) = start_of(&kept, &[IS, NOT, DISTINCT, FROM]) {
            kept.truncate(start);
            kept.push(Token::Spaceship);
        }
    }
    Some(kept)
}

/// Whether it is one of those two. To PostgreSQL, a comparison after it is part of its right side.
fn is_distinction(expr: &Expr) -> bool {
    matches!(
        expr,
        Expr::BinaryOp { op: BinaryOperator::Assignment | BinaryOperator::Spaceship, .. }
    )
}

fn folded(name: &Ident) -> String {
    if name.quote_style.is_some() { name.value.clone() } else { name.value.to_ascii_lowercase() }
}

fn call<'a>(name: &str, arguments: impl IntoIterator<Item = &'a Expr>) -> Option<Term> {
    Some(Term::Call(name.to_owned(), arguments.into_iter().map(term).collect::<Option<_>>()?))
}

fn wrapped(name: &str, term: Term) -> Term {
    Term::Call(name.to_owned(), vec![term])
}

fn negated(term: Term, is_negated: bool) -> Term {
    if is_negated { wrapped("NOT", term) } else { term }
}

fn quantified(value: &Expr, operator: &BinaryOperator, array: Term, all: bool) -> Option<Term> {
    Some(Term::Quantified {
        operands: Box::new([term(value).filter(|_| !is_distinction(value))?, array]),
        operator: operator.to_string(),
        all,
    })
}

fn cast(value: Term, ty: &ast::DataType) -> Option<Term> {
    let ty = match ty.to_string().to_ascii_lowercase().as_str() {
        "int" | "integer" => Type::Int4,
        "bigint" => Type::Int8,
        "boolean" => Type::Bool,
        "varchar" => Type::Text,
        "text[]" => Type::array_of(Type::Text),
        "timestamp with time zone" => Type::TimestampTz,
        name => match (Type::from_catalog_name(name), ty, &value) {
            (Some(known), ..) => known,
            // An enum's label. If the type is no enum, nothing compares with the result.
            (None, ast::DataType::Custom(..), Term::Constant(Datum::Literal(label))) => {
                return Some(Term::Constant(Datum::Label(label.clone())));
            }
            _ => return None,
        },
    };
    Some(Term::Cast(Box::new(value), ty))
}

fn constant(value: &ast::Value) -> Option<Term> {
    Some(Term::Constant(match value {
        ast::Value::Null => Datum::Null,
        ast::Value::Boolean(truth) => Datum::Bool(*truth),
        ast::Value::SingleQuotedString(text) => Datum::Literal(text.clone()),
        ast::Value::Number(text, _) => {
            text.parse().map(Datum::Int).or_else(|_| text.parse().map(Datum::Decimal)).ok()?
        }
        _ => return None,
    }))
}

fn term(expr: &Expr) -> Option<Term> {
    let test = |name, value: &Expr, not| Some(negated(call(name, [value])?, not));
    let whole = CeilFloorKind::DateTimeField(DateTimeField::NoDateTime);
    match expr {
        Expr::Nested(inner) => term(inner),
        Expr::Value(value) => constant(&value.value),
        Expr::TypedString(typed) => cast(constant(&typed.value.value)?, &typed.data_type),
        Expr::Interval(span) if span.leading_field.is_none() => {
            Some(Term::Cast(Box::new(term(&span.value)?), Type::Interval))
        }
        Expr::Cast {
            kind: CastKind::Cast | CastKind::DoubleColon,
            expr,
            data_type,
            array: false,
            ..
        } => cast(term(expr)?, data_type),
        Expr::Identifier(name) => Some(Term::Name(None, folded(name))),
        Expr::CompoundIdentifier(parts) => match parts.as_slice() {
            [qualifier, name] => Some(Term::Name(Some(folded(qualifier)), folded(name))),
            _ => None,
        },
        Expr::UnaryOp { op, expr } => call(&op.to_string(), [&**expr]),
        // sqlparser binds `||` as tightly as `*`, which PostgreSQL does not.
        Expr::BinaryOp { left, op, right } if mixes_concatenation(left, op, right) => None,
        Expr::BinaryOp { left, op, .. }
            if is_distinction(left) && !matches!(op, BinaryOperator::And | BinaryOperator::Or) =>
        {
            None
        }
        Expr::BinaryOp { left, op, right } if is_distinction(expr) => {
            Some(negated(call("SAME", [&**left, right])?, *op == BinaryOperator::Assignment))
        }
        Expr::BinaryOp { left, op, right } => call(&op.to_string(), [&**left, right]),
        Expr::IsNull(value) => test("IS NULL", value, false),
        Expr::IsNotNull(value) => test("IS NULL", value, true),
        Expr::IsTrue(value) => test("IS TRUE", value, false),
        Expr::IsNotTrue(value) => test("IS TRUE", value, true),
        Expr::IsFalse(value) => test("IS FALSE", value, false),
        Expr::IsNotFalse(value) => test("IS FALSE", value, true),
        Expr::Between { expr, negated: not, low, high } => {
            let bounds = vec![call(">=", [&**expr, low])?, call("<=", [&**expr, high])?];
            Some(negated(Term::Call("AND".to_owned(), bounds), *not))
        }
        Expr::Like { negated: not, any: false, expr, pattern, escape_char: None } => {
            Some(negated(call("LIKE", [&**expr, pattern])?, *not))
        }
        Expr::ILike { negated: not, any: false, expr, pattern, escape_char: None } => {
            let sides = vec![call("lower", [&**expr])?, call("lower", [&**pattern])?];
            Some(negated(Term::Call("LIKE".to_owned(), sides), *not))
        }
        Expr::InList { expr, list, negated: not } => {
            Some(negated(quantified(expr, &BinaryOperator::Eq, call("ARRAY", list)?, false)?, *not))
        }
        Expr::InSubquery { expr, subquery, negated: not } => Some(negated(
            quantified(expr, &BinaryOperator::Eq, select(subquery, false)?, false)?,
            *not,
        )),
        Expr::AnyOp { left, compare_op, right, .. } | Expr::AllOp { left, compare_op, right } => {
            let array = match &**right {
                Expr::Subquery(query) => select(query, false)?,
                other => term(other)?,
            };
            quantified(left, compare_op, array, matches!(expr, Expr::AllOp { .. }))
        }
        Expr::Exists { subquery, negated: not } => {
            Some(negated(wrapped("EXISTS", select(subquery, true)?), *not))
        }
        Expr::Subquery(query) => Some(wrapped("ONLY", select(query, false)?)),
        Expr::Array(array) => call("ARRAY", &array.elem),
        Expr::Floor { expr, field } if *field == whole => call("floor", [&**expr]),
        Expr::Ceil { expr, field } if *field == whole => call("ceil", [&**expr]),
        Expr::Substring { expr, substring_from: Some(from), substring_for, .. } => {
            call("substr", [&**expr, from].into_iter().chain(substring_for.as_deref()))
        }
        Expr::Extract { field, expr, .. } => {
            let field = field.to_string();
            call(&field, [&**expr]).filter(|_| functions::FIELDS.contains(&field.as_str()))
        }
        Expr::Case { operand, conditions, else_result, .. } => {
            let arm = |arm: &ast::CaseWhen| {
                let when = match operand {
                    Some(operand) => call("=", [&**operand, &arm.condition]),
                    None => term(&arm.condition),
                };
                when.zip(term(&arm.result))
            };
            let otherwise =
                else_result.as_deref().map_or(Some(Term::Constant(Datum::Null)), term)?;
            Some(Term::Case(
                conditions.iter().map(arm).collect::<Option<_>>()?,
                Box::new(otherwise),
            ))
        }
        Expr::Function(function) => self::function(function),
        _ => None,
    }
}

fn mixes_concatenation(left: &Expr, operator: &BinaryOperator, right: &Expr) -> bool {
    let kind = |operator: &BinaryOperator| match operator.to_string().as_str() {
        "||" => 1,
        "+" | "-" | "*" | "/" | "%" => 2,
        _ => 0,
    };
    [left, right]
        .iter()
        .any(|side| matches!(side, Expr::BinaryOp { op, .. } if kind(op) + kind(operator) == 3))
}

fn function(function: &ast::Function) -> Option<Term> {
    let name = function.name.to_string().to_ascii_lowercase();
    let arguments = match &function.args {
        FunctionArguments::None => &[],
        FunctionArguments::List(list) => list.args.as_slice(),
        FunctionArguments::Subquery(_) => return None,
    };
    let plain = arguments.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    });
    // Unknown functions are refused now: an aggregate in a subquery with no rows is never called.
    call(&name, plain.collect::<Option<Vec<_>>>()?)
        .filter(|_| functions::NAMES.contains(&name.as_str()))
}

fn table(factor: &TableFactor) -> Option<(Vec<String>, String)> {
    let TableFactor::Table { name, alias, args, sample: None, .. } = factor else { return None };
    let parts =
        name.0.iter().map(|part| part.as_ident().map(folded)).collect::<Option<Vec<_>>>()?;
    let parts = match args.as_ref().map(|args| args.args.as_slice()) {
        None => parts,
        Some([FunctionArg::Unnamed(FunctionArgExpr::Expr(stored))]) if parts == ["stored"] => {
            match stored {
                Expr::Identifier(name) => vec![folded(name)],
                Expr::CompoundIdentifier(names) => names.iter().map(folded).collect(),
                _ => return None,
            }
        }
        Some(_) => return None,
    };
    let alias = match alias {
        Some(alias) => alias.columns.is_empty().then(|| folded(&alias.name))?,
        None => parts.last()?.clone(),
    };
    Some((parts, alias))
}

fn select(query: &ast::Query, any_items: bool) -> Option<Term> {
    let SetExpr::Select(select) = &*query.body else { return None };
    let is_grouped =
        !matches!(&select.group_by, ast::GroupByExpr::Expressions(keys, _) if keys.is_empty());
    if query.with.is_some()
        || query.limit_clause.is_some()
        || query.fetch.is_some()
        || is_grouped
        || select.having.is_some()
        || matches!(select.distinct, Some(ast::Distinct::On(_)))
    {
        return None;
    }
    let mut from = Vec::new();
    let mut conditions = Vec::from_iter(&select.selection);
    for source in &select.from {
        from.push(table(&source.relation)?);
        for join in &source.joins {
            let (JoinOperator::Join(JoinConstraint::On(on))
            | JoinOperator::Inner(JoinConstraint::On(on))) = &join.join_operator
            else {
                return None;
            };
            from.push(table(&join.relation)?);
            conditions.push(on);
        }
    }
    let item = match select.projection.as_slice() {
        [] | [SelectItem::Wildcard(_)] if any_items => Term::Constant(Datum::Null),
        [SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }] => term(expr)?,
        _ => return None,
    };
    let conditions = conditions.into_iter().map(term).collect::<Option<_>>()?;
    Some(Term::Select(Box::new(Select { item, from, conditions })))
}
