//! The columns and measures that an expression's text names.

use std::ops::Range;

use super::lexer::{Kind, Token};
use super::{Script, reserved_words, truncate_name};

impl Token<'_> {
    pub fn is(&self, text: &str) -> bool {
        !self.kind.is_literal()
            && self.kind != Kind::QuotedName
            && self.text.eq_ignore_ascii_case(text)
    }

    /// The name that it spells, folded and cut as Postgres does.
    pub fn name(&self) -> Option<String> {
        match self.kind {
            Kind::Word => Some(self.text.to_ascii_lowercase()),
            Kind::QuotedName => Some(self.text.to_string()),
            _ => None,
        }
        .map(|name| truncate_name(&name).to_owned())
    }
}

/// Each name that may be a column's, with the bytes that spell it: its qualifier, or a `MEASURE`
/// around it.
pub fn mentions(sql: &str) -> Vec<(Range<usize>, String)> {
    let Ok(script) = Script::new(sql) else { return Vec::new() };
    let tokens = script.whole().tokens;
    let mention = |(at, token): (usize, &Token<'_>)| {
        let before = |back: usize, text: &str| {
            tokens.get(at.checked_sub(back)?).filter(|earlier| text.is_empty() || earlier.is(text))
        };
        let name = token.name().filter(|name| {
            token.kind == Kind::QuotedName
                || before(1, ".").is_some()
                || reserved_words().all(|word| word != name)
        })?;
        let next = tokens.get(at + 1);
        let is_other = next
            .is_some_and(|next| next.is("(") || next.is(".") || next.kind == Kind::String)
            || before(1, "::")
                .or(before(1, "as"))
                .or(before(1, "(").and(before(2, "extract")))
                .is_some();
        let bytes = match (
            before(1, ".").and(before(2, "")),
            before(1, "(").and(before(2, "measure")).zip(next),
        ) {
            (Some(qualifier), _) => qualifier.start..token.end,
            (_, Some((word, closing))) => word.start..closing.end,
            _ => token.start..token.end,
        };
        (!is_other).then_some((bytes, name))
    };
    tokens.iter().enumerate().filter_map(mention).collect()
}

/// The roles in `'x' = ANY (principal.roles)`, and in `principal.roles @> ARRAY['x']` or `&&`.
pub fn tested_roles(sql: &str) -> Vec<String> {
    let Ok(script) = Script::new(sql) else { return Vec::new() };
    let tokens = script.whole().tokens;
    let spells = |at: usize, words: &[&str]| {
        let found = tokens.get(at..at + words.len());
        found.is_some_and(|found| found.iter().zip(words).all(|(token, word)| token.is(word)))
    };
    let mut roles = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        if spells(at + 1, &["=", "any", "(", "principal", ".", "roles"]) {
            roles.push(token);
        }
        let is_array_test = |symbol| spells(at, &["principal", ".", "roles", symbol, "array", "["]);
        if is_array_test("@>") || is_array_test("&&") {
            roles.extend(tokens.iter().skip(at + 6).take_while(|item| !item.is("]")));
        }
    }
    let strings = roles.into_iter().filter(|token| token.kind == Kind::String);
    strings.map(|token| token.text.to_string()).collect()
}

/// Each `tagged('X')`, as the bytes that spell it and its tag in lower case.
pub fn tagged_calls(sql: &str) -> Vec<(Range<usize>, String)> {
    let Ok(script) = Script::new(sql) else { return Vec::new() };
    let call = |tokens: &[Token<'_>]| match tokens {
        [name, open, tag, close]
            if name.is("tagged") && open.is("(") && tag.kind == Kind::String && close.is(")") =>
        {
            Some((name.start..close.end, tag.text.trim().to_lowercase()))
        }
        _ => None,
    };
    script.whole().tokens.windows(4).filter_map(call).collect()
}

/// The strings that `session.<name>` is compared with, by `=`, `<>`, `IS DISTINCT FROM` or `IN`.
pub fn tested_in_session(sql: &str, name: &str) -> Vec<String> {
    const COMPARING: [&str; 12] =
        ["=", "<>", "!=", "is", "not", "distinct", "from", "in", "any", "array", "(", "["];
    let Ok(script) = Script::new(sql) else { return Vec::new() };
    let tokens = script.whole().tokens;
    let compares = |token: &&Token<'_>| COMPARING.iter().any(|word| token.is(word));
    let is_listed = |token: &&Token<'_>| token.kind == Kind::String || token.is(",");
    let mut found = Vec::new();
    for (at, run) in tokens.windows(3).enumerate() {
        if !run.iter().zip(["session", ".", name]).all(|(token, word)| token.is(word)) {
            continue;
        }
        let after = tokens.iter().skip(at + 3);
        if let Some(last) = after.clone().take_while(compares).last() {
            let most = if last.is("(") || last.is("[") { usize::MAX } else { 1 };
            found.extend(after.skip_while(compares).take_while(is_listed).take(most));
        }
        found.extend(tokens.iter().take(at).rev().find(|token| !compares(token)));
    }
    let strings = found.into_iter().filter(|token| token.kind == Kind::String);
    strings.map(|token| token.text.to_string()).collect()
}

/// Fails unless `sql` is one whole expression, which cannot reach out of brackets around it.
pub fn check_expression(sql: &str) -> crate::error::Result<()> {
    super::parse_expression(&super::TokenReader::new(Script::new(sql)?.whole())).map(drop)
}
