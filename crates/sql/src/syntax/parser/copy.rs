//! `COPY ... TO STDOUT` and its options.

use std::collections::{HashMap, HashSet};

use super::utility::boolean;
use super::{Parser, read_only, syntax};
use crate::error::{Result, SqlError, SqlState};
use crate::syntax::{CopyFormat, CopyOptions, InnerQuery, Kind, Utility, quote_identifier};

/// In the text format, these mean something after a backslash.
const ESCAPE_LETTERS: &[u8] = b"\\.abcdefghijklmnopqrstuvwxyz0123456789";

/// The options as they were written.
#[derive(Default)]
struct Written {
    values: HashMap<String, Option<String>>,
    forced: Option<Vec<String>>,
}

fn invalid(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message)
}

fn refused(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
}

fn quoted(names: &[String], separator: &str) -> String {
    names.iter().map(|name| quote_identifier(name)).collect::<Vec<_>>().join(separator)
}

impl Written {
    fn add(&mut self, name: &str, value: Option<String>) -> Result<()> {
        match name {
            "format" | "header" | "delimiter" | "null" | "quote" | "escape" | "encoding"
            | "force_quote" => match self.values.insert(name.to_owned(), value) {
                Some(_) => Err(syntax("conflicting or redundant options")),
                None => Ok(()),
            },
            "freeze" | "force_null" | "force_not_null" | "default" => {
                Err(refused(format!("COPY {name} only available using COPY FROM")))
            }
            _ => Err(syntax(format!("option \"{name}\" not recognized"))),
        }
    }

    fn text(&self, name: &str) -> Result<Option<&str>> {
        let missing = || syntax(format!("{name} requires a parameter"));
        self.values.get(name).map(|value| value.as_deref().ok_or_else(missing)).transpose()
    }

    fn byte(&self, name: &str, default: u8) -> Result<u8> {
        match self.text(name)?.map(str::as_bytes) {
            None => Ok(default),
            Some([byte]) => Ok(*byte),
            Some(_) => Err(refused(format!("COPY {name} must be a single one-byte character"))),
        }
    }

    fn format(&self) -> Result<CopyFormat> {
        let format = match self.text("format")? {
            None | Some("text") => CopyFormat::Text,
            Some("csv") => CopyFormat::Csv,
            Some("binary") => CopyFormat::Binary,
            Some(other) => return Err(invalid(format!("COPY format \"{other}\" not recognized"))),
        };
        let given = |name: &&str| self.values.contains_key(*name);
        if format == CopyFormat::Binary
            && let Some(name) = ["delimiter", "null"].into_iter().find(given)
        {
            return Err(syntax(format!("cannot specify {} in BINARY mode", name.to_uppercase())));
        }
        if format != CopyFormat::Csv
            && let Some(name) = ["quote", "escape", "force_quote"].into_iter().find(given)
        {
            return Err(refused(format!("COPY {name} available only in CSV mode")));
        }
        Ok(format)
    }

    fn options(self) -> Result<CopyOptions> {
        let format = self.format()?;
        let csv = format == CopyFormat::Csv;
        let encoding = self.text("encoding")?.map(str::to_owned);
        let header = match self.values.get("header").map(Option::as_deref) {
            Some(Some("match")) => return Err(refused("cannot use HEADER MATCH in COPY TO")),
            Some(value) => boolean("header", value)?,
            None => false,
        };
        if header && format == CopyFormat::Binary {
            return Err(refused("cannot specify HEADER in BINARY mode"));
        }
        let delimiter = self.byte("delimiter", if csv { b',' } else { b'\t' })?;
        let null = self.text("null")?.unwrap_or(if csv { "" } else { "\\N" }).to_owned();
        let quote = self.byte("quote", b'"')?;
        let escape = self.byte("escape", quote)?;
        if matches!(delimiter, b'\r' | b'\n') || null.contains(['\r', '\n']) {
            return Err(invalid("COPY delimiter and null cannot use newline or carriage return"));
        }
        if if csv { delimiter == quote } else { ESCAPE_LETTERS.contains(&delimiter) } {
            return Err(invalid(format!("COPY delimiter cannot be \"{}\"", char::from(delimiter))));
        }
        if null.bytes().any(|byte| byte == delimiter || csv && byte == quote) {
            return Err(refused("COPY delimiter and quote must not appear in the NULL string"));
        }
        let force_quote =
            if self.values.contains_key("force_quote") { self.forced } else { Some(Vec::new()) };
        Ok(CopyOptions { format, header, delimiter, null, quote, escape, encoding, force_quote })
    }
}

impl Parser<'_> {
    pub(super) fn copy(&mut self) -> Result<Utility> {
        let mut written = Written::default();
        if self.eat("binary") {
            written.add("format", Some("binary".to_owned()))?;
        }
        let query =
            if self.is("(") { self.parenthesized(Self::inner_query)? } else { self.copy_table()? };
        if self.is("from") {
            return Err(read_only("COPY FROM"));
        }
        self.expect("to")?;
        if self.is("program") || self.kind(0) == Some(Kind::String) {
            let message = "permission denied to COPY to a file or a program";
            return Err(SqlError::new(SqlState::INSUFFICIENT_PRIVILEGE, message)
                .with_hint("Use COPY ... TO STDOUT, or psql's \\copy."));
        }
        self.expect("stdout")?;
        if self.eat_any(&["using delimiters", "delimiters"]).is_some() {
            written.add("delimiter", Some(self.literal(Kind::String)?.to_owned()))?;
        }
        self.eat("with");
        if self.is("(") {
            self.parenthesized(|parser| parser.list(|parser| parser.copy_option(&mut written)))?;
        } else {
            while self.peek(0).is_some() {
                self.legacy_copy_option(&mut written)?;
            }
        }
        Ok(Utility::Copy(query, written.options()?))
    }

    /// A table's name, as a query that the parser writes has it.
    pub(super) fn quoted_table(&mut self) -> Result<String> {
        let first = self.name()?;
        Ok(quoted(&self.dotted(first)?, "."))
    }

    /// The query that reads a table's columns.
    fn copy_table(&mut self) -> Result<InnerQuery> {
        let table = self.quoted_table()?;
        let columns = if self.is("(") {
            quoted(&self.parenthesized(Self::copy_columns)?, ", ")
        } else {
            "*".to_owned()
        };
        Ok(InnerQuery { sql: format!("SELECT {columns} FROM {table}"), offset: None })
    }

    fn copy_columns(&mut self) -> Result<Vec<String>> {
        let names = self.list(Self::name)?;
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|name| !seen.insert(name.as_str())) {
            let message = format!("column \"{name}\" specified more than once");
            return Err(SqlError::new(SqlState::DUPLICATE_COLUMN, message));
        }
        Ok(names)
    }

    fn copy_option(&mut self, written: &mut Written) -> Result<()> {
        let name = self.label()?;
        if name != "force_quote" {
            return written.add(&name, self.option_value()?);
        }
        if !self.eat("*") {
            written.forced = Some(self.parenthesized(Self::copy_columns)?);
        }
        written.add(&name, None)
    }

    fn legacy_copy_option(&mut self, written: &mut Written) -> Result<()> {
        if let Some(format) = self.eat_any(&["binary", "csv"]) {
            written.add("format", Some(format.to_owned()))
        } else if self.eat("header") {
            written.add("header", None)
        } else if self.eat("force quote") {
            if !self.eat("*") {
                written.forced = Some(self.copy_columns()?);
            }
            written.add("force_quote", None)
        } else if let Some(name) =
            self.eat_any(&["delimiter", "null", "quote", "escape", "encoding"])
        {
            self.eat("as");
            written.add(name, Some(self.literal(Kind::String)?.to_owned()))
        } else {
            self.fail()
        }
    }
}
