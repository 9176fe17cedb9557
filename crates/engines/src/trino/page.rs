//! Reads the JSON document that answers each request.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::fault::{self, PageError};
use crate::lake::client::{Cell, Fault};

pub(super) const MOST_BYTES: usize = 128 << 20;
/// The most rows and cells together in a page. Two bytes of JSON can decode to dozens, so a limit
/// on bytes is not enough.
const MOST_VALUES: usize = 8 << 20;
/// The largest page that is read in place. A larger one would hold up its thread's other sessions.
const MOST_INLINE_BYTES: usize = 64 << 10;

pub(super) struct Page {
    pub next_uri: Option<String>,
    pub columns: Option<Vec<PageColumn>>,
    pub rows: Vec<Vec<Cell>>,
    pub failure: Option<Fault>,
    pub is_finished: bool,
}

#[derive(Deserialize)]
pub(super) struct PageColumn {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    next_uri: Option<String>,
    columns: Option<Vec<PageColumn>>,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
    error: Option<PageError>,
    stats: Stats,
}

#[derive(Deserialize)]
struct Stats {
    state: String,
}

pub(super) async fn decode(body: Vec<u8>) -> Result<Page, Fault> {
    if body.len() <= MOST_INLINE_BYTES {
        return read(&body, MOST_VALUES);
    }
    let task = tokio::task::spawn_blocking(move || read(&body, MOST_VALUES));
    task.await.map_err(|_| fault::interrupted())?
}

/// Reads a page. Serde's messages quote what they could not read, so they are left out.
pub(super) fn read(body: &[u8], mut budget: usize) -> Result<Page, Fault> {
    let document: Document<'_> = serde_json::from_slice(body)
        .map_err(|_| fault::malformed("an answer that is not a page of results"))?;
    let rows = match document.data {
        Some(data) => {
            let mut json = serde_json::Deserializer::from_str(data.get());
            let rows = (&mut json).deserialize_seq(Rows(&mut budget));
            rows.map_err(|_| match budget {
                0 => fault::page_too_large(),
                _ => fault::malformed("a value that is not a boolean, a number or text"),
            })?
        }
        None => Vec::new(),
    };
    Ok(Page {
        next_uri: document.next_uri,
        columns: document.columns,
        rows,
        failure: document.error.map(PageError::into_fault),
        is_finished: document.stats.state == "FINISHED",
    })
}

fn spend<E: Error>(budget: &mut usize) -> Result<(), E> {
    *budget = budget.checked_sub(1).ok_or_else(|| E::custom("too many values"))?;
    Ok(())
}

struct Rows<'a>(&'a mut usize);

impl<'de> Visitor<'de> for Rows<'_> {
    type Value = Vec<Vec<Cell>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("rows")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self::Value, A::Error> {
        let mut rows = Vec::new();
        let mut width = 0;
        while let Some(row) = seq.next_element_seed(Row { budget: &mut *self.0, width })? {
            spend::<A::Error>(&mut *self.0)?;
            width = row.len();
            rows.push(row);
        }
        Ok(rows)
    }
}

struct Row<'a> {
    budget: &'a mut usize,
    /// The width of the row before, so that this one is allocated once.
    width: usize,
}

impl<'de> DeserializeSeed<'de> for Row<'_> {
    type Value = Vec<Cell>;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Vec<Cell>, D::Error> {
        json.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Row<'_> {
    type Value = Vec<Cell>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a row")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Vec<Cell>, A::Error> {
        let mut row = Vec::with_capacity(self.width);
        while let Some(raw) = seq.next_element::<&'de RawValue>()? {
            spend::<A::Error>(&mut *self.budget)?;
            row.push(cell(raw.get()).ok_or_else(|| A::Error::custom("not a scalar"))?);
        }
        Ok(row)
    }
}

/// A number that is not a `bigint` keeps its digits, so that nothing is rounded on the way.
fn cell(json: &str) -> Option<Cell> {
    Some(match json.as_bytes().first()? {
        b'n' => Cell::Null,
        b't' => Cell::Bool(true),
        b'f' => Cell::Bool(false),
        b'"' => Cell::Text(serde_json::from_str(json).ok()?),
        b'[' | b'{' => return None,
        _ => json.parse().map_or_else(|_| Cell::Text(json.to_owned()), Cell::Int),
    })
}
