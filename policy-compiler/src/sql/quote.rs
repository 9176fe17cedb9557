//! Prints text so that Postgres reads back exactly that text, whatever its settings.

/// `text` as a string literal.
pub fn quote_literal(text: &str) -> String {
    let mut out = String::new();
    write_literal(&mut out, text);
    out
}

/// `name` as a quoted identifier.
pub fn quote_identifier(name: &str) -> String {
    let mut out = String::new();
    write_doubling(&mut out, name, '"', &['"']);
    out
}

pub(crate) fn write_literal(out: &mut String, text: &str) {
    // In `E'...'` a backslash means the same whether or not strings conform to the standard.
    if text.contains('\\') {
        out.push('E');
    }
    write_doubling(out, text, '\'', &['\'', '\\']);
}

fn write_doubling(out: &mut String, text: &str, quote: char, doubled: &[char]) {
    out.push(quote);
    for piece in text.split_inclusive(doubled) {
        out.push_str(piece);
        out.extend(piece.chars().next_back().filter(|last| doubled.contains(last)));
    }
    out.push(quote);
}
