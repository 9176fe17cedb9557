//! SQL/XML. Its forms are kept as the sequence of their words, names and operands.

use super::Parser;
use super::call::built_in;
use crate::error::Result;
use crate::syntax::ast::{ExprKind, XmlPart};

pub(super) const FORMS: [&str; 7] =
    ["xmlconcat", "xmlelement", "xmlforest", "xmlparse", "xmlpi", "xmlroot", "xmlserialize"];

const STANDALONE: [&str; 3] = [", standalone yes", ", standalone no value", ", standalone no"];

impl Parser<'_> {
    /// The inside of the parentheses after one of [`FORMS`].
    pub(super) fn xml(&mut self, form: &'static str) -> Result<ExprKind> {
        let mut parts = Vec::new();
        match form {
            "xmlelement" | "xmlpi" => {
                self.xml_word(&mut parts, &["name"])?;
                parts.push(XmlPart::Name(self.label()?));
                if form == "xmlelement" && self.eat(", xmlattributes (") {
                    parts.push(XmlPart::Words(", xmlattributes ("));
                    self.xml_operands(&mut parts, true)?;
                    self.xml_word(&mut parts, &[")"])?;
                }
                if self.is(",") {
                    self.xml_word(&mut parts, &[","])?;
                    match form {
                        "xmlpi" => parts.push(XmlPart::Value(self.expr()?)),
                        _ => self.xml_operands(&mut parts, false)?,
                    }
                }
            }
            "xmlparse" | "xmlserialize" => {
                self.xml_word(&mut parts, &["document", "content"])?;
                parts.push(XmlPart::Value(self.expr()?));
                if form == "xmlparse" {
                    let blanks = self.eat_any(&["preserve whitespace", "strip whitespace"]);
                    parts.extend(blanks.map(XmlPart::Words));
                } else {
                    self.xml_word(&mut parts, &["as"])?;
                    parts.push(XmlPart::Type(self.type_name()?));
                }
            }
            "xmlroot" => {
                parts.push(XmlPart::Value(self.expr()?));
                if self.eat(", version no value") {
                    parts.push(XmlPart::Words(", version no value"));
                } else {
                    self.xml_word(&mut parts, &[", version"])?;
                    parts.push(XmlPart::Value(self.expr()?));
                }
                parts.extend(self.eat_any(&STANDALONE).map(XmlPart::Words));
            }
            _ => self.xml_operands(&mut parts, form == "xmlforest")?,
        }
        Ok(ExprKind::Xml(form, parts))
    }

    fn xml_word(&mut self, parts: &mut Vec<XmlPart>, choices: &[&'static str]) -> Result<()> {
        parts.push(XmlPart::Words(self.eat_any(choices).ok_or_else(|| self.unexpected())?));
        Ok(())
    }

    fn xml_operands(&mut self, parts: &mut Vec<XmlPart>, are_named: bool) -> Result<()> {
        loop {
            parts.push(XmlPart::Value(self.expr()?));
            if are_named && self.eat("as") {
                parts.extend([XmlPart::Words("as"), XmlPart::Name(self.label()?)]);
            }
            if !self.eat(",") {
                return Ok(());
            }
            parts.push(XmlPart::Words(","));
        }
    }

    pub(super) fn xml_exists(&mut self) -> Result<ExprKind> {
        let path = self.nested(Self::primary)?;
        self.expect("passing")?;
        self.eat_any(&["by ref", "by value"]);
        let document = self.nested(Self::primary)?;
        self.eat_any(&["by ref", "by value"]);
        Ok(built_in("xmlexists", vec![path, document]))
    }
}
