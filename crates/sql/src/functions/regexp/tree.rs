//! A pattern as a tree, and the errors of a pattern that cannot be used.

use std::cell::OnceCell;

use regex::Regex;

use crate::error::{Result, SqlError, SqlState};

pub(super) enum Node {
    Leaf(Leaf),
    /// `capture` counts the capturing groups from 0.
    Group {
        capture: Option<usize>,
        branches: Vec<Vec<Node>>,
    },
    Repeat(Box<Repeat>),
    Around(Box<Around>),
}

/// A look-ahead or a look-behind.
pub(super) struct Around {
    pub node: Node,
    pub behind: bool,
    pub negated: bool,
}

/// One character, or a test of the position between two.
pub(super) struct Leaf {
    translation: String,
    pub is_anchor: bool,
    regex: OnceCell<Option<Regex>>,
}

pub(super) struct Repeat {
    pub node: Node,
    pub min: u32,
    pub max: Option<u32>,
    /// `None` for `{m}`, which has no preference.
    pub lazy: Option<bool>,
}

impl Leaf {
    pub fn regex(&self) -> Result<&Regex> {
        self.regex
            .get_or_init(|| Regex::new(&self.translation).ok())
            .as_ref()
            .ok_or_else(too_complex)
    }

    pub fn is_word_edge(&self) -> bool {
        self.is_anchor && self.translation.contains(['b', 'B'])
    }
}

impl Node {
    pub fn character(translation: String) -> Self {
        Self::Leaf(Leaf { translation, is_anchor: false, regex: OnceCell::new() })
    }

    pub fn anchor(translation: &str) -> Self {
        Self::Leaf(Leaf {
            translation: translation.to_owned(),
            is_anchor: true,
            regex: OnceCell::new(),
        })
    }

    /// Whether this node or any within it passes.
    pub fn any(&self, test: &dyn Fn(&Node) -> bool) -> bool {
        test(self)
            || match self {
                Self::Leaf(_) => false,
                Self::Group { branches, .. } => {
                    branches.iter().flatten().any(|node| node.any(test))
                }
                Self::Repeat(repeat) => repeat.node.any(test),
                Self::Around(around) => around.node.any(test),
            }
    }

    pub fn captures(&self) -> bool {
        self.any(&|node| matches!(node, Self::Group { capture: Some(_), .. }))
    }

    /// Whether it prefers the shortest match, if it has a preference: that of its first choice.
    pub fn laziness(&self) -> Option<bool> {
        match self {
            Self::Leaf(_) | Self::Around(_) => None,
            Self::Group { branches, .. } => match branches.as_slice() {
                [only] => only.iter().find_map(Self::laziness),
                _ => Some(false),
            },
            Self::Repeat(repeat) if repeat.max == Some(0) => None,
            Self::Repeat(repeat) => repeat.lazy.or_else(|| repeat.node.laziness()),
        }
    }

    /// Whether it makes some choice lazily or, for `false`, greedily.
    pub fn chooses(&self, lazily: bool) -> bool {
        self.laziness() == Some(lazily)
            || match self {
                Self::Leaf(_) | Self::Around(_) => false,
                Self::Group { branches, .. } => {
                    branches.iter().flatten().any(|node| node.chooses(lazily))
                }
                Self::Repeat(repeat) => repeat.node.chooses(lazily),
            }
    }

    /// The pattern for the `regex` crate. Look-around is left out, so it may match more.
    pub fn translation(&self) -> String {
        match self {
            Self::Around(_) => String::new(),
            Self::Leaf(leaf) => leaf.translation.clone(),
            Self::Group { capture, branches } => {
                let branches: Vec<String> = branches
                    .iter()
                    .map(|branch| branch.iter().map(Self::translation).collect())
                    .collect();
                format!("({}{})", if capture.is_some() { "" } else { "?:" }, branches.join("|"))
            }
            Self::Repeat(repeat) => {
                let max = repeat.max.map(|max| max.to_string()).unwrap_or_default();
                let lazy = if repeat.lazy == Some(true) { "?" } else { "" };
                format!("{}{{{},{max}}}{lazy}", repeat.node.translation(), repeat.min)
            }
        }
    }
}

pub(super) fn too_complex() -> SqlError {
    refuse("this much complexity")
}

pub(super) fn refuse(what: &str) -> SqlError {
    SqlError::unsupported(format_args!("a regular expression with {what}"))
}

pub(super) fn invalid(reason: &str) -> SqlError {
    SqlError::new(
        SqlState::INVALID_REGULAR_EXPRESSION,
        format!("invalid regular expression: {reason}"),
    )
}
