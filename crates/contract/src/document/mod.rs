//! YAML and JSON files as trees that remember where each value was written.
//!
//! `decode` turns bytes into a [`Source`], `parse` turns that into a [`Node`], and
//! [`Fields`] and [`Field`] read the parts of it in which a slip must be an error. `lenient`
//! reads the other parts, and compares trees.

mod decode;
mod diagnostic;
mod lenient;
mod limits;
mod parse;
mod strict;
mod syntax;
mod tree;

pub use decode::{MAX_FILE_BYTES, decode, decode_within, unmarked_utf16};
pub use diagnostic::{Diagnostic, Findings, Located, Severity, Source, Span};
pub use limits::DocumentLimits;
pub use parse::{parse, parse_within};
pub use strict::{Field, Fields};
pub use tree::{Entry, Kind, Node};
