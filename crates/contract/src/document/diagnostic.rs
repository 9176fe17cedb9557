//! A finding about a file, with the place it points at.

use std::sync::Arc;

/// A file's name and text.
#[derive(Debug, PartialEq, Eq)]
pub struct Source {
    name: String,
    text: String,
}

/// A range of bytes in a [`Source`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    /// The first byte.
    pub start: usize,
    /// One past the last byte.
    pub end: usize,
}

/// A value and where it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Located<T> {
    pub value: T,
    pub span: Span,
}

/// Whether a finding stops the file from being used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    /// The file is not used.
    Error,
    /// The file is used, but may not say what its author meant.
    Warning,
}

/// One mistake or doubt, located in its file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// Whether the file can still be used.
    pub severity: Severity,
    /// The file.
    pub source: Arc<Source>,
    /// The text at fault.
    pub span: Span,
    /// What is wrong, naming the key or value at fault.
    pub message: String,
    /// What to do about it.
    pub hint: String,
}

/// Collects the findings about one file.
#[derive(Debug)]
pub struct Findings {
    source: Arc<Source>,
    found: Vec<Diagnostic>,
}

impl Source {
    /// Names a text.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: text.into() })
    }

    /// The name that diagnostics show.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The place of a byte of `value`, if the file spells that value as it is. Else its whole span.
    pub fn within(&self, Located { value, span }: Located<&str>, offset: Option<usize>) -> Span {
        let verbatim = self.text.get(span.start..span.end).and_then(|written| written.find(value));
        match (verbatim, offset) {
            (Some(start), Some(offset)) if offset < value.len() => {
                Span { start: span.start + start + offset, ..span }
            }
            _ => span,
        }
    }

    /// The whole text.
    pub fn text(&self) -> &str {
        &self.text
    }
}

impl Diagnostic {
    /// Whether this stops the file from being used.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The line, counted from 1.
    pub fn line(&self) -> usize {
        self.before().matches('\n').count() + 1
    }

    /// The character in the line, counted from 1.
    pub fn column(&self) -> usize {
        self.before().chars().rev().take_while(|c| *c != '\n').count() + 1
    }

    /// The text of the line.
    pub fn source_line(&self) -> &str {
        self.source.text.lines().nth(self.line() - 1).unwrap_or_default()
    }

    fn before(&self) -> &str {
        self.source.text.get(..self.span.start).unwrap_or(&self.source.text)
    }
}

impl std::fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let file = self.source.name();
        write!(f, "{file}:{}:{}: {} ({})", self.line(), self.column(), self.message, self.hint)
    }
}

impl Findings {
    pub fn new(source: &Arc<Source>) -> Self {
        Self { source: Arc::clone(source), found: Vec::new() }
    }

    pub fn error(&mut self, span: Span, message: impl Into<String>, hint: impl Into<String>) {
        self.add(Severity::Error, span, message.into(), hint.into());
    }

    pub fn warning(&mut self, span: Span, message: impl Into<String>, hint: impl Into<String>) {
        self.add(Severity::Warning, span, message.into(), hint.into());
    }

    /// The file that the findings are about.
    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    pub fn has_errors(&self) -> bool {
        self.found.iter().any(Diagnostic::is_error)
    }

    /// Reads one part of a file, and tells whether that part is free of errors.
    pub fn part<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> (T, bool) {
        let before = self.found.len();
        let value = read(self);
        (value, !self.found.iter().skip(before).any(Diagnostic::is_error))
    }

    /// The findings in file order, each once.
    pub fn finish(mut self) -> Vec<Diagnostic> {
        self.found.sort_by(|a, b| (a.span, &a.message).cmp(&(b.span, &b.message)));
        self.found.dedup_by(|a, b| (a.span, &a.message) == (b.span, &b.message));
        self.found
    }

    fn add(&mut self, severity: Severity, span: Span, message: String, hint: String) {
        let source = Arc::clone(&self.source);
        self.found.push(Diagnostic { severity, source, span, message, hint });
    }
}
