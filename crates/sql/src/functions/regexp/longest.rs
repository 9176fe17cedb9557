//! Finds the longest match from a known start, then shares it out among the groups with the
//! earlier parts of the pattern taking as much as they can: POSIX's rule, and Postgres's. A pattern
//! or a part whose first choice is lazy takes as little instead.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::slice;

use super::spans::Spans;
use super::tree::{Around, Leaf, Node, Repeat, too_complex};
use crate::error::{Result, SqlError};

/// The steps that one match may take.
const BUDGET: usize = 5_000_000;

/// Byte offsets in the text.
type Positions = BTreeSet<usize>;

pub(super) struct Matcher<'a> {
    text: &'a str,
    budget: usize,
    /// Where each look-behind's pattern can end, by its address in the tree.
    behind: BTreeMap<*const Around, Positions>,
}

impl<'a> Matcher<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, budget: BUDGET, behind: BTreeMap::new() }
    }

    /// Starts the count of steps again, for the next match.
    pub fn renew(&mut self) {
        self.budget = BUDGET;
    }

    /// Settles where the match from this start ends, and fills in its groups if it has room for
    /// them. `false` if there is no such match.
    pub fn settle(&mut self, tree: &Node, spans: &mut Spans) -> Result<bool> {
        // What the `regex` crate read to find this start counts too.
        self.budget = self.budget.saturating_sub(spans.whole.len());
        let reached = self.ends_from(slice::from_ref(tree), spans.whole.start)?;
        let end = if tree.laziness() == Some(true) { reached.first() } else { reached.last() };
        let Some(&end) = end else { return Ok(false) };
        spans.whole.end = end;
        if !spans.groups.is_empty() {
            self.share(tree, spans.whole.clone(), spans)?;
        }
        Ok(true)
    }

    fn ends_from(&mut self, sequence: &[Node], start: usize) -> Result<Positions> {
        self.sequence_ends(sequence, Positions::from([start]))
    }

    fn sequence_ends(&mut self, sequence: &[Node], starts: Positions) -> Result<Positions> {
        sequence.iter().try_fold(starts, |starts, node| self.ends(node, starts))
    }

    /// Every position at which the node can end, having begun at one of `starts`.
    fn ends(&mut self, node: &Node, starts: Positions) -> Result<Positions> {
        self.budget = self.budget.checked_sub(starts.len()).ok_or_else(too_complex)?;
        crate::stop::step()?;
        let mut reached = Positions::new();
        match node {
            _ if starts.is_empty() => {}
            Node::Leaf(leaf) => {
                for start in starts {
                    reached.extend(self.leaf_end(leaf, start)?);
                }
            }
            Node::Group { branches, .. } => {
                for branch in branches {
                    reached.extend(self.sequence_ends(branch, starts.clone())?);
                }
            }
            Node::Repeat(repeat) => reached = self.repeat_ends(repeat, starts)?,
            Node::Around(around) => {
                for start in starts {
                    if self.sees(around, start)? != around.negated {
                        reached.insert(start);
                    }
                }
            }
        }
        Ok(reached)
    }

    /// Whether the pattern of a look-ahead starts here, or that of a look-behind ends here.
    fn sees(&mut self, around: &Around, position: usize) -> Result<bool> {
        if !around.behind {
            return Ok(!self.ends_from(slice::from_ref(&around.node), position)?.is_empty());
        }
        let key = std::ptr::from_ref(around);
        if let Some(ends) = self.behind.get(&key) {
            return Ok(ends.contains(&position));
        }
        if self.text.len() > self.budget {
            return Err(too_complex());
        }
        let starts = self.text.char_indices().map(|(offset, _)| offset).chain([self.text.len()]);
        let ends = self.ends(&around.node, starts.collect())?;
        Ok(self.behind.entry(key).or_insert(ends).contains(&position))
    }

    /// A leaf looks no further than the characters on either side, so it is shown only those.
    fn leaf_end(&self, leaf: &Leaf, start: usize) -> Result<Option<usize>> {
        let Some((before, after)) = self.text.split_at_checked(start) else { return Ok(None) };
        let behind = before.chars().next_back().map_or(0, char::len_utf8);
        let ahead = after.chars().next().map_or(0, char::len_utf8);
        let window = self.text.get(start - behind..start + ahead).unwrap_or("");
        let found = leaf.regex()?.find_at(window, behind);
        Ok(found.filter(|found| found.start() == behind).map(|found| start + found.len()))
    }

    fn repeat_ends(&mut self, repeat: &Repeat, mut frontier: Positions) -> Result<Positions> {
        for _ in 0..repeat.min {
            frontier = self.ends(&repeat.node, frontier)?;
        }
        let mut reached = frontier.clone();
        for _ in repeat.min..repeat.max.unwrap_or(u32::MAX) {
            if frontier.is_empty() {
                break;
            }
            frontier = self.ends(&repeat.node, frontier)?;
            frontier.retain(|&position| reached.insert(position));
        }
        Ok(reached)
    }

    fn fits(&mut self, sequence: &[Node], span: &Range<usize>) -> Result<bool> {
        Ok(self.ends_from(sequence, span.start)?.contains(&span.end))
    }

    /// Records the groups within a node that matches exactly `span`.
    fn share(&mut self, node: &Node, span: Range<usize>, spans: &mut Spans) -> Result<()> {
        match node {
            Node::Group { capture, branches } => {
                if let Some(group) = capture.and_then(|index| spans.groups.get_mut(index)) {
                    *group = Some(span.clone());
                }
                for branch in branches {
                    if self.fits(branch, &span)? {
                        return self.share_sequence(branch, span, spans);
                    }
                }
            }
            Node::Repeat(repeat) if node.captures() => {
                if repeat.max != Some(1) {
                    return Err(SqlError::unsupported("reading a group that repeats"));
                }
                if repeat.min == 0 && span.is_empty() && node.chooses(true) {
                    return Err(SqlError::unsupported("reading a group that is lazy and optional"));
                }
                if self.fits(slice::from_ref(&repeat.node), &span)? {
                    return self.share(&repeat.node, span, spans);
                }
            }
            Node::Leaf(_) | Node::Repeat(_) | Node::Around(_) => {}
        }
        Ok(())
    }

    /// Neighbours that capture nothing, and agree on laziness, take their share as one.
    fn share_sequence(
        &mut self,
        mut sequence: &[Node],
        mut span: Range<usize>,
        spans: &mut Spans,
    ) -> Result<()> {
        while let Some(plain) = sequence.iter().position(Node::captures) {
            let first = |lazily| sequence.iter().position(|node| node.chooses(lazily));
            let clash = first(true).zip(first(false)).map_or(plain, |(one, other)| one.max(other));
            let (head, rest) = sequence.split_at(plain.min(clash).max(1));
            let is_lazy = head.iter().find_map(Node::laziness) == Some(true);
            let mut middles = self.ends_from(head, span.start)?;
            let middle = loop {
                let middle = if is_lazy { middles.pop_first() } else { middles.pop_last() };
                let middle = middle.ok_or_else(too_complex)?;
                if middle <= span.end && self.fits(rest, &(middle..span.end))? {
                    break middle;
                }
            };
            if let ([capturing], 0) = (head, plain) {
                self.share(capturing, span.start..middle, spans)?;
            }
            sequence = rest;
            span.start = middle;
        }
        Ok(())
    }
}
