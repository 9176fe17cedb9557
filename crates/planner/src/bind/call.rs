//! Calls of functions and operators.

use std::sync::Arc;

use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{self, Arrangement, Call, EngineFunction, Slot};
use pactgate_sql::spelling::nearest;
use pactgate_sql::syntax::ast;
use pactgate_sql::value::catalog_types::type_named;
use pactgate_sql::value::{Type, Value};

use super::expr::unsupported;
use super::unify::is_counter;
use super::{Binder, Typed, aggregate, enums, window};

type Resolver = fn(&str, &[Option<Type>]) -> Result<Call>;

/// The functions without arguments that the environment answers.
const OF_THE_CONTEXT: [&str; 6] = [
    "now",
    "transaction_timestamp",
    "statement_timestamp",
    "current_database",
    "current_schema",
    "version",
];

/// The functions whose answer depends on where their first argument, an array, starts.
const READING_BOUNDS: [&str; 5] =
    ["array_dims", "array_lower", "array_position", "array_positions", "array_upper"];

/// The functions that print arguments of any type, and so an array's bounds.
const PRINTING: [&str; 5] = ["concat", "concat_ws", "format", "quote_literal", "quote_nullable"];

/// The functions whose result starts where one of their arguments does.
const KEEPING_BOUNDS: [&str; 8] = [
    "||",
    "array_append",
    "array_cat",
    "array_prepend",
    "array_remove",
    "array_replace",
    "greatest",
    "least",
];

/// Whether the planner has the function itself.
pub(super) fn is_own(call: &ast::Call) -> bool {
    let name = call.name.as_str();
    call.is_built_in()
        && (functions::has_function(name)
            || aggregate::NAMES.contains(&name)
            || window::NAMES.contains(&name)
            || OF_THE_CONTEXT.contains(&name))
}

/// Refuses what only the call of an aggregate or a window function may have.
pub(super) fn check_not_aggregated(call: &ast::Call) -> Result<()> {
    let is_aggregated = call.star || call.distinct || !call.order_by.is_empty();
    if is_aggregated || call.filter.is_some() || call.over.is_some() {
        let message = format!("{} is not an aggregate function", call.name);
        return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
    }
    Ok(())
}

fn types(arguments: &[Typed]) -> Vec<Option<Type>> {
    arguments.iter().map(|argument| argument.ty.clone()).collect()
}

impl Binder<'_> {
    pub(super) fn call(&mut self, call: &ast::Call) -> Result<Typed> {
        let name = call.name.as_str();
        if self.returns_rows(call) {
            return self.listed_rows(call);
        }
        if !is_own(call) {
            return self.foreign_call(call);
        }
        let is_positional =
            call.arguments.iter().all(|argument| argument.name.is_none() && !argument.variadic);
        let is_aggregate = aggregate::NAMES.contains(&name);
        if !is_positional && (is_aggregate || call.over.is_some()) {
            return unsupported(
                "a named or VARIADIC argument of an aggregate or a window function",
            );
        }
        if let Some(over) = &call.over {
            return self.window_call(call, over);
        }
        if is_aggregate || window::NAMES.contains(&name) && call.within_group {
            return self.aggregate_call(call);
        }
        if window::NAMES.contains(&name) {
            let message = format!("window function {name} requires an OVER clause");
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
        }
        check_not_aggregated(call)?;
        let written = call.arguments.iter().map(|argument| &argument.value);
        let arguments = self.exprs(written.clone())?;
        if let Some(collated) = self.under_collation(name, written, &arguments)? {
            return Ok(collated);
        }
        match (name, arguments.as_slice()) {
            (_, []) if OF_THE_CONTEXT.contains(&name) => self.context(name),
            _ if !functions::has_function(name) => Err(undefined(name)),
            _ if !is_positional => self.arranged(call, &arguments),
            ("age", [only]) if !is_counter(only.ty()) => {
                let ty =
                    if *only.ty() == Type::Timestamp { Type::Timestamp } else { Type::TimestampTz };
                let today = self.context("current_date")?;
                let midnight = self.cast(today, &ty)?;
                self.function(name, vec![midnight, only.clone()])
            }
            // `AT LOCAL`: in the session's zone, which is what the cast does.
            ("timezone", [only]) if self.is_client() => match only.ty() {
                Type::Timestamp => self.cast(only.clone(), &Type::TimestampTz),
                Type::TimestampTz => self.cast(only.clone(), &Type::Timestamp),
                other => unsupported(format_args!("AT LOCAL of {other}")),
            },
            _ => self.function(name, arguments),
        }
    }

    /// A call with named arguments or `VARIADIC`.
    fn arranged(&mut self, call: &ast::Call, given: &[Typed]) -> Result<Typed> {
        let Arrangement { slots, resolve } = functions::arrange(&call.name, &call.arguments)?;
        let filled = |slot: &Slot| match slot {
            Slot::Given(position) => given.get(*position).cloned(),
            Slot::Default(text) => Some(Typed::untyped(Some(*text))),
        };
        let arguments = slots.iter().map(filled).collect::<Option<_>>();
        let arguments =
            arguments.ok_or_else(|| SqlError::internal("a call has lost an argument"))?;
        self.resolved(resolve, &call.name, arguments)
    }

    /// A call of what the planner has no kernel for: a function of the catalog or the engine, or a
    /// type's name, which casts.
    fn foreign_call(&mut self, call: &ast::Call) -> Result<Typed> {
        let name = call.name.as_str();
        let written = call.arguments.iter().map(|argument| &argument.value);
        if !self.is_client() {
            if call.is_built_in() && functions::catalog::is_function(name) {
                return Err(self.environment.lacks_extension());
            }
            return match self.environment.engine_functions(call) {
                Some(overloads) => self.engine_call(call, overloads),
                None => Err(undefined(name)),
            };
        }
        let arguments = self.exprs(written)?;
        if let ([only], true) = (arguments.as_slice(), call.is_built_in() && call.is_plain()) {
            if name == "pg_typeof" {
                return Self::type_of(only);
            }
            if let Some(ty) = type_named(name).filter(|ty| ty.fields().is_none()) {
                return self.cast_to(only.clone(), &ty, &[]);
            }
        }
        if self.in_catalog(call).is_none() {
            return Err(undefined(name));
        }
        check_not_aggregated(call)?;
        if !call.is_plain() {
            return unsupported(format_args!("a named or VARIADIC argument of {name}"));
        }
        self.catalog_call(name, arguments)
    }

    /// A call of a function of the engine's own. Mistakes in the arguments come first, since they
    /// can be found with no engine to ask.
    fn engine_call(
        &mut self,
        written: &ast::Call,
        overloads: Result<Vec<Arc<EngineFunction>>>,
    ) -> Result<Typed> {
        let arguments = self.exprs(written.arguments.iter().map(|argument| &argument.value))?;
        let overloads = overloads?;
        if !written.is_plain() {
            let what = format!("a call of {} with more than positional arguments", written.name);
            return Err(SqlError::unsupported(what).with_hint("list the arguments in their order"));
        }
        let can_spell = |from: &Type, to: &Type| self.can_spell(from, to);
        let call =
            functions::engine_function(&written.name, &overloads, &types(&arguments), &can_spell)?;
        let mut exprs = Vec::new();
        for (argument, ty) in arguments.into_iter().zip(&call.arguments) {
            let argument = self.labelled(argument, ty)?;
            exprs.push(self.cast(argument, ty)?.expr);
        }
        Ok(Typed::call(call, exprs))
    }

    pub(super) fn context(&mut self, name: &str) -> Result<Typed> {
        let moment = match name {
            "current_role" | "session_user" | "user" => {
                return self.environment.context("current_user");
            }
            "current_catalog" => return self.environment.context("current_database"),
            "current_time" => return unsupported(name),
            "current_date" => Type::Date,
            "localtime" => Type::Time,
            "localtimestamp" => Type::Timestamp,
            _ if name == "now" || name.ends_with("_timestamp") => Type::TimestampTz,
            _ => return self.environment.context(name),
        };
        self.cast(self.environment.context("now")?, &moment)
    }

    pub(super) fn function(&mut self, name: &str, arguments: Vec<Typed>) -> Result<Typed> {
        let places = arguments.get(1).and_then(Typed::value);
        let digits = arguments.first().and_then(|first| first.ty.as_ref()?.digits());
        let result = self.resolved(functions::function, name, arguments)?;
        match (name, places) {
            // With a constant number of places the result has a fixed scale, and prints it.
            ("round" | "trunc", Some(Value::Int(places @ ..=18)))
                if result.ty() == &Type::Numeric(None) =>
            {
                let scale = u32::try_from(places).unwrap_or(0);
                let whole =
                    digits.map_or(38, |digits| u32::from(digits.precision - digits.scale) + 1);
                self.cast(result, &Type::numeric(whole.min(38 - scale), scale))
            }
            _ => Ok(result),
        }
    }

    pub(super) fn operator(&mut self, symbol: &str, operands: Vec<Typed>) -> Result<Typed> {
        self.resolved(functions::operator, symbol, operands)
    }

    pub(super) fn resolved(
        &mut self,
        resolve: Resolver,
        name: &str,
        mut arguments: Vec<Typed>,
    ) -> Result<Typed> {
        if enums::COMPARING.contains(&name)
            && let Some(ty) = types(&arguments).into_iter().flatten().find(|ty| self.is_enum(ty))
        {
            let mut operands = Vec::new();
            for argument in arguments {
                let argument = self.settle(argument, &ty)?;
                operands.push(self.labelled(argument, &ty)?);
            }
            return Ok(self.comparing_enums(resolve(name, &types(&operands))?, operands));
        }
        let mut call = resolve(name, &types(&arguments))?;
        if arguments.iter().any(|argument| argument.ty.is_none()) {
            let settled = arguments
                .into_iter()
                .zip(&call.arguments)
                .map(|(argument, ty)| self.settle(argument, ty));
            arguments = settled.collect::<Result<_>>()?;
            // A string that became a numeric brings its own digits.
            call = resolve(name, &types(&arguments))?;
        }
        if let Some(array) = arguments.first().filter(|_| READING_BOUNDS.contains(&name)) {
            self.check_bounds(array.ty())?;
        } else if KEEPING_BOUNDS.contains(&name) {
            self.note_bounds(arguments.iter().map(Typed::ty), &call.returns);
        } else if PRINTING.contains(&name) {
            arguments.iter().try_for_each(|argument| self.check_printed(argument.ty()))?;
        }
        let exprs = arguments
            .into_iter()
            .zip(&call.arguments)
            .map(|(argument, ty)| Ok(self.cast(argument, ty)?.expr));
        let exprs = exprs.collect::<Result<_>>()?;
        Ok(Typed::call(self.configured(call), exprs))
    }
}

pub(super) fn undefined(name: &str) -> SqlError {
    if pactgate_sql::allowed::is_built_in_function(name) {
        return SqlError::unsupported(format_args!("the function {name} on this engine"));
    }
    let error =
        SqlError::new(SqlState::UNDEFINED_FUNCTION, format!("function {name} does not exist"));
    match nearest(name, functions::function_names()) {
        Some(near) => error.with_hint(format!("Perhaps you meant \"{near}\".")),
        None => error,
    }
}
