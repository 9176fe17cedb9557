//! Reads Postgres's advanced regular expressions, and writes them for the `regex` crate.

use std::cell::OnceCell;

use regex::Regex;

use crate::error::{Result, SqlError, SqlState};
use crate::functions::text::{lower, upper};

const MAX_DEPTH: usize = 40;
const MAX_PATTERN_BYTES: usize = 100_000;
/// Postgres's limit on the counts in `{m,n}`.
const MAX_COUNT: u32 = 255;

const WORD: &str = r"\p{Alphabetic}\d_";
/// Unicode's white space, less the kinds that forbid a line break and U+0085.
const SPACE: &str = r"[\s--[\x{85}\x{A0}\x{2007}\x{202F}]]";

pub(super) enum Node {
    Leaf(Leaf),
    /// `capture` counts the capturing groups from 0.
    Group {
        capture: Option<usize>,
        branches: Vec<Vec<Node>>,
    },
    Repeat(Box<Repeat>),
}

/// One character, or a test of the position between two.
pub(super) struct Leaf {
    translation: String,
    is_anchor: bool,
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
    fn character(translation: String) -> Self {
        Self::Leaf(Leaf { translation, is_anchor: false, regex: OnceCell::new() })
    }

    fn anchor(translation: &str) -> Self {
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
            }
    }

    pub fn captures(&self) -> bool {
        self.any(&|node| matches!(node, Self::Group { capture: Some(_), .. }))
    }

    pub fn translation(&self) -> String {
        match self {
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

fn refuse(what: &str) -> SqlError {
    SqlError::unsupported(format_args!("a regular expression with {what}"))
}

fn invalid(reason: &str) -> SqlError {
    SqlError::new(
        SqlState::INVALID_REGULAR_EXPRESSION,
        format!("invalid regular expression: {reason}"),
    )
}

pub(super) fn parse(source: &str, ignore_case: bool) -> Result<Node> {
    if source.len() > MAX_PATTERN_BYTES {
        return Err(too_complex());
    }
    let mut parser = Parser { rest: source, ignore_case, groups: 0 };
    if parser.eat("***") {
        return Err(refuse("a *** prefix"));
    }
    parser.ignore_case |= parser.eat("(?i)");
    let branches = parser.branches(0)?;
    if !parser.rest.is_empty() {
        return Err(invalid("parentheses () not balanced"));
    }
    Ok(Node::Group { capture: None, branches })
}

/// What may stand in brackets, as most escapes may.
enum Member {
    Character(char),
    /// In the `regex` crate's syntax for the inside of brackets.
    Class(String),
}

fn escaped(character: char) -> String {
    format!(r"\x{{{:X}}}", u32::from(character))
}

struct Parser<'a> {
    rest: &'a str,
    ignore_case: bool,
    groups: usize,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else { return false };
        self.rest = rest;
        true
    }

    fn take(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let first = characters.next();
        self.rest = characters.as_str();
        first
    }

    fn digits(&mut self, radix: u32, most: usize) -> &'a str {
        let count = self.rest.chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
        let (digits, rest) = self.rest.split_at(count);
        self.rest = rest;
        digits
    }

    fn branches(&mut self, depth: usize) -> Result<Vec<Vec<Node>>> {
        let mut branches = Vec::new();
        let mut branch = Vec::new();
        while !self.rest.is_empty() && !self.rest.starts_with(')') {
            if self.eat("|") {
                branches.push(std::mem::take(&mut branch));
            } else {
                let atom = self.atom(depth)?;
                branch.push(self.repeated(atom)?);
            }
        }
        branches.push(branch);
        Ok(branches)
    }

    /// A brace is an ordinary character unless a digit follows it.
    fn at_quantifier(&self) -> bool {
        matches!(self.rest.as_bytes(), [b'*' | b'+' | b'?', ..] | [b'{', b'0'..=b'9', ..])
    }

    fn repeated(&mut self, node: Node) -> Result<Node> {
        if !self.at_quantifier() || matches!(&node, Node::Leaf(leaf) if leaf.is_anchor) {
            return Ok(node);
        }
        let (min, max, is_range) = match self.take() {
            Some('*') => (0, None, true),
            Some('+') => (1, None, true),
            Some('?') => (0, Some(1), true),
            _ => self.bounds()?,
        };
        let lazy = self.eat("?");
        // The `regex` crate would drop such groups, and so misnumber the rest.
        if max == Some(0) && node.captures() {
            return Err(refuse("a group repeated no times"));
        }
        Ok(Node::Repeat(Box::new(Repeat { node, min, max, lazy: is_range.then_some(lazy) })))
    }

    fn bounds(&mut self) -> Result<(u32, Option<u32>, bool)> {
        let count = |digits: &str| digits.parse::<u32>().unwrap_or(u32::MAX);
        let min = count(self.digits(10, usize::MAX));
        let is_range = self.eat(",");
        let max = if is_range {
            Some(self.digits(10, usize::MAX)).filter(|digits| !digits.is_empty()).map(count)
        } else {
            Some(min)
        };
        if !self.eat("}") || !(min..=MAX_COUNT).contains(&max.unwrap_or(min)) {
            return Err(invalid("invalid repetition count(s)"));
        }
        Ok((min, max, is_range))
    }

    fn atom(&mut self, depth: usize) -> Result<Node> {
        const ANCHORS: [(&str, &str); 10] = [
            ("^", r"\A"),
            ("$", r"\z"),
            (r"\A", r"\A"),
            (r"\Z", r"\z"),
            (r"\y", r"\b"),
            (r"\Y", r"\B"),
            (r"\m", r"\b{start}"),
            (r"\M", r"\b{end}"),
            ("[[:<:]]", r"\b{start}"),
            ("[[:>:]]", r"\b{end}"),
        ];
        if self.at_quantifier() {
            return Err(invalid("quantifier operand invalid"));
        }
        if let Some((_, translation)) = ANCHORS.into_iter().find(|(spelling, _)| self.eat(spelling))
        {
            return Ok(Node::anchor(translation));
        }
        let member = match self.take() {
            Some('(') => return self.group(depth + 1),
            Some('[') => return self.brackets(),
            Some('.') => return Ok(Node::character("(?s:.)".to_owned())),
            Some('\\') => self.escape()?,
            other => Member::Character(other.unwrap_or_default()),
        };
        Ok(Node::character(match member {
            Member::Character(character) if !self.ignore_case => escaped(character),
            Member::Character(character) => format!("[{}]", self.cases(character)),
            Member::Class(class) => format!("[{class}]"),
        }))
    }

    fn cases(&self, character: char) -> String {
        if self.ignore_case {
            [lower(character), upper(character)].map(escaped).concat()
        } else {
            escaped(character)
        }
    }

    fn group(&mut self, depth: usize) -> Result<Node> {
        if depth > MAX_DEPTH {
            return Err(too_complex());
        }
        let capture = if self.eat("?:") {
            None
        } else if self.eat("?") {
            return Err(refuse("look-around, a comment or embedded options"));
        } else {
            self.groups += 1;
            Some(self.groups - 1)
        };
        let branches = self.branches(depth)?;
        if !self.eat(")") {
            return Err(invalid("parentheses () not balanced"));
        }
        Ok(Node::Group { capture, branches })
    }

    fn escape(&mut self) -> Result<Member> {
        let bad_escape = || invalid(r"invalid escape \ sequence");
        let letter = self.take().ok_or_else(bad_escape)?;
        Ok(Member::Character(match letter {
            'd' | 's' | 'w' | 'D' | 'S' | 'W' => {
                let class = match letter.to_ascii_lowercase() {
                    'd' => "0-9",
                    's' => SPACE,
                    _ => WORD,
                };
                let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
                return Ok(Member::Class(format!("[{negation}{class}]")));
            }
            'a' => '\x07',
            'b' => '\x08',
            'B' => '\\',
            'e' => '\x1b',
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0b',
            'u' | 'U' | 'x' => {
                let (fewest, most) = match letter {
                    'u' => (4, 4),
                    'U' => (8, 8),
                    _ => (1, usize::MAX),
                };
                let digits = self.digits(16, most);
                let code = u32::from_str_radix(digits, 16).ok().filter(|_| digits.len() >= fewest);
                code.and_then(char::from_u32).ok_or_else(bad_escape)?
            }
            '0'..='9' => return Err(refuse("a back-reference or an octal escape")),
            'c' => return Err(refuse("a control-character escape")),
            _ if letter.is_alphanumeric() => return Err(bad_escape()),
            _ => letter,
        }))
    }

    fn brackets(&mut self) -> Result<Node> {
        let negation = if self.eat("^") { "^" } else { "" };
        let mut members = String::new();
        while members.is_empty() || !self.eat("]") {
            let first = self.member()?;
            if !self.eat_range_dash() {
                members.push_str(&match first {
                    Member::Character(character) => self.cases(character),
                    Member::Class(class) => class,
                });
                continue;
            }
            match (first, self.member()?) {
                (Member::Character(low), Member::Character(high))
                    if low <= high && !self.eat_range_dash() =>
                {
                    members.push_str(&self.range(low, high)?);
                }
                _ => return Err(invalid("invalid character range")),
            }
        }
        Ok(Node::character(format!("[{negation}{members}]")))
    }

    fn eat_range_dash(&mut self) -> bool {
        !self.rest.starts_with("-]") && self.eat("-")
    }

    /// Cases are listed, since the `regex` crate's own folding joins more letters than Postgres's.
    fn range(&self, low: char, high: char) -> Result<String> {
        const MAX_FOLDED_RANGE: u32 = 30_000;
        let mut members = format!("{}-{}", escaped(low), escaped(high));
        if self.ignore_case {
            if u32::from(high) - u32::from(low) > MAX_FOLDED_RANGE {
                return Err(too_complex());
            }
            let cases = (low..=high).flat_map(|character| [lower(character), upper(character)]);
            members.extend(cases.filter(|case| !(low..=high).contains(case)).map(escaped));
        }
        Ok(members)
    }

    fn member(&mut self) -> Result<Member> {
        let unbalanced = || invalid("brackets [] not balanced");
        if self.eat("[.") || self.eat("[=") {
            return Err(refuse("a collating element"));
        }
        if self.eat("[:") {
            let (name, rest) = self.rest.split_once(":]").ok_or_else(unbalanced)?;
            self.rest = rest;
            return self.named_class(name).map(|class| Member::Class(class.to_owned()));
        }
        match self.take().ok_or_else(unbalanced)? {
            '\\' => self.escape(),
            character => Ok(Member::Character(character)),
        }
    }

    fn named_class(&self, name: &str) -> Result<&'static str> {
        Ok(match name {
            "upper" if !self.ignore_case => r"\p{Uppercase}\p{Lt}",
            "lower" if !self.ignore_case => r"\p{Lowercase}\x{1C5}\x{1C8}\x{1CB}\x{1F2}",
            "alpha" | "upper" | "lower" => r"\p{Alphabetic}[\d--[0-9]]",
            "alnum" => r"\p{Alphabetic}\d",
            "word" => WORD,
            "digit" => "0-9",
            "xdigit" => "0-9A-Fa-f",
            "space" => SPACE,
            "blank" => r"\x{20}\t",
            "cntrl" => r"\p{Cc}",
            "ascii" => r"\x{0}-\x{7F}",
            "print" => r"[^\p{Cc}\p{Cn}\p{Zl}\p{Zp}]",
            "graph" => r"[^\p{Cc}\p{Cn}\s]\x{A0}\x{2007}\x{202F}",
            "punct" => r"[^\p{Cc}\p{Cn}\s\p{Alphabetic}\d]\x{A0}\x{2007}\x{202F}",
            _ => return Err(invalid("invalid character class")),
        })
    }
}
