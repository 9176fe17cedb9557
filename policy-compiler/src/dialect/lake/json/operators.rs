//! JSON's operators, functions and casts.

use pactgate_sql::error::{Result, SqlState};
use pactgate_sql::functions::{Call, Notation};
use pactgate_sql::value::Type;

use super::super::calls::Operand;
use super::super::fragment::{Fragment, sql};
use super::super::types::NUMERIC;
use super::super::writer::Writer;
use super::text::STRING;

/// Beyond the length of any array, and short of where an `integer` would overflow.
const FAR: i32 = 2_000_000_000;

pub(in crate::dialect::lake) fn call(
    w: &Writer,
    name: &str,
    call: &Call,
    operands: &[Operand<'_>],
) -> Result<Option<Fragment>> {
    let Some((first, rest)) = operands.split_first() else { return Ok(None) };
    let json = match first.ty {
        Type::Jsonb => first.sql.clone(),
        Type::Json => sql!("TRIM(BOTH {spaces} FROM {first})", spaces = w.text(" \t\n\r"), first),
        _ => return Ok(None),
    };
    let extracted =
        |part: Fragment| if call.returns == Type::Text { as_text(w, &part) } else { part };
    let beside = |other: &Fragment, body: &dyn Fn(&Fragment, &Fragment) -> Fragment| {
        w.opened(&json, |json| w.share(other, |other| body(json, other)))
    };
    let is_function = matches!(call.notation, Notation::Function(_));
    let unprefixed = name.strip_prefix("jsonb_").or(name.strip_prefix("json_"));
    Ok(Some(match (unprefixed.filter(|_| is_function).unwrap_or(name), rest) {
        ("->" | "->>", [key]) if key.ty == &Type::Text => {
            extracted(beside(&key.sql, &|json, key| member(w, json, key)))
        }
        ("->" | "->>", [index]) => {
            extracted(beside(&index.sql, &|json, index| item(w, json, index, first.ty)))
        }
        ("#>" | "#>>", [path]) => extracted(descendant(w, &json, path)),
        ("extract_path" | "extract_path_text", keys) => {
            let keys: Vec<Fragment> = keys.iter().map(|key| key.sql.clone()).collect();
            extracted(descendant(w, &json, &w.array(&keys)))
        }
        ("?", [key]) => Fragment::call(w.spellings.array_contains, &[&names(w, &json), &key.sql]),
        ("?|" | "?&", [keys]) => w.share(&names(w, &json), |names| {
            let over = if name == "?|" { w.spellings.any_match } else { w.spellings.all_match };
            let found = w.each(over, &w.without_nulls(keys), |key| {
                Fragment::call(w.spellings.array_contains, &[names, key])
            });
            sql!("CASE WHEN {names} IS NOT NULL THEN {found} END", names, found)
        }),
        ("typeof", []) => w.opened(&json, |json| {
            sql!(
                "CASE substr({json}, 1, 1) WHEN '{{' THEN 'object' WHEN '[' THEN 'array' \
                 WHEN '\"' THEN 'string' WHEN 't' THEN 'boolean' WHEN 'f' THEN 'boolean' \
                 WHEN 'n' THEN 'null' ELSE CASE WHEN {json} IS NOT NULL THEN 'number' END END",
                json
            )
        }),
        ("array_length", []) => of_kind(w, &json, r"\A\[", |json| {
            w.cast(&sql!("cardinality({items})", items = w.children(json)), &Type::Int4)
        }),
        ("json_key", []) => w.opened(&json, |json| {
            let zeros = format!("({STRING})|[.]0++(?![0-9])|([.][0-9]*[1-9])0++(?![0-9])");
            w.replaced(json, &zeros, "$1$2")
        }),
        _ => return Ok(None),
    }))
}

impl Writer {
    /// A cast of `jsonb` to a boolean or a number, which takes only a JSON value of that kind.
    pub fn json_scalar(&self, json: &Fragment, to: &Type) -> Fragment {
        let form = if *to == Type::Bool { r"\A[tf]" } else { r"\A[-0-9]" };
        of_kind(self, json, form, |json| match to {
            Type::Bool => sql!("({json} = 'true')", json),
            _ if to.is_integer() => {
                self.cast(&sql!("round({number})", number = self.cast(json, NUMERIC)), to)
            }
            _ => self.cast(json, to),
        })
    }
}

/// `body` of a value that starts as `form` says. Any other is an error.
fn of_kind(
    w: &Writer,
    json: &Fragment,
    form: &str,
    body: impl Fn(&Fragment) -> Fragment,
) -> Fragment {
    w.opened(json, |json| {
        let is_other = sql!("NOT {fits}", fits = w.matches(json, form));
        w.unless(&is_other, SqlState::INVALID_PARAMETER_VALUE, &body(json))
    })
}

/// A string without its quotes, and JSON null as NULL.
fn as_text(w: &Writer, json: &Fragment) -> Fragment {
    w.share(json, |json| {
        sql!(
            "CASE WHEN {is_string} THEN {text} WHEN {json} <> 'null' THEN {json} END",
            is_string = w.starts(json, "\""),
            text = w.dialect.json_string(json),
            json
        )
    })
}

/// Of keys that repeat, the last counts.
fn member(w: &Writer, json: &Fragment, key: &Fragment) -> Fragment {
    let found = w.each("filter", &w.children(json), |member| {
        sql!("{name} = {key}", name = w.key_of(member), key)
    });
    let value = w.value_of(&w.item(&found, &Fragment::number(-1)));
    sql!("CASE WHEN {is_object} THEN {value} END", is_object = w.starts(json, "{"), value)
}

/// Postgres counts items from 0, and the engines from 1. All count back from -1.
fn position(index: &Fragment) -> Fragment {
    sql!(
        "CASE WHEN {index} < 0 THEN greatest({index}, -{FAR}) ELSE least({index}, {FAR}) + 1 END",
        index
    )
}

/// Postgres stores a lone `jsonb` scalar as an array of one, and here it shows.
fn item(w: &Writer, json: &Fragment, index: &Fragment, ty: &Type) -> Fragment {
    let has_items = w.matches(json, if *ty == Type::Jsonb { r"\A[^{]" } else { r"\A\[" });
    let value = w.item(&w.children(json), &position(index));
    sql!("CASE WHEN {has_items} THEN {value} END", has_items, value)
}

/// A step of a path is a key in an object, and a number in an array.
fn descendant(w: &Writer, json: &Fragment, path: &Fragment) -> Fragment {
    let step = |json: &Fragment, key: &Fragment| {
        let is_array = w.starts(json, "[");
        let found = w.each("filter", &w.children(json), |child| {
            sql!("{is_array} OR {name} = {key}", is_array, name = w.key_of(child), key)
        });
        let at = sql!(
            "CASE WHEN {is_object} THEN -1 WHEN {is_array} AND {is_number} THEN {counted} END",
            is_object = w.starts(json, "{"),
            is_array,
            is_number = w.matches(key, r"\A\s*[+-]?0*[0-9]{1,9}\z"),
            counted = position(&w.cast(&w.replaced(key, r"\s", ""), &Type::Int4))
        );
        w.value_of(&w.item(&found, &at))
    };
    let whole = w.cast(&w.opened(json, Fragment::clone), &Type::Text);
    w.fold(path, &whole, step, Fragment::clone)
}

/// What `?` finds: an object's keys, an array's strings, or a lone string.
fn names(w: &Writer, json: &Fragment) -> Fragment {
    let children = w.children(&w.opened(json, Fragment::clone));
    let named = w.each("filter", &children, |child| w.starts(child, "\""));
    w.each("transform", &named, |child| w.key_of(child))
}
