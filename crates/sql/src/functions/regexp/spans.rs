//! The result of one match.

use std::ops::Range;

/// Where a match and its groups lie, in bytes.
pub(super) struct Spans {
    pub whole: Range<usize>,
    pub groups: Vec<Option<Range<usize>>>,
}
