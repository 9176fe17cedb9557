//! The allow-list of statements other than queries.

use super::{Parser, read_only};
use crate::error::{Result, SqlError, SqlState};
use crate::syntax::{Command, Isolation, Kind, TransactionMode, keywords};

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
        if self.is_any(&["and chain", "prepared"]) {
            return Err(SqlError::unsupported("a chained or prepared transaction"));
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
            } else if self
                .eat_any(&["read only", "read write", "deferrable", "not deferrable"])
                .is_none()
            {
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
            let (name, value) = match self.transaction_mode()?.isolation {
                Some(level) => ("default_transaction_isolation", level.name()),
                None => ("default_transaction_read_only", "on"),
            };
            let value = Some(vec![value.to_owned()]);
            return Ok(Command::Set { name: name.to_owned(), value, local: false });
        }
        let local = !self.is("session authorization")
            && self.eat_any(&["session", "local"]) == Some("local");
        if self.eat("transaction") {
            return self.transaction_mode().map(Command::SetTransaction);
        }
        let spelled = self.is_any(&["time zone", "session authorization", "role"]);
        let name = match self.eat_any(&["names", "schema"]) {
            Some("names") => "client_encoding".to_owned(),
            Some(_) => "search_path".to_owned(),
            None => {
                let name = self.setting()?;
                if self.eat_any(&["to", "="]).is_none() && !spelled {
                    return self.fail();
                }
                name
            }
        };
        let reset = self.eat("default") || name == "timezone" && self.eat("local");
        let value = if reset { None } else { Some(self.list(Self::setting_value)?) };
        Ok(Command::Set { name, value, local })
    }

    fn setting_value(&mut self) -> Result<String> {
        let sign = self.eat_any(&["-", "+"]).unwrap_or_default();
        match self.kind(0) {
            Some(Kind::Number) => Ok(format!("{sign}{}", self.literal(Kind::Number)?)),
            _ if !sign.is_empty() => self.fail(),
            Some(Kind::String) => self.literal(Kind::String).map(str::to_owned),
            _ if self.is("interval") && self.kind(1) == Some(Kind::String) => Err(SqlError::new(
                SqlState::FEATURE_NOT_SUPPORTED,
                "a time zone given as an interval is not supported",
            )),
            _ => self.label(),
        }
    }
}
