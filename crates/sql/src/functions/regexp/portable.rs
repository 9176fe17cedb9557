//! A pattern for the engines that take Java's dialect. Each class is written out as its ranges, so
//! that it means the same whatever the engine's idea of a letter or of case.

use regex_syntax::hir::{Class, HirKind, Look};

use super::pattern::{Extent, Pattern};
use super::tree::Node;
use crate::error::{Result, SqlError};

pub struct Portable {
    pub pattern: String,
    pub groups: usize,
    /// Whether the flags ask for every match.
    pub global: bool,
    /// Whether the first match that a backtracking engine finds is also Postgres's.
    pub same_extent: bool,
}

pub fn portable(source: &str, flags: &str) -> Result<Portable> {
    let flags = super::options::flags(Some(flags))?;
    let Pattern { tree, regex, extent, .. } = &*Pattern::cached(source, flags.options)?;
    Ok(Portable {
        pattern: written(tree)?,
        groups: regex.captures_len() - 1,
        global: flags.global,
        same_extent: *extent == Extent::First,
    })
}

/// A character that stands for itself, in a class or outside one.
pub fn escaped(symbol: char) -> String {
    match symbol {
        _ if symbol.is_ascii_control() => format!("\\x{:02x}", u32::from(symbol)),
        _ if symbol.is_ascii_punctuation() => format!("\\{symbol}"),
        _ => symbol.to_string(),
    }
}

fn written(node: &Node) -> Result<String> {
    Ok(match node {
        Node::Leaf(_) => leaf(&node.translation()).ok_or_else(|| {
            SqlError::unsupported(
                "a regular expression with a word or line boundary on this engine",
            )
        })?,
        Node::Around(_) => {
            return Err(SqlError::unsupported(
                "a regular expression with look-around on this engine",
            ));
        }
        Node::Group { capture, branches } => {
            let branch = |nodes: &Vec<Node>| nodes.iter().map(written).collect::<Result<String>>();
            let branches = branches.iter().map(branch).collect::<Result<Vec<_>>>()?.join("|");
            format!("({}{branches})", if capture.is_some() { "" } else { "?:" })
        }
        Node::Repeat(repeat) => {
            let max = repeat.max.map(|max| max.to_string()).unwrap_or_default();
            let lazy = if repeat.lazy == Some(true) { "?" } else { "" };
            format!("{}{{{},{max}}}{lazy}", written(&repeat.node)?, repeat.min)
        }
    })
}

fn leaf(translation: &str) -> Option<String> {
    Some(match regex_syntax::parse(translation).ok()?.kind() {
        HirKind::Literal(literal) => {
            std::str::from_utf8(&literal.0).ok()?.chars().map(escaped).collect()
        }
        HirKind::Class(Class::Unicode(class)) => {
            let ranges = class.iter().map(|range| match range.len() {
                1 => escaped(range.start()),
                _ => format!("{}-{}", escaped(range.start()), escaped(range.end())),
            });
            format!("[{}]", ranges.collect::<String>())
        }
        HirKind::Look(Look::Start) => "\\A".to_owned(),
        HirKind::Look(Look::End) => "\\z".to_owned(),
        _ => return None,
    })
}
