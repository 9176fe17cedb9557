//! The SQL of a governed query, as an engine gets it.

use std::fmt;
use std::ops::Deref;

/// SQL that a dialect has printed. It holds the policy, and can hold the blinded mask key, so it is
/// for the engine alone. It has no `Display`, and its `Debug` leaves the text out.
#[derive(PartialEq, Eq)]
pub struct EngineSql(String);

impl EngineSql {
    pub(super) fn new(text: String) -> Self {
        Self(text)
    }
}

impl Deref for EngineSql {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for EngineSql {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EngineSql").finish_non_exhaustive()
    }
}
