//! The type that a contract declares for a column, in any engine's spelling.

use pactgate_sql::value::Type;

/// From `physical` if that is a known spelling, else from `logical`. `element` is what the
/// property's `items` declares.
pub fn declared(
    physical: Option<&str>,
    logical: Option<&str>,
    element: Option<Type>,
) -> Option<Type> {
    let lower = |text: Option<&str>| text.unwrap_or_default().trim().to_ascii_lowercase();
    let physical = lower(physical);
    let logical = lower(logical);
    let inner = physical
        .strip_suffix("[]")
        .or_else(|| physical.strip_prefix("array<")?.strip_suffix('>'))
        .or_else(|| physical.strip_prefix("array(")?.strip_suffix(')'));
    if let Some(inner) = inner {
        let nested = inner.starts_with("array") || inner.ends_with("[]");
        return if nested { Some(Type::Jsonb) } else { scalar(inner).or(element).map(array) };
    }
    scalar(&physical).or_else(|| match logical.as_str() {
        "array" => element.map(array),
        // ODCS's `integer` has no width.
        "integer" => Some(Type::Int8),
        other => scalar(other),
    })
}

/// An array of structs, maps or arrays reaches clients as one `jsonb`.
fn array(element: Type) -> Type {
    match element {
        Type::Jsonb | Type::Array(_) => Type::Jsonb,
        element => Type::array_of(element),
    }
}

fn scalar(spelling: &str) -> Option<Type> {
    let (name, rest) = spelling.split_once(['(', '[', '<']).unwrap_or((spelling, ""));
    let zoned = spelling.contains("with time zone") || spelling.contains("with local time zone");
    Some(match name.split_whitespace().next()? {
        "boolean" | "bool" => Type::Bool,
        "smallint" | "int2" | "int16" | "tinyint" | "short" | "smallserial" => Type::Int2,
        "integer" | "int" | "int4" | "int32" | "mediumint" | "serial" => Type::Int4,
        "bigint" | "int8" | "int64" | "long" | "bigserial" => Type::Int8,
        "real" | "float4" | "float32" | "binary_float" => Type::Float4,
        "double" | "float" | "float8" | "float64" | "binary_double" => Type::Float8,
        "numeric" | "decimal" | "number" | "bignumeric" => {
            digits(rest).unwrap_or(Type::Numeric(None))
        }
        "text" | "string" | "str" | "varchar" | "varchar2" | "nvarchar" | "nvarchar2" | "char"
        | "nchar" | "character" | "bpchar" | "clob" | "nclob" => Type::Text,
        "bytea" | "binary" | "varbinary" | "bytes" | "blob" | "raw" => Type::Bytea,
        "date" => Type::Date,
        "time" => Type::Time,
        "timestamp" if zoned => Type::TimestampTz,
        "timestamptz" | "timestamp_tz" | "timestamp_ltz" | "timestampltz" | "datetimeoffset" => {
            Type::TimestampTz
        }
        "timestamp" | "timestamp_ntz" | "timestampntz" | "datetime" | "datetime2" => {
            Type::Timestamp
        }
        "interval" => Type::Interval,
        "uuid" | "uniqueidentifier" => Type::Uuid,
        "json" => Type::Json,
        "jsonb" | "object" | "struct" | "record" | "row" | "map" | "variant" => Type::Jsonb,
        _ => return None,
    })
}

/// Reads the `12, 2)` of `decimal(12, 2)`.
fn digits(text: &str) -> Option<Type> {
    let text = text.strip_suffix(')')?;
    let (precision, scale) = text.split_once(',').unwrap_or((text, "0"));
    let precision = precision.trim().parse::<u32>().ok().filter(|precision| *precision > 0)?;
    let scale = scale.trim().parse::<u32>().ok()?;
    Some(Type::numeric(precision.checked_sub(scale)?, scale))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn physical_spellings_win_over_logical_ones() {
        for (physical, logical, expected) in [
            ("INT", "number", Some(Type::Int4)),
            ("DECIMAL(8, 2)", "number", Some(Type::numeric(6, 2))),
            ("decimal(2,8)", "", Some(Type::Numeric(None))),
            ("varchar[40]", "", Some(Type::Text)),
            ("double precision", "", Some(Type::Float8)),
            ("timestamp(6) with time zone", "date", Some(Type::TimestampTz)),
            ("timestamp without time zone", "date", Some(Type::Timestamp)),
            ("array<bigint>", "array", Some(Type::array_of(Type::Int8))),
            ("array<struct<a: int>>", "array", Some(Type::Jsonb)),
            ("shoe_size", "number", Some(Type::Numeric(None))),
            ("", "object", Some(Type::Jsonb)),
            ("geography", "", None),
        ] {
            assert_eq!(declared(Some(physical), Some(logical), None), expected, "{physical}");
        }
    }
}
