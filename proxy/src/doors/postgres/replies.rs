//! Messages to a client.

use bytes::BufMut;
use pactgate_engines::net::wire::{Column, Wire};
use pactgate_sql::error::SqlError;
use pactgate_sql::value::Type;
use pgwire::messages::data::{NoData, RowDescription};
use pgwire::messages::response::{CommandComplete, ErrorResponse, NoticeResponse};

/// The longest field of an error. One may quote a value of any size, which clients would refuse.
const MAX_FIELD_BYTES: usize = 8000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Severity {
    Notice,
    Warning,
    Error,
    Fatal,
}

pub(crate) fn text_column(name: &str) -> Column {
    Column::new(name.to_owned(), 0, 0, Type::Text.oid(), -1, -1, 0)
}

pub(crate) trait Replies {
    fn complete(&mut self, tag: impl Into<String>);

    /// Completes a query that gave so many rows.
    fn selected(&mut self, rows: u64);

    /// `None` for a statement that gives no rows.
    fn describe(&mut self, columns: Option<Vec<Column>>);

    /// `sql` is the text that the error's offset counts in.
    fn report(&mut self, severity: Severity, error: &SqlError, sql: &str);
}

impl Replies for Wire {
    fn complete(&mut self, tag: impl Into<String>) {
        self.send(&CommandComplete::new(tag.into()));
    }

    fn selected(&mut self, rows: u64) {
        const TAG: &[u8] = b"SELECT ";
        let digits = rows.to_string();
        self.output.put_u8(b'C');
        self.output.put_i32(i32::try_from(4 + TAG.len() + digits.len() + 1).unwrap_or(i32::MAX));
        self.output.extend_from_slice(TAG);
        self.output.extend_from_slice(digits.as_bytes());
        self.output.put_u8(0);
    }

    fn describe(&mut self, columns: Option<Vec<Column>>) {
        match columns {
            Some(columns) => self.send(&RowDescription::new(columns)),
            None => self.send(&NoData::new()),
        }
    }

    fn report(&mut self, severity: Severity, error: &SqlError, sql: &str) {
        let word = match severity {
            Severity::Notice => "NOTICE",
            Severity::Warning => "WARNING",
            Severity::Error => "ERROR",
            Severity::Fatal => "FATAL",
        };
        let before = error.offset.and_then(|offset| sql.get(..offset)).filter(|_| !sql.is_empty());
        let position = before.map(|before| (before.chars().count() + 1).to_string());
        let fields = [
            (b'S', Some(word)),
            (b'V', Some(word)),
            (b'C', Some(error.state.as_str())),
            (b'M', Some(error.message.as_str())),
            (b'D', error.detail.as_deref()),
            (b'H', error.hint.as_deref()),
            (b'P', position.as_deref()),
            // Drivers know by this name that they must prepare the statement again.
            (
                b'R',
                (error.message == pactgate_engines::engine::changed_result().message)
                    .then_some("RevalidateCachedQuery"),
            ),
        ];
        let cut = |text: &str| {
            text.get(..text.floor_char_boundary(MAX_FIELD_BYTES))
                .unwrap_or_default()
                .replace('\0', "")
        };
        let fields =
            fields.into_iter().filter_map(|(code, text)| Some((code, cut(text?)))).collect();
        match severity {
            Severity::Notice | Severity::Warning => self.send(&NoticeResponse::new(fields)),
            Severity::Error | Severity::Fatal => self.send(&ErrorResponse::new(fields)),
        }
    }
}
