//! A pattern for the engines that take Java's dialect. Each class is written out as its ranges, so
//! that it means the same whatever the engine's idea of a letter or of case.

use std::cmp::Reverse;

use regex_syntax::hir::{Class, HirKind, Look};

use super::choices::{can_be_empty, first_is_longest, is_end, optional_groups, rank, width};
use super::pattern::{Extent, Pattern};
use super::tree::{Around, Node};
use crate::error::{Result, SqlError};

pub struct Portable {
    pub pattern: String,
    pub groups: usize,
    /// Whether the flags ask for every match.
    pub global: bool,
    /// Whether the first match that a backtracking engine finds is also Postgres's.
    pub same_extent: bool,
    /// Whether it can match the empty text.
    pub can_be_empty: bool,
    /// The groups, from 1, that may take no part. With `same_extent`, none of them can be empty.
    pub optional_groups: Vec<usize>,
}

pub fn portable(source: &str, flags: &str) -> Result<Portable> {
    let flags = super::options::flags(Some(flags))?;
    let Pattern { tree, regex, extent, .. } = &*Pattern::cached(source, flags.options)?;
    let mut optional = Vec::new();
    optional_groups(tree, false, &mut optional);
    let number = |node: &&Node| match node {
        Node::Group { capture, .. } => capture.map(|index| index + 1),
        _ => None,
    };
    // Spark cannot tell a group that is empty from one that took no part.
    let is_plain = !optional.iter().copied().any(can_be_empty);
    Ok(Portable {
        pattern: written(tree)?,
        groups: regex.captures_len() - 1,
        global: flags.global,
        same_extent: *extent == Extent::First || is_plain && first_is_longest(tree),
        can_be_empty: can_be_empty(tree),
        optional_groups: optional.iter().filter_map(number).collect(),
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
        Node::Around(around) => looking(around)?,
        Node::Group { capture, branches } => {
            let branches = alternatives(branches)?;
            format!("({}{branches})", if capture.is_some() { "" } else { "?:" })
        }
        Node::Repeat(repeat) => {
            let max = repeat.max.map(|max| max.to_string()).unwrap_or_default();
            let lazy = if repeat.lazy == Some(true) { "?" } else { "" };
            format!("{}{{{},{max}}}{lazy}", written(&repeat.node)?, repeat.min)
        }
    })
}

fn alternatives(branches: &[Vec<Node>]) -> Result<String> {
    let mut ordered: Vec<&Vec<Node>> = branches.iter().collect();
    // Groups are numbered by where they stand.
    if !branches.iter().flatten().any(Node::captures) {
        ordered.sort_by_cached_key(|branch| Reverse(rank(branch)));
    }
    let branch = |nodes: &Vec<Node>| nodes.iter().map(written).collect::<Result<String>>();
    Ok(ordered.into_iter().map(branch).collect::<Result<Vec<_>>>()?.join("|"))
}

/// The engines look behind only by alternatives that each have a fixed length.
fn looking(Around { node, behind, negated }: &Around) -> Result<String> {
    let is_fixed = |branches: &[Vec<Node>]| {
        branches.iter().all(|branch| width(branch).is_some())
            && !node.any(&|inner| matches!(inner, Node::Around(_)) || is_end(inner))
    };
    match node {
        Node::Group { branches, .. } if !behind || is_fixed(branches) => {
            let direction = if *behind { "<" } else { "" };
            let test = if *negated { "!" } else { "=" };
            Ok(format!("(?{direction}{test}{})", alternatives(branches)?))
        }
        _ => Err(SqlError::unsupported(
            "a regular expression with a look-behind of varying length on this engine",
        )),
    }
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
