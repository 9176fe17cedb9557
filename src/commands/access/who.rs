//! How `access` and `explain` are told whom to answer for, and in what session.

use std::collections::BTreeMap;

use pactgate_analysis::access::{Person, Source};
use pactgate_contract::principal::{Door, Principal};
use pactgate_proxy::config::{Config, User};
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::spelling::{is_near_label, nearest, suggest};
use pactgate_sql::value::{Type, Value, Zone};
use serde_json::json;

use crate::commands::outcome::Stop;
use crate::history::tokens::{TokenPrincipal, token_principals};

/// What `principal.name` is for someone who is given only by roles and attributes.
const UNNAMED: &str = "anyone";

#[derive(clap::Args)]
pub struct Who {
    /// A user of the configuration, or one who has logged in by token. With --role or --attribute,
    /// it gives only the name
    #[arg(long = "as", value_name = "USER")]
    user: Option<String>,
    /// Answer for anyone with this role; may be repeated
    #[arg(long = "role", value_name = "ROLE")]
    roles: Vec<String>,
    /// And with this attribute, as in region=EU or teams=red,blue; may be repeated
    #[arg(long = "attribute", value_name = "NAME=VALUE")]
    attributes: Vec<String>,
    /// Answer for a session that has declared this purpose
    #[arg(long, value_name = "NAME")]
    pub purpose: Option<String>,
    /// Answer for a session that has come in by this door: sql or mcp
    #[arg(long, value_name = "DOOR", value_parser = door)]
    pub door: Option<Door>,
}

/// The users and the declarations that the arguments refer to.
pub struct Roster<'a> {
    pub users: &'a BTreeMap<String, User>,
    pub attributes: &'a BTreeMap<String, Type>,
    pub purposes: &'a [String],
    /// What declares the roles, revokes names and keeps the audit log. `None` for a past moment.
    pub config: Option<&'a Config>,
}

/// Whom the arguments name.
pub enum Named {
    Nobody,
    One(Box<Person>),
    /// Someone who cannot have such a session, and what the proxy would tell them.
    Refused(SqlError),
}

fn door(text: &str) -> Result<Door, &'static str> {
    let named = Door::ALL.into_iter().find(|door| door.name().eq_ignore_ascii_case(text));
    named.ok_or("write sql or mcp")
}

fn undeclared<'a>(kind: &str, name: &str, declared: impl Iterator<Item = &'a String>) -> Stop {
    let hint = suggest(name, declared.map(String::as_str));
    Stop::cannot_run(format_args!("{kind} `{name}` is not declared under `{kind}s`; {hint}"))
}

impl Roster<'_> {
    fn is_revoked(&self, name: &str) -> bool {
        self.config.is_some_and(|config| config.is_revoked(name))
    }

    fn configured(&self, name: &str, user: &User) -> Person {
        let held = self.purposes.iter().filter(|purpose| user.purposes.contains(purpose));
        let purposes = held.cloned().collect();
        Person { principal: user.principal(name), purposes, source: Source::Configuration }
    }

    fn by_token(&self) -> Result<Vec<Person>, String> {
        let Some(config) = self.config else { return Ok(Vec::new()) };
        let person = |TokenPrincipal { principal, purposes, last_seen }| Person {
            principal,
            purposes,
            source: Source::Token(last_seen),
        };
        match token_principals(config) {
            Ok(users) => Ok(users.into_iter().map(person).collect()),
            Err(error) => Err(format!("those who log in by token cannot be told: {error}")),
        }
    }

    /// The configured users, then those who have logged in by token.
    pub fn everyone(&self) -> Vec<Person> {
        let users = self.users.iter().filter(|(name, _)| !self.is_revoked(name));
        let mut all = Vec::from_iter(users.map(|(name, user)| self.configured(name, user)));
        match self.by_token() {
            Ok(more) => all.extend(more),
            Err(reason) => tracing::warn!("{reason}"),
        }
        all
    }

    fn find(&self, name: &str) -> Result<Person, Stop> {
        if let Some(user) = self.users.get(name) {
            return Ok(self.configured(name, user));
        }
        let unknown =
            |why: &str| Stop::cannot_run(format_args!("there is no user `{name}`; {why}"));
        let mut by_token = self.by_token().map_err(|reason| unknown(&reason))?;
        if let Some(index) = by_token.iter().position(|person| person.principal.name == name) {
            return Ok(by_token.swap_remove(index));
        }
        if self.config.is_some_and(|config| config.names_user(name)) {
            return Err(unknown("their entry is switched off, has an error or awaits a release"));
        }
        let known = self.users.keys().chain(by_token.iter().map(|person| &person.principal.name));
        Err(match nearest(name, known.map(String::as_str)) {
            Some(near) => unknown(&format!("did you mean `{near}`?")),
            None => unknown("describe them with --role and --attribute"),
        })
    }

    fn check_role(&self, role: &str) -> Result<(), Stop> {
        match self.config.and_then(|config| config.roles.as_ref()) {
            Some(declared) if declared.iter().any(|known| known == role) => {}
            Some(declared) => return Err(undeclared("role", role, declared.iter())),
            None => {
                let held = || self.users.values().flat_map(|user| &user.roles);
                if held().all(|known| known != role)
                    && let Some(near) = held().find(|known| is_near_label(role, known))
                {
                    tracing::warn!("no user has the role {role:?}; did you mean {near:?}?");
                }
            }
        }
        Ok(())
    }

    /// Reads `name=value`. An array is its items between commas, or as PostgreSQL writes it.
    fn attribute(&self, given: &str) -> Result<(String, Value), Stop> {
        let Some((name, text)) = given.split_once('=') else {
            let reason = format!("`--attribute {given}` has no value; write NAME=VALUE");
            return Err(Stop::CannotRun(reason));
        };
        let name = name.trim();
        let Some(ty) = self.attributes.get(name) else {
            return Err(undeclared("attribute", name, self.attributes.keys()));
        };
        let value = match ty.element() {
            Some(element) if !text.trim_start().starts_with('{') => {
                let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
                let items = items.map(|item| Value::parse(item, element, Zone::UTC));
                items.collect::<Result<_, _>>().map(Value::Array)
            }
            _ => Value::parse(text, ty, Zone::UTC),
        };
        let mistaken = |error: SqlError| {
            let reason = error.message;
            Stop::cannot_run(format_args!(
                "attribute `{name}`: {reason}; give a value of type {ty}"
            ))
        };
        Ok((name.to_owned(), value.map_err(mistaken)?))
    }
}

impl Who {
    pub fn named(&self, roster: &Roster<'_>) -> Result<Named, Stop> {
        if let Some(purpose) = &self.purpose
            && !roster.purposes.contains(purpose)
        {
            return Err(undeclared("purpose", purpose, roster.purposes.iter()));
        }
        let is_described = !self.roles.is_empty() || !self.attributes.is_empty();
        let person = match self.user.as_deref() {
            Some(name) if roster.is_revoked(name) => {
                let message = format!("user \"{name}\" is revoked, and gets nothing");
                return Ok(Named::Refused(SqlError::new(SqlState::INVALID_AUTHORIZATION, message)));
            }
            name if is_described => self.described(name.unwrap_or(UNNAMED), roster)?,
            Some(name) => roster.find(name)?,
            None => return Ok(Named::Nobody),
        };
        Ok(match &self.purpose {
            Some(purpose) if !person.purposes.contains(purpose) => {
                let name = &person.principal.name;
                let message = format!("user \"{name}\" may not declare the purpose \"{purpose}\"");
                Named::Refused(SqlError::new(SqlState::INSUFFICIENT_PRIVILEGE, message))
            }
            _ => Named::One(Box::new(person)),
        })
    }

    /// The principal that the arguments describe. It holds the purpose that they give.
    fn described(&self, name: &str, roster: &Roster<'_>) -> Result<Person, Stop> {
        let mut roles = Vec::<&str>::new();
        // Everyone has `public`, so it stands for no further role.
        for role in self.roles.iter().filter(|role| *role != "public") {
            roster.check_role(role)?;
            if !roles.contains(&role.as_str()) {
                roles.push(role);
            }
        }
        let mut principal = Principal::new(name, &roles);
        for given in &self.attributes {
            let (name, value) = roster.attribute(given)?;
            if principal.attributes.insert(name.clone(), value).is_some() {
                return Err(Stop::cannot_run(format_args!(
                    "attribute `{name}` is given twice; write an array's items as {name}=a,b"
                )));
            }
        }
        let purposes = Vec::from_iter(self.purpose.clone());
        Ok(Person { principal, purposes, source: Source::Described })
    }
}

/// Who a person is and how that is known, for a report.
pub fn as_json(Person { principal, source, .. }: &Person) -> serde_json::Value {
    let known_by = match source {
        Source::Configuration => "configuration",
        Source::Token(_) => "token",
        Source::Described => "arguments",
    };
    json!({
        "name": principal.name,
        "roles": principal.roles,
        "source": known_by,
        "token_login": source.token_login(),
    })
}

/// The same as a sentence, unless the configuration says it.
pub fn as_text(Person { principal, source, .. }: &Person) -> Option<String> {
    let whence = match source.token_login() {
        _ if *source == Source::Configuration => return None,
        Some(time) => format!("of their last login by token, at {time}"),
        None => "that were given".to_owned(),
    };
    let roles = if principal.roles.is_empty() { "none".into() } else { principal.roles.join(", ") };
    Some(format!("As {}, with the roles ({roles}) and attributes {whence}", principal.name))
}
