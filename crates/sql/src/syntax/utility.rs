//! Statements that wrap a query, or work on one that the session holds.

/// A cursor statement, `PREPARE`, `EXECUTE`, `COPY`, `EXPLAIN` or `LOCK`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Utility {
    /// `DECLARE name CURSOR FOR query`
    Declare {
        /// The cursor.
        name: String,
        /// Whether its rows are binary in the simple protocol.
        binary: bool,
        /// Whether it outlives its transaction.
        hold: bool,
        /// Whether it can go backward.
        scroll: bool,
        /// What it reads.
        query: InnerQuery,
    },
    /// `FETCH` or `MOVE`.
    Fetch {
        /// The cursor.
        name: String,
        /// Where it goes.
        movement: Movement,
        /// Set for `MOVE`, which only counts the rows.
        silent: bool,
    },
    /// `CLOSE name`, or `CLOSE ALL` for `None`.
    Close(Option<String>),
    /// `PREPARE name (types) AS query`
    Prepare {
        /// The statement.
        name: String,
        /// The OIDs of its first parameters, with 0 for one left open.
        types: Vec<u32>,
        /// What it runs.
        query: InnerQuery,
    },
    /// `EXECUTE name (arguments)`, with each argument's text, and its value if that is plain.
    Execute(String, Vec<(String, Option<Constant>)>),
    /// `COPY ... TO STDOUT`
    Copy(InnerQuery, CopyOptions),
    /// `EXPLAIN query`
    Explain {
        /// What is outlined.
        query: InnerQuery,
        /// Whether `FORMAT JSON` was asked for.
        json: bool,
    },
    /// `LOCK ... IN ACCESS SHARE MODE`, as a query of each table.
    Lock(Vec<InnerQuery>),
    /// A statement with nothing to act on here, by its tag.
    Nothing(&'static str),
}

/// A query inside another statement. Its syntax is checked, but it is not yet governed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InnerQuery {
    /// Its text.
    pub sql: String,
    /// The byte of the client's text at which it starts, unless the parser wrote it.
    pub offset: Option<usize>,
}

/// Where a cursor is asked to go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Movement {
    /// Over so many rows; backward if negative.
    By(i64),
    /// To the one row that is so far away.
    Relative(i64),
    /// To the row with this number; counted from the end if negative.
    Absolute(i64),
    /// Over all the rows that are left.
    ToEnd,
    /// `BACKWARD ALL`
    ToStart,
}

/// An argument of `EXECUTE` that is a literal, or a cast of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constant {
    /// `None` for `NULL`.
    pub text: Option<String>,
    /// The OIDs of the types that it passes through. Empty for a bare string or `NULL`.
    pub types: Vec<u32>,
}

/// A format of `COPY`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyFormat {
    /// `text`
    Text,
    /// `csv`
    Csv,
    /// `binary`
    Binary,
}

/// The options of `COPY`, checked, and with their defaults filled in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CopyOptions {
    /// `FORMAT`
    pub format: CopyFormat,
    /// `HEADER`
    pub header: bool,
    /// `DELIMITER`
    pub delimiter: u8,
    /// `NULL`
    pub null: String,
    /// `QUOTE`
    pub quote: u8,
    /// `ESCAPE`
    pub escape: u8,
    /// `ENCODING`, as it was written.
    pub encoding: Option<String>,
    /// The columns of `FORCE_QUOTE`, or `None` for `*`.
    pub force_quote: Option<Vec<String>>,
}
