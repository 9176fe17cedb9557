//! The top-level keys.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use pactgate_contract::document::{Diagnostic, Field, Fields, Findings, Node, Span};
use pactgate_engines::options::Secret;

use super::model::folded_name;
use super::parts::Parts;
use super::users::{self, Roster};
use super::values::{names, path, secret};
use super::{
    Config, TlsFiles, audit, databases, directory, limits, oidc, review, safeguards, units,
};

const KEYS: [&str; 20] = [
    "version",
    "listen",
    "tls",
    "allow_plaintext",
    "state",
    "mask_key",
    "databases",
    "policies",
    "roles",
    "purposes",
    "attributes",
    "users",
    "revoked",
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

/// Reads the whole tree. `elsewhere` is for the findings about other files. Without a `last`
/// configuration to fall back on, an error in any key gives `None`.
pub(super) fn config(
    file: &Path,
    root: &Node,
    folder: &Path,
    last: Option<&Config>,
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
    let whole = Field { key: name, span: root.span, node: root };
    let (fields, is_sound) = found.part(|found| whole.fields_in_any_case(&KEYS, found));
    let mut parts = Parts::new(fields?, root, last, is_sound);
    check_version(&parts.fields, found)?;

    let roles =
        parts.value("roles", |last| &last.roles, found, |field, found| Some(names(field?, found)));
    let mut declared = users::Declared::new();
    let attributes = parts.value(
        "attributes",
        |last| &last.attributes,
        found,
        |field, found| {
            declared = users::attributes(field, found);
            declared.iter().filter_map(|(name, ty)| Some((name.clone(), ty.clone()?))).collect()
        },
    );
    if last.is_some() {
        declared = attributes.iter().map(|(name, ty)| (name.clone(), Some(ty.clone()))).collect();
    }
    let purposes = parts.unkept("purposes", found, names);
    let mut roster = Roster::new(roles.as_deref(), &purposes, &declared);
    let users_from = all_users(&mut parts, &mut roster, folder, found, elsewhere);
    let Roster { mut users, mut withheld, .. } = roster;
    let known = users.keys().chain(&withheld.users).chain(&withheld.disabled);
    let revoked = parts.value(
        "revoked",
        |last| &last.revoked,
        found,
        |field, found| {
            field.map(|field| safeguards::revoked(field, known, found)).unwrap_or_default()
        },
    );
    users.retain(|name, _| !revoked.contains(&folded_name(name)));
    let databases = databases::read(&mut parts, folder, &mut withheld, found);

    let allow_plaintext = parts.value(
        "allow_plaintext",
        |last| &last.allow_plaintext,
        found,
        |field, found| field.and_then(|field| field.flag(found)) == Some(true),
    );
    let may_be_remote = allow_plaintext || parts.fields.get("tls").is_some();
    let listen = parts.value(
        "listen",
        |last| &last.listen,
        found,
        |field, found| {
            let written = field.and_then(|field| address(field, may_be_remote, found));
            written.unwrap_or(SocketAddr::new(LOOPBACK, DEFAULT_PORT))
        },
    );
    let http = parts.value(
        "http",
        |last| &last.http,
        found,
        |field, found| {
            let http = address(field?, may_be_remote, found)?;
            if http == listen && listen.port() != 0 {
                found.error(
                    field?.node.span,
                    "`http` has the address of `listen`",
                    "give it another port",
                );
            }
            Some(http)
        },
    );
    let oidc = parts.value(
        "oidc",
        |last| &last.oidc,
        found,
        |field, found| oidc::read(field?, &declared, folder, found),
    );
    let config = Config {
        allow_plaintext,
        path: file.to_owned(),
        listen,
        http,
        tls: parts.value("tls", |last| &last.tls, found, |field, found| tls(field?, folder, found)),
        state: parts.value(
            "state",
            |last| &last.state,
            found,
            |field, found| {
                field
                    .and_then(|state| path(state, folder, found))
                    .unwrap_or_else(|| folder.join("state"))
            },
        ),
        mask_key: parts.value(
            "mask_key",
            |last| &last.mask_key,
            found,
            |field, found| mask_key(field?, found),
        ),
        databases,
        policies: parts.value(
            "policies",
            |last| &last.policies,
            found,
            |field, found| {
                field.map(|field| safeguards::policies(field, folder, found)).unwrap_or_default()
            },
        ),
        // Whatever else is wrong, removing it takes tokens' access away.
        oidc: oidc.filter(|_| parts.fields.get("oidc").is_some()),
        audit: parts.value(
            "audit",
            |last| &last.audit,
            found,
            |field, found| audit::read(field, folder, found),
        ),
        limits: parts.value("limits", |last| &last.limits, found, limits::read),
        review: parts.value("review", |last| &last.review, found, review::read),
        drift_interval: parts.value(
            "drift_interval",
            |last| &last.drift_interval,
            found,
            drift_interval,
        ),
        roles,
        purposes,
        revoked,
        attributes,
        users,
        users_from,
        withheld,
        diagnostics: Vec::new(),
    };
    let is_usable = !parts.has_errors && !config.withheld.directory && !config.databases.is_empty();
    (is_usable || last.is_some()).then_some(config)
}

/// Adds those under `users` and those of `users_from`, and gives that file.
fn all_users(
    parts: &mut Parts<'_>,
    roster: &mut Roster<'_>,
    folder: &Path,
    found: &mut Findings,
    elsewhere: &mut Vec<Diagnostic>,
) -> Option<PathBuf> {
    let (inline, doubled) = parts.entries("users", found);
    let acted_for = roster.add(inline, false, found);
    doubled.into_iter().for_each(|name| roster.withhold(name));
    let field = parts.fields.get("users_from");
    let file = field.and_then(|field| path(field, folder, found));
    match (field, &file) {
        (Some(field), Some(file)) => {
            elsewhere.extend(directory::read(file, field.node.span, roster, found))
        }
        _ => roster.withheld.directory = field.is_some(),
    }
    roster.check_known(&acted_for, found);
    if ["users", "users_from", "oidc"].iter().all(|key| parts.fields.get(key).is_none()) {
        found.warning(Span::default(), "there are no `users`", "add one, or nobody can log in");
    }
    file
}

/// Gives `None` for another format of the file, whose keys may mean something else.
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
    field.map_or(Some(DEFAULT_DRIFT_INTERVAL), |field| {
        field.parsed(found, "write a time such as `10min`, or `off`", read)?
    })
}

fn mask_key(field: Field<'_>, found: &mut Findings) -> Option<Secret> {
    let key = secret(field, found)?;
    if key.expose().len() < MIN_MASK_KEY_BYTES {
        let message = format!("`mask_key` has fewer than {MIN_MASK_KEY_BYTES} bytes");
        let hint = "a short key can be guessed; make one with `openssl rand -hex 32`";
        found.error(field.node.span, message, hint);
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
    let client_ca = fields.get("client_ca").and_then(|field| path(field, folder, found));
    let cert =
        fields.require("cert", "tls.crt", found).and_then(|field| path(field, folder, found));
    let key = fields.require("key", "tls.key", found).and_then(|field| path(field, folder, found));
    Some(TlsFiles { cert: cert?, key: key?, client_ca })
}
