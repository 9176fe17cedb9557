//! Reads the lists in `data`, which `scripts/generate-catalog` takes from PostgreSQL.
//!
//! A list's cells are apart by tabs. Its first line names the columns, and its second has each
//! one's commonest value, for which an empty or missing cell stands. `\N` is NULL and `\E` the
//! empty text. A row starts with the versions that have it, as in `14-16`, or with nothing for all.

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

const OLDEST: u32 = 14;
const NEWEST: u32 = 18;
pub(super) const VERSIONS: usize = (NEWEST - OLDEST + 1) as usize;

macro_rules! files {
    ($($name:ident)*) => {
        &[$((stringify!($name), include_str!(concat!("data/", stringify!($name), ".tsv")))),*]
    };
}

const FILES: &[(&str, &str)] = files! {
    pg_aggregate pg_am pg_amop pg_amproc pg_attribute pg_auth_members pg_cast pg_class
    pg_collation pg_constraint pg_conversion pg_depend pg_extension pg_get_keywords pg_group
    pg_index pg_indexes pg_init_privs pg_language pg_namespace pg_opclass pg_operator pg_opfamily
    pg_proc pg_range pg_roles pg_tablespace pg_ts_config pg_ts_config_map
    pg_ts_dict pg_ts_parser pg_ts_template pg_type relations sql_features sql_implementation_info
    sql_sizing
};

/// The built-in rows of one relation in one version, as PostgreSQL's text. A reference, such as a
/// `regproc`, is its number.
#[derive(Debug, Default)]
pub(super) struct List {
    columns: Vec<&'static str>,
    rows: Vec<Vec<Option<&'static str>>>,
    /// By the column `oid`, or else by the first.
    by_oid: HashMap<u32, usize>,
    /// By the first column whose name ends in `name`.
    by_name: HashMap<&'static str, Vec<usize>>,
}

/// A row of a list.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stored {
    columns: &'static [&'static str],
    cells: &'static [Option<&'static str>],
}

/// The version whose catalog a server of version `major` is given.
pub(super) fn nearest(major: u32) -> u32 {
    major.clamp(OLDEST, NEWEST)
}

/// The slot of that version, among one for each.
pub(super) fn of_version<T>(slots: &[T; VERSIONS], major: u32) -> &T {
    let [oldest, ..] = slots;
    slots.get((nearest(major) - OLDEST) as usize).unwrap_or(oldest)
}

/// A relation's list, which is read on its first use. It is empty if there is no such file.
pub(super) fn list(relation: &str, major: u32) -> &'static List {
    type Slots = (&'static str, [OnceLock<List>; VERSIONS]);
    static EMPTY: LazyLock<List> = LazyLock::new(List::default);
    static LISTS: LazyLock<HashMap<&str, Slots>> = LazyLock::new(|| {
        FILES.iter().map(|(name, text)| (*name, (*text, Default::default()))).collect()
    });
    match LISTS.get(relation) {
        Some((text, slots)) => {
            of_version(slots, major).get_or_init(|| List::read(text, nearest(major)))
        }
        None => &EMPTY,
    }
}

fn cell(text: &'static str) -> Option<&'static str> {
    match text {
        r"\N" => None,
        r"\E" => Some(""),
        _ => Some(text),
    }
}

fn includes(versions: &str, major: u32) -> bool {
    versions.split_once('-').is_none_or(|(first, last)| {
        first.parse().is_ok_and(|first: u32| first <= major)
            && last.parse().is_ok_and(|last: u32| major <= last)
    })
}

impl List {
    fn read(text: &'static str, major: u32) -> Self {
        let mut lines = text.lines().map(|line| line.split('\t'));
        let mut heading = || Vec::from_iter(lines.next().into_iter().flatten().skip(1));
        let columns = heading();
        let common = heading();
        let name_at = columns.iter().position(|column| column.ends_with("name"));
        let oid_at = columns.iter().position(|column| *column == "oid").unwrap_or(0);
        let mut list = Self { columns, ..Self::default() };
        for mut cells in lines {
            if !cells.next().is_some_and(|versions| includes(versions, major)) {
                continue;
            }
            let row = Vec::from_iter(common.iter().map(|&common| {
                cell(cells.next().filter(|text| !text.is_empty()).unwrap_or(common))
            }));
            if let Some(oid) = row.get(oid_at).and_then(|&text| text?.parse::<u32>().ok()) {
                list.by_oid.entry(oid).or_insert(list.rows.len());
            }
            if let Some(name) = name_at.and_then(|at| *row.get(at)?) {
                list.by_name.entry(name).or_default().push(list.rows.len());
            }
            list.rows.push(row);
        }
        list
    }

    fn at(&'static self, index: usize) -> Option<Stored> {
        Some(Stored { columns: &self.columns, cells: self.rows.get(index)? })
    }

    pub fn rows(&'static self) -> impl Iterator<Item = Stored> {
        self.rows.iter().map(move |cells| Stored { columns: &self.columns, cells })
    }

    pub fn by_oid(&'static self, oid: u32) -> Option<Stored> {
        self.at(*self.by_oid.get(&oid)?)
    }

    pub fn named(&'static self, name: &str) -> impl Iterator<Item = Stored> + use<> {
        let indexes: &'static [usize] = self.by_name.get(name).map_or(&[], Vec::as_slice);
        indexes.iter().filter_map(move |index| self.at(*index))
    }
}

impl Stored {
    /// `None` for NULL.
    pub fn get(self, column: &str) -> Option<&'static str> {
        *self.cells.get(self.columns.iter().position(|name| *name == column)?)?
    }

    /// Empty for NULL.
    pub fn text(self, column: &str) -> &'static str {
        self.get(column).unwrap_or_default()
    }

    pub fn oid(self, column: &str) -> u32 {
        self.text(column).parse().unwrap_or(0)
    }

    pub fn int(self, column: &str) -> i32 {
        self.text(column).parse().unwrap_or(0)
    }

    pub fn is(self, column: &str) -> bool {
        self.text(column) == "t"
    }

    /// A `"char"`.
    pub fn letter(self, column: &str) -> char {
        self.text(column).chars().next().unwrap_or(' ')
    }

    /// The items of a vector, or of an array of numbers, letters or names.
    pub fn items(self, column: &str) -> impl Iterator<Item = &'static str> + use<> {
        let items = self.text(column).split(['{', '}', ',', ' ']);
        items.filter(|item| !item.is_empty()).map(|item| item.trim_matches('"'))
    }

    /// Those items as numbers.
    pub fn numbers<T: std::str::FromStr>(self, column: &str) -> Vec<T> {
        self.items(column).filter_map(|item| item.parse().ok()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_gets_its_own_rows_with_the_common_values_filled_in() {
        let text = "versions\toid\tname\tsize\ncommon\t1\ta\t\\N\n\t1\n14-15\t2\t\\E\t7\n";
        let first = vec![Some("1"), Some("a"), None];
        assert_eq!(
            List::read(text, 15).rows,
            [first.clone(), vec![Some("2"), Some(""), Some("7")]]
        );
        assert_eq!(List::read(text, 16).rows, [first]);
    }

    #[test]
    fn a_server_beyond_the_lists_gets_the_nearest() {
        let has_it = |major| list("pg_proc", major).named("uuidv7").next().is_some();
        assert_eq!([9, 17, 18, 30].map(has_it), [false, false, true, true]);
    }
}
