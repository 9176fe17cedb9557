//! What an edit of a contract takes away before it is in force.

/// What a holder of some roles loses of a dataset, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    /// Nothing.
    Nothing,
    /// Some rows or values. The dataset is unavailable to them.
    Part,
    /// Every grant. To them the dataset does not exist.
    All,
}

/// An edit of a contract that is not in force yet.
pub trait PendingEdit: Send + Sync + std::fmt::Debug {
    /// What it takes from a holder of these roles. `dataset` is the name that the contract writes.
    fn loss(&self, dataset: &str, roles: &[String]) -> Loss;
}
