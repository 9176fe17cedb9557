//! The memory that clients keep while they are idle: statements, portals and cursors' rows.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pactgate_sql::error::{SqlError, SqlState};

/// The most bytes that may be charged.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub for_one: usize,
    pub for_all: usize,
}

#[derive(Clone, Default)]
pub struct Budget(Arc<Mutex<Spent>>);

#[derive(Default)]
struct Spent {
    total: usize,
    by_login: HashMap<Arc<str>, usize>,
}

/// One login's use of the budget, under the limits in force.
#[derive(Clone)]
pub struct Account {
    budget: Budget,
    login: Arc<str>,
    allowance: Allowance,
}

/// Bytes that count until this is dropped.
pub struct Charge {
    budget: Budget,
    login: Arc<str>,
    bytes: usize,
}

impl Budget {
    fn spent(&self) -> MutexGuard<'_, Spent> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn account(&self, login: &str, allowance: Allowance) -> Account {
        Account { budget: self.clone(), login: login.into(), allowance }
    }
}

impl Account {
    pub fn charge(&self, bytes: usize) -> Result<Charge, SqlError> {
        let mut spent = self.budget.spent();
        let Allowance { for_one, for_all } = self.allowance;
        let own = spent.by_login.get(&self.login).map_or(bytes, |own| own + bytes);
        if own > for_one || spent.total + bytes > for_all {
            let limit = if own > for_one { "user_memory" } else { "memory" };
            let message =
                format!("statements, portals and cursors would hold more than limits.{limit}");
            return Err(
                SqlError::new(SqlState::OUT_OF_MEMORY, message).with_hint("Close some of them.")
            );
        }
        spent.total += bytes;
        spent.by_login.insert(Arc::clone(&self.login), own);
        Ok(Charge { budget: self.budget.clone(), login: Arc::clone(&self.login), bytes })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        let mut spent = self.budget.spent();
        spent.total -= self.bytes;
        if let Some(own) = spent.by_login.get_mut(&self.login) {
            *own -= self.bytes;
            if *own == 0 {
                spent.by_login.remove(&self.login);
            }
        }
    }
}
