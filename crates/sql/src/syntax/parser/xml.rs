//! SQL/XML. Its forms are kept as the sequence of their words, names and operands.

use super::Parser;
use super::call::built_in;
use crate::error::Result;
use crate::syntax::ast::{ExprKind, XmlPart};

pub(super) const FORMS: [&str; 7] =
    ["xmlconcat", "xmlelement", "xmlforest", "xmlparse", "xmlpi", "xmlroot", "xmlserialize"];

const STANDALONE: [&str; 4] =
    [", standalone yes", ", standalone no value", ", standalone no", ", version no value"];

impl Parser<'_> {
    /// The inside of the parentheses after one of [`FORMS`].
    pub(super) fn xml(&mut self, form: &'static str) -> Result<ExprKind> {
        let mut parts = Vec::new();
        match form {
            "xmlelement" | "xmlpi" => {
                self.xml_word(&mut parts, &["name"])?;
                parts.push(XmlPart::Name(self.label()?));
                if self.eat(", xmlattributes (") {
                    parts.push(XmlPart::Words(", xmlattributes ("));
                    self.xml_operands(&mut parts)?;
                    self.xml_word(&mut parts, &[")"])?;
                }
                if self.is(",") {
                    self.xml_word(&mut parts, &[","])?;
                    self.xml_operands(&mut parts)?;
                }
            }
            "xmlparse" | "xmlserialize" => {
                self.xml_word(&mut parts, &["document", "content"])?;
                parts.push(XmlPart::Value(self.expr()?));
                parts.extend(
                    self.eat_any(&["preserve whitespace", "strip whitespace"]).map(XmlPart::Words),
                );
                if self.eat("as") {
                    parts.extend([XmlPart::Words("as"), XmlPart::Type(self.type_name()?)]);
                }
            }
            "xmlroot" => {
                parts.push(XmlPart::Value(self.expr()?));
                while let Some(words) =
                    self.eat_any(&STANDALONE).or_else(|| self.eat_any(&[", version"]))
                {
                    parts.push(XmlPart::Words(words));
                    if words == ", version" {
                        parts.push(XmlPart::Value(self.expr()?));
                    }
                }
            }
            _ => self.xml_operands(&mut parts)?,
        }
        Ok(ExprKind::Xml(form, parts))
    }

    fn xml_word(&mut self, parts: &mut Vec<XmlPart>, choices: &[&'static str]) -> Result<()> {
        parts.push(XmlPart::Words(self.eat_any(choices).ok_or_else(|| self.unexpected())?));
        Ok(())
    }

    fn xml_operands(&mut self, parts: &mut Vec<XmlPart>) -> Result<()> {
        loop {
            parts.push(XmlPart::Value(self.expr()?));
            if self.eat("as") {
                parts.extend([XmlPart::Words("as"), XmlPart::Name(self.label()?)]);
            }
            if !self.eat(",") {
                return Ok(());
            }
            parts.push(XmlPart::Words(","));
        }
    }

    pub(super) fn xml_exists(&mut self) -> Result<ExprKind> {
        let path = self.expr()?;
        self.expect("passing")?;
        self.eat_any(&["by ref", "by value"]);
        let document = self.expr()?;
        self.eat_any(&["by ref", "by value"]);
        Ok(built_in("xmlexists", vec![path, document]))
    }
}
