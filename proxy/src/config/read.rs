//! The top-level keys.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use policy_compiler::document::{Diagnostic, Field, Fields, Findings, Node};

use super::users::{self, Roster};
use super::{Config, Secret, TlsFiles, audit, databases, directory, limits, oidc, review, units};

const KEYS: [&str; 17] = [
    "version",
    "listen",
    "tls",
    "allow_plaintext",
    "state",
    "mask_key",
    "databases",
    "roles",
    "attributes",
    "users",
    "review",
    "http",
    "users_from",
    "oidc",
    "audit",
    "limits",
    "drift_interval",
];
const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const DEFAULT_PORT: u16 = 6543;
const DEFAULT_DRIFT_INTERVAL: Duration = Duration::from_secs(600);
const MIN_MASK_KEY_BYTES: usize = 16;

/// Reads the whole tree. The result is incomplete if `found` has gained an error, or `elsewhere`,
/// which is for the findings about other files.
pub(super) fn config(
    file: &Path,
    root: &Node,
    folder: &Path,
    found: &mut Findings,
    elsewhere: &mut Vec<Diagnostic>,
) -> Option<Config> {
    if !root.is_map() {
        let message = format!("the file holds {}, not a configuration", root.shape());
        found.error(
            root.span,
            message,
            "a configuration is a mapping with `databases` and `users`",
        );
        return None;
    }
    let name = file.file_name().and_then(|name| name.to_str()).unwrap_or("pactgate.yaml");
    let fields =
        Field { key: name, span: root.span, node: root }.fields_in_any_case(&KEYS, found)?;
    check_version(&fields, found)?;

    let roles = fields.get("roles").map(|roles| names(roles, found));
    let declared = users::attributes(fields.get("attributes"), found);
    let mut roster = Roster::new(roles.as_deref(), &declared);
    let inline = fields.get("users").map(|all| all.entries(found)).unwrap_or_default();
    let acted_for = roster.add(inline, found);
    let users_from = fields.get("users_from").and_then(|field| {
        let file = path(field, folder, found)?;
        elsewhere.extend(directory::read(&file, field.node.span, &mut roster, found)?);
        Some(file)
    });
    // Whoever seems to be missing may be in a file that could not be read.
    if users_from.is_some() == fields.get("users_from").is_some()
        && !elsewhere.iter().any(Diagnostic::is_error)
    {
        roster.check_known(&acted_for, found);
    }
    let users = roster.users;
    if ["users", "users_from", "oidc"].iter().all(|key| fields.get(key).is_none()) {
        found.warning(root.span, "there are no `users`", "add one, or nobody can log in");
    }
    let databases = fields.require("databases", "{shop: {engine: postgres, ...}}", found);
    let state = fields.get("state").and_then(|state| path(state, folder, found));
    let allow_plaintext =
        fields.get("allow_plaintext").and_then(|field| field.flag(found)) == Some(true);
    let may_be_remote = allow_plaintext || fields.get("tls").is_some();
    let [listen, http] =
        ["listen", "http"].map(|key| address(fields.get(key)?, may_be_remote, found));
    let listen = listen.unwrap_or(SocketAddr::new(LOOPBACK, DEFAULT_PORT));
    if let Some(field) = fields.get("http").filter(|_| http == Some(listen) && listen.port() != 0) {
        found.error(field.node.span, "`http` has the address of `listen`", "give it another port");
    }
    Some(Config {
        allow_plaintext,
        path: file.to_owned(),
        listen,
        http,
        tls: fields.get("tls").and_then(|field| tls(field, folder, found)),
        state: state.unwrap_or_else(|| folder.join("state")),
        mask_key: fields.get("mask_key").and_then(|key| mask_key(key, found)),
        databases: databases.map(|all| databases::read(all, folder, found)).unwrap_or_default(),
        oidc: fields.get("oidc").and_then(|field| oidc::read(field, &declared, folder, found)),
        audit: audit::read(fields.get("audit"), folder, found),
        limits: limits::read(fields.get("limits"), found),
        review: review::read(fields.get("review"), found),
        drift_interval: drift_interval(fields.get("drift_interval"), found),
        roles,
        attributes: declared.into_iter().filter_map(|(name, ty)| Some((name, ty?))).collect(),
        users,
        users_from,
        warnings: Vec::new(),
    })
}

pub(super) fn path(field: Field<'_>, folder: &Path, found: &mut Findings) -> Option<PathBuf> {
    field.text(found).map(|text| folder.join(text.value))
}

pub(super) fn names(field: Field<'_>, found: &mut Findings) -> Vec<String> {
    field.names(found).into_iter().map(|name| name.value).collect()
}

pub(super) fn secret(field: Field<'_>, found: &mut Findings) -> Option<Secret> {
    field.text(found).map(|text| Secret::new(text.value))
}

/// `None` for another format, whose keys may mean something else.
fn check_version(fields: &Fields<'_>, found: &mut Findings) -> Option<()> {
    let Some(field) = fields.get("version") else { return Some(()) };
    let version = field.text(found)?;
    if matches!(version.value.trim(), "1" | "1.0") {
        return Some(());
    }
    let message = format!("configuration format `{}` is not supported", version.value);
    found.error(version.span, message, "this version of Pactgate reads `version: 1`");
    None
}

fn drift_interval(field: Option<Field<'_>>, found: &mut Findings) -> Option<Duration> {
    let read =
        |text: &str| if units::is_off(text) { Some(None) } else { units::duration(text).map(Some) };
    field.map_or(Some(DEFAULT_DRIFT_INTERVAL), |it| {
        it.parsed(found, "write a time such as `10min`, or `off`", read)?
    })
}

fn mask_key(field: Field<'_>, found: &mut Findings) -> Option<Secret> {
    let key = secret(field, found)?;
    if key.expose().len() < MIN_MASK_KEY_BYTES {
        let message = format!("`mask_key` has fewer than {MIN_MASK_KEY_BYTES} bytes");
        let hint = "a short key can be guessed; make one with `openssl rand -hex 32`";
        found.warning(field.node.span, message, hint);
    }
    Some(key)
}

fn address(field: Field<'_>, may_be_remote: bool, found: &mut Findings) -> Option<SocketAddr> {
    let hint = "write an IP address and a port, as in `127.0.0.1:6543` or `\"[::1]:6543\"`";
    let address = field.parsed(found, hint, |text| match text.split_once(':') {
        Some((host, port)) if host.eq_ignore_ascii_case("localhost") => {
            Some(SocketAddr::new(LOOPBACK, port.parse().ok()?))
        }
        _ => text.parse::<SocketAddr>().ok(),
    })?;
    let is_local = address.ip().to_canonical().is_loopback();
    if !is_local && !may_be_remote {
        let message = format!("listening on `{address}` without `tls` sends data in the clear");
        let hint = "add `tls: {cert: ..., key: ...}`, or accept that with `allow_plaintext: true`";
        found.error(field.node.span, message, hint);
    }
    Some(address)
}

fn tls(field: Field<'_>, folder: &Path, found: &mut Findings) -> Option<TlsFiles> {
    let fields = field.fields_in_any_case(&["cert", "key", "client_ca"], found)?;
    let client_ca = fields.get("client_ca").and_then(|f| path(f, folder, found));
    let cert = fields.require("cert", "tls.crt", found).and_then(|f| path(f, folder, found));
    let key = fields.require("key", "tls.key", found).and_then(|f| path(f, folder, found));
    Some(TlsFiles { cert: cert?, key: key?, client_ca })
}
