//! Syntax that is kept as it was written: SQL/XML, SQL/JSON, `SEARCH` and `CYCLE`.

use pactgate_sql::error::Result;
use pactgate_sql::syntax::ast::Part;

use super::Writer;
use super::safety::{Class, Family};

impl Writer<'_> {
    pub(super) fn form(&mut self, keyword: &'static str, parts: &[Part]) -> Result<Class> {
        if keyword == "system_user" {
            // The engine would name its own login. No system has vouched to it for the client.
            self.put("CAST(NULL AS pg_catalog.text)");
            return Ok(Class::constant(Family::Text(None), false));
        }
        let is_aggregate = keyword.ends_with("agg") && !matches!(parts.last(), Some(Part::Over(_)));
        self.block.aggregated |= is_aggregate;
        self.block.inside_aggregates += usize::from(is_aggregate);
        self.put(keyword);
        self.parts(parts)?;
        self.block.inside_aggregates -= usize::from(is_aggregate);
        Ok(Class::UNKNOWN)
    }

    pub(super) fn parts(&mut self, parts: &[Part]) -> Result<()> {
        for part in parts {
            self.put(" ");
            match part {
                Part::Words(words) => self.put(*words),
                Part::Name(name) => self.identifier(name),
                Part::Value(value) => drop(self.expr(value)?),
                Part::Type(ty) => drop(self.type_name(ty)?),
                Part::Query(query) => drop(self.inner_query(query)?),
                Part::OrderBy(keys) => {
                    self.order_by(keys, |writer, key| writer.expr(&key.expr).map(drop))?;
                }
                Part::Over(window) => {
                    self.put("OVER ");
                    self.window(window)?;
                }
            }
        }
        Ok(())
    }
}
