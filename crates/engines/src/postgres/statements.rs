//! The statements that are prepared on one connection, whichever client first needed them.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use pactgate_sql::value::Style;

const MAX_PREPARED: usize = 200;

/// How many unprepared statements are remembered. It is below `MAX_PREPARED`, so that one which
/// recurs among them is not pushed out before it recurs again.
const RECENT: u64 = 127;

/// The longest statement that is prepared unasked. The server keeps its plan on each connection.
const MAX_UNASKED_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Statements {
    /// A tree, because comparing long texts costs far less than hashing them.
    by_sql: BTreeMap<Box<str>, Prepared>,
    clock: u64,
    /// The engine's search path, as the survey before they were prepared left it.
    surveyed: Arc<String>,
    /// The hashes of unprepared statements, each in the slot that it picks.
    recent: HashMap<u64, u64>,
    /// Names of statements and portals to close along with the next query, each after its kind.
    pub closing: Vec<(u8, String)>,
}

/// The body of a `RowDescription`. PostgreSQL refuses to run a statement whose columns have
/// changed.
pub(super) type Columns = Arc<OnceLock<Bytes>>;

struct Prepared {
    name: String,
    parameter_types: Box<[u32]>,
    /// The zone and the style in which the server read its literals.
    time_zone: Box<str>,
    style: Style,
    columns: Columns,
    last_used: u64,
}

impl Prepared {
    fn fits(&self, parameter_types: &[u32], time_zone: &str, style: Style) -> bool {
        *self.parameter_types == *parameter_types
            && *self.time_zone == *time_zone
            && self.style == style
    }
}

impl Statements {
    /// Whether the server has the statement already.
    pub fn has(&self, sql: &str, parameter_types: &[u32], time_zone: &str, style: Style) -> bool {
        self.by_sql.get(sql).is_some_and(|known| known.fits(parameter_types, time_zone, style))
    }

    /// Whether a statement that no client has prepared comes often enough to be worth preparing.
    pub fn recurs(&mut self, sql: &str) -> bool {
        if sql.len() > MAX_UNASKED_BYTES {
            return false;
        }
        self.by_sql.contains_key(sql) || {
            let hash = self.recent.hasher().hash_one(sql);
            self.recent.insert(hash % RECENT, hash) == Some(hash)
        }
    }

    /// The statement's name, whether the server has it already, and its columns once they are
    /// known.
    pub fn name(
        &mut self,
        sql: &str,
        parameter_types: &[u32],
        time_zone: &str,
        style: Style,
    ) -> (String, bool, Columns) {
        self.clock += 1;
        let fits = |known: &&mut Prepared| known.fits(parameter_types, time_zone, style);
        if let Some(prepared) = self.by_sql.get_mut(sql).filter(fits) {
            prepared.last_used = self.clock;
            return (prepared.name.clone(), true, Arc::clone(&prepared.columns));
        }
        self.forget(sql);
        if self.by_sql.len() >= MAX_PREPARED
            && let Some((oldest, _)) =
                self.by_sql.iter().min_by_key(|(_, prepared)| prepared.last_used)
        {
            self.forget(&oldest.clone());
        }
        // Should a pooler go unnoticed, a name still means the same in each of its sessions.
        let meaning =
            format!("{:?}", (sql, parameter_types, time_zone, style.settings(), &self.surveyed));
        let name = format!("pactgate_{:.40}", digest(&meaning));
        let columns = Columns::default();
        self.by_sql.insert(
            sql.into(),
            Prepared {
                name: name.clone(),
                parameter_types: parameter_types.into(),
                time_zone: time_zone.into(),
                style,
                columns: Arc::clone(&columns),
                last_used: self.clock,
            },
        );
        (name, false, columns)
    }

    /// Drops the statements from before the latest survey. PostgreSQL keeps an enum's value in a
    /// plan even once its label is another's.
    pub fn forget_older(&mut self, surveyed: &Arc<String>) {
        if !Arc::ptr_eq(&self.surveyed, surveyed) {
            self.surveyed = Arc::clone(surveyed);
            let older = std::mem::take(&mut self.by_sql).into_values();
            self.closing.extend(older.map(|prepared| (b'S', prepared.name)));
        }
    }

    pub fn forget(&mut self, sql: &str) {
        self.closing.extend(self.by_sql.remove(sql).map(|prepared| (b'S', prepared.name)));
    }
}

fn digest(text: &str) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, text.as_bytes()))
}
