//! The statements that are prepared on one connection, whichever client first needed them.

use std::collections::HashMap;

const MAX_PREPARED: usize = 200;

#[derive(Default)]
pub(super) struct Statements {
    by_sql: HashMap<Box<str>, Prepared>,
    clock: u64,
    /// Names of statements and portals to close along with the next query, each after its kind.
    pub closing: Vec<(u8, String)>,
}

struct Prepared {
    name: String,
    parameter_types: Box<[u32]>,
    /// In which the server read its literals.
    time_zone: Box<str>,
    last_used: u64,
}

impl Statements {
    /// The statement's name, and whether the server has it already.
    pub fn name(&mut self, sql: &str, parameter_types: &[u32], time_zone: &str) -> (String, bool) {
        self.clock += 1;
        let fits = |known: &&mut Prepared| {
            *known.parameter_types == *parameter_types && *known.time_zone == *time_zone
        };
        if let Some(prepared) = self.by_sql.get_mut(sql).filter(fits) {
            prepared.last_used = self.clock;
            return (prepared.name.clone(), true);
        }
        self.forget(sql);
        if self.by_sql.len() >= MAX_PREPARED
            && let Some((oldest, _)) =
                self.by_sql.iter().min_by_key(|(_, prepared)| prepared.last_used)
        {
            self.forget(&oldest.clone());
        }
        let name = format!("s{}", self.clock);
        self.by_sql.insert(
            sql.into(),
            Prepared {
                name: name.clone(),
                parameter_types: parameter_types.into(),
                time_zone: time_zone.into(),
                last_used: self.clock,
            },
        );
        (name, false)
    }

    pub fn forget(&mut self, sql: &str) {
        self.closing.extend(self.by_sql.remove(sql).map(|prepared| (b'S', prepared.name)));
    }
}
