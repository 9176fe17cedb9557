//! The letters that change how a pattern is read, given as flags or as `(?i)` at its start.

use super::tree::invalid;
use crate::error::{Result, SqlError};
use crate::functions::arguments::invalid_parameter;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Options {
    pub ignore_case: bool,
    /// Whether `.` and `[^...]` stop at a line break.
    pub within_lines: bool,
    /// Whether `^` and `$` also match at a line break.
    pub anchors_lines: bool,
    /// Whether the whole pattern is plain text.
    pub literal: bool,
}

#[derive(Default)]
pub(super) struct Flags {
    pub global: bool,
    pub options: Options,
}

impl Options {
    pub fn set(&mut self, letter: char) -> Result<()> {
        match letter {
            'i' | 'c' => self.ignore_case = letter == 'i',
            'm' | 'n' | 'p' | 'w' | 's' => {
                self.within_lines = matches!(letter, 'm' | 'n' | 'p');
                self.anchors_lines = matches!(letter, 'm' | 'n' | 'w');
            }
            'q' => self.literal = true,
            't' => {}
            'b' | 'e' | 'x' => {
                let what = format!("the regular expression option \"{letter}\"");
                return Err(SqlError::unsupported(what));
            }
            _ => {
                let message = format!("invalid regular expression option: \"{letter}\"");
                return Err(invalid_parameter(message));
            }
        }
        Ok(())
    }
}

pub(super) fn flags(letters: Option<&str>) -> Result<Flags> {
    let mut flags = Flags::default();
    for letter in letters.unwrap_or("").chars() {
        match letter {
            'g' => flags.global = true,
            _ => flags.options.set(letter)?,
        }
    }
    let Options { literal, within_lines, anchors_lines, .. } = flags.options;
    if literal && (within_lines || anchors_lines) {
        return Err(invalid("a literal pattern takes no option about lines"));
    }
    Ok(flags)
}
