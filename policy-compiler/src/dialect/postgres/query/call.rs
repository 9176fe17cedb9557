//! Functions, operators and types: only those on the allow-lists, under names that cannot be
//! captured.

use pactgate_sql::allowed;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::syntax::ast::{
    Bound, Call, Expr, ExprKind, PG_CATALOG, SortKey, TypeName, Window,
};
use pactgate_sql::syntax::{quote_identifier, quote_literal};

use super::asked::is_catalog_type;
use super::listed::beside_datasets;
use super::safety::{Class, Family};
use super::scalar::series_family;
use super::{Hole, Piece, Writer};
use crate::dialect::postgres::view::qualified;

impl Writer<'_> {
    pub(super) fn call(&mut self, call: &Call) -> Result<Class> {
        let name = call.name.as_str();
        let bare = call.is_built_in() && call.is_plain();
        if bare
            && call.arguments.is_empty()
            && matches!(name, "current_database" | "current_schema" | "version")
        {
            return Ok(self.context(name, None));
        }
        // As text: any other `regtype` could be set beside its result, and made to print a hidden
        // name.
        if bare && name == "pg_typeof" {
            self.type_as_text(call)?;
            return Ok(Class::UNKNOWN);
        }
        let function = self.function(call)?;
        let aggregate = is_aggregate(call);
        self.block.aggregated |= aggregate;
        self.tally.stray_aggregates += usize::from(self.is_configured(call).is_some());
        self.tally.volatile_calls +=
            usize::from(!(call.is_built_in() && allowed::is_repeatable(name)));
        self.block.inside_aggregates += usize::from(aggregate);
        self.put(function);
        let arguments = self.arguments(call)?;
        self.block.inside_aggregates -= usize::from(aggregate);
        if let Some(window) = &call.over {
            self.put(" OVER ");
            self.window(window)?;
        }
        let overloaded = !call.is_built_in() || self.is_configured(call).is_some();
        let first = arguments.first().and_then(Class::family);
        Ok(match (name, arguments.as_slice(), first) {
            _ if overloaded || call.over.is_some() => Class::UNKNOWN,
            ("count", ..) => Class::Aggregate(Family::Integer),
            ("min" | "max", [_], Some(family)) if !matches!(family, Family::Named(_)) => {
                Class::Aggregate(family)
            }
            ("sum" | "avg", [_], Some(family)) if family.is_exact() => {
                Class::Aggregate(Family::Numeric)
            }
            ("now" | "transaction_timestamp" | "statement_timestamp", [], _) => {
                Class::constant(Family::TimestampTz, true)
            }
            ("date_trunc", [Class::Untyped, Class::Constant { family, .. }], _) => match family {
                Family::Date | Family::TimestampTz => Class::constant(Family::TimestampTz, true),
                Family::Timestamp => Class::constant(Family::Timestamp, true),
                _ => Class::UNKNOWN,
            },
            (
                "lower" | "upper",
                [Class::Untyped | Class::Constant { family: Family::Text(None), .. }],
                _,
            ) => Class::constant(Family::Text(None), true),
            ("to_timestamp", all, _) if all.iter().all(Class::is_constant) => {
                Class::constant(Family::TimestampTz, true)
            }
            ("to_date" | "make_date", all, _) if all.iter().all(Class::is_constant) => {
                Class::constant(Family::Date, true)
            }
            // The rows of these two, which only `FROM` makes use of.
            ("unnest", [Class::Array(element)], _) if **element == Class::Number => {
                Class::Other(Some(Family::Numeric))
            }
            ("unnest", [Class::Array(element)], _) => {
                Class::Other(element.family().filter(|family| !matches!(family, Family::Named(_))))
            }
            ("generate_series", all, _)
                if all.iter().all(|class| {
                    *class == Class::Number
                        || class.family().is_some_and(|family| family.is_exact())
                }) =>
            {
                Class::Other(Some(Family::Numeric))
            }
            ("generate_series", [first, last, _], _) => Class::Other(series_family([first, last])),
            _ => self.function_result(call, &arguments),
        })
    }

    /// Writes `pg_typeof(..)`, whose `regtype` must meet no other value.
    pub(super) fn type_of(&mut self, call: &Call) -> Result<()> {
        self.put("pg_catalog.pg_typeof");
        self.arguments(call).map(drop)
    }

    /// Writes the OID of what `pg_typeof(..)` gives.
    pub(super) fn type_number(&mut self, call: &Call) -> Result<()> {
        self.put("CAST(");
        self.type_of(call)?;
        self.put(" AS pg_catalog.oid)");
        Ok(())
    }

    /// The schema in which the configuration allows this function.
    pub(super) fn is_configured(&self, call: &Call) -> Option<&str> {
        let mut allowed = self.context.vocabulary.allowed_functions.iter();
        let found = allowed.find(|(schema, name)| {
            *name == call.name && call.schema.as_ref().is_none_or(|given| given == schema)
        });
        found.map(|(schema, _)| schema.as_str())
    }

    fn function(&self, call: &Call) -> Result<String> {
        let name = call.name.as_str();
        let built_in = call.is_built_in() && is_harmless(name);
        match self.is_configured(call) {
            // Unqualified, so that Postgres chooses among the built-in forms and the extension's.
            _ if call.schema.is_none()
                && self.context.vocabulary.extension_functions.contains(name) =>
            {
                Ok(quote_identifier(name))
            }
            _ if built_in => Ok(format!("{PG_CATALOG}.{}", quote_identifier(name))),
            Some(schema) => Ok(qualified(schema, name)),
            // The same words whether or not the engine has it.
            None => Err(SqlError::new(
                SqlState::UNDEFINED_FUNCTION,
                format!("function {name} does not exist"),
            )
            .with_hint(
                "Pactgate offers built-in functions that read no table, and those in \
                 allow_functions.",
            )),
        }
    }

    fn arguments(&mut self, call: &Call) -> Result<Vec<Class>> {
        self.put(match (call.star, call.distinct) {
            (true, _) => "(*",
            (_, true) => "(DISTINCT ",
            _ => "(",
        });
        let classes = self.list(&call.arguments, |writer, argument| {
            writer.put(if argument.variadic { "VARIADIC " } else { "" });
            if let Some(name) = &argument.name {
                writer.put(format!("{} => ", quote_identifier(name)));
            }
            writer.expr(&argument.value)
        })?;
        self.put(if call.within_group { ") WITHIN GROUP (" } else { "" });
        self.order_by(&call.order_by, |writer, key| writer.expr(&key.expr).map(drop))?;
        self.put(")");
        if let Some(filter) = &call.filter {
            self.put(" FILTER (WHERE ");
            self.expr(filter)?;
            self.put(")");
        }
        Ok(classes)
    }

    pub(super) fn order_by(
        &mut self,
        keys: &[SortKey],
        write: impl Fn(&mut Self, &SortKey) -> Result<()>,
    ) -> Result<()> {
        self.put(if keys.is_empty() { "" } else { " ORDER BY " });
        self.list(keys, |writer, key| {
            write(writer, key)?;
            writer.put(match (key.descending, key.nulls_first) {
                (false, false) => "",
                (false, true) => " NULLS FIRST",
                (true, true) => " DESC",
                (true, false) => " DESC NULLS LAST",
            });
            Ok(())
        })
        .map(drop)
    }

    pub(super) fn window(&mut self, window: &Window) -> Result<()> {
        self.sorts_by_computed = true;
        self.put(if window.bare { "" } else { "(" });
        if let Some(base) = &window.base {
            self.identifier(base);
        }
        self.put(if window.partition_by.is_empty() { "" } else { " PARTITION BY " });
        self.exprs(&window.partition_by)?;
        self.order_by(&window.order_by, |writer, key| writer.expr(&key.expr).map(drop))?;
        if let Some(frame) = &window.frame {
            self.put(format!(" {} BETWEEN ", frame.unit));
            self.bound(&frame.start)?;
            self.put(" AND ");
            self.bound(&frame.end)?;
            self.put(format!(" {}", frame.exclude.unwrap_or_default()));
        }
        self.put(if window.bare { "" } else { ")" });
        Ok(())
    }

    fn bound(&mut self, bound: &Bound) -> Result<()> {
        let (distance, direction) = match bound {
            Bound::CurrentRow => (&None, "CURRENT ROW"),
            Bound::Preceding(None) => (&None, "UNBOUNDED PRECEDING"),
            Bound::Following(None) => (&None, "UNBOUNDED FOLLOWING"),
            Bound::Preceding(distance) => (distance, " PRECEDING"),
            Bound::Following(distance) => (distance, " FOLLOWING"),
        };
        self.exprs(distance)?;
        self.put(direction);
        Ok(())
    }

    /// Writes `current_date`, `current_user` or the like. The clock is the engine's, but names are
    /// the client's own, never the engine's login or database.
    pub(super) fn context(&mut self, name: &str, precision: Option<i32>) -> Class {
        let family = match name {
            "current_date" => Family::Date,
            "current_timestamp" => Family::TimestampTz,
            "localtimestamp" => Family::Timestamp,
            "current_time" | "localtime" => Family::Named(name.to_owned()),
            _ => {
                self.put("CAST(");
                if name.ends_with("user") || name == "current_role" {
                    self.out.push(Piece::Hole(Hole::User));
                } else {
                    let fact = self.context.namespace.fact(name, self.context.session.search_path);
                    self.put(fact.map_or_else(|| "NULL".to_owned(), quote_literal));
                }
                self.put(if name == "version" {
                    " AS pg_catalog.text)"
                } else {
                    " AS pg_catalog.name)"
                });
                return Class::constant(
                    if name == "version" { Family::Text(None) } else { Family::name() },
                    false,
                );
            }
        };
        self.put(precision.map_or_else(|| name.to_owned(), |digits| format!("{name}({digits})")));
        Class::constant(family, true)
    }

    /// Writes an operator with a space on each side.
    pub(super) fn operator(&mut self, symbol: &str) -> Result<()> {
        match self.context.vocabulary.untrusted_operators.get(symbol) {
            None => self.put(format!(" {symbol} ")),
            Some(false) => self.put(format!(" OPERATOR({PG_CATALOG}.{symbol}) ")),
            Some(true) => {
                let message = format!(
                    "operator {symbol} has a definition in this database that is not allowed"
                );
                return Err(SqlError::new(SqlState::UNDEFINED_FUNCTION, message)
                    .with_hint("An operator is allowed when its function is in allow_functions."));
            }
        }
        Ok(())
    }

    pub(super) fn type_name(&mut self, ty: &TypeName) -> Result<Option<Family>> {
        if is_catalog_type(ty) {
            return Err(beside_datasets(format_args!("the type {} here", ty.name)));
        }
        let Some(schema) = self.schema_of(ty) else {
            let error = SqlError::new(
                SqlState::UNDEFINED_OBJECT,
                format!("type \"{}\" does not exist", ty.name),
            );
            return Err(self.context.reader.locate(error, ty.at));
        };
        self.put(qualified(&schema, &ty.name));
        if !ty.modifiers.is_empty() {
            self.put(format!(
                "({})",
                ty.modifiers.iter().map(i32::to_string).collect::<Vec<_>>().join(", ")
            ));
        }
        self.put(if ty.array { "[]" } else { "" });
        Ok(Family::of_name(&schema, ty))
    }

    /// A type exists if it is built in, open to all, or used by a visible column.
    fn schema_of(&self, ty: &TypeName) -> Option<String> {
        if ty.is_built_in() && allowed::is_built_in_type(&ty.name) {
            return Some(PG_CATALOG.to_owned());
        }
        let open = self.context.vocabulary.open_types.get(&ty.name);
        if let Some(schema) =
            open.filter(|schema| ty.schema.as_ref().is_none_or(|given| given == *schema))
        {
            return Some(schema.clone());
        }
        let path = if ty.schema.is_some() {
            ty.schema.as_slice()
        } else {
            self.context.session.search_path
        };
        self.schema_using(path, &ty.name)
    }

    /// The first schema of `path` with a type of this name that a visible column uses.
    pub(super) fn schema_using(&self, path: &[String], wanted: &str) -> Option<String> {
        let is_used_in = |schema: &&String| {
            let uses = |column: &pactgate_contract::table::TableColumn| {
                column.user_types.iter().any(|(within, name)| within == *schema && name == wanted)
            };
            let mut views =
                self.context.namespace.views.matching(|dataset| {
                    dataset.columns.iter().any(|column| uses(&column.physical))
                });
            views.any(|view| view.columns.iter().any(|column| uses(&column.physical)))
        };
        path.iter().find(is_used_in).cloned()
    }
}

/// Whether it calls a built-in aggregate, and not over a window.
pub(super) fn is_aggregate(call: &Call) -> bool {
    call.over.is_none() && call.is_built_in() && allowed::is_aggregate(&call.name)
}

/// The call, if it is one of `pg_typeof`.
pub(super) fn type_asked_for(expr: &Expr) -> Option<&Call> {
    let ExprKind::Call(call) = &expr.kind else { return None };
    (call.name == "pg_typeof" && call.is_built_in() && call.is_plain()).then_some(&**call)
}

/// Whether a call of this built-in name can do nothing but compute. A type's name calls its cast.
pub(super) fn is_harmless(name: &str) -> bool {
    allowed::is_built_in_function(name) || allowed::is_built_in_type(name)
}
