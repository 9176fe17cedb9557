//! Calls of functions and operators.

use std::sync::Arc;

use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{self, Call, EngineFunction};
use pactgate_sql::spelling::nearest;
use pactgate_sql::syntax::ast;
use pactgate_sql::value::{Type, Value};

use super::expr::unsupported;
use super::{Binder, Typed, aggregate, enums, rows, window};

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

/// Whether the planner has the function itself.
fn is_own(call: &ast::Call) -> bool {
    let name = call.name.as_str();
    call.is_built_in()
        && (functions::has_function(name)
            || functions::catalog::is_function(name)
            || aggregate::NAMES.contains(&name)
            || window::NAMES.contains(&name)
            || OF_THE_CONTEXT.contains(&name))
}

fn types(arguments: &[Typed]) -> Vec<Option<Type>> {
    arguments.iter().map(|argument| argument.ty.clone()).collect()
}

impl Binder<'_> {
    pub(super) fn call(&mut self, call: &ast::Call) -> Result<Typed> {
        let name = call.name.as_str();
        if rows::returns_rows(call) {
            return self.listed_rows(call);
        }
        if !is_own(call)
            && let Some(overloads) = self.environment.engine_functions(call)
        {
            return self.engine_call(call, overloads);
        }
        if !call.is_built_in() {
            return Err(undefined(name));
        }
        if call.arguments.iter().any(|argument| argument.name.is_some() || argument.variadic) {
            return unsupported("a named or VARIADIC argument");
        }
        if let Some(over) = &call.over {
            return self.window_call(call, over);
        }
        if aggregate::NAMES.contains(&name) {
            return self.aggregate_call(call);
        }
        if window::NAMES.contains(&name) && !call.within_group {
            let message = format!("window function {name} requires an OVER clause");
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
        }
        let arguments = self.exprs(call.arguments.iter().map(|argument| &argument.value))?;
        match name {
            _ if OF_THE_CONTEXT.contains(&name) && arguments.is_empty() => self.context(name),
            _ if pactgate_sql::functions::catalog::is_function(name) && call.is_plain() => {
                self.catalog_call(name, arguments)
            }
            _ if !functions::has_function(name) => Err(undefined(name)),
            _ if call.is_plain() => self.function(name, arguments),
            _ => {
                let message = format!("{name} is not an aggregate function");
                Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message))
            }
        }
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
        if let (
            "array_upper" | "array_lower" | "array_length" | "array_to_string" | "array_position"
            | "cardinality",
            Some(first),
        ) = (name, arguments.first())
            && pactgate_sql::value::catalog_types::is_vector(first.ty())
        {
            let ty = first.ty().clone();
            let array = self.as_array(first.clone())?;
            let result = self.function(
                name,
                std::iter::once(array).chain(arguments.into_iter().skip(1)).collect(),
            )?;
            return if matches!(name, "array_upper" | "array_lower" | "array_position") {
                self.shifted(result, &ty, "-")
            } else {
                Ok(result)
            };
        }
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

    fn resolved(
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
        let exprs = arguments
            .into_iter()
            .zip(&call.arguments)
            .map(|(argument, ty)| Ok(self.cast(argument, ty)?.expr));
        let exprs = exprs.collect::<Result<_>>()?;
        Ok(Typed::call(Call { zone: self.zone, ..call }, exprs))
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
