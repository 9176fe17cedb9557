//! Whether a backtracking engine, which takes the first match that it comes to, finds Postgres's.
//!
//! It does if the next character settles every choice, so that there is one way through the
//! pattern and the engine follows it as far as it goes. It also does if the only alternatives
//! stand at the end, and can be tried from the longest down.

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

use super::tree::Node;

pub(super) fn first_is_longest(tree: &Node) -> bool {
    is_settled(tree, &ClassUnicode::empty()) || is_ordered(tree)
}

/// How many characters a branch matches, if that never varies.
pub(super) fn width(branch: &[Node]) -> Option<usize> {
    branch.iter().try_fold(0_usize, |sum, node| {
        sum.checked_add(match node {
            Node::Leaf(leaf) => usize::from(!leaf.is_anchor),
            Node::Around(_) => 0,
            Node::Group { branches, .. } => {
                let mut widths = branches.iter().map(|branch| width(branch));
                let first = widths.next()??;
                widths.all(|other| other == Some(first)).then_some(first)?
            }
            Node::Repeat(repeat) if repeat.max == Some(repeat.min) => {
                width(std::slice::from_ref(&repeat.node))?.checked_mul(repeat.min as usize)?
            }
            Node::Repeat(_) => return None,
        })
    })
}

pub(super) fn is_end(node: &Node) -> bool {
    matches!(node, Node::Leaf(_)) && node.translation() == r"\z"
}

/// Alternatives are written from the highest rank down. None is longer than one that reaches the
/// end of the text.
pub(super) fn rank(branch: &[Node]) -> usize {
    if reaches_end(branch) { usize::MAX } else { width(branch).unwrap_or(0) }
}

fn reaches_end(branch: &[Node]) -> bool {
    branch.last().is_some_and(is_end)
}

pub(super) fn can_be_empty(node: &Node) -> bool {
    match node {
        Node::Leaf(leaf) => leaf.is_anchor,
        Node::Around(_) => true,
        Node::Group { branches, .. } => branches.iter().any(|nodes| nodes.iter().all(can_be_empty)),
        Node::Repeat(repeat) => repeat.min == 0 || can_be_empty(&repeat.node),
    }
}

/// The capturing groups that may take no part in a match.
pub(super) fn optional_groups<'a>(node: &'a Node, is_optional: bool, found: &mut Vec<&'a Node>) {
    match node {
        Node::Leaf(_) | Node::Around(_) => {}
        Node::Group { capture, branches } => {
            found.extend((is_optional && capture.is_some()).then_some(node));
            for inner in branches.iter().flatten() {
                optional_groups(inner, is_optional || branches.len() > 1, found);
            }
        }
        Node::Repeat(repeat) => {
            optional_groups(&repeat.node, is_optional || repeat.min == 0, found);
        }
    }
}

/// The characters that a match of `branch` can start with.
fn starts(branch: &[Node]) -> ClassUnicode {
    let mut all = ClassUnicode::empty();
    for node in branch {
        match node {
            Node::Leaf(leaf) if !leaf.is_anchor => all.union(&characters(&node.translation())),
            Node::Leaf(_) | Node::Around(_) => {}
            Node::Group { branches, .. } => {
                branches.iter().for_each(|branch| all.union(&starts(branch)));
            }
            Node::Repeat(repeat) => all.union(&starts(std::slice::from_ref(&repeat.node))),
        }
        if !can_be_empty(node) {
            break;
        }
    }
    all
}

/// Those that a leaf matches, or all of them if that is not known.
fn characters(translation: &str) -> ClassUnicode {
    let parsed = regex_syntax::parse(translation).ok();
    let only = match parsed.as_ref().map(|parsed| parsed.kind()) {
        Some(HirKind::Class(Class::Unicode(class))) => return class.clone(),
        Some(HirKind::Literal(literal)) => {
            std::str::from_utf8(&literal.0).ok().and_then(|text| text.chars().next())
        }
        _ => None,
    };
    let (first, last) = only.map_or(('\0', char::MAX), |symbol| (symbol, symbol));
    ClassUnicode::new([ClassUnicodeRange::new(first, last)])
}

fn overlap(one: &ClassUnicode, other: &ClassUnicode) -> bool {
    let mut both = one.clone();
    both.intersect(other);
    !both.ranges().is_empty()
}

/// Whether the next character settles each choice in `node`, which one of `next` may follow.
fn is_settled(node: &Node, next: &ClassUnicode) -> bool {
    match node {
        Node::Leaf(_) | Node::Around(_) => true,
        Node::Group { branches, .. } => {
            let mut taken = ClassUnicode::empty();
            branches.iter().all(|branch| {
                let own = starts(branch);
                let is_distinct = !branch.iter().all(can_be_empty) && !overlap(&own, &taken);
                taken.union(&own);
                (is_distinct || branches.len() == 1) && is_settled_branch(branch, next)
            })
        }
        Node::Repeat(repeat) => {
            let own = starts(std::slice::from_ref(&repeat.node));
            let mut after = next.clone();
            if repeat.max != Some(1) {
                // The engines keep what an earlier round captured, and Postgres does not.
                if let Node::Group { branches, .. } = &repeat.node
                    && branches.iter().flatten().any(Node::captures)
                {
                    return false;
                }
                after.union(&own);
            }
            repeat.lazy != Some(true)
                && !can_be_empty(&repeat.node)
                && (repeat.max == Some(repeat.min) || !overlap(&own, next))
                && is_settled(&repeat.node, &after)
        }
    }
}

fn is_settled_branch(branch: &[Node], next: &ClassUnicode) -> bool {
    let mut next = next.clone();
    branch.iter().rev().all(|node| {
        let is_settled = is_settled(node, &next);
        if !can_be_empty(node) {
            next = ClassUnicode::empty();
        }
        next.union(&starts(std::slice::from_ref(node)));
        is_settled
    })
}

/// Whether the first of `node`'s alternatives to match, in the order of [`rank`], is the longest.
fn is_ordered(node: &Node) -> bool {
    let Node::Group { branches, .. } = node else { return false };
    if let [only] = branches.as_slice()
        && let Some((last, before)) = only.split_last()
        && before.iter().all(|node| matches!(node, Node::Leaf(_) | Node::Around(_)))
        && is_ordered(last)
    {
        return true;
    }
    let open: Vec<&Vec<Node>> = branches.iter().filter(|branch| !reaches_end(branch)).collect();
    !branches.iter().flatten().any(Node::captures)
        && (open.iter().all(|branch| width(branch).is_some())
            || matches!(open.as_slice(), [only] if is_settled_branch(only, &ClassUnicode::empty())))
}

#[cfg(test)]
mod tests {
    use super::super::portable;

    #[test]
    fn only_patterns_whose_first_match_is_the_longest_pass() {
        let passes = |pattern: &str| portable(pattern, "").unwrap().same_extent;
        for pattern in [r"^\s+|\s+$", "a|ab", r"(\d+)(\.\d+)?", "(?<=@|//)[^.]+", "(ab)+c"] {
            assert!(passes(pattern), "{pattern}");
        }
        for pattern in ["(a|ab)(c|bcd)", "a*(ab)?", "a+|a+b+", "(?:(a)|b)+", "x(a*)?"] {
            assert!(!passes(pattern), "{pattern}");
        }
        assert_eq!(portable("a|ab", "").unwrap().pattern, "(?:ab|a)");
    }
}
