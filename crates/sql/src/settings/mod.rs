//! PostgreSQL's settings: what each is, what it takes, and how its value is shown.
//!
//! `scripts/generate-settings` writes `definitions.tsv` from real servers. `numbers` reads and
//! prints values that have units.

mod numbers;

use std::cmp::Ordering;
use std::sync::LazyLock;

use crate::error::{Result, SqlError, SqlState};

/// The oldest and the newest version whose settings are known. Others get the nearest one's.
const MAJORS: (u32, u32) = (14, 18);

/// Names from early versions, which PostgreSQL still takes.
const OLD_NAMES: [(&str, &str); 2] =
    [("sort_mem", "work_mem"), ("vacuum_mem", "maintenance_work_mem")];

/// Those of all versions, in the order of their names without regard to case.
static DEFINITIONS: LazyLock<Vec<Definition>> = LazyLock::new(|| {
    let mut all = Vec::from_iter(include_str!("definitions.tsv").lines().filter_map(read));
    all.sort_by(|one, other| compare(one.name, other.name));
    all
});

/// One setting, in the words of `pg_settings`.
#[derive(Debug, PartialEq, Eq)]
pub struct Definition {
    pub name: &'static str,
    /// `bool`, `integer`, `real`, `enum` or `string`.
    pub vartype: &'static str,
    /// Who may change it, and when: `user`, `superuser`, `postmaster` and so on.
    pub context: &'static str,
    pub unit: Option<&'static str>,
    pub category: &'static str,
    pub min: Option<&'static str>,
    pub max: Option<&'static str>,
    /// Empty unless it is an `enum`.
    pub enum_values: Vec<&'static str>,
    pub boot: Option<&'static str>,
    pub visibility: Visibility,
    /// The major versions that define it so, as bits.
    majors: u32,
}

/// What an ordinary role sees of a setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    /// It has a row in `pg_settings` and in `SHOW ALL`.
    Listed,
    /// It has no such row, but can be read by its name.
    Unlisted,
    /// Reading it gives `42501`.
    Privileged,
}

/// A setting as a session has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shown {
    pub name: String,
    /// The value as `SHOW` prints it.
    pub shown: String,
    /// The value as `pg_settings` has it: a number is in the definition's unit.
    pub setting: String,
    /// What `RESET` gives, in the same form.
    pub reset: String,
    /// `default`, `client` or `session`.
    pub source: String,
    /// `None` for one that has no row in `pg_settings`, such as a custom one.
    pub definition: Option<&'static Definition>,
}

fn read(line: &'static str) -> Option<Definition> {
    let mut fields = line.split('\t').map(|field| Some(field).filter(|field| *field != "\\N"));
    Some(Definition {
        name: fields.next()??,
        vartype: fields.next()??,
        context: fields.next()??,
        unit: fields.next()?,
        category: fields.next()??,
        min: fields.next()?,
        max: fields.next()?,
        enum_values: fields.next()?.into_iter().flat_map(|list| list.split(',')).collect(),
        boot: fields.next()?,
        visibility: match fields.next()?? {
            "listed" => Visibility::Listed,
            "unlisted" => Visibility::Unlisted,
            _ => Visibility::Privileged,
        },
        majors: fields
            .next()??
            .split(',')
            .try_fold(0, |bits: u32, major| Some(bits | 1_u32.checked_shl(major.parse().ok()?)?))?,
    })
}

fn compare(one: &str, other: &str) -> Ordering {
    let lower = |byte: u8| byte.to_ascii_lowercase();
    one.bytes().map(lower).cmp(other.bytes().map(lower))
}

/// The settings of a version of PostgreSQL, in the order of `SHOW ALL`.
pub fn definitions(major: u32) -> impl Iterator<Item = &'static Definition> {
    DEFINITIONS.iter().filter(move |definition| definition.is_of(major))
}

/// The setting with this name, in any letter case.
pub fn find(name: &str, major: u32) -> Option<&'static Definition> {
    let renamed = OLD_NAMES.iter().find(|(old, _)| old.eq_ignore_ascii_case(name));
    let name = renamed.map_or(name, |(_, new)| *new);
    let first = DEFINITIONS.partition_point(|known| compare(known.name, name).is_lt());
    let from_there = DEFINITIONS.get(first..)?.iter();
    from_there
        .take_while(|known| known.name.eq_ignore_ascii_case(name))
        .find(|known| known.is_of(major))
}

/// The error for reading a setting that is not among a session's [`Shown`] ones.
pub fn unreadable(name: &str, major: u32) -> SqlError {
    match find(name, major) {
        Some(Definition { name, .. }) => SqlError::new(
            SqlState::INSUFFICIENT_PRIVILEGE,
            format!("permission denied to examine \"{name}\""),
        ),
        None => SqlError::new(
            SqlState::UNDEFINED_OBJECT,
            format!("unrecognized configuration parameter \"{name}\""),
        ),
    }
}

/// The error for a value that a setting does not take.
pub fn invalid(name: &str, value: &str) -> SqlError {
    let message = format!("invalid value for parameter \"{name}\": \"{value}\"");
    SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message)
}

/// Reads a Boolean, or any start of one that no other shares.
fn boolean(text: &str) -> Option<&'static str> {
    let text = text.to_ascii_lowercase();
    let starts = |words: [&str; 4]| words.iter().any(|word| word.starts_with(&text));
    match (starts(["true", "yes", "on", "1"]), starts(["false", "no", "off", "0"])) {
        (true, false) => Some("on"),
        (false, true) => Some("off"),
        _ => None,
    }
}

impl Definition {
    fn is_of(&self, major: u32) -> bool {
        self.majors & (1 << major.clamp(MAJORS.0, MAJORS.1)) != 0
    }

    /// Refuses a change that an ordinary role cannot make, or can make only `at_start`.
    pub fn check_context(&self, at_start: bool) -> Result<()> {
        let name = self.name;
        let reason = match self.context {
            "user" => return Ok(()),
            "backend" if at_start => return Ok(()),
            "internal" => "cannot be changed",
            "postmaster" => "cannot be changed without restarting the server",
            "sighup" => "cannot be changed now",
            "backend" | "superuser-backend" if !at_start => "cannot be set after connection start",
            _ => {
                let message = format!("permission denied to set parameter \"{name}\"");
                return Err(SqlError::new(SqlState::INSUFFICIENT_PRIVILEGE, message));
            }
        };
        let message = format!("parameter \"{name}\" {reason}");
        Err(SqlError::new(SqlState::CANT_CHANGE_RUNTIME_PARAM, message))
    }

    /// Checks a value against the type, and gives it as `pg_settings` has it.
    pub fn read(&self, text: &str) -> Result<String> {
        match self.vartype {
            "bool" => boolean(text).map(str::to_owned).ok_or_else(|| {
                let message = format!("parameter \"{}\" requires a Boolean value", self.name);
                SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message)
            }),
            "integer" | "real" => numbers::read(self, text),
            "enum" => self.choice(text).ok_or_else(|| {
                let hint = format!("Available values: {}.", self.enum_values.join(", "));
                invalid(self.name, text).with_hint(hint)
            }),
            _ => Ok(text.to_owned()),
        }
    }

    /// One of the listed values, or of the spellings that PostgreSQL takes without listing them.
    fn choice(&self, text: &str) -> Option<String> {
        let text = text.to_ascii_lowercase();
        let listed = match text.as_str() {
            "true" | "yes" | "1" => "on",
            "false" | "no" | "0" => "off",
            "debug" => "debug2",
            "info" if self.enum_values.contains(&"notice") => return Some(text),
            other => other,
        };
        let found = self.enum_values.iter().find(|value| value.eq_ignore_ascii_case(listed));
        found.map(|value| (*value).to_owned())
    }

    /// What `SHOW` prints for a value that is as `pg_settings` has it.
    pub fn show(&self, setting: &str) -> String {
        match self.name {
            "seed" => "unavailable".to_owned(),
            "data_directory_mode" | "log_file_mode" | "unix_socket_permissions" => setting
                .parse::<u32>()
                .map_or_else(|_| setting.to_owned(), |mode| format!("{mode:04o}")),
            name if name.starts_with("tcp_") => setting.to_owned(),
            _ => numbers::with_unit(self, setting).unwrap_or_else(|| setting.to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_read_and_every_boot_value_is_one_that_its_setting_takes() {
        assert_eq!(DEFINITIONS.len(), include_str!("definitions.tsv").lines().count());
        for definition in DEFINITIONS.iter().filter(|definition| definition.context == "user") {
            let boot = definition.boot.unwrap_or_default();
            let read = definition.read(&definition.show(boot));
            assert!(read.as_deref() == Ok(boot) || definition.name == "seed", "{definition:?}");
        }
    }

    #[test]
    fn a_version_has_its_own_settings() {
        let has =
            |major| ["Transaction_Timeout", "lc_ctype"].map(|name| find(name, major).is_some());
        assert_eq!([has(12), has(16), has(19)], [[false, true], [false, false], [true, false]]);
    }
}
