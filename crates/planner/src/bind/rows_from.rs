//! Functions as an item of `FROM`: one, or several in `ROWS FROM`.

use datafusion_expr::Expr;
use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::functions::{self, Call, Notation};
use pactgate_sql::syntax::ast::{self, ExprKind, TypeName};
use pactgate_sql::syntax::naming::column_name;
use pactgate_sql::syntax::scope::{Column, check_width};
use pactgate_sql::value::{Type, Value};

use super::expr::unsupported;
use super::rows::{Rows, element_of, items_of, positions, unnested};
use super::whole_rows::only_if;
use super::{Binder, Relation, Typed, records};
use crate::build;

type Definitions = [(String, TypeName)];

/// What one function adds to the item.
struct Part<'e> {
    /// An array with an item for each row, or the one row itself.
    value: Typed,
    is_set: bool,
    /// The name of its column, unless it is a record and so has several.
    name: &'e str,
    shape: Shape,
    definitions: &'e Definitions,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    /// Records are taken apart into their fields.
    Spread,
    /// One column, even of records.
    Whole,
    /// JSON objects, of which the definitions pick the fields.
    Objects,
}

fn syntax<T>(message: &str) -> Result<T> {
    Err(SqlError::new(SqlState::SYNTAX_ERROR, message))
}

const NEEDS_DEFINITIONS: &str =
    "a column definition list is required for functions returning \"record\"";

fn only_object(values: &[Value], _: &Call) -> Result<Value> {
    match values {
        [Value::Text(json)] if json.trim_start().starts_with('{') => Ok(Value::Text(json.clone())),
        _ => Err(SqlError::new(SqlState::INVALID_PARAMETER_VALUE, "a record needs a JSON object")),
    }
}

impl Binder<'_> {
    /// The functions of one item of `FROM`. A single plain column takes the item's `alias`.
    pub(super) fn rows_of(
        &mut self,
        calls: &[(ast::Expr, Vec<(String, TypeName)>)],
        alias: Option<&str>,
        ordinality: bool,
    ) -> Result<Relation> {
        let mut parts = Vec::new();
        for (expr, definitions) in calls {
            let name = alias.filter(|_| calls.len() == 1).or_else(|| column_name(expr));
            parts.extend(self.parts(expr, name.unwrap_or_default(), definitions)?);
            check_width(parts.len())?;
        }
        let is_alone = parts.len() == 1 && !ordinality;
        let (mut singles, mut arrays) = (Vec::new(), Vec::new());
        let (mut columns, mut numbers) = (Vec::new(), Vec::new());
        let mut is_scalar = is_alone;
        for part in parts {
            let row = if is_alone && !part.is_set {
                let fresh = self.names.fresh(part.name);
                singles.push(part.value.expr.clone().alias(&fresh));
                Typed::new(build::column(&fresh), part.value.ty().clone())
            } else {
                let array = if part.is_set {
                    part.value.clone()
                } else {
                    Typed::call(functions::array(part.value.ty(), 1), vec![part.value.expr.clone()])
                };
                let counted = if ordinality { Some(self.again(&array)?) } else { None };
                let item = self.item_of(array, part.name, &mut arrays)?;
                if let Some(counted) = counted {
                    let counted = positions(&counted, 1, &Type::Int8);
                    numbers.push(self.item_of(counted, "ordinality", &mut arrays)?);
                }
                item
            };
            is_scalar &= part.shape == Shape::Spread && !matches!(row.ty(), Type::Record(_));
            columns.extend(self.columns_of(row, &part)?);
            check_width(columns.len())?;
        }
        if ordinality {
            // The longest of the functions has a number for every row.
            columns.push(Column { name: "ordinality".to_owned(), value: self.coalesce(numbers)? });
        }
        let plan = unnested(build::extend(build::one_row(), singles)?, arrays)?;
        let mut relation = Relation { plan, columns };
        let is_placed = relation.columns.len() == relation.plan.schema().fields().len()
            && relation.columns.iter().all(|column| column.value.expr.try_as_col().is_some());
        if !is_placed {
            relation = self.renamed(relation)?;
        }
        let only = relation.columns.first().filter(|_| is_scalar);
        let only = only.and_then(|column| column.value.expr.try_as_col());
        self.whole_rows.scalars.extend(only.map(|column| column.name.clone()));
        Ok(relation)
    }

    /// Adds `array` to those that are unnested, and gives its item.
    fn item_of(&self, array: Typed, name: &str, arrays: &mut Vec<Expr>) -> Result<Typed> {
        let fresh = self.names.fresh(name);
        let item = Typed::new(build::column(&fresh), element_of(&array)?);
        arrays.push(array.expr.alias(fresh));
        Ok(item)
    }

    fn parts<'e>(
        &mut self,
        expr: &'e ast::Expr,
        name: &'e str,
        definitions: &'e Definitions,
    ) -> Result<Vec<Part<'e>>> {
        let set = |name: &'e str, value: Typed, shape: Shape| Part {
            value,
            is_set: true,
            name,
            shape,
            definitions,
        };
        if let ExprKind::Call(call) = &expr.kind {
            let is_simple = call.is_plain() && call.is_built_in();
            match (call.name.as_str(), call.arguments.as_slice()) {
                ("unnest", several @ [_, _, ..]) if is_simple && call.schema.is_none() => {
                    let mut parts = Vec::new();
                    for argument in several {
                        let given = self.expr(&argument.value)?;
                        parts.push(set("unnest", items_of("unnest", &given)?, Shape::Spread));
                    }
                    return Ok(parts);
                }
                (function, [document])
                    if is_simple
                        && let Some((
                            kind @ ("json" | "jsonb"),
                            form @ ("record" | "recordset"),
                        )) = function.split_once("_to_") =>
                {
                    let ty = if kind == "json" { Type::Json } else { Type::Jsonb };
                    let given = self.expr(&document.value)?;
                    let mut value = self.settle(given, &ty)?;
                    if *value.ty() != ty {
                        let message = format!("function {function}({}) does not exist", value.ty());
                        return Err(SqlError::new(SqlState::UNDEFINED_FUNCTION, message));
                    }
                    let is_set = form == "recordset";
                    if is_set {
                        let elements = format!("{kind}_array_elements");
                        value = self.resolved(functions::rows_function, &elements, vec![value])?;
                    }
                    return Ok(vec![Part { is_set, ..set(name, value, Shape::Objects) }]);
                }
                _ if self.returns_rows(call) => {
                    return Ok(match self.rows(call)? {
                        Rows::Items(own, array) => {
                            vec![set(own.unwrap_or(name), array, Shape::Spread)]
                        }
                        Rows::OfTheCatalog(array) => vec![set(name, array, Shape::Spread)],
                        Rows::Expanded(items, numbers) => {
                            vec![set("x", items, Shape::Whole), set("n", numbers, Shape::Whole)]
                        }
                    });
                }
                _ => {}
            }
        }
        let value = self.expr(expr).and_then(|value| self.settle(value, &Type::Text))?;
        Ok(vec![Part { is_set: false, ..set(name, value, Shape::Spread) }])
    }

    /// The columns that one of a function's rows comes to.
    fn columns_of(&mut self, row: Typed, part: &Part<'_>) -> Result<Vec<Column<Typed>>> {
        let definitions = part.definitions;
        match (part.shape, row.ty()) {
            (Shape::Objects, _) if definitions.is_empty() => syntax(NEEDS_DEFINITIONS),
            (Shape::Objects, _) => self.picked(row.clone(), definitions),
            (Shape::Spread, Type::Record(record)) if records::is_nameless(record) => {
                self.defined(&row, definitions)
            }
            _ if !definitions.is_empty() => syntax(
                "a column definition list is only allowed for functions returning \"record\"",
            ),
            (Shape::Spread, Type::Record(_)) => self.taken_apart(&row),
            _ => Ok(vec![Column { name: part.name.to_owned(), value: row.clone() }]),
        }
    }

    /// The fields of a record under the names of `definitions`, whose types they must have.
    fn defined(&mut self, row: &Typed, definitions: &Definitions) -> Result<Vec<Column<Typed>>> {
        if definitions.is_empty() {
            return syntax(NEEDS_DEFINITIONS);
        }
        let mut columns = self.taken_apart(row)?;
        let mut is_alike = columns.len() == definitions.len();
        for (column, (name, ty)) in columns.iter_mut().zip(definitions) {
            is_alike &= self.named_type(ty)?.same_kind(column.value.ty());
            column.name.clone_from(name);
        }
        if !is_alike {
            let message = "function return row and query-specified return row do not match";
            return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message));
        }
        Ok(columns)
    }

    /// The fields of a JSON object that `definitions` name, in their types.
    fn picked(&mut self, row: Typed, definitions: &Definitions) -> Result<Vec<Column<Typed>>> {
        let json = row.ty().clone();
        let notation = Notation::Internal("a JSON object as a record");
        let check = Call::new(notation, vec![json.clone()], json, only_object);
        let object = Typed::call(check, vec![row.expr]);
        let mut columns = Vec::new();
        for (name, written) in definitions {
            let operands = vec![object.clone(), Typed::untyped(Some(name))];
            let text = self.operator("->>", operands.clone())?;
            let value = match self.named_type(written)? {
                ty @ (Type::Json | Type::Jsonb) => {
                    let field = self.operator("->", operands)?;
                    only_if(text.expr.is_not_null(), self.cast(field, &ty)?)
                }
                Type::Array(_) => return unsupported("a JSON field as an array"),
                // A cast would cut what is too long, where this must fail.
                Type::Varchar | Type::Bpchar | Type::Bit | Type::Varbit
                    if !written.modifiers.is_empty() =>
                {
                    return unsupported("a JSON field as a type with a length");
                }
                _ => self.cast_as(text, written)?,
            };
            columns.push(Column { name: name.clone(), value });
        }
        Ok(columns)
    }
}
