//! Reads the signatures of the functions that the configuration allows.

use std::sync::Arc;

use pactgate_sql::functions::{EngineFunction, EngineParameter, Obstacle};
use pactgate_sql::value::{EngineType, Type};

use crate::EngineError;

/// The declared type as (schema, name). Then, of the scalar beneath it: its schema, its name,
/// whether it is textual, and whether it is in an array.
type Listed = ((String, String), String, String, bool, bool);

/// A row of `functions.sql`.
pub(super) fn of(row: [String; 6]) -> Result<Arc<EngineFunction>, EngineError> {
    let [schema, name, types, optional, reads_zone, obstacle] = row;
    let malformed =
        || EngineError::Protocol("a function's row does not fit its query".to_owned()).in_catalog();
    let types: Vec<Listed> = serde_json::from_str(&types).map_err(|_| malformed())?;
    let mut types = types.into_iter().map(parameter);
    let returns = types.next().ok_or_else(malformed)?.ty;
    let obstacle = match obstacle.as_str() {
        "" => None,
        "variadic" => Some(Obstacle::Variadic),
        "polymorphic" => Some(Obstacle::Polymorphic),
        "not plain" => Some(Obstacle::NotPlain),
        "rows" => Some(Obstacle::ReturnsRows),
        "no value" => Some(Obstacle::ReturnsNoValue),
        "volatile" => Some(Obstacle::Volatile),
        "forbidden" => Some(Obstacle::Forbidden),
        "date" => Some(Obstacle::HasDate),
        _ => return Err(malformed()),
    };
    Ok(Arc::new(EngineFunction {
        schema,
        name,
        parameters: types.collect(),
        optional: optional.parse().map_err(|_| malformed())?,
        returns,
        reads_zone: reads_zone == "t",
        obstacle,
    }))
}

fn parameter((declared, schema, name, textual, is_array): Listed) -> EngineParameter {
    let known = Type::from_catalog_name(&name).filter(|_| schema == "pg_catalog" && name != "name");
    let scalar =
        known.unwrap_or_else(|| Type::Other(Arc::new(EngineType { schema, name, textual })));
    EngineParameter { ty: if is_array { Type::array_of(scalar) } else { scalar }, declared }
}

/// The types in its signature that [`Type`] has no variant for, as (schema, name).
pub(super) fn other_types(function: &EngineFunction) -> impl Iterator<Item = (String, String)> {
    let types = function.parameters.iter().map(|parameter| &parameter.ty);
    types.chain([&function.returns]).filter_map(|ty| match ty.element().unwrap_or(ty) {
        Type::Other(other) => Some((other.schema.clone(), other.name.clone())),
        _ => None,
    })
}
