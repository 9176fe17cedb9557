//! SQL/XML. Its forms are kept as the sequence of their words, names and operands.

use super::Parser;
use super::call::built_in;
use super::from::Definitions;
use crate::error::Result;
use crate::syntax::ast::{Expr, ExprKind, Part};

pub(super) const FORMS: [&str; 7] =
    ["xmlconcat", "xmlelement", "xmlforest", "xmlparse", "xmlpi", "xmlroot", "xmlserialize"];

const STANDALONE: [&str; 3] = [", standalone yes", ", standalone no value", ", standalone no"];

impl Parser<'_> {
    /// The parentheses after one of [`FORMS`].
    pub(super) fn xml(&mut self, form: &'static str) -> Result<ExprKind> {
        let mut parts = Vec::new();
        self.keep(&mut parts, &["("])?;
        match form {
            "xmlelement" | "xmlpi" => {
                self.keep(&mut parts, &["name"])?;
                parts.push(Part::Name(self.label()?));
                if form == "xmlelement" && self.eat(", xmlattributes (") {
                    parts.push(Part::Words(", xmlattributes ("));
                    self.xml_operands(&mut parts, true)?;
                    self.keep(&mut parts, &[")"])?;
                }
                if self.is(",") {
                    self.keep(&mut parts, &[","])?;
                    match form {
                        "xmlpi" => parts.push(Part::Value(self.expr()?)),
                        _ => self.xml_operands(&mut parts, false)?,
                    }
                }
            }
            "xmlparse" | "xmlserialize" => {
                self.keep(&mut parts, &["document", "content"])?;
                parts.push(Part::Value(self.expr()?));
                if form == "xmlparse" {
                    let blanks = self.eat_any(&["preserve whitespace", "strip whitespace"]);
                    parts.extend(blanks.map(Part::Words));
                } else {
                    self.keep(&mut parts, &["as"])?;
                    parts.push(Part::Type(self.type_name()?));
                    if self.has_version(16) {
                        self.keep_any(&mut parts, &["indent", "no indent"]);
                    }
                }
            }
            "xmlroot" => {
                parts.push(Part::Value(self.expr()?));
                if self.eat(", version no value") {
                    parts.push(Part::Words(", version no value"));
                } else {
                    self.keep(&mut parts, &[", version"])?;
                    parts.push(Part::Value(self.expr()?));
                }
                parts.extend(self.eat_any(&STANDALONE).map(Part::Words));
            }
            _ => self.xml_operands(&mut parts, form == "xmlforest")?,
        }
        self.keep(&mut parts, &[")"])?;
        Ok(ExprKind::Form(form, parts))
    }

    fn xml_operands(&mut self, parts: &mut Vec<Part>, are_named: bool) -> Result<()> {
        loop {
            parts.push(Part::Value(self.expr()?));
            if are_named && self.eat("as") {
                parts.extend([Part::Words("as"), Part::Name(self.label()?)]);
            }
            if !self.eat(",") {
                return Ok(());
            }
            parts.push(Part::Words(","));
        }
    }

    pub(super) fn xml_exists(&mut self) -> Result<ExprKind> {
        Ok(built_in("xmlexists", self.path_and_document()?.into()))
    }

    fn path_and_document(&mut self) -> Result<[Expr; 2]> {
        let path = self.nested(Self::primary)?;
        self.expect("passing")?;
        self.eat_any(&["by ref", "by value"]);
        let document = self.nested(Self::primary)?;
        self.eat_any(&["by ref", "by value"]);
        Ok([path, document])
    }

    pub(super) fn xml_table(&mut self) -> Result<(ExprKind, Definitions)> {
        self.expect("xmltable (")?;
        let mut parts = vec![Part::Words("(")];
        if self.keep_any(&mut parts, &["xmlnamespaces ("]) {
            self.keep_list(&mut parts, |parser, parts| {
                let is_default = parser.keep_any(parts, &["default"]);
                parts.push(Part::Value(parser.narrow_expr()?));
                if is_default { Ok(()) } else { parser.keep_label(parts) }
            })?;
            self.keep(&mut parts, &[") ,"])?;
        }
        let [path, document] = self.path_and_document()?;
        parts.extend([Part::Value(path), Part::Words("passing"), Part::Value(document)]);
        self.keep(&mut parts, &["columns"])?;
        let mut columns = Vec::new();
        self.keep_list(&mut parts, |parser, parts| {
            let mut has_options = parser.keep_column(parts, &mut columns)?;
            while has_options {
                if parser.keep_any(parts, &["path", "default"]) {
                    parts.push(Part::Value(parser.narrow_expr()?));
                } else {
                    has_options = parser.keep_any(parts, &["not null", "null"]);
                }
            }
            Ok(())
        })?;
        self.keep(&mut parts, &[")"])?;
        Ok((ExprKind::Form("xmltable", parts), columns))
    }
}
