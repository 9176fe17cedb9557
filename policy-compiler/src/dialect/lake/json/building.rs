//! `to_json` and the functions that build a document. A `jsonb` is spelled as it prints, with its
//! keys in order, and a `json` as the function that made it spaces it.

use pactgate_sql::error::Result;
use pactgate_sql::functions::Call;
use pactgate_sql::value::{Type, Value, Zone};

use super::super::calls::Operand;
use super::super::fragment::{Fragment, sql};
use super::super::writer::Writer;
use super::text::quoted;

struct Builder<'a> {
    w: &'a Writer,
    zone: Zone,
    is_jsonb: bool,
}

pub(in crate::dialect::lake) fn built(
    w: &Writer,
    name: &str,
    call: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<Fragment>> {
    let builder = Builder { w, zone: call.zone, is_jsonb: call.returns == Type::Jsonb };
    Ok(Some(match (name, operands) {
        ("to_json" | "to_jsonb" | "row_to_json" | "array_to_json", [value]) => {
            builder.value(value, value.ty)?
        }
        ("json_build_array" | "jsonb_build_array", [_, ..]) => {
            let items = operands.iter().map(|item| builder.part(item, item.ty));
            builder.listed(&w.array(&items.collect::<Result<Vec<_>>>()?), ", ")
        }
        ("json_build_object" | "jsonb_build_object", [_, ..]) => {
            let mut members = Vec::new();
            for pair in operands.chunks(2) {
                let [Operand { value: Some(Value::Text(key)), .. }, value] = pair else {
                    return Ok(None);
                };
                members.push((key.as_str(), builder.part(value, value.ty)?));
            }
            builder.object(members, " : ", ", ")
        }
        ("json_agg" | "jsonb_agg", [values]) => {
            let Some(element) = values.ty.element() else { return Ok(None) };
            let breaks =
                !builder.is_jsonb && (element.element().is_some() || element.fields().is_some());
            // Postgres breaks the line before each array or record but the first, and not a NULL.
            let items = w.try_each("transform", values, |item| match breaks {
                true => builder.value(item, element).map(|json| {
                    sql!("coalesce({line} || {json}, 'null')", line = w.text("\n "), json)
                }),
                false => builder.part(item, element),
            })?;
            let json = w.replaced(&builder.listed(&items, ", "), r"\A\[\x0a ", "[");
            sql!("nullif({json}, '[]')", json)
        }
        _ => return Ok(None),
    }))
}

impl Builder<'_> {
    /// A value inside a document, where NULL is JSON's.
    fn part(&self, x: &Fragment, ty: &Type) -> Result<Fragment> {
        Ok(sql!("coalesce({json}, 'null')", json = self.value(x, ty)?))
    }

    fn listed(&self, items: &Fragment, comma: &str) -> Fragment {
        sql!("('[' || array_join({items}, '{comma}') || ']')", items)
    }

    /// `colon` and `comma` are those of a `json`. In a `jsonb`, the last of equal keys counts.
    fn object(&self, mut members: Vec<(&str, Fragment)>, colon: &str, comma: &str) -> Fragment {
        let (colon, comma) = if self.is_jsonb { (": ", ", ") } else { (colon, comma) };
        if self.is_jsonb {
            members.reverse();
            members.sort_by_key(|(key, _)| (key.len(), *key));
            members.dedup_by_key(|(key, _)| *key);
        }
        let mut parts = Vec::new();
        for (key, value) in members {
            let lead = if parts.is_empty() { "{" } else { comma };
            parts.extend([self.w.text(&format!("{lead}{}{colon}", quoted(key))), value]);
        }
        parts.push(self.w.text("}"));
        self.w.joined(&parts)
    }

    /// A value as a document, or NULL.
    fn value(&self, x: &Fragment, ty: &Type) -> Result<Fragment> {
        let w = self.w;
        let text = || w.printed(x, ty, self.zone);
        let in_quotes = |text: Fragment| sql!("('\"' || {text} || '\"')", text);
        w.bounded(match ty {
            Type::Json if self.is_jsonb => return w.refuse("making a jsonb of a json"),
            Type::Float4 | Type::Float8 => w.share(&text()?, |text| {
                sql!(
                    "CASE WHEN {is_finite} THEN {number} ELSE {word} END",
                    is_finite = w.matches(text, "[0-9]"),
                    number = if self.is_jsonb { w.plain_number(text) } else { text.clone() },
                    word = in_quotes(text.clone())
                )
            }),
            Type::Bool | Type::Json | Type::Jsonb => text()?,
            _ if ty.is_number() => text()?,
            Type::Date | Type::Time | Type::Interval | Type::Uuid => in_quotes(text()?),
            Type::Timestamp | Type::TimestampTz => {
                let with_minutes = w.replaced(&text()?, r"(:[0-9.]+[+-][0-9]{2})\z", "$1:00");
                in_quotes(sql!("replace({with_minutes}, ' ', 'T')", with_minutes))
            }
            Type::Array(element) => {
                let items = w.try_each("transform", x, |item| self.part(item, element))?;
                self.listed(&items, if self.is_jsonb { ", " } else { "," })
            }
            Type::Record(record) if !record.fields.is_empty() => w.try_share(x, |row| {
                let members =
                    record.fields.iter().enumerate().map(|(at, (name, ty))| {
                        Ok((name.as_str(), self.part(&w.field(row, at), ty)?))
                    });
                let members = members.collect::<Result<Vec<_>>>();
                members.map(|members| w.if_known(row, &self.object(members, ":", ",")))
            })?,
            Type::Vector(_) | Type::ZeroBased(_) => {
                return w.refuse(format_args!("making JSON of {ty}"));
            }
            _ => w.share(&text()?, |text| w.if_known(text, &w.escaped(&w.quote(text)))),
        })
    }
}
