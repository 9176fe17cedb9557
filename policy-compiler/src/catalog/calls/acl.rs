//! Access lists: the letters of privileges, and the items such as `ana=r*w/owner` that hold them.

use pactgate_sql::error::{Result, SqlError, SqlState};
use pactgate_sql::stop;
use pactgate_sql::syntax::quote_identifier;
use pactgate_sql::value::Value;

use super::{Asked, names, oid};
use crate::catalog::Catalog;
use crate::catalog::entries::OWNER;
use crate::catalog::rows::Cell;

/// The role that stands for everyone.
pub(super) const PUBLIC: u32 = 0;

/// In the order in which they are printed and listed.
const PRIVILEGES: [(char, &str); 15] = [
    ('a', "INSERT"),
    ('r', "SELECT"),
    ('w', "UPDATE"),
    ('d', "DELETE"),
    ('D', "TRUNCATE"),
    ('x', "REFERENCES"),
    ('t', "TRIGGER"),
    ('X', "EXECUTE"),
    ('U', "USAGE"),
    ('C', "CREATE"),
    ('T', "TEMPORARY"),
    ('c', "CONNECT"),
    ('s', "SET"),
    ('A', "ALTER SYSTEM"),
    ('m', "MAINTAIN"),
];

pub(super) struct Item {
    pub grantee: u32,
    grantor: u32,
    /// A star follows each that may be passed on.
    pub letters: String,
}

pub(super) fn answer(Asked { catalog, name, arguments, .. }: Asked<'_>) -> Result<Option<Value>> {
    use Value::{Array, Bool, Int, Text};
    Ok(Some(match (name, arguments) {
        ("acldefault", [Text(kind), Int(owner)]) => {
            let message = || format!("unrecognized object type abbreviation: {kind}");
            let (all, public) = kind
                .parse::<char>()
                .ok()
                .and_then(|kind| defaults(kind, catalog.major()))
                .ok_or_else(|| SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message()))?;
            let granted = [(PUBLIC, public), (oid(owner), all)].into_iter();
            let granted = granted.filter(|(_, letters)| !letters.is_empty() && kind != "c");
            let item = |(grantee, letters): (u32, &str)| {
                Item { grantee, grantor: oid(owner), letters: letters.to_owned() }.print(catalog)
            };
            Vec::from_iter(granted.map(item)).cell()
        }
        ("makeaclitem", [Int(grantee), Int(grantor), Text(words), Bool(passes_on)]) => {
            let given = words.split(',').map(|word| letter(word).ok_or_else(|| unrecognized(word)));
            let given = given.collect::<Result<Vec<char>>>()?;
            let held = PRIVILEGES.iter().filter(|(letter, _)| given.contains(letter));
            let star = if *passes_on { "*" } else { "" };
            let letters =
                Vec::from_iter(held.map(|(letter, _)| format!("{letter}{star}"))).concat();
            Text(Item { grantee: oid(grantee), grantor: oid(grantor), letters }.print(catalog))
        }
        ("aclexplode", [Array(list)]) => {
            let mut rows = Vec::new();
            for item in items(catalog, list)? {
                rows.extend(item.held().map(|(word, passes_on)| {
                    let roles = [item.grantor.cell(), item.grantee.cell()];
                    Value::Record([roles, [word.cell(), Bool(passes_on)]].concat())
                }));
            }
            Array(rows)
        }
        ("aclcontains", [Array(list), Text(wanted)]) => {
            let wanted = Item::read(catalog, wanted)?;
            Bool(items(catalog, list)?.iter().any(|item| item.covers(&wanted)))
        }
        _ => return Ok(None),
    }))
}

/// For a kind of object, as `acldefault` abbreviates it: all its privileges, and those that
/// everyone starts with.
pub(super) fn defaults(kind: char, major: u32) -> Option<(&'static str, &'static str)> {
    Some(match kind {
        'r' if major >= 17 => ("arwdDxtm", ""),
        'r' => ("arwdDxt", ""),
        'c' => ("arwx", ""),
        's' => ("rwU", ""),
        'd' => ("CTc", "Tc"),
        'f' => ("X", "X"),
        'l' | 'T' => ("U", "U"),
        'L' => ("rw", ""),
        'n' => ("UC", ""),
        'p' => ("sA", ""),
        't' => ("C", ""),
        'F' | 'S' => ("U", ""),
        _ => return None,
    })
}

pub(super) fn letter(word: &str) -> Option<char> {
    let word = word.trim();
    let word = if word.eq_ignore_ascii_case("TEMP") { "TEMPORARY" } else { word };
    let found = PRIVILEGES.iter().find(|(_, known)| known.eq_ignore_ascii_case(word));
    found.map(|(letter, _)| *letter)
}

pub(super) fn unrecognized(word: &str) -> SqlError {
    let message = format!("unrecognized privilege type: \"{}\"", word.trim());
    SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message)
}

fn items(catalog: &Catalog, list: &[Value]) -> Result<Vec<Item>> {
    let item = |value: &Value| match value {
        Value::Text(text) => stop::step().and_then(|()| Item::read(catalog, text)),
        _ => Err(SqlError::new(SqlState::NULL_NOT_ALLOWED, "an ACL must not contain NULL")),
    };
    list.iter().map(item).collect()
}

fn is_plain(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

/// The role's name at the start of a text, and what follows it.
fn leading_name(text: &str) -> Option<(String, &str)> {
    if let Some(inside) = text.strip_prefix('"') {
        return names::unquoted(inside);
    }
    let (name, rest) = text.split_at(text.find('=').unwrap_or(text.len()));
    Some((name.to_owned(), rest))
}

impl Item {
    pub fn read(catalog: &Catalog, text: &str) -> Result<Self> {
        let parts = || {
            let (grantee, rest) = leading_name(text)?;
            let rest = rest.strip_prefix('=')?;
            let (letters, grantor) = rest.split_once('/').unwrap_or((rest, OWNER.1));
            let (grantor, _) = leading_name(grantor)?;
            let is_known = |letter: char| PRIVILEGES.iter().any(|(known, _)| *known == letter);
            let is_valid = letters.chars().all(|letter| letter == '*' || is_known(letter));
            is_valid.then_some((grantee, letters, grantor))
        };
        let (grantee, letters, grantor) = parts().ok_or_else(|| {
            let message = format!("invalid input syntax for type aclitem: \"{text}\"");
            SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
        })?;
        // A role that does not exist is printed as its number.
        let role = |name: &str| match name {
            "" => Ok(PUBLIC),
            _ => names::role(catalog, name).or_else(|error| name.parse::<u32>().or(Err(error))),
        };
        Ok(Self { grantee: role(&grantee)?, grantor: role(&grantor)?, letters: letters.to_owned() })
    }

    fn print(&self, catalog: &Catalog) -> String {
        let role = |oid: u32| match names::of_role(catalog, oid) {
            Some(name) if name.chars().all(is_plain) => name.to_owned(),
            Some(name) => quote_identifier(name),
            None => oid.to_string(),
        };
        let grantee = if self.grantee == PUBLIC { String::new() } else { role(self.grantee) };
        format!("{grantee}={}/{}", self.letters, role(self.grantor))
    }

    /// Each privilege's name, and whether it may be passed on.
    fn held(&self) -> impl Iterator<Item = (&'static str, bool)> {
        PRIVILEGES.into_iter().filter_map(move |(letter, word)| {
            let (_, after) = self.letters.split_once(letter)?;
            Some((word, after.starts_with('*')))
        })
    }

    fn covers(&self, other: &Self) -> bool {
        let has = |(word, passes_on): (&str, bool)| {
            self.held().any(|(own, own_passes_on)| own == word && (own_passes_on || !passes_on))
        };
        (self.grantee, self.grantor) == (other.grantee, other.grantor) && other.held().all(has)
    }
}
