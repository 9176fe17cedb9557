//! Prints a built-in function's parameters, result and definition from its row of `pg_proc`.

use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::syntax::quote_literal;
use pactgate_sql::value::{OidKind, Value};

use super::signatures::{Parameter, parameters};
use super::{Asked, names, oid, references, schema_of, types};
use crate::catalog::Catalog;
use crate::catalog::rows::Cell;
use crate::catalog::stored::Stored;

pub(super) fn answer(Asked { catalog, name, arguments, .. }: Asked<'_>) -> Result<Option<Value>> {
    let (Some(part), [Value::Int(wanted), rest @ ..]) =
        (name.strip_prefix("pg_get_function"), arguments)
    else {
        return Ok(None);
    };
    let Some(row) = catalog.model().list("pg_proc").by_oid(oid(wanted)) else {
        return Ok(Some(Value::Null));
    };
    Ok(Some(match (part, rest) {
        ("_arguments", _) => parameter_list(catalog, row, true).cell(),
        ("_identity_arguments", _) => parameter_list(catalog, row, false).cell(),
        ("_result", _) => result(catalog, row).cell(),
        ("_arg_default", [Value::Int(position)]) => {
            let at = usize::try_from(position - 1).ok();
            at.and_then(|at| with_defaults(row).get(at)?.1).cell()
        }
        // No body in SQL is kept.
        ("_sqlbody", _) => Value::Null,
        ("def", _) => definition(catalog, row)?.cell(),
        _ => return Ok(None),
    }))
}

/// Each parameter with its default. Those belong to the last of the inputs.
fn with_defaults(row: Stored) -> Vec<(Parameter, Option<&'static str>)> {
    let required = row.oid("pronargs").saturating_sub(row.oid("pronargdefaults"));
    let texts = row.get("defaults").into_iter().flat_map(|texts| texts.split(", "));
    let mut defaults = (0..required).map(|_| None).chain(texts.map(Some));
    let paired = |parameter: Parameter| {
        let default = if parameter.mode == "o" { None } else { defaults.next().flatten() };
        (parameter, default)
    };
    parameters(row).into_iter().map(paired).collect()
}

fn parameter_list(catalog: &Catalog, row: Stored, has_defaults: bool) -> String {
    let mut listed = Vec::new();
    for (Parameter { name, type_oid, mode }, default) in with_defaults(row) {
        let mode = match mode {
            "o" => Some("OUT"),
            "b" => Some("INOUT"),
            "v" => Some("VARIADIC"),
            _ => None,
        };
        let words = [
            mode.map(str::to_owned),
            (!name.is_empty()).then(|| names::quoted(catalog, name)),
            Some(types::spelled(catalog, type_oid)),
            default.filter(|_| has_defaults).map(|default| format!("DEFAULT {default}")),
        ];
        listed.push(Vec::from_iter(words.into_iter().flatten()).join(" "));
    }
    let aggregate = catalog.model().list("pg_aggregate").by_oid(row.oid("oid"));
    let ordered = aggregate.filter(|aggregate| aggregate.letter("aggkind") != 'n');
    let split = ordered
        .and_then(|aggregate| listed.split_at_checked(aggregate.oid("aggnumdirectargs") as usize));
    match split {
        None => listed.join(", "),
        Some(([], sorted)) => format!("ORDER BY {}", sorted.join(", ")),
        // One variadic parameter stands for both lists.
        Some((direct, [])) => format!("{0} ORDER BY {0}", direct.join(", ")),
        Some((direct, sorted)) => format!("{} ORDER BY {}", direct.join(", "), sorted.join(", ")),
    }
}

fn result(catalog: &Catalog, row: Stored) -> String {
    let set = if row.is("proretset") { "SETOF " } else { "" };
    format!("{set}{}", types::spelled(catalog, row.oid("prorettype")))
}

fn definition(catalog: &Catalog, row: Stored) -> Result<String> {
    let name = row.text("proname");
    if row.letter("prokind") == 'a' {
        let message = format!("\"{name}\" is an aggregate function");
        return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
    }
    let language = catalog.model().list("pg_language").by_oid(row.oid("prolang"));
    let language = language.map_or("", |language| language.text("lanname"));
    let flags = [
        ("prokind", "w", " WINDOW"),
        ("provolatile", "i", " IMMUTABLE"),
        ("provolatile", "s", " STABLE"),
        ("proparallel", "s", " PARALLEL SAFE"),
        ("proparallel", "r", " PARALLEL RESTRICTED"),
        ("proisstrict", "t", " STRICT"),
        ("proleakproof", "t", " LEAKPROOF"),
    ];
    let held = flags.into_iter().filter(|(column, value, _)| row.text(column) == *value);
    let mut options = String::from_iter(held.map(|(_, _, words)| words));
    if row.text("procost") != if language == "sql" { "100" } else { "1" } {
        options += &format!(" COST {}", row.text("procost"));
    }
    if !matches!(row.text("prorows"), "0" | "1000") {
        options += &format!(" ROWS {}", row.text("prorows"));
    }
    if let Some(support) = references::name_of(catalog, OidKind::Proc, row.oid("prosupport")) {
        options += &format!(" SUPPORT {support}");
    }
    if !options.is_empty() {
        options.push('\n');
    }
    let library = row.get("probin").map(|file| quote_literal(file) + ", ").unwrap_or_default();
    Ok(format!(
        "CREATE OR REPLACE FUNCTION {}({})\n RETURNS {}\n LANGUAGE {language}\n{options}\
         AS {library}$function${}$function$\n",
        names::qualified(catalog, schema_of(catalog, row, "pro"), name),
        parameter_list(catalog, row, true),
        result(catalog, row),
        row.text("prosrc")
    ))
}
