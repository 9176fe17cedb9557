//! Which functions, operators and casts cannot fail, whatever is in a row.
//!
//! Such an expression of safe values is as safe as a column: it needs no guard, so it keeps its
//! statistics and its index. Many that look harmless are left out. `md5` fails under FIPS,
//! `date_trunc` of a `timestamptz` fails at the start of the range, and a `date` may be too late
//! for a `timestamp`.

use pactgate_sql::syntax::Kind;
use pactgate_sql::syntax::ast::{Call, Expr, ExprKind, TypeName};

use super::Writer;
use super::safety::{Class, Family};

/// PostgreSQL allocates at most 1 GB at once. A query must not be able to reach that by building a
/// long text for chosen rows, so no step may need more than this many times a stored value's size.
const MAX_GROWTH: usize = 8;
/// How many times its input's size each of these steps allocates.
const TRIMMING: usize = 8;
const CHANGING_CASE: usize = 4;
const CONCATENATING: usize = 1;
/// The most bytes in a literal that counts for nothing there.
const SHORT_LITERAL: usize = 100;

/// Functions whose result is no longer than their first argument.
const SHORTENING: [&str; 8] =
    ["btrim", "ltrim", "rtrim", "left", "right", "substr", "substring", "split_part"];
const DATE_FIELDS: [&str; 12] = [
    "century", "decade", "year", "isoyear", "quarter", "month", "week", "day", "dow", "isodow",
    "doy", "epoch",
];
const TIME_FIELDS: [&str; 3] = ["hour", "minute", "second"];

/// The result of an operation on `inputs`. If `is_total`, the operation itself cannot fail.
fn result(family: Family, is_total: bool, inputs: &[Class]) -> Class {
    if inputs.iter().all(Class::is_constant) {
        Class::constant(family, true)
    } else if is_total && inputs.iter().all(Class::cannot_fail) {
        Class::Column(Some(family))
    } else {
        Class::Other(Some(family))
    }
}

/// The family to which PostgreSQL brings all of these, if it does so by no more than widening.
fn common_family(choices: &[Class]) -> Option<Family> {
    let mut common: Option<Family> = None;
    for choice in choices {
        if !matches!(choice, Class::Untyped | Class::Open(_) | Class::Number) {
            let family = choice.family()?;
            common = Some(match common {
                Some(known) => wider(known, family)?,
                None => family,
            });
        }
    }
    let is_open = choices.iter().any(|choice| matches!(choice, Class::Open(_)));
    match (common, choices.contains(&Class::Number)) {
        (None | Some(Family::Integer | Family::Numeric), true) => Some(Family::Numeric),
        (Some(family @ Family::Float), true) | (Some(family), false) => Some(family),
        (Some(_), true) => None,
        (None, false) => (!is_open).then_some(Family::Text(None)),
    }
}

fn wider(one: Family, other: Family) -> Option<Family> {
    match (one, other) {
        (Family::Integer, wide @ (Family::Numeric | Family::Float))
        | (wide @ (Family::Numeric | Family::Float), Family::Integer)
        | (Family::Text(None), wide @ Family::Text(_))
        | (wide @ Family::Text(_), Family::Text(None)) => Some(wide),
        (one, other) => (one == other).then_some(one),
    }
}

/// The family of a text that is made of these, if all are texts whose collations agree.
fn text_family(texts: &[Class]) -> Option<Family> {
    let is_text =
        |class: &Class| *class == Class::Untyped || matches!(class.family(), Some(Family::Text(_)));
    common_family(texts).filter(|_| texts.iter().all(is_text))
}

fn is_exact(class: &Class) -> bool {
    *class == Class::Number || class.family().is_some_and(|family| family.is_exact())
}

/// Whether every value of the family can be cast to the type.
pub(super) fn always_casts(from: &Family, to: &TypeName) -> bool {
    let is_printed = match from {
        Family::Named(name) => name == "uuid",
        Family::Interval => false,
        _ => true,
    };
    let is_total = match to.name.as_str() {
        // A cast to `varchar(n)` cuts a long text short.
        "text" | "varchar" => is_printed,
        _ if !to.modifiers.is_empty() => false,
        "int4" => *from == Family::Bool,
        "int8" | "float4" => *from == Family::Integer,
        "float8" => matches!(from, Family::Integer | Family::Float),
        "numeric" => from.is_exact(),
        "date" => from.is_moment(),
        _ => false,
    };
    is_total && to.is_built_in() && !to.array
}

/// The family of the rows of `generate_series` between two moments.
pub(super) fn series_family(ends: [&Class; 2]) -> Option<Family> {
    let typed = ends.into_iter().filter(|end| **end != Class::Untyped);
    let families: Vec<Family> =
        typed.map(|end| end.family().filter(Family::is_moment)).collect::<Option<_>>()?;
    let is_local =
        families.contains(&Family::Timestamp) && !families.contains(&Family::TimestampTz);
    (!families.is_empty()).then_some(if is_local { Family::Timestamp } else { Family::TimestampTz })
}

impl Writer<'_> {
    /// Whichever of `choices` is picked by `COALESCE`, `CASE` or the like. If `is_total`, picking
    /// cannot fail.
    pub(super) fn choice(&mut self, choices: &[Class], is_total: bool) -> Class {
        let Some(family) = common_family(choices) else { return Class::UNKNOWN };
        choices.iter().for_each(|choice| self.typed_as(choice, &family));
        if is_total && choices.iter().all(Class::cannot_fail) {
            Class::Column(Some(family))
        } else {
            Class::Other(Some(family))
        }
    }

    /// The result of a built-in function.
    pub(super) fn function_result(&mut self, call: &Call, arguments: &[Class]) -> Class {
        let name = call.name.as_str();
        let is_shared =
            call.schema.is_none() && self.context.vocabulary.extension_functions.contains(name);
        if is_shared || !call.is_plain() {
            return Class::UNKNOWN;
        }
        if let ("lower" | "upper", [open @ Class::Open(_)]) = (name, arguments) {
            self.typed_as(open, &Family::Text(None));
            return Class::constant(Family::Text(None), true);
        }
        let Some(family) = function_family(name, arguments) else { return Class::UNKNOWN };
        // A literal is read only where it matters, since the rewrite is then kept for its value.
        let is_total = arguments.iter().all(Class::cannot_fail)
            && !arguments.iter().all(Class::is_constant)
            && self.is_total(call, arguments);
        result(family, is_total, arguments)
    }

    /// Whether a call that has a [`function_family`] gives a result for all of its inputs.
    fn is_total(&self, call: &Call, arguments: &[Class]) -> bool {
        let written: Vec<&Expr> = call.arguments.iter().map(|argument| &argument.value).collect();
        // A search fails under a nondeterministic collation, which the default one never is.
        let can_search = || arguments.get(..2).and_then(text_family) == Some(Family::Text(None));
        let moment = arguments.last().and_then(Class::family);
        match (call.name.as_str(), written.as_slice()) {
            ("lower" | "upper", [text]) => self.always_changes_case(text),
            ("btrim" | "ltrim" | "rtrim", texts) => {
                texts.iter().all(|text| self.fits(text, TRIMMING))
            }
            ("length" | "char_length" | "character_length" | "octet_length" | "date", _)
            | ("left" | "right" | "substr" | "substring", [_, _]) => true,
            // A number as written has no sign.
            ("substr" | "substring", [_, _, length]) => {
                matches!(length.kind, ExprKind::Literal(Kind::Number))
            }
            ("strpos" | "position", _) => can_search(),
            ("split_part", [_, _, field]) => can_search() && self.is_positive(field),
            ("extract", [unit, _]) if moment == Some(Family::Date) => {
                self.is_unit(unit, &DATE_FIELDS)
            }
            ("extract" | "date_part", [unit, _]) if moment != Some(Family::Date) => {
                self.is_unit(unit, &DATE_FIELDS) || self.is_unit(unit, &TIME_FIELDS)
            }
            ("date_trunc", [unit, _]) if moment == Some(Family::Timestamp) => {
                self.is_unit(unit, &["day"]) || self.is_unit(unit, &TIME_FIELDS)
            }
            _ => false,
        }
    }

    /// The result of `expr`, an operator that is no comparison.
    pub(super) fn operator_result(&self, expr: &Expr, operands: &[Class; 2]) -> Class {
        let ExprKind::Infix(_, operator, written_right) = &expr.kind else { return Class::UNKNOWN };
        let [left, right] = operands;
        let is_integer = |class: &Class| class.family() == Some(Family::Integer);
        let safe = match operator.as_str() {
            _ if operands.iter().all(Class::is_constant) => None,
            _ if !operands.iter().all(Class::cannot_fail) => None,
            "||" => {
                let texts: Vec<Class> =
                    operands.iter().filter(|class| !is_integer(class)).cloned().collect();
                text_family(&texts).filter(|_| !texts.is_empty() && self.fits(expr, CONCATENATING))
            }
            "/" | "%" if is_integer(left) && self.is_positive(written_right) => {
                Some(Family::Integer)
            }
            _ => None,
        };
        safe.map_or_else(
            || Class::arithmetic(left, operator, right),
            |family| Class::Column(Some(family)),
        )
    }

    fn is_positive(&self, number: &Expr) -> bool {
        matches!(number.kind, ExprKind::Literal(Kind::Number))
            && self.context.reader.literal(number.at).parse::<i64>().is_ok_and(|value| value > 0)
    }

    fn is_unit(&self, unit: &Expr, units: &[&str]) -> bool {
        let word = match &unit.kind {
            ExprKind::Text(word) => word.as_str(),
            ExprKind::Literal(Kind::String) => self.context.reader.literal(unit.at),
            _ => return false,
        };
        units.iter().any(|known| known.eq_ignore_ascii_case(word))
    }

    /// Whether `lower`, `upper` or `ILIKE` cannot fail on a safe text.
    pub(super) fn always_changes_case(&self, text: &Expr) -> bool {
        !self.context.vocabulary.case_can_fail && self.fits(text, CHANGING_CASE)
    }

    /// Whether a step that allocates `growth` times the size of `text` keeps to [`MAX_GROWTH`].
    fn fits(&self, text: &Expr, growth: usize) -> bool {
        self.stored_parts(text).is_some_and(|parts| parts * growth <= MAX_GROWTH)
    }

    /// At most how many times a stored value's size a safe text has, unless the client chooses it.
    fn stored_parts(&self, text: &Expr) -> Option<usize> {
        let longer = |most: usize, choice: &Expr| Some(most.max(self.stored_parts(choice)?));
        match &text.kind {
            ExprKind::Null | ExprKind::Literal(Kind::Number) => Some(0),
            ExprKind::Literal(Kind::String) => {
                (self.context.reader.literal(text.at).len() <= SHORT_LITERAL).then_some(0)
            }
            ExprKind::Name(parts) => self.field_named(parts)?.id.map(|_| 1),
            ExprKind::Cast(value, ty) if ty.modifiers.is_empty() => self.stored_parts(value),
            ExprKind::Infix(left, operator, right) if operator == "||" => {
                Some(self.stored_parts(left)? + self.stored_parts(right)?)
            }
            ExprKind::Call(call) => {
                // In the other case a letter can take more bytes, or be several letters.
                let growth = match call.name.as_str() {
                    "lower" => 2,
                    "upper" => 3,
                    name => SHORTENING.contains(&name).then_some(1)?,
                };
                self.stored_parts(&call.arguments.first()?.value).map(|parts| parts.max(1) * growth)
            }
            ExprKind::Special(_, choices) => choices.iter().try_fold(1, longer),
            ExprKind::Case { arms, otherwise, .. } => {
                arms.iter().map(|(_, then)| then).chain(otherwise.as_deref()).try_fold(1, longer)
            }
            _ => None,
        }
    }
}

/// The family of a built-in function's result, where these arguments settle it.
fn function_family(name: &str, arguments: &[Class]) -> Option<Family> {
    let texts = |count: usize| text_family(arguments.get(..count)?);
    let moment = arguments.last().and_then(Class::family).filter(Family::is_moment);
    match (name, arguments) {
        ("lower" | "upper" | "md5", [_]) | ("btrim" | "ltrim" | "rtrim", [_] | [_, _]) => {
            text_family(arguments)
        }
        ("length" | "char_length" | "character_length" | "octet_length", [_])
        | ("strpos" | "position", [_, _]) => text_family(arguments).map(|_| Family::Integer),
        ("left" | "right" | "substr" | "substring", [_, count]) if is_exact(count) => texts(1),
        ("substr" | "substring", [_, from, length]) if is_exact(from) && is_exact(length) => {
            texts(1)
        }
        ("split_part", [_, _, field]) if is_exact(field) => texts(2),
        ("date", [_]) => moment.map(|_| Family::Date),
        ("extract", [Class::Untyped, _]) => moment.map(|_| Family::Numeric),
        ("date_part", [Class::Untyped, _]) => moment.map(|_| Family::Float),
        ("date_trunc", [Class::Untyped, _]) => {
            moment.map(|family| if family == Family::Date { Family::TimestampTz } else { family })
        }
        _ => None,
    }
}
