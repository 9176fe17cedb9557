//! Reads Postgres's advanced regular expressions into a tree.

use super::options::Options;
use super::tree::{Around, Leaf, Node, Repeat, invalid, refuse, too_complex};
use crate::error::{Result, SqlState};
use crate::functions::text::{lower, upper};

const MAX_DEPTH: usize = 40;
const MAX_PATTERN_BYTES: usize = 100_000;
/// Postgres's limit on the counts in `{m,n}`.
const MAX_COUNT: u32 = 255;
/// How many characters of a pattern's ranges may have their other case looked up.
const MAX_FOLDED: u32 = 100_000;

const WORD: &str = r"\p{Alphabetic}\d_";
/// Unicode's white space, less the kinds that forbid a line break and U+0085.
const SPACE: &str = r"[\s--[\x{85}\x{A0}\x{2007}\x{202F}]]";

pub(super) fn parse(source: &str, options: Options) -> Result<Node> {
    if source.len() > MAX_PATTERN_BYTES {
        return Err(too_complex());
    }
    let mut parser = Parser { rest: source, options, groups: 0, looks: 0, folded: 0 };
    if !options.literal {
        parser.prefix()?;
    }
    if parser.options.literal {
        let symbols = parser.rest.chars();
        let branch = symbols.map(|symbol| Node::character(format!("[{}]", parser.cases(symbol))));
        return Ok(Node::Group { capture: None, branches: vec![branch.collect()] });
    }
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
    options: Options,
    groups: usize,
    /// How many look-arounds are open. Groups within one capture nothing.
    looks: usize,
    /// The characters counted towards [`MAX_FOLDED`].
    folded: u32,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else { return false };
        self.rest = rest;
        true
    }

    /// Reads the options with which a pattern may start.
    fn prefix(&mut self) -> Result<()> {
        if self.eat("***=") {
            self.options.literal = true;
            return Ok(());
        }
        self.eat("***:");
        if matches!(self.rest.as_bytes(), [b'(', b'?', letter, ..] if letter.is_ascii_alphabetic())
        {
            let bad_option = || invalid("invalid embedded option");
            let inside = self.rest.get(2..).and_then(|rest| rest.split_once(')'));
            let (letters, rest) = inside.ok_or_else(bad_option)?;
            for letter in letters.chars() {
                self.options.set(letter).map_err(|error| match error.state {
                    SqlState::FEATURE_NOT_SUPPORTED => error,
                    _ => bad_option(),
                })?;
            }
            self.rest = rest;
        }
        Ok(())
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
        let is_test = matches!(&node, Node::Leaf(Leaf { is_anchor: true, .. }) | Node::Around(_));
        if !self.at_quantifier() || is_test {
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
        for (spelling, translation) in [("^", "(?m:^)"), ("$", "(?m:$)")] {
            if self.options.anchors_lines && self.eat(spelling) {
                return Ok(Node::anchor(translation));
            }
        }
        if let Some((_, translation)) = ANCHORS.into_iter().find(|(spelling, _)| self.eat(spelling))
        {
            return Ok(Node::anchor(translation));
        }
        let member = match self.take() {
            Some('(') => return self.group(depth + 1),
            Some('[') => return self.brackets(),
            Some('.') if self.options.within_lines => return Ok(Node::character(".".to_owned())),
            Some('.') => return Ok(Node::character("(?s:.)".to_owned())),
            Some('\\') => self.escape()?,
            other => Member::Character(other.unwrap_or_default()),
        };
        Ok(Node::character(match member {
            Member::Character(character) if !self.options.ignore_case => escaped(character),
            Member::Character(character) => format!("[{}]", self.cases(character)),
            Member::Class(class) => format!("[{class}]"),
        }))
    }

    fn cases(&self, character: char) -> String {
        if self.options.ignore_case {
            [lower(character), upper(character)].map(escaped).concat()
        } else {
            escaped(character)
        }
    }

    fn group(&mut self, depth: usize) -> Result<Node> {
        if depth > MAX_DEPTH {
            return Err(too_complex());
        }
        let look = ["?=", "?!", "?<=", "?<!"].into_iter().find(|opening| self.eat(opening));
        self.looks += usize::from(look.is_some());
        let capture = if self.rest.starts_with("?#") {
            return Err(refuse("a comment"));
        } else if (look.is_none() && self.eat("?:")) || self.looks > 0 {
            None
        } else {
            self.groups += 1;
            Some(self.groups - 1)
        };
        let branches = self.branches(depth)?;
        if !self.eat(")") {
            return Err(invalid("parentheses () not balanced"));
        }
        let node = Node::Group { capture, branches };
        let Some(opening) = look else { return Ok(node) };
        self.looks -= 1;
        let (behind, negated) = (opening.contains('<'), opening.contains('!'));
        Ok(Node::Around(Box::new(Around { node, behind, negated })))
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
        if self.options.within_lines && !negation.is_empty() {
            members.push_str(r"\n");
        }
        Ok(Node::character(format!("[{negation}{members}]")))
    }

    fn eat_range_dash(&mut self) -> bool {
        !self.rest.starts_with("-]") && self.eat("-")
    }

    /// Cases are listed, since the `regex` crate's own folding joins more letters than Postgres's.
    fn range(&mut self, low: char, high: char) -> Result<String> {
        let mut members = format!("{}-{}", escaped(low), escaped(high));
        if self.options.ignore_case {
            self.folded += u32::from(high) - u32::from(low);
            if self.folded > MAX_FOLDED {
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
            "upper" if !self.options.ignore_case => r"\p{Uppercase}\p{Lt}",
            "lower" if !self.options.ignore_case => r"\p{Lowercase}\x{1C5}\x{1C8}\x{1CB}\x{1F2}",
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
