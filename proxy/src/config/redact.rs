//! Keeps secrets out of diagnostics, which show the lines of the file.
//!
//! This goes by the text, since the line that is shown is often the one that did not parse or
//! whose key is misspelled. In doubt it blanks too much. A bare `${NAME}` is no secret, and stays.

use std::ops::Range;
use std::sync::Arc;

use pactgate_contract::document::{Diagnostic, Node, Source};

use super::environment::is_reference;
use super::values::is_secret_key;

const QUOTES: [char; 2] = ['"', '\''];

/// Gives the diagnostics of one file a copy of it in which each byte of a secret is `*`.
pub(super) fn conceal(mut diagnostics: Vec<Diagnostic>, root: Option<&Node>) -> Vec<Diagnostic> {
    let Some(source) = diagnostics.first().map(|first| Arc::clone(&first.source)) else {
        return diagnostics;
    };
    let mut secrets = in_text(source.text());
    if let Some(root) = root {
        in_tree(root, &mut secrets);
    }
    let shown = Source::new(source.name(), blank(source.text(), secrets));
    for diagnostic in &mut diagnostics {
        // Part of a secret may have been taken for a key or a tag, which messages quote.
        let quote = |source: &Source| {
            let text = source.text().get(diagnostic.span.start..diagnostic.span.end);
            format!("`{}`", text.unwrap_or_default().trim().trim_matches(QUOTES))
        };
        let written = quote(&source);
        let blanked = quote(&shown);
        diagnostic.message = diagnostic.message.replace(&written, &blanked);
        diagnostic.source = Arc::clone(&shown);
    }
    diagnostics
}

/// What only the tree shows: a secret behind an alias, and `ana: secret` written for a user.
fn in_tree(node: &Node, secrets: &mut Vec<Range<usize>>) {
    let keyed = node.entries().iter().filter(|entry| is_secret_key(&entry.key));
    let users = node.get("users").into_iter().flat_map(Node::entries);
    let values = keyed.chain(users).map(|entry| &entry.value).filter(|v| v.text().is_some());
    secrets.extend(values.map(|value| value.span.start..value.span.end));
    for child in node.children() {
        in_tree(child, secrets);
    }
}

fn in_text(text: &str) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    // The column of a key whose value may go on in the lines indented under it.
    let mut open: Option<usize> = None;
    let mut start = 0;
    for line in text.split('\n') {
        let indent = line.len() - line.trim_start().len();
        let mut ranges = url_passwords(line);
        if open.is_some_and(|column| indent > column || indent == line.len()) {
            ranges.push(indent..line.len());
        } else {
            open = None;
            for (column, value) in keyed_values(line) {
                open = (value.end == line.len()).then_some(column);
                ranges.push(value);
            }
        }
        secrets.extend(ranges.into_iter().map(|range| start + range.start..start + range.end));
        start += line.len() + 1;
    }
    secrets
}

/// The column of each secret's key in a line, and where its value is.
fn keyed_values(line: &str) -> Vec<(usize, Range<usize>)> {
    let mut values = Vec::new();
    let mut rest = line;
    let indent = line.len() - line.trim_start().len();
    let first_brace = line.find('{').unwrap_or(line.len());
    loop {
        let from_word = rest.trim_start_matches(|c: char| !is_word(c));
        rest = from_word.trim_start_matches(is_word);
        let Some(word) = from_word.strip_suffix(rest).filter(|word| !word.is_empty()) else {
            return values;
        };
        let column = line.len() - from_word.len();
        let after = rest.strip_prefix(QUOTES).unwrap_or(rest);
        let value = match after.trim_start().strip_prefix([':', '=']) {
            Some(value) => value.trim_start(),
            // The colon may be what is missing.
            None if after.starts_with([' ', '\t']) => after.trim_start(),
            None => continue,
        };
        if is_secret_key(word) {
            let start = line.len() - value.len();
            let in_braces = first_brace < column;
            let length = value_length(value, in_braces);
            values.push((if in_braces { column } else { indent }, start..start + length));
            rest = value.get(length..).unwrap_or_default();
        }
    }
}

/// A value takes the rest of its line, unless it is in braces and another key plainly follows.
fn value_length(rest: &str, in_braces: bool) -> usize {
    let quote = rest.chars().next().filter(|first| QUOTES.contains(first));
    let ends_at = |comma: &usize| {
        let (value, next) = rest.split_at(*comma);
        let closed = quote.is_none_or(|quote| {
            value.matches(quote).count() == 2 && value.ends_with(quote) && !value.contains('\\')
        });
        let next = next.trim_start_matches([',', ' ', '"']);
        let after_key = next.trim_start_matches(is_word);
        closed && (after_key.starts_with(": ") || after_key.starts_with("\":"))
    };
    let comma = rest.match_indices(',').map(|(at, _)| at).find(ends_at);
    comma.filter(|_| in_braces).unwrap_or(rest.len())
}

/// In each URL of a line, from the colon after the user to the last `@`.
fn url_passwords(line: &str) -> Vec<Range<usize>> {
    // Without its scheme, a URL is known only by its key.
    let opener = if line.contains("://") { "://" } else { "url:" };
    let mut passwords = Vec::new();
    let mut start = 0;
    for part in line.split(opener) {
        if start > 0
            && let (Some(colon), Some(at)) = (part.find(':'), part.rfind('@'))
            && colon < at
        {
            passwords.push(start + colon + 1..start + at);
        }
        start += part.len() + opener.len();
    }
    passwords
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

fn blank(text: &str, secrets: Vec<Range<usize>>) -> String {
    let mut bytes = text.as_bytes().to_vec();
    for range in secrets {
        let Some(secret) = text.get(range.clone()) else { continue };
        let bare = secret.trim().trim_matches(QUOTES);
        if is_reference(bare) || bare.strip_suffix('}').is_some_and(is_reference) {
            continue;
        }
        for byte in bytes.get_mut(range).into_iter().flatten().filter(|byte| **byte != b'\n') {
            *byte = b'*';
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_blanked_to_their_length() {
        for (text, shown) in [
            ("password: été\nroles: [a]", "password: *****\nroles: [a]"),
            ("Pasword abc", "Pasword ***"),
            ("password: ${NAME}", "password: ${NAME}"),
            ("mask_key: ${NAME:-abc}", "mask_key: ************"),
            ("mask_key: |\n  abc\n\n  de\nstate: s", "mask_key: *\n  ***\n\n  **\nstate: s"),
            ("a: {password: b,c, roles: [d]}", "a: {password: ***, roles: [d]}"),
            ("a: {password: 'b, c: d', e: f}", "a: {password: *********, e: f}"),
            (r#"{"password":"abc","roles":[]}"#, r#"{"password":*****,"roles":[]}"#),
            ("url: postgres://u:a@b@h:1/d", "url: postgres://u:***@h:1/d"),
            ("url: postgres://h:1/d?password=abc", "url: postgres://h:1/d?password=***"),
        ] {
            assert_eq!(blank(text, in_text(text)), shown);
        }
    }
}
