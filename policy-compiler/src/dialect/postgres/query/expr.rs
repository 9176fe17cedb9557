//! Writes an expression, in parentheses wherever precedence could matter, and classifies it.

use pactgate_planner::failure::is_plain_pattern;
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::syntax::ast::{Expr, ExprKind, Special, Subscript, Test, TypeName};
use pactgate_sql::syntax::{Kind, quote_literal};
use pactgate_sql::value::{Type, UNKNOWN_OID};

use super::asked::References;
use super::call::type_asked_for;
use super::safety::{Class, Family};
use super::scalar::always_casts;
use super::{Piece, Writer, identifiers};

const NAME_OID: u32 = 19;
const NAME_ARRAY_OID: u32 = 1003;

pub(super) fn is_comparison(operator: &str) -> bool {
    matches!(operator, "=" | "<>" | "<" | "<=" | ">" | ">=")
}

pub(super) fn test_if(safe: bool) -> Class {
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
            ExprKind::Name(parts) => {
                let (class, _) = self.name(parts)?;
                self.reads
                    .moments
                    .extend(class.family().filter(Family::is_moment).map(|_| expr.at));
                Ok(class)
            }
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
                } else if classes.iter().all(Class::is_constant) {
                    Class::one_of(&classes)
                } else {
                    self.choice(&classes, true)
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
                    let fits = !operator.ends_with('*') || self.always_changes_case(written_left);
                    return Ok(test_if(fits && is_plain_pattern(self.context.reader.literal(at))));
                }
                Ok(match is_comparison(operator) {
                    true => test_if(self.compared(&left, &right)),
                    false => self.operator_result(expr, &[left, right]),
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
                let value = self.operand(value)?;
                self.quantifier(operator, *all)?;
                // `ARRAY(...)` may become a scalar subquery, which `ANY` would take for rows.
                let is_subquery = matches!(array.kind, ExprKind::Subquery(..));
                self.put(if is_subquery { "COALESCE(" } else { "" });
                let element = match self.operand(array)? {
                    Class::Array(element) => *element,
                    open @ (Class::Untyped | Class::Open(_)) if !value.is_constant() => open,
                    _ => Class::UNKNOWN,
                };
                self.put(if is_subquery { "))" } else { ")" });
                Ok(test_if(is_comparison(operator) && self.compared(&value, &element)))
            }
            ExprKind::AnyRow { value, operator, all, query } => {
                self.any_row(value, operator, *all, query)
            }
            _ => self.node(expr),
        }
    }

    pub(super) fn quantifier(&mut self, operator: &str, all: bool) -> Result<()> {
        self.operator(operator)?;
        self.put(if all { "ALL (" } else { "ANY (" });
        Ok(())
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
        let is_total = inner.family().is_some_and(|from| always_casts(&from, ty));
        Ok(match family {
            Some(family) if inner.is_constant() && ty.array => {
                Class::Array(Box::new(Class::constant(family, late)))
            }
            Some(family) if inner.is_constant() => Class::constant(family, late),
            family if is_total && inner.cannot_fail() => Class::Column(family),
            family if is_total => Class::Other(family),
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
        // A gate would evaluate what the arms before it might have spared.
        let gates = self.block.gates.take();
        self.put("CASE ");
        let subject = operand.map(|operand| self.operand(operand)).transpose()?;
        let mut is_total = true;
        let mut choices = Vec::new();
        for (when, then) in arms {
            self.put(" WHEN ");
            let test = self.operand(when)?;
            is_total &= match &subject {
                Some(subject) => self.compared(subject, &test),
                None => test.is_safe_test(),
            };
            self.put(" THEN ");
            choices.push(self.expr(then)?);
        }
        self.put(if otherwise.is_some() { " ELSE " } else { "" });
        choices.extend(self.exprs(otherwise)?);
        self.put(" END");
        self.block.gates = gates;
        Ok(self.choice(&choices, is_total))
    }
}
