//! A compiled pattern, and the choice of how to find its matches.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;

use super::longest::Matcher;
use super::spans::Spans;
use super::syntax::{self, Node};
use crate::error::{Result, SqlError};

/// How many compiled patterns a thread keeps: enough for those of one query, which take turns batch
/// by batch or row by row.
const CACHED_PATTERNS: usize = 16;

thread_local! {
    static RECENT: RefCell<VecDeque<Rc<Pattern>>> = const { RefCell::new(VecDeque::new()) };
}

pub(super) struct Pattern {
    source: String,
    ignore_case: bool,
    pub tree: Node,
    pub regex: Regex,
    pub extent: Extent,
    has_word_edges: bool,
}

/// How the end of a match and its groups are found. Postgres takes the longest match, and the
/// `regex` crate the first that it comes to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// The first is also Postgres's: nothing is chosen but how often single characters repeat,
    /// and they are all greedy or all lazy.
    First,
    Longest,
    /// Postgres has rules of its own for lazy repeats among other choices.
    Unknown,
}

impl Pattern {
    pub fn cached(source: &str, ignore_case: bool) -> Result<Rc<Self>> {
        RECENT.with_borrow_mut(|recent| {
            if let Some(known) = recent
                .iter()
                .find(|known| known.source == source && known.ignore_case == ignore_case)
            {
                return Ok(Rc::clone(known));
            }
            let pattern = Rc::new(Self::compile(source, ignore_case)?);
            recent.truncate(CACHED_PATTERNS - 1);
            recent.push_front(Rc::clone(&pattern));
            Ok(pattern)
        })
    }

    fn compile(source: &str, ignore_case: bool) -> Result<Self> {
        let tree = syntax::parse(source, ignore_case)?;
        let regex = Regex::new(&tree.translation()).map_err(|_| syntax::too_complex())?;
        let repeats = |laziness: bool| {
            tree.any(&|node| matches!(node, Node::Repeat(repeat) if repeat.lazy == Some(laziness)))
        };
        let branches = tree.any(&|node| match node {
            Node::Leaf(_) => false,
            Node::Group { branches, .. } => branches.len() > 1,
            Node::Repeat(repeat) => !matches!(repeat.node, Node::Leaf(_)),
        });
        let extent = match (branches, repeats(true)) {
            (false, lazy) if !(lazy && repeats(false)) => Extent::First,
            (_, false) => Extent::Longest,
            (_, true) => Extent::Unknown,
        };
        let has_word_edges =
            tree.any(&|node| matches!(node, Node::Leaf(leaf) if leaf.is_word_edge()));
        Ok(Self { source: source.to_owned(), ignore_case, tree, regex, extent, has_word_edges })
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
        self.check_words(text)?;
        Ok(self.regex.is_match(text))
    }

    /// The matches from left to right. Unless `wants_groups`, their groups may be left out.
    pub fn search(
        &self,
        text: &str,
        wants_groups: bool,
    ) -> Result<impl Iterator<Item = Result<Spans>>> {
        self.check_words(text)?;
        let mut from = Some(0);
        Ok(std::iter::from_fn(move || {
            let found = self.find(text, from.take()?, wants_groups).transpose()?;
            if let Ok(Spans { whole, .. }) = &found {
                let step = usize::from(whole.is_empty());
                from = (whole.end + step..=text.len()).find(|&next| text.is_char_boundary(next));
            }
            Some(found)
        }))
    }

    fn find(&self, text: &str, from: usize, wants_groups: bool) -> Result<Option<Spans>> {
        crate::stop::check()?;
        let Some(first) = self.regex.find_at(text, from) else { return Ok(None) };
        let count = if wants_groups { self.regex.captures_len() - 1 } else { 0 };
        let mut spans = Spans { whole: first.range(), groups: vec![None; count] };
        match self.extent {
            Extent::First if count == 0 => {}
            Extent::First => {
                if let Some(captures) = self.regex.captures_at(text, first.start()) {
                    spans.groups = captures
                        .iter()
                        .skip(1)
                        .map(|group| group.map(|group| group.range()))
                        .collect();
                }
            }
            Extent::Longest => Matcher::new(text).settle(&self.tree, &mut spans)?,
            Extent::Unknown => {
                return Err(SqlError::unsupported(
                    "a non-greedy repeat beside greedy ones, alternatives or repeated groups",
                ));
            }
        }
        Ok(Some(spans))
    }
}
