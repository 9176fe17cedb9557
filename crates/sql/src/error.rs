//! The error a client gets: a SQLSTATE and words that are safe to show.

/// A five-character Postgres error code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SqlState([u8; 5]);

macro_rules! states {
    ($($name:ident = $code:literal,)*) => {
        impl SqlState {
            $(#[doc = concat!("`", $code, "`")]
            pub const $name: Self = Self::known($code);)*
        }
    };
}

states! {
    SUCCESS = "00000",
    WARNING = "01000",
    DEPRECATED_FEATURE = "01P01",
    CONNECTION_FAILURE = "08006",
    PROTOCOL_VIOLATION = "08P01",
    FEATURE_NOT_SUPPORTED = "0A000",
    CARDINALITY_VIOLATION = "21000",
    DATA_EXCEPTION = "22000",
    NUMERIC_OUT_OF_RANGE = "22003",
    NULL_NOT_ALLOWED = "22004",
    INVALID_DATETIME_FORMAT = "22007",
    DATETIME_OVERFLOW = "22008",
    INVALID_TIME_ZONE_DISPLACEMENT_VALUE = "22009",
    INVALID_USE_OF_ESCAPE_CHARACTER = "2200C",
    SUBSTRING_ERROR = "22011",
    DIVISION_BY_ZERO = "22012",
    INTERVAL_FIELD_OVERFLOW = "22015",
    INVALID_REGULAR_EXPRESSION = "2201B",
    INVALID_LOGARITHM_ARGUMENT = "2201E",
    INVALID_POWER_ARGUMENT = "2201F",
    INVALID_ARGUMENT_FOR_WIDTH_BUCKET_FUNCTION = "2201G",
    INVALID_LIMIT = "2201W",
    INVALID_OFFSET = "2201X",
    INVALID_BYTE_SEQUENCE = "22021",
    INVALID_PARAMETER_VALUE = "22023",
    INVALID_ESCAPE_SEQUENCE = "22025",
    ARRAY_SUBSCRIPT_ERROR = "2202E",
    INVALID_TABLESAMPLE_REPEAT = "2202G",
    INVALID_TABLESAMPLE_ARGUMENT = "2202H",
    INVALID_TEXT_REPRESENTATION = "22P02",
    INVALID_BINARY_REPRESENTATION = "22P03",
    UNTRANSLATABLE_CHARACTER = "22P05",
    CHECK_VIOLATION = "23514",
    ACTIVE_TRANSACTION = "25001",
    READ_ONLY_TRANSACTION = "25006",
    NO_ACTIVE_TRANSACTION = "25P01",
    IN_FAILED_TRANSACTION = "25P02",
    IDLE_IN_TRANSACTION_TIMEOUT = "25P03",
    TRANSACTION_TIMEOUT = "25P04",
    INVALID_STATEMENT_NAME = "26000",
    INVALID_AUTHORIZATION = "28000",
    INVALID_PASSWORD = "28P01",
    INVALID_CURSOR_NAME = "34000",
    INVALID_SAVEPOINT = "3B001",
    INVALID_CATALOG_NAME = "3D000",
    INVALID_SCHEMA_NAME = "3F000",
    SERIALIZATION_FAILURE = "40001",
    INSUFFICIENT_PRIVILEGE = "42501",
    SYNTAX_ERROR = "42601",
    INVALID_NAME = "42602",
    DUPLICATE_COLUMN = "42701",
    AMBIGUOUS_COLUMN = "42702",
    UNDEFINED_COLUMN = "42703",
    UNDEFINED_OBJECT = "42704",
    DUPLICATE_ALIAS = "42712",
    AMBIGUOUS_FUNCTION = "42725",
    GROUPING_ERROR = "42803",
    DATATYPE_MISMATCH = "42804",
    WRONG_OBJECT_TYPE = "42809",
    CANNOT_COERCE = "42846",
    UNDEFINED_FUNCTION = "42883",
    RESERVED_NAME = "42939",
    UNDEFINED_TABLE = "42P01",
    UNDEFINED_PARAMETER = "42P02",
    DUPLICATE_CURSOR = "42P03",
    DUPLICATE_STATEMENT = "42P05",
    AMBIGUOUS_ALIAS = "42P09",
    INVALID_COLUMN_REFERENCE = "42P10",
    INVALID_CURSOR_DEFINITION = "42P11",
    INDETERMINATE_DATATYPE = "42P18",
    INVALID_RECURSION = "42P19",
    WINDOWING_ERROR = "42P20",
    COLLATION_MISMATCH = "42P21",
    OUT_OF_MEMORY = "53200",
    TOO_MANY_CONNECTIONS = "53300",
    PROGRAM_LIMIT_EXCEEDED = "54000",
    STATEMENT_TOO_COMPLEX = "54001",
    NOT_IN_PREREQUISITE_STATE = "55000",
    CANT_CHANGE_RUNTIME_PARAM = "55P02",
    QUERY_CANCELED = "57014",
    ADMIN_SHUTDOWN = "57P01",
    CANNOT_CONNECT_NOW = "57P03",
    IDLE_SESSION_TIMEOUT = "57P05",
    IO_ERROR = "58030",
    INTERNAL_ERROR = "XX000",
}

impl SqlState {
    /// A rule that would compile, and would probably show more than its author means.
    pub const UNSAFE_RULE: Self = Self::known("42PGU");

    /// A rule that needs a function or a type of the engine's own, and cannot have it.
    pub const NOT_IN_ENGINE: Self = Self::known("42PGE");
}

impl SqlState {
    const fn known(code: &str) -> Self {
        match Self::from_bytes(code.as_bytes()) {
            Some(state) => state,
            None => Self(*b"XX000"),
        }
    }

    /// Reads a code as an engine sent it.
    pub const fn from_bytes(code: &[u8]) -> Option<Self> {
        match *code {
            [a, b, c, d, e] if code.is_ascii() => Some(Self([a, b, c, d, e])),
            _ => None,
        }
    }

    /// The code as text.
    pub fn as_str(&self) -> &str {
        std::str::from_utf8(&self.0).unwrap_or("XX000")
    }
}

/// A refusal or failure, in words that may be shown to the client whose statement caused it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SqlError {
    /// What kind of error it is.
    pub state: SqlState,
    /// One line that names the cause.
    pub message: String,
    /// More about the cause.
    pub detail: Option<String>,
    /// What to do about it.
    pub hint: Option<String>,
    /// The byte of the SQL text at which the error was found.
    pub offset: Option<usize>,
}

impl SqlError {
    /// An error with no detail, hint or position.
    pub fn new(state: SqlState, message: impl Into<String>) -> Self {
        Self { state, message: message.into(), detail: None, hint: None, offset: None }
    }

    /// The refusal of something that is valid in Postgres. `what` is a singular noun phrase.
    pub fn unsupported(what: impl std::fmt::Display) -> Self {
        Self::new(SqlState::FEATURE_NOT_SUPPORTED, format!("{what} is not supported"))
    }

    /// A fault of Pactgate's own, which no input should reach. The statement is refused.
    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(SqlState::INTERNAL_ERROR, message)
    }

    /// The refusal of bytes that are not text.
    pub fn not_utf8() -> Self {
        Self::new(SqlState::INVALID_BYTE_SEQUENCE, "invalid byte sequence for encoding \"UTF8\"")
    }

    /// Adds a hint.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Adds a position, unless the error has one already.
    #[must_use]
    pub fn at(mut self, offset: usize) -> Self {
        self.offset.get_or_insert(offset);
        self
    }
}

pub type Result<T, E = SqlError> = std::result::Result<T, E>;
