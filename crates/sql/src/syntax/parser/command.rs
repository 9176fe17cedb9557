//! The allow-list of statements other than queries.

use super::{Parser, read_only};
use crate::error::{Result, SqlError};
use crate::syntax::{Command, Isolation, Kind, TransactionMode, Utility, keywords};
use crate::value::{Type, Value, Zone};

/// Settings that SQL also spells with keywords.
const SPELLED_SETTINGS: [(&str, &str); 3] = [
    ("time zone", "timezone"),
    ("transaction isolation level", "transaction_isolation"),
    ("session authorization", "session_authorization"),
];

impl Parser<'_> {
    pub(super) fn command(&mut self) -> Result<Command> {
        let Some(verb) = self.word() else { return self.fail() };
        self.at += 1;
        match verb.as_str() {
            "begin" => {
                self.eat_any(&["work", "transaction"]);
                Ok(Command::Begin { mode: self.transaction_mode()?, start: false })
            }
            "start" => {
                self.expect("transaction")?;
                Ok(Command::Begin { mode: self.transaction_mode()?, start: true })
            }
            "commit" | "end" => self.ending(Command::Commit),
            "rollback" | "abort" => self.ending(Command::Rollback),
            "savepoint" => self.name().map(Command::Savepoint),
            "release" => self.savepoint().map(Command::Release),
            "set" => self.set(),
            "reset" => self.unless_all(Self::setting).map(Command::Reset),
            "show" => self.unless_all(Self::setting).map(Command::Show),
            "discard" if self.eat("all") => Ok(Command::DiscardAll),
            "deallocate" => {
                self.eat("prepare");
                self.unless_all(Self::name).map(Command::Deallocate)
            }
            other => {
                if let Some(utility) = self.utility(other)? {
                    return Ok(Command::Utility(Box::new(utility)));
                }
                self.at -= 1;
                Err(match other {
                    _ if keywords::starts_a_change(other) => read_only(other),
                    "listen" => SqlError::unsupported("LISTEN"),
                    _ => self.unexpected(),
                })
            }
        }
    }

    fn unless_all(&mut self, rule: fn(&mut Self) -> Result<String>) -> Result<Option<String>> {
        if self.eat("all") { Ok(None) } else { rule(self).map(Some) }
    }

    fn savepoint(&mut self) -> Result<String> {
        if self.peek(1).is_some() {
            self.expect("savepoint")?;
        }
        self.name()
    }

    fn ending(&mut self, command: Command) -> Result<Command> {
        self.eat_any(&["work", "transaction"]);
        if command == Command::Rollback && self.eat("to") {
            return self.savepoint().map(Command::RollbackTo);
        }
        if self.is("prepared") {
            return Err(SqlError::unsupported("a prepared transaction"));
        }
        if self.eat("and chain") {
            return Ok(Command::Chain { commit: command == Command::Commit });
        }
        self.eat("and no chain");
        Ok(command)
    }

    /// `READ WRITE` is accepted, because drivers send it by default, and changes nothing.
    fn transaction_mode(&mut self) -> Result<TransactionMode> {
        let mut mode = TransactionMode::default();
        while self.peek(0).is_some() {
            if self.eat("isolation level") {
                let level = Isolation::ALL.into_iter().find(|level| self.eat(level.name()));
                mode.isolation = Some(level.ok_or_else(|| self.unexpected())?);
            } else if let Some(words) = self.eat_any(&["read only", "read write"]) {
                mode.read_only = Some(words == "read only");
            } else if let Some(words) = self.eat_any(&["deferrable", "not deferrable"]) {
                mode.deferrable = Some(words == "deferrable");
            } else {
                return self.fail();
            }
            self.eat(",");
        }
        Ok(mode)
    }

    fn setting(&mut self) -> Result<String> {
        if let Some((_, name)) = SPELLED_SETTINGS.into_iter().find(|(words, _)| self.eat(words)) {
            return Ok(name.to_owned());
        }
        let first = self.name()?;
        Ok(self.dotted(first)?.join(".").to_ascii_lowercase())
    }

    fn set(&mut self) -> Result<Command> {
        if self.eat("session characteristics as transaction") {
            return self.transaction_mode().map(Command::SetCharacteristics);
        }
        let local = !self.is("session authorization")
            && !self.is_at(1, ".")
            && self.eat_any(&["session", "local"]) == Some("local");
        // A custom setting's name may start with any of these words.
        let spellings = ["transaction", "constraints", "names", "schema", "xml option"];
        let spelled = self.is_any(&["time zone", "session authorization", "role"]);
        let spelling = if self.is_at(1, ".") { None } else { self.eat_any(&spellings) };
        let name = match spelling {
            Some("transaction") if self.is("snapshot") => {
                return Err(SqlError::unsupported("importing a snapshot"));
            }
            Some("transaction") => return self.transaction_mode().map(Command::SetTransaction),
            Some("constraints") => return self.set_constraints(),
            Some("names") => "client_encoding".to_owned(),
            Some("schema") => "search_path".to_owned(),
            Some(_) => "xmloption".to_owned(),
            None => {
                let name = self.setting()?;
                if self.eat("from current") {
                    return Ok(Command::SetFromCurrent { name, local });
                }
                if self.eat_any(&["to", "="]).is_none() && !spelled {
                    return self.fail();
                }
                name
            }
        };
        let reset = self.eat("default")
            || name == "timezone" && self.eat("local")
            || spelling == Some("names") && self.peek(0).is_none();
        let value = if reset {
            None
        } else if spelled && name == "timezone" && self.eat("interval") {
            Some(vec![self.zone_interval()?])
        } else {
            Some(self.list(Self::setting_value)?)
        };
        Ok(Command::Set { name, value, local })
    }

    /// Only a write checks a constraint, so there is nothing to defer.
    fn set_constraints(&mut self) -> Result<Command> {
        if !self.eat("all") {
            return Err(SqlError::unsupported("SET CONSTRAINTS of anything but ALL"));
        }
        self.eat_any(&["deferred", "immediate"]).ok_or_else(|| self.unexpected())?;
        Ok(Command::Utility(Box::new(Utility::Nothing("SET CONSTRAINTS"))))
    }

    /// The name of the zone that follows `SET TIME ZONE INTERVAL`.
    fn zone_interval(&mut self) -> Result<String> {
        if self.is("(") {
            self.parenthesized(Self::integer)?;
        }
        let text = self.literal(Kind::String)?;
        // The last field is the unit of a bare number, and whatever is smaller is cut off.
        let (unit, micros) = match self.eat_any(&["hour to minute", "hour"]) {
            Some("hour") => ("hours", 3_600_000_000),
            Some(_) => ("minutes", 60_000_000),
            None => ("seconds", 1),
        };
        let is_bare = text.trim().parse::<f64>().is_ok();
        let text = if is_bare { format!("{text} {unit}") } else { text.to_owned() };
        let Value::Interval(mut span) = Value::parse(&text, &Type::Interval, Zone::UTC)? else {
            return self.fail();
        };
        span.micros -= span.micros % micros;
        Zone::interval_name(span)
    }

    fn setting_value(&mut self) -> Result<String> {
        let sign = self.eat_any(&["-", "+"]).unwrap_or_default();
        match self.kind(0) {
            Some(Kind::Number) => {
                let number = format!("{sign}{}", self.literal(Kind::Number)?);
                // In quotes `010` is octal, and here it is not.
                Ok(number.parse::<i32>().map_or(number, |whole| whole.to_string()))
            }
            _ if !sign.is_empty() => self.fail(),
            Some(Kind::String) => self.literal(Kind::String).map(str::to_owned),
            _ => self.label(),
        }
    }
}
