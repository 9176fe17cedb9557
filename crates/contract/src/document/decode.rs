//! From a file's bytes to its text.

use std::sync::Arc;

use super::{Diagnostic, Severity, Source, Span};

/// The size of the largest file that is read, unless a limit says otherwise.
pub const MAX_FILE_BYTES: usize = 16 * 1024 * 1024;

const SAVE_AS_UTF8: &str = "save the file as UTF-8";

/// Reads UTF-8 or UTF-16, drops the byte-order mark, and ends every line with `\n`.
pub fn decode(name: &str, bytes: &[u8]) -> Result<Arc<Source>, Diagnostic> {
    decode_within(name, bytes, MAX_FILE_BYTES)
}

/// As [`decode`], for a file of at most `size` bytes.
pub fn decode_within(name: &str, bytes: &[u8], size: usize) -> Result<Arc<Source>, Diagnostic> {
    if bytes.len() > size {
        let message = if size.is_multiple_of(1 << 20) {
            format!("the file is larger than {} MiB", size >> 20)
        } else {
            format!("the file is larger than {size} bytes")
        };
        let hint = "split it, or check that this is the file you meant";
        return Err(refuse(name, "", 0, &message, hint));
    }
    let text = match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => {
            return Err(refuse(name, "", 0, "the file is UTF-32", SAVE_AS_UTF8));
        }
        // Without a mark, UTF-16 shows in the zero half of its first character, which is ASCII.
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, 1..=0xFF, _, ..] => {
            utf16(name, bytes, u16::from_le_bytes)?
        }
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, _, 1..=0xFF, ..] => {
            utf16(name, bytes, u16::from_be_bytes)?
        }
        _ => utf8(name, bytes)?,
    };
    if let Some(at) = text.find('\0') {
        let message = "the file has a NUL byte, so it is not UTF-8 or UTF-16 text";
        return Err(refuse(name, &text, at, message, SAVE_AS_UTF8));
    }
    Ok(Source::new(name, normalise(&text)))
}

fn utf8(name: &str, bytes: &[u8]) -> Result<String, Diagnostic> {
    std::str::from_utf8(bytes).map(str::to_owned).map_err(|error| {
        let message = "this character is not UTF-8: the file may be Windows-1252 or Latin-1";
        refuse(name, &String::from_utf8_lossy(bytes), error.valid_up_to(), message, SAVE_AS_UTF8)
    })
}

fn utf16(name: &str, bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Diagnostic> {
    let (pairs, odd) = bytes.as_chunks::<2>();
    let mut text = String::with_capacity(pairs.len());
    let mut broken = None;
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        if character.is_err() {
            broken = broken.or(Some(text.len()));
        }
        text.push(character.unwrap_or(char::REPLACEMENT_CHARACTER));
    }
    match broken.or((!odd.is_empty()).then_some(text.len())) {
        Some(at) => Err(refuse(name, &text, at, "half of a UTF-16 character", SAVE_AS_UTF8)),
        None => Ok(text),
    }
}

fn normalise(text: &str) -> String {
    text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n").replace('\r', "\n")
}

/// An error at byte `at` of a text that has not been normalised yet.
fn refuse(name: &str, text: &str, at: usize, message: &str, hint: &str) -> Diagnostic {
    let start = normalise(text.get(..at).unwrap_or_default()).len();
    failure(&Source::new(name, normalise(text)), Span { start, end: start }, message, hint)
}

/// An error after which nothing more can be read.
pub(super) fn failure(source: &Arc<Source>, span: Span, message: &str, hint: &str) -> Diagnostic {
    let (message, hint) = (message.to_owned(), hint.to_owned());
    Diagnostic { severity: Severity::Error, source: Arc::clone(source), span, message, hint }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wide(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(unit).collect()
    }

    #[test]
    fn every_encoding_gives_the_same_text() {
        let text = "a: é\nb: 🦀\n";
        let marked = "\u{FEFF}a: é\r\nb: 🦀\r";
        for bytes in [
            text.as_bytes().to_vec(),
            marked.as_bytes().to_vec(),
            wide(text, u16::to_le_bytes),
            wide(text, u16::to_be_bytes),
            wide(marked, u16::to_le_bytes),
            wide(marked, u16::to_be_bytes),
        ] {
            assert_eq!(decode("f", &bytes).unwrap().text(), text);
        }
    }

    #[test]
    fn other_bytes_are_refused_with_the_cause() {
        let cases: [(&[u8], usize, &str); 5] = [
            (b"a: 1\r\nb: caf\xE9\r\n", 2, "Windows-1252"),
            (b"a: 1\n\n\0", 3, "NUL"),
            (b"\xFF\xFE\0\0a\0\0\0", 1, "UTF-32"),
            (b"\xFF\xFEa\0\n\0b", 2, "UTF-16"),
            (b"\xFF\xFEa\0\x00\xD8b\0", 1, "UTF-16"),
        ];
        for (bytes, line, cause) in cases {
            let error = decode("f", bytes).unwrap_err();
            assert!(error.line() == line && error.message.contains(cause), "{error}");
            assert_eq!(error.hint, SAVE_AS_UTF8);
        }
        let large = vec![b' '; MAX_FILE_BYTES + 1];
        assert!(decode("f", &large).unwrap_err().message.contains("16 MiB"));
    }
}
