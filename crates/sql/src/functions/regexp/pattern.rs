//! A compiled pattern, and the choice of how to find its matches.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;

use super::longest::Matcher;
use super::options::Options;
use super::spans::Spans;
use super::syntax;
use super::tree::{Node, too_complex};
use crate::error::{Result, SqlError};

/// How many compiled patterns a thread keeps: enough for those of one query, which take turns batch
/// by batch or row by row.
const CACHED_PATTERNS: usize = 16;

/// How many Unicode classes a pattern may name. The `regex` crate expands each one before it
/// applies its own limit.
const MAX_CLASSES: usize = 1000;

thread_local! {
    static RECENT: RefCell<VecDeque<Rc<Pattern>>> = const { RefCell::new(VecDeque::new()) };
}

pub(super) struct Pattern {
    source: String,
    options: Options,
    pub tree: Node,
    pub regex: Regex,
    pub extent: Extent,
    has_word_edges: bool,
    /// Whether it has look-around, so that `regex` finds only where a match might start.
    looks_around: bool,
}

/// How the end of a match and its groups are found. Postgres takes the longest match, and the
/// `regex` crate the first that it comes to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// The first is also Postgres's: nothing is chosen but how often single characters repeat,
    /// and they are all greedy or all lazy.
    First,
    /// `longest` works it out.
    Longest,
}

impl Pattern {
    pub fn cached(source: &str, options: Options) -> Result<Rc<Self>> {
        RECENT.with_borrow_mut(|recent| {
            if let Some(known) =
                recent.iter().find(|known| known.source == source && known.options == options)
            {
                return Ok(Rc::clone(known));
            }
            let pattern = Rc::new(Self::compile(source, options)?);
            recent.truncate(CACHED_PATTERNS - 1);
            recent.push_front(Rc::clone(&pattern));
            Ok(pattern)
        })
    }

    fn compile(source: &str, options: Options) -> Result<Self> {
        // Each row may bring a pattern of its own.
        crate::stop::check()?;
        let tree = syntax::parse(source, options)?;
        let translation = tree.translation();
        if translation.matches(r"\p{").count() > MAX_CLASSES {
            return Err(too_complex());
        }
        let regex = Regex::new(&translation).map_err(|_| too_complex())?;
        let repeats = |laziness: bool| {
            tree.any(&|node| matches!(node, Node::Repeat(repeat) if repeat.lazy == Some(laziness)))
        };
        let branches = tree.any(&|node| match node {
            Node::Leaf(_) => false,
            Node::Around(_) => true,
            Node::Group { branches, .. } => branches.len() > 1,
            Node::Repeat(repeat) => !matches!(repeat.node, Node::Leaf(_)),
        });
        let is_mixed = repeats(true) && repeats(false);
        let extent = if branches || is_mixed { Extent::Longest } else { Extent::First };
        let has_word_edges =
            tree.any(&|node| matches!(node, Node::Leaf(leaf) if leaf.is_word_edge()));
        let looks_around = tree.any(&|node| matches!(node, Node::Around(_)));
        let source = source.to_owned();
        Ok(Self { source, options, tree, regex, extent, has_word_edges, looks_around })
    }

    /// Refuses a word boundary in text where it is in doubt. The `regex` crate counts marks and
    /// connectors as parts of words, and Postgres does not.
    fn check_words(&self, text: &str) -> Result<()> {
        static DISPUTED: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r"[\w--[\p{Alphabetic}\d_]]").ok());
        if self.has_word_edges && DISPUTED.as_ref().is_none_or(|disputed| disputed.is_match(text)) {
            return Err(SqlError::unsupported("a word boundary in text that has combining marks"));
        }
        Ok(())
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        if self.looks_around {
            return Ok(self.search(text, Some(0), false)?.next().transpose()?.is_some());
        }
        self.check_words(text)?;
        Ok(self.regex.is_match(text))
    }

    /// The matches from the byte `from` on. Unless `wants_groups`, their groups are left out.
    pub fn search(
        &self,
        text: &str,
        mut from: Option<usize>,
        wants_groups: bool,
    ) -> Result<impl Iterator<Item = Result<Spans>>> {
        self.check_words(text)?;
        let mut matcher = Matcher::new(text);
        Ok(std::iter::from_fn(move || {
            let found = self.find(text, &mut matcher, from.take()?, wants_groups).transpose()?;
            if let Ok(Spans { whole, .. }) = &found {
                let step = usize::from(whole.is_empty());
                from = (whole.end + step..=text.len()).find(|&next| text.is_char_boundary(next));
            }
            Some(found)
        }))
    }

    fn find(
        &self,
        text: &str,
        matcher: &mut Matcher<'_>,
        mut from: usize,
        wants_groups: bool,
    ) -> Result<Option<Spans>> {
        crate::stop::check()?;
        matcher.renew();
        let count = if wants_groups { self.regex.captures_len() - 1 } else { 0 };
        while let Some(first) = self.regex.find_at(text, from) {
            let mut spans = Spans { whole: first.range(), groups: vec![None; count] };
            if self.extent == Extent::First
                && count > 0
                && let Some(captures) = self.regex.captures_at(text, first.start())
            {
                let groups = captures.iter().skip(1);
                spans.groups = groups.map(|group| group.map(|group| group.range())).collect();
            }
            if self.extent == Extent::First || matcher.settle(&self.tree, &mut spans)? {
                return Ok(Some(spans));
            }
            match (first.start() + 1..=text.len()).find(|&next| text.is_char_boundary(next)) {
                Some(next) => from = next,
                None => break,
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::{Options, Pattern, too_complex};

    #[test]
    fn patterns_that_are_slow_to_compile_are_refused() {
        let folded = format!("(?i){}", r"[ -\u7000]".repeat(10));
        let classes = format!("[{}]", r"\w".repeat(2000));
        for source in [folded, classes] {
            assert_eq!(Pattern::compile(&source, Options::default()).err(), Some(too_complex()));
        }
    }
}
