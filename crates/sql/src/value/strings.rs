//! The string types that limit their length: `name`, `"char"`, `varchar(n)` and `char(n)`.

/// The most bytes that a `name` holds.
const NAME_BYTES: usize = 63;

/// The start of the text that fits in a `name`.
pub(super) fn name(text: &str) -> &str {
    (0..=NAME_BYTES).rev().find_map(|end| text.get(..end)).unwrap_or("")
}

/// The byte that a `"char"` takes from text: the first, or one that is written in octal.
pub(super) fn char_byte(text: &str) -> u8 {
    match *text.as_bytes() {
        [b'\\', a @ b'0'..=b'7', b @ b'0'..=b'7', c @ b'0'..=b'7'] => {
            (a - b'0') << 6 | (b - b'0') << 3 | (c - b'0')
        }
        [first, ..] => first,
        [] => 0,
    }
}

pub(super) fn char_text(byte: u8) -> String {
    match byte {
        0 => String::new(),
        1..=127 => char::from(byte).to_string(),
        _ => octal(byte),
    }
}

pub(super) fn octal(byte: u8) -> String {
    format!("\\{byte:03o}")
}

/// Cuts text to a number of characters, and fills shorter text if there is a `filler`.
pub(super) fn fit(mut text: String, length: usize, filler: Option<char>) -> String {
    if let Some((end, _)) = text.char_indices().nth(length) {
        text.truncate(end);
    } else if let Some(filler) = filler {
        let missing = length - text.chars().count();
        text.extend(std::iter::repeat_n(filler, missing));
    }
    text
}
