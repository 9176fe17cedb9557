//! The catalog's functions and types in a query that also reads datasets.
//!
//! The engine's own catalog and settings are never read. The proxy works out each such expression
//! and prints its value. One that reads columns of a catalog relation becomes a map from their
//! values to its own. The engine sees a `regclass` or its kin only as a number or as text.

use std::collections::BTreeMap;
use std::sync::Arc;

use pactgate_planner::bind::{Binder, Environment, Names, Typed};
use pactgate_planner::build;
use pactgate_sql::error::{Result, SqlState};
use pactgate_sql::syntax::ast::{Call, Expr, ExprKind, Test, TypeName};
use pactgate_sql::syntax::scope::{Column, Range};
use pactgate_sql::syntax::walk::Node;
use pactgate_sql::syntax::{Kind, quote_identifier, quote_literal};
use pactgate_sql::value::{Conventions, Type, Value, Zone, catalog_types};
use pactgate_sql::{allowed, stop};

use super::call::{is_harmless, type_asked_for};
use super::listed::{beside_datasets, engine_type, family_of};
use super::safety::Class;
use super::{SourceId, SourceKind, Writer};
use crate::catalog::Catalog;

/// The catalog and the session, for a query that reads either.
#[derive(Clone, Copy)]
pub(crate) struct Asking<'a> {
    pub environment: &'a dyn Environment,
    pub catalog: &'a Arc<Catalog>,
    pub conventions: Conventions,
    /// For each column of the result, whether it is sent in binary.
    pub binary: &'a [bool],
    /// Unset while the query is only being described, when values are NULL and there are no rows.
    pub is_running: bool,
}

/// What a reference such as `regclass` is printed as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum References {
    /// Nothing, since the engine would not know that it is one.
    Refused,
    /// Its OID, to be compared.
    Numbered,
    /// Its name, to be sent to the client.
    Named,
}

/// A column of a catalog relation that an expression reads.
struct Input {
    /// Its name as written, and its place in its relation.
    parts: Vec<String>,
    index: usize,
    ty: Type,
}

pub(super) fn is_catalog_type(ty: &TypeName) -> bool {
    catalog_types::is_type(ty.schema.as_deref(), &ty.name)
        && !(ty.is_built_in() && allowed::is_built_in_type(&ty.name))
}

fn label(expr: &Expr) -> String {
    match &expr.kind {
        ExprKind::Call(call) => format!("{}()", call.name),
        ExprKind::Cast(_, ty) => format!("a cast to {}", ty.name),
        _ => "this expression".to_owned(),
    }
}

fn value_of(typed: &Typed) -> Result<Value> {
    Value::from_array(&build::evaluate(&typed.expr)?.to_array()?, 0, typed.ty())
}

impl<'a> Writer<'a> {
    /// Whether only the proxy can work it out.
    pub(super) fn is_asked(&self, expr: &Expr) -> bool {
        match &expr.kind {
            _ if self.context.asking.is_none() => false,
            ExprKind::Call(call) => self.is_catalog_function(call) || self.prints_reference(call),
            ExprKind::Is { value, test: Test::Null, .. } => self.is_reference(value),
            ExprKind::Cast(_, ty) if is_catalog_type(ty) => true,
            // These are what a reference can be cast to.
            ExprKind::Cast(value, ty) if ty.is_built_in() => {
                ["text", "varchar", "name", "oid", "int4", "int8"].contains(&ty.name.as_str())
                    && self.is_asked(value)
            }
            ExprKind::Name(_) => self.is_reference(expr),
            _ => false,
        }
    }

    /// Whether it is plainly a `regclass` or one of its kin.
    fn is_reference(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Cast(_, ty) => ty.name.starts_with("reg") && is_catalog_type(ty),
            ExprKind::Call(call) => {
                call.name.starts_with("to_reg") && self.is_catalog_function(call)
            }
            ExprKind::Name(parts) => self
                .catalog_column(parts)
                .is_some_and(|(_, input)| input.ty.contains(Type::is_reference)),
            _ => false,
        }
    }

    /// Whether it is a call that needs the name or the type of a reference.
    fn prints_reference(&self, call: &Call) -> bool {
        call.is_built_in()
            && self.is_configured(call).is_none()
            && matches!(call.name.as_str(), "format" | "concat" | "concat_ws" | "pg_typeof")
            && call.arguments.iter().any(|argument| self.is_reference(&argument.value))
    }

    fn is_catalog_function(&self, call: &Call) -> bool {
        let name = call.name.as_str();
        let is_written_here = is_harmless(name)
            || self.is_configured(call).is_some()
            || self.context.vocabulary.extension_functions.contains(name)
            || matches!(name, "current_database" | "current_schema" | "version" | "pg_typeof");
        !is_written_here && self.context.namespace.is_catalog_function(call.schema.as_deref(), name)
    }

    fn catalog_column(&self, parts: &[String]) -> Option<(SourceId, Input)> {
        let field = self.field_named(parts)?;
        let &[(id, index)] = &*field.slots else { return None };
        let SourceKind::Catalog { relation, .. } = &self.sources.get(id)?.kind else { return None };
        Some((
            id,
            Input { parts: parts.to_vec(), index, ty: relation.columns.get(index)?.ty.clone() },
        ))
    }

    /// The one catalog relation that an expression reads, if any, and which columns of it.
    fn inputs(&mut self, expr: &Expr) -> Result<(Option<SourceId>, Vec<Input>)> {
        let mut nodes = Vec::new();
        expr.walk(&mut |node, _| nodes.push(node));
        let mut source = None;
        let mut inputs = Vec::<Input>::new();
        let refusal = |what: &str| beside_datasets(format_args!("{} of {what}", label(expr)));
        for node in nodes {
            let Node::Expr(inner) = node else { continue };
            match &inner.kind {
                ExprKind::Name(parts) => {
                    let Some((id, input)) = self.catalog_column(parts) else {
                        self.aside(|writer| writer.name(parts))?;
                        return Err(refusal("a column that is not the catalog's"));
                    };
                    if *source.get_or_insert(id) != id {
                        return Err(refusal("columns of two relations"));
                    }
                    if inputs.iter().all(|known| known.parts != *parts) {
                        inputs.push(input);
                    }
                }
                ExprKind::Parameter(_) => return Err(refusal("a parameter")),
                ExprKind::Subquery(..) | ExprKind::AnyRow { .. } | ExprKind::Star(_) => {
                    return Err(refusal("a subquery or a row"));
                }
                ExprKind::Call(call) if !call.is_plain() || allowed::is_aggregate(&call.name) => {
                    return Err(refusal("an aggregate or a named argument"));
                }
                _ => {}
            }
        }
        Ok((source, inputs))
    }

    /// Binds the expression with these values for its inputs. Gives its own type too, which a
    /// reference loses when it is named.
    fn bind(
        &self,
        expr: &Expr,
        inputs: &[Input],
        values: &[Value],
        references: References,
    ) -> Result<(Typed, Type)> {
        let asking = self.asking()?;
        let mut qualified = BTreeMap::<(Option<&String>, &String), Vec<Column<Typed>>>::new();
        let mut bare = Vec::new();
        for (Input { parts, ty, .. }, value) in inputs.iter().zip(values) {
            let (columns, name) = match parts.as_slice() {
                [outer @ .., table, name] => {
                    (qualified.entry((outer.last(), table)).or_default(), name)
                }
                [name] => (&mut bare, name),
                [] => continue,
            };
            columns.push(Column { name: name.clone(), value: Typed::constant(value, ty)? });
        }
        let names = Names::default();
        let zone = asking.conventions.zone;
        let mut binder = Binder::new(self.context.reader, asking.environment, &names, zone)
            .over(Range::new(None, bare, ()));
        binder.style = asking.conventions.style;
        // A name without a schema must come to its own range first, so those go innermost.
        for ((schema, table), columns) in qualified.into_iter().rev() {
            let range = Range::new(Some(table.clone()), columns, ());
            binder = binder.over(Range { schema: schema.cloned(), offers_columns: false, ..range });
        }
        let typed = binder.expr(expr)?;
        let ty = typed.ty().clone();
        // A call that returns rows leaves a column in its place.
        if typed.expr.is_volatile() || typed.expr.any_column_refs() {
            return Err(beside_datasets(label(expr)));
        }
        let printed = match references {
            _ if !ty.contains(Type::is_reference) => typed,
            References::Named => binder.printable(typed)?,
            References::Numbered if ty.is_reference() => binder.cast(typed, &Type::OID)?,
            _ => return Err(beside_datasets(format_args!("a value of type {ty} here"))),
        };
        Ok((printed, ty))
    }

    pub(super) fn asking(&self) -> Result<Asking<'a>> {
        self.context.asking.ok_or_else(|| beside_datasets("the catalog"))
    }

    /// Writes an expression that [`Writer::is_asked`], and gives its type too.
    pub(super) fn asked(&mut self, expr: &Expr, references: References) -> Result<(Class, Type)> {
        let written = self.answer(expr, references);
        written.map_err(|error| self.context.reader.locate(error, expr.at))
    }

    /// Writes the result's column number `index`. `None` is for one whose number is in doubt.
    pub(super) fn sent(&mut self, expr: &Expr, index: Option<usize>) -> Result<Class> {
        let binary = self.asking()?.binary;
        let as_text = index.filter(|index| binary.get(*index) != Some(&true));
        let references = if as_text.is_some() { References::Named } else { References::Refused };
        let (class, ty) = self.asked(expr, references)?;
        if let Some(index) = as_text.filter(|_| ty.contains(Type::is_reference)) {
            self.described.push((index, ty.oid()));
        }
        Ok(class)
    }

    /// Writes one side of a comparison with `other`. References are compared by their numbers.
    pub(super) fn side(&mut self, expr: &Expr, other: &Expr) -> Result<Class> {
        if self.is_asked(expr) {
            // The engine could not turn a name into a number.
            let is_name = matches!(other.kind, ExprKind::Literal(Kind::String));
            let references = if is_name { References::Refused } else { References::Numbered };
            return self.asked(expr, references).map(|(class, _)| class);
        }
        let is_number = match &other.kind {
            ExprKind::Cast(_, ty) => ty.name == "regtype",
            ExprKind::Literal(kind) => *kind == Kind::Number,
            _ => false,
        };
        match type_asked_for(expr).filter(|_| is_number) {
            Some(call) => self.type_number(call).map(|()| Class::UNKNOWN),
            None => self.operand(expr),
        }
    }

    fn answer(&mut self, expr: &Expr, references: References) -> Result<(Class, Type)> {
        let (source, inputs) = self.inputs(expr)?;
        let nulls = vec![Value::Null; inputs.len()];
        let (typed, own_type) = self.bind(expr, &inputs, &nulls, references)?;
        let ty = typed.ty();
        let engine_type = engine_type(ty).ok_or_else(|| beside_datasets(label(expr)))?;
        let is_running = self.asking()?.is_running;
        let Some(source) = source else {
            let value = if is_running { value_of(&typed)? } else { Value::Null };
            let value = self.spend_text(quoted(&value, ty))?;
            self.put(format!("CAST({value} AS {engine_type})"));
            let class = family_of(ty).map(|family| Class::constant(family, false));
            return Ok((class.unwrap_or(Class::UNKNOWN), own_type));
        };
        let mut map = serde_json::Map::new();
        let indexes: Vec<usize> = inputs.iter().map(|input| input.index).collect();
        // An outer join or a grouping set makes a row of NULLs.
        let rows = self.catalog_rows(source, &indexes)?.into_iter().chain([nulls]);
        for row in rows.filter(|_| is_running) {
            stop::step()?;
            let cells = row.iter().zip(&inputs).map(|(value, input)| quoted(value, &input.ty));
            let key = cells.collect::<Vec<_>>().join(",");
            if map.contains_key(&key) {
                continue;
            }
            // The query might never have come to this row, so its error is not the query's.
            let bound = self.bind(expr, &inputs, &row, references);
            let value = bound.and_then(|(typed, _)| value_of(&typed)).map_err(|error| {
                let what = format!("{}, which fails on a row of the catalog,", label(expr));
                if error.state == SqlState::QUERY_CANCELED { error } else { beside_datasets(what) }
            })?;
            let text = (!matches!(value, Value::Null)).then(|| value.to_text(ty, Zone::UTC));
            map.insert(key, text.into());
        }
        let map = self.spend_text(quote_literal(&serde_json::Value::from(map).to_string()))?;
        self.put(format!(
            "CAST(pg_catalog.jsonb_object_field_text(CAST({map} AS pg_catalog.jsonb), \
             pg_catalog.format('{}'",
            vec!["%L"; inputs.len()].join(",")
        ));
        for Input { parts, ty, .. } in &inputs {
            if !is_key_type(ty) {
                let name = quote_identifier(parts.last().map_or("", String::as_str));
                return Err(beside_datasets(format_args!("{} of {name}", label(expr))));
            }
            self.put(", ");
            self.is_writing_key = true;
            self.name(parts)?;
            self.is_writing_key = false;
        }
        self.put(format!(")) AS {engine_type})"));
        Ok((Class::UNKNOWN, own_type))
    }
}

/// A value as `format('%L')` prints it in the default style, which every style reads back.
fn quoted(value: &Value, ty: &Type) -> String {
    match value {
        Value::Null => "NULL".to_owned(),
        _ => quote_literal(&value.to_text(ty, Zone::UTC)),
    }
}

/// Whether the engine prints it as [`quoted`] does, under every style.
fn is_key_type(ty: &Type) -> bool {
    ty.is_integer()
        || ty.is_string()
        || matches!(ty, Type::Bool | Type::Char | Type::Oid(_) | Type::System(_))
}
