//! Writes an expression, in parentheses wherever precedence could matter, and classifies it.

use pactgate_planner::failure::is_plain_pattern;
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::syntax::ast::{
    Body, Expr, ExprKind, Item, Query, Source, SourceKind, Special, SubqueryKind, Subscript, Test,
    TypeName,
};
use pactgate_sql::syntax::{Kind, quote_literal};
use pactgate_sql::value::{Type, UNKNOWN_OID};

use super::asked::References;
use super::call::type_asked_for;
use super::clauses::Outputs;
use super::safety::{Class, Family};
use super::{Piece, Tally, Writer, identifiers};

const NAME_OID: u32 = 19;
const NAME_ARRAY_OID: u32 = 1003;

fn is_comparison(operator: &str) -> bool {
    matches!(operator, "=" | "<>" | "<" | "<=" | ">" | ">=")
}

/// Whether it is a `SELECT` from plain tables, with no clause after `WHERE`.
fn is_flat(query: &Query) -> bool {
    let Body::Select(select) = &query.body else { return false };
    let is_plain = |item: &Item| {
        matches!(
            item.expr.kind,
            ExprKind::Literal(_)
                | ExprKind::Null
                | ExprKind::Bool(_)
                | ExprKind::Name(_)
                | ExprKind::Star(_)
        )
    };
    let is_table = |source: &Source| matches!(source.kind, SourceKind::Table { sample: None, .. });
    query.is_bare()
        && select.windows.is_empty()
        && select.items.iter().all(is_plain)
        && select.from.iter().all(is_table)
}

fn test_if(safe: bool) -> Class {
    if safe { Class::Test } else { Class::Other(Some(Family::Bool)) }
}

fn not(negated: bool) -> &'static str {
    if negated { " NOT" } else { "" }
}

impl Writer<'_> {
    pub(super) fn expr(&mut self, expr: &Expr) -> Result<Class> {
        self.spend(0)?;
        self.out.push(Piece::Mark(expr.at));
        if self.is_asked(expr) {
            return self.asked(expr, References::Refused).map(|(class, _)| class);
        }
        self.node(expr).map_err(|error| self.context.reader.locate(error, expr.at))
    }

    pub(super) fn exprs<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<Vec<Class>> {
        self.list(exprs, Self::expr)
    }

    fn node(&mut self, expr: &Expr) -> Result<Class> {
        let mut atom = |text: String, class| {
            self.put(text);
            Ok(class)
        };
        match &expr.kind {
            ExprKind::Text(text) => atom(quote_literal(text), Class::Untyped),
            ExprKind::Null => atom("NULL".to_owned(), Class::Untyped),
            ExprKind::Bool(truth) => atom(truth.to_string(), Class::constant(Family::Bool, false)),
            ExprKind::Literal(kind) => {
                self.literal(expr.at)?;
                Ok(match kind {
                    Kind::Number => Class::Number,
                    Kind::String => Class::Untyped,
                    _ => Class::UNKNOWN,
                })
            }
            ExprKind::Parameter(number) => Ok(self.parameter(*number, expr.at)),
            ExprKind::Name(parts) => self.name(parts).map(|(class, _)| class),
            ExprKind::Star(qualifiers) => self.whole_row(qualifiers),
            ExprKind::Field(value, field) => self.field(value, field.as_deref()),
            ExprKind::Subscript(value, subscripts) => self.subscripted(value, subscripts),
            ExprKind::Cast(value, ty) => self.cast(value, ty),
            ExprKind::Subquery(kind, query) => self.subquery(*kind, query),
            ExprKind::Array(elements) => self.array(elements),
            ExprKind::Row { fields, explicit } => {
                self.put(if *explicit { "ROW(" } else { "(" });
                let classes = self.list(fields, Self::operand)?;
                self.put(")");
                Ok(Class::Row(classes))
            }
            ExprKind::Case { operand, arms, otherwise } => {
                self.case(operand.as_deref(), arms, otherwise.as_deref())
            }
            ExprKind::Call(call) => self.call(call),
            ExprKind::Special(special, arguments) => {
                self.put(format!("{}(", special.name()));
                let classes = self.exprs(arguments)?;
                self.put(")");
                Ok(if *special == Special::Grouping {
                    Class::UNKNOWN
                } else {
                    Class::one_of(&classes)
                })
            }
            ExprKind::Form(keyword, parts) => self.form(keyword, parts),
            ExprKind::Measure { .. } => Err(SqlError::unsupported("MEASURE here")),
            ExprKind::Context(name, precision) => Ok(self.context(name, *precision)),
            ExprKind::Collate(..)
            | ExprKind::Prefix(..)
            | ExprKind::Infix(..)
            | ExprKind::And(_)
            | ExprKind::Or(_)
            | ExprKind::Not(_)
            | ExprKind::Is { .. }
            | ExprKind::Distinct { .. }
            | ExprKind::Between { .. }
            | ExprKind::In { .. }
            | ExprKind::AnyElement { .. }
            | ExprKind::AnyRow { .. } => {
                self.put("(");
                let class = self.operation(expr)?;
                self.put(")");
                Ok(class)
            }
        }
    }

    fn operation(&mut self, expr: &Expr) -> Result<Class> {
        match &expr.kind {
            ExprKind::Collate(value, collation) => {
                self.expr(value)?;
                self.put(format!(" COLLATE {}", identifiers(collation, ".")));
                Ok(Class::UNKNOWN)
            }
            ExprKind::Prefix(operator, operand) => {
                self.operator(operator)?;
                let signed =
                    self.expr(operand)? == Class::Number && matches!(operator.as_str(), "+" | "-");
                Ok(if signed { Class::Number } else { Class::UNKNOWN })
            }
            ExprKind::Infix(left, operator, right) => {
                let side = |writer: &mut Self, own: &Expr, other: &Expr| {
                    if is_comparison(operator) { writer.side(own, other) } else { writer.expr(own) }
                };
                let written_left = left;
                let left = side(self, left, right)?;
                self.out.push(Piece::Mark(expr.at));
                self.operator(operator)?;
                let pattern = (operator.contains("~~")
                    && matches!(right.kind, ExprKind::Literal(Kind::String)))
                .then_some(right.at);
                let right = side(self, right, written_left)?;
                if let (
                    Class::Column(Some(Family::Text(None))),
                    Some(at),
                    "~~" | "!~~" | "~~*" | "!~~*",
                ) = (&left, pattern, operator.as_str())
                {
                    return Ok(test_if(is_plain_pattern(self.context.reader.literal(at))));
                }
                Ok(match is_comparison(operator) {
                    true => test_if(self.compared(&left, &right)),
                    false => Class::arithmetic(&left, operator, &right),
                })
            }
            ExprKind::And(operands) => self.connective(operands, " AND "),
            ExprKind::Or(operands) => {
                let outer = std::mem::replace(&mut self.block.in_alternative, true);
                let class = self.connective(operands, " OR ");
                self.block.in_alternative = outer;
                class
            }
            ExprKind::Not(operand) => {
                self.put("NOT ");
                Ok(match self.operand(operand)? {
                    Class::Join if matches!(operand.kind, ExprKind::Subquery(..)) => Class::Join,
                    class => test_if(class.is_safe_test()),
                })
            }
            ExprKind::Is { value, test, negated } => {
                let class = self.operand(value)?;
                let (word, safe) = match test {
                    Test::Null => (
                        "NULL",
                        class.is_constant() || matches!(class, Class::Column(_) | Class::Test),
                    ),
                    Test::True => ("TRUE", class.is_safe_test()),
                    Test::False => ("FALSE", class.is_safe_test()),
                    Test::Document => ("DOCUMENT", false),
                    Test::Unknown => ("UNKNOWN", class.is_safe_test()),
                    Test::Json { .. } => ("JSON", false),
                };
                self.put(format!(" IS{} {word}", not(*negated)));
                if let Test::Json { kind, unique_keys } = test {
                    let keys = if *unique_keys { "WITH" } else { "WITHOUT" };
                    self.put(format!(" {kind} {keys} UNIQUE KEYS"));
                }
                Ok(test_if(safe))
            }
            ExprKind::Distinct { left, right, negated } => {
                let left = self.operand(left)?;
                self.put(format!(" IS{} DISTINCT FROM ", not(*negated)));
                let right = self.operand(right)?;
                Ok(test_if(self.compared(&left, &right)))
            }
            ExprKind::Between { value, low, high, symmetric, negated } => {
                let value = self.operand(value)?;
                self.put(format!(
                    "{} BETWEEN {}",
                    not(*negated),
                    if *symmetric { "SYMMETRIC " } else { "" }
                ));
                let low = self.operand(low)?;
                self.put(" AND ");
                let high = self.operand(high)?;
                Ok(test_if(self.compared(&value, &low) & self.compared(&value, &high)))
            }
            ExprKind::In { value, list, negated } => {
                let written = value;
                let value = self.side(written, list.first().unwrap_or(written))?;
                self.put(format!("{} IN (", not(*negated)));
                let items = self.list(list, |writer, item| writer.side(item, written))?;
                self.put(")");
                // Postgres casts the items to one type, and that cast is not among the gates.
                let constants =
                    items.iter().filter(|item| item.is_constant()).filter_map(Class::family);
                let mut families =
                    value.family().filter(Family::is_moment).into_iter().chain(constants);
                let alike =
                    families.next().is_none_or(|first| families.all(|other| other == first));
                Ok(test_if(
                    items.iter().fold(alike, |safe, item| self.compared(&value, item) & safe),
                ))
            }
            ExprKind::AnyElement { value, operator, all, array } => {
                let value = self.quantifier(value, operator, *all)?;
                let element = match self.operand(array)? {
                    Class::Array(element) => *element,
                    open @ (Class::Untyped | Class::Open(_)) if !value.is_constant() => open,
                    _ => Class::UNKNOWN,
                };
                self.put(")");
                Ok(test_if(is_comparison(operator) && self.compared(&value, &element)))
            }
            ExprKind::AnyRow { value, operator, all, query } => {
                let value = self.quantifier(value, operator, *all)?;
                let hazards = self.tally.hazards;
                let first_use = self.uses.len();
                let first_source = self.sources.len();
                let (rows, outputs) = self.aside(|writer| writer.inner_query(query))?;
                let column = Class::Column(outputs.only_family());
                let comparable = is_comparison(operator)
                    && !matches!(value, Class::Open(_))
                    && value.compares_with(&column);
                let joins = comparable
                    && !all
                    && matches!(value, Class::Column(_))
                    && !self.reads_outside(first_use, first_source);
                // As a join, a computed column would otherwise become part of the condition.
                let fenced = joins && outputs.columns.iter().any(|column| column.value.computed);
                self.put(if fenced { "SELECT * FROM (" } else { "" });
                self.out.extend(rows);
                self.put(if fenced { ") AS \"pactgate.fenced\" OFFSET 0)" } else { ")" });
                Ok(match hazards == self.tally.hazards {
                    false if joins => Class::Join,
                    plain => test_if(plain && comparable),
                })
            }
            _ => self.node(expr),
        }
    }

    fn quantifier(&mut self, value: &Expr, operator: &str, all: bool) -> Result<Class> {
        let value = self.operand(value)?;
        self.operator(operator)?;
        self.put(if all { "ALL (" } else { "ANY (" });
        Ok(value)
    }

    fn connective(&mut self, operands: &[Expr], word: &'static str) -> Result<Class> {
        let mut safe = true;
        for (index, operand) in operands.iter().enumerate() {
            self.put(if index > 0 { word } else { "" });
            safe &= self.operand(operand)?.is_safe_test();
        }
        Ok(test_if(safe))
    }

    fn parameter(&mut self, number: usize, token: usize) -> Class {
        self.put(format!("${number}"));
        let constant = |ty: &Type| {
            Family::of_type(ty).map_or(Class::UNKNOWN, |family| Class::constant(family, false))
        };
        match self.context.session.parameter_types.get(number - 1) {
            _ if self.doubted.contains(&number) => Class::UNKNOWN,
            None | Some(&(0 | UNKNOWN_OID)) => {
                self.parameters.insert(token, (number, Vec::new()));
                Class::Open(token)
            }
            Some(&NAME_OID) => Class::constant(Family::name(), false),
            Some(&NAME_ARRAY_OID) => Class::UNKNOWN,
            Some(oid) => match Type::from_oid(*oid) {
                Some(Type::Array(element)) if constant(&element).is_constant() => {
                    Class::Array(Box::new(constant(&element)))
                }
                ty => ty.as_ref().map_or(Class::UNKNOWN, constant),
            },
        }
    }

    fn subscripted(&mut self, value: &Expr, subscripts: &[Subscript]) -> Result<Class> {
        self.put("(");
        self.expr(value)?;
        self.put(")");
        for subscript in subscripts {
            self.put("[");
            match subscript {
                Subscript::Index(index) => drop(self.expr(index)?),
                Subscript::Slice(low, high) => {
                    self.exprs(low)?;
                    self.put(" : ");
                    self.exprs(high)?;
                }
            }
            self.put("]");
        }
        Ok(Class::UNKNOWN)
    }

    fn cast(&mut self, value: &Expr, ty: &TypeName) -> Result<Class> {
        self.put("CAST(");
        let is_number = ty.is_built_in() && matches!(ty.name.as_str(), "oid" | "int4" | "int8");
        let inner = match type_asked_for(value).filter(|_| is_number) {
            Some(call) => self.type_number(call).map(|()| Class::UNKNOWN)?,
            None => self.expr(value)?,
        };
        self.put(" AS ");
        let family = self.type_name(ty)?;
        self.put(")");
        if let Some(family) = &family {
            self.typed_as(&inner, family);
        }
        // A cast keeps its argument's collation.
        let element = if let Class::Array(element) = &inner { element } else { &inner };
        let family = match (family, element.family()) {
            (Some(Family::Text(_)), collated @ Some(Family::Text(Some(_)))) => collated,
            (family, _) => family,
        };
        // A string becomes a value of a built-in type when the statement is parsed.
        let late = inner != Class::Untyped || matches!(family, Some(Family::Named(_)));
        let widens = match (&inner, ty.name.as_str()) {
            (Class::Column(Some(Family::Text(_))), "text" | "varchar")
            | (Class::Column(Some(Family::Integer)), "int8" | "numeric") => {
                ty.is_built_in() && ty.modifiers.is_empty() && !ty.array
            }
            _ => false,
        };
        Ok(match family {
            family if widens => Class::Column(family),
            Some(family) if inner.is_constant() && ty.array => {
                Class::Array(Box::new(Class::constant(family, late)))
            }
            Some(family) if inner.is_constant() => Class::constant(family, late),
            Some(Family::Text(_) | Family::Named(_)) => Class::UNKNOWN,
            family => Class::Other(family.filter(|_| !ty.array)),
        })
    }

    fn array(&mut self, elements: &[Expr]) -> Result<Class> {
        self.put("ARRAY[");
        let classes = self.exprs(elements)?;
        self.put("]");
        Ok(match classes.first() {
            Some(first) if classes.iter().any(|other| other != first) => Class::UNKNOWN,
            Some(Class::Untyped) => {
                Class::Array(Box::new(Class::constant(Family::Text(None), false)))
            }
            Some(same @ (Class::Number | Class::Constant { .. })) => {
                Class::Array(Box::new(same.clone()))
            }
            _ => Class::UNKNOWN,
        })
    }

    fn case(
        &mut self,
        operand: Option<&Expr>,
        arms: &[(Expr, Expr)],
        otherwise: Option<&Expr>,
    ) -> Result<Class> {
        self.put("CASE ");
        self.exprs(operand)?;
        for (when, then) in arms {
            self.put(" WHEN ");
            self.expr(when)?;
            self.put(" THEN ");
            self.expr(then)?;
        }
        self.put(if otherwise.is_some() { " ELSE " } else { "" });
        self.exprs(otherwise)?;
        self.put(" END");
        Ok(Class::UNKNOWN)
    }

    pub(super) fn inner_query(&mut self, query: &Query) -> Result<Outputs> {
        self.subquery_starts.push(self.sources.len());
        let outputs = self.query(query);
        self.subquery_starts.pop();
        outputs
    }

    fn subquery(&mut self, kind: SubqueryKind, query: &Query) -> Result<Class> {
        let before = self.tally;
        let first_use = self.uses.len();
        let first_source = self.sources.len();
        self.put(match kind {
            SubqueryKind::Scalar => "(",
            SubqueryKind::Exists => "EXISTS (",
            SubqueryKind::Array => "ARRAY(",
        });
        let outputs = self.inner_query(query)?;
        let family = outputs.only_family();
        self.put(")");
        // A gate runs the subquery a second time, so gates must not nest and the two runs must
        // agree. Nor may it run ahead of an alternative that would have spared it.
        let constant = !self.block.in_alternative
            && !self.reads_outside(first_use, first_source)
            && (before.gates, before.volatile_calls)
                == (self.tally.gates, self.tally.volatile_calls);
        Ok(match (kind, family) {
            (SubqueryKind::Exists, _) if before.hazards == self.tally.hazards => Class::Test,
            (SubqueryKind::Exists, _)
                if is_flat(query)
                    && before
                        == Tally {
                            hazards: before.hazards,
                            filtered: before.filtered,
                            ..self.tally
                        }
                    && outputs.inner.is_some() =>
            {
                Class::Join
            }
            (SubqueryKind::Scalar, Some(family)) if constant => Class::constant(family, true),
            (SubqueryKind::Array, Some(family)) if constant => {
                Class::Array(Box::new(Class::constant(family, true)))
            }
            _ => Class::UNKNOWN,
        })
    }
}
