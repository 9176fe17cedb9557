//! How much one file may hold.

use super::MAX_FILE_BYTES;

/// Bounds on a contract file. Its depth, and its size with aliases expanded, have fixed ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DocumentLimits {
    /// The most bytes.
    pub size: usize,
    /// The most uses of YAML aliases.
    pub aliases: usize,
}

impl Default for DocumentLimits {
    fn default() -> Self {
        Self { size: MAX_FILE_BYTES, aliases: 100_000 }
    }
}
