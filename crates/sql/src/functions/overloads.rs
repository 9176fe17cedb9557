//! Finds the overload of a built-in function or operator that a call means. An argument of `None`
//! is an untyped literal, NULL or parameter.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::arguments::is_opaque;
use super::call::{Call, Notation};
use super::choice::{Contender, choose};
use super::table::{Kind, Overload};
use super::{
    arithmetic, arrays, date_fields, date_formats, dates, encodings, format, intervals, json, like,
    math, number_formats, regexp, text, variadic,
};
use crate::error::{Result, SqlError, SqlState};
use crate::value::Type;

const FAMILIES: &[&[Overload]] = &[
    arithmetic::OVERLOADS,
    arrays::OVERLOADS,
    date_fields::OVERLOADS,
    date_formats::OVERLOADS,
    dates::OVERLOADS,
    encodings::OVERLOADS,
    intervals::OVERLOADS,
    json::OVERLOADS,
    like::OVERLOADS,
    math::OVERLOADS,
    number_formats::OVERLOADS,
    regexp::OVERLOADS,
    text::OVERLOADS,
    variadic::OVERLOADS,
    format::OVERLOADS,
];

static CATALOG: LazyLock<BTreeMap<&'static str, Vec<Overload>>> = LazyLock::new(|| {
    let mut catalog: BTreeMap<&'static str, Vec<Overload>> = BTreeMap::new();
    for overload in FAMILIES.iter().copied().flatten() {
        for name in overload.names.split(' ') {
            catalog
                .entry(name)
                .or_default()
                .extend(overload.each.chunks(1).map(|kind| overload.each(kind)));
        }
    }
    catalog
});

/// The call of the function `name` that Postgres would choose.
pub fn function(name: &str, arguments: &[Option<Type>]) -> Result<Call> {
    let outcome = if is_word(name) { resolve(name, arguments) } else { Err(Failure::Missing) };
    outcome.map_err(|failure| {
        let types: Vec<String> = arguments.iter().map(type_name).collect();
        let call = format!("function {name}({})", types.join(", "));
        match failure {
            Failure::Missing => undefined(format!("{call} does not exist"), "function"),
            Failure::Ambiguous => ambiguous(format!("{call} is not unique"), "function"),
            Failure::EngineType => engine_type(&call),
        }
    })
}

/// The call of the operator `symbol` that Postgres would choose. With one argument it is a prefix.
pub fn operator(symbol: &str, arguments: &[Option<Type>]) -> Result<Call> {
    let outcome = if is_word(symbol) { Err(Failure::Missing) } else { resolve(symbol, arguments) };
    outcome.map_err(|failure| {
        let mut words: Vec<String> = arguments.iter().map(type_name).collect();
        words.insert(words.len().saturating_sub(1), symbol.to_owned());
        let call = words.join(" ");
        match failure {
            Failure::Missing => undefined(format!("operator does not exist: {call}"), "operator"),
            Failure::Ambiguous => ambiguous(format!("operator is not unique: {call}"), "operator"),
            Failure::EngineType => engine_type(&format!("operator {call}")),
        }
    })
}

pub fn has_function(name: &str) -> bool {
    is_word(name) && CATALOG.contains_key(name)
}

pub fn function_names() -> impl Iterator<Item = &'static str> {
    CATALOG.keys().copied().filter(|name| is_word(name))
}

fn is_word(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
}

pub(super) fn type_name(argument: &Option<Type>) -> String {
    argument.as_ref().map_or_else(|| "unknown".to_owned(), Type::to_string)
}

enum Failure {
    Missing,
    Ambiguous,
    /// The engine may have an overload of its own for an argument's type.
    EngineType,
}

const CAST_HINT: &str = "You might need to add explicit type casts.";

fn undefined(message: String, noun: &str) -> SqlError {
    SqlError::new(SqlState::UNDEFINED_FUNCTION, message)
        .with_hint(format!("No {noun} matches the given name and argument types. {CAST_HINT}"))
}

fn ambiguous(message: String, noun: &str) -> SqlError {
    SqlError::new(SqlState::AMBIGUOUS_FUNCTION, message)
        .with_hint(format!("Could not choose a best candidate {noun}. {CAST_HINT}"))
}

fn engine_type(call: &str) -> SqlError {
    SqlError::unsupported(call).with_hint("Cast the argument to a built-in type, such as text.")
}

fn resolve(name: &str, arguments: &[Option<Type>]) -> Result<Call, Failure> {
    let (&name, overloads) = CATALOG.get_key_value(name).ok_or(Failure::Missing)?;
    let candidates: Vec<Candidate> =
        overloads.iter().filter_map(|overload| Candidate::new(overload, arguments)).collect();
    if candidates.is_empty() {
        let foreign = arguments.iter().flatten().any(|ty| matches!(ty, Type::Other(_)));
        return Err(if foreign { Failure::EngineType } else { Failure::Missing });
    }
    let chosen = choose(candidates, arguments, !is_word(name)).ok_or(Failure::Ambiguous)?;
    let mut call = chosen.into_call(name);
    keep_text_variants(name, arguments, &mut call)?;
    Ok(call)
}

/// `char(n)` and `citext` have overloads of their own, which answer differently from `text`'s:
/// the first sees its padding, and the second ignores case.
fn keep_text_variants(name: &str, given: &[Option<Type>], call: &mut Call) -> Result<(), Failure> {
    let matches_pattern = name.starts_with(['~', '!']);
    let searches = name.starts_with("regexp_")
        || matches!(name, "strpos" | "replace" | "split_part" | "translate");
    for (position, (given, taken)) in given.iter().zip(&mut call.arguments).enumerate() {
        let Some(ty @ Type::Other(engine)) = given else { continue };
        if engine.name != "bpchar" {
            if engine.name != "char" && (matches_pattern || searches) {
                return Err(Failure::EngineType);
            }
        } else if position == 0 && (matches_pattern || name == "octet_length") {
            *taken = ty.clone();
        }
    }
    Ok(())
}

/// An overload that the arguments can be coerced to.
struct Candidate {
    overload: Overload,
    /// The parameter that takes each argument.
    kinds: Vec<Kind>,
    /// The type to which each argument is coerced.
    types: Vec<Type>,
    common: Type,
}

impl Candidate {
    fn new(overload: &Overload, arguments: &[Option<Type>]) -> Option<Self> {
        let declared = overload.parameters;
        let count = arguments.len();
        if count + overload.optional < declared.len()
            || (count > declared.len() && !overload.variadic)
        {
            return None;
        }
        let kinds: Vec<Kind> = (0..count)
            .map(|position| {
                declared.get(position).or(declared.last()).map(|&kind| settle(kind, overload))
            })
            .collect::<Option<_>>()?;
        let common = common_type(&kinds, arguments)?;
        let types = kinds
            .iter()
            .zip(arguments)
            .map(|(&kind, argument)| coerced(kind, argument.as_ref(), &common))
            .collect::<Option<_>>()?;
        Some(Self { overload: *overload, kinds, types, common })
    }

    fn into_call(self, name: &'static str) -> Call {
        let Self { overload, types, common, .. } = self;
        let notation = if overload.keyword {
            Notation::Keyword(name)
        } else if is_word(name) {
            Notation::Function(name)
        } else {
            Notation::Operator(name)
        };
        let foreign = types.iter().any(|ty| matches!(ty, Type::Other(_)));
        let can_fail = overload.can_fail || foreign || is_opaque(&common);
        let returns = match (overload.digits, settle(overload.returns, &overload)) {
            (Some(rule), _) => rule(&types),
            (None, Kind::Array) => Type::array_of(common),
            (None, kind) => kind.concrete().unwrap_or(common),
        };
        Call {
            can_fail,
            takes_nulls: overload.takes_nulls,
            volatile: overload.volatile,
            has_kernel: overload.has_kernel,
            batch: overload.batch,
            ..Call::new(notation, types, returns, overload.row)
        }
    }
}

impl Contender for Candidate {
    fn parameter(&self, position: usize) -> Option<Type> {
        self.kinds.get(position).and_then(|kind| kind.concrete())
    }

    fn accepts(&self, arguments: &[Option<Type>]) -> bool {
        Self::new(&self.overload, arguments).is_some()
    }
}

fn settle(kind: Kind, overload: &Overload) -> Kind {
    match (kind, overload.each) {
        (Kind::Each, &[only]) => only,
        _ => kind,
    }
}

/// The type on which the polymorphic parameters agree: `text` when nothing says otherwise.
fn common_type(kinds: &[Kind], arguments: &[Option<Type>]) -> Option<Type> {
    let mut common: Option<Type> = None;
    for (&kind, argument) in kinds.iter().zip(arguments) {
        let Some(argument) = argument else { continue };
        let ty = match kind {
            Kind::Element if argument.element().is_some() => return None,
            Kind::Common | Kind::Element => argument,
            Kind::Array | Kind::ExactArray => argument.element()?,
            _ => continue,
        };
        common = Some(match common {
            None => ty.clone(),
            Some(earlier) if kind == Kind::ExactArray && !earlier.same_kind(ty) => return None,
            Some(earlier) => earlier.common(ty)?,
        });
    }
    Some(common.unwrap_or(Type::Text))
}

fn coerced(kind: Kind, argument: Option<&Type>, common: &Type) -> Option<Type> {
    match (kind, argument) {
        (Kind::NonArray, Some(Type::Array(_))) => None,
        (Kind::Any | Kind::NonArray, _) => Some(argument.cloned().unwrap_or(Type::Text)),
        (Kind::Common | Kind::Element, _) => Some(common.clone()),
        (Kind::Array | Kind::ExactArray, _) => Some(Type::array_of(common.clone())),
        (Kind::Numeric, Some(ty)) => {
            ty.coerces_to(&Type::Numeric(None)).then(|| Type::Numeric(ty.digits()))
        }
        (_, Some(ty)) => kind.concrete().filter(|parameter| ty.coerces_to(parameter)),
        (_, None) => kind.concrete(),
    }
}
