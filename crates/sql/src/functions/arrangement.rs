//! Puts a call's arguments in the order of its parameters, when some have names, and spreads an
//! array that is passed as `VARIADIC`.

use super::call::{Call, Notation, mistyped};
use super::overloads::function;
use crate::error::{Result, SqlError, SqlState};
use crate::syntax::ast;
use crate::value::{Type, Value};

/// A parameter's name, and its default if it has one.
type Parameter = (&'static str, Option<&'static str>);

/// The functions that take `VARIADIC`, by the names that such calls have in a plan.
const SPREAD: [&str; 13] = [
    "variadic concat",
    "variadic concat_ws",
    "variadic format",
    "variadic num_nulls",
    "variadic num_nonnulls",
    "variadic json_build_array",
    "variadic jsonb_build_array",
    "variadic json_build_object",
    "variadic jsonb_build_object",
    "variadic json_extract_path",
    "variadic jsonb_extract_path",
    "variadic json_extract_path_text",
    "variadic jsonb_extract_path_text",
];

/// What to pass to a function, and how to find the overload that takes it.
pub struct Arrangement {
    /// What each parameter gets.
    pub slots: Vec<Slot>,
    /// Takes the function's name, and the types of what is in `slots`.
    pub resolve: fn(&str, &[Option<Type>]) -> Result<Call>,
}

/// What one parameter gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// The written argument with this index.
    Given(usize),
    /// This text, as a literal without a type.
    Default(&'static str),
}

/// Postgres 15 names the parameters of few functions.
fn parameters(function: &str) -> Vec<Parameter> {
    let required = |names: &'static str| names.split(' ').map(|name| (name, None::<&'static str>));
    match function {
        "make_interval" => required("years months weeks days hours mins secs")
            .map(|(name, _)| (name, Some("0")))
            .collect(),
        "make_date" => required("year month day").collect(),
        "make_time" => required("hour min sec").collect(),
        "make_timestamp" => required("year month mday hour min sec").collect(),
        "make_timestamptz" => required("year month mday hour min sec timezone").collect(),
        "parse_ident" => vec![("str", None), ("strict", Some("true"))],
        "jsonb_set" => required("jsonb_in path replacement")
            .chain([("create_if_missing", Some("true"))])
            .collect(),
        "jsonb_insert" => {
            required("jsonb_in path replacement").chain([("insert_after", Some("false"))]).collect()
        }
        _ => Vec::new(),
    }
}

/// Arranges the arguments of a call of the built-in function `name`.
pub fn arrange(name: &str, arguments: &[ast::Argument]) -> Result<Arrangement> {
    let positional = arguments.iter().take_while(|argument| argument.name.is_none()).count();
    let mut slots = Vec::from_iter((0..positional).map(Slot::Given));
    let mut named: Vec<(&str, usize)> = Vec::new();
    for (index, argument) in arguments.iter().enumerate().skip(positional) {
        let mistake = match argument.name.as_deref() {
            None => "positional argument cannot follow named argument".to_owned(),
            Some(name) if named.iter().any(|(earlier, _)| *earlier == name) => {
                format!("argument name \"{name}\" used more than once")
            }
            Some(name) => {
                named.push((name, index));
                continue;
            }
        };
        return Err(SqlError::new(SqlState::SYNTAX_ERROR, mistake));
    }
    if named.is_empty() {
        let spreads = arguments.last().is_some_and(|argument| argument.variadic);
        return Ok(Arrangement { slots, resolve: if spreads { spreading } else { function } });
    }
    let undefined = || {
        let message = format!("function {name} with these named arguments does not exist");
        SqlError::new(SqlState::UNDEFINED_FUNCTION, message)
    };
    for (parameter, default) in parameters(name).into_iter().skip(positional) {
        match (named.iter().position(|(given, _)| *given == parameter), default) {
            (Some(found), _) => slots.push(Slot::Given(named.swap_remove(found).1)),
            (None, Some(default)) => slots.push(Slot::Default(default)),
            (None, None) => break,
        }
    }
    if named.is_empty() { Ok(Arrangement { slots, resolve: function }) } else { Err(undefined()) }
}

/// The call whose last argument is an array of the remaining ones.
fn spreading(name: &str, arguments: &[Option<Type>]) -> Result<Call> {
    let label = SPREAD.into_iter().find(|label| label.strip_prefix("variadic ") == Some(name));
    let (Some(label), Some((last, fixed))) = (label, arguments.split_last()) else {
        return function(name, arguments);
    };
    let element = match last {
        None if name.contains("extract_path") => Some(Type::Text),
        _ => last.as_ref().and_then(Type::element).cloned(),
    };
    if element.is_none() {
        let message = "VARIADIC argument must be an array";
        return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message));
    }
    let mut call = function(name, &[fixed, &[element]].concat())?;
    if let Some(last) = call.arguments.last_mut() {
        *last = Type::array_of(last.clone());
    }
    Ok(Call {
        notation: Notation::Internal(label),
        can_fail: true,
        row: spread,
        batch: None,
        ..call
    })
}

fn spread(args: &[Value], call: &Call) -> Result<Value> {
    let label = call.label();
    let name = label.trim_start_matches("variadic ");
    let (Some((last, fixed)), Some((Type::Array(element), fixed_types))) =
        (args.split_last(), call.arguments.split_last())
    else {
        return Err(mistyped(call));
    };
    let items: &[Value] = match last {
        Value::Array(items) => items,
        _ if name == "format" => &[],
        _ => return Ok(Value::Null),
    };
    let types = |count: usize| {
        fixed_types.iter().chain(std::iter::repeat_n(element.as_ref(), count)).cloned()
    };
    let plain = function(name, &Vec::from_iter(types(1).map(Some)))?;
    let values = [fixed, items].concat();
    if !plain.takes_nulls && values.iter().any(Value::is_null) {
        return Ok(Value::Null);
    }
    let arguments = types(items.len()).collect();
    (plain.row)(&values, &Call { arguments, notation: plain.notation, ..call.clone() })
}
