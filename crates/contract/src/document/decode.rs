//! From a file's bytes to its text.

use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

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
    // A byte-order mark overrides the encoding that `decode` is called on.
    let (text, encoding, is_malformed) = unmarked_utf16(bytes).unwrap_or(UTF_8).decode(bytes);
    if is_malformed {
        let at = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(text.len());
        let message = if encoding == UTF_8 {
            "this character is not UTF-8: the file may be Windows-1252 or Latin-1"
        } else {
            "half of a UTF-16 character"
        };
        return Err(refuse(name, &text, at, message, SAVE_AS_UTF8));
    }
    if let Some(at) = text.find('\0') {
        let message = "the file has a NUL byte, so it is not UTF-8 or UTF-16 text";
        return Err(refuse(name, &text, at, message, SAVE_AS_UTF8));
    }
    Ok(Source::new(name, normalise(&text)))
}

/// The byte order of a file that is UTF-16 and has no byte-order mark.
///
/// It shows in the zero half of the first character. In any other encoding that byte is a NUL,
/// which no text holds.
pub fn unmarked_utf16(start: &[u8]) -> Option<&'static Encoding> {
    match start {
        [1..=0xFF, 0, ..] => Some(UTF_16LE),
        [0, 1..=0xFF, ..] => Some(UTF_16BE),
        _ => None,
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
    Diagnostic {
        severity: Severity::Error,
        source: Arc::clone(source),
        span,
        message: message.to_owned(),
        hint: hint.to_owned(),
    }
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
            (b"\xFF\xFE\0\0a\0\0\0", 1, "not UTF-8 or UTF-16"),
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
