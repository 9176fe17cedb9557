//! The functions that return a row for each part of a JSON document, as an array of those rows.

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::arguments::{Arguments, invalid_parameter};
use super::call::Call;
use super::json::{Level, extracted, level, read};
use super::table::Kind::{Json, Jsonb, KeyAnd, Text};
use super::table::{Overload, fallible};
use crate::error::Result;
use crate::value::Value;

pub(super) const ROWS: &[Overload] = &[
    fallible("json_object_keys", &[Json], Text, keys),
    fallible("jsonb_object_keys", &[Jsonb], Text, keys),
    fallible("json_array_elements", &[Json], Json, elements::<false>),
    fallible("jsonb_array_elements", &[Jsonb], Jsonb, elements::<false>),
    fallible("json_array_elements_text", &[Json], Text, elements::<true>),
    fallible("jsonb_array_elements_text", &[Jsonb], Text, elements::<true>),
    fallible("json_each", &[Json], KeyAnd(&Json), each::<false>),
    fallible("jsonb_each", &[Jsonb], KeyAnd(&Jsonb), each::<false>),
    fallible("json_each_text", &[Json], KeyAnd(&Text), each::<true>),
    fallible("jsonb_each_text", &[Jsonb], KeyAnd(&Text), each::<true>),
];

/// An object's members in their order, with the keys that repeat.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

pub(super) fn members(json: &str) -> Result<Vec<(String, &RawValue)>> {
    if !json.trim_start().starts_with('{') {
        return Err(invalid_parameter("cannot take the members of a non-object"));
    }
    Ok(read::<Members<'_>>(json)?.0)
}

fn keys(args: &[Value], _: &Call) -> Result<Value> {
    Ok(Value::Array(members(args.text(0)?)?.into_iter().map(|(key, _)| Value::Text(key)).collect()))
}

fn elements<const AS_TEXT: bool>(args: &[Value], _: &Call) -> Result<Value> {
    let Level::Array(items) = level(args.text(0)?)? else {
        return Err(invalid_parameter("cannot extract elements from a non-array"));
    };
    let rows = items.into_iter().map(|item| extracted(Some(item.get()), AS_TEXT));
    rows.collect::<Result<_>>().map(Value::Array)
}

fn each<const AS_TEXT: bool>(args: &[Value], _: &Call) -> Result<Value> {
    let rows = members(args.text(0)?)?.into_iter().map(|(key, value)| {
        Ok(Value::Record(vec![Value::Text(key), extracted(Some(value.get()), AS_TEXT)?]))
    });
    rows.collect::<Result<_>>().map(Value::Array)
}
