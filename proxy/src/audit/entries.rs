//! What each kind of record says. Fields stand in the order in which they are stored.

use std::io::{self, Write};
use std::sync::OnceLock;

use pactgate_contract::principal::Door;
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use super::ReleaseMark;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Allowed,
    Refused,
}

#[derive(Serialize)]
pub struct Login<'a> {
    pub application: &'a str,
    /// The attributes that a token carries. A configured user's are in the generation.
    pub attributes: Option<serde_json::Value>,
    pub client: String,
    pub database: Option<&'a str>,
    pub decision: Decision,
    pub door: Door,
    pub generation: &'a str,
    pub login: Option<&'a str>,
    pub method: Option<&'a str>,
    /// The declared purposes that a token carries.
    pub purposes: Option<&'a [String]>,
    pub roles: Vec<&'a String>,
    pub sqlstate: Option<&'a str>,
}

/// The first half of a `statement` record. A session serialises it again only when it changes.
#[derive(Serialize)]
pub struct Asker<'a> {
    pub application: &'a str,
    /// `None` for a read by `pactgate verify` itself.
    pub client: Option<String>,
    pub database: &'a str,
    /// `None` for such a read too.
    pub door: Option<Door>,
    pub generation: &'a str,
    pub login: &'a str,
    pub method: &'a str,
    pub principal: &'a str,
    pub purpose: Option<&'a str>,
    pub roles: Vec<&'a String>,
}

/// The second half of a `statement` record.
#[derive(Serialize)]
pub struct Statement<'a, Datasets> {
    pub decision: Decision,
    pub sqlstate: Option<&'a str>,
    /// The statement without its literals. `None` if it could not be read.
    pub sql: Option<&'a str>,
    /// For a `COPY`, the query inside it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<&'a str>,
    /// A list of [`policy_compiler::DatasetRead`].
    pub datasets: Datasets,
}

/// How a query ended.
#[derive(Serialize)]
pub struct Outcome<'a> {
    /// The number of its `statement` record.
    pub statement: u64,
    pub sqlstate: Option<&'a str>,
    pub rows: u64,
    pub micros: u128,
}

/// A generation has been put in force.
#[derive(Serialize)]
pub(super) struct Policy<'a> {
    pub generation: &'a str,
    pub withheld: &'a [String],
    pub withheld_users: &'a [String],
    #[serde(flatten)]
    pub release: Option<&'a ReleaseMark>,
}

/// What precedes a checkpoint's signature.
#[derive(Serialize)]
pub(super) struct Checkpoint<'a> {
    pub file: u64,
    pub offset: u64,
    #[serde(flatten)]
    pub release: Option<&'a ReleaseMark>,
}

/// The log goes on after it could not be written.
#[derive(Serialize)]
pub(super) struct Outage<'a> {
    pub reason: &'static str,
    pub error: &'a str,
    pub dropped: u64,
}

/// The log goes on after a line that a crash left incomplete.
#[derive(Serialize)]
pub(super) struct TornLine<'a> {
    pub reason: &'static str,
    /// The file that the line has been moved to.
    pub kept: &'a str,
    pub bytes: usize,
    pub sha256: &'a str,
}

/// Some members of a record, serialised, with a comma before each.
pub struct Members(Vec<u8>);

impl Members {
    pub fn of(fields: &impl Serialize) -> io::Result<Self> {
        let mut bytes = Vec::with_capacity(512);
        fields.serialize(&mut Serializer::with_formatter(&mut bytes, Unbraced { depth: 0 }))?;
        Ok(Self(bytes))
    }

    /// As [`Members::of`], for fields that are the same whenever `cell` is.
    pub fn kept_in(cell: &OnceLock<Vec<u8>>, fields: &impl Serialize) -> io::Result<Self> {
        if let Some(bytes) = cell.get() {
            return Ok(Self(bytes.clone()));
        }
        let members = Self::of(fields)?;
        cell.get_or_init(|| members.0.clone());
        Ok(members)
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.0
    }
}

/// Writes the outermost object as a continuation of another.
struct Unbraced {
    depth: usize,
}

impl Formatter for Unbraced {
    fn begin_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.depth += 1;
        if self.depth > 1 { out.write_all(b"{") } else { Ok(()) }
    }

    fn begin_object_key<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        is_first: bool,
    ) -> io::Result<()> {
        if is_first && self.depth > 1 { Ok(()) } else { out.write_all(b",") }
    }

    fn end_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.depth -= 1;
        if self.depth > 0 { out.write_all(b"}") } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_continue_a_record_whatever_they_hold() {
        let datasets = serde_json::json!([{"columns": {}, "name": "a"}]);
        let decision = Decision::Allowed;
        let sql = Some("select \"}\"\n");
        let statement = Statement { decision, sqlstate: None, sql, query: None, datasets };
        assert_eq!(
            String::from_utf8(Members::of(&statement).unwrap().0).unwrap(),
            concat!(
                r#","decision":"allowed","sqlstate":null,"sql":"select \"}\"\n","#,
                r#""datasets":[{"columns":{},"name":"a"}]"#
            )
        );
    }
}
