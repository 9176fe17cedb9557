//! Prints a stored struct, map, array or document as `jsonb` does. None of it can fail.

use pactgate_contract::table::Shape;
use pactgate_sql::error::{Result, SqlError};
use pactgate_sql::value::{Type, Zone};

use super::super::fragment::{Fragment, sql};
use super::super::writer::Writer;
use super::text::{STRING, quoted};
use crate::policy::Lake;

/// Stands before a float until one pass has respelled them all.
const FLOAT: &str = "~";

fn has_float(shape: &Shape) -> bool {
    match shape {
        Shape::Struct(fields) => fields.iter().any(|(_, field)| has_float(field)),
        Shape::List(inner) | Shape::Map(_, inner) => has_float(inner),
        Shape::Scalar(ty, _) => ty.is_float(),
        Shape::Document => false,
    }
}

impl Writer {
    pub fn stored_document(&self, column: &Fragment, shape: Option<&Shape>) -> Result<Fragment> {
        let json = match shape.filter(|shape| Lake::prints_fields(shape)) {
            None => self.canonical(&self.dialect.stored_json(column)),
            Some(shape) => {
                // Trino 434 cannot compile a regular expression over a lambda that reads a field
                // of a column. A field of a lambda's own argument does no harm.
                let text = self.try_bound(column, |whole| self.present(whole, shape))?;
                self.escaped(&if has_float(shape) { self.with_plain_floats(&text) } else { text })
            }
        };
        Ok(sql!("CASE WHEN {column} IS NOT NULL THEN {json} END", column, json))
    }

    fn part(&self, value: &Fragment, shape: &Shape) -> Result<Fragment> {
        let json = self.present(value, shape)?;
        Ok(sql!("CASE WHEN {value} IS NULL THEN 'null' ELSE {json} END", value, json))
    }

    /// A value that is not NULL.
    fn present(&self, value: &Fragment, shape: &Shape) -> Result<Fragment> {
        let between = |open: &str, texts: Fragment, close: &str| {
            self.joined(&[
                self.text(open),
                sql!("array_join({texts}, ', ')", texts),
                self.text(close),
            ])
        };
        Ok(match shape {
            Shape::Struct(fields) => {
                let mut fields: Vec<&(String, Shape)> = fields.iter().collect();
                fields.sort_by_key(|(name, _)| (name.len(), name.clone()));
                let mut parts = Vec::new();
                for (name, field) in fields {
                    let lead = if parts.is_empty() { "{" } else { ", " };
                    parts.push(self.text(&format!("{lead}{}: ", quoted(name))));
                    let name = self.dialect.identifier(name);
                    parts.push(self.part(&sql!("{value}.{name}", value), field)?);
                }
                parts.push(self.text("}"));
                self.joined(&parts)
            }
            Shape::List(items) => {
                between("[", self.try_each("transform", value, |item| self.part(item, items))?, "]")
            }
            Shape::Map(keys, values) => {
                let Shape::Scalar(ty, stored_as) = keys.as_ref() else { return Err(unprintable()) };
                let key = self.fresh('v');
                let item = self.fresh('v');
                let name = self.scalar_text(&key, ty, stored_as)?;
                let member = [self.quote(&name), self.text(": "), self.part(&item, values)?];
                let ranked = sql!(
                    "map_values(transform_values({value}, ({key}, {item}) -> {member}))",
                    value,
                    key,
                    item,
                    member = self.ranked(&name, &self.joined(&member))
                );
                between("{", self.sorted(&ranked), "}")
            }
            // Trino's own text of a `real` has only seven digits.
            Shape::Scalar(ty @ Type::Float4, _) => {
                sql!("('{FLOAT}' || {digits})", digits = self.printed(value, ty, Zone::UTC)?)
            }
            Shape::Scalar(Type::Float8, _) => {
                sql!("('{FLOAT}' || {digits})", digits = self.cast(value, &Type::Text))
            }
            Shape::Scalar(ty, stored_as) if ty.is_number() || *ty == Type::Bool => {
                self.scalar_text(value, ty, stored_as)?
            }
            Shape::Scalar(ty, stored_as) => self.quote(&self.scalar_text(value, ty, stored_as)?),
            Shape::Document => return Err(unprintable()),
        })
    }

    /// As `to_json` spells it in UTC, without the quotes.
    fn scalar_text(&self, value: &Fragment, ty: &Type, stored_as: &str) -> Result<Fragment> {
        let text = self.printed(&self.stored(value, stored_as, ty), ty, Zone::UTC)?;
        Ok(match ty {
            Type::Timestamp => sql!("replace({text}, ' ', 'T')", text),
            Type::TimestampTz => sql!("(replace({text}, ' ', 'T') || ':00')", text),
            Type::Bytea => self.joined(&[self.text("\\x"), self.hex(value)]),
            _ => text,
        })
    }

    fn with_plain_floats(&self, json: &Fragment) -> Fragment {
        let pattern = format!(r#"{STRING}|{FLOAT}[^,}}\]]++|[^"{FLOAT}]++"#);
        let pieces = self.all_matches(json, &pattern);
        // Both engines print 5 as `5.0`.
        let shortest = self.each("transform", &pieces, |piece| {
            self.replaced(piece, &format!(r"\A({FLOAT}-?[0-9]+)[.]0(?=E|\z)"), "$1")
        });
        self.rejoined(&shortest, |piece| {
            let float = sql!("substr({piece}, 2)", piece);
            sql!(
                "CASE WHEN NOT {is_float} THEN {piece} WHEN {is_finite} THEN {number} \
                 ELSE {word} END",
                is_float = self.starts(piece, FLOAT),
                is_finite = self.matches(piece, "[0-9]"),
                number = self.plain_number(&float),
                word = self.quote(&float),
                piece
            )
        })
    }
}

fn unprintable() -> SqlError {
    SqlError::internal("a nested value cannot be printed field by field")
}
