//! Finds the overload of a built-in function or operator that a call means. An argument of `None`
//! is an untyped literal, NULL or parameter.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::call::Call;
use super::candidate::{Candidate, is_word};
use super::choice::choose;
use super::table::Overload;
use super::{
    arithmetic, arrays, bytes, date_building, date_fields, date_printing, date_reading, dates,
    encodings, format, intervals, json, json_building, json_editing, json_rows, like, math,
    number_formats, number_reading, periods, regexp, sizes, text, trigonometry, variadic,
    whole_numbers,
};
use crate::error::{Result, SqlError, SqlState};
use crate::value::Type;

const FAMILIES: &[&[Overload]] = &[
    arithmetic::OVERLOADS,
    arrays::OVERLOADS,
    bytes::OVERLOADS,
    date_building::OVERLOADS,
    date_fields::OVERLOADS,
    date_printing::OVERLOADS,
    date_reading::OVERLOADS,
    dates::OVERLOADS,
    encodings::OVERLOADS,
    format::OVERLOADS,
    intervals::OVERLOADS,
    json::OVERLOADS,
    json_building::OVERLOADS,
    json_editing::OVERLOADS,
    like::OVERLOADS,
    math::OVERLOADS,
    number_formats::OVERLOADS,
    number_reading::OVERLOADS,
    periods::OVERLOADS,
    regexp::OVERLOADS,
    regexp::occurrences::OVERLOADS,
    sizes::OVERLOADS,
    text::OVERLOADS,
    trigonometry::OVERLOADS,
    variadic::OVERLOADS,
    whole_numbers::OVERLOADS,
];

/// The functions that return rows. Each overload gives the type of one row, and its kernel returns
/// an array of them.
const ROW_FAMILIES: &[&[Overload]] = &[arrays::ROWS, json_rows::ROWS, regexp::ROWS];

type Catalog = BTreeMap<&'static str, Vec<Overload>>;

static CATALOG: LazyLock<Catalog> = LazyLock::new(|| by_name(FAMILIES, |overload| overload));
static ROWS: LazyLock<Catalog> = LazyLock::new(|| by_name(ROW_FAMILIES, Overload::internal));

fn by_name(families: &[&[Overload]], finish: fn(Overload) -> Overload) -> Catalog {
    let mut catalog = Catalog::new();
    for overload in families.iter().copied().flatten() {
        for name in overload.names.split(' ') {
            let each = overload.each.chunks(1).map(|kind| finish(overload.each(kind)));
            catalog.entry(name).or_default().extend(each);
        }
    }
    catalog
}

/// The call of the function `name` that Postgres would choose.
pub fn function(name: &str, arguments: &[Option<Type>]) -> Result<Call> {
    function_in(&CATALOG, name, arguments)
}

/// Whether [`rows_function`] knows the name.
pub fn returns_rows(name: &str) -> bool {
    ROWS.contains_key(name)
}

/// The call of a function that returns rows, which gives them as an array.
pub fn rows_function(name: &str, arguments: &[Option<Type>]) -> Result<Call> {
    let call = function_in(&ROWS, name, arguments)?;
    Ok(Call { returns: Type::array_of(call.returns.clone()), ..call })
}

/// The name of the only column of such a function, if it is not the function's own.
pub fn rows_column(name: &str) -> Option<&'static str> {
    (returns_rows(name) && name.contains("_array_elements")).then_some("value")
}

fn function_in(catalog: &Catalog, name: &str, arguments: &[Option<Type>]) -> Result<Call> {
    let outcome =
        if is_word(name) { resolve(catalog, name, arguments) } else { Err(Failure::Missing) };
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
    let outcome =
        if is_word(symbol) { Err(Failure::Missing) } else { resolve(&CATALOG, symbol, arguments) };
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

pub(super) fn type_name(argument: &Option<Type>) -> String {
    argument.as_ref().map_or_else(|| "unknown".to_owned(), Type::to_string)
}

enum Failure {
    Missing,
    Ambiguous,
    /// Postgres may have an overload for an argument's type that has no kernel here.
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

fn resolve(catalog: &Catalog, name: &str, arguments: &[Option<Type>]) -> Result<Call, Failure> {
    let (&name, overloads) = catalog.get_key_value(name).ok_or(Failure::Missing)?;
    let candidates: Vec<Candidate> =
        overloads.iter().filter_map(|overload| Candidate::new(overload, arguments)).collect();
    if candidates.is_empty() {
        let foreign = arguments
            .iter()
            .flatten()
            .any(|ty| matches!(ty, Type::Other(_) | Type::System(_) | Type::Bit | Type::Varbit));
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
        let Some(ty) = given else { continue };
        let is_padded = match ty {
            Type::Other(engine) if engine.name == "bpchar" => true,
            Type::Other(engine) if engine.name != "char" && (matches_pattern || searches) => {
                return Err(Failure::EngineType);
            }
            _ => *ty == Type::Bpchar,
        };
        if is_padded && position == 0 && (matches_pattern || name == "octet_length") {
            *taken = ty.clone();
        }
    }
    Ok(())
}
