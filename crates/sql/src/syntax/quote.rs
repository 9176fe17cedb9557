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

/// `name` as `quote_ident` prints it: bare where that reads back the same.
pub fn quote_if_needed(name: &str) -> String {
    let plain = name.starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
        && name
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_');
    let keyword = super::keywords::is_reserved(name) || super::keywords::is_function_only(name);
    if plain && !keyword { name.to_owned() } else { quote_identifier(name) }
}

pub fn write_literal(out: &mut String, text: &str) {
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
