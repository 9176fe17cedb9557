//! Functions that one PostgreSQL database has of its own. They have no kernel: only it runs them.

use std::sync::Arc;

use super::call::{Call, Notation, mistyped};
use super::choice::{Contender, choose};
use super::overloads::type_name;
use crate::error::{Result, SqlError, SqlState};
use crate::value::Type;

/// One overload of a function, as `pg_proc` has it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EngineFunction {
    /// Its schema.
    pub schema: String,
    /// Its exact name.
    pub name: String,
    /// What it takes.
    pub parameters: Vec<EngineParameter>,
    /// How many of the last parameters have defaults.
    pub optional: usize,
    /// Its result's type; for a domain, the type beneath.
    pub returns: Type,
    /// Whether its result may depend on the time zone of the session that calls it.
    pub reads_zone: bool,
    /// Why a rule cannot call it.
    pub obstacle: Option<Obstacle>,
}

/// A parameter of an [`EngineFunction`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EngineParameter {
    /// Its type; for a domain, the type beneath.
    pub ty: Type,
    /// The type that picks this overload, as (schema, name).
    pub declared: (String, String),
}

/// Why a rule cannot call an [`EngineFunction`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Obstacle {
    /// Its last parameter is `VARIADIC`.
    Variadic,
    /// A parameter is of a pseudo-type, such as `anyelement`.
    Polymorphic,
    /// It is an aggregate, a window function or a procedure.
    NotPlain,
    /// It returns a set.
    ReturnsRows,
    /// It returns a pseudo-type, such as `void` or `record`.
    ReturnsNoValue,
    /// It is `VOLATILE`.
    Volatile,
    /// The engine's login may not call it.
    Forbidden,
    /// Its source has a date. PostgreSQL may read that once, in any client's time zone.
    HasDate,
}

impl EngineFunction {
    fn has_room_for(&self, arguments: usize) -> bool {
        arguments + self.optional >= self.parameters.len()
            && (arguments <= self.parameters.len() || self.obstacle == Some(Obstacle::Variadic))
    }

    fn signature(&self) -> String {
        let types = self.parameters.iter().map(|parameter| parameter.ty.to_string());
        format!("{}.{}({})", self.schema, self.name, Vec::from_iter(types).join(", "))
    }

    fn check(&self) -> Result<()> {
        const WRAP: &str = "call it from a function that has fixed types and returns one value";
        let Some(obstacle) = self.obstacle else { return Ok(()) };
        let (reason, hint) = match obstacle {
            Obstacle::Variadic => ("it is variadic", WRAP),
            Obstacle::Polymorphic => ("it is polymorphic", WRAP),
            Obstacle::NotPlain => ("it is an aggregate, a window function or a procedure", WRAP),
            Obstacle::ReturnsRows => ("it returns a set", WRAP),
            Obstacle::ReturnsNoValue => ("it returns no value of a fixed type", WRAP),
            Obstacle::Volatile => (
                "it is volatile",
                "a rule must decide the same way each time; if it does, declare it STABLE",
            ),
            Obstacle::Forbidden => (
                "the engine's login may not execute it",
                "grant that login EXECUTE on the function, and USAGE on its schema",
            ),
            Obstacle::HasDate => (
                "a date in its source could be read in a client's time zone",
                "fix its zone, with `ALTER FUNCTION ... SET TimeZone = 'UTC'`",
            ),
        };
        let message = format!("a rule cannot call {}: {reason}", self.signature());
        Err(SqlError::new(SqlState::NOT_IN_ENGINE, message).with_hint(hint))
    }
}

struct Candidate<'a> {
    function: &'a Arc<EngineFunction>,
    converts: &'a dyn Fn(&Type, &Type) -> bool,
}

impl Contender for Candidate<'_> {
    fn parameter(&self, position: usize) -> Option<Type> {
        self.function.parameters.get(position).map(|parameter| parameter.ty.clone())
    }

    fn accepts(&self, arguments: &[Option<Type>]) -> bool {
        arguments.iter().zip(&self.function.parameters).all(|(argument, parameter)| {
            let to = &parameter.ty;
            // Postgres also turns text into `char(n)` and `name` without being asked.
            let is_text = matches!(to, Type::Other(other)
                if other.textual && other.schema == "pg_catalog");
            argument.as_ref().is_none_or(|from| {
                from.coerces_to(to) || is_text && *from == Type::Text || (self.converts)(from, to)
            })
        })
    }
}

/// The call of the one of `overloads` that Postgres would choose. `converts` names further pairs of
/// an argument's type and a parameter's that the caller can convert.
pub fn engine_function<'a>(
    name: &str,
    overloads: &'a [Arc<EngineFunction>],
    arguments: &[Option<Type>],
    converts: &'a dyn Fn(&Type, &Type) -> bool,
) -> Result<Call> {
    let is_open = |candidate: &Candidate<'a>| {
        matches!(candidate.function.obstacle, Some(Obstacle::Variadic | Obstacle::Polymorphic))
    };
    let fitting = overloads.iter().filter(|function| function.has_room_for(arguments.len()));
    let (open, mut candidates): (Vec<Candidate<'a>>, Vec<Candidate<'a>>) =
        fitting.map(|function| Candidate { function, converts }).partition(is_open);
    candidates.retain(|candidate| candidate.accepts(arguments));
    // Only an exact match is sure to beat an overload that takes any types.
    let is_exact =
        |candidate: &Candidate<'a>| candidate.count(arguments, Type::same_kind) == arguments.len();
    if let Some(rival) = open.first().filter(|_| !candidates.iter().any(is_exact)) {
        rival.function.check()?;
    }
    let problem = if candidates.is_empty() { "does not exist" } else { "is not unique" };
    let Some(Candidate { function, .. }) = choose(candidates, arguments, false) else {
        let types = Vec::from_iter(arguments.iter().map(type_name)).join(", ");
        let known = Vec::from_iter(overloads.iter().map(|function| function.signature()));
        let message = format!("function {name}({types}) {problem}");
        let hint = format!("cast the arguments to fit {}", known.join(" or "));
        return Err(SqlError::new(SqlState::NOT_IN_ENGINE, message).with_hint(hint));
    };
    function.check()?;
    let types = function.parameters.iter().take(arguments.len());
    let call = Call::new(
        Notation::Engine(Arc::clone(function)),
        types.map(|parameter| parameter.ty.clone()).collect(),
        function.returns.clone(),
        |_, call| Err(mistyped(call)),
    );
    Ok(Call { has_kernel: false, takes_nulls: true, ..call })
}
