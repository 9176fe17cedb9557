//! SQL/JSON, as PostgreSQL 16 and 17 added it. Its forms are kept as sequences of parts.

use super::Parser;
use super::call::built_in;
use super::from::Definitions;
use crate::error::Result;
use crate::syntax::Kind;
use crate::syntax::ast::{ExprKind, Part, Test};

/// Each keyword, with the first version that has it.
const FORMS: [(&str, u32); 10] = [
    ("json_object", 16),
    ("json_array", 16),
    ("json_objectagg", 16),
    ("json_arrayagg", 16),
    ("json", 17),
    ("json_scalar", 17),
    ("json_serialize", 17),
    ("json_exists", 17),
    ("json_value", 17),
    ("json_query", 17),
];

const NULLS: [&str; 2] = ["null on null", "absent on null"];
const UNIQUE: [&str; 4] =
    ["with unique keys", "with unique", "without unique keys", "without unique"];
const WRAPPERS: [&str; 8] = [
    "without wrapper",
    "without array wrapper",
    "with wrapper",
    "with array wrapper",
    "with conditional wrapper",
    "with conditional array wrapper",
    "with unconditional wrapper",
    "with unconditional array wrapper",
];
const BEHAVIOURS: [&str; 8] =
    ["error", "null", "true", "false", "unknown", "empty array", "empty object", "empty"];

impl Parser<'_> {
    /// The form that `word`, the next token, begins.
    pub(super) fn json_form(&self, word: &str) -> Option<&'static str> {
        let has_named_argument = self.is_at(3, "=>") || self.is_at(3, ":=");
        let found = FORMS.into_iter().find(|(form, _)| *form == word && !has_named_argument);
        found.filter(|(_, major)| self.has_version(*major)).map(|(form, _)| form)
    }

    /// All that follows the keyword.
    pub(super) fn json(&mut self, form: &'static str) -> Result<ExprKind> {
        let mut kept = Vec::new();
        let parts = &mut kept;
        self.keep(parts, &["("])?;
        match form {
            "json_object" | "json_array" if self.is_any(&[")", "returning"]) => {}
            "json_object" => {
                let first = self.expr()?;
                if self.is_any(&[",", ")"]) {
                    // The older function of the same name.
                    let mut arguments = vec![first];
                    arguments.extend(self.clause(",", Self::exprs)?.unwrap_or_default());
                    return self.expect(")").map(|()| built_in(form, arguments));
                }
                parts.push(Part::Value(first));
                self.member_value(parts)?;
                if self.keep_any(parts, &[","]) {
                    self.keep_list(parts, Self::member)?;
                }
            }
            "json_objectagg" => self.member(parts)?,
            "json_array" if self.at_query() => {
                parts.push(Part::Query(Box::new(self.query()?)));
                self.json_format(parts)?;
            }
            "json_array" => self.keep_list(parts, Self::json_input)?,
            "json_scalar" => parts.push(Part::Value(self.expr()?)),
            "json_exists" | "json_value" | "json_query" => self.document_and_path(parts, false)?,
            _ => self.json_input(parts)?,
        }
        self.json_options(form, parts)?;
        self.keep(parts, &[")"])?;
        if form.ends_with("agg") {
            if self.keep_any(parts, &["filter ( where"]) {
                parts.push(Part::Value(self.expr()?));
                self.keep(parts, &[")"])?;
            }
            parts.extend(self.over()?.map(|window| Part::Over(Box::new(window))));
        }
        Ok(ExprKind::Form(form, kept))
    }

    /// The clauses after the operands. PostgreSQL refuses one that the form does not take.
    fn json_options(&mut self, form: &str, parts: &mut Vec<Part>) -> Result<()> {
        if form == "json_arrayagg" {
            parts.extend(self.clause("order by", Self::sort_keys)?.map(Part::OrderBy));
        }
        self.keep_any(parts, &NULLS);
        self.keep_any(parts, &UNIQUE);
        if self.keep_any(parts, &["returning"]) {
            parts.push(Part::Type(self.type_name()?));
            self.json_format(parts)?;
        }
        self.path_options(parts)
    }

    /// What a path's result is wrapped in, and what stands for none or for an error.
    fn path_options(&mut self, parts: &mut Vec<Part>) -> Result<()> {
        self.keep_any(parts, &WRAPPERS);
        if self.keep_any(parts, &["keep quotes", "omit quotes"]) {
            self.keep_any(parts, &["on scalar string"]);
        }
        loop {
            if self.keep_any(parts, &["default"]) {
                parts.push(Part::Value(self.expr()?));
            } else if !self.keep_any(parts, &BEHAVIOURS) {
                return Ok(());
            }
            self.keep(parts, &["on empty", "on error"])?;
        }
    }

    fn json_format(&mut self, parts: &mut Vec<Part>) -> Result<()> {
        if self.keep_any(parts, &["format json"]) && self.keep_any(parts, &["encoding"]) {
            self.keep_name(parts)?;
        }
        Ok(())
    }

    fn json_input(&mut self, parts: &mut Vec<Part>) -> Result<()> {
        parts.push(Part::Value(self.expr()?));
        self.json_format(parts)
    }

    fn member(&mut self, parts: &mut Vec<Part>) -> Result<()> {
        parts.push(Part::Value(self.expr()?));
        self.member_value(parts)
    }

    fn member_value(&mut self, parts: &mut Vec<Part>) -> Result<()> {
        self.keep(parts, &[":", "value"])?;
        self.json_input(parts)
    }

    fn document_and_path(&mut self, parts: &mut Vec<Part>, may_be_named: bool) -> Result<()> {
        self.json_input(parts)?;
        self.keep(parts, &[","])?;
        parts.push(Part::Value(self.expr()?));
        if may_be_named && self.is("as") {
            self.keep_label(parts)?;
        }
        if !self.keep_any(parts, &["passing"]) {
            return Ok(());
        }
        self.keep_list(parts, |parser, parts| {
            parser.json_input(parts)?;
            parser.keep_label(parts)
        })
    }

    /// What follows `IS JSON`.
    pub(super) fn json_test(&mut self) -> Test {
        let kind = self.eat_any(&["value", "array", "object", "scalar"]).unwrap_or("value");
        let unique_keys = self.eat_any(&UNIQUE).is_some_and(|words| words.starts_with("with "));
        Test::Json { kind, unique_keys }
    }

    pub(super) fn json_table(&mut self) -> Result<(ExprKind, Definitions)> {
        self.expect("json_table (")?;
        let mut parts = vec![Part::Words("(")];
        self.document_and_path(&mut parts, true)?;
        let columns = self.json_columns(&mut parts)?;
        self.path_options(&mut parts)?;
        self.keep(&mut parts, &[")"])?;
        Ok((ExprKind::Form("json_table", parts), columns))
    }

    /// `COLUMNS (..)`. In the result, those of a nested path come after all the others.
    fn json_columns(&mut self, parts: &mut Vec<Part>) -> Result<Definitions> {
        let mut columns = Vec::new();
        let mut nested = Vec::new();
        self.keep(parts, &["columns ("])?;
        self.keep_list(parts, |parser, parts| {
            let is_nested = parser.is("nested path")
                || parser.is("nested") && parser.kind(1) == Some(Kind::String);
            if is_nested {
                parser.keep(parts, &["nested path", "nested"])?;
                parser.json_path(parts)?;
                if parser.is("as") {
                    parser.keep_label(parts)?;
                }
                nested.extend(parser.nested(|parser| parser.json_columns(parts))?);
            } else if parser.keep_column(parts, &mut columns)? {
                parser.keep_any(parts, &["exists"]);
                parser.json_format(parts)?;
                if parser.keep_any(parts, &["path"]) {
                    parser.json_path(parts)?;
                }
                parser.path_options(parts)?;
            }
            Ok(())
        })?;
        self.keep(parts, &[")"])?;
        columns.extend(nested);
        Ok(columns)
    }

    fn json_path(&mut self, parts: &mut Vec<Part>) -> Result<()> {
        if self.kind(0) != Some(Kind::String) {
            return self.fail();
        }
        parts.push(Part::Value(self.primary()?));
        Ok(())
    }
}
