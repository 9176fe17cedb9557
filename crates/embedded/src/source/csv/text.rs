//! A file's bytes as characters, a chunk at a time.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::time::SystemTime;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::source::TableError;

const CHUNK_BYTES: usize = 64 * 1024;

/// An open file. Every pass reads this one handle, one pass at a time, so that all of them see
/// the same file even if another is moved into its place.
pub(crate) struct Source<'a> {
    pub path: &'a Path,
    file: File,
    /// Whether nobody waits for the result any more.
    abandoned: &'a dyn Fn() -> bool,
}

/// What tells one version of a file from the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Version {
    size: u64,
    modified: Option<SystemTime>,
}

impl<'a> Source<'a> {
    pub(crate) fn open(
        path: &'a Path,
        abandoned: &'a dyn Fn() -> bool,
    ) -> Result<Self, TableError> {
        Ok(Self { path, file: File::open(path).map_err(TableError::io(path))?, abandoned })
    }

    pub(crate) fn version(&self) -> Result<Version, TableError> {
        let metadata = self.file.metadata().map_err(TableError::io(self.path))?;
        Ok(Version { size: metadata.len(), modified: metadata.modified().ok() })
    }

    /// The option covers a whole folder, so what a file shows of itself comes first.
    pub(crate) fn encoding(&self, option: Option<&str>) -> Result<&'static Encoding, TableError> {
        let named = match option {
            None => UTF_8,
            Some(label) => {
                Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
                    let problem = format!(
                        "the encoding \"{label}\" is unknown; \
                     name one such as `csv: {{encoding: windows-1252}}`"
                    );
                    TableError::file(self.path, problem)
                })?
            }
        };
        let mut start = Vec::new();
        self.rewind()?;
        self.read(&mut start, 3)?;
        Ok(match (Encoding::for_bom(&start), start.as_slice()) {
            (Some((marked, _)), _) => marked,
            (None, [1..=255, 0, ..]) => UTF_16LE,
            (None, [0, 1..=255, ..]) => UTF_16BE,
            // Any bytes pass as a single-byte encoding, but they are hardly ever UTF-8 by chance.
            _ if named.is_single_byte() && self.is_utf8()? => UTF_8,
            _ => named,
        })
    }

    fn is_utf8(&self) -> Result<bool, TableError> {
        let mut text = Text::new(self, UTF_8)?;
        while text.state == State::More {
            text.refill()?;
        }
        Ok(text.state == State::Ended)
    }

    fn rewind(&self) -> Result<(), TableError> {
        (&self.file).rewind().map_err(TableError::io(self.path))
    }

    fn read(&self, bytes: &mut Vec<u8>, limit: usize) -> Result<(), TableError> {
        if (self.abandoned)() {
            return Err(TableError::Abandoned);
        }
        bytes.clear();
        (&self.file).take(limit as u64).read_to_end(bytes).map_err(TableError::io(self.path))?;
        Ok(())
    }
}

/// What follows the decoded chunk.
#[derive(Clone, Copy, PartialEq)]
enum State {
    More,
    Ended,
    Malformed,
}

/// One pass over a file.
pub(crate) struct Text<'a> {
    source: &'a Source<'a>,
    decoder: Decoder,
    bytes: Vec<u8>,
    chunk: String,
    position: usize,
    state: State,
    after_return: bool,
    /// The line of the next character. LF, CRLF and CR each end one.
    pub line: u64,
}

impl<'a> Text<'a> {
    pub(crate) fn new(
        source: &'a Source<'a>,
        encoding: &'static Encoding,
    ) -> Result<Self, TableError> {
        source.rewind()?;
        Ok(Self {
            source,
            decoder: encoding.new_decoder_with_bom_removal(),
            bytes: Vec::new(),
            chunk: String::new(),
            position: 0,
            state: State::More,
            after_return: false,
            line: 1,
        })
    }

    pub(crate) fn path(&self) -> &'a Path {
        self.source.path
    }

    pub(crate) fn peek(&mut self) -> Result<Option<char>, TableError> {
        loop {
            if let Some(next) = self.chunk.get(self.position..).and_then(|s| s.chars().next()) {
                return Ok(Some(next));
            }
            match self.state {
                State::More => self.refill()?,
                State::Ended => return Ok(None),
                State::Malformed => {
                    let problem = format!(
                        "the bytes are not {} text; save the file as UTF-8, \
                         or name its encoding, as in `csv: {{encoding: windows-1252}}`",
                        self.decoder.encoding().name()
                    );
                    return Err(TableError::line(self.path(), self.line, problem));
                }
            }
        }
    }

    pub(crate) fn take(&mut self) -> Result<Option<char>, TableError> {
        let Some(next) = self.peek()? else { return Ok(None) };
        self.position += next.len_utf8();
        if next == '\r' || (next == '\n' && !self.after_return) {
            self.line += 1;
        }
        self.after_return = next == '\r';
        Ok(Some(next))
    }

    /// Takes the next character if it is `expected`.
    pub(crate) fn skip(&mut self, expected: char) -> Result<bool, TableError> {
        let found = self.peek()? == Some(expected);
        if found {
            self.take()?;
        }
        Ok(found)
    }

    fn refill(&mut self) -> Result<(), TableError> {
        self.source.read(&mut self.bytes, CHUNK_BYTES)?;
        self.chunk.clear();
        self.position = 0;
        let last = self.bytes.is_empty();
        let mut rest = self.bytes.as_slice();
        self.state = loop {
            self.chunk.reserve(CHUNK_BYTES);
            match self.decoder.decode_to_string_without_replacement(rest, &mut self.chunk, last) {
                (DecoderResult::OutputFull, used) => rest = rest.get(used..).unwrap_or_default(),
                (DecoderResult::Malformed(..), _) => break State::Malformed,
                (DecoderResult::InputEmpty, _) if last => break State::Ended,
                (DecoderResult::InputEmpty, _) => break State::More,
            }
        };
        Ok(())
    }
}
