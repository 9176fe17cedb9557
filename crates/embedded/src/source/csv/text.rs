//! A file's bytes as text, a chunk at a time.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::time::SystemTime;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use pactgate_contract::csv::Input;
use pactgate_contract::document::unmarked_utf16;

use crate::source::TableError;

const CHUNK_BYTES: usize = 64 * 1024;

/// An open file. Every pass reads this one handle, one pass at a time, so that all of them see
/// the same file even if another is moved into its place.
pub(crate) struct OpenFile<'a> {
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

impl<'a> OpenFile<'a> {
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

    /// The encoding to decode with, which a byte-order mark overrides. The option covers a whole
    /// folder, where files in UTF-8 and UTF-16 must still be read as what they are.
    pub(crate) fn encoding(&self, option: Option<&str>) -> Result<&'static Encoding, TableError> {
        let label = option.unwrap_or("utf-8");
        let Some(named) = Encoding::for_label_no_replacement(label.as_bytes()) else {
            let problem = format!(
                "the encoding \"{label}\" is unknown; \
                 name one such as `csv: {{encoding: windows-1252}}`"
            );
            return Err(TableError::file(self.path, problem));
        };
        let mut start = Vec::new();
        self.rewind()?;
        self.read(&mut start, 2)?;
        Ok(match unmarked_utf16(&start) {
            Some(wide) => wide,
            // Any bytes pass as a single-byte encoding, but they are hardly ever UTF-8 by chance.
            None if named.is_single_byte() && self.is_utf8()? => UTF_8,
            None => named,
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
    source: &'a OpenFile<'a>,
    decoder: Decoder,
    bytes: Vec<u8>,
    chunk: String,
    state: State,
}

impl<'a> Text<'a> {
    pub(crate) fn new(
        source: &'a OpenFile<'a>,
        encoding: &'static Encoding,
    ) -> Result<Self, TableError> {
        source.rewind()?;
        Ok(Self {
            source,
            decoder: encoding.new_decoder(),
            bytes: Vec::new(),
            chunk: String::new(),
            state: State::More,
        })
    }

    fn refill(&mut self) -> Result<(), TableError> {
        self.source.read(&mut self.bytes, CHUNK_BYTES)?;
        self.chunk.clear();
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

impl Input for Text<'_> {
    type Error = TableError;

    #[inline]
    fn chunk(&self) -> &str {
        &self.chunk
    }

    fn advance(&mut self, line: u64) -> Result<bool, TableError> {
        match self.state {
            State::More => self.refill().map(|()| true),
            State::Ended => Ok(false),
            State::Malformed => {
                let problem = format!(
                    "the bytes are not {} text; save the file as UTF-8, \
                     or name its encoding, as in `csv: {{encoding: windows-1252}}`",
                    self.decoder.encoding().name()
                );
                Err(TableError::line(self.source.path, line, problem))
            }
        }
    }
}
