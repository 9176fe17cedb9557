//! Whether a new type holds all that an old one did.

use pactgate_contract::odcs::{Element, declared_type};
use pactgate_sql::value::Type;

use super::Code;

/// ODCS 3.1's name for the kind of a type.
pub fn logical(ty: &Type) -> &'static str {
    match ty {
        Type::Bool => "boolean",
        Type::Int2 | Type::Int4 | Type::Int8 => "integer",
        Type::Float4 | Type::Float8 | Type::Numeric(_) => "number",
        Type::Date => "date",
        Type::Time => "time",
        Type::Timestamp | Type::TimestampTz => "timestamp",
        Type::Json | Type::Jsonb => "object",
        Type::Array(_) => "array",
        _ => "string",
    }
}

/// The numbers in `decimal(12, 2)` or `varchar(40)`.
fn sizes(spelling: &str) -> Vec<u32> {
    let inside =
        spelling.split_once('(').and_then(|(_, rest)| rest.split_once(')')).unwrap_or_default().0;
    inside.split(',').filter_map(|size| size.trim().parse().ok()).collect()
}

fn narrowing(old: &str, new: &str) -> Vec<Code> {
    let squeezed = |spelling: &str| spelling.to_ascii_lowercase().replace(' ', "");
    let [before, after] = [old, new].map(sizes);
    let fits = after.is_empty() || !before.is_empty() && before <= after;
    let holds = match [old, new].map(|spelling| declared_type(Some(spelling), None, None)) {
        _ if squeezed(old) == squeezed(new) => true,
        [Some(Type::Numeric(_)), Some(Type::Numeric(_))] if !after.is_empty() => {
            let digits = |sizes: &[u32]| match *sizes {
                [] => (u32::MAX, u32::MAX),
                [precision] => (precision, 0),
                [precision, scale, ..] => (precision.saturating_sub(scale), scale),
            };
            let was = digits(&before);
            let now = digits(&after);
            let shorter = now.0 < was.0 || after.first() < before.first();
            let lost = [
                (shorter, Code::DecimalPrecisionReduced),
                (now.1 < was.1, Code::DecimalScaleReduced),
            ];
            return lost
                .into_iter()
                .filter_map(|(is_lost, code)| is_lost.then_some(code))
                .collect();
        }
        [Some(Type::Numeric(_)), Some(Type::Numeric(_))] => true,
        [Some(a), Some(b)] if a.is_integer() && b.is_integer() || a.is_float() && b.is_float() => {
            a.size() <= b.size()
        }
        [Some(Type::Jsonb), Some(Type::Jsonb)] => false,
        [Some(a), Some(b)] => a == b && fits,
        _ => false,
    };
    if holds { Vec::new() } else { vec![Code::PhysicalTypeNarrowed] }
}

/// What breaks between two versions of a property, each with its words.
pub(crate) fn breaks(old: &Element<'_>, new: &Element<'_>) -> Vec<(Code, String)> {
    let mut found = Vec::new();
    if let [Some(a), Some(b)] = [old.logical_type, new.logical_type]
        && !a.eq_ignore_ascii_case(b)
    {
        found.push((Code::LogicalTypeChanged, format!("{a} became {b}")));
    }
    if let [Some(a), Some(b)] = [old.physical_type, new.physical_type] {
        found.extend(narrowing(a, b).into_iter().map(|code| (code, format!("{a} became {b}"))));
    }
    found
}
