//! Statements that the proxy answers itself.

use super::Utility;

/// A statement that is not a query.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    /// `BEGIN`, or `START TRANSACTION` when `start` is set.
    Begin {
        /// The modes asked for.
        mode: TransactionMode,
        /// Which spelling was used.
        start: bool,
    },
    /// `COMMIT` or `END`.
    Commit,
    /// `ROLLBACK` or `ABORT`.
    Rollback,
    /// `COMMIT AND CHAIN`, or `ROLLBACK AND CHAIN`.
    Chain {
        /// Which of the two.
        commit: bool,
    },
    /// `SAVEPOINT name`
    Savepoint(String),
    /// `RELEASE name`
    Release(String),
    /// `ROLLBACK TO name`
    RollbackTo(String),
    /// `SET TRANSACTION ...`
    SetTransaction(TransactionMode),
    /// `SET SESSION CHARACTERISTICS AS TRANSACTION ...`
    SetCharacteristics(TransactionMode),
    /// `SET name FROM CURRENT`
    SetFromCurrent {
        /// The setting, in lower case.
        name: String,
        /// Whether it lasts only until the transaction ends.
        local: bool,
    },
    /// `SET`, in any spelling.
    Set {
        /// The setting, in lower case.
        name: String,
        /// The items of the new value, or `None` for `DEFAULT`.
        value: Option<Vec<String>>,
        /// Whether it lasts only until the transaction ends.
        local: bool,
    },
    /// `RESET name`, or `RESET ALL` for `None`.
    Reset(Option<String>),
    /// `SHOW name`, or `SHOW ALL` for `None`.
    Show(Option<String>),
    /// `DISCARD ALL`
    DiscardAll,
    /// `DEALLOCATE name`, or `DEALLOCATE ALL` for `None`.
    Deallocate(Option<String>),
    /// A statement that wraps a query, or works on one.
    Utility(Box<Utility>),
}

/// What a client asks of a transaction. Every transaction is read-only.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TransactionMode {
    /// The isolation level, if one was named.
    pub isolation: Option<Isolation>,
    /// `DEFERRABLE` or `NOT DEFERRABLE`, if either was given.
    pub deferrable: Option<bool>,
    /// `READ ONLY` or `READ WRITE`, if either was given.
    pub read_only: Option<bool>,
}

/// An isolation level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    /// `READ UNCOMMITTED`
    ReadUncommitted,
    /// `READ COMMITTED`
    ReadCommitted,
    /// `REPEATABLE READ`
    RepeatableRead,
    /// `SERIALIZABLE`
    Serializable,
}

impl Isolation {
    pub const ALL: [Self; 4] =
        [Self::ReadUncommitted, Self::ReadCommitted, Self::RepeatableRead, Self::Serializable];

    /// The level with this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|level| level.name().eq_ignore_ascii_case(name))
    }

    /// Its name in SQL, in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadUncommitted => "read uncommitted",
            Self::ReadCommitted => "read committed",
            Self::RepeatableRead => "repeatable read",
            Self::Serializable => "serializable",
        }
    }
}
