//! One client's connection to one database: who it is, and the policy that it comes under.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::SystemTime;

use chrono::{DateTime, Utc};
use pactgate_contract::principal::{Door, Principal, Session};
use pactgate_engines::engine::budget::{Account, Allowance};
use pactgate_engines::engine::{Failure, Interrupt};
use pactgate_sql::error::{SqlError, SqlState};
use pactgate_sql::syntax::{Script, Statement};
use pactgate_sql::value::Style;
use policy_compiler::{Context, Governed, Host};

use super::host::SessionHost;
use super::login::Admitted;
use super::router::Router;
use super::trail::Trail;
use super::transaction::Transaction;
use super::{Arrival, Gateway, REMOVED, Registration, Settings, Values};
use crate::config::{Config, Limits};
use crate::policy::{Generation, UserAccess};

pub(crate) struct Connection {
    pub settings: Settings,
    pub(super) gateway: Arc<Gateway>,
    pub(super) registration: Arc<Registration>,
    pub(super) door: Door,
    /// The generation that the next fields come from.
    pub(super) generation_number: u64,
    pub(super) generation_digest: Arc<str>,
    config: Arc<Config>,
    pub(super) principal: Principal,
    /// The purposes that the principal may declare.
    pub(super) purposes: Vec<String>,
    /// The one of them that is in force.
    pub(super) purpose: Option<String>,
    pub(super) user_access: UserAccess,
    pub(super) account: Account,
    /// The user that the login is acting for.
    role: Option<String>,
    /// The schemas of `search_path`, as of this epoch.
    search_path: Arc<[String]>,
    /// The style, as of this epoch. Queries run in it too: whether a rule is safe depends on it.
    pub(super) style: Style,
    /// Goes up whenever a query could come to be governed differently.
    epoch: u64,
    batch: Batch,
    pub(super) trail: Trail,
    pub(super) router: Router,
    pub(super) transaction: Option<Transaction>,
    /// What the catalog query that is running sees of this session, as itself and as the engine
    /// takes it.
    pub(super) host: Option<(Arc<SessionHost>, Arc<dyn Host>)>,
}

/// What has happened since the client last waited for a reply.
///
/// A BI tool sets the role, then sends what its user typed. Were a change of role and a read
/// allowed in one batch, that user could read as somebody else.
#[derive(Default)]
struct Batch {
    changed_role: bool,
    has_read: bool,
}

fn in_one_batch() -> SqlError {
    let message = "cannot change the role and read a dataset or the catalog in one batch";
    SqlError::new(SqlState::INSUFFICIENT_PRIVILEGE, message)
        .with_hint("Send SET ROLE by itself, and wait for its reply.")
}

fn ended(reason: &str) -> Failure {
    let message = format!("terminating connection because {reason}");
    Failure::Session(SqlError::new(SqlState::ADMIN_SHUTDOWN, message))
}

fn account(gateway: &Gateway, principal: &Principal, limits: &Limits) -> Account {
    gateway
        .budget
        .account(&principal.name, Allowance { for_one: limits.user_memory, for_all: limits.memory })
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.gateway.sessions.unregister(self.registration.process);
    }
}

impl Connection {
    pub(super) fn new(gateway: Arc<Gateway>, arrival: &Arrival<'_>, admitted: Admitted) -> Self {
        let Admitted { identity, principal, purposes, generation, user_access, settings } =
            admitted;
        Self {
            registration: gateway.sessions.register(identity, arrival.database.to_owned()),
            door: arrival.door,
            generation_number: generation.number,
            generation_digest: Arc::clone(&generation.digest),
            config: Arc::clone(&generation.config),
            account: account(&gateway, &principal, &generation.config.limits),
            role: None,
            purpose: None,
            search_path: Arc::default(),
            style: Style::default(),
            epoch: 0,
            batch: Batch::default(),
            trail: Trail::new(Arc::clone(&gateway.audit), arrival.peer),
            router: Router::new(Arc::clone(&user_access.database.engine), generation.open_embedded),
            transaction: None,
            host: None,
            settings,
            gateway,
            principal,
            purposes,
            user_access,
        }
    }

    pub fn limits(&self) -> &Limits {
        &self.config.limits
    }

    /// What the memory that an idle client keeps is charged to.
    pub fn account(&self) -> &Account {
        &self.account
    }

    pub fn interrupt(&self) -> &Interrupt {
        &self.registration.interrupt
    }

    /// The process id and the secret, of so many bytes, by which its queries can be cancelled.
    pub fn cancel_key(&self, length: usize) -> (i32, &[u8]) {
        (self.registration.process, self.registration.secret(length))
    }

    pub fn role(&self) -> Option<&str> {
        self.role.as_deref()
    }

    /// The current epoch. A query that was governed in another must be governed again.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Ends the connection when its token expires. A door runs this beside all that it does.
    pub fn watch_expiry(&self) -> impl Future<Output = Infallible> + use<> {
        let registration = Arc::clone(&self.registration);
        async move {
            if let Some(expires) = registration.identity.token().map(|token| token.expires) {
                tokio::time::sleep(expires.duration_since(SystemTime::now()).unwrap_or_default())
                    .await;
                registration.interrupt.end("its token has expired");
            }
            std::future::pending().await
        }
    }

    /// A client's text, if it is within the limits.
    pub fn script<'a>(&self, sql: &'a str) -> Result<Script<'a>, SqlError> {
        let Limits { statement_size, sql: limits, .. } = self.config.limits;
        if sql.len() > statement_size {
            let message = format!("the statement is longer than {statement_size} bytes");
            return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        Script::within(sql, limits)
    }

    /// The version of PostgreSQL that the session was told of.
    pub fn major(&self) -> u32 {
        self.settings.current().major
    }

    /// Puts a query under the policy. Without `settings`, it has the connection's.
    pub fn govern(
        &self,
        statement: Statement<'_>,
        settings: Option<&Values>,
        parameter_types: &[u32],
    ) -> Result<Governed, SqlError> {
        let search_path = settings.map_or(&self.search_path, |then| &then.search_path);
        let mut context = Context::new(search_path, parameter_types);
        context.style = settings.map_or(self.style, |then| then.style);
        let stop = || self.interrupt().stop(self.deadline());
        let governed = self.user_access.govern(statement, context, &self.principal.name, stop);
        // An error too would tell what a new role can see.
        governed.map_err(|error| if self.batch.changed_role { in_one_batch() } else { error })
    }

    /// Sets a setting, or with `None` resets it.
    pub fn set(&mut self, name: &str, value: Option<&str>, local: bool) -> Result<(), SqlError> {
        self.settings.set(name, value, local, &self.purposes).map(drop)
    }

    /// Acts as another user. `None` returns to the login.
    pub fn set_role(&mut self, role: Option<&str>, local: bool) -> Result<(), SqlError> {
        let identity = &self.registration.identity;
        let role = role.filter(|role| *role != "none" && *role != identity.login);
        if let Some(role) = role.filter(|role| !identity.may_act_as(role, &self.config)) {
            let message = format!("permission denied to set role \"{role}\"");
            return Err(SqlError::new(SqlState::INSUFFICIENT_PRIVILEGE, message));
        }
        if self.batch.has_read && role != self.role() {
            return Err(in_one_batch());
        }
        self.settings.set_role(role, local)
    }

    pub(super) fn note_read(&mut self, governed: &Governed) -> Result<(), SqlError> {
        if !governed.reads_under_policy() {
            return Ok(());
        }
        self.batch.has_read = true;
        if self.batch.changed_role { Err(in_one_batch()) } else { Ok(()) }
    }

    /// Admits an answer that rests on a query which is not run: that its tables exist, or rows that
    /// a cursor has kept.
    pub fn disclose(&mut self, governed: &Governed) -> Result<(), SqlError> {
        self.note_read(governed)?;
        self.record_fetch()?;
        self.check_audit()
    }

    /// Ends a batch: the client has sent all that it will before it reads a reply.
    pub fn end_batch(&mut self) -> Result<(), Failure> {
        if self.has_new_role_or_purpose() {
            self.refresh()?;
        }
        self.batch = Batch::default();
        Ok(())
    }

    /// Catches up with the policy, the clock, the role, the purpose, the search path and the style.
    /// Called before anything is governed or read.
    pub fn refresh(&mut self) -> Result<(), Failure> {
        let generation = self.gateway.generation.load();
        let now = Utc::now();
        if generation.number != self.generation_number
            || self.has_new_role_or_purpose()
            || !self.user_access.access().holds_at(now)
        {
            self.renew_access(&generation, now)?;
        }
        let Values { search_path, style, .. } = &**self.settings.current();
        if !Arc::ptr_eq(search_path, &self.search_path) || *style != self.style {
            self.search_path = Arc::clone(search_path);
            self.style = *style;
            self.epoch += 1;
        }
        Ok(())
    }

    fn has_new_role_or_purpose(&self) -> bool {
        let settings = self.settings.current();
        settings.role != self.role || settings.purpose != self.purpose
    }

    /// Begins an epoch. Only here does a role or a purpose come into force, so the two are checked
    /// together however the settings came by them.
    fn renew_access(
        &mut self,
        generation: &Generation,
        time: DateTime<Utc>,
    ) -> Result<(), Failure> {
        let role = self.settings.current().role.clone();
        let changed_role = role != self.role;
        let identity = &self.registration.identity;
        let principal = identity
            .principal(generation.directory(), role.as_deref())
            .ok_or_else(|| ended(REMOVED))?;
        let purposes = identity.purposes(&generation.config, role.as_deref());
        let kept: &[String] = if changed_role { &[] } else { &purposes };
        self.settings.clear_purpose_unless(kept).map_err(Failure::Session)?;
        let purpose = self.settings.current().purpose.clone();
        let session = Session { purpose: purpose.clone(), door: self.door, time };
        let user_access = generation
            .principal_access(principal.clone(), session, &self.registration.database)
            .ok_or_else(|| ended(REMOVED))?;
        if !Arc::ptr_eq(&user_access.database.engine, &self.user_access.database.engine) {
            return Err(ended("its database has been given another engine"));
        }
        self.account = account(&self.gateway, &principal, &generation.config.limits);
        self.registration.role().clone_from(&role);
        self.role = role;
        self.batch.changed_role |= changed_role;
        self.generation_number = generation.number;
        self.generation_digest = Arc::clone(&generation.digest);
        self.config = Arc::clone(&generation.config);
        self.principal = principal;
        self.purposes = purposes;
        self.purpose = purpose;
        self.user_access = user_access;
        self.epoch += 1;
        Ok(())
    }
}
