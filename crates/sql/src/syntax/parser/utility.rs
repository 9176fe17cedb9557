//! Cursor statements, `EXPLAIN` and `LOCK`, and what every statement around a query shares.

use super::{Parser, read_only, syntax};
use crate::error::{Result, SqlError, SqlState};
use crate::syntax::{InnerQuery, Kind, Movement, Utility};

/// Options that only add to a plan, of which none is shown.
const EXPLAIN_DETAILS: [&str; 9] = [
    "verbose",
    "costs",
    "settings",
    "generic_plan",
    "buffers",
    "wal",
    "timing",
    "summary",
    "memory",
];

/// An option without a value is on.
pub(super) fn boolean(name: &str, value: Option<&str>) -> Result<bool> {
    match value.map(str::to_ascii_lowercase).as_deref() {
        None | Some("true" | "on" | "1") => Ok(true),
        Some("false" | "off" | "0") => Ok(false),
        Some(_) => Err(syntax(format!("{name} requires a Boolean value"))),
    }
}

impl Parser<'_> {
    /// What follows `verb`, or `None` if it starts no such statement.
    pub(super) fn utility(&mut self, verb: &str) -> Result<Option<Utility>> {
        Ok(Some(match verb {
            "declare" => self.declare_cursor()?,
            "fetch" | "move" => {
                let movement = self.movement()?;
                self.eat_any(&["from", "in"]);
                Utility::Fetch { name: self.name()?, movement, silent: verb == "move" }
            }
            "close" if self.eat("all") => Utility::Close(None),
            "close" => Utility::Close(Some(self.name()?)),
            "prepare" => self.prepare()?,
            "execute" => self.execute()?,
            "copy" => self.copy()?,
            "explain" => self.explain()?,
            "lock" => self.lock()?,
            "unlisten" => {
                if !self.eat("*") {
                    self.name()?;
                }
                Utility::Nothing("UNLISTEN")
            }
            "discard" => match self.eat_any(&["plans", "sequences", "temp", "temporary"]) {
                Some("plans") => Utility::Nothing("DISCARD PLANS"),
                Some("sequences") => Utility::Nothing("DISCARD SEQUENCES"),
                Some(_) => Utility::Nothing("DISCARD TEMP"),
                None => return self.fail(),
            },
            _ => return Ok(None),
        }))
    }

    pub(super) fn inner_query(&mut self) -> Result<InnerQuery> {
        let statement = self.reader.statement;
        let first = self.at;
        self.query()?;
        let sql = statement.text_of(first..self.at).to_owned();
        Ok(InnerQuery { sql, offset: Some(statement.offset(first)) })
    }

    /// The value of an option in parentheses, if it has one.
    pub(super) fn option_value(&mut self) -> Result<Option<String>> {
        match self.kind(0) {
            Some(kind @ (Kind::String | Kind::Number)) => Ok(Some(self.literal(kind)?.to_owned())),
            Some(Kind::Word | Kind::QuotedName) => self.label().map(Some),
            _ => Ok(None),
        }
    }

    fn declare_cursor(&mut self) -> Result<Utility> {
        let name = self.name()?;
        let options = ["binary", "scroll", "no scroll", "insensitive", "asensitive"];
        let given = Vec::from_iter(std::iter::from_fn(|| self.eat_any(&options)));
        let binary = given.contains(&"binary");
        let scroll = given.contains(&"scroll");
        if scroll && given.contains(&"no scroll") {
            let message = "cannot specify both SCROLL and NO SCROLL";
            return Err(SqlError::new(SqlState::INVALID_CURSOR_DEFINITION, message));
        }
        self.expect("cursor")?;
        let hold = self.eat_any(&["with hold", "without hold"]) == Some("with hold");
        self.expect("for")?;
        Ok(Utility::Declare { name, binary, hold, scroll, query: self.inner_query()? })
    }

    fn lock(&mut self) -> Result<Utility> {
        self.eat("table");
        let tables = self.list(|parser| {
            let table = if parser.eat("only") && parser.is("(") {
                parser.parenthesized(Self::quoted_table)?
            } else {
                parser.quoted_table()?
            };
            parser.eat("*");
            Ok(InnerQuery { sql: format!("SELECT 1 FROM {table}"), offset: None })
        })?;
        if !self.eat("in access share mode") {
            return Err(read_only("LOCK TABLE").with_hint("Only ACCESS SHARE MODE is for reading."));
        }
        self.eat("nowait");
        Ok(Utility::Lock(tables))
    }

    fn movement(&mut self) -> Result<Movement> {
        // A last word is the cursor's name, even if it is also a direction.
        if self.peek(1).is_none() {
            return Ok(Movement::By(1));
        }
        let words =
            ["next", "prior", "first", "last", "absolute", "relative", "forward", "backward"];
        Ok(match self.eat_any(&words) {
            Some("next") => Movement::By(1),
            Some("prior") => Movement::By(-1),
            Some("first") => Movement::Absolute(1),
            Some("last") => Movement::Absolute(-1),
            Some("absolute") => Movement::Absolute(self.row_count()?),
            Some("relative") => Movement::Relative(self.row_count()?),
            Some("backward") if self.eat("all") => Movement::ToStart,
            Some("backward") => Movement::By(-self.row_count_or_one()?),
            _ if self.eat("all") => Movement::ToEnd,
            _ => Movement::By(self.row_count_or_one()?),
        })
    }

    fn row_count(&mut self) -> Result<i64> {
        self.eat("+");
        self.integer().map(i64::from)
    }

    fn row_count_or_one(&mut self) -> Result<i64> {
        let given = self.kind(0) == Some(Kind::Number) || self.is_any(&["-", "+"]);
        if given { self.row_count() } else { Ok(1) }
    }

    fn explain(&mut self) -> Result<Utility> {
        let mut options = Vec::new();
        if self.is("(") && !self.is_any(&["( select", "( with", "( values", "( table", "( ("]) {
            options = self.parenthesized(|parser| {
                parser.list(|parser| Ok((parser.label()?, parser.option_value()?)))
            })?;
        } else {
            while let Some(word) = self.eat_any(&["analyze", "analyse", "verbose"]) {
                options.push((word.to_owned(), None));
            }
        }
        let mut json = false;
        for (name, value) in &options {
            match (name.as_str(), value.as_deref()) {
                ("format", Some(format @ ("text" | "json"))) => json = format == "json",
                ("format", Some("xml" | "yaml")) => {
                    return Err(SqlError::unsupported("EXPLAIN in XML or YAML"));
                }
                ("format", Some(other)) => {
                    let message =
                        format!("unrecognized value for EXPLAIN option \"format\": \"{other}\"");
                    return Err(SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message));
                }
                ("format", None) => return Err(syntax("format requires a parameter")),
                ("analyze" | "analyse", value) if boolean(name, value)? => {
                    return Err(SqlError::unsupported("EXPLAIN ANALYZE"));
                }
                ("analyze" | "analyse", _) => {}
                (known, value) if EXPLAIN_DETAILS.contains(&known) => {
                    boolean(name, value)?;
                }
                _ => return Err(syntax(format!("unrecognized EXPLAIN option \"{name}\""))),
            }
        }
        if self.is_any(&["execute", "declare", "create", "refresh"]) {
            return Err(SqlError::unsupported("EXPLAIN of anything but a query"));
        }
        Ok(Utility::Explain { query: self.inner_query()?, json })
    }
}
