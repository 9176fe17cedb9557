//! What a configuration says. Every path in it is already joined to the file's folder.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use pactgate_contract::document::Diagnostic;
use pactgate_contract::odcs::Pin;
use pactgate_contract::principal::Principal;
use pactgate_engines::options::{EngineConfig, Secret};
use pactgate_sql::value::{Type, Value};

/// A checked `pactgate.yaml`.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// The file that this was read from.
    pub path: PathBuf,
    /// Where Postgres clients connect.
    pub listen: SocketAddr,
    /// The certificate that clients are shown.
    pub tls: Option<TlsFiles>,
    /// Whether clients beyond loopback may connect without TLS.
    pub allow_plaintext: bool,
    /// The folder of the audit log.
    pub state: PathBuf,
    /// The key of the `hmac-sha-256` mask.
    pub mask_key: Option<Secret>,
    /// The databases, by the name that clients connect to.
    pub databases: BTreeMap<String, Database>,
    /// Policy files, and folders of them. They govern every database.
    pub policies: Vec<PathBuf>,
    /// The purposes that a session may be allowed to declare.
    pub purposes: Vec<String>,
    /// The names that nothing logs in, in lower case. Ask [`Config::is_revoked`].
    pub revoked: BTreeSet<String>,
    /// If given, the only roles that users and contracts may name.
    pub roles: Option<Vec<String>>,
    /// What policies may ask of a principal.
    pub attributes: BTreeMap<String, Type>,
    /// The users, by login name, less the revoked.
    pub users: BTreeMap<String, User>,
    /// The file that some of those users came from.
    pub users_from: Option<PathBuf>,
    /// Whose tokens stand in for passwords.
    pub oidc: Option<Oidc>,
    /// Where health checks and metrics are served.
    pub http: Option<SocketAddr>,
    /// How the audit log is kept.
    pub audit: AuditConfig,
    /// Whether contracts are served only as signed releases, and who signs.
    pub review: Review,
    /// How often `serve` compares the contracts with the engines.
    pub drift_interval: Option<Duration>,
    /// What one client may use.
    pub limits: Limits,
    /// The users and databases that the files name, and that are not in force.
    pub withheld: Withheld,
    /// Warnings, and the errors that leave the rest usable.
    pub diagnostics: Vec<Diagnostic>,
}

/// What is left out of a configuration.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Withheld {
    /// The users with an error in their entries.
    pub users: BTreeSet<String>,
    /// The users whom their directory has switched off.
    pub disabled: BTreeSet<String>,
    /// The databases with an error in their entries, or all if `policies` or `revoked` has one.
    pub databases: BTreeSet<String>,
    /// Whether the file of `users_from` could not be read as a whole.
    pub directory: bool,
}

/// A name as `revoked` keeps it. A token's e-mail address can come in any letter case.
pub(super) fn folded_name(name: &str) -> String {
    name.trim().to_lowercase()
}

impl Config {
    /// Whether `revoked` has this name, whatever its letter case and the space around it.
    pub fn is_revoked(&self, name: &str) -> bool {
        !self.revoked.is_empty() && self.revoked.contains(&folded_name(name))
    }

    /// The user of this name, if one is in force.
    pub fn user(&self, name: &str) -> Option<&User> {
        self.users.get(name).filter(|_| !self.is_revoked(name))
    }

    /// Whether the files have a user of this name, in force or not.
    pub fn names_user(&self, name: &str) -> bool {
        self.users.contains_key(name)
            || self.withheld.users.contains(name)
            || self.withheld.disabled.contains(name)
            || self.revoked.contains(&name.to_lowercase())
    }

    /// The errors that leave the rest usable.
    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|found| found.is_error())
    }
}

/// Who signs releases.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Review {
    /// Whether only an activated release is served.
    pub required: bool,
    /// The public key of everyone who proposes or signs.
    pub keys: BTreeMap<String, ssh_key::PublicKey>,
    /// The owners of each dimension. Any one of them can sign for it.
    pub owners: BTreeMap<String, Vec<String>>,
}

/// A server's identity, in PEM files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsFiles {
    /// The certificate chain.
    pub cert: PathBuf,
    /// The private key.
    pub key: PathBuf,
    /// The authorities whose certificates log clients in.
    pub client_ca: Option<PathBuf>,
}

/// An OpenID Connect provider.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Oidc {
    /// What a token's `iss` must be.
    pub issuer: String,
    /// What its `aud` must hold.
    pub audience: String,
    /// Where the provider's keys are.
    pub jwks: Jwks,
    /// The PEM file of the authorities that may vouch for that URL, in the place of the system's.
    pub ca: Option<PathBuf>,
    /// The claim that is the principal's name.
    pub name_claim: String,
    /// The claim that lists its roles.
    pub roles_claim: Option<String>,
    /// The claim that lists the purposes that it may declare.
    pub purposes_claim: Option<String>,
    /// For each declared attribute that tokens carry, its claim.
    pub attribute_claims: BTreeMap<String, String>,
    /// The claims that a token must have, each with the values that it may have.
    pub require_claims: BTreeMap<String, Vec<String>>,
    /// Under a release that has read a key file, the fingerprints of the only keys that count.
    pub released_keys: Option<BTreeSet<String>>,
}

/// A JSON Web Key Set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Jwks {
    /// In a file.
    File(PathBuf),
    /// At an `https` URL, or an `http` one on loopback.
    Url(String),
    /// Wherever the issuer's metadata, at such a URL, says.
    Discovered(String),
}

/// The audit log of one replica.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AuditConfig {
    /// Names its chain and its files. Letters, digits, `.`, `_` and `-`.
    pub replica: String,
    /// The PEM file of the Ed25519 key that signs checkpoints, unless it is the one under `state`.
    pub key: Option<PathBuf>,
    /// A new file is begun once one has this many bytes.
    pub rotate_size: usize,
    /// How often a checkpoint is signed, if there are new records.
    pub checkpoint_interval: Duration,
}

/// Bounds on what clients and files can ask for. A time-out of `None` never comes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The bytes of one protocol message.
    pub message_size: usize,
    /// The bytes of one string of SQL.
    pub statement_size: usize,
    /// Its tokens and nesting.
    pub sql: pactgate_sql::syntax::SqlLimits,
    /// The bytes that one user's statements, portals and idle cursors may hold.
    pub user_memory: usize,
    /// The same for all users together.
    pub memory: usize,
    /// The bytes of the result cache. 0 turns it off.
    pub result_cache: usize,
    /// Open client connections.
    pub connections: usize,
    /// The prepared statements of one connection.
    pub prepared_statements: usize,
    /// The portals of one connection, cursors included.
    pub portals: usize,
    /// The longest time from connecting to being logged in.
    pub login_timeout: Duration,
    /// The longest that a statement may run. A client can only shorten it.
    pub statement_timeout: Option<Duration>,
    /// How long a client may keep an engine connection while it sends or reads nothing.
    pub idle_transaction_timeout: Option<Duration>,
    /// The longest that a transaction or a held cursor may last, and so keep an old snapshot.
    pub transaction_timeout: Option<Duration>,
    /// How long a query waits for one of a full pool's connections.
    pub pool_timeout: Duration,
    /// How long open transactions get to finish after SIGTERM.
    pub drain_timeout: Duration,
    /// A contract file's size, and its aliases.
    pub contract: pactgate_contract::document::DocumentLimits,
}

/// An engine, and the contracts that govern it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Database {
    /// Where the data is.
    pub engine: EngineConfig,
    /// The catalog of contracts that name none, on Trino and Spark.
    pub catalog: Option<String>,
    /// The version of every dataset that has no pin of its own.
    pub pin: Option<Pin>,
    /// The datasets that are served although they are REVIEW_REQUIRED.
    pub accept_review: Vec<String>,
    /// The schema of contracts that name none.
    pub schema: String,
    /// The entry of a contract's `servers` that describes this database.
    pub server: String,
    /// Contract files, and folders of them.
    pub contracts: Vec<PathBuf>,
    /// Functions that clients may call, beyond the built-in list.
    pub allow_functions: Vec<String>,
    /// The table whose secret blinds the mask key, as `[[catalog.]schema.]name`.
    pub key_table: Option<String>,
    /// Under a release, the snapshot that each dataset's tag meant then, by `schema.name`.
    pub tagged: BTreeMap<String, i64>,
}

/// Someone whom policies can be asked about.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct User {
    /// A password or a SCRAM verifier. Without one, the user cannot log in.
    pub password: Option<Secret>,
    /// The roles held.
    pub roles: Vec<String>,
    /// The purposes that it may declare: only those that every pending version has too.
    pub purposes: Vec<String>,
    /// Each of the type that [`Config::attributes`] declares.
    pub attributes: BTreeMap<String, Value>,
    /// The users whom `SET ROLE` may name. `*` is any.
    pub may_act_as: Vec<String>,
    /// Whether it comes from the file of `users_from`.
    pub is_from_directory: bool,
    /// Later versions of its roles and attributes, which so far only take access away.
    pub pending: Vec<User>,
}

impl User {
    /// The user as policies see it.
    pub fn principal(&self, name: &str) -> Principal {
        let mut principal = Principal::new(name, &self.roles);
        principal.attributes.clone_from(&self.attributes);
        principal.pending = self.pending.iter().map(|version| version.principal(name)).collect();
        principal
    }
}
