//! `has_*_privilege` and `pg_has_role`. The user may read what they see, and change nothing. On
//! what is built in, each role has what PostgreSQL gives it.

use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::value::{OidKind, Value};

use super::acl::{self, Item, PUBLIC};
use super::{Asked, names, oid, references};
use crate::catalog::Catalog;
use crate::catalog::entries::{
    Class, DATABASE_OID, DATASET_OWNER, FIRST_USER_OID, OWNER, SYSTEM_COLUMNS, USER_OID,
};
use crate::catalog::rows::Cell;
use crate::catalog::stored::{Stored, list};

const READ_ALL_DATA: u32 = 6181;
const WRITE_ALL_DATA: u32 = 6182;

/// Who may do what with one object.
struct Rights {
    owner: u32,
    /// Its access list, if it is built in and has one.
    list: Vec<&'static str>,
    /// The letters that the user has beyond that, and those that everyone has.
    user: &'static str,
    public: &'static str,
}

impl Rights {
    fn built_in(row: Stored, column: &str, default: &'static str) -> Self {
        let public = if row.get(column).is_some() { "" } else { default };
        Self { owner: OWNER.0, list: row.items(column).collect(), user: "", public }
    }

    fn own(user: &'static str, public: &'static str) -> Self {
        Self { owner: DATASET_OWNER.0, list: Vec::new(), user, public }
    }

    fn letters(&self, catalog: &Catalog, role: u32, kind: char) -> Result<String> {
        let mut letters = self.public.to_owned();
        letters += match (role, kind) {
            (USER_OID, _) => self.user,
            (READ_ALL_DATA, 'r' | 'c') => "r",
            (WRITE_ALL_DATA, 'r' | 'c') => "awd",
            (READ_ALL_DATA | WRITE_ALL_DATA, 'n') => "U",
            _ => "",
        };
        for text in &self.list {
            // The owner's item is left out, since a user may have the owner's name.
            if text.split('=').next() != Some(OWNER.1) {
                let item = Item::read(catalog, text)?;
                if item.grantee == PUBLIC || is_member(catalog, role, item.grantee) {
                    letters += &item.letters;
                }
            }
        }
        Ok(letters)
    }
}

/// Whether any role may execute a function.
pub(super) fn is_public(function: Stored) -> bool {
    function.get("proacl").is_none() || function.items("proacl").any(|item| item.starts_with('='))
}

pub(super) fn answer(Asked { catalog, name, arguments, .. }: Asked<'_>) -> Result<Option<Value>> {
    let [subjects @ .., Value::Text(wanted)] = arguments else { return Ok(None) };
    if name == "pg_has_role" {
        return has_role(catalog, subjects, wanted).map(|has| Some(has.cell()));
    }
    // The kinds are those of `acldefault`.
    let kind = match name {
        "has_table_privilege" => 'r',
        "has_column_privilege" | "has_any_column_privilege" => 'c',
        "has_sequence_privilege" => 's',
        "has_database_privilege" => 'd',
        "has_function_privilege" => 'f',
        "has_language_privilege" => 'l',
        "has_largeobject_privilege" => 'L',
        "has_schema_privilege" => 'n',
        "has_parameter_privilege" => 'p',
        "has_tablespace_privilege" => 't',
        "has_foreign_data_wrapper_privilege" => 'F',
        "has_server_privilege" => 'S',
        "has_type_privilege" => 'T',
        _ => return Ok(None),
    };
    let (who, object, column) = match (name == "has_column_privilege", subjects) {
        (true, [who @ .., table, column]) => (who, table, Some(column)),
        (_, [who @ .., object]) => (who, object, None),
        _ => return Ok(None),
    };
    let role = match who {
        [] => USER_OID,
        [Value::Text(name)] if name == "public" => PUBLIC,
        [role, ..] => number(role, |name| names::role(catalog, name))?,
    };
    let rights = match kind {
        'r' | 'c' | 's' => of_relation(catalog, kind, object, column)?,
        _ => of_object(catalog, kind, object)?,
    };
    let wanted = letters(catalog, kind, wanted)?;
    let Some(rights) = rights else { return Ok(Some(Value::Null)) };
    let is_owner = is_member(catalog, role, rights.owner);
    let held = rights.letters(catalog, role, kind)?;
    let has = |(letter, to_pass_on): (char, bool)| is_owner || !to_pass_on && held.contains(letter);
    Ok(Some(wanted.into_iter().any(has).cell()))
}

/// The OID that an argument is, or that it names.
fn number(value: &Value, named: impl Fn(&str) -> Result<u32>) -> Result<u32> {
    match value {
        Value::Text(name) => named(name),
        Value::Int(number) => Ok(oid(number)),
        _ => Err(SqlError::internal("an object is neither named nor numbered")),
    }
}

/// Each privilege in a list, in capitals, and whether it is asked for with an option to pass it on.
fn words(wanted: &str) -> impl Iterator<Item = (String, bool)> {
    wanted.split(',').map(|word| {
        let word = word.trim().to_ascii_uppercase();
        let bare = word.strip_suffix(" WITH GRANT OPTION");
        let bare = bare.or(word.strip_suffix(" WITH ADMIN OPTION"));
        (bare.unwrap_or(word.as_str()).to_owned(), bare.is_some())
    })
}

fn letters(catalog: &Catalog, kind: char, wanted: &str) -> Result<Vec<(char, bool)>> {
    let all = acl::defaults(kind, catalog.major()).map_or("", |(all, _)| all);
    let mut letters = Vec::new();
    for ((word, to_pass_on), written) in words(wanted).zip(wanted.split(',')) {
        match acl::letter(&word).filter(|letter| all.contains(*letter)) {
            Some(letter) => letters.push((letter, to_pass_on)),
            // Nobody has this one any more.
            None if word == "RULE" && kind == 'r' && catalog.major() < 18 => {}
            None => return Err(acl::unrecognized(written)),
        }
    }
    Ok(letters)
}

fn is_member(catalog: &Catalog, member: u32, role: u32) -> bool {
    let is_it = |row: Stored| (row.oid("member"), row.oid("roleid")) == (member, role);
    member == OWNER.0
        || member == role
        || list("pg_auth_members", catalog.major()).rows().any(is_it)
}

fn has_role(catalog: &Catalog, subjects: &[Value], wanted: &str) -> Result<bool> {
    let role = |value: &Value| number(value, |name| names::role(catalog, name));
    let (member, role) = match subjects {
        [member, of] => (role(member)?, role(of)?),
        _ => (USER_OID, subjects.first().map_or(Ok(PUBLIC), role)?),
    };
    let mut has = false;
    for ((word, to_pass_on), written) in words(wanted).zip(wanted.split(',')) {
        if !(word == "USAGE" || word == "MEMBER" || word == "SET" && catalog.major() >= 16) {
            return Err(acl::unrecognized(written));
        }
        has |= member == OWNER.0 || !to_pass_on && is_member(catalog, member, role);
    }
    Ok(has)
}

fn has_column(class: Class<'_>, column: &Value) -> Result<bool> {
    let system = SYSTEM_COLUMNS.iter().filter(|_| class.table.kind == 'r');
    let own = class.table.columns.iter().map(|column| (column.number, column.name.as_str()));
    let mut columns = own.chain(system.map(|(number, name, _)| (*number, *name)));
    match column {
        Value::Text(wanted) if columns.any(|(_, name)| name == wanted.as_str()) => Ok(true),
        Value::Text(wanted) => Err(names::missing_column(class, wanted)),
        _ => Ok(columns.any(|(number, _)| number.cell() == *column)),
    }
}

fn of_relation(
    catalog: &Catalog,
    kind: char,
    relation: &Value,
    column: Option<&Value>,
) -> Result<Option<Rights>> {
    let model = catalog.model();
    let oid = number(relation, |name| Ok(names::class(catalog, name)?.oid))?;
    let Some(class) = model.class(oid) else { return Ok(None) };
    if kind == 's' {
        let message = format!("\"{}\" is not a sequence", class.name);
        return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
    }
    if !column.map_or(Ok(true), |column| has_column(class, column))? {
        return Ok(None);
    }
    let is_readable = class.index.is_none() && class.table.kind != 'c' && !class.table.is_denied;
    let reads = if is_readable { "r" } else { "" };
    Ok(Some(match model.list("pg_class").by_oid(oid) {
        // Some may be read only column by column.
        Some(row) if kind == 'c' => Rights { public: reads, ..Rights::built_in(row, "relacl", "") },
        Some(row) => Rights::built_in(row, "relacl", ""),
        None => Rights::own(reads, ""),
    }))
}

fn of_object(catalog: &Catalog, kind: char, object: &Value) -> Result<Option<Rights>> {
    let model = catalog.model();
    let reference = |kind: OidKind| number(object, |name| references::read(catalog, kind, name));
    let listed = |relation: &str, noun: &str, column: &str, default: &'static str| {
        let oid = number(object, |name| names::listed(catalog, relation, noun, name));
        let row = oid.map(|oid| model.list(relation).by_oid(oid));
        row.map(|row| row.map(|row| Rights::built_in(row, column, default)))
    };
    let of_the_owner = |public: &'static str| Rights { owner: OWNER.0, ..Rights::own("", public) };
    Ok(match kind {
        // Unlike on PostgreSQL, nobody can make a temporary table.
        'd' => {
            let oid = number(object, |name| names::database(catalog, name))?;
            (oid == DATABASE_OID).then(|| of_the_owner("c"))
        }
        'n' => {
            let oid = number(object, |name| names::schema(catalog, name))?;
            model.schema_name(oid).map(|name| match model.list("pg_namespace").by_oid(oid) {
                Some(row) => Rights::built_in(row, "nspacl", ""),
                None => Rights::own("U", if name == "public" { "U" } else { "" }),
            })
        }
        'f' => {
            let oid = reference(OidKind::Procedure)?;
            let row = model.list("pg_proc").by_oid(oid);
            let own = model.functions.get(&oid).map(|_| of_the_owner("X"));
            row.map(|row| Rights::built_in(row, "proacl", "X")).or(own)
        }
        'T' => model.ty(reference(OidKind::Type)?).map(|ty| {
            if ty.oid < FIRST_USER_OID { of_the_owner("U") } else { Rights::own("", "U") }
        }),
        'l' => listed("pg_language", "language", "lanacl", "U")?,
        't' => listed("pg_tablespace", "tablespace", "spcacl", "")?,
        'F' => listed("pg_foreign_data_wrapper", "foreign-data wrapper", "fdwacl", "")?,
        'S' => listed("pg_foreign_server", "server", "srvacl", "")?,
        'p' => Some(of_the_owner("")),
        _ => None,
    })
}
